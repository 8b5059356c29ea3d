"""Writing a validated file to the store, in chunks that count once however often they are sent."""

import hashlib
from contextlib import suppress
from typing import NamedTuple

import msgspec
import numpy as np

from kinrec.data.arrays import Integers
from kinrec.data.changes import Changes, Kind
from kinrec.data.item import ItemPatch
from kinrec.data.sparse import cell_keys
from kinrec.errors import StoreUnavailable
from kinrec.jobs.compaction import checkpoint, checkpoint_is_due
from kinrec.neighbours.similarity import Progress
from kinrec.replica.follower import Replica
from kinrec.replica.replay import Effect
from kinrec.store.entries import ItemsEntry, encode_changes
from kinrec.store.imports import ImportRecord

# About half a megabyte, or a millisecond of Redis's time. Unfinished imports depend on it.
CHUNK_ROWS = 20_000
_CHUNKS_PER_CATCH_UP = 50
_ITEM_CHUNK_BYTES = 200_000


class Written(NamedTuple):
    already_imported: bool  # a file of counts that the store has seen
    superseded: int | None  # None if another process read or wrote some of the chunks


def import_changes(
    replica: Replica, changes: Changes, file: str, progress: Progress | None = None
) -> Written:
    # Stable, so that repeats keep their order; by user, so that each chunk touches few rows.
    order = np.argsort(cell_keys(changes.users, changes.items), kind="stable")
    digest, chunks = _digest(changes, order), -(-len(changes) // CHUNK_ROWS)
    # Ratings can be sent again harmlessly. Counts would add up again, so their record stays.
    adds_up = bool((changes.kinds == Kind.COUNT).any())
    imports = replica.store.imports
    replica.catch_up()
    chunk = imports.chunks_done(digest)
    if chunk and chunk == chunks:
        return Written(True, 0)

    positions: list[int] = []
    effects: dict[int, Effect] = {}
    reported = 0
    while chunk < chunks:
        part = changes.take(order[chunk * CHUNK_ROWS : (chunk + 1) * CHUNK_ROWS])
        record = ImportRecord(file, chunk + 1, chunks) if adds_up or chunk + 1 < chunks else None
        position = imports.append(digest, chunk, encode_changes(part, imported=True), record)
        if position is None:  # another run of the same import got there first
            chunk = imports.chunks_done(digest)
            continue
        positions.append(position)
        chunk += 1
        if chunk % _CHUNKS_PER_CATCH_UP == 0 or chunk == chunks:
            effects |= replica.catch_up()
        if progress:
            done = min(chunk * CHUNK_ROWS, len(changes))
            progress(done - reported)
            reported = done

    _compact_if_due(replica)
    if len(positions) != chunks or not effects.keys() >= set(positions):
        return Written(False, None)
    return Written(False, sum(effects[position].superseded for position in positions))


def import_items(
    replica: Replica, ids: list[str], patches: list[ItemPatch], progress: Progress
) -> None:
    """Patches set values, so sending one again does no harm."""
    start = size = 0
    for end, patch in enumerate(patches, 1):
        size += len(msgspec.msgpack.encode(patch))
        if size >= _ITEM_CHUNK_BYTES or end == len(patches):
            entry = ItemsEntry(ids[start:end], patches[start:end], replace=False)
            replica.store.log.append([entry.encoded()])
            progress(end - start)
            start, size = end, 0
    replica.catch_up()
    _compact_if_due(replica)


def _compact_if_due(replica: Replica) -> None:
    with suppress(StoreUnavailable):  # the rows are safe in the log, and the refresher tries again
        if checkpoint_is_due(replica):
            checkpoint(replica)
            replica.store.log.trim()


def _digest(changes: Changes, order: Integers) -> str:
    """Of the rows, not the bytes: a renamed, compressed or re-saved file is the same file."""
    digest = hashlib.sha256()
    for ids in (changes.user_ids, changes.item_ids):
        digest.update("\n".join([*ids, "\n"]).encode())
    for array in (changes.users, changes.items, changes.values, changes.timestamps, changes.kinds):
        digest.update(array[order].data)
    return digest.hexdigest()[:32]
