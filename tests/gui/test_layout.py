"""Every view and dialog fits a screen of 1366×768, and is legible in both themes."""

from itertools import product

import pytest
from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QColor, QPalette
from PySide6.QtTest import QTest
from PySide6.QtWidgets import (
    QAbstractButton,
    QApplication,
    QDialog,
    QLabel,
    QLineEdit,
    QMenu,
    QPushButton,
    QWidget,
)

import mediatable
from mediatable.gui.dialogs.bucket_picker import BucketPicker
from mediatable.gui.dialogs.command_palette import CommandPalette
from mediatable.gui.dialogs.export import ExportDialog
from mediatable.gui.dialogs.flickr import KeyDialog
from mediatable.gui.dialogs.training import TrainingDialog
from mediatable.gui.views.overview import Overview
from mediatable.gui.views.stack import MODES
from mediatable.gui.widgets.drawing import render_fitted_text
from mediatable.gui.widgets.theme import (
    DARK,
    LIGHT,
    apply_theme,
    compute_contrast,
    get_foreground_colour,
)
from tests.support import write_class_directories

CLASSES = ["across", "down", "slanted"]
MAX_WINDOW_WIDTH, MAX_WINDOW_HEIGHT = 1366, 700
"""A screen of 1366×768, less a task bar and a title bar."""


@pytest.fixture
def categorized_driver(open_window, tmp_path, monkeypatch):
    """A window on a library with buckets, predictions, and clusters of some of its pictures."""
    monkeypatch.setattr("mediatable.gui.views.overview.MIN_HEAT_MAP_ROW_COUNT", 1)
    with mediatable.Library(tmp_path / "stripes.mtlib") as library:
        library.add(write_class_directories(tmp_path / "stripes", 12, seed=0))
        for name in CLASSES:
            library.add_to_bucket(name, library.find(f"folder:{name}")[:2])
        library.categorize(CLASSES)
        library.cluster(3, "not bucket:down")
    return open_window(library.path)


def find_clipped_texts(window):
    """Return the texts of the visible labels and buttons that lack room in `window`."""
    texts = []
    for widget in window.findChildren(QWidget):
        if isinstance(widget, QLabel | QAbstractButton) and widget.isVisible() and widget.text():
            size, visible_rect = widget.sizeHint(), widget.visibleRegion().boundingRect()
            if widget.hasHeightForWidth():
                size.setWidth(widget.width())
                size.setHeight(widget.heightForWidth(widget.width()))
            if size.width() > visible_rect.width() or size.height() > visible_rect.height():
                texts.append(widget.text())
    return texts


def get_column_names(driver):
    return [column.field.name for column, _, _ in driver.views.table.header.get_visible_columns()]


def test_no_view_clips_a_label_or_button(categorized_driver):
    window = categorized_driver.window
    for mode in MODES:
        window.views.set_mode(mode)
        categorized_driver.wait_until_idle()
        QApplication.processEvents()
        assert find_clipped_texts(window) == [], mode
        assert window.size().toTuple() == (MAX_WINDOW_WIDTH, MAX_WINDOW_HEIGHT), mode


def test_welcome_page_clips_no_label_or_button(open_window, tmp_path):
    assert find_clipped_texts(open_window(tmp_path / "empty.mtlib").window) == []


def test_dialogs_fit_the_screen_and_have_uniform_buttons(driver):
    window = driver.window
    for titles in (("Help", "Keyboard Shortcuts"), ("Help", "Manual"), ("File", "Search Flickr…")):
        driver.trigger_menu_action(*titles)
    BucketPicker(window, "Put", CLASSES).show()
    CommandPalette(window).show()
    ExportDialog(window, ["All"], has_groups=True).show()
    KeyDialog(window).show()
    TrainingDialog(window, driver.session).show()
    QApplication.processEvents()
    dialogs = window.findChildren(QDialog)
    assert len(dialogs) == 8
    for dialog in dialogs:
        title = dialog.windowTitle()
        assert dialog.width() <= MAX_WINDOW_WIDTH and dialog.height() <= MAX_WINDOW_HEIGHT, title
        assert find_clipped_texts(dialog) == [], title
        assert all(button.icon().isNull() for button in dialog.findChildren(QPushButton)), title
        dialog.close()


def test_table_collapses_details_instead_of_scrolling(categorized_driver):
    driver, table = categorized_driver, categorized_driver.views.table
    assert table.horizontalScrollBar().maximum() == 0
    assert {"predicted", "confidence", "tvmonitor"} <= set(get_column_names(driver))
    assert "size" not in get_column_names(driver)
    driver.view_state.sort_by("size")
    assert "size" in get_column_names(driver) and table.horizontalScrollBar().maximum() == 0
    driver.view_state.sort_by("name")
    driver.press_keys("F9")
    assert {"size", "folder", "date"} <= set(get_column_names(driver))
    driver.press_keys("F9")
    table.header.show_column("size", True)
    assert {"size", "folder", "date"} <= set(get_column_names(driver))


def test_mode_buttons_do_not_move(driver):
    def get_geometries():
        QApplication.processEvents()
        return [button.geometry() for button in driver.window.top_bar.findChildren(QAbstractButton)]

    expected_geometries = get_geometries()
    driver.press_keys("P")
    assert get_geometries() == expected_geometries


