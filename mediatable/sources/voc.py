"""Reading a Pascal VOC directory of any year."""

import os
import re
from pathlib import Path

import numpy as np

from mediatable.concepts.dataset import Box, Dataset
from mediatable.errors import MediaTableError
from mediatable.utils.files import read_text
from mediatable.utils.xml import Element, parse_xml

IMAGE_SETS_DIRECTORY = Path("ImageSets", "Main")
FIRST_AREA_METRIC_YEAR = 2010


def find_voc(directory: Path) -> Path | None:
    """Return the VOC root: `directory` itself, a child, or a child of its `VOCdevkit`."""
    for pattern in ("", "VOC*/", "VOCdevkit/VOC*/"):
        matches = sorted(
            image_sets.parents[1]
            for image_sets in directory.glob(pattern + IMAGE_SETS_DIRECTORY.as_posix())
        )
        if len(matches) > 1:
            raise MediaTableError(
                f"{directory} holds several years. Name one, such as {matches[0]}."
            )
        if matches:
            return matches[0]
    return None


def read_voc(directory: Path, splits: tuple[str, ...], with_boxes: bool) -> Dataset:
    """Read the first of `splits` that `directory` has a list for.

    If there are class lists, annotation files are read only if `with_boxes` is set.
    """
    list_directory = directory / IMAGE_SETS_DIRECTORY
    split = next((name for name in splits if (list_directory / f"{name}.txt").is_file()), None)
    if split is None:
        expected_names = " or ".join(f"{name}.txt" for name in splits)
        raise MediaTableError(
            f"{list_directory} has no {expected_names}. Choose a list with --split."
        )
    names = list(
        dict.fromkeys(fields[0] for _, fields in _read_fields(list_directory / f"{split}.txt"))
    )
    suffix = f"_{split}.txt"
    class_lists = sorted(file for file in list_directory.iterdir() if file.name.endswith(suffix))
    class_lists = [file for file in class_lists if not file.name.startswith(".")]
    if class_lists:
        concepts = tuple(file.name.removesuffix(suffix) for file in class_lists)
        targets = np.array([_read_labels(file, names) for file in class_lists], np.int8).T
    annotation_files = [directory / "Annotations" / f"{name}.xml" for name in names]
    required_files = (
        annotation_files
        if not class_lists
        else [file for file in annotation_files if with_boxes and file.exists()]
    )
    objects = {file: _read_objects(file) for file in required_files}
    if not class_lists:
        concepts = tuple(sorted({name for entries in objects.values() for name, _, _ in entries}))
        targets = np.full((len(names), len(concepts)), -1, np.int8)
        for row, file in enumerate(annotation_files):
            for name, difficult, _ in sorted(
                objects[file], key=lambda annotation: not annotation[1]
            ):
                targets[row, concepts.index(name)] = 0 if difficult else 1
    boxes = [
        [
            Box(concepts.index(name), *box)
            for name, _, box in objects.get(file, [])
            if box and name in concepts
        ]
        for file in annotation_files
    ]
    paths = [os.fsencode(directory / "JPEGImages" / f"{name}.jpg") for name in names]
    year = _detect_year(directory, annotation_files)
    eleven_point = year is not None and year < FIRST_AREA_METRIC_YEAR
    description = f"VOC {year} {split}" if year else f"VOC {split}"
    return Dataset(concepts, paths, targets, boxes, description, eleven_point)


def _read_fields(file: Path) -> list[tuple[int, list[str]]]:
    lines = enumerate(read_text(file).splitlines(), 1)
    return [(line_number, line.split()) for line_number, line in lines if line.strip()]


def _read_labels(file: Path, names: list[str]) -> list[int]:
    labels = {}
    for line_number, fields in _read_fields(file):
        if len(fields) != 2 or fields[1] not in ("1", "0", "-1"):
            raise MediaTableError(
                f"{file}, line {line_number}: expected a name and then 1, 0 or -1, "
                f"not “{' '.join(fields)[:80]}”."
            )
        labels[fields[0]] = int(fields[1])
    if missing_name := next((name for name in names if name not in labels), None):
        raise MediaTableError(f"{file} has no label for {missing_name}.")
    return [labels[name] for name in names]


def _parse_annotation(file: Path) -> Element:
    return parse_xml(file.read_bytes(), str(file))


def _read_objects(file: Path) -> list[tuple[str, bool, tuple[float, ...]]]:
    """Return each object's name, "difficult" flag and relative box (empty if it has none)."""
    root, objects = _parse_annotation(file), []
    try:
        size = [
            float(root.findtext(f"size/{dimension}") or 0) for dimension in ("width", "height")
        ] * 2
        for element in root.findall("object"):
            corners = [
                element.findtext(f"bndbox/{coordinate}")
                for coordinate in ("xmin", "ymin", "xmax", "ymax")
            ]
            has_box = all(corners) and all(size)
            box = tuple(
                float(coordinate or 0) / dimension
                for coordinate, dimension in zip(corners, size, strict=True)
                if has_box
            )
            difficult = element.findtext("difficult", "").strip() == "1"
            objects.append((element.findtext("name", "").strip(), difficult, box))
    except ValueError as error:
        raise MediaTableError(f"{file} has a size or box that is not a number: {error}.") from error
    return objects


def _detect_year(directory: Path, annotations: list[Path]) -> int | None:
    """Return the year in `directory`'s name or else the latest in `annotations`.

    A year's data set includes the pictures of earlier years.
    """
    if match := re.search(r"VOC.?(20\d\d)", directory.resolve().name, re.IGNORECASE):
        return int(match[1])
    latest_file = max(annotations, default=None)
    if latest_file is None or not latest_file.exists():
        return None
    match = re.match(r"(20\d\d)_", latest_file.name) or re.search(
        r"(20\d\d)", _parse_annotation(latest_file).findtext("folder", "")
    )
    return int(match[1]) if match else None
