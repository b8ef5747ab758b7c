"""The workbook's rows of records: the period's own, those behind each finding, and a sample to review again."""

from dataclasses import dataclass

import polars as pl

from oversight_health.analytics.periods import rows_in
from oversight_health.analytics.wording import counted
from oversight_health.connectors.identity.digests import digests
from oversight_health.connectors.record import SCHEMA
from oversight_health.evidence.pack.period_report import Report

# If no fault turns up among this many, fewer than one approval in twenty is faulty, with 95% confidence.
SAMPLE_SIZE = 60

_FOR_REVIEW = ("record_id", "decided_at", "gate", "approver", "thread_id", "shown", "parameters", "comment")
_TO_FILL_IN = ("Would you approve it?", "Reason", "Reviewed by")


@dataclass(frozen=True)
class RecordSheet:
    title: str
    note: str
    rows: pl.DataFrame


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
        _sample(own, report.verdict.label),
        RecordSheet("Finding records", "Every record behind each finding.", cited),
        RecordSheet("Records", "The period's records, and any others that its findings cite. Times are UTC.", shown),
    ]


def _sample(records: pl.DataFrame, seed: str) -> RecordSheet:
    """The seed is the period's label, so the same records always give the same sample and nobody can pick it."""
    approvals = records.filter("decision", outcome="approved")
    drawn = approvals.sort(digests(pl.lit(seed), pl.col("record_id")), "record_id").head(SAMPLE_SIZE)
    note = (
        f"{drawn.height:,} of {counted(approvals.height, 'approval')} in the period, drawn at random with the seed "
        f"{seed}. Have someone else review each again, and fill in the last three columns. Times are UTC."
    )
    blanks = dict.fromkeys(_TO_FILL_IN, pl.lit(None, pl.String))
    return RecordSheet("Sample for re-review", note, drawn.select(_FOR_REVIEW).with_columns(**blanks))
