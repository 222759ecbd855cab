"""Sidecars and embedded copies through the real darktable-cli, exiv2 and exiftool, and back.

    python -m benchmarks.sidecars DIRECTORY... [--darktable COUNT]

Copies of the pictures are filed and exported. exiftool, as the referee, compares each new sidecar
with the file's embedded fields. Each program then saves the sidecars, a bucket is deleted, and the
export is repeated. The exit status is 1 if any check fails.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import mediatable
from benchmarks.harness import isolate_user_directories, list_picture_paths, print_row
from mediatable.errors import DecodeError
from mediatable.media.bucket_keywords import PREDICTED_ROOT
from mediatable.media.decode import open_media
from mediatable.media.metadata import read_file_metadata
from mediatable.media.sidecar_paths import get_sidecar_paths

KEPT_BUCKET, REMOVED_BUCKET, PREDICTED_BUCKET = "kept/Výlet", "gone group/gone", "guess"
LABEL_HEADERS = "path,buckets,unconfirmed,keywords,tags,model,error"
FIELDS = {
    "Rating": ("XMP-xmp:Rating", "IFD0:Rating"),
    "Title": ("XMP-dc:Title", "IPTC:ObjectName", "IFD0:XPTitle"),
    "Description": ("XMP-dc:Description", "IPTC:Caption-Abstract"),
    "Creator": ("XMP-dc:Creator", "IPTC:By-line", "IFD0:Artist", "IFD0:XPAuthor"),
    "Rights": ("XMP-dc:Rights", "IPTC:CopyrightNotice", "IFD0:Copyright"),
    "Label": ("XMP-xmp:Label",),
    "Headline": ("XMP-photoshop:Headline", "IPTC:Headline"),
    "City": ("XMP-photoshop:City", "IPTC:City"),
    "Credit": ("XMP-photoshop:Credit", "IPTC:Credit"),
    "Model": ("XMP-tiff:Model", "IFD0:Model"),
    "FNumber": ("XMP-exif:FNumber", "ExifIFD:FNumber"),
    "ExposureTime": ("XMP-exif:ExposureTime", "ExifIFD:ExposureTime"),
    "DateTimeOriginal": ("XMP-exif:DateTimeOriginal", "ExifIFD:DateTimeOriginal"),
    "GPSLatitude": ("XMP-exif:GPSLatitude", "Composite:GPSLatitude"),
    "GPSLongitude": ("XMP-exif:GPSLongitude", "Composite:GPSLongitude"),
}
"""The tags that may hold each field in a picture. The first is the one in a sidecar."""
KEYWORD_TAGS = ("XMP-dc:Subject", "XMP-lr:HierarchicalSubject", "XMP-digiKam:TagsList")
EMBEDDED_KEYWORD_TAGS = (*KEYWORD_TAGS, "IPTC:Keywords")
READ_FIELDS = ("camera", "taken", "rating", "title", "owner", "caption", "lens", "orientation")

type Tags = dict[str, Any]


def run_program(*arguments: object, check: bool = True) -> str:
    return subprocess.run(
        [*map(str, arguments)], capture_output=True, check=check, encoding="utf-8", errors="replace"
    ).stdout


def read_tags(paths: Sequence[Path]) -> list[Tags]:
    options = ["-j", "-a", "-n", "-G1", "-m"]
    records = json.loads(run_program("exiftool", *options, *paths, check=False))
    records_by_path = {record["SourceFile"]: record for record in records}
    return [records_by_path.get(str(path), {}) for path in paths]


def normalize_value(value: object) -> str:
    """Return `value` without the differences of encoding, spacing and precision between tags."""
    if isinstance(value, list):
        return "".join(map(normalize_value, value))
    if re.fullmatch(r"-?\d+\.\d+(e-\d+)?", text := str(value)):
        text = f"{float(text):.5g}"
    if match := re.match(r"\d{4}[-:]\d\d[-:]\d\d[ T]\d\d:\d\d(:\d\d)?", text):
        text = match[0] + ("" if match[1] else ":00")
        return "" if text.startswith("0000") else re.sub(r"\D", "", text)
    return re.sub("[^0-9A-Za-z]", "", text)


def get_keywords(tags: Tags, names: Sequence[str] = KEYWORD_TAGS) -> set[str]:
    """Return each level of the keywords in `names`, split at commas as darktable splits them."""
    values = [tags.get(name, []) for name in names]
    items = [item for value in values for item in (value if isinstance(value, list) else [value])]
    return {normalize_value(part) for item in items for part in re.split("[|/,]", str(item))} - {""}


def find_lost_fields(original: Tags, written: Tags) -> list[str]:
    """Return the fields and keywords of the picture `original` that the XMP `written` lacks."""
    lost_fields = [
        f"{field} {sorted(values)}"
        for field, names in FIELDS.items()
        if (values := {normalize_value(original.get(n, "")) for n in names} - {"", "undef", "0"})
        and normalize_value(written.get(names[0], "")) not in values
    ]
    return lost_fields + sorted(
        get_keywords(original, EMBEDDED_KEYWORD_TAGS) - get_keywords(written)
    )


def find_changed_tags(before: Tags, after: Tags) -> list[str]:
    """Return the XMP tags of other namespaces than ours, keywords apart, that an export changed."""
    return [
        name
        for name, value in before.items()
        if re.match("XMP-(?!x:|mediatable:|rdf:)", name)
        and not re.search("Subject|TagsList|LastKeywordXMP|CatalogSets", name)
        and after.get(name) != value
    ]


def save_with_exiv2(picture: Path, sidecar: Path) -> None:
    run_program("exiv2", "-M", "set Xmp.xmp.Nickname exiv2", sidecar)


def save_with_exiftool(picture: Path, sidecar: Path) -> None:
    run_program("exiftool", "-m", "-overwrite_original", "-XMP-xmp:Nickname=exiftool", sidecar)


def save_with_darktable(picture: Path, sidecar: Path) -> None:
    """Import `picture`, which makes darktable write `a.EXT.xmp`, and develop it to a thumbnail."""
    directory = picture.parent.with_name("darktable")
    run_program(
        *("darktable-cli", picture, directory / f"{picture.name}.jpg", "--width", 16, "--core"),
        *("--configdir", directory, "--cachedir", directory, "--disable-opencl"),
        *("--conf", "write_sidecar_files=on import"),
    )


def report_check(label: str, failures: dict[str, Sequence[str]]) -> bool:
    """Print how many of the files in `failures` have none, and return whether all do."""
    failed_files = {name: reasons for name, reasons in failures.items() if reasons}
    print_row(label, f"{len(failures) - len(failed_files)} of {len(failures)}")
    for name, reasons in failed_files.items():
        print(f"    {name}: {', '.join(reasons)[:200]}")
    return not failed_files


def find_sidecars(path: Path) -> list[Path]:
    return [Path(os.fsdecode(sidecar)) for sidecar in get_sidecar_paths(bytes(path))]


def file_pictures(
    library: mediatable.Library, sources: Sequence[Path], directory: Path
) -> list[Path]:
    """Copy `sources` into `directory`, and put the copies in the three buckets."""
    directory.mkdir(parents=True)
    paths = [directory / f"{index} {source.name}" for index, source in enumerate(sources)]
    rows = [
        f'"{p}",{KEPT_BUCKET};{REMOVED_BUCKET};{PREDICTED_BUCKET},{PREDICTED_BUCKET}' for p in paths
    ]
    (labels := directory.with_suffix(".csv")).write_text("\n".join([LABEL_HEADERS, *rows]))
    for source, path in zip(sources, paths, strict=True):
        shutil.copyfile(source, path)
    library.add(directory)
    library.import_labels(labels)
    return paths


def check_keywords(path: Path, sidecar_tags: Tags) -> list[str]:
    """Return what is wrong with the bucket keywords after `REMOVED_BUCKET` was deleted."""
    keywords, read_keywords = get_keywords(sidecar_tags), read_file_metadata(bytes(path)).keywords
    checks = {
        "a removed keyword stays": keywords.isdisjoint(["gonegroup", "gone"]),
        "a kept keyword is lost": keywords >= {"kept", "Vlet"} and "Výlet" in read_keywords,
        "the prediction is unmarked": normalize_value(PREDICTED_ROOT) in keywords,
        "the prediction is read": {PREDICTED_BUCKET, PREDICTED_ROOT}.isdisjoint(read_keywords),
    }
    return [message for message, is_met in checks.items() if not is_met]


def check_round_trip(
    name: str, save: Callable[[Path, Path], None], sources: Sequence[Path], directory: Path
) -> bool:
    with mediatable.Library(directory / f"{name}.mtlib") as library:
        paths = file_pictures(library, sources, directory / name / "pictures")
        original_metadata = [read_file_metadata(bytes(path)) for path in paths]
        library.find().export(paths[0].parent, "xmp")
        for path in paths:
            save(path, find_sidecars(path)[0])
        saved_tags = read_tags(sidecars := [find_sidecars(path)[0] for path in paths])
        library.delete_bucket(REMOVED_BUCKET)
        problems = library.find().export(paths[0].parent, "xmp").problems
    failures: dict[str, Sequence[str]] = {}
    for path, metadata, original, saved, final, first in zip(
        paths,
        original_metadata,
        read_tags(paths),
        saved_tags,
        read_tags(sidecars),
        read_tags([find_sidecars(path)[-1] for path in paths]),
        strict=True,
    ):
        final_metadata = read_file_metadata(bytes(path))
        failures[path.name] = [
            *([problems[path]] if path in problems else []),
            *(["not saved"] if "MediaTable" in saved.get("XMP-x:XMPToolkit", "MediaTable") else []),
            # From a.xmp darktable makes a.NEF.xmp, with only the fields that it manages.
            *find_lost_fields(original, first | final),
            *find_changed_tags(saved, final),
            *dict.fromkeys(check_keywords(path, final) + check_keywords(path, first)),
            *(f"read {word}" for word in set(metadata.keywords) - set(final_metadata.keywords)),
            *(
                f"read {field}"
                for field in READ_FIELDS
                if str(getattr(metadata, field))
                not in ("", "nan", str(getattr(final_metadata, field)))
            ),
        ]
    return report_check(f"through {name} and back", failures)


def decode_pixels(path: Path) -> bytes | str:
    """Return the pixels of `path` at a small size, or the reason why it has none."""
    try:
        with open_media(bytes(path)) as media:
            return media.decode_pixels(128).tobytes()
    except DecodeError as error:
        return str(error)


def check_new_files(sources: Sequence[Path], directory: Path) -> bool:
    """Check new sidecars and embedded copies against the originals, as exiftool reads them."""
    with mediatable.Library(directory / "new.mtlib") as library:
        paths = file_pictures(library, sources, directory / "new" / "pictures")
        library.find().export(copy_directory := directory / "new" / "copies", "copies")
        library.find().export(paths[0].parent, "xmp")
    copies = [copy_directory / path.name for path in paths]
    sidecar_failures, copy_failures = dict[str, Sequence[str]](), dict[str, Sequence[str]]()
    for path, copy, original, sidecar_tags, copy_tags in zip(
        paths,
        copies,
        read_tags(paths),
        read_tags([find_sidecars(path)[0] for path in paths]),
        read_tags([[*find_sidecars(copy), copy][0] for copy in copies]),
        strict=True,
    ):
        sidecar_failures[path.name] = find_lost_fields(original, sidecar_tags)
        copy_failures[path.name] = [
            *find_lost_fields(original, copy_tags),
            *([] if {"Vlet", "gone"} <= get_keywords(copy_tags) else ["no bucket keywords"]),
            *([] if decode_pixels(path) == decode_pixels(copy) else ["other pixels"]),
        ]
    is_passed = report_check("new sidecars hold the embedded fields", sidecar_failures)
    return report_check("copies hold them, and the same pixels", copy_failures) and is_passed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directories", nargs="+", type=Path)
    parser.add_argument("--darktable", type=int, default=12, help="how many files it develops")
    arguments = parser.parse_args()
    sources = [Path(os.fsdecode(path)) for path in list_picture_paths(*arguments.directories)]
    described_sources = sorted(
        (path for path in sources if path.suffix.lower() in (".jpg", ".tif", ".dng", ".nef")),
        key=lambda path: -len(read_file_metadata(bytes(path)).keywords),
    )
    raw_sources = [path for path in described_sources if path.suffix.lower() in (".dng", ".nef")]
    described_sources = list(dict.fromkeys([*raw_sources[:2], *described_sources]))
    with isolate_user_directories() as directory:
        results = [
            check_new_files(sources, directory),
            check_round_trip("exiv2", save_with_exiv2, sources, directory),
            check_round_trip("exiftool", save_with_exiftool, described_sources[:60], directory),
            check_round_trip(
                "darktable",
                save_with_darktable,
                described_sources[: arguments.darktable],
                directory,
            ),
        ]
    raise SystemExit(not all(results))


if __name__ == "__main__":
    main()
