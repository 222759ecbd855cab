import os

import numpy as np
import psutil
import pytest
from PySide6.QtGui import QImage

from mediatable import MediaTableError
from mediatable.gui.app import system_check
from mediatable.library.query.parser import get_unscored_mask
from tests.support import SAMPLE_COUNT, SAMPLES, write_noise_image


def write_linked_images(directory, count):
    source_path = write_noise_image(directory / "0.jpg", size=(500, 375))
    for index in range(1, count):
        os.link(source_path, directory / f"{index}.jpg")
    return directory


def test_dropped_directory_is_imported_and_sorts_by_score(open_window, photos):
    (photos / "broken.jpg").write_text("no")
    driver = open_window()
    assert driver.views.welcome_page.isVisible()
    driver.drop_paths(photos)
    driver.wait_until(driver.views.table.isVisible)
    driver.click_header("cat")
    driver.wait_until_idle()
    assert (driver.get_names()[0], driver.get_names()[-1], len(driver.get_names())) == (
        "cat",
        "broken",
        SAMPLE_COUNT + 1,
    )
    assert driver.session.table.texts["problem"][int(driver.view_state.order[-1])]
    driver.wait_until(
        lambda: isinstance(
            driver.window.image_cache.get_image(
                int(driver.view_state.order[0]), driver.views.table.thumbnail_device_size
            ),
            QImage,
        )
    )
    driver.click_header("cat")
    driver.wait_until_idle()
    assert driver.get_names()[-2:] == ["cat", "broken"]


def test_twenty_score_columns_fit_in_1366_pixels(driver):
    assert (
        sum(column.is_score for column, _, _ in driver.views.table.header.get_visible_columns())
        == 20
    )
    assert driver.views.table.horizontalScrollBar().maximum() == 0


@pytest.mark.parametrize("freeze_action", ["select", "scroll"])
def test_frozen_order_is_preserved_until_refresh(open_window, tmp_path, freeze_action):
    driver = open_window()
    driver.drop_paths(write_linked_images(tmp_path / "noise", 40))
    driver.wait_until_idle()
    driver.click_header("cat")
    driver.wait_until_idle()
    driver.click_item(2) if freeze_action == "select" else driver.views.table.scroll_to(5)
    previous_names = driver.get_names()
    driver.drop_paths(SAMPLES / "cat.jpg")
    driver.wait_until_idle()
    assert driver.get_names() == [*previous_names, "cat"]
    assert driver.window.top_bar.refresh_button.text().strip() == "1 new, refresh"
    driver.window.top_bar.refresh_button.click()
    driver.wait_until_idle()
    assert driver.get_names()[0] == "cat" and not driver.window.top_bar.refresh_button.isVisible()
    assert driver.get_selected_names() == (previous_names[2:3] if freeze_action == "select" else [])


def test_click_selects_the_painted_row(driver):
    painted_name = driver.get_names()[1]
    driver.views.table.viewport().setUpdatesEnabled(False)
    driver.session.service.pictures.set_hidden(np.array([0]))
    driver.wait_until_idle()
    assert driver.get_names()[1] != painted_name
    driver.click_item(1)
    assert driver.get_selected_names() == [painted_name]


def test_pause_cancel_and_resume(open_window, tmp_path):
    driver = open_window()
    status_bar, importer = driver.window.status_bar, driver.session.service.imports
    driver.drop_paths(write_linked_images(tmp_path / "noise", 3000))
    driver.wait_until(lambda: "a second" in status_bar.activity_label.text())
    assert "left" in status_bar.activity_label.text()
    status_bar.pause_button.click()
    driver.wait_until(
        lambda: (
            "Paused" in status_bar.activity_label.text()
            and not driver.session.service.running_pool.score_queue.outstanding_count
        )
    )
    assert importer.status.remaining_count > 0
    status_bar.cancel_button.click()
    driver.wait_until_idle()
    driver.wait_until(
        lambda: (
            status_bar.activity_label.text()
            == f"{np.count_nonzero(get_unscored_mask(driver.session.table)):,} not scored"
        )
    )
    status_bar.pause_button.click()
    driver.wait_until_idle()
    assert not get_unscored_mask(driver.session.table).any()


def test_close_stops_child_processes_and_reopening_resumes_import(open_window, tmp_path):
    driver = open_window()
    driver.drop_paths(write_linked_images(tmp_path / "noise", 600))
    driver.wait_until(lambda: driver.session.table.row_count)
    driver.window.close()
    assert psutil.Process().children() == []
    table = open_window().session.table
    assert table.row_count == 600 and not get_unscored_mask(table).any()


def test_image_cache_size_is_bounded(driver, monkeypatch):
    monkeypatch.setattr("mediatable.gui.state.image_cache.CAPACITY_BYTES", 1_000_000)
    driver.press_keys("F9", "V")
    for _ in range(SAMPLE_COUNT - 1):
        driver.press_keys("Right")
        driver.wait_until(lambda: not driver.window.image_cache.is_busy)
    # Images that a widget currently requests, the prefetched ones too, are never evicted.
    assert 0 < driver.window.image_cache.used_bytes < 6_000_000


def test_missing_system_libraries_are_named(monkeypatch):
    monkeypatch.setattr("sys.platform", "linux")
    monkeypatch.setattr(
        system_check,
        "_can_load_library",
        lambda name: "icccm" not in name and "keysyms" not in name,
    )
    monkeypatch.setenv("QT_QPA_PLATFORM", "xcb")
    with pytest.raises(MediaTableError, match="apt install libxcb-icccm4 libxcb-keysyms1\n"):
        system_check.check_system()


def test_new_file_appears_in_idle_window(open_window, photos, monkeypatch):
    monkeypatch.setattr("mediatable.gui.state.session.IDLE_DELAY_SECONDS", 0)
    driver = open_window()
    driver.drop_paths(photos)
    driver.wait_until(lambda: len(driver.view_state.order) == SAMPLE_COUNT)
    driver.wait_until_idle()
    write_noise_image(photos / "later" / "new.jpg")
    driver.wait_until(lambda: "new" in driver.get_names())
