"""The few popular columns cause most of the work, so large jobs add them up densely.

Ratings in half steps fit a byte and their sums 16 bits, which one SIMD instruction adds 16 or 32
at a time, where the sparse loop takes one. Integers are exact, so the scores keep every bit.

Memory cannot deliver the bytes that fast. So the head is cut into tiles of LANES targets, and a
whole batch of rows goes over each tile while it is in the cache.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from kinrec.data.arrays import Bytes, Floats, Indices, Integers, Scores, Words
from kinrec.data.matrix import HIGHEST, Side
from kinrec.data.sparse import END, START, Rows, cells_in
from kinrec.jit import borrowing_kernel, kernel
from kinrec.measures.definition import BINARY, STRETCH, Overlap
from kinrec.neighbours.accumulate import is_light
from kinrec.neighbours.simd import CACHE_LINE, LANES, load, nonzero, prefetch, spread, store

LARGEST_BATCH = 256
_BATCH_WORDS = 16 << 20  # per thread
_SPARSEST = 28  # a dense column pays once one row in this many is in it
_CELLS_AHEAD = 32
_BYTE, _WORD = 255, 65535


class Head(NamedTuple):
    slots: Integers  # per column, its place in each tile, or -1
    levels: Bytes  # by tile, slot and target: the rating × `scale`, and 0 where there is none
    scale: int
    most: int  # how many of a row's columns can be added before 16 bits could overflow
    # One thread's working memory:
    batch: Words = np.zeros((1, 0, 0), np.uint16)  # by row, kind of sum and target
    tail_columns: Indices = np.zeros(0, np.uint32)
    tail_values: Scores = np.zeros(0, np.float32)


class _Cells(NamedTuple):
    """The cells that a batch has in the head. Row `places[r]` has those up to `ends[r]`."""

    places: Integers
    ends: Integers
    slots: Indices
    factors: Words  # two each: a term's base and slope, or for the moments x and x²


NO_HEAD = Head(np.zeros(0, np.int64), np.zeros((0, 0, 0), np.uint8), 1, 0)


def dense_head(columns: Side, rows: int, overlap: Overlap) -> Head:
    """NO_HEAD where sums in integers would not be exact."""
    popular = np.flatnonzero(columns.liked.lengths() * _SPARSEST >= max(rows, 1))
    if not len(popular):
        return NO_HEAD
    binary = overlap is BINARY
    scale = 1 if binary else _scale(columns.liked.arrays)
    highest = 1 if binary else int(scale * columns.summary(HIGHEST).max())
    if not scale or highest > _BYTE:
        return NO_HEAD
    levels = _aligned((math.ceil(rows / LANES), len(popular), LANES), np.uint8)
    largest_term = 2 * highest if overlap.linear else highest**2
    head = Head(np.full(len(columns), -1), levels, scale, _WORD // largest_term)
    head.slots[popular] = np.arange(len(popular))
    _fill(columns.liked.arrays, popular, binary, head)
    return head


def with_batch(head: Head, overlap: Overlap, min_support: int) -> Head:
    """A head for one thread to use."""
    if head is NO_HEAD:
        return head
    kinds, targets = max(overlap.width, 1 + (min_support > 1)), len(head.levels) * LANES
    rows = min(LARGEST_BATCH, _BATCH_WORDS // (kinds * targets) + 1)
    return head._replace(
        batch=_aligned((rows, kinds, targets), np.uint16),
        tail_columns=np.empty(len(head.slots), np.uint32),
        tail_values=np.empty(len(head.slots), np.float32),
    )


def _aligned(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """Zeros that start on a cache line, so that no SIMD load needs two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + CACHE_LINE, np.uint8)
    return memory[-memory.ctypes.data % CACHE_LINE :][:size].view(dtype).reshape(shape)


@borrowing_kernel
def _scale(matrix: Rows) -> int:
    """1 if all values are whole, 2 if they are in half steps, else 0."""
    not_whole = not_half = 0
    for row in range(len(matrix.spans)):
        for cell in range(np.uint64(matrix.spans[row, START]), np.uint64(matrix.spans[row, END])):
            value = matrix.values[cell]
            not_whole += value != np.floor(value)
            not_half += value + value != np.floor(value + value)
    return 0 if not_half else 2 if not_whole else 1


