"""Which items a list may hold. The cost is per candidate, whatever the size of the catalogue."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinrec.data.arrays import Indices, Mask, Scores
from kinrec.data.catalogue import Shelf
from kinrec.data.facts import Condition, as_tests
from kinrec.data.sparse import END, START
from kinrec.jit import kernel
from kinrec.neighbours.accumulate import scratch_for
from kinrec.neighbours.select import keep_best
from kinrec.ranking.weighted_sum import Ranked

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

    def narrowed(self, condition: Condition) -> "Sieve":
        return replace(self, conditions=(*self.conditions, condition))

    def cost(self, candidates: int) -> int:
        """In ratings visited."""
        return candidates * (4 + 8 * len(_as_tests(self.conditions)))

    def passes(self, rows: Indices) -> Mask:
        passes = _passes(rows, self.shelf, self.now, _as_tests(self.conditions))
        if self.only is not None:
            passes &= among(rows, self.only, len(self.shelf.facts.spans))
        return passes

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
def _passes(rows: Indices, shelf: Shelf, now: float, tests: NDArray[Any]) -> Mask:
    spans, facts = shelf.facts.spans, shelf.facts.values
    passes = np.empty(len(rows), np.bool_)
    for step, row in enumerate(rows):
        opens, closes = shelf.closed[0, row], shelf.closed[1, row]
        allowed, matched = not (now < opens or (closes != 0 and now >= closes)), False
        for test in tests:
            for cell in range(np.uint64(spans[row, START]), np.uint64(spans[row, END])):
                value = facts[cell]["value"]
                is_within = (test["low"] <= value) & (value <= test["high"])
                matched |= (facts[cell]["key"] == test["key"]) & is_within
            if test["ends"]:
                allowed, matched = allowed & (matched != test["negated"]), False
        passes[step] = allowed
    return passes
