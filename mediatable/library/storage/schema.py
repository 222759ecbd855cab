"""The registry of columns. A picture's id is its row index, which never changes.

Storage, queries, the table view, exports and backups all derive from `COLUMN_SPECS`.
"""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from enum import Enum, Flag, auto
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mediatable.media.capture_dates import DatePrecision
from mediatable.utils import capture_formats, cell_formats

PAGE_SIZE = 4096
"""The number of rows that are stored and replaced together."""
TEXT = "O"
"""The `dtype` of a column of byte strings."""
RATING_OFFSET = 2
"""Added to a rating, from -1 to 5, in the columns in which 0 means none."""


class ValueKind(Enum):
    """How a column's values are parsed in queries, sorted, and formatted by default."""

    TEXT = auto()
    SCORE = auto()
    NUMBER = auto()
    BYTES = auto()
    DATE = auto()
    FOCAL_LENGTH = auto()
    APERTURE = auto()
    EXPOSURE = auto()
    DEGREES = auto()


class Role(Flag):
    """The mechanisms that a column takes part in."""

    NONE = 0
    DECISION = auto()
    """Set by the user and impossible to compute again, so it is backed up."""
    FROM_PIXELS = auto()
    """Reset to NaN when the picture's pixels change."""
    PER_FILE = auto()
    """Copied from a video's first row to the rows of its later shots."""
    IDENTITY = auto()
    """Kept in backups, to find the picture again and to credit it."""
    METADATA = auto()
    """Filled from the entry of `FileInfo.metadata` that has its key."""
    SEARCHED = auto()
    """Matched by a bare word in a query."""
    LIST = auto()
    """Text with one item on each line."""
    INTEGER = auto()
    """Exported as whole numbers."""


class Section(Enum):
    """Where the table view shows a column. Sections appear in this order."""

    LEADING = auto()
    PREDICTION = auto()
    """Before the scores, and only in a library that has been categorized."""
    OPTIONAL = auto()
    """After the scores, and hidden by default."""
    CREDITS = auto()
    """Last, and only in a library that has downloads."""


@dataclass(frozen=True)
class ColumnSpec:
    """The declaration of one column, or of a family of columns whose keys are `key/...`."""

    key: str
    """The stored name. With a `kind`, it is also the name in queries and in `--sort`."""
    dtype: str | None
    """A little-endian numpy type code, `TEXT`, or None for a column that is not stored."""
    roles: Role = Role.NONE
    _: KW_ONLY
    kind: ValueKind | None = None
    """None for an internal column, which users cannot sort by or query."""
    title: str = ""
    section: Section | None = None
    width_sample: str = ""
    """Text as wide as the column should be in the table view."""
    query_prefix: str = ""
    """The word before the colon in a query term that matches this text column."""
    export_name: str = ""
    """The CSV header and JSON Lines key. Without one, the column is not exported."""
    value_names: tuple[str, ...] = ()
    """For a column of small integers, the text that is exported for each."""
    input_keys: tuple[str, ...] = ()
    """The columns passed to `compute` and `formatter`. The default is the column itself."""
    compute: Callable[..., NDArray[Any]] | None = None
    """Returns the values to sort and query by, with NaN for unknown ones."""
    formatter: Callable[..., str] | None = None
    """Formats one cell. The default depends on `kind`."""
    long_formatter: Callable[[Any], str] | None = None
    """Formats the column's own cell where there is more room than in the table view."""


def _replace_zero_with_nan(values: NDArray[Any]) -> NDArray[np.float64]:
    return np.where(values > 0, values, np.nan)


def merge_ratings(file_ratings: NDArray[Any], stars: NDArray[Any]) -> NDArray[np.float32]:
    """Return the ratings of the cells `stars`, or `file_ratings` where the user has set none."""
    return np.where(stars > 0, stars - np.float32(RATING_OFFSET), file_ratings)


_FILE = Role.PER_FILE | Role.IDENTITY
_METADATA = Role.PER_FILE | Role.METADATA

