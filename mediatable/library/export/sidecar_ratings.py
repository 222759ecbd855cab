"""Putting the user's ratings in sidecars, without overwriting one that another program changed."""

from collections.abc import Sequence

import numpy as np

from mediatable.library.entities.ratings import (
    decode_rating,
    detect_conflicts,
    encode_ratings,
    get_file_stars,
    save_file_ratings,
)
from mediatable.library.export.rating_journal import (
    JournalEntry,
    commit_entries,
    copy_ratings_to_shots,
    update_journal,
)
from mediatable.library.storage.store import Store
from mediatable.library.storage.table import Table
from mediatable.media.sidecars import Sidecar
from mediatable.media.xmp import Xmp
from mediatable.media.xmp_rating import read_added_rating, read_rating, write_rating
from mediatable.utils.arrays import Ints
from mediatable.utils.formatting import format_count


class RatingWriter:
    """Writes the ratings of the file rows of `table` to packets, and records what it did."""

    def __init__(self, table: Table) -> None:
        self._table, self._stars = table, get_file_stars(table)
        self._entries: dict[int, JournalEntry] = {}
        """Those of the current batch that are in the journal."""
        self._written_entries: dict[int, JournalEntry] = {}
        self._conflict_count = 0
        self._changed_ratings: dict[int, int] = {}
        """By row: the rating that another program has written to its sidecar."""

    def has_rating(self, row: int) -> bool:
        """Return whether the user has rated the file `row`."""
        return bool(self._stars[row])

    def check_sources(self, row: int, sources: Sequence[Sidecar]) -> bool:
        """Return whether the rating in `sources`, the sidecars of `row`, may be overwritten."""
        if not (code := self._stars[row] or self._table["rating-exported"][row]):
            return True
        ratings = (read_rating(source.xmp) for source in sources)
        if (rating := next((rating for rating in ratings if rating is not None), None)) is None:
            return True
        rows, file_ratings = np.array([row]), np.array([rating], np.float32)
        if detect_conflicts(self._table, rows, file_ratings, code[None]).item():
            self._changed_ratings[row] = rating
        return row not in self._changed_ratings

    def write_packet(self, xmp: Xmp, row: int, is_tracked: bool = False) -> None:
        """Put the user's rating of `row` in `xmp`, or take back one that the user has cleared.

        `is_tracked` says that a scan reads `xmp`, so `rating-exported` tells who rated it. Then
        a rating that another library exported is left alone.
        """
        if (rating := decode_rating(self._stars.item(row))) is not None:
            write_rating(xmp, rating)
        elif self._table["rating-exported"][row] or (
            not is_tracked and read_added_rating(xmp) is not None
        ):
            self.write_file_rating(xmp, row)

    def write_file_rating(self, xmp: Xmp, row: int) -> None:
        """Put the rating that the file `row` had before any export in `xmp`."""
        code = encode_ratings(self._table["rating"][row]).item()
        write_rating(xmp, decode_rating(code), is_added=False)

    def record_export(self, row: int) -> None:
        """Note that the sidecars beside the file `row` now have the user's rating, or none."""
        if row in self._entries:
            self._written_entries[row] = self._entries[row]

    def save_checkpoint(self, store: Store, next_rows: Ints) -> None:
        """Save what was recorded in `store`, and journal the ratings of `next_rows`."""
        next_rows = next_rows[self._stars[next_rows] != self._table["rating-exported"][next_rows]]
        file_codes = encode_ratings(self._table["rating"][next_rows]).tolist()
        entries = {
            row: (self._stars.item(row), file_code)
            for row, file_code in zip(next_rows.tolist(), file_codes, strict=True)
        }
        if not (entries or self._entries or self._changed_ratings):
            return
        rows = np.array([*self._changed_ratings], np.int64)
        with store.transaction(derived=True) as transaction:
            transaction.needs_backup = True
            commit_entries(transaction, self._written_entries)
            update_journal(transaction, {**dict.fromkeys(self._entries), **entries})
            ratings = np.array([*self._changed_ratings.values()], np.float32)
            save_file_ratings(transaction, rows, ratings)
            copy_ratings_to_shots(transaction, rows)
        self._conflict_count += int(np.count_nonzero(self._stars[rows]))
        self._entries, self._written_entries, self._changed_ratings = entries, {}, {}

    def finish(self, store: Store) -> list[str]:
        """Save the last batch in `store`, and return a notice if there were conflicts."""
        self.save_checkpoint(store, np.zeros(0, np.int64))
        if not (conflict_count := self._conflict_count):
            return []
        return [
            f"Kept the rating that another program gave {format_count(conflict_count, 'picture')}. "
            "The query is:conflict finds them. To overwrite it, rate them again and export."
        ]