def test_thumbnail_and_name_stay_while_the_table_scrolls(driver):
    table, scroll_bar = driver.views.table, driver.views.table.horizontalScrollBar()
    for column in table.header.columns:
        table.header.show_column(column.field.name, True)
    expected_spans, seen_names = table.header.get_visible_columns()[:2], set()
    expected_height = table.header.height()
    assert scroll_bar.maximum() > 0
    for position in range(scroll_bar.maximum() + 1):
        scroll_bar.setValue(position)
        table.update_layout()
        assert table.header.get_visible_columns()[:2] == expected_spans
        assert table.header.height() == expected_height
        seen_names.update(get_column_names(driver))
    assert seen_names == {column.field.name for column in table.header.columns}
    assert table.header.length() <= table.viewport().width()
    table.header.fill_menu(menu := QMenu(table))
    assert all(action.isChecked() for action in menu.actions() if action.isCheckable())
    driver.click_header("name")
    assert driver.view_state.sort.by == "name"


def test_scroll_handle_shows_while_the_last_line_is_partly_hidden(driver):
    table, overview = driver.views.table, driver.views.table.parent().findChild(Overview)
    driver.view_state.set_query(query="name:cat or name:dogs")
    driver.wait_until_idle()
    assert overview.get_handle_rect() is None
    table.setFixedHeight(table.header.height() + 2 * table.line_height - 10)
    QApplication.processEvents()
    assert table.get_visible_range() == (0, 2)
    assert overview.get_handle_rect().top() == 0
    QTest.mouseClick(overview, Qt.MouseButton.LeftButton, pos=overview.rect().bottomRight())
    assert table.verticalScrollBar().value() == 10
    assert overview.get_handle_rect().top() > 0


def test_a_wide_name_column_is_not_frozen(driver):
    table = driver.views.table
    table.header.resizeSection(1, table.viewport().width())
    table.horizontalScrollBar().setValue(table.horizontalScrollBar().maximum())
    assert "name" not in get_column_names(driver) and "tvmonitor" in get_column_names(driver)


@pytest.mark.parametrize("has_preview", [True, False])
def test_full_screen_hides_the_panes_until_it_ends(driver, has_preview):
    window = driver.window
    window.inspector_pane.setVisible(has_preview)
    driver.press_keys("F11")
    assert window.isFullScreen()
    assert not any(pane.isVisible() for pane in (window.sidebar, window.preview, window.top_bar))
    driver.press_keys("Esc")
    assert not window.isFullScreen()
    assert window.sidebar.isVisible() and window.preview.isVisible() == has_preview
    driver.press_keys("F11", "F6")
    assert window.sidebar.hasFocus()
    driver.press_keys("Ctrl+F")
    assert window.top_bar.query_box.hasFocus()
    window.close()
    assert window.settings["preview"] == has_preview


@pytest.mark.parametrize("pixel_ratio", [1, 2])
@pytest.mark.parametrize("text", ["7", "100", "~100"])
def test_score_label_does_not_touch_the_edges_of_its_cell(qapp, text, pixel_ratio):
    image = render_fitted_text(text, 8, QColor("black").rgb(), (19, 20), pixel_ratio)
    alphas = [
        max(image.pixelColor(x, y).alpha() for y in range(image.height()))
        for x in range(image.width())
    ]
    assert len(alphas) == 19 * pixel_ratio
    assert alphas[0] == alphas[-1] == 0 and max(alphas) > 128


def test_query_error_and_refresh_button_follow_the_theme(driver):
    top_bar = driver.window.top_bar
    driver.view_state.set_query(query="dog >> x")
    driver.wait_until_idle()
    for theme_name, theme in (("dark", DARK), ("light", LIGHT)):
        driver.window.set_theme(theme_name)
        QApplication.processEvents()
        assert theme.warning.name() in top_bar.error_label.text()
        assert top_bar.refresh_button.palette().button().color() == theme.selection


def test_contrast_agrees_with_wcag():
    assert compute_contrast(QColor("black"), QColor("white")) == pytest.approx(21)
    assert compute_contrast(QColor("white"), QColor("#767676")) == pytest.approx(4.54, abs=0.005)


@pytest.mark.parametrize("theme", [DARK, LIGHT])
def test_scores_and_chips_have_the_contrast_of_wcag_aa(theme):
    assert (
        min(map(compute_contrast, theme.score_colours, theme.score_text_colours, strict=True))
        >= 4.5
    )
    for colour in (QColor(*rgb) for rgb in product(range(0, 256, 51), repeat=3)):
        assert compute_contrast(colour, get_foreground_colour(colour)) >= 4.5, colour.name()


@pytest.mark.parametrize("theme_name", ["dark", "light"])
def test_menu_separators_and_text_box_outlines_are_visible(qtbot, theme_name):
    apply_theme(theme_name)
    menu, text_box = QMenu(), QLineEdit()
    menu.addAction("Above")
    separator = menu.addSeparator()
    menu.addAction("Below")
    for widget, rect in ((menu, menu.actionGeometry(separator)), (text_box, QRect(20, 0, 1, 8))):
        qtbot.addWidget(widget)
        image, y_range = widget.grab().toImage(), range(rect.top(), rect.bottom() + 1)
        colours = [image.pixelColor(rect.center().x(), y) for y in y_range]
        assert max(compute_contrast(*pair) for pair in product(colours, repeat=2)) >= 1.25, widget


@pytest.mark.parametrize("theme_name", ["dark", "light"])
def test_text_has_the_contrast_of_wcag_aa(qapp, theme_name):
    apply_theme(theme_name)
    role = QPalette.ColorRole
    for roles in (
        (role.HighlightedText, role.Highlight),
        (role.Text, role.Base),
        (role.Link, role.Base),
        (role.PlaceholderText, role.Base),
        (role.PlaceholderText, role.Window),
    ):
        assert compute_contrast(*map(qapp.palette().color, roles)) >= 4.5, roles
