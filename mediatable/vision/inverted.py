"""An inverted index, and tf-idf matching of short word lists with it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mediatable.utils.arrays import Floats, UInt16s

NO_WORD = 0xFFFF
"""The padding in unused slots of a word list."""
Words = NDArray[np.integer[Any]]


class InvertedIndex:
    """The posting list of each word.

    A document is a row of `words` and the same row of `values`.
    """

    def __init__(self, words: Words, values: Floats, vocabulary_size: int) -> None:
        self._document_count, entries = len(words), np.flatnonzero(values)
        entries = entries[np.argsort(words.ravel()[entries], kind="stable")]
        self._documents, self._values = entries // words.shape[1], values.ravel()[entries]
        self._lengths = np.bincount(words.ravel()[entries], minlength=vocabulary_size)
        self._starts, self._is_known = np.cumsum(self._lengths) - self._lengths, self._lengths > 0

    def compute_dot_products(self, words: Words, values: Floats) -> Floats:
        """Return the (queries, documents) dot products with the rows of `words` and `values`."""
        hits = np.flatnonzero(self._is_known.take(words))
        lengths = self._lengths[matched_words := words.ravel()[hits]]
        offsets = self._starts[matched_words] - (np.cumsum(lengths) - lengths)
        postings = np.repeat(offsets, lengths) + np.arange(lengths.sum())
        result_indices = (
            np.repeat(hits // words.shape[1] * self._document_count, lengths)
            + self._documents[postings]
        )
        terms = np.repeat(values.ravel()[hits], lengths) * self._values[postings]
        sums = np.bincount(result_indices, terms, len(words) * self._document_count)
        return sums.reshape(len(words), self._document_count).astype(np.float32)


def allocate_by_level(total: int, level_count: int) -> tuple[int, ...]:
    """Divide `total` among `level_count` levels, each getting a quarter of the previous share."""
    proportions = 0.25 ** np.arange(level_count)
    return tuple(max(round(total * share), 1) for share in proportions / proportions.sum())


def compute_idf(words: Words, vocabulary_size: int) -> Floats:
    """Return the inverse document frequency of each word. No row of `words` may repeat a word."""
    document_frequencies = np.bincount(words.ravel(), minlength=vocabulary_size)
    return np.log((len(words) + 2) / (document_frequencies + 1)).clip(0).astype(np.float32)


class WordMatcher:
    """Cosine similarity of tf-idf vectors; with several levels, the mean over all level pairs."""

    def __init__(self, indexed: UInt16s, sample: UInt16s, slot_counts: Sequence[int]) -> None:
        """Index the word lists `indexed`, with idf weights estimated from those in `sample`.

        `slot_counts` is the number of slots of each level.
        """
        self._slot_counts, self._idf = (
            slot_counts,
            compute_idf(sample[:, : slot_counts[0]], NO_WORD + 1),
        )
        self._idf[NO_WORD] = 0
        self._index = InvertedIndex(indexed, self._compute_weights(indexed), NO_WORD + 1)

    def _compute_weights(self, words: UInt16s) -> Floats:
        values = self._idf.take(words)
        for level_values in np.split(values, np.cumsum(self._slot_counts)[:-1], axis=1):
            level_values /= (
                len(self._slot_counts)
                * np.sqrt(np.einsum("ij,ij->i", level_values, level_values) + 1e-12)[:, None]
            )
        return values

    def __call__(self, words: UInt16s) -> Floats:
        """Return the (len(words), len(indexed)) similarities of the word lists `words`."""
        return self._index.compute_dot_products(words, self._compute_weights(words))
