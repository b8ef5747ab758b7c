"""Reviewing a draw blind: one request at a time, or in a sheet."""

import json
from contextlib import suppress
from functools import partial
from pathlib import Path

import polars as pl
import streamlit as st

from oversight_health.analytics.spot_checks.second_reviews import Verdict
from oversight_health.analytics.wording import counted
from oversight_health.connectors.errors import OversightError
from oversight_health.dashboard.components.markup import Content, aside, notice, saying_errors, tag, write
from oversight_health.dashboard.components.sitting import Sitting, begin, end_sitting, keep, whole_of
from oversight_health.dashboard.state.view import View
from oversight_health.dashboard.state.visit import Visit
from oversight_health.evidence.reviews.review_entries import Reviewer
from oversight_health.evidence.spot_checks.blind_sheet import blind, read_sheet, sheet_bytes
from oversight_health.evidence.spot_checks.check_entries import KeptChecks, Opinion, Opinions, who_they_may_be
from oversight_health.evidence.spot_checks.drawing_lots import without_own
from oversight_health.evidence.spot_checks.intake import given_by, revised, take_in, take_in_instead

# Streamlit keeps R for itself.
_ANSWERS: dict[Verdict, tuple[str, str]] = {
    "approve": ("Approve", "Y"),
    "reject": ("Reject", "N"),
    "edit": ("Edit it first", "E"),
    "unsure": ("Unsure", "U"),
}


def offer_review(view: View, kept: KeptChecks, drawn: pl.DataFrame, *, is_finished: bool) -> None:
    """`drawn` is from `drawn_records`. Once all of it is reviewed, a reviewer can still go back to their answers."""
    visit = view.visit
    with st.container(horizontal=True, vertical_alignment="bottom"):
        typed = None if visit.is_shared else st.text_input("Second reviewer's name", visit.typed_name, width=300)
        pressed = st.button("Go over your answers") if is_finished else st.button("Start reviewing", type="primary")
    reviewer = Reviewer(name=visit.signed_in_as or "", verified=True) if typed is None else Reviewer(name=typed)
    if pressed:
        with saying_errors():
            begin(_sitting(view, kept, drawn, _recognised(visit, reviewer)))
            st.rerun()
    with st.expander("Or review in a spreadsheet"):
        name = f"second-review-{view.verdict.label}.xlsx"
        st.download_button(
            "Download the blind sheet", lambda: sheet_bytes(blind(drawn), ".xlsx"), name, on_click="ignore"
        )
        with st.form("filled-sheet", clear_on_submit=True, border=False):
            upload = st.file_uploader("The filled-in sheet")
            filler = st.text_input("Who filled it in")
            wrong = st.text_input("If it went in under a wrong name before, that name").strip()
            if st.form_submit_button("Import verdicts"):
                with saying_errors():
                    if not upload:
                        raise OversightError("Choose the filled-in sheet first.")
                    file = visit.folder / f"sheet{'.xlsx' if Path(upload.name).suffix.lower() == '.xlsx' else '.csv'}"
                    file.write_bytes(upload.getvalue())
                    _import(view, kept, file, reviewer if filler == reviewer.name else Reviewer(name=filler), wrong)
                    st.rerun()


def _recognised(visit: Visit, reviewer: Reviewer) -> Reviewer:
    signed = visit.dataset.snapshot.known_names.signing(reviewer)
    visit.typed_name = signed.name
    return signed


def _import(view: View, kept: KeptChecks, file: Path, reviewer: Reviewer, wrong: str) -> None:
    visit, records, names = view.visit, whole_of(view).records, view.visit.dataset.snapshot.known_names
    try:
        given = read_sheet(file, kept, records, visit.workspace.settings.limits)
    finally:
        # The file holds the text of requests, and an erasure would not find it.
        file.unlink()
    signed = names.signing(reviewer)
    if visit.is_shared:
        # Whoever hands a sheet in could have filled it in, whatever name they type.
        sender = names.signing(Reviewer(name=visit.signed_in_as or ""))
        signed = signed.model_copy(update={"resembles": (*signed.resembles, *who_they_may_be(sender))})
    intake = (partial(take_in_instead, wrong) if wrong else take_in)(given, signed, kept, records, visit.now())
    if intake.entry:
        keep(visit, intake.entry)
    visit.news.append(("info", intake.sentence))


