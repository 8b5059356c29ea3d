"""Log entries and snapshots as bytes: MessagePack around little-endian arrays.

A change here that an earlier release would misread needs a higher FORMAT.
"""

from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import DTypeLike, NDArray

from kinrec.data.changes import Changes
from kinrec.data.matrix import RatingMatrix
from kinrec.data.merge import RECORD
from kinrec.data.sparse import Edits, SparseRows
from kinrec.neighbours.table import Table, TableSpec
from kinrec.ranking.recipe import Recipe

# In the order of the arrays of Changes.
_CHANGE = np.dtype(
    [("user", "<u4"), ("item", "<u4"), ("value", "<f8"), ("timestamp", "<i8"), ("kind", "u1")]
)
# MessagePack holds at most 4 GiB in one value.
_PIECE_BYTES = 1 << 30
_Pieces = list[memoryview]


class RatingsEntry(msgspec.Struct, tag="ratings", array_like=True):
    user_ids: list[str]
    item_ids: list[str]
    records: bytes
    imported: bool  # an import widens the rating range

    def changes(self) -> Changes:
        records = np.frombuffer(self.records, _CHANGE)
        return Changes(self.user_ids, self.item_ids, *(records[at] for at in _CHANGE.names or ()))


class PatchEntry(msgspec.Struct, tag="patch", array_like=True):
    table: str
    generation: int
    reflects: int
    rows: bytearray
    columns: bytearray
    scores: bytearray  # 0 removes the neighbour

    def edits(self) -> Edits:
        rows, columns = np.frombuffer(self.rows, "<u4"), np.frombuffer(self.columns, "<u4")
        scores = np.frombuffer(self.scores, "<f4")
        return Edits(rows, columns, scores, scores > 0)


class RecipesEntry(msgspec.Struct, tag="recipes", array_like=True):
    recipes: tuple[Recipe, ...]  # replace those of the state


Entry = RatingsEntry | PatchEntry | RecipesEntry
_entries: msgspec.msgpack.Decoder[Entry] = msgspec.msgpack.Decoder(Entry)


def decode_entry(body: bytes) -> Entry | None:
    """None for the empty entry that marks a change of the manifest."""
    return _entries.decode(body) if body else None


def encode_changes(changes: Changes, imported: bool = False) -> bytes:
    records = np.empty(len(changes), _CHANGE)
    records["user"], records["item"] = changes.users, changes.items
    records["value"], records["timestamp"] = changes.values, changes.timestamps
    records["kind"] = changes.kinds
    entry = RatingsEntry(changes.user_ids, changes.item_ids, records.tobytes(), imported)
    return msgspec.msgpack.encode(entry)


def encode_patch(table: Table, edits: Edits, reflects: int) -> bytes:
    arrays = (bytearray(array.data) for array in edits[:3])
    return msgspec.msgpack.encode(PatchEntry(table.spec.name, table.generation, reflects, *arrays))


def encode_recipes(recipes: tuple[Recipe, ...]) -> bytes:
    return msgspec.msgpack.encode(RecipesEntry(recipes))


class _Sparse(msgspec.Struct):
    lengths: _Pieces
    columns: _Pieces
    values: _Pieces

    @classmethod
    def of(cls, rows: SparseRows) -> "_Sparse":
        lengths, columns, values = rows.packed()
        return cls(_pieces(lengths), _pieces(columns), _pieces(values))

    def rows(self, dtype: DTypeLike) -> SparseRows:
        lengths, columns = _array(self.lengths, "<i8"), _array(self.columns, "<u4")
        return SparseRows.from_packed(lengths, columns, _array(self.values, dtype))


class _RatingsSnapshot(msgspec.Struct):
    user_ids: list[str]
    item_ids: list[str]
    stored: _Sparse
    users_changed_at: _Pieces
    items_changed_at: _Pieces
    imported_range: tuple[float, float]
    recipes: tuple[Recipe, ...]


class _TableSnapshot(msgspec.Struct):
    spec: TableSpec
    total: float
    lists: _Sparse
    reflects: int


class StoredRatings(NamedTuple):
    matrix: RatingMatrix
    imported_range: tuple[float, float]
    recipes: tuple[Recipe, ...] = ()


def encode_ratings(ratings: StoredRatings) -> bytes:
    users, items = ratings.matrix.users, ratings.matrix.items
    snapshot = _RatingsSnapshot(
        users.index.ids,
        items.index.ids,
        _Sparse.of(ratings.matrix.stored),
        _pieces(users.changed_at),
        _pieces(items.changed_at),
        ratings.imported_range,
        ratings.recipes,
    )
    return msgspec.msgpack.encode(snapshot)


def decode_ratings(content: bytearray) -> StoredRatings:
    snapshot = msgspec.msgpack.decode(content, type=_RatingsSnapshot)
    matrix = RatingMatrix(
        snapshot.user_ids,
        snapshot.item_ids,
        snapshot.stored.rows(RECORD),
        _array(snapshot.users_changed_at, "<i8"),
        _array(snapshot.items_changed_at, "<i8"),
    )
    return StoredRatings(matrix, snapshot.imported_range, snapshot.recipes)


def encode_table(table: Table) -> bytes:
    lists = _Sparse.of(table.lists)
    return msgspec.msgpack.encode(_TableSnapshot(table.spec, table.total, lists, table.reflects))


def decode_table(content: bytearray, generation: int) -> Table:
    snapshot = msgspec.msgpack.decode(content, type=_TableSnapshot)
    lists = snapshot.lists.rows("<f4")
    return Table(snapshot.spec, snapshot.total, lists, snapshot.reflects, generation)


def _pieces(array: NDArray[Any]) -> _Pieces:
    view = array.view(np.uint8).data
    return [view[start : start + _PIECE_BYTES] for start in range(0, len(view), _PIECE_BYTES)]


def _array(pieces: _Pieces, dtype: DTypeLike) -> NDArray[Any]:
    """A writable copy: the kernels edit in place."""
    return np.frombuffer(bytearray().join(pieces), dtype)
