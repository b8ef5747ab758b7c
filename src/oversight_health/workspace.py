"""Settings, read, merge, pseudonymise, assess: the only place where these are chained."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Self
from zoneinfo import ZoneInfo

import polars as pl

from oversight_health.connectors.errors import SettingsError
from oversight_health.connectors.locations import is_url, source_name
from oversight_health.connectors.merge import merge
from oversight_health.connectors.names import unify_names
from oversight_health.connectors.reading import Reading, SourceAccount
from oversight_health.connectors.remarks import notes_on, warnings_on
from oversight_health.connectors.roster import no_roster
from oversight_health.connectors.settings import Progress, Source
from oversight_health.connectors.sources import read_source
from oversight_health.settings import DEFAULT_FILE, Settings, load_settings, settings_from

SAMPLE_FILE = Path(__file__).parent / "sample_data" / "oversight.toml"


@dataclass(frozen=True)
class Snapshot:
    """Everything one read found: merged, with one spelling for each person, and pseudonymised when asked."""

    records: pl.DataFrame
    roster: pl.DataFrame
    accounts: tuple[SourceAccount, ...]
    read_at: datetime

    @property
    def notes(self) -> list[str]:
        return [note for account in self.accounts for note in notes_on(account)]

    @property
    def warnings(self) -> list[str]:
        return [warning for account in self.accounts for warning in warnings_on(account)]


@dataclass(frozen=True)
class Workspace:
    settings: Settings
    settings_file: Path
    """Where the settings are, or would be once saved."""
    is_sample: bool = False
    uses_history: bool = True

    @classmethod
    def open(
        cls,
        locations: Sequence[str] = (),
        *,
        config: Path | None = None,
        sample: bool = False,
        pseudonymise: bool = False,
    ) -> Self:
        """Load the settings. Locations given here stand in for the configured sources and the history."""
        if sample and (locations or config):
            raise SettingsError("--sample has its own sources and settings. Leave out --sample, or the others.")
        file = (SAMPLE_FILE if sample else config or DEFAULT_FILE).absolute()
        settings = load_settings(file) if config or file.exists() else settings_from({}, file)
        sources = [_configured(location, settings) for location in locations] or settings.sources
        changes = {"sources": sources, "pseudonymise": pseudonymise or settings.pseudonymise}
        return cls(settings.model_copy(update=changes), file, sample, uses_history=not (locations or sample))

    def read(self, progress: Progress = lambda _: None) -> Snapshot:
        """Read every source. If one fails, the read fails: a partial picture must not pass for a whole one."""
        return self.snapshot([read_source(source, self.settings, progress) for source in self.settings.sources])

    def snapshot(self, readings: Sequence[Reading]) -> Snapshot:
        records, accounts = merge(readings)
        records, roster = unify_names(records, no_roster(), self.settings.aliases, self.settings.bots)
        return Snapshot(records, roster, accounts, datetime.now(UTC))

    def moment(self, as_of: datetime | str | None) -> datetime:
        """`as_of` in UTC, or now. A time with no offset is in the configured zone."""
        try:
            moment = datetime.fromisoformat(as_of) if isinstance(as_of, str) else as_of or datetime.now(UTC)
            return moment.replace(tzinfo=moment.tzinfo or ZoneInfo(self.settings.timezone)).astimezone(UTC)
        except (ValueError, OverflowError):
            raise SettingsError(f'"{as_of}" is not a time. Write it as 2026-04-01 or 2026-04-01T09:00:00Z.') from None

    def refuse_to_overwrite(self, output: Path) -> None:
        inputs = [source.location for source in self.settings.sources]
        inputs += [self.settings.history, self.settings.roster or "", str(self.settings_file)]
        if any(_same_place(str(output), location.removeprefix("sqlite:///")) for location in inputs):
            raise SettingsError(f"{output} is one of the inputs, and those are never changed. Choose another --output.")


def _configured(location: str, settings: Settings) -> Source:
    """The settings' entry for a location or name, so that its mappings hold on the command line too."""
    for source in settings.sources:
        if _same_place(location, source.location) or (location == source_name(source) and not Path(location).exists()):
            return source
    return Source(location=location)


def _same_place(one: str, other: str) -> bool:
    return one == other if is_url(one) or is_url(other) else Path(one).resolve() == Path(other).resolve()
