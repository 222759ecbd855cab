import pytest
from PySide6.QtCore import QPoint

from mediatable.gui.widgets.row_summary import get_stack_badge
from tests.support.captures import write_dng, write_jpeg, write_pair


@pytest.fixture
def card(tmp_path):
    write_pair(tmp_path / "card")
    write_jpeg(tmp_path / "card" / "b.JPG", "coffee", "2021:01:02 03:04:05")
    return tmp_path / "card"


@pytest.fixture
def driver(open_window, card, tmp_path):
    driver = open_window(tmp_path / "stacks.mtlib")
    driver.drop_paths(card)
    driver.wait_until(lambda: driver.session.table.row_count == 3)
    driver.wait_until_idle()
    return driver


def get_badges(driver):
    return [get_stack_badge(driver.session.table, row) for row in driver.view_state.order]


def test_pair_is_shown_and_filed_as_one_picture(driver, card):
    assert driver.get_names() == ["a.JPG", "b.JPG"] and get_badges(driver) == ["+RAW", ""]
    tooltip = driver.views.table.get_tooltip(QPoint(5, 5), driver.view_state.order[0])
    assert tooltip.splitlines() == [str(card / "a.JPG"), str(card / "a.dng")]
    driver.session.service.buckets.create("pets", driver.view_state.order[:0])
    driver.wait_until_idle()
    driver.click_item(0)
    driver.press_keys("1")
    assert driver.get_buckets() == {"pets": ["a.JPG", "a.dng"]}
    driver.press_keys("Ctrl+Z")
    assert driver.get_buckets() == {"pets": []}


def test_stack_follows_its_files_while_the_order_is_frozen(driver, card):
    driver.click_item(1)
    write_dng(card / "b.dng", "coffee", "2021:01:02 03:04:05")
    (card / "a.JPG").unlink()
    driver.press_keys("Ctrl+R")
    driver.wait_until(lambda: driver.session.table.row_count == 4)
    driver.wait_until_idle()
    assert driver.get_names() == ["a.dng", "b.JPG"] and get_badges(driver) == ["", "+RAW"]
    assert driver.get_selected_names() == ["b.JPG"]
