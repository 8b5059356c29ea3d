"""Keeping an expiring key alive for as long as this process works."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from kinrec.errors import KinrecError


@contextmanager
def heartbeat(renew: Callable[[], object], seconds: float) -> Iterator[None]:
    done = threading.Event()

    def beat() -> None:
        while not done.wait(seconds):
            with suppress(KinrecError):  # the work itself will meet the failure and report it
                renew()

    threading.Thread(target=beat, daemon=True).start()
    try:
        yield
    finally:
        done.set()
