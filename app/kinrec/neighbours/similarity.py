"""Scoring rows against all others under one measure."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kinrec.data.arrays import Floats, Indices, Integers, Scores
from kinrec.data.matrix import Side
from kinrec.data.sparse import END, START, Rows, SparseRows, cells_in
from kinrec.jit import kernel
from kinrec.measures.definition import Measure, Overlap, finish
from kinrec.neighbours.accumulate import Scratch, accumulate, scratch_for
from kinrec.neighbours.head import NO_HEAD, Head, add_head, dense_head
from kinrec.neighbours.select import keep_best, write_best

# Small enough to balance threads and move a progress bar, large enough to hide the calls.
_BLOCKS_PER_THREAD = 32
_ROWS_WORTH_A_HEAD = 128

Progress = Callable[[int], object]
# A row, or the columns and values of one that is not stored.
Subject = int | tuple[Indices, Scores]


class Problem(NamedTuple):
    """What the kernels need to score any row."""

    rows: Rows
    columns: Rows
    sizes: Floats
    tie_keys: Integers
    overlap: Overlap
    formula: int
    total: float
    min_support: int
    head: Head


def available_cores() -> int:
    affinity = getattr(os, "sched_getaffinity", None)  # macOS has none
    return len(affinity(0)) if affinity else os.cpu_count() or 1


def empty_lists(count: int, room: int) -> Rows:
    starts = np.arange(count) * room
    spans = np.column_stack([starts, starts, starts + room])
    return Rows(spans, np.empty(count * room, np.uint32), np.empty(count * room, np.float32))


def nearest_of(found: Indices, scores: Scores, k: int, tie_keys: Integers) -> SparseRows:
    count = keep_best(found, scores, k, tie_keys)
    order = np.argsort(found[:count])
    return SparseRows(Rows(np.array([[0, count, count]]), found[order], scores[order]))


class Similarity:
    """One measure over the rows of one side. Valid until the ratings change."""

    def __init__(
        self, rows: Side, columns: Side, measure: Measure, min_support: int, total: float
    ) -> None:
        self.size = len(rows)
        self.tie_keys = rows.index.tie_keys
        self._rows, self._columns = rows, columns
        sizes = rows.summary(measure.overlap.size)
        self.problem = Problem(
            rows.liked.arrays,
            columns.liked.arrays,
            sizes,
            self.tie_keys,
            measure.overlap,
            measure.address,
            float(total),
            min_support,
            NO_HEAD,
        )

    def changed_since(self, position: int) -> Indices:
        return np.flatnonzero(self._rows.changed_at > position).astype(np.uint32)

    def reversed(self) -> "Similarity":
        """Scores are symmetric."""
        return self

    def work(self, rows: Indices | Subject) -> int:
        """How many ratings scoring them would visit."""
        if isinstance(rows, tuple):
            return cells_in(self.problem.columns, rows[0])
        rows = np.array([rows], np.uint32) if isinstance(rows, int) else rows
        return _work(self.problem.rows, self.problem.columns, rows)

    def total_work(self) -> int:
        return int(np.square(self._columns.liked.lengths()).sum())

    def scores(self, subject: Subject) -> tuple[Indices, Scores]:
        """The rows that share enough columns with the subject, in no order, and their scores."""
        scratch = self.scratch()
        if isinstance(subject, int):
            count = score_row(self.problem, np.uint32(subject), scratch)
        else:
            count = _score_vector(self.problem, *subject, scratch)
        return scratch.found[:count].copy(), scratch.scores[:count].copy()

    def nearest_to(self, subject: Subject, k: int) -> SparseRows:
        """One neighbourhood, of any length, as a matrix of one row."""
        return nearest_of(*self.scores(subject), k, self.tie_keys)

    def nearest(
        self, rows: Indices, k: int, threads: int = 1, progress: Progress | None = None
    ) -> SparseRows:
        """The neighbourhood of each of `rows`."""
        lists, problem = empty_lists(len(rows), min(k, self.size)), self.problem_for(rows)

        def fill(block: slice) -> None:
            part = lists._replace(spans=lists.spans[block])
            _fill_lists(problem, rows[block], k, self.scratch(), part)
            if progress:
                progress(len(part.spans))

        if threads == 1 and not progress:
            fill(slice(None))
        else:
            step = len(rows) // (threads * _BLOCKS_PER_THREAD) + 1
            with ThreadPoolExecutor(threads) as pool:
                list(pool.map(fill, [slice(at, at + step) for at in range(0, len(rows), step)]))
        return SparseRows(lists)

    def problem_for(self, rows: Indices) -> Problem:
        """The problem, with a dense head if scoring `rows` repays making it."""
        if len(rows) < _ROWS_WORTH_A_HEAD:
            return self.problem
        return self.problem._replace(head=self._head)

    @cached_property
    def _head(self) -> Head:
        return dense_head(self._columns, self.size, self.problem.overlap)

    def scratch(self) -> Scratch:
        return scratch_for(self.size, self.problem.overlap.width)


@kernel
def _work(rows: Rows, columns: Rows, chosen: Indices) -> int:
    work = 0
    for row in chosen:
        work += cells_in(columns, rows.columns[rows.spans[row, START] : rows.spans[row, END]])
    return work


@kernel
def score_row(problem: Problem, row: np.uint32, scratch: Scratch) -> int:
    """Leave the row's candidates and their scores in `scratch`, and return how many there are."""
    rows = problem.rows
    start, end = rows.spans[row, START], rows.spans[row, END]
    columns, values = rows.columns[start:end], rows.values[start:end]
    return _score(problem, columns, values, problem.sizes[row], np.int64(row), scratch)


@kernel
def _score_vector(problem: Problem, columns: Indices, values: Scores, scratch: Scratch) -> int:
    overlap, size = problem.overlap, 0.0
    for value in values:
        x = np.float64(value)
        size += overlap.constant + overlap.linear * 2 * x + overlap.product * x * x
    return _score(problem, columns, values, size, np.int64(-1), scratch)


@kernel
def _score(
    problem: Problem, columns: Indices, values: Scores, size: float, row: np.int64, scratch: Scratch
) -> int:
    sizes, overlap, min_support = problem.sizes, problem.overlap, problem.min_support
    sources, weights = add_head(columns, values, problem.head, overlap, min_support, scratch)
    begun = len(sources) < len(columns)
    count = accumulate(
        sources, weights, problem.columns, len(sizes), overlap, min_support, scratch, begun
    )
    itself = count
    for step in range(count):
        scratch.found_sizes[step] = sizes[scratch.found[step]]
        if scratch.found[step] == row:
            itself = step
    sums, scores = scratch.found_sums, scratch.scores
    finish(problem.formula, sums, size, scratch.found_sizes, problem.total, scores[:count])
    scores[itself] = 0
    return count


@kernel
def _fill_lists(problem: Problem, rows: Indices, k: int, scratch: Scratch, lists: Rows) -> None:
    for step, row in enumerate(rows):
        count = score_row(problem, row, scratch)
        write_best(scratch.found, scratch.scores[:count], k, problem.tie_keys, lists, step)
