"""One measure's neighbourhoods for one request: from its table, or computed now."""

import numpy as np

from kinrec.data.arrays import Indices
from kinrec.data.sparse import SparseRows
from kinrec.errors import NeedsBuild
from kinrec.neighbours.repair import repaired
from kinrec.neighbours.similarity import Similarity, Subject
from kinrec.neighbours.table import Table, TableSpec
from kinrec.replica.state import State
from kinrec.serving.budget import Budget

_WORK_PER_CANDIDATE = 8  # finishing and selecting, in ratings visited

_Row = tuple[SparseRows, int]  # a matrix, and which of its rows is meant


class Neighbourhoods:
    def __init__(self, state: State, budget: Budget, spec: TableSpec, table: Table | None) -> None:
        self._state, self._budget = state, budget
        self.spec, self.table = spec, table
        self.stale = False  # whether anything handed out may lag the log

    def of_user(self, user: Subject, depth: int, fresh: bool) -> _Row:
        """At least the `depth` nearest. A user's own new ratings always count."""
        if isinstance(user, int) and self._is_cached(depth, fresh or self._has_changed(user)):
            return self._cached(user)
        return self.computed(user, depth)

    def of_item(self, item: int, depth: int, fresh: bool) -> _Row:
        if self.spec.penalty:
            return self.reverse_lists(fresh), item
        is_new = self.table and self._has_changed(item) and not len(self.table.lists.row(item)[0])
        if self._is_cached(depth, fresh or bool(is_new)):
            return self._cached(item)
        return self.computed(item, depth)

    def computed(self, subject: Subject, depth: int) -> _Row:
        return self.similarity_for(subject).nearest_to(subject, depth), 0

    def reverse_lists(self, now: bool) -> SparseRows:
        table, matrix = self.table, self._state.matrix
        if table is None:
            raise NeedsBuild(self.spec.measure)
        if now and self._state.lags(table) and not table.spec.penalty:
            self._budget.spend(_WORK_PER_CANDIDATE * len(table.lists) * table.spec.k)
            self.similarity_for(table.changed_rows(matrix))
            table = repaired(table, matrix)
        self.stale = self._state.lags(table)
        return table.reverse

    def similarity_for(self, rows: Indices | Subject, any_support: bool = False) -> Similarity:
        """The measure, once the budget has allowed for scoring `rows`."""
        matrix = self._state.matrix
        total = self.table.total if self.table else self.spec.current_total(matrix)
        similarity = self.spec.similarity(matrix, total, any_support)
        work = similarity.work(rows)
        count = len(rows) if isinstance(rows, np.ndarray) else 1
        self._budget.spend(work + _WORK_PER_CANDIDATE * min(work, similarity.size * count))
        return similarity

    def _has_changed(self, row: int) -> bool:
        """Whether the row's own ratings are newer than its cached list."""
        rows, _ = self._state.matrix.sides(self.spec.method)
        return self.table is None or bool(rows.changed_at[row] > self.table.reflects)

    def _is_cached(self, depth: int, must_be_fresh: bool) -> bool:
        table = self.table
        return bool(
            table and depth <= table.spec.k and not (must_be_fresh and self._state.lags(table))
        )

    def _cached(self, row: int) -> _Row:
        assert self.table
        self.stale = self._state.lags(self.table)
        return self.table.lists, row
