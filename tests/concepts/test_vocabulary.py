from dataclasses import replace

import numpy as np
import pytest

from mediatable.concepts.registry import find_model, get_model_path
from mediatable.concepts.serialization import load_model
from mediatable.concepts.vocabulary import load_vocabulary, read_vocabulary_groups


@pytest.mark.parametrize("model_name", ["clip", "text"])
def test_shipped_scorers_match_text_encoder(require_weights, model_name):
    """If this fails, run `python -m tools.embed_vocabulary`."""
    vocabulary = load_vocabulary(find_model(model_name))
    assert vocabulary.names == [name for group in read_vocabulary_groups() for name in group]
    assert len(set(vocabulary.names)) == len(vocabulary.names)
    require_weights(model_name)
    model = load_model(get_model_path(model_name))
    for index in (0, 700, -1):
        weights, bias, _ = model.encode_text(vocabulary.names[index], is_class=True)
        assert np.linalg.norm(vocabulary.weights[index] - weights) < 0.1 * np.linalg.norm(weights)
        assert vocabulary.biases[index] == pytest.approx(bias, abs=0.2)


def test_only_built_in_text_models_have_vocabulary():
    assert load_vocabulary(find_model("sharp")) is None
    assert load_vocabulary(replace(find_model("clip"), source="/models/mine.npz")) is None
