"""Writing a file so that it appears whole or not at all."""

import os
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from kinrec.errors import InvalidInput


@contextmanager
def output_stream(destination: str, mode: int = 0o666) -> Iterator[Any]:
    """Standard output if `destination` is "-". `mode` is for a new file."""
    try:
        yield from _stream(destination, mode)
    except BrokenPipeError:
        raise  # as in `| head`, which is no fault of the destination
    except OSError as error:
        raise InvalidInput(f"cannot write {destination}: {error.strerror or error}") from None


def _stream(destination: str, mode: int) -> Iterator[Any]:
    if destination == "-":
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    path = Path(destination)
    if path.exists() and not path.is_file():  # a pipe or a device cannot be replaced
        with path.open("wb") as stream:
            yield stream
        return
    path = Path(os.path.realpath(path))
    draft = path.with_name(f".kinrec-{secrets.token_hex(8)}.tmp")
    try:
        with open(draft, "xb", opener=partial(os.open, mode=mode)) as stream:
            if path.exists():
                draft.chmod(path.stat().st_mode)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
