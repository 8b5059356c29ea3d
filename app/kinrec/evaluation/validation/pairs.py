"""Whether the items that a measure relates share a category.

Local accuracy is from Boyack, Klavans and Börner, "Mapping the Backbone of Science" (2005).
"""

import math
from typing import NamedTuple

import numpy as np

from kinrec.data.arrays import Indices, Scores
from kinrec.data.sparse import SparseRows, cell_keys, cells_of
from kinrec.evaluation.validation.categories import Categories


class Pairs(NamedTuple):
    items: Indices
    neighbours: Indices
    scores: Scores

    @classmethod
    def of(cls, lists: SparseRows, categories: Categories) -> "Pairs":
        """The entries with a score above 0 and categories on both sides."""
        items, neighbours, scores = lists.cells()
        counts = (scores > 0) & categories.judged[items] & categories.judged[neighbours]
        return cls(items[counts], neighbours[counts], scores[counts])


class PairMetrics(NamedTuple):
    coverage: float  # the share of the items that have a neighbour
    best_neighbour: float
    local_accuracy: float
    local_coverage: float  # the coverage at which that was taken


def judge_pairs(pairs: Pairs, categories: Categories, wanted_coverage: float) -> PairMetrics:
    items, best = _best_neighbours(pairs, categories)
    return PairMetrics(
        len(items) / categories.item_count,
        categories.agreement(items, best),
        *_local_accuracy(pairs, categories, wanted_coverage),
    )


def _best_neighbours(pairs: Pairs, categories: Categories) -> tuple[Indices, Indices]:
    """Ties break as they do in `/similar`."""
    highest = np.zeros(len(categories.judged), np.float32)
    np.maximum.at(highest, pairs.items, pairs.scores)
    is_best = pairs.scores == highest[pairs.items]
    items, neighbours = pairs.items[is_best], pairs.neighbours[is_best]
    order = np.argsort(-categories.tie_keys[neighbours])
    items, firsts = np.unique(items[order], return_index=True)
    return items, neighbours[order[firsts]]


def _local_accuracy(pairs: Pairs, categories: Categories, wanted: float) -> tuple[float, float]:
    """Pairs count from the strongest down, equal ones together, until enough items appear."""
    appears_at = np.zeros(len(categories.judged), np.float32)
    for side in (pairs.items, pairs.neighbours):
        np.maximum.at(appears_at, side, pairs.scores)
    appears_at = -np.sort(-appears_at[appears_at > 0])
    needed = max(math.ceil(round(wanted * categories.item_count, 6)), 1)
    cut = appears_at[needed - 1] if needed <= len(appears_at) else 0
    ones, others = (side[pairs.scores >= cut] for side in (pairs.items, pairs.neighbours))
    keys = np.sort(cell_keys(np.minimum(ones, others), np.maximum(ones, others)))
    keys = keys[np.append(True, keys[1:] != keys[:-1])]
    accuracy = categories.agreement(*cells_of(keys))
    return accuracy, int(np.count_nonzero(appears_at >= cut)) / categories.item_count
