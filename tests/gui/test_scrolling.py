import pytest
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QApplication

from tests.support.generated_library import generate_library

SKIPPED_TOP_PIXELS = 20
"""Text that starts above the viewport may be positioned one pixel differently."""


def grab_screen(view):
    """Return the viewport's pixels as the window holds them, without repainting it."""
    viewport, window = view.viewport(), view.window()
    rect = viewport.rect().translated(viewport.mapTo(window, viewport.rect().topLeft()))
    rect.adjust(0, SKIPPED_TOP_PIXELS, 0, 0)
    pixmap = window.screen().grabWindow(window.winId(), *rect.getRect())
    return pixmap.toImage().convertToFormat(QImage.Format.Format_RGB32)


def assert_matches_full_repaint(view):
    QApplication.processEvents()
    actual = grab_screen(view)
    view.viewport().repaint()
    assert not actual.isNull() and actual == grab_screen(view)


@pytest.mark.parametrize(("mode", "sort"), [("table", "cat"), ("grid", "cat"), ("grid", "date")])
def test_scrolling_paints_only_the_exposed_lines(open_window, tmp_path, monkeypatch, mode, sort):
    generate_library(tmp_path / "generated.mtlib", 900)
    driver = open_window(tmp_path / "generated.mtlib")
    monkeypatch.setattr(driver.window.image_cache, "_poll_render_queue", lambda: None)
    driver.views.set_mode(mode)
    driver.view_state.sort_by(sort)
    driver.wait_until_idle()
    view, painted_counts = getattr(driver.views, mode), []
    paint_rows, scroll_bar = view.paint_rows, view.verticalScrollBar()

    def record_paint(painter, first_index, rows):
        painted_counts.append(len(rows))
        paint_rows(painter, first_index, rows)

    monkeypatch.setattr(view, "paint_rows", record_paint)
    for distance in (7, 150, 33, 5000, -20, -160, *[11] * 20):
        scroll_bar.setValue(scroll_bar.value() + distance)
        assert_matches_full_repaint(view)
    assert 0 < min(painted_counts) <= view.items_per_line < max(painted_counts)


def test_thumbnails_that_arrive_are_painted(driver):
    driver.press_keys("G", "+")
    driver.wait_until(lambda: not driver.window.image_cache.is_busy)
    assert_matches_full_repaint(driver.views.grid)
