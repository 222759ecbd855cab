"""Case-insensitive comparison of text."""

import unicodedata


def normalize_case(text: str) -> str:
    """Return `text` case-folded and in NFC, the form in which names are compared."""
    return unicodedata.normalize("NFC", text.casefold())
