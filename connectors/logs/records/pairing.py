"""Folding a request's events into its records, whatever order and files they came in.

Events with the same request id have one `key`. A `round` is one asking under that key, with its answers. Several
answers in a round are told apart by who gave them and at which `stage`.
"""

import polars as pl

from oversight_health.connectors.accounting import NO_TIME, Skips, how_to_set, quoted
from oversight_health.connectors.identity.digests import SEPARATOR, quick_digests, with_ordinals
from oversight_health.connectors.identity.names import folded_name
from oversight_health.connectors.identity.trace import trace_of
from oversight_health.connectors.logs.cells.meanings import as_outcome
from oversight_health.connectors.logs.records.ids import NUMBERED
from oversight_health.connectors.logs.records.logged_runs import logged_runs
from oversight_health.connectors.logs.roles.event_names import CLOSING, FAILED
from oversight_health.connectors.logs.table import places_of, without
from oversight_health.connectors.reading import DUPLICATE, JOINED, UNRELATED

NO_KEY = "no id to pair the event by"

_KIND, _OUTCOME, _TIME = pl.col("kind"), pl.col("outcome"), pl.col("time")
_ASKS = _KIND == "requested"
_CLOSES = _KIND.is_in(list(CLOSING)) & (_OUTCOME != "pending")
_ECHO = pl.duration(minutes=1)
_ORDER = {"requested": 0, "opened": 1, "edited": 2, "executed": 4}
# Columns that any of a request's events may fill. Where they disagree, the request event wins.
_SHARED = (
    *("thread_id", "pause_id", "position", "gate", "channel", "requester", "shown", "shown_words", "shown_recorded"),
    *("refusable", "parameters", "parameters_digest", "policy_reason", "on_timeout", "planted"),
)


def pair(
    events: pl.DataFrame, skips: Skips, warnings: list[str]
) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame | None]:
    """A row for each answer and each request that has none; the runs whose request may be elsewhere; the actions."""
    logged = events
    is_stray = _KIND.eq_missing(FAILED) | (pl.col("request_id").is_null() & ~pl.col("is_sure"))
    events = without(events, is_stray, UNRELATED, skips)
    events = without(events, pl.col("request_id").is_null(), NO_KEY, skips)
    events = _with_keys(events)
    unknown = events.filter(_KIND.is_null())["event"].value_counts()
    if names := unknown.sort("count", "event", descending=[True, False])["event"].to_list():
        warnings.append(
            f"these events were not understood, and change no record: {quoted(names, 10)}. If one answers a request, "
            'add a line like events = { denied = ["..."] } to its [[sources]] entry in oversight.toml.'
        )
    is_loose = ~pl.col("is_sure").any().over("key")
    runs = events.filter(is_loose, _KIND == "executed", _TIME.is_not_null(), pl.col("own_request_id").is_not_null())
    events = without(events, is_loose, UNRELATED, skips)
    events = without(events, _TIME.is_null(), NO_TIME, skips)
    events = events.with_columns(who=folded_name(pl.col("approver")))
    events = events.sort("key", "time", _KIND.replace_strict(_ORDER, default=3), "who", "outcome", "event")
    is_copy = ~pl.struct("key", "time", "event", "who", "outcome", "stage").is_first_distinct()
    events = _with_facts(_with_stages(_with_rounds(without(events, is_copy, DUPLICATE, skips))))
    said_again = _CLOSES & ~pl.struct("round", "who", "outcome", "stage").is_first_distinct()
    if crowded := places_of(events.filter(said_again, _ASKS.sum().over("round") > 1)):
        warnings.append(
            f"some ids were asked and answered more than once, and count once (first at {'; '.join(crowded)}). "
            f"If those are different requests, {how_to_set('request_id')}, naming the field that tells them apart."
        )
    events = without(events, said_again, DUPLICATE, skips)
    records = _records(without(events, ~_stands_for_a_record(), JOINED, skips))
    return (
        records,
        trace_of(runs, ran_at="time").hstack(runs.select("gate", "thread_id")),
        logged_runs(logged, events, records),
    )


