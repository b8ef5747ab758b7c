"""What there is to tell somebody about right now: the window's findings, and sources that give no evidence."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date, datetime, timedelta

import polars as pl
from pydantic import BaseModel, ConfigDict

from oversight_health.analytics.controls.coverage import CONTROL_KINDS
from oversight_health.analytics.findings import Finding, Severity
from oversight_health.analytics.verdicts import PeriodVerdict
from oversight_health.analytics.wording import counted, day_name
from oversight_health.connectors.identity.digests import digest
from oversight_health.evidence.reviews.casebook import Casebook

UNREADABLE = "source_unreadable"
SILENT = "source_silent"
OVERDUE = "overdue"
FIX_FAILED = "fix_failed"


class Concern(BaseModel):
    """What is remembered about something that was sent. A field added later needs a default."""

    model_config = ConfigDict(frozen=True)

    id: str
    kind: str
    title: str
    severity: Severity
    gate: str | None = None
    approver: str | None = None
    subject: str | None = None
    sources: frozenset[str] = frozenset()
    """Where the records behind it came from."""
    decisions: int = 0
    """How many decisions its gate or approver had in the window."""
    record_ids: frozenset[str] = frozenset()
    """For a control failure, the records behind it."""


@dataclass(frozen=True)
class Raised:
    """A concern as it stands now."""

    concern: Concern
    reason: str
    """Names no person."""
    next_step: str = ""
    """May name people."""
    cause: str = ""
    """Shared by findings with one cause."""
    accepted: bool = False


def finding_concerns(book: Casebook) -> list[Raised]:
    """The alerts and watches of a window that ends today, most urgent first."""
    verdict = book.verdict
    return [
        Raised(
            _concern(finding, verdict, book.assessment.records),
            finding.message,
            finding.next_step,
            # Control failures are not grouped under a cause, because each has its own records to report.
            "" if finding.kind in CONTROL_KINDS else cause.lead.id,
            book.state(finding).state == "accepted",
        )
        for cause in verdict.causes
        for finding in cause.findings
        if finding.severity != "info"
    ]


def follow_up_concerns(book: Casebook) -> list[Raised]:
    """What is overdue and the fixes that failed, however long ago the finding was made."""
    return list({raised.concern.id: raised for raised in _follow_ups(book)}.values())


def _follow_ups(book: Casebook) -> Iterator[Raised]:
    def concern(kind: str, title: str, finding: Finding, day: date) -> Concern:
        about = {"gate": finding.gate, "approver": finding.approver, "subject": finding.subject}
        return Concern(
            id=f"{kind}-{finding.id}-{day}", kind=kind, title=f"{title}: {finding.title}", severity="alert", **about
        )

    for it in book.followed:
        assigned, fix, outcome = it.review.assignment, it.review.fix, it.review.outcome
        if it.review.is_overdue and assigned and assigned.due:
            reason = f"It was due on {day_name(assigned.due)}, and is still open."
            yield Raised(concern(OVERDUE, "Overdue", it.finding, assigned.due), reason, f"Ask {assigned.owner}.")
        if it.review.state == "failed" and fix and outcome:
            yield Raised(concern(FIX_FAILED, "Fix failed", it.finding, fix.at.date()), outcome.sentence)


def unreadable(name: str) -> Raised:
    """The concern that a source cannot be read. It leaves out the error, which can quote a record and so a name."""
    return _about_source(
        UNREADABLE,
        "Cannot be read",
        name,
        "Approvals recorded there are not being checked. Run `oversight check` to see why.",
    )


def silent_sources(
    live: Mapping[str, pl.DataFrame], records: pl.DataFrame, as_of: datetime, days: float
) -> list[Raised]:
    """The sources with no record in the last `days`. The merged `records` speak for one that has been emptied."""
    remembered = dict(records.group_by("source").agg(_latest(as_of)).rows())
    silent = []
    for name, times in live.items() if days else ():
        latest = max(filter(None, [times.select(_latest(as_of)).item(), remembered.get(name)]), default=None)
        if latest is None or as_of - latest > timedelta(days=days):
            since = f"for {counted((as_of - latest).days, 'day')}" if latest else "at all"
            reason = f"It has had no approval record {since}. Check that the agent runs and that its records arrive."
            silent.append(_about_source(SILENT, "Source has gone silent", name, reason))
    return silent


def decisions_of(verdict: PeriodVerdict, gate: str | None, approver: str | None) -> int:
    if approver:
        return next((person.decisions for person in verdict.approvers if person.approver == approver), 0)
    found = verdict.gate(gate)
    return found.decisions if found else 0


def _concern(finding: Finding, verdict: PeriodVerdict, records: pl.DataFrame) -> Concern:
    sources = records["source"].filter(records["record_id"].is_in(finding.record_ids.implode()))
    return Concern(
        id=finding.id,
        kind=finding.kind,
        title=finding.title,
        severity=finding.severity,
        gate=finding.gate,
        approver=finding.approver,
        subject=finding.subject,
        sources=frozenset(sources.drop_nulls().unique()),
        decisions=decisions_of(verdict, finding.gate, finding.approver),
        record_ids=frozenset(finding.record_ids if finding.kind in CONTROL_KINDS else ()),
    )


def _about_source(kind: str, title: str, name: str, reason: str) -> Raised:
    return Raised(
        Concern(id=f"{kind}-{digest(name)[:10]}", kind=kind, title=title, severity="alert", subject=name), reason
    )


def _latest(as_of: datetime) -> pl.Expr:
    times = pl.col("requested_at", "opened_at", "decided_at")
    return pl.max_horizontal(pl.when(times <= as_of).then(times)).max().alias("latest")
