"""Keeps ids such as =1+1 from running as formulas in a spreadsheet, reversibly.

An apostrophe goes in front, and an extra column names the cells that got one. Other people's
files lack that column, so an apostrophe of theirs is never taken away.
"""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow.compute as pc

from kinrec.data.arrays import Mask
from kinrec.files.table import Table, Text, to_mask

MARKER_COLUMN = "kinrec_escaped"

# Some spreadsheets skip leading spaces, and take the full-width signs too.
_FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")


def guarded(ids: Sequence[str]) -> tuple[list[str], Mask]:
    """The ids as they are written, and which of them were changed."""
    risky = [_FORMULA.match(id_) is not None for id_ in ids]
    written = [f"'{id_}" if guard else id_ for id_, guard in zip(ids, risky, strict=True)]
    return written, np.array(risky, bool)


def guarded_columns(columns: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
    """The columns as they are written, and the one that marks them."""
    written, risky = {}, {}
    for name, texts in columns.items():
        written[name], risky[name] = guarded(texts)
    return written | {MARKER_COLUMN: marks(risky)}


def marks(flags: Mapping[str, Mask]) -> list[str]:
    """For each row, the names of its flagged cells."""
    flagged = np.any(list(flags.values()), axis=0)
    names = [""] * len(flagged)
    for row in np.flatnonzero(flagged).tolist():
        names[row] = "+".join(name for name in flags if flags[name][row])
    return names


def marked(table: Table, marker: str, column: int) -> Mask:
    """The rows in which the `marker` column, if there is one, names this column."""
    if table.names is None or marker not in table.names:
        return np.zeros(len(table.lines), bool)
    return to_mask(
        pc.match_substring(table.columns[table.names.index(marker)], table.label(column))
    )


def unguarded(table: Table, column: int) -> Text:
    """The column without the apostrophes that an export added."""
    texts = table.columns[column]
    if table.names is None or MARKER_COLUMN not in table.names:
        return texts
    # A spreadsheet may have dropped the apostrophe when it saved the file again.
    return pc.if_else(
        marked(table, MARKER_COLUMN, column) & to_mask(pc.starts_with(texts, "'")),
        pc.utf8_slice_codeunits(texts, 1),
        texts,
    )
