import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PySide6.QtCore import QPoint, QRect, Qt
from PySide6.QtGui import QFont, QImage, QPainter
from PySide6.QtTest import QTest

from mediatable.concepts.registry import ModelInfo
from mediatable.gui.views.columns import get_score_columns
from mediatable.gui.views.grid_layout import HEADING_HEIGHT, GridLayout
from mediatable.gui.views.overview import PLAIN_WIDTH, WIDTH, Overview
from mediatable.gui.widgets.drawing import (
    CHIP_GAP,
    CHIP_PADDING,
    draw_picture,
    fit_chips,
    measure_text,
)
from mediatable.gui.widgets.theme import LIGHT, get_theme
from mediatable.gui.widgets.thumbnails import format_burst_badge, format_stars
from mediatable.gui.widgets.titles import get_concept_title
from mediatable.library.entities.models import activate_model
from mediatable.library.entities.rankings import Ranking
from mediatable.library.entities.ratings import REJECTED, encode_ratings
from mediatable.library.query.burst_layout import BurstBadge
from mediatable.library.query.sorting import Sort
from mediatable.library.storage.store import Store
from mediatable.library.storage.table import Table
from mediatable.library.storage.transaction import Transaction
from tests.support.generated_library import generate_library

LEFT_BUTTON = Qt.MouseButton.LeftButton


@pytest.fixture
def driver(open_window, tmp_path):
    """A window on 600 rows, in directories of 250, 250 and 100."""
    generate_library(tmp_path / "generated.mtlib", 600)
    return open_window(tmp_path / "generated.mtlib")


def show_grid(driver, sort_name):
    driver.view_state.set_query(sort=Sort(sort_name))
    driver.press_keys("G")
    return driver.views.grid


def set_cells(driver, key, rows, values):
    store = Store(driver.window.session.service.path)
    with store.transaction() as transaction:
        transaction.set_cells(key, np.array(rows), values)
    store.close()
    driver.wait_until(lambda: driver.session.table.revisions.get(key) == store.table.revision)
    driver.wait_until_idle()


@given(st.lists(st.integers(1, 12), min_size=1, max_size=8), st.integers(1, 5))
def test_layout_equals_stacking_the_lines_one_by_one(section_lengths, items_per_line):
    bounds, line_height = np.cumsum([0, *section_lengths]), 50
    layout, line, y, headings = GridLayout(bounds, items_per_line, line_height), 0, 0, []
    for section, stop in enumerate(bounds[1:]):
        if section:
            headings.append((section, y))
            y += HEADING_HEIGHT
            assert layout.get_line_at(y - 1) == line - 1
            assert layout.get_headings(y - 1, y) == headings[-1:]
        for start in range(bounds[section], stop, items_per_line):
            assert (layout.get_line_start(line), layout.get_line_top(line)) == (start, y)
            assert layout.get_line_number(min(start + items_per_line, stop) - 1) == line
            assert layout.get_line_at(y) == layout.get_line_at(y + line_height - 1) == line
            assert layout.get_headings(y, y + line_height) == []
            line, y = line + 1, y + line_height
    assert layout.get_headings(0, y) == headings and layout.get_line_start(line) >= bounds[-1]


def test_heading_bar_follows_scrolling_and_a_click_selects_a_section(driver):
    grid = show_grid(driver, "folder")
    assert grid.heading_bar.heading == ("roll 0", "250 pictures  ·  /archive/0")
    grid.scroll_to(500)
    assert grid.heading_bar.heading == ("roll 2", "100 pictures  ·  /archive/0")
    assert grid.get_item_rect(500).topLeft() == QPoint(0, 0)
    QTest.mouseClick(grid.heading_bar, LEFT_BUTTON)
    assert driver.view_state.selection.get_rows().tolist() == list(range(500, 600))
    grid.scroll_to(249)
    assert grid.heading_bar.heading.title == "roll 0"
    QTest.mouseClick(
        grid.viewport(), LEFT_BUTTON, pos=grid.get_item_rect(250).topLeft() - QPoint(-9, 9)
    )
    assert driver.view_state.selection.get_rows().tolist() == list(range(250, 500))


def test_keys_and_clicks_cross_a_heading(driver):
    grid, selection = show_grid(driver, "folder"), driver.view_state.selection
    selection.set_current_index(grid.get_line_start(grid.get_line_number(249)))
    driver.press_keys("Down")
    assert selection.current_index == 250
    driver.click_item(251)
    assert selection.current_index == 251


