"""The light and dark colour themes."""

from dataclasses import dataclass, fields
from functools import cached_property, lru_cache

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QGuiApplication, QPalette
from PySide6.QtWidgets import QApplication, QWidget

from mediatable.utils.arrays import UInt32s

Role = QPalette.ColorRole
DARK_INDICATOR_COLOUR, DARK_OUTLINE_COLOUR = QColor("#4a505b"), QColor("#646b78")
MIN_TEXT_CONTRAST = 4.5
"""The contrast ratio of WCAG 2, level AA."""


@dataclass(frozen=True)
class Theme:
    """The colours of one theme."""

    window: QColor
    base: QColor
    text: QColor
    secondary_text: QColor
    border: QColor
    accent: QColor
    selection: QColor
    warning: QColor
    picture_selection: QColor
    """Stronger than `selection`, as little of it shows around a thumbnail."""
    star: QColor
    gradient: tuple[QColor, ...]
    """Colour stops for scores from 0 to 1."""

    @cached_property
    def score_colours(self) -> list[QColor]:
        """The colour of each percentage. The low range is expanded, as most scores are in it."""
        stops = np.array(
            [(colour.red(), colour.green(), colour.blue()) for colour in self.gradient]
        )
        stop_positions, positions = np.linspace(0, 1, len(stops)), np.linspace(0, 1, 101) ** 0.75
        channels = [
            np.interp(positions, stop_positions, channel).round().astype(int).tolist()
            for channel in stops.T
        ]
        return [QColor(*rgb) for rgb in zip(*channels, strict=True)]

    @cached_property
    def score_pixels(self) -> UInt32s:
        """`score_colours` as ARGB values."""
        return np.array([colour.rgb() for colour in self.score_colours], np.uint32)

    @cached_property
    def score_text_colours(self) -> list[QColor]:
        """The text colour for each of `score_colours`."""
        return [
            self.secondary_text
            if percent < 15 and compute_contrast(self.secondary_text, colour) >= MIN_TEXT_CONTRAST
            else get_foreground_colour(colour)
            for percent, colour in enumerate(self.score_colours)
        ]


@lru_cache(512)
def _compute_luminance(rgb: int) -> float:
    red, green, blue = (
        value / 12.92 if value <= 0.04045 else ((value + 0.055) / 1.055) ** 2.4
        for value in (byte / 255 for byte in rgb.to_bytes(4)[1:])
    )
    return float(0.2126 * red + 0.7152 * green + 0.0722 * blue)


def compute_contrast(first: QColor, second: QColor) -> float:
    """Return the WCAG 2 contrast ratio of two opaque colours, from 1 to 21."""
    darker, lighter = sorted((_compute_luminance(first.rgb()), _compute_luminance(second.rgb())))
    return (lighter + 0.05) / (darker + 0.05)


def get_foreground_colour(colour: QColor) -> QColor:
    """Return white if it has `MIN_TEXT_CONTRAST` on `colour`, or else black, which then has."""
    white = QColor("white")
    return white if compute_contrast(white, colour) >= MIN_TEXT_CONTRAST else QColor("black")


def _parse_theme(colours: str, gradient: str) -> Theme:
    """Parse `colours`, which lists them in the order of the fields of `Theme`, and `gradient`."""
    names = [field.name for field in fields(Theme)][:-1]
    named_colours = dict(zip(names, map(QColor, colours.split()), strict=True))
    return Theme(**named_colours, gradient=tuple(map(QColor, gradient.split())))


LIGHT = _parse_theme(
    "#f3f4f6 #ffffff #1c2027 #68707d #dfe2e7 #2563d6 #d9e6fd #c0352b #adc9fa #a86400",
    "#fafafb #ffe2b8 #fca55a #e85d26 #a82816",
)
DARK = _parse_theme(
    "#24272d #191b1f #e4e7ec #939aa6 #363a42 #5b95f7 #25395c #ff8578 #2d5291 #ffc94d",
    "#1d1f24 #57302a #a84a26 #ec8434 #ffd27a",
)
DARK_CLASS_COLOURS = {
    "QCheckBox": {Role.Base: DARK_INDICATOR_COLOUR},
    "QRadioButton": {Role.Base: DARK_INDICATOR_COLOUR},
    "QToolButton": {Role.Button: DARK_INDICATOR_COLOUR},
    "QLineEdit": {Role.Window: DARK_OUTLINE_COLOUR},
    "QAbstractSpinBox": {Role.Window: DARK_OUTLINE_COLOUR},
    "QMenu": {Role.Window: DARK_OUTLINE_COLOUR, Role.Base: DARK.border},
}
"""Fusion darkens these roles for outlines, separators and checked buttons, which `DARK` hides."""


def get_theme(widget: QWidget) -> Theme:
    """Return the theme that matches the application palette for `widget`."""
    return DARK if QApplication.palette(widget).color(Role.Base).lightness() < 128 else LIGHT


def apply_theme(theme_name: str) -> None:
    """Set the application palette. `theme_name` is "light", "dark" or "system"."""
    system_is_dark = QGuiApplication.styleHints().colorScheme() == Qt.ColorScheme.Dark
    theme = DARK if theme_name == "dark" or (theme_name == "system" and system_is_dark) else LIGHT
    palette = QPalette(theme.window, theme.window)
    for colour, roles in (
        (theme.base, (Role.Base, Role.ToolTipBase, Role.HighlightedText)),
        (theme.window, (Role.AlternateBase,)),
        (theme.text, (Role.Text, Role.WindowText, Role.ButtonText, Role.ToolTipText)),
        (theme.secondary_text, (Role.PlaceholderText,)),
        (theme.border, (Role.Mid,)),
        (theme.accent, (Role.Highlight, Role.Accent, Role.Link)),
    ):
        for role in roles:
            palette.setColor(role, colour)
    for role in (Role.Text, Role.WindowText, Role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, role, theme.secondary_text)
    if QApplication.style().name() != "fusion":
        QApplication.setStyle("fusion")
    QApplication.setPalette(palette)
    for class_name, dark_colours in DARK_CLASS_COLOURS.items():
        class_palette = QPalette(palette)
        for role, colour in dark_colours.items() if theme is DARK else ():
            class_palette.setColor(role, colour)
        # The stub declares bytes, which the binding refuses.
        QApplication.setPalette(class_palette, class_name)  # type: ignore[arg-type]
