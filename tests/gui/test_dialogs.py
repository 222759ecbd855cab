from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QApplication, QLabel, QProgressDialog, QPushButton

from mediatable.gui.dialogs.common import MIN_PROMPT_WIDTH, prompt_for_choice, show_errors
from mediatable.library.entities.buckets import find_bucket


def test_equal_choices_can_be_told_apart(monkeypatch):
    monkeypatch.setattr(
        "PySide6.QtWidgets.QInputDialog.getItem", lambda *arguments, **_: (arguments[3][2], True)
    )
    assert prompt_for_choice(None, "Sort", "Sort by:", ["Cat", "Dog", "Cat"]) == 2


def inspect_dialog(open_dialog):
    """Return the modal dialog of `open_dialog` as (width, has_icons, text), and reject it."""
    results = []

    def inspect():
        dialog = QApplication.activeModalWidget()
        has_icons = any(not button.icon().isNull() for button in dialog.findChildren(QPushButton))
        results.append((dialog.width(), has_icons, getattr(dialog, "textValue", str)()))
        dialog.close()

    QTimer.singleShot(0, inspect)
    open_dialog()
    QApplication.processEvents()
    return results[0]


def test_prompts_are_wide_have_no_icons_and_start_at_the_current_value(driver):
    window = driver.window
    driver.view_state.sort_by("dog")
    width, has_icons, text = inspect_dialog(lambda: driver.trigger_menu_action("View", "Sort By…"))
    assert width >= MIN_PROMPT_WIDTH and not has_icons and text == "Dog"
    driver.session.submit(
        lambda service: service.buckets.create("cats", driver.view_state.order[:1])
    )
    driver.wait_until_idle()
    bucket = find_bucket(driver.session.table, "cats")
    assert inspect_dialog(lambda: window.bucket_controller.assign_shortcut(bucket))[2] == "1"
    assert not inspect_dialog(lambda: show_errors(window, "Failed"))[1]


def test_progress_dialog_shows_markup_literally(driver):
    driver.window.progress_runner.start("<b>cat", lambda _: None, lambda _: None)
    label = driver.window.findChild(QProgressDialog).findChild(QLabel)
    assert (label.text(), label.textFormat()) == ("<b>cat…", Qt.TextFormat.PlainText)
    driver.wait_until_idle()
