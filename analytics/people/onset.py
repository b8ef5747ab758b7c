"""The day on which a person's run of fast decisions began."""

from bisect import bisect_right
from datetime import date

import polars as pl

# A fast decision adds three and any other takes one away, so the tally climbs once over a quarter are fast.
FAST_WEIGHT = 3
# The cap lets an episode end: this many unhurried decisions bring the tally back to zero, however long it ran.
HIGHEST_TALLY = 200
LEAST_TALLY = 15
LEAST_TIMED_BEFORE = 20


class Onsets:
    """A cumulative sum (Page's CUSUM) over one person's `day`, `timed` and `fast`, in order of day."""

    def __init__(self, days: pl.DataFrame) -> None:
        self._days: list[date] = []
        self._onsets: list[date | None] = []
        tally = timed_so_far = 0
        start = None
        for day, timed, fast in days.select("day", "timed", "fast").iter_rows():
            if not tally:
                start = day if timed_so_far >= LEAST_TIMED_BEFORE else None
            tally = min(max(tally + FAST_WEIGHT * fast - (timed - fast), 0), HIGHEST_TALLY)
            timed_so_far += timed
            self._days.append(day)
            self._onsets.append(start if tally >= LEAST_TALLY else None)

    def as_of(self, day: date) -> date | None:
        """None when no run is under way, or the records show no slower time before it."""
        known = bisect_right(self._days, day)
        return self._onsets[known - 1] if known else None
