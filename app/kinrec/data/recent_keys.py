"""The event ids seen lately, so that a retried event counts once."""

import numpy as np
from xxhash import xxh3_64_intdigest

from kinrec.data.arrays import Integers, Mask

# Replicas must forget alike, so these two are part of the stored format.
_BLOCK_SIZE, _BLOCKS = 100_000, 10
NO_KEY = 0


def event_key(user: str, event_id: str) -> int:
    """Per user, so that nobody can use up another's ids."""
    return xxh3_64_intdigest(f"{user}\n{event_id}".encode()) >> 1 or 1


class RecentKeys:
    """At least the last million keys: sorted blocks of 8 bytes a key, and a set of the newest."""

    def __init__(self, blocks: list[Integers] | None = None) -> None:
        *self._full, newest = blocks or [np.zeros(0, np.int64)]
        self._newest = set(newest.tolist())

    def blocks(self) -> list[Integers]:
        return [*self._full, np.array(sorted(self._newest), np.int64)]

    def add(self, keys: Integers) -> Mask:
        """Which of them are new. NO_KEY always is."""
        new = np.ones(len(keys), bool)
        for block in self._full:
            new &= block[np.minimum(block.searchsorted(keys), len(block) - 1)] != keys
        for place, key in enumerate(keys.tolist()):
            if key in self._newest:
                new[place] = False
            elif key != NO_KEY and new[place]:
                self._newest.add(key)
        if len(self._newest) >= _BLOCK_SIZE:
            self._full, self._newest = self.blocks()[-_BLOCKS:], set()
        return new
