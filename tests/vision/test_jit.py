import importlib

import pytest

KERNEL_SOURCE = """
from mediatable.vision.jit import kernel

@kernel
def add_one(value):
    return value + 1
"""


@pytest.mark.parametrize("is_cache_writable", [True, False])
def test_kernel_compiles_and_is_cached_if_possible(tmp_path, monkeypatch, is_cache_writable):
    module_name = "cached_kernel" if is_cache_writable else "uncached_kernel"
    (tmp_path / f"{module_name}.py").write_text(KERNEL_SOURCE)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    monkeypatch.setattr("numba.config.CACHE_DIR", "")
    if not is_cache_writable:
        # A file in place of each cache directory blocks even root, unlike permissions.
        (tmp_path / "__pycache__").touch()
        for name in ("XDG_CACHE_HOME", "HOME"):
            monkeypatch.setenv(name, str(tmp_path / "__pycache__"))
    add_one = importlib.import_module(module_name).add_one
    assert add_one(1) == 2
    assert len(add_one.signatures) == 1
    assert (add_one.stats.cache_path is not None) == is_cache_writable
    assert any(tmp_path.rglob("*.nbi")) == is_cache_writable
