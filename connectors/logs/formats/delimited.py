"""CSV, TSV and their kin."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, module_from_spec
from io import BytesIO, StringIO
from itertools import islice
from types import ModuleType
from typing import cast

import polars as pl

from oversight_health.connectors.errors import LimitError, SourceError
from oversight_health.connectors.logs.formats.logfile import LogFile
from oversight_health.connectors.logs.headings import is_own_export
from oversight_health.connectors.logs.table import (
    HEAD_ROWS,
    HeadingScore,
    Table,
    distinct_headings,
    heading_row,
    numbered,
    places_of,
    without_empty_rows,
)
from oversight_health.connectors.source_settings import MEGABYTE

TOO_MANY_CELLS = "more cells than headings (a separator inside text that has no quotes?)"
CUT_OFF = "the last line is cut off"

_SEPARATORS = ",;\t|"
_SEPARATOR = re.compile(f"[{_SEPARATORS}\n]")
_QUOTED = re.compile(f'(?<![^{_SEPARATORS}\n ])(?:"[^"]*")+')
_SNIFFED_LINES = 10
_HEAD_BYTES = 200_000
# `oversight records` puts one ' before a cell that a spreadsheet would run.
_ESCAPED_FORMULA = r"^'('*(?:\s*[=+\-@]|[\t\r]))"
# Excel's limit on columns.
_MOST_COLUMNS = 16_384


def _reader_module() -> ModuleType:
    """A private copy of the `csv` reader with no limit on a cell's length, since lines have a limit of their own.

    The default of 131,072 characters is global to the module, and the caller's process may rely on it.
    """
    spec = cast(ModuleSpec, find_spec("_csv"))
    module = module_from_spec(spec)
    cast(Loader, spec.loader).exec_module(module)
    module.field_size_limit(2**31 - 1)
    return module


_own_csv = _reader_module()


@dataclass(frozen=True)
class Header:
    separator: str
    headings: list[str]
    lines: int
    """Lines up to and including the headings."""
    score: int


def find_header(file: LogFile, score: HeadingScore) -> Header:
    head = file.content[:_HEAD_BYTES].decode(errors="ignore").replace("\r", "")
    separator = _separator(head, score)
    reader = _own_csv.reader(StringIO(head or "\n"), delimiter=separator, skipinitialspace=True)
    rows, ends = zip(*((row[:_MOST_COLUMNS], reader.line_num) for row in islice(reader, HEAD_ROWS)), strict=True)
    index = heading_row(rows, score)
    return Header(separator, distinct_headings(rows[index] or [""]), ends[index], score(rows[index]))


def _separator(head: str, score: HeadingScore) -> str:
    """The separator, by Python's sniffer. Titles and quoted text mislead it, so it is shown neither."""
    unquoted = _QUOTED.sub(lambda cell: _SEPARATOR.sub(" ", cell[0]), head)
    lines = re.sub("[\"']", "", unquoted).split("\n")[:HEAD_ROWS]
    lines = lines[heading_row([_SEPARATOR.split(line)[:_MOST_COLUMNS] for line in lines], score) :]
    sniffer = csv.Sniffer()
    sniffer.preferred = sorted(_SEPARATORS, key=lines[0].count, reverse=True)
    try:
        return sniffer.sniff("\n".join(lines[:_SNIFFED_LINES]), _SEPARATORS).delimiter
    except csv.Error:
        # The sniffer gives up on rows of unequal length, and on a file with one column.
        return sniffer.preferred[0]


def read_delimited(file: LogFile, header: Header) -> Table:
    width = len(header.headings)
    # Short rows are filled out, so a wide heading over many empty lines could take far more memory than the file.
    if width * file.lines > file.limits.decompressed_mb * MEGABYTE / 16 + len(file.content):
        raise LimitError(f"The size of {file.name} as a table", "decompressed_mb", file.limits.decompressed_mb)
    grid, lines = _regular_grid(file, header) or _irregular_grid(file, header)
    cells = grid.select(pl.nth(range(width)))
    cells.columns = header.headings
    if is_own_export(header.headings):
        cells = cells.select(pl.all().str.replace(_ESCAPED_FORMULA, "$1"))
    table = Table(file.name, cells, numbered(f"{file.name} line", lines))

    too_wide = grid.to_series(width).str.contains(r"\S").fill_null(False)
    table.skips.add(TOO_MANY_CELLS, places_of(table.places.filter(too_wide)), int(too_wide.sum()))
    wanted = ~too_wide
    if grid.height and wanted[-1] and _ends_early(file, header, lines[-1]):
        table.skips.add(CUT_OFF, places_of(table.places.tail(1)))
        wanted[-1] = False
    return without_empty_rows(table.only(wanted))


