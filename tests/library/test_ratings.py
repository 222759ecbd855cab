import os
import re
import shutil
import subprocess
import sys
from contextlib import nullcontext

import pytest

import mediatable
from mediatable.library.entities.fields import DETAIL_FIELDS
from mediatable.library.entities.ratings import get_rating
from mediatable.media.metadata import read_file_metadata
from mediatable.media.metadata.exif import RATING as EXIF_RATING
from mediatable.media.xmp_rating import RATING, WINDOWS_RATING, read_rating
from tests.support import get_file_names, run_command, write_video
from tests.support.captures import write_dng, write_jpeg
from tests.support.xmp_programs import make_packet, rate_in_other_program, read_xmp


@pytest.fixture
def card(tmp_path):
    write_jpeg(tmp_path / "card" / "a.jpg", tags={EXIF_RATING: 2})
    write_jpeg(tmp_path / "card" / "b.jpg", "coffee", "2021:01:02 03:04:05")
    return tmp_path / "card"


@pytest.fixture
def library(empty_library, card):
    empty_library.add(card)
    return empty_library


def get_ratings(library, where=""):
    return {picture.path.name: picture.rating for picture in library.find(where)}


def export_sidecars(library, directory):
    result = library.find().export(directory, "xmp")
    assert not result.problems
    return result


def test_rating_outranks_the_file_and_can_be_undone(library, card):
    library.rate(0, card / "a.jpg")
    library.rate(-1, card / "b.jpg")
    (card / "a.jpg").touch()
    library.add()
    assert get_ratings(library) == {"a.jpg": 0, "b.jpg": -1}
    assert [get_rating(library._service.table, row) for row in library.find(sort="name").ids] == [
        0,
        -1,
    ]
    assert (
        [*get_ratings(library, "is:rejected")] == [*get_ratings(library, "rating<0")] == ["b.jpg"]
    )
    assert [*get_ratings(library, "is:unrated")] == ["a.jpg"] and not library.find("is:conflict")
    library.undo()
    library.rate(None, card / "a.jpg")
    assert get_ratings(library) == {"a.jpg": 2, "b.jpg": None}


@pytest.mark.parametrize("stars", [6, -2, 2.5, "many", True, float("nan")])
def test_invalid_rating_is_refused(library, stars):
    with pytest.raises(mediatable.MediaTableError, match="0 to 5 stars"):
        library.rate(stars, library.find())


def test_backup_restores_ratings_in_a_new_library(library, card, tmp_path):
    library.rate(5, card / "a.jpg")
    library.close()
    with mediatable.Library(tmp_path / "new.mtlib") as new_library:
        new_library.restore(backup := library.backups()[0])
        new_library.add(card)
        new_library.rate(1, new_library.find())
        new_library.restore(backup)
        assert get_ratings(new_library, "not is:conflict") == {"a.jpg": 5, "b.jpg": None}


def test_file_that_joins_a_stack_shares_its_rating_and_the_undo(library, card):
    library.rate(3, card / "a.jpg")
    library.rate(4, card / "a.jpg")
    write_dng(card / "a.dng")
    library.add()
    assert get_ratings(library, "name:a.") == {"a.jpg": 4, "a.dng": 4}
    library.undo()
    assert get_ratings(library, "name:a.") == {"a.jpg": 3, "a.dng": 3}


def test_rating_follows_a_merged_row(library, card):
    library.rate(4, card / "b.jpg")
    (card / "c.jpg").write_bytes((card / "b.jpg").read_bytes())
    library.add()
    (card / "b.jpg").unlink()
    library.add()
    assert get_ratings(library) == {"a.jpg": 2, "c.jpg": 4}


