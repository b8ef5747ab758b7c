"""Add a source, see what was understood of each, and keep the result."""

import streamlit as st

from oversight_health.analytics.wording import listed
from oversight_health.connectors.errors import MappingError
from oversight_health.connectors.identity.digests import digest
from oversight_health.connectors.locations import source_name
from oversight_health.connectors.roster import RosterQuestionError
from oversight_health.connectors.source_settings import Source
from oversight_health.dashboard.components.markup import aside, link, notice, saying_errors, section, tag, write
from oversight_health.dashboard.screens.sources.history_panel import history_panel
from oversight_health.dashboard.screens.sources.roster_card import zone_and_roster
from oversight_health.dashboard.screens.sources.source_cards import history_card, source_card
from oversight_health.dashboard.state.visit import Visit
from oversight_health.workspace import UPLOADS, Workspace
from oversight_health.workspace_edits.drafts import blank_workspace, typed_source, with_earlier_answers, with_settings
from oversight_health.workspace_edits.saving import save_sources
from oversight_health.workspace_edits.uploads import WAL


def show(visit: Visit) -> None:
    # Saving and adding need the choices made further down the page, so their places are reserved and filled last.
    saving, adding = st.container(), st.container()
    sources, read_now = _what_was_read(visit)
    history = st.container()
    general = zone_and_roster(visit)
    chosen = with_settings(general, sources=sources)
    visit.chosen = None if chosen == visit.workspace else chosen
    read_now |= general != visit.workspace
    with saving, saying_errors():
        if visit.draft or visit.chosen:
            _unsaved(visit)
    with adding, saying_errors():
        _add(visit)
    with history:
        history_panel(visit)
    if read_now and visit.chosen:
        visit.use_chosen()
        st.rerun()


def _what_was_read(visit: Visit) -> tuple[list[Source], bool]:
    """Gives the sources as their drop-downs now stand, and whether the visitor asked to read them so."""
    dataset = visit.dataset
    ready = not dataset.error and not dataset.snapshot.records.is_empty()
    write(section("What was read", link("./", "See the verdict on these records") if ready else None))
    if isinstance(dataset.error, RosterQuestionError):
        write(notice("watch", "The roster needs a choice, at the foot of this page."))
    elif dataset.error and not any(attempt.error for attempt in dataset.attempts):
        write(notice("alert", str(dataset.error)))
    accounts = () if dataset.error else dataset.snapshot.accounts
    sources: list[Source] = []
    read_now = False
    # The newest is the one that the visitor has just added.
    for place, attempt in reversed(list(enumerate(dataset.attempts))):
        source, pressed = source_card(visit, attempt, accounts[place] if accounts else None)
        read_now |= pressed
        was_unopened = isinstance(attempt.error, MappingError) and attempt.error.setting == "encoding"
        if source and was_unopened and source.encoding != attempt.source.encoding:
            source, read_now = _like_an_earlier_export(visit, source), True
        if source:
            sources.insert(0, source)
    for account in accounts[len(dataset.attempts) :]:
        history_card(account)
    return sources, read_now


def _unsaved(visit: Visit) -> None:
    with st.container(border=True, horizontal=True, vertical_alignment="center"):
        if visit.is_shared:
            said = ["Only you can see your uploads and changes. They go when you reload or close this tab."]
        else:
            said = [tag("strong", "Not saved yet. "), "Your changes go when you reload or close this tab."]
        write(tag("p", said, data_unsaved=""))
        is_stuck = visit.dataset.error is not None and not visit.chosen
        if not visit.is_shared and st.button("Save to settings", type="primary", disabled=is_stuck):
            visit.use_chosen()
            if visit.dataset.error:
                visit.news.append(("watch", "Nothing was saved, because something below cannot be read yet."))
            else:
                _save(visit)
            st.rerun()
        if st.button("Discard"):
            visit.discard()
            st.rerun()


def _save(visit: Visit) -> None:
    before = visit.workspace.settings
    had_uploads = any(map(visit.is_upload, [before.roster, *(source.location for source in before.sources)]))
    saved, variables = save_sources(visit.workspace, visit.is_upload)
    launch = visit.served.launch
    given = tuple(source.location for source in saved.settings.sources) if launch.locations else ()
    with st.spinner("Reading"):
        visit.served.reopen(visit.dataset, given)
    visit.draft = None
    kept = f" Uploads are kept beside it, in the folder {UPLOADS}." if had_uploads else ""
    visit.news.append(("clear", f"Saved to {saved.settings_file}.{kept}"))
    if launch.sample or launch.locations:
        sentence = "To see what is saved after a restart, start the dashboard with no source named and no `--sample`."
        visit.news.append(("info", sentence))
    if variables:
        sentence = f"The password was not saved. Before the next start, set {listed(variables)} to the whole URL."
        visit.news.append(("watch", sentence))


