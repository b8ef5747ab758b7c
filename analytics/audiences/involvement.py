"""Whom a finding is about, though its sentences may name nobody."""

import polars as pl

from oversight_health.analytics.actions.action_findings import ACTION_KINDS
from oversight_health.analytics.assessment import Assessment
from oversight_health.analytics.controls.coverage import EVENT_KINDS
from oversight_health.analytics.findings import Finding

# These fault the logging, the agent or the approval screen, whoever made the decisions that they cite.
_ABOUT_NOBODY = ("missing_evidence", "thin_request", "gate_silent", "rarely_approved", "stale_pending", *ACTION_KINDS)


def people_in(finding: Finding, assessment: Assessment) -> set[str]:
    """Its approver; whoever let a faulted action through; or whoever made most of the decisions it cites."""
    if finding.approver or finding.kind in _ABOUT_NOBODY:
        return {finding.approver} if finding.approver else set()
    cited = pl.col("record_id").is_in(finding.record_ids.implode())
    rows = assessment.records.select("record_id", "outcome", "decision", "approver", "requester").filter(cited)
    made = _answerable(finding, rows)["person"].value_counts()
    return set(made.filter(_is_enough(finding, pl.col("count"), pl.col("count").sum()))["person"].drop_nulls())


def answers_for(finding: Finding, cited: pl.DataFrame, theirs: pl.Expr) -> bool:
    """The same test of several people together. `theirs` is true of their rows, given the `person` who answers."""
    share = _is_enough(finding, theirs.sum(), pl.len())
    return bool(_answerable(finding, cited).select(share).item())


def _answerable(finding: Finding, cited: pl.DataFrame) -> pl.DataFrame:
    """The cited records that someone answers for, with that `person`."""
    if finding.approver:
        return cited.with_columns(person=pl.lit(finding.approver))
    if finding.kind in _ABOUT_NOBODY:
        return cited.clear().with_columns(person="approver")
    if finding.kind not in EVENT_KINDS:
        return cited.filter("decision").with_columns(person="approver")
    # Whoever refused did their part. An action that nobody passed is its requester's.
    passed = cited.filter(pl.col("outcome").is_in(["approved", "edited", "responded", "bypassed"]))
    if passed["approver"].count():
        return passed.with_columns(person="approver")
    return cited.with_columns(person="requester")


def _is_enough(finding: Finding, theirs: pl.Expr, everyones: pl.Expr) -> pl.Expr:
    return theirs > 0 if finding.approver or finding.kind in EVENT_KINDS else 2 * theirs > everyones
