"""The chips and top concepts that summarise a row."""

import numpy as np

from mediatable.library.entities.buckets import get_buckets
from mediatable.library.entities.models import get_active_model
from mediatable.library.entities.provisional import get_provisional_mask
from mediatable.library.entities.stacks import get_stacks
from mediatable.library.service import Table
from mediatable.media.formats import RAW_EXTENSIONS, VIDEO_EXTENSIONS, get_extension
from mediatable.utils.arrays import Ints
from mediatable.utils.files import decode_for_display

STATE_COLOUR = "#68707d"
FILE_STATES = ("offline", "incomplete")


def get_chips(table: Table, rows: Ints) -> list[list[tuple[str, str]]]:
    """Return, for each of `rows`, the (name, colour) of its buckets and status flags."""
    chip_specs = [(bucket.key, bucket.name, bucket.colour) for bucket in get_buckets(table)]
    chip_specs += [(state, state, STATE_COLOUR) for state in (*FILE_STATES, "hidden")]
    chips_by_row: list[list[tuple[str, str]]] = [[] for _ in rows]
    for key, name, colour in chip_specs:
        for index in np.flatnonzero(table[key][rows]).tolist() if key in table.arrays else ():
            is_unconfirmed = table[key.replace("bucket", "unconfirmed", 1)][rows[index]]
            prefix = "? " if is_unconfirmed and key.startswith("bucket/") else ""
            chips_by_row[index].append((prefix + name, colour))
    for index in np.flatnonzero(table["replaces"][rows]).tolist():
        old_row = table["replaces"][rows[index]] - 1
        if table["offline"][old_row] and not table["removed"][old_row]:
            names = [
                name
                for key, name, _ in chip_specs
                if key not in FILE_STATES and table[key][old_row]
            ]
            chips_by_row[index] += [(f"was {', '.join(names)}", STATE_COLOUR)] if names else []
    return chips_by_row


def get_stacked_files(table: Table, row: int) -> list[int]:
    """Return the other files of the stack whose cover is `row`, except those that are gone."""
    if not table["stack"].item(row):
        return []
    members = get_stacks(table).get_members(row)[1:]
    members = members[(table["parent"][members] == 0) & ~table["removed"][members]]
    return list(members[~table["offline"][members] | table["offline"][row]])


def get_stack_badge(table: Table, row: int) -> str:
    """Return the label for the other files of the stack of `row`, such as "+RAW", or ""."""
    extensions = (get_extension(table.texts["name"][r]) for r in get_stacked_files(table, row))
    labels = (
        "RAW"
        if extension in RAW_EXTENSIONS
        else "LIVE"
        if extension in VIDEO_EXTENSIONS
        else decode_for_display(extension[1:].upper())
        for extension in extensions
    )
    return "".join(f"+{label}" for label in dict.fromkeys(labels)).replace("+LIVE", " LIVE").strip()


def format_stack_paths(table: Table, row: int) -> str:
    """Return the path of `row`, and those of the other files of its stack on further lines."""
    rows = [row, *get_stacked_files(table, row)]
    return "\n".join(decode_for_display(table.get_path(member)) for member in rows)


def is_provisional(table: Table, row: int) -> bool:
    """Return whether the concept scores of `row` are not final yet."""
    return bool(get_provisional_mask(table, get_active_model(table), np.array([row]))[0])
