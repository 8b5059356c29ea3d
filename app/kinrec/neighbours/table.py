"""A table: every user's or every item's neighbourhood under one measure."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kinrec.data.arrays import Indices
from kinrec.data.matrix import RatingMatrix
from kinrec.data.sparse import Edits, SparseRows
from kinrec.data.vocabulary import Method
from kinrec.measures.formulas import find_measure
from kinrec.neighbours.ease import Penalty, fit_ease
from kinrec.neighbours.similarity import Progress, Similarity


def table_name(measure: str, method: Method) -> str:
    return f"{measure}:{method}"


@dataclass(frozen=True)
class TableSpec:
    measure: str
    method: Method
    k: int
    min_support: int  # for items only; one shared item is enough between users
    k_is_fixed: bool = False  # chosen for this table, so the KINREC_K setting leaves it alone
    penalty: Penalty | None = None  # of a learned table, which is refit rather than repaired
    tuned: bool = False  # a recipe's own, apart from the table that a request can name

    @property
    def name(self) -> str:
        name = table_name(self.measure, self.method)
        if not self.tuned:
            return name
        return ":".join([name, *map(str, (self.k, *(self.penalty or ())))])

    def current_total(self, matrix: RatingMatrix) -> float:
        if self.penalty:
            return 0.0
        return find_measure(self.measure).total(matrix.sides(self.method)[1])

    def similarity(
        self, matrix: RatingMatrix, total: float, any_support: bool = False
    ) -> Similarity:
        min_support = 1 if any_support or self.method == "user" else self.min_support
        rows, columns = matrix.sides(self.method)
        return Similarity(rows, columns, find_measure(self.measure), min_support, total)


@dataclass
class Table:
    spec: TableSpec
    total: float  # the measure's n, pinned so that a repair can equal a rebuild
    lists: SparseRows
    reflects: int  # every change up to this log position is in the lists
    generation: int = 0  # given by the store on publication

    @classmethod
    def build(
        cls,
        matrix: RatingMatrix,
        spec: TableSpec,
        threads: int = 1,
        progress: Progress | None = None,
        total: float | None = None,
    ) -> "Table":
        if spec.penalty:
            weights = fit_ease(matrix, spec.k, spec.min_support, spec.penalty, progress)
            return cls(spec, 0.0, weights, matrix.changed_at)
        total = spec.current_total(matrix) if total is None else total
        similarity = spec.similarity(matrix, total)
        rows = np.arange(similarity.size, dtype=np.uint32)
        lists = similarity.nearest(rows, spec.k, threads, progress)
        return cls(spec, total, lists, matrix.changed_at)

    @cached_property
    def reverse(self) -> SparseRows:
        """Per row, what liking it adds to the others. Item-based scoring walks these."""
        return self.lists if self.spec.penalty else self.lists.transposed(len(self.lists))

    def changed_rows(self, matrix: RatingMatrix) -> Indices:
        """The rows whose ratings have changed since the lists were computed."""
        changed_at = matrix.sides(self.spec.method)[0].changed_at
        return np.flatnonzero(changed_at > self.reflects).astype(np.uint32)

    def grow(self, matrix: RatingMatrix) -> None:
        """Give new rows an empty list."""
        rows = len(matrix.sides(self.spec.method)[0])
        self.lists.grow(rows)
        if "reverse" in vars(self):
            self.reverse.grow(rows)

    def patch(self, edits: Edits, reflects: int) -> None:
        self.lists.edit(edits)
        if "reverse" in vars(self):
            self.reverse.edit(edits.transposed())
        self.reflects = reflects
