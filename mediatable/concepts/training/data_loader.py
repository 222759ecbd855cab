"""Parallel passes over labelled images."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from mediatable.concepts.dataset import MAX_CONCEPTS, MAX_PICTURES, MIN_EXAMPLES, Dataset
from mediatable.errors import DecodeError, MediaTableError
from mediatable.media.base import InputSpec
from mediatable.media.decode import open_media
from mediatable.utils.arrays import Int8s, Ints, Pixels
from mediatable.utils.parallel import ProgressCallback, parallel_map

FOLD_COUNT = 5
MAX_CACHE_BYTES = 256 << 20


def assign_folds(targets: Int8s, rng: np.random.Generator) -> Ints:
    """Return a stratified fold index for each row of `targets` (n, classes), shuffled by `rng`.

    Images are assigned round-robin, rarest class first, so that every fold gets its share.
    """
    class_sizes = np.where(targets > 0, (targets > 0).sum(axis=0), np.inf)
    order = np.lexsort(
        (rng.random(len(targets)), class_sizes.argmin(axis=1), class_sizes.min(axis=1))
    )
    folds = np.empty(len(targets), np.int64)
    folds[order] = np.arange(len(targets)) % FOLD_COUNT
    return folds


class DataLoader:
    """Decodes the images of `dataset` on each pass, unless `enable_cache` has been called."""

    def __init__(
        self, dataset: Dataset, input_spec: InputSpec, seed: int, progress: ProgressCallback
    ) -> None:
        self.dataset, self.seed, self.progress, self._input_spec = (
            dataset,
            seed,
            progress,
            input_spec,
        )
        self.rng = np.random.default_rng(seed)
        self.unreadable: dict[bytes, str] = {}
        self._cache: dict[tuple[bytes, float], Pixels] = {}
        self._cache_capacity = 0
        self._validate_size()

    def enable_cache(self) -> None:
        """Keep decoded images for later passes, as many as fit in about `MAX_CACHE_BYTES`."""
        side, has_colour, is_halved = self._input_spec
        max_image_bytes = (side >> is_halved) ** 2 * (3 if has_colour else 1)
        self._cache_capacity = MAX_CACHE_BYTES // max_image_bytes

    def _decode_image(self, row: int) -> Pixels:
        path, seconds = self.dataset.paths[row], self.dataset.seconds
        if (key := (path, seconds[row] if seconds else 0)) in self._cache:
            return self._cache[key]
        with open_media(path) as media_file:
            media_file.seek(key[1])
            pixels = media_file.decode_for_model(self._input_spec)
        if len(self._cache) < self._cache_capacity:
            self._cache[key] = pixels
        return pixels

    def map_images[R](
        self, task: Callable[[int, Pixels], R], stage: str, rows: Sequence[int] | None = None
    ) -> Iterator[R]:
        """Yield `task(row, pixels)` for each readable image in `rows` (default: all), in order.

        Progress is reported as `stage`. After the last result, unreadable images are moved from
        `dataset` to `unreadable`. `task` must not modify `pixels`.
        """

        def process_row(row: int) -> R | None:
            try:
                pixels = self._decode_image(row)
            except DecodeError as error:
                errors[row] = str(error)
                return None
            return task(row, pixels)

        errors, all_rows = dict[int, str](), range(len(self.dataset.paths))
        results = parallel_map(
            process_row, all_rows if rows is None else rows, stage, self.progress
        )
        yield from (result for result in results if result is not None)
        if len(errors) == len(all_rows if rows is None else rows):
            raise MediaTableError(f"No picture is readable: {next(iter(errors.values()))}")
        self.unreadable |= {self.dataset.paths[row]: reason for row, reason in errors.items()}
        self.dataset = self.dataset.subset([row for row in all_rows if row not in errors])
        self._validate_size()

    def _validate_size(self) -> None:
        dataset = self.dataset
        if not 0 < len(dataset.concepts) <= MAX_CONCEPTS or len(dataset.paths) > MAX_PICTURES:
            raise MediaTableError(
                f"Training takes 1 to {MAX_CONCEPTS} classes and at most {MAX_PICTURES:,} "
                f"pictures, not {len(dataset.concepts):,} and {len(dataset.paths):,}."
            )
        for sign, preposition in ((1, "of"), (-1, "without")):
            for concept, count in zip(
                dataset.concepts, (dataset.targets == sign).sum(0), strict=True
            ):
                if count < MIN_EXAMPLES:
                    raise MediaTableError(
                        f"Training needs at least {MIN_EXAMPLES} readable pictures {preposition} "
                        f"“{concept}”, and found {count}."
                    )
