"""Handing freed memory back to the system."""

import ctypes

_libc = ctypes.CDLL(None)
_trim = getattr(_libc, "malloc_trim", None)  # only glibc has it, or needs it
_M_ARENA_MAX = -8


def keep_one_heap() -> None:
    """Call before threads start. Each would get a heap of its own, whose end is never trimmed."""
    if _trim:
        _libc.mallopt(_M_ARENA_MAX, 1)


def release_free_memory() -> None:
    """After replaying an import, glibc would keep more in work arrays than the ratings take."""
    if _trim:
        _trim(0)
