"""A report: one period's assessment, with the records and reviews that it rests on and no others."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version

import polars as pl

from oversight_health.analytics.assessment import Assessment
from oversight_health.analytics.findings import Finding
from oversight_health.analytics.timing import as_they_stood
from oversight_health.analytics.verdicts import PeriodVerdict
from oversight_health.connectors.reading import SourceAccount
from oversight_health.connectors.record import RECORD_TIME
from oversight_health.evidence.pack.comparison import differences
from oversight_health.evidence.pack.inputs import Inputs, Term, records_as_lines
from oversight_health.evidence.pack.report_settings import ReportSettings
from oversight_health.evidence.reviews.keeping import figures_of
from oversight_health.evidence.reviews.review_entries import Review
from oversight_health.evidence.reviews.review_states import ReviewState, SignOffState, review_state, sign_off_state


def product_version() -> str:
    return version("oversight-health")


@dataclass(frozen=True, repr=False)
class Report:
    inputs: Inputs
    records: pl.DataFrame
    assessment: Assessment
    """Computed from `inputs` and `records` alone."""
    settings: ReportSettings
    warnings: Sequence[str] = ()
    """For whoever asked for the report. They are no part of it."""

    @property
    def verdict(self) -> PeriodVerdict:
        return self.assessment.periods[0]

    def of_period(self, measured: pl.DataFrame) -> pl.DataFrame:
        """This period's rows of a frame that covers several."""
        return measured.filter(period=self.verdict.label)

    def review_of(self, finding: Finding) -> ReviewState:
        return review_state(finding, self.verdict.period, self.inputs.reviews, self.assessment.measures.scope.today)

    @property
    def sign_offs(self) -> list[tuple[PeriodVerdict, SignOffState]]:
        """The state of each whole month in the period."""
        return [
            (month, sign_off_state(month.period, figures_of(month), self.inputs.reviews))
            for month in self.assessment.months
            if self.verdict.period.contains(month.period)
        ]


def report_on(
    whole: Assessment,
    records: pl.DataFrame,
    earlier: pl.DataFrame,
    reviews: Sequence[Review],
    settings: ReportSettings,
    *,
    simulated: bool,
    pseudonymised: bool,
) -> Report:
    """Report on an assessment of one period, given the records and earlier versions that it was made from."""
    roster = whole.measures.scope.roster
    inputs = Inputs(
        method_version=whole.method_version,
        period=whole.periods[0].label,
        as_of=whole.as_of,
        organisation=settings.organisation,
        simulated=simulated,
        pseudonymised=pseudonymised,
        policy=whole.policy,
        sources=tuple(map(_for_handing_on, whole.sources)),
        later_records=0,
        roster=tuple(Term(**term) for term in roster.sort(pl.all()).iter_rows(named=True)),
        reviews=tuple(_relevant(reviews, whole)),
    )
    expected = whole.to_dict()
    any_held = whole.measures.controls.failures.filter(period=inputs.period)["is_held"].any()
    for enclosed in _ever_more(records, whole):
        versions = (
            earlier.join(enclosed, on="record_id", how="semi", maintain_order="left") if any_held else earlier.clear()
        )
        lines = tuple(line.decode() for line in records_as_lines(versions).splitlines(keepends=True))
        inputs = inputs.model_copy(update={"earlier_versions": lines})
        assessment = inputs.assess(enclosed)
        if not any(differences(expected, assessment.to_dict())):
            break
    inputs = inputs.model_copy(update={"later_records": records.height - enclosed.height})
    return Report(inputs, enclosed, assessment, settings, whole.warnings)


def _ever_more(records: pl.DataFrame, whole: Assessment) -> Iterator[pl.DataFrame]:
    """The requests made by the period's end; then with the rest of their threads; then all up to `as_of`.

    A later record can bear on an earlier one, as when an approval accounts for a refused action having run.
    """
    known = as_they_stood(records, whole.as_of).sort(RECORD_TIME, "record_id")
    asked = pl.min_horizontal("requested_at", "opened_at", "decided_at") < whole.periods[0].period.end(
        whole.policy.timezone
    )
    yield known.filter(asked)
    yield known.filter(asked.any().over(pl.coalesce("thread_id", "request_id")))
    yield known


def _for_handing_on(account: SourceAccount) -> SourceAccount:
    """Without the places of skipped rows, which can be paths, and in an order that does not depend on the read."""
    return replace(
        account,
        first_skipped=(),
        fields=(),
        skipped=dict(sorted(account.skipped.items())),
        columns=dict(sorted(account.columns.items())),
        unknown_answers=dict(sorted(account.unknown_answers.items())),
    )


def _relevant(reviews: Sequence[Review], whole: Assessment) -> Iterator[Review]:
    verdict, today = whole.periods[0], whole.measures.scope.today
    for review in reviews:
        if review.finding is None:
            if verdict.period.contains(review.period):
                yield review
        elif any(review_state(finding, verdict.period, [review], today).latest for finding in verdict.findings):
            yield review
