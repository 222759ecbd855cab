"""Write the scorers of `models/vocabulary.json` for each network that searches by text.

Run `python -m tools.embed_vocabulary` in the checkout, with those networks downloaded, after
changing the vocabulary, the background phrases or a network's whitening.
"""

import numpy as np

from mediatable.concepts.registry import MODEL_SPECS, ModelSpec, get_model_path
from mediatable.concepts.serialization import load_model
from mediatable.concepts.vocabulary import get_vocabulary_file_name, read_vocabulary_groups


def write_vocabulary(spec: ModelSpec) -> None:
    """Encode each name with the model `spec`, and save its weights rounded to eight bits."""
    model_path = get_model_path(spec.name)
    model, groups = load_model(model_path), read_vocabulary_groups()
    names = [name for group in groups for name in group]
    scorers = [model.encode_text(name, is_class=True) for name in names]
    weights = np.array([scorer.weights for scorer in scorers], np.float32)
    scales = np.abs(weights).max(axis=1) / 127
    np.savez_compressed(
        model_path.with_name(get_vocabulary_file_name(spec.kind)),
        names=names,
        groups=np.repeat(np.arange(len(groups)), [*map(len, groups)]),
        codes=np.rint(weights / scales[:, None]).astype(np.int8),
        scales=scales,
        biases=np.array([scorer.bias for scorer in scorers], np.float32),
    )


if __name__ == "__main__":
    for spec in MODEL_SPECS.values():
        if spec.supports_text_search:
            write_vocabulary(spec)
