"""Add a source, see what was understood of each, and keep the result."""

from functools import cache
from pathlib import Path
from zoneinfo import available_timezones

import streamlit as st

from oversight_health.analytics.wording import counted, listed
from oversight_health.connectors.locations import safe_name, source_name
from oversight_health.connectors.settings import Source
from oversight_health.dashboard.dataset import Attempt
from oversight_health.dashboard.mapping_form import DATE_ORDERS
from oversight_health.dashboard.markup import aside, link, notice, saying_errors, section, tag, write
from oversight_health.dashboard.source_cards import history_card, source_card
from oversight_health.dashboard.visit import Visit
from oversight_health.workspace import Workspace
from oversight_health.workspace_edits.drafts import blank_workspace, place_upload, typed_source, with_settings
from oversight_health.workspace_edits.saving import UPLOADS, save_sources

_ROSTER_ENDINGS = (".csv", ".xlsx")


def show(visit: Visit) -> None:
    dataset = visit.dataset
    with saying_errors():
        if visit.draft:
            _unsaved(visit)
    with saying_errors():
        _add(visit)
    ready = not dataset.error and not dataset.snapshot.records.is_empty()
    write(section("What was read", link("./", "See the verdict on these records") if ready else None))
    if dataset.error and not any(attempt.error for attempt in dataset.attempts):
        write(notice("alert", str(dataset.error)))
    accounts = () if dataset.error else dataset.snapshot.accounts
    # The newest is the one that the visitor has just added.
    for place, attempt in reversed(list(enumerate(dataset.attempts))):
        source_card(visit, attempt, accounts[place] if accounts else None)
    for account in accounts[len(dataset.attempts) :]:
        history_card(account)
    _zone_and_roster(visit)


def _unsaved(visit: Visit) -> None:
    with st.container(border=True, horizontal=True, vertical_alignment="center"):
        if visit.is_shared:
            write(tag("p", "Only you can see your uploads and changes. They go when you reload or close this tab."))
        else:
            write(tag("p", tag("strong", "Not saved yet. "), "Your changes go when you reload or close this tab."))
            if st.button("Save to settings", type="primary", disabled=visit.dataset.error is not None):
                _save(visit)
        if st.button("Discard"):
            visit.draft = None
            st.rerun()


def _save(visit: Visit) -> None:
    before = visit.workspace.settings
    had_uploads = any(map(visit.is_upload, [before.roster, *(source.location for source in before.sources)]))
    saved, variables = save_sources(visit.workspace, visit.is_upload)
    given = tuple(source.location for source in saved.settings.sources) if visit.served.launch.locations else ()
    with st.spinner("Reading"):
        visit.served.reopen(visit.dataset, given)
    visit.draft = None
    kept = f" Uploads are kept beside it, in the folder {UPLOADS}." * had_uploads
    visit.news.append(("clear", f"Saved to {saved.settings_file}.{kept}"))
    if variables:
        sentence = f"The password was not saved. Before the next start, set {listed(variables)} to the whole URL."
        visit.news.append(("watch", sentence))
    st.rerun()


def _own(visit: Visit) -> Workspace:
    """The workspace that a new source joins. Real records never join the simulated ones."""
    if not visit.workspace.is_sample:
        return visit.workspace
    # Whoever shares the sample has not shared whatever else is in the working folder.
    return blank_workspace(visit.folder, visit.workspace) if visit.is_shared else visit.served.launch.own_workspace()


