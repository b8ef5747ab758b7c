"""Whom a finding is about, though its sentences may name nobody."""

import polars as pl

from oversight_health.analytics.actions.action_findings import ACTION_KINDS
from oversight_health.analytics.assessment import Assessment
from oversight_health.analytics.event_kinds import EVENT_KINDS
from oversight_health.analytics.findings import Finding

# These fault the logging, the agent or the approval screen, whoever made the decisions that they cite.
_ABOUT_NOBODY = ("missing_evidence", "thin_request", "gate_silent", "rarely_approved", "stale_pending", *ACTION_KINDS)


def people_in(finding: Finding, assessment: Assessment) -> set[str]:
    """Its approver; whoever let a faulted action through; or whoever made most of the decisions it cites."""
    if finding.approver or finding.kind in _ABOUT_NOBODY:
        return {finding.approver} if finding.approver else set()
    cited = pl.col("record_id").is_in(finding.record_ids.implode())
    rows = assessment.records.select("record_id", "outcome", "decision", "approver", "requester").filter(cited)
    if finding.kind in EVENT_KINDS:
        # Whoever refused did their part. An action that nobody passed is its requester's.
        passed = rows.filter(pl.col("outcome").is_in(["approved", "edited", "responded", "bypassed"]))["approver"]
        return set((passed if passed.count() else rows["requester"]).drop_nulls())
    made = rows.filter("decision")["approver"].value_counts()
    return set(made.filter(2 * pl.col("count") > pl.col("count").sum())["approver"].drop_nulls())
