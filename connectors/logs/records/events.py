"""An event log's lines, each with its kind, time, outcome and people, ready for `pairing.py`."""

import re

import polars as pl

from oversight_health.connectors.identity.digests import SEPARATOR, quick_digests
from oversight_health.connectors.logs.cells.meanings import as_outcome, satisfying, translated
from oversight_health.connectors.logs.headings import heading_key, roles_of
from oversight_health.connectors.logs.records.ids import contents, heading_sums
from oversight_health.connectors.logs.records.logged_runs import about_runs
from oversight_health.connectors.logs.roles.event_names import CLOSING, Meaning, is_automatic
from oversight_health.connectors.logs.roles.layout import Layout
from oversight_health.connectors.logs.roles.recognition import MAY_NOT_HAVE_DECIDED
from oversight_health.connectors.record import SCHEMA

_KIND = pl.col("kind")
_STAGE = re.compile(r"(stage|step|tier|role|(approval|review|signoff)level)(name|no|number|id)?$")


def events_of(values: pl.DataFrame, layout: Layout, meanings: dict[str, Meaning]) -> pl.DataFrame:
    """Give each event its `kind` and `time`, and put its people and text in the columns that its kind implies."""
    names = values["event"]
    events = values.with_columns(
        kind=translated(names, lambda name: meanings[name].kind, pl.String),
        is_sure=satisfying(names, lambda name: meanings[name].is_sure),
        channel=pl.col("channel").fill_null(translated(names, lambda name: meanings[name].channel, SCHEMA["channel"])),
        automatic=pl.col("automatic") | satisfying(names, is_automatic),
    )
    events = events.with_columns(
        **about_runs(layout),
        row_key=quick_digests(pl.lit(contents(layout.table))),
        headings=heading_sums(layout.table),
        own_request_id="request_id",
        stage=_stages(names, layout),
    )
    if not layout.has("request_id"):
        events = events.with_columns(request_id="row_key")
    asks, closes = _KIND == "requested", _KIND.is_in(list(CLOSING))

    times = {}
    for ending in ("", "_later", "_written", "_coarseness"):
        asked, opened, decided, time = (
            pl.col(f"{role}{ending}") for role in ("requested_at", "opened_at", "decided_at", "time")
        )
        own = pl.when(asks).then(asked).when(_KIND == "opened").then(opened).when(closes).then(decided)
        # Where every line has only a `created_at`, that is the event's time.
        times[f"time{ending}"] = pl.coalesce(own, time, decided, asked)
    is_stated = (
        "requested_at" in layout.configured or not roles_of(layout.field("requested_at")).get("requested_at", (0, 0))[1]
    )
    by_name = _KIND.replace_strict(CLOSING, default=None, return_dtype=SCHEMA["outcome"])
    # "approval_responded" beside `decision: approve` is an approval.
    by_field = pl.when(_KIND.is_in(["decided", "responded"]) | ((_KIND == "granted") & (pl.col("outcome") == "edited")))
    is_answer = (_KIND == "decided") & (pl.col("channel") == "help")
    outcome = pl.coalesce(by_field.then("outcome"), pl.when(is_answer).then(as_outcome("responded")), by_name)
    events = events.with_columns(
        **times,
        requested_at=pl.when(is_stated & (pl.col("requested_at") < times["time"])).then("requested_at"),
        outcome=pl.when(pl.col("edited") & (outcome == "approved")).then(as_outcome("edited")).otherwise(outcome),
        answer=pl.coalesce("answer", "event"),
        policy_reason=pl.col("policy_reason").fill_null(pl.when(asks).then("reason")),
        comment=pl.when(closes).then(pl.coalesce("comment", "reason")),
    )
    # A run that says when it was requested tells of a request, if the settings make it a step of an approval.
    tells_of_a_request = (
        satisfying(names, lambda name: meanings[name].is_configured) & pl.col("requested_at").is_not_null()
    )
    return _with_people(events.with_columns(pl.col("is_sure") | tells_of_a_request), layout)


def _stages(names: pl.Series, layout: Layout) -> pl.Expr:
    """What tells one stage of an approval from the next: "approved by LEAD", or a field such as `step` or `role`."""
    fields = [pl.lit(layout.table.column(field)) for field in layout.fields if _STAGE.search(heading_key(field))]
    by_whom = pl.lit(names.str.to_lowercase().str.extract(r"[ _]by[ _](.+)"))
    return pl.concat_str(by_whom, *fields, separator=SEPARATOR, ignore_nulls=True)


def _with_people(events: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    """Take a request's actor as its requester, and an answer's as its approver unless the two are mostly one person."""
    asks = _KIND == "requested"
    for role in filter(layout.has, ("actor", "user")):
        person = pl.col(role)
        asker = person.filter(asks).first().over("request_id")
        same = events.select((person == asker).filter(_KIND.is_in(["granted", "denied"])).mean()).item()
        if not layout.is_off("requester") and events.filter(asks, pl.col("requester").is_null())[role].count():
            layout.taken["requester"] = (*layout.taken.get("requester", ()), *layout.taken[role])
            events = events.with_columns(pl.col("requester").fill_null(pl.when(asks).then(person)))
        if events.filter(~asks)["approver"].count() or "approver" in layout.configured:
            continue
        if (same or 0) > 0.8:
            layout.ask("approver", layout.field(role), MAY_NOT_HAVE_DECIDED)
        elif events.filter(~asks)[role].count():
            layout.taken["approver"] = layout.taken[role]
            return events.with_columns(approver=pl.when(~asks).then(person))
    return events
