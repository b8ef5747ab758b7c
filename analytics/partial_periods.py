"""Periods that the records cover only in part. Their counts are low for that reason alone, and look like relief."""

from collections.abc import Sequence
from datetime import date, timedelta

import polars as pl

from oversight_health.analytics.periods import Period
from oversight_health.analytics.scope import Scope

SO_FAR = "so far"

# A weekday with a smaller share of the records is not one on which work is expected.
_LEAST_ON_A_WORKDAY = 0.03
# One day of a week is more than this, and a holiday at either end of a month is less.
_MOST_UNCOVERED = 0.1


def parts_covered(periods: Sequence[Period], scope: Scope) -> dict[str, str]:
    """By label, words such as "from 4 Mar" or "so far" for each of the periods that is not covered whole."""
    # A pack holds nothing after its period, and must give the same words.
    days = scope.records["day"].head(scope.records["day"].search_sorted(max(it.last for it in periods), "right"))
    counts = days.dt.weekday().value_counts()
    workdays = set(counts.filter(pl.col("count") >= _LEAST_ON_A_WORKDAY * len(days))["day"])

    def worked(first: date, last: date) -> int:
        return sum((first + timedelta(days=n)).isoweekday() in workdays for n in range((last - first).days + 1))

    def part(period: Period) -> str:
        running = [SO_FAR] if period.last >= scope.today else []
        if days.is_empty() or period.last < days[0] or days[-1] < period.first:
            return "".join(running)
        first, last = max(period.first, days[0]), min(period.last, days[-1])
        enough = (1 - _MOST_UNCOVERED) * worked(period.first, period.last)
        start = [f"from {first.day} {first:%b}"] if worked(first, period.last) < enough else []
        end = [f"to {last.day} {last:%b}"] if worked(period.first, last) < enough else []
        return " ".join([*start, *(running or end)])

    return {period.label: words for period in periods if (words := part(period))}