def _with_keys(events: pl.DataFrame) -> pl.DataFrame:
    """Key events by request id, and by thread where all name it: ids such as `call_1` repeat across threads."""
    thread = pl.col("thread_id")
    is_threaded = thread.filter("is_sure").is_not_null().all().over("request_id")
    thread = pl.when(is_threaded).then(thread.fill_null(thread.min().over("request_id")))
    events = events.with_columns(key=pl.concat_str("request_id", thread.fill_null(""), separator=SEPARATOR))
    if events["part"].n_unique() < 2:
        return events
    # Two offices' logs can each hold a whole request under one id.
    whole = events.group_by("key", "part").agg(asked=_TIME.filter(_ASKS).min(), answered=_TIME.filter(_CLOSES).max())
    asked, answered = pl.col("asked"), pl.col("answered")
    at_once = (
        whole.filter(asked <= answered)
        .sort("asked")
        .filter(asked.is_between(asked.shift(), answered.cum_max().shift(), closed="none").over("key"))
    )
    apart = pl.concat_str("key", pl.col("part").cast(pl.String), separator=SEPARATOR)
    return events.with_columns(key=pl.when(pl.col("key").is_in(at_once["key"].implode())).then(apart).otherwise("key"))


def _with_rounds(events: pl.DataFrame) -> pl.DataFrame:
    """Start a new round at a request that follows an answer under the same key. An unanswered repeat is a retry."""
    step = pl.when(_ASKS).then(False).when(_CLOSES).then(True)
    after_answer = step.forward_fill().shift().over("key").fill_null(False)
    asks_again = _ASKS & after_answer & (_ASKS.cum_sum().over("key") > 1)
    events = events.with_columns(asks_again=asks_again.fill_null(False))
    starts = pl.col("asks_again") | pl.col("key").is_first_distinct()
    return events.with_columns(round=starts.cum_sum(), is_repeat=pl.col("asks_again").cum_sum().over("key") > 0)


def _with_stages(events: pl.DataFrame) -> pl.DataFrame:
    """Put an answer at another stage if it names another gate, or has another name and is too late to be an echo."""
    answer = ("round", "who", "outcome")
    first = pl.col("event", "time").first().over(answer).name.prefix("first_")
    is_later = (pl.col("event") != pl.col("first_event")) & (_TIME - pl.col("first_time") > _ECHO)
    gate = pl.when(pl.col("gate") != pl.col("gate").drop_nulls().first().over(answer)).then("gate")
    stage = pl.concat_str("stage", gate, pl.when(is_later).then("event"), separator=SEPARATOR, ignore_nulls=True)
    return events.with_columns(first).with_columns(stage=stage)


def _with_facts(events: pl.DataFrame) -> pl.DataFrame:
    """Give every event what the others of its round tell."""

    def first(column: str, among: pl.Expr) -> pl.Expr:
        return pl.col(column).filter(among).drop_nulls().first()

    opens, gate = _KIND == "opened", pl.col("gate")
    runs = (_KIND == "executed") & (gate == first("gate", _ASKS)).fill_null(True)
    # Where the request is in another file, the arguments that ran must not pass for those that were approved.
    is_not_asked = (_KIND == "executed") & (_CLOSES.any() & ~_ASKS.any()).over("round")
    events = events.with_columns(
        pl.when(~is_not_asked.fill_null(False)).then(pl.col("parameters", "parameters_digest")).name.keep()
    )
    filled = [name for name in _SHARED if events[name].count()]
    facts = events.group_by("round").agg(
        *(first(name, _ASKS).fill_null(pl.col(name).drop_nulls().first()) for name in filled),
        **{f"asked{ending}": first(f"time{ending}", _ASKS) for ending in ("", "_written", "_coarseness")},
        opened_by_anyone=first("time", opens & pl.col("who").is_null()),
        first_opened=first("time", opens),
        ran=first("time", runs),
        last_approval=_TIME.filter(_OUTCOME.is_in(["approved", "edited"]) & (first("time", runs) >= _TIME)).max(),
        answered=first("time", _CLOSES & ~_OUTCOME.is_in(["expired", "abandoned"])),
        is_closed=_CLOSES.any(),
        is_puzzling=_KIND.is_null().any(),
        lines=pl.col("row_key").sort().str.join(),
        headings=pl.col("headings").sum(),
    )
    events = events.drop(*filled, "headings").join(facts, on="round", maintain_order="left")
    person = ("round", "who")
    return events.with_columns(
        opened=first("time", opens).over(person),
        # An edit that its author then approves is one decision: an edit, made when it was approved.
        edited_at=first("time", _OUTCOME == "edited").over(person),
        approved_at=first("time", _OUTCOME == "approved").over(person),
        logs_runs=(_KIND == "executed").any(),
    )


