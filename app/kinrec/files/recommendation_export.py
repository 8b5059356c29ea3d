"""Writes everyone's recommendations, a batch of rows at a time."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from tempfile import TemporaryFile
from typing import Any

import pyarrow as pa

from kinrec.files.export import BATCH_ROWS, exporting, write_batches
from kinrec.files.formula_guard import MARKER_COLUMN, guarded_columns

_SCHEMA = pa.schema(
    {
        "user": pa.string(),
        "rank": pa.int32(),
        "item": pa.string(),
        "score": pa.float64(),
        "source": pa.string(),
    }
)


def write_recommendations(
    lists: Iterable[tuple[str, Sequence[Mapping[str, Any]]]],
    destination: str,
    file_format: str | None = None,
) -> int:
    """Writes a row for each entry of each user's list, and returns how many there were."""
    count = 0

    def batches() -> Iterator[Any]:
        nonlocal count
        rows = (
            (user, rank, entry["item"], entry["score"], entry["source"])
            for user, entries in lists
            for rank, entry in enumerate(entries, 1)
        )
        while batch := list(islice(rows, BATCH_ROWS)):
            count += len(batch)
            yield pa.record_batch(list(zip(*batch, strict=True)), schema=_SCHEMA)

    with exporting(destination, file_format) as (layout, stream):
        if layout == "csv":
            _write_guarded(batches(), stream)
        else:
            write_batches(_SCHEMA, batches(), layout, stream)
    return count


def _write_guarded(batches: Iterable[Any], stream: Any) -> None:
    """The rows wait on disk, since the last of them may add the marker column to the header."""
    schema = _SCHEMA.append(pa.field(MARKER_COLUMN, pa.string()))
    needs_marker = False
    with TemporaryFile() as spool:
        with pa.ipc.new_stream(spool, schema) as writer:
            for batch in batches:
                texts = {name: batch[name].to_pylist() for name in ("user", "item", "source")}
                columns = guarded_columns(texts)
                needs_marker |= any(columns[MARKER_COLUMN])
                numbers = {name: batch[name] for name in ("rank", "score")}
                writer.write_batch(pa.record_batch(columns | numbers, schema=schema))
        spool.seek(0)
        schema = schema if needs_marker else _SCHEMA
        spooled = (batch.select(schema.names) for batch in pa.ipc.open_stream(spool))
        write_batches(schema, spooled, "csv", stream)
