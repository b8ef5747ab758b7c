"""Reviews as they are shown under pseudonyms, or where teams stand in for people. Older entries can hold names."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import cached_property
from typing import TYPE_CHECKING

import polars as pl

from oversight_health.analytics.accounts import without_timers_refusals
from oversight_health.analytics.assessment import Assessment
from oversight_health.analytics.audiences.excerpt import Excerpt
from oversight_health.analytics.audiences.groups import Groups
from oversight_health.analytics.controls.coverage import CONTROL_KINDS, CONTROLS
from oversight_health.analytics.findings import Finding
from oversight_health.analytics.fixes.fix_outcomes import FixOutcome
from oversight_health.analytics.fixes.levels import Level
from oversight_health.analytics.periods import Period
from oversight_health.analytics.policy import Policy
from oversight_health.analytics.scope import NO_GATE, Scope
from oversight_health.analytics.verdicts import PeriodVerdict
from oversight_health.connectors.record import IS_DECISION, RECORD_TIME
from oversight_health.evidence.privacy.name_words import NameWords
from oversight_health.evidence.reviews.casebook import Casebook
from oversight_health.evidence.reviews.review_entries import Review, Reviewer, cited_fields

if TYPE_CHECKING:
    from oversight_health.analytics.verdicts import PeriodVerdict

_KEPT = "action at period until asked_until owner due fixed_on is_aside unreviewed pseudonymised"
_RATES = dict.fromkeys(["approval_rate", "median_wait_seconds", "top_approver_share"])


def without_people(
    reviews: Iterable[Review], records: pl.DataFrame, roster: pl.DataFrame, policy: Policy, now: datetime, minimum: int
) -> Iterator[Review]:
    """Without entries about a person, names in notes, or signed figures that are now withheld. Who reviewed stays."""
    # Counting people takes none of the timing that `prepare` works out.
    dated = without_timers_refusals(records, policy.timezone).select(
        "approver",
        pl.col("gate").fill_null(NO_GATE),
        day=RECORD_TIME.dt.convert_time_zone(policy.timezone).dt.date(),
        decision=IS_DECISION,
    )
    groups = Groups(Scope(dated, roster, policy, (), (), now), minimum)
    staff = pl.concat([dated.filter("decision")["approver"], roster["approver"]]).drop_nulls().unique()
    names = NameWords.of(staff, ())
    for review in reviews:
        if review.finding and review.finding.approver:
            continue
        figures = review.figures
        if figures and not groups.shows(review.period, None):
            figures = figures.model_copy(update=_RATES)
        yield Review(
            **{name: getattr(review, name) for name in _KEPT.split()},
            # To say that an entry is about its own writer would be to name whom the finding is about.
            reviewer=review.reviewer.as_stored,
            finding=review.finding and review.finding.model_copy(update={"level": None}),
            figures=figures,
            note=names.blanked(review.note),
        )


def casebook_for(
    assessment: Assessment,
    verdict: PeriodVerdict,
    reviews: Sequence[Review],
    today: date,
    to_date: Callable[[], Assessment] | None = None,
) -> Casebook:
    kind = _TeamsCasebook if isinstance(assessment, Excerpt) and assessment.whole else Casebook
    return kind(assessment, verdict, reviews, today, to_date)


@dataclass(frozen=True)
class _OutcomeAlone(FixOutcome):
    @property
    def sentence(self) -> str:
        return super().sentence.partition(f" {self.figure}: ")[0]


class _TeamsCasebook(Casebook):
    """Checks entries against all the records, and gives results without figures: a fix can be dated to any day."""

    @cached_property
    def _whole(self) -> Casebook:
        whole, to_date = _whole_of(self.assessment), self.to_date
        later = to_date and (lambda: _whole_of(to_date()))
        return Casebook(whole, whole.verdicts[self.verdict.label], self.reviews, self.today, later)

    def is_own(self, finding: Finding, reviewer: Reviewer) -> bool:
        verdict = self._whole.assessment.verdicts.get(finding.period, self._whole.verdict)
        alike = (it for it in verdict.findings if it.id == finding.id and it.kind not in CONTROL_KINDS)
        return self._whole.is_own(next(alike, finding), reviewer)

    def naming(self, people: Iterable[str]) -> int:
        return 0

    def worsening(self, finding: Finding, period: Period, acceptance: Review) -> str | None:
        return self._whole.worsening(finding, period, acceptance) and "It has worsened since."

    def outcome(self, finding: Finding, fix: Review) -> FixOutcome | None:
        # An unnamed approver's failure is mended when nobody repeats it at that gate.
        found = self._whole.outcome(replace(finding, subject=None) if finding.kind in CONTROLS else finding, fix)
        return found and _OutcomeAlone(found.result, found.why, found.figure, Level(0, 0), Level(0, 0))


def _whole_of(shown: Assessment) -> Assessment:
    """What an excerpt was taken from, with each failed control's findings under one identity for each gate."""
    whole = (isinstance(shown, Excerpt) and shown.whole) or shown

    def unnamed(verdict: PeriodVerdict) -> PeriodVerdict:
        found = (replace(it, approver=None, subject=None) if it.kind in CONTROLS else it for it in verdict.findings)
        return replace(verdict, findings=tuple(found))

    return replace(whole, verdicts={label: unnamed(verdict) for label, verdict in whole.verdicts.items()})


def pseudonymise_reviews(
    reviews: Iterable[Review],
    person: Callable[[str], str],
    record_id: Callable[[str], str],
    label: Callable[[str], str] = str,
) -> list[Review]:
    """The entries for a pseudonymised view: keyed as its findings are, without notes written in sight of names.

    `label` gives the name that a gate or source has in this view. That depends on who is in the records, so it
    applies also to entries that were written under pseudonyms.
    """
    hidden = []
    for review in reviews:
        changes: dict[str, object] = {
            "reviewer": review.reviewer.model_copy(update={"name": person(review.reviewer.name)}),
            "owner": review.owner and person(review.owner),
        }
        if not review.pseudonymised:
            changes |= {"note": "", "pseudonymised": True}
        if cited := review.finding:
            identity, record_ids = cited.identity.relabelled(label), cited.record_ids
            if not review.pseudonymised:
                identity = replace(identity, person=identity.person and person(identity.person))
                record_ids = tuple(map(record_id, record_ids))
            changes["finding"] = cited.model_copy(update=cited_fields(identity, record_ids))
        hidden.append(review.model_copy(update=changes))
    return hidden
