"""A report: one period's assessment, with the records, actions and reviews that it rests on and no others."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version

import polars as pl

from oversight_health.analytics.advice.adviser import Adviser
from oversight_health.analytics.assessment import Assessment
from oversight_health.analytics.audiences.excerpt import Excerpt, account_without_words
from oversight_health.analytics.presentation import spot_check_tables
from oversight_health.analytics.timing import as_they_stood
from oversight_health.analytics.verdicts import PeriodVerdict
from oversight_health.analytics.wording import counted
from oversight_health.connectors.action import IS_CALL, no_actions
from oversight_health.connectors.record import FREE_TEXT, RECORD_TIME, names_in
from oversight_health.evidence.evidence_settings import ReportSettings
from oversight_health.evidence.pack.enclosed_actions import action_choices
from oversight_health.evidence.pack.figures import differences
from oversight_health.evidence.pack.follow_through import FollowThrough, PackedCasebook, entries_to_enclose
from oversight_health.evidence.pack.inputs import Inputs, Term, records_as_lines
from oversight_health.evidence.pack.least_data import STAND_IN, LeastData, checks_to_hand_on
from oversight_health.evidence.reviews.casebook import Casebook
from oversight_health.evidence.reviews.review_states import SignOffState
from oversight_health.evidence.spot_checks.check_entries import KeptChecks


def product_version() -> str:
    return version("oversight-health")


@dataclass(frozen=True, repr=False)
class Report:
    inputs: Inputs
    records: pl.DataFrame
    assessment: Assessment
    """Computed from `inputs`, `records` and `actions` alone."""
    settings: ReportSettings
    warnings: Sequence[str] = ()
    """For whoever asked for the report. They are no part of it."""
    decisions: pl.DataFrame | None = None
    """Where teams stand in for people, the anonymous rows that the pack holds in place of `records`. The assessment
    is then an excerpt, which they cannot give."""
    actions: pl.DataFrame = field(default_factory=no_actions)

    @property
    def verdict(self) -> PeriodVerdict:
        return self.assessment.periods[0]

    @property
    def personal_data(self) -> str:
        """What the pack holds about people, in a sentence."""
        if self.inputs.minimum_group:
            return "It names those who reviewed or signed off. Its decisions have no name, text, id or day."
        if self.inputs.pseudonymised:
            return "It holds people's decisions and times under pseudonyms, and no text of requests."
        names = {*names_in(self.records).drop_nulls(), *(term.approver for term in self.inputs.roster if term.approver)}
        named = sum(not name.startswith(STAND_IN) for name in names)
        texts = self.records.select(pl.any_horizontal(pl.col(FREE_TEXT).is_not_null()).sum()).item()
        calls = self.actions.filter(IS_CALL)
        with_arguments = counted(calls["arguments"].count(), "has its", "have their")
        acted = f" Of its {counted(calls.height, 'action')}, {with_arguments} arguments."
        return (
            f"It holds {counted(named, 'name')}, and the text of {counted(texts, 'request')}. "
            "Other periods are in it with no text, and with stand-ins for people who are not in this one."
            + (acted if calls.height else "")
        )

    @property
    def measured_attention(self) -> str:
        """Whether approvers catch bad requests. Where that is withheld, it must not be called unmeasured."""
        rate = self.verdict.catch_rate()
        if self.verdict.queue.is_withheld or (rate and rate.answered and rate.value is None):
            return spot_check_tables.answer(self.verdict.spot_check) if self.verdict.spot_check else ""
        return spot_check_tables.measured_attention(self.verdict)

    def of_period(self, measured: pl.DataFrame) -> pl.DataFrame:
        """This period's rows of a frame that covers several."""
        return measured.filter(period=self.verdict.label)

    def casebook(self, verdict: PeriodVerdict) -> Casebook:
        today, fixes = self.assessment.measures.scope.today, self.inputs.follow_through.fixes
        return PackedCasebook(self.assessment, verdict, self.inputs.reviews, today, fixes=fixes)

    @property
    def sign_offs(self) -> list[tuple[PeriodVerdict, SignOffState]]:
        """The state of each whole month in the period."""
        return [
            (month, self.casebook(month).sign_off)
            for month in self.assessment.months
            if self.verdict.period.contains(month.period)
        ]


