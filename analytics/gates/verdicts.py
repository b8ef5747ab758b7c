"""Judging gates: from figures and thresholds to findings, and from all findings to a status."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import polars as pl

from oversight_health.analytics.findings import Finding, Status, status_from
from oversight_health.analytics.gates.measure import GateMeasures
from oversight_health.analytics.gates.messages import DIAGNOSES, WORDS, Case, Diagnosis, WhoCouldShare, diagnose
from oversight_health.analytics.gates.rules import LEAST_SLOW_SHARE, apply_rules
from oversight_health.analytics.gates.tells import (
    Figures,
    Tell,
    TellName,
    tells_of,
    what_clearing_takes,
    with_tell_values,
)
from oversight_health.analytics.gates.windows import RECENT_DAYS
from oversight_health.analytics.periods import Period, rows_in
from oversight_health.analytics.policy import Policy, Reversibility
from oversight_health.analytics.scope import IS_REQUEST, Scope

Shape = Literal["quick and slow", "slow only", "quick only"]


@dataclass(frozen=True)
class GateVerdict:
    gate: str | None
    """None for the whole queue."""
    status: Status
    reversibility: Reversibility | None
    requests: int
    decisions: int
    unknown: int
    unanswered: int
    automatic: int
    approvers: int
    effective_approvers: float | None
    median_wait_seconds: float | None
    wait_is_upper_bound: bool
    """True when some of the waits include the run time of a node or tool."""
    reading_seconds: float | None
    skim_seconds: float | None
    baseline_review_seconds: float | None
    shape: Shape | None
    modes: int | None
    diagnosis: Diagnosis | None
    tells: dict[TellName, Tell]
    notes: tuple[str, ...]
    """Sentences on what the status rests on, or on what it would take to judge."""

    @property
    def approval_rate(self) -> float | None:
        return self.tells["approval_rate"].value

    @property
    def top_approver_share(self) -> float | None:
        return self.tells["top_approver_share"].value


def judge_figures(measures: GateMeasures, scope: Scope, policy: Policy) -> list[Figures]:
    return list(with_tell_values(apply_rules(measures.figures, scope, policy)).iter_rows(named=True))


def gate_findings(
    rows: Iterable[Figures], scope: Scope, policy: Policy, who_could_share: WhoCouldShare
) -> list[Finding]:
    periods = {period.label: period for period in scope.periods}
    findings = []
    for row in rows:
        period, gate = periods[row["period"]], row["gate"]
        for kind, words_for in WORDS.items():
            if severity := row[f"{kind}_severity"]:
                case = Case(row, row.get(f"{kind}_pooled", False), policy.gate(gate).reversibility, who_could_share)
                words = words_for(case)
                # A gate that has gone quiet can only be seen against the records it used to have.
                reach = period.days + RECENT_DAYS if kind == "gate_silent" else RECENT_DAYS * case.pooled
                findings.append(
                    Finding(
                        period.label,
                        kind,
                        severity,
                        words.message,
                        words.next_step,
                        _cited(scope, period.trailing(max(reach, 1)), gate, words.cites),
                        gate=gate,
                        reasons=words.reasons,
                        innocent_explanations=words.innocent_explanations,
                    )
                )
    return findings


def _cited(scope: Scope, period: Period, gate: str | None, cites: pl.Expr) -> pl.Series:
    rows = rows_in(scope.records, period).lazy().filter(IS_REQUEST, (pl.col("gate") == gate) if gate else pl.lit(True))
    return rows.select(pl.col("record_id").filter(cites)).collect().to_series()


def gate_verdict(row: Figures, findings: Sequence[Finding], policy: Policy, gap: str | None) -> GateVerdict:
    """A gate's status from all the findings about it. `gap` says why its records are too incomplete to clear it."""
    read = row["reading_seen"] and not row["too_many_unknown"]
    obstacle = gap or (None if read else what_clearing_takes(row))
    status = status_from(findings, "insufficient_data" if obstacle else "clear")
    diagnosis = diagnose(row)
    notes = [
        _grounds(row) if status == "clear" else None,
        obstacle if status == "insufficient_data" else None,
        diagnosis and DIAGNOSES[diagnosis],
        _static_note(row),
    ]
    return GateVerdict(
        gate=row["gate"],
        status=status,
        reversibility=policy.gate(row["gate"]).reversibility,
        requests=row["requests"],
        decisions=row["decisions"],
        unknown=row["unknown"],
        unanswered=row["unanswered"],
        automatic=row["automatic"],
        approvers=row["approvers"],
        effective_approvers=row["effective_approvers"],
        median_wait_seconds=row["median_wait_seconds"],
        wait_is_upper_bound=row["bounded"] > 0,
        reading_seconds=row["reading_seconds"],
        skim_seconds=row["skim_seconds"],
        baseline_review_seconds=row["baseline_review_seconds"],
        shape=_shape(row),
        modes=row["modes"] or None,
        diagnosis=diagnosis,
        tells=tells_of(row),
        notes=tuple(filter(None, notes)),
    )


def _grounds(row: Figures) -> str:
    if row["pushback_seen"]:
        return f"People pushed back on {row['pushbacks']:,} of {row['rated']:,} decisions."
    return "Opening times show that requests were on screen long enough to read."


def _static_note(row: Figures) -> str | None:
    if not row["static"]:
        return None
    left = row["static"] - row["static_resumed"]
    rest = f" The other {left:,} were refused or forgotten, or are still waiting." if left else ""
    return (
        f"Resumed {row['static_resumed']:,} of {row['static']:,} pauses where a refusal cannot show; "
        f"they stay out of every approval rate.{rest}"
    )


def _shape(row: Figures) -> Shape | None:
    if not row["modes"]:
        return None
    if row["slow_share"] < LEAST_SLOW_SHARE:
        return "quick only"
    return "slow only" if row["slow_share"] > 1 - LEAST_SLOW_SHARE else "quick and slow"
