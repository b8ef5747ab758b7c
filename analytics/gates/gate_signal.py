"""What a gate signal is, and the counts and tests that signals share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import ClassVar, Literal, TypedDict

import polars as pl

from oversight_health.analytics.findings import Severity
from oversight_health.analytics.gates.baselines import RECENT_DAYS
from oversight_health.analytics.intervals import share
from oversight_health.analytics.periods import Period
from oversight_health.analytics.policy import Reversibility
from oversight_health.analytics.scope import IS_REQUEST
from oversight_health.analytics.timing import SHORTEST_WORDS, skimming_seconds
from oversight_health.analytics.wording import counted, day_name, percent

FEWEST_TIMED = 10
# With fewer, a period cannot be said to point the same way as the months before it.
_FEWEST_TO_POOL = 5

TellName = Literal["approval_rate", "fast_share", "review_time", "slow_share", "top_approver_share"]

WhoCouldShare = Callable[[str, str, str | None], str]
"""From a period's label, a gate and the person to relieve, to a sentence of advice."""

Window = Callable[[str], pl.Expr]
"""Gives a count by name, over one stretch of time."""

_outcome = pl.col("outcome")
_leads = pl.col("decision") & pl.col("leads_answer")
_by_a_person = ~pl.col("automatic")
_asked = ~pl.col("let_through")
IS_BRIEF = pl.col("review_seconds") < pl.col("skim_seconds").clip(skimming_seconds(SHORTEST_WORDS))

