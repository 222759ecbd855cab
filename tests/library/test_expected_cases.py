"""The rows of the shared `cases/expected.tsv` that the output of `list` can answer."""

import csv
from collections import defaultdict
from pathlib import Path

import pytest

from tests.support import SHARED_DATA, needs_shared, parse_csv, run_command

CASES = SHARED_DATA / "cases"
OTHER_FIELDS = ("duplicates", "exported JPEG", "picture")
"""These concern pixels or other commands, and are tested with those."""

pytestmark = needs_shared


def read_cases():
    if not CASES.is_dir():
        return []
    with (CASES / "expected.tsv").open(encoding="utf-8") as file:
        rows = list(csv.reader(file, delimiter="\t"))[1:]
    return [tuple(row[:3]) for row in rows if row[1] not in OTHER_FIELDS]


@pytest.fixture(scope="module")
def records(tmp_path_factory):
    """The lines of `list` for each file, by its path under `CASES`."""
    library_path = tmp_path_factory.mktemp("cases") / "cases.mtlib"
    run_command("add", CASES, "--model", "instant", "--library", library_path)
    records = defaultdict(list)
    for record in parse_csv(run_command("list", "--library", library_path).stdout):
        records[Path(record["path"]).relative_to(CASES.resolve()).as_posix()].append(record)
    return records


@pytest.mark.parametrize(("file", "field", "expected"), read_cases())
def test_list_has_the_expected_value(records, file, field, expected):
    record = records[file][0]
    assert record["error"] == "" and record["model"] == "instant"
    match field:
        case "row" | "error":
            assert 0 <= float(record["cat"]) <= 1
        case "pair":
            assert record["stack"] == records[file.replace(".JPG", ".MOV")][0]["stack"] != ""
        case "shots":
            times = [float(shot["time"]) for shot in records[file]]
            assert len(times) == 4 and times == sorted(set(times))
        case "taken":
            assert record[field].replace("T", " ") == expected or (
                record["taken_precision"] == "second"
                and record[field][:10] == expected
                and file.startswith("takeout")
            )
        case _:
            assert record[field] == expected
