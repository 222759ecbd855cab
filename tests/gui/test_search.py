import shutil

import numpy as np
import psutil
import pytest
from PIL import Image
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QMessageBox, QProgressDialog

import mediatable
from mediatable.concepts.weights import MOBILENET
from mediatable.gui.dialogs.training import TrainingDialog
from mediatable.library.entities.buckets import get_buckets
from mediatable.library.entities.models import get_known_models
from tests.gui.conftest import LEFT_BUTTON
from tests.support import SAMPLE_COUNT, SAMPLES, write_class_directories
from tests.support.documents import draw_slide


@pytest.fixture
def suggestion_driver(open_window, tmp_path):
    with mediatable.Library(tmp_path / "striped.mtlib") as library:
        library.add(write_class_directories(tmp_path / "striped", 12, seed=0))
        library.add_to_bucket("down", library.find("folder:down")[:3])
    driver = open_window(library.path)
    driver.view_state.set_query(scope=get_buckets(driver.session.table)[0].key)
    driver.wait_until(lambda: driver.window.suggestion_panel.rows)
    driver.wait_until_idle()
    return driver


def get_column_titles(driver):
    return [(column.title, column.model_name) for column in driver.views.table.header.columns]


def test_keys_and_clicks_label_the_displayed_suggestion(suggestion_driver):
    panel, bucket = suggestion_driver.window.suggestion_panel, suggestion_driver.view_state.bucket
    assert ("down", "instant") in get_column_titles(suggestion_driver) and len(
        suggestion_driver.view_state.order
    ) == 3
    first_row, second_row = panel.rows[:2]
    assert b"down" in suggestion_driver.session.table.get_path(first_row)
    suggestion_driver.press_keys("Y", "N")
    table = suggestion_driver.session.table
    assert table[bucket.key][first_row] and np.flatnonzero(table[bucket.rejected_key]).tolist() == [
        second_row
    ]
    assert not {first_row, second_row} & {*panel.rows}
    suggestion_driver.press_keys("Ctrl+Z")
    suggestion_driver.wait_until(lambda: second_row in panel.rows)
    third_row = panel.rows[2]
    suggestion_driver.wait_until_idle()
    QTest.mouseClick(panel, LEFT_BUTTON, pos=panel.get_tile_rect(2).bottomLeft() + QPoint(10, -8))
    suggestion_driver.wait_until(lambda: suggestion_driver.session.table[bucket.key][third_row])
    suggestion_driver.wait_until_idle()
    buckets, point = suggestion_driver.get_buckets(), panel.get_tile_rect(0).bottomLeft()
    QTest.mouseDClick(panel, LEFT_BUTTON, pos=point + QPoint(10, -8))
    QTest.mouseClick(panel, Qt.MouseButton.RightButton, pos=point + QPoint(10, -8))
    suggestion_driver.wait_until_idle()
    assert suggestion_driver.get_buckets() == buckets


def test_trained_model_adds_score_columns(
    suggestion_driver, dialog_responses, tmp_path, monkeypatch
):
    monkeypatch.setattr(TrainingDialog, "exec", lambda _: 1)
    dialog_responses.append(tmp_path / "mine.npz")
    suggestion_driver.window.model_controller.train_model()
    suggestion_driver.wait_until(
        lambda: len(get_known_models(suggestion_driver.session.table)) == 2
    )
    suggestion_driver.window.model_controller.use_model(tmp_path / "mine.npz")
    suggestion_driver.view_state.set_query(scope="")
    suggestion_driver.wait_until_idle()
    suggestion_driver.view_state.sort_by("down")
    suggestion_driver.wait_until_idle()
    assert ("Down", "mine") in get_column_titles(suggestion_driver)
    assert all(
        b"down" in path
        for path in suggestion_driver.session.table.get_paths(
            suggestion_driver.view_state.order[:3]
        )
    )


@pytest.mark.parametrize("is_cancelled", [False, True])
def test_training_dialog_prompts_for_background_directory(
    driver, dialog_responses, tmp_path, monkeypatch, is_cancelled
):
    monkeypatch.setattr(TrainingDialog, "exec", lambda _: 1)
    dialog = TrainingDialog(driver.window, driver.session)
    dialog.background_selector.setCurrentIndex(1)
    dialog_responses.extend([""] if is_cancelled else [tmp_path, tmp_path / "mine.npz"])
    arguments = dialog.prompt_for_arguments()
    assert arguments is None if is_cancelled else arguments["background"] == str(tmp_path)


def test_similarity_search_by_selection_and_by_file(driver, tmp_path):
    driver.click_item(driver.get_names().index("coffee"))
    driver.press_keys("M")
    assert driver.get_names()[0] == "coffee" and driver.view_state.sort.by == "likeness"
    driver.window.preview.dropped.emit(shutil.copy(SAMPLES / "cat.jpg", tmp_path))
    driver.wait_until_idle()
    assert driver.get_names()[0] == "cat" and len(driver.get_names()) == SAMPLE_COUNT


