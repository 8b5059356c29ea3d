"""The metrics of `kinrec validate` in plain loops. `labels` is a set of categories per item."""

from collections import Counter

import numpy as np
from sklearn.metrics import mutual_info_score


def _related(scores, labels):
    return [(i, j) for i, j in zip(*np.nonzero(scores > 0), strict=True) if labels[i] and labels[j]]


def _agreement(pairs, labels):
    return np.mean([bool(labels[i] & labels[j]) for i, j in pairs])


def best_neighbour(scores, labels, tie_keys):
    """The coverage, and the accuracy."""
    by_strength = sorted(_related(scores, labels), key=lambda p: (scores[p], tie_keys[p[1]]))
    best = dict(by_strength)
    return len(best) / sum(map(bool, labels)), _agreement(best.items(), labels)


def local_accuracy(scores, labels, wanted):
    """The accuracy, and the coverage at which it was taken."""
    related = _related(scores, labels)
    for level in sorted({scores[pair] for pair in related}, reverse=True):
        taken = {frozenset(pair) for pair in related if scores[pair] >= level}
        coverage = len(set().union(*taken)) / sum(map(bool, labels))
        if coverage >= wanted:
            break
    return _agreement(taken, labels), coverage


def z_score(clusters, labels, shuffles):
    items, names = zip(*((i, n) for i, names in enumerate(labels) for n in names), strict=True)
    random = np.random.default_rng(1)
    assignments = [clusters, *(random.permutation(clusters) for _ in range(shuffles))]
    real, *shuffled = (mutual_info_score(names, each[list(items)]) for each in assignments)
    return (real - np.mean(shuffled)) / np.std(shuffled)


def concentration(clusters, labels):
    """The Herfindahl index, the best F1 and the precision at 80% recall."""
    sizes, figures, totals = Counter(clusters), [], []
    for name in set().union(*labels):
        held = Counter(c for c, names in zip(clusters, labels, strict=True) if name in names)
        found, taken, curve = 0, 0, []
        for cluster in sorted(held, key=lambda c: (-held[c] / sizes[c], -sizes[c])):
            found, taken = found + held[cluster], taken + sizes[cluster]
            curve.append((found / taken, found / held.total()))
        herfindahl = sum((count / held.total()) ** 2 for count in held.values())
        best_f1 = max(2 * precision * recall / (precision + recall) for precision, recall in curve)
        figures.append((herfindahl, best_f1, next(p for p, recall in curve if recall >= 0.8)))
        totals.append(held.total())
    return np.average(figures, axis=0, weights=totals)
