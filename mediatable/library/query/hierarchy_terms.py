"""The query terms that select a subtree of the directories, dates or locations."""

import os
from collections.abc import Callable

from mediatable.library.query.wildcards import TextPattern
from mediatable.library.storage.table import Table
from mediatable.media.capture_dates import DatePrecision
from mediatable.utils.arrays import Bools

LOCATION_SEPARATOR = ", "
"""Between the town and the country in the column `location`."""
PARTIAL_PRECISIONS = {"year": DatePrecision.YEAR, "month": DatePrecision.MONTH}


def match_directory_tree(table: Table, path: str) -> Bools:
    """Return the mask of the rows in the directory at the absolute `path`, or below it."""
    column, text = table.texts["folder"], os.path.expanduser(path).replace("\\", "/")
    if prefix := text.rstrip("/"):
        return TextPattern(prefix, False, right_delimiters="/", is_path=True).match_column(column)
    return TextPattern("/", False, right_delimiters=None, is_path=True).match_column(column)


def match_country(table: Table, name: str) -> Bools:
    """Return the mask of the rows whose location is `name`, or a town in the country `name`."""
    column = table.texts["location"]
    town_mask = column.match_substring(f"{LOCATION_SEPARATOR}{name}\n")
    return town_mask | column.match_substring(name, whole_line=True)


def match_date_precision(table: Table, name: str) -> Bools:
    """Return the mask of the rows whose date is known only to the "year" or "month" `name`."""
    if (precision := PARTIAL_PRECISIONS.get(name.lower())) is None:
        raise ValueError(f"After “precision:”, expected year or month, not “{name}”.")
    mask: Bools = table["taken_precision"] == precision.value
    return mask


HIERARCHY_PREFIXES: dict[str, Callable[[Table, str], Bools]] = {
    "under": match_directory_tree,
    "country": match_country,
    "precision": match_date_precision,
}
"""Each function takes the text after the colon, and raises `ValueError` if that is invalid."""
