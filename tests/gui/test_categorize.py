import time
from unittest.mock import patch

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QProgressDialog

import mediatable
from mediatable.gui.controllers.categories import ABORTED_REVIEW_MESSAGE, STALE_PREDICTIONS_MESSAGE
from mediatable.gui.dialogs.file_rest import FileRestDialog
from mediatable.gui.panels.preview_details import ScoreLine
from mediatable.gui.widgets.row_summary import get_chips
from mediatable.library.entities.buckets import find_bucket
from tests.support import write_class_directories

CLASSES = ["across", "down", "slanted"]


@pytest.fixture
def stripes_path(tmp_path):
    """A library of 12 pictures in each of `CLASSES`, of which 2 are filed."""
    with mediatable.Library(tmp_path / "stripes.mtlib") as library:
        library.add(write_class_directories(tmp_path / "stripes", 12, seed=0))
        for name in CLASSES:
            library.add_to_bucket(name, library.find(f"folder:{name}")[:2])
    return library.path


@pytest.fixture
def reviewer(open_window, stripes_path, monkeypatch):
    """The driver of a window that shows the first page of a review."""
    monkeypatch.setattr("mediatable.gui.dialogs.common.FormDialog.exec", lambda _: True)
    driver = open_window(stripes_path)
    driver.press_keys("Ctrl+G")
    wait_until_painted(driver, driver.views.review)
    return driver


def wait_until_painted(driver, view):
    driver.wait_until_idle()
    driver.wait_until(lambda: len(view.tile_page.painted_images) == len(view.tile_page.tiles) > 0)


def get_row_buckets(driver, row):
    return [
        name for name, _ in get_chips(driver.session.table, driver.view_state.order * 0 + row)[0]
    ]


def test_file_the_rest_and_confirm(reviewer, monkeypatch):
    reviewer.press_keys("T")
    titles = [column.title for column in reviewer.views.table.header.columns]
    assert {"Predicted", "Confidence"} <= set(titles)
    monkeypatch.setattr(FileRestDialog, "prompt_for_confidence", lambda _: 0)
    reviewer.press_keys("Ctrl+Shift+G")
    assert [len(members) for members in reviewer.get_buckets().values()] == [12, 12, 12]
    reviewer.view_state.set_query(query="is:predicted")
    reviewer.wait_until_idle()
    chips = get_chips(reviewer.session.table, reviewer.view_state.order)
    assert len(chips) == 30 and all(name.startswith("? ") for ((name, _),) in chips)
    reviewer.click_item(0)
    reviewer.press_keys("Shift+C")
    assert len(reviewer.get_names()) == 29


def test_a_page_is_saved_as_shown_and_undo_asks_again(reviewer):
    view = reviewer.views.review
    shown = view.get_names()
    first, second, third, fourth, *_ = shown
    other = next(name for name in CLASSES if name != shown[first])
    reviewer.press_keys(str(CLASSES.index(other) + 1))
    assert get_row_buckets(reviewer, first) == [other]
    reviewer.press_keys("Right", "N", "Right", "Del")
    assert list(view.get_names()) == [row for row in shown if row != third]
    QTest.mouseClick(
        view.tile_page, Qt.MouseButton.LeftButton, pos=view.tile_page.get_tile_rect(2).center()
    )
    clicked = view.page.names[view.page.rows == fourth][0, 1]
    reviewer.press_keys("Return")
    expected = shown | {first: other, second: "", third: "", fourth: clicked}
    assert {row: "".join(get_row_buckets(reviewer, row)) for row in shown} == expected
    assert not view.get_names().keys() & shown.keys()
    reviewer.press_keys("Ctrl+Z")
    assert get_row_buckets(reviewer, list(shown)[-1]) == []
    assert view.page.remaining_count == 27


def test_a_page_that_was_not_painted_cannot_be_confirmed(reviewer):
    view = reviewer.views.review
    count = len(view.get_names())
    view.confirm_page()
    view.confirm_page()
    reviewer.wait_until_idle()
    assert view.page.remaining_count == 30 - count


