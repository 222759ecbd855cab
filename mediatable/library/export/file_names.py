"""File names that are valid on every system and never collide."""

import os
import re
from collections.abc import Iterable

from mediatable.utils.text import normalize_case

MAX_NAME_BYTES = 200
"""Leaves room under the usual 255 for a number and a sidecar's extension."""
RESERVED_NAME_PATTERN = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)


def sanitize_name(text: str) -> str:
    """Return `text` as a visible file name that is valid on Windows, macOS and Linux."""
    name = re.sub(r'[\0-\x1f<>:"/\\|?*\ud800-\udfff]|^\.|[. ]$', "_", text)
    name = name.encode()[:MAX_NAME_BYTES].decode(errors="ignore")
    return f"_{name}" if RESERVED_NAME_PATTERN.match(name) or not name else name


def make_unique_names(
    names: Iterable[str], split_extension: bool = True, reserved_names: Iterable[str] = ()
) -> list[str]:
    """Sanitize `names`, and number those that equal an earlier one or any of `reserved_names`.

    Case is ignored. With `split_extension`, the number goes before the extension.
    """
    parts = [os.path.splitext(name) if split_extension else (name, "") for name in names]
    parts = [
        (sanitize_name(stem), f".{sanitize_name(extension[1:10])}" if extension else "")
        for stem, extension in parts
    ]
    last_number = dict.fromkeys(map(normalize_case, reserved_names), 1)
    used_keys = {*last_number, *(normalize_case(stem + extension) for stem, extension in parts)}
    unique_names = []
    for stem, extension in parts:
        name, key = stem + extension, normalize_case(stem + extension)
        if key not in last_number:
            last_number[key] = 1
        else:
            while normalize_case(name) in used_keys:
                last_number[key] += 1
                name = f"{stem} ({last_number[key]}){extension}"
            used_keys.add(normalize_case(name))
        unique_names.append(name)
    return unique_names
