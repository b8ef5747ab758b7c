"""A gate's verdict: its status from all the findings about it, with its figures and tells."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from oversight_health.analytics.findings import Finding, Status, status_from
from oversight_health.analytics.gates.clearing import what_cleared, what_clearing_takes
from oversight_health.analytics.gates.gate_signal import GateFigures, TellName
from oversight_health.analytics.gates.stamping_signals import DIAGNOSES, LEAST_SLOW_SHARE, Diagnosis, diagnose
from oversight_health.analytics.gates.tells import Tell, tells_of, usual_review_seconds, worst_of
from oversight_health.analytics.periods import Period
from oversight_health.analytics.policy import Reversibility
from oversight_health.analytics.readiness.gaps import Gaps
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
    wait_is_under: str | None
    """Either "a day" or "a minute", where the median wait is zero only because the times are no finer than that."""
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
    status_month: Period | None = None
    """Where the status is that of one of the period's months, which one."""

    @property
    def approval_rate(self) -> float | None:
        return self.tells["approval_rate"].value

    @property
    def is_withheld(self) -> bool:
        """Its rates and times could be traced to too few people. The last note says so."""
        return self.tells["approval_rate"].withheld

    @property
    def top_approver_share(self) -> float | None:
        return self.tells["top_approver_share"].value


def gate_verdict(
    row: GateFigures, findings: Sequence[Finding], gaps: Gaps, figures: Mapping[str, Mapping[str | None, GateFigures]]
) -> GateVerdict:
    """A gate's status from all the findings about it. `figures` are every gate's, by period and gate."""
    worst = worst_of([finding for finding in findings if finding.severity != "info"])
    obstacle = gaps.at(row) or what_clearing_takes(row)
    status = status_from(findings, "insufficient_data" if obstacle else "clear")
    diagnosis = diagnose(row)
    notes = [
        what_cleared(row) if status == "clear" else None,
        obstacle if status == "insufficient_data" else None,
        diagnosis and DIAGNOSES[diagnosis],
        _static_note(row),
    ]
    return GateVerdict(
        gate=row.gate,
        status=status,
        reversibility=row.demands.reversibility,
        requests=row.now["requests"],
        decisions=row.now["decisions"],
        unknown=row.now["unknown"],
        unanswered=row.now["unanswered"],
        automatic=row.now["automatic"],
        approvers=row.now["approvers"],
        effective_approvers=row.now_effective_approvers,
        median_wait_seconds=row.median_wait_seconds,
        wait_is_under=_wait_is_under(row),
        wait_is_upper_bound=row.now["bounded"] > 0,
        reading_seconds=row.reading_seconds,
        skim_seconds=row.skim_seconds,
        baseline_review_seconds=usual_review_seconds(row),
        shape=_shape(row),
        modes=row.modes or None,
        new_quick_hump=bool(row.new_quick_hump),
        diagnosis=diagnosis,
        tells=tells_of(row, findings, gaps.gates.get(row.gate), lambda month: figures[month.label][row.gate]),
        notes=tuple(filter(None, notes)),
        status_month=worst.month if worst else None,
    )


def _wait_is_under(row: GateFigures) -> str | None:
    if row.median_wait_seconds == 0 and row.now["coarse"]:
        return "a day" if row.now["dated"] else "a minute"
    return None


def _static_note(row: GateFigures) -> str | None:
    if not (pauses := row.now["static"]):
        return None
    resumed = row.now["static_resumed"]
    rest = " The rest were refused or forgotten, or are still waiting." if resumed < pauses else ""
    return (
        f"{counted(pauses, 'request')} had no way to record a refusal, and no approval rate counts those. "
        f"People let {resumed:,} of them go on.{rest}"
    )


def _shape(row: GateFigures) -> Shape | None:
    if not row.modes:
        return None
    slow = row.now.share("slow", "reviewed")
    if slow < LEAST_SLOW_SHARE:
        return "quick only"
    return "slow only" if slow > 1 - LEAST_SLOW_SHARE else "quick and slow"
