from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from mediatable.gui.dialogs.command_palette import CommandPalette


def run_command(driver, monkeypatch, text):
    """Type `text` and Enter in the palette, and return the titles that it listed."""
    titles = []

    def type_and_accept(palette):
        QTest.keyClicks(palette.text_box, text)
        entries = palette.entry_list
        titles.extend(entries.topLevelItem(i).text(0) for i in range(entries.topLevelItemCount()))
        QTest.keyClick(palette.text_box, Qt.Key.Key_Return)
        return palette.result()

    monkeypatch.setattr(CommandPalette, "exec", type_and_accept)
    driver.press_keys("Ctrl+Shift+P")
    return titles


def test_a_command_runs_by_a_part_of_its_name(driver, monkeypatch):
    run_command(driver, monkeypatch, "GRI")
    assert driver.views.mode == "grid"
    assert run_command(driver, monkeypatch, "no such command") == []
    assert "Undo" not in run_command(driver, monkeypatch, "undo")


def test_the_entries_of_a_submenu_are_commands(driver, monkeypatch, dialog_responses):
    dialog_responses.append("R&D <b>")
    driver.press_keys("Ctrl+N")
    driver.click_item(0)
    assert run_command(driver, monkeypatch, "put r&d") == ["Put in Bucket: R&D <b>"]
    assert driver.get_buckets() == {"R&D <b>": driver.get_names()[:1]}
    driver.press_keys("Ctrl+Z")
    assert driver.get_buckets() == {"R&D <b>": []}
