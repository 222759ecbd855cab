import shutil

import numpy as np
import pytest
from PySide6.QtCore import QMimeData, QPointF, Qt, QTimer
from PySide6.QtGui import QContextMenuEvent, QDragMoveEvent, QDropEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QMenu

import mediatable
from mediatable.gui.app.menus import build_menu_entries, build_number_key_commands
from mediatable.gui.controllers.actions import Command
from mediatable.gui.dialogs.export import ExportDialog
from mediatable.gui.widgets.mime_data import ROWS_MIME
from mediatable.library.storage.store import LibraryError
from tests.support import SAMPLE_COUNT, SAMPLES, parse_csv, run_command


def test_keyboard_assignments_and_position_persist_after_reopening(
    driver, open_window, dialog_responses
):
    dialog_responses += ["people", "<b>pets</b> & co"]
    driver.press_keys("Down", "1")
    driver.press_keys("1", "2")
    driver.press_keys("Down", "2", "Up", "1")
    expected_buckets = {
        "people": ["astronaut", "cameraman", "dandelion"],
        "<b>pets</b> & co": ["cat", "dandelion"],
    }
    assert driver.get_buckets() == expected_buckets and driver.get_selected_names() == ["dogs"]
    driver.press_keys("Up", "Alt+1")
    assert driver.get_buckets()["people"] == ["astronaut", "cameraman"]
    driver.press_keys("Ctrl+Z", "Shift+S")
    driver.press_keys("G", "Ctrl+F")
    driver.type_text("not fig")
    driver.press_keys("Return")
    displayed_names = driver.get_names()
    driver.window.close()
    reopened = open_window()
    assert reopened.get_buckets() == expected_buckets
    assert (reopened.get_names(), reopened.get_selected_names(), reopened.views.mode) == (
        displayed_names,
        ["dandelion"],
        "grid",
    )
    assert reopened.window.top_bar.query_box.text() == "not fig"
    assert reopened.window.sidebar.counts["is:unseen"] == SAMPLE_COUNT - 6


def test_assigned_rows_leave_uncategorized_and_undo_restores_them(driver, dialog_responses):
    dialog_responses.append("done")
    driver.press_keys("Ctrl+N")
    driver.press_keys("F6", "Down", "Return")
    driver.press_keys("Down", "Down", "1", "1", "1")
    assert driver.get_names()[:2] == ["astronaut", "dandelion"] and driver.get_selected_names() == [
        "dandelion"
    ]
    assert driver.window.sidebar.counts["is:uncategorized"] == SAMPLE_COUNT - 3
    driver.press_keys("Ctrl+Z")
    assert driver.get_names()[:3] == ["astronaut", "coffee", "dandelion"]
    driver.press_keys("Ctrl+Shift+Z", "H")
    assert "dandelion" not in driver.get_names() and driver.get_selected_names() == ["dogs"]


def test_filter_results_fill_a_bucket_and_a_live_bucket(driver, dialog_responses):
    driver.press_keys("/")
    driver.type_text("name:ca")
    driver.press_keys("Return")
    dialog_responses += ["some", "live"]
    driver.press_keys("Shift+B", "Ctrl+S")
    assert driver.get_buckets()["some"] == ["cameraman", "cat"]
    assert list(driver.window.sidebar.counts.values())[-2:] == [2, 2]


def test_assign_by_name_reuses_or_creates_the_bucket(driver, dialog_responses):
    dialog_responses += ["pets", "plants", "PETS"]
    for name in ("cat", "dandelion", "dogs"):
        driver.view_state.set_query(query=f"name:{name}")
        driver.wait_until_idle()
        driver.press_keys("Shift+B")
    assert driver.get_buckets() == {"pets": ["cat", "dogs"], "plants": ["dandelion"]}


def test_context_menu_is_the_picture_menu(driver):
    viewport, point = driver.views.table.viewport(), driver.views.table.get_item_rect(1).center()
    QApplication.sendEvent(
        viewport,
        QContextMenuEvent(QContextMenuEvent.Reason.Mouse, point, viewport.mapToGlobal(point)),
    )
    assert QApplication.activePopupWidget().title() == "&Picture"
    QApplication.activePopupWidget().close()


