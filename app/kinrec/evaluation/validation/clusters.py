"""Whether the clusters of a map follow the categories.

The z-score is that of Gibbons and Roth (2002). Concentration is from Boyack et al., "Clustering
More than Two Million Biomedical Publications" (PLoS ONE 2011).
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits

from kinrec.data.arrays import Integers, Scores

_SHUFFLES = 500
_RECALL = 0.8


class ClusterMetrics(NamedTuple):
    cluster_z: float | None  # None if shuffling changes nothing
    herfindahl: float
    best_f1: float
    precision_at_80: float
    clusters: int
    largest_cluster: int
    cluster_sizes: list[int]  # the largest first


def clusters_of(places: Scores, count: int) -> Integers:
    """Each point's cluster by k-means, of `count` or as many as leave two points for each."""
    count = max(min(count, len(np.unique(places, axis=0)) // 2), 1)
    with threadpool_limits(1):  # sums in one order, so that every run gives the same clusters
        found = KMeans(count, n_init=3, random_state=0).fit_predict(places)
    return np.unique(found, return_inverse=True)[1]


def judge_clusters(clusters: Integers, members: csr_array) -> ClusterMetrics:
    """`members` has a row of categories for each clustered item."""
    items, categories = members.nonzero()
    sizes = np.bincount(clusters)
    spread = csr_array((np.ones(len(items)), (categories, clusters[items])))
    herfindahl, best_f1, precision = _concentration(spread, sizes)
    z = _z_score(clusters, items, categories)
    by_size = sorted(sizes.tolist(), reverse=True)
    return ClusterMetrics(z, herfindahl, best_f1, precision, len(sizes), by_size[0], by_size)


def _z_score(clusters: Integers, items: Integers, categories: Integers) -> float | None:
    """Mutual information, in standard deviations above that of shuffled clusters."""
    count, random = int(clusters.max()) + 1, np.random.default_rng(0)
    offsets = categories.astype(np.int64) * count

    def information(assigned: Integers) -> float:
        """Up to a factor and a term that no shuffle changes."""
        joint = np.unique(offsets + assigned[items], return_counts=True)[1]
        margin = np.bincount(assigned[items])
        return float(joint @ np.log(joint) - margin @ np.log(np.maximum(margin, 1)))

    shuffled = np.array([information(random.permutation(clusters)) for _ in range(_SHUFFLES)])
    if shuffled.std() < 1e-6:
        return None
    return float((information(clusters) - shuffled.mean()) / shuffled.std())


def _concentration(spread: csr_array, sizes: Integers) -> list[float]:
    """Means over the categories, weighted by size. `spread` counts categories × clusters."""
    figures, totals = [], []
    for start, end in zip(spread.indptr[:-1], spread.indptr[1:], strict=True):
        if start == end:
            continue
        held, size = spread.data[start:end], sizes[spread.indices[start:end]]
        purest_first, total = np.lexsort((-size, -held / size)), held.sum()
        found, taken = np.cumsum(held[purest_first]), np.cumsum(size[purest_first])
        herfindahl = held @ held / total**2
        best_f1 = np.max(2 * found / (taken + total))
        precision = (found / taken)[np.argmax(found / total >= _RECALL)]
        figures.append((herfindahl, best_f1, precision))
        totals.append(total)
    means: list[float] = np.average(figures, axis=0, weights=totals).tolist()
    return means
