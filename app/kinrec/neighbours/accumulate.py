"""A sparse vector times a sparse matrix: the inner loop of similarity and of ranking."""

import threading
from typing import NamedTuple

import numpy as np

from kinrec.data.arrays import Floats, Indices, Scores
from kinrec.data.sparse import END, START, Rows, cells_in
from kinrec.jit import kernel
from kinrec.measures.definition import Overlap


class Scratch(NamedTuple):
    """One thread's working memory. `sums` and `support` are all zero between calls."""

    sums: Floats
    support: Indices
    found: Indices  # the candidates
    found_sums: Floats
    found_sizes: Floats
    scores: Scores


class _PerThread(threading.local):
    scratch: Scratch | None = None


_per_thread = _PerThread()


def scratch_for(targets: int, width: int = 1) -> Scratch:
    scratch = _per_thread.scratch
    if scratch is None or len(scratch.found) <= targets or len(scratch.sums) <= targets * width:
        size = targets + targets // 4 + 16
        scratch = _per_thread.scratch = Scratch(
            np.zeros(size * width),
            np.zeros(size, np.uint32),
            np.empty(size, np.uint32),
            np.empty(size * width),
            np.empty(size),
            np.empty(size, np.float32),
        )
    return scratch


@kernel
def accumulate(
    sources: Indices,
    weights: Scores,
    matrix: Rows,
    targets: int,
    overlap: Overlap,
    min_support: int,
    scratch: Scratch,
    begun: bool,
) -> int:
    """Sum the rows `sources` of `matrix` per target. Returns how many targets it found.

    They are left in `scratch.found`, with their sums in `scratch.found_sums`. `begun` says
    that `scratch.sums` already holds a part of the sums. Unsigned indices spare
    the test for negative ones, and no inner loop has a branch that depends on the data.
    """
    spans, columns, values = matrix
    sums, support, found = scratch.sums, scratch.support, scratch.found
    # A light row lists the targets it touches. For a heavy one, a scan of all targets is cheaper.
    light = cells_in(matrix, sources) < targets and not begun
    width, counting = np.uint64(overlap.width), min_support > 1 and overlap.width == 1
    touched = np.uint64(0)
    for step, source in enumerate(sources):
        x = np.float64(weights[step])
        start, end = np.uint64(spans[source, START]), np.uint64(spans[source, END])
        if light:
            for cell in range(start, end):
                found[touched] = columns[cell]
                touched += np.uint64(sums[columns[cell] * width] == 0)
        base, slope = overlap.constant + overlap.linear * x, overlap.linear + overlap.product * x
        if width > 1:
            for cell in range(start, end):
                _add_moments(sums, columns[cell] * width, x, np.float64(values[cell]))
        elif counting:
            for cell in range(start, end):
                target = columns[cell]
                sums[target] += base + slope * values[cell]
                support[target] += 1
        else:
            for cell in range(start, end):
                sums[columns[cell]] += base + slope * values[cell]

    kept = np.uint64(0)
    for step in range(touched if light else np.uint64(targets)):
        target = found[step] if light else np.uint32(step)
        found[kept] = target
        if width > 1:
            keep = sums[target * width] >= min_support
            for moment in range(width):
                scratch.found_sums[kept * width + moment] = sums[target * width + moment]
                sums[target * width + moment] = 0
        else:
            keep = sums[target] != 0
            scratch.found_sums[kept], sums[target] = sums[target], 0
            if counting:
                keep, support[target] = support[target] >= min_support, 0
        kept += np.uint64(keep)
    return np.int64(kept)  # type: ignore[return-value]


@kernel
def _add_moments(sums: Floats, at: np.uint64, x: float, y: float) -> None:
    sums[at] += 1
    sums[at + np.uint64(1)] += x
    sums[at + np.uint64(2)] += y
    sums[at + np.uint64(3)] += x * x
    sums[at + np.uint64(4)] += y * y
    sums[at + np.uint64(5)] += x * y
