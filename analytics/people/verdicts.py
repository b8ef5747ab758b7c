"""A verdict for each person and period, and the findings that follow."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date

import polars as pl

from oversight_health.analytics.findings import RANK, Finding, Status
from oversight_health.analytics.intervals import wilson_low
from oversight_health.analytics.people.measure import PeopleMeasures
from oversight_health.analytics.periods import Period, rows_in
from oversight_health.analytics.policy import Policy
from oversight_health.analytics.scope import Scope

col = pl.col


@dataclass(frozen=True)
class ApproverVerdict:
    """The figures are those of the period itself. The status and its reasons are those of `judged_on`."""

    approver: str
    status: Status
    decisions: int
    approval_rate: float | None
    median_review_seconds: float | None
    timed: int
    fast: int
    pushbacks: int
    expected_pushbacks: float | None
    """What colleagues would have made on the same gates; None without colleagues."""
    reasons: tuple[str, ...]
    """Never empty, and naming no person. Under `insufficient_data` they say what it would take to judge."""
    innocent_explanations: tuple[str, ...]
    onset: date | None
    """When the quick decisions began, if the records show a time before them."""
    judged_on: Period
    """The period's worst month, or the 30 days to the end of a shorter period."""


@dataclass(frozen=True)
class PeopleJudgement:
    approvers: Mapping[str, tuple[ApproverVerdict, ...]]
    """For every period's label, each named person with a decision in it: worst status first, then by name."""
    findings: tuple[Finding, ...]


def judge_people(measures: PeopleMeasures, scope: Scope, policy: Policy) -> PeopleJudgement:
    haste = (col("timed") >= 10) & (wilson_low(col("fast"), col("timed")) > policy.thresholds.fast_share)
    statuses = measures.evidence.with_columns(
        status=pl.when(haste & (col("score") < 0.05))
        .then(pl.lit("alert"))
        .when(haste & (col("follows_pushback_pooled") <= 0.8 * col("follows_expected_pooled")))
        .then(pl.lit("watch"))
        .when((col("decisions") >= 10) & (col("pushbacks") >= 3))
        .then(pl.lit("clear"))
        .otherwise(pl.lit("insufficient_data"))
    )
    judged = {(row["period"], row["approver"]): row for row in statuses.iter_rows(named=True)}
    approvers, findings = {}, []
    for period in scope.periods:
        verdicts = []
        for own in measures.activity.filter(period=period.label).iter_rows(named=True):
            name = own["approver"]
            rows = [(w, judged[w.label, name]) for w in measures.windows[period.label] if (w.label, name) in judged]
            window, row = min(reversed(rows), key=lambda pair: RANK[pair[1]["status"]])
            reasons = (
                f"{row['fast']} of {row['timed']} timed decisions came faster than the request can be skimmed.",
                f"{row['pushbacks']} of {row['rated']} decisions were pushed back.",
            )
            figures = (
                "decisions",
                "approval_rate",
                "median_review_seconds",
                "timed",
                "fast",
                "pushbacks",
                "expected_pushbacks",
            )
            verdicts.append(
                ApproverVerdict(
                    name,
                    row["status"],
                    reasons=reasons,
                    innocent_explanations=(),
                    onset=None,
                    judged_on=window,
                    **{f: own[f] for f in figures},
                )
            )
            if row["status"] in ("alert", "watch"):
                ids = (
                    rows_in(scope.decisions, window).select("approver", "record_id").filter(approver=name)["record_id"]
                )
                findings.append(
                    Finding(
                        period.label,
                        "rubber_stamping",
                        row["status"],
                        " ".join(reasons),
                        "Ask how they review these requests.",
                        ids,
                        approver=name,
                        reasons=reasons,
                    )
                )
        approvers[period.label] = tuple(sorted(verdicts, key=lambda v: (RANK[v.status], v.approver)))
    return PeopleJudgement(approvers, tuple(findings))
