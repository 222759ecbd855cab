"""Commands that select, download and train models."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Qt
from PySide6.QtWidgets import QFileDialog, QMenu, QMessageBox, QWidget

from mediatable.concepts.registry import BUILT_IN_MODELS, MODEL_SPECS, ModelInfo, find_model
from mediatable.errors import MediaTableError, format_error_with_path
from mediatable.gui.dialogs.common import ProgressTaskRunner, show_errors
from mediatable.gui.dialogs.training import TrainingDialog
from mediatable.gui.state.training_process import train_in_subprocess
from mediatable.gui.state.view_state import ViewState
from mediatable.gui.widgets.drawing import escape_menu_text
from mediatable.library.entities.models import get_active_model, get_known_models
from mediatable.utils.files import AnyPath
from mediatable.utils.formatting import format_file_size
from mediatable.utils.parallel import ProgressCallback, run_cancellable

Role = QMessageBox.ButtonRole


class ModelController(QObject):
    """Downloads and training use non-modal dialogs, so the window remains usable."""

    def __init__(self, window: QWidget, view_state: ViewState) -> None:
        super().__init__(window)
        self._window, self._view_state, self._session = window, view_state, view_state.session
        self.download_runner, self.training_runner = (
            ProgressTaskRunner(window, modal=False) for _ in range(2)
        )

    def fill_menu(self, menu: QMenu) -> None:
        """Replace the contents of `menu` with the built-in and known models."""
        menu.clear()
        active_model = get_active_model(self._session.table)
        models = {model.source: model for model in get_known_models(self._session.table)}
        for source, model in (
            {name: find_model(name) for name in BUILT_IN_MODELS} | models
        ).items():
            size_note = f"{format_file_size(model.download_size)} download" * bool(
                model.download_size
            )
            spec = MODEL_SPECS.get(source)
            notes = ", ".join(filter(None, [spec.description if spec else "", size_note]))
            text = f"{escape_menu_text(model.name)}\t{notes}"
            action = menu.addAction(text, partial(self.use_model, source, download_confirmed=True))
            action.setCheckable(True)
            action.setChecked(active_model is not None and active_model.source == source)
        menu.addSeparator()
        menu.addAction("From a File…", self._choose_model_file)
        menu.addAction("Train a Model…", self.train_model)

    def _choose_model_file(self) -> None:
        if path := QFileDialog.getOpenFileName(self._window, "Use a Model")[0]:
            self.use_model(path)

    def use_model(self, source: AnyPath, *, download_confirmed: bool = False) -> None:
        """Activate the model named or stored at `source`, downloading its weights if needed.

        `download_confirmed` skips the prompt, for controls that display the download size.
        """
        try:
            model = find_model(source)
        except (MediaTableError, OSError) as error:
            show_errors(self._window, format_error_with_path(error))
        else:
            self.ensure_weights(model, partial(self._activate_model, model), download_confirmed)

    def _activate_model(self, model: ModelInfo) -> None:
        """Score with `model`, starting with the rows in the viewport."""
        rows = self._view_state.get_rows_from_top()
        self._session.submit(
            lambda service: service.models.activate(model),
            partial(self._session.resume_scoring, rows),
        )

    def download_models(self, names: Sequence[str]) -> None:
        """Download the models `names` in turn, scoring with the best installed one after each."""

        def activate_and_continue() -> None:
            self._session.submit(
                lambda service: service.models.activate_best_installed(),
                partial(self._session.resume_scoring, self._view_state.get_rows_from_top()),
            )
            self.download_models(names[1:])

        if names:
            self._download_weights(find_model(names[0]), None, activate_and_continue)

    def ensure_weights(
        self, model: ModelInfo, on_complete: Callable[[], object], download_confirmed: bool = False
    ) -> None:
        """Call `on_complete` once the weights of `model` exist, if the same library is still open.

        Prompt before a download unless `download_confirmed` is set.
        """
        if not model.download_size:
            on_complete()
            return
        is_confirmed, source_directory = (
            (True, None) if download_confirmed else self._prompt_for_weights_source(model)
        )
        service = self._session.service
        if is_confirmed:
            self._download_weights(
                model, source_directory, lambda: service is self._session.service and on_complete()
            )

    def _download_weights(
        self, model: ModelInfo, source_directory: Path | None, on_complete: Callable[[], object]
    ) -> None:
        """Fetch the weights of `model` from `source_directory` or, with None, their publisher."""

        def download_weights(progress: ProgressCallback) -> None:
            # Imported lazily: only downloads need the network stack.
            from mediatable.sources.web.weights import fetch_weights

            if model.weights:
                fetch = partial(fetch_weights, model.weights, source_directory)
                run_cancellable(fetch, "Connecting", progress)

        if self.download_runner.is_busy:
            self._session.notified.emit("Wait for the download that is under way.")
        else:
            title = f"Getting {model.name}"
            self.download_runner.start(title, download_weights, lambda _: on_complete())

    def _prompt_for_weights_source(self, model: ModelInfo) -> tuple[bool, Path | None]:
        """Prompt for the weights of `model`, and return (is_confirmed, source_directory).

        The directory is None for a download from the publisher.
        """
        message_box = QMessageBox(self._window, textFormat=Qt.TextFormat.PlainText)
        message_box.setWindowTitle("MediaTable")
        message_box.setText(
            f"The model {model.name} needs a download of {format_file_size(model.download_size)} "
            "from Hugging Face, once. It runs on this computer: your pictures are sent nowhere."
        )
        message_box.setDefaultButton(
            download_button := message_box.addButton("Download", Role.AcceptRole)
        )
        copy_button = message_box.addButton("Take It from a Folder…", Role.ActionRole)
        message_box.addButton(QMessageBox.StandardButton.Cancel)
        message_box.exec()
        message_box.deleteLater()
        if message_box.clickedButton() is not copy_button:
            return message_box.clickedButton() is download_button, None
        source_directory = QFileDialog.getExistingDirectory(
            self._window, "Folder with model.safetensors"
        )
        return bool(source_directory), Path(source_directory)

    def train_model(self) -> None:
        """Prompt for the training arguments, train in a subprocess and register the model."""
        if self.training_runner.is_busy:
            self._session.notified.emit("Wait for the training that is under way.")
            return
        if not (arguments := TrainingDialog(self._window, self._session).prompt_for_arguments()):
            return

        def on_success(errors_by_path: dict[Path, str]) -> None:
            text = f"Saved {arguments['output']}. Use it from File > Model."
            self._session.submit(lambda service: service.models.register(arguments["output"]))
            self._session.notified.emit(text)
            if errors_by_path:
                reasons = [f"{path}: {reason}" for path, reason in errors_by_path.items()]
                show_errors(self._window, f"{text} Some pictures were unreadable.", reasons)

        def start_training() -> None:
            self.training_runner.start(
                "Training", partial(train_in_subprocess, arguments), on_success
            )

        recipe = arguments["recipe"]
        self.ensure_weights(
            find_model(recipe), start_training
        ) if recipe in BUILT_IN_MODELS else start_training()
