"""Writes items in a form that `read_items` gives back exactly."""

import re
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from kinrec.data.item import Item
from kinrec.data.timestamps import LATEST
from kinrec.files.export import BATCH_ROWS, exporting, with_iso_dates, write_batches, write_lines
from kinrec.files.formula_guard import MARKER_COLUMN, guarded_columns, marks
from kinrec.files.item_columns import VERBATIM_COLUMN
from kinrec.files.item_values import LABEL_ROLES, TEXT_LIMITS, TIME_ROLES
from kinrec.files.labels import NO_LABEL

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f]")  # a CSV loses these, or is taken for binary
_LIST_SYNTAX = re.compile(r"[|,;\[]")
_MICROSECOND = timedelta(microseconds=1)


def write_items(
    ids: Sequence[str], items: Sequence[Item], destination: str, file_format: str | None = None
) -> None:
    """Writes to standard output if `destination` is "-". A file appears whole or not at all."""
    with exporting(destination, file_format) as (layout, stream):
        table = _as_table(ids, items, layout)
        batches = table.to_batches(BATCH_ROWS)
        if layout != "jsonl":
            write_batches(table.schema, batches, layout, stream)
            return
        for batch in batches:
            records = with_iso_dates(batch).to_pylist()
            for record in records:
                record["properties"] = msgspec.Raw(record["properties"])
            write_lines(records, stream)


def _as_table(ids: Sequence[str], items: Sequence[Item], layout: str) -> Any:
    columns: dict[str, Any] = {"item": ids}
    verbatim = {}
    for role in (*TEXT_LIMITS, *LABEL_ROLES):
        values = [getattr(item, role) for item in items]
        verbatim[role] = np.array([_would_change(value) for value in values], bool)
        if layout == "csv":
            values = list(map(_csv_cell, values, verbatim[role]))
        columns[role] = values
    notes = {VERBATIM_COLUMN: marks(verbatim)}
    if layout == "csv":
        columns = dict(guarded_columns(columns))
        notes[MARKER_COLUMN] = columns.pop(MARKER_COLUMN)
    text = pa.large_string()
    for role, values in columns.items():
        is_list = role in LABEL_ROLES and layout != "csv"
        columns[role] = pa.array(values, pa.list_(text) if is_list else text)
    columns["hidden"] = pa.array([item.hidden for item in items], pa.bool_())
    for role in TIME_ROLES:
        stamps = [_microseconds(getattr(item, role)) for item in items]
        columns[role] = pa.array(stamps, pa.timestamp("us", "UTC"))
    columns["properties"] = pa.array([_json(item.properties) for item in items], text)
    return pa.table(columns | {name: cells for name, cells in notes.items() if any(cells)})


def _would_change(value: str | tuple[str, ...] | None) -> bool:
    """Whether the reader, which tidies what people type, would alter the value."""
    if isinstance(value, str):
        return not value or value != value.strip() or _CONTROL.search(value) is not None
    return any(label != label.strip() or label in NO_LABEL for label in value or ())


def _csv_cell(value: str | tuple[str, ...] | None, verbatim: bool) -> str:
    if verbatim or (isinstance(value, tuple) and any(map(_LIST_SYNTAX.search, value))):
        return _json(value)
    return "|".join(value) if isinstance(value, tuple) else value or ""


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def _microseconds(seconds: float | None) -> int | None:
    return None if seconds is None else min(timedelta(seconds=seconds) // _MICROSECOND, LATEST)
