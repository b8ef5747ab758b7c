"""What a gate signal is, and the figures that it judges."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from math import nan
from typing import ClassVar, Literal

import polars as pl

from oversight_health.analytics.findings import Severity
from oversight_health.analytics.intervals import wilson_range
from oversight_health.analytics.periods import Period
from oversight_health.analytics.policy import GatePolicy
from oversight_health.analytics.scope import IS_REQUEST
from oversight_health.analytics.timing import SHORTEST_WORDS, skimming_seconds
from oversight_health.analytics.wording import counted, percent

FEWEST_TIMED = 10
FEWEST_DECISIONS = 20
FEWEST_PUSHBACKS = 3
# With fewer, a period cannot be said to point the same way as the months before it.
_FEWEST_TO_POOL = 5

TellName = Literal["approval_rate", "fast_share", "review_time", "slow_share", "top_approver_share"]
WhoCouldShare = Callable[[str, str, str | None], str]
"""From a period's label, a gate and the person to relieve, to a sentence of advice."""

_outcome = pl.col("outcome")
_leads = pl.col("decision") & pl.col("leads_answer")
_by_a_person = ~pl.col("automatic")
_asked = ~pl.col("let_through")
_unknown = (_outcome == "unknown") & _by_a_person
_unanswered = _outcome.is_in(["expired", "abandoned"]) & pl.col("refusable")
IS_BRIEF = pl.col("review_seconds") < pl.col("skim_seconds").clip(skimming_seconds(SHORTEST_WORDS))

# Each is a test of one request. Findings cite their records with the same tests.
SHARED_COUNTS = {
    "requests": IS_REQUEST,
    "decisions": pl.col("decision"),
    "named": pl.col("decision") & pl.col("approver").is_not_null(),
    "rated": pl.col("rated"),
    "pushbacks": pl.col("pushback"),
    "approved": pl.col("rated") & ~pl.col("pushback"),
    # Once a rule is in force only these still reach people in full, so only these can be set against the past.
    "asked": pl.col("rated") & _asked,
    "asked_pushbacks": pl.col("pushback") & _asked,
    "unknown": _unknown,
    "unanswered": _unanswered,
    # An answer that was not understood may have been a refusal, so it counts against every claim of approval.
    "answers": pl.col("rated") | _unknown,
    "ended": pl.col("rated") | _unknown | _unanswered,
    "automatic": ~_by_a_person & (_outcome != "expired"),
    "static": ~pl.col("refusable"),
    "static_resumed": ~pl.col("refusable") & pl.col("decision"),
    "reviewed": _leads & pl.col("review_seconds").is_not_null(),
    "slow": _leads & (pl.col("review_seconds") > pl.col("reading_seconds")),
    "timed": _leads & pl.col("timed"),
    "fast": _leads & pl.col("fast"),
    "opened": _leads & pl.col("open_seconds").is_not_null(),
    # A very short request is almost never too fast, so without a floor a glance at it would count as reading.
    "glanced": _leads & pl.col("open_seconds").is_not_null() & IS_BRIEF,
    # A person can dismiss a request at once, so only approvals are evidence of a script.
    "machine": pl.col("leads_answer") & pl.col("machine") & ~pl.col("pushback"),
    "considered": pl.col("pushback") & ~pl.col("machine"),
    "unsized": _leads & pl.col("fast") & pl.col("review_words").is_null(),
    "bounded": pl.col("decision") & pl.col("wait_is_upper_bound"),
    "coarse": pl.col("decision") & (pl.col("time_precision") != "second"),
    "dated": pl.col("decision") & (pl.col("time_precision") == "day"),
}


class Counts(dict[str, int]):
    """A gate's counts over one stretch of time, by name."""

    def share(self, count: str, total: str) -> float:
        """NaN when there is nothing to take a share of, so that every comparison with it is false."""
        return self[count] / self[total] if self[total] else nan

    def low(self, count: str, total: str) -> float:
        """The low end of the share's likely range. A share is "clearly over" a limit when this is over it."""
        return wilson_range(self[count], self[total])[0]

    def high(self, count: str, total: str) -> float:
        return wilson_range(self[count], self[total])[1]

    def of(self, count: str, total: str, noun: str) -> str:
        """Such as "61 of 80 decisions (76%)"."""
        return f"{self[count]:,} of {counted(self[total], noun)} ({percent(self.share(count, total))})"


