"""Excel and OpenDocument workbooks."""

import re
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from io import BytesIO
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile

import fastexcel
import polars as pl
from python_calamine import CalamineError

from oversight_health.connectors.errors import LimitError, NoApprovalsError, SourceError
from oversight_health.connectors.logs.cells.dates import CLOCK, looks_dated
from oversight_health.connectors.logs.formats.logfile import LogFile
from oversight_health.connectors.logs.formats.merged_cells import Merges, filled_down, merges_in
from oversight_health.connectors.logs.headings import roles_of
from oversight_health.connectors.logs.table import (
    HEAD_ROWS,
    HeadingScore,
    Table,
    distinct_headings,
    heading_row,
    numbered,
    without_empty_rows,
)
from oversight_health.connectors.source_settings import MEGABYTE

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]{1,3})(\d{1,9})"[^>/]*>')
_BYTES_PER_CELL = 32
# A cell that holds only a time of day is stored as that time on the first day of the workbook's calendar.
_DAY_ZERO = "^(1899-12-31|1904-01-01) "
_DECIDING_ROLES = {"request_id", "row_id", "outcome", "status", "approver"}


def sheet_names(file: LogFile) -> list[str]:
    with _opened(file) as workbook:
        return workbook.sheet_names


def read_sheets(file: LogFile, sheets: Sequence[str] | None, score: HeadingScore, *, is_log: bool) -> list[Table]:
    """Those sheets, or all, unless they are empty."""
    with _opened(file) as workbook:
        loaded = (
            workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            for name in (workbook.sheet_names if sheets is None else sheets)
        )
        filled = {sheet.name: sheet for sheet in loaded if sheet.height}
        merges = merges_in(file.content, filled)
        return [_table(file, sheet, merges[name], score, is_log=is_log) for name, sheet in filled.items()]


@contextmanager
def _opened(file: LogFile) -> Iterator[fastexcel.ExcelReader]:
    try:
        if file.content.startswith(b"PK"):
            _measure(file)
        yield fastexcel.read_excel(file.content)
    except (fastexcel.FastExcelError, CalamineError, BadZipFile, zlib.error, EOFError, ParseError, RuntimeError):
        raise SourceError(
            f"{file.name} cannot be opened as a workbook: it is damaged, or protected by a password. "
            "Save it again as .xlsx with no password."
        ) from None


def _measure(file: LogFile) -> None:
    """Refuse a zip that is no workbook, or that would take more memory than the limit once opened."""
    limit = file.limits.decompressed_mb
    too_large = LimitError(f"The decompressed size of {file.name}", "decompressed_mb", limit)
    with ZipFile(BytesIO(file.content)) as archive:
        names = archive.namelist()
        if not any(name.startswith("xl/") or name == "content.xml" for name in names):
            raise NoApprovalsError(
                f"{file.name} is an archive or a document, not a table. Unpack it first.", "location"
            )
        if sum(member.file_size for member in archive.infolist()) > limit * MEGABYTE:
            raise too_large
        for name in names:
            # Reading each part to its end checks the size that the zip declares. The furthest row and column are found
            # too, because a sheet takes memory for its whole rectangle, however few cells are filled.
            columns = rows = 0
            with archive.open(name) as member:
                for block in iter(partial(member.read, MEGABYTE), b""):
                    if cells := _FILLED_CELL.findall(block):
                        columns = max(columns, *map(_column_number, {letters for letters, _ in cells}))
                        rows = max(rows, int(cells[-1][1]))
            if columns * rows * _BYTES_PER_CELL > limit * MEGABYTE:
                raise too_large


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * int(26**place) for place, letter in enumerate(reversed(letters)))


def _table(file: LogFile, sheet: fastexcel.ExcelSheet, merges: Merges, score: HeadingScore, *, is_log: bool) -> Table:
    stored = sheet.to_polars().cast(pl.String)
    shown = stored.with_columns(
        filled_down(stored[column.name], merges[column.absolute_index])
        for column in sheet.selected_columns
        if column.absolute_index in merges
    )
    head = [[cell or "" for cell in row] for row in shown.head(HEAD_ROWS).rows()]
    index = heading_row(head, score)
    cells, shown = (grid.slice(index + 1).select(pl.all().str.replace(_DAY_ZERO, "")) for grid in (stored, shown))
    cells.columns = shown.columns = distinct_headings(head[index])
    if merges and is_log:
        stands_alone = _stands_alone(cells)
        shown = pl.DataFrame(shown[name].zip_with(stands_alone, cells[name]) for name in cells.columns)
    rows = pl.int_range(cells.height, eager=True) + index + 2
    name = f'{file.name} sheet "{sheet.name}"'
    return without_empty_rows(Table(name, shown, numbered(f"{name} row", rows), sheet=sheet.name))


def _stands_alone(cells: pl.DataFrame) -> pl.Series:
    """Whether each row of a log has an id, time, answer or approver outside the cells it shares with the row above.

    A row that has none only continues that row, as an order's items do. Filling it in would count the decision twice.
    """
    telling = [
        column.name
        for column in cells
        if _DECIDING_ROLES & roles_of(column.name).keys()
        or looks_dated(column.drop_nulls())
        or column.str.contains(CLOCK).any()
    ]
    return cells.with_columns(pl.any_horizontal(False, pl.col(telling).is_not_null()).alias("*own"))["*own"]
