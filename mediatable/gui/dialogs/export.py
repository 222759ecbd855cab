"""The dialog that asks what to export, and in which format."""

from dataclasses import replace
from typing import cast

from PySide6.QtWidgets import QComboBox, QFormLayout, QLayout, QSpinBox, QWidget

from mediatable.errors import MediaTableError
from mediatable.gui.dialogs.common import FormDialog, show_errors
from mediatable.library.export.base import ExporterSpec, ExportOptions
from mediatable.library.export.registry import get_exporters
from mediatable.library.export.split_ratios import MAX_SEED, SplitRatios

NO_SPLIT = "None"
SUGGESTED_SPLITS = ("80/10/10", "70/15/15", "80/20")
LAYOUT_TITLES = {
    None: "Automatic",
    False: "Nested, as animals/birds",
    True: "Flat, as animals_birds",
}
"""By the value of `ExportOptions.flat`."""


class ExportDialog(FormDialog):
    """A form for one of `scopes`, and one of the registered exporters' presets.

    Class directories also have a split and, in a library that `has_groups`, a layout.
    """

    def __init__(self, parent: QWidget, scopes: list[str], has_groups: bool) -> None:
        self._has_groups = has_groups
        self._presets = {
            preset.title: (exporter, preset.options)
            for exporter in get_exporters().values()
            for preset in exporter.presets
        }
        self.scope_selector, self.format_selector = QComboBox(), QComboBox()
        self.scope_selector.addItems(scopes)
        self.format_selector.addItems(list(self._presets))
        self.layout_selector = QComboBox()
        self.layout_selector.setToolTip(
            "Automatic is flat for a split or a flat destination, and nested otherwise."
        )
        self.layout_selector.addItems(list(LAYOUT_TITLES.values()))
        self.split_selector = QComboBox(editable=True)
        self.split_selector.setToolTip("The shares of train, val and test, or of train and test.")
        self.split_selector.addItems([NO_SPLIT, *SUGGESTED_SPLITS])
        self.split_selector.setCompleter(None)  # type: ignore[arg-type]
        self.seed_spin_box = QSpinBox(minimum=-1, maximum=MAX_SEED, value=-1)
        self.seed_spin_box.setSpecialValueText("As the destination has, or 0")
        rows: dict[str, QWidget] = {
            "&Pictures:": self.scope_selector,
            "&As:": self.format_selector,
            "&Groups:": self.layout_selector,
            "&Split:": self.split_selector,
            "See&d:": self.seed_spin_box,
        }
        super().__init__(parent, "Export", "Export", rows)
        self._form = cast(QFormLayout, self.layout())
        self._form.setSizeConstraint(QLayout.SizeConstraint.SetFixedSize)
        self.format_selector.currentIndexChanged.connect(self._update_rows)
        self.split_selector.currentTextChanged.connect(self._update_rows)
        self._update_rows()

    def _get_split_text(self) -> str:
        text = self.split_selector.currentText().strip()
        return "" if text.casefold() == NO_SPLIT.casefold() else text

    def _update_rows(self) -> None:
        has_classes = self._presets[self.format_selector.currentText()][0].has_classes
        self._form.setRowVisible(self.layout_selector, has_classes and self._has_groups)
        self._form.setRowVisible(self.split_selector, has_classes)
        self._form.setRowVisible(self.seed_spin_box, has_classes)
        self.seed_spin_box.setEnabled(bool(self._get_split_text()))

    def get_format(self) -> tuple[ExporterSpec, ExportOptions]:
        """Return the selected exporter and its options. Raises MediaTableError for a bad split."""
        exporter, options = self._presets[self.format_selector.currentText()]
        if exporter.has_classes:
            options = replace(options, flat=[*LAYOUT_TITLES][self.layout_selector.currentIndex()])
            if text := self._get_split_text():
                seed = self.seed_spin_box.value()
                split = SplitRatios.parse(text)
                options = replace(options, split=split, seed=None if seed < 0 else seed)
        return exporter, options

    def accept(self) -> None:
        """Close the dialog, unless the split is invalid."""
        try:
            self.get_format()
        except MediaTableError as error:
            show_errors(self, str(error))
        else:
            super().accept()
