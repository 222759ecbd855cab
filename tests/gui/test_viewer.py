from unittest.mock import patch

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtTest import QTest

from mediatable.gui.views.pane_caption import format_details, format_rating
from mediatable.gui.views.pane_geometry import Zoom
from mediatable.gui.views.pane_view import get_caption_rect
from mediatable.gui.widgets.theme import DARK
from mediatable.library.entities.ratings import get_rating
from tests.support import SAMPLES
from tests.support.captures import write_jpeg

LEFT_BUTTON = Qt.MouseButton.LeftButton
QUADRANT_COLOURS = np.array([[[255, 0, 0], [0, 255, 0]], [[0, 0, 255], [255, 255, 0]]], np.uint8)


@pytest.fixture(scope="module")
def large_photos(tmp_path_factory):
    """Pictures of four coloured quadrants: two landscapes, a portrait and a half-sized copy."""
    directory = tmp_path_factory.mktemp("large")
    sizes = {"a": (2400, 1600), "b": (2400, 1600), "c": (1600, 2400), "d": (1200, 800)}
    for name, size in sizes.items():
        image = Image.fromarray(QUADRANT_COLOURS).resize(size, Image.Resampling.NEAREST)
        image.save(directory / f"{name}.jpg", comment=name)
    return directory


@pytest.fixture
def large_driver(open_window, empty_library, large_photos):
    empty_library.add(large_photos)
    return open_window(empty_library.path)


def wait_until_loaded(driver, view):
    driver.wait_until(lambda: all(map(view.is_loaded, view.get_panes())))


def get_centre_colours(driver, view):
    wait_until_loaded(driver, view)
    image = view.grab().toImage()
    centres = [view.get_geometry(pane).rect.center() for pane in view.get_panes()]
    return [[round(value) for value in image.pixelColor(c).getRgbF()[:3]] for c in centres]


def compare_indices(driver, *view_indices):
    mask = np.zeros(driver.session.table.row_count, bool)
    mask[driver.view_state.order[list(view_indices)]] = True
    driver.view_state.selection.select(mask)
    driver.press_keys("Shift+V")
    return driver.views.compare


def get_pane_names(driver):
    return driver.get_names(np.array(driver.views.compare.rows, int))


def test_viewer_keeps_zoom_and_position_until_it_is_closed(large_driver):
    driver, viewer = large_driver, large_driver.views.viewer
    driver.press_keys("Z", *["Shift+Right", "Shift+Down"] * 3)
    zoom_state = viewer.zoom_state
    for expected_name, expected_magnification in (("b", 1), ("c", 1), ("d", 2)):
        driver.press_keys("Right")
        assert driver.get_selected_names() == [expected_name] and viewer.zoom_state == zoom_state
        geometry = viewer.get_geometry(viewer.find_pane())
        assert geometry.get_magnification(zoom_state) == expected_magnification
        assert get_centre_colours(driver, viewer) == [[1, 1, 0]]
    driver.press_keys("Esc", "V")
    assert viewer.zoom_factor == 1


def test_zoom_keeps_the_point_under_the_pointer(large_driver):
    viewer, anchor = large_driver.views.viewer, QPointF(300, 200)
    large_driver.press_keys("V")
    geometry = viewer.get_geometry(viewer.find_pane())

    def get_anchor_fractions():
        target = geometry.get_target(viewer.zoom_state)
        return (anchor.x() - target.x()) / target.width(), (
            anchor.y() - target.y()
        ) / target.height()

    expected = get_anchor_fractions()
    viewer.zoom(3, anchor)
    assert get_anchor_fractions() == pytest.approx(expected)
    viewer.zoom(-9)
    assert viewer.zoom_state == Zoom()


def test_viewer_prefetches_in_the_direction_of_travel(driver):
    viewer, image_cache = driver.views.viewer, driver.window.image_cache
    driver.press_keys("V", "End", "Left")
    wait_until_loaded(driver, viewer)
    driver.wait_until(lambda: not image_cache.is_busy)
    for row in driver.view_state.order[-7:].tolist():
        assert viewer.is_loaded(viewer.find_pane()._replace(row=row))
    assert not viewer.is_loaded(viewer.find_pane()._replace(row=driver.view_state.order.item(-8)))


def test_thumbnail_is_scaled_from_the_large_image(large_driver, monkeypatch):
    driver, image_cache = large_driver, large_driver.window.image_cache
    driver.wait_until(lambda: not image_cache.is_busy)
    queue, tasks = driver.session.service.running_pool.render_queue, []
    submit = queue.submit
    monkeypatch.setattr(queue, "submit", lambda batch: (tasks.extend(batch), submit(batch)))
    image_cache.request_images(driver.window, [(0, 450), (0, 900)])
    driver.wait_until(lambda: not image_cache.is_busy)
    assert [task.max_size_pixels for task in tasks] == [900]
    assert image_cache.get_image(0, 450).size().toTuple() == (450, 300)


def test_zoomed_images_stay_within_the_pixel_limit(large_driver, monkeypatch):
    monkeypatch.setattr("mediatable.gui.views.pane_view.MAX_ZOOMED_PIXELS", 4_000_000)
    compare = compare_indices(large_driver, 0, 1, 2, 3)
    large_driver.press_keys("Z")
    wait_until_loaded(large_driver, compare)
    images = [large_driver.window.image_cache.get_image(row, 8192) for row in compare.rows]
    assert 3_500_000 < sum(image.width() * image.height() for image in images) <= 4_010_000


