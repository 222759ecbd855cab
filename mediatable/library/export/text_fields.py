"""Building lines of text from columns, with array operations that release the GIL.

A *field* is a part of every line: constant bytes, or an array of byte strings of one width. Zero
bytes, which no exported text contains, are padding, and are dropped when the fields are joined.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mediatable.utils.arrays import Bools, Ints, UInt8s

BLOCK_BYTES = 1 << 20
"""The padded size of the lines that are joined together, so that they stay in the cache."""
MAX_PADDED_WIDTH = 96
"""A field with a longer text is padded for each block, so that its other texts take no room."""
GROUP = 10_000
"""Numbers are formatted by looking up four digits at a time."""
SECONDS_PER_DAY = 86_400

type Strings = NDArray[np.bytes_]


class LongStrings(NamedTuple):
    """The texts `buffer[start : start + length]`. The longest fits after any start."""

    buffer: bytes
    starts: Ints
    lengths: Ints

    def pad(self, selection: slice) -> Strings:
        """Return the texts of `selection`, padded to the longest."""
        lengths = self.lengths[selection]
        width = max(int(lengths.max()), 1)
        strings = _view_windows(self.buffer, width)[self.starts[selection]]
        masks = _view_windows(b"\xff" * width + bytes(width), width)[width - lengths]
        np.bitwise_and(strings.view(np.uint8), masks.view(np.uint8), strings.view(np.uint8))
        return strings


type Field = bytes | Strings | LongStrings


def _view_windows(buffer: bytes, width: int) -> Strings:
    """Return the `width` bytes at each offset of `buffer`, without copying."""
    return np.ndarray(len(buffer) - width + 1, f"S{width}", buffer, strides=1)


def take_texts(texts: Sequence[bytes], codes: Ints) -> Field:
    """Return the field that has `texts[code]` for each of `codes`."""
    if (codes == codes[0]).all():
        return texts[codes.item(0)]
    if (width := max(map(len, texts))) <= MAX_PADDED_WIDTH:
        return np.array(texts, f"S{width or 1}").take(codes)
    lengths = np.fromiter(map(len, texts), np.int64, len(texts))
    starts = lengths.cumsum() - lengths
    return LongStrings(b"".join([*texts, bytes(width)]), starts.take(codes), lengths.take(codes))


def select_text(mask: Bools, if_set: bytes, if_clear: bytes = b"") -> Field:
    """Return the field that has the text `if_set` where `mask` is set, and else `if_clear`."""
    return take_texts([if_clear, if_set], mask.view(np.uint8))


def clear_cells(strings: Strings, mask: Bools) -> Strings:
    """Empty `strings` in place where `mask` is set, and return it."""
    strings[mask] = b""
    return strings


@cache
def get_digit_groups() -> tuple[Strings, Strings]:
    """Return the texts of 0 to 9999 in full, then without leading or without trailing zeros."""
    characters = np.indices([10] * 4, np.uint8).reshape(4, GROUP) + np.uint8(ord("0"))
    no_leading, no_trailing = characters.copy(), characters.copy()
    for index in range(4):
        no_leading[index, : 10 ** (3 - index)] = no_trailing[index, :: 10 ** (4 - index)] = 0
    return (
        np.hstack([characters, no_leading]).T.copy().view("S4").ravel(),
        np.hstack([characters, no_trailing]).T.copy().view("S4").ravel(),
    )


def _format_digits(numbers: Ints, is_known: Bools) -> list[Field]:
    """Return the digits of the non-negative `numbers`, which are 0 unless `is_known`."""
    groups, fields = get_digit_groups()[0], list[Field]()
    fields.append(select_text(is_known & (numbers == 0), b"0"))
    while numbers.any():
        higher = numbers // GROUP
        fields.append(groups.take(numbers - (higher - (higher == 0)) * GROUP))
        numbers = higher
    return fields[::-1]


def format_integers(values: NDArray[np.float64], null: bytes) -> list[Field]:
    """Return fields for the whole numbers `values`, with `null` for NaN."""
    is_known = np.isfinite(values)
    numbers = np.abs(np.where(is_known, values, 0)).astype(np.int64)
    sign = select_text(values < 0, b"-")
    return [select_text(~is_known, null), sign, *_format_digits(numbers, is_known)]


def format_floats(values: NDArray[np.float64], null: bytes) -> list[Field]:
    """Return fields with the `repr` of each of `values`, and `null` unless it is finite."""
    if not (is_known := np.isfinite(values)).any():
        return [null]
    magnitudes = np.abs(np.where(is_known, values, 0))
    # A decimal of at most 15 digits is the `repr` of the closest float.
    group_count = 3 if magnitudes.max() < 1e3 else 2
    scale = GROUP**group_count
    scaled = np.rint(np.minimum(magnitudes, 1e15 / scale) * scale)
    is_plain = is_known & (scaled / scale == magnitudes) & (scaled < 1e15)
    is_plain &= (magnitudes >= 1e-4) | (magnitudes == 0)  # A smaller one has an exponent.
    numbers = (scaled * is_plain).astype(np.int64)
    whole = numbers // scale
    fields = [select_text(~is_known, null), select_text(is_plain & np.signbit(values), b"-")]
    fields += _format_digits(whole, is_plain)
    fraction = numbers - whole * scale
    fields.append(take_texts([b"", b".", b".0"], is_plain * (1 + (fraction == 0))))
    while fraction.any():
        scale //= GROUP
        digits = fraction // scale
        fraction = fraction - digits * scale
        fields.append(get_digit_groups()[1].take(digits + (fraction == 0) * GROUP))
    if len(others := np.flatnonzero(is_known & ~is_plain)):
        distinct, inverse = np.unique(values[others], return_inverse=True)
        codes = np.zeros(len(values), np.int64)
        codes[others] = inverse + 1
        fields.append(take_texts([b"", *(b"%r" % value for value in distinct.tolist())], codes))
    return fields


def format_dates(seconds: NDArray[np.float64], lengths: Ints) -> list[Field]:
    """Return fields with the first `lengths` characters of each ISO 8601 time, or none for NaN."""
    is_known = ~np.isnan(seconds)
    whole = np.where(is_known, seconds, 0).astype(np.int64)
    days = whole // SECONDS_PER_DAY
    time_of_day, first_day = whole - days * SECONDS_PER_DAY, days.min()
    is_used = np.bincount(days - first_day) > 0
    texts = (np.flatnonzero(is_used) + first_day).astype("datetime64[D]").astype("S10")
    dates, lengths = texts.take((is_used.cumsum() - 1).take(days - first_day)), lengths * is_known
    if len(partial := np.flatnonzero(lengths < 10)):
        dates[partial] = np.strings.slice(dates[partial], lengths[partial])
    minutes, (minute_texts, second_texts) = time_of_day // 60, _get_clock_texts()
    clock = minute_texts.take(minutes), second_texts.take(time_of_day - minutes * 60)
    return [dates, *(clear_cells(strings, lengths <= 10) for strings in clock)]


@cache
def _get_clock_texts() -> tuple[Strings, Strings]:
    return (
        np.array([b"T%02d:%02d:" % divmod(minute, 60) for minute in range(24 * 60)]),
        np.array([b"%02d" % second for second in range(60)]),
    )


def join_fields(fields: Sequence[Field], line_count: int) -> Iterator[UInt8s]:
    """Yield the `line_count` lines that `fields` make up, in blocks of whole lines."""
    fields = _merge_constants(fields)
    long_fields = [field for field in fields if isinstance(field, LongStrings)]
    fixed_width = sum(_get_width(field) for field in fields if not isinstance(field, LongStrings))
    start, block_lines = 0, BLOCK_BYTES // max(fixed_width, 1) + 1
    while start < line_count:
        selection = slice(start, min(start + block_lines, line_count))
        if long_fields:  # As many lines as fit when they are padded to the longest.
            widths = sum(np.maximum.accumulate(field.lengths[selection]) for field in long_fields)
            sizes = np.arange(1, selection.stop - start + 1) * (fixed_width + widths)
            selection = slice(start, start + max(int(sizes.searchsorted(2 * BLOCK_BYTES)), 1))
        yield _join_block(fields, selection)
        start = selection.stop


def _merge_constants(fields: Sequence[Field]) -> list[Field]:
    merged: list[Field] = []
    for field in fields:
        if isinstance(field, bytes) and merged and isinstance(merged[-1], bytes):
            merged[-1] += field
        elif not isinstance(field, bytes) or field:
            merged.append(field)
    return merged


def _get_width(field: bytes | Strings) -> int:
    return len(field) if isinstance(field, bytes) else field.itemsize


def _join_block(fields: Sequence[Field], selection: slice) -> UInt8s:
    template, arrays = bytearray(), dict[int, Strings]()
    for field in fields:
        if isinstance(field, bytes):
            template += field
        else:
            strings = field.pad(selection) if isinstance(field, LongStrings) else field[selection]
            arrays[len(template)] = strings
            template += bytes(strings.itemsize)
    lines = np.empty((selection.stop - selection.start, len(template)), np.uint8)
    lines[:] = np.frombuffer(template, np.uint8)
    for offset, strings in arrays.items():
        np.ndarray(len(lines), strings.dtype, lines, offset, len(template))[:] = strings
    padded = lines.reshape(-1)
    characters: UInt8s = padded[padded != 0]
    return characters
