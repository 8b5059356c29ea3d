"""The change log: every write, in one order that all processes follow."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from kinrec.store.connection import Connection, redis_errors
from kinrec.store.parts import RATINGS, Manifest, parse_manifest

# Bounds how long one read occupies Redis.
PAGE_BYTES = 2 << 20


class Tail(NamedTuple):
    entries: list[tuple[int, bytes]]  # position and body
    manifest: Manifest  # as of the last entry


class Log:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def append(self, bodies: Sequence[bytes]) -> list[int]:
        """All or nothing. Returns the positions."""
        return [int(position) for position in self._connection.run("append", *bodies)]

    def append_patch(
        self, table: str, generation: int, reflects: tuple[int, int], position: int, body: bytes
    ) -> bool:
        """False if the table or the log is no longer what the patch was computed from."""
        return bool(self._connection.run("patch", table, generation, *reflects, position, body))

    def read_after(self, position: int) -> Tail | None:
        """Everything up to the head, or None if the log does not go on from `position`."""
        entries: list[tuple[int, bytes]] = []
        while reply := self._connection.run("tail", position, PAGE_BYTES, flags="no-writes"):
            page, manifest = parse_page(reply)
            entries += page
            if manifest is not None:
                return Tail(entries, manifest)
            position = entries[-1][0]
        return None

    def wait_after(self, position: int, seconds: float) -> bool:
        """Whether a later entry comes within `seconds`."""
        with redis_errors():
            streams = {self._connection.keys.log: f"{position}-0"}
            return bool(self._connection.client.xread(streams, count=1, block=int(seconds * 1000)))

    def seal(self) -> None:
        """Once a trim passes this point, no byte of the earlier entries is left."""
        self._connection.run("seal", flags="allow-oom")

    def trim(self) -> None:
        self._connection.run("trim", RATINGS, flags="allow-oom")


def parse_page(reply: list[Any]) -> tuple[list[tuple[int, bytes]], Manifest | None]:
    """The manifest comes with the page that reaches the head."""
    flat, manifest = reply
    entries = list(zip(map(int, flat[::2]), flat[1::2], strict=True))
    return entries, None if manifest is None else parse_manifest(manifest)
