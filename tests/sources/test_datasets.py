import pytest

from mediatable import MediaTableError
from mediatable.sources.datasets import read_dataset
from tests.support import write_class_directories

OBJECT_TEMPLATE = """<object><name>{}</name><difficult>{}</difficult><part><name>head</name></part>
<bndbox><xmin>50</xmin><ymin>0</ymin><xmax>100</xmax><ymax>25.0</ymax></bndbox></object>"""


def write_voc(directory, objects, lists=None):
    (directory / "ImageSets" / "Main").mkdir(parents=True)
    (directory / "Annotations").mkdir()
    for name, entries in objects.items():
        body = "".join(OBJECT_TEMPLATE.format(*entry) for entry in entries)
        (directory / "Annotations" / f"{name}.xml").write_text(
            f"<annotation><size><width>200</width><height>100</height></size>{body}</annotation>"
        )
    for name, text in (
        {"val": "\n".join(objects), "train": "\n".join(objects)} | (lists or {})
    ).items():
        (directory / "ImageSets" / "Main" / f"{name}.txt").write_text(text, newline="")
    return directory


OBJECTS = {"2008_1": [("cat", 1)], "2010_2": [("cat", 0), ("cat", 1), ("dog", 0)], "2009_3": []}


def test_labels_and_boxes_come_from_annotations(tmp_path):
    dataset = read_dataset(write_voc(tmp_path / "set", OBJECTS), None, training=True)
    assert dataset.concepts == ("cat", "dog")
    assert dataset.targets.tolist() == [[0, -1], [1, 1], [-1, -1]]
    assert dataset.boxes[0] == [(0, 0.25, 0, 0.5, 0.25)]
    assert (dataset.description, dataset.eleven_point) == ("VOC 2010 train", False)


@pytest.mark.parametrize(
    ("year", "eleven_point"), [(2007, True), (2009, True), (2010, False), (2012, False)]
)
def test_year_selects_average_precision_protocol(tmp_path, year, eleven_point):
    write_voc(tmp_path / "VOCdevkit" / f"VOC{year}", OBJECTS)
    assert read_dataset(tmp_path, None, training=False).eleven_point == eleven_point


def test_class_list_with_bom_and_crlf_is_read(tmp_path):
    write_voc(tmp_path, OBJECTS, {"cow_val": "\ufeff2010_2\t-1 \r\n2008_1  1\r\n\r\n2009_3  0\r\n"})
    dataset = read_dataset(tmp_path, None, training=False)
    assert (dataset.concepts, dataset.targets.tolist()) == (("cow",), [[1], [-1], [0]])


@pytest.mark.parametrize(
    ("text", "message"), [("2008_1 yes", "line 1"), ("2008_1 1", "no label for 2010_2")]
)
def test_invalid_class_list_error_names_line_or_image(tmp_path, text, message):
    with pytest.raises(MediaTableError, match=message):
        read_dataset(write_voc(tmp_path, OBJECTS, {"cow_val": text}), None, training=False)


def test_train_and_test_directories_are_splits_not_classes(tmp_path):
    write_class_directories(tmp_path / "train", 2, 0)
    write_class_directories(tmp_path / "test", 1, 0)
    assert len(read_dataset(tmp_path, None, training=True).paths) == 6
    assert read_dataset(tmp_path, None, training=False).targets.tolist() == [
        [1, -1, -1],
        [-1, 1, -1],
        [-1, -1, 1],
    ]
