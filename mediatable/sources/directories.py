"""Listing the pictures in directories."""

import os
import re
import stat
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from itertools import islice
from types import MappingProxyType
from typing import NamedTuple

from mediatable.errors import format_error
from mediatable.media.formats import (
    EXTENSIONS,
    IGNORED_EXTENSIONS,
    SHARED_EXTENSION_PATTERNS,
    SIGNATURE_BYTES,
    get_extension,
    has_picture_signature,
    is_backup_file,
    is_system_file,
)
from mediatable.media.sidecar_paths import is_sidecar_name
from mediatable.utils.files import AnyPath
from mediatable.utils.paths import canonicalize_name, canonicalize_path

HIDDEN = "Hidden, or left by a system"
BACKUP_FILE = "A backup of another file"
NOT_A_PICTURE = "Not a picture or video"
MAX_SKIPPED_EXAMPLES = 1000

_UNAMBIGUOUS_EXTENSIONS = EXTENSIONS - SHARED_EXTENSION_PATTERNS.keys()
# In names joined by slashes, matches a name that is hidden or lacks a common picture extension.
_UNUSUAL_NAME_PATTERN = re.compile(rb"/(?:\.|(?<!\.jpg/)(?<!\.JPG/)(?<!\.png/)(?<!\.jpeg/)(?<!^/))")


class DirectoryListing(NamedTuple):
    """The pictures in one directory, or the reason why a path could not be listed."""

    directory: bytes
    names: list[bytes]
    real_directory: bytes = b""
    """The canonical path of `directory`."""
    may_have_sidecars: bool = True
    error_message: str = ""
    skipped_files: Mapping[bytes, str] = MappingProxyType({})
    """The other names in the directory, each with the reason why it was skipped."""
    json_names: frozenset[bytes] | None = None
    """The directory's JSON files, which may be Google Takeout's sidecars. None if unknown."""


class SkippedFiles:
    """The number of skipped entries, and the first `MAX_SKIPPED_EXAMPLES` with their reasons."""

    def __init__(self) -> None:
        self.count = 0
        self.examples: dict[bytes, str] = {}

    def add_listing(self, listing: DirectoryListing) -> None:
        """Add the skipped entries of `listing`."""
        self.count += len(listing.skipped_files)
        for name, reason in islice(
            listing.skipped_files.items(), MAX_SKIPPED_EXAMPLES - len(self.examples)
        ):
            self.examples[os.path.join(listing.directory, name)] = reason


def list_pictures(paths: Iterable[AnyPath]) -> Iterator[DirectoryListing]:
    """Walk `paths` in name order, listing each picture once.

    Links are followed, but not in cycles. A file that is itself in `paths` is listed whatever its
    name.
    """
    visited_directories: set[bytes] = set()
    explicit_names: dict[bytes, set[bytes]] = {}
    get_real_directory = cache(canonicalize_path)
    for path in map(os.fsencode, paths):
        try:
            mode = os.stat(path).st_mode
        except OSError as error:
            yield DirectoryListing(path, [], error_message=format_error(error))
            continue
        directory, name = os.path.split(path)
        if stat.S_ISDIR(mode):
            yield from _walk_directory(path, visited_directories, explicit_names)
        elif not stat.S_ISREG(mode):
            yield DirectoryListing(path, [], error_message="Not a file or folder")
        else:
            real_directory = get_real_directory(directory)
            name = canonicalize_name(real_directory, name)
            listed_names = explicit_names.setdefault(real_directory, set())
            if name not in listed_names and not (
                real_directory in visited_directories and not _get_skip_reason(directory, name)
            ):
                listed_names.add(name)
                yield DirectoryListing(directory, [name], real_directory)


def _get_skip_reason(directory: bytes, name: bytes) -> str:
    """Return why `name` is skipped, or "". An unknown or shared extension needs magic bytes."""
    if is_system_file(name):
        return HIDDEN
    if is_backup_file(name):
        return BACKUP_FILE
    if (suffix := get_extension(name)) in _UNAMBIGUOUS_EXTENSIONS:
        return ""
    if suffix not in IGNORED_EXTENSIONS and suffix != b".xmp":
        with suppress(OSError), open(os.path.join(directory, name), "rb", buffering=0) as file:
            magic_bytes = file.read(SIGNATURE_BYTES)
            video_pattern = SHARED_EXTENSION_PATTERNS.get(suffix)
            if has_picture_signature(magic_bytes) or (
                video_pattern and video_pattern.match(magic_bytes)
            ):
                return ""
    return NOT_A_PICTURE


def _walk_directory(
    root: bytes, visited_directories: set[bytes], explicit_names: dict[bytes, set[bytes]]
) -> Iterator[DirectoryListing]:
    pending_directories = [(root, canonicalize_path(root))]
    # Links come last, so that a directory under `root` is listed by its real name.
    pending_links: list[tuple[bytes, bytes]] = []
    while pending_directories or pending_links:
        directory, real_directory = (
            pending_directories.pop() if pending_directories else pending_links.pop(0)
        )
        if real_directory in visited_directories:
            continue
        visited_directories.add(real_directory)
        non_file_entries: list[os.DirEntry[bytes]] = []
        names: list[bytes] = []
        try:
            with os.scandir(directory) as entries:
                for entry in entries:
                    if entry.is_file(follow_symlinks=False):
                        names.append(entry.name)
                    else:
                        non_file_entries.append(entry)
        except OSError as error:
            yield DirectoryListing(directory, [], error_message=format_error(error))
            continue
        skipped_files, subdirectories = {}, []
        for entry in sorted(non_file_entries, key=lambda entry: entry.name):
            if is_system_file(entry.name):
                skipped_files[entry.name] = HIDDEN
            elif entry.is_dir(follow_symlinks=False) and not entry.is_junction():
                subdirectories.append((entry.path, os.path.join(real_directory, entry.name)))
            elif os.path.isdir(entry):
                pending_links.append((entry.path, canonicalize_path(entry.path)))
            # A broken link is reported when it is read, but opening a pipe would hang.
            elif os.path.isfile(entry) or (
                get_extension(entry.name) in _UNAMBIGUOUS_EXTENSIONS and not os.path.exists(entry)
            ):
                names.append(entry.name)
            else:
                skipped_files[entry.name] = NOT_A_PICTURE
        pending_directories += reversed(subdirectories)
        names.sort()
        has_sidecars, json_names = False, frozenset[bytes]()
        if real_directory in explicit_names or (
            names and _UNUSUAL_NAME_PATTERN.search(b"/".join([b"", *names, b""]))
        ):
            skip_reasons = {name: _get_skip_reason(directory, name) for name in names}
            has_sidecars = any(map(is_sidecar_name, names))
            json_names = frozenset(name for name in names if name.endswith(b".json"))
            skipped_files |= {
                name: reason
                for name, reason in skip_reasons.items()
                if reason and not is_sidecar_name(name) and name not in json_names
            }
            names = [
                name
                for name, reason in skip_reasons.items()
                if not reason and name not in explicit_names.get(real_directory, ())
            ]
        yield DirectoryListing(
            directory,
            names,
            real_directory,
            has_sidecars,
            skipped_files=skipped_files,
            json_names=json_names,
        )
