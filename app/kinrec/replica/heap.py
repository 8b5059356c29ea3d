"""Handing freed memory back to the system."""

import ctypes

_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)  # only glibc has it, or needs it


def release_free_memory() -> None:
    """After replaying an import, glibc would keep more in work arrays than the ratings take."""
    if _trim:
        _trim(0)
