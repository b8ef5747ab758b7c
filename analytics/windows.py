"""The stretches of about a month on which people and workload are judged, and the past that each is set against."""

from datetime import date, timedelta

from oversight_health.analytics.periods import ALL, Period, periods_between
from oversight_health.analytics.scope import Scope

_SHORTEST_MONTH, _LONGEST_MONTH = 28, 31

WINDOW_DAYS = 30
# One month seldom holds enough push-back for its absence to mean anything, so that evidence reaches back further.
POOLED_MONTHS = 6

_DAY = timedelta(days=1)


def windows_of(period: Period, today: date) -> tuple[Period, ...]:
    """For judging people: the months of a period. Where it is shorter than a month, or stops part-way through one,
    the 30 days to its end stand in, so that nothing after the period is read.
    """
    months = periods_between(period.first, period.last, "month")
    last_days = Period.between(period.last - (WINDOW_DAYS - 1) * _DAY, period.last)
    if period.label == ALL or (period.first, period.last) == (months[0].first, months[0].last):
        return tuple(months)
    if period.days <= WINDOW_DAYS:
        return (last_days,)
    if period.last >= min(months[-1].last, today):
        return tuple(months)
    return (*months[:-1], last_days)


def parts_of(period: Period, windows: tuple[Period, ...]) -> list[Period]:
    """The period cut into one part for each of its windows."""
    firsts = [period.first, *(window.last + _DAY for window in windows[:-1])]
    return [_span(first, min(window.last, period.last)) for first, window in zip(firsts, windows, strict=True)]


def pool_of(window: Period) -> list[Period]:
    """The window and the months pooled with it. They do not overlap, and the earlier ones serve many windows."""
    year, month = divmod(window.last.year * 12 + window.last.month - POOLED_MONTHS, 12)
    earlier = periods_between(date(year, month + 1, 1), window.first - _DAY, "month")
    return [*(_span(month.first, min(month.last, window.first - _DAY)) for month in earlier), window]


def _span(first: date, last: date) -> Period:
    month = Period.month(first)
    return month if (first, last) == (month.first, month.last) else Period.between(first, last)


def spans_of(period: Period, scope: Scope) -> list[Period]:
    """For judging workload: a month itself, the 30 days to the end of a shorter period, or a longer one's months."""
    if period.days < _SHORTEST_MONTH:
        return [Period.between(period.trailing(WINDOW_DAYS).first, period.last)]
    if period.days <= _LONGEST_MONTH:
        return [period]
    return [
        _span(max(month.first, period.first), min(month.last, period.last))
        for month in scope.months
        if month.first <= period.last and period.first <= month.last
    ]


def periods_and_spans(scope: Scope) -> list[Period]:
    spans = (span for period in scope.periods for span in spans_of(period, scope))
    return list({period.label: period for period in (*scope.periods, *spans)}.values())