# Each is a test of one request. Findings cite their records with the same tests.
SHARED_COUNTS = {
    "requests": IS_REQUEST,
    "decisions": pl.col("decision"),
    "rated": pl.col("rated"),
    "pushbacks": pl.col("pushback"),
    "approved": pl.col("rated") & ~pl.col("pushback"),
    # Once a rule is in force only these still reach people in full, so only these can be set against the past.
    "asked": pl.col("rated") & _asked,
    "asked_pushbacks": pl.col("pushback") & _asked,
    "unknown": (_outcome == "unknown") & _by_a_person,
    "unanswered": _outcome.is_in(["expired", "abandoned"]) & pl.col("refusable"),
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


class Estimate(TypedDict):
    value: float | None
    low: float | None
    high: float | None
    threshold: float | None
    decisions: int


@dataclass(frozen=True)
class GateFigures:
    """One gate in one period, or with `gate` None the whole queue, after the rules have been applied."""

    period: str
    gate: str | None
    reversibility: Reversibility | None
    now: Mapping[str, int]
    """Each count in the period, and who decided: `named` decisions, the `top` approver's, and `approvers`."""
    recent: Mapping[str, int]
    """The same in the 92 days to the period's end."""
    baseline: Mapping[str, int]
    threshold: Mapping[str, float]
    severity: Mapping[str, Severity | None]
    """By kind of signal, as is `pooled`."""
    pooled: Mapping[str, bool]
    details: Mapping[str, float]
    """The `details` of every signal's rule."""
    tells: Mapping[TellName, Estimate]
    top_approver: str | None
    recent_top_approver: str | None
    effective_approvers: float | None
    recent_effective_approvers: float | None
    median_wait_seconds: float | None
    median_review_seconds: float | None
    baseline_review_seconds: float | None
    reading_seconds: float | None
    skim_seconds: float | None
    compared: int
    modes: int
    new_quick_hump: bool | None
    too_many_unknown: bool
    pushback_seen: bool
    pushback_pooled: bool
    reading_seen: bool


@dataclass(frozen=True, eq=False)
class Rule:
    """Expressions over a frame with a row for each period and gate."""

    severity: pl.Expr
    pooled: pl.Expr = field(default_factory=lambda: pl.lit(False))
    """True where the period alone was too small, and the 92 days to its end made the case."""
    details: Mapping[str, pl.Expr] = field(default_factory=dict)
    """Numbers and flags that the finding's words need."""


@dataclass(frozen=True)
class Case:
    """A gate's figures, over the stretch of time that made the case for one finding."""

    row: GateFigures
    period: Period
    pooled: bool
    who_could_share: WhoCouldShare

    def __getitem__(self, count: str) -> int:
        return (self.row.recent if self.pooled else self.row.now)[count]

    @property
    def window(self) -> Period:
        return self.period.trailing(RECENT_DAYS) if self.pooled else self.period

    def of(self, count: str, total: str, noun: str) -> str:
        """Such as "61 of 80 decisions (76%)"."""
        return f"{self[count]:,} of {counted(self[total], noun)} ({percent(self[count] / self[total])})"

    def against(self, threshold: str) -> str:
        return f"The threshold is {percent(self.row.threshold[threshold])}."

    def dated(self, sentence: str) -> str:
        if not self.pooled:
            return sentence
        return f"In the {RECENT_DAYS} days to {day_name(self.period.last)}, {sentence[0].lower()}{sentence[1:]}"


@dataclass(frozen=True)
class Words:
    """The first three are one sentence each. Anything more belongs in `reasons` or `innocent_explanations`."""

    happened: str
    compared_with: str
    next_step: str
    cites: pl.Expr
    reasons: tuple[str, ...] = ()
    innocent_explanations: tuple[str, ...] = ()
    cites_in: Period | None = None
    """Where the cited records are, when that is not the case's own window."""
    title: str | None = None
    """Stands in for the signal's title, where that would claim more than was seen."""


class Signal(ABC):
    """A subclass in one of the `_signals` modules is the whole of a signal. They rank in the order written."""

    kind: ClassVar[str]
    """Public: it is in the JSON and in finding ids."""
    title: ClassVar[str]
    needs: ClassVar[str]
    """What the records must hold. This and the next two make its entry in the docs."""
    raised_when: ClassVar[str]
    blind_spots: ClassVar[str]
    counts: ClassVar[Mapping[str, pl.Expr]] = {}
    """What it measures besides `SHARED_COUNTS`, as tests of one request."""
    tell: ClassVar[TellName | None] = None
    """The tell that takes its severity."""

    @abstractmethod
    def rule(self) -> Rule: ...

    @abstractmethod
    def words(self, case: Case) -> Words: ...


def _window(prefix: str) -> Window:
    return lambda name: pl.col(prefix + name)


now, recent, before, baseline, threshold = map(_window, ("", "recent_", "before_", "baseline_", "threshold_"))
IS_QUEUE = pl.col("gate").is_null()


def severity(**when: pl.Expr) -> pl.Expr:
    """The first severity whose condition holds, or null."""
    return pl.coalesce(pl.when(condition).then(pl.lit(name)) for name, condition in when.items())


def now_or_recently(proven: Callable[[Window], pl.Expr], points_the_same_way: pl.Expr, size: str) -> pl.Expr:
    """Proven by the period, or by the recent months when the period agrees with them."""
    pooled = proven(recent) & points_the_same_way & (now(size) >= _FEWEST_TO_POOL)
    return (proven(now) | pooled).fill_null(False)


def only_recently(holds: pl.Expr, proven: Callable[[Window], pl.Expr]) -> pl.Expr:
    return holds & ~proven(now).fill_null(False)


def over_gates(figure: pl.Expr) -> pl.Expr:
    """The sum over a period's gates, taken in whole millionths so that their order cannot change it."""
    return (pl.when(~IS_QUEUE).then(figure) * 1e6).round().cast(pl.Int64).sum().over("period") / 1e6


def answers(n: Window) -> pl.Expr:
    """An answer that was not understood may have been a refusal, so it counts against every claim of approval."""
    return n("rated") + n("unknown")


def closed(n: Window) -> pl.Expr:
    return answers(n) + n("unanswered")


def approval(n: Window) -> pl.Expr:
    return share(n("approved"), answers(n))


APPROVAL_IS_OVER = (approval(now) > threshold("approval_rate")) & (now("rated") >= FEWEST_TIMED)
