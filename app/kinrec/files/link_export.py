"""Writes links in a form that `read_links` gives back exactly."""

import pyarrow as pa

from kinrec.data.changes import Changes
from kinrec.files.export import BATCH_ROWS, exporting, id_columns, write_batches


def write_links(links: Changes, destination: str, file_format: str | None = None) -> None:
    with exporting(destination, file_format) as (layout, stream):
        ends, marker = id_columns(links, ("source", "target"), guard_formulas=layout == "csv")
        table = pa.table({**ends, "count": links.values, **marker})
        write_batches(table.schema, table.to_batches(BATCH_ROWS), layout, stream)