def _add(visit: Visit) -> None:
    with st.grid(1 if visit.is_shared else 2, min_column_width=320):
        with st.container(border=True, height="stretch"):
            formats = "CSV, Excel, JSON, Parquet or a LangGraph SQLite database, as it was exported."
            write(tag("div", tag("h3", "Upload a file"), aside(formats)))
            upload = st.file_uploader("Upload a file", label_visibility="collapsed", key=f"upload-{visit.resets}")
        location = None
        if not visit.is_shared:
            with st.form("connect", clear_on_submit=True, height="stretch"):
                hint = "A PostgreSQL URL, or the path of a file or folder on this computer. It is only ever read."
                write(tag("div", tag("h3", "Connect a database"), aside(hint)))
                with st.container(horizontal=True):
                    typed = st.text_input(
                        "Path or URL",
                        type="password",
                        autocomplete="off",
                        placeholder="postgresql://… or a path",
                        label_visibility="collapsed",
                    )
                    location = typed if st.form_submit_button("Read it") else None
    if upload is None and location is None:
        return
    workspace, visit.resets = _own(visit), visit.resets + 1
    sources = workspace.settings.sources
    with st.spinner("Reading"):
        if upload:
            file = place_upload(visit.folder, upload.name, upload.getvalue(), set(map(source_name, sources)))
            source = _like_an_earlier_upload(visit, Source(location=str(file)))
        else:
            source = typed_source(workspace, location or "")
        visit.try_out(with_settings(workspace, sources=[*sources, source]))
    st.rerun()


def _like_an_earlier_upload(visit: Visit, upload: Source) -> Source:
    """Next month's export has the fields of this month's, so the choices saved for that one are used again."""
    kept = visit.workspace.settings_file.parent / UPLOADS
    earlier = [it for it in visit.dataset.attempts if it.reading and Path(it.source.location).parent == kept]
    tried = [upload]
    for attempt in reversed(earlier):
        source = attempt.source.model_copy(update={"location": upload.location, "name": None})
        if source not in tried:
            tried.append(source)
            reading = Attempt.of(source, visit.workspace).reading
            if reading and attempt.reading and reading.account.fields == attempt.reading.account.fields:
                visit.news.append(
                    ("info", f"It has the fields of {source_name(attempt.source)}, and was read the same way.")
                )
                return source
    return upload


@cache
def _zones() -> list[str]:
    return sorted({"UTC", *available_timezones()})


def _zone_and_roster(visit: Visit) -> None:
    workspace, settings = visit.workspace, visit.workspace.settings
    roster_hint = "The roster lists each approver and role, and optionally their team, daily capacity and dates."
    write(section("Time zone and roster", roster_hint))
    if workspace.is_sample:
        write(aside(f"The sample data uses {settings.timezone} and its own roster. Add a source to choose yours."))
        return
    nearby = () if visit.is_shared else sorted(workspace.settings_file.parent.glob("*"))
    files = [str(file) for file in nearby if file.suffix.lower() in _ROSTER_ENDINGS]
    rosters = {safe_name(file): file for file in (*files, *filter(None, [settings.roster]))}
    with st.form(f"zone-{visit.resets}"):
        with st.grid(3, min_column_width=210):
            hint = "It decides where a month ends, and what a time with no offset means."
            zone = st.selectbox("Time zone", _zones(), _zones().index(settings.timezone), help=hint)
            orders = {"": "Automatic"} | DATE_ORDERS
            hint = "For the roster, and for any source that does not have its own."
            order = st.selectbox(
                "Usual date order",
                list(orders),
                list(orders).index(settings.date_order or ""),
                orders.__getitem__,
                help=hint,
            )
            start = list(rosters.values()).index(settings.roster) if settings.roster else None
            chosen = st.selectbox(
                "Roster", ["", *rosters], 0 if start is None else start + 1, lambda name: name or "No roster"
            )
        upload = st.file_uploader("Or upload a roster")
        if st.form_submit_button("Use these"):
            roster = str(place_upload(visit.folder, upload.name, upload.getvalue())) if upload else rosters.get(chosen)
            visit.resets += 1
            with st.spinner("Reading"):
                visit.try_out(with_settings(workspace, timezone=zone, date_order=order or None, roster=roster))
            st.rerun()
    if settings.roster and not visit.dataset.error:
        people = visit.dataset.snapshot.roster["approver"].n_unique()
        write(aside(f"The roster names {counted(people, 'person', 'people')}."))
