"""Configuration of the C library's memory allocator."""

import ctypes
import platform

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8
"""The `mallopt` parameters, from glibc's malloc.h."""
MIN_MAPPED_BYTES, MAX_UNTRIMMED_BYTES = 7 << 20, 32 << 20
"""Mapping smaller arrays too would cost page faults for each chunk of a long computation."""


def limit_heap_growth() -> None:
    """Keep glibc from holding on to freed arrays. Other C libraries are left as they are.

    Threads that start later share the main arena, or each would keep the memory of the largest
    arrays that it has ever freed. Large arrays are mapped, so that they do not fragment the heap.
    """
    if platform.libc_ver()[0] == "glibc":
        set_option = ctypes.CDLL(None).mallopt
        set_option(M_ARENA_MAX, 1)
        set_option(M_MMAP_THRESHOLD, MIN_MAPPED_BYTES)
        set_option(M_TRIM_THRESHOLD, MAX_UNTRIMMED_BYTES)
