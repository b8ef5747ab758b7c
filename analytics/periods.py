"""Periods: runs of whole days in the configured time zone."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta
from typing import Literal, Self
from zoneinfo import ZoneInfo

import polars as pl

from oversight_health.analytics.frames import engine_for
from oversight_health.connectors.errors import SettingsError

_LONGEST_GAP_DAYS = 366

Step = Literal["month", "week"]

ALL = "all"
_DAY = timedelta(days=1)
_YEARS = range(1900, 3000)


@dataclass(frozen=True)
class Period:
    """`first` and `last` both count. The label is the period's key in every frame and finding."""

    label: str
    first: date
    last: date

    @classmethod
    def month(cls, day: date) -> Self:
        first = day.replace(day=1)
        return cls(f"{first:%Y-%m}", first, (first + timedelta(days=31)).replace(day=1) - _DAY)

    @classmethod
    def week(cls, day: date) -> Self:
        monday = day - timedelta(days=day.weekday())
        return cls(f"{monday:%G-W%V}", monday, monday + 6 * _DAY)

    @classmethod
    def quarter(cls, day: date) -> Self:
        number = (day.month + 2) // 3
        last = cls.month(date(day.year, number * 3, 1)).last
        return cls(f"{day.year}-Q{number}", date(day.year, number * 3 - 2, 1), last)

    @classmethod
    def between(cls, first: date, last: date) -> Self:
        return cls(f"{first}..{last}", first, last)

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read any label but `all`, which depends on the data."""
        label = text.strip().upper()
        try:
            if match := re.fullmatch(r"(\d{4})-(\d\d?)", label):
                period = cls.month(date(int(match[1]), int(match[2]), 1))
            elif match := re.fullmatch(r"(\d{4})-?Q([1-4])", label):
                period = cls.quarter(date(int(match[1]), int(match[2]) * 3, 1))
            elif match := re.fullmatch(r"(\d{4})-?W(\d\d)", label):
                period = cls.week(date.fromisocalendar(int(match[1]), int(match[2]), 1))
            else:
                first, last = (date.fromisoformat(day.strip()) for day in label.split(".."))
                period = cls.between(first, last)
            if period.first.year not in _YEARS or period.last.year not in _YEARS:
                raise ValueError(text)
        except (ValueError, OverflowError):
            raise SettingsError(
                f'"{text}" is not a period. Write 2026-03, 2026-Q1, 2026-W11, 2026-03-01..2026-03-15 or all.'
            ) from None
        if period.last < period.first:
            raise SettingsError(f'The period "{text}" ends before it starts. Put the earlier day first.')
        return period

    @property
    def days(self) -> int:
        return (self.last - self.first).days + 1

    @property
    def title(self) -> str:
        if self == Period.month(self.first):
            return f"{self.first:%B %Y}"
        if self == Period.quarter(self.first):
            return f"{self.label[-2:]} {self.first.year}"
        return f"{self.first.day} {self.first:%b %Y} to {self.last.day} {self.last:%b %Y}"

    @property
    def previous(self) -> "Period":
        """The period of the same kind or length just before."""
        before = self.first - _DAY
        kinds = (Period.month, Period.quarter, Period.week)
        same_kind = (kind(before) for kind in kinds if self == kind(self.first))
        return next(same_kind, Period.between(self.first - self.days * _DAY, before))

    def trailing(self, days: int) -> Self:
        """This period reaching back to at least `days` days, under the same label."""
        return replace(self, first=min(self.first, self.last - (days - 1) * _DAY))

    def contains(self, other: "Period") -> bool:
        return self.first <= other.first and other.last <= self.last

    def end(self, timezone: str) -> datetime:
        """The first moment after the period, in UTC."""
        return datetime.combine(self.last + _DAY, time(), ZoneInfo(timezone)).astimezone(UTC)


def periods_between(first: date, last: date, step: Step) -> list[Period]:
    """Every month or week that holds one of these days."""
    containing = Period.month if step == "month" else Period.week
    periods = []
    while first <= last:
        periods.append(containing(first))
        first = periods[-1].last + _DAY
    return periods


def days_of(periods: Iterable[Period]) -> pl.DataFrame:
    """Each `period`, with its `first` and `last` days."""
    rows = [(period.label, period.first, period.last) for period in periods]
    return pl.DataFrame(rows, schema={"period": pl.String, "first": pl.Date, "last": pl.Date}, orient="row")


def rows_in(frame: pl.DataFrame, period: Period) -> pl.DataFrame:
    """The rows of a frame sorted by `day` that fall in the period. Nothing is copied."""
    days = frame["day"]
    return frame[bisect_left(days, period.first) : bisect_right(days, period.last)]


def by_period(frame: pl.DataFrame, periods: Iterable[Period]) -> pl.DataFrame:
    """The rows of a frame sorted by `day`, once for each period they fall in, with its label as `period`."""
    parts = [(period.label, rows_in(frame, period)) for period in periods] or [("", frame.clear())]
    labelled = (rows.hstack([pl.Series("period", [label]).new_from_index(0, rows.height)]) for label, rows in parts)
    return pl.concat(labelled, rechunk=False)


def rolled_up(frame: pl.DataFrame, periods: Iterable[Period], *keys: str, **totals: pl.Expr) -> pl.DataFrame:
    """Totals that `by_period` can add up, so that each row is read once however the periods overlap.

    There is a row for the keys in each run of days within which no period starts or ends, sorted by its earliest `day`.
    """
    edges = pl.Series(sorted({day for period in periods for day in (period.first, period.last + _DAY)}), dtype=pl.Date)
    runs = frame.with_columns(run=edges.search_sorted(frame["day"], "right")).lazy()
    return (
        runs.group_by("run", *keys)
        .agg(pl.min("day"), **totals)
        .drop("run")
        .sort("day")
        .collect(engine=engine_for(frame))
    )


def each_period(
    frame: pl.DataFrame, periods: Iterable[Period], query: Callable[[pl.LazyFrame], pl.LazyFrame]
) -> pl.DataFrame:
    """The result of a query on each period's rows, which it gets as `by_period` gives them.

    For medians, which cannot be added up: one period at a time takes a fraction of the time and memory of all at once.
    """
    return pl.concat(query(by_period(frame, [period]).lazy()) for period in periods).collect(engine="in-memory")


def select_periods(records: pl.DataFrame, today: date, period: str | None, by: Step | None) -> list[Period]:
    if period is None and by is None:
        return [latest_month(records, today)]
    if period is None or period.strip().lower() == ALL:
        first, last = _span(records, today)
        whole = Period(ALL, Period.month(first).first, Period.month(last).last)
    else:
        whole = Period.parse(period)
        first, last = whole.first, whole.last
    return (_near_records(records, periods_between(first, last, by)) if by else []) or [whole]


def latest_month(records: pl.DataFrame, today: date) -> Period:
    """The latest complete month with data, else the latest month with data."""
    complete = records["day"].head(records["day"].search_sorted(today.replace(day=1)))
    return Period.month(complete[-1] if len(complete) else _span(records, today)[1])


def months_up_to(records: pl.DataFrame, today: date, last: date) -> list[Period]:
    return _near_records(records, periods_between(_span(records, today)[0], last, "month"))


def _span(records: pl.DataFrame, today: date) -> tuple[date, date]:
    return (records["day"][0], records["day"][-1]) if records.height else (today, today)


def _near_records(records: pl.DataFrame, periods: list[Period]) -> list[Period]:
    """Empty periods stay, as gaps to be seen, unless one stray date has opened up years of them."""
    return [period for period in periods if rows_in(records, period.trailing(_LONGEST_GAP_DAYS)).height]
