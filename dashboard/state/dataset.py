"""What was read and assessed, kept so that changing page, month or filter repeats neither."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property, lru_cache
from pathlib import Path
from threading import Lock
from typing import Self

from oversight_health.analytics.assessment import Assessment, judge
from oversight_health.analytics.audiences.audience import Audience
from oversight_health.analytics.audiences.excerpt import account_without_words, seen_by
from oversight_health.analytics.audiences.omitting import only
from oversight_health.analytics.periods import Period, Step
from oversight_health.analytics.policy import Policy
from oversight_health.connectors.errors import OversightError
from oversight_health.connectors.gathering import Attempt, open_history
from oversight_health.connectors.reconciling.imports import Import
from oversight_health.connectors.reconciling.known import Known
from oversight_health.connectors.source_settings import Progress
from oversight_health.evidence.corrections import Change, list_changes
from oversight_health.workspace import Gathered, Snapshot, Workspace
from oversight_health.workspace_edits.drafts import with_settings

# Each assessment holds its own copy of the records.
_OTHER_ASSESSMENTS_KEPT = 3


@dataclass(frozen=True, repr=False)
class Launch:
    """What the command was asked to serve."""

    locations: tuple[str, ...] = ()
    config: Path | None = None
    sample: bool = False
    pseudonymise: bool = False
    as_of: str | None = None
    user_header: str | None = None
    """In shared mode, the header in which the sign-in proxy names the visitor."""

    def own_workspace(self) -> Workspace:
        """The user's sources and settings, even when there are none yet."""
        return Workspace.open(self.locations, config=self.config, pseudonymise=self.pseudonymise)

    def workspace(self) -> Workspace:
        if self.sample:
            return Workspace.open(self.locations, config=self.config, sample=True, pseudonymise=self.pseudonymise)
        own = self.own_workspace()
        if own.has_sources:
            return own
        sample = Workspace.open(sample=True, pseudonymise=own.settings.pseudonymise)
        return with_settings(sample, access=own.settings.access)


class Dataset:
    """A workspace's records and assessments. If any source fails there are none: a part must not pass for the whole."""

    def __init__(
        self, workspace: Workspace, as_of: str | None, earlier: Self | None = None, progress: Progress = lambda _: None
    ) -> None:
        """Read the workspace. What `earlier` read in the same way is not read again."""
        self.workspace, self.as_of, self.audience = workspace, as_of, workspace.settings.audience
        done = earlier.attempts if earlier and _reads_alike(earlier.workspace, workspace) else ()
        self.gathered = Gathered(())
        self._snapshot: Snapshot | None = None
        self._lock = Lock()
        self._assessed = lru_cache(_OTHER_ASSESSMENTS_KEPT)(self._assess)
        self._wholes = lru_cache(_OTHER_ASSESSMENTS_KEPT)(self._assess_whole)
        self._portions: dict[Audience, Dataset] = {}
        try:
            self.gathered = workspace.gather(progress, done)
            self.error = self.gathered.error
            if not self.error:
                self._snapshot = workspace.snapshot(self.gathered)
        except OversightError as error:
            self.error = error.with_traceback(None)
        self.attempts: tuple[Attempt, ...] = self.gathered.attempts
        self.read_at: datetime = min((attempt.at for attempt in self.attempts), default=datetime.now(UTC))

    @property
    def snapshot(self) -> Snapshot:
        if self._snapshot is None:
            raise OversightError(str(self.error))
        return self._snapshot

    @property
    def record_count(self) -> int:
        return self.snapshot.records.height

    def seen_by(self, audience: Audience) -> "Dataset":
        """As much as an audience may see. Everyone with the same role and teams shares one."""
        if audience == self.audience:
            return self
        return self._portions.get(audience) or self._portions.setdefault(audience, _Portion(self, audience))

    @cached_property
    def history(self) -> Known | None:
        """The history, even where sources were named in its place."""
        if self.workspace.uses_history:
            return self.gathered.history
        return open_history(self.workspace.settings.history, lambda _: None)[0]

    @cached_property
    def to_import(self) -> tuple[Import, ...]:
        """What adding each source to the history would do."""
        if self.history is self.gathered.history:
            return self.snapshot.imports
        return self.workspace.snapshot(replace(self.gathered, history=self.history)).imports

    @cached_property
    def changes(self) -> list[Change]:
        settings = self.workspace.settings
        return list_changes(self.history, settings.aliases, settings.pseudonymise) if self.history else []

    @cached_property
    def monthly(self) -> Assessment:
        """Every month at once."""
        return seen_by(self._all_months, self.audience)

    def monthly_under(self, policy: Policy) -> Assessment:
        """Every month, judged against other thresholds."""
        return seen_by(judge(self._all_months.measures, policy), self.audience)

    @cached_property
    def _all_months(self) -> Assessment:
        assessment = self._assess_whole(None, "month")
        # These are measured on first use, which with many records would hold up the first visit to their pages.
        controls = assessment.measures.controls
        _ = assessment.workload.people, assessment.measures.workload.fatigue, controls.checks, controls.channels
        return assessment

    @property
    def weekly(self) -> Assessment:
        with self._lock:
            return self._assessed(None, "week")

    def covering(self, label: str) -> Assessment:
        """An assessment that holds this period's verdict."""
        if label in self.monthly.verdicts:
            return self.monthly
        with self._lock:
            return self._assessed(label, None)

    def _assess(self, period: str | None, by: Step | None) -> Assessment:
        return seen_by(self._wholes(period, by), self.audience)

    def _assess_whole(self, period: str | None, by: Step | None) -> Assessment:
        return self.workspace.assess_whole(self.snapshot, period, by, self.as_of)

    @cached_property
    def periods(self) -> dict[str, str]:
        """The periods to offer: titles by label, newest first."""
        months = [verdict.period for verdict in reversed(self.monthly.months)]
        quarters = [Period.quarter(month.first) for month in months]
        return {period.label: period.title for period in (*months, *quarters)} | {"all": "All time"}

    @cached_property
    def names(self) -> dict[str, list[str]]:
        """What each filter can be set to."""
        measures = self.monthly.measures
        records, roster = measures.scope.records, measures.scope.roster
        if not self.audience.sees_people:
            records = records.clear()
        columns = (records["source"], measures.readiness.first_seen["gate"], roster["team"], records["approver"])
        return {column.name: sorted(column.unique().drop_nulls(), key=str.casefold) for column in columns}


