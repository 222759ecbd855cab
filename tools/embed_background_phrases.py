"""Write the background embedding of each network that searches by text, into `models/`.

Run `python -m tools.embed_background_phrases` in the checkout, with those networks downloaded.
"""

import json

import numpy as np

from mediatable.concepts.dual_encoders import DualEncoderModel
from mediatable.concepts.recipes import create_recipe
from mediatable.concepts.registry import MODEL_SPECS
from mediatable.utils.arrays import Floats
from tools.graph_files import MODELS_DIRECTORY

GROUP_WEIGHTS = {"subjects": 0.75, "featureless": 0.25}
"""With this much weight on featureless phrases, a smear ranks about as the median photo does."""


def compute_background(model: DualEncoderModel) -> Floats:
    """Return the weighted mean of the embeddings of the background phrases under `model`."""
    groups = json.loads((MODELS_DIRECTORY / "background-phrases.json").read_bytes())
    return sum(
        weight * np.mean([*map(model.compute_prompt_features, groups[name])], axis=0)
        for name, weight in GROUP_WEIGHTS.items()
    )


if __name__ == "__main__":
    for spec in MODEL_SPECS.values():
        if spec.supports_text_search:
            background = compute_background(create_recipe(spec.name))
            np.save(MODELS_DIRECTORY / f"{spec.kind}-background.npy", background)
