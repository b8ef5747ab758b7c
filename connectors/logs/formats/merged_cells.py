"""Cells merged down a column of an .xlsx sheet. They show one value beside several rows, but store it in the first."""

import re
from collections import defaultdict
from functools import partial
from io import BytesIO
from xml.etree import ElementTree
from zipfile import ZipFile

import polars as pl

from oversight_health.connectors.source_settings import MEGABYTE

Merges = dict[int, dict[int, int]]
"""By column, the first row of each merged cell and its last. Columns and rows count from 0."""

_MERGE = re.compile(rb'<(?:\w+:)?mergeCell ref="([A-Z]{1,3})([1-9]\d{0,6}):[A-Z]{1,3}([1-9]\d{0,6})"')
_LONGEST_TAG = 100
_SHEETS, _LINKS = "xl/workbook.xml", "xl/_rels/workbook.xml.rels"


def merges_in(workbook: bytes, sheet: str) -> Merges:
    """A sheet's merged cells, which fastexcel does not report. There are none for a format other than .xlsx."""
    merges: Merges = defaultdict(dict)
    if not workbook.startswith(b"PK"):
        return merges
    with ZipFile(BytesIO(workbook)) as archive:
        if (part := _part_of(archive, sheet)) is None:
            return merges
        with archive.open(part) as member:
            text = b""
            for block in iter(partial(member.read, MEGABYTE), b""):
                text = text[-_LONGEST_TAG:] + block
                for letters, first, last in _MERGE.findall(text) if b"mergeCell" in text else ():
                    if int(first) < int(last):
                        merges[column_number(letters) - 1][int(first) - 1] = int(last) - 1
    return merges


def filled_down(cells: pl.Series, merged: dict[int, int]) -> pl.Series:
    """A column with each merged cell's value in all of its rows."""
    rows = pl.int_range(cells.len(), eager=True)
    last = rows.replace_strict(merged, default=None, return_dtype=pl.Int64)
    first = rows.set(last.is_null(), None).forward_fill()
    return cells.gather(first.zip_with((rows <= last.forward_fill()).fill_null(False), rows))


def column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * int(26**place) for place, letter in enumerate(reversed(letters)))


def _part_of(archive: ZipFile, sheet: str) -> str | None:
    """The name of the file in the archive that holds a sheet."""
    names = archive.namelist()
    if _SHEETS not in names or _LINKS not in names:
        return None
    sheets, links = (ElementTree.fromstring(archive.read(name)) for name in (_SHEETS, _LINKS))
    entries = (entry for entry in sheets.iterfind(".//{*}sheet") if entry.get("name") == sheet)
    ids = [value for entry in entries for key, value in entry.items() if key.endswith("}id")]
    targets = [link.get("Target", "").removeprefix("/").removeprefix("xl/") for link in links if link.get("Id") in ids]
    return next((name for name in names if name.removeprefix("xl/") in targets), None)
