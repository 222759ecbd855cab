"""Asking the worker whether other bytes at a known path are the same picture."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import batched
from pathlib import Path

import numpy as np

from mediatable.concepts.registry import ModelInfo, find_signature_model
from mediatable.errors import MediaTableError
from mediatable.library.entities.dates import get_capture_times
from mediatable.library.entities.decisions import has_decisions
from mediatable.library.entities.models import get_known_models
from mediatable.library.entities.shots import ShotIndex
from mediatable.library.ingest.change_detection import FoundFile
from mediatable.library.similarity.appearances import read_appearance
from mediatable.library.similarity.signatures import Signatures
from mediatable.library.storage.table import Table
from mediatable.scoring.messages import IdentifyResult, IdentifyTask, KnownPicture, KnownShot
from mediatable.scoring.pool import Pool

BATCH_SIZE = 64


class Identifier:
    """Compares changed files with what the library at `library_path` stored about its rows."""

    def __init__(self, library_path: Path, table: Table, get_pool: Callable[[], Pool]) -> None:
        self._library_path, self._table, self._get_pool = library_path, table, get_pool
        self.undecided_files: set[FoundFile] = set()
        """The files that could not be compared, for a reason that may pass."""

    def identify(
        self, candidates: Mapping[FoundFile, list[int]], checkpoint: Callable[[], None]
    ) -> dict[FoundFile, tuple[int, IdentifyResult]]:
        """Return, for each file that is a version of one of its `candidates`, that row.

        A row that was never decoded has no evidence, and matches nothing.
        """
        widths, matches = self._table["width"], {}
        decoded = {file: [row for row in rows if widths[row]] for file, rows in candidates.items()}
        for files in batched(filter(decoded.get, decoded), BATCH_SIZE, strict=False):
            checkpoint()
            tasks = [
                IdentifyTask(0, file.path, tuple(map(self._describe, decoded[file])))
                for file in files
            ]
            for file, result in zip(files, self._get_pool().identify_queue.run(tasks), strict=True):
                if result.candidate_index is not None:
                    matches[file] = decoded[file][result.candidate_index], result
                elif result.is_transient:
                    self.undecided_files.add(file)
        return matches

    def _describe(self, row: int) -> KnownPicture:
        """Collect the evidence about `row`. Of a video's later shots, only decided ones count."""
        table, children = self._table, np.array(self._shot_index.get_rows(row)[1:], np.int64)
        rows = np.append(row, children[self._decision_mask[children]])
        signatures, model = next(
            (pair for pair in self._signatures if len(pair[0].filter_rows(rows)) == len(rows)),
            (None, None),
        )
        codes = signatures.read_signatures(rows) if signatures else np.zeros((len(rows), 0))
        shots = tuple(
            KnownShot(
                float(table["keyframe"][shot_row]),
                read_appearance(self._library_path, table, shot_row),
                shot_codes.tobytes(),
            )
            for shot_row, shot_codes in zip(rows.tolist(), codes, strict=True)
        )
        return KnownPicture(
            camera=table.texts["camera"][row],
            captured=float(self._capture_times[row]),
            is_capture_unique=self._is_capture_unique(row),
            width=int(table["width"][row]),
            height=int(table["height"][row]),
            shots=shots,
            model=self._get_pool().load_model(model) if model else "",
            min_cosine=model.same_picture_cosine if model else 1,
        )

    def _is_capture_unique(self, row: int) -> bool:
        table, (order, times) = self._table, self._capture_index
        captured, cameras = self._capture_times[row], table.texts["camera"]
        if np.isnan(captured):
            return False
        rows = order[times.searchsorted(captured) : times.searchsorted(captured, "right")]
        other_files = rows[table["fingerprint"][rows] != table["fingerprint"][row]]
        return all(cameras[other] != cameras[row] for other in other_files.tolist())

    @cached_property
    def _capture_index(self) -> tuple[np.ndarray, np.ndarray]:
        order = np.argsort(self._capture_times)
        return order, self._capture_times[order]

    @cached_property
    def _capture_times(self) -> np.ndarray:
        return get_capture_times(self._table)

    @cached_property
    def _decision_mask(self) -> np.ndarray:
        return has_decisions(self._table)

    @cached_property
    def _shot_index(self) -> ShotIndex:
        return ShotIndex(self._table)

    @cached_property
    def _signatures(self) -> list[tuple[Signatures, ModelInfo]]:
        """The stored signatures, each with a loadable model that computes such, fastest first."""
        usable = []
        for stored in sorted(get_known_models(self._table), key=lambda model: model.quality_rank):
            with suppress(MediaTableError, OSError):
                if not (model := find_signature_model(stored)).download_size:
                    usable.append((Signatures(self._library_path, self._table, stored), model))
        return usable
