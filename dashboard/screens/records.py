"""The records: searchable, a page at a time, and each one in full."""

from io import BytesIO
from typing import Any

import polars as pl
import streamlit as st

from oversight_health.analytics.gates.gate_rules import COUNTS
from oversight_health.analytics.periods import rows_in
from oversight_health.analytics.presentation.words import OUTCOME_WORDS, caution
from oversight_health.analytics.wording import counted, duration
from oversight_health.connectors.record import LABELS, SCHEMA, columns_holding
from oversight_health.dashboard.components.filter_bar import choice
from oversight_health.dashboard.components.markup import Content, link, notice, pill, prose, table, tag, write
from oversight_health.dashboard.components.paging import paged
from oversight_health.dashboard.components.record_story import record_dialog, time_of
from oversight_health.dashboard.state.view import FILTERS, View
from oversight_health.evidence.export import write_records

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
_ORDERS = {"newest": "Newest first", "oldest": "Oldest first", "quickest": "Quickest review", "longest": "Longest wait"}
_SEARCHED = ("gate", "thread_id", "record_id", "request_id", *columns_holding("person", "text"))
_GLIMPSE = 70


def show(view: View) -> None:
    finding, audience = view.finding("finding"), view.visit.audience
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
        text = st.text_input("Search", type="search", placeholder="A name, id, amount or word", key="search").strip()
        kind = choice("show", "Show", {key: words for key, (words, _) in _KINDS.items()})
        order = choice("order", "Order", _ORDERS)

    records = view.assessment.records
    if finding:
        records = view.assessment.records_behind(finding)
    elif kind != "waiting":
        records = rows_in(records, view.verdict.period)
    if kind == "waiting":
        waiting = view.of_period(view.assessment.measures.controls.pending)["record_id"]
        records = records.filter(pl.col("record_id").is_in(waiting.implode()))
    places = _matching(records, view.matches & _KINDS[kind][1], text, order)
    if places.is_empty():
        everything = link(view.address(show=None, **dict.fromkeys(FILTERS)), "clear the filters.")
        write(notice("insufficient_data", "No record matches. Change the search or the period, or", everything))
    else:
        _table(view, records, places, text)
    if "record" in view.query:
        record_dialog(view, view.query["record"])


def _matching(records: pl.DataFrame, wanted: pl.Expr, text: str, order: str) -> pl.Series:
    """The places of the matching records, in order. Only the page on screen is ever copied."""
    rows = records.lazy().with_row_index("place").filter(wanted)
    for word in text.split():
        pattern = f"(?i){pl.escape_regex(word)}"
        rows = rows.filter(
            pl.any_horizontal(
                pl.col(_SEARCHED).cast(pl.String).str.contains(pattern), pl.col("outcome") == word.lower()
            )
        )
    keys = {
        "newest": -pl.col("place").cast(pl.Int64),
        "oldest": pl.col("place"),
        "quickest": pl.col("review_seconds"),
        "longest": -pl.col("wait_seconds"),
    }
    return rows.select("place", key=keys[order]).sort("key", "place", nulls_last=True).collect()["place"]


def _table(view: View, records: pl.DataFrame, places: pl.Series, text: str) -> None:
    def as_csv() -> bytes:
        file = BytesIO()
        write_records(records.select(SCHEMA.names())[places], file, "csv")
        return file.getvalue()

    with st.container(horizontal=True, vertical_alignment="center"):
        zone = tag("span.muted", f" · Choose one to see it in full. Times are in {view.visit.zone.key}.")
        write(tag("p", tag("strong", counted(len(places), "record")), zone))
        st.download_button(
            "CSV",
            as_csv,
            "simulated-records.csv" if view.visit.workspace.is_sample else "records.csv",
            "text/csv",
            on_click="ignore",
            icon=":material/download:",
            size="small",
        )
    with paged(len(places), view.address(record=None), text) as rows:
        lines = (_line(view, record) for record in records[places[rows]].iter_rows(named=True))
        labels = (LABELS[column] for column in ("gate", "approver", "outcome"))
        headings = ("When", *labels, "Review time, at most", "Request")
        shown = (0, 1, 3) if view.visit.audience.minimum_group else range(len(headings))
        write(table([headings[n] for n in shown], ([line[n] for n in shown] for line in lines), numbers=(4,)))


def _line(view: View, record: dict[str, Any]) -> tuple[Content, ...]:
    request = record["shown"] or record["parameters"] or ""
    review = None if record["review_seconds"] is None else duration(record["review_seconds"])
    outcome = OUTCOME_WORDS[record["outcome"]]
    if record["automatic"] and record["outcome"] != "expired":
        outcome += " by a rule"
    when = time_of(record, view.visit.zone, "decided_at", "requested_at", "opened_at")
    return (
        link(view.address(record=record["record_id"]), when, classes=".opens"),
        record["gate"],
        record["approver"],
        outcome if record["outcome"] == "approved" else tag("strong", outcome),
        pill("watch", review, title="Too fast to read") if record["fast"] else review,
        tag("span.glimpse.muted", request[:_GLIMPSE]),
    )
