"""Request counts and latencies, in a file that the workers of one server map into memory.

Each worker owns a slot, so counting is two additions without a lock: the Prometheus client's own
multiprocess mode would cost several times as much. A worker that replaces a dead one takes over
its slot, so no count ever falls.
"""

import fcntl
import mmap
import os
from bisect import bisect_left
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinrec.errors import KinrecError

# The upper edges of the latency buckets, in seconds. One more bucket has none.
EDGES = (1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0)
SECONDS = len(EDGES) + 1  # after a series' buckets comes its total time
_WIDTH = SECONDS + 1
_STATUSES = (200, 204, 206, 304, 307, 400, 401, 403, 404, 405, 409, 413, 422, 429, 500, 503)
# Another status counts as the first listed one of its class.
_PLACES = [bisect_left(_STATUSES, s if s in _STATUSES else s // 100 * 100) for s in range(600)]


class Totals(NamedTuple):
    buckets: NDArray[np.float64]  # by route, status and latency
    seconds: NDArray[np.float64]  # by route and status


class Tally:
    statuses = _STATUSES

    def __init__(self, file: Path, workers: int, routes: Sequence[str]) -> None:
        self.routes = routes
        # In a rolling restart, a new worker starts before the old one ends.
        shape = (2 * workers, len(routes), len(_STATUSES), _WIDTH)
        self._descriptor = os.open(file, os.O_RDWR | os.O_CREAT, 0o600)
        os.ftruncate(self._descriptor, 8 * int(np.prod(shape)))
        self._slots = np.frombuffer(mmap.mmap(self._descriptor, 0), np.float64).reshape(shape)
        own = self._slots[self._claim()]
        # A memoryview is quicker than an array at one number.
        self.series: dict[str, list[memoryview[float]]] = {}  # this worker's, by route and status
        for route, of_route in zip(routes, own, strict=True):
            views = [series.data for series in of_route]
            self.series[route] = [views[place] for place in _PLACES]

    def totals(self) -> Totals:
        summed = self._slots.sum(axis=0)
        return Totals(summed[..., :SECONDS], summed[..., SECONDS])

    def _claim(self) -> int:
        """The system releases the lock when this process ends, however it ends."""
        for slot in range(len(self._slots)):
            with suppress(BlockingIOError, PermissionError):
                fcntl.lockf(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, slot)
                return slot
        raise KinrecError("more workers are running than KINREC_WORKERS allows")
