"""Keeps a worker's resident memory close to what it uses. On other systems than Linux, it does nothing."""

import ctypes
import sys

_LIBC = ctypes.CDLL(None) if sys.platform == "linux" else None
_PR_SET_THP_DISABLE = 41


def avoid_huge_pages() -> None:
    """Tables are reserved large and touched sparsely, so that each would take a huge page of 2 MB or more."""
    if _LIBC:
        _LIBC.prctl(_PR_SET_THP_DISABLE, *map(ctypes.c_ulong, (1, 0, 0, 0)))


def trim_heap() -> None:
    """Give back what glibc keeps of freed buffers, in an arena for each thread."""
    if trim := getattr(_LIBC, "malloc_trim", None):
        trim(ctypes.c_size_t(0))
