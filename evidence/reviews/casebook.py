"""A period's findings with their entries, checked against the records. Every output shows reviews through this."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, timedelta
from functools import cached_property

import polars as pl

from oversight_health.analytics.assessment import Assessment
from oversight_health.analytics.audiences.involvement import people_in
from oversight_health.analytics.controls.coverage import EVENT_KINDS
from oversight_health.analytics.findings import BAD_APPROVAL, Finding, Identity
from oversight_health.analytics.fixes.fix_outcomes import FixOutcome, fix_outcome
from oversight_health.analytics.fixes.gauges import gauge_of
from oversight_health.analytics.periods import Period
from oversight_health.analytics.verdicts import PeriodVerdict
from oversight_health.analytics.wording import counted, day_name
from oversight_health.connectors.errors import SettingsError
from oversight_health.evidence.reviews.keeping import figures_of, review_of, sign_off_of
from oversight_health.evidence.reviews.review_entries import Action, Review, Reviewer
from oversight_health.evidence.reviews.review_states import (
    SETTLED,
    Checks,
    ReviewState,
    SignOffState,
    review_state,
    sign_off_state,
)

# A fix that held stays in the lists of periods that begin this soon after it.
_HELD_IS_NEWS = timedelta(days=62)


@dataclass(frozen=True)
class Followed:
    """A finding of some period, and where it stands."""

    finding: Finding
    period: Period
    review: ReviewState

    @property
    def key(self) -> str:
        return f"{self.finding.id}.{self.period.label}"


@dataclass(frozen=True, repr=False)
class Casebook(Checks):
    assessment: Assessment
    verdict: PeriodVerdict
    reviews: Sequence[Review]
    """Their reviewers have been through `KnownNames`."""
    today: date
    to_date: Callable[[], Assessment] | None = None
    """Gives an assessment whose months reach to now, where this one's may not. Only a fix needs it."""
    _people: dict[tuple[str, str, int], set[str]] = field(default_factory=dict, init=False)
    _outcomes: dict[Review, FixOutcome] = field(default_factory=dict, init=False)

    def state(self, finding: Finding, period: Period | None = None) -> ReviewState:
        return review_state(finding, period or self.verdict.period, self.reviews, self.today, self)

    @cached_property
    def unreviewed(self) -> int:
        """How many of the period's items have an alert or a watch that awaits review."""
        return sum(
            any(it.severity != "info" and self.state(it).needs_review for it in cause.findings)
            for cause in self.verdict.causes
        )

    @cached_property
    def sign_off(self) -> SignOffState:
        return sign_off_state(self.verdict.period, figures_of(self.verdict), self.reviews, self.naming, self.unreviewed)

    def naming(self, people: Iterable[str]) -> int:
        """How many of the period's alerts and watches are about any of these people."""
        return sum(it.severity != "info" and self._is_about(it, people) for it in self.verdict.findings)

    @cached_property
    def carried(self) -> list[Followed]:
        """What is still open or newly fixed, besides the period's own findings. Overdue first, then newest."""
        period, followed = self.verdict.period, [it.identity for it, _ in self.cited("assign", "fix")]
        seen = {finding.id for finding in self.verdict.findings}
        listed: dict[str, list[Finding]] = defaultdict(list, {it.id: [it] for it in self.verdict.findings})
        carried = []
        for finding, found_in in self._earlier():
            is_latest = finding.id not in seen
            seen.add(finding.id)
            needs_answer = finding.severity == "alert" or finding.kind == BAD_APPROVAL
            is_followed = is_latest and any(map(finding.identity.is_same_as, followed))
            # A lasting condition is carried once, as it was last seen.
            if not (is_followed or (needs_answer and (is_latest or _has_other_events(finding, listed[finding.id])))):
                continue
            state = self.state(finding, found_in)
            is_tested = state.fix and (state.state != "held" or period.first <= state.fix.at.date() + _HELD_IS_NEWS)
            if (needs_answer and state.needs_review) or (is_followed and (state.assignment or is_tested)):
                carried.append(Followed(finding, found_in, state))
                listed[finding.id].append(finding)
        return sorted(carried, key=lambda it: not it.review.is_overdue)

    def _earlier(self) -> list[tuple[Finding, Period]]:
        """Earlier months' findings, newest first, and then those that are known only from the entries citing them."""
        period = self.verdict.period
        months = [month for month in reversed(self.assessment.months) if month.period.first < period.first]
        found = [(finding, month.period) for month in months for finding in month.findings]
        known = {it.identity for it in (*self.verdict.findings, *(finding for finding, _ in found))}
        return found + [
            (finding, review.period)
            for finding, review in reversed(self.cited("assign", "fix"))
            if review.period.first <= period.last and not any(it.is_same_as(finding.identity) for it in known)
        ]

    def cited(self, *actions: Action) -> list[tuple[Finding, Review]]:
        """These entries, each with the finding as it cites it. Those about a person who is not in view are left out."""
        in_view = {it.approver for month in self.assessment.months for it in month.approvers}
        return [
            (replace(_finding(it.identity, it.title, review.period, it.record_ids), severity=it.severity), review)
            for review in self.reviews
            if (it := review.finding) and review.action in actions and (not it.approver or it.approver in in_view)
        ]

    @cached_property
    def followed(self) -> list[Followed]:
        """The period's own findings, and then those carried into it."""
        return [*(Followed(it, self.verdict.period, self.state(it)) for it in self.verdict.findings), *self.carried]

    def carried_with(self, one: Followed) -> list[Finding]:
        """The other carried findings that shared a cause with this one."""
        month = self.assessment.verdicts.get(one.period.label)
        shared = next((it.findings for it in month.causes if one.finding in it.findings), ()) if month else ()
        return [it.finding for it in self.carried if it is not one and it.finding in shared]

    def find(self, id_or_key: str | None) -> Followed | None:
        return next((it for it in self.followed if id_or_key in (it.finding.id, it.key)), None)

    def is_own(self, finding: Finding, reviewer: Reviewer) -> bool:
        return self._is_about(finding, (*reviewer.known_as, *reviewer.resembles))

    def _is_about(self, finding: Finding, people: Iterable[str]) -> bool:
        if not (people := set(people)):
            return False
        if (key := (finding.id, finding.period, len(finding.record_ids))) not in self._people:
            self._people[key] = people_in(finding, self.assessment)
        return bool(people & self._people[key])

    def worsening(self, finding: Finding, period: Period, acceptance: Review) -> str | None:
        if finding.kind in EVENT_KINDS or not acceptance.finding:
            return None
        gauge, then = gauge_of(finding.identity, self.assessment), acceptance.finding.level
        if not (then and then.total):
            at = acceptance.at.astimezone(UTC)
            # An entry without its figure accepted its period as far as that had run.
            then = gauge.level(self.assessment, finding.identity, acceptance.period, lambda time: time <= at)
        now = gauge.level(self.assessment, finding.identity, period)
        if now.is_clearly_over(then):
            return f"It has worsened since. {gauge.name}: {then} when accepted, and now {now}."
        return None

    def outcome(self, finding: Finding, fix: Review) -> FixOutcome | None:
        if fix not in self._outcomes:
            day, zone = fix.fixed_on, self.assessment.policy.timezone
            fixed_at = Period.between(day, day).end(zone) if day else fix.at.astimezone(UTC)
            self._outcomes[fix] = fix_outcome(finding.identity, fix.period, fixed_at, self._to_date)
        return self._outcomes[fix]

    @cached_property
    def _to_date(self) -> Assessment:
        return self.to_date() if self.to_date else self.assessment


