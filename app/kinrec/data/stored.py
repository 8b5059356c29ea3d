"""Every rating with its exact value and time, by user.

Scoring never reads these, so they are kept encoded, and rows are decoded when they are needed.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinrec.data.arrays import Bytes, Indices, Integers, grown
from kinrec.data.changes import UNDATED
from kinrec.data.merge import RECORD
from kinrec.data.rating_codec import MOST_BYTES, decode_row, encode_row
from kinrec.data.sparse import END, LIMIT, START, Rows, SparseRows, lay_out, with_slack
from kinrec.jit import kernel

_BLOCK_RATINGS = 1 << 16  # decoded, they fit a processor's cache


class StoredRatings:
    """Rows of bytes in one arena. A row that outgrows its place moves to the free end."""

    def __init__(self, lengths: Integers, newest: Integers, sizes: Integers, content: Bytes):
        """As `encoded` gives them."""
        self._size = len(lengths)
        self._lengths, self._newest = lengths, newest
        self._spans, self._arena = lay_out(sizes, sizes), content
        self._free_from = len(content)
        self._make_room(0)

    @classmethod
    def empty(cls) -> "StoredRatings":
        lengths, newest, sizes = np.zeros((3, 0), np.int64)
        return cls(lengths, newest, sizes, np.zeros(0, np.uint8))

    def __len__(self) -> int:
        return self._size

    def __deepcopy__(self, _: object) -> "StoredRatings":
        return StoredRatings(*self.encoded())

    def lengths(self) -> Integers:
        return self._lengths[: self._size]

    def length_of(self, row: int) -> int:
        return self._lengths.item(row)

    def rows_since(self, timestamp: int) -> Indices:
        """The rows that hold a later rating."""
        return np.flatnonzero(self._newest[: self._size] > timestamp).astype(np.uint32)

    def encoded(self) -> tuple[Integers, Integers, Integers, Bytes]:
        """A copy: each row's length, newest timestamp and size in bytes, and all those bytes."""
        spans = self._spans[: self._size]
        sizes = spans[:, END] - spans[:, START]
        content = _moved(self._arena, spans, lay_out(sizes, sizes), int(sizes.sum()))
        return self.lengths().copy(), self._newest[: self._size].copy(), sizes, content

    def row(self, row: int) -> tuple[Indices, NDArray[Any]]:
        """One user's items and records."""
        return self._decoded(np.array([row], np.uint32), 0)[1:]

    def take(self, rows: Indices, spare: int = 0) -> SparseRows:
        """A copy of `rows`, numbered from 0. Its arrays end with `spare` free cells."""
        return SparseRows(self._decoded(rows, spare))

    def blocks(self, rows: Indices) -> Iterator[tuple[Indices, Rows]]:
        """Some of `rows` at a time, each time with their ratings, one after another."""
        for block in self.split(rows) or [rows]:
            yield block, self._decoded(block, 0)

    def split(self, rows: Indices) -> list[Indices]:
        """Into runs, none of them empty, whose ratings are few enough to decode at once."""
        block_of = np.cumsum(self._lengths[rows]) // _BLOCK_RATINGS
        if not len(rows) or block_of[0] == block_of[-1]:
            return [rows] if len(rows) else []
        return np.split(rows, np.flatnonzero(np.diff(block_of)) + 1)

    def put(self, rows: Indices, ratings: SparseRows) -> None:
        """Replace `rows` with those of `ratings`."""
        self._lengths[rows] = lengths = ratings.lengths()
        scratch, done = np.empty(lengths.max(initial=0) * MOST_BYTES, np.uint8), 0
        self._newest[rows] = _newest(ratings.arrays)
        while True:
            done, self._free_from, missing = _put(
                ratings.arrays, rows, done, scratch, self._arena, self._spans, self._free_from
            )
            if not missing:
                return
            self._make_room(missing + int(lengths[done:].sum()) * MOST_BYTES // 2)

    def grow(self, rows: int) -> None:
        """Append empty rows until there are `rows`."""
        self._size = rows
        self._lengths, self._newest = grown(self._lengths, rows), grown(self._newest, rows)
        if rows > len(self._spans):
            spare = np.zeros((len(self._lengths) - len(self._spans), 3), np.int64)
            self._spans = np.concatenate([self._spans, spare])

    def _decoded(self, rows: Indices, spare: int) -> Rows:
        lengths = self._lengths[rows]
        cells = int(lengths.sum()) + spare
        found = Rows(
            np.empty((len(rows), 3), np.int64), np.empty(cells, np.uint32), np.empty(cells, RECORD)
        )
        _decode(self._arena, self._spans, rows, lengths, found)
        return found

    def _make_room(self, extra: int) -> None:
        """The free end takes no memory until it is written to."""
        sizes = self._spans[:, END] - self._spans[:, START]
        room = with_slack(sizes)
        self._free_from = int(room.sum())
        spans = lay_out(sizes, room)
        self._arena = _moved(self._arena, self._spans, spans, (self._free_from + extra) * 5 // 4)
        self._spans = spans


def _moved(arena: Bytes, spans: Integers, new_spans: Integers, size: int) -> Bytes:
    target = np.empty(size, np.uint8)
    _copy_rows(arena, spans, target, new_spans)
    return target


@kernel
def _copy_rows(source: Bytes, spans: Integers, target: Bytes, new_spans: Integers) -> None:
    for row in range(len(spans)):
        _copy(source[spans[row, START] : spans[row, END]], target[new_spans[row, START] :])


@kernel
def _copy(source: Bytes, target: Bytes) -> None:
    for at in range(len(source)):  # several times faster than Numba's slice assignment
        target[at] = source[at]


@kernel
def _decode(arena: Bytes, spans: Integers, rows: Indices, lengths: Integers, found: Rows) -> None:
    end = 0
    for step, row in enumerate(rows):
        found.spans[step, START] = end
        end += lengths[step]
        found.spans[step, END] = found.spans[step, LIMIT] = end
        decode_row(arena[spans[row, START] :], found, step)


@kernel
def _newest(ratings: Rows) -> Integers:
    newest = np.empty(len(ratings.spans), np.int64)
    for row in range(len(newest)):
        latest = UNDATED
        for cell in range(np.uint64(ratings.spans[row, START]), np.uint64(ratings.spans[row, END])):
            latest = max(latest, ratings.values[cell]["timestamp"])
        newest[row] = latest
    return newest


@kernel
def _put(
    ratings: Rows,
    rows: Indices,
    first: int,
    scratch: Bytes,
    arena: Bytes,
    spans: Integers,
    free_from: int,
) -> tuple[int, int, int]:
    """Returns how far it got, the free end, and the room it lacked."""
    for step in range(first, len(rows)):
        span, size = spans[rows[step]], encode_row(ratings, step, scratch)
        if span[START] + size > span[LIMIT]:
            room = with_slack(size)
            if free_from + room > len(arena):
                return step, free_from, room
            span[START], span[LIMIT] = free_from, free_from + room
            free_from += room
        span[END] = span[START] + size
        _copy(scratch[:size], arena[span[START] :])
    return len(rows), free_from, 0
