import platform
import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
from PySide6.QtCore import QPoint, QUrl, qVersion
from PySide6.QtGui import QDesktopServices, QTextDocument
from PySide6.QtWidgets import QApplication

from mediatable.gui.dialogs.manual import ManualDialog, get_docs_directory
from mediatable.gui.widgets.markdown_browser import make_heading_anchor
from mediatable.gui.widgets.theme import DARK, LIGHT
from mediatable.utils.logging import get_log_path

FAILING_APPLICATION = """
import sys
from PySide6.QtCore import QTimer, qWarning
from mediatable.gui.app import main
from mediatable.utils.logging import get_log_path

def fail_in_slot():
    qWarning("warning from Qt")
    QTimer.singleShot(0, qApp.closeAllWindows)
    raise ValueError("error in a slot")

main.tune_interpreter = lambda: QTimer.singleShot(0, fail_in_slot)
print(get_log_path())
sys.exit(main.run_application([], None))
"""


@pytest.fixture
def opened_urls(monkeypatch):
    urls = []
    monkeypatch.setattr(QDesktopServices, "openUrl", lambda url: urls.append(url) or True)
    return urls


@pytest.fixture
def manual(driver):
    driver.trigger_menu_action("Help", "Manual")
    return driver.window.findChild(ManualDialog)


def get_title(manual):
    return manual.text_browser.document().begin().text()


def click_link(manual, link):
    manual.text_browser.anchorClicked.emit(QUrl(link))


def test_manual_links_follow_the_theme(driver, manual):
    scroll_bar = manual.text_browser.verticalScrollBar()
    scroll_bar.setValue(200)
    for theme_name, theme in (("dark", DARK), ("light", LIGHT)):
        driver.window.set_theme(theme_name)
        QApplication.processEvents()
        link_format = manual.text_browser.document().find("Culling").charFormat()
        assert link_format.foreground().color() == theme.accent
        assert scroll_bar.value() == 200


def test_manual_and_query_reference_share_one_viewer(driver, manual):
    assert manual.isVisible() and get_title(manual) == "The window"
    driver.trigger_menu_action("Help", "Query Reference")
    assert driver.window.findChildren(ManualDialog) == [manual]
    assert manual.text_browser.source().fileName() == "queries.md"
    assert manual.page_list.currentItem().text() == get_title(manual)
    manual.page_list.setCurrentRow(0)
    assert get_title(manual) == "The window"


def test_link_scrolls_to_its_anchor_and_back_returns(manual):
    manual.open_page("queries.md")
    click_link(manual, "window.md#sorting")
    assert manual.text_browser.cursorForPosition(QPoint(30, 8)).block().text() == "Sorting"
    manual.back_button.click()
    assert manual.text_browser.source().fileName() == "queries.md"


def test_every_local_link_anchor_and_image_resolves(driver, manual):
    links = [
        (path.name, *match)
        for path in get_docs_directory().glob("*.md")
        for match in re.findall(r"(!?)\[[^]]*]\((?!https?:)([^) ]+)\)", path.read_text("utf-8"))
    ]
    assert links
    browser = manual.text_browser
    for page_name, image_marker, link in links:
        manual.open_page(page_name)
        if image_marker:
            image = browser.loadResource(QTextDocument.ResourceType.ImageResource.value, link)
            assert not image.isNull(), (page_name, link)
            continue
        click_link(manual, link)
        assert not driver.get_messages(), (page_name, link)
        assert browser.source().fileName() == (QUrl(link).fileName() or page_name)
        if fragment := QUrl(link).fragment():
            anchors = map(make_heading_anchor, browser.toPlainText().splitlines())
            assert fragment in anchors, (page_name, link)


def test_web_link_opens_in_the_browser_only_on_click(opened_urls, manual):
    manual.open_page("licences.md")
    assert opened_urls == []
    click_link(manual, "https://example.org/page")
    assert opened_urls == [QUrl("https://example.org/page")]
    assert manual.text_browser.source().fileName() == "licences.md"


def test_broken_link_shows_an_error_and_keeps_the_page(driver, manual):
    click_link(manual, "missing.md")
    assert "missing.md" in driver.get_messages()[0] and get_title(manual) == "The window"


def test_open_log_opens_the_file_once_it_exists(driver, opened_urls):
    get_log_path().unlink(missing_ok=True)
    driver.trigger_menu_action("Help", "Open the Log")
    assert opened_urls == [] and str(get_log_path()) in driver.get_messages()[0]
    get_log_path().parent.mkdir(parents=True, exist_ok=True)
    get_log_path().touch()
    driver.trigger_menu_action("Help", "Open the Log")
    assert opened_urls == [QUrl.fromLocalFile(get_log_path())]


def test_about_shows_the_versions_and_licence(driver):
    driver.trigger_menu_action("Help", "About MediaTable")
    (text,) = driver.get_messages()
    for expected in (version("mediatable"), "MIT", platform.python_version(), qVersion()):
        assert expected in text


def test_qt_messages_and_slot_exceptions_are_logged():
    output = subprocess.check_output(
        [sys.executable, "-c", FAILING_APPLICATION], text=True, timeout=120
    )
    log_text = Path(output.strip()).read_text()
    assert "warning from Qt" in log_text and "ValueError: error in a slot" in log_text
