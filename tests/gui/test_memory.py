import weakref

from tests.support.generated_library import generate_library


def test_hidden_views_and_panels_release_old_snapshots(open_window, tmp_path):
    generate_library(tmp_path / "generated.mtlib", 600)
    driver, snapshots = open_window(tmp_path / "generated.mtlib"), []
    for view_key in ("T", "G", "P", "V"):
        driver.press_keys(view_key, "F7")
        driver.view_state.selection.set_current_index(0)
        driver.press_keys("H")
        snapshots.append(weakref.ref(driver.session.table))
    driver.press_keys("H")
    assert [snapshot() is None for snapshot in snapshots] == [True] * len(snapshots)
