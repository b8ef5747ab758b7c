"""A gate's verdict: its status from all the findings about it, with its figures and tells."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from oversight_health.analytics.findings import Finding, Status, status_from
from oversight_health.analytics.gaps import Gaps
from oversight_health.analytics.gates.clearing import what_cleared, what_clearing_takes
from oversight_health.analytics.gates.gate_rules import LEAST_SLOW_SHARE, Figures
from oversight_health.analytics.gates.signals import DIAGNOSES, Diagnosis, diagnose
from oversight_health.analytics.gates.tells import Tell, TellName, tells_of
from oversight_health.analytics.policy import Policy, Reversibility
from oversight_health.analytics.wording import counted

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
    """1, or 2 for two humps or more."""
    new_quick_hump: bool
    """There is a hump of quick reviews that the baseline did not have."""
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


def gate_verdict(row: Figures, findings: Sequence[Finding], policy: Policy, gaps: Gaps) -> GateVerdict:
    """A gate's status from all the findings about it."""
    obstacle = gaps.at(row["period"], row["gate"], row["decisions"]) or what_clearing_takes(row)
    status = status_from(findings, "insufficient_data" if obstacle else "clear")
    diagnosis = diagnose(row)
    notes = [
        what_cleared(row) if status == "clear" else None,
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
        new_quick_hump=bool(row["new_quick_hump"]),
        diagnosis=diagnosis,
        tells=tells_of(row, findings, gaps.gates.get(row["gate"])),
        notes=tuple(filter(None, notes)),
    )


def _static_note(row: Figures) -> str | None:
    if not row["static"]:
        return None
    left = row["static"] - row["static_resumed"]
    rest = f" That leaves {left:,} refused or forgotten, or still waiting." if left else ""
    return (
        f"Resumed {row['static_resumed']:,} of {counted(row['static'], 'pause')} where a refusal cannot show; "
        f"they stay out of every approval rate.{rest}"
    )


def _shape(row: Figures) -> Shape | None:
    if not row["modes"]:
        return None
    if row["slow_share"] < LEAST_SLOW_SHARE:
        return "quick only"
    return "slow only" if row["slow_share"] > 1 - LEAST_SLOW_SHARE else "quick and slow"