def test_compare_locks_zoom_and_pan(large_driver):
    compare = compare_indices(large_driver, 0, 1, 2, 3)
    large_driver.press_keys("Z")
    start = compare.get_panes()[1].rect.center()
    QTest.mousePress(compare, LEFT_BUTTON, pos=start)
    QTest.mouseMove(compare, start + QPoint(90, -90))
    QTest.mouseRelease(compare, LEFT_BUTTON, pos=start)
    assert get_centre_colours(large_driver, compare) == [[0, 0, 1]] * 4
    assert large_driver.get_selected_names() == ["b"]


def test_commands_apply_to_the_marked_pane_only(driver):
    names, rows = driver.get_names(), driver.view_state.order.tolist()
    driver.session.service.buckets.create("keep", driver.view_state.order[:0])
    driver.wait_until_idle()
    compare = compare_indices(driver, 1, 4, 6)
    driver.press_keys("Ctrl+A", "1", "Ctrl+3")
    assert driver.get_buckets() == {"keep": [names[1]]}
    assert [get_rating(driver.session.table, row) for row in compare.rows] == [0, 3, 0]
    assert driver.get_selected_names() == [names[6]]
    image = compare.grab().toImage()
    corners = [get_caption_rect(pane).topRight() + QPoint(-6, 4) for pane in compare.get_panes()]
    assert [image.pixelColor(c) for c in corners] == [DARK.window, DARK.window, DARK.selection]
    driver.press_keys("H")
    assert get_pane_names(driver) == [names[1], names[4]]
    assert np.flatnonzero(driver.session.table["hidden"]).tolist() == [rows[6]]
    driver.press_keys("Ctrl+Z")
    assert get_pane_names(driver) == [names[1], names[4], names[6]]
    driver.press_keys("Esc")
    assert driver.views.mode == "table" and driver.view_state.selection.advance_override is None


def test_no_command_reaches_another_picture_once_all_panes_are_hidden(driver):
    compare_indices(driver, 1, 4)
    for _ in range(3):
        driver.press_keys("H")
    assert driver.session.table["hidden"].sum() == 2 and driver.get_selected_names() == []


def test_candidates_take_the_current_pane(driver):
    names = driver.get_names()
    compare_indices(driver, 2)
    assert get_pane_names(driver) == names[2:4]
    driver.press_keys("Right", "Down", "Down")
    assert get_pane_names(driver) == [names[2], names[5]]
    driver.press_keys("H")
    assert get_pane_names(driver) == [names[2], names[6]]
    driver.press_keys("Esc")
    names = driver.get_names()
    compare_indices(driver, 0, 1, 2, 3, 7)
    driver.press_keys("H")
    assert get_pane_names(driver) == [names[0], names[1], names[7], names[3]]


def test_compare_survives_empty_results_and_another_library(driver, tmp_path):
    compare_indices(driver, 5, 6)
    for query, expected_count in (("name:nothing", 0), ("name:cat.jpg", 1), ("", 1)):
        driver.view_state.set_query(query=query)
        driver.wait_until_idle()
        driver.press_keys("Right", "Down", "+")
        assert len(driver.views.compare.get_panes()) == expected_count
    driver.window.library_controller.open_library(tmp_path / "other.mtlib", create=True)
    driver.drop_paths(SAMPLES / "cat.jpg")
    driver.wait_until(lambda: driver.get_names() == ["cat"])
    assert driver.views.mode == "table"


def test_caption_shows_rating_and_measures_sharpness(driver):
    view_state = driver.view_state
    first_row, second_row = view_state.order[:2].tolist()
    driver.press_keys("V", "Ctrl+2", "X", "Left")
    assert format_rating(view_state, first_row) == "★★☆☆☆"
    assert format_rating(view_state, second_row) == "✕ Rejected"
    driver.wait_until(lambda: format_details(view_state, second_row).startswith("Sharpness "))


def test_collapsed_burst_is_compared_frame_by_frame(open_window, empty_library, tmp_path):
    for index in range(3):
        taken = f"2020:05:17 10:20:3{index}"
        write_jpeg(tmp_path / "card" / f"{index}.jpg", taken=taken, quality=90 - 10 * index)
    write_jpeg(tmp_path / "card" / "other.jpg", "coffee", "2021:01:02 03:04:05")
    empty_library.add(tmp_path / "card")
    driver = open_window(empty_library.path)
    driver.press_keys("Shift+E")
    driver.wait_until(lambda: len(driver.view_state.order) == 2)
    compare_indices(driver, 0)
    assert get_pane_names(driver) == ["0", "1", "2"]
    assert "Burst 2/3" in format_details(driver.view_state, driver.views.compare.rows[1])


def test_viewer_replaces_a_selection_that_omits_the_displayed_picture(driver):
    driver.click_item(0)
    driver.press_keys("Ctrl+Down", "Return")
    assert driver.views.mode == "viewer"
    assert driver.get_selected_names() == driver.get_names()[1:2]


def test_caption_of_an_unreadable_file_has_no_zoom(open_window, empty_library, tmp_path):
    (path := tmp_path / "broken.jpg").write_bytes(b"not a picture")
    empty_library.add([path, SAMPLES / "cat.jpg"])
    driver, statuses = open_window(empty_library.path), {}

    def record_status(painter, rect, view_state, row, status):
        statuses[view_state.table.texts["name"][row]] = status

    with patch("mediatable.gui.views.pane_view.paint_caption", record_status):
        driver.press_keys("V", "Home")
        driver.press_keys("End")
    assert "Zoom" in statuses[b"cat.jpg"] and "Zoom" not in statuses[b"broken.jpg"]