def _stands_for_a_record() -> pl.Expr:
    """The events that become records: each answer that counts, or else the first event of a round that has none."""
    is_draft = (_OUTCOME == "edited") & (pl.col("approved_at") >= _TIME)
    is_late_timer = _OUTCOME.is_in(["expired", "abandoned"]) & (pl.col("answered") <= _TIME)
    # "approval_resolved" after "approval_granted" adds nothing.
    is_echo = (
        (_OUTCOME == "unknown")
        & (pl.col("answer") == pl.col("event"))
        & (_CLOSES & (_OUTCOME != "unknown")).any().over("round")
    )
    is_answer = _CLOSES.fill_null(False) & ~pl.any_horizontal(is_draft, is_late_timer, is_echo).fill_null(False)
    return is_answer | (~pl.col("is_closed") & pl.col("round").is_first_distinct())


def _records(rows: pl.DataFrame) -> pl.DataFrame:
    """Turn the events that stand for records into those records, with the facts of their rounds."""
    closed, ran = pl.col("is_closed"), pl.col("ran").is_not_null()
    opened = pl.coalesce("opened", "opened_by_anyone", pl.when(pl.col("who").is_null() | ~closed).then("first_opened"))
    # A run after a later approval belongs to that approval.
    overtaken = ~_OUTCOME.is_in(["approved", "edited"]) & (pl.col("last_approval") > _TIME)
    # The id leaves out the gate, and the thread where it can. An answer seldom repeats them, and must get the same id
    # when it is read without its request.
    key = pl.col("request_id")
    thread = pl.when(key.str.contains(NUMBERED)).then("thread_id")
    rows = rows.with_columns(
        id=quick_digests(pl.lit("events"), key, thread, pl.when("is_repeat").then(pl.col("asked_written").dt.epoch())),
        ordinal=pl.int_range(pl.len()).over("round"),
        row_key=quick_digests(pl.col("lines"), pl.col("row_key")),
        ran_at="ran",
        request_id=pl.when("is_repeat")
        .then(pl.format("{} {}", "request_id", pl.col("asked_written").dt.strftime("%Y-%m-%dT%H:%M:%S")))
        .otherwise("request_id"),
        outcome=pl.when(~closed & ran)
        .then(pl.when("is_puzzling").then(as_outcome("unknown")).otherwise(as_outcome("bypassed")))
        .when(~closed)
        .then(as_outcome("pending"))
        .when((_OUTCOME == "approved") & (pl.col("edited_at") <= _TIME))
        .then(as_outcome("edited"))
        .otherwise(_OUTCOME),
        answer=pl.when(closed).then("answer"),
        automatic=closed & pl.col("automatic"),
        approver=pl.when(closed).then("approver"),
        requested_at=pl.coalesce("asked", "requested_at"),
        requested_at_coarseness=pl.coalesce("asked_coarseness", "requested_at_coarseness"),
        opened_at=pl.when(~closed | (opened <= _TIME)).then(opened).fill_null(pl.col("opened_at")),
        decided_at=pl.when(closed).then(_TIME),
        decided_at_later=pl.when(closed).then("time_later"),
        decided_at_coarseness=pl.when(closed).then("time_coarseness"),
        executed=pl.when("logs_runs").then(ran & ~overtaken.fill_null(False)).otherwise("executed"),
    )
    on_timeout = pl.when(_OUTCOME == "expired").then("on_timeout")
    return rows.with_columns(on_timeout, record_id=with_ordinals(rows))
