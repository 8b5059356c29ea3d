"""Log entries as bytes: MessagePack around little-endian arrays.

A change here that an earlier release would misread needs a higher FORMAT.
"""

import msgspec
import numpy as np

from kinrec.data.arrays import Integers
from kinrec.data.changes import Changes
from kinrec.data.item import ItemPatch
from kinrec.data.sparse import Edits
from kinrec.neighbours.table import Table
from kinrec.ranking.recipe import Recipe

# In the order of the arrays of Changes.
_CHANGE = np.dtype(
    [("user", "<u4"), ("item", "<u4"), ("value", "<f8"), ("timestamp", "<i8"), ("kind", "u1")]
)


class _Entry(msgspec.Struct, array_like=True):
    def encoded(self) -> bytes:
        return msgspec.msgpack.encode(self)


class RatingsEntry(_Entry, tag="ratings"):
    user_ids: list[str]
    item_ids: list[str]
    records: bytes
    imported: bool  # an import widens the rating range
    event_keys: bytes  # one per change, or none

    def changes(self) -> Changes:
        records = np.frombuffer(self.records, _CHANGE)
        return Changes(self.user_ids, self.item_ids, *(records[at] for at in _CHANGE.names or ()))


class ItemsEntry(_Entry, tag="items"):
    ids: list[str]
    patches: list[ItemPatch]
    replace: bool  # apply each to a blank item, rather than to the present one


class EraseUserEntry(_Entry, tag="erase user"):
    user: str


class EraseItemEntry(_Entry, tag="erase item"):
    item: str


class MergeEntry(_Entry, tag="merge"):
    visitor: str
    user: str


class RecipesEntry(_Entry, tag="recipes"):
    recipes: tuple[Recipe, ...]  # replace those of the state


class PatchEntry(_Entry, tag="patch"):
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


ContentEntry = (
    RatingsEntry | ItemsEntry | EraseUserEntry | EraseItemEntry | MergeEntry | RecipesEntry
)
_decoder: msgspec.msgpack.Decoder[ContentEntry | PatchEntry] = msgspec.msgpack.Decoder(
    ContentEntry | PatchEntry
)


def decode_entry(body: bytes) -> ContentEntry | PatchEntry | None:
    """None for the empty entry that marks a change of the manifest."""
    return _decoder.decode(body) if body else None


def encode_changes(
    changes: Changes, imported: bool = False, event_keys: Integers | None = None
) -> bytes:
    records = np.empty(len(changes), _CHANGE)
    records["user"], records["item"] = changes.users, changes.items
    records["value"], records["timestamp"] = changes.values, changes.timestamps
    records["kind"] = changes.kinds
    keys = b"" if event_keys is None else event_keys.tobytes()
    ids = (changes.user_ids, changes.item_ids)
    return RatingsEntry(*ids, records.tobytes(), imported, keys).encoded()


def encode_patch(table: Table, edits: Edits, reflects: int) -> bytes:
    arrays = (bytearray(array.data) for array in edits[:3])
    return PatchEntry(table.spec.name, table.generation, reflects, *arrays).encoded()
