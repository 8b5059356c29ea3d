"""The files of a private Redis, and the locks that say who is alive.

The kernel drops a lock when its process dies, however it dies, so no file can go out of date.
"""

import fcntl
import hashlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import IO

_LONGEST_SOCKET_PATH = 100  # the limit is 104 bytes on macOS and 108 on Linux


@dataclass(frozen=True)
class Folder:
    path: Path

    @property
    def socket(self) -> Path:
        inside = self.path / "redis.sock"
        if len(bytes(inside)) <= _LONGEST_SOCKET_PATH:
            return inside
        # Not TMPDIR, which may be long too and may differ between the commands that share it.
        name = hashlib.sha256(bytes(self.path)).hexdigest()[:24]
        return Path(f"/tmp/kinrec-{os.getuid()}/{name}.sock")

    @property
    def log(self) -> Path:
        return self.path / "redis.log"

    @property
    def failure(self) -> Path:
        """Exists if Redis could not start."""
        return self.path / "redis.failed"

    def open_lock(self, holder: str) -> IO[str]:
        """The `users` share theirs. The `keeper` and the `server` each hold one alone."""
        return (self.path / f"{holder}.lock").open("a+")


def try_lock(file: IO[str]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