def report_on(
    book: Casebook,
    records: pl.DataFrame,
    earlier: pl.DataFrame,
    checks: KeptChecks,
    settings: ReportSettings,
    *,
    simulated: bool,
    pseudonymised: bool,
) -> Report:
    """Report on an assessment of one period, given the records and earlier versions that it was made from."""
    whole = book.assessment
    inputs = Inputs(
        method_version=whole.method_version,
        period=whole.periods[0].label,
        as_of=whole.as_of,
        organisation=settings.organisation,
        simulated=simulated,
        pseudonymised=pseudonymised,
        policy=whole.policy,
        sources=tuple(map(account_without_words, whole.sources)),
        later_records=0,
        roster=(),
        reviews=tuple(entries_to_enclose(book)),
        advice=Adviser(whole, book.verdict.period).advise().summary,
    )
    if isinstance(whole, Excerpt) and whole.groups:
        stated = {"minimum_group": whole.groups.minimum, "follow_through": FollowThrough.of(book, {})}
        rows = whole.groups.anonymous_decisions.filter(pl.col("month").is_in(whole.months_of(book.verdict.period)))
        return Report(inputs.model_copy(update=stated), whole.records, whole, settings, whole.warnings, rows)
    expected, least = whole.to_dict()["periods"], LeastData.of(whole, pl.concat([records, earlier]))
    inputs = inputs.model_copy(
        update={
            "follow_through": FollowThrough.of(book, least.stand_ins),
            "spot_checks": checks_to_hand_on(checks, whole, least.stand_ins),
            "reviews": least.reviews(inputs.reviews, book.verdict.period),
        }
    )
    if not whole.measures.controls.failures.filter(period=inputs.period)["is_held"].any():
        earlier = earlier.clear()
    # Enclose the fewest records and roster terms that give the same figures, and then the fewest actions.
    choices = (
        (least.records(some), roster)
        for some in _record_choices(records, whole)
        for roster in least.rosters(whole.measures.scope.roster, names_in(some).drop_nulls().unique().to_list())
    )
    *fewer_actions, (actions, _) = ((least.numbered(some), tallies) for some, tallies in action_choices(whole))
    for enclosed, roster in choices:
        versions = least.records(earlier.join(enclosed, on="record_id", how="semi", maintain_order="left"))
        lines = tuple(line.decode() for line in records_as_lines(versions).splitlines(keepends=True))
        terms = tuple(Term(**term) for term in roster.iter_rows(named=True))
        inputs = inputs.model_copy(update={"earlier_versions": lines, "roster": terms})
        assessment = inputs.assess(enclosed, actions)
        if not any(differences({"periods": expected}, {"periods": assessment.to_dict()["periods"]})):
            break
    inputs = inputs.model_copy(update={"later_records": records.height - enclosed.height})
    for some, tallies in fewer_actions:
        if some.height == actions.height:
            break
        lesser = inputs.model_copy(update={"earlier_calls": tallies})
        again = lesser.assess(enclosed, some)
        if not any(differences(_shown(assessment), _shown(again))):
            inputs, actions, assessment = lesser, some, again
            break
    return Report(inputs, enclosed, assessment, settings, whole.warnings, actions=actions)


def _shown(assessment: Assessment) -> dict[str, object]:
    """What actions bear on in a report: its period, and the status of each month."""
    return {"periods": assessment.to_dict()["periods"], "months": [[it.label, it.status] for it in assessment.months]}


def _record_choices(records: pl.DataFrame, whole: Assessment) -> Iterator[pl.DataFrame]:
    """Ever larger sets of records to enclose: those asked by the period's end, their whole threads, then all.

    A later record can bear on an earlier one, as when an approval accounts for a refused action having run.
    """
    known = as_they_stood(records, whole.as_of).sort(RECORD_TIME, "record_id")
    asked = pl.min_horizontal("requested_at", "opened_at", "decided_at") < whole.periods[0].period.end(
        whole.policy.timezone
    )
    yield known.filter(asked)
    yield known.filter(asked.any().over(pl.coalesce("thread_id", "request_id")))
    yield known
