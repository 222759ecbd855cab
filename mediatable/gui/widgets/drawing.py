"""Painting and text helpers that several widgets share."""

import html
import math
import re
from collections.abc import Sequence
from functools import lru_cache

from PySide6.QtCore import QPointF, QRect, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetrics, QImage, QKeySequence, QPainter
from PySide6.QtWidgets import QLabel, QStyle, QWidget

from mediatable.gui.widgets.theme import Theme, get_foreground_colour
from mediatable.utils.arrays import UInt32s

Align = Qt.AlignmentFlag
LEFT = Align.AlignLeft | Align.AlignVCenter
RIGHT = Align.AlignRight | Align.AlignVCenter
CENTRE = Align.AlignCenter
WRAPPED = int(CENTRE) | int(Qt.TextFlag.TextWordWrap)
ELIDE = Qt.TextElideMode
BADGE_COLOUR = "#aa000000"
OVERFLOW_COLOUR = "#5c6370"
CHIP_PADDING, CHIP_GAP, MIN_CHIP_WIDTH = 10, 2, 36
BADGE_FONT_PIXELS = 9
BADGE_MARGIN = 2


def create_plain_label(text: str = "", wrap: bool = False) -> QLabel:
    """Create a plain-text label, so that `text` such as <b>.jpg is not parsed as HTML."""
    label = QLabel(wordWrap=wrap, textFormat=Qt.TextFormat.PlainText)
    label.setText(text)
    return label


def format_plain_tooltip(text: str) -> str:
    """Escape `text` so that a tooltip displays it literally."""
    return f"<p style='white-space: pre'>{html.escape(text)}</p>" if text else ""


def escape_menu_text(text: str) -> str:
    """Escape ampersands in `text`, which Qt would treat as mnemonic markers."""
    return text.replace("&", "&&")


def format_native_shortcut(shortcut: str) -> str:
    """Format `shortcut` for the platform: on macOS, Qt maps Ctrl to Cmd."""
    return QKeySequence(shortcut).toString(QKeySequence.SequenceFormat.NativeText)


def get_scaled_font(widget: QWidget, factor: float, bold: bool = False) -> QFont:
    """Return the font of `widget` with its point size multiplied by `factor`."""
    font = widget.font()
    font.setPointSizeF(widget.fontInfo().pointSizeF() * factor)
    font.setBold(bold)
    return font


def pixels_to_image(pixels: UInt32s) -> QImage:
    """Copy the (height, width) ARGB array `pixels` into a QImage."""
    height, width = pixels.shape
    return QImage(pixels.tobytes(), width, height, 4 * width, QImage.Format.Format_ARGB32).copy()


@lru_cache(4096)
def _elide_text(text: str, font: QFont, elide: ELIDE, width: int) -> str:
    return QFontMetrics(font).elidedText(text, elide, width)


@lru_cache(4096)
def measure_text(text: str, font: QFont) -> int:
    """Return the width of `text`. `font` is a cache key, so it must not be modified afterwards."""
    return QFontMetrics(font).horizontalAdvance(text)


def draw_elided(
    painter: QPainter, rect: QRect, text: str, align: Align = LEFT, elide: ELIDE = ELIDE.ElideRight
) -> None:
    """Draw `text` in `rect`, elided to its width."""
    painter.drawText(rect, align, _elide_text(text, QFont(painter.font()), elide, rect.width()))


def draw_picture(
    painter: QPainter, rect: QRect, image: QImage | str | None, theme: Theme, badge: str = ""
) -> QRect:
    """Draw `image` scaled to fit `rect`, or a placeholder. A string is an error message.

    The text `badge` is drawn over its top left corner. Return the bounds of what was drawn.
    """
    if not isinstance(image, QImage):
        bounds = rect.adjusted(0, rect.height() // 8, 0, -rect.height() // 8)
        painter.fillRect(bounds, theme.window)
        if image:
            painter.setPen(theme.warning)
            painter.drawText(
                rect.adjusted(6, 0, -6, 0), WRAPPED, image if rect.width() > 110 else "!"
            )
        return bounds
    pixel_ratio = painter.device().devicePixelRatioF()
    scale = min(rect.width() / image.width(), rect.height() / image.height())
    # Aligned to device pixels, an image of matching size is copied without resampling.
    scale = 1 / pixel_ratio if abs(scale * pixel_ratio - 1) < 0.02 else scale
    width, height = max(image.width() * scale, 1), max(image.height() * scale, 1)
    left, top = rect.x() + (rect.width() - width) / 2, rect.y() + (rect.height() - height) / 2
    painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, scale != 1 / pixel_ratio)
    # Not `round`, whose ties depend on parity and would shift a picture by a pixel while scrolling.
    left, top = (math.floor(value * pixel_ratio) / pixel_ratio for value in (left, top))
    painter.drawImage(image_rect := QRectF(left, top, width, height), image)
    bounds = image_rect.toAlignedRect()
    if badge:
        draw_badge(painter, bounds, badge, Align.AlignTop | Align.AlignLeft)
    return bounds


