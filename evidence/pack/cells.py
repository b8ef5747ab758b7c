"""Tables that the PDF and the workbook both show: a figure is worded for one and stays a number in the other."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from oversight_health.analytics.findings import STATUS_WORDS, Severity, Status
from oversight_health.analytics.wording import NOT_KNOWN, duration, percent

Unit = Literal["count", "decimal", "share", "seconds", "seconds at most"]

# The last digits of a float can differ between runs, and would change a file's digest.
DECIMALS = 6


@dataclass(frozen=True)
class Figure:
    text: str
    value: float
    unit: Unit


@dataclass(frozen=True)
class Mark:
    """A status in words. The tone adds a colour and a symbol."""

    text: str
    tone: Status | Severity


Cell = str | Figure | Mark


@dataclass(frozen=True)
class Column:
    heading: str
    width: float = 1
    """Relative to the other columns. The PDF leaves out a column whose width is 0."""
    numeric: bool = False


@dataclass(frozen=True)
class Table:
    title: str
    """Also the name of its sheet, so at most 31 characters."""
    columns: Sequence[Column]
    rows: Sequence[Sequence[Cell]]
    note: str = ""
    when_empty: str = "None in this period."


def numeric(*headings: str, width: float = 1) -> list[Column]:
    return [Column(heading, width, numeric=True) for heading in headings]


def count(number: int | None) -> Cell:
    return NOT_KNOWN if number is None else Figure(f"{number:,}", number, "count")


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


def status(tone: Status | Severity) -> Mark:
    return Mark(STATUS_WORDS[tone], tone)


def text_of(cell: Cell) -> str:
    return cell if isinstance(cell, str) else cell.text
