"""One measure's neighbourhoods for one request: from its table, or computed now."""

import numpy as np

from kinrec.data.arrays import Indices
from kinrec.data.sparse import SparseRows
from kinrec.errors import NeedsBuild
from kinrec.neighbours.repair import repaired
from kinrec.neighbours.similarity import Similarity
from kinrec.neighbours.table import Table, TableSpec
from kinrec.replica.state import State
from kinrec.serving.budget import Budget

_WORK_PER_CANDIDATE = 8  # finishing and selecting, in ratings visited


class Neighbourhoods:
    def __init__(self, state: State, budget: Budget, spec: TableSpec, table: Table | None) -> None:
        self._state, self._budget = state, budget
        self.spec, self.table = spec, table
        self.stale = False  # whether anything handed out may lag the log

    def has_changed(self, row: int) -> bool:
        """Whether the row's own ratings are newer than its cached list."""
        rows, _ = self._state.matrix.sides(self.spec.method)
        return self.table is None or bool(rows.changed_at[row] > self.table.reflects)

    def of_row(self, row: int, depth: int, now: bool) -> tuple[SparseRows, int]:
        """A matrix, and which of its rows holds the `depth` nearest to `row`."""
        if self.spec.penalty:
            return self.reverse_lists(now), row
        table = self.table
        if table and depth <= table.spec.k:
            lags = self._state.lags(table)
            if not lags or not (
                now or (self.has_changed(row) and not len(table.lists.row(row)[0]))
            ):
                self.stale = lags
                return table.lists, row
        return self.similarity_for(np.array([row], np.uint32)).nearest_to(row, depth), 0

    def reverse_lists(self, now: bool) -> SparseRows:
        table, matrix = self.table, self._state.matrix
        if table is None:
            raise NeedsBuild(
                f"this needs the whole {self.spec.measure} table, which is not built: run "
                f"`kinrec build --measure {self.spec.measure} --method item`"
            )
        if now and self._state.lags(table) and not table.spec.penalty:
            self._budget.spend(_WORK_PER_CANDIDATE * len(table.lists) * table.spec.k)
            self.similarity_for(table.changed_rows(matrix))
            table = repaired(table, matrix)
        self.stale = self._state.lags(table)
        return table.reverse

    def similarity_for(self, rows: Indices, any_support: bool = False) -> Similarity:
        """The measure, once the budget has allowed for scoring `rows`."""
        matrix = self._state.matrix
        total = self.table.total if self.table else self.spec.current_total(matrix)
        similarity = self.spec.similarity(matrix, total, any_support)
        work = similarity.work(rows)
        self._budget.spend(work + _WORK_PER_CANDIDATE * min(work, similarity.size * len(rows)))
        return similarity