@dataclass(frozen=True)
class GateFigures:
    """One gate in one period, or with `gate` None the whole queue. From `now` on, these are `GateMeasures.figures`."""

    period: Period
    today: date
    demands: GatePolicy
    threshold: Mapping[str, float]
    gates: tuple["GateFigures", ...]
    """For the whole queue, each of its gates. Empty for a gate."""
    who_could_share: WhoCouldShare
    now: Counts
    """Each count in the period, and who decided: the `top` approver's decisions, and how many `approvers`."""
    recent: Counts
    """The same in the 92 days to the period's end."""
    before: Counts
    """Each count in the 92 days before the period, and the `active_days` among them."""
    baseline: Counts
    gate: str | None
    last_record: date | None
    """The day of the period's last request, at any gate."""
    before_start: date | None
    """The day of the first decision in the 92 days before the period."""
    now_top_approver: str | None
    recent_top_approver: str | None
    now_effective_approvers: float | None
    recent_effective_approvers: float | None
    median_wait_seconds: float | None
    median_review_seconds: float | None
    review_time_low: float | None
    review_time_high: float | None
    reading_seconds: float | None
    skim_seconds: float | None
    compared: int
    """This and the next five set review times against the baseline's, as `against_baseline` describes."""
    quicker: int
    pace_ratio: float | None
    cut_short: int
    cut_short_seconds: float | None
    usually_cut_short: float | None
    modes: int
    new_quick_hump: bool | None

    def proven(self, test: Callable[[Counts], bool], *, agrees: bool, size: str) -> Counts | None:
        """The counts that pass the test, if any do.

        A period can be too small to prove anything. Then the recent months are tried, but only if the period `agrees`
        with them and has a few of what `size` counts, so that a gate is never judged on its past alone.
        """
        if test(self.now):
            return self.now
        return self.recent if agrees and self.now[size] >= _FEWEST_TO_POOL and test(self.recent) else None

    def against(self, threshold: str) -> str:
        return f"The threshold is {percent(self.threshold[threshold])}."

    @property
    def approval_is_over(self) -> bool:
        is_over = self.now.share("approved", "answers") > self.threshold["approval_rate"]
        return is_over and self.now["rated"] >= FEWEST_TIMED

    @cached_property
    def pushback_seen(self) -> Counts | None:
        """The counts which show that people push back, if any do."""

        def shows(n: Counts) -> bool:
            enough = n["rated"] >= FEWEST_DECISIONS and n["considered"] >= FEWEST_PUSHBACKS
            return enough and n.low("considered", "rated") > 0.02

        # Earlier months help only a period whose own push-back is in keeping with them, and with the threshold.
        in_keeping = self.now.share("considered", "rated") >= self.recent.share("considered", "rated") / 2
        agrees = in_keeping and self.now["rated"] >= FEWEST_TIMED and not self.approval_is_over
        return self.proven(shows, agrees=agrees, size="rated")

    @cached_property
    def reading_seen(self) -> bool:
        """Most requests were on screen long enough to read. A wait cannot show that, as it includes the queue."""
        # The cap keeps "most" true however loose the threshold is.
        now, limit = self.now, min(self.threshold["fast_share"] + 0.15, 0.5)

        def mostly_opened(n: Counts, fewest: int) -> bool:
            return n["opened"] >= fewest and 2 * n["opened"] >= n["decisions"]

        def shows(n: Counts) -> bool:
            return mostly_opened(n, FEWEST_DECISIONS) and n.high("glanced", "opened") < limit

        unhurried = now.share("glanced", "opened") <= min(self.threshold["fast_share"], limit)
        return bool(self.proven(shows, agrees=unhurried and mostly_opened(now, FEWEST_TIMED), size="opened"))


@dataclass(frozen=True)
class Raised:
    """What a signal says at one gate. `happened`, `compared_with` and `next_step` are one sentence each, and anything
    more belongs in `reasons` or `innocent_explanations`."""

    severity: Severity
    counts: Counts
    """Those that made the case: the gate's `now` or `recent`. The finding cites records of the same days."""
    happened: str
    compared_with: str
    next_step: str
    cites: pl.Expr
    reasons: tuple[str, ...] = ()
    innocent_explanations: tuple[str, ...] = ()
    cites_in: Period | None = None
    """Where the cited records are, when that is other days."""
    title: str | None = None
    """Stands in for the signal's title, where that would claim more than was seen."""


class Signal(ABC):
    """A subclass in one of the `_signals` modules is the whole of a signal. They rank in the order written."""

    kind: ClassVar[str]
    """Public: it is in the JSON and in finding ids."""
    title: ClassVar[str]
    raised_when: ClassVar[str]
    """This and `blind_spots` make its entry in the manual."""
    blind_spots: ClassVar[str]
    counts: ClassVar[Mapping[str, pl.Expr]] = {}
    """What it measures besides `SHARED_COUNTS`, as tests of one request."""
    tell: ClassVar[TellName | None] = None
    """The tell that takes its severity."""

    @abstractmethod
    def judge(self, gate: GateFigures) -> Raised | None:
        """None where it finds nothing."""
