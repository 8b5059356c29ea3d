"""Reads a column as one field or property of items: a value for each row, UNSET if it has none."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import UNSET

from kinrec.data.changes import UNDATED
from kinrec.data.item import MAX_DESCRIPTION, MAX_TITLE
from kinrec.files.dates import read_timestamps
from kinrec.files.formula_guard import marked, unguarded
from kinrec.files.item_columns import VERBATIM_COLUMN
from kinrec.files.labels import as_labels, checked_labels, find_list_separator
from kinrec.files.numbers import looks_numeric, read_numbers
from kinrec.files.options import ReadOptions
from kinrec.files.rejections import NESTED, Rejections
from kinrec.files.table import Table, Text, cell_text, quoted

LABEL_ROLES = ("categories", "tags")
TIME_ROLES = ("available_from", "available_until")
TEXT_LIMITS = {"title": MAX_TITLE, "description": MAX_DESCRIPTION}

_BOOLEANS = {"true": True, "false": False}
_YES, _NO = ("true", "t", "yes", "y", "1", "1.0"), ("false", "f", "no", "n", "0", "0.0")
_MISSING = ["", "na", "n/a", "#n/a", "nan", "null", "none", "\\n", "-"]
_MISSING += ["#div/0!", "#value!", "#ref!", "#name?", "#num!"]  # a spreadsheet's failed formulas
# Digits that a number would lose: leading zeros, +44…, 12E3, (3), 3- and very long ids.
_CODE = r"^-?0\d|^[+(]|-$|\de\d|^-?\d{16}"


def read_field(
    table: Table, role: str, column: int, options: ReadOptions, rejections: Rejections
) -> list[Any]:
    cells = table.cells[column] if table.cells else unguarded(table, column).to_pylist()
    if role in TIME_ROLES:
        stamps = read_timestamps(table, role, column, options, rejections).tolist()
        return [
            UNSET if cell is UNSET else None if stamp == UNDATED else stamp / 1_000_000
            for cell, stamp in zip(cells, stamps, strict=True)
        ]
    convert: Callable[[Any], Any]
    if role in LABEL_ROLES:
        separator = find_list_separator(table, column, cells, options.list_separator)
        convert = partial(as_labels, separator=separator)
    elif role in TEXT_LIMITS:
        convert = partial(_as_text, limit=TEXT_LIMITS[role])
    else:
        convert = _as_flag if role == "hidden" else _as_object
    convert_text = cache(convert)
    verbatim = marked(table, VERBATIM_COLUMN, column).tolist()
    values: list[Any] = [UNSET] * len(cells)
    faults: dict[int, str] = {}
    for row, cell in enumerate(cells):
        try:
            if verbatim[row]:
                values[row] = _verbatim(role, cell, in_json=table.cells is None)
            elif cell is not UNSET:
                values[row] = convert_text(cell) if isinstance(cell, str) else convert(cell)
        except ValueError as error:
            faults[row] = f"the {role} {error}"
    rejections.reject_each(faults)
    return values


def read_property(table: Table, column: int, options: ReadOptions) -> list[Any]:
    """In text, a column has one type, so that its values can be compared."""
    if table.cells:
        return [None if cell == "" else cell for cell in table.cells[column]]
    texts = pc.utf8_trim_whitespace(table.columns[column])
    bare = _without_currency(texts)
    lowered = pc.utf8_lower(bare)
    present = pc.unique(lowered)
    present = present.filter(pc.invert(pc.is_in(present, pa.array(_MISSING))))
    if len(present):
        if pc.all(pc.is_in(present, pa.array(list(_BOOLEANS)))).as_py():
            return [_BOOLEANS.get(text) for text in lowered.to_pylist()]
        if (
            looks_numeric(present[:100]).all()  # spares most columns of text the full test
            and looks_numeric(present).all()
            and not pc.any(pc.match_substring_regex(present, _CODE)).as_py()
        ):
            numbers = read_numbers(replace(table, columns=[bare]), 0, options.decimal).values
            # A cell that the column's decimal mark cannot read must not become an empty one.
            missing = np.isnan(numbers)
            if pc.all(pc.is_in(lowered.filter(missing), pa.array(_MISSING)), min_count=0).as_py():
                return [
                    None if absent else _plain(number)
                    for number, absent in zip(numbers.tolist(), missing.tolist(), strict=True)
                ]
    return [text or None for text in texts.to_pylist()]


def _without_currency(texts: Text) -> Text:
    """Spreadsheets save prices as they show them. Amounts in two currencies do not compare."""
    signs = pc.struct_field(pc.extract_regex(texts, r"(?P<sign>\p{Sc})"), "sign")
    if pc.count_distinct(signs).as_py() != 1:
        return texts
    return pc.replace_substring_regex(texts, r"^(-?)\p{Sc}\pZ?(.)|\pZ?\p{Sc}$", r"\1\2")


def _plain(number: float) -> int | float:
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


def _as_text(cell: Any, limit: int) -> str | None:
    text = cell_text(cell)
    if text is None:
        raise ValueError(NESTED)
    return _within(text.strip(), limit) or None


def _within(text: str, limit: int) -> str:
    if len(text) > limit:
        raise ValueError(f"is longer than {limit:,} characters")
    return text


def _as_flag(cell: Any) -> bool | None:
    text = cell_text(cell)
    if text is None:
        raise ValueError(f"flag {NESTED}")
    word = text.strip().lower()
    if word and word not in _YES + _NO:
        raise ValueError(f"flag {quoted(text)} is not true or false, yes or no, 1 or 0")
    return word in _YES if word else None


def _as_object(cell: Any) -> dict[str, Any]:
    if isinstance(cell, str):
        try:
            cell = msgspec.json.decode(cell.strip() or "null")
        except (msgspec.DecodeError, RecursionError) as error:
            raise ValueError(f"are not valid JSON ({error})") from None
    if not isinstance(cell, dict | None):
        raise ValueError("are not a JSON object")
    return cell or {}


def _verbatim(role: str, cell: Any, in_json: bool) -> Any:
    try:
        value = msgspec.json.decode(cell) if in_json else cell
        if role in TEXT_LIMITS:
            return _within(msgspec.convert(value or "", str), TEXT_LIMITS[role])
        if role in LABEL_ROLES:
            return checked_labels(msgspec.convert(value, list[str]))
    except (msgspec.DecodeError, RecursionError):
        pass
    raise ValueError(f"cell is not as it was exported; empty this row's {VERBATIM_COLUMN}")
