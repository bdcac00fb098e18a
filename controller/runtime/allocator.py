"""Making sure that memory which has been freed is used again, or leaves the process."""

import ctypes
import gc
from contextlib import suppress
from functools import cache

from controller.runtime.memory import KIB

_M_MMAP_THRESHOLD, _M_ARENA_MAX = -3, -8


def share_heaps() -> None:
    """glibc would give every thread a heap of its own, and none would ever shrink. Call this before they start."""
    with suppress(AttributeError):  # another C library
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


@cache
def return_large_blocks() -> None:
    """Left alone, glibc comes to keep freed blocks of up to 32 MiB, apart for each thread. This holds process-wide."""
    with suppress(AttributeError):  # another C library
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 256 * KIB)


def return_garbage() -> None:
    """A script's objects refer to one another, so its values would stay until the collector happens to run."""
    gc.collect()
    with suppress(AttributeError):
        ctypes.CDLL(None).malloc_trim(0)
