"""The PDF, the workbook and the evidence pack for the chosen period. Each is built when it is asked for."""

from contextlib import suppress
from functools import partial

import streamlit as st

from oversight_health.connectors.errors import OversightError
from oversight_health.dashboard.components.browser import hand_over
from oversight_health.dashboard.components.markup import aside, banner, notice, pill, prose, tag, write
from oversight_health.dashboard.components.sitting import kept_checks, up_to_date
from oversight_health.dashboard.state.view import View
from oversight_health.evidence.pack.signing import signing_key_in
from oversight_health.evidence.reviews.keeping import figures_of
from oversight_health.evidence.reviews.review_states import sign_off_state
from oversight_health.workspace import Workspace
from oversight_health.workspace_edits.drafts import with_settings

_FILES = {
    ".pdf": (
        "PDF report",
        "To read",
        "The verdict, trends, findings with their reviews, sign-offs, method and limits.",
    ),
    ".xlsx": (
        "Workbook",
        "To sample and test",
        "Every table, the period's records, and a random sample to review again.",
    ),
    ".zip": ("Evidence pack", "To hand to an auditor", "Both files, with all that is needed to recompute the figures."),
}


def show(view: View) -> None:
    if not view.visit.workspace.is_sample:
        # A report reads the second reviews afresh, so its page must too.
        with suppress(OversightError):
            view = up_to_date(view, kept_checks(view.visit))
    verdict, workspace = view.verdict, _workspace(view)
    is_month = verdict in view.months
    write(
        banner(
            verdict.status,
            f"Evidence for {verdict.period.title}",
            tag("p", verdict.headline),
            aside(sign_off_state(verdict.period, figures_of(verdict), view.reviews).sentence) if is_month else None,
            above=tag("div.row", pill(verdict.status)),
        )
    )
    problem = _key_problem(workspace)
    stem = f"oversight-{view.file_label}"
    wanted = None
    with st.grid(3, min_column_width=220):
        for ending, (title, purpose, contents) in _FILES.items():
            with st.container(border=True, height="stretch", vertical_alignment="distribute"):
                write(aside(purpose), tag("h3", title), tag("p", contents))
                if st.button(
                    f"Download {title if ending == '.pdf' else title.lower()}",
                    type="primary" if ending == ".zip" else "secondary",
                    icon=":material/download:",
                    disabled=ending == ".zip" and problem is not None,
                ):
                    wanted = ending
    outcome = st.container()
    unsigned = "not signed. To sign it, set `signing_key` under `[report]` in the settings"
    signed = "signed" if workspace.settings.report.signing_key else unsigned
    names_people = view.visit.audience.sees_people and not workspace.settings.pseudonymise
    write(
        problem and notice("alert", problem),
        aside("A file is built when you ask for it, which takes a few seconds, or longer with many records."),
        aside(prose(f"Whoever receives the pack checks it with `oversight verify {stem}.zip`. It is {signed}.")),
        aside("These files name people, and quote their requests.") if names_people else None,
    )
    if wanted:
        with outcome:
            hand_over(stem + wanted, partial(_build, view, workspace, wanted))


def _workspace(view: View) -> Workspace:
    """A pack of a visitor's own upload is not signed, since the organisation has not checked that data."""
    workspace = view.visit.workspace
    if view.visit.has_private_data:
        return with_settings(workspace, report=workspace.settings.report.model_copy(update={"signing_key": None}))
    return workspace


def _key_problem(workspace: Workspace) -> str | None:
    try:
        signing_key_in(workspace.settings.report)
    except OversightError as error:
        return str(error)
    return None


def _build(view: View, workspace: Workspace, ending: str) -> bytes:
    """From the records and reviews of the page that is being drawn."""
    # Imported here so that no page waits for Matplotlib and Typst.
    from oversight_health.evidence.pack.outputs import WRITERS

    dataset, reviews = view.visit.dataset, view.visit.reviews()
    return WRITERS[ending](workspace.report(dataset.snapshot, view.verdict.label, dataset.as_of, reviews))
