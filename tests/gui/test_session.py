"""The window shares its use cases with `Library`, and stays responsive while the file is locked."""

import shutil
import subprocess
import sys
import threading

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication

import mediatable
from mediatable.concepts.registry import find_model
from mediatable.gui.app.main import request_close
from mediatable.gui.panels.sidebar import BUILT_IN_SCOPES
from mediatable.gui.state.view_state import REPLACEMENTS_SCOPE
from mediatable.gui.widgets.row_summary import get_chips
from mediatable.library.entities.models import activate_model
from mediatable.library.storage.layout import get_backups_directory
from mediatable.library.storage.store import Store
from tests.support import SAMPLES


def test_query_on_a_bucket_column_works_before_the_bucket_is_opened(open_window, library):
    library.add_to_bucket("pets", [SAMPLES / "cat.jpg", SAMPLES / "dogs.jpg"])
    driver = open_window(library.path)
    driver.view_state.set_query(query="bucket.pets > 0.5")
    driver.wait_until_idle()
    assert driver.view_state.error is None
    assert driver.view_state.order.tolist() == library.find("bucket.pets > 0.5").ids.tolist() != []


def test_gui_thread_runs_while_the_library_is_locked(driver, stripes_model):
    store, is_locked, may_unlock = (
        Store(driver.session.service.path),
        *(threading.Event() for _ in "ab"),
    )
    unlocked_by_test = []

    def hold_lock():
        with store.transaction():
            is_locked.set()
            unlocked_by_test.append(may_unlock.wait(30))

    with store.transaction() as transaction:  # The window must now select another model.
        activate_model(transaction, find_model(stripes_model))
    driver.session.service.refresh()
    (thread := threading.Thread(target=hold_lock)).start()
    is_locked.wait()
    driver.session.poll()
    driver.view_state.selection.set_current_index(0)
    driver.window.bucket_controller.toggle_hidden()
    driver.view_state.set_query(query="name:cat")
    driver.wait_until(lambda: driver.get_names() == ["cat"])
    driver.window.repaint()
    QTimer.singleShot(100, may_unlock.set)  # This fires only if closing keeps the event loop alive.
    driver.window.close()
    thread.join()
    assert unlocked_by_test == [True] and store.refresh()["hidden"].sum() == 1
    store.close()


def test_replacement_is_listed_and_one_key_carries_the_decisions_over(
    open_window, empty_library, photos
):
    empty_library.add(photos)
    empty_library.add_to_bucket("pets", photos / "cat.jpg")
    driver = open_window(empty_library.path)
    sidebar, index = driver.window.sidebar, list(BUILT_IN_SCOPES).index(REPLACEMENTS_SCOPE)
    assert sidebar.isRowHidden(index)
    (photos / "cat.jpg").write_bytes((SAMPLES / "fig.jpg").read_bytes() + b"\0")
    driver.press_keys("Ctrl+R")
    assert not sidebar.isRowHidden(index)
    sidebar.setCurrentRow(index)
    driver.wait_until_idle()
    chips = get_chips(driver.session.table, driver.view_state.order)
    assert (driver.get_names(), chips[0][0][0]) == (["cat"], "was pets")
    driver.click_item(0)
    driver.press_keys("C")
    assert driver.get_names() == []
    assert [
        (picture.path.name, picture.error) for picture in empty_library.find(bucket="pets")
    ] == [("cat.jpg", None)]


def test_renamed_files_are_never_shown_or_copied_as_another_picture(
    open_window, empty_library, photos
):
    empty_library.add(photos)
    driver = open_window(empty_library.path)
    cat_row = int(empty_library.find("name:cat").ids[0])
    shutil.move(photos / "cat.jpg", photos / "kitten.jpg")
    shutil.move(photos / "fig.jpg", photos / "cat.jpg")
    driver.window.image_cache.request_images(driver.session, [(cat_row, 77)])
    driver.wait_until(lambda: driver.session.table.texts["name"][cat_row] == b"kitten.jpg")
    driver.wait_until_idle()
    shutil.move(photos / "kitten.jpg", photos / "tabby.jpg")
    shutil.move(photos / "wine.jpg", photos / "kitten.jpg")
    driver.view_state.selection.set_current_index(driver.view_state.order.tolist().index(cat_row))
    driver.trigger_menu_action("Picture", "Copy Paths")
    assert QApplication.clipboard().text() == str(photos / "tabby.jpg")


def test_failed_backup_is_shown(open_window, library_file):
    with mediatable.Library(library_file) as library:
        library.hide(SAMPLES / "cat.jpg")
    shutil.rmtree(get_backups_directory(library_file))
    get_backups_directory(library_file).write_text("A file is in the way.")
    driver = open_window(library_file)
    driver.wait_until(driver.get_messages)
    assert driver.get_messages()[0].startswith("The backup of")


def test_window_stays_open_if_a_queued_edit_fails(driver):
    driver.session.submit(lambda service: service.buckets.find("missing"))
    assert not driver.window.close()
    assert driver.get_messages()[0].startswith("There is no bucket")


def test_window_process_imports_no_decoder_or_compiler():
    program = "import sys, mediatable.gui.app.window_factory; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert {"cv2", "numba", "av", "rawpy", "simplejpeg", "PIL"}.isdisjoint(modules)


def test_signal_closes_the_window_only_from_the_event_loop(driver, qtbot):
    request_close()
    assert driver.session.is_open
    qtbot.waitUntil(lambda: not driver.session.is_open)
