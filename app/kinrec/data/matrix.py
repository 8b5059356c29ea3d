"""All ratings in memory, by user and by item."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinrec.data.arrays import Floats, Indices, Integers, Scores, grown
from kinrec.data.changes import Changes, as_ratings
from kinrec.data.ids import IdIndex
from kinrec.data.merge import RECORD, Arrivals, Outcome, merge
from kinrec.data.sparse import END, START, Edits, Rows, SparseRows, cell_keys
from kinrec.data.vocabulary import Method
from kinrec.jit import kernel

# The rows of Side.summary.
COUNT, SUM, SQUARES, HIGHEST = range(4)


class Side:
    """The users or the items, each with its ratings above zero."""

    def __init__(self, index: IdIndex, liked: SparseRows, changed_at: Integers) -> None:
        self.index = index
        self.liked = liked
        self._changed_at = changed_at
        self._summary = np.zeros((4, len(index)))
        _summarise(liked.arrays, np.arange(len(index), dtype=np.uint32), self._summary)

    def __len__(self) -> int:
        return len(self.index.ids)

    @property
    def changed_at(self) -> Integers:
        """Per row, the log position of the last change to its liked ratings."""
        return self._changed_at[: len(self)]

    def summary(self, which: int) -> Floats:
        """Per row, the COUNT, SUM, SQUARES or HIGHEST of its liked ratings."""
        return self._summary[which, : len(self)]

    def grow(self) -> None:
        """Make room for ids that were added to the index."""
        self.liked.grow(len(self))
        self._changed_at = grown(self._changed_at, len(self))
        self._summary = grown(self._summary, len(self))

    def edit(self, edits: Edits) -> None:
        self.liked.edit(edits)
        _summarise(self.liked.arrays, edits.rows, self._summary)


class RatingMatrix:
    """Every stored rating by user, and the liked ones as float32 both ways for the kernels."""

    def __init__(
        self,
        user_ids: Sequence[str],
        item_ids: Sequence[str],
        stored: SparseRows,
        users_changed_at: Integers,
        items_changed_at: Integers,
    ) -> None:
        self.stored = stored
        lengths, items, records = stored.packed()
        self._raters = np.bincount(items, minlength=len(item_ids))
        weights = _weights(records)
        unliked = np.flatnonzero(weights <= 0)
        owners = np.searchsorted(np.cumsum(lengths), unliked, side="right")
        liked = SparseRows.from_packed(
            lengths - np.bincount(owners, minlength=len(lengths)),
            np.delete(items, unliked),
            np.delete(weights, unliked),
        )
        self.users = Side(IdIndex(user_ids), liked, users_changed_at)
        self.items = Side(IdIndex(item_ids), liked.transposed(len(item_ids)), items_changed_at)
        for rows in (stored, self.users.liked, self.items.liked):
            rows.make_room()  # now, or the first write would hold up requests
        self.changed_at = int(users_changed_at.max(initial=0))

    @classmethod
    def empty(cls) -> "RatingMatrix":
        return cls([], [], SparseRows.empty(RECORD), np.zeros(0, np.int64), np.zeros(0, np.int64))

    @property
    def raters(self) -> Integers:
        """Per item, how many users rated it, liked or not."""
        return self._raters[: len(self.items)]

    def count(self, method: Method) -> int:
        """How many users, or items, have a rating."""
        return int(np.count_nonzero(self.stored.lengths() if method == "user" else self.raters))

    def sides(self, method: Method) -> tuple[Side, Side]:
        """The side whose rows `method` compares, and the side that they are compared over."""
        return (self.users, self.items) if method == "user" else (self.items, self.users)

    def apply(self, batches: Sequence[Changes], positions: Sequence[int]) -> list[int]:
        """Apply log entries in order. Returns how many changes of each were superseded.

        An entry's position is also the time at which it arrived.
        """
        arrived = np.array(positions, np.int64)
        arrivals = self._number(batches, arrived)
        edits, changed_by, gained, superseded = self._merge(arrivals, len(batches))
        self.stored.edit(edits)
        np.add.at(self._raters, edits.columns, gained)

        changed = np.flatnonzero(changed_by >= 0)
        if len(changed):
            weights = _weights(edits.values[changed])
            liked = Edits(edits.rows[changed], edits.columns[changed], weights, weights > 0)
            self.users.edit(liked)
            self.items.edit(liked.transposed())
            when = arrived[changed_by[changed]]
            np.maximum.at(self.users.changed_at, liked.rows, when)
            np.maximum.at(self.items.changed_at, liked.columns, when)
            self.changed_at = int(when.max())
        return [*superseded.tolist()]

    def grow(self) -> None:
        """Make room for ids that were added to either index."""
        self.users.grow()
        self.items.grow()
        self.stored.grow(len(self.users))
        self._raters = grown(self._raters, len(self.items))

    def contents(self) -> Changes:
        """Every stored rating, as changes that would recreate it."""
        lengths, items, records = self.stored.packed()
        users = np.repeat(np.arange(len(lengths), dtype=np.uint32), lengths)
        fields = (records[name] for name in ("value", "timestamp", "kind"))
        return Changes(self.users.index.ids, self.items.index.ids, users, items, *fields)

    def _number(self, batches: Sequence[Changes], arrived: Integers) -> Arrivals:
        sizes = [len(batch) for batch in batches]
        entries = np.repeat(np.arange(len(batches)), sizes)
        records = np.empty(len(entries), RECORD)
        records["value"] = np.concatenate([batch.values for batch in batches])
        records["kind"] = np.concatenate([batch.kinds for batch in batches])
        timestamps = np.concatenate([batch.timestamps for batch in batches])
        records["timestamp"] = np.minimum(timestamps, arrived[entries])
        users = np.concatenate([self.users.index.add(b.user_ids)[b.users] for b in batches])
        items = np.concatenate([self.items.index.add(b.item_ids)[b.items] for b in batches])
        self.grow()
        return Arrivals(users, items, records, entries)

    def _merge(self, arrivals: Arrivals, entries: int) -> Outcome:
        size = len(arrivals.users)
        order = np.argsort(cell_keys(arrivals.users, arrivals.items), kind="stable")
        edits = Edits._make(np.empty(size, dtype) for dtype in (np.uint32, np.uint32, RECORD, bool))
        changed_by, gained = np.empty(size, np.int64), np.empty(size, np.int64)
        outcome = Outcome(edits, changed_by, gained, np.zeros(entries, np.int64))
        pairs = merge(self.stored.arrays, arrivals, order, outcome)
        edits = Edits._make(array[:pairs] for array in edits)
        return Outcome(edits, changed_by[:pairs], gained[:pairs], outcome.superseded)


def _weights(records: NDArray[Any]) -> Scores:
    return as_ratings(records["value"], records["kind"]).astype(np.float32)


@kernel
def _summarise(liked: Rows, rows: Indices, summary: Floats) -> None:
    """Always from scratch and in column order, so the sums do not depend on the row's history."""
    for step, row in enumerate(rows):
        if step and row == rows[step - 1]:
            continue
        start, end = liked.spans[row, START], liked.spans[row, END]
        total = squares = highest = 0.0
        for cell in range(np.uint64(start), np.uint64(end)):
            value = np.float64(liked.values[cell])
            total += value
            squares += value * value
            highest = max(highest, value)
        summary[COUNT, row], summary[SUM, row] = end - start, total
        summary[SQUARES, row], summary[HIGHEST, row] = squares, highest