@pytest.mark.parametrize("is_maintained", [False, True])
def test_replacement_gets_the_rating_only_by_carry_over(library, card, is_maintained):
    library.rate(4, card / "b.jpg")
    export_sidecars(library, card)
    if is_maintained:
        rate_in_other_program(card / "b.jpg.xmp", 4)
    write_jpeg(card / "b.jpg", "rocket", "2022:02:02 02:02:02")
    library.add()
    assert get_ratings(library, "is:replacement") == {"b.jpg": None}
    library.find("not is:offline").export(card, "xmp")
    assert read_rating(read_xmp(card / "b.jpg.xmp")) is None
    library.carry_over(card / "b.jpg")
    assert get_ratings(library) == {"a.jpg": 2, "b.jpg": 4}


def test_new_library_reads_exported_ratings_and_keeps_them(library, card, tmp_path):
    library.rate(-1, card / "a.jpg")
    library.rate(5, card / "b.jpg")
    assert export_sidecars(library, card).written == 2
    with mediatable.Library(tmp_path / "new.mtlib") as new_library:
        (card / "a.jpg").touch()
        new_library.add(card)
        assert get_ratings(new_library) == {"a.jpg": -1, "b.jpg": 5}
        new_library.add_to_bucket("all", card)
        export_sidecars(new_library, card)
    assert [read_xmp(card / f"{stem}.jpg.xmp").get_value(RATING) for stem in "ab"] == ["-1", "5"]


@pytest.mark.parametrize("directory_name", ["card", "mirror"])
def test_undone_rating_is_taken_back_from_the_sidecar(library, card, directory_name):
    (card / "b.jpg.xmp").write_bytes(make_packet(rating=1))
    library.add()
    library.rate(5, card)
    export_sidecars(library, directory := card.with_name(directory_name))
    paths = sorted(directory.rglob("*.xmp"))
    assert [read_rating(read_xmp(path)) for path in paths] == [5, 5]
    library.add()
    library.undo()
    assert get_ratings(library) == {"a.jpg": 2, "b.jpg": 1}
    export_sidecars(library, directory)
    assert [read_rating(read_xmp(path)) for path in paths] == [2, 1]


@pytest.mark.parametrize("is_scanned", [False, True])
@pytest.mark.parametrize("other_rating", [0, 2, 3])
def test_change_by_another_program_is_a_conflict(library, card, is_scanned, other_rating):
    library.rate(4, card / "a.jpg")
    export_sidecars(library, card)
    rate_in_other_program(sidecar := card / "a.jpg.xmp", other_rating)
    if is_scanned:
        library.add()
        assert get_ratings(library, "is:conflict") == {"a.jpg": 4}
    for _ in range(2):
        assert "another program" in export_sidecars(library, card).notices[0]
        assert read_rating(read_xmp(sidecar)) == other_rating
        assert get_ratings(library, "is:conflict") == {"a.jpg": 4}
    library.rate(None, card / "a.jpg")
    assert get_ratings(library, "not is:conflict")["a.jpg"] == other_rating
    library.undo()
    assert get_ratings(library, "is:conflict") == {"a.jpg": 4}
    library.rate(4, card / "a.jpg")
    assert not export_sidecars(library, card).notices and read_rating(read_xmp(sidecar)) == 4
    library.add()
    assert not library.find("is:conflict")


def test_saving_without_changing_the_rating_is_no_conflict(library, card):
    library.rate(4, card)
    (card / "b.jpg.xmp").write_bytes(make_packet(rating="0"))
    library.add()
    (xmp := read_xmp(card / "b.jpg.xmp")).set_value(WINDOWS_RATING, "0")
    (card / "b.jpg.xmp").write_bytes(xmp.to_bytes())
    export_sidecars(library, card)
    rate_in_other_program(card / "a.jpg.xmp", 4)
    library.rate(5, card)
    library.add()
    assert not export_sidecars(library, card).notices and not library.find("is:conflict")
    assert read_xmp(card / "a.jpg.xmp").get_value(RATING) == "5"
    assert read_xmp(card / "b.jpg.xmp").get_value(WINDOWS_RATING) == "99"


