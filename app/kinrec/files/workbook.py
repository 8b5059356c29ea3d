"""Reads one sheet of an Excel workbook."""

import io
import zipfile
from collections.abc import Set
from itertools import islice

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum

from kinrec.errors import InvalidInput
from kinrec.files.header import HEAD_ROWS, Row, find_named_header, find_start
from kinrec.files.limits import check_shape, check_size
from kinrec.files.options import ReadOptions
from kinrec.files.table import Table, Text, cell_text, text_column

_BATCH_ROWS = 20_000  # only so many are Python objects at a time


def is_workbook(content: bytes) -> bool:
    return content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))  # xlsx, and the older xls


def read_workbook(content: bytes, options: ReadOptions, known_names: Set[str]) -> Table:
    try:
        if content.startswith(b"PK"):
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                check_size(sum(member.file_size for member in archive.infolist()))
        with CalamineWorkbook.from_filelike(io.BytesIO(content)) as workbook:
            sheet = _choose_sheet(workbook, options.sheet, known_names)
            return _read_sheet(sheet, options, known_names)
    except (CalamineError, zipfile.BadZipFile, NotImplementedError, OSError, ValueError) as error:
        raise InvalidInput(
            f"it is not a readable workbook ({error}); if it is a zip archive, unpack it first"
        ) from None


def _choose_sheet(
    workbook: CalamineWorkbook, wanted: str | None, known_names: Set[str]
) -> CalamineSheet:
    names = [
        sheet.name for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet
    ]
    if wanted is not None:
        if wanted not in names:
            raise InvalidInput(f"--sheet {wanted} is not one of its sheets: {', '.join(names)}")
        names = [wanted]
    loaded = (workbook.get_sheet_by_name(name, load_merged_cells=False) for name in names)
    sheets = [sheet for sheet in loaded if sheet.height]
    if not sheets:
        raise InvalidInput("it is empty")
    named = [sheet for sheet in sheets if find_named_header(_head(sheet), known_names) is not None]
    candidates = named or sheets
    if len(candidates) > 1:
        listed = ", ".join(sheet.name for sheet in candidates)
        raise InvalidInput(f"it has several sheets with data ({listed}); choose one with --sheet")
    return candidates[0]


def _head(sheet: CalamineSheet) -> list[Row]:
    check_shape(sheet.height, sheet.width)
    return [[cell_text(cell) or "" for cell in row] for row in islice(sheet.iter_rows(), HEAD_ROWS)]


def _read_sheet(sheet: CalamineSheet, options: ReadOptions, known_names: Set[str]) -> Table:
    head = _head(sheet)
    start = find_start(head, known_names, options.header)
    chunks: list[list[Text]] = [[] for _ in head[0]]
    rows = islice(sheet.iter_rows(), start.first_row, None)
    while batch := list(islice(rows, _BATCH_ROWS)):
        for column, cells in zip(chunks, zip(*batch, strict=True), strict=True):
            column.append(text_column(cells))
    columns = [pa.chunked_array(column, pa.string()) for column in chunks]
    lines = np.arange(len(columns[0])) + start.first_row + 1
    return Table(start.names, columns, lines, "row", start.problems(range(1, HEAD_ROWS + 1)))
