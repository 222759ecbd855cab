import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest

from tests.support import SAMPLES
from tests.support.generated_library import generate_library


@pytest.fixture
def generated_driver(open_window, tmp_path):
    generate_library(tmp_path / "generated.mtlib", 600)
    return open_window(tmp_path / "generated.mtlib")


def get_items(driver):
    model = driver.window.browse_panel.current_list.facet_model
    counts = model.facet_counts.counts[model.nodes].tolist()
    return {model.index(row, 0).data(): count for row, count in enumerate(counts)}


def get_selected_label(driver):
    return driver.window.browse_panel.current_list.currentIndex().data()


def press_each_key(driver, *keys):
    for key in keys:
        driver.press_keys(key)


def click_row(driver, row, x):
    facet_list = driver.window.browse_panel.current_list
    point = QPoint(x, facet_list.rowViewportPosition(row) + 8)
    QTest.mouseClick(facet_list.viewport(), Qt.MouseButton.LeftButton, pos=point)
    driver.wait_until_idle()


def test_keys_combine_the_facets_in_the_filter_box(generated_driver):
    driver, query_box = generated_driver, generated_driver.window.top_bar.query_box
    expected_items = {"All folders": 600, "0": 600, "roll 0": 250, "roll 1": 250, "roll 2": 100}
    assert get_items(driver) == expected_items
    press_each_key(driver, "F7", "Down", "Down", "Down")
    assert query_box.text() == 'under:"/archive/0/roll 1"' and len(driver.view_state.order) == 250
    assert get_items(driver) == expected_items
    press_each_key(driver, "F7", "F7", "Down", "Right")
    assert get_items(driver) == {
        "All locations": 250,
        "Country": 250,
        "Town 2": 50,
        "Town 3": 100,
        "Town 4": 100,
    }
    press_each_key(driver, "Right")
    assert query_box.text() == 'under:"/archive/0/roll 1" and location = "Town 2, Country"'
    assert len(driver.view_state.order) == 50
    press_each_key(driver, "Left", "Left")
    assert get_items(driver) == {"All locations": 250, "Country": 250}
    press_each_key(driver, "Home", "Return")
    assert query_box.text() == 'under:"/archive/0/roll 1"' and driver.views.table.hasFocus()


def test_typed_term_reveals_its_node(generated_driver):
    driver = generated_driver
    driver.press_keys("F7", "F7")
    driver.view_state.set_query(query="img date=2010-05")
    driver.wait_until_idle()
    assert get_selected_label(driver) == "May"
    assert get_items(driver)["May"] == len(driver.view_state.order) > 0
    driver.press_keys("Ctrl+Shift+F")
    assert get_selected_label(driver) == "All dates"


def test_expander_click_keeps_the_query(generated_driver):
    driver = generated_driver
    click_row(driver, 2, x=100)
    click_row(driver, 1, x=12)
    assert list(get_items(driver)) == ["All folders", "0"]
    assert driver.view_state.query == 'under:"/archive/0/roll 0"'
    click_row(driver, 1, x=100)
    assert driver.view_state.query == "under:/archive/0"


def test_malformed_query_is_kept(generated_driver):
    generated_driver.view_state.set_query(query='"unclosed')
    click_row(generated_driver, 2, x=100)
    assert generated_driver.view_state.query == '"unclosed'
    assert "Correct the filter" in generated_driver.window.status_bar.notification_label.text()


def test_counts_follow_edits_imports_and_libraries(generated_driver, tmp_path):
    driver = generated_driver
    driver.click_item(0)
    driver.press_keys("H")
    assert get_items(driver)["roll 0"] == 249
    driver.session.open(tmp_path / "new.mtlib")
    driver.wait_until_idle()
    assert get_items(driver) == {"All folders": 0}
    driver.drop_paths(SAMPLES / "cat.jpg")
    driver.wait_until_idle()
    assert get_items(driver) == {"All folders": 1, SAMPLES.name: 1}
