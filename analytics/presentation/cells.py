"""What a table is made of. A figure carries its words for people and its number for a spreadsheet."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from oversight_health.analytics.findings import STATUS_WORDS, Severity, Status
from oversight_health.analytics.periods import Period
from oversight_health.analytics.wording import NOT_KNOWN, duration, percent

Unit = Literal["count", "decimal", "share", "seconds", "seconds at most"]

# The last digits of a float can differ between runs, and would change a file's digest.
DECIMALS = 6


@dataclass(frozen=True)
class Figure:
    text: str
    value: float
    unit: Unit
    records: Mapping[str, str | None] | None = None
    """The records that it counts, for an output that can link to them: which to `show`, of what `gate` or
    `approver`."""


@dataclass(frozen=True)
class Mark:
    """A status in words. The tone adds a colour and a symbol."""

    text: str
    tone: Status | Severity


class GateName(str):
    """Text that the dashboard links to the gate's page."""


class PersonName(str):
    """Text that the dashboard links to the person's page."""


class ThreadId(str):
    """Text that the dashboard links to the thread's timeline."""


Cell = str | Figure | Mark


@dataclass(frozen=True)
class Column:
    heading: str
    width: float = 1
    """Relative to the other columns. Only the workbook has room for a column whose width is 0."""
    numeric: bool = False
    beneath: bool = False
    """The dashboard shows it in small type, beneath the column before."""


@dataclass(frozen=True)
class Table:
    title: str
    """Also the name of its sheet, so at most 31 characters."""
    columns: Sequence[Column]
    rows: Sequence[Sequence[Cell]]
    note: str = ""
    when_empty: str = "None in this period."

    def with_only(self, columns: Sequence[Column]) -> "Table":
        places = [self.columns.index(column) for column in columns]
        return replace(self, columns=columns, rows=[[row[place] for place in places] for row in self.rows])


def numeric(*headings: str, width: float = 1) -> list[Column]:
    return [Column(heading, width, numeric=True) for heading in headings]


def count(number: int | None, **records: str | None) -> Cell:
    return NOT_KNOWN if number is None else Figure(f"{number:,}", number, "count", records or None)


def part_of(number: int, total: int, otherwise: str = "") -> Cell:
    return Figure(f"{number:,} of {total:,}", number, "count") if total else otherwise


def decimal(number: float | None) -> Cell:
    return NOT_KNOWN if number is None else Figure(f"{round(number, 1):,g}", round(number, DECIMALS), "decimal")


def share(value: float | None) -> Cell:
    return NOT_KNOWN if value is None else Figure(percent(value), round(value, DECIMALS), "share")


def seconds(value: float | None, at_most: bool = False) -> Cell:
    if value is None:
        return NOT_KNOWN
    if at_most:
        return Figure(f"≤ {duration(value)}", round(value, DECIMALS), "seconds at most")
    return Figure(duration(value), round(value, DECIMALS), "seconds")


def status(tone: Status | Severity, month: Period | None = None) -> Mark:
    """`month` is the one that earned it, where the figures beside it are those of a longer period."""
    return Mark(f"{STATUS_WORDS[tone]} in {month.first:%b %Y}" if month else STATUS_WORDS[tone], tone)


def text_of(cell: Cell) -> str:
    return cell if isinstance(cell, str) else cell.text


STATUS = Column("Status", 1.75)
LIKELY_RANGE = [*numeric("Likely range", width=1.9), *numeric("Likely from", "Likely to", width=0)]


def likely_range(low: Cell, high: Cell) -> list[Cell]:
    """The cells under `LIKELY_RANGE`."""
    return ["" if NOT_KNOWN in (low, high) else f"{text_of(low)} to {text_of(high)}", low, high]
