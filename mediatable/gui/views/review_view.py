"""The view in which predicted classes are confirmed or corrected, a page at a time."""

from collections.abc import Callable, Mapping, Sequence

from PySide6.QtCore import Qt, Signal

from mediatable.errors import MediaTableError, format_error_with_path
from mediatable.gui.state.image_cache import ImageCache
from mediatable.gui.state.task_runner import CoalescingTaskRunner
from mediatable.gui.state.view_state import ViewState
from mediatable.gui.views.question_view import NONE_TITLE, QuestionView
from mediatable.gui.views.tile_page import Tile
from mediatable.gui.widgets.controls import create_button
from mediatable.library.editing.undo_stack import EditResult
from mediatable.library.service.review import Review, ReviewPage

Key = Qt.Key
RANDOM_PAGE_INTERVAL = 3
HINT = (
    "Enter: confirm the page.    Click: next class.    "
    "1 to 9, or B: that class.    N: none of these.    Del: skip."
)
NO_REVIEW_MESSAGE = (
    "Name some classes, and each picture gets one. Then confirm or correct them here."
)
NO_ESTIMATE_MESSAGE = "A random check will estimate how much of the rest is right."

type RefitResult = tuple[int, ReviewPage | str]
"""The number of the request, and the page or an error message."""


class ReviewView(QuestionView):
    """A page keeps its pictures and their predicted classes until it is confirmed.

    Each correction is saved and refits at once, which updates the estimate.
    """

    categorize_requested = Signal()
    filing_requested = Signal()

    def __init__(self, view_state: ViewState, image_cache: ImageCache) -> None:
        commands: dict[int, Callable[[], object]] = {
            Key.Key_Return: self.confirm_page,
            Key.Key_Enter: self.confirm_page,
            Key.Key_Space: self._assign_next_class,
            Key.Key_N: self._assign_none,
            Key.Key_Delete: self._skip_picture,
            Key.Key_Backspace: self._skip_picture,
        }
        self._review_buttons = [
            create_button("Random Check", lambda: self._request_page(is_random=True)),
            create_button("File the Rest…", lambda: self.filing_requested.emit()),
            create_button("Confirm Page", self.confirm_page),
        ]
        classes_button = create_button("Classes…", lambda: self.categorize_requested.emit())
        super().__init__(
            view_state, image_cache, commands, [classes_button, *self._review_buttons], HINT
        )
        self.review: Review | None = None
        self.page: ReviewPage | None = None
        self._skipped_rows: set[int] = set()
        self._submitted_names: dict[int, str] = {}
        """The answers that are not in the table yet."""
        self._request_count = self._confirmed_count = 0
        self._is_random = False
        self.refit_runner = CoalescingTaskRunner(self._session, self._create_task, self._show_fit)
        self.tile_page.clicked.connect(self._assign_next_class)
        self._session.edited.connect(self._handle_edit)
        self.set_review(None)

    def set_review(self, review: Review | None, message: str = NO_REVIEW_MESSAGE) -> None:
        """Start asking the questions of `review`, or with None show `message`."""
        self.review, self._skipped_rows, self._confirmed_count = review, set(), 0
        for button in self._review_buttons:
            button.setEnabled(review is not None)
        self._request_page(is_random=False)
        if review is None:
            self.title_label.setText("Review")
            self.status_label.clear()
            self.tile_page.set_tiles((), message)

    def get_class_names(self) -> Sequence[str]:
        return list(self.review.names[:-1]) if self.review else []

    def _clear_page(self) -> None:
        self.page, self._request_count = None, self._request_count + 1
        self.tile_page.set_tiles(())

    def _request_page(self, is_random: bool) -> None:
        self._clear_page()
        self._is_random = is_random
        self._refit()

    def _refit(self) -> None:
        if self.review and not self._submitted_names:
            self.refit_runner.request()

    def _create_task(self) -> Callable[[], RefitResult]:
        review, number = self.review, self._request_count
        arguments = self.tile_page.capacity, self._is_random, frozenset(self._skipped_rows)
        is_current = not self._submitted_names

        def refit() -> RefitResult:
            try:
                return (number, review.get_page(*arguments)) if review and is_current else (-1, "")
            except MediaTableError as error:
                return number, format_error_with_path(error)

        return refit

    def _show_fit(self, result: RefitResult) -> None:
        number, page = result
        if number != self._request_count:
            return
        if isinstance(page, str):
            self.set_review(None, page)
            return
        estimate = page.estimate or (NO_ESTIMATE_MESSAGE if page.remaining_count else "")
        self.status_label.setText(f"{page.remaining_count:,} without an answer. {estimate}")
        if self.page is None:
            self.page = page
            self.title_label.setText(_format_title(page))
            self._update_tiles()

    def _get_answers(self) -> dict[int, str]:
        """Return the class of each row of the page that has an answer."""
        if not (self.review and self.page):
            return {}
        return self.review.get_answers(self._session.table, self.page.rows) | self._submitted_names

    def get_names(self) -> dict[int, str]:
        """Return the class that is shown for each row of the page."""
        if not self.page:
            return {}
        answers, table = self._get_answers(), self._session.table
        return {
            row: answers.get(row, name)
            for row, name in zip(self.page.rows.tolist(), self.page.names[:, 0], strict=True)
            if not (row in self._skipped_rows or table["hidden"][row] or table["removed"][row])
        }

    def _update_tiles(self) -> None:
        if not (page := self.page):
            return
        names, answers = self.get_names(), self._get_answers()
        confidences = dict(zip(page.rows.tolist(), page.confidences.tolist(), strict=True))
        tiles = [
            Tile(row, [chip], "✓" if row in answers else f"{confidences[row]:.0%}", row in answers)
            for row, chip in zip(names, self._get_chips([*names.values()]), strict=True)
        ]
        message = "Press Enter for the next page." if len(page.rows) else "No question is left."
        self.tile_page.set_tiles(tiles, message)

    def _submit_answers(self, names_by_row: Mapping[int, str]) -> None:
        if not (review := self.review):
            return
        self._submitted_names |= names_by_row
        self._session.submit(lambda _: review.answer(names_by_row))
        self._session.call_after_commands(lambda: self._handle_saved(names_by_row))

    def _handle_saved(self, names_by_row: Mapping[int, str]) -> None:
        for row, name in names_by_row.items():
            if self._submitted_names.get(row) == name:
                del self._submitted_names[row]
        self._update_tiles()
        self._refit()

    def _handle_edit(self, result: EditResult) -> None:
        """Follow an undo or another command. Undoing a page asks its questions again."""
        if self._submitted_names or not self.review:
            return
        if self.page and set(result.rows[:1000].tolist()) <= set(self.page.rows.tolist()):
            self._update_tiles()
            self._refit()
        else:
            self._confirmed_count = max(self._confirmed_count - 1, 0)
            self._request_next_page()

    def _request_next_page(self) -> None:
        self._request_page(is_random=(self._confirmed_count + 1) % RANDOM_PAGE_INTERVAL == 0)

    def assign_class(self, row: int, name: str) -> None:
        self._submit_answers({row: name})
        self._update_tiles()

    def _assign_next_class(self) -> None:
        if self.page and (tile := self.tile_page.answerable_tile):
            (alternatives,) = self.page.names[self.page.rows == tile.row].tolist()
            index = [*alternatives, self.get_names()[tile.row]].index(self.get_names()[tile.row])
            self.assign_class(tile.row, alternatives[(index + 1) % len(alternatives)])

    def _assign_none(self) -> None:
        if tile := self.tile_page.answerable_tile:
            self.assign_class(tile.row, "")

    def _skip_picture(self) -> None:
        if tile := self.tile_page.current_tile:
            self._skipped_rows.add(tile.row)
            self._update_tiles()

    def confirm_page(self) -> None:
        """Save the class shown for each picture, once all have been on screen, and go on."""
        names, painted_images = self.get_names(), self.tile_page.painted_images
        if self.page is None or not names.keys() <= painted_images.keys():
            return
        self._skipped_rows |= {row for row in names if not painted_images[row]}
        if names := {row: name for row, name in names.items() if painted_images[row]}:
            self._submit_answers(names)
        self._confirmed_count += 1
        self._request_next_page()


def _format_title(page: ReviewPage) -> str:
    names = [f"“{name}”" for name in page.class_names if name]
    if not page.class_names:
        return "A random check: is each class right?" if len(page.rows) else "Review"
    if not names:
        return "Are these in none of the classes?"
    if len(page.class_names) == 1:
        return f"Are these all {names[0]}?"
    return f"Is it {names[0]} or {[*names, NONE_TITLE][1]}?"