def _sitting(view: View, kept: KeptChecks, drawn: pl.DataFrame, reviewer: Reviewer) -> Sitting:
    """Their earlier answers come first, to go back to. Approvals that someone else has reviewed are left out."""
    whole, given = whole_of(view), given_by(reviewer, kept)
    is_given = pl.col("record_id").is_in(list(given))
    is_open = pl.col("record_id").is_in(whole.second_reviews.filter(pl.col("verdict").is_null())["record_id"].implode())
    theirs = without_own(drawn, whole.records, reviewer)
    if theirs.filter(is_given | is_open).is_empty():
        raise OversightError("Nothing is left for you: the approvals have been reviewed, or are your own decisions.")
    items = blind(theirs.filter(is_given | is_open | (pl.col("part") == "refusal"))).sort(~is_given, "item")
    signed = Reviewer(name=reviewer.name, verified=reviewer.verified)
    return Sitting(
        signed,
        view.verdict.label,
        items,
        given,
        items.filter(is_given).height,
        view.visit.held.lineage,
        frozenset(given),
    )


def show_request(visit: Visit, sitting: Sitting) -> None:
    total = sitting.items.height
    st.progress(sitting.place / total)
    write(notice("alert", sitting.error) if sitting.error else None)
    if sitting.place == total:
        write(notice("clear", f"That was the last of your {counted(total, 'request')}. Every answer is kept."))
    else:
        _ask(visit, sitting)
    with st.container(horizontal=True):
        back = partial(setattr, sitting, "place", sitting.place - 1)
        st.button("Back", key=f"back-{sitting.place}", shortcut="B", disabled=not sitting.place, on_click=back)
        if st.button("See the results" if sitting.place == total else "Stop for now"):
            end_sitting(visit)
            st.rerun()


def _ask(visit: Visit, sitting: Sitting) -> None:
    request = sitting.items.row(sitting.place, named=True)
    earlier, item = sitting.given.get(request["record_id"]), request["item"]
    write(
        aside(f"Request {sitting.place + 1:,} of {sitting.items.height:,}. Each answer is kept at once."),
        tag("h2", "Would you approve this as it stands?"),
        aside(f"You answered: {_ANSWERS[earlier.verdict][0]}.") if earlier else None,
    )
    # The buttons are above the request, so that they never move. Their keys name the request, so that a double press
    # cannot answer the next one unseen.
    with st.container(horizontal=True):
        for verdict, (words, key) in _ANSWERS.items():
            if st.button(words, key=f"{verdict}-{item}", shortcut=key):
                _answer(visit, sitting, request["record_id"], verdict, st.session_state.get(f"note-{item}", ""))
                st.rerun()
    write(tag("div.card.request", tag("h3", request["gate"]), _text(request["shown"]), _text(request["parameters"])))
    st.text_input(
        "Note (optional; write it before you answer)", earlier.note if earlier else "", key=f"note-{item}", width=500
    )


def _text(text: str | None) -> Content:
    if text and text.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            text = json.dumps(json.loads(text), indent=2, ensure_ascii=False)
        return tag("pre", text)
    return [tag("p", line) for line in (text or "").splitlines()]


def _answer(visit: Visit, sitting: Sitting, record_id: str, verdict: Verdict, note: str) -> None:
    try:
        earlier = sitting.given[record_id] if record_id in sitting.answered_before else None
        opinion = revised(Opinion(record_id=record_id, verdict=verdict, note=note), earlier)
        if opinion != sitting.given.get(record_id):
            keep(visit, Opinions(reviewer=sitting.reviewer, at=visit.now(), items=(opinion,)))
    except OversightError as error:
        sitting.error = f"That answer was not kept. {error}"
        return
    sitting.given[record_id], sitting.error = opinion, None
    sitting.place = sitting.items["record_id"].to_list().index(record_id) + 1
