"""A gate's five tells, each with its value, interval, threshold and verdict."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from oversight_health.analytics.findings import RANK, Finding, Severity, Status
from oversight_health.analytics.gates.clearing import why_pushback_falls_short
from oversight_health.analytics.gates.gate_rules import SIGNALS
from oversight_health.analytics.gates.gate_signal import FEWEST_TIMED, GateFigures, TellName
from oversight_health.analytics.gates.review_time import COLLAPSE_FACTOR, FEWEST_REVIEWS
from oversight_health.analytics.gates.stamping_signals import LEAST_SLOW_SHARE, collapse, fast_among_all
from oversight_health.analytics.gates.upkeep_signals import FEWEST_NAMED
from oversight_health.analytics.intervals import share_and_range
from oversight_health.analytics.periods import Period
from oversight_health.analytics.wording import counted, duration, percent


@dataclass(frozen=True)
class TellKind:
    title: str
    question: str
    method: str
    unit: Literal["share", "seconds"]
    worse: Literal["above", "below"]
    """Which side of the threshold is the warning sign."""

    def format(self, value: float | None) -> str:
        return percent(value) if self.unit == "share" else duration(value)


TELLS: dict[TellName, TellKind] = {
    "approval_rate": TellKind(
        "Approval rate",
        "Is nearly everything approved unchanged?",
        "The share of decisions approved unchanged. It is flagged when its whole likely range is over the threshold, "
        "or when push-back falls to a third of what it was in the gate's first three months.",
        "share",
        "above",
    ),
    "fast_share": TellKind(
        "Too fast to read",
        "Are decisions made faster than the request can be skimmed?",
        "The share of timed decisions approved in less time than it takes to skim the request, at 500 words a minute "
        "(12 s at most; 6 s when its length is unknown). It is flagged when its whole likely range is over the "
        "threshold.",
        "share",
        "above",
    ),
    "review_time": TellKind(
        "Review time",
        "Has the time spent on each request collapsed?",
        "The longest that the approver can have looked at a typical request. For each decision it is the shortest of "
        "the wait, the time on screen, and the time since that person's previous decision. It is flagged when it falls "
        "to a third of what it was in the gate's first three months, for most decisions or for a large part of them, "
        "allowing for the length of the requests.",
        "seconds",
        "below",
    ),
    "slow_share": TellKind(
        "Slow reviews",
        "Does anything ever get a long look?",
        "Decisions that took longer than reading the request at 238 words a minute (counted as 10 to 60 s). Careful "
        "review has slow decisions, with or without quick ones. It is flagged when its whole likely range is under "
        "the threshold.",
        "share",
        "below",
    ),
    "top_approver_share": TellKind(
        "Top approver's share",
        "Does one person decide everything?",
        "The busiest person's share of the decisions that name an approver. It is flagged when its whole likely "
        "range is over the threshold, which is at least 75% where only two people decide.",
        "share",
        "above",
    ),
}

_SHARES = {
    "approval_rate": ("approved", "rated"),
    "fast_share": ("fast", "timed"),
    "slow_share": ("slow", "reviewed"),
    "top_approver_share": ("top", "named"),
}


@dataclass(frozen=True)
class Tell:
    name: TellName
    value: float | None
    low: float | None
    high: float | None
    threshold: float | None
    decisions: int
    """How many decisions the value rests on."""
    status: Status | Severity
    note: str | None
    """Why it could not be computed or judged and what that would take, or how to read it."""
    withheld: bool = False
    """The value or threshold is missing only because it could be traced to too few people."""
    month: Period | None = None
    """Where the status is that of one of the period's months, which one."""
    month_value: float | None = None
    flagged_for: str | None = None
    """The title of the finding that gave it its status."""

    @property
    def kind(self) -> TellKind:
        return TELLS[self.name]

    @property
    def is_past_threshold(self) -> bool:
        if self.value is None or self.threshold is None:
            return False
        return self.value > self.threshold if self.kind.worse == "above" else self.value < self.threshold


def usual_review_seconds(row: GateFigures) -> float | None:
    """What requests of the period's length took in the baseline."""
    return row.median_review_seconds / row.pace_ratio if row.median_review_seconds and row.pace_ratio else None


def _figures(name: TellName, row: GateFigures) -> tuple[float | None, float | None, float | None, float | None, int]:
    """A tell's value, the ends of its likely range, its threshold, and how many decisions it rests on."""
    if name == "review_time":
        usual = usual_review_seconds(row)
        threshold = usual and usual / COLLAPSE_FACTOR
        return row.median_review_seconds, row.review_time_low, row.review_time_high, threshold, row.now["reviewed"]
    count, total = (row.now[it] for it in _SHARES[name])
    value, low, high = share_and_range(count, total)
    return value, low, high, LEAST_SLOW_SHARE if name == "slow_share" else row.threshold[name], total


