"""Removing API keys and passwords from text before it is logged or shown."""

import os
import re

REDACTED = "[redacted]"
MIN_SECRET_LENGTH = 4
"""A shorter value is not a real key, and replacing it would corrupt unrelated words."""
SECRET_VARIABLE_SUFFIXES = ("_API_KEY", "_API_SECRET")

_URL_USER_INFO = re.compile(r"(?<=://)[^\s/]*@")
_SECRET_PARAMETER = re.compile(
    r"""(?i)((?:api_(?:key|secret|sig)|oauth_(?:consumer_key|signature|token))"""
    r"""(?:=|%3D|["']: ?)["']?)[^\s&"']+"""
)
_registered_secrets: set[str] = set()


def register_secret(secret: str) -> None:
    """Make `redact_secrets` remove `secret` for the rest of this process."""
    _registered_secrets.add(secret)


def redact_secrets(text: str) -> str:
    """Return `text` with every known secret replaced by `REDACTED`.

    Secrets are the registered values, the values of environment variables whose names end in one
    of `SECRET_VARIABLE_SUFFIXES`, the user and password of a URL, and API key parameters.
    """
    secrets = _registered_secrets | {
        os.environ.get(name, "").strip()
        for name in os.environ
        if name.endswith(SECRET_VARIABLE_SUFFIXES)
    }
    text = _URL_USER_INFO.sub(f"{REDACTED}@", text)
    text = _SECRET_PARAMETER.sub(rf"\1{REDACTED}", text)
    # Longest first, because one secret may contain another.
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= MIN_SECRET_LENGTH:
            text = text.replace(secret, REDACTED)
    return text
