"""The thumbnail zoom that the table and the grid share."""

from typing import ClassVar

from PySide6.QtCore import Qt
from PySide6.QtGui import QWheelEvent

from mediatable.gui.state.image_cache import ImageCache
from mediatable.gui.state.view_state import ViewState
from mediatable.gui.views.picture_list import PictureListView

WHEEL_STEP = 120


class ZoomableListView(PictureListView):
    """A list in which `zoom_level` is an index into the subclass's `THUMBNAIL_SIZES`."""

    THUMBNAIL_SIZES: ClassVar[tuple[int, ...]]
    DEFAULT_ZOOM: ClassVar[int]

    def __init__(self, view_state: ViewState, image_cache: ImageCache, zoom_level: int) -> None:
        super().__init__(view_state, image_cache)
        self._wheel_delta = 0
        self._set_zoom_level(zoom_level)

    def _set_zoom_level(self, zoom_level: int) -> None:
        self.zoom_level = min(max(zoom_level, 0), len(self.THUMBNAIL_SIZES) - 1)

    def zoom(self, steps: int) -> None:
        """Change the zoom level by `steps`, or reset it to the default if `steps` is 0."""
        top_index = self.view_state.top_index
        self._set_zoom_level(self.zoom_level + steps if steps else self.DEFAULT_ZOOM)
        self.update_layout()
        self.scroll_to(top_index)

    def wheelEvent(self, event: QWheelEvent) -> None:
        if not event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            super().wheelEvent(event)
            return
        # A touchpad sends fractions of a step.
        self._wheel_delta += event.angleDelta().y()
        if abs(self._wheel_delta) >= WHEEL_STEP:
            self.zoom(1 if self._wheel_delta > 0 else -1)
            self._wheel_delta = 0
