"""The change log: every write, in one order that all processes follow."""

from collections.abc import Sequence
from typing import NamedTuple

import redis.asyncio

from kinrec.store.connection import Connection, redis_errors
from kinrec.store.parts import RATINGS, Manifest, parse_manifest

# Bounds how long one read occupies Redis.
_PAGE_BYTES = 2 << 20


class Tail(NamedTuple):
    entries: list[tuple[int, bytes]]  # position and body
    manifest: Manifest  # as of the last entry


class Log:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def append(self, bodies: Sequence[bytes], even_if_full: bool = False) -> list[int]:
        """All or nothing. Returns the positions."""
        flags = "allow-oom" if even_if_full else ""
        return [int(position) for position in self._connection.run("append", *bodies, flags=flags)]

    def append_patch(
        self, table: str, generation: int, reflects: tuple[int, int], position: int, body: bytes
    ) -> bool:
        """False if the table or the log is no longer what the patch was computed from."""
        return bool(self._connection.run("patch", table, generation, *reflects, position, body))

    def read_after(self, position: int) -> Tail | None:
        """Everything up to the head, or None if the log does not go on from `position`."""
        entries: list[tuple[int, bytes]] = []
        while reply := self._connection.run("tail", position, _PAGE_BYTES, flags="no-writes"):
            page, manifest = reply
            entries.extend(zip(map(int, page[::2]), page[1::2], strict=True))
            if manifest is not None:
                return Tail(entries, parse_manifest(manifest))
            position = entries[-1][0]
        return None

    def wait_after(self, position: int, seconds: float) -> None:
        """Return when there is a later entry, or after `seconds`."""
        with redis_errors():
            streams = {self._connection.keys.log: f"{position}-0"}
            self._connection.client.xread(streams, count=1, block=int(seconds * 1000))

    def trim(self) -> None:
        self._connection.run("trim", RATINGS, flags="allow-oom")


class HeadWatch:
    """Asks for the log's head from an event loop. Every request waits for this, so it skips the
    client and its pool, and allows one caller at a time."""

    def __init__(self, connection: Connection) -> None:
        pool = redis.asyncio.ConnectionPool.from_url(connection.url, **connection.options)
        self._link = pool.make_connection()  # type: ignore[no-untyped-call]
        self._question = self._link.pack_command("HGET", connection.keys.meta, "head")

    async def head(self) -> int:
        with redis_errors():
            try:
                return await self._ask()
            except redis.ConnectionError:
                return await self._ask()  # the link may only have outlived a restart of Redis

    async def _ask(self) -> int:
        await self._link.send_packed_command(self._question)
        return int(await self._link.read_response() or 0)

    async def close(self) -> None:
        await self._link.disconnect(nowait=True)
