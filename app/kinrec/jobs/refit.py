"""When a learned table is refit. It cannot be repaired, and a fit takes seconds."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

QUIET_SECONDS = 2
LONGEST_WAIT_SECONDS = 300
REST_PER_FIT_SECOND = 5


class RefitClock:
    """For one table: due once writes pause, or have gone on for long, and never without a rest."""

    def __init__(self) -> None:
        self._rested_at = -math.inf
        self._lagging_since = self._quiet_since = math.inf
        self._last_change = -1

    def is_due(self, last_change: int) -> bool:
        """Ask while the table lags. `last_change` is the position of the latest rating."""
        now = time.monotonic()
        self._lagging_since = min(self._lagging_since, now)
        if last_change != self._last_change:
            self._last_change, self._quiet_since = last_change, now
        is_quiet = now - self._quiet_since >= QUIET_SECONDS
        is_overdue = now - self._lagging_since >= LONGEST_WAIT_SECONDS
        return now >= self._rested_at and (is_quiet or is_overdue)

    @contextmanager
    def fitting(self) -> Iterator[None]:
        started = time.monotonic()
        yield
        now = time.monotonic()
        self._rested_at = now + REST_PER_FIT_SECOND * (now - started)
        self._lagging_since = math.inf
