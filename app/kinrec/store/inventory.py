"""The counts behind the status, kept in Redis so that `kinrec status` need not load the ratings."""

from contextlib import suppress

import msgspec

from kinrec.data.vocabulary import Method, TextField
from kinrec.errors import StoreUnavailable
from kinrec.settings import Settings
from kinrec.store.connection import Connection, redis_errors


class TableCounts(msgspec.Struct):
    measure: str
    method: Method
    k: int
    min_support: int
    generation: int | None  # None while it waits to be built
    total: float | None
    stale: int
    stale_since: int | None  # a log position
    tuned: bool
    field: TextField | None


class Inventory(msgspec.Struct):
    users: int
    items: int
    ratings: int
    catalogue: int
    links: int
    built: dict[str, TableCounts]
    unbuilt: dict[str, TableCounts]
    erased_at: int
    imported_range: tuple[float, float]
    tuned: str | None


class Inventories:
    """Only a cache: it is used while the log and the settings are as they were."""

    def __init__(self, connection: Connection) -> None:
        self._client, self._keys = connection.client, connection.keys

    def save(self, inventory: Inventory, position: int, settings: Settings) -> None:
        content = _basis(position, settings) + msgspec.json.encode(inventory)
        with suppress(StoreUnavailable), redis_errors():
            self._client.set(self._keys.inventory, content)

    def current(self, settings: Settings) -> Inventory | None:
        with redis_errors():
            content = self._client.get(self._keys.inventory) or b""
            basis = _basis(int(self._client.hget(self._keys.meta, "head") or 0), settings)
        with suppress(msgspec.ValidationError):  # left by another release
            if content.startswith(basis):
                return msgspec.json.decode(content[len(basis) :], type=Inventory)
        return None


def _basis(position: int, settings: Settings) -> bytes:
    return msgspec.json.encode([position, settings.for_tables()])
