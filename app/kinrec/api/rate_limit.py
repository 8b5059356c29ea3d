"""A token bucket per caller, in this process's memory."""

import time
from collections import OrderedDict

_MOST_CALLERS = 100_000


class RateLimit:
    def __init__(self, per_minute: int) -> None:
        self._interval = 60 / per_minute
        # When each bucket will be full again, the least recently used first.
        self._full_at: OrderedDict[str, float] = OrderedDict()

    def wait_for(self, caller: str) -> float:
        """Take one request from the caller's bucket. If it is empty, the seconds to wait."""
        now = time.monotonic()
        full_at = max(self._full_at.get(caller, now), now) + self._interval
        if full_at - now > 60 + 1e-6:
            return full_at - now - 60
        self._full_at[caller] = full_at
        self._full_at.move_to_end(caller)
        while len(self._full_at) > _MOST_CALLERS or next(iter(self._full_at.values())) < now:
            self._full_at.popitem(last=False)
        return 0.0
