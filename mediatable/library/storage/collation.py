"""Ranking a million texts in natural order, with array operations that release the GIL."""

import numpy as np

from mediatable.utils.arrays import Bools, Ints, UInt8s, UInt32s, UInt64s

ZERO_DIGIT = ord("0")
KEY_BITS = 64


def compute_natural_keys(text: UInt8s) -> UInt8s:
    """Rewrite each number in `text` as its length and its digits, so img2 sorts before img10.

    Leading zeros are dropped.
    """
    is_digit = text - np.uint8(ZERO_DIGIT) < 10
    edges = np.flatnonzero(np.diff(is_digit, prepend=False, append=False))
    starts, ends = edges[::2], edges[1::2]
    first_digits, is_kept = starts.copy(), np.ones(len(text), bool)
    padded = np.arange(len(starts))
    while len(padded):
        offsets = first_digits[padded]
        padded = padded[(text[offsets] == ZERO_DIGIT) & (offsets + 1 < ends[padded])]
        is_kept[first_digits[padded]] = False
        first_digits[padded] += 1
    growth = np.append(0, 2 - (first_digits - starts)).cumsum()
    prefix_offsets = starts + growth[:-1]
    keys = np.empty(len(text) + growth[-1], np.uint8)
    is_copied = np.ones(len(keys), bool)
    is_copied[prefix_offsets] = is_copied[prefix_offsets + 1] = False
    keys[is_copied] = text[is_kept]
    keys[prefix_offsets] = ZERO_DIGIT
    keys[prefix_offsets + 1] = np.minimum(ends - first_digits, 255)
    return keys


def rank_texts(text: UInt8s) -> UInt32s:
    """Return, for each zero-terminated string in `text`, the number of smaller strings.

    Each round sorts one integer for each string that is still tied. It holds the string's group of
    ties, as many further bytes as fit, and its index.
    """
    cursors = np.flatnonzero(np.append(True, text[:-1] == 0)[: len(text)])
    ranks, tied = np.zeros(len(cursors), np.uint32), np.arange(len(cursors), dtype=np.uint32)
    starts_group = tied == 0
    while len(tied) > 1:
        order, starts_run = _sort_by_next_bytes(text, cursors, starts_group)
        tied = tied[order]
        ranks[tied] += _get_run_starts(starts_run) - _get_run_starts(starts_group)
        is_open = _find_open_runs(starts_run, (text.take(cursors) != 0)[order])
        tied, cursors, starts_group = tied[is_open], cursors[order[is_open]], starts_run[is_open]
    return ranks


def _sort_by_next_bytes(text: UInt8s, cursors: Ints, starts_group: Bools) -> tuple[UInt32s, Bools]:
    """Return the order that sorts each group, and where in that order a run of ties starts."""
    index_bits = len(cursors).bit_length()
    keys = starts_group.cumsum(dtype=np.uint64)
    _append_bytes(keys, text, cursors, 1 << (KEY_BITS - index_bits))
    keys <<= index_bits
    keys |= np.arange(len(keys), dtype=np.uint32)
    keys.sort()
    order = keys.astype(np.uint32) & np.uint32((1 << index_bits) - 1)
    keys >>= index_bits
    return order, np.append(True, keys[1:] != keys[:-1])


def _find_open_runs(starts_run: Bools, has_more_bytes: Bools) -> Bools:
    """Return the mask of the runs of several strings, of which at least one `has_more_bytes`."""
    runs = starts_run.cumsum(dtype=np.uint32)
    is_open = np.zeros(len(runs) + 1, bool)
    is_open[runs[has_more_bytes & ~(starts_run & np.append(starts_run[1:], True))]] = True
    return is_open[runs]


def _append_bytes(keys: UInt64s, text: UInt8s, cursors: Ints, key_limit: int) -> None:
    """Append the bytes at `cursors` to the ascending `keys`, while those stay below `key_limit`.

    A byte is a digit whose radix is the range of the values at its position, so a common prefix
    takes no room. `cursors` advance in place, and stay on a terminator.
    """
    key_count = int(keys[-1]) + 1
    while (column := text.take(cursors)).any():
        low = column.min()
        radix = int(column.max() - low) + 1
        if (key_count := key_count * radix) > key_limit:
            return
        if radix > 1:
            keys *= radix
            keys += column - low
        cursors += column != 0


def _get_run_starts(starts_run: Bools) -> UInt32s:
    """Return, for each element, the index of the first element of its run."""
    return np.maximum.accumulate(np.arange(len(starts_run), dtype=np.uint32) * starts_run)
