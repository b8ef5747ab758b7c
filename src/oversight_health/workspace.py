"""Settings, read, merge, pseudonymise, assess: the only place where these are chained."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.resources import files
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self
from zoneinfo import ZoneInfo

import polars as pl

from oversight_health.analytics.periods import Step
from oversight_health.connectors.errors import SettingsError, SourceError
from oversight_health.connectors.history.presence import history_exists
from oversight_health.connectors.locations import is_url, source_name
from oversight_health.connectors.merge import merge
from oversight_health.connectors.names import unify_names
from oversight_health.connectors.reading import Reading, SourceAccount
from oversight_health.connectors.remarks import notes_on, warnings_on
from oversight_health.connectors.roster import no_roster, read_roster
from oversight_health.connectors.settings import Progress, Source
from oversight_health.connectors.sources import read_source
from oversight_health.evidence.pseudonyms import Disguise, Pseudonyms
from oversight_health.settings import DEFAULT_FILE, Settings, load_settings, settings_from

if TYPE_CHECKING:
    from oversight_health.analytics.assessment import Assessment
    from oversight_health.evidence.report.report import Report
    from oversight_health.evidence.review_entries import Review


@dataclass(frozen=True)
class Snapshot:
    """Everything one read found: merged, with one spelling for each person, and pseudonymised when asked."""

    records: pl.DataFrame
    roster: pl.DataFrame
    accounts: tuple[SourceAccount, ...]
    read_at: datetime
    disguise: Disguise | None = None

    @property
    def notes(self) -> list[str]:
        return [note for account in self.accounts for note in notes_on(account)]

    @property
    def warnings(self) -> list[str]:
        return [warning for account in self.accounts for warning in warnings_on(account)]

    def require_approvals(self) -> None:
        """Refuse what is probably the wrong source. An empty table with the right headings is a quiet month."""
        if self.records.is_empty() and not any(account.kind == "table" for account in self.accounts):
            names = ", ".join(account.name for account in self.accounts)
            raise SourceError(
                "\n".join(self.warnings) or f"{names} holds no approval. Check that it is the right source."
            )


@dataclass(frozen=True)
class Workspace:
    settings: Settings
    settings_file: Path
    """Where the settings are, or would be once saved."""
    is_sample: bool = False
    uses_history: bool = True
    savers: tuple[tuple[Any, Source], ...] = ()
    """Checkpointer objects that the user's own code passed in, each with its entry in the settings."""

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
        sources = [_configured(location, settings) for location in locations] if given else settings.sources
        changes = {"sources": named_apart(sources), "pseudonymise": pseudonymise or settings.pseudonymise}
        entries = named_apart(_saver_entry(saver, settings) for saver in savers)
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

    def read(self, progress: Progress = lambda _: None) -> Snapshot:
        """Read the sources and the history. If one fails, so does the read: a part must not pass for the whole."""
        try:
            live = self.read_sources(progress)
        except SourceError as error:
            if not self._has_history:
                raise
            raise SourceError(
                f"{error}\nIf that source is gone for good, take it out of {self.settings_file.name}: "
                "the history keeps what was synced from it."
            ) from None
        readings = [*live, *self.read_history(progress)]
        if not readings:
            raise SettingsError(
                "There is nothing to read. Name a source, as in `oversight check checkpoints.sqlite`; "
                "write a settings file with `oversight init SOURCE`; or try the simulated data with --sample."
            )
        snapshot = self.snapshot(readings)
        snapshot.require_approvals()
        return snapshot

    def read_sources(self, progress: Progress = lambda _: None) -> list[Reading]:
        readings = [read_source(source, self.settings, progress) for source in self.settings.sources]
        if self.savers:
            from oversight_health.connectors.langgraph.saver import read_saver

            readings += [read_saver(saver, source, self.settings) for saver, source in self.savers]
        return readings

    def read_history(self, progress: Progress = lambda _: None) -> list[Reading]:
        """The history's reading, when there is one to use."""
        history = Source(location=self.settings.history)
        return [read_source(history, self.settings, progress)] if self._has_history else []

    def snapshot(self, readings: Sequence[Reading]) -> Snapshot:
        settings = self.settings
        records, accounts = merge(readings)
        roster = read_roster(settings.roster, settings) if settings.roster else no_roster()
        records, roster = unify_names(records, roster, settings.aliases, settings.bots)
        if not (pseudonyms := self.pseudonyms):
            return Snapshot(records, roster, accounts, datetime.now(UTC))
        disguise = pseudonyms.disguise_for(records, roster, settings.aliases)
        hidden = disguise.records(records), disguise.roster(roster), tuple(map(disguise.account, accounts))
        return Snapshot(*hidden, datetime.now(UTC), disguise)

    def assess(
        self, snapshot: Snapshot, period: str | None = None, by: Step | None = None, as_of: datetime | str | None = None
    ) -> "Assessment":
        # Imported here so that `oversight records` does not wait for SciPy.
        from oversight_health.analytics.assessment import judge, measure

        policy, moment = self.settings.policy, self.moment(as_of) if as_of else snapshot.read_at
        if snapshot.disguise:
            policy = snapshot.disguise.policy(policy)
        return judge(measure(snapshot.records, policy, snapshot.roster, snapshot.accounts, moment, period, by), policy)

    def report(self, snapshot: Snapshot, period: str | None = None, as_of: datetime | str | None = None) -> "Report":
        """The evidence for one period. With `as_of`, reviews written after that moment are left out too."""
        from oversight_health.evidence.report.report import report_on

        assessment = self.assess(snapshot, period, as_of=as_of)
        reviews = [review for review in self.reviews(snapshot) if not as_of or review.at <= assessment.as_of]
        flags = {"simulated": self.is_sample, "pseudonymised": snapshot.disguise is not None}
        return report_on(assessment, snapshot.records, reviews, self.settings.report, **flags)

    def reviews(self, snapshot: Snapshot) -> list["Review"]:
        """The history's reviews, as this view may see them. The sample data has none of its own."""
        from oversight_health.evidence.reviews import load_reviews, pseudonymise_reviews

        reviews = [] if self.is_sample else load_reviews(self.settings.history)
        if not (disguise := snapshot.disguise):
            return reviews
        pseudonyms = disguise.pseudonyms
        return [
            review.model_copy(update={"note": disguise.names.blanked(review.note)})
            for review in pseudonymise_reviews(reviews, pseudonyms.person, pseudonyms.identifier, disguise.label)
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


def _configured(location: str, settings: Settings) -> Source:
    """The settings' entry for a location or name, so that its mappings hold on the command line too."""
    for source in settings.sources:
        if is_url(location) or is_url(source.location):
            same = location == source.location
        else:
            same = Path(location).resolve() == Path(source.location).resolve()
        if same or (location == source.name and not Path(location).exists()):
            return source
    return Source(location=location)


def _saver_entry(saver: object, settings: Settings) -> Source:
    """The settings' entry with `location = "saver"`, named after the saver's class unless it has a name."""
    entry = next((entry for entry in settings.sources if Path(entry.location).name == "saver"), Source(location=""))
    return entry.model_copy(update={"name": entry.name or type(saver).__name__})


def named_apart(sources: Iterable[Source]) -> list[Source]:
    """Two files called approvals.csv must not share one name in the findings."""
    named: dict[str, Source] = {}
    for source in sources:
        name = unused_name(source_name(source), named)
        named[name] = source if name == source_name(source) else source.model_copy(update={"name": name})
    return list(named.values())


def unused_name(stem: str, taken: Container[str], ending: str = "") -> str:
    """The stem and ending, with " (2)", " (3)" and so on between them if that is `taken`."""
    names = (f"{stem}{f' ({number})' * (number > 1)}{ending}" for number in count(1))
    return next(name for name in names if name not in taken)