def test_copies_embed_the_rating(library, card, tmp_path):
    library.rate(-1, card / "a.jpg")
    export_sidecars(library, card)
    for expected in (-1, 2):
        library.find().export(tmp_path / "copies", "copies")
        assert read_file_metadata(os.fsencode(tmp_path / "copies" / "a.jpg")).rating == expected
        library.undo()


def test_video_sidecar_has_the_highest_rating_of_its_shots(library, card):
    library.add(write_video(card / "v.mp4"))
    shots = library.find("is:video")
    library.rate(-1, shots[:1])
    library.rate(3, shots[1:2])
    export_sidecars(library, card)
    library.add()
    assert [shot.rating for shot in shots] == [-1, 3, None]
    assert read_rating(read_xmp(card / "v.mp4.xmp")) == 3


def test_exported_table_brings_ratings_but_overwrites_none(library, card, tmp_path):
    library.rate(-1, card)
    library.find().export(tmp_path / "table.csv")
    library.undo()
    library.rate(5, card / "b.jpg")
    summary = library.import_labels(tmp_path / "table.csv").summary
    assert summary == "Rated 1 picture. Kept your own, different rating of 1 picture."
    assert get_ratings(library) == {"a.jpg": -1, "b.jpg": 5}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("path,Rating\na.jpg,reject\nb.jpg,4.0\n", [-1, 4]),
        ("path,rating\na.jpg,−1\nb.jpg,3.00E+00\n", [-1, 3]),
        ("path,label,rating\na.jpg,x,3\nb.jpg,x,9\n", [2, None]),
    ],
)
def test_sheet_ratings_count_only_on_the_scale_of_stars(library, card, text, expected):
    (card / "sheet.csv").write_text(text, "utf-8")
    assert not library.import_labels(card / "sheet.csv").problems
    assert [*get_ratings(library).values()] == expected


@pytest.mark.parametrize("rating", ["(1)", "1-", "9", "4.5", "good"])
def test_ignored_rating_column_is_named_with_its_first_invalid_value(library, card, rating):
    message = f"“Rating” was not imported: line 3 has '{rating}', and a rating is 0 to 5 stars"
    (sheet := card / "sheet.csv").write_text(f"path,label,Rating\na.jpg,x,\nb.jpg,x,{rating}\n")
    summary = library.import_labels(sheet).summary
    assert summary.startswith("Put 2 pictures in 1 bucket.") and message in summary
    sheet.write_text(f"path,Rating\na.jpg,\nb.jpg,{rating}\n")
    with pytest.raises(mediatable.MediaTableError, match=re.escape(message)):
        library.import_labels(sheet)
    assert get_ratings(library) == {"a.jpg": 2, "b.jpg": None}


@pytest.mark.parametrize("rating", ["five", "(1)", "1-"])
def test_mistyped_rating_in_a_sheet_is_reported(library, card, rating):
    (card / "sheet.csv").write_text(f"path,rating\na.jpg,{rating}\nb.jpg,4\n")
    (problem,) = library.import_labels(card / "sheet.csv").problems
    assert "line 2" in problem and rating in problem
    assert get_ratings(library) == {"a.jpg": 2, "b.jpg": 4}


def test_rate_command(library, card):
    options = "--library", library.path
    assert run_command("rate", "-1", card / "a.jpg", *options).stderr == "Rejected 1 picture.\n"
    assert run_command("rate", "3", "--where", "is:unrated", *options).returncode == 0
    assert run_command("rate", "6", card, *options).returncode == 2
    assert get_ratings(library) == {"a.jpg": -1, "b.jpg": 3}
    assert get_file_names(library.find(sort="rating", reverse=True)) == ["b.jpg", "a.jpg"]


