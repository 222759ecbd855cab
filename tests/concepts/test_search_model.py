"""The choice between `clip` and `text` for a text search."""

from contextlib import closing

import numpy as np
import pytest

from mediatable.concepts.registry import MODEL_SPECS, find_model
from mediatable.library.entities.rankings import Ranking
from mediatable.library.similarity.search_model import select_search_model
from mediatable.library.storage.schema import get_norm_key
from mediatable.library.storage.store import Store


def install_sparse_weights(*model_names):
    for name in model_names:
        weights = MODEL_SPECS[name].weights
        weights.directory.mkdir(parents=True)
        for file in weights.files:
            with (weights.directory / file.name).open("wb") as stream:
                stream.truncate(file.size)


@pytest.fixture
def store(library_file):
    with closing(Store(library_file)) as store:
        yield store


@pytest.mark.parametrize(
    ("installed", "expected"),
    [((), "clip"), (("clip",), "clip"), (("text",), "text"), (("clip", "text"), "clip")],
)
def test_new_search_uses_clip_unless_only_text_is_installed(store, installed, expected):
    install_sparse_weights(*installed)
    assert select_search_model(store.table).name == expected


def test_new_search_uses_text_if_the_library_has_its_signatures(store):
    install_sparse_weights("clip", "text")
    with store.transaction(derived=True) as transaction:
        transaction.set_cells(get_norm_key(find_model("text").id), np.array([0]), 1.0)
    assert select_search_model(store.table).name == "text"


@pytest.mark.parametrize(("name", "installed"), [("text", "clip"), ("clip", "text")])
def test_existing_search_keeps_its_model(store, name, installed):
    install_sparse_weights(installed)
    search = Ranking("phrase/a cat", "phrase", find_model(name).id, [])
    assert select_search_model(store.table, search).name == name
