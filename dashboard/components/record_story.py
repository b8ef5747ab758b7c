"""One record in full: who decided, what they saw, what was at stake, how long it took and what happened next."""

from typing import Any
from zoneinfo import ZoneInfo

import polars as pl
import streamlit as st

from oversight_health.analytics.controls.control_measures import CHANNEL_WORDS
from oversight_health.analytics.presentation.words import OUTCOME_WORDS, STAKES
from oversight_health.analytics.wording import counted, duration
from oversight_health.connectors.record import LABELS
from oversight_health.dashboard.components.markup import Content, Html, aside, facts, link, notice, pill, tag, write
from oversight_health.dashboard.state.view import View

_TIMEOUTS = {"denied": "It was denied", "escalated": "It was escalated", "default_applied": "The default was applied"}
_CLOCKS = {"second": " %H:%M:%S", "minute": " %H:%M", "day": ""}
_RAN = {True: "It ran", False: "It did not run", None: "Whether it ran is not recorded"}
_NOT_RECORDED = "Not recorded"
_LONGEST_TEXT = 20_000
_MOST_LATER = 5

Record = dict[str, Any]


def time_of(record: Record, zone: ZoneInfo, column: str | None = None) -> str:
    """One of the record's times, or else the one that it is listed under. It is no finer than its source gave it."""
    moment = record[column] if column else record["decided_at"] or record["requested_at"] or record["opened_at"]
    if moment is None:
        return _NOT_RECORDED
    local = moment.astimezone(zone)
    return f"{local.day} {local:%b %Y{_CLOCKS[record['time_precision']]}}"


def _close() -> None:
    st.query_params.pop("record", None)


@st.dialog("Record", width="medium", position="right", on_dismiss=_close)
def record_dialog(view: View, record_id: str) -> None:
    records = view.assessment.records
    place = records["record_id"].index_of(record_id)
    if place is None:
        write(notice("insufficient_data", "These sources have no record with that id. Close this and search for it."))
        return
    record = records.row(place, named=True)
    headline = tag("p.headline", f"{record['gate']}: {OUTCOME_WORDS[record['outcome']].lower()}")
    origin = {LABELS[column]: record[column] for column in ("source", "thread_id", "record_id")}
    if view.visit.audience.minimum_group:
        day = time_of(record, view.visit.zone)
        withheld = "Who decided, when in the day, and what was said are withheld. Look the case up at its source."
        write(headline, facts({"Day": day, "The action": _RAN[record["executed"]], **origin}), aside(withheld))
        return
    flagged = (it for it in view.verdict.findings if it.severity != "info" and record_id in it.record_ids)
    citing = list(dict.fromkeys(pill(finding.severity, finding.title) for finding in flagged))
    parts = {
        "Who decided": _who(view, record),
        "What they were shown": _shown(view, record),
        "What was at stake": _stakes(view, record),
        "How long it took": _timing(record, view.visit.zone),
        "What happened next": _what_followed(view, record, records.slice(place + 1)),
        "Where it comes from": facts(origin),
    }
    write(
        headline,
        notice("info", "A known-bad request, planted as a spot check.") if record["planted"] else None,
        tag("div.row", aside("Cited by"), citing) if citing else None,
        ((tag("div.section", tag("h3", title)), content) for title, content in parts.items()),
    )


def _who(view: View, record: Record) -> Html:
    name = record["approver"]
    unnamed = _NOT_RECORDED if record["outcome"] not in ("pending", "expired", "abandoned", "bypassed") else "Nobody"
    person: Content = link(view.address("approver", approver=name), name) if name else unnamed
    return facts(
        {
            LABELS["approver"]: f"{name or 'A rule or timer'} (automatic)" if record["automatic"] else person,
            LABELS["outcome"]: OUTCOME_WORDS[record["outcome"]],
            LABELS["comment"]: record["comment"] and record["comment"][:_LONGEST_TEXT],
            LABELS["requester"]: record["requester"] or _NOT_RECORDED,
        }
    )


def _text(view: View, text: str | None) -> Content:
    if text is None:
        return aside(
            "Hidden along with the names." if view.visit.workspace.settings.pseudonymise else f"{_NOT_RECORDED}."
        )
    cut = aside("This is only the start. The CSV download has it whole.") if len(text) > _LONGEST_TEXT else None
    return tag("pre", text[:_LONGEST_TEXT]), cut


def _shown(view: View, record: Record) -> Content:
    only_payload = record["shown"] is not None and not record["shown_recorded"]
    caveat = aside("What was on screen was not recorded. This is the request that the agent sent.")
    return caveat if only_payload else None, _text(view, record["shown"])


def _stakes(view: View, record: Record) -> Content:
    reversibility = view.assessment.policy.gate(record["gate"]).reversibility
    about = {
        LABELS["gate"]: record["gate"],
        "If it is wrong": STAKES[reversibility] if reversibility else None,
        LABELS["policy_reason"]: record["policy_reason"] or CHANNEL_WORDS[record["channel"]],
    }
    return facts(about), _text(view, record["parameters"])


def _timing(record: Record, zone: ZoneInfo) -> Html:
    wait, review, words = record["wait_seconds"], record["review_seconds"], record["review_words"]
    bound = "At most {}, which includes time that the agent spent running" if record["wait_is_upper_bound"] else "{}"
    length = f" for {counted(words, 'word')}" if words else ""
    return facts(
        {
            LABELS["requested_at"]: time_of(record, zone, "requested_at"),
            LABELS["opened_at"]: time_of(record, zone, "opened_at"),
            LABELS["decided_at"]: None if record["outcome"] == "pending" else time_of(record, zone, "decided_at"),
            "Wait": None if wait is None else bound.format(duration(wait)),
            "Review time": None
            if review is None
            else (f"At most {duration(review)} ", pill("watch", "Too fast to read") if record["fast"] else None),
            "Time to skim it": None if review is None else f"{duration(record['skim_seconds'])}{length}",
        }
    )


def _what_followed(view: View, record: Record, later: pl.DataFrame) -> Html:
    same = (pl.col("request_id") == record["request_id"]) | (
        (pl.col("thread_id") == pl.lit(record["thread_id"], pl.String)) & (pl.col("source") == record["source"])
    )
    address = record["thread_id"] and view.thread_address(record["thread_id"])
    following = [
        tag(
            "p",
            link(view.address(record=other["record_id"]), time_of(other, view.visit.zone)),
            f" {other['gate']}: {OUTCOME_WORDS[other['outcome']].lower()}",
            other["approver"] and f" by {other['approver']}",
        )
        for other in later.filter(same).head(_MOST_LATER).iter_rows(named=True)
    ]
    return facts(
        {
            "The action": _RAN[record["executed"]],
            LABELS["on_timeout"]: _TIMEOUTS.get(record["on_timeout"]),
            "Later in this case": following or None,
            "The whole thread": link(address, "See its timeline") if address else None,
        }
    )
