"""The public `Library`, which adapts `LibraryService` for programs and the command line."""

import time
import warnings
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Self

import numpy as np

from mediatable.api.pictures import Pictures
from mediatable.api.review import Review
from mediatable.errors import MediaTableError
from mediatable.library.entities.buckets import normalize_name
from mediatable.library.entities.rankings import LIKENESS
from mediatable.library.entities.ratings import parse_rating
from mediatable.library.labels.importers import Labels
from mediatable.library.query.burst_layout import BurstLayout
from mediatable.library.query.parser import make_bucket_query
from mediatable.library.query.ranges import join_queries
from mediatable.library.query.sorting import Sort
from mediatable.library.service import LibraryService
from mediatable.library.service.backups import BackupError
from mediatable.library.service.culling import SHARPNESS, compares_sharpness
from mediatable.library.service.imports import ImportResult
from mediatable.library.similarity.text_search import format_match_warning
from mediatable.sources.web.credentials import FLICKR_NOTICE, OPENVERSE_NOTICE, find_credentials
from mediatable.sources.web.photos import Search
from mediatable.sources.weights import ensure_model
from mediatable.utils.arrays import Ints
from mediatable.utils.files import AnyPath, as_path, iterate_paths
from mediatable.utils.formatting import format_count
from mediatable.utils.integer_sets import sort_distinct
from mediatable.utils.parallel import ProgressCallback, ignore_progress

type PictureSelection = Pictures | AnyPath | Iterable[AnyPath]


