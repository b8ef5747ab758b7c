"""One browser tab: who is there, and what they have uploaded or changed without saving."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from shutil import rmtree
from tempfile import mkdtemp
from typing import Any, Self
from weakref import finalize, ref
from zoneinfo import ZoneInfo

import streamlit as st

from oversight_health.analytics.assessment import Assessment
from oversight_health.analytics.audiences.audience import Audience
from oversight_health.analytics.findings import Severity, Status
from oversight_health.connectors.errors import OversightError
from oversight_health.connectors.roster import RosterQuestionError
from oversight_health.dashboard.server.guard import is_owner
from oversight_health.dashboard.state.dataset import Dataset, Served
from oversight_health.dashboard.state.open_pages import may_open
from oversight_health.evidence.reviews.review_entries import Review
from oversight_health.workspace import Workspace
from oversight_health.workspace_edits.uploads import Arrivals


@dataclass
class Visit:
    """It lives in the session's state and in no shared cache, which is what keeps an upload from other visitors."""

    served: Served
    signed_in_as: str | None = None
    """The name that the sign-in proxy vouches for. Outside shared mode no header is believed."""
    groups: tuple[str, ...] = ()
    is_guest: bool = True
    """Another account on the owner's computer: it has not followed the launcher's link, and sees only the sample."""
    draft: Dataset | None = None
    """The visitor's own data, once they have added a source or changed how one is read."""
    chosen: Workspace | None = None
    """What the Sources page's drop-downs show, where it has not been read that way yet."""
    arrivals: Arrivals = field(default_factory=Arrivals)
    practice: list[Review] = field(default_factory=list)
    """Reviews of the sample data, which are never stored."""
    typed_name: str = ""
    news: list[tuple[Status | Severity, str]] = field(default_factory=list)
    """Notices to show, once, at the top of the next page drawn."""
    trial: tuple[Assessment, Assessment] | None = None
    """The months as saved, and as judged under the thresholds being tried."""
    resets: int = 0
    """Part of the keys of the Sources page's widgets. Raising it empties them, which only a new key can do."""
    results: dict[str, tuple[Assessment, object, Any]] = field(default_factory=dict)
    """By page, what `View.remembered` last worked out, after the assessment and the question that it was for."""
    _folder: Path | None = None
    _held: ref[Dataset] | None = None
    _drawn: object = None
    """The edition of the records on screen."""
    place: dict[str, str | None] = field(default_factory=dict)
    """The page, period and filters on screen."""

    @classmethod
    def of(cls, served: Served) -> Self:
        visit: Self = st.session_state.setdefault("visit", cls(served))
        # These are stored, because a download is built in a thread that cannot read the request.
        visit.is_guest = not (visit.is_shared or is_owner(st.context.cookies))
        if visit.is_shared:
            header = served.dataset.workspace.settings.access.groups_header
            lines = st.context.headers.get_all(header) if header else []
            name = st.user.get("name")
            visit.signed_in_as = _decoded(name) if isinstance(name, str) else None
            # With two such headers, one is the visitor's own.
            visit.groups = tuple(_decoded(lines[0]).split(",")) if len(lines) == 1 else ()
        return visit

    @property
    def audience(self) -> Audience:
        """Under the settings as they now stand, so that a role that is taken away ends in an open tab too."""
        if self.is_guest:
            return Audience()
        if not self.is_shared:
            return (self.draft or self.served.dataset).audience
        dataset = self.served.dataset
        role, teams = dataset.workspace.settings.access.role_of(self.signed_in_as or "", self.groups)
        return replace(dataset.audience, role=role, teams=teams)

    @property
    def dataset(self) -> Dataset:
        """All that a page can draw from."""
        if self.is_guest:
            return self.served.sample
        audience = self.audience
        return ((self.may_open("sources") and self.draft) or self.held).seen_by(audience)

    @property
    def held(self) -> Dataset:
        """The served dataset as this tab first drew it. Newer records wait for `catch_up`, so that nothing moves."""
        held = self._held() if self._held else None
        if not (held and held.lineage is self.served.dataset.lineage):
            held = self.served.hold()
            self._held = ref(held)
        return held

    def catch_up(self) -> None:
        self._held = None

    def arrive_at(self, page: str, query: dict[str, str]) -> None:
        """Take up the newest records if the page, period or a filter has changed."""
        # An address that names no period is no change of period.
        place = {"page": page, "period": self.place.get("period")} | query
        if place != self.place:
            self.catch_up()
        if self._drawn is not self.held.edition:
            self.results.clear()
        self.place, self._drawn = place, self.held.edition

    @property
    def follows_sources(self) -> bool:
        """Whether new records reach this tab by themselves."""
        served = self.served
        return bool(served.launch.look_every) and not (
            self.is_guest or self.draft or served.dataset.workspace.is_sample
        )

    @property
    def newest(self) -> Dataset:
        """What the Now line draws from, which can be newer than `dataset`."""
        return self.dataset if self.is_guest or self.draft else self.served.dataset.seen_by(self.audience)

    @property
    def is_behind(self) -> bool:
        return not (self.is_guest or self.draft) and self._drawn is not self.served.dataset.edition

    @property
    def problem(self) -> str | None:
        """Why new records cannot be read."""
        problem = self.served.problem if self.follows_sources else None
        # It can quote a record.
        return problem and (problem if self.may_write else "Tell a reviewer.")

    @property
    def checked_at(self) -> datetime:
        return max(self.served.checked_at, self.served.dataset.read_at)

    def may_open(self, page: str) -> bool:
        return may_open(page, self.audience, is_shared=self.is_shared, is_guest=self.is_guest)

    @property
    def workspace(self) -> Workspace:
        return self.dataset.workspace

    @property
    def is_shared(self) -> bool:
        return self.served.launch.user_header is not None

    @property
    def is_reviewer(self) -> bool:
        """Whether the visitor sees reviews and sign-offs. Their notes are free text, which can be about anyone."""
        return self.audience.role == "reviewer"

    @property
    def may_write(self) -> bool:
        """Whether the visitor may add to the history: a review, a sign-off, a verdict."""
        return self.is_reviewer and not self.is_guest

    @property
    def has_private_data(self) -> bool:
        """Whether the visitor has an upload or a change that the others on a shared dashboard cannot see."""
        return self.is_shared and self.draft is not None

    @property
    def why_not_saved(self) -> str | None:
        """Why the visitor cannot save a setting, if they cannot."""
        if self.is_shared:
            return "On a shared dashboard only its administrator can change the settings."
        return "The sample data's settings cannot be changed." if self.workspace.is_sample else None

    def reviews(self) -> list[Review]:
        return self.practice if self.workspace.is_sample else self.workspace.reviews(self.dataset.snapshot)

    @contextmanager
    def errors_as_news(self, tone: Status = "alert") -> Iterator[None]:
        """Keep bad input's message for the next page drawn, and go on."""
        try:
            yield
        except OversightError as error:
            self.news.append((tone, str(error)))

    @property
    def has_tried_thresholds(self) -> bool:
        return self.trial is not None and self.trial[0] is not self.trial[1]

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.workspace.settings.timezone)

    def now(self) -> datetime:
        return datetime.now(self.zone)

    @property
    def folder(self) -> Path:
        """Where this visitor's uploads are. Only the server's user can read it, and it goes with the session."""
        if self._folder is None:
            self._folder = Path(mkdtemp(prefix="oversight-upload-"))
            finalize(self, rmtree, self._folder, ignore_errors=True)
        return self._folder

    def is_upload(self, location: str | None) -> bool:
        return bool(location and self._folder and Path(location).is_relative_to(self._folder))

    def try_out(self, workspace: Workspace) -> None:
        """Show this workspace to this visitor alone."""
        unchanged = workspace == self.served.dataset.workspace or not workspace.has_sources
        self.draft = None if unchanged else Dataset(workspace, self.served.launch.as_of, self.dataset)
        self.chosen = None

    def use_saved(self, saved: Workspace, locations: tuple[str, ...] | None = None) -> None:
        """Serve everyone the settings or history just written. The visitor's unsaved sources stay theirs alone."""
        with st.spinner("Reading"):
            self.served.reopen(self.draft or self.served.dataset, locations)
            if self.draft:
                self.try_out(saved)

    def use_chosen(self) -> None:
        if self.chosen:
            with st.spinner("Reading"):
                self.try_out(self.chosen)

    def discard(self) -> None:
        self.draft, self.chosen, self.arrivals, self.resets = None, None, Arrivals(), self.resets + 1

    def refresh(self) -> None:
        """Read the sources again. If one is out of reach, what was read before stays, and the next page says so."""
        if self.is_guest:
            return
        launch = self.served.launch
        try:
            fresh = Dataset(self.workspace if self.draft else launch.workspace(), launch.as_of)
            if fresh.error and not self._must_show_error(fresh):
                raise fresh.error
        except OversightError as error:
            # The error can quote a record.
            why = error if self.may_write else "The sources cannot be read just now. Tell a reviewer."
            self.news.append(("alert", f"{why} What was read earlier is still shown."))
        else:
            self._show(fresh)

    def _must_show_error(self, fresh: Dataset) -> bool:
        """Whether the earlier reading may no longer be shown, or the Sources page has a question to ask."""
        asks = isinstance(fresh.error, RosterQuestionError) or any(attempt.can_be_mapped for attempt in fresh.attempts)
        is_forbidden = fresh.rules_out(self.draft or self.served.dataset)
        return bool(self.dataset.error) or is_forbidden or (asks and not self.is_shared)

    def assess_again(self) -> None:
        """Take up what has been added to the history, without reading any source again."""
        earlier = self.draft or self.served.dataset
        fresh = Dataset(earlier.workspace, earlier.as_of, earlier)
        if self.draft or not fresh.error:
            self._show(fresh)

    def _show(self, fresh: Dataset) -> None:
        if self.draft:
            self.draft = fresh
        else:
            self.served.follow_with(fresh)
            self.catch_up()


def _decoded(header: str) -> str:
    """HTTP headers are read as Latin-1, and proxies send UTF-8."""
    return header.encode("latin-1", "replace").decode(errors="replace")
