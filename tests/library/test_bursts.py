import numpy as np
import pytest

from mediatable.library.query.burst_layout import BurstBadge, arrange_bursts
from tests.support import get_file_names, parse_csv, run_command
from tests.support.bursts import write_burst
from tests.support.captures import write_dng, write_jpeg


@pytest.fixture
def card(tmp_path):
    write_burst(tmp_path / "card", "cat", sharp_index=1)
    write_burst(tmp_path / "card", "coffee", sharp_index=2, minute=5)
    write_jpeg(tmp_path / "card" / "single.jpg", "rocket", "2020:05:17 10:05:03")
    return tmp_path / "card"


@pytest.fixture
def library(empty_library, card):
    empty_library.add(card)
    return empty_library


def get_proposed_names(frames):
    return get_file_names(frames[frames.columns["proposed"] == 1])


def test_sharpest_frame_is_proposed_and_only_frames_are_measured(library):
    assert {picture.sharpness for picture in library.find()} == {None}
    frames = library.bursts()
    assert [picture.burst for picture in frames] == [1, 1, 1, 4, 4, 4]
    assert get_proposed_names(frames) == ["cat1.jpg", "coffee2.jpg"]
    assert [(p.path.name, p.sharpness) for p in library.find("not is:burst")] == [
        ("single.jpg", None)
    ]


def test_offline_frame_is_not_proposed(library, card):
    library.bursts()
    (card / "cat1.jpg").unlink()
    library.add()
    assert "cat1.jpg" not in get_proposed_names(library.bursts())


def test_rating_outranks_sharpness(library, card):
    library.rate(1, card / "cat0.jpg")
    library.rate(-1, card / "coffee2.jpg")
    assert get_proposed_names(library.bursts()) == ["cat0.jpg", "coffee0.jpg"]


def test_other_directory_camera_or_minute_is_another_burst(empty_library, tmp_path):
    for name, options in {"a": {}, "b": {"camera": "Model 2"}, "c": {"minute": 1}}.items():
        for path in write_burst(tmp_path / "card", "cat", 0, 2, **options):
            path.rename(path.with_stem(name + path.stem))
    write_burst(tmp_path / "card" / "copies", "cat", 1, 2)
    empty_library.add(tmp_path / "card")
    assert [picture.burst for picture in empty_library.bursts()] == [1, 1, 3, 3, 5, 5, 7, 7]


def test_keeping_hides_whole_captures_in_one_step_and_deletes_nothing(library, card):
    write_dng(card / "cat0.dng", "cat", "2020:05:17 10:00:00")
    library.add(card)
    contents = {path: path.read_bytes() for path in card.iterdir()}
    assert library.bursts(keep=True).summary == "Found 2 bursts. Hid 4 other frames."
    assert get_file_names(library.find()) == ["cat1.jpg", "coffee2.jpg", "single.jpg"]
    assert not len(library.bursts())
    assert library.undo() and len(library.find()) == 8
    assert library.keep_frames([card / "cat0.dng", card / "single.jpg"]) == 2
    assert get_file_names(library.find("is:hidden")) == ["cat1.jpg", "cat2.jpg"]
    assert {path: path.read_bytes() for path in card.iterdir()} == contents


def test_keeping_a_frame_that_was_just_hidden_changes_nothing(library):
    culling = library._service.culling
    layout = culling.find_bursts()
    assert culling.keep_frames(layout, np.array([0])).label == "Hide 2 other frames of 1 burst"
    assert culling.keep_frames(layout, np.array([1])) is None


def test_filtered_frames_are_neither_proposed_nor_hidden(library):
    assert get_proposed_names(library.bursts("not cat1", keep=True))[0] == "cat0.jpg"
    assert get_file_names(library.find("name:cat")) == ["cat0.jpg", "cat1.jpg"]


def test_burst_takes_the_index_of_its_first_frame(library):
    library.bursts()
    table, order, mask = library._service.table, np.array([3, 0, 6, 5, 1, 2, 4]), np.ones(7, bool)
    stacked_order, visible_mask, layout = arrange_bursts(table, order, mask, ())
    assert stacked_order.tolist() == [5, 1, 6] and np.flatnonzero(visible_mask).tolist() == [
        1,
        5,
        6,
    ]
    assert layout.get_badge(5) == BurstBadge(3, 1, False, True) and layout.get_badge(6) is None
    assert arrange_bursts(table, order, mask, {4})[0].tolist() == [3, 5, 4, 1, 6]


def test_sharpness_is_measured_for_a_sort_or_query_and_again_after_an_edit(library, card):
    pictures = library.find("name:cat", sort="sharpness")
    assert get_file_names(pictures) == ["cat2.jpg", "cat0.jpg", "cat1.jpg"]
    assert library.find("single")[0].sharpness is None
    write_burst(card, "cat", sharp_index=2)
    library.add(card)
    assert get_file_names(library.find("name:cat", sort="sharpness"))[-1] == "cat2.jpg"
    (card / "single.jpg").unlink()
    assert len(library.find("sharpness > 0")) == 6


def test_commands(library, card):
    options = "--library", library.path
    frames = parse_csv(run_command("bursts", "--keep", *options).stdout)
    assert "".join(frame["proposed"] for frame in frames) == "010001"
    assert float(frames[1]["sharpness"]) > float(frames[0]["sharpness"])
    run_command("hide", "--off", "--where", "is:hidden", *options)
    assert run_command("keep", card / "cat2.jpg", *options).stderr == "Hid 2 other frames.\n"
    assert get_file_names(library.find("is:hidden")) == ["cat0.jpg", "cat1.jpg"]


def test_deleted_frame_is_not_kept_in_place_of_the_others(library, card):
    frames = library.bursts()
    (card / "cat1.jpg").unlink()
    assert library.keep_frames(frames[frames.columns["proposed"] == 1]) == 2
    assert get_file_names(library.find("is:hidden")) == ["coffee0.jpg", "coffee1.jpg"]


def test_bursts_on_an_unplugged_drive_can_be_culled(library, card):
    library.bursts()
    card.rename(card.with_name("unplugged"))
    library.add()
    assert library.bursts(keep=True).summary == "Found 2 bursts. Hid 4 other frames."
