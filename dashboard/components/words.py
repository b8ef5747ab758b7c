"""Words that several pages use for what the records and findings hold in code."""

from oversight_health.analytics.findings import Finding
from oversight_health.connectors.record import Outcome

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


def about(finding: Finding) -> str:
    """Whom or what a finding concerns, where a gate's name is enough."""
    return finding.gate if finding.gate and finding.subject else finding.about
