"""What work that is spread over threads needs to know and to tell."""

import os
from collections.abc import Callable

Progress = Callable[[int], object]  # told how many more rows are done


def available_cores() -> int:
    affinity = getattr(os, "sched_getaffinity", None)  # macOS has none
    return len(affinity(0)) if affinity else os.cpu_count() or 1
