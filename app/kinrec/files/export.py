"""Writes ratings in a form that `read_ratings` gives back exactly."""

import gzip
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import csv as arrow_csv

from kinrec.data.changes import UNDATED, Changes, Kind
from kinrec.errors import InvalidInput
from kinrec.files.formula_guard import MARKER_COLUMN, guarded
from kinrec.files.options import EXPORT_FORMATS
from kinrec.files.output import output_stream
from kinrec.files.rating_columns import TOTAL_COLUMN

BATCH_ROWS = 1 << 16
_MISLEADING_ENDINGS = (".json", ".tsv", ".xls", ".xlsx", ".zip")


def write_ratings(changes: Changes, destination: str, file_format: str | None = None) -> None:
    """Writes to standard output if `destination` is "-". A file appears whole or not at all."""
    with exporting(destination, file_format) as (layout, stream):
        table = _as_table(changes, guard_formulas=layout == "csv")
        if layout == "parquet":
            pq.write_table(table, stream)
        else:
            write_batches(table.schema, table.to_batches(BATCH_ROWS), layout, stream)


@contextmanager
def exporting(destination: str, file_format: str | None) -> Iterator[tuple[str, Any]]:
    """The layout (csv, jsonl or parquet), and the stream to write it to."""
    file_format = file_format or _format_from_name(destination)
    if file_format not in EXPORT_FORMATS:
        raise InvalidInput(f"--format is one of {', '.join(EXPORT_FORMATS)}, not {file_format!r}")
    with ExitStack() as stack:
        stream = stack.enter_context(output_stream(destination))
        if file_format.endswith(".gz") or destination.lower().endswith(".gz"):
            stream = stack.enter_context(gzip.GzipFile("", "wb", 4, stream, mtime=0))
        yield file_format.removesuffix(".gz"), stream


def _format_from_name(destination: str) -> str:
    name = destination.lower().removesuffix(".gz")
    if name.endswith((".jsonl", ".ndjson")):
        return "jsonl"
    if name.endswith(".parquet"):
        return "parquet"
    if name.endswith(_MISLEADING_ENDINGS):
        raise InvalidInput(
            f"cannot write {Path(name).suffix} files; end the name with .csv, .jsonl or .parquet, "
            "or give --format"
        )
    return "csv"


def id_columns(
    changes: Changes, names: tuple[str, str], guard_formulas: bool
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The two columns of ids, and the one that marks those guarded, if any are."""
    user_ids, item_ids, marker = changes.user_ids, changes.item_ids, {}
    if guard_formulas:
        (user_ids, risky_users), (item_ids, risky_items) = guarded(user_ids), guarded(item_ids)
        marks = risky_users[changes.users] + np.uint8(2) * risky_items[changes.items]
        if marks.any():
            marker[MARKER_COLUMN] = pa.array([None, *names, "+".join(names)]).take(marks)
    users = pa.array(user_ids, pa.large_string()).take(changes.users)
    items = pa.array(item_ids, pa.large_string()).take(changes.items)
    return {names[0]: users, names[1]: items}, marker


def _as_table(changes: Changes, guard_formulas: bool) -> Any:
    ids, extra = id_columns(changes, ("user", "item"), guard_formulas)
    totals = changes.kinds == Kind.TOTAL
    if totals.any():
        extra = {TOTAL_COLUMN: pa.array(changes.values, mask=~totals)} | extra
    undated = changes.timestamps == UNDATED
    return pa.table(
        {
            **ids,
            "rating": changes.ratings(),
            "timestamp": pa.array(changes.timestamps, pa.timestamp("us", "UTC"), mask=undated),
            **extra,
        }
    )


def write_batches(schema: Any, batches: Iterable[Any], layout: str, stream: Any) -> None:
    if layout == "parquet":
        with pq.ParquetWriter(stream, schema) as writer:
            for batch in batches:
                writer.write_batch(batch)
    elif layout == "csv":
        stream.write(f"{','.join(schema.names)}\n".encode())
        for batch in map(with_iso_dates, batches):
            arrow_csv.write_csv(batch, stream, arrow_csv.WriteOptions(include_header=False))
    else:
        for batch in map(with_iso_dates, batches):
            write_lines(batch.to_pylist(), stream)


def write_lines(records: list[dict[str, Any]], stream: Any) -> None:
    stream.write(msgspec.json.Encoder().encode_lines(records))


def with_iso_dates(batch: Any) -> Any:
    for position, field in enumerate(batch.schema):
        if pa.types.is_timestamp(field.type):
            # Arrow spells these 2024-01-31 09:30:00.000000, many times faster than by strftime.
            dates = batch[position].cast(pa.timestamp("us")).cast(pa.string())
            dates = pc.replace_substring(pc.replace_substring(dates, " ", "T"), ".000000", "")
            dates = pc.binary_join_element_wise(dates, "Z", "")
            batch = batch.set_column(position, field.name, dates)
    return batch
