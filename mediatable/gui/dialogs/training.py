"""The dialog that configures training."""

from pathlib import Path
from typing import Any, cast

from PySide6.QtWidgets import QComboBox, QFileDialog, QFormLayout, QLineEdit, QWidget

from mediatable.concepts.registry import MODEL_SPECS, RECIPE_DESCRIPTIONS
from mediatable.errors import MediaTableError
from mediatable.gui.dialogs.common import FormDialog, show_errors
from mediatable.gui.state.session import Session
from mediatable.library.entities.buckets import get_buckets
from mediatable.library.labels.training_set import get_default_recipe
from mediatable.utils.formatting import parse_settings

CLASS_DIRECTORIES_LABEL = "A folder with a subfolder for each class…"
EXAMPLE_SETTINGS = {
    **dict.fromkeys(["instant", "paper"], "trees=8"),
    **dict.fromkeys(["sharp", "clip"], "penalty=2"),
    **dict.fromkeys(["tree", "hssc"], "depth=4"),
    "text": "",
}
"""A parameter of each recipe that has no `words`."""


class TrainingDialog(FormDialog):
    """A form for the training data, recipe, background, hyperparameters and vocabulary."""

    def __init__(self, window: QWidget, session: Session) -> None:
        self._window, self._library_path = window, session.service.path
        self.data_selector, self.recipe_selector = QComboBox(), QComboBox()
        self.data_selector.addItem("All of this library's buckets", [])
        for bucket in get_buckets(session.table):
            if not bucket.query:
                self.data_selector.addItem(f"The bucket “{bucket.name}”", [bucket.name])
        self.data_selector.addItem(CLASS_DIRECTORIES_LABEL)
        for name, description in RECIPE_DESCRIPTIONS.items():
            self.recipe_selector.addItem(f"{name}: {description}", name)
        self.recipe_selector.setCurrentIndex(
            self.recipe_selector.findData(get_default_recipe(session.table))
        )
        self.settings_edit, self.vocabulary_selector = QLineEdit(), QComboBox()
        self.vocabulary_selector.addItems(["Learn a new one", "Reuse that of a model file…"])
        self.background_selector = QComboBox()
        self.background_selector.addItems(["None", "A folder of pictures of none of the classes…"])
        rows: dict[str, QWidget] = {
            "&Learn from:": self.data_selector,
            "&Background:": self.background_selector,
            "&Recipe:": self.recipe_selector,
            "&Parameters:": self.settings_edit,
            "&Vocabulary:": self.vocabulary_selector,
        }
        super().__init__(window, "Train a Model", "Train", rows)
        self.recipe_selector.currentIndexChanged.connect(self._adapt_to_recipe)
        self._adapt_to_recipe()

    def _adapt_to_recipe(self) -> None:
        """Offer a vocabulary only for a bag of words, and suggest a parameter that applies."""
        spec = MODEL_SPECS.get(self.recipe_selector.currentData())
        is_network = spec is not None and spec.weights is not None
        if is_network:
            self.vocabulary_selector.setCurrentIndex(0)
        cast(QFormLayout, self.layout()).setRowVisible(self.vocabulary_selector, not is_network)
        example = EXAMPLE_SETTINGS.get(self.recipe_selector.currentData(), "words=2000")
        self.settings_edit.setPlaceholderText(f"such as {example}" if example else "")

    def accept(self) -> None:
        try:
            parse_settings(self.settings_edit.text())
        except MediaTableError as error:
            show_errors(self, str(error))
        else:
            super().accept()

    def prompt_for_arguments(self) -> dict[str, Any] | None:
        """Run the dialog. Return the arguments for `mediatable.train`, or None if cancelled."""
        accepted, buckets, data_path = (
            self.exec(),
            self.data_selector.currentData(),
            str(self._library_path),
        )
        arguments = {"recipe": self.recipe_selector.currentData(), "buckets": buckets or []}
        arguments["settings"], reuses_vocabulary = (
            parse_settings(self.settings_edit.text() * accepted),
            self.vocabulary_selector.currentIndex(),
        )
        has_background = self.background_selector.currentIndex()
        self.deleteLater()
        if accepted and reuses_vocabulary:
            arguments["vocabulary"] = QFileDialog.getOpenFileName(self._window, "Vocabulary")[0]
            accepted = bool(arguments["vocabulary"])
        if accepted and buckets is None:
            data_path = QFileDialog.getExistingDirectory(self._window, "Class Folders")
        if accepted and data_path and has_background:
            arguments["background"] = QFileDialog.getExistingDirectory(self._window, "Background")
            accepted = bool(arguments["background"])
        if not (accepted and data_path):
            return None
        default_path = str(Path.home() / f"{Path(data_path).stem}.npz")
        output_path = QFileDialog.getSaveFileName(
            self._window, "Save As", default_path, "Models (*.npz)"
        )[0]
        return arguments | {"data": data_path, "output": output_path} if output_path else None
