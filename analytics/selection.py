"""Which periods a request for "2026-Q1", "all", "by week" or nothing at all comes to."""

from datetime import date

import polars as pl

from oversight_health.analytics.periods import ALL, Period, Step, periods_between, rows_in

_LONGEST_GAP_DAYS = 366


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