@dataclass(frozen=True, repr=False)
class Pen:
    """Writes entries in one person's name, and refuses those that they may not write. `add_review` stores them."""

    casebook: Casebook
    reviewer: Reviewer
    """From `KnownNames.signing`."""
    at: datetime
    acceptance_days: int
    pseudonymised: bool

    def entry(
        self,
        finding: Finding,
        action: Action,
        note: str = "",
        *,
        period: Period | None = None,
        until: date | None = None,
        owner: str | None = None,
        due: date | None = None,
        fixed_on: date | None = None,
    ) -> Review:
        """`period` is the one in which a carried finding was found."""
        book, period = self.casebook, period or self.casebook.verdict.period
        self.refuse_own(finding)
        level, last = None, self.at.date() + timedelta(days=self.acceptance_days)
        if action == "accept" and until and until > last:
            raise SettingsError(
                f"An acceptance lasts at most {counted(self.acceptance_days, 'day')} (`acceptance_days` in the "
                f"settings). Give {day_name(last)} or an earlier day."
            )
        if action == "accept" and finding.kind not in EVENT_KINDS:
            level = gauge_of(finding.identity, book.assessment).level(book.assessment, finding.identity, period)
        terms = (self.reviewer, self.at, note, until, self.pseudonymised)
        entry = review_of(finding, period, action, *terms, owner=owner, due=due, fixed_on=fixed_on, level=level)
        is_aside = action in ("explain", "assign") and book.state(finding, period).state in SETTLED
        return entry.model_copy(update={"is_aside": is_aside})

    def follow(
        self,
        identity: Identity,
        title: str,
        note: str = "",
        *,
        owner: str | None = None,
        due: date | None = None,
        fixed_on: date | None = None,
    ) -> Review:
        """A fix of anything with an identity, or with `owner` its assignment. It need not be among the findings."""
        verdict = self.casebook.verdict
        found = (finding for finding in verdict.findings if finding.identity.is_same_as(identity))
        finding = next(found, _finding(identity, title, verdict.period, ()))
        return self.entry(finding, "assign" if owner else "fix", note, owner=owner, due=due, fixed_on=fixed_on)

    def sign_off(self, note: str = "") -> Review:
        book = self.casebook
        entry = sign_off_of(
            book.verdict.period, figures_of(book.verdict), self.reviewer, self.at, note, self.pseudonymised
        )
        return entry.model_copy(
            update={"unreviewed": book.unreviewed, "naming_signer": book.naming(self.reviewer.known_as)}
        )

    def refuse_own(self, finding: Finding) -> None:
        if not self.casebook.is_own(finding, self.reviewer):
            return
        refusal = "Nobody reviews a finding about themselves, so ask a colleague."
        if self.casebook.is_own(finding, self.reviewer.model_copy(update={"resembles": ()})):
            raise SettingsError(f"“{finding.title}” is about you or your decisions. {refusal}")
        raise SettingsError(
            f"“{finding.title}” is about someone whose name is like yours. {refusal} If you are two people, give each "
            "an entry under `aliases` in the settings."
        )


def _has_other_events(finding: Finding, listed: Iterable[Finding]) -> bool:
    repeats = (finding.record_ids.is_in(it.record_ids.implode()).all() for it in listed)
    return finding.kind in EVENT_KINDS and not any(repeats)


def _finding(identity: Identity, title: str, period: Period, record_ids: Sequence[str]) -> Finding:
    title = title or identity.kind.replace("_", " ").capitalize()
    about = identity.gate, identity.person
    cited = pl.Series(record_ids, dtype=pl.String)
    return Finding(period.label, identity.kind, "info", "", "", cited, title, *about, subject=identity.subject)
