"""The largest terms of a score's sum."""

from typing import NamedTuple

import numpy as np

from kinrec.data.arrays import Floats, Indices, Integers, Scores
from kinrec.data.sparse import END, START, Rows
from kinrec.jit import kernel
from kinrec.measures.definition import PRODUCT, Overlap
from kinrec.ranking.weighted_sum import Evidence


class Terms(NamedTuple):
    """Per target, the largest terms first. A contribution of 0 marks an unused place."""

    sources: Integers  # positions in the evidence's sources
    contributions: Floats
    totals: Floats  # of all terms


def largest_terms(
    evidence: Evidence, targets: Indices, count: int, overlap: Overlap = PRODUCT
) -> Terms:
    shape = (len(targets), count)
    terms = Terms(np.zeros(shape, np.int64), np.zeros(shape), np.zeros(len(targets)))
    _fill(evidence.sources, evidence.weights, evidence.matrix.arrays, targets, overlap, terms)
    return terms


@kernel
def _fill(
    sources: Indices,
    weights: Scores,
    matrix: Rows,
    targets: Indices,
    overlap: Overlap,
    terms: Terms,
) -> None:
    """One pass over the evidence. A small table by the low bits of the row rules out most cells."""
    chain, first = np.empty(len(targets), np.int64), np.full(4096, -1, np.int32)
    for place, target in enumerate(targets):
        chain[place], first[target & 4095] = first[target & 4095], place
    last = terms.sources.shape[1] - 1
    for step, source in enumerate(sources):
        x = np.float64(weights[step])
        start, end = np.uint64(matrix.spans[source, START]), np.uint64(matrix.spans[source, END])
        for cell in range(start, end):
            place = first[matrix.columns[cell] & np.uint32(4095)]
            while place >= 0 and targets[place] != matrix.columns[cell]:
                place = chain[place]
            if place < 0:
                continue
            y = matrix.values[cell]
            term = overlap.constant + overlap.linear * (x + y) + overlap.product * x * y
            terms.totals[place] += term
            if term > terms.contributions[place, last]:
                at = last
                while at and term > terms.contributions[place, at - 1]:
                    terms.contributions[place, at] = terms.contributions[place, at - 1]
                    terms.sources[place, at] = terms.sources[place, at - 1]
                    at -= 1
                terms.contributions[place, at], terms.sources[place, at] = term, step