class _Portion(Dataset):
    """A viewer's or manager's share. It has no sources, history or records but those of its own assessments."""

    def __init__(self, whole: Dataset, audience: Audience) -> None:
        self.workspace, self.as_of, self.audience, self.read_at = whole.workspace, whole.as_of, audience, whole.read_at
        self.gathered, self.attempts, self.history = Gathered(()), (), None
        # The error itself can quote a record.
        self.error = whole.error and OversightError("The records cannot be read just now. Tell a reviewer.")
        self._whole, self._lock, self._wholes = whole, whole._lock, whole._wholes
        self._assessed = lru_cache(_OTHER_ASSESSMENTS_KEPT)(self._assess)
        self._snapshot = None
        if snapshot := whole._snapshot:
            self._snapshot = only(snapshot, "read_at", accounts=tuple(map(account_without_words, snapshot.accounts)))

    @property
    def record_count(self) -> int:
        if self.error:
            raise self.error
        return self._whole.record_count

    @cached_property
    def _all_months(self) -> Assessment:
        return self._whole._all_months


def _reads_alike(one: Workspace, other: Workspace) -> bool:
    return all(
        getattr(one.settings, key) == getattr(other.settings, key) for key in ("timezone", "date_order", "limits")
    )


class Served:
    """What every visitor sees until they change something. Nothing a visitor only tries or uploads is put here."""

    def __init__(self, launch: Launch, progress: Progress = lambda _: None) -> None:
        self.launch = launch
        self.dataset = Dataset(launch.workspace(), launch.as_of, None, progress)

    @cached_property
    def _spare_sample(self) -> Dataset:
        return Dataset(Workspace.open(sample=True, pseudonymise=self.launch.pseudonymise), self.launch.as_of)

    @property
    def sample(self) -> Dataset:
        """The sample data, even once the owner has put their own in its place."""
        dataset = self.dataset
        return dataset if dataset.workspace.is_sample else self._spare_sample

    def reopen(self, earlier: Dataset, locations: tuple[str, ...] | None = None) -> None:
        """Load the settings again. With `locations`, serve those (or the settings' own) in place of the sample."""
        launch = self.launch if locations is None else replace(self.launch, sample=False, locations=locations)
        self.launch, self.dataset = launch, Dataset(launch.workspace(), launch.as_of, earlier)
