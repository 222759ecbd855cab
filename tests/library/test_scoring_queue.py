import numpy as np

from mediatable.concepts.registry import find_model
from mediatable.library.ingest.scoring_queue import ScoringPass, ScoringQueue
from mediatable.library.storage.table import Table


def test_visible_rows_are_taken_first_and_no_row_twice():
    queue, visible_rows = ScoringQueue(ScoringPass(find_model())), np.array([7, 3, 500])
    queue.update(Table().apply_changes({"count": 9}, []), 9)
    assert queue.take(3, visible_rows) == [7, 3, 0]
    queue.update(Table().apply_changes({"count": 12}, []), 10)
    assert queue.take(99, visible_rows) == [1, 2, 4, 5, 6, 8, 9]
    assert queue.waiting_count == 0


def test_priority_rows_follow_visible_rows_and_in_flight_rows_are_skipped():
    queue = ScoringQueue(ScoringPass(find_model()))
    queue.reset({4})
    queue.update(Table().apply_changes({"count": 6}, []), 6)
    queue.priority_rows = np.array([5, 4, 2])
    assert queue.take(9, np.array([2])) == [2, 5, 0, 1, 3]
