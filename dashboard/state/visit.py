"""One browser tab: who is there, and what they have uploaded or changed without saving."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from shutil import rmtree
from tempfile import mkdtemp
from typing import Self
from weakref import finalize, ref
from zoneinfo import ZoneInfo

import streamlit as st

from oversight_health.analytics.assessment import Assessment
from oversight_health.analytics.audiences.audience import Audience
from oversight_health.analytics.findings import Severity, Status
from oversight_health.connectors.errors import OversightError
from oversight_health.connectors.roster import RosterQuestionError
from oversight_health.dashboard.server.secret import is_owner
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
    """What to say, once, at the top of the next page drawn."""
    trial: tuple[Assessment, Assessment] | None = None
    """The months as saved, and as judged under the thresholds being tried."""
    resets: int = 0
    """Part of the key of widgets that must be emptied, which only a new key does."""
    _folder: Path | None = None
    _held: ref[Dataset] | None = None
    _drawn: object = None
    """The edition of the records on screen."""
    _place: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, served: Served) -> Self:
        visit: Self = st.session_state.setdefault("visit", cls(served))
        # These are kept, because a download is built in a thread that cannot ask.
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
        """Another page, period or filter is drawn from the newest records."""
        place = query | {"page": page}
        # A page writes the period that it opened on into the address, which is no move.
        if {"period": query.get("period")} | self._place != {"period": None} | place:
            self.catch_up()
        self._place, self._drawn = place, self.held.edition

    @property
    def follows_sources(self) -> bool:
        served = self.served
        return bool(served.launch.look_every) and not (
            self.is_guest or self.draft or served.dataset.workspace.is_sample
        )

    @property
    def newest(self) -> Dataset:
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
    def may_write(self) -> bool:
        """Whether the visitor may add to the history: a review, a sign-off, a verdict."""
        return not self.is_guest and self.audience.role == "reviewer"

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

    def use_chosen(self) -> None:
        if self.chosen:
            with st.spinner("Reading"):
                self.try_out(self.chosen)

    def discard(self) -> None:
        self.draft, self.chosen, self.arrivals, self.resets = None, None, Arrivals(), self.resets + 1

    def refresh(self) -> None:
        """Read the sources again. If one is out of reach, this raises, and what was read before stays."""
        if self.is_guest:
            return
        try:
            self._read_again()
        except OversightError:
            if self.may_write:
                raise
            # The error can quote a record.
            raise OversightError("The sources cannot be read just now. Tell a reviewer.") from None

    def _read_again(self) -> None:
        launch = self.served.launch
        fresh = Dataset(self.workspace if self.draft else launch.workspace(), launch.as_of)
        asks = isinstance(fresh.error, RosterQuestionError) or any(attempt.can_be_mapped for attempt in fresh.attempts)
        must_go = self.dataset.error or fresh.rules_out(self.draft or self.served.dataset)
        if fresh.error and not (must_go or (asks and not self.is_shared)):
            raise fresh.error
        if self.draft:
            self.draft = fresh
        else:
            self.served.follow_with(fresh)
            self.catch_up()


def _decoded(header: str) -> str:
    """HTTP headers are read as Latin-1, and proxies send UTF-8."""
    return header.encode("latin-1", "replace").decode(errors="replace")
