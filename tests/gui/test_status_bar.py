from unittest.mock import patch

from PySide6.QtCore import QEvent, QObject
from PySide6.QtWidgets import QApplication


class PaintCounter(QObject):
    paint_count = 0

    def eventFilter(self, watched, event):
        self.paint_count += event.type() == QEvent.Type.Paint
        return False


def test_a_poll_updates_the_progress_bar_without_painting(driver):
    imports, progress_bar = driver.session.service.imports, driver.window.status_bar.progress_bar
    progress_bar.installEventFilter(counter := PaintCounter())
    for done_count in (10, 50, 90):
        status = imports.status._replace(done_count=done_count, remaining_count=100 - done_count)
        with patch.object(type(imports), "status", status):
            counter.paint_count = 0
            driver.session.poll()
            assert (progress_bar.value(), counter.paint_count) == (done_count, 0)
            QApplication.processEvents()
            driver.wait_until(lambda: counter.paint_count)


def test_download_pause_after_http_429_is_shown(open_window, server):
    server.response_overrides["/photo/0.jpg"] += [(429, {"Retry-After": 100}, b"")]
    driver = open_window()
    label = driver.window.status_bar.activity_label
    driver.session.add_paths([f"{server.url}/photo/0.jpg"])
    driver.wait_until(lambda: "HTTP 429" in label.text())
    assert "Resuming in" in label.text()
    driver.window.status_bar.cancel_button.click()
    driver.wait_until(lambda: not label.text())
