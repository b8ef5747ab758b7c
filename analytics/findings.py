"""A finding: one thing that needs a look, what to do about it, and the records behind it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import polars as pl

from oversight_health.connectors.identity.digests import digest
from oversight_health.connectors.identity.names import name_key

Status = Literal["alert", "watch", "clear", "insufficient_data"]
Severity = Literal["alert", "watch", "info"]

STATUS_WORDS: dict[Status | Severity, str] = {
    "alert": "Alert",
    "watch": "Watch",
    "info": "Note",
    "clear": "No signs found",
    "insufficient_data": "Not enough data",
}

# Lower is worse.
RANK: dict[Status | Severity, int] = {"alert": 0, "watch": 1, "info": 2, "insufficient_data": 2, "clear": 3}

GATE_KINDS = {
    "too_fast": "Decided too fast to have been read",
    "machine_speed": "Answered too fast to be a person",
    "pushback_lost": "Push-back has fallen away",
    "approval_rate": "Nearly everything is approved",
    "time_collapse": "Review time has collapsed",
    "no_slow_reviews": "Reviews are only ever quick",
    "gate_silent": "Gone quiet or automatic",
    "rarely_approved": "Next to nothing is approved",
    "unanswered": "Requests go unanswered",
    "concentration": "One person decides most requests",
    "thin_request": "Requests show too little to judge",
    "missing_evidence": "Evidence is not being recorded",
}
PERSON_KINDS = {"rubber_stamping": "Quick decisions with little push-back", "overload": "Heavy workload"}
CONTROL_KINDS = {
    "refusal_overridden": "A refused action ran anyway",
    "gate_bypassed": "The gate was skipped",
    "timeout_approved": "A timeout let the action through",
    "missing_second_signature": "Ran with too few signatures",
    "self_approval": "Approved by its own requester",
    "not_entitled": "Approved without the required role",
    "planted_approved": "A planted bad request was approved",
    "asked_until_approved": "Asked again until approved",
    "respond_as_denial": "A reply was used as a refusal",
    "stale_pending": "Requests pending too long",
}
TITLES = CONTROL_KINDS | PERSON_KINDS | GATE_KINDS


@dataclass(frozen=True)
class Finding:
    period: str
    kind: str
    severity: Severity
    message: str
    """What was seen, with the counts. It names no person and quotes no record, so an alert can carry it anywhere."""
    next_step: str
    """May name people, as advice on rebalancing does."""
    record_ids: pl.Series = field(compare=False, repr=False)
    """All the records behind it, in time order."""
    gate: str | None = None
    approver: str | None = None
    reasons: tuple[str, ...] = ()
    innocent_explanations: tuple[str, ...] = ()
    subject: str | None = None
    """What else tells two findings of a kind apart: for `missing_evidence`, the source and field."""
    subject_words: str | None = None
    """The subject for a heading, where it holds a column's name. Unlike the subject, it is no part of the id."""
    heading: str | None = None
    """Stands in for its kind's title, where that would claim more than was seen."""
    rule: str | None = None
    """The id of the rule on people that raised it."""

    @cached_property
    def id(self) -> str:
        return finding_id(self.kind, self.gate, self.approver, self.subject)

    @property
    def title(self) -> str:
        return self.heading or TITLES[self.kind]

    @property
    def about(self) -> str:
        """Whom or what it concerns, for a heading."""
        return ", ".join(filter(None, [self.approver, self.gate, self.subject_words or self.subject])) or "all gates"


def finding_id(kind: str, gate: str | None, approver: str | None, subject: str | None = None) -> str:
    """The same in every period, and for every spelling of the approver's name."""
    return f"{kind}-{digest(gate, name_key(approver or ''), subject)[:10]}"


def status_from(findings: Iterable[Finding], otherwise: Status) -> Status:
    """The worst severity among the findings. With nothing above `info`, the status that was earned otherwise."""
    severities = {finding.severity for finding in findings}
    return "alert" if "alert" in severities else "watch" if "watch" in severities else otherwise
