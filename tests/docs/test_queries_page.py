"""docs/queries.md lists exactly the states that the parser accepts."""

from mediatable.library.query.parser import STATE_PREDICATES
from tests.docs.markdown import extract_code_spans, extract_table_rows, read_page


def test_state_table_lists_every_state():
    rows = extract_table_rows(read_page("queries.md"), "write `is:` and")
    documented_states = [state for row in rows for state in extract_code_spans(row[0])]
    assert sorted(documented_states) == sorted(STATE_PREDICATES)
