"""The first launch's offer of downloads, and the model that a new library gets."""

from mediatable.concepts.weights import MOBILENET
from mediatable.gui.state.settings import Settings
from mediatable.library.entities.models import get_active_model


def get_model_name(driver):
    return get_active_model(driver.session.table).name


def test_offer_names_the_sizes_and_is_made_once(open_window, library_file, hub):
    offer = open_window(library_file).window.download_offer
    offer.show_once(Settings())
    assert offer.isVisible()
    assert {
        box.text().partition(":")[0]: box.isChecked() for box in offer.check_boxes.values()
    } == {
        "sharp (15 MB)": True,
        "clip (607 MB)": True,
        "text (813 MB)": False,
    }
    offer.decline_button.click()
    assert not offer.isVisible() and not hub.requests
    next_offer = open_window(library_file).window.download_offer
    next_offer.show_once(Settings())
    assert not next_offer.isVisible()


def test_accepted_offer_rescores_and_sets_the_model_of_new_libraries(
    driver, hub, require_weights, monkeypatch, tmp_path
):
    empty_weights_directory = str(MOBILENET.directory.parent)
    require_weights("sharp")
    hub.files = {file.name: file.read_bytes() for file in MOBILENET.directory.iterdir()}
    monkeypatch.setenv("MEDIATABLE_WEIGHTS", empty_weights_directory)
    offer = driver.window.download_offer
    offer.show_once(driver.window.settings)
    offer.download_button.click()
    # The mock server lacks the files of clip, whose failure must not undo the first download.
    driver.wait_until(driver.get_messages)
    driver.wait_until_idle()
    assert get_model_name(driver) == "sharp"
    driver.view_state.set_query(query="cat > 0.9 and not is:provisional")
    driver.wait_until(lambda: driver.get_names() == ["cat"])
    driver.window.library_controller.open_library(tmp_path / "new.mtlib", create=True)
    assert get_model_name(driver) == "sharp"


def test_new_library_gets_the_best_model_and_an_existing_one_keeps_its_own(
    require_weights, open_window, library_file, tmp_path
):
    require_weights("clip")
    assert get_model_name(open_window(tmp_path / "new.mtlib")) == "clip"
    assert get_model_name(open_window(library_file)) == "instant"
