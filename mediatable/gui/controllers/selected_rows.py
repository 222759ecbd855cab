"""The precondition that the commands on the selection share."""

from mediatable.gui.state.view_state import ViewState
from mediatable.utils.arrays import Ints

NO_SELECTION_MESSAGE = "Select a picture first."


def require_selected_rows(view_state: ViewState) -> Ints:
    """Return the selected rows, and notify the user if there are none."""
    if not len(rows := view_state.selection.get_rows()):
        view_state.session.notified.emit(NO_SELECTION_MESSAGE)
    return rows
