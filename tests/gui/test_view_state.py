from datetime import UTC, datetime

import numpy as np
import pytest

from mediatable.gui.state.view_state import DUPLICATES_SCOPE
from mediatable.gui.widgets.scale import Scale
from mediatable.gui.widgets.ticks import compute_ticks
from mediatable.library.entities.buckets import find_bucket
from mediatable.library.entities.fields import ValueKind
from mediatable.library.query.result_set import ResultSet
from mediatable.library.query.sorting import Sort
from tests.library.test_query import make_table, update_table
from tests.support.generated_library import add_signatures, generate_library


@pytest.fixture
def generated_driver(open_window, tmp_path):
    generate_library(tmp_path / "generated.mtlib", 1500)
    add_signatures(tmp_path / "generated.mtlib", "instant", 64)
    return open_window(tmp_path / "generated.mtlib")


def set_query(driver, bucket_name=None, **arguments):
    if bucket_name:
        arguments["scope"] = find_bucket(driver.session.table, bucket_name).key
    driver.view_state.set_query(**arguments)
    driver.wait_until_idle()
    return driver.view_state.sort


def test_removal_from_a_bucket_sorted_by_its_score_reports_nothing_as_new(generated_driver):
    driver = generated_driver
    set_query(driver, "pets")
    set_query(driver, sort=Sort("bucket.pets"))
    driver.click_item(1)
    driver.press_keys("Del")
    result_set = driver.view_state.result_set
    assert result_set.stale_row_count > 0 == result_set.new_row_count
    assert driver.window.top_bar.refresh_button.text().strip() == "Order changed, refresh"


@pytest.mark.parametrize(
    ("scores", "expected_counts"), [([0.7, 0.8, 0.2], (0, 0)), ([0.7, 0.3, 0.2], (3, 0))]
)
def test_changed_scores_are_stale_only_if_the_order_differs(scores, expected_counts):
    table = make_table()
    initial = ResultSet.from_query(table, (), Sort("dog"))
    table = update_table(table, rows=[0, 1, 2], dog=scores)
    frozen = initial.update_preserving_order(table, (), np.zeros(0, int))
    assert (frozen.stale_row_count, frozen.new_row_count) == expected_counts


def test_each_bucket_has_its_own_sort_which_persists(generated_driver, open_window):
    driver = generated_driver
    set_query(driver, sort=Sort("date"))
    assert set_query(driver, "pets") == Sort("date")
    set_query(driver, sort=Sort("size", reverse=True))
    assert set_query(driver, "vehicles") == Sort("date")
    assert set_query(driver, scope=DUPLICATES_SCOPE) == Sort("group")
    assert set_query(driver, scope="is:unseen") == Sort("date")
    set_query(driver, sort=Sort("bucket.pets"))
    assert set_query(driver, "vehicles") == Sort()
    driver.window.close()
    assert set_query(open_window(), "pets") == Sort("size", reverse=True)


def test_remembered_sort_is_reset_if_its_column_was_deleted(generated_driver):
    driver = generated_driver
    set_query(driver, "vehicles", sort=Sort("bucket.pets"))
    set_query(driver, "pets")
    driver.trigger_menu_action("Bucket", "Delete")
    assert set_query(driver, "vehicles") == Sort() and driver.view_state.error is None


def test_range_panel_drops_the_column_of_the_previous_library(generated_driver, library_file):
    driver, panel = generated_driver, generated_driver.window.range_panel
    first_field = panel.field_selector.field
    set_query(driver, sort=Sort("date"))
    assert panel.histogram.get_caption().startswith("2001-")
    driver.window.library_controller.open_library(library_file)
    driver.wait_until_idle()
    assert panel.field_selector.field == first_field
    assert panel.histogram.get_caption() == "0% to 100%"


@pytest.mark.parametrize("column", ["date", "taken", "size", "iso"])
def test_range_panel_shows_no_bounds_without_values(generated_driver, column):
    set_query(generated_driver, query="no-such-name", sort=Sort(column))
    generated_driver.press_keys("R", "Right")
    assert generated_driver.view_state.query == "no-such-name"
    caption = generated_driver.window.range_panel.histogram.get_caption()
    assert caption == "None of these pictures has a value"


def test_duplicates_have_no_count_until_a_search_has_run(driver):
    assert DUPLICATES_SCOPE not in driver.window.sidebar.counts
    driver.press_keys("D")
    assert driver.window.sidebar.counts[DUPLICATES_SCOPE] == 0


def get_timestamp(*fields):
    return datetime(*fields, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("kind", "low", "high", "expected_labels"),
    [
        (ValueKind.SCORE, 0, 1, "0% 5% 25% 50% 100%"),
        (ValueKind.NUMBER, 0, 2, "0 1 2"),
        (ValueKind.NUMBER, 130, 1700, "500 1000 1500"),
        (ValueKind.DATE, (2001, 9, 9), (2025, 6, 1), "2005 2010 2015 2020 2025"),
        (ValueKind.DATE, (1931, 1, 1), (1933, 6, 1), "1931-01 1931-07 1932-01 1932-07 1933-01"),
        (ValueKind.DATE, (2020, 5, 1, 9), (2020, 5, 3, 9), "2020-05-02 2020-05-03"),
    ],
)
def test_ticks_are_at_round_values(kind, low, high, expected_labels):
    if kind is ValueKind.DATE:
        low, high = get_timestamp(*low), get_timestamp(*high)
    ticks = compute_ticks(Scale(kind, low, high))
    assert [tick.label for tick in ticks] == expected_labels.split()
    assert [tick.position for tick in ticks] == sorted({tick.position for tick in ticks})
