"""Which of several changes to one user and item stands.

Every replica replays the log through this rule, so it is part of the stored format.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinrec.data.arrays import Indices, Integers
from kinrec.data.changes import Kind
from kinrec.data.sparse import END, Edits, Rows, seek
from kinrec.jit import kernel

# A stored rating. Its kind is RATING or TOTAL.
RECORD = np.dtype([("value", "<f8"), ("timestamp", "<i8"), ("kind", "u1")])


class Arrivals(NamedTuple):
    """Changes from consecutive log entries, with ids replaced by their numbers."""

    users: Indices
    items: Indices
    records: NDArray[Any]
    entries: Integers  # which entry brought each change


class Outcome(NamedTuple):
    """Filled in by `merge`."""

    edits: Edits  # one per pair
    changed_by: Integers  # per pair: the last entry that changed a liked rating, or -1
    gained: Integers  # per pair: 1 if it is new, -1 if it is gone
    superseded: Integers  # per entry


@kernel
def merge(stored: Rows, arrivals: Arrivals, order: Integers, outcome: Outcome) -> int:
    """Fold arrivals, which `order` groups by pair, into what is stored. Returns the pair count."""
    edits, pairs, step = outcome.edits, 0, 0
    while step < len(order):
        user, item = arrivals.users[order[step]], arrivals.items[order[step]]
        cell = seek(stored, user, item)
        existed = exists = cell < stored.spans[user, END] and stored.columns[cell] == item
        value, timestamp, kind = 0.0, 0, Kind.TOTAL.value
        if exists:
            record = stored.values[cell]
            value, timestamp, kind = record["value"], record["timestamp"], record["kind"]
        changed_by = written_by = -1
        while step < len(order):
            arrival = order[step]
            if arrivals.users[arrival] != user or arrivals.items[arrival] != item:
                break
            step += 1
            new, entry = arrivals.records[arrival], arrivals.entries[arrival]
            old_value, old_kind = value, kind
            if new["kind"] == Kind.DELETE.value:
                exists, value, kind = False, 0.0, Kind.TOTAL.value
            elif exists and _loses(new["kind"], new["timestamp"], kind, timestamp):
                outcome.superseded[entry] += 1
            elif exists and new["kind"] == Kind.COUNT.value:
                value, timestamp = value + new["value"], max(timestamp, new["timestamp"])
            else:
                outcome.superseded[entry] += written_by == entry
                exists, value, timestamp, written_by = True, new["value"], new["timestamp"], entry
                kind = Kind.RATING.value if new["kind"] == Kind.RATING.value else Kind.TOTAL.value
            if max(value, old_value) > 0 and (value != old_value or kind != old_kind):
                changed_by = entry
        edits.rows[pairs], edits.columns[pairs], edits.keep[pairs] = user, item, exists
        result = edits.values[pairs]
        result["value"], result["timestamp"], result["kind"] = value, timestamp, kind
        outcome.changed_by[pairs] = changed_by
        outcome.gained[pairs] = np.int64(exists) - np.int64(existed)
        pairs += 1
    return pairs


@kernel
def _loses(kind: int, timestamp: int, stored_kind: int, stored_timestamp: int) -> bool:
    """An explicit rating outranks counts. Among equals the later timestamp, then arrival, wins."""
    explicit, stored_explicit = kind == Kind.RATING.value, stored_kind == Kind.RATING.value
    if explicit != stored_explicit:
        return stored_explicit
    return kind != Kind.COUNT.value and timestamp < stored_timestamp