@borrowing_kernel
def _fill(matrix: Rows, popular: Integers, binary: bool, head: Head) -> None:
    for slot, row in enumerate(popular):
        for cell in range(np.uint64(matrix.spans[row, START]), np.uint64(matrix.spans[row, END])):
            target, level = matrix.columns[cell], int(head.scale * matrix.values[cell])
            head.levels[target // LANES, slot, target % LANES] = 1 if binary else level


@borrowing_kernel
def _parts(head: Head, overlap: Overlap) -> int:
    """An overlap is counted in this many parts to 1, which makes every term whole."""
    return head.scale * (2 if overlap.linear else head.scale)


@kernel
def sum_batch(
    rows: Rows, chosen: Indices, columns: Rows, targets: int, head: Head, overlap: Overlap
) -> None:
    """Fill `head.batch` for those of the `chosen` rows that are not light."""
    room, parts = cells_in(rows, chosen) + _CELLS_AHEAD + 1, _parts(head, overlap)
    slots, factors = np.empty(room, np.uint32), np.empty(2 * room, np.uint16)
    places, ends = np.empty(len(chosen), np.int64), np.empty(len(chosen), np.int64)
    heavy = count = 0
    for place, row in enumerate(chosen):
        start, end = rows.spans[row, START], rows.spans[row, END]
        if is_light(rows.columns[start:end], columns, targets):
            continue
        limit = count + head.most
        for cell in range(np.uint64(start), np.uint64(end)):
            slot, x = head.slots[rows.columns[cell]], np.float64(rows.values[cell])
            if overlap.width > 1:
                first, second = head.scale * x, head.scale * x * head.scale * x
            else:
                first = parts * (overlap.constant + overlap.linear * x)
                second = parts / head.scale * (overlap.linear + overlap.product * x)
            slots[count], factors[2 * count], factors[2 * count + 1] = slot, first, second
            count += slot >= 0
        count = min(count, limit)
        places[heavy], ends[heavy] = place, count
        heavy += 1
    _sum_tiles(_Cells(places[:heavy], ends, slots, factors), head)


@borrowing_kernel
def _sum_tiles(cells: _Cells, head: Head) -> None:
    _, kinds, targets = head.batch.shape
    none = spread(0)
    for tile in range(len(head.levels)):
        levels, end = head.levels[tile], np.uint64(0)
        for step, place in enumerate(cells.places):
            start, end = end, np.uint64(cells.ends[step])
            at = place * kinds * targets + tile * LANES
            if kinds == 6:
                count = a = b = aa = bb = ab = none
                for cell in range(start, end):
                    x, xx, y = _cell(cells, cell, levels)
                    rated = nonzero(y)
                    count, a, b = count + rated, a + x * rated, b + y
                    aa, bb, ab = aa + xx * rated, bb + y * y, ab + x * y
                for kind, moment in enumerate((count, a, b, aa, bb, ab)):
                    store(head.batch, at + kind * targets, moment)
            else:
                overlap = count = none
                for cell in range(start, end):
                    base, slope, y = _cell(cells, cell, levels)
                    overlap = overlap + (base * nonzero(y) + slope * y)
                    if kinds == 2:
                        count = count + nonzero(y)
                store(head.batch, at, overlap)
                if kinds == 2:
                    store(head.batch, at + targets, count)


@borrowing_kernel
def _cell(cells: _Cells, cell: Any, tile: Bytes) -> tuple[Any, Any, Any]:
    """In lanes, a cell's two factors and its column's levels."""
    for line in range(0, LANES, CACHE_LINE):
        prefetch(tile, cells.slots[cell + np.uint64(_CELLS_AHEAD)] * LANES + line)
    first, second = cells.factors[cell + cell], cells.factors[cell + cell + np.uint64(1)]
    return spread(first), spread(second), load(tile, cells.slots[cell] * LANES)


@borrowing_kernel
def list_tail(columns: Indices, values: Scores, head: Head) -> int:
    """Put the cells of a row that `sum_batch` leaves out in the head's tail. Returns how many."""
    count = 0
    for step, column in enumerate(columns):
        head.tail_columns[count], head.tail_values[count] = column, values[step]
        count += (head.slots[column] < 0) | (step - count >= head.most)
    return count


@borrowing_kernel
def add_head(
    head: Head, place: int, overlap: Overlap, first: int, sums: Floats, support: Indices
) -> None:
    """Add row `place` of the batch to a stretch of targets, laid out as `finish` takes it."""
    own, start, count = head.batch[place], np.uint64(first), np.uint64(len(support))
    for kind in range(overlap.width):
        if overlap.width == 1:
            unit = 1 / _parts(head, overlap)
        else:  # the count, two sums of levels and three sums of their products
            unit = 1.0 if kind == 0 else 1 / (head.scale if kind < 3 else head.scale * head.scale)
        at = np.uint64(kind * STRETCH)
        for target in range(count):
            sums[at + target] += unit * own[kind, start + target]
    if len(own) == 2:
        for target in range(count):
            support[target] += own[1, start + target]
