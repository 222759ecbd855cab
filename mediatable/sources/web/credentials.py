"""The user's own Flickr key, which is stored only in the environment or the system keyring."""

import os
from dataclasses import dataclass, field

from mediatable.sources.web.photos import WebError
from mediatable.utils.redaction import register_secret

KEY_VARIABLE, SECRET_VARIABLE = "FLICKR_API_KEY", "FLICKR_API_SECRET"
KEYRING_ENTRY = ("MediaTable", "flickr")
TERMS = "https://www.flickr.com/help/terms/api"
FLICKR_NOTICE = "This product uses the Flickr API but is not endorsed or certified by SmugMug, Inc."
OPENVERSE_NOTICE = (
    "With no Flickr key, Openverse is searched: openly licensed Flickr photos only, at most 240 a "
    "search and about 4,000 a day, and not by date."
)


@dataclass(frozen=True)
class Credentials:
    """A Flickr API key and secret. Both are registered for redaction from the log."""

    key: str = field(repr=False)
    secret: str = field(repr=False)

    def __post_init__(self) -> None:
        register_secret(self.key)
        register_secret(self.secret)


def find_credentials() -> Credentials | None:
    """Return the credentials from the environment, or else from the keyring, or None."""
    if key := os.environ.get(KEY_VARIABLE, "").strip():
        return Credentials(key, os.environ.get(SECRET_VARIABLE, "").strip())
    import keyring

    try:
        key, _, secret = (keyring.get_password(*KEYRING_ENTRY) or "").partition(" ")
    except Exception:  # No keyring, or a locked one: each backend raises its own types.
        return None
    return Credentials(key, secret) if key else None


def save_credentials(credentials: Credentials | None) -> None:
    """Store `credentials` in the system keyring, or delete the stored ones if it is None."""
    import keyring

    expected = f"{credentials.key} {credentials.secret}" if credentials else None
    try:
        if expected:
            keyring.set_password(*KEYRING_ENTRY, expected)
        elif keyring.get_password(*KEYRING_ENTRY):
            keyring.delete_password(*KEYRING_ENTRY)
        # Some backends accept a password and discard it.
        if (keyring.get_password(*KEYRING_ENTRY) or None) == expected:
            return
        reason = "did not store the change"
    except Exception:
        reason = "is not available"
    raise WebError(
        f"The system keyring {reason}, so the key lasts until the window closes. "
        f"Set {KEY_VARIABLE} and {SECRET_VARIABLE} to keep it."
        if credentials
        else f"The system keyring {reason}, so any key that it holds was not deleted."
    )
