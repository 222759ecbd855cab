import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mediatable.library.storage.schema import PAGE_SIZE
from mediatable.library.storage.table import Table
from mediatable.library.storage.transaction import Transaction

ROW_COUNT = 40 * PAGE_SIZE - 3
ROWS = st.lists(st.integers(0, 5) | st.integers(0, ROW_COUNT - 1), max_size=3)
STEPS = st.tuples(ROWS, st.sampled_from([0, 1, 5, 3 * PAGE_SIZE]), st.booleans())


def apply_step(table, rows, appended_count, value):
    transaction = Transaction(table)
    transaction.set_cells("size", [*rows, *transaction.append_rows(appended_count)], value)
    return table.apply_changes(transaction.records, transaction.serialize_pages())


@given(st.lists(STEPS, min_size=1, max_size=8))
def test_every_snapshot_keeps_its_cells_however_it_is_read(steps):
    snapshots = [(apply_step(Table(), [], ROW_COUNT, 1), np.ones(ROW_COUNT))]
    probed_rows = [ROW_COUNT - 1]
    for value, (rows, appended_count, is_read_whole) in enumerate(steps, 2):
        table, expected = snapshots[-1]
        expected = np.append(expected, np.full(appended_count, value))
        expected[rows] = value
        probed_rows += rows
        snapshots.append((table := apply_step(table, rows, appended_count, value), expected))
        if is_read_whole:
            assert np.array_equal(table["size"], expected)
    for table, expected in snapshots:
        rows = np.array([*probed_rows, table.row_count - 1])
        assert table.take("size", rows).tolist() == expected[rows].tolist()
        assert [table.get_cell("size", row) for row in rows] == expected[rows].tolist()
        assert np.array_equal(table.copy_page("size", 0), expected[:PAGE_SIZE])
        assert np.array_equal(table["size"], expected)


def test_small_change_copies_no_column_until_it_is_read_whole():
    first = apply_step(Table(), [], ROW_COUNT, 1)
    second = apply_step(first, [7], 0, 2)
    assert second.get_cell("size", 7) == 2
    assert np.shares_memory(second.arrays["size"].get_page(1), first["size"])
    assert not np.shares_memory(second["size"], first["size"])
