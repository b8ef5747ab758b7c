"""The forms that review a finding and sign off a month.

Nothing typed is lost or changed in silence: fields keep their text for the whole visit, whatever page or form is
drawn, and dates are typed, because Streamlit's date field submits its last good value in place of a bad one.
"""

from collections.abc import Callable, Sequence
from datetime import date, timedelta

import streamlit as st

from oversight_health.analytics.findings import Finding
from oversight_health.analytics.periods import Period
from oversight_health.analytics.presentation.words import details, heading
from oversight_health.analytics.wording import counted, day_name
from oversight_health.connectors.errors import SettingsError
from oversight_health.dashboard.components.markup import (
    Html,
    aside,
    bullets,
    folded,
    link,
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
from oversight_health.evidence.reviews.casebook import Casebook, Followed, Pen
from oversight_health.evidence.reviews.keeping import day_from, figures_of
from oversight_health.evidence.reviews.review_entries import Action, Review, Reviewer
from oversight_health.workspace_edits.saving import keep_reviews

_ACTIONS: dict[Action, str] = {
    "explain": "Explain it",
    "assign": "Give it an owner",
    "accept": "Accept it for a time",
    "fix": "Mark it fixed",
    "close": "Close it",
}
_USUAL_ACCEPTANCE_DAYS = 90
_USUAL_DUE_DAYS = 14
_OPEN = "open review"


def review_link(view: View, key: str, words: str, classes: str = "") -> Html | None:
    return link(view.address(review=key), words, classes=classes, data_in_place="") if view.visit.may_write else None


def take_review_request(view: View, related_to: Callable[[Finding], Sequence[Finding]]) -> None:
    """Move a request for the dialog from the address to the visit, so that Back neither closes nor reopens it."""
    if wanted := st.query_params.pop("review", None):
        if found := view.casebook.find(wanted):
            related = related_to(found.finding) or view.casebook.carried_with(found)
            st.session_state[_OPEN] = _allowed(view.visit), view, found, related
        else:
            write(notice("info", f"The finding in that link is not in {view.verdict.period.title}."))


def show_open_review(visit: Visit) -> None:
    if _OPEN not in st.session_state:
        return
    allowed, view, found, related = st.session_state[_OPEN]
    if allowed == _allowed(visit):
        _review_dialog(view, found, related)
    else:
        del st.session_state[_OPEN]
        visit.news.append(("watch", "The settings or the history changed, so the review was closed. Open it again."))
        st.rerun()


def _allowed(visit: Visit) -> object:
    """What the visitor may see. An open review holds its finding, which an erasure or a new role can forbid."""
    return visit.audience, visit.held.erasures, visit.workspace.settings.pseudonymise


# A stray click beside the dialog would throw away a half-written note.
@st.dialog("Review this finding", width="medium", dismissible=False)
def _review_dialog(view: View, it: Followed, related: Sequence[Finding]) -> None:
    visit, finding, key = view.visit, it.finding, f"review {it.key}"
    earlier = [f"{entry.sentence} {entry.quoted}" for entry in it.review.entries]
    write(
        tag("div.row", pill(finding.severity), tag("strong", heading(finding)), data_unsaved=""),
        tag("p", prose(finding.message)),
        (folded(label, bullets(sentences)) for label, sentences in details(finding).items()),
        folded(f"Earlier reviews ({len(earlier):,})", bullets(earlier)) if earlier else None,
    )
    if refuse_review(visit):
        if st.button("Cancel"):
            _close(key)
        return
    is_followed = bool(it.review.assignment or it.review.fix or it.period != view.verdict.period)
    actions = [action for action in _ACTIONS if action != "close" or is_followed]
    action = st.radio(
        "What do you want to do?",
        actions,
        format_func=_ACTIONS.__getitem__,
        horizontal=True,
        key=_field(key, "action"),
        persist_state="session",
    )
    note = st.text_area(
        "Note", placeholder="What did you find, and what was agreed?", key=_field(key, "note"), persist_state="session"
    )
    owner, day = _terms(visit, it, action, key)
    reviewer = ask_reviewer(visit, key)
    also = bool(related) and st.checkbox(
        f"Include the {counted(len(related), 'finding')} with the same cause",
        True,
        key=_field(key, "also"),
        persist_state="session",
    )
    write(aside("A review is kept with the evidence. It never changes a status. ", practice_note(visit)))
    with st.container(horizontal=True):
        pressed, cancelled = st.button("Save review", type="primary"), st.button("Cancel")

    def entries(pen: Pen) -> list[Review]:
        when = day_from(day)
        return [
            pen.entry(each, action, note, period=it.period, owner=owner, until=when, due=when, fixed_on=when)
            for each in ((finding, *related) if also else (finding,))
        ]

    if cancelled or (pressed and save_entries(view, reviewer, entries)):
        _close(key)


def _terms(visit: Visit, it: Followed, action: Action, key: str) -> tuple[str | None, str | None]:
    """The owner and the date that this action takes, as typed."""
    today, longest, assigned = visit.now().date(), visit.workspace.settings.acceptance_days, it.review.assignment

    def day(label: str, usual: date, hint: str) -> str:
        return _text(label, key, day_name(usual), hint)

    if action == "assign":
        due = max(assigned.due, today) if assigned and assigned.due else today + timedelta(_USUAL_DUE_DAYS)
        with st.container(horizontal=True):
            owner = _text("Owner", key, (assigned and assigned.owner) or "")
            return owner, day("Due on", due, "After this day it is overdue, and reaches the alerts.")
    if action == "accept":
        usual = today + timedelta(min(longest, _USUAL_ACCEPTANCE_DAYS))
        return None, day("Accepted until", usual, f"At the latest, {day_name(today + timedelta(longest))}.")
    if action == "fix":
        return None, day("Fixed on", today, "The fix is tested on the decisions made after this day.")
    return None, None


def _close(key: str) -> None:
    st.session_state.pop(_OPEN, None)
    _clear(key)


def sign_off(view: View) -> None:
    visit, month, book = view.visit, view.verdict.period, view.casebook
    write(section("Sign-off"))
    if month != Period.month(month.first):
        write(aside("Only a calendar month can be signed off. Choose one at the top of the page."))
        return
    signed = book.sign_off
    if signed.latest:
        moved = bullets(signed.moved) if signed.moved else None
        write(notice(signed.mark.tone, signed.sentence, signed.latest.quoted, moved), map(aside, signed.superseded))
    else:
        waiting = f"{counted(book.unreviewed, 'item is', 'items are')} still to be reviewed."
        write(tag("p", signed.sentence, " ", waiting if book.unreviewed else None))
    if not view.verdict.is_complete:
        write(aside("The month is still running. Sign it off once it has ended."))
    elif visit.may_write and not refuse_review(visit):
        _sign_off_form(view, book)


def _sign_off_form(view: View, book: Casebook) -> None:
    """The form stays once the month is signed, since a colleague can sign while it is being filled in."""
    visit, month, waiting = view.visit, view.verdict.period, book.unreviewed
    key, figures = f"sign-off {month.label}", figures_of(view.verdict)
    seen, st.session_state[key] = st.session_state.get(key, figures), figures
    with st.container(border=True, key="sign-off"):
        with st.container(horizontal=True):
            reviewer, remark = ask_reviewer(visit, key), _text("Remark (optional)", key)
        # The key holds the number, so that the tick is cleared when more items come to need review.
        passes = not waiting or st.checkbox(
            f"Sign off with {counted(waiting, 'item')} unreviewed", key=_field(key, f"passes {waiting}")
        )
        pressed = st.button(
            f"Sign off {month.title}", type="secondary" if book.sign_off.latest else "primary", key="sign"
        )
        write(
            aside(
                "This records the whole month's figures under your name, whatever the filters. ",
                "It supersedes the sign-off above, which stays on record. " if book.sign_off.latest else None,
                practice_note(visit),
            )
        )

        def entries(pen: Pen) -> list[Review]:
            if seen != figures:
                raise SettingsError("Nothing was signed, as the figures have just changed. Check them, and sign again.")
            entry = pen.sign_off(remark)
            if not passes:
                raise SettingsError(
                    f"Nothing was signed: {counted(waiting, 'item is', 'items are')} still to be reviewed. Review "
                    "them, or tick the box, and the sign-off will say how many it passed."
                )
            return [entry]

        if pressed and save_entries(view, reviewer, entries):
            _clear(key)


def _field(form: str, name: str) -> str:
    """A widget's key. It changes whenever the form is cleared, since only a new key empties a widget."""
    return f"{form} {st.session_state.setdefault(f'{form} cleared', 0)} {name}"


def _clear(form: str) -> None:
    st.session_state[f"{form} cleared"] = st.session_state.get(f"{form} cleared", 0) + 1
    st.rerun()


def _text(label: str, form: str, value: str = "", hint: str | None = None) -> str:
    return st.text_input(label, value, key=_field(form, label), help=hint, persist_state="session")


def refuse_review(visit: Visit) -> bool:
    """Say why the visitor cannot save a review, if they cannot, and give whether they were refused."""
    if not visit.may_write:
        write(notice("info", "Only a reviewer can do that. Ask the dashboard's administrator for that role."))
    elif visit.has_private_data:
        # Every reviewer would see the review, which quotes the upload's names and figures.
        write(
            notice("info", "Reviews are of the shared data. Discard your upload or changes on the Sources page first.")
        )
    return not visit.may_write or visit.has_private_data


def ask_reviewer(visit: Visit, form: str) -> Reviewer:
    if visit.is_shared:
        name = visit.signed_in_as or ""
        st.text_input("Signed in as", name, disabled=True, key=_field(form, "user"))
        return Reviewer(name=name, verified=True)
    hint = "Nobody signs in on this computer, so the name is marked as not verified."
    key = _field(form, "name")
    if visit.typed_name and not st.session_state.get(key):
        st.session_state[key] = visit.typed_name
    return Reviewer(name=st.text_input("Your name", key=key, help=hint, persist_state="session"))


def practice_note(visit: Visit) -> str | None:
    return "On the sample data it is only practice, and goes when you leave." if visit.workspace.is_sample else None


def save_entries(view: View, reviewer: Reviewer, make: Callable[[Pen], Sequence[Review]]) -> bool:
    """Store the entries that `make` writes, or say why not. Gives whether they were stored."""
    visit = view.visit
    with saying_errors():
        reviews = make(visit.workspace.pen(visit.dataset.snapshot, view.casebook, reviewer))
        if visit.workspace.is_sample:
            visit.practice.extend(reviews)
        else:
            keep_reviews(visit.workspace, reviews)
        visit.typed_name = reviews[0].reviewer.name
        return True
    return False
