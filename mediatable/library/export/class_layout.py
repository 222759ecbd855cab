"""The directory of each bucket in an export of class directories."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from mediatable.library.entities.bucket_groups import get_group_names
from mediatable.library.entities.buckets import Bucket, get_buckets
from mediatable.library.export.base import ExportJob
from mediatable.library.export.class_tables import TABLE_FORMATTERS
from mediatable.library.export.file_names import make_unique_names
from mediatable.library.export.manifest import list_directories
from mediatable.utils.text import normalize_case


class ClassLayout:
    """The classes of `job` in `output_directory`. Paths have forward slashes, and no split."""

    def __init__(self, job: ExportJob, output_directory: Path) -> None:
        # Named together, so that a bucket has the same directory whichever ones are exported.
        buckets = sorted(get_buckets(job.table), key=lambda bucket: bool(bucket.query))
        all_names = {bucket: bucket.name for bucket in buckets}
        self.flat_directories = _make_flat_directories(all_names)
        """Those of a flat export of all buckets, which is all that release 0.1.0 wrote."""
        names = _get_names_in_group(buckets, job.options.group) if job.options.group else all_names
        flat, nested = _make_flat_directories(names), _make_nested_directories(names)
        if (is_flat := job.options.flat) is None:
            flat_names = {*flat.values()} - {path.partition("/")[0] for path in nested.values()}
            is_flat = bool(job.options.split) or any(
                (output_directory / name).is_dir() for name in flat_names
            )
        self.directories = flat if is_flat else nested
        self.known_directories = {
            parent
            for directories in (self.flat_directories, flat, nested)
            for path in directories.values()
            for parent in list_directories(f"{path}/")
        }
        """Those that an export of the present buckets may have made, in any layout."""

    def get_child_names(self, directory: str) -> set[str]:
        """Return the names of the subdirectories of `directory`, which no file can have."""
        prefix = f"{directory}/"
        paths = (path for path in self.directories.values() if path.startswith(prefix))
        return {path.removeprefix(prefix).partition("/")[0] for path in paths}


def _get_names_in_group(buckets: Sequence[Bucket], group_name: str) -> dict[Bucket, str]:
    """Return the `buckets` in `group_name`, each with its name relative to that group."""
    return {
        bucket: bucket.name[len(name) :]
        for bucket in buckets
        for name in get_group_names(bucket.name)
        if normalize_case(name) == normalize_case(group_name)
    }


def _make_directory_names(names: Sequence[str]) -> list[str]:
    return make_unique_names(names, split_extension=False, reserved_names=TABLE_FORMATTERS)


def _make_flat_directories(names: dict[Bucket, str]) -> dict[Bucket, str]:
    return dict(zip(names, _make_directory_names(list(names.values())), strict=True))


def _make_nested_directories(names: dict[Bucket, str]) -> dict[Bucket, str]:
    """Return a path for each of `names`. One with a blank or all-dot component stays flat."""
    children: dict[tuple[str, ...], dict[str, str]] = defaultdict(dict)
    keys = {}
    for bucket, name in names.items():
        components = name.split("/")
        components = components if all(part.strip(". ") for part in components) else [name]
        keys[bucket] = key = tuple(map(normalize_case, components))
        for depth, component in enumerate(components):
            children[key[:depth]].setdefault(key[depth], component)
    prefixes: dict[tuple[str, ...], str] = {(): ""}
    for parent, siblings in children.items():  # A parent precedes its children.
        directory_names = _make_directory_names(list(siblings.values()))
        for child, name in zip(siblings, directory_names, strict=True):
            prefixes[(*parent, child)] = f"{prefixes[parent]}{name}/"
    return {bucket: prefixes[key][:-1] for bucket, key in keys.items()}
