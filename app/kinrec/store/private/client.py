"""Joining the private Redis of a data folder, starting it if need be."""

import fcntl
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

import redis

from kinrec.errors import StoreUnusable
from kinrec.store.heartbeat import heartbeat
from kinrec.store.private.folder import Folder, try_lock

_NOT_INSTALLED = (
    "no redis-server or valkey-server is on PATH. Install one with `sudo apt-get install "
    "redis-server`, `brew install redis` or `conda install -c conda-forge redis-server`, "
    "or set KINREC_REDIS_URL"
)


@contextmanager
def private_redis(data_dir: Path) -> Iterator[str]:
    """The URL of a Redis that stays up until the last command using it has ended."""
    program = shutil.which("redis-server") or shutil.which("valkey-server")
    if not program:
        raise StoreUnusable(_NOT_INSTALLED)
    folder, program = Folder(data_dir.expanduser().resolve()), os.path.abspath(program)
    try:
        _make_folders(folder)
        users = folder.open_lock("users")
    except OSError as error:
        raise StoreUnusable(f"cannot use KINREC_DATA_DIR {folder.path}: {error}") from error
    with users:
        fcntl.flock(users, fcntl.LOCK_SH)
        url = f"unix://{quote(str(folder.socket))}"
        _wait_until_ready(folder, program, url)
        with heartbeat(lambda: _ensure_keeper(folder, program), 1):
            yield url


def _make_folders(folder: Folder) -> None:
    folder.path.mkdir(0o700, parents=True, exist_ok=True)
    sockets = folder.socket.parent
    if sockets != folder.path:
        sockets.mkdir(0o700, exist_ok=True)
        if sockets.lstat().st_uid != os.getuid():
            raise PermissionError(f"{sockets} belongs to another user")


def _ensure_keeper(folder: Folder, program: str) -> None:
    with suppress(FileNotFoundError), folder.open_lock("keeper") as lock:
        if try_lock(lock):
            folder.failure.unlink(missing_ok=True)
            keeper = [sys.executable, "-P", "-m", "kinrec.store.private.keeper"]
            # The shell exits at once, which leaves the keeper nobody's child to wait for.
            subprocess.run(
                ["/bin/sh", "-c", '"$@" &', "sh", *keeper, str(folder.path), program],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[lock.fileno()],
                start_new_session=True,
                check=True,
            )


def _wait_until_ready(folder: Folder, program: str, url: str) -> None:
    with closing(redis.Redis.from_url(url, protocol=2)) as client:
        while True:
            _ensure_keeper(folder, program)
            with suppress(redis.ConnectionError, redis.TimeoutError):  # also while it loads
                client.ping()
                return
            if folder.failure.exists():
                last_lines = "\n".join(folder.log.read_text(errors="replace").splitlines()[-5:])
                raise StoreUnusable(f"{program} did not start; {folder.log} ends:\n{last_lines}")
            time.sleep(0.02)
