"""What tells a table which of its rows are behind."""

import numpy as np

from kinrec.data.arrays import Floats, Indices, Integers, Mask, grown


class Revisions:
    """Per item, the log position at which one kind of its data last changed, and if it has any."""

    def __init__(self) -> None:
        self.latest = 0
        self.count = 0  # of the items that have any
        self._size = 0
        self._changed_at, self._present = np.zeros(0, np.int64), np.zeros(0)

    @property
    def changed_at(self) -> Integers:
        return self._changed_at[: self._size]

    @property
    def present(self) -> Floats:
        """1 or 0, as the ranking kernels take it."""
        return self._present[: self._size]

    def since(self, position: int) -> Indices:
        return np.flatnonzero(self.changed_at > position).astype(np.uint32)

    def grow(self, size: int) -> None:
        if size > self._size:
            self._changed_at = grown(self._changed_at, size)
            self._present, self._size = grown(self._present, size), size

    def mark(self, rows: Indices, present: Mask, position: int) -> None:
        """`rows` are distinct."""
        self.count += int(present.sum() - self._present[rows].sum())
        self._changed_at[rows], self._present[rows] = position, present
        self.latest = max(self.latest, position)

    def mark_one(self, row: int, present: bool, position: int) -> None:
        self.grow(row + 1)
        self.count += present - bool(self._present[row])
        self._changed_at[row], self._present[row] = position, present
        self.latest = max(self.latest, position)

    def restore(self, changed_at: Integers) -> None:
        """From a snapshot, once the data itself is back."""
        self.grow(len(changed_at))
        self._changed_at[: len(changed_at)] = changed_at
        self.latest = int(changed_at.max(initial=0))