# fmt: off
_DECLARATIONS = (
    ColumnSpec("name", TEXT, _FILE | Role.SEARCHED, kind=ValueKind.TEXT, query_prefix="name",
               title="Name", section=Section.LEADING, width_sample="IMG_00000.jpg",
               input_keys=("name", "origin", "title", "time"),
               formatter=cell_formats.format_display_name,
               long_formatter=cell_formats.format_text),
    ColumnSpec("folder", TEXT, _FILE, kind=ValueKind.TEXT, query_prefix="folder",
               title="Folder", section=Section.LEADING, width_sample="Holidays",
               formatter=cell_formats.format_base_name, long_formatter=cell_formats.format_text),
    # The capture time, or else the modification time, in seconds since 1970 on the local clock.
    ColumnSpec("date", "<f8", _FILE, kind=ValueKind.DATE, export_name="date",
               title="Date", section=Section.LEADING, width_sample="2000-00-00"),
    ColumnSpec("size", "<i8", _FILE | Role.INTEGER, kind=ValueKind.BYTES, export_name="size",
               title="Size", section=Section.LEADING, width_sample="000 kB",
               compute=lambda size: size.astype(float)),
    ColumnSpec("width", "<i4", _FILE | Role.INTEGER, kind=ValueKind.NUMBER, export_name="width",
               compute=_replace_zero_with_nan),
    ColumnSpec("height", "<i4", _FILE | Role.INTEGER, kind=ValueKind.NUMBER, export_name="height",
               compute=_replace_zero_with_nan),
    ColumnSpec("megapixels", None, kind=ValueKind.NUMBER, input_keys=("width", "height"),
               title="Dimensions", section=Section.LEADING, width_sample="0000×0000",
               compute=lambda width, height: _replace_zero_with_nan(width * (height / 1e6)),
               formatter=cell_formats.format_dimensions),
    ColumnSpec("camera", TEXT, _METADATA | Role.IDENTITY, kind=ValueKind.TEXT,
               query_prefix="camera", export_name="camera",
               title="Camera", section=Section.OPTIONAL, width_sample="Canon EOS 5D Mark"),
    ColumnSpec("taken", "<f8", _METADATA | Role.IDENTITY, kind=ValueKind.DATE,
               export_name="taken",
               title="Taken", section=Section.OPTIONAL, width_sample="2000-00-00"),
    ColumnSpec("rating", "<f4", _METADATA | Role.IDENTITY | Role.INTEGER, kind=ValueKind.NUMBER,
               export_name="rating", input_keys=("rating", "stars"), compute=merge_ratings,
               title="Rating", section=Section.OPTIONAL, width_sample="★★★★★"),
    ColumnSpec("keywords", TEXT, _METADATA | Role.SEARCHED | Role.LIST, kind=ValueKind.TEXT,
               query_prefix="keyword", export_name="keywords",
               title="Keywords", section=Section.OPTIONAL, width_sample="harbour, boats, evening"),
    # The start of a video shot, in seconds.
    ColumnSpec("time", "<f8", Role.IDENTITY, kind=ValueKind.NUMBER, export_name="time",
               title="Time", section=Section.OPTIONAL, width_sample="00:00.0",
               formatter=cell_formats.format_timecode),
    ColumnSpec("title", TEXT, _METADATA | Role.IDENTITY | Role.SEARCHED, kind=ValueKind.TEXT,
               query_prefix="title", export_name="title",
               title="Title", section=Section.OPTIONAL, width_sample="A harbour at dusk"),
    ColumnSpec("owner", TEXT, _METADATA | Role.IDENTITY, kind=ValueKind.TEXT,
               query_prefix="owner", export_name="owner",
               title="Owner", section=Section.CREDITS, width_sample="A photographer"),
    ColumnSpec("licence", TEXT, _FILE, kind=ValueKind.TEXT,
               query_prefix="licence", export_name="licence",
               title="Licence", section=Section.CREDITS, width_sample="CC BY-NC-SA 2.0"),
    ColumnSpec("tags", TEXT, _FILE | Role.SEARCHED | Role.LIST, kind=ValueKind.TEXT,
               query_prefix="tag", export_name="tags",
               title="Tags", section=Section.CREDITS, width_sample="harbour, boats, evening"),
    ColumnSpec("page", TEXT, _FILE, kind=ValueKind.TEXT, query_prefix="page", export_name="page",
               title="Page", section=Section.CREDITS,
               width_sample="https://www.flickr.com/photos/00000000@N00"),
    # The row of the stack's cover plus one, on every member.
    ColumnSpec("stack", "<i4", Role.PER_FILE | Role.INTEGER, kind=ValueKind.NUMBER,
               export_name="stack", compute=_replace_zero_with_nan,
               formatter=lambda reference: str(reference or "")),
    ColumnSpec("lens", TEXT, _METADATA, kind=ValueKind.TEXT,
               query_prefix="lens", export_name="lens",
               title="Lens", section=Section.OPTIONAL, width_sample="EF24-105mm f/4L IS USM"),
    ColumnSpec("focal_length", "<f4", _METADATA, kind=ValueKind.FOCAL_LENGTH,
               export_name="focal_length",
               title="Focal length", section=Section.OPTIONAL, width_sample="Focal length"),
    ColumnSpec("aperture", "<f4", _METADATA, kind=ValueKind.APERTURE, export_name="aperture",
               title="Aperture", section=Section.OPTIONAL, width_sample="Aperture"),
    ColumnSpec("exposure", "<f4", _METADATA, kind=ValueKind.EXPOSURE, export_name="exposure",
               title="Exposure", section=Section.OPTIONAL, width_sample="1/00000 s"),
    ColumnSpec("iso", "<f4", _METADATA | Role.INTEGER, kind=ValueKind.NUMBER, export_name="iso",
               title="ISO", section=Section.OPTIONAL, width_sample="000000",
               long_formatter=capture_formats.format_iso),
    ColumnSpec("caption", TEXT, _METADATA | Role.SEARCHED, kind=ValueKind.TEXT,
               query_prefix="caption", export_name="caption", title="Caption",
               section=Section.OPTIONAL, width_sample="Boats return to the harbour at dusk"),
    ColumnSpec("latitude", "<f8", _METADATA, kind=ValueKind.DEGREES, export_name="latitude",
               title="Latitude", section=Section.OPTIONAL, width_sample="-00.00000°"),
    ColumnSpec("longitude", "<f8", _METADATA, kind=ValueKind.DEGREES, export_name="longitude",
               title="Longitude", section=Section.OPTIONAL, width_sample="-000.00000°"),
    ColumnSpec("location", TEXT, _METADATA | Role.SEARCHED, kind=ValueKind.TEXT,
               query_prefix="location", export_name="location",
               title="Location", section=Section.OPTIONAL, width_sample="Amsterdam, Netherlands"),
    ColumnSpec("taken_precision", "u1", _METADATA | Role.IDENTITY, export_name="taken_precision",
               value_names=tuple(precision.title.lower() for precision in DatePrecision)),
    ColumnSpec("sharpness", "<f4", Role.FROM_PIXELS, kind=ValueKind.NUMBER,
               export_name="sharpness",
               title="Sharpness", section=Section.OPTIONAL, width_sample="Sharpness",
               formatter=lambda value: "" if np.isnan(value) else f"{value:.1f}"),
    # The lowest row of the burst plus one, on every frame.
    ColumnSpec("burst", "<i4", Role.INTEGER, kind=ValueKind.NUMBER,
               export_name="burst", compute=_replace_zero_with_nan,
               formatter=lambda reference: str(reference or "")),
    ColumnSpec("predicted", TEXT, kind=ValueKind.TEXT, query_prefix="predicted",
               title="Predicted", section=Section.PREDICTION, width_sample="living room",
               formatter=cell_formats.format_base_name, long_formatter=cell_formats.format_text),
    ColumnSpec("confidence", "<f4", Role.FROM_PIXELS, kind=ValueKind.SCORE,
               title="confidence", section=Section.PREDICTION),
    # The number of the row's group of duplicates.
    ColumnSpec("group", "<f4", Role.FROM_PIXELS, kind=ValueKind.NUMBER),
    # The number of the row's cluster, from 1. The record "clusters" has their names.
    ColumnSpec("cluster", "<f4", Role.FROM_PIXELS, kind=ValueKind.NUMBER),

    ColumnSpec("origin", TEXT, _FILE),  # For a download: flickr:ID, or its URL.
    ColumnSpec("taken_source", "u1", _METADATA | Role.IDENTITY),  # A `DateSource`.
    # The time to the second that the file itself embeds. `taken` may come from its path.
    ColumnSpec("captured", "<f8", _METADATA | Role.IDENTITY),
    ColumnSpec("live-photo", "<u4", _METADATA),  # A digest of a Live Photo's content identifier.
    ColumnSpec("orientation", "u1", _METADATA),  # A sidecar's, if it differs from the file's.
    ColumnSpec("keyword-paths", TEXT, _METADATA),  # Lines such as Nature|Birds|Heron.
    ColumnSpec("incomplete", "?", Role.PER_FILE),  # Whether the file lacks its last bytes.
    ColumnSpec("stem", "<u4"),  # See `ingest/namesakes.py`.
    ColumnSpec("former", TEXT),  # The path before the last detected move.
    ColumnSpec("problem", TEXT),  # Why the file could not be scored.
    ColumnSpec("transient", "?"),  # Whether `problem` may go away, so a rescan tries again.
    ColumnSpec("modified", "<i8", _FILE),  # Nanoseconds since 1970.
    ColumnSpec("device", "<u4"),  # A digest of `st_dev` when the file was last seen.
    ColumnSpec("inode", "<u4"),  # A digest of `st_ino`, for files of equal size and time.
    # Random, to tell this row from one of the same index in a diverged copy of the library.
    ColumnSpec("token", "<u4", Role.IDENTITY),
    ColumnSpec("appearance", "?"),  # Whether the row's appearance record was written.
    ColumnSpec("sidecar", "<i8"),  # A digest of the sidecars' sizes and modification times.
    ColumnSpec("fingerprint", "<u8", Role.IDENTITY),  # A digest of the file; 0 until it is read.
    ColumnSpec("offline", "?", _FILE),
    ColumnSpec("read", "?"),  # Whether the fingerprint, size in pixels and metadata are current.
    ColumnSpec("outdated", "?"),  # Whether only the metadata is to be read again.
    ColumnSpec("edited", "?"),  # Whether the scores are still those of the file before an edit.
    ColumnSpec("unmerged", "?"),  # Whether a new row is yet to be compared with missing ones.
    ColumnSpec("unidentified", "?"),  # Whether it is yet to be compared with the row it replaces.
    ColumnSpec("previewed", "?"),  # Whether the file was searched for an embedded preview.
    ColumnSpec("score-origin", TEXT),  # Where the row's provisional scores, if any, came from.
    ColumnSpec("keyframe", "<f8", Role.IDENTITY),  # The time of the frame that shows a shot.
    # References to other rows hold the row index plus one, so that 0 means none.
    ColumnSpec("parent", "<i4", Role.IDENTITY),  # The first row of a later shot's video.
    ColumnSpec("replaces", "<i4"),  # The row whose path this row's file took.
    ColumnSpec("successor", "<i4"),  # The row that took over a retired row.
    ColumnSpec("score", "<f4", Role.FROM_PIXELS),  # score/MODEL/CONCEPT and score/ranking/ID.
    ColumnSpec("length", "<f4", Role.FROM_PIXELS),  # length/MODEL: the norm of a signature.
    ColumnSpec("map", "<f4", Role.FROM_PIXELS),  # map/x and map/y.
    ColumnSpec("bucket", "?", Role.DECISION),  # bucket/ID.
    ColumnSpec("rejected", "?", Role.DECISION),  # rejected/ID.
    ColumnSpec("unconfirmed", "?", Role.DECISION),  # unconfirmed/ID: members filed as predicted.
    ColumnSpec("hidden", "?", Role.DECISION),
    ColumnSpec("removed", "?", Role.DECISION),
    ColumnSpec("stars", "u1", Role.DECISION),  # This and the next two: `entities/ratings.py`.
    ColumnSpec("rating-exported", "u1"),
    ColumnSpec("rating-conflict", "?", Role.PER_FILE),
    ColumnSpec("seen", "?"),
    ColumnSpec("isolated", "?"),  # Whether the row is in the selection that was last shown alone.
    ColumnSpec("exported", "?"),  # Whether a sidecar was ever written for the row.
)
# fmt: on

