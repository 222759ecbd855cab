import keyring
import pytest
from PySide6.QtCore import QMimeData, QUrl
from PySide6.QtWidgets import QApplication

from mediatable.gui.dialogs.flickr import FlickrDialog, KeyDialog
from mediatable.gui.widgets.mime_data import extract_paths_and_urls
from tests.photo_server import API_KEY


@pytest.fixture
def stub_keyring(monkeypatch):
    passwords = {}
    monkeypatch.setattr(keyring, "get_password", lambda *entry: passwords.get(entry))
    monkeypatch.setattr(
        keyring, "set_password", lambda *entry: passwords.update({entry[:2]: entry[2]})
    )
    return passwords


def open_flickr_dialog(driver):
    driver.press_keys("Ctrl+K")
    flickr_dialog = driver.window.findChild(FlickrDialog)
    flickr_dialog.text_edit.setText("boats")
    return flickr_dialog


def test_search_without_a_key_uses_openverse_and_shows_a_notice(open_window, server, stub_keyring):
    driver = open_window()
    flickr_dialog = open_flickr_dialog(driver)
    assert (
        "Openverse" in flickr_dialog.notice_label.text()
        and "240" in flickr_dialog.notice_label.text()
        and not flickr_dialog.since_edit.isEnabled()
    )
    assert server.requests == []
    flickr_dialog.search_button.click()
    driver.wait_until_idle()
    header = driver.views.table.header
    assert len(driver.view_state.order) == 30
    assert not any(
        header.isSectionHidden(index)
        for index, column in enumerate(header.columns)
        if column.title == "Licence"
    )


def test_key_is_saved_in_the_keyring_and_used(open_window, server, stub_keyring, monkeypatch):
    monkeypatch.setattr(KeyDialog, "exec", lambda dialog: dialog.key_edit.setText(API_KEY) or 1)
    driver = open_window()
    flickr_dialog = open_flickr_dialog(driver)
    flickr_dialog._prompt_for_key()
    flickr_dialog.until_edit.setText("2020-02")
    server.total = 0
    flickr_dialog.search_button.click()
    driver.wait_until(driver.get_messages)
    assert driver.get_messages() == ["No photos were found."] and API_KEY in next(
        iter(stub_keyring.values())
    )
    assert server.get_queries("/rest")[0]["max_taken_date"] == "2020-02-29 23:59:59"


def test_cancel_stops_the_downloads(open_window, server, stub_keyring):
    server.total, server.delay = 240, 0.2
    driver = open_window()
    flickr_dialog = open_flickr_dialog(driver)
    flickr_dialog.count_spin_box.setValue(240)
    flickr_dialog.search_button.click()
    driver.wait_until(lambda: len(driver.view_state.order))
    driver.window.status_bar.cancel_button.click()
    driver.wait_until_idle()
    driver.qtbot.wait(700)
    call_count = len(server.requests)
    driver.qtbot.wait(500)
    assert len(server.requests) == call_count < 200


def test_pasted_urls_are_imported(open_window, server):
    driver = open_window()
    QApplication.clipboard().setText(
        f"{server.url}/photo/1.jpg\n{server.url}/photo/2.jpg ftp://x/y"
    )
    driver.press_keys("Ctrl+V")
    assert len(driver.view_state.order) == 2


def test_dragged_linked_image_yields_its_source_url(qapp):
    mime_data = QMimeData()
    mime_data.setUrls([QUrl("https://example.org/page")])
    assert extract_paths_and_urls(mime_data) == ["https://example.org/page"]
    mime_data.setHtml(
        '<a href="/page"><img alt="x" src="https://example.org/a.jpg?w=1&amp;h=2"></a>'
    )
    assert extract_paths_and_urls(mime_data) == ["https://example.org/a.jpg?w=1&h=2"]
