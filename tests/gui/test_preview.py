import os
from contextlib import closing
from itertools import groupby

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

import mediatable
from mediatable.concepts.hyperparameters import apply_settings
from mediatable.concepts.recipes import create_recipe
from mediatable.concepts.registry import RECIPE_DESCRIPTIONS
from mediatable.gui.dialogs.training import TrainingDialog
from mediatable.gui.panels.preview_details import ChipLine, ScoreLine, TextLine, get_class_lines
from mediatable.library.service import LibraryService
from mediatable.scoring.messages import FILE_CHANGED_MESSAGE
from mediatable.utils.formatting import parse_settings
from tests.support import SAMPLES


def select_picture(driver, name):
    driver.view_state.selection.set_current_index(driver.get_names().index(name))
    driver.wait_until_idle()
    driver.wait_until(lambda: not driver.window.image_cache.is_busy)


def get_layout(driver):
    return driver.window.preview.compute_layout(driver.view_state.selection.current_row)


def get_concept_rects(driver):
    lines = get_layout(driver).lines
    return {line.concept: rect for rect, line in lines if isinstance(line, ScoreLine)}


def click_concept(driver, concept):
    position = get_concept_rects(driver)[concept].center()
    QTest.mouseClick(driver.window.preview, Qt.MouseButton.LeftButton, pos=position)
    driver.wait_until_idle()


def grab_picture(driver):
    return driver.window.preview.grab(get_layout(driver).picture_rect).toImage()


def test_click_toggles_heat_map_of_concept(driver):
    select_picture(driver, "cat")
    plain_picture = grab_picture(driver)
    click_concept(driver, "cat")
    expected = mediatable.explain(SAMPLES / "cat.jpg", "cat")
    heat_map = driver.window.preview.heat_map_state.result
    assert np.array_equal(heat_map.contributions, expected.contributions)
    assert grab_picture(driver) != plain_picture
    click_concept(driver, "cat")
    assert grab_picture(driver) == plain_picture


def test_keys_reach_every_concept_and_escape_hides_heat_map(driver):
    select_picture(driver, "cat")
    state, (best, second, *_) = driver.window.preview.heat_map_state, get_concept_rects(driver)
    driver.views.focus_current_view()
    driver.press_keys("J")
    assert state.concept == best
    driver.press_keys("J")
    assert state.concept == second
    driver.press_keys("Esc")
    assert (state.concept, driver.get_selected_names()) == (None, ["cat"])
    driver.press_keys("Shift+J")
    assert state.concept == [*get_concept_rects(driver)][-1]
    (result,) = mediatable.score(SAMPLES / "cat.jpg")
    assert state.result.score == result.values.min()


def test_heat_map_follows_selection_and_never_shows_on_another_picture(driver):
    select_picture(driver, "cat")
    click_concept(driver, "cat")
    state, selection = driver.window.preview.heat_map_state, driver.view_state.selection
    selection.set_current_index(int(not selection.current_index))
    assert state.result is None
    driver.wait_until_idle()
    (result,) = mediatable.score(driver.session.table.get_path(selection.current_row))
    assert state.result.score == result.scores["cat"]


def test_model_without_concept_hides_heat_map(driver, stripes_model):
    select_picture(driver, "cat")
    click_concept(driver, "cat")
    driver.window.model_controller.use_model(stripes_model)
    driver.wait_until_idle()
    state = driver.window.preview.heat_map_state
    assert (state.concept, state.result) == (None, None)


def test_replaced_file_gets_no_heat_map(empty_library, photos, tmp_path):
    empty_library.add(photos / "cat.jpg")
    os.utime(photos / "cat.jpg", (0, 0))
    with (
        closing(LibraryService(tmp_path / "empty.mtlib")) as service,
        pytest.raises(mediatable.MediaTableError, match=FILE_CHANGED_MESSAGE),
    ):
        service.heat_maps.compute(0, "cat")


def test_layout_fills_panel_with_classes_before_concepts_and_metadata(library_file, open_window):
    names = [f"a long bucket name {index}" for index in range(3)]
    with mediatable.Library(library_file) as library:
        for name in names:
            library.add_to_bucket(name, SAMPLES / "cat.jpg")
    driver = open_window(library_file)
    select_picture(driver, "cat")
    preview, (picture_rect, lines) = driver.window.preview, get_layout(driver)
    line_types = [line_type for line_type, _ in groupby(type(line) for _, line in lines)]
    assert line_types == [TextLine, ChipLine, TextLine, ScoreLine, TextLine]
    chips = [name for _, line in lines if isinstance(line, ChipLine) for name, _ in line.chips]
    assert chips == names
    assert picture_rect.width() > 0.9 * preview.width()
    last_rect, _ = lines[-1]
    assert 0 < preview.height() - last_rect.bottom() <= last_rect.height()


def test_class_lines_show_prediction_and_then_stars(library_file, qapp):
    with mediatable.Library(library_file) as library:
        library.add_to_bucket("cats", SAMPLES / "cat.jpg")
        library.add_to_bucket("drinks", SAMPLES / "coffee.jpg")
        library.rate(3, SAMPLES / "stream.jpg")
        library.categorize(["cats", "drinks"])
    with closing(LibraryService(library_file)) as service:
        table = service.table
    row = [*table.texts["name"].take(np.arange(table.row_count))].index(b"stream.jpg")
    prediction, stars = get_class_lines(table, row, qapp.font(), 200)
    expected_name = table.texts["predicted"][row].decode() or "none of these"
    assert prediction[:2] == (f"Predicted: {expected_name}", table["confidence"][row])
    assert stars == TextLine("★★★")


def test_training_dialog_offers_only_what_recipe_has(driver):
    dialog = TrainingDialog(driver.window, driver.session)
    for index, name in enumerate(RECIPE_DESCRIPTIONS):
        dialog.vocabulary_selector.setCurrentIndex(1)
        dialog.recipe_selector.setCurrentIndex(index)
        has_vocabulary = hasattr(create_recipe(name), "channels")
        assert dialog.vocabulary_selector.isVisibleTo(dialog) == has_vocabulary
        assert dialog.vocabulary_selector.currentIndex() == has_vocabulary
        example = dialog.settings_edit.placeholderText().removeprefix("such as ")
        apply_settings(create_recipe(name), parse_settings(example))


def test_layout_spans_the_panel_whatever_the_size_of_the_picture(driver):
    preview = driver.window.preview
    for name in ("cat", "dogs"):
        select_picture(driver, name)
        picture_rect, lines = get_layout(driver)
        rects = [picture_rect, *(rect for rect, _ in lines)]
        assert {2 * rect.left() + rect.width() for rect in rects} == {preview.width()}
        assert all(map(preview.rect().contains, rects))
