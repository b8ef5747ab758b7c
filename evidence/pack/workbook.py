"""The Excel workbook. Text is only ever written as text, and what a sheet or cell cannot hold continues elsewhere."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from io import BytesIO
from itertools import accumulate, chain, islice
from tempfile import TemporaryDirectory
from textwrap import wrap
from typing import Any

import polars as pl
from xlsxwriter import Workbook  # type: ignore[import-untyped]
from xlsxwriter.exceptions import FileCreateError  # type: ignore[import-untyped]

from oversight_health.analytics.periods import rows_in
from oversight_health.analytics.presentation.cells import DECIMALS, Figure, Mark
from oversight_health.analytics.spot_checks.sampling import HAS_TEXT, IS_APPROVAL, USUAL_SIZE, in_random_order
from oversight_health.analytics.wording import counted
from oversight_health.connectors.record import SCHEMA
from oversight_health.evidence.pack.contents import SIMULATED, TITLE, Contents
from oversight_health.evidence.pack.method import CAUTION, OBLIGATIONS
from oversight_health.evidence.pack.period_report import Report

_HEADING_ROW = 3
ROWS_A_SHEET = 1_048_576 - _HEADING_ROW - 1
# A cell holds 32,767 UTF-16 units, and a character can take two.
_LONGEST_CELL = 32_767
_PART = 16_000
_LONG_TEXT = "Long text"

# Widths are in characters and heights in points.
_SCREEN = 140
_WIDEST = 60
_LINE = 15
_TALLEST = 409

# The indent parts text from a number in the cell before.
_WRAPPED = {"text_wrap": True, "valign": "top", "quote_prefix": True, "align": "left", "indent": 1}
_HEADING = _WRAPPED | {"bold": True, "font_color": "white", "bg_color": "#1f3a5f"}
_STYLES: dict[str, dict[str, Any]] = {
    "title": {"bold": True, "font_size": 14, "font_color": "#1f3a5f", "valign": "vcenter"},
    "note": _WRAPPED | {"indent": 0},
    "heading": _HEADING,
    "number heading": _HEADING | {"align": "right", "indent": 0},
    # The prefix keeps "=..." as text even after someone edits the cell.
    "text": {"quote_prefix": True, "align": "left", "indent": 1},
    "wrapped": _WRAPPED,
    "alert": _WRAPPED | {"bold": True, "font_color": "#b3261e"},
    "watch": _WRAPPED | {"bold": True, "font_color": "#8f5a00"},
    "clear": _WRAPPED | {"font_color": "#1e6b45"},
    "time": {"num_format": "yyyy-mm-dd hh:mm:ss", "valign": "top", "align": "left", "indent": 1},
    # LibreOffice would show 1 and 0.
    "truth": {"num_format": '"TRUE";"TRUE";"FALSE"', "valign": "top", "align": "left", "indent": 1},
    "number": {"valign": "top"},
    "count": {"num_format": "#,##0", "valign": "top"},
    "decimal": {"num_format": "#,##0.0", "valign": "top"},
    "share": {"num_format": "0.00%", "valign": "top"},
    "seconds": {"num_format": '#,##0.0" s"', "valign": "top"},
    "seconds at most": {"num_format": '"≤ "#,##0.0" s"', "valign": "top"},
}

_FOR_REVIEW = ("record_id", "decided_at", "gate", "approver", "thread_id", "shown", "parameters", "comment")
_SECOND_REVIEW = {"verdict": "Would you approve it?", "note": "Reason", "reviewer": "Reviewed by"}


def workbook_of(contents: Contents) -> bytes:
    file = BytesIO()
    # Rows go to disk as they are written: in memory, a million records would take gigabytes.
    options = {"constant_memory": True, "use_zip64": True, "remove_timezone": True}
    try:
        with TemporaryDirectory() as folder, Workbook(file, options | {"tmpdir": folder}) as book:
            _fill(book, contents)
    except FileCreateError as error:
        raise error.args[0] from None
    return file.getvalue()


def _fill(book: Workbook, contents: Contents) -> None:
    report, inputs = contents.report, contents.report.inputs
    simulated = SIMULATED if inputs.simulated else None
    caption = " · ".join(filter(None, [report.verdict.period.title, inputs.organisation, simulated]))
    book.set_properties({"title": TITLE, "created": inputs.as_of})
    writer = _Writer(book, caption)
    for table in contents.tables:
        note = CAUTION if table is OBLIGATIONS else table.note if table.rows else table.when_empty
        widths = {column.heading: 14 if column.numeric else 12 * (column.width or 4) for column in table.columns}
        numbers = {column.heading for column in table.columns if column.numeric}
        writer.add(table.title, note, widths, numbers, table.rows, "wrapped")
    for sheet in record_sheets(report):
        rows = sheet.rows.with_columns(pl.col(pl.Float64).round(DECIMALS))
        widths = {column.name: _width_of(column) for column in rows}
        numbers = {column.name for column in rows if column.dtype.is_numeric()}
        style = "wrapped" if sheet.shows_whole_text else "text"
        writer.add(sheet.title, sheet.note, widths, numbers, rows.iter_rows(), style)
    if writer.continued:
        note = "Text too long for one cell. Join the parts of a number to get it whole."
        writer.add(
            _LONG_TEXT, note, {"Number": 10, "Part": 8, "Text": 120}, {"Number", "Part"}, writer.continued, "text"
        )


def _width_of(column: pl.Series) -> float:
    lengths = column.str.len_chars() if column.dtype == pl.String else pl.Series([19 * column.dtype.is_temporal()])
    return min(max(len(column.name), 8, *lengths.drop_nulls().top_k(1)) + 5, _WIDEST)


def _height_of(cells: Sequence[object], widths: Iterable[float]) -> float:
    """Room for wrapped text, which LibreOffice does not always make by itself."""
    texts = ((cell.text if isinstance(cell, Mark) else cell, width) for cell, width in zip(cells, widths, strict=True))
    lines = (
        sum(len(wrap(line, max(int(width) - 3, 1))) or 1 for line in text[:_PART].splitlines())
        for text, width in texts
        if isinstance(text, str)
    )
    return min(_LINE * max((1, *lines)) + 3, _TALLEST)


class _Writer:
    def __init__(self, book: Workbook, caption: str) -> None:
        self._book, self._caption = book, caption
        self._styles = {name: book.add_format(style) for name, style in _STYLES.items()}
        self.continued: list[tuple[int, int, str]] = []

    def add(
        self,
        title: str,
        note: str,
        widths: dict[str, float],
        numbers: set[str],
        rows: Iterable[Sequence[object]],
        style: str,
    ) -> None:
        """Write rows to a sheet, and to as many more as they need."""
        remaining, number = iter(rows), 1
        while True:
            sheet = self._book.add_worksheet(title if number == 1 else f"{title[:24]} ({number})")
            self._head(sheet, title, note, list(widths.values()))
            sheet.set_row(_HEADING_ROW, _height_of(list(widths), widths.values()))
            for column, (heading, width) in enumerate(widths.items()):
                sheet.set_column(column, column, width)
                self._write(sheet, _HEADING_ROW, column, heading, "number heading" if heading in numbers else "heading")
            row = _HEADING_ROW
            for row, cells in enumerate(islice(remaining, ROWS_A_SHEET), _HEADING_ROW + 1):
                if style == "wrapped":
                    sheet.set_row(row, _height_of(cells, widths.values()))
                for column, cell in enumerate(cells):
                    if cell is not None:
                        self._write(sheet, row, column, cell, style)
            sheet.freeze_panes(_HEADING_ROW + 1, 0)
            sheet.autofilter(_HEADING_ROW, 0, row, len(widths) - 1)
            if (following := next(remaining, None)) is None:
                return
            remaining, number = chain([following], remaining), number + 1

    def _head(self, sheet: Any, title: str, note: str, widths: list[float]) -> None:
        """The title, the note within a screen's width, and how the sheet prints."""
        sheet.set_row(0, 2 * _LINE)
        self._write(sheet, 0, 0, f"{title}: {self._caption}", "title")
        if note:
            edges = [edge for edge in accumulate(widths) if edge <= _SCREEN] or widths[:1]
            sheet.set_row(1, _height_of([note], edges[-1:]))
            if len(edges) > 1:
                sheet.merge_range(1, 0, 1, len(edges) - 1, "", self._styles["note"])
            self._write(sheet, 1, 0, note, "note")
        sheet.set_landscape()
        sheet.fit_to_pages(int(sum(widths) // (2 * _SCREEN)) + 1, 0)
        sheet.repeat_rows(_HEADING_ROW)

    def _write(self, sheet: Any, row: int, column: int, cell: object, style: str) -> None:
        match cell:
            case str():
                failed = sheet.write_string(row, column, self._within_a_cell(cell), self._styles[style])
            case bool():
                failed = sheet.write_boolean(row, column, cell, self._styles["truth"])
            case int() | float():
                failed = sheet.write_number(row, column, cell, self._styles["number"])
            case datetime():
                failed = sheet.write_datetime(row, column, cell, self._styles["time"])
            case Figure():
                failed = sheet.write_number(row, column, cell.value, self._styles[cell.unit])
            case Mark():
                tone = self._styles.get(cell.tone, self._styles[style])
                failed = sheet.write_string(row, column, self._within_a_cell(cell.text), tone)
            case _:
                raise TypeError(f"The workbook cannot hold a {type(cell).__name__}")
        # XlsxWriter raises nothing when it drops or cuts a cell. It returns a code.
        if failed:
            raise ValueError(f"Row {row + 1}, column {column + 1} does not fit the sheet {sheet.name}")

    def _within_a_cell(self, text: str) -> str:
        if len(text) <= _PART or len(text.encode("utf-16-le")) <= 2 * _LONGEST_CELL:
            return text
        number = self.continued[-1][0] + 1 if self.continued else 1
        starts = range(0, len(text), _PART)
        self.continued += [(number, part, text[start : start + _PART]) for part, start in enumerate(starts, 1)]
        return f'{text[:1000]}… [in full in the sheet "{_LONG_TEXT}", number {number}]'


@dataclass(frozen=True)
class RecordSheet:
    title: str
    note: str
    rows: pl.DataFrame
    shows_whole_text: bool = False


def record_sheets(report: Report) -> list[RecordSheet]:
    records = report.assessment.records
    own = rows_in(records, report.verdict.period)
    cited = pl.concat(
        [
            pl.DataFrame(schema={"finding_id": pl.String, "record_id": pl.String}),
            *(
                finding.record_ids.to_frame("record_id").select(
                    pl.repeat(finding.id, pl.len()).alias("finding_id"), "record_id"
                )
                for finding in report.verdict.findings
            ),
        ]
    )
    wanted = pl.concat([own["record_id"], cited["record_id"]]).implode()
    shown = records.filter(pl.col("record_id").is_in(wanted)).select(
        *SCHEMA,
        "wait_seconds",
        "review_seconds",
        too_fast="fast",
        in_period=pl.col("record_id").is_in(own["record_id"].implode()),
    )
    return [
        _sample(own, report),
        RecordSheet("Finding records", "Every record behind each finding, or the action where there is none.", cited),
        RecordSheet("Records", "The period's records, and any others that its findings cite. Times are UTC.", shown),
        *_actions(report),
    ]


def _actions(report: Report) -> list[RecordSheet]:
    own = rows_in(report.assessment.measures.scope.calls, report.verdict.period)["action_id"].implode()
    rows = report.actions.filter(pl.col("action_id").is_in(own)).drop("kind", "arguments_digest")
    note = "The period's tool calls. Only those behind a failed control have their arguments. Times are UTC."
    return [RecordSheet("Actions", note, rows)] if rows.height else []


def _sample(own: pl.DataFrame, report: Report) -> RecordSheet:
    """The kept draw with its verdicts. Until there is one, the approvals that it will start with."""
    approvals, drawn = own.filter(IS_APPROVAL), rows_in(report.assessment.second_reviews, report.verdict.period)
    if drawn.is_empty():
        readable = approvals.filter(HAS_TEXT)
        first = in_random_order(readable if readable.height else approvals).head(USUAL_SIZE)
        rows = first.select(_FOR_REVIEW).with_columns(**dict.fromkeys(_SECOND_REVIEW.values(), pl.lit(None, pl.String)))
        how = "No second review has been drawn. For one that counts, use a blind sheet: `oversight spot-check draw`."
    else:
        found = drawn.select("record_id", *_SECOND_REVIEW, "blind_verdict", "part", "chance", "weight").rename(
            _SECOND_REVIEW
        )
        rows = approvals.select(_FOR_REVIEW).join(found, on="record_id", maintain_order="left")
        how = "The part `person` was added for people in doubt. The share is the objections' part of the total weight."
    note = f"{rows.height:,} of {counted(approvals.height, 'approval')} in the period, drawn at random. {how}"
    return RecordSheet("Sample for re-review", f"{note} Times are UTC.", rows, shows_whole_text=True)
