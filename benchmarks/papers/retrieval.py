"""`tree` and `hssc` on UKBench, with and without SIPM. Both learn from other photos."""

import argparse
import os
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import cv2
import numpy as np

from benchmarks.harness import print_row
from benchmarks.papers.features import extract_features
from mediatable.concepts.evaluation import compute_retrieval_scores
from mediatable.concepts.hyperparameters import apply_settings
from mediatable.concepts.recipes import create_tree_recipe
from mediatable.concepts.training.codebook import sample_descriptors
from mediatable.concepts.training.data_loader import DataLoader
from mediatable.sources.datasets import read_dataset, read_groups
from mediatable.utils.parallel import ignore_progress
from mediatable.vision.inverted import WordMatcher


def main() -> None:
    """Print the Kentucky score and mAP of each tree, at one level and at two."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("voc", type=Path, help="to learn the vocabularies from")
    parser.add_argument("ukbench", type=Path)
    arguments = parser.parse_args()
    cv2.setNumThreads(0)
    recipe = create_tree_recipe(learn_metrics=True)
    test_dataset = read_groups(arguments.ukbench, None)
    (channel,), rng = recipe.channels, np.random.default_rng(0)
    loader = DataLoader(
        read_dataset(arguments.voc, None, True), recipe.input_spec, 0, ignore_progress
    )
    vectors, warped_vectors = sample_descriptors(recipe, channel, loader)
    trees = {
        name: create_tree_recipe(learn_metrics)
        .channels[0]
        .vocabulary.fit(vectors, rng, warped_vectors=warped_vectors)
        for name, learn_metrics in (("tree", False), ("hssc", True))
    }
    for level_count in (1, 2):
        apply_settings(recipe, {"levels": level_count})
        features = extract_features(recipe, test_dataset.paths)
        for name, channel.vocabulary in trees.items():
            counts = np.array(
                [channel.pool_features(image_features) for image_features in features]
            )
            sketch = recipe.sketch.fit(counts, rng, level_count)
            words = np.array([sketch.transform(row)[sketch.size :].view("<u2") for row in counts])
            similarities = WordMatcher(words, words, sketch.slot_counts_)(words)
            score, precision, _ = compute_retrieval_scores(
                similarities.__getitem__, test_dataset.targets.argmax(axis=1)
            )
            print_row(
                name + " with SIPM" * (level_count > 1), f"{score:.3f} of 4", f"mAP {precision:.3f}"
            )


if __name__ == "__main__":
    main()