def test_each_duplicate_group_starts_a_grid_line(driver, tmp_path):
    driver.drop_paths(
        *(shutil.copy(SAMPLES / f"{name}.jpg", tmp_path) for name in ("cat", "coffee"))
    )
    driver.view_state.sort_by("dog")
    driver.wait_until_idle()
    driver.press_keys("D")
    driver.wait_until_idle()
    assert driver.get_names() == ["cat", "cat", "coffee", "coffee"]
    assert [driver.views.grid.get_line_number(view_index) for view_index in range(4)] == [
        0,
        0,
        1,
        1,
    ]
    driver.click_item(1)
    driver.press_keys("Down")
    assert driver.view_state.selection.current_index == 3
    driver.view_state.set_query(scope="")
    assert driver.view_state.sort.by == "dog"


def test_grid_captions_show_the_kind_of_each_duplicate_group(driver, tmp_path):
    for name, taken in (("burst-1", "10:00:00"), ("burst-2", "10:00:01")):
        exif = Image.Exif()
        exif[0x0110], exif.get_ifd(0x8769)[0x9003] = "Camera", f"2024:05:01 {taken}"
        draw_slide(np.random.default_rng(0)).save(tmp_path / f"{name}.jpg", exif=exif)
    driver.drop_paths(*tmp_path.glob("burst-*"), shutil.copy(SAMPLES / "cat.jpg", tmp_path))
    driver.wait_until_idle()
    for keys, expected in (
        ("D", ["Identical"] * 2),
        ("Shift+D", ["Identical"] * 2 + ["Similar"] * 2),
    ):
        driver.press_keys(keys)
        driver.wait_until_idle()
        rows = driver.view_state.order.tolist()
        assert [driver.views.grid.get_comparison_captions(row)[-1] for row in rows] == expected


def test_the_map_plots_every_picture(driver):
    driver.press_keys("Shift+P")
    driver.wait_until_idle()
    assert (driver.views.mode, driver.views.scatter.x_selector.field.name) == (
        "scatter",
        "map.x",
    )
    assert not np.isnan(driver.session.table["map/x"]).any()


def test_sharpen_button_downloads_weights_and_rescores(driver, hub, require_weights, monkeypatch):
    empty_weights_directory = str(MOBILENET.directory.parent)
    require_weights("sharp")
    hub.files = {file.name: file.read_bytes() for file in MOBILENET.directory.iterdir()}
    monkeypatch.setenv("MEDIATABLE_WEIGHTS", empty_weights_directory)
    assert "15 MB" in driver.window.status_bar.sharpen_button.text() and not hub.requests
    driver.window.status_bar.sharpen_button.click()
    driver.wait_until(lambda: ("Cat", "sharp") in get_column_titles(driver))
    driver.view_state.set_query(query="sharp.cat > 0.9 and instant.cat > 0")
    driver.wait_until(lambda: driver.get_names() == ["cat"])
    assert len(hub.requests) == 1


def test_a_failed_or_declined_download_changes_nothing(driver, hub, monkeypatch):
    driver.window.status_bar.sharpen_button.click()
    driver.wait_until(driver.get_messages)
    assert "was not downloaded" in driver.get_messages()[0] and (
        "Cat",
        "instant",
    ) in get_column_titles(driver)
    prompts = []
    monkeypatch.setattr(QMessageBox, "exec", lambda message_box: prompts.append(message_box.text()))
    driver.window.search_controller.search_by_text("a cat")
    assert "607 MB" in prompts[0] and len(hub.requests) == 1


def test_text_search_adds_a_score_column(require_weights, open_window, library_file):
    require_weights("clip")
    driver = open_window(library_file)
    driver.press_keys("Ctrl+T")
    driver.type_text("a cup of <b>coffee")
    driver.press_keys("Return")
    driver.wait_until(lambda: driver.get_names()[0] == "coffee")
    assert {("“a cup of <b>coffee”", "clip"), ("Cat", "instant")} <= {*get_column_titles(driver)}


def test_text_search_filters_and_reports_no_good_match(require_weights, open_window, library_file):
    require_weights("clip")
    driver, notices = open_window(library_file), []
    window = driver.window
    window.session.notified.connect(notices.append)
    window.top_bar.matches_only_box.click()
    window.search_controller.search_by_text("a giraffe")
    driver.wait_until(lambda: "Nothing matches “a giraffe” well." in notices)
    window.search_controller.search_by_text("a cat")
    driver.wait_until(lambda: driver.get_names() == ["cat"])
    assert window.view_state.query == '"search.a cat" >= 0.2'
    assert "Nothing matches “a cat” well." not in notices
    window.top_bar.matches_only_box.click()
    driver.wait_until(lambda: len(driver.get_names()) == SAMPLE_COUNT)


def test_cancelled_training_leaves_no_model_and_no_process(
    suggestion_driver, dialog_responses, tmp_path, monkeypatch
):
    monkeypatch.setattr(TrainingDialog, "exec", lambda _: 1)
    dialog_responses.append(tmp_path / "mine.npz")
    suggestion_driver.window.model_controller.train_model()
    suggestion_driver.wait_until(lambda: len(psutil.Process().children()) == 2)
    suggestion_driver.window.findChildren(QProgressDialog)[-1].canceled.emit()
    suggestion_driver.wait_until_idle()
    assert len(psutil.Process().children()) == 1
    assert not (tmp_path / "mine.npz").exists() and not suggestion_driver.get_messages()
