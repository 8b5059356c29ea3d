"""The store's content at one position of the log."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, field

from kinrec.data.matrix import RatingMatrix
from kinrec.neighbours.table import Table
from kinrec.ranking.popular import Popular
from kinrec.ranking.recipe import Recipe
from kinrec.store.formats import PatchEntry, RatingsEntry

# Entries are applied together for speed, but not so many that the work arrays dwarf the data.
_GROUP_BYTES = 32 << 20


@dataclass
class State:
    matrix: RatingMatrix = field(default_factory=RatingMatrix.empty)
    imported_range: tuple[float, float] = (0.0, 0.0)
    recipes: tuple[Recipe, ...] = ()  # those applied and not undone, the oldest first
    tables: dict[str, Table] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.popular = Popular(self.matrix)

    @property
    def recipe(self) -> Recipe | None:
        """The default for recommendations, in place of the configured measure."""
        return self.recipes[-1] if self.recipes else None

    def frozen(self) -> "State":
        """A copy for work so long that writes cannot wait for it."""
        return State(
            deepcopy(self.matrix), self.imported_range, self.recipes, deepcopy(self.tables)
        )

    def lags(self, table: Table) -> bool:
        return table.reflects < self.matrix.changed_at

    def apply_ratings(self, entries: Sequence[tuple[int, RatingsEntry]]) -> dict[int, int]:
        """Returns, by position, how many of each entry's changes were superseded."""
        superseded: dict[int, int] = {}
        for group in _groups(entries):
            positions = [position for position, _ in group]
            batches = [entry.changes() for _, entry in group]
            superseded.update(zip(positions, self.matrix.apply(batches, positions), strict=True))
            for (_, entry), batch in zip(group, batches, strict=True):
                if entry.imported:
                    ratings, (low, high) = batch.ratings(), self.imported_range
                    self.imported_range = (
                        float(ratings.min(initial=low)),
                        float(ratings.max(initial=high)),
                    )
        return superseded

    def apply_tables(self, tables: dict[str, Table], patches: Sequence[PatchEntry]) -> None:
        """After the ratings, so that every row that a list names exists."""
        self.tables = tables
        for table in tables.values():
            table.grow(self.matrix)
        for patch in patches:
            tables[patch.table].patch(patch.edits(), patch.reflects)


def _groups(
    entries: Sequence[tuple[int, RatingsEntry]],
) -> Iterator[Sequence[tuple[int, RatingsEntry]]]:
    start = size = 0
    for end, (_, entry) in enumerate(entries, 1):
        size += len(entry.records)
        if size >= _GROUP_BYTES or end == len(entries):
            yield entries[start:end]
            start, size = end, 0
