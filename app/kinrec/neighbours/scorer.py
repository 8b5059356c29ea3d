"""Scoring items against all others under a link, co-citation or text measure."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np

from kinrec.data.arrays import Indices, Integers, Scores
from kinrec.data.sparse import END, START, Rows, SparseRows
from kinrec.jit import kernel
from kinrec.neighbours.select import write_best
from kinrec.neighbours.similarity import Progress, Subject, empty_lists, nearest_of

_WORK_PER_ROW = 16


class Scorer(ABC):
    """What `Similarity` is to the rating measures. Valid until the data changes."""

    block_cells = 500_000  # how many candidates to hold at once

    def __init__(self, tie_keys: Integers) -> None:
        self.tie_keys = tie_keys
        self.size = self.widest = len(tie_keys)  # the most cells that one row can need

    @abstractmethod
    def candidates(self, rows: Indices) -> SparseRows:
        """Per row, other items in no order, and their float32 scores. Some may be 0 or less."""

    @abstractmethod
    def costs(self, rows: Indices) -> Integers:
        """Per row, how many cells scoring it would visit."""

    @abstractmethod
    def changed_since(self, position: int) -> Indices:
        """Any score that has changed since then involves one of these rows."""

    def reversed(self) -> "Scorer":
        """Gives each row's score in the lists of the others."""
        return self

    def work(self, rows: Indices | Subject) -> int:
        return int(self.costs(np.array(rows, np.uint32, ndmin=1)).sum())

    def total_work(self) -> int:
        return self.work(np.arange(self.size, dtype=np.uint32))

    def scores(self, subject: Subject) -> tuple[Indices, Scores]:
        return self.candidates(np.array([subject], np.uint32)).row(0)

    def nearest_to(self, subject: Subject, k: int) -> SparseRows:
        return nearest_of(*self.scores(subject), k, self.tie_keys)

    def nearest(
        self, rows: Indices, k: int, threads: int = 1, progress: Progress | None = None
    ) -> SparseRows:
        lists = empty_lists(len(rows), min(k, self.size))

        def fill(block: slice) -> None:
            self.write_nearest(rows[block], k, lists._replace(spans=lists.spans[block]))
            if progress:
                progress(block.stop - block.start)

        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(fill, self.blocks(rows)))
        return SparseRows(lists)

    def write_nearest(self, rows: Indices, k: int, lists: Rows) -> None:
        write_each_best(self.candidates(rows).arrays, k, self.tie_keys, lists)

    def blocks(self, rows: Indices) -> Iterator[slice]:
        cells = np.cumsum(np.minimum(self.costs(rows), self.widest) + _WORK_PER_ROW)
        starts = np.flatnonzero(np.diff(cells // self.block_cells, prepend=-1)).tolist()
        return (slice(*ends) for ends in pairwise([*starts, len(rows)]))


@kernel
def write_each_best(candidates: Rows, k: int, tie_keys: Integers, lists: Rows) -> None:
    for row in range(len(candidates.spans)):
        start, end = candidates.spans[row, START], candidates.spans[row, END]
        found, scores = candidates.columns[start:end], candidates.values[start:end]
        write_best(found, scores, k, tie_keys, lists, row)
