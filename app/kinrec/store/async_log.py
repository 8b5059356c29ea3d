"""The log, from an event loop.

Every request waits for these round trips, so they skip the client and its pool, and allow one
caller at a time.
"""

from collections.abc import Sequence
from typing import Any

import redis.asyncio

from kinrec.errors import KinrecError
from kinrec.store.connection import Connection, redis_errors, script_source
from kinrec.store.log import PAGE_BYTES, Tail, parse_page

# The bodies to append together, and whether a full Redis must take them.
Group = tuple[Sequence[bytes], bool]


class AsyncLog:
    def __init__(self, connection: Connection) -> None:
        self._pool = redis.asyncio.ConnectionPool.from_url(connection.url, **connection.options)
        self._link = self._pool.make_connection()  # type: ignore[no-untyped-call]
        self._keys = connection.shared_keys
        self._ask_for_head = self._link.pack_command("HGET", connection.keys.meta, "head")

    async def head(self) -> int:
        with redis_errors():
            try:
                return await self._head()
            except redis.ConnectionError:
                return await self._head()  # the link may only have outlived a restart of Redis

    async def append_and_read(
        self, groups: Sequence[Group], position: int
    ) -> tuple[list[list[int] | KinrecError], Tail | None]:
        """In one round trip: each group's positions, and the log's rest if it is one page."""
        commands = [
            self._call("append", "allow-oom" if even_if_full else "", bodies)
            for bodies, even_if_full in groups
        ]
        commands.append(self._call("tail", "no-writes", (position, PAGE_BYTES)))
        with redis_errors():
            await self._pool.ensure_connection(self._link)  # a write cannot be sent twice
            await self._link.send_packed_command(self._link.pack_commands(commands))
        *appended, page = [await self._reply() for _ in commands]
        entries, manifest = parse_page(page) if isinstance(page, list) else ([], None)
        results = [r if isinstance(r, KinrecError) else [*map(int, r)] for r in appended]
        return results, None if manifest is None else Tail(entries, manifest)

    async def close(self) -> None:
        await self._link.disconnect(nowait=True)

    def _call(self, script: str, flags: str, arguments: Sequence[object]) -> tuple[object, ...]:
        # Sending the source costs microseconds, and cannot fail because Redis has forgotten it.
        return ("EVAL", script_source(script, flags), len(self._keys), *self._keys, *arguments)

    async def _head(self) -> int:
        await self._link.send_packed_command(self._ask_for_head)
        return int(await self._link.read_response() or 0)

    async def _reply(self) -> Any:
        """A refusal is returned, since the replies after it still have to be read."""
        try:
            with redis_errors():
                return await self._link.read_response()
        except KinrecError as error:
            if isinstance(error.__cause__, redis.ResponseError):
                return error
            await self.close()
            raise
