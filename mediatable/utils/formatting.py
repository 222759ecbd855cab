"""Formatting counts, sizes and durations, and parsing NAME=VALUE settings."""

import re

from mediatable.errors import MediaTableError


def format_count(count: int, noun: str) -> str:
    """Return `count` and `noun`, pluralized as needed: "1,200 files"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_file_size(size: float) -> str:
    """Format `size` bytes in decimal units: "2.1 MB"."""
    for unit, scale in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if size >= scale:
            return f"{size / scale:.{1 if size < 10 * scale else 0}f} {unit}"
    return f"{size:.0f} B"


def format_duration(seconds: float) -> str:
    """Format `seconds` as rounded seconds, minutes, or hours and minutes."""
    minutes = round(seconds / 60)
    if seconds < 90:
        return f"{max(1, round(seconds))} s"
    return f"{minutes} min" if minutes < 90 else f"{minutes // 60} h {minutes % 60} min"


def parse_settings(text: str) -> dict[str, str]:
    """Parse `text`, such as `words=2000, k = 3`, into values by name."""
    settings: dict[str, str] = {}
    for pair in re.split(r"[\s;]+|,(?=\D|$)", re.sub(r" ?= ?", "=", " ".join(text.split()))):
        name, separator, value = pair.partition("=")
        if pair and not separator:
            raise MediaTableError(f"Write a parameter as NAME=VALUE, not “{pair}”.")
        settings |= {name: value} if pair else {}
    return settings
