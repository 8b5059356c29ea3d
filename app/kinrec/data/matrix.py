"""All ratings in memory, by user and by item."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinrec.data.arrays import Floats, Indices, Integers, Scores, grown
from kinrec.data.changes import Changes, as_ratings
from kinrec.data.ids import IdIndex
from kinrec.data.merge import RECORD, Arrivals, Outcome, merge
from kinrec.data.sparse import END, START, Edits, Rows, SparseRows, cell_keys, with_slack
from kinrec.data.stored import StoredRatings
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
        return self._changed_at[: len(self.index.ids)]

    def summary(self, which: int) -> Floats:
        """Per row, the COUNT, SUM, SQUARES or HIGHEST of its liked ratings."""
        return self._summary[which, : len(self.index.ids)]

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
        stored: StoredRatings,
        users_changed_at: Integers,
        items_changed_at: Integers,
    ) -> None:
        self.stored = stored
        liked, self._raters = _liked_and_raters(stored, len(item_ids))
        self.users = Side(IdIndex(user_ids), liked, users_changed_at)
        self.items = Side(IdIndex(item_ids), liked.transposed(len(item_ids)), items_changed_at)
        for rows in (self.users.liked, self.items.liked):
            rows.make_room()  # now, or the first write would hold up requests
        self.changed_at = int(users_changed_at.max(initial=0))

    @classmethod
    def empty(cls) -> "RatingMatrix":
        return cls([], [], StoredRatings.empty(), np.zeros(0, np.int64), np.zeros(0, np.int64))

    @property
    def raters(self) -> Integers:
        """Per item, how many users rated it, liked or not."""
        return self._raters[: len(self.items)]

    def count(self, method: Method) -> int:
        """How many users, or items, have a rating."""
        return int(np.count_nonzero(self.stored.lengths() if method == "user" else self.raters))

    def seen(self, user: int, liked: Indices) -> Indices:
        """The items that a user rated, given those that they liked, which are usually all."""
        return liked if len(liked) == self.stored.length_of(user) else self.stored.row(user)[0]

    def sides(self, method: Method) -> tuple[Side, Side]:
        """The side whose rows `method` compares, and the side that they are compared over."""
        return (self.users, self.items) if method == "user" else (self.items, self.users)

    def apply(
        self, batches: Sequence[Changes], positions: Sequence[int], sizes: Sequence[int] = ()
    ) -> list[int]:
        """Apply log entries in order. Returns how many changes of each were superseded.

        An entry's position is also the time at which it arrived. Each batch is one entry, unless
        `sizes` says how many changes each entry brought.
        """
        arrived = np.array(positions, np.int64)
        arrivals = self._number(batches, sizes or [*map(len, batches)], arrived)
        edits, changed_by, gained, superseded = self._store(arrivals, len(positions))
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
        rows = np.arange(len(self.stored), dtype=np.uint32)
        _, items, records = self.stored.take(rows).arrays
        users = np.repeat(rows, self.stored.lengths())
        fields = (records[name] for name in ("value", "timestamp", "kind"))
        return Changes(self.users.index.ids, self.items.index.ids, users, items, *fields)

    def _number(
        self, batches: Sequence[Changes], sizes: Sequence[int], arrived: Integers
    ) -> Arrivals:
        entries = np.repeat(np.arange(len(sizes)), sizes)
        records = np.empty(len(entries), RECORD)
        records["value"] = np.concatenate([batch.values for batch in batches])
        records["kind"] = np.concatenate([batch.kinds for batch in batches])
        timestamps = np.concatenate([batch.timestamps for batch in batches])
        records["timestamp"] = np.minimum(timestamps, arrived[entries])
        users = np.concatenate([self.users.index.add(b.user_ids)[b.users] for b in batches])
        items = np.concatenate([self.items.index.add(b.item_ids)[b.items] for b in batches])
        self.grow()
        return Arrivals(users, items, records, entries)

    def _store(self, arrivals: Arrivals, entries: int) -> Outcome:
        """A block of users at a time, so that their decoded ratings stay in the cache."""
        order = np.argsort(cell_keys(arrivals.users, arrivals.items), kind="stable")
        users, places, counts = np.unique(arrivals.users, return_inverse=True, return_counts=True)
        size, ends = len(order), np.cumsum(counts)
        edits = Edits._make(np.empty(size, kind) for kind in (np.uint32, np.uint32, RECORD, bool))
        changed_by, gained = np.empty((2, size), np.int64)
        outcome = Outcome(edits, changed_by, gained, np.zeros(entries, np.int64))
        done = pairs = 0
        for block in self.stored.split(users):
            start, end = done, done + len(block)
            # Room for every row to move, as it must to grow.
            spare = with_slack(self.stored.lengths()[block] + counts[start:end]).sum()
            ratings = self.stored.take(block, int(spare))
            own = order[ends[start] - counts[start] : ends[end - 1]]
            rows = (places[own] - start).astype(np.uint32)
            mine = Arrivals(rows, arrivals.items[own], arrivals.records[own], arrivals.entries[own])
            rest = outcome.part(slice(pairs, None))
            made = rest.part(slice(merge(ratings.arrays, mine, rest))).edits
            ratings.edit(made)
            self.stored.put(block, ratings)
            made.rows[:] = block[made.rows]
            done, pairs = end, pairs + len(made.rows)
        return outcome.part(slice(pairs))


def _liked_and_raters(stored: StoredRatings, items: int) -> tuple[SparseRows, Integers]:
    cells = int(stored.lengths().sum())
    columns, values = np.empty(cells, np.uint32), np.empty(cells, np.float32)
    lengths, raters, end = np.zeros(len(stored), np.int64), np.zeros(items, np.int64), 0
    for rows, block in stored.blocks(np.arange(len(stored), dtype=np.uint32)):
        weights = _weights(block.values)
        liked = np.flatnonzero(weights > 0)
        start, end = end, end + len(liked)
        columns[start:end], values[start:end] = block.columns[liked], weights[liked]
        lengths[rows] = np.diff(liked.searchsorted(block.spans[:, END]), prepend=0)
        np.add.at(raters, block.columns, 1)
    return SparseRows.from_packed(lengths, columns, values), raters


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
