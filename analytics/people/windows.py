"""The stretches of about a month over which people are judged."""

from datetime import date, timedelta

from oversight_health.analytics.periods import ALL, Period, periods_between

WINDOW_DAYS = 30
# One month seldom holds enough push-back to miss it, so the evidence reaches back this far.
POOLED_DAYS = 92


def windows_of(period: Period, today: date) -> tuple[Period, ...]:
    """The months of a period. Where it is shorter than a month, or stops part-way through one, the 30 days to its
    end stand in, so that nothing after the period is read.
    """
    months = periods_between(period.first, period.last, "month")
    last_days = Period.between(period.last - timedelta(days=WINDOW_DAYS - 1), period.last)
    if period.label == ALL or (period.first, period.last) == (months[0].first, months[0].last):
        return tuple(months)
    if period.days <= WINDOW_DAYS:
        return (last_days,)
    if period.last >= min(months[-1].last, today):
        return tuple(months)
    return (*months[:-1], last_days)
