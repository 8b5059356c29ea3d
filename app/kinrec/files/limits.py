"""Bounds far above real use, so that a wrong file is refused before it fills the memory."""

from kinrec.errors import InvalidInput

MAX_BYTES = 4 << 30  # after decompression
MAX_LINE_BYTES = 4 << 20
MAX_COLUMNS = 2_000
MAX_CELLS = 1_000_000_000


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise InvalidInput(f"it holds more than {MAX_BYTES >> 30} GiB of data; split it")


def check_shape(rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InvalidInput(f"it has more than {MAX_COLUMNS:,} columns")
    if rows * columns > MAX_CELLS:
        raise InvalidInput(f"it has more than {MAX_CELLS:,} cells; split it")


def check_line_lengths(text: bytes) -> None:
    start = 0
    while len(text) - start > MAX_LINE_BYTES:
        start = text.rfind(b"\n", start, start + MAX_LINE_BYTES + 1) + 1
        if not start:
            raise InvalidInput(f"it has a line longer than {MAX_LINE_BYTES >> 20} MiB")