@pytest.mark.parametrize(
    ("sort_name", "expected_title", "expected_legend"),
    [
        ("tvmonitor", "TV monitor, highest first", "% is the score for “TV monitor”"),
        ("predicted", "No predicted class", "% is the confidence in the predicted class"),
        ("size", "Size, lowest first", "The number is the file size"),
        ("", "In the order added", ""),
    ],
)
def test_heading_bar_explains_the_number(driver, sort_name, expected_title, expected_legend):
    heading_bar = show_grid(driver, sort_name).heading_bar
    assert heading_bar.heading == (expected_title, "600 pictures")
    assert heading_bar.legend == expected_legend


@pytest.mark.parametrize("mode", ["table", "grid"])
def test_selection_stars_rejects_and_bursts_are_painted(driver, mode, monkeypatch):
    name = "mediatable.gui.controllers.culling.CullingController._get_burst_inputs"
    monkeypatch.setattr(name, lambda _: [])  # A search for bursts would clear those set here.
    driver.views.set_mode(mode)
    view = getattr(driver.views, mode)

    def grab_item(view_index):
        return view.viewport().grab(view.get_item_rect(view_index)).toImage()

    images = []
    for rating in (0, 2, 5, REJECTED):
        set_cells(driver, "stars", [0], encode_ratings([rating]))
        images.append(grab_item(0))
    set_cells(driver, "burst", [1, 2], 1)
    set_cells(driver, "stars", [1, 2], encode_ratings([5, 0]))
    images.append(grab_item(1))
    for expanded_bursts in (frozenset(), frozenset([1])):
        driver.view_state.set_expanded_bursts(expanded_bursts)
        driver.wait_until_idle()
        images.append(grab_item(1))
    assert all(images.count(image) == 1 for image in images)
    driver.view_state.selection.select_all()
    assert grab_item(1).pixelColor(5, 5) == get_theme(view).picture_selection


def test_mark_texts(driver):
    set_cells(driver, "stars", [0, 1], encode_ratings([3, REJECTED]))
    set_cells(driver, "rating-conflict", [0], True)
    table = driver.session.table
    assert [format_stars(table, 0), format_stars(table, 0, True)] == ["★★★ !", "3★ !"]
    assert format_stars(table, 1) == ""
    badges = [(5, 1, False, True), (5, 1, True, True), (5, 0, True, False)]
    texts = [format_burst_badge(BurstBadge(*badge)) for badge in badges]
    assert texts == ["5 frames", "2/5 best", "1/5"]


def test_chips_drop_groups_and_then_whole_names(qapp):
    font, chips = QFont(), (("animals/cats", "red"), ("? animals/dogs", "blue"))
    for texts in (["animals/cats", "? animals/dogs"], ["cats", "? dogs"], ["cats", "+1"]):
        width = sum(measure_text(text, font) + CHIP_PADDING + CHIP_GAP for text in texts)
        assert [text for text, _, _ in fit_chips(chips, font, width)] == texts
    for width in range(200):
        labels = fit_chips(chips, font, width)
        assert sum(label[2] + CHIP_GAP for label in labels) <= width + CHIP_GAP


def test_table_zoom_persists(driver, open_window):
    driver.views.table.zoom(1)
    assert driver.views.table.header.get_visible_columns()[0][2] > 112
    driver.window.close()
    assert open_window().views.table.thumbnail_size == 112


def test_overview_of_few_pictures_is_a_plain_scroll_bar(driver):
    overview = driver.views.table.parent().findChild(Overview)
    assert overview.width() == WIDTH
    driver.view_state.set_query(query='folder:"roll 2"')
    driver.wait_until_idle()
    assert overview.width() == PLAIN_WIDTH and not overview.has_heat_map


def test_only_the_latest_search_has_a_visible_column():
    transaction = Transaction(Table())
    activate_model(transaction, ModelInfo("quick", "quick", "m", ("tvmonitor",)))
    searches = [
        Ranking(text, "phrase", "m", [], text=text, notes={"asked": asked})
        for text, asked in (("a", 1), ("b", 3), ("c", 2))
    ]
    records = {**transaction.records, **{search.key: search.to_record() for search in searches}}
    columns = get_score_columns(Table().apply_changes(records, []))
    assert [(column.title, column.field.name) for column in columns if not column.hidden] == [
        ("“b”", "search.b"),
        ("TV monitor", "tvmonitor"),
    ]


def test_concept_titles():
    names = ["cat", "pottedplant", "sea_horse", "iPhone", "_"]
    assert [*map(get_concept_title, names)] == ["Cat", "Potted plant", "Sea horse", "iPhone", "_"]


def test_a_picture_keeps_its_offset_in_a_scrolled_cell(qapp):
    canvas, picture = (QImage(40, height, QImage.Format.Format_RGB32) for height in (40, 31))
    with QPainter(canvas) as painter:
        offsets = {
            draw_picture(painter, QRect(0, top, 40, 40), picture, LIGHT).top() - top
            for top in range(-9, 9)
        }
    assert offsets == {4}
