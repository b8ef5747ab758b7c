"""Cells merged down a column of a sheet. They show one value beside several rows, but store it in the first."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from io import BytesIO
from xml.etree import ElementTree
from zipfile import ZipFile

import polars as pl
from python_calamine import MergedCellsNotSupported, load_workbook

Merges = dict[int, dict[int, int]]
"""By column, the first row of each merged cell and its last. Columns and rows count from 0."""

_Span = tuple[str, int, int, int]
"""A merged cell's sheet, column, first row and last row."""

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def merges_in(workbook: bytes, sheets: Iterable[str]) -> dict[str, Merges]:
    """The merged cells of these sheets, which fastexcel does not report."""
    try:
        spans = list(_excel_spans(workbook, sheets))
    except MergedCellsNotSupported:
        spans = list(_open_document_spans(workbook))
    merges: dict[str, Merges] = defaultdict(lambda: defaultdict(dict))
    for sheet, column, first, last in spans:
        if first < last:
            merges[sheet][column][first] = last
    return merges


def filled_down(cells: pl.Series, merged: dict[int, int]) -> pl.Series:
    """A column with each merged cell's value in all of its rows."""
    rows = pl.int_range(cells.len(), eager=True)
    last = rows.replace_strict(merged, default=None, return_dtype=pl.Int64)
    first = rows.set(last.is_null(), None).forward_fill()
    return cells.gather(first.zip_with((rows <= last.forward_fill()).fill_null(False), rows))


def _excel_spans(workbook: bytes, sheets: Iterable[str]) -> Iterator[_Span]:
    book = load_workbook(BytesIO(workbook))
    for sheet in sheets:
        for (first, column), (last, _) in book.get_sheet_by_name(sheet, load_merged_cells=True).merged_cell_ranges:
            yield sheet, column, first, last


def _open_document_spans(workbook: bytes) -> Iterator[_Span]:
    """Calamine reports no merged cells for .ods, where a cell says how many rows it spans."""

    def count(element: ElementTree.Element, what: str) -> int:
        number = element.get(f"{_TABLE}number-{what}", "")
        return int(number[:9]) if number.isdecimal() else 1

    sheet, row = "", 0
    with ZipFile(BytesIO(workbook)) as archive, archive.open("content.xml") as content:
        for event, element in ElementTree.iterparse(content, ("start", "end")):
            if (event, element.tag) == ("start", f"{_TABLE}table"):
                sheet, row = element.get(f"{_TABLE}name", ""), 0
            elif (event, element.tag) == ("end", f"{_TABLE}table-row"):
                column = 0
                for cell in element:
                    if (rows := count(cell, "rows-spanned")) > 1:
                        yield sheet, column, row, row + rows - 1
                    column += count(cell, "columns-repeated")
                row += count(element, "rows-repeated")
                element.clear()
