"""A gate's five tells, each with its value, interval, threshold and verdict."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import polars as pl

from oversight_health.analytics.findings import RANK, Finding, Severity, Status
from oversight_health.analytics.gates.clearing import why_pushback_falls_short
from oversight_health.analytics.gates.gate_rules import FEWEST_NAMED, FEWEST_TIMED, LEAST_SLOW_SHARE, Figures
from oversight_health.analytics.gates.review_time import COLLAPSE_FACTOR, FEWEST_REVIEWS
from oversight_health.analytics.intervals import share_with_bounds
from oversight_health.analytics.wording import counted, duration, percent

TellName = Literal["approval_rate", "fast_share", "review_time", "slow_share", "top_approver_share"]


@dataclass(frozen=True)
class TellKind:
    title: str
    question: str
    method: str
    unit: Literal["share", "seconds"]
    worse: Literal["above", "below"]
    """Which side of the threshold is the warning sign."""
    findings: tuple[str, ...]

    def format(self, value: float | None) -> str:
        return percent(value) if self.unit == "share" else duration(value)


TELLS: dict[TellName, TellKind] = {
    "approval_rate": TellKind(
        "Approval rate",
        "Is nearly everything approved unchanged?",
        "Requests approved unchanged, out of all that a person decided. It is flagged only when even the low end of "
        "its range (one-sided 95% Wilson bound) is over the threshold, or when push-back falls to a third of the "
        "gate's first three months.",
        "share",
        "above",
        ("approval_rate", "pushback_lost"),
    ),
    "fast_share": TellKind(
        "Too fast to read",
        "Are decisions made faster than the request can be skimmed?",
        "Of the decisions that could be timed, the approvals quicker than skimming the request at 500 words a minute "
        "(12 s at most; 6 s when its length is unknown). It is flagged when the low end of its range is over the "
        "threshold.",
        "share",
        "above",
        ("too_fast", "machine_speed"),
    ),
    "review_time": TellKind(
        "Review time",
        "Has the time spent on each request collapsed?",
        "The median of the most attention each decision can have had: the least of the time since it was opened, since "
        "it was requested, and since the same person's previous decision. The threshold is a third of the gate's first "
        "three months, allowing for the length of the requests. It is also flagged when a part of the decisions has "
        "fallen that far, which a median can hide.",
        "seconds",
        "below",
        ("time_collapse",),
    ),
    "slow_share": TellKind(
        "Slow reviews",
        "Does anything ever get a long look?",
        "Decisions that took longer than reading the request at 238 words a minute (counted as 10 to 60 s). Careful "
        "review has slow decisions, with or without quick ones. It is flagged when the high end of its range is under "
        "the threshold.",
        "share",
        "below",
        ("no_slow_reviews",),
    ),
    "top_approver_share": TellKind(
        "Top approver's share",
        "Does one person decide everything?",
        "The busiest person's share of the decisions that name an approver. It is flagged when the low end of its "
        "range is over the threshold, which is at least 75% where only two people decide.",
        "share",
        "above",
        ("concentration",),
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

    @property
    def kind(self) -> TellKind:
        return TELLS[self.name]


def with_tell_values(judged: pl.DataFrame) -> pl.DataFrame:
    """For each tell, add columns of its name, and of its name with `_low`, `_high` and `_decisions`."""
    median = pl.col("median_review_seconds")
    columns = {
        "review_time": median,
        "review_time_decisions": pl.col("reviewed"),
        "baseline_review_seconds": pl.when(median > 0).then(median / pl.col("pace_ratio")),
        "threshold_review_time": pl.when(median > 0).then(median / pl.col("pace_ratio") / COLLAPSE_FACTOR),
        "threshold_slow_share": pl.lit(LEAST_SLOW_SHARE),
    }
    for name, (count, total) in _SHARES.items():
        columns |= share_with_bounds(name, pl.col(count), pl.col(total))
        columns[f"{name}_decisions"] = pl.col(total)
    return judged.with_columns(**columns)


def tells_of(row: Figures, findings: Sequence[Finding], gap: str | None) -> dict[TellName, Tell]:
    """`findings` are those about the gate, which in a long period can come from one of its months. `gap` says
    why the gate may be missing decisions."""
    tells = {}
    for name, kind in TELLS.items():
        obstacle = _obstacle(name, row) or gap
        found: list[Status | Severity] = [finding.severity for finding in findings if finding.kind in kind.findings]
        otherwise: Status = "insufficient_data" if obstacle else "clear"
        status = min(found or [otherwise], key=RANK.__getitem__)
        of_a_month = bool(found) and all(row[f"{finding}_severity"] != status for finding in kind.findings)
        remark = "The status is that of the period's worst month." if of_a_month else None if found else obstacle
        note = " ".join(filter(None, [remark, _caveat(name, row)])) or None
        figures = row[name], row[f"{name}_low"], row[f"{name}_high"], row[f"threshold_{name}"]
        tells[name] = Tell(name, *figures, row[f"{name}_decisions"], status, note)
    return tells


def _obstacle(name: TellName, row: Figures) -> str | None:
    """What keeps a tell that raised nothing from reading "no signs found"."""
    if name == "approval_rate" or not row["decisions"]:
        return why_pushback_falls_short(row)
    if name == "top_approver_share":
        if not row["named"]:
            return "Cannot be computed: no record says who decided. Log an `approver` with each decision."
        if 2 * row["named"] < row["decisions"]:
            return f"Only {row['named']:,} of {row['decisions']:,} decisions say who made them. Log `approver` on all."
        # Earlier months can vouch for a small one only when it is within the threshold itself.
        within = row["top_approver_share"] <= row["threshold_top_approver_share"]
        return _too_few(row["recent_named" if within else "named"], FEWEST_NAMED, "decisions with a named approver")
    return _timing_obstacle(name, row)


def _timing_obstacle(name: TellName, row: Figures) -> str | None:
    if not row["reviewed"]:
        if row["machine"]:
            return "Cannot be computed: the answers came too soon to be a person's."
        if row["coarse"]:
            return "Cannot be computed: times were saved to the minute or the day. Export them with seconds."
        return "Cannot be computed: no time shows how long a decision took. Log `requested_at` and `opened_at` as well."
    if name == "fast_share" and (row["timed"] < FEWEST_TIMED or row["fast_share_low"] > row["threshold_fast_share"]):
        lack = f"and judging takes {FEWEST_TIMED}" if row["timed"] < FEWEST_TIMED else "too few to speak for the rest"
        return (
            f"{row['timed']:,} of {counted(row['decisions'], 'decision')} could be timed, {lack}. "
            "Log `opened_at`, the moment a request is shown, to time them all."
        )
    if name != "fast_share" and row["reviewed"] < FEWEST_REVIEWS:
        return _too_few(row["reviewed"], FEWEST_REVIEWS, "decisions with a review time")
    if name == "review_time" and row["compared"] < FEWEST_REVIEWS:
        return f"There is no baseline yet: that takes {FEWEST_REVIEWS} earlier decisions, timed the same way."
    if not (row["reading_seen"] or row["pushback_seen"] or 2 * row["opened"] >= row["decisions"]):
        return "Waits include time in the queue, so they can show haste but never care. Log `opened_at` as well."
    return None


def _too_few(count: int, fewest: int, what: str) -> str | None:
    return f"Judging takes {fewest} {what}; there are {count:,}." if count < fewest else None


def _caveat(name: TellName, row: Figures) -> str | None:
    if name == "approval_rate" and row["rated"] and row["static_resumed"]:
        return f"It leaves out {counted(row['static_resumed'], 'decision')} at gates where a refusal cannot show."
    if name == "fast_share" and row["unsized"]:
        return "Some requests have no recorded length, and a one-line request would explain a few seconds."
    if name == "review_time" and row["time_collapse_severity"] and not row["wholly_collapsed"]:
        part = percent(row["cut_short"] / row["compared"])
        return f"The median hides a collapse: {part} of decisions now take about {duration(row['cut_short_seconds'])}."
    if name == "review_time" and row["reviewed"] and row["bounded"]:
        return "An upper bound: these times include the run time of a node or tool."
    if name == "review_time" and 2 * row["opened"] < row["reviewed"]:
        return "An upper bound: these times include time in the queue."
    return None
