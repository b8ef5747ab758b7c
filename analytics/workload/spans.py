"""The stretches of about a month on which a period's workload is judged."""

from oversight_health.analytics.periods import Period
from oversight_health.analytics.scope import Scope

_SHORTEST_MONTH, _LONGEST_MONTH, _TRAILING_DAYS = 28, 31, 30


def spans_of(period: Period, scope: Scope) -> list[Period]:
    """A month is judged on itself, a shorter period on the 30 days to its end, and a longer one month by month."""
    if period.days < _SHORTEST_MONTH:
        return [Period.between(period.trailing(_TRAILING_DAYS).first, period.last)]
    if period.days <= _LONGEST_MONTH:
        return [period]
    return [
        month
        if period.contains(month)
        else Period.between(max(month.first, period.first), min(month.last, period.last))
        for month in scope.months
        if month.first <= period.last and period.first <= month.last
    ]


def periods_and_spans(scope: Scope) -> list[Period]:
    spans = (span for period in scope.periods for span in spans_of(period, scope))
    return list({period.label: period for period in (*scope.periods, *spans)}.values())
