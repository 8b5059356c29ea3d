"""Snapshots of the ratings and of each table, published whole or not at all."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from kinrec.errors import KinrecError, StoreUnavailable
from kinrec.store.connection import Connection, redis_errors
from kinrec.store.heartbeat import heartbeat

RATINGS = "ratings"
_CHUNK_BYTES = (1 << 20) - 64  # with its header, one chunk just fills an allocator size class
_DRAFT_SECONDS = 30


class Part(NamedTuple):
    token: str  # names the snapshot
    generation: int  # of a table
    includes: int  # the snapshot holds every log entry up to this position


Manifest = dict[str, Part]


class Overtaken(StoreUnavailable):
    """The store changed under a job in a way that voids its result."""

    def __init__(self) -> None:
        super().__init__("the store was replaced or restored while this ran: run it again")


def parse_manifest(flat: list[bytes]) -> Manifest:
    manifest = {}
    for name, text in zip(flat[::2], flat[1::2], strict=True):
        token, generation, includes, _ = text.decode().split()
        manifest[name.decode()] = Part(token, int(generation), int(includes))
    return manifest


class Draft:
    """A snapshot of the state at one log position. It expires if its writer dies."""

    def __init__(self, connection: Connection, position: int | None) -> None:
        self._connection = connection
        self._position = "" if position is None else position
        self.token = secrets.token_hex(8)
        self._key = connection.keys.draft(self.token)
        self._chunks = 0

    def open(self) -> None:
        arguments = (self._position, self.token, _DRAFT_SECONDS)
        self._run("open_draft", *arguments, keys=[self._key], flags="allow-oom")

    def renew(self, seconds: int = _DRAFT_SECONDS) -> None:
        with redis_errors():
            self._connection.client.expire(self._key, seconds)

    def publish(self, table: str, content: bytes, reflects: int, replacing: int | None) -> int:
        """Make it the table's next generation, if `replacing` is None or the present one."""
        self.upload(content)
        replaced = "" if replacing is None else replacing
        arguments = (table, self.token, reflects, replaced, self._position)
        return self._run("publish", *arguments, keys=self.keys_for(table), flags="")

    def checkpoint(self, name: str, content: bytes, generation: int = 0) -> None:
        """Replace a part's snapshot. A full Redis allows it, since it frees the log."""
        self.upload(content, flags="allow-oom")
        arguments = (name, self.token, self._position, generation)
        self._run("checkpoint", *arguments, keys=self.keys_for(name), flags="allow-oom")

    def keys_for(self, name: str) -> list[str]:
        return [self._key, self._connection.keys.part(name)]

    def upload(self, content: bytes, flags: str = "") -> None:
        """Add to what has been uploaded."""
        view = memoryview(content)
        for start in range(0, len(view), _CHUNK_BYTES):
            chunk = view[start : start + _CHUNK_BYTES]
            self._run("add_to_draft", self._chunks, chunk, keys=[self._key], flags=flags)
            self._chunks += 1

    def _run(self, script: str, *arguments: object, keys: list[str], flags: str) -> int:
        reply = self._connection.run(script, *arguments, keys=keys, flags=flags)
        if reply is None:
            raise Overtaken
        return int(reply)


class Parts:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def manifest(self) -> Manifest:
        with redis_errors():
            fields = self._connection.client.hgetall(self._connection.keys.manifest)
        return parse_manifest([text for field in fields.items() for text in field])

    def download(self, name: str, part: Part) -> bytearray | None:
        """The snapshot, or None if another has replaced it."""
        key, content, number = self._connection.keys.part(name), bytearray(), 0
        while True:
            with redis_errors():
                token, chunk = self._connection.client.hmget(key, "token", number)
            if token != part.token.encode():
                return None
            if chunk is None:
                return content
            content += chunk
            number += 1

    @contextmanager
    def draft(self, position: int | None) -> Iterator[Draft]:
        """Open it before long work, while the log still reaches back to `position`.

        None is for content from another store.
        """
        draft = Draft(self._connection, position)
        draft.open()
        try:
            with heartbeat(draft.renew, _DRAFT_SECONDS / 6):
                yield draft
        finally:
            with suppress(KinrecError):
                draft.renew(0)

    def drop(self, table: str) -> bool:
        key = self._connection.keys.part(table)
        return bool(self._connection.run("drop", table, keys=[key], flags="allow-oom"))
