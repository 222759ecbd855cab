"""Exporting a data set from the window."""

from PySide6.QtWidgets import QDialog

from mediatable.gui.dialogs.export import ExportDialog

FOLDERS_TITLE = "A folder of copies for each bucket"


def test_group_is_exported_with_a_split(
    library, open_window, dialog_responses, tmp_path, monkeypatch
):
    pictures = library.find(sort="name")
    library.add_to_bucket("things/a", pictures[:8])
    library.add_to_bucket("things/b", pictures[7:11])
    library.add_to_bucket("other", pictures[11:])
    driver = open_window(library.path)

    def fill_form(dialog):
        dialog.scope_selector.setCurrentText("The group “things”")
        assert dialog.split_selector.isHidden()
        dialog.format_selector.setCurrentText(FOLDERS_TITLE)
        assert not dialog.split_selector.isHidden() and not dialog.seed_spin_box.isEnabled()
        dialog.split_selector.setCurrentText("75:25")
        return 1

    monkeypatch.setattr(ExportDialog, "exec", fill_form)
    dialog_responses.append(output := tmp_path / "out")
    driver.press_keys("Ctrl+E")
    directories = {path.relative_to(output).as_posix() for path in output.glob("*/*")}
    assert directories == {"train/a", "train/b", "test/a", "test/b"}
    (message,) = driver.get_messages()
    assert message.startswith("Exported 11 pictures, as 12 files: ")
    assert message.endswith("1 is in more than one class.")


def test_invalid_split_keeps_dialog_open(driver):
    dialog = ExportDialog(driver.window, ["Everything"], has_groups=False)
    dialog.format_selector.setCurrentText(FOLDERS_TITLE)
    dialog.split_selector.setCurrentText("80/30")
    dialog.accept()
    assert dialog.result() != QDialog.DialogCode.Accepted
    assert driver.get_messages() == ["The split “80/30” adds up to 110, not 100."]
    dialog.split_selector.setCurrentText("80/20")
    dialog.seed_spin_box.setValue(7)
    dialog.accept()
    assert dialog.result() == QDialog.DialogCode.Accepted and dialog.get_format()[1].seed == 7
