"""Getting erased ids out of Redis's files, which keep old commands until they are rewritten."""

import logging
from typing import Any

import redis

from kinrec.store.connection import Connection, redis_errors

_logger = logging.getLogger(__name__)

# Per kind of file: the command, the counter of its runs, and what shows that one is under way.
_REWRITES = {
    "aof": ("BGREWRITEAOF", "aof_rewrites", "aof_last_bgrewrite_status"),
    "rdb": ("BGSAVE", "rdb_saves", "rdb_last_bgsave_status"),
}
_BUSY = ("aof_rewrite_in_progress", "aof_rewrite_scheduled", "rdb_bgsave_in_progress")


class Scrubber:
    """Rewrites the files one after another, without waiting for Redis in between."""

    def __init__(self, connection: Connection) -> None:
        self._connection, self._client = connection, connection.client
        self._position = 0
        self._server = ""
        self._started: dict[str, int] = {}  # each kind's counter before its rewrite

    def scrubbed_to(self) -> int:
        """The position of the last erasure that is complete."""
        with redis_errors():
            return int(self._client.hget(self._connection.keys.meta, "scrubbed") or 0)

    def advance(self, position: int) -> bool:
        """Call while the keys are free of what was erased up to `position`. True once done."""
        with redis_errors():
            try:
                done = self._rewrite_files(position)
            except redis.ResponseError as error:
                if "in progress" in str(error):  # Redis began one of its own just now
                    return False
                _logger.warning(
                    "Erased ids stay in Redis's files until it rewrites them: %s", error
                )
                done = True
        if done:
            self._connection.run("scrubbed", position, flags="allow-oom")
        return done

    def _rewrite_files(self, position: int) -> bool:
        info: dict[str, Any] = self._client.info()
        if (position, info.get("run_id", "")) != (self._position, self._server):
            self._position, self._server, self._started = position, info.get("run_id", ""), {}
        if any(info.get(flag) for flag in _BUSY):
            return False
        for kind, (command, counter, status) in _REWRITES.items():
            if not self._keeps(kind, info):
                continue
            ran = kind in self._started and info.get(counter, 1) > self._started[kind]
            if not ran or info.get(status, "ok") != "ok":
                self._client.execute_command(command)
                self._started[kind] = info.get(counter, 0)
                return False
        return True

    def _keeps(self, kind: str, info: dict[str, Any]) -> bool:
        if kind == "aof":
            return bool(info.get("aof_enabled"))
        return bool(info.get("rdb_saves") or self._client.config_get("save").get("save"))
