"""Count sketches: short signatures whose dot products estimate those of the histograms."""

import math
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from mediatable.utils.arrays import Floats, Int8s, Int16s, UInt8s
from mediatable.vision.estimator import Estimator, require, require_array, require_range, store_as
from mediatable.vision.inverted import NO_WORD, allocate_by_level
from mediatable.vision.jit import simd_kernel
from mediatable.vision.simd import (
    broadcast,
    convert,
    get_item,
    load,
    load_clipped,
    maximum,
    minimum,
    store,
)

MAX_COUNT = 4
"""Counts are clipped to this, so that a word repeated over a uniform area does not dominate."""
CODES_PER_DEVIATION = 32
MAX_SIGNATURE_BYTES = 1024
LANES = 64


@simd_kernel
def _compute_sketch(
    counts: UInt8s, signs: Int8s, centre: Floats, sums: Int16s, projected: Floats, codes: Int8s
) -> None:
    """Sum `counts * signs` into `len(centre)` bins of `sums`, which is padded by `LANES`.

    Write them to `projected` at unit RMS and less `centre`, and that to `codes` at a fixed RMS.
    """
    size = len(centre)
    for i in range(0, size, LANES):
        store(sums, i, broadcast(np.int16(0), LANES))
    for start in range(0, len(counts), size):
        for i in range(0, size, LANES):
            clipped = convert(minimum(load_clipped(counts, start + i, LANES), MAX_COUNT), np.int16)
            signed = clipped * convert(load_clipped(signs, start + i, LANES), np.int16)
            store(sums, i, load(sums, i, LANES) + signed)
    sum_energy = projected_energy = 0.0
    for i in range(size):
        value = np.float32(get_item(sums, i))
        sum_energy += np.float64(value * value)
    deviation = np.float32(math.sqrt(sum_energy / size) + 1e-6)
    for i in range(size):
        value = np.float32(get_item(sums, i)) / deviation - get_item(centre, i)
        store(projected, i, value)
        projected_energy += np.float64(value * value)
    scale = CODES_PER_DEVIATION / (math.sqrt(projected_energy / size) + 1e-6)
    for i in range(size):
        store(codes, i, minimum(maximum(round(get_item(projected, i) * scale), -127), 127))


def _project_counts(counts: UInt8s, signs: Int8s, centre: Floats) -> tuple[Floats, Int8s]:
    """Return the sketch of `counts` less `centre`, before and after its quantisation."""
    size = len(centre)
    projected, codes = np.empty(size, np.float32), np.empty(size, np.int8)
    sums = np.empty(size + LANES, np.int16)
    _compute_sketch(np.ascontiguousarray(counts), signs, centre, sums, projected, codes)
    return projected, codes


@dataclass
class CountSketch(Estimator, part="count-sketch"):
    """Sums bins with random signs into `size` bytes, centred and scaled to a fixed norm."""

    size: int = field(default=1000, metadata=store_as("size"))
    """Not a power of two, so that the same leaf of different trees maps to different indices."""

    signs_: Int8s = field(init=False, repr=False, metadata=store_as("signs_"))
    centre_: Floats = field(init=False, repr=False, metadata=store_as("centre_"))

    def fit(self, counts: UInt8s, rng: np.random.Generator, level_count: int = 1) -> Self:
        """Draw the signs from `rng`, and estimate the centre from `counts` (n, bins).

        `level_count` is used only by `WordListSketch`.
        """
        self.signs_ = rng.choice(np.array([-1, 1], np.int8), int(counts.shape[1]))
        origin = np.zeros(self.size, np.float32)
        self.centre_ = np.mean(
            [_project_counts(row, self.signs_, origin)[0] for row in counts], axis=0
        )
        return self

    def transform(self, counts: UInt8s) -> Int8s:
        """Return the (size,) signature of `counts` (bins,)."""
        return _project_counts(counts, self.signs_, self.centre_)[1]

    def validate(self) -> None:
        """Raise ValueError if a field is out of range or inconsistent with another."""
        require_range("size", self.size, 1, MAX_SIGNATURE_BYTES)
        require_array(self.signs_, np.int8, len(self.signs_))
        require_array(self.centre_, np.float32, self.size)


@dataclass
class WordListSketch(CountSketch, part="word-list"):
    """A short count sketch, followed by a list of 16-bit word indices for each level."""

    size: int = field(default=224, metadata=store_as("size"))
    slot_counts_: tuple[int, ...] = field(init=False, repr=False, metadata=store_as("slots_"))

    def fit(self, counts: UInt8s, rng: np.random.Generator, level_count: int = 1) -> Self:
        """Divide the bytes after the sketch among `level_count` levels, and fit the sketch."""
        self.slot_counts_ = allocate_by_level((MAX_SIGNATURE_BYTES - self.size) // 2, level_count)
        return super().fit(counts, rng)

    def transform(self, counts: UInt8s) -> Int8s:
        """Return the sketch of `counts` (bins,), followed by its padded word lists."""
        word_lists = [np.full(slot_count, NO_WORD, "<u2") for slot_count in self.slot_counts_]
        for words, level_counts in zip(
            word_lists, counts.reshape(len(word_lists), -1), strict=True
        ):
            present_words = np.flatnonzero(level_counts)[: len(words)]
            words[: len(present_words)] = present_words
        return np.concatenate(
            [super().transform(counts), *(words.view(np.int8) for words in word_lists)]
        )

    def validate(self) -> None:
        """Raise ValueError if a field is out of range or inconsistent with another."""
        super().validate()
        require(min(self.slot_counts_) > 0, "positive slots_", self.slot_counts_)
        require_range(
            "the signature size", self.size + 2 * sum(self.slot_counts_), 1, MAX_SIGNATURE_BYTES
        )
        require(
            len(self.signs_) % len(self.slot_counts_) == 0,
            f"a bin count divisible by {len(self.slot_counts_)} levels",
            len(self.signs_),
        )
