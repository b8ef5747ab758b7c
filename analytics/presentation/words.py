"""Words and sentences that more than one output shows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from oversight_health.analytics.findings import Finding
from oversight_health.analytics.presentation.cells import Figure
from oversight_health.analytics.wording import listed
from oversight_health.connectors.record import Outcome

ALL_GATES = "All gates together"
WHAT_A_GATE_IS = "A gate is a point where an AI agent must wait for a person's decision before it acts."
NEXT_STEP = "Next step"
DETAILS = ("What this rests on", "Innocent explanations", "Rule")

OUTCOME_WORDS: dict[Outcome, str] = {
    "approved": "Approved",
    "edited": "Edited",
    "rejected": "Rejected",
    "responded": "Replied",
    "expired": "Timed out",
    "pending": "Waiting",
    "abandoned": "Abandoned",
    "bypassed": "Gate skipped",
    "unknown": "Unknown",
}
STAKES = {"irreversible": "Cannot be undone", "costly": "Costly to undo", "reversible": "Can be undone"}


@dataclass(frozen=True)
class ThresholdWords:
    title: str
    meaning: str
    is_share: bool = True

    def cell(self, value: float) -> Figure:
        """The value as it was set, without the rounding that measured figures get."""
        return Figure(f"{value * 100:g}%", value, "share") if self.is_share else Figure(f"{value:g}", value, "decimal")


THRESHOLDS = {
    "approval_rate": ThresholdWords("Approval rate", "Flag when more than this is approved unchanged."),
    "fast_share": ThresholdWords("Too fast to read", "Flag when more than this is approved too fast to read."),
    "top_approver_share": ThresholdWords("Top approver's share", "Flag when one person decides more than this."),
    "unanswered_share": ThresholdWords("Unanswered", "Flag when more than this times out or is abandoned."),
    "decisions_per_day": ThresholdWords(
        "Decisions a day", "One person's capacity, unless the roster gives theirs.", is_share=False
    ),
    "pending_days": ThresholdWords("Days a request may wait", "Flag a request that has waited longer.", is_share=False),
}


def heading(finding: Finding) -> str:
    return f"{finding.title}: {finding.about}"


def details(finding: Finding) -> dict[str, list[str]]:
    """All that a finding says beyond its message and next step, by label. It is shown only on request."""
    reasons = [reason for reason in finding.reasons if reason not in finding.message]
    parts = reasons, list(finding.innocent_explanations), [finding.rule] if finding.rule else []
    return {label: sentences for label, sentences in zip(DETAILS, parts, strict=True) if sentences}


def caution(findings: Iterable[Finding], where: str) -> str:
    """What must stay in view when findings name a person and their details are elsewhere. Otherwise empty."""
    if any(finding.approver and finding.innocent_explanations for finding in findings):
        return f"There may be an innocent explanation: see {where}."
    return ""


def same_cause(related: Sequence[Finding]) -> str:
    """Names the other findings of a cause, whose sentences are shown only on request."""
    about: dict[str, list[str]] = {}
    for finding in related:
        # A finding on all gates together only repeats one of the same title on a gate.
        if not finding.is_of_queue or finding.title not in about:
            about.setdefault(finding.title, []).append(finding.about)
    named = "; ".join(f"{title} ({listed(places, 3)})" for title, places in about.items())
    return f"Same cause: {named}." if related else ""