def _create_transparent_image(width: int, height: int, pixel_ratio: float) -> QImage:
    size = math.ceil(width * pixel_ratio), math.ceil(height * pixel_ratio)
    image = QImage(*size, QImage.Format.Format_ARGB32_Premultiplied)
    image.setDevicePixelRatio(pixel_ratio)
    image.fill(0)
    return image


@lru_cache(1024)
def render_fitted_text(
    text: str, point_size: float, colour: int, size: tuple[int, int], pixel_ratio: float
) -> QImage:
    """Render `text` in the RGB `colour`, centred in `size`, condensed if it would touch an edge."""
    (width, height), font = size, QFont()
    font.setPointSizeF(point_size)
    scale = min((width - 2) / measure_text(text, font), 1)
    image = _create_transparent_image(width, height, pixel_ratio)
    with QPainter(image) as painter:
        painter.setFont(font)
        painter.setPen(QColor(colour))
        painter.scale(scale, 1)
        painter.drawText(QRectF(0, 0, width / scale, height), CENTRE, text)
    return image


@lru_cache(512)
def _render_label(
    text: str, font: QFont, colour: str, width: int, height: int, pixel_ratio: float
) -> QImage:
    """Render `text` on a rounded rectangle. Copying this is far faster than drawing it again."""
    image = _create_transparent_image(width, height, pixel_ratio)
    with QPainter(image) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(colour))
        painter.drawRoundedRect(QRect(0, 0, width, height), 4, 4)
        painter.setFont(font)
        painter.setPen(get_foreground_colour(QColor(colour)))
        draw_elided(painter, QRect(2, 0, width - 4, height), text, CENTRE)
    return image


@lru_cache(512)
def _render_badge(text: str, colour: str, font_pixels: int, pixel_ratio: float) -> QImage:
    font = QFont()
    font.setPixelSize(font_pixels)
    font.setBold(True)
    width, height = measure_text(text, font) + 7, font_pixels + 4
    return _render_label(text, font, colour, max(width, height), height, pixel_ratio)


def draw_badge(
    painter: QPainter,
    bounds: QRect,
    text: str,
    align: Align,
    colour: str = "",
    font_pixels: int = BADGE_FONT_PIXELS,
) -> None:
    """Draw `text` on `colour`, by default a translucent black, aligned inside `bounds`."""
    pixel_ratio = painter.device().devicePixelRatioF()
    image = _render_badge(text, colour or BADGE_COLOUR, font_pixels, pixel_ratio)
    rect = QStyle.alignedRect(
        Qt.LayoutDirection.LeftToRight,
        align,
        image.deviceIndependentSize().toSize(),
        bounds.adjusted(BADGE_MARGIN, BADGE_MARGIN, -BADGE_MARGIN, -BADGE_MARGIN),
    )
    painter.drawImage(rect.topLeft(), image)


def draw_dot(painter: QPainter, centre: QPointF, radius: float, colour: QColor) -> None:
    """Draw a filled, antialiased circle of `radius` at `centre`."""
    painter.save()
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(colour)
    painter.drawEllipse(centre, radius, radius)
    painter.restore()


@lru_cache(1024)
def fit_chips(
    chips: tuple[tuple[str, str], ...], font: QFont, available_width: int
) -> list[tuple[str, str, int]]:
    """Return the (text, colour, width) of the labels that show `chips` in `available_width`.

    Names lose their groups first. Then the last chips give way to a count, such as "+2", and only
    a single remaining name is elided.
    """

    def make_label(text: str, colour: str) -> tuple[str, str, int]:
        return text, colour, measure_text(text, font) + CHIP_PADDING

    short_labels = [make_label(_remove_groups(name), colour) for name, colour in chips]
    candidates = [[make_label(*chip) for chip in chips], short_labels] + [
        [*short_labels[:count], make_label(f"+{len(chips) - count}", OVERFLOW_COLOUR)]
        for count in range(len(chips) - 1, 0, -1)
    ]
    for labels in candidates:
        excess_width = sum(label[2] + CHIP_GAP for label in labels) - CHIP_GAP - available_width
        if excess_width <= 0 or not labels:
            return labels
    (text, colour, width), *count_labels = labels
    if width - excess_width >= MIN_CHIP_WIDTH:
        return [(text, colour, width - excess_width), *count_labels]
    return [(text, colour, min(width, available_width))] if available_width > 0 else []


def _remove_groups(name: str) -> str:
    """Return the chip text `name` without the groups of its bucket, keeping any prefix."""
    return re.sub(r"^(\? |was )?[^,]*/(?=.)", r"\1", name)


def draw_chips(painter: QPainter, rect: QRect, chips: Sequence[tuple[str, str]]) -> None:
    """Draw the (name, colour) labels in `chips` from left to right, fitted to `rect`."""
    font, pixel_ratio = QFont(painter.font()), painter.device().devicePixelRatioF()
    left = rect.left()
    for text, colour, width in fit_chips(tuple(chips), font, rect.width()):
        image = _render_label(text, font, colour, width, rect.height(), pixel_ratio)
        painter.drawImage(left, rect.top(), image)
        left += width + CHIP_GAP