def _own_workspace(visit: Visit) -> Workspace:
    """The workspace that a new source is added to. It is never the sample, so real and simulated records never mix."""
    if not visit.workspace.is_sample:
        return visit.workspace
    # A shared dashboard on the sample must not show visitors the settings in its working folder.
    return blank_workspace(visit.folder, visit.workspace) if visit.is_shared else visit.served.launch.own_workspace()


def _add(visit: Visit) -> None:
    with st.grid(1 if visit.is_shared else 2, min_column_width=320):
        with st.container(border=True, height="stretch"):
            formats = "CSV, Excel, JSON, Parquet or a LangGraph SQLite database, as it was exported."
            write(tag("div", tag("h3", "Upload a file"), aside(formats)))
            uploads = st.file_uploader(
                "Upload a file", accept_multiple_files=True, label_visibility="collapsed", key=f"upload-{visit.resets}"
            )
        location = None
        if not visit.is_shared:
            with st.form("connect", clear_on_submit=True, height="stretch"):
                hint = "A PostgreSQL URL, or a path on this computer. It is only ever read."
                write(tag("div", tag("h3", "Connect a database or folder"), aside(hint)))
                with st.container(horizontal=True):
                    typed = st.text_input(
                        "Path or URL",
                        type="password",
                        autocomplete="off",
                        placeholder="postgresql://… or a path",
                        label_visibility="collapsed",
                    )
                    location = typed if st.form_submit_button("Read it") else None
    if not (_ask_about_halves(visit) or uploads or location is not None):
        return
    visit.use_chosen()
    with st.spinner("Reading"):
        visit.resets += 1
        for upload in uploads:
            with visit.errors_as_news():
                visit.arrivals.add(upload.name, upload.getvalue())
        with visit.errors_as_news():
            _join(visit, location)
    st.rerun()


def _join(visit: Visit, location: str | None) -> None:
    """Add the typed location, and the uploads that are whole, to the visitor's own sources."""
    workspace = _own_workspace(visit)
    sources = workspace.settings.sources
    new = [] if location is None else [typed_source(workspace, location)]
    files = visit.arrivals.place_whole(visit.folder, set(map(source_name, sources)))
    if not (new := new + [Source(location=str(file)) for file in files]):
        return
    if visit.workspace.is_sample:
        # Leave the sample first, so that a new file can take its answers from the saved sources.
        visit.try_out(workspace)
    new = [_like_an_earlier_export(visit, source) for source in new]
    visit.try_out(with_settings(workspace, sources=[*sources, *new]))


def _ask_about_halves(visit: Visit) -> bool:
    """Ask for the other half of each database that came in part. Gives whether the visitor answered."""
    for place, name in enumerate(list(visit.arrivals.files)):
        if name.endswith(WAL):
            sentence = f"{name} is half of a database. Upload {name.removesuffix(WAL)} too."
        else:
            sentence = (
                f"{name} has not been read yet. Its newest approvals may be in a second file, {name}{WAL}, in the "
                "folder that it came from. If that file is there, upload it too. Copy both while the agent is idle."
            )
        with st.container(border=True, key=f"half-{place}"):
            write(tag("div.notice.watch", tag("div", sentence), role="status", data_unsaved=""))
            with st.container(horizontal=True):
                if not name.endswith(WAL) and st.button("There is no such file", f"no-wal-{digest(name)}"):
                    visit.arrivals.do_without_wal(name)
                    return True
                if st.button("Cancel this upload", f"cancel-{digest(name)}"):
                    del visit.arrivals.files[name]
                    return True
    return False


def _like_an_earlier_export(visit: Visit, new: Source) -> Source:
    """The source, with the answers that were given for an earlier one that has the same fields."""
    attempts = () if visit.workspace.is_sample else visit.dataset.attempts
    earlier = [(attempt.source, attempt.reading.account) for attempt in attempts if attempt.reading]
    source, model = with_earlier_answers(new, earlier, visit.workspace.settings)
    if model:
        said = f"{source_name(new)} has the fields of {source_name(model)}, so your answers for that were used again."
        visit.news.append(("info", said))
    return source
