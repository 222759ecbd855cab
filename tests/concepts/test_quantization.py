"""Quantising weights, and their cache on disk."""

import os

import numpy as np
import pytest
from safetensors.numpy import save_file

from mediatable.concepts import quantization
from mediatable.concepts.quantization import MAX_CODE, load_quantized_tensors, quantize_weights

WEIGHT = np.random.default_rng(0).normal(size=(5, 9)).astype(np.float32)


@pytest.fixture
def source_path(tmp_path):
    save_file({"layer": WEIGHT}, tmp_path / "source")
    return tmp_path / "source"


def assert_loads_weight(source_path, cache_path, weight=WEIGHT):
    tensors = load_quantized_tensors(source_path, ["layer"], cache_path)
    codes, scales = quantize_weights(weight)
    assert tensors.keys() == {"layer:codes", "layer:scales"}
    assert np.array_equal(tensors["layer:codes"], codes)
    assert np.array_equal(tensors["layer:scales"], scales)


def test_quantization_error_is_at_most_half_a_step():
    codes, scales = quantize_weights(WEIGHT)
    assert np.abs(codes).max() == MAX_CODE
    assert (np.abs(codes * scales - WEIGHT.T) <= 0.5001 * scales).all()


def test_second_load_reads_the_cache(source_path, tmp_path, monkeypatch):
    assert_loads_weight(source_path, tmp_path / "cache")
    monkeypatch.delattr(quantization, "quantize_weights")
    assert_loads_weight(source_path, tmp_path / "cache")


def test_damaged_cache_is_rebuilt(source_path, tmp_path):
    assert_loads_weight(source_path, cache_path := tmp_path / "cache")
    intact = cache_path.read_bytes()
    flipped_bit = intact[:-1] + bytes([intact[-1] ^ 1])
    other_dtype = intact.replace(b'"I8"', b'"U8"')
    for damaged in (b"", intact[:20], intact[:-1], flipped_bit, other_dtype):
        cache_path.write_bytes(damaged)
        assert_loads_weight(source_path, cache_path)
        assert cache_path.read_bytes() == intact


def test_cache_is_rebuilt_when_the_source_changes(source_path, tmp_path):
    assert_loads_weight(source_path, tmp_path / "cache")
    save_file({"layer": -WEIGHT}, source_path)
    os.utime(source_path, (1, 1))
    assert_loads_weight(source_path, tmp_path / "cache", -WEIGHT)


@pytest.mark.parametrize("cache_name", ["missing/cache", "source/cache", "."])
def test_unwritable_cache_is_skipped(source_path, tmp_path, cache_name):
    assert_loads_weight(source_path, tmp_path / cache_name)
    assert os.listdir(tmp_path) == ["source"]
