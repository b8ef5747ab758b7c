"""Settings, gather, merge, pseudonymise, assess: the only place where these are chained."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cache, partial
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self
from zoneinfo import ZoneInfo

import polars as pl

from oversight_health.analytics.accounts import without_timers_refusals
from oversight_health.analytics.ask_when import stand_in_arguments
from oversight_health.analytics.audiences.audience import FEWEST_TEAM_DAYS
from oversight_health.analytics.periods import Period, Step
from oversight_health.connectors.action_sightings import actions_across
from oversight_health.connectors.errors import OversightError, SettingsError, SourceError
from oversight_health.connectors.gathering import Attempt, attempt, deliveries_of
from oversight_health.connectors.history.access import history_exists, open_history
from oversight_health.connectors.history.bookmarks import Bookmark
from oversight_health.connectors.identity.names import alias_suggestions, unify_names
from oversight_health.connectors.locations import is_url, safe_name
from oversight_health.connectors.reading import SourceAccount
from oversight_health.connectors.reconciling.known import Known
from oversight_health.connectors.reconciling.merge import merge
from oversight_health.connectors.record import names_in
from oversight_health.connectors.roster import no_roster, read_roster
from oversight_health.connectors.source_settings import Progress, Source
from oversight_health.evidence.privacy.pseudonyms import Pseudonyms
from oversight_health.settings import (
    DEFAULT_FILE,
    Settings,
    entry_for,
    load_settings,
    named_apart,
    saver_entry,
    settings_from,
)
from oversight_health.snapshot import Gathered, Snapshot, with_exemptions_noted, with_todays_rules

if TYPE_CHECKING:
    from oversight_health.analytics.assessment import Assessment
    from oversight_health.evidence.importing import Synced
    from oversight_health.evidence.pack.period_report import Report
    from oversight_health.evidence.reviews.casebook import Casebook, Pen
    from oversight_health.evidence.reviews.review_entries import Review, Reviewer
    from oversight_health.evidence.spot_checks.check_entries import KeptChecks


# The folder beside the settings file in which the dashboard keeps uploads.
UPLOADS = "uploads"


@dataclass(frozen=True)
class Workspace:
    settings: Settings
    settings_file: Path
    """Where the settings are, or would be once saved."""
    is_sample: bool = False
    uses_history: bool = True
    savers: tuple[tuple[Any, Source], ...] = ()
    """Checkpointer objects that the user's own code passed in, each with its entry in the settings."""
    shows_arguments: bool = True
    """Whether every action's arguments are wanted, which takes reading again the sources that hold any."""

    @classmethod
    def open(
        cls,
        locations: Sequence[str] = (),
        *,
        savers: Sequence[Any] = (),
        config: Path | None = None,
        sample: bool = False,
        pseudonymise: bool = False,
    ) -> Self:
        """Load the settings. Sources given here stand in for the configured ones and the history."""
        if sample and (locations or config):
            raise SettingsError("--sample has its own sources and settings. Leave out --sample, or the others.")
        file = (
            Path(str(files("oversight_health.sample_data") / DEFAULT_FILE.name)) if sample else config or DEFAULT_FILE
        )
        settings = load_settings(file) if config or file.exists() else settings_from({}, file)
        given = bool(locations or savers)
        sources = [entry_for(location, settings) for location in locations] if given else settings.sources
        changes = {"sources": named_apart(sources), "pseudonymise": pseudonymise or settings.pseudonymise}
        entries = named_apart(saver_entry(saver, settings) for saver in savers)
        return cls(
            settings.model_copy(update=changes),
            file.absolute(),
            is_sample=sample,
            uses_history=not (given or sample),
            savers=tuple(zip(savers, entries, strict=True)),
        )

    @property
    def has_sources(self) -> bool:
        return bool(self.settings.sources or self.savers) or self._has_history

    @property
    def _has_history(self) -> bool:
        return self.uses_history and history_exists(self.settings.history)

    @property
    def leaves_out_history(self) -> bool:
        """Whether a history file is there, but other sources were named in its place."""
        if self.uses_history or self.is_sample or is_url(self.settings.history):
            return False
        history = Path(self.settings.history)
        named = {Path(source.location).resolve() for source in self.settings.sources if not is_url(source.location)}
        return history.is_file() and history.resolve() not in named

    @property
    def pseudonyms(self) -> Pseudonyms | None:
        return Pseudonyms.from_environment() if self.settings.pseudonymise else None

    def without_actions(self) -> Self:
        """For work on approvals alone, which need not read the threads that never paused."""
        return replace(self, settings=self.settings.model_copy(update={"read_actions": False}))

    def read(self, progress: Progress = lambda _: None) -> Snapshot:
        """Read the sources and the history. If one fails, so does the read: a part must not pass for the whole."""
        gathered = self.gather(progress)
        if isinstance(gathered.error, SourceError) and gathered.history:
            raise SourceError(
                f"{gathered.error}\nIf that source is gone for good, take it out of {self.settings_file.name}: "
                "the history keeps what was synced from it."
            )
        if gathered.error:
            raise gathered.error
        if not (gathered.attempts or gathered.history):
            raise SettingsError(
                "There is nothing to read. Name a source, as in `oversight check checkpoints.sqlite`; "
                "write a settings file with `oversight init SOURCE`; or try the simulated data with --sample."
            )
        snapshot = self.snapshot(gathered)
        snapshot.require_approvals()
        return snapshot

    def gather(self, progress: Progress = lambda _: None, earlier: Sequence[Attempt] = ()) -> Gathered:
        """The history, and what each source has added to it. `earlier` attempts that still hold are not repeated."""
        settings = self.settings
        history, bookmarks = (
            open_history(settings.history, progress, actions=settings.read_actions) if self.uses_history else (None, {})
        )
        # Text that the history does not keep can only come from reading the source.
        if history and self.shows_arguments and settings.read_actions:
            acting = {it.stream for it in history.imports if it.action_rows}
            bookmarks = {stream: it for stream, it in bookmarks.items() if stream not in acting}
        attempts = self._attempts(history, bookmarks if settings.history_keeps_text else {}, progress, earlier)
        if self.savers:
            from oversight_health.connectors.langgraph.saver import read_saver

            now = datetime.now(UTC)
            attempts += [Attempt(source, now, read_saver(saver, source, settings)) for saver, source in self.savers]
        return Gathered(tuple(attempts), history)

    def _attempts(
        self, history: Known | None, bookmarks: dict[str, Bookmark], progress: Progress, earlier: Sequence[Attempt]
    ) -> list[Attempt]:
        settings, uploads = self.settings, self.settings_file.parent / UPLOADS
        done = [it for it in earlier if it.still_holds(settings, history)]
        return [
            next((it for it in done if it.source == source), None)
            or attempt(source, settings, progress, history, bookmarks, uploads)
            for source in settings.sources
        ]

    def snapshot(self, gathered: Gathered) -> Snapshot:
        """The records of the history and of the sources that could be read."""
        settings = self.settings
        deliveries = deliveries_of(with_exemptions_noted(gathered.attempts, settings), settings)
        merged = merge(deliveries, gathered.history, settings.aliases, keeps_text=settings.history_keeps_text)
        roster = merged.erased.roster(read_roster(settings.roster, settings)) if settings.roster else no_roster()
        # Both are unified and disguised together, so that a person is spelled one way in each.
        versions, accounts = pl.concat([merged.records, merged.earlier]), merged.accounts
        names = pl.concat([names_in(versions), roster["approver"]]).drop_nulls().unique()
        if accounts and (suggestions := alias_suggestions(names, settings.aliases)):
            accounts = (replace(accounts[0], warnings=(*accounts[0].warnings, *suggestions)), *accounts[1:])
        versions, roster = unify_names(versions, roster, settings.aliases, settings.bots)
        records, earlier = versions.head(merged.records.height), versions.slice(merged.records.height)
        actions = actions_across(with_todays_rules(merged.actions, settings), records)
        disguise = None
        if pseudonyms := self.pseudonyms:
            # Pseudonyms hide the reasons and names that give a timer away.
            records = without_timers_refusals(records, settings.timezone)
            # A second file of one name is given that name with a number, which nobody chose.
            chosen = [it.name for it in settings.sources if it.name and not it.name.startswith(safe_name(it.location))]
            disguise = pseudonyms.disguise_for(versions, roster, settings.aliases, chosen, settings.sources)
            records = disguise.records(records.with_columns(stand_in=stand_in_arguments(settings.ask_rules, records)))
            records = records.with_columns(parameters="stand_in").drop("stand_in")
            earlier, roster = disguise.records(earlier), disguise.roster(roster)
            accounts, actions = tuple(map(disguise.account, accounts)), disguise.actions(actions)
        read = (merged.imports, merged.times, datetime.now(UTC))
        return Snapshot(records, roster, accounts, earlier, *read, disguise, settings.aliases, actions, merged.erased)

    def sync(
        self, history: str, progress: Progress = lambda _: None, *, full: bool = False, earlier: Sequence[Attempt] = ()
    ) -> tuple["Synced", list[SourceAccount]]:
        """Add every source to a history, or none. Gives what that did, and the accounts of what was read."""
        from oversight_health.evidence.importing import HistoryMovedOnError, refuse_as_history, sync_records

        settings = self.settings
        if not settings.sources:
            raise SettingsError(
                "There is nothing to sync. Name a source, or write a settings file with `oversight init`."
            )
        refuse_as_history(history, settings.sources)
        known, bookmarks = open_history(history, progress, rows=False)
        attempts = self._attempts(known, {} if full else bookmarks, progress, earlier)
        if isinstance(error := Gathered(tuple(attempts)).error, SourceError):
            others = " Until it is put right, sync the other sources by name." if len(attempts) > 1 else ""
            raise SourceError(f"{error}\nNothing was synced, and the history is as it was.{others}")
        if error:
            raise error
        try:
            synced = sync_records(
                history, with_exemptions_noted(attempts, settings), settings, settings.history_keeps_text, progress
            )
        except HistoryMovedOnError:
            return self.sync(history, progress, full=True)
        return synced, [it.reading.account for it in attempts if it.reading]

    def assess(
        self,
        snapshot: Snapshot,
        period: str | None = None,
        by: Step | None = None,
        as_of: datetime | str | None = None,
        *,
        to_now: bool = False,
    ) -> "Assessment":
        """As much of the assessment as the settings let anyone see. `to_now` adds the window that alerts judge."""
        from oversight_health.analytics.audiences.excerpt import seen_by

        return seen_by(self.assess_whole(snapshot, period, by, as_of, to_now=to_now), self.settings.audience)

    def assess_whole(
        self,
        snapshot: Snapshot,
        period: str | None = None,
        by: Step | None = None,
        as_of: datetime | str | None = None,
        *,
        to_now: bool = False,
    ) -> "Assessment":
        """The assessment with every person's figures. Display it only through `seen_by`."""
        # Imported here so that `oversight records` does not wait for SciPy.
        from oversight_health.analytics.assessment import judge, measure

        policy, moment = self.settings.policy, self.moment(as_of) if as_of else snapshot.read_at
        if snapshot.disguise:
            policy = snapshot.disguise.policy(policy).without_texts_in_rules()
        checks = self.spot_checks(snapshot, as_of).frames()
        measures = measure(
            snapshot.records,
            policy,
            snapshot.roster,
            snapshot.accounts,
            moment,
            period,
            by,
            snapshot.earlier,
            checks,
            snapshot.actions,
            self.window(moment) if to_now else None,
        )
        return judge(measures, policy)

    def window(self, moment: datetime) -> Period:
        """The days up to a moment that stand for the present, in alerts, the dashboard and the terminal alike."""
        settings = self.settings
        today = moment.astimezone(ZoneInfo(settings.timezone)).date()
        days = max(settings.alerts.window_days, FEWEST_TEAM_DAYS if settings.audience.minimum_group else 1)
        return Period.between(today - timedelta(days=days - 1), today)

    def report(
        self,
        snapshot: Snapshot,
        period: str | None = None,
        as_of: datetime | str | None = None,
        reviews: Sequence["Review"] | None = None,
    ) -> "Report":
        """The evidence for one period. Unless `reviews` are given, it has the history's up to `as_of`."""
        from oversight_health.evidence.pack.period_report import report_on

        assessment = self.assess(snapshot, period, as_of=as_of)
        book = self.casebook(snapshot, assessment)
        stored = [review for review in book.reviews if not as_of or review.at <= assessment.as_of]
        book = replace(book, reviews=stored if reviews is None else list(reviews))
        flags = {"simulated": self.is_sample, "pseudonymised": snapshot.disguise is not None}
        checks = self.spot_checks(snapshot, as_of)
        return report_on(book, snapshot.records, snapshot.earlier, checks, self.settings.report, **flags)

    def casebook(self, snapshot: Snapshot, assessment: "Assessment") -> "Casebook":
        """The reviews of an assessment's first period, checked against the records."""
        from oversight_health.evidence.privacy.private_reviews import casebook_for

        to_date = cache(partial(self.assess, snapshot, None, "month", assessment.as_of))
        today = assessment.measures.scope.today
        return casebook_for(assessment, assessment.periods[0], self.reviews(snapshot), today, to_date)

    def pen(self, snapshot: Snapshot, book: "Casebook", reviewer: "Reviewer") -> "Pen":
        """Makes the entries that this reviewer may write now: reviews, owners, fixes and sign-offs."""
        from oversight_health.evidence.reviews.casebook import Pen

        settings, now = self.settings, datetime.now(ZoneInfo(self.settings.timezone))
        return Pen(book, snapshot.known_names.signing(reviewer), now, settings.acceptance_days, settings.pseudonymise)

    def spot_checks(self, snapshot: Snapshot, as_of: datetime | str | None = None) -> "KeptChecks":
        """The history's draws and second reviews up to `as_of`, as this view may see them."""
        from oversight_health.evidence.spot_checks.check_entries import KeptChecks, in_view, load_checks, sample_checks

        try:
            kept = sample_checks(self.settings_file) if self.is_sample else load_checks(self.settings.history)
        except OversightError:
            # Naming a source is the way to go on while the history is out of reach.
            if self.uses_history:
                raise
            kept = KeptChecks()
        kept = kept.until(self.moment(as_of)) if as_of else kept
        pseudonyms = snapshot.disguise.pseudonyms if snapshot.disguise else None
        return in_view(kept, snapshot.known_names, pseudonyms) if kept.draws else kept

    def reviews(self, snapshot: Snapshot) -> list["Review"]:
        """The history's reviews, as this view may see them. The sample data has none of its own."""
        from oversight_health.evidence.privacy.private_reviews import without_people

        reviews, settings = self._stored_reviews(snapshot), self.settings
        if not (reviews and (minimum := settings.audience.minimum_group)):
            return reviews
        return list(without_people(reviews, snapshot.records, snapshot.roster, settings, snapshot.read_at, minimum))

    def _stored_reviews(self, snapshot: Snapshot) -> list["Review"]:
        from oversight_health.evidence.privacy.private_reviews import pseudonymise_reviews
        from oversight_health.evidence.reviews.keeping import load_reviews

        stored = [] if self.is_sample else load_reviews(self.settings.history)
        reviews = [snapshot.known_names.read(it).lasting_at_most(self.settings.acceptance_days) for it in stored]
        if not (disguise := snapshot.disguise):
            return reviews
        pseudonyms, records = disguise.pseudonyms, snapshot.records
        named = pl.concat([records["gate"], records["source"], snapshot.actions["tool"]]).drop_nulls().unique()
        label = disguise.relabelling([*named, *disguise.policy(self.settings.policy).gates])
        return [
            review.model_copy(update={"note": disguise.names.blanked(review.note)})
            for review in pseudonymise_reviews(reviews, pseudonyms.person, pseudonyms.identifier, label)
        ]

    def moment(self, as_of: datetime | str | None) -> datetime:
        """`as_of` in UTC, or now. A time with no offset is in the configured zone."""
        try:
            moment = datetime.fromisoformat(as_of) if isinstance(as_of, str) else as_of or datetime.now(UTC)
            if not 1900 <= moment.year < 3000:
                raise ValueError(as_of)
        except ValueError:
            raise SettingsError(f'"{as_of}" is not a time. Write it as 2026-04-01 or 2026-04-01T09:00:00Z.') from None
        return moment.replace(tzinfo=moment.tzinfo or ZoneInfo(self.settings.timezone)).astimezone(UTC)

    def refuse_to_overwrite(self, output: Path) -> None:
        inputs = [source.location for source in self.settings.sources]
        inputs += [self.settings.history, self.settings.roster or "", str(self.settings_file)]
        target = output.resolve()
        for location in (location.removeprefix("sqlite:///") for location in inputs if location):
            place = Path(location).resolve()
            if target == place or (target.exists() and (target.is_relative_to(place) or target.match(str(place)))):
                raise SettingsError(f"{output} is one of the inputs, which are never changed. Choose another --output.")
