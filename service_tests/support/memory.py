"""Matrices and tables without a store, and their contents in plain Python."""

import numpy as np

from kinrec.data.changes import NOW, Changes, Kind
from kinrec.data.ids import IdIndex
from kinrec.data.matrix import RatingMatrix


def changes_of(ratings, kind=Kind.RATING):
    return Changes.from_rows([(u, i, float(r), NOW) for (u, i), r in ratings.items()], kind)


def matrix_of(ratings):
    matrix = RatingMatrix.empty()
    matrix.apply([changes_of(ratings)], [1])
    return matrix


def random_ratings(seed, users, items, density, levels=(0, 1, 2, 3, 4, 5)):
    """Some items are far more popular than others, as in real data."""
    random = np.random.default_rng(seed)
    chances = np.minimum(density * random.pareto(2, items) + density / 4, 1)
    rows, columns = np.nonzero(random.random((users, items)) < chances)
    values = random.choice(levels, len(rows)).tolist()
    return {(f"u{u}", f"i{i}"): r for u, i, r in zip(rows, columns, values, strict=True)}


def cells(rows):
    return {
        (row, column): value
        for row in range(len(rows))
        for column, value in zip(*(array.tolist() for array in rows.row(row)), strict=True)
    }


def named_cells(table, matrix):
    ids = matrix.sides(table.spec.method)[0].index.ids
    return {(ids[row], ids[column]): score for (row, column), score in cells(table.lists).items()}


def tie_keys(ids):
    return IdIndex(ids).tie_keys
