"""Giving up on work that takes too long."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager


class OutOfTime(Exception):
    pass


class Deadline:
    def __init__(self, seconds: float = math.inf) -> None:
        self._end = time.monotonic() + seconds

    @property
    def seconds_left(self) -> float:
        return self._end - time.monotonic()

    def bring_forward(self, seconds: float) -> None:
        self._end -= seconds

    @contextmanager
    def paused(self) -> Iterator[None]:
        left = self.seconds_left
        yield
        self._end = time.monotonic() + left

    def check(self, _rows_done: int = 0) -> None:
        """Fits where a progress callback goes."""
        if self.seconds_left <= 0:
            raise OutOfTime


NEVER = Deadline()
