"""The latest result of each kind of experiment on the store, for the dashboard.

A document holds figures and settings, never a user's or an item's id: erasure does not look here.
"""

import time
from typing import Any, Literal

import msgspec

from kinrec.store.connection import Connection, redis_errors

ReportKind = Literal["evaluate", "tune", "validate"]


class Reports:
    def __init__(self, connection: Connection) -> None:
        self._client, self._key = connection.client, connection.keys.reports

    def save(self, kind: ReportKind, document: dict[str, Any]) -> None:
        """In place of the last one, and with `saved_at` in Unix seconds."""
        text = msgspec.json.encode(document | {"saved_at": time.time()})
        with redis_errors():
            self._client.hset(self._key, kind, text)

    def latest(self, kind: ReportKind) -> dict[str, Any] | None:
        with redis_errors():
            text = self._client.hget(self._key, kind)
        return msgspec.json.decode(text, type=dict[str, Any]) if text else None
