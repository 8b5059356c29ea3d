"""The store's content at one position of the log."""

from copy import deepcopy
from dataclasses import dataclass, field, replace

from kinrec.data.catalogue import Shelf
from kinrec.neighbours.table import Table
from kinrec.ranking.charts import Charts
from kinrec.ranking.popular import Popular
from kinrec.ranking.recipe import Recipe
from kinrec.store.snapshots import Contents


@dataclass
class State(Contents):
    tables: dict[str, Table] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.popular = Popular(self.matrix)
        self.charts = Charts(self.matrix, self.catalogue)

    @property
    def recipe(self) -> Recipe | None:
        """The default for recommendations, in place of the configured measure."""
        return self.recipes[-1] if self.recipes else None

    @property
    def shelf(self) -> Shelf:
        return self.catalogue.shelf(len(self.matrix.items))

    def frozen(self) -> "State":
        """A copy for work so long that writes cannot wait for it."""
        matrix, catalogue, tables = deepcopy((self.matrix, self.catalogue, self.tables))
        return replace(self, matrix=matrix, catalogue=catalogue, tables=tables)

    def lags(self, table: Table) -> bool:
        return table.reflects < self.matrix.changed_at
