import shutil

import numpy as np
import pytest

import mediatable
from mediatable.concepts.registry import find_model
from mediatable.concepts.vocabulary import load_vocabulary
from mediatable.library.entities.clusters import get_clusters
from mediatable.library.entities.models import activate_model
from mediatable.library.similarity.signatures import save_signatures
from mediatable.library.storage.store import Store
from tests.support import SAMPLES, parse_csv, run_command, write_class_directories
from tests.support.generated_library import generate_library


@pytest.fixture
def striped_library(empty_library, tmp_path):
    empty_library.add(write_class_directories(tmp_path / "stripes", 12, seed=0))
    return empty_library


def list_directory_names(pictures):
    """Return the sorted directory names of each cluster of `pictures`."""
    numbers = pictures.columns["cluster"]
    return [sorted({p.path.parent.name for p in pictures[numbers == n]}) for n in set(numbers)]


def generate_named_library(path, names, sizes):
    """Create a library whose `clip` signatures lie around the vocabulary's `names`."""
    vocabulary, rng = load_vocabulary(model := find_model("clip")), np.random.default_rng(0)
    directions = vocabulary.weights[[*map(vocabulary.names.index, names)]]
    directions *= 200 / np.linalg.norm(directions, axis=1, keepdims=True)
    codes = np.repeat(directions, sizes, axis=0) + rng.normal(0, 5, (sum(sizes), 512))
    generate_library(path, len(codes))
    with (store := Store(path)).transaction() as transaction:
        activate_model(transaction, model)
        save_signatures(transaction, path, model, np.arange(len(codes)), codes.astype(np.int8))
    store.close()


@pytest.mark.parametrize("sample_count", [4000, 24])
def test_clusters_separate_classes_without_text_model(striped_library, monkeypatch, sample_count):
    monkeypatch.setattr("mediatable.library.similarity.clusters.SAMPLE_COUNT", sample_count)
    pictures = striped_library.cluster(3)
    assert sorted(list_directory_names(pictures)) == [["across"], ["down"], ["slanted"]]
    assert len(set(pictures.columns["name"])) == 3
    assert set(striped_library.find("cluster = 2").ids) == set(pictures.ids[12:24])


def test_clusters_are_counted_named_and_ordered_by_size(tmp_path):
    names, sizes = ["receipt", "zebra", "waterfall"], [30, 60, 15]
    generate_named_library(tmp_path / "named.mtlib", names, sizes)
    with mediatable.Library(tmp_path / "named.mtlib") as library:
        pictures = library.cluster()
        assert pictures.columns["cluster"].tolist() == [1] * 60 + [2] * 30 + [3] * 15
        assert (pictures.columns["name"] == np.repeat(names, sizes)[pictures.ids]).all()
        split_names = set(library.cluster(6).columns["name"])
        assert len(split_names) == 6 and split_names > {*names, "zebra 2"}


def test_clip_names_real_pictures(empty_library, require_weights):
    require_weights("clip")
    empty_library.add([SAMPLES / f"{name}.jpg" for name in ("cat", "coffee", "fig")], "clip")
    pictures = empty_library.cluster(3)
    for picture, name in zip(pictures, pictures.columns["name"], strict=True):
        assert picture.path.stem in name


def test_cluster_command_applies_filter_and_replaces_clusters(striped_library):
    striped_library.cluster(3)
    arguments = "--library", striped_library.path, "--count", "2", "--where", "not folder:down"
    process = run_command("cluster", *arguments)
    records = parse_csv(process.stdout)
    assert [record["cluster"] for record in records] == ["1"] * 12 + ["2"] * 12
    assert len({record["name"] for record in records}) == 2
    assert "Found 2 clusters in 24 pictures." in process.stderr
    assert len(striped_library.find("folder:down and cluster > 0")) == 0


@pytest.mark.parametrize(
    ("count", "where", "message"),
    [
        (0, "", "from 1 to 500, not 0"),
        (501, "", "from 1 to 500, not 501"),
        (2.5, "", "from 1 to 500, not 2.5"),
        (20, "", "into 20 clusters"),
        (None, "is:video", "no scored picture"),
    ],
)
def test_cluster_rejects_invalid_arguments(library, count, where, message):
    with pytest.raises(mediatable.MediaTableError, match=message):
        library.cluster(count, where)


@pytest.mark.parametrize("names", [["cat"], ["cat", "wine"], ["cat"] * 9, ["cat", "wine"] * 30])
def test_cluster_and_map_handle_few_distinct_pictures(empty_library, tmp_path, names):
    paths = [shutil.copy(SAMPLES / f"{n}.jpg", tmp_path / f"{i}.jpg") for i, n in enumerate(names)]
    empty_library.add(paths)
    assert empty_library.cluster().columns["cluster"].max() == len(set(names))
    assert np.isfinite([*empty_library.map().columns.values()]).all()


def test_file_cluster_is_one_step_and_keeps_earlier_decisions(striped_library):
    service, rows = striped_library._service, np.arange(10)
    pictures = striped_library.find()
    striped_library.add_to_bucket("kind/other", pictures[9:10])
    striped_library.add_to_bucket("kind/new", pictures[20:21])
    striped_library.reject("kind/new", pictures[[0, 8]])
    striped_library.set_exclusive("kind")
    service.discovery.file_cluster("kind/new", rows, confirmed_rows=rows[:3])
    assert striped_library.find(bucket="kind/new").ids.tolist() == [*range(1, 8), 20]
    assert striped_library.find("is:predicted").ids.tolist() == [*range(3, 8)]
    striped_library.undo()
    assert striped_library.buckets() == {"kind/other": 1, "kind/new": 1}


def test_saved_clusters_keep_new_name_and_omit_excluded_rows(striped_library):
    pictures = striped_library.cluster(3)
    striped_library._service.discovery.rename_cluster(2, " my  name ")
    include_mask = ~np.isin(np.arange(36), pictures.ids[:15])
    with mediatable.Library(striped_library.path) as reopened:
        second, third = get_clusters(reopened._service.table, include_mask)
    assert (second.number, second.name, len(third.rows)) == (2, "my name", 12)
    assert second.typical_rows.tolist() == pictures.ids[15:24].tolist()
