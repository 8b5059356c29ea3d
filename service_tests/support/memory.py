"""Matrices and tables without a store, and their contents in plain Python."""

import numpy as np

from kinrec.data.changes import NOW, Changes, Kind
from kinrec.data.ids import IdIndex
from kinrec.data.matrix import RatingMatrix
from kinrec.data.sources import Sources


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


def sources_of(ratings=None, links=None, items=None):
    """From {(user, item): rating}, {(source, target): count} and {item: Item}."""
    sources = Sources(matrix_of(ratings or {}))
    index = sources.matrix.items.index
    sources.links.apply(changes_of(links or {}, Kind.COUNT), index, 1)
    for row, item in zip(
        index.add(list(items or {})).tolist(), (items or {}).values(), strict=True
    ):
        sources.catalogue.put(row, item)
    sources.grow()
    return sources


def random_links(seed, items, count):
    """With hubs, links to oneself and counts below 1."""
    random = np.random.default_rng(seed)
    ends = zip(random.integers(items, size=count), random.zipf(1.4, count) % items, strict=True)
    return {(f"i{a}", f"i{b}"): float(random.choice([0.5, 1, 1, 2, 40])) for a, b in ends}


def random_documents(seed, count, words, longest=12):
    """Lists of words, a few of which are in most documents."""
    random = np.random.default_rng(seed)
    lengths = random.integers(1, longest, count)
    return {
        f"i{at}": [f"w{n}" for n in random.zipf(1.2, length) % words]
        for at, length in enumerate(lengths)
    }