def test_keys_do_not_answer_for_an_unpainted_tile(reviewer):
    tile_page, buckets = reviewer.views.review.tile_page, reviewer.get_buckets()
    row = tile_page.current_tile.row
    for key in (Qt.Key.Key_1, Qt.Key.Key_N, Qt.Key.Key_Space):
        tile_page.painted_images.clear()
        QTest.keyClick(tile_page, key)
    reviewer.wait_until_idle()
    assert reviewer.get_buckets() == buckets
    assert not reviewer.views.review.review.get_answers(reviewer.session.table, np.array([row]))


def test_the_current_tile_survives_the_removal_of_an_earlier_one(reviewer):
    tile_page = reviewer.views.review.tile_page
    first, second, *_ = (tile.row for tile in tile_page.tiles)
    reviewer.press_keys("Right")
    reviewer.session.submit(lambda service: service.pictures.set_hidden(np.array([first]), True))
    reviewer.wait_until_idle()
    assert tile_page.tiles[0].row == tile_page.current_tile.row == second


def test_preview_omits_the_stale_prediction_during_a_review(reviewer):
    row = reviewer.views.review.tile_page.current_tile.row

    def get_predictions():
        lines = (line for _, line in reviewer.window.preview.compute_layout(row).lines)
        return [line for line in lines if isinstance(line, ScoreLine) and line.concept is None]

    assert not get_predictions()
    reviewer.press_keys("Right", "N", "G")
    reviewer.wait_until(get_predictions)
    assert get_predictions()[0].score == reviewer.session.service.table["confidence"][row]


def cancel_task(driver, method_name, shortcut):
    """Press `shortcut`, and cancel its task in the category service's `method_name`."""

    def report_progress_forever(*arguments):
        while True:
            arguments[-1]("Categorizing", 0, 0)
            time.sleep(0.01)

    with patch.object(driver.session.service.categories, method_name, report_progress_forever):
        QTest.keySequence(driver.window.focusWidget(), QKeySequence(shortcut))
        driver.wait_until(lambda: driver.window.category_controller.review_runner.is_busy)
        driver.window.findChildren(QProgressDialog)[-1].canceled.emit()
        driver.wait_until_idle()
    driver.session.poll()


def test_predictions_stay_stale_if_their_update_is_cancelled(reviewer):
    notifications = []
    reviewer.session.notified.connect(notifications.append)
    reviewer.press_keys("N")
    cancel_task(reviewer, "predict", "G")
    assert reviewer.window.preview.is_prediction_stale
    assert notifications[-1] == STALE_PREDICTIONS_MESSAGE
    reviewer.press_keys("Q")
    reviewer.press_keys("G")
    reviewer.wait_until(lambda: not reviewer.window.preview.is_prediction_stale)


def test_predictions_return_after_a_review_without_answers(reviewer):
    reviewer.press_keys("G")
    reviewer.wait_until(lambda: not reviewer.window.preview.is_prediction_stale)
    assert not reviewer.window.category_controller.is_prediction_stale


def test_a_cancelled_review_says_how_to_start_it(reviewer):
    reviewer.press_keys("G")
    cancel_task(reviewer, "start_review", "Q")
    assert reviewer.views.review.tile_page._message == ABORTED_REVIEW_MESSAGE


def test_classes_without_a_bucket_have_keys_before_the_first_answer(open_window, stripes_path):
    driver = open_window(stripes_path)
    categories, view = driver.session.service.categories, driver.views.review
    review = categories.start_review(CLASSES, driver.view_state.order)
    categories.predict(review)
    bucket = find_bucket(driver.session.table, "slanted")
    driver.session.submit(lambda service: service.buckets.delete(bucket))
    driver.wait_until_idle()
    # A class without examples needs a text model, so the review is prepared while it has some.
    with patch.object(categories, "start_review", return_value=review):
        driver.press_keys("Q")
        driver.wait_until(lambda: "slanted" in driver.get_buckets())
    assert find_bucket(driver.session.table, "slanted").shortcut == 3
    assert view.get_class_names() == CLASSES


