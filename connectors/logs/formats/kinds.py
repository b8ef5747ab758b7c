"""The tables in a file, whatever its kind. Kinds are recognised by content, never by file name."""

import re
from collections.abc import Sequence
from itertools import islice

from oversight_health.connectors.errors import NoApprovalsError
from oversight_health.connectors.logs.formats.delimited import find_header, read_delimited
from oversight_health.connectors.logs.formats.json_files import (
    JsonObject,
    json_objects,
    read_json,
    starts_as_json,
    with_nested_fields,
)
from oversight_health.connectors.logs.formats.logfile import LogFile
from oversight_health.connectors.logs.headings import is_own_export
from oversight_health.connectors.logs.table import HeadingScore, Table

_FIRST_LINES = 1000
_MARKUP = re.compile(rb"\s*<[?!a-zA-Z]")
_OBJECT_LINE = re.compile(rb'^\{\s*"[^"\n]*"\s*:', re.MULTILINE)
_PREFIXED_OBJECT = re.compile(rb'\{\s*"[^"\n]*"\s*:')


def is_json(file: LogFile, score: HeadingScore) -> bool:
    """Whether a file is JSON. A log can have a banner or a prefix on each line, and a CSV can have JSON in a cell."""
    if file.container != "text":
        return False
    head = file.content[:1_000_000]
    if starts_as_json(file) or _OBJECT_LINE.search(head):
        return True
    return bool(_PREFIXED_OBJECT.search(head)) and find_header(file, score).score < 3 and bool(first_objects(file))


def first_objects(file: LogFile) -> list[JsonObject]:
    return [found for _, found in islice(json_objects(file), _FIRST_LINES) if found]


def sheets_in(file: LogFile) -> list[str]:
    if file.container != "workbook":
        return []
    from oversight_health.connectors.logs.formats.excel import sheet_names

    return sheet_names(file)


def tables_in(
    file: LogFile,
    score: HeadingScore,
    sheets: Sequence[str] | None = None,
    named: Sequence[str] = (),
    *,
    is_log: bool = False,
) -> list[Table]:
    """The file's tables. `named` holds the settings' fields. The Excel and Parquet libraries load only when needed.

    In a log a row is a decision, so merged cells must not make one into several. In a roster, say, they fill every row.
    """
    if is_json(file, score):
        tables = [read_json(file, score, named)]
    elif file.container == "workbook":
        from oversight_health.connectors.logs.formats.excel import read_sheets

        tables = read_sheets(file, sheets, score, is_log=is_log)
    elif file.container == "parquet":
        from oversight_health.connectors.logs.formats.parquet import read_parquet

        tables = [read_parquet(file)]
    elif _MARKUP.match(file.content):
        raise NoApprovalsError(f"{file.name} is XML or HTML, which is not read. Export it as CSV or Excel.", "location")
    else:
        tables = [read_delimited(file, find_header(file, score))] if re.search(rb"\S", file.content) else []
    return [table if is_own_export(table.cells.columns) else with_nested_fields(table, named) for table in tables]
