"""The frame that the review and audit views share: a heading, a page of tiles and its keys."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QPushButton, QWidget

from mediatable.gui.dialogs.bucket_picker import BucketPicker
from mediatable.gui.state.image_cache import ImageCache
from mediatable.gui.state.view_state import ViewState
from mediatable.gui.views.tile_page import TilePage
from mediatable.gui.widgets.controls import BAR_MARGINS, ElidedLabel, create_footer
from mediatable.gui.widgets.drawing import get_scaled_font
from mediatable.gui.widgets.layouts import HORIZONTAL, VERTICAL, set_box_layout
from mediatable.gui.widgets.row_summary import STATE_COLOUR
from mediatable.library.entities.buckets import SHORTCUTS, get_buckets

NONE_TITLE = "none of these"


class QuestionView(QWidget):
    """Adds to `commands` the keys that give the current tile one of `get_class_names`."""

    def __init__(
        self,
        view_state: ViewState,
        image_cache: ImageCache,
        commands: Mapping[int, Callable[[], object]],
        buttons: Sequence[QPushButton],
        hint: str,
    ) -> None:
        super().__init__()
        self._view_state, self._session = view_state, view_state.session
        class_commands: dict[int, Callable[[], object]] = {
            Qt.Key.Key_0 + shortcut: partial(self._assign_by_shortcut, shortcut)
            for shortcut in SHORTCUTS
        }
        class_commands[Qt.Key.Key_B] = self._assign_by_name
        self.tile_page = TilePage(view_state, image_cache, {**class_commands, **commands})
        self.title_label, self.status_label = ElidedLabel(), ElidedLabel()
        self.title_label.setFont(get_scaled_font(self, 1.25, bold=True))
        title_bar = set_box_layout(
            QWidget(),
            HORIZONTAL,
            self.title_label,
            *buttons,
            stretch_widget=self.title_label,
            spacing=6,
        )
        header = set_box_layout(
            QWidget(), VERTICAL, title_bar, self.status_label, spacing=2, margins=BAR_MARGINS
        )
        footer = create_footer(hint)
        set_box_layout(
            self, VERTICAL, header, self.tile_page, footer, stretch_widget=self.tile_page
        )
        self.setFocusProxy(self.tile_page)

    def get_class_names(self) -> Sequence[str]:
        """Return the buckets that a tile can be given."""
        raise NotImplementedError

    def assign_class(self, row: int, name: str) -> None:
        """Give `row` the class `name`."""
        raise NotImplementedError

    def _get_chips(self, names: Sequence[str]) -> list[tuple[str, str]]:
        """Return the chip of each of the classes `names`, without the groups in its name."""
        colours = {bucket.name: bucket.colour for bucket in get_buckets(self._session.table)}
        return [
            (name.rpartition("/")[2] or name or NONE_TITLE, colours.get(name, STATE_COLOUR))
            for name in names
        ]

    def _assign_by_shortcut(self, shortcut: int) -> None:
        names = {bucket.shortcut: bucket.name for bucket in get_buckets(self._session.table)}
        if names.get(shortcut) not in self.get_class_names():
            self._session.notified.emit(f"No class has the key {shortcut}. Press B to type a name.")
        elif tile := self.tile_page.answerable_tile:
            self.assign_class(tile.row, names[shortcut])

    def _assign_by_name(self) -> None:
        if tile := self.tile_page.answerable_tile:
            picker = BucketPicker(
                self, "Choose the class", self.get_class_names(), allows_new=False
            )
            if name := picker.prompt_for_name():
                self.assign_class(tile.row, name)