def test_cancelled_export_records_the_ratings_that_it_wrote(library, card):
    def cancel_at_second_file(stage, completed, total):
        if stage == "Writing sidecars" and completed == 1:
            raise KeyboardInterrupt

    for name in ("a.jpg.xmp", "b.jpg.xmp"):
        (card / name).write_bytes(make_packet())
    library.rate(3, library.find())
    with pytest.raises(KeyboardInterrupt):
        library.find().export(card, "xmp", progress=cancel_at_second_file)
    library.rate(5, library.find())
    assert not export_sidecars(library, card).notices
    assert [read_rating(read_xmp(path)) for path in card.glob("*.xmp")] == [5, 5]


def test_scan_during_an_export_does_not_make_the_rating_the_files_own(library, card):
    def scan_in_other_library_object(stage, completed, total):
        if stage == "Writing sidecars" and completed == 1:
            with mediatable.Library(library.path) as other:
                other.add()

    library.rate(4, library.find())
    library.find().export(card, "xmp", progress=scan_in_other_library_object)
    library.undo()
    assert get_ratings(library) == {"a.jpg": 2, "b.jpg": None}


def test_sidecars_that_were_copied_with_their_pictures_are_still_corrected(library, card, tmp_path):
    library.rate(4, library.find())
    export_sidecars(library, card)
    library.add(archive := shutil.copytree(card, tmp_path / "archive"))
    shutil.rmtree(card)
    library.add()
    library.rate(None, library.find())
    assert get_ratings(library) == {"a.jpg": 2, "b.jpg": None}
    library.find()[:0].export(archive, "xmp")
    assert [read_rating(read_xmp(path)) for path in sorted(archive.glob("*.xmp"))] == [2, None]


def test_video_is_exported_as_rejected_only_if_all_its_shots_are(library, card):
    library.add(write_video(card / "v.mp4"))
    shots = library.find("is:video")
    library.add_to_bucket("clips", shots)
    library.rate(-1, shots[:2])
    export_sidecars(library, card)
    assert read_rating(read_xmp(card / "v.mp4.xmp")) is None
    library.rate(-1, shots)
    export_sidecars(library, card)
    assert read_rating(read_xmp(card / "v.mp4.xmp")) == -1


def test_contradictory_ratings_in_a_sheet_are_reported(library, card):
    library.add(write_dng(card / "a.dng"))
    (card / "sheet.csv").write_text("path,rating\na.jpg,3\na.dng,5\nb.jpg,1\nb.jpg,4\n")
    first, second = library.import_labels(card / "sheet.csv").problems
    assert "line 3" in first and "line 5" in second
    assert get_ratings(library) == {"a.jpg": 3, "a.dng": 3, "b.jpg": 1}


def test_stack_shows_the_rating_that_another_program_gave_its_raw_file(library, card):
    write_dng(card / "b.dng", "coffee", "2021:01:02 03:04:05")
    (card / "b.xmp").write_bytes(make_packet(rating=5))
    library.add()
    table, (cover,) = library._service.table, library.find("name:b.jpg").ids
    assert get_rating(table, cover) == 5 and not library.find("is:unrated")
    assert DETAIL_FIELDS["rating"].format_cell(table, cover) == "★★★★★"
    assert library.find(sort="rating", reverse=True).ids[0] == cover
    library.rate(0, card / "b.jpg")
    assert get_file_names(library.find("is:unrated")) == ["b.jpg", "b.dng"]


KILLED_EXPORT_SCRIPT = """
import os, sys, mediatable
from mediatable.library.export import sidecar_writer

def save_and_exit(*arguments, save_sidecar=sidecar_writer.save_sidecar, **options):
    save_sidecar(*arguments, **options)
    os._exit(9)

sidecar_writer.save_sidecar = save_and_exit
mediatable.Library(sys.argv[1]).find().export(sys.argv[2], "xmp")
"""


def kill_export_after_first_sidecar(library, directory):
    command = [sys.executable, "-c", KILLED_EXPORT_SCRIPT, library.path, directory]
    assert subprocess.run(command).returncode == 9


def read_sidecar_ratings(directory):
    return [read_rating(read_xmp(path)) for path in sorted(directory.glob("*.xmp"))]


