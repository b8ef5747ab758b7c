"""The records: searchable, a page at a time, and each one in full."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import polars as pl
import streamlit as st

from oversight_health.analytics.audiences.narrowing import FILTERS, WHERE
from oversight_health.analytics.gates.gate_rules import COUNTS
from oversight_health.analytics.periods import ALL, rows_in
from oversight_health.analytics.presentation.record_search import Search
from oversight_health.analytics.presentation.record_sheet import OUTCOME, record_sheet
from oversight_health.analytics.presentation.words import caution
from oversight_health.analytics.wording import counted, duration
from oversight_health.connectors.record import LABELS
from oversight_health.dashboard.components.browser import hand_over
from oversight_health.dashboard.components.filter_bar import choice
from oversight_health.dashboard.components.markup import (
    Content,
    Html,
    aside,
    link,
    notice,
    pill,
    prose,
    table,
    tag,
    write,
)
from oversight_health.dashboard.components.record_story import Record, record_dialog, time_of
from oversight_health.dashboard.components.tables import paged
from oversight_health.dashboard.state.view import View
from oversight_health.evidence.output import spreadsheet_csv

_REAL = ~pl.col("planted")
_KINDS = {
    "all": ("All records", pl.lit(True)),
    "decisions": ("Decisions by people", COUNTS["decisions"]),
    "approved": ("Approved unchanged", COUNTS["approved"]),
    "pushback": ("Pushed back", COUNTS["pushbacks"]),
    "fast": ("Too fast to read", COUNTS["fast"]),
    "slow": ("Slow reviews", COUNTS["slow"]),
    "waiting": ("Waiting at the end", pl.lit(True)),
    "unknown": ("Answer unknown", pl.col("outcome") == "unknown"),
    "automatic": ("Decided by a rule", pl.col("automatic")),
    "planted": ("Planted spot checks", pl.col("planted")),
    "approval": ("Signatures demanded", _REAL & (pl.col("channel") == "approval")),
    "help": ("Questions from the agent", _REAL & (pl.col("channel") == "help")),
    "detector": ("Escalations", _REAL & (pl.col("channel") == "detector")),
}
_ORDERS = {
    "newest": ("Newest first", -pl.col("place").cast(pl.Int64)),
    "oldest": ("Oldest first", pl.col("place")),
    "quickest": ("Quickest review", pl.col("review_seconds")),
    "longest": ("Longest wait", -pl.col("wait_seconds")),
}
_GLIMPSE = 70


def show(view: View) -> None:
    finding, audience = view.finding, view.visit.audience
    if audience.minimum_group:
        write(notice("info", "Only the records behind failed controls are listed, with no name, text or time of day."))
    elif audience.teams:
        write(notice("info", "Only your team's records are listed, so there may be fewer than a figure counts."))
    if finding:
        title = tag("strong", f"The records behind “{finding.title}”: {finding.about}.")
        warning = caution([finding], "the person's page")
        said = tag("p", prose(finding.message), " ", warning, " ", link(view.address(finding=None), "Show all records"))
        write(tag("div.card", tag("div.row", pill(finding.severity), title), said))
    elif "finding" in view.query:
        write(notice("info", "That finding does not occur in this period, so all its records are shown."))
    with st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall"):
        hint = "A name, date, id, amount or word"
        text = st.text_input("Search", type="search", placeholder=hint, key="search", bind="query-params").strip()
        kind = choice("show", "Show", {key: words for key, (words, _) in _KINDS.items()})
        order = choice("order", "Order", {key: words for key, (words, _) in _ORDERS.items()})
    # Links must carry the text in the field, which the address can lag behind.
    asked = {name: value for name, value in view.query.items() if name != "search"}
    view = replace(view, query=asked | ({"search": text} if text else {}))

    # A search of all time can take a second, which turning a page or opening a record must not repeat.
    asked_for = text, kind, order, view.filters, view.query.get("finding")
    records, places, beginnings = view.remembered(asked_for, lambda: _matching(view, text, kind, order))
    note = view.not_narrowed("A waiting request is nobody's yet, so these are", by=WHERE) if kind == "waiting" else None
    if places.is_empty():
        write(_nothing(view), note)
    else:
        widened = [aside(f"No record has the word “{word}”, so words that begin with it count.") for word in beginnings]
        _table(view, records, places, (note, widened))
    if "record" in view.query:
        record_dialog(view, view.query["record"])


def _nothing(view: View) -> Html:
    wider = None if view.verdict.label == ALL else (link(view.address(period=ALL), "Look in all time"), ", or ")
    cleared = view.address(**dict.fromkeys((*FILTERS, "show", "search", "finding")))
    everything = link(cleared, f"{'clear' if wider else 'Clear'} the filters and the search.")
    return notice("insufficient_data", "No record matches.", wider, everything)


def _matching(view: View, text: str, kind: str, order: str) -> tuple[pl.DataFrame, pl.Series, Sequence[str]]:
    """The records searched, the places in them of the matches, in order, and the words taken as beginnings.

    It gives places so that only the page on screen is ever copied.
    """
    records, wanted = view.assessment.records, view.narrowing.matches & _KINDS[kind][1]
    search = Search.of(text, records, view.visit.zone.key)
    if finding := view.finding:
        records = view.assessment.records_behind(finding)
    elif kind != "waiting":
        records = rows_in(records, view.verdict.period)
    if kind == "waiting":
        waiting = view.of_period(view.assessment.measures.controls.pending)["record_id"]
        records, wanted = records.filter(pl.col("record_id").is_in(waiting.implode())), view.narrowing.where
    rows = records.lazy().with_row_index("place").filter(wanted).filter(search.matches)
    in_order = rows.select("place", key=_ORDERS[order][1]).sort("key", "place", nulls_last=True)
    return records, in_order.collect()["place"], search.beginnings


def _table(view: View, records: pl.DataFrame, places: pl.Series, notes: Content) -> None:
    visit = view.visit
    with st.container(horizontal=True, vertical_alignment="center"):
        zone = tag("span.muted", f" · Choose one to see it in full. Times are in {visit.zone.key}.")
        write(tag("p", tag("strong", counted(len(places), "record")), zone), notes)
        pressed = st.button("CSV", icon=":material/download:", size="small", key="csv")
    if pressed:
        name = f"{'simulated-' if visit.workspace.is_sample else ''}records-{view.file_label}.csv"
        sheet = partial(record_sheet, zone=visit.zone.key, only_cases=bool(visit.audience.minimum_group))
        hand_over(name, lambda: spreadsheet_csv(sheet(records[places])))
    with paged(len(places), view.address(record=None)) as rows:
        lines = (_line(view, record) for record in records[places[rows]].with_columns(words=OUTCOME).to_dicts())
        labels = (LABELS[column] for column in ("gate", "approver", "outcome"))
        headings = ("When", *labels, "Review time, at most", "Request")
        shown = (0, 1, 3) if view.visit.audience.minimum_group else range(len(headings))
        write(table([headings[n] for n in shown], ([line[n] for n in shown] for line in lines), numbers=(4,)))


def _line(view: View, record: Record) -> tuple[Content, ...]:
    request = record["shown"] or record["parameters"] or ""
    review = None if record["review_seconds"] is None else duration(record["review_seconds"])
    when = time_of(record, view.visit.zone)
    return (
        link(view.address(record=record["record_id"]), when, classes=".opens"),
        record["gate"],
        record["approver"],
        record["words"] if record["outcome"] == "approved" else tag("strong", record["words"]),
        pill("watch", review, title="Too fast to read") if record["fast"] else review,
        tag("span.glimpse.muted", request[:_GLIMPSE]),
    )