def tells_of(
    row: GateFigures, findings: Sequence[Finding], gap: str | None, row_of: Callable[[Period], GateFigures]
) -> dict[TellName, Tell]:
    """`findings` are those about the gate, which in a long period can come from one of its months. `gap` says
    why the gate may be missing decisions. `row_of` gives the gate's figures in a month."""
    tells = {}
    for name in TELLS:
        kinds = [kind for kind, signal in SIGNALS.items() if signal.tell == name]
        obstacle = _obstacle(name, row) or gap
        worst = worst_of([finding for finding in findings if finding.kind in kinds])
        otherwise: Status = "insufficient_data" if obstacle else "clear"
        month = worst.month if worst else None
        tells[name] = Tell(
            name,
            *_figures(name, row),
            status=worst.severity if worst else otherwise,
            note=" ".join(filter(None, [None if worst else obstacle, _caveat(name, row)])) or None,
            month=month,
            month_value=_figures(name, row_of(month))[0] if month else None,
            flagged_for=worst.title if worst else None,
        )
    return tells


def worst_of(findings: Sequence[Finding]) -> Finding | None:
    """Of two as severe, the one that holds for the whole period."""
    return min(findings, key=lambda it: (RANK[it.severity], it.month is not None), default=None)


def _obstacle(name: TellName, row: GateFigures) -> str | None:
    """What keeps a tell that raised nothing from reading "no signs found"."""
    if name == "approval_rate" or not row.now["decisions"]:
        return why_pushback_falls_short(row)
    if name == "top_approver_share":
        named, decisions = row.now["named"], row.now["decisions"]
        if not named:
            return "Cannot be computed: no record says who decided. Log an `approver` with each decision."
        if 2 * named < decisions:
            return f"Only {named:,} of {decisions:,} decisions say who made them. Log `approver` on all."
        # A small period borrows the recent months' count only when its own share is within the threshold.
        within = row.now["top"] / named <= row.threshold["top_approver_share"]
        return _too_few((row.recent if within else row.now)["named"], FEWEST_NAMED, "decisions with a named approver")
    return _timing_obstacle(name, row)


def _timing_obstacle(name: TellName, row: GateFigures) -> str | None:
    if not row.now["reviewed"]:
        if row.now["machine"]:
            return "Cannot be computed: the answers came too soon to be a person's."
        if row.now["coarse"]:
            return "Cannot be computed: times were saved to the minute or the day. Export them with seconds."
        return "Cannot be computed: no time shows how long a decision took. Log `requested_at` and `opened_at` as well."
    clearly_over = row.now.low("fast", "timed") > row.threshold["fast_share"]
    if name == "fast_share" and (row.now["timed"] < FEWEST_TIMED or clearly_over):
        lack = (
            f"and it takes {FEWEST_TIMED} to judge"
            if row.now["timed"] < FEWEST_TIMED
            else "too few to speak for the rest"
        )
        return (
            f"{row.now['timed']:,} of {counted(row.now['decisions'], 'decision')} could be timed, {lack}. "
            "Record when each request was opened (`opened_at`) to time them all."
        )
    if name != "fast_share" and row.now["reviewed"] < FEWEST_REVIEWS:
        return _too_few(row.now["reviewed"], FEWEST_REVIEWS, "decisions with a review time")
    if name == "review_time" and row.compared < FEWEST_REVIEWS:
        return (
            f"There is nothing to compare with yet: that takes {FEWEST_REVIEWS} earlier decisions, timed the same way."
        )
    if not (row.reading_seen or row.pushback_seen or 2 * row.now["opened"] >= row.now["decisions"]):
        return "A long wait may be only time in the queue. Record when each request was opened (`opened_at`)."
    return None


def _too_few(count: int, fewest: int, what: str) -> str | None:
    return f"It takes {fewest} {what} to judge, and there are {count:,}." if count < fewest else None


def _caveat(name: TellName, row: GateFigures) -> str | None:
    if name == "approval_rate" and row.now["rated"] and row.now["static_resumed"]:
        return f"It leaves out {counted(row.now['static_resumed'], 'decision')} at gates where a refusal cannot show."
    if name == "fast_share":
        unsized = "Some requests have no recorded length, and a one-line request would explain a few seconds."
        return " ".join(filter(None, [fast_among_all(row.now), unsized if row.now["unsized"] else None]))
    if name == "review_time" and collapse(row) == "part":
        part, seconds = percent(row.cut_short / row.compared), duration(row.cut_short_seconds)
        return f"The median hides a collapse: {part} of decisions now take about {seconds}."
    if name == "review_time" and row.now["reviewed"] and row.now["bounded"]:
        return "The true times may be shorter: these include the run time of a node or tool."
    if name == "review_time" and 2 * row.now["opened"] < row.now["reviewed"]:
        return "The true times may be shorter: these include time in the queue."
    return None
