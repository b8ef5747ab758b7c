"""Stretches in which a tool that used to ask a person ran without asking."""

from bisect import bisect_left, bisect_right
from collections import deque
from dataclasses import dataclass
from itertools import repeat
from typing import NamedTuple

import polars as pl

from oversight_health.analytics.actions.preparing import IS_UNASKED
from oversight_health.analytics.periods import Period

_CALLS_COMPARED = 100
_FEWEST_IN_A_ROW = 3
_BY_CHANCE = 0.001


@dataclass(frozen=True)
class Lapse:
    calls: pl.DataFrame
    """From its first call, up to the end of the period."""
    gated: int
    compared: int
    """Of the `compared` calls before it, `gated` went to a person."""
    has_ended: bool


class _Run(NamedTuple):
    """Calls in a row with nobody asked, by their places among the tool's calls."""

    start: int
    stop: int
    gated: int
    compared: int

    def is_a_lapse(self, length: int, runs: int = 1) -> bool:
        """Whether chance would seldom make any of so many runs this long, given how often the tool asked before."""
        unasked_share = (self.compared - self.gated + 1) / (self.compared + 2)
        return length >= _FEWEST_IN_A_ROW and self.gated > 1 and runs * unasked_share**length < _BY_CHANCE


class Lapses:
    def __init__(self, calls: pl.DataFrame) -> None:
        """`calls` are one tool's, in time order."""
        self._calls = calls.filter(pl.col("gated") | (pl.col("ran") & IS_UNASKED))
        self._runs: list[_Run] = []
        start, before = 0, deque[bool](maxlen=_CALLS_COMPARED)
        for length, is_gated in self._calls["gated"].rle().struct.unnest().rows():
            run = _Run(start, start + length, sum(before), len(before))
            if not is_gated:
                self._runs.append(run)
            # A lapse is left out of what is usual, or it would excuse the next one.
            if is_gated or not run.is_a_lapse(length):
                before.extend(repeat(is_gated, length))
            start = run.stop

    def within(self, period: Period) -> list[Lapse]:
        """Those with a call in the period, as they stood at its end."""
        days = self._calls["day"]
        first, end = bisect_left(days, period.first), bisect_right(days, period.last)
        runs = [run for run in self._runs if run.start < end and first < run.stop]
        return [
            Lapse(self._calls[run.start : min(run.stop, end)], run.gated, run.compared, run.stop < end)
            for run in runs
            # Only one run can be the latest. Those that have ended are many chances to be long by luck.
            if run.is_a_lapse(min(run.stop, end) - run.start, len(runs) if run.stop < end else 1)
        ]
