"""What was read and assessed, kept so that changing page, month or filter repeats neither."""

from collections import deque
from collections.abc import Container, Hashable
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
from oversight_health.analytics.present import Present
from oversight_health.analytics.presentation.present_tables import window_words
from oversight_health.connectors.errors import OversightError
from oversight_health.connectors.gathering import Attempt, stamp_of
from oversight_health.connectors.history.access import open_history
from oversight_health.connectors.reconciling.imports import Import
from oversight_health.connectors.reconciling.known import Known
from oversight_health.connectors.source_settings import Progress
from oversight_health.evidence.corrections import Change, list_changes
from oversight_health.snapshot import Gathered, Snapshot
from oversight_health.watching import silence
from oversight_health.workspace import Workspace
from oversight_health.workspace_edits.drafts import with_settings

# Each assessment holds its own copy of the records.
_OTHER_ASSESSMENTS_KEPT = 3
# Older readings stay in memory for the tabs that still show them, up to this many, and this many records in all.
_MOST_HELD, _MOST_RECORDS_HELD = 20, 2_000_000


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
    look_every: float = 0
    """The seconds between looks for new records. With 0, there are none."""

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
        self,
        workspace: Workspace,
        as_of: str | None,
        earlier: Self | None = None,
        progress: Progress = lambda _: None,
        changed: Container[str] = (),
    ) -> None:
        """Read the workspace. What `earlier` read in the same way is not read again, unless its location `changed`."""
        self.workspace, self.as_of, self.audience = workspace, as_of, workspace.settings.audience
        done = earlier.attempts if earlier and _reads_alike(earlier.workspace, workspace) else ()
        done = tuple(attempt for attempt in done if attempt.source.location not in changed)
        kept = {it.source.location: earlier.stamps.get(it.source.location) for it in done if earlier and it.reading}
        # A stamp changes when its source does. It is taken before the read, so that what is written meanwhile is new.
        self.stamps: dict[str, Hashable | None] = {
            it: kept[it] if it in kept else stamp_of(it) for it in _places(workspace)
        }
        self.lineage = object()
        """Shared by readings with the same settings and erasures. A tab may go on showing an older one of them."""
        self.edition = object()
        """Shared by readings of one lineage that hold the same records."""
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

    @property
    def moment(self) -> datetime:
        """Now, or what stands in for it."""
        return self.workspace.moment(self.as_of)

    @cached_property
    def silent(self) -> list[str]:
        """The names of the sources that have no recent record."""
        return [it.concern.subject or "" for it in silence(self.workspace, self.snapshot, self.moment)]

    @cached_property
    def present(self) -> Present:
        return Present.of(self.monthly)

    def changed(self, *, or_cannot_tell: bool) -> set[str]:
        """The locations of the sources, roster and history that are not as they were when this was read."""
        now = {place: stamp_of(place) for place in self.stamps}
        return {place for place, it in now.items() if (or_cannot_tell if it is None else it != self.stamps[place])}

    def has_records_of(self, other: "Dataset") -> bool:
        """Whether the two hold the same records, roster, actions and warnings."""
        ours, theirs = self._snapshot, other._snapshot
        if not (ours and theirs and ours.warnings == theirs.warnings):
            return False
        return all(getattr(ours, name).equals(getattr(theirs, name)) for name in ("records", "roster", "actions"))

    @property
    def erasures(self) -> int:
        return len(self.gathered.history.erased.erasures) if self.gathered.history else 0

    def rules_out(self, earlier: "Dataset") -> bool:
        """Whether an erasure or a setting now forbids showing `earlier`, even if nothing can be shown in its place."""
        now, then = self.workspace.settings, earlier.workspace.settings
        keys = ("access", "audience", "pseudonymise")
        return self.erasures > earlier.erasures or any(getattr(now, key) != getattr(then, key) for key in keys)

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
        anonymous = settings.pseudonymise or not self.audience.sees_people
        return list_changes(self.history, settings.aliases, anonymous) if self.history else []

    @cached_property
    def monthly(self) -> Assessment:
        """Every month at once, and the window that stands for now."""
        return seen_by(self._all_months, self.audience)

    def monthly_under(self, policy: Policy) -> Assessment:
        """Every month, judged against other thresholds."""
        return seen_by(judge(self._all_months.measures, policy), self.audience)

    @cached_property
    def _all_months(self) -> Assessment:
        assessment = self.workspace.assess_whole(self.snapshot, None, "month", self.as_of, to_now=True)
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
        titles = {period.label: period.title for period in (*months, *quarters)} | {"all": "All time"}
        window = {self.present.verdict.label: window_words(self.present).removeprefix("in the ").capitalize()}
        return titles if self.present.has_ended else window | titles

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

    @cached_property
    def silent(self) -> list[str]:
        return self._whole.silent


def _places(workspace: Workspace) -> list[str]:
    settings = workspace.settings
    places = (*(source.location for source in settings.sources), settings.roster, settings.history)
    return [] if workspace.is_sample else [place for place in places if place]


def _reads_alike(one: Workspace, other: Workspace) -> bool:
    return all(
        getattr(one.settings, key) == getattr(other.settings, key) for key in ("timezone", "date_order", "limits")
    )


class Served:
    """What every visitor sees until they change something. Nothing a visitor only tries or uploads is put here."""

    def __init__(self, launch: Launch, progress: Progress = lambda _: None) -> None:
        self.launch = launch
        self.dataset = Dataset(launch.workspace(), launch.as_of, None, progress)
        self.checked_at = self.dataset.read_at
        """When the sources were last found to hold nothing newer."""
        self.problem: str | None = None
        """Why the last look for new records failed. It can quote a record."""
        self._held, self._lock = deque[Dataset](), Lock()

    def follow_with(self, fresh: Dataset) -> None:
        """Serve a newer reading. Open tabs keep their older one, unless the settings differ or someone was erased."""
        shown = self.dataset
        is_alike = fresh.workspace == shown.workspace and fresh.erasures == shown.erasures
        if fresh is not shown and is_alike and not shown.error:
            fresh.lineage = shown.lineage
            fresh.edition = shown.edition if fresh.has_records_of(shown) else fresh.edition
        self.dataset, self.problem = fresh, None

    def hold(self) -> Dataset:
        """Give the dataset to a tab. Tabs refer to it only weakly, so this limits how many stay in memory."""
        with self._lock:
            dataset = self.dataset
            earlier = (it for it in self._held if it is not dataset and it.lineage is dataset.lineage)
            room = _MOST_RECORDS_HELD // max(0 if dataset.error else dataset.record_count, 1)
            self._held = deque([*earlier, dataset], maxlen=min(max(room, 1), _MOST_HELD))
            return dataset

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
        self.launch, self.dataset, self.problem = launch, Dataset(launch.workspace(), launch.as_of, earlier), None
