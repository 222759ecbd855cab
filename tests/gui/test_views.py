import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QDialog, QLabel

from mediatable.gui.views.overview import Overview
from mediatable.gui.widgets.theme import DARK, LIGHT
from mediatable.library.entities.fields import get_fields
from tests.support import SAMPLE_COUNT
from tests.support.generated_library import generate_library

LEFT_BUTTON, Modifier = Qt.MouseButton.LeftButton, Qt.KeyboardModifier


@pytest.fixture
def large_driver(open_window, tmp_path):
    generate_library(tmp_path / "generated.mtlib", 9000)
    return open_window(tmp_path / "generated.mtlib")


def get_column_values(driver, name):
    return get_fields(driver.session.table)[name].get_values(driver.session.table)


def test_the_views_share_one_selection(driver):
    driver.click_item(1)
    driver.click_item(3, Modifier.ShiftModifier)
    driver.press_keys("G")
    driver.click_item(2, Modifier.ControlModifier)
    driver.click_item(6, Modifier.ControlModifier)
    assert driver.get_selected_names() == ["cameraman", "coffee", "fig"]
    driver.press_keys("Return", "Right")
    assert driver.views.viewer.isVisible() and driver.get_selected_names() == ["meadow"]
    driver.press_keys("Esc", "Ctrl+A")
    assert driver.views.grid.isVisible() and len(driver.get_selected_names()) == SAMPLE_COUNT
    driver.press_keys("Esc")
    assert driver.get_selected_names() == []


def test_zoom_enlarges_the_grid_and_viewer(driver):
    driver.press_keys("G")
    previous_items_per_line = driver.views.grid.items_per_line
    driver.press_keys("+", "+")
    assert driver.views.grid.items_per_line < previous_items_per_line
    driver.press_keys("V")
    driver.wait_until(lambda: not driver.window.image_cache.is_busy)
    fitted_image = driver.views.viewer.grab().toImage()
    driver.press_keys("+")
    assert (
        driver.views.viewer.zoom_factor == 1.5
        and driver.views.viewer.grab().toImage() != fitted_image
    )


def test_lasso_selects_enclosed_points(large_driver):
    large_driver.views.scatter.x_selector.select_field("cat")
    large_driver.views.scatter.y_selector.select_field("dog")
    large_driver.press_keys("P")
    plot = large_driver.views.scatter.plot
    plot_rect = plot.plot_rect.adjusted(-3, -3, 3, 3)
    corners = [
        plot_rect.center(),
        QPoint(plot_rect.center().x(), plot_rect.top()),
        plot_rect.topRight(),
        QPoint(plot_rect.right(), plot_rect.center().y()),
    ]
    QTest.mousePress(plot, LEFT_BUTTON, pos=corners[0])
    for corner in corners:
        QTest.mouseMove(plot, corner)
    QTest.mouseRelease(plot, LEFT_BUTTON, pos=corners[-1])
    minimum_scores, selection = (
        np.minimum(get_column_values(large_driver, "cat"), get_column_values(large_driver, "dog")),
        large_driver.view_state.selection.mask,
    )
    assert (
        selection[minimum_scores > 0.26].all()
        and selection.any()
        and not selection[minimum_scores < 0.24].any()
    )


def test_overview_click_scrolls_and_the_position_persists(large_driver, open_window):
    overview = large_driver.views.table.parent().findChild(Overview)
    QTest.mouseClick(overview, LEFT_BUTTON, pos=QPoint(20, overview.height() // 2))
    visible_range = large_driver.views.table.get_visible_range()
    assert visible_range[0] == pytest.approx(4500, abs=30)
    large_driver.window.close()
    assert open_window().views.table.get_visible_range()[0] == visible_range[0]


def test_the_range_slider_writes_the_query(large_driver):
    large_driver.click_header("dog")
    large_driver.wait_until_idle()
    histogram = large_driver.window.range_panel.histogram
    QTest.mouseClick(histogram, LEFT_BUTTON, pos=histogram.track_rect.center() - QPoint(4, 0))
    large_driver.press_keys("R", "Shift+Left")
    tokens = large_driver.window.top_bar.query_box.text().split()
    assert tokens[:2] + tokens[3:6] == ["dog", ">=", "and", "dog", "<="]
    dog_scores = get_column_values(large_driver, "dog")
    assert (
        len(large_driver.view_state.order)
        == np.count_nonzero((dog_scores >= float(tokens[2])) & (dog_scores <= float(tokens[6])))
        > 0
    )


def test_query_completion_and_error_label(driver):
    driver.press_keys("Ctrl+F")
    driver.type_text("pott")
    driver.press_keys("Tab")
    driver.type_text("> <i>")
    driver.press_keys("Return")
    error_label = driver.window.top_bar.error_label
    assert (
        driver.view_state.query == "pottedplant > <i>" and len(driver.get_names()) == SAMPLE_COUNT
    )
    assert (
        error_label.isVisible()
        and "Expected a value" in error_label.text()
        and "<i>" not in error_label.text()
    )
    driver.press_keys("Ctrl+Shift+F")
    assert not error_label.isVisible()


def test_column_layout_and_theme_persist(driver, open_window):
    header = driver.views.table.header
    header.show_column("size", False)
    header.show_column("megapixels", True)
    header.show_column("camera", True)
    header.moveSection(header.visualIndex(3), 1)
    header.resizeSection(1, 77)
    driver.window.set_theme("dark")
    driver.window.close()
    reopened = open_window()
    header = reopened.views.table.header
    assert [(column.title, width) for column, _, width in header.get_visible_columns()][2] == (
        "Name",
        77,
    )
    visible_titles = [
        header.columns[index].title
        for index in map(header.logicalIndex, range(header.count()))
        if not header.isSectionHidden(index)
    ]
    assert (
        visible_titles[:5] == ["Picture", "Date", "Name", "Folder", "Dimensions"]
        and visible_titles[-1] == "Camera"
    )
    assert reopened.views.table.viewport().grab().toImage().pixelColor(1, 5) == DARK.base
    reopened.window.set_theme("light")
    assert reopened.views.table.viewport().grab().toImage().pixelColor(1, 5) == LIGHT.base


def test_shuffle_and_the_shortcut_sheet(large_driver):
    large_driver.press_keys("Shift+X")
    assert (
        sorted(large_driver.view_state.order)
        == list(range(9000))
        != large_driver.view_state.order.tolist()
    )
    large_driver.press_keys("F1")
    text = "".join(
        label.text() for label in large_driver.window.findChild(QDialog).findChildren(QLabel)
    )
    assert "Shuffle" in text and "Ctrl+Z" in text