def test_the_selection_is_the_current_tile_even_if_answers_leave_the_scope(reviewer):
    view = reviewer.views.review
    reviewer.view_state.set_query(scope="is:uncategorized")
    wait_until_painted(reviewer, view)
    reviewer.press_keys("Right")
    assert reviewer.view_state.selection.get_rows().tolist() == [view.tile_page.tiles[1].row]
    reviewer.press_keys("1")
    assert not len(reviewer.view_state.selection.get_rows())


def test_review_does_not_offer_to_refresh_an_order_that_it_does_not_use(reviewer):
    review = reviewer.views.review.review
    reviewer.press_keys("N")
    reviewer.session.submit(lambda service: service.categories.predict(review))
    reviewer.wait_until_idle()
    assert reviewer.view_state.result_set.stale_row_count > 0
    assert reviewer.window.top_bar.refresh_button.isHidden()


def test_a_saved_categorizer_is_a_model(reviewer, dialog_responses, tmp_path):
    dialog_responses.append(tmp_path / "stripes.npz")
    reviewer.trigger_menu_action("Bucket", "Save the Categorizer…")
    (result,) = mediatable.score(
        next((tmp_path / "stripes/down").iterdir()), tmp_path / "stripes.npz"
    )
    assert max(result.scores, key=result.scores.get) == "down"


@pytest.fixture
def auditor(open_window, stripes_path):
    """The driver of a window that audits two pictures of "down" that are filed in "across"."""
    with mediatable.Library(stripes_path) as library:
        library.import_folder_names()
        library.add_to_bucket("across", library.find("folder:down")[3:5], move=True)
    driver = open_window(stripes_path)
    driver.press_keys("A")
    wait_until_painted(driver, driver.views.audit)
    return driver


def test_audit_suggests_a_renamed_bucket_by_its_new_name(auditor):
    bucket = find_bucket(auditor.session.table, "down")
    auditor.session.submit(lambda service: service.buckets.rename(bucket, "upright"))
    wait_until_painted(auditor, auditor.views.audit)
    auditor.press_keys("Y")
    assert set(auditor.get_buckets()) == {"across", "upright", "slanted"}


def test_audit_selects_a_tile_by_click_and_not_by_hover(auditor):
    tile_page = auditor.views.audit.tile_page
    QTest.mouseClick(tile_page, Qt.MouseButton.LeftButton, pos=tile_page.get_tile_rect(1).center())
    QTest.mouseMove(tile_page, tile_page.get_tile_rect(0).center())
    auditor.wait_until_idle()
    assert tile_page.current_index == 1


def test_audit_refit_does_not_replace_the_current_tile(auditor):
    view, audit = auditor.views.audit, auditor.session.service.audit
    tile, suspects = view.tile_page.current_tile, audit.find_suspects((), auditor.view_state.order)
    suspects.is_doubtful[:] = False
    with patch.object(audit, "find_suspects", return_value=suspects):
        view.audit_runner.request()
        auditor.wait_until_idle()
    assert view.tile_page.tiles == [tile]


def test_audit_accepts_or_keeps_with_one_key(auditor):
    driver, view = auditor, auditor.views.audit
    wrong_rows = np.flatnonzero(driver.session.service.queries.evaluate("folder:down"))[3:5]
    first, second, *_ = view.suggestions
    assert {first, second} == set(wrong_rows) and view.suggestions[first] == "down"
    driver.press_keys("Y")
    wait_until_painted(driver, view)
    driver.press_keys("N")
    assert (get_row_buckets(driver, first), get_row_buckets(driver, second)) == (
        ["down"],
        ["across"],
    )
    assert not {first, second} & view.suggestions.keys()
    driver.press_keys("Ctrl+Z")
    assert second in view.suggestions


def test_categorizing_prepares_the_review_once(open_window, stripes_path, monkeypatch):
    monkeypatch.setattr("mediatable.gui.dialogs.common.FormDialog.exec", lambda _: True)
    driver = open_window(stripes_path)
    categories = driver.session.service.categories
    with patch.object(categories, "start_review", wraps=categories.start_review) as start_review:
        driver.press_keys("Ctrl+G")
        wait_until_painted(driver, driver.views.review)
    assert start_review.call_count == 1