def test_drop_and_menu_add_rows_to_a_bucket(driver, dialog_responses):
    dialog_responses.append("a & b")
    driver.press_keys("Ctrl+N")
    sidebar, mime_data = driver.window.sidebar, QMimeData()
    mime_data.setData(ROWS_MIME, np.array([2, 5]).tobytes())
    point = sidebar.visualItemRect(sidebar.item(sidebar.count() - 1)).center()
    event_arguments = (
        Qt.DropAction.CopyAction,
        mime_data,
        Qt.MouseButton.LeftButton,
        Qt.KeyboardModifier.NoModifier,
    )
    sidebar.dragMoveEvent(QDragMoveEvent(QPointF(point), *event_arguments))
    sidebar.dropEvent(QDropEvent(QPointF(point), *event_arguments))
    driver.click_item(0)
    menu = QMenu(driver.window)
    driver.window.bucket_controller.fill_menu(menu, is_member=True)
    assert menu.actions()[0].text() == "a && b\t1"
    menu.actions()[0].trigger()
    driver.wait_until_idle()
    assert driver.get_buckets() == {"a & b": ["astronaut", "cat", "dogs"]}


def test_rename_merge_and_delete(driver, dialog_responses):
    dialog_responses += ["one", "two", "uno", "two"]
    driver.press_keys("Down", "1")
    driver.press_keys("2")
    driver.press_keys("F6", "End", "Up")
    driver.press_keys("F2")
    assert list(driver.get_buckets()) == ["uno", "two"]
    driver.window.bucket_controller.merge_bucket(driver.view_state.bucket)
    driver.wait_until_idle()
    assert (
        driver.get_buckets() == {"two": ["astronaut", "cameraman"]}
        and len(driver.get_names()) == SAMPLE_COUNT
    )
    driver.press_keys("End")
    assert driver.get_names() == ["astronaut", "cameraman"]
    driver.trigger_menu_action("Bucket", "Delete")
    assert driver.get_buckets() == {} and len(driver.get_names()) == SAMPLE_COUNT
    driver.press_keys("Ctrl+Z")
    assert driver.get_buckets() == {"two": ["astronaut", "cameraman"]}


def test_failed_write_leaves_the_displayed_buckets_unchanged(driver, dialog_responses, monkeypatch):
    def raise_disk_full(*_):
        raise LibraryError("The disk is full.")

    dialog_responses.append("pets")
    monkeypatch.setattr("mediatable.library.storage.store._write", raise_disk_full)
    driver.press_keys("Down", "1")
    assert driver.get_buckets() == {} and "The disk is full" in driver.get_messages()[0]


def test_command_line_edits_appear_in_the_open_window(driver, library_file, stripes_model):
    assert (
        run_command(
            "bucket", "add", "pets", SAMPLES / "cat.jpg", "--library", library_file
        ).returncode
        == 0
    )
    driver.wait_until(lambda: driver.get_buckets() == {"pets": ["cat"]})
    driver.click_header("cat")
    assert run_command("add", "--model", stripes_model, "--library", library_file).returncode == 0
    driver.wait_until(
        lambda: any(column.field.name == "slanted" for column in driver.views.table.header.columns)
    )
    driver.wait_until_idle()
    assert len(driver.get_names()) == SAMPLE_COUNT and driver.view_state.error is None


def test_exported_selection_imports_into_another_library(
    driver, dialog_responses, tmp_path, monkeypatch
):
    monkeypatch.setattr(
        ExportDialog, "exec", lambda dialog: dialog.scope_selector.setCurrentIndex(1) or 1
    )
    dialog_responses += ["first", tmp_path / "out.csv", tmp_path / "second", tmp_path / "out.csv"]
    driver.press_keys("Down", "1")
    driver.press_keys("Shift+Up", "Ctrl+E")
    assert [row["buckets"] for row in parse_csv((tmp_path / "out.csv").read_text())] == [
        "first",
        "",
    ]
    driver.press_keys("Ctrl+Shift+N")
    assert driver.views.welcome_page.isVisible() and driver.window.windowTitle().startswith(
        "second"
    )
    driver.window.import_export_controller.import_sheet()
    driver.wait_until_idle()
    assert driver.get_buckets() == {"first": ["astronaut"]}
    assert [path.stem for path in driver.window.settings.recent_libraries] == ["second", "samples"]


def test_opening_a_non_library_file_keeps_the_current_library(driver, dialog_responses, photos):
    dialog_responses.append(photos / "cat.jpg")
    driver.press_keys("Ctrl+L")
    assert (
        "not a MediaTable library" in driver.get_messages()[0]
        and len(driver.get_names()) == SAMPLE_COUNT
    )


def test_missing_recent_library_is_not_recreated(driver, open_window, library_file):
    driver.window.close()
    library_file.unlink()
    reopened = open_window()
    assert "no library" in reopened.get_messages()[0] and not library_file.exists()


