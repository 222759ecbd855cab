import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

import mediatable
from mediatable.gui.views.viewport import Viewport
from tests.support import write_class_directories


@pytest.fixture
def striped_driver(open_window, tmp_path):
    with mediatable.Library(tmp_path / "stripes.mtlib") as library:
        library.add(write_class_directories(tmp_path / "stripes", 12, seed=0))
    driver = open_window(library.path)
    driver.views.discover.count_box.setValue(3)
    return driver


def get_clusters(driver):
    return [item.cluster for item in driver.views.discover.cluster_list.cluster_items]


def rename_current_cluster(driver, name):
    driver.press_keys("F2")
    driver.type_text(name)
    driver.press_keys("Return")
    driver.wait_until(driver.views.discover.cluster_list.hasFocus)
    driver.wait_until_idle()


def test_rename_file_and_undo_cluster(striped_driver):
    driver, cluster_list = striped_driver, striped_driver.views.discover.cluster_list
    driver.press_keys("K")
    driver.wait_until(lambda: not driver.window.image_cache.is_busy)
    first, second, third = get_clusters(driver)
    rename_current_cluster(driver, "  ")
    assert cluster_list.current_cluster.name == first.name
    rename_current_cluster(driver, "big <b>stripes")
    assert driver.views.mode == "discover"
    driver.press_keys("B")
    assert driver.get_buckets() == {"big <b>stripes": driver.get_names(first.rows)}
    predicted_rows = np.flatnonzero(driver.session.service.queries.evaluate("is:predicted"))
    assert set(first.rows) - set(predicted_rows) == set(cluster_list.get_strip_rows(first))
    driver.view_state.set_query(scope="is:uncategorized")
    driver.wait_until_idle()
    assert [cluster.name for cluster in get_clusters(driver)] == [second.name, third.name]
    assert cluster_list.current_cluster.number == 2
    driver.press_keys("Ctrl+Z")
    assert driver.get_buckets() == {} and get_clusters(driver)[0].name == "big <b>stripes"


def test_show_cluster_alone_and_return(striped_driver):
    driver, query = striped_driver, "folder:down or folder:across"
    driver.press_keys("K")
    driver.view_state.set_query(query=query)
    driver.wait_until_idle()
    _, second = get_clusters(driver)
    driver.press_keys("Down", "Return")
    assert driver.views.mode == "grid" and driver.view_state.order.tolist() == second.rows.tolist()
    driver.press_keys("K")
    assert driver.view_state.query == query and len(get_clusters(driver)) == 2
    assert driver.views.discover.cluster_list.current_cluster.number == second.number


@pytest.mark.parametrize(("is_renamed", "expected_count"), [(False, 36), (True, 24)])
def test_wider_results_are_clustered_again_unless_renamed(
    striped_driver, is_renamed, expected_count
):
    driver = striped_driver
    driver.view_state.set_query(query="not folder:down")
    driver.wait_until_idle()
    driver.press_keys("K")
    if is_renamed:
        rename_current_cluster(driver, "mine")
    driver.press_keys("G", "Ctrl+Shift+F")
    driver.press_keys("K")
    assert sum(len(cluster.rows) for cluster in get_clusters(driver)) == expected_count
    assert ("Not clustered: 12." in driver.views.discover.summary_label.text()) == is_renamed


def test_categorize_button_offers_cluster_names(striped_driver, monkeypatch):
    offered_names = []
    monkeypatch.setattr(
        "mediatable.gui.controllers.categories.prompt_for_lines",
        lambda *arguments: offered_names.extend(arguments[-1]),
    )
    striped_driver.press_keys("K")
    QTest.mouseClick(striped_driver.views.discover.categorize_button, Qt.MouseButton.LeftButton)
    assert offered_names == [cluster.name for cluster in get_clusters(striped_driver)] != []


def test_map_gains_cluster_names_zooms_and_isolates_selection(striped_driver):
    driver, plot = striped_driver, striped_driver.views.scatter.plot
    driver.press_keys("Shift+P")
    names = {record["name"] for record in driver.session.table.records["clusters"]}
    assert plot.annotations.thumbnails and set() < {n for n, _ in plot.annotations.names} <= names
    driver.press_keys("+", "Shift+Left")
    assert plot.viewport.extent < 1 and plot.viewport.left < plot.viewport.bottom
    driver.press_keys("0")
    assert plot.viewport == Viewport()
    for rows in ([3, 17, 30], [17]):
        driver.view_state.selection.select(np.isin(np.arange(36), rows))
        driver.press_keys("I")
        assert driver.views.mode == "grid" and driver.view_state.order.tolist() == rows
