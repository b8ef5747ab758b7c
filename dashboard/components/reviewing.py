"""The forms that explain or accept a finding, and sign off a month."""

from collections.abc import Callable, Sequence
from datetime import timedelta

import streamlit as st

from oversight_health.analytics.findings import Finding
from oversight_health.analytics.periods import Period
from oversight_health.analytics.presentation.words import details, heading
from oversight_health.analytics.wording import counted
from oversight_health.dashboard.components.markup import (
    aside,
    bullets,
    folded,
    notice,
    pill,
    prose,
    saying_errors,
    section,
    tag,
    write,
)
from oversight_health.dashboard.state.view import View
from oversight_health.dashboard.state.visit import Visit
from oversight_health.evidence.reviews.keeping import figures_of, review_of, sign_off_of
from oversight_health.evidence.reviews.review_entries import Action, Review, Reviewer
from oversight_health.evidence.reviews.review_states import review_state, sign_off_state
from oversight_health.workspace_edits.saving import keep_reviews

_ACTIONS: dict[Action, str] = {"explain": "Explain it", "accept": "Accept it for a time", "fix": "Mark it fixed"}
_USUAL_ACCEPTANCE = timedelta(days=90)


def _close() -> None:
    st.query_params.pop("review", None)
    st.rerun()


def _cancel_button(draw: Callable[[str], bool]) -> None:
    if draw("Cancel"):
        _close()


# A stray click beside the dialog would throw away a half-written note.
@st.dialog("Review this finding", width="medium", dismissible=False)
def review_dialog(view: View, finding: Finding, related: Sequence[Finding]) -> None:
    visit, period, now = view.visit, view.verdict.period, view.visit.now()
    earlier = [
        f"{entry.sentence} {entry.note}" for entry in review_state(finding, period, view.reviews, now.date()).entries
    ]
    write(
        tag("div.row", pill(finding.severity), tag("strong", heading(finding))),
        tag("p", prose(finding.message)),
        (folded(label, bullets(sentences)) for label, sentences in details(finding).items()),
        folded(f"Earlier reviews ({len(earlier):,})", bullets(earlier)) if earlier else None,
    )
    if _refuses(visit):
        _cancel_button(st.button)
        return
    action = st.radio("What do you want to do?", _ACTIONS, format_func=_ACTIONS.__getitem__, horizontal=True)
    with st.form("review", border=False, enter_to_submit=False):
        note = st.text_area("Note", placeholder="What did you find, and what was agreed?")
        until = st.date_input("Accepted until", now.date() + _USUAL_ACCEPTANCE) if action == "accept" else None
        reviewer = _reviewer(visit)
        also = bool(related) and st.checkbox(
            f"Include the {counted(len(related), 'finding')} with the same cause", True
        )
        write(aside("A review is kept with the evidence. It never changes a status. ", _practice_note(visit)))
        with st.container(horizontal=True):
            pressed = st.form_submit_button("Save review", type="primary")
            _cancel_button(st.form_submit_button)
        if pressed:
            hidden = visit.workspace.settings.pseudonymise
            findings = (finding, *related) if also else (finding,)
            if _keep(
                visit, lambda: [review_of(it, period, action, reviewer, now, note, until, hidden) for it in findings]
            ):
                _close()


def sign_off(view: View) -> None:
    visit, month, now = view.visit, view.verdict.period, view.visit.now()
    write(section("Sign-off"))
    if month != Period.month(month.first):
        write(aside("Only a calendar month can be signed off. Choose one at the top of the page."))
        return
    figures = figures_of(view.verdict)
    signed = sign_off_state(month, figures, view.reviews)
    waiting = sum(
        any(
            review_state(finding, month, view.reviews, now.date()).state in ("open", "reopened")
            for finding in cause.findings
            if finding.severity != "info"
        )
        for cause in view.verdict.causes
    )
    note = signed.latest and signed.latest.note and f"“{signed.latest.note}”"
    unreviewed = f"{counted(waiting, 'item is', 'items are')} still to be reviewed." if waiting else None
    if signed.state == "signed":
        write(notice("clear", signed.sentence, note))
        return
    if signed.state == "moved":
        write(notice("watch", signed.sentence, bullets(signed.moved)))
    else:
        write(tag("p", signed.sentence, " ", unreviewed))
    if not view.verdict.is_complete:
        write(aside("The month is still running. Sign it off once it has ended."))
    elif not _refuses(visit):
        with st.form("sign-off", enter_to_submit=False):
            with st.container(horizontal=True, vertical_alignment="bottom"):
                reviewer = _reviewer(visit)
                remark = st.text_input("Remark (optional)")
                pressed = st.form_submit_button(f"Sign off {month.title}", type="primary")
            write(
                aside(
                    "This records the whole month's figures under your name, whatever the filters. ",
                    _practice_note(visit),
                )
            )
            hidden = visit.workspace.settings.pseudonymise
            if pressed and _keep(visit, lambda: [sign_off_of(month, figures, reviewer, now, remark, hidden)]):
                st.rerun()


def _refuses(visit: Visit) -> bool:
    """Everyone sees reviews, which quote names and figures. So a visitor's private upload cannot be reviewed."""
    if refused := bool(visit.is_shared and visit.draft):
        write(
            notice("info", "Reviews are of the shared data. Discard your upload or changes on the Sources page first.")
        )
    return refused


def _reviewer(visit: Visit) -> Reviewer:
    if visit.is_shared:
        name = visit.signed_in_as or ""
        st.text_input("Signed in as", name, disabled=True)
        return Reviewer(name=name, verified=True)
    hint = "Nobody signs in on this computer, so the name is marked as not verified."
    return Reviewer(name=st.text_input("Your name", visit.typed_name, help=hint))


def _practice_note(visit: Visit) -> str | None:
    return "On the sample data it is only practice, and goes when you leave." if visit.workspace.is_sample else None


def _keep(visit: Visit, make: Callable[[], Sequence[Review]]) -> bool:
    with saying_errors():
        reviews = make()
        if visit.workspace.is_sample:
            visit.practice.extend(reviews)
        else:
            keep_reviews(visit.workspace, reviews)
        visit.typed_name = reviews[0].reviewer.name
        return True
    return False