@pytest.mark.parametrize(
    ("is_reopened", "is_scanned"), [(False, False), (False, True), (True, True)]
)
@pytest.mark.parametrize(
    ("killed_rating", "next_rating", "expected"),
    [(4, None, [2, 1]), (4, 5, [5, 5]), (None, 5, [5, 5])],
)
def test_killed_export_does_not_make_its_ratings_the_files_own(
    library, card, is_scanned, is_reopened, killed_rating, next_rating, expected
):
    for name, rating in (("a.jpg.xmp", 2), ("b.jpg.xmp", 1)):
        (card / name).write_bytes(make_packet(rating=rating))
    library.add()
    if killed_rating is None:
        library.rate(3, card)
        export_sidecars(library, card)
    library.rate(killed_rating, card)
    kill_export_after_first_sidecar(library, card)
    with mediatable.Library(library.path) if is_reopened else nullcontext(library) as survivor:
        survivor.rate(next_rating, card)
        if is_scanned:
            survivor.add()
        if is_reopened:
            assert [*get_ratings(survivor, "not is:conflict").values()] == expected
        assert not export_sidecars(survivor, card).notices
        assert read_sidecar_ratings(card) == expected
        survivor.rate(None, card)
        assert get_ratings(survivor, "not is:conflict") == {"a.jpg": 2, "b.jpg": 1}


def test_ratings_and_conflicts_of_every_batch_are_recorded(library, card, monkeypatch):
    monkeypatch.setattr("mediatable.library.export.xmp.CHECKPOINT_ROW_COUNT", 1)
    library.rate(4, card)
    export_sidecars(library, card)
    rate_in_other_program(card / "a.jpg.xmp", 3)
    library.rate(5, card)
    assert "gave 1 picture" in export_sidecars(library, card).notices[0]
    library.rate(None, card)
    library.add()
    assert get_ratings(library) == {"a.jpg": 3, "b.jpg": None}


def test_killed_export_claims_no_rating_that_another_program_wrote(library, card):
    (card / "b.jpg.xmp").write_bytes(make_packet(rating=1))
    library.add()
    library.rate(4, card)
    kill_export_after_first_sidecar(library, card)
    rate_in_other_program(card / "b.jpg.xmp", 4)
    library.rate(None, card)
    export_sidecars(library, card)
    assert read_sidecar_ratings(card) == [2, 4]


def test_killed_export_is_recovered_once_its_drive_is_back(library, card):
    library.rate(4, card)
    kill_export_after_first_sidecar(library, card)
    card.rename(unplugged := card.with_name("unplugged"))
    mediatable.Library(library.path).close()
    unplugged.rename(card)
    library.rate(None, card)
    export_sidecars(library, card)
    assert read_sidecar_ratings(card) == [2]


@pytest.mark.parametrize(
    ("headers", "cells", "expected_notice"),
    [
        ("notes", "too dark", ""),
        ("verdict", "too dark", "“verdict”"),
        ("verdict,editor", "too dark,Ann", "“verdict”, “editor”"),
    ],
)
def test_unknown_column_beside_ratings_is_not_read_as_labels(
    library, card, headers, cells, expected_notice
):
    (sheet := card / "sheet.csv").write_text(f"path,rating,{headers}\na.jpg,3,{cells}\nb.jpg,4\n")
    summary = library.import_labels(sheet).summary
    assert expected_notice in summary if expected_notice else summary == "Rated 2 pictures."
    assert get_ratings(library) == {"a.jpg": 3, "b.jpg": 4} and not library.buckets()


@pytest.mark.parametrize("rating", ["", "9"])
def test_unknown_column_beside_unusable_ratings_is_refused(library, card, rating):
    (sheet := card / "sheet.csv").write_text(f"path,rating,verdict\na.jpg,{rating},too dark\n")
    with pytest.raises(mediatable.MediaTableError, match="“verdict”"):
        library.import_labels(sheet)
