import os
import zipfile
from xml.sax.saxutils import escape

import pytest
from PIL import Image

from mediatable import MediaTableError
from tests.support import SAMPLES, get_file_names, write_noise_image


def get_bucket_contents(library):
    return {name: get_file_names(library.find(bucket=name)) for name in library.buckets()}


@pytest.mark.parametrize(
    "sheet",
    [
        "path,label\ncat.jpg,pets\ndogs.jpg,pets\nfig.jpg,Café\n".encode(),
        "\ufeffsep=;\r\nLabel;File name;Note\r\n"
        "pets;cat.jpg;a, b\r\n;;\r\n PETS ;DOGS.JPG;\r\nCafé;fig.jpg;\r\n".encode(),
        "My labels\n\nimage\tclass\ncat.jpg\tpets\ndogs.jpg\tpets\nfig.jpg\tCafe\u0301".encode(
            "utf-16"
        ),
        'C:\\old\\samples\\cat.jpg, "pets"\r./samples/dogs.jpg, pets\r'
        "fig.jpg, Café\rwine.jpg,\r".encode(),
        f"pets;{SAMPLES}/cat.jpg\npets;dogs.jpg\nCafé;fig.jpg\n".encode(),
    ],
    ids=["plain", "excel-semicolons", "utf16-tabs", "no-header", "label-first"],
)
def test_import_reads_common_csv_dialects(library, tmp_path, sheet):
    (tmp_path / "labels.csv").write_bytes(sheet)
    assert library.import_labels(tmp_path / "labels.csv").problems == []
    assert get_bucket_contents(library) == {"pets": ["cat.jpg", "dogs.jpg"], "Café": ["fig.jpg"]}


@pytest.mark.parametrize(
    ("sheet", "message"),
    [
        ("path,label\nfig.jpg,Café\n".encode("cp1252"), "CSV UTF-8"),
        (b"PK\3\4\0\0", "not CSV text"),
        (b"path,label\ncat.jpg,1\nfig.jpg,0\n", "“label” holds only 0 and 1"),
        (b"cat.jpg,yes\nfig.jpg,no\n", "holds only no and yes"),
        (b"path,pets\ncat.jpg,1\nfig.jpg,0\ndogs.jpg,?\n", r"line 4: column “pets” holds '\?'"),
        (b"path,animal,place\ncat.jpg,cat,home\n", "needs a column"),
        (b"", "needs a column"),
        (b"cat.jpg,0.9,pets\n", "needs a column"),
        (b"path,label\ncat.jpg,Paris, France\n", "line 2"),
        (b'path,label\ncat.jpg,"pets\ndogs.jpg,pets\n', "quotation mark"),
    ],
)
def test_ambiguous_sheet_raises_error_with_cause(library, tmp_path, sheet, message):
    (tmp_path / "labels.csv").write_bytes(sheet)
    with pytest.raises(MediaTableError, match=message):
        library.import_labels(tmp_path / "labels.csv")
    assert library.buckets() == {}


def test_import_uses_given_encoding(library, tmp_path):
    (tmp_path / "labels.csv").write_bytes("path,label\nfig.jpg,Café\n".encode("cp1252"))
    library.import_labels(tmp_path / "labels.csv", "windows-1252")
    assert library.buckets() == {"Café": 1}


def test_ambiguous_and_unknown_paths_are_reported(empty_library, tmp_path):
    for directory in "ab":
        write_noise_image(tmp_path / directory / "x.jpg")
    (tmp_path / "labels.csv").write_text(
        "path,label\na/x.jpg,one\nb\\x.jpg,two\nx.jpg,three\nc/x.jpg,four\n"
    )
    error_messages = empty_library.import_labels(tmp_path / "labels.csv").problems
    assert empty_library.buckets() == {"one": 1, "two": 1}
    assert (
        "line 4" in error_messages[0]
        and "any of 2" in error_messages[0]
        and "line 5" in error_messages[1]
    )


def test_exported_csv_round_trips(library, empty_library, tmp_path):
    for name in ("=1+1", "a;b", 'say "hi", twice'):
        library.add_to_bucket(name, SAMPLES / "cat.jpg")
    library.find().export(tmp_path / "all.csv")
    empty_library.import_labels(tmp_path / "all.csv")
    assert get_bucket_contents(empty_library) == get_bucket_contents(library)


def import_text(library, directory, text):
    (directory / "labels.csv").write_text(text)
    return library.import_labels(directory / "labels.csv")


