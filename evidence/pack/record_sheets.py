"""The workbook's rows of records: the period's own, those behind each finding, and a sample to review again."""

from dataclasses import dataclass

import polars as pl

from oversight_health.analytics.periods import rows_in
from oversight_health.analytics.spot_checks.sampling import HAS_TEXT, IS_APPROVAL, USUAL_SIZE, in_random_order
from oversight_health.analytics.wording import counted
from oversight_health.connectors.record import SCHEMA
from oversight_health.evidence.pack.period_report import Report

_FOR_REVIEW = ("record_id", "decided_at", "gate", "approver", "thread_id", "shown", "parameters", "comment")
_SECOND_REVIEW = {"verdict": "Would you approve it?", "note": "Reason", "reviewer": "Reviewed by"}


@dataclass(frozen=True)
class RecordSheet:
    title: str
    note: str
    rows: pl.DataFrame
    shows_whole_text: bool = False


def record_sheets(report: Report) -> list[RecordSheet]:
    records = report.assessment.records
    own = rows_in(records, report.verdict.period)
    cited = pl.concat(
        [
            pl.DataFrame(schema={"finding_id": pl.String, "record_id": pl.String}),
            *(
                finding.record_ids.to_frame("record_id").select(
                    pl.repeat(finding.id, pl.len()).alias("finding_id"), "record_id"
                )
                for finding in report.verdict.findings
            ),
        ]
    )
    wanted = pl.concat([own["record_id"], cited["record_id"]]).implode()
    shown = records.filter(pl.col("record_id").is_in(wanted)).select(
        *SCHEMA,
        "wait_seconds",
        "review_seconds",
        too_fast="fast",
        in_period=pl.col("record_id").is_in(own["record_id"].implode()),
    )
    return [
        _sample(own, report),
        RecordSheet("Finding records", "Every record behind each finding, or the action where there is none.", cited),
        RecordSheet("Records", "The period's records, and any others that its findings cite. Times are UTC.", shown),
        *_actions(report),
    ]


def _actions(report: Report) -> list[RecordSheet]:
    own = rows_in(report.assessment.measures.scope.calls, report.verdict.period)["action_id"].implode()
    rows = report.actions.filter(pl.col("action_id").is_in(own)).drop("kind", "arguments_digest")
    note = "The period's tool calls. Only those behind a failed control have their arguments. Times are UTC."
    return [RecordSheet("Actions", note, rows)] if rows.height else []


def _sample(own: pl.DataFrame, report: Report) -> RecordSheet:
    """The kept draw with its verdicts. Until there is one, the approvals that it will start with."""
    approvals, drawn = own.filter(IS_APPROVAL), rows_in(report.assessment.second_reviews, report.verdict.period)
    if drawn.is_empty():
        readable = approvals.filter(HAS_TEXT)
        first = in_random_order(readable if readable.height else approvals).head(USUAL_SIZE)
        rows = first.select(_FOR_REVIEW).with_columns(**dict.fromkeys(_SECOND_REVIEW.values(), pl.lit(None, pl.String)))
        how = "No second review has been drawn. For one that counts, use a blind sheet: `oversight spot-check draw`."
    else:
        corrected = ["blind_verdict"] if drawn["blind_verdict"].count() else []
        found = drawn.select("record_id", *_SECOND_REVIEW, *corrected, "part", "chance", "weight").rename(
            _SECOND_REVIEW
        )
        rows = approvals.select(_FOR_REVIEW).join(found, on="record_id", maintain_order="left")
        how = "The part `person` was added for people in doubt. The share is the objections' part of the total weight."
    note = f"{rows.height:,} of {counted(approvals.height, 'approval')} in the period, drawn at random. {how}"
    return RecordSheet("Sample for re-review", f"{note} Times are UTC.", rows, shows_whole_text=True)
