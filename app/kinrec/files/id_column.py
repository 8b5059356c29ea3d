"""Reads and checks a column of ids."""

import numpy as np

from kinrec.data.arrays import Indices, Mask
from kinrec.data.ids import id_problem
from kinrec.files.formula_guard import unguarded
from kinrec.files.rejections import NESTED, Rejections
from kinrec.files.table import Table, distinct


def read_ids(
    table: Table, role: str, column: int, rejections: Rejections
) -> tuple[list[str], Indices]:
    texts, rows = distinct(unguarded(table, column))
    ids = texts.to_pylist()
    problems = [NESTED if id_ is None else id_problem(id_) for id_ in ids]
    faulty = np.array([problem is not None for problem in problems], bool)
    rejections.reject(faulty[rows], lambda row: f"the {role} {problems[rows[row]]}")
    return ids, rows


def used_ids(ids: list[str], rows: Indices, kept: Mask) -> tuple[list[str], Indices]:
    rows = rows[kept]
    used = np.zeros(len(ids), bool)
    used[rows] = True
    order = sorted(np.flatnonzero(used).tolist(), key=ids.__getitem__)
    ranks = np.zeros(len(ids), np.uint32)
    ranks[order] = np.arange(len(order))
    return [ids[position] for position in order], ranks[rows]