@pytest.mark.parametrize(
    "text",
    [
        "path,pets,indoor\ncat.jpg,1,1\ndogs.jpg,1,0\nfig.jpg,0,0\n",
        "Title\nfile;pets;indoor;unused\nfig.jpg;;;\ncat.jpg;x;X;\ndogs.jpg;x;;\n",
        "id,Datei,pets,indoor,place\n0,cat.jpg,TRUE,yes,home\n1,dogs.jpg,True,No,park\n",
        ",image,pets,indoor\n0,cat.jpg,1.0,1.0\n1,dogs.jpg,1.0,0.0\n",
        "path,pets,indoor\n,(0/1),(0/1)\ncat.jpg,1.00,1.000000E+00\ndogs.jpg,1,0\nTotal,2,\n",
        "path,label,label\ncat.jpg,pets,indoor\ndogs.jpg,,pets\n",
        "path,Label 1,label_2,reviewed\ncat.jpg,pets,indoor,1\ndogs.jpg,pets,,0\n",
        "path,class,tags\ncat.jpg,pets,indoor\ndogs.jpg,pets\n",
        "Datei;Tier\ncat.jpg;pets\ndogs.jpg;pets\ncat.jpg;indoor\n",
        "cat.jpg,pets\ndogs.jpg,pets\ncat.jpg,pets,indoor\n",
    ],
)
def test_import_reads_one_hot_and_multiple_label_columns(library, tmp_path, text):
    assert import_text(library, tmp_path, text).problems == []
    assert get_bucket_contents(library) == {"pets": ["cat.jpg", "dogs.jpg"], "indoor": ["cat.jpg"]}


def test_formula_error_is_reported_instead_of_becoming_bucket(library, tmp_path):
    [error_message] = import_text(
        library, tmp_path, "path,label\ncat.jpg,pets\nfig.jpg,#N/A\n"
    ).problems
    assert "line 3" in error_message and "#N/A" in error_message
    assert library.buckets() == {"pets": 1}


def test_single_one_hot_column_names_one_bucket(library, tmp_path):
    import_text(library, tmp_path, "path,pets\ncat.jpg,1\nfig.jpg,0\n")
    assert get_bucket_contents(library) == {"pets": ["cat.jpg"]}


@pytest.mark.parametrize(
    ("source_directory", "path", "is_match"),
    [
        ("photos", "IMG_1.jpg", True),
        ("photos", "day1/IMG_1.jpg", True),
        ("photos", "../2019/day1/img_1.JPG", True),
        ("photos", r"D:\Pictures\2019\day1\IMG_1.jpg", True),
        ("photos", "/Users/other/photos/2019/day1/IMG_1.jpg", True),
        ("photos/2019/day1", "/Volumes/card/day1/IMG_1.jpg", True),
        ("photos", "2021/day1/IMG_1.jpg", False),
        ("photos", "day2/IMG_1.jpg", False),
        ("photos", r"D:\photos\2021\day1\IMG_1.jpg", False),
        ("photos", r"D:\photos\italy\day1\IMG_1.jpg", False),
        ("photos/2019", r"D:\photos\2021\day1\IMG_1.jpg", False),
        ("photos/2019/day1", "italy/day1/IMG_1.jpg", False),
        ("photos/2019/day1", "{root}/italy/day1/IMG_1.jpg", False),
    ],
)
def test_path_matches_only_consistent_directories(
    empty_library, tmp_path, source_directory, path, is_match
):
    write_noise_image(tmp_path / "photos/2019/day1/IMG_1.jpg")
    (tmp_path / "italy/day1").mkdir(parents=True)
    empty_library.add(tmp_path / source_directory)
    text = f"path,label\n{path.format(root=tmp_path)},trip\n"
    error_messages = import_text(empty_library, tmp_path, text).problems
    assert empty_library.buckets() == ({"trip": 1} if is_match else {})
    assert ["in another directory" in error_message for error_message in error_messages] == [
        True
    ] * (not is_match)


def test_only_best_matching_foreign_directory_is_used(empty_library, tmp_path):
    write_noise_image(tmp_path / "spain/day1/a.jpg")
    empty_library.add(tmp_path / "spain")
    text = "path,label\nD:/italy/day1/a.jpg,italy\nD:/spain/day1/a.jpg,spain\n"
    assert len(import_text(empty_library, tmp_path, text).problems) == 1
    assert empty_library.buckets() == {"spain": 1}


def test_export_round_trips_unusual_file_names(library, empty_library, tmp_path):
    (tmp_path / "new").mkdir()
    for name in (b"caf\xe9.jpg", b"caf\xe8.jpg", b'a,"b"\r\n.jpg', b"back\\slash.jpg"):
        write_noise_image(tmp_path / "new" / os.fsdecode(name))
    library.add(tmp_path / "new")
    library.add_to_bucket("1", tmp_path / "new")
    library.add_to_bucket("0", SAMPLES / "cat.jpg")
    library.find().export(tmp_path / "all.csv")
    assert empty_library.import_labels(tmp_path / "all.csv").problems == []
    assert get_bucket_contents(empty_library) == get_bucket_contents(library)
    assert empty_library.buckets() == {"1": 4, "0": 1}


