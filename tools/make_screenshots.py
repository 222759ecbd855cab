"""Make the manual's screenshots and the README's animation. Needs a display and `clip`."""

import argparse
from pathlib import Path

from PIL import Image, ImageQt
from PySide6.QtCore import QPoint, QTimer
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import QApplication

import mediatable
from benchmarks.driver import Driver
from benchmarks.harness import isolate_user_directories
from mediatable.library.entities.buckets import find_bucket

ASSETS = Path(__file__).parents[1] / "assets"
WINDOW_SIZE = 1280, 720
CLASS_NAMES = ["animals", "landscapes", "people", "food and drink", "flowers"]
UNNAMED_PHOTO = b"rocket.jpg"
SETTLE_SECONDS = 2


class Recorder:
    """Grabs the window of a new library of the pictures in `photos`."""

    def __init__(self, library_path: Path, photos: Path, theme: str) -> None:
        with mediatable.Library(library_path) as library:
            library.add(photos, "clip")
        self.driver = Driver(library_path)
        self.window = self.driver.window
        self.window.set_theme(theme)
        self.window.showNormal()
        self.window.resize(*WINDOW_SIZE)
        self.frames: list[Image.Image] = []

    def grab_frame(self) -> Image.Image:
        """Wait for the window to settle, and add it to `frames` with any open dialog."""
        self.driver.run_event_loop(SETTLE_SECONDS)
        pixmap = self.window.grab()
        if dialog := QApplication.activeModalWidget():
            corner = (QPoint(*WINDOW_SIZE) - dialog.rect().bottomRight()) / 2
            with QPainter(pixmap) as painter:
                painter.fillRect(pixmap.rect(), "#60000000")
                painter.drawPixmap(corner, dialog.grab())
        self.frames.append(ImageQt.fromqpixmap(pixmap).convert("RGB"))
        return self.frames[-1]

    def record_dialog(self, command, text: str = "") -> None:
        """Run `command`, type `text` in its dialog, grab that, and accept it."""
        timer = QTimer(interval=200)

        def fill_dialog() -> None:
            if (dialog := QApplication.activeModalWidget()) and not dialog.inherits(
                "QProgressDialog"
            ):
                timer.stop()
                if text:
                    dialog.focusWidget().setPlainText(text)
                self.grab_frame()
                dialog.accept()

        timer.timeout.connect(fill_dialog)
        timer.start()
        command()
        self.driver.wait_until(
            lambda: not timer.isActive() and not QApplication.activeModalWidget()
        )


def record_categorizing(recorder: Recorder) -> None:
    window = recorder.window
    window.views.set_mode("grid")
    recorder.grab_frame()
    recorder.record_dialog(window.category_controller.categorize, "\n".join(CLASS_NAMES))
    recorder.driver.wait_until(lambda: window.views.review.page)
    recorder.grab_frame()
    review, names = window.views.review, window.session.table.texts["name"]
    for index, row in enumerate(review.get_names()):
        if names[row] == UNNAMED_PHOTO:
            review.tile_page.set_current_index(index)
            review.assign_class(row, "")
            recorder.grab_frame()
    review.confirm_page()
    recorder.grab_frame()
    recorder.record_dialog(window.category_controller.file_remaining)
    window.views.set_mode("grid")
    window.view_state.sort_by("predicted")
    recorder.grab_frame()
    first, *others = recorder.frames
    first.save(
        ASSETS / "categorize.webp", save_all=True, append_images=others, duration=2200, quality=85
    )


def grab_views(recorder: Recorder, photos: Path) -> None:
    window = recorder.window
    with mediatable.Library(window.session.service.path) as library:
        library.add_to_bucket("animals", [photos / "cat.jpg", photos / "dogs.jpg"])
        library.add_to_bucket("landscapes", [photos / "stream.jpg", photos / "meadow.jpg"])
    window.session.service.refresh()
    window.view_state.sort_by("cat")
    recorder.grab_frame()
    window.view_state.selection.set_current_index(0)
    recorder.grab_frame().save(ASSETS / "table.png")
    window.set_theme("dark")
    window.views.set_mode("grid")
    recorder.grab_frame().save(ASSETS / "grid.png")
    window.set_theme("light")
    window.view_state.set_query(scope=find_bucket(window.session.table, "landscapes").key)
    recorder.grab_frame().save(ASSETS / "suggestions.png")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="a copy of assets/samples/*.jpg; its path shows")
    photos = parser.parse_args().photos
    with isolate_user_directories() as directory:
        record_categorizing(recorder := Recorder(directory / "Photos.mtlib", photos, "light"))
        recorder.window.close()
        grab_views(recorder := Recorder(directory / "Library.mtlib", photos, "light"), photos)
        recorder.window.close()


if __name__ == "__main__":
    main()
