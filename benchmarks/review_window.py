"""The keys and clicks that 12 close classes take in the real window. Needs a display."""

import shutil

import numpy as np
from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from benchmarks.categorize import TARGET_ACCURACY
from benchmarks.driver import Driver
from benchmarks.harness import isolate_user_directories, print_row
from benchmarks.labelled_sets import open_labelled_sets
from mediatable.gui.state.task_runner import TaskRunner
from mediatable.library.entities.buckets import get_buckets

MAX_ACTION_COUNT = 100
FILING_KEYS = ("Ctrl+Shift+G", "0", "Return")
SCREEN_SIZE = 1366, 768


class SimulatedUser:
    """Counts each key and click. Pointing is free, and so is reading."""

    def __init__(self, driver: Driver) -> None:
        self.driver, self.window, self.action_count = driver, driver.window, 0
        self.view = driver.window.views.review

    def wait_until_idle(self) -> None:
        runners, tile_page = self.window.findChildren(TaskRunner), self.view.tile_page
        self.driver.wait_until(
            lambda: (
                self.window.view_state.is_idle
                and not any(runner.is_busy for runner in runners)
                and (
                    not tile_page.isVisible()
                    or len(tile_page.painted_images) == len(tile_page.tiles)
                )
            )
        )

    def press_keys(self, first_key: str, *dialog_keys: str) -> None:
        """Press `first_key`, and then `dialog_keys` in the dialog that it opens."""
        self.action_count += 1 + len(dialog_keys)
        timer = QTimer(interval=20)

        def fill_dialog() -> None:
            dialog = QApplication.activeModalWidget()
            if dialog and dialog.isActiveWindow() and not dialog.inherits("QProgressDialog"):
                timer.stop()
                for key in dialog_keys:
                    QTest.keySequence(dialog.focusWidget(), QKeySequence(key))

        timer.timeout.connect(fill_dialog)
        if dialog_keys:
            timer.start()
        self.window.activateWindow()
        self.driver.wait_until(self.window.isActiveWindow)
        QTest.keySequence(self.window.focusWidget(), QKeySequence(first_key))
        self.driver.wait_until(lambda: not timer.isActive())
        self.wait_until_idle()

    def correct_tile(self, index: int, name: str) -> None:
        """Give the tile at `index` the class `name`: by its key if it has one, else by clicks."""
        tile_page = self.view.tile_page
        row, point = tile_page.tiles[index].row, tile_page.get_tile_rect(index).center()
        shortcuts = {b.name: b.shortcut for b in get_buckets(self.window.session.table)}
        tile_page.set_current_index(index)
        if shortcuts[name]:
            self.press_keys(str(shortcuts[name]))
        elif name not in self.view.page.names[self.view.page.rows == row]:
            self.press_keys("B", *name[:3], "Return")
        while self.view.get_names()[row] != name:
            self.action_count += 1
            QTest.mouseClick(tile_page, Qt.MouseButton.LeftButton, pos=point)
            self.wait_until_idle()


def measure_accuracy(review, table, truth: np.ndarray) -> float:
    """Return the accuracy that filing the rest would give now."""
    fit = review.predictor.fit(table, review.get_categories(table))
    is_correct = (
        review.names[fit.probabilities.argmax(axis=1)] == truth[review.predictor.sample_rows]
    )
    return np.mean(is_correct | fit.answers.is_answered)


def main() -> None:
    with open_labelled_sets(__doc__) as (library, sets):
        source, (names, rows, truth) = library.path, sets["12 close classes"]
    with isolate_user_directories() as directory:
        shutil.copy(source, path := directory / source.name)
        shutil.copytree(f"{source}.signatures", f"{path}.signatures")
        driver = Driver(path)
        driver.window.resize(*SCREEN_SIZE)
        user, session = SimulatedUser(driver), driver.window.session
        other_rows = np.flatnonzero(truth == "")
        session.submit(lambda service: service.pictures.remove(other_rows))
        user.wait_until_idle()
        QApplication.clipboard().setText("\n".join(names))
        user.press_keys("Ctrl+G", "Ctrl+V", "Ctrl+Return")
        page_count, first_success = 0, "never"
        while True:
            shown = user.view.get_names()
            wrong = [(i, truth[row]) for i, row in enumerate(shown) if shown[row] != truth[row]]
            # The user stops before a page that might not fit in the budget.
            if user.action_count + len(wrong) + 5 + len(FILING_KEYS) > MAX_ACTION_COUNT:
                break
            for index, name in wrong:
                user.correct_tile(index, name)
            user.press_keys("Return")
            page_count += 1
            if (
                first_success == "never"
                and measure_accuracy(user.view.review, session.table, truth) >= TARGET_ACCURACY
            ):
                first_success = (
                    f"{user.action_count + len(FILING_KEYS)} keys and clicks, {page_count} pages"
                )
        status = user.view.status_label.text()
        user.press_keys(*FILING_KEYS)
        table = session.table
        correct_count = sum(np.sum(truth[table[b.key]] == b.name) for b in get_buckets(table))
        print_row(
            f"{len(rows)} pictures",
            f"{correct_count / len(rows):.1%} filed right",
            f"{user.action_count} keys and clicks",
            f"{page_count} pages",
            status,
            f"enough for {TARGET_ACCURACY:.0%}: {first_success}",
        )
        driver.window.close()


if __name__ == "__main__":
    main()