def test_exported_keywords_do_not_become_buckets(empty_library, tmp_path):
    exif = Image.Exif()
    exif[0x9C9E] = "harbour".encode("utf-16-le")  # XPKeywords
    Image.new("RGB", (64, 64)).save(tmp_path / "a.jpg", exif=exif)
    empty_library.add(tmp_path / "a.jpg")
    empty_library.find().export(tmp_path / "all.csv")
    assert "harbour" in (tmp_path / "all.csv").read_text()
    assert empty_library.import_labels(tmp_path / "all.csv").rows == {}


def test_undecodable_path_is_reported_with_encoding_advice(library, tmp_path):
    (tmp_path / "labels.csv").write_bytes(b"path,label\ncaf\xe9.jpg,pets\n")
    [error_message] = library.import_labels(tmp_path / "labels.csv").problems
    assert "caf\ufffd.jpg" in error_message and "CSV UTF-8" in error_message


def write_workbook(path, sheets, merged_range="Z1:Z2"):
    """Write an xlsx file with `sheets`, a dict of lists of rows by worksheet name."""
    namespace = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"

    def format_cell(value):
        if isinstance(value, str):
            return f'<c t="inlineStr"><is><t>{escape(value)}</t></is></c>'
        return f'<c t="{"b" if isinstance(value, bool) else "n"}"><v>{value:d}</v></c>'

    def format_relationships(kind, targets):
        elements = "".join(
            f'<Relationship Id="{target}" Type="{namespace}/{kind}" Target="{target}.xml"/>'
            for target in targets
        )
        return f"<Relationships>{elements}</Relationships>"

    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("_rels/.rels", format_relationships("officeDocument", ["xl/workbook"]))
        targets = {name: f"worksheets/{name}" for name in sheets}
        archive.writestr(
            "xl/_rels/workbook.xml.rels", format_relationships("worksheet", targets.values())
        )
        elements = "".join(f'<sheet name="{name}" r:id="{targets[name]}"/>' for name in sheets)
        archive.writestr(
            "xl/workbook.xml",
            f'<workbook xmlns:r="{namespace}"><sheets>{elements}</sheets></workbook>',
        )
        for name, rows in sheets.items():
            data = "".join(f"<row>{''.join(map(format_cell, row))}</row>" for row in rows)
            archive.writestr(
                f"xl/{targets[name]}.xml",
                f"<worksheet><sheetData>{data}</sheetData>"
                f'<mergeCells><mergeCell ref="{merged_range}"/></mergeCells></worksheet>',
            )
    return path


def test_import_reads_numbers_and_booleans_in_workbook(library, tmp_path):
    rows = [["Title"], ["file", "pets", 2020], ["cat.jpg", True, 0], ["fig.jpg", False, 1]]
    path = write_workbook(tmp_path / "labels.xlsx", {"Notes": [["Read me"]], "Labels": rows})
    assert library.import_labels(path).problems == []
    assert get_bucket_contents(library) == {"pets": ["cat.jpg"], "2020": ["fig.jpg"]}


def test_merged_label_cell_applies_to_each_row(library, tmp_path):
    rows = [["path", "label"], ["cat.jpg", "pets"], ["dogs.jpg"], ["fig.jpg"]]
    library.import_labels(write_workbook(tmp_path / "labels.xlsx", {"Labels": rows}, "B2:B3"))
    assert get_bucket_contents(library) == {"pets": ["cat.jpg", "dogs.jpg"]}


def test_workbook_with_two_label_sheets_raises_error(library, tmp_path):
    rows = [["cat.jpg", "pets"]]
    path = write_workbook(tmp_path / "labels.xlsx", {"Old": rows, "New": rows})
    with pytest.raises(MediaTableError, match="2 worksheets: “Old”, “New”"):
        library.import_labels(path)


@pytest.mark.parametrize("limit_name", ["MAX_UNCOMPRESSED_BYTES", "MAX_CELL_COUNT"])
def test_oversized_workbook_raises_error(library, tmp_path, monkeypatch, limit_name):
    monkeypatch.setattr(f"mediatable.library.labels.workbook_reader.{limit_name}", 1)
    path = write_workbook(tmp_path / "labels.xlsx", {"Labels": [["cat.jpg", "pets"]]})
    with pytest.raises(MediaTableError, match="the limit is 1"):
        library.import_labels(path)


def test_truncated_workbook_raises_error(library, tmp_path):
    path = write_workbook(tmp_path / "labels.xlsx", {"Labels": [["cat.jpg", "pets"]]})
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(MediaTableError, match="not a readable workbook"):
        library.import_labels(path)
