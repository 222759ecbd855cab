"""A text browser for local Markdown files."""

import re
from collections.abc import Iterator
from typing import Any

from PySide6.QtCore import QEvent, Qt, QUrl
from PySide6.QtGui import QImage, QTextBlock, QTextCursor, QTextDocument, QTextTable
from PySide6.QtWidgets import QTextBrowser

MAX_IMAGE_WIDTH = 640
ResourceType = QTextDocument.ResourceType


def make_heading_anchor(heading: str) -> str:
    """Return the URL fragment that GitHub generates for `heading`."""
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


class MarkdownBrowser(QTextBrowser):
    """Renders Markdown with heading anchors. It follows no link itself: use `anchorClicked`."""

    def __init__(self) -> None:
        super().__init__(openLinks=False)
        self.document().setDocumentMargin(18)
        self.sourceChanged.connect(self._format_document)

    def open_url(self, url: QUrl) -> None:
        """Display the local file `url`, scrolled to the heading that its fragment names.

        Qt's Markdown reader creates no anchors for headings, so `scrollToAnchor` cannot find them.
        """
        self.setSource(url, ResourceType.MarkdownResource)
        for block in self._iterate_headings():
            if make_heading_anchor(block.text()) == url.fragment():
                layout = self.document().documentLayout()
                layout.documentSize()  # Completes the lazy layout, and so the scroll range.
                self.verticalScrollBar().setValue(round(layout.blockBoundingRect(block).top()))
                return

    def changeEvent(self, event: QEvent) -> None:
        """Reload for a new palette, because Qt's Markdown reader stores the colour of links."""
        super().changeEvent(event)
        if event.type() == QEvent.Type.PaletteChange and not self.source().isEmpty():
            scroll_offset = self.verticalScrollBar().value()
            self.reload()
            self.document().documentLayout().documentSize()
            self.verticalScrollBar().setValue(scroll_offset)

    def loadResource(self, resource_type: int, name: QUrl | str) -> Any:
        """Scale images down to `MAX_IMAGE_WIDTH`."""
        if resource_type != ResourceType.ImageResource.value:
            return super().loadResource(resource_type, name)
        image = QImage(self.source().resolved(QUrl(name)).toLocalFile())
        if image.width() > MAX_IMAGE_WIDTH:
            pixel_ratio = self.devicePixelRatioF()
            image = image.scaledToWidth(
                round(MAX_IMAGE_WIDTH * pixel_ratio), Qt.TransformationMode.SmoothTransformation
            )
            image.setDevicePixelRatio(pixel_ratio)
        return image

    def _iterate_headings(self) -> Iterator[QTextBlock]:
        block = self.document().begin()
        while block.isValid():
            if block.blockFormat().headingLevel():
                yield block
            block = block.next()

    def _format_document(self) -> None:
        """Add margins to headings and padding to tables, which Qt's Markdown reader omits."""
        for block in self._iterate_headings():
            block_format = block.blockFormat()
            block_format.setTopMargin(18)
            block_format.setBottomMargin(6)
            QTextCursor(block).setBlockFormat(block_format)
        for frame in self.document().rootFrame().childFrames():
            if isinstance(frame, QTextTable):
                table_format = frame.format()
                table_format.setCellPadding(4)
                table_format.setTopMargin(6)
                table_format.setBottomMargin(6)
                table_format.setBorder(0)
                frame.setFormat(table_format)