COLUMN_SPECS = {spec.key: spec for spec in _DECLARATIONS}
TEXT_KEYS = frozenset(spec.key for spec in _DECLARATIONS if spec.dtype == TEXT)
MAP_KEYS = ("map/x", "map/y")
_DTYPES = {spec.key: np.dtype(spec.dtype) for spec in _DECLARATIONS if spec.dtype}


def get_key_prefix(key: str) -> str:
    """Return the part of a column or record `key` before its first slash."""
    return key.partition("/")[0]


def get_dtype(key: str) -> np.dtype[Any]:
    """Return the type of the cells of the stored column `key`."""
    return _DTYPES[get_key_prefix(key)]


def get_keys_with_role(role: Role) -> tuple[str, ...]:
    """Return the keys, or key prefixes, of the columns that have `role`."""
    return tuple(spec.key for spec in _DECLARATIONS if role in spec.roles)


_DECISION_PREFIXES = (*get_keys_with_role(Role.DECISION), "exclusive")  # That one is a record.
_PIXEL_PREFIXES = get_keys_with_role(Role.FROM_PIXELS)


def is_decision(key: str) -> bool:
    """Return whether the column or record `key` holds a decision of the user."""
    return get_key_prefix(key) in _DECISION_PREFIXES


def depends_on_pixels(key: str) -> bool:
    """Return whether the column `key` is invalid once the picture's pixels have changed."""
    return get_key_prefix(key) in _PIXEL_PREFIXES


def make_blank_column(key: str, row_count: int) -> NDArray[Any]:
    """Return `row_count` unset cells of the numeric column `key`: NaN for floats, else zero."""
    dtype = get_dtype(key)
    return np.full(row_count, np.nan, dtype) if dtype.kind == "f" else np.zeros(row_count, dtype)


def get_score_key(model_id: str, concept: str) -> str:
    """Return the key of the column with the scores of `model_id` for `concept`."""
    return f"score/{model_id}/{concept}"


def get_norm_key(model_id: str) -> str:
    """Return the key of the column with the norms of the signatures of `model_id`."""
    return f"length/{model_id}"
