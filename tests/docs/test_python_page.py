"""The examples in docs/python.md run, and the names in its tables exist."""

import ast
import inspect
import shutil
import subprocess
import sys
import typing

import pytest

import mediatable
from tests.docs.markdown import (
    extract_code_blocks,
    extract_code_spans,
    extract_table_rows,
    read_page,
)
from tests.support import SAMPLE_COUNT, SAMPLES

PAGE = read_page("python.md")
FUNCTION_ROWS = extract_table_rows(PAGE, "function")
METHOD_ROWS = extract_table_rows(PAGE, "`Library` method")


def assert_signature_matches(call, function):
    """Assert that `function` has the parameters of the `ast.Call`, in order, with its defaults."""
    parameters = inspect.signature(function).parameters
    parameter_names = [name for name in parameters if name != "self"]
    assert len(call.args) <= len(parameter_names)
    for argument, name in zip(call.args, parameter_names, strict=False):
        if isinstance(argument, ast.Call):  # The argument is shown as its constructor.
            assert_signature_matches(argument, getattr(mediatable, argument.func.attr))
        else:
            assert argument.id == name
    for keyword in call.keywords:
        assert keyword.arg in parameters
        documented_default = ast.literal_eval(keyword.value)
        # `{}` documents a mapping whose default is None.
        assert parameters[keyword.arg].default == (
            None if documented_default == {} else documented_default
        )


def test_examples_score_categorize_and_export_the_samples(tmp_path):
    shutil.copytree(SAMPLES, tmp_path / "assets" / "samples")
    program = "\n".join(extract_code_blocks(PAGE, "python"))
    process = subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr

    cat_scores = {result.path.name: result.scores["cat"] for result in mediatable.score(SAMPLES)}
    top_names = sorted(sorted(cat_scores, key=cat_scores.get)[-3:])
    lines = process.stdout.splitlines()
    scored_lines = [line.split() for line in lines[:SAMPLE_COUNT]]
    assert {path: float(score) for path, score in scored_lines} == pytest.approx(
        {f"assets/samples/{name}": score for name, score in cat_scores.items()}
    )
    bucket_lines = lines[SAMPLE_COUNT:]
    for line, name in zip(bucket_lines[:3], top_names, strict=True):
        assert line.startswith(f"{tmp_path / 'assets' / 'samples' / name} ")
        assert line.endswith(" ('maybe cats',)")
    assert sorted(path.name for path in (tmp_path / "dataset/maybe cats").iterdir()) == top_names


@pytest.mark.parametrize(
    ("owner", "signature"),
    [
        pytest.param(owner, signature, id=signature.partition("(")[0])
        for owner, rows in ((mediatable, FUNCTION_ROWS), (mediatable.Library, METHOD_ROWS))
        for row in rows
        for signature in extract_code_spans(row[0])
    ],
)
def test_documented_signature_exists(owner, signature):
    call = ast.parse(signature, mode="eval").body
    assert owner is not mediatable or call.func.id in mediatable.__all__
    assert_signature_matches(call, getattr(owner, call.func.id))


@pytest.mark.parametrize(
    ("function_name", "attribute"),
    [
        (extract_code_spans(row[0])[0].partition("(")[0], attribute)
        for row in FUNCTION_ROWS
        for attribute in extract_code_spans(row[1])
    ],
)
def test_documented_result_attribute_exists(function_name, attribute):
    result_type = typing.get_type_hints(getattr(mediatable, function_name))["return"]
    expression = ast.parse(attribute, mode="eval").body
    if isinstance(expression, ast.Call):
        assert_signature_matches(expression, getattr(result_type, expression.func.id))
    else:
        assert attribute in {*dir(result_type), *inspect.get_annotations(result_type)}
