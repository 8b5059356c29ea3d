"""Erasing users and items, and folding one user into another."""

from dataclasses import replace

import numpy as np

from kinrec.data.arrays import Indices, Mask
from kinrec.data.changes import Changes, Kind
from kinrec.data.matrix import RatingMatrix
from kinrec.data.sparse import END, Rows, seek
from kinrec.jit import kernel


def erase_user(matrix: RatingMatrix, user: str, position: int) -> None:
    row = matrix.users.index.find(user)
    if row is not None:
        ratings = _ratings_of(matrix, row, user)
        matrix.apply([replace(ratings, kinds=np.full_like(ratings.kinds, Kind.DELETE))], [position])
        matrix.users.index.forget(user)


def erase_item(matrix: RatingMatrix, item: str, position: int) -> None:
    row = matrix.items.index.find(item)
    if row is not None:
        raters = _raters_of(matrix, row).tolist()
        pairs = [(matrix.users.index.ids[user], item, 0.0, 0) for user in raters]
        matrix.apply([Changes.from_rows(pairs, Kind.DELETE)], [position])
        matrix.items.index.forget(item)


def merge_users(matrix: RatingMatrix, visitor: str, user: str, position: int) -> int:
    """The visitor's ratings arrive anew as the user's, and counts add up. Returns how many."""
    row = matrix.users.index.find(visitor)
    if row is None or visitor == user:
        return 0
    ratings = _ratings_of(matrix, row, user)
    ratings.kinds[ratings.kinds == Kind.TOTAL] = Kind.COUNT
    matrix.apply([ratings], [position])
    erase_user(matrix, visitor, position)
    return len(ratings)


def _raters_of(matrix: RatingMatrix, item: int) -> Indices:
    likers = matrix.items.liked.row(item)[0]
    if len(likers) == matrix.raters[item]:
        return likers
    suspects = np.flatnonzero(matrix.stored.lengths() > matrix.users.liked.lengths())
    blocks = matrix.stored.blocks(suspects.astype(np.uint32))
    others = [rows[_rows_holding(ratings, item)] for rows, ratings in blocks]
    return np.unique(np.concatenate([likers, *others]))


def _ratings_of(matrix: RatingMatrix, row: int, as_user: str) -> Changes:
    items, records = matrix.stored.row(row)
    item_ids = [matrix.items.index.ids[item] for item in items.tolist()]
    users: Indices = np.zeros(len(items), np.uint32)
    fields = (records[name].copy() for name in ("value", "timestamp", "kind"))
    return Changes([as_user], item_ids, users, np.arange(len(items), dtype=np.uint32), *fields)


@kernel
def _rows_holding(matrix: Rows, column: int) -> Mask:
    holds = np.zeros(len(matrix.spans), np.bool_)
    for row in range(len(holds)):
        cell = seek(matrix, row, column)
        holds[row] = cell < matrix.spans[row, END] and matrix.columns[cell] == column
    return holds
