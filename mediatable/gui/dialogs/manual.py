"""The offline viewer for the documentation."""

from importlib.metadata import files as get_distribution_files
from importlib.resources import files
from pathlib import Path

from PySide6.QtCore import QSignalBlocker, Qt, QUrl
from PySide6.QtGui import QDesktopServices, QKeySequence
from PySide6.QtWidgets import QDialog, QListWidget, QPushButton, QWidget

from mediatable.gui.dialogs.common import show_errors
from mediatable.gui.widgets.layouts import HORIZONTAL, VERTICAL, set_box_layout
from mediatable.gui.widgets.markdown_browser import MarkdownBrowser
from mediatable.sources.web.photos import is_web_url

MANUAL_PAGE = "window.md"
QUERY_REFERENCE_PAGE = "queries.md"
PAGE_ORDER = (
    *("window", "culling", "viewer", "categorize", "finding", "queries", "sidecars", "export"),
    *("labels", "web", "library", "files", "metadata", "models", "command-line", "python"),
    *("cluster", "performance", "methods", "papers", "architecture", "licences"),
)
"""The stems of the pages, everyday topics first. Other pages follow them."""


def get_docs_directory() -> Path:
    return Path(str(files("mediatable.docs")))


def resolve_link_path(path: Path) -> Path | None:
    """Return the installed location of the link target `path`, or None if it has none.

    A wheel installs LICENSE in its metadata directory, not beside the documentation.
    """
    if path.is_file():
        return path
    for package_path in get_distribution_files("mediatable") or ():
        if package_path.parts[-2:] == ("licenses", path.name):
            return Path(str(package_path.locate()))
    return None


def _read_title(page_path: Path) -> str:
    return page_path.read_text("utf-8").partition("\n")[0].removeprefix("# ")


class ManualDialog(QDialog):
    """A list of the documentation pages beside the current page."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("MediaTable Manual")
        self.resize(940, 680)
        self._page_paths = sorted(
            get_docs_directory().glob("*.md"),
            key=lambda path: ([*PAGE_ORDER, path.stem].index(path.stem), path.stem),
        )
        self.page_list, self.text_browser = QListWidget(), MarkdownBrowser()
        self.page_list.setAccessibleName("Pages")
        self.page_list.addItems([_read_title(path) for path in self._page_paths])
        self.page_list.setWordWrap(True)
        self.page_list.setSpacing(3)
        self.page_list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.back_button = QPushButton("Back", autoDefault=False)
        self.back_button.setShortcut(QKeySequence(QKeySequence.StandardKey.Back))
        self.back_button.setEnabled(False)
        navigation_pane = set_box_layout(
            QWidget(), VERTICAL, self.back_button, self.page_list, spacing=6
        )
        navigation_pane.setFixedWidth(180)
        set_box_layout(
            self, HORIZONTAL, navigation_pane, self.text_browser, spacing=8, margins=(8, 8)
        )
        self.page_list.currentRowChanged.connect(
            lambda index: self.open_page(self._page_paths[index].name)
        )
        self.back_button.clicked.connect(self.text_browser.backward)
        self.text_browser.backwardAvailable.connect(self.back_button.setEnabled)
        self.text_browser.anchorClicked.connect(self.follow_link)
        self.text_browser.sourceChanged.connect(self._select_page)
        self.text_browser.setFocus()

    def open_page(self, page_name: str) -> None:
        """Display the documentation file `page_name`."""
        self.text_browser.open_url(QUrl.fromLocalFile(get_docs_directory() / page_name))

    def follow_link(self, link: QUrl) -> None:
        """Open `link` in the web browser if it is a web URL, and otherwise in this dialog."""
        if is_web_url(link.toString()):
            QDesktopServices.openUrl(link)
            return
        url = self.text_browser.source().resolved(link)
        if path := resolve_link_path(Path(url.toLocalFile())):
            page_url = QUrl.fromLocalFile(path)
            if url.hasFragment():
                page_url.setFragment(url.fragment())
            self.text_browser.open_url(page_url)
        else:
            show_errors(self, f"The link target {link.toString()} is not installed.")

    def _select_page(self, url: QUrl) -> None:
        """Select the list item of `url`, or none if it is outside the documentation directory."""
        path = Path(url.toLocalFile())
        index = self._page_paths.index(path) if path in self._page_paths else -1
        with QSignalBlocker(self.page_list):
            self.page_list.setCurrentRow(index)
