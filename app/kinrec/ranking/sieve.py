"""Which items a list may hold. The cost is per candidate, whatever the size of the catalogue."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from kinrec.data.arrays import Indices, Mask, Scores
from kinrec.data.catalogue import Shelf
from kinrec.data.facts import Condition, as_tests
from kinrec.jit import kernel
from kinrec.neighbours.accumulate import scratch_for
from kinrec.neighbours.select import keep_best
from kinrec.ranking.admission import Criteria, admits
from kinrec.ranking.weighted_sum import NOTHING, Ranked

ANY_TIME = np.nan  # no comparison with it holds, so nothing counts as closed

_as_tests = lru_cache(256)(as_tests)


@dataclass(slots=True)
class Sieve:
    shelf: Shelf
    now: float
    conditions: tuple[Condition, ...] = ()
    only: Indices | None = None  # sorted

    @property
    def is_open(self) -> bool:
        return not (self.shelf.restricts or self.conditions) and self.only is None

    @property
    def criteria(self) -> Criteria:
        (spans, _, facts), tests = self.shelf.facts, _as_tests(self.conditions)
        only = (NOTHING.rows, False) if self.only is None else (self.only, True)
        return Criteria(spans, facts, self.shelf.closed, self.now, tests, *only)

    def narrowed(self, condition: Condition) -> "Sieve":
        return replace(self, conditions=(*self.conditions, condition))

    def cost(self, candidates: int) -> int:
        """In ratings visited."""
        return candidates * (4 + 8 * len(_as_tests(self.conditions)))

    def passes(self, rows: Indices) -> Mask:
        return _passes(rows, self.criteria)

    def best(self, rows: Indices, scores: Scores, n: int, tie_keys: NDArray[np.int64]) -> Ranked:
        """Of those that pass and score above 0. Reorders `rows` and `scores`."""
        if not self.is_open:
            scores *= self.passes(rows)
        count = keep_best(rows, scores, n, tie_keys)
        return Ranked.in_order(rows[:count], scores[:count], tie_keys)


def among(rows: Indices, others: Indices, size: int) -> Mask:
    """`np.isin` for rows below `size`, without its sorting."""
    return _among(rows, others, scratch_for(size).support)


@kernel
def _among(rows: Indices, others: Indices, marks: Indices) -> Mask:
    found = np.empty(len(rows), np.bool_)
    for other in others:
        marks[other] = 1
    for step, row in enumerate(rows):
        found[step] = marks[row]
    for other in others:
        marks[other] = 0
    return found


@kernel
def _passes(rows: Indices, criteria: Criteria) -> Mask:
    passes = np.empty(len(rows), np.bool_)
    for step, row in enumerate(rows):
        passes[step] = admits(criteria, row)
    return passes
