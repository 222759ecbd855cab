import numpy as np
import pytest

from mediatable.library.entities.ratings import get_rating
from tests.support.bursts import write_burst
from tests.support.captures import write_jpeg

ALL_NAMES = ["cat0", "cat1", "cat2", "coffee0", "coffee1", "coffee2", "single"]


@pytest.fixture
def driver(open_window, empty_library, tmp_path):
    write_burst(tmp_path / "card", "cat", sharp_index=1)
    write_burst(tmp_path / "card", "coffee", sharp_index=2, minute=5)
    write_jpeg(tmp_path / "card" / "single.jpg", "rocket", "2020:05:17 11:00:00")
    empty_library.add(tmp_path / "card")
    empty_library.close()
    driver = open_window(empty_library.path)
    driver.press_keys("G")
    return driver


def get_ratings(driver):
    table = driver.session.table
    return [get_rating(table, row) for row in range(table.row_count)]


def test_rating_keys_advance_and_can_be_undone(driver):
    driver.press_keys("Home", "Ctrl+3", "X", "Ctrl+5")
    assert get_ratings(driver) == [3, -1, 5, 0, 0, 0, 0] and driver.get_names() == ALL_NAMES
    driver.press_keys("Home", "Ctrl+0", "X")
    assert get_ratings(driver) == [0, 0, 5, 0, 0, 0, 0]
    driver.press_keys("Ctrl+Z")
    assert get_ratings(driver) == [0, -1, 5, 0, 0, 0, 0] and not driver.get_buckets()


def test_bursts_stack_expand_and_collapse(driver):
    driver.press_keys("Shift+E")
    assert driver.get_names() == ["cat1", "coffee2", "single"]
    driver.press_keys("Home", "E")
    assert driver.get_names() == ["cat0", "cat1", "cat2", "coffee2", "single"]
    driver.press_keys("Right", "E")
    assert driver.get_names() == ["cat1", "coffee2", "single"]
    assert driver.get_selected_names() == ["cat1"]
    driver.press_keys("Shift+E")
    assert driver.get_names() == ALL_NAMES


def test_decision_on_collapsed_burst_reaches_only_the_frame_shown(driver):
    driver.press_keys("Shift+E")
    driver.press_keys("Home", "Ctrl+4", "X")
    assert get_ratings(driver) == [0, 4, 0, 0, 0, -1, 0]
    assert driver.get_names() == ["cat1", "coffee0", "single"]
    driver.press_keys("Home", "H")
    assert driver.get_names(np.flatnonzero(driver.session.table["hidden"])) == ["cat1"]


def test_one_key_keeps_the_current_or_proposed_frame(driver):
    driver.press_keys("Shift+E")
    driver.press_keys("Home", "E")
    driver.press_keys("Home", "Shift+H", "Shift+H", "Shift+H")
    assert driver.get_names(np.flatnonzero(~driver.session.table["hidden"])) == driver.get_names()
    assert driver.get_names() == ["cat0", "coffee2", "single"]
    driver.press_keys("Ctrl+Z", "Ctrl+Z")
    assert not driver.session.table["hidden"].any()
    assert driver.get_names() == ["cat0", "cat1", "cat2", "coffee2", "single"]


def test_stacking_survives_reopening_and_includes_new_bursts(driver, open_window, tmp_path):
    driver.press_keys("Shift+E")
    driver.window.close()
    driver = open_window(driver.session.service.path)
    assert driver.get_names() == ["cat1", "coffee2", "single"]
    write_burst(tmp_path / "second card", "dogs", sharp_index=0, minute=9)
    driver.drop_paths(tmp_path / "second card")
    driver.wait_until(lambda: driver.get_names() == ["cat1", "coffee2", "single", "dogs0"])


def test_sorting_by_sharpness_measures_it(driver):
    driver.view_state.set_query(query="name:cat")
    driver.wait_until_idle()
    driver.view_state.sort_by("sharpness")
    driver.wait_until_idle()
    assert driver.get_names() == ["cat2", "cat0", "cat1"]
    assert np.isnan(driver.session.table["sharpness"][3:]).all()
