import itertools

import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from mediatable.gui.views.plot_annotations import THUMBNAIL_SIZE
from mediatable.gui.views.viewport import Viewport
from tests.support.generated_library import generate_library

Button, NO_MODIFIER = Qt.MouseButton, Qt.KeyboardModifier.NoModifier


@pytest.fixture
def plot_driver(open_window, tmp_path):
    generate_library(tmp_path / "generated.mtlib", 3000)
    driver = open_window(tmp_path / "generated.mtlib")
    driver.views.scatter.x_selector.select_field("cat")
    driver.views.scatter.y_selector.select_field("dog")
    driver.press_keys("P")
    return driver


def drag_mouse(widget, button, *points):
    QTest.mousePress(widget, button, pos=points[0])
    for point in points:
        QTest.mouseMove(widget, point)
    QTest.mouseRelease(widget, button, pos=points[-1])


def turn_wheel(widget, point, step_count):
    position, delta = QPointF(point), QPoint(0, 120 * step_count)
    state = Button.NoButton, NO_MODIFIER, Qt.ScrollPhase.NoScrollPhase, False
    QApplication.sendEvent(widget, QWheelEvent(position, position, QPoint(), delta, *state))


def test_zoom_keeps_anchor_and_stays_in_unit_square():
    viewport = Viewport().zoom(4, 0.2, 0.9)
    assert viewport.project(0.2, 0.9) == pytest.approx((0.2, 0.9))
    assert viewport.pan(-9, 9) == (0, 0.75, 0.25)
    assert viewport.zoom(0.01, 0.5, 0.5) == Viewport()


@pytest.mark.parametrize("is_rendered", [True, False])
def test_lasso_after_zoom_and_pan_selects_enclosed_points(plot_driver, is_rendered):
    plot = plot_driver.views.scatter.plot
    rect = plot.plot_rect
    turn_wheel(plot, rect.center(), 3)
    drag_mouse(plot, Button.MiddleButton, rect.center(), rect.center() + QPoint(150, -60))
    left, bottom, extent = plot.viewport
    assert extent < 0.5 and max(left, bottom) < (1 - extent) / 2
    if is_rendered:
        plot_driver.wait_until_idle()
    corners = rect.topLeft(), rect.topRight(), rect.bottomRight(), rect.bottomLeft()
    drag_mouse(plot, Button.LeftButton, *corners)
    table, selectors = plot_driver.session.table, plot_driver.views.scatter
    x, y = (np.sqrt(table[s.field.key]) for s in (selectors.x_selector, selectors.y_selector))
    offsets = np.maximum(abs((x - left) / extent - 0.5), abs((y - bottom) / extent - 0.5))
    mask = plot_driver.view_state.selection.mask
    assert mask.any() and mask[offsets < 0.49].all() and not mask[offsets > 0.53].any()


def test_thumbnails_do_not_overlap_and_are_clickable(plot_driver):
    plot = plot_driver.views.scatter.plot
    assert plot.annotations.thumbnails == []
    plot_driver.views.scatter.thumbnails_box.click()
    plot_driver.wait_until_idle()
    thumbnails = plot.annotations.thumbnails
    for (_, first), (_, second) in itertools.combinations(thumbnails, 2):
        assert max(map(abs, (first - second).toTuple())) >= THUMBNAIL_SIZE
    for row, centre in thumbnails[:5]:
        point = plot.plot_rect.topLeft() + centre.toPoint() + QPoint(15, 15)
        QTest.mouseClick(plot, Button.LeftButton, pos=point)
        assert plot_driver.view_state.selection.get_rows().tolist() == [row]
    assert len(thumbnails) > 20
