import ast
from pathlib import Path

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import mediatable
from mediatable.utils.integer_sets import match_members, sort_distinct, subtract_sets

INTEGERS = st.lists(st.integers(-5, 30) | st.integers(-(2**63), 2**63 - 1), max_size=40)


@given(INTEGERS, INTEGERS)
def test_set_operations_agree_with_python_sets(first, second):
    assert sort_distinct(first, np.array(second, np.int64)).tolist() == sorted({*first, *second})
    assert subtract_sets(first, second).tolist() == sorted(set(first) - set(second))
    mask = match_members(np.array(first, np.int64), np.array(second, np.int64))
    assert mask.tolist() == [value in second for value in first]


def test_library_code_calls_no_hashing_set_operation():
    """With a keyword such as `return_index`, `np.unique` sorts."""
    calls = [
        f"{path.name}:{node.lineno}"
        for package in ("library", "api", "gui")
        for path in (Path(mediatable.__file__).parent / package).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Call)
        and ast.unparse(node.func) in ("np.unique", "np.setdiff1d", "np.union1d", "np.intersect1d")
        and not node.keywords
    ]
    assert calls == []
