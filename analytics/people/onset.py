"""The day on which a person's run of fast decisions began."""

from bisect import bisect_right
from collections.abc import Sequence
from datetime import date

# A fast decision adds three and any other takes one away, so the tally climbs once over a quarter are fast.
FAST_WEIGHT = 3
# The cap lets an episode end: this many unhurried decisions bring the tally back to zero, however long it ran.
HIGHEST_TALLY = 200
LEAST_TALLY = 15
FEWEST_TIMED_BEFORE = 20


class Onsets:
    """A cumulative sum (Page's CUSUM) over one person's days, in order, with the timed and fast decisions on each."""

    def __init__(self, days: Sequence[date], timed: Sequence[int], fast: Sequence[int]) -> None:
        self._days = days
        self._onsets: list[date | None] = []
        tally = timed_before = 0
        start = None
        for day, timed_today, fast_today in zip(days, timed, fast, strict=True):
            if tally <= 0:
                tally, start = 0, day if timed_before >= FEWEST_TIMED_BEFORE else None
            tally = min(tally + FAST_WEIGHT * fast_today - (timed_today - fast_today), HIGHEST_TALLY)
            timed_before += timed_today
            self._onsets.append(start if tally >= LEAST_TALLY else None)

    def as_of(self, day: date) -> date | None:
        """None when no run is under way, or the records show no slower time before it."""
        known = bisect_right(self._days, day)
        return self._onsets[known - 1] if known else None