def _columns(header: Header) -> dict[str, type[pl.String]]:
    """A column for each heading, and one more to catch the rows that spill over."""
    return {f"column_{number}": pl.String for number in range(len(header.headings) + 1)}


def _regular_grid(file: LogFile, header: Header) -> tuple[pl.DataFrame, pl.Series] | None:
    """The cells and each row's line, unless the quoting is one that Polars does not read."""
    separator = re.escape(header.separator.encode())
    outside_quotes = re.sub(rb'(?m)(?:^|(?<=%s))(?:"[^"]*")+' % separator, b"", file.content[:_HEAD_BYTES])
    if re.search(separator + b' +"', outside_quotes):
        return None
    try:
        grid = pl.read_csv(
            file.content,
            has_header=False,
            separator=header.separator,
            skip_lines=header.lines,
            schema=_columns(header),
            missing_columns="insert",
        )
    except pl.exceptions.PolarsError:
        return None
    lines = pl.int_range(grid.height, eager=True) + header.lines + 1
    if header.lines + grid.height < file.lines:
        breaks = grid.select(pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True))).to_series()
        lines += breaks.cum_sum().shift(fill_value=0)
    return grid, lines


def _irregular_grid(file: LogFile, header: Header) -> tuple[pl.DataFrame, pl.Series]:
    """As `_regular_grid`, by Python's slower reader, which takes any quoting."""
    schema = pl.Schema([("line", pl.Int64), *_columns(header).items()])
    rows = _irregular_rows(file, header)
    batches = [pl.DataFrame(schema=schema)]
    while batch := list(islice(rows, 50_000)):
        batches.append(pl.DataFrame(batch, schema=schema, orient="row"))
    grid = pl.concat(batches)
    return grid.drop("line"), grid["line"]


def _irregular_rows(file: LogFile, header: Header) -> Iterator[list[int | str | None]]:
    taken: list[str] = []

    def lines() -> Iterator[str]:
        for line in islice(BytesIO(file.content), header.lines, None):
            taken.append(line.decode().replace("\r", ""))
            yield taken[-1]

    width, line = len(header.headings), header.lines + 1
    for row in _own_csv.reader(lines(), delimiter=header.separator, skipinitialspace=True):
        if len(taken) > 1:
            _refuse_open_quote(taken, header, f"{file.name} line {line}")
        cells = [cell or None for cell in row[:width]]
        yield [line, *cells, *[None] * (width - len(cells)), "".join(row[width:])]
        line += len(taken)
        taken.clear()


def _refuse_open_quote(lines: list[str], header: Header, place: str) -> None:
    """A quotation mark that is never closed would swallow the rows below it."""
    try:
        list(_own_csv.reader(lines, delimiter=header.separator, skipinitialspace=True, strict=True))
    except _own_csv.Error:
        raise SourceError(
            f"{place} opens a quotation mark that is not closed, so the rows below it cannot be told apart. "
            "Close or remove the mark, or export the file again."
        ) from None


def _ends_early(file: LogFile, header: Header, line: int) -> bool:
    """Whether the last row has no line end and fewer cells than the row above, as when it was still being written."""
    if file.content.endswith(b"\n") or line != file.lines:
        return False
    tail = file.content[-_HEAD_BYTES:].decode(errors="ignore").replace("\r", "").split("\n")[-2:]
    above, last = (
        next(_own_csv.reader([text], delimiter=header.separator, skipinitialspace=True)) for text in (tail * 2)[:2]
    )
    return any(map(str.strip, last)) and len(last) < len(above) == len(header.headings)