@pytest.mark.parametrize("new_name", ["photos", "moved"])
def test_image_loads_after_its_offline_file_is_reimported(open_window, photos, tmp_path, new_name):
    driver = open_window(tmp_path / "a.mtlib")
    driver.drop_paths(photos)
    driver.wait_until_idle()
    image_cache, offline_directory = (
        driver.window.image_cache,
        shutil.move(photos, tmp_path / "away"),
    )

    def load_image():
        image_cache.request_images(driver.window, [(0, 77)])
        driver.wait_until(lambda: not image_cache.is_busy)
        return image_cache.get_image(0, 77)

    assert "No such file" in load_image()
    driver.press_keys("Ctrl+R")
    assert load_image().startswith("Offline")
    driver.drop_paths(shutil.move(offline_directory, tmp_path / new_name))
    driver.wait_until_idle()
    assert max(load_image().size().toTuple()) == 77


def test_relocate_remove_and_restore(open_window, dialog_responses, photos, tmp_path):
    with mediatable.Library(tmp_path / "a.mtlib") as library:
        library.add_to_bucket("pets", photos / "cat.jpg")
        library.add(photos)
    moved_directory = shutil.move(photos, tmp_path / "moved")
    driver = open_window(library.path)
    assert driver.window.sidebar.counts["is:offline"] == SAMPLE_COUNT
    dialog_responses += [
        photos,
        moved_directory,
        moved_directory,
        "Another file…",
        library.backups()[0],
    ]
    driver.window.library_controller.relocate_directory()
    driver.wait_until_idle()
    assert driver.window.sidebar.counts["is:offline"] == 0
    driver.window.library_controller.remove_directory()
    driver.wait_until_idle()
    assert driver.views.welcome_page.isVisible()
    driver.window.library_controller.restore_backup()
    driver.wait_until_idle()
    assert len(driver.get_names()) == SAMPLE_COUNT and driver.get_buckets() == {"pets": ["cat"]}


def test_shortcuts_are_unique(driver):
    commands = [
        entry
        for entries in build_menu_entries(driver.window).values()
        for entry in entries
        if isinstance(entry, Command)
    ]
    shortcuts = [
        shortcut
        for command in [*commands, *build_number_key_commands(driver.window)]
        for shortcut in command.shortcuts.split(", ")
        if shortcut
    ]
    assert len(shortcuts) == len(set(shortcuts)) > 50


def test_sidebar_nests_groups_and_an_exclusive_one_moves_pictures(open_window, library):
    for name in ("animals/cats", "other", "animals/dogs"):
        library.add_to_bucket(name, SAMPLES / "cat.jpg" if name == "animals/cats" else [])
    driver = open_window(library.path)
    sidebar = driver.window.sidebar
    rows = range(sidebar.count() - 4, sidebar.count())
    assert [sidebar.item(row).text() for row in rows] == ["animals", "cats", "dogs", "other"]
    sidebar.setCurrentRow(rows[0])
    driver.trigger_menu_action("Bucket", "One Bucket per Picture in This Group")
    assert driver.get_names() == ["cat"] and sidebar.counts["bucket:animals/"] == 1
    driver.click_item(0)
    driver.press_keys("3")
    assert driver.get_buckets() == {"animals/cats": [], "other": [], "animals/dogs": ["cat"]}
    for name in ("animals/cats", "animals/dogs"):
        library.delete_bucket(name)
    driver.wait_until(lambda: driver.view_state.scope == "")


@pytest.mark.parametrize(
    ("text", "down_count", "expected"),
    [
        ("do", 0, "pets/dogs"),
        ("CATS", 0, "pets/cats"),
        ("cat", 1, "pets/cats"),
        ("dog", 1, "dog"),
        ("ats", 0, "ats"),
    ],
)
def test_typing_and_enter_pick_a_bucket(open_window, library, text, down_count, expected):
    for name in ("cats and mice", "pets/cats", "pets/dogs"):
        library.add_to_bucket(name, [])
    driver = open_window(library.path)

    def answer_dialog():
        name_box = QApplication.activeModalWidget().name_box
        QTest.keyClicks(name_box, text)
        for key in [Qt.Key.Key_Down] * down_count + [Qt.Key.Key_Return]:
            QTest.keyClick(name_box, key)

    QTimer.singleShot(0, answer_dialog)
    driver.window.bucket_controller.assign_by_name(np.array([0]))
    driver.wait_until_idle()
    assert [name for name, members in driver.get_buckets().items() if members] == [expected]
