"""Parsing split ratios, and distributing groups over splits."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mediatable import MediaTableError
from mediatable.library.entities.splits import UNASSIGNED
from mediatable.library.export.split_ratios import SplitRatios
from mediatable.library.export.stratification import stratify_groups

RATIOS = SplitRatios.parse("80/10/10")


def stratify(classes, ratios=RATIOS, fixed_splits=None, seed=0):
    """Return the split of each picture of each of `classes`, which list group numbers."""
    classes = list(map(np.array, classes))
    splits = np.full(max(map(max, classes)) + 1, UNASSIGNED)
    for group, split in (fixed_splits or {}).items():
        splits[group] = split
    splits = stratify_groups(
        classes, splits, np.random.default_rng(seed).random(len(splits)), ratios
    )
    return [splits[groups] for groups in classes]


def count_splits(splits):
    return np.bincount(splits, minlength=3).tolist()


@pytest.mark.parametrize(
    "value",
    [
        *("80/10/10", "80:10:10", "80,10,10", "80, 10, 10", "80-10-10", " 80 10 10 ", "8:1:1"),
        *("0.8/0.1/0.1", ".8,.1,.1", "0,8/0,1/0,1", "80%/10%/10%", "80 % / 10 % / 10 %"),
        *("80/10/10%", "80.0/10/10", (80, 10, 10), [0.8, 0.1, 0.1], RATIOS),
    ],
)
def test_spellings_of_ratios_are_equal(value):
    assert SplitRatios.parse(value) == (0.8, 0.1, 0.1)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("80/20", "80/0/20"),
        ("4:1", "80/0/20"),
        ("1:1", "50/0/50"),
        ("90/10/0", "90/10/0"),
        ("33/33/33", "33.33/33.33/33.33"),
        ("99.5/0.25/0.25", "99.5/0.25/0.25"),
    ],
)
def test_ratios_are_normalized(text, expected):
    assert str(SplitRatios.parse(text)) == expected


@pytest.mark.parametrize(
    ("value", "message"),
    [
        *((text, "not two or three") for text in ("", "80", 0.8, "70/10/10/10", "a/b", "80//20")),
        *((text, "not two or three") for text in ("-80/20", "110/-10", "nan/1", "9" * 999 + "/1")),
        ("80/10/5", "adds up to 95, not 100"),
        ("80/10", "adds up to 90, not 100"),
        ("0.8/0.3", "adds up to 1.1, not 1"),
        ("8%/1%/1%", "adds up to 10, not 100"),
        *((text, "needs a share") for text in ("100/0", "0/50/50", "0/0")),
    ],
)
def test_invalid_ratios_are_refused(value, message):
    with pytest.raises(MediaTableError, match=message):
        SplitRatios.parse(value)


@pytest.mark.parametrize(
    ("size", "expected"),
    [(1, [1, 0, 0]), (2, [1, 1, 0]), (3, [1, 1, 1]), (5, [3, 1, 1]), (200, [160, 20, 20])],
)
def test_class_gets_its_shares_and_fills_splits_in_order(size, expected):
    assert count_splits(stratify([range(size)])[0]) == expected


def test_small_classes_do_not_all_round_one_way():
    splits = stratify([range(15 * index, 15 * index + 15) for index in range(20)])
    assert count_splits(np.concatenate(splits)) == [240, 30, 30]


def test_new_pictures_restore_shares_without_moving_others():
    (splits,) = stratify([range(100)], fixed_splits=dict.fromkeys(range(50), 0))
    assert count_splits(splits) == [80, 10, 10] and not splits[:50].any()


def test_large_groups_reach_every_split_across_seeds():
    groups = [0] * 5 + list(range(1, 96))
    results = [stratify([groups], seed=seed)[0] for seed in range(40)]
    assert {splits[0] for splits in results} == {0, 1, 2}
    assert all(count_splits(splits) == [80, 10, 10] for splits in results)


@given(st.lists(st.integers(1, 30), min_size=3, max_size=40), st.integers(0, 99))
def test_three_groups_fill_every_split_within_a_group_of_its_share(sizes, seed):
    (splits,) = stratify([np.repeat(np.arange(len(sizes)), sizes)], seed=seed)
    counts = np.array(count_splits(splits))
    assert counts.all()
    assert (abs(counts - np.array(RATIOS) * sum(sizes)) <= 2 * max(sizes)).all()
