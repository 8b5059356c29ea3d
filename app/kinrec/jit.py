"""How kernels are compiled, and where the machine code is cached."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from platformdirs import user_cache_path
from xxhash import xxh3_64_hexdigest

_Function = TypeVar("_Function", bound=Callable[..., Any])
_KERNEL_FOLDERS = ("data", "measures", "neighbours", "ranking")


def _choose_cache_folder() -> bool:
    """Point Numba at a folder named after the kernels' source. False if none is writable.

    Numba notices edits only to a kernel's own file, not to the files of the kernels it calls.
    """
    package = Path(__file__).parent
    sources = sorted(path for part in _KERNEL_FOLDERS for path in (package / part).glob("*.py"))
    digest = xxh3_64_hexdigest(b"".join(path.read_bytes() for path in sources))
    folder = Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("kinrec")) / digest
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return False
    numba.config.CACHE_DIR = str(folder)
    return os.access(folder, os.W_OK)


# NumPy's error model drops the test before each division, which lets loops vectorise.
OPTIONS = {"cache": _choose_cache_folder(), "error_model": "numpy"}


def _compiled(function: _Function, counts_references: bool, inlined: bool) -> _Function:
    # Both are always given, or a kernel would inherit them from its first caller.
    options = OPTIONS | {"_nrt": counts_references, "forceinline": inlined}
    return cast(_Function, numba.njit(nogil=True, no_cfunc_wrapper=True, **options)(function))


def kernel(function: _Function) -> _Function:
    """Compile on first use. Kernels release the GIL, so plain threads run them in parallel."""
    return _compiled(function, counts_references=True, inlined=False)


def borrowing_kernel(function: _Function) -> _Function:
    """A kernel that neither makes nor returns an array, and so need not count references.

    Counting takes two atomic instructions per array and call, which a short row would feel.
    """
    return _compiled(function, counts_references=False, inlined=False)


def inlined_kernel(function: _Function) -> _Function:
    """A borrowing kernel that is copied into each caller, which drops what it does not use."""
    return _compiled(function, counts_references=False, inlined=True)
