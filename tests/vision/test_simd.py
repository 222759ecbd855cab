"""The vector operations, and the memory accesses of the kernels that use them."""

import mmap
import sys
from ctypes import CDLL, c_size_t, c_void_p

import numba
import numpy as np
import pytest

from mediatable.concepts.registry import get_model_path
from mediatable.concepts.serialization import load_model
from mediatable.vision import cells, forest, pca, pyramid, sketch, svm
from mediatable.vision.simd import convert, load_clipped, store, store_clipped

SHAPES = [(1, 1), (34, 34), (35, 250), (250, 37), (188, 250), (250, 250)]


@numba.njit
def widen_vector(source, index, target):
    store(target, 0, convert(load_clipped(source, index, 8), np.int32))


@numba.njit
def copy_vector(source, target, index):
    store_clipped(target, index, load_clipped(source, 0, 8))


@pytest.fixture(scope="module")
def model():
    return load_model(get_model_path("instant"))


def create_noise(*shape):
    return np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)


def allocate_before_guard_page(shape, dtype=float):
    """Return an array of 0xFF bytes that ends where an inaccessible page begins."""
    byte_count = int(np.prod(shape)) * np.dtype(dtype).itemsize
    end = -(-byte_count // mmap.PAGESIZE) * mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, end + mmap.PAGESIZE), np.uint8)
    memory[:] = 0xFF
    assert CDLL(None).mprotect(c_void_p(memory.ctypes.data + end), c_size_t(mmap.PAGESIZE), 0) == 0
    return memory[end - byte_count : end].view(dtype).reshape(shape)


@pytest.mark.parametrize("index", [0, 2, 3, 9, 10, 15])
def test_clipped_operations_stop_at_the_end_of_the_array(index):
    values, loaded, stored = np.arange(-30, 0, dtype=np.int16), np.ones(8, np.int32), [0] * 30
    widen_vector(values[:10], index, loaded)
    assert loaded.tolist() == (values[index:10].tolist() + [0] * 8)[:8]
    target = np.zeros(30, np.int16)
    copy_vector(values, target[:10], index)
    stored[index : index + 8] = values[:8].tolist()
    assert target.tolist() == stored[:10] + [0] * 20


def test_non_contiguous_array_is_rejected():
    with pytest.raises(TypeError, match="C-contiguous"):
        widen_vector(np.zeros(32, np.int16)[::2], 0, np.zeros(8, np.int32))


@pytest.mark.skipif(sys.platform == "win32", reason="needs mprotect")
@pytest.mark.parametrize("shape", SHAPES)
def test_kernels_stay_within_buffers_and_ignore_their_initial_contents(model, shape, monkeypatch):
    pixels = allocate_before_guard_page((*shape, 3), np.uint8)
    pixels[:] = create_noise(*shape, 3)
    expected = model.predict(pixels)
    monkeypatch.setattr(np, "empty", allocate_before_guard_page)
    actual = model.predict(pixels)
    assert np.array_equal(actual.scores, expected.scores)
    assert np.array_equal(actual.signature, expected.signature)


def test_one_blank_image_compiles_every_signature(model):
    kernels = [
        cells._fill_surf_cells,
        cells._average_colours,
        pca._project_cells,
        forest._traverse_trees,
        pyramid._count_words,
        svm._sum_table_rows,
        sketch._compute_sketch,
    ]
    model.predict(np.zeros((64, 64, 3), np.uint8))
    signatures = [kernel.signatures for kernel in kernels]
    read_only = create_noise(100, 100, 3)
    read_only.flags.writeable = False
    images = [read_only, create_noise(100, 100, 4)[::-1, :, :3], create_noise(90, 100).T]
    for pixels in images + [create_noise(*shape, 3) for shape in SHAPES]:
        model.predict(pixels)
    assert all(signatures)
    assert [kernel.signatures for kernel in kernels] == signatures