def _as_list(names: Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else [*names]


class Library:
    """The library file at `path`, which is created if it is missing and `create` is set.

    Every change is on disk when its method returns. A window may have the same file open.
    """

    def __init__(self, path: AnyPath, *, create: bool = True) -> None:
        self._service = LibraryService(as_path(path), create)
        self._backup_token = self._service.backups.compute_token()
        self.path = self._service.path

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Back up any changed decisions, and close the file. A failed backup is a warning."""
        token = self._service.backups.compute_token()
        has_changes, self._backup_token = token != self._backup_token, token
        try:
            if has_changes:
                self._service.backups.create()
        except BackupError as error:
            warnings.warn(str(error), RuntimeWarning, stacklevel=2)
        finally:
            self._service.close()

    def add(
        self,
        paths: AnyPath | Iterable[AnyPath] | None = None,
        model: AnyPath | None = None,
        *,
        workers: int | None = None,
        scheduler: str | None = None,
        retry_failed: bool = False,
        progress: ProgressCallback = ignore_progress,
    ) -> ImportResult:
        """Add or rescan `paths`, or with None all that were added before, and score with `model`.

        A path may also be a picture's http or https URL. Scoring runs on `workers` threads, or on
        the dask cluster at the address `scheduler`. `retry_failed` reads failed files again.
        """
        path_list = None if paths is None else list(iterate_paths(paths))
        active_model = self._service.models.activate(
            ensure_model(model, progress) if model else None
        )
        if retry_failed:
            self._service.pictures.retry_failed()
        return self._service.imports.run(
            lambda importer: importer.rescan() if path_list is None else importer.add(path_list),
            active_model,
            workers,
            scheduler,
            progress,
        )

    def add_from_flickr(
        self,
        search: Search,
        *,
        workers: int | None = None,
        progress: ProgressCallback = ignore_progress,
    ) -> ImportResult:
        """Download and score what `search` finds: on Flickr with a key, or else on Openverse."""
        credentials = find_credentials()
        result = self._service.imports.run(
            lambda importer: importer.add_search_results(search, credentials),
            self._service.models.activate(),
            workers,
            progress=progress,
        )
        result.notices.insert(0, FLICKR_NOTICE if credentials else OPENVERSE_NOTICE)
        return result

    def find(
        self,
        where: str = "",
        *,
        sort: str = "",
        reverse: bool = False,
        bucket: str | None = None,
        progress: ProgressCallback = ignore_progress,
    ) -> Pictures:
        """Return the pictures that match the query `where` and are in `bucket`, ordered by `sort`.

        Scores sort from best to worst and other columns upwards, unless `reverse` is set. Sorting
        or filtering by sharpness first measures it where it is missing, which is slow.
        """
        self._service.refresh()
        scope = None if bucket is None else self._service.buckets.find(bucket)
        queries = where, make_bucket_query(scope) if scope else ""
        if (is_compared := compares_sharpness(where)) or sort.lower() == SHARPNESS:
            query = join_queries(queries[1], "" if is_compared else where)
            self._service.culling.measure_matches(query, progress)
        order = Sort(sort, reverse, seed=time.time_ns())
        result_set = self._service.queries.build_result_set(queries, order)
        return Pictures(self._service, result_set.order, scope)

    def similar(self, examples: PictureSelection, top: int | None = None) -> Pictures:
        """Return the `top` pictures most like `examples`, which may be files, with `likeness`."""
        search = self._service.search
        if isinstance(examples, Pictures):
            ranking = search.rank_by_rows(self._get_rows(examples))
        else:
            ranking = search.rank_by_files(list(iterate_paths(examples)))
        rows, scores = search.select_top(ranking, top)
        return Pictures(self._service, rows, columns={LIKENESS: scores})

    def search(
        self,
        text: str,
        top: int | None = None,
        *,
        keep: bool = False,
        min_match: float = 0,
        progress: ProgressCallback = ignore_progress,
    ) -> Pictures:
        """Return the `top` pictures that best fit `text`, with `match`. `keep` saves that column.

        Pictures that the search model has not seen yet are scored first, which is slow. Those
        that score below `min_match` are left out. `summary` says if nothing matches well.
        """
        if not 0 <= min_match <= 1:
            raise MediaTableError(f"min_match must be from 0 to 1, not {min_match}.")
        search = self._service.search
        ranking = search.rank_by_text(text)
        if keep:
            search.save_ranking(ranking)
        search.score_pending(ranking, progress)
        rows, scores = search.select_top(ranking, top)
        summary = format_match_warning(ranking, scores) if top != 0 else ""
        mask = scores >= min_match
        return Pictures(self._service, rows[mask], None, {"match": scores[mask]}, summary)

    def suggest(self, bucket: str, top: int | None = None) -> Pictures:
        """Return the `top` likeliest pictures neither in `bucket` nor rejected, with `match`."""
        target = self._service.buckets.find(bucket)
        if (suggestions := self._service.search.suggest(target, top)) is None:
            raise MediaTableError(f"“{target.name}” needs a scored picture in it to learn from.")
        return Pictures(self._service, suggestions.rows, columns={"match": suggestions.scores})

    def categorize(
        self,
        names: Iterable[str],
        where: str = "",
        *,
        apply: bool = False,
        min_confidence: float = 0,
        save_model: AnyPath | None = None,
        progress: ProgressCallback = ignore_progress,
    ) -> Pictures:
        """Return the pictures in none of the buckets `names`, with `predicted` and `confidence`.

        They are in the order in which to ask about them. A name may be `NAME: DESCRIPTION`.
        `apply` also files those of at least `min_confidence`, marked as predicted. `save_model` is
        a file to write the categorizer to.
        """
        if not 0 <= min_confidence <= 1:
            raise MediaTableError(f"min_confidence must be from 0 to 1, not {min_confidence}.")
        categories = self._service.categories
        review = categories.start_review(_as_list(names), self.find(where).ids, progress)
        predictions = categories.predict(review, progress)
        if save_model is not None:
            categories.save_model(review, as_path(save_model))
        sentences = [str(predictions.estimate)] if predictions.estimate else []
        if apply and (
            result := categories.file_predictions(review.entries, predictions, min_confidence)
        ):
            self._service.pictures.record_evidence(filed_rows := sort_distinct(result.rows))
            sentences.append(f"Filed {format_count(len(filed_rows), 'picture')} as predicted.")
        columns = {"confidence": predictions.confidences, "predicted": predictions.names}
        return Pictures(self._service, predictions.rows, None, columns, " ".join(sentences))

    def review(
        self, names: Iterable[str], where: str = "", *, progress: ProgressCallback = ignore_progress
    ) -> Review:
        """Return a review of the pictures `where`, for the classes `names` of `categorize`."""
        rows = self.find(where).ids
        review = self._service.categories.start_review(_as_list(names), rows, progress)
        return Review(self._service, review, self._get_rows)

    def audit(
        self, names: Iterable[str] = (), top: int | None = None, *, group: str | None = None
    ) -> Pictures:
        """Return the `top` likeliest wrong labels among `names`, with `bucket` and `suggested`.

        Pictures in two buckets of one exclusive group come first. Without `names`, the buckets of
        `group` are compared; without either, the classes last categorized by, or else all buckets.
        """
        suspects = self._service.audit.find_suspects(_as_list(names), self.find().ids, group)
        rows = suspects.rows[:top]
        labels = np.array(self._service.audit.format_labels(suspects, len(rows)), object)
        columns = {"bucket": labels, "suggested": suspects.suggested_names[:top]}
        return Pictures(self._service, rows, None, columns)

    def keep_labels(self, pictures: PictureSelection) -> int:
        """Record that the labels of `pictures` are right, and return their number.

        `audit` then lists them last, and the window's audit omits them.
        """
        self._service.audit.keep(rows := self._get_rows(pictures))
        self._service.pictures.record_evidence(rows)
        return len(rows)

    def cluster(
        self,
        count: int | None = None,
        where: str = "",
        *,
        progress: ProgressCallback = ignore_progress,
    ) -> Pictures:
        """Return the scored pictures that match `where`, with their `cluster` and its `name`.

        There are `count` clusters, or with None as many as fit the pictures best. The largest is
        number 1, and each one's most typical pictures come first.
        """
        result = self._service.discovery.find_clusters(self.find(where).ids, count, progress)
        columns = {"cluster": result.numbers, "name": result.names}
        return Pictures(self._service, result.rows, None, columns, result.summary)

    def duplicates(
        self, *, similar: bool = False, progress: ProgressCallback = ignore_progress
    ) -> Pictures:
        """Return the copies of one picture next to each other, with their `group` and its `kind`.

        The kind is `identical` or `copy`. `similar` adds bursts and look-alikes, as `similar`.
        """
        duplicates = self._service.search.find_duplicates(progress, similar)
        columns = {"group": duplicates.groups, "kind": duplicates.kinds}
        return Pictures(self._service, duplicates.rows, None, columns, duplicates.summary)

    def map(self, *, progress: ProgressCallback = ignore_progress) -> Pictures:
        """Return the scored pictures with coordinates `x` and `y`, close for similar ones."""
        rows, coordinates = self._service.search.compute_map(progress)
        return Pictures(
            self._service, rows, columns={"x": coordinates[:, 0], "y": coordinates[:, 1]}
        )

    def buckets(self) -> dict[str, int]:
        """Return the number of pictures in each bucket, by name."""
        self._service.refresh()
        sizes = self._service.queries.count_bucket_members()
        return {bucket.name: size or 0 for bucket, size in sizes.items()}

    def add_to_bucket(self, name: str, pictures: PictureSelection, *, move: bool = False) -> int:
        """Put `pictures` in the bucket `name`, creating it if needed, and return their number.

        They leave the other buckets of its group if that is exclusive, or with `move`. Files that
        the library lacks are added without being scored.
        """
        normalize_name(name)
        rows = self._get_rows(pictures, add_unknown=True)
        self._service.buckets.add(name, rows, move)
        self._service.pictures.record_evidence(rows)
        return len(rows)

    def set_exclusive(self, group: str, exclusive: bool = True) -> None:
        """Set whether filing a picture in a bucket of `group` takes it out of the others."""
        self._service.buckets.set_exclusive(group, exclusive)

    def remove_from_bucket(self, name: str, pictures: PictureSelection) -> int:
        """Take `pictures` out of the bucket `name`, and return how many were in it."""
        rows, bucket = self._get_rows(pictures), self._service.buckets.find(name)
        member_count = int(self._service.table[bucket.key][rows].sum())
        self._service.buckets.remove(bucket, rows)
        return member_count

    def reject(self, bucket: str, pictures: PictureSelection) -> int:
        """Record that `pictures` don't belong in `bucket`, and return their number.

        The bucket learns from it, and never suggests them.
        """
        rows = self._get_rows(pictures)
        self._service.buckets.reject(self._service.buckets.find(bucket), rows)
        self._service.pictures.record_evidence(rows)
        return len(rows)

    def save_filter(self, name: str, where: str) -> None:
        """Create the live bucket `name`, which always holds what the query `where` matches."""
        self._service.refresh()
        self._service.buckets.create_live(name, where)

    def rename_bucket(self, name: str, new_name: str) -> None:
        """Rename the bucket `name` to `new_name`."""
        self._service.buckets.rename(self._service.buckets.find(name), new_name)

    def merge_buckets(self, name: str, into: str) -> None:
        """Move the members and rejections of the bucket `name` to the bucket `into`."""
        buckets = self._service.buckets
        buckets.merge(buckets.find(name), buckets.find(into))

    def delete_bucket(self, name: str) -> None:
        """Delete the bucket `name`. Its pictures stay in the library."""
        self._service.buckets.delete(self._service.buckets.find(name))

    def hide(self, pictures: PictureSelection, hidden: bool = True) -> None:
        """Hide `pictures`, or show them again unless `hidden`."""
        self._service.pictures.set_hidden(rows := self._get_rows(pictures), hidden)
        self._service.pictures.record_evidence(rows)

    def rate(self, stars: int | None, pictures: PictureSelection) -> int:
        """Give `pictures` 0 to 5 `stars`, or reject them with -1, and return their number.

        None returns them to their files' own ratings. Files that the library lacks are added.
        """
        rating = None if stars is None else parse_rating(stars)
        rows = self._get_rows(pictures, add_unknown=True)
        self._service.culling.rate(rows, rating)
        self._service.pictures.record_evidence(rows)
        return len(rows)

    def bursts(
        self, where: str = "", *, keep: bool = False, progress: ProgressCallback = ignore_progress
    ) -> Pictures:
        """Return the frames of the bursts among the pictures `where`, one burst after another.

        `proposed` is 1 for each burst's frame with the most stars, or else the sharpest. `keep`
        also hides the other frames.
        """
        layout = self._service.culling.find_bursts(self.find(where).ids, progress)
        is_proposed = np.isin(layout.frames, layout.proposed_rows)
        summary = f"Found {format_count(len(layout.burst_ids), 'burst')}."
        if keep:
            hidden_count = self._keep_frames(layout, layout.proposed_rows)
            summary += f" Hid {format_count(hidden_count, 'other frame')}."
        columns = {"proposed": is_proposed.astype(np.int64)}
        return Pictures(self._service, layout.frames, None, columns, summary)

    def keep_frames(self, pictures: PictureSelection) -> int:
        """Hide the other frames of the bursts of `pictures`, and return their number."""
        rows = self._get_rows(pictures)
        return self._keep_frames(self._service.culling.group_bursts(), rows)

    def carry_over(self, pictures: PictureSelection) -> int:
        """Give the replacements among `pictures` the decisions of the pictures that they replaced.

        `find("is:replacement")` lists them. Return their number.
        """
        return self._service.pictures.carry_over(self._get_rows(pictures))[1]

    def import_labels(self, file: AnyPath, encoding: str = "utf-8") -> Labels:
        """Import buckets and ratings from `file`, a CSV or workbook, in `encoding`."""
        return self._import(self._service.buckets.read_sheet(as_path(file), encoding))

    def import_folder_names(self) -> Labels:
        """Put each visible picture in the bucket named after its directory."""
        return self._import(self._service.buckets.read_directory_names(self.find().ids))

    def import_keywords(self) -> Labels:
        """Put each visible picture in a bucket for each of its keywords."""
        return self._import(self._service.buckets.read_keywords(self.find().ids))

    def undo(self) -> bool:
        """Revert this object's last edit, and return whether there was one."""
        return self._service.undo_stack.undo() is not None

    def redo(self) -> bool:
        """Repeat the last edit that was undone, and return whether there was one."""
        return self._service.undo_stack.redo() is not None

    def relocate(self, old: AnyPath, new: AnyPath) -> int:
        """Record that the directory `old` is now `new`, and return its number of pictures."""
        return self._service.pictures.relocate(old, new)[1]

    def backups(self) -> list[Path]:
        """Return the paths of the library's backups, the newest first."""
        return [backup.path for backup in self._service.backups.list()]

    def restore(self, backup: AnyPath) -> None:
        """Put the buckets back as the file `backup` has them, after backing up the present ones."""
        self._service.backups.restore(as_path(backup))

    def _keep_frames(self, layout: BurstLayout, rows: Ints) -> int:
        if (result := self._service.culling.keep_frames(layout, rows)) is None:
            return 0
        self._service.pictures.record_evidence(result.rows)
        return int(np.isin(layout.frames, result.rows).sum())

    def _import(self, labels: Labels) -> Labels:
        self._service.buckets.import_labels(labels)
        self._service.pictures.record_evidence(
            np.fromiter(chain(labels.ratings, *labels.rows.values()), np.int64)
        )
        return labels

    def _get_rows(self, pictures: PictureSelection, add_unknown: bool = False) -> Ints:
        if not isinstance(pictures, Pictures):
            return self._service.pictures.find_rows(list(iterate_paths(pictures)), add_unknown)
        if pictures._service.table.records["id"] != self._service.refresh().records["id"]:
            raise MediaTableError(f"These pictures are from another library than {self.path}.")
        return pictures.ids
