"""The weighted sum recommender: add up weighted rows, drop what may not be shown, keep the best."""

from typing import NamedTuple

import numpy as np

from kinrec.data.arrays import Floats, Indices, Integers, Scores
from kinrec.data.matrix import COUNT, Side
from kinrec.data.sparse import Rows, SparseRows
from kinrec.jit import kernel
from kinrec.measures.definition import PRODUCT
from kinrec.neighbours.accumulate import Scratch, accumulate, scratch_for
from kinrec.neighbours.select import keep_best


class Evidence(NamedTuple):
    """A target's score is Σ weight × matrix[source, target].

    `method=user` sums the neighbours' ratings, weighted by their similarity. `method=item` sums
    the reverse lists of the user's items, weighted by the user's ratings.
    """

    sources: Indices
    weights: Scores
    matrix: SparseRows

    @classmethod
    def of_row(cls, matrix: SparseRows, row: int) -> "Evidence":
        """One row's own cells as the scores."""
        return cls(np.array([row], np.uint32), np.ones(1, np.float32), matrix)


class Ranked(NamedTuple):
    """Best first."""

    rows: Indices
    scores: Scores

    @classmethod
    def in_order(cls, rows: Indices, scores: Scores, tie_keys: Integers) -> "Ranked":
        order = np.lexsort((tie_keys[rows], scores))[::-1]
        return cls(rows[order], scores[order])


NOTHING = Ranked(np.zeros(0, np.uint32), np.zeros(0, np.float32))


def rank(
    evidence: Evidence, targets: Side, excluded: Indices, n: int, eligible: Floats | None = None
) -> Ranked:
    """The n best targets with a score above 0, of those liked or, if given, `eligible` above 0."""
    rows, scores = unordered_best(evidence, targets, excluded, n, eligible)
    return Ranked.in_order(rows, scores, targets.index.tie_keys)


def unordered_best(
    evidence: Evidence, targets: Side, excluded: Indices, n: int, eligible: Floats | None = None
) -> tuple[Indices, Scores]:
    """Views of this thread's scratch memory, valid until its next kernel."""
    sources, weights, matrix = evidence
    likes = targets.summary(COUNT) if eligible is None else eligible
    tie_keys, scratch = targets.index.tie_keys, scratch_for(len(likes))
    count = best_targets(sources, weights, matrix.arrays, likes, excluded, n, tie_keys, scratch)
    return scratch.found[:count], scratch.scores[:count]


@kernel
def best_targets(
    sources: Indices,
    weights: Scores,
    matrix: Rows,
    likes: Floats,
    excluded: Indices,
    n: int,
    tie_keys: Integers,
    scratch: Scratch,
) -> int:
    count = accumulate(sources, weights, matrix, len(likes), PRODUCT, 1, scratch, False)
    is_excluded = scratch.support  # free here, and all zero
    for target in excluded:
        is_excluded[target] = 1
    for step in range(count):
        target = scratch.found[step]
        # A table that lags may still hold a target whose last rating is gone.
        allowed = (is_excluded[target] == 0) & (likes[target] > 0)
        scratch.scores[step] = scratch.found_sums[step] * allowed
    for target in excluded:
        is_excluded[target] = 0
    return keep_best(scratch.found, scratch.scores[:count], n, tie_keys)
