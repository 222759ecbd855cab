"""The actions that `large_library` times, in order. Each leaves the state that the next needs."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest

from mediatable.gui.main_window import MainWindow
from mediatable.gui.panels.facet_list import FacetList
from mediatable.gui.state.task_runner import TaskRunner
from mediatable.library.entities.buckets import find_bucket
from mediatable.library.query.sorting import SHUFFLE, Sort

QUERY = "dog > 0.3 and not bucket:pets and date >= 2010"
NEWEST_FIRST = Sort(reverse=True)
"""Shows the rows that an import adds, which have files to make thumbnails of."""
FILED_ROW_COUNT = 100_000


class Action(NamedTuple):
    label: str
    run: Callable[[], object]
    is_done: Callable[[], object] = lambda: True


def iterate_actions(window: MainWindow) -> Iterator[Action]:
    """Yield each action once the previous one is done."""
    yield from _iterate_sorts(window)
    yield from _iterate_filters(window)
    yield from _iterate_browsing(window)
    yield from _iterate_lasso(window)
    yield from _iterate_edits(window)
    yield from _iterate_culling(window)
    yield from _iterate_searches(window)


def make_refresh_action(window: MainWindow, label: str, run: Callable[[], object]) -> Action:
    """Return an action that is done when the result set for its query is published."""
    view_state, signals = window.view_state, list[bool]()

    def run_and_record() -> None:
        view_state.results_changed.connect(record)
        run()

    def record(is_new_query: bool) -> None:
        if is_new_query:
            signals.append(is_new_query)
            view_state.results_changed.disconnect(record)

    return Action(label, run_and_record, lambda: signals)


def _make_query_action(window: MainWindow, label: str, **arguments: Any) -> Action:
    return make_refresh_action(window, label, partial(window.view_state.set_query, **arguments))


def _iterate_sorts(window: MainWindow) -> Iterator[Action]:
    yield Action("show the table", partial(window.views.set_mode, "table"))
    yield _make_query_action(window, "sort by a score", sort=Sort("dog"))
    yield _make_query_action(window, "first sort by name", sort=Sort("name"))
    yield _make_query_action(window, "shuffle", sort=Sort(SHUFFLE))
    yield Action("show the grid", partial(window.views.set_mode, "grid"))
    yield _make_query_action(window, "sort by date, with headings", sort=Sort("date"))
    yield _make_query_action(window, "sort by folder, with headings", sort=Sort("folder"))
    yield _make_query_action(window, "sort by order added", sort=NEWEST_FIRST)


def _iterate_filters(window: MainWindow) -> Iterator[Action]:
    yield _make_query_action(window, "filter by scores, bucket and date", query=QUERY)
    yield _make_query_action(window, "filter by a word", query="harbour")
    yield _make_query_action(window, "filter by part of a name", query="img_0012")
    yield _make_query_action(window, "clear the filter", query="")
    bucket_key = find_bucket(window.session.table, "vehicles").key
    yield _make_query_action(window, "open a bucket", scope=bucket_key)
    yield _make_query_action(window, "show all pictures", scope="")


def _iterate_browsing(window: MainWindow) -> Iterator[Action]:
    def has_counts(facet_list: FacetList) -> bool:
        return len(facet_list.facet_model.nodes) > 1

    def show_tab(index: int) -> None:
        window.browse_panel.tab_bar.setCurrentIndex(index)

    for index, facet_list in reversed(list(enumerate(window.browse_panel.facet_lists))):
        name, press_key = facet_list.facet.title.lower(), partial(QTest.keyClick, facet_list)
        yield Action(f"show the {name}", partial(show_tab, index), partial(has_counts, facet_list))
        select_next = partial(press_key, Qt.Key.Key_Down)
        yield make_refresh_action(window, f"select one of the {name}", select_next)
        yield Action(f"expand one of the {name}", partial(press_key, Qt.Key.Key_Right))
        yield _make_query_action(window, f"show all {name}", query="")


def _iterate_lasso(window: MainWindow) -> Iterator[Action]:
    plot, button = window.views.scatter.plot, Qt.MouseButton.LeftButton
    yield Action(
        "show the scatterplot",
        partial(window.views.set_mode, "scatter"),
        lambda: not plot.render_runner.is_busy,
    )
    points = [
        plot.plot_rect.center()
        + QPoint(int(330 * np.cos(angle)) - 150, int(280 * np.sin(angle)) + 100)
        for angle in np.linspace(0, 2 * np.pi, 60)
    ]
    QTest.mousePress(plot, button, pos=points[0])
    for point in points:
        QTest.mouseMove(plot, point)
    yield Action(
        "lasso",
        partial(QTest.mouseRelease, plot, button, pos=points[-1]),
        lambda: window.view_state.selection.mask.any() and not plot.render_runner.is_busy,
    )
    yield Action("leave the scatterplot", partial(window.views.set_mode, "grid"))


def _iterate_edits(window: MainWindow) -> Iterator[Action]:
    view_state, session, selection = window.view_state, window.session, window.view_state.selection
    yield Action("select all", selection.select_all)
    rows = view_state.order[:FILED_ROW_COUNT]
    mask = np.zeros(len(selection.mask), bool)
    mask[rows] = True
    bucket_key = find_bucket(session.table, "pets").key

    def make_edit_action(label: str, run: Callable[[], object], key: str, is_set: bool) -> Action:
        def is_done() -> bool:
            if session.write_runner.is_busy or session.table[key][rows].all() != is_set:
                return False
            return not view_state.query_runner.is_busy

        return Action(label, run, is_done)

    assign = partial(window.bucket_controller.assign_by_shortcut, 1)
    for label, run, key in (
        ("put 100,000 (or all) in a bucket", assign, bucket_key),
        ("hide 100,000 (or all)", window.bucket_controller.toggle_hidden, "hidden"),
    ):
        yield Action("select 100,000 (or all)", partial(selection.select, mask))
        yield make_edit_action(label, run, key, True)
        yield make_edit_action(f"undo: {label}", session.undo, key, False)
    yield Action("go to the first picture", partial(selection.set_current_index, 0))
    yield Action("open the viewer", partial(window.views.set_mode, "viewer"))
    yield Action("go to the next picture", selection.advance)
    yield Action("leave the viewer", window.views.leave_viewer)
    yield Action("select nothing", selection.clear)


def _make_command_action(window: MainWindow, label: str, run: Callable[[], object]) -> Action:
    """Return an action that is done when every task that it started has finished."""
    runners, pending = window.findChildren(TaskRunner), set[TaskRunner]()

    def run_and_record() -> None:
        run()
        pending.update(runner for runner in runners if runner.is_busy)

    def is_done() -> bool:
        # An import keeps the runners of derived values busy, so each counts only until it is idle.
        pending.difference_update([runner for runner in pending if not runner.is_busy])
        return not (pending or window.view_state.query_runner.is_busy)

    return Action(label, run_and_record, is_done)


def _iterate_culling(window: MainWindow) -> Iterator[Action]:
    view_state, controller = window.view_state, window.culling_controller
    selection, command = view_state.selection, partial(_make_command_action, window)
    yield Action("go to the first picture", partial(selection.set_current_index, 0))
    yield command("rate a picture", partial(controller.rate, 3))
    yield Action("select all", selection.select_all)
    yield command("reject all", controller.toggle_rejected)
    yield command("undo: reject all", window.session.undo)
    yield Action("select nothing", selection.clear)
    yield _make_query_action(window, "sort by rating, with headings", sort=Sort("rating"))
    yield _make_query_action(window, "sort by order added", sort=NEWEST_FIRST)
    yield Action(
        "find and stack the bursts",
        controller.toggle_stacking,
        lambda: len(view_state.result_set.bursts.frames),
    )
    proposed_row = view_state.result_set.bursts.proposed_rows.item(-1)
    view_index = int(np.flatnonzero(view_state.order == proposed_row)[0])
    yield Action("go to a burst", partial(selection.set_current_index, view_index))
    yield command("expand a burst", controller.toggle_expanded)
    yield Action("compare", partial(window.views.set_mode, "compare"))
    yield Action("leave the comparison", window.views.leave_viewer)
    yield command("keep a frame and hide the rest", controller.keep_frames)
    yield command("unstack the bursts", controller.toggle_stacking)


def _iterate_searches(window: MainWindow) -> Iterator[Action]:
    view_state, controller = window.view_state, window.search_controller
    yield _make_query_action(window, "sort by a score", sort=Sort("dog"))
    yield Action("go to the first picture", partial(view_state.selection.set_current_index, 0))
    yield make_refresh_action(window, "more like this", controller.find_similar_to_selection)
    yield Action("select nothing", view_state.selection.clear)
    yield _make_query_action(window, "sort by order added", sort=NEWEST_FIRST)
