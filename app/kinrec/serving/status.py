"""What the store holds, and how far the tables lag."""

import time
from dataclasses import dataclass

import numpy as np

from kinrec.data.matrix import RatingMatrix
from kinrec.data.vocabulary import Method
from kinrec.neighbours.table import TableSpec
from kinrec.replica.plan import unbuilt_specs
from kinrec.replica.state import State
from kinrec.settings import Settings
from kinrec.store.access import Store
from kinrec.store.connection import FORMAT


@dataclass
class TableStatus:
    measure: str
    method: Method
    k: int
    min_support: int
    generation: int | None  # None while it waits to be built
    total: float | None  # the pinned n of a measure that uses one
    stale: int
    stale_seconds: float
    tuned: bool  # it belongs to the tuned setting, and requests cannot name it


@dataclass
class UnfinishedImport:
    file: str
    share_done: float


@dataclass
class Status:
    users: int
    items: int
    ratings: int
    catalogue: int  # items with an entry
    stale: int
    stale_seconds: float
    tables: list[TableStatus]
    refresher: bool
    erasing: bool  # an erased id may still be in Redis or its files
    unfinished_imports: list[UnfinishedImport]
    rating_range: tuple[float, float]
    measure: str
    method: Method
    tuned: str | None  # what `kinrec tune --apply` put in their place
    format: int


@dataclass
class Activity:
    """The part of the status that is not in the log."""

    refresher: bool
    unfinished_imports: list[UnfinishedImport]
    scrubbed_to: int = 0

    @classmethod
    def of(cls, store: Store) -> "Activity":
        imports = [UnfinishedImport(r.file, r.done / r.chunks) for r in store.imports.unfinished()]
        return cls(store.lease.is_taken(), imports, store.scrubber.scrubbed_to())


def rating_range(state: State, settings: Settings) -> tuple[float, float]:
    low, high = state.imported_range
    return min(low, settings.rating_min), max(high, settings.rating_max)


def report(state: State, settings: Settings, activity: Activity, will_refresh: bool) -> Status:
    """`will_refresh` says that a refresher is on its way, so that unbuilt tables count as stale."""
    matrix = state.matrix
    tables = {
        name: _describe(matrix, table.spec, table.reflects, table.generation, table.total)
        for name, table in sorted(state.tables.items())
    }
    if will_refresh or not tables:
        tables |= {spec.name: _describe(matrix, spec) for spec in unbuilt_specs(state, settings)}
    return Status(
        users=matrix.count("user"),
        items=matrix.count("item"),
        ratings=int(matrix.raters.sum()),
        catalogue=len(state.catalogue.items),
        stale=sum(table.stale for table in tables.values()),
        stale_seconds=max(table.stale_seconds for table in tables.values()),
        tables=list(tables.values()),
        refresher=activity.refresher,
        erasing=state.erased_at > activity.scrubbed_to,
        unfinished_imports=activity.unfinished_imports,
        rating_range=rating_range(state, settings),
        measure=settings.measure,
        method=settings.method,
        tuned=str(state.recipe) if state.recipe else None,
        format=FORMAT,
    )


def _describe(
    matrix: RatingMatrix,
    spec: TableSpec,
    reflects: int = 0,
    generation: int | None = None,
    total: float = 0,
) -> TableStatus:
    changed_at = matrix.sides(spec.method)[0].changed_at
    pending = changed_at[changed_at > reflects]
    age = max(time.time() - float(np.min(pending)) / 1e6, 0) if len(pending) else 0.0
    min_support = spec.min_support if spec.method == "item" else 1
    return TableStatus(
        spec.measure,
        spec.method,
        spec.k,
        min_support,
        generation,
        total or None,
        len(pending),
        round(age, 3),
        spec.tuned,
    )
