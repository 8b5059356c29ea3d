"""The few popular columns cause most of the work, so large jobs add them up densely.

Ratings in half steps fit a byte and their sums 16 bits, which one SIMD instruction adds 16 or 32
at a time, where the sparse loop takes one. Integers are exact, so the scores keep every bit.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinrec.data.arrays import Indices, Integers, Scores
from kinrec.data.matrix import HIGHEST, Side
from kinrec.data.sparse import END, START, Rows
from kinrec.jit import kernel
from kinrec.measures.definition import BINARY, Overlap
from kinrec.neighbours.accumulate import Scratch

_SPARSEST = 24  # a dense column pays once one row in this many is in it
_BYTE, _WORD = 255, 65535


class Head(NamedTuple):
    slots: Integers  # per column, its row of `levels`, or -1
    levels: NDArray[np.uint8]  # twice the rating, and 0 where there is none
    highest: int


NO_HEAD = Head(np.zeros(0, np.int64), np.zeros((0, 0), np.uint8), 0)


def dense_head(columns: Side, rows: int, overlap: Overlap) -> Head:
    """NO_HEAD where sums in integers would not be exact."""
    popular = np.flatnonzero(columns.liked.lengths() * _SPARSEST >= max(rows, 1))
    if overlap.width > 1 or not len(popular):
        return NO_HEAD
    binary = overlap is BINARY
    highest = 1 if binary else int(2 * columns.summary(HIGHEST).max())
    if not binary and (highest > _BYTE or not _in_half_steps(columns.liked.arrays)):
        return NO_HEAD
    head = Head(np.full(len(columns), -1), np.zeros((len(popular), rows), np.uint8), highest)
    head.slots[popular] = np.arange(len(popular))
    _fill(columns.liked.arrays, popular, binary, head.levels)
    return head


@kernel
def _in_half_steps(matrix: Rows) -> bool:
    odd = 0
    for row in range(len(matrix.spans)):
        for cell in range(np.uint64(matrix.spans[row, START]), np.uint64(matrix.spans[row, END])):
            level = np.float32(2) * matrix.values[cell]
            odd += level != np.floor(level)
    return odd == 0


@kernel
def _fill(matrix: Rows, popular: Integers, binary: bool, levels: NDArray[np.uint8]) -> None:
    for slot, row in enumerate(popular):
        for cell in range(np.uint64(matrix.spans[row, START]), np.uint64(matrix.spans[row, END])):
            levels[slot, matrix.columns[cell]] = 1 if binary else int(2 * matrix.values[cell])


@kernel
def add_head(
    sources: Indices, weights: Scores, head: Head, overlap: Overlap, support: int, scratch: Scratch
) -> tuple[Indices, Scores]:
    """Add the dense ones among `sources` to the scratch sums, and return the others."""
    dense = 0
    if len(head.slots):
        for source in sources:
            dense += head.slots[source] >= 0
    if dense < _SPARSEST // 4:  # too few to pay for a scan of every row
        return sources, weights
    other_sources, other_weights = np.empty_like(sources), np.empty_like(weights)
    quarters = np.zeros(head.levels.shape[1], np.uint16)
    shared = np.zeros(len(quarters) if support > 1 else 0, np.uint16)
    others = bound = 0
    for step, source in enumerate(sources):
        if head.slots[source] < 0:
            other_sources[others], other_weights[others] = source, weights[step]
            others += 1
            continue
        x = np.float64(weights[step])
        base = np.uint16(4 * (overlap.constant + overlap.linear * x))
        slope = np.uint16(2 * (overlap.linear + overlap.product * x))
        most = int(base + slope * head.highest)
        if bound + most > _WORD:
            _flush(quarters, shared, scratch)
            bound = 0
        bound += most
        levels = head.levels[head.slots[source]]
        for target in range(len(quarters)):
            level = np.uint16(levels[target])
            quarters[target] += np.uint16(slope * level + (base if level else np.uint16(0)))
        for target in range(len(shared)):
            shared[target] += np.uint16(levels[target] > 0)
    _flush(quarters, shared, scratch)
    return other_sources[:others], other_weights[:others]


@kernel
def _flush(quarters: NDArray[np.uint16], shared: NDArray[np.uint16], scratch: Scratch) -> None:
    for target in range(len(quarters)):
        scratch.sums[target] += 0.25 * quarters[target]
        quarters[target] = 0
    for target in range(len(shared)):
        scratch.support[target] += shared[target]
        shared[target] = 0
