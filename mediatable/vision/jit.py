"""The numba configuration of every kernel."""

from collections.abc import Callable
from functools import partial
from typing import cast

import numba


def _create_dispatcher[**P, R](function: Callable[P, R], **options: object) -> Callable[P, R]:
    """Compile `function` on first use, cache it on disk if possible, and run it without the GIL."""
    create = partial(
        numba.njit, function, nogil=True, fastmath=True, error_model="numpy", no_cfunc_wrapper=True
    )
    try:
        dispatcher = create(cache=True, **options)
    except RuntimeError:  # No cache directory is writable, so each process compiles the kernel.
        dispatcher = create(cache=False, **options)
    return cast("Callable[P, R]", dispatcher)


def kernel[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Declare a kernel that relies on the loop vectoriser, and may allocate arrays.

    Its inner loops run over slices from index zero, so numba adds no negative-index checks, and
    results are cast back to narrow types, because numba widens all integer arithmetic to 64 bits.
    Without `forceinline`, a kernel that calls another is slower when it is loaded from the cache
    than when it has just been compiled.
    """
    return _create_dispatcher(function, forceinline=True)


def simd_kernel[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Declare a kernel that uses the vectors of `simd`, and writes to arrays of its caller.

    The first score waits for these to compile. They therefore avoid slices, allocation, `min`,
    `max` and NumPy functions, for each of which numba generates much code or compiles a function.
    Another kernel that calls one inlines its source, so that it is not also compiled separately.
    """
    return _create_dispatcher(function, _nrt=False, no_rewrites=True, inline="always")
