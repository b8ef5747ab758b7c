"""Combining the actions of several sources: each call once, and linked to its request wherever that was recorded."""

import polars as pl

from oversight_health.connectors.action import (
    IS_CALL,
    IS_UNRUN,
    complete_actions,
    merge_actions,
    with_digests,
    with_kept_ids,
)
from oversight_health.connectors.identity.digests import SEPARATOR, are_distinct, quick_digests
from oversight_health.connectors.logs.records.ids import NUMBERED
from oversight_health.connectors.reconciling.merge import GONE
from oversight_health.connectors.record import CLOCKS_DIFFER_BY, IS_SIGNED, RECORD_TIME

_THREAD, _NAMED = pl.col("thread_id"), pl.col("pause_id")
# Only a source that holds whole threads numbers their steps.
_IS_LOGGED = pl.col("step").is_null()
_SEEKS_A_REQUEST = IS_CALL & _IS_LOGGED & pl.col("record_id").is_null() & _NAMED.is_not_null()
_BEFORE = {
    "approved_tool": pl.when("is_changed").then("tool"),
    "approved_arguments": pl.when("is_changed").then("parameters"),
}
_ALIKE = ("thread_id", "tool")


def actions_across(actions: pl.DataFrame, records: pl.DataFrame) -> pl.DataFrame:
    """As `merge_actions`, without the runs of planted requests."""
    if actions.is_empty():
        return actions
    actions = _with_late_comparisons(_with_named_requests(with_kept_ids(actions, records), records), records)
    actions = _without_second_sightings(_without_runs_logged_twice(actions, records), records)
    actions = pl.concat([actions, _lost_from_sight(actions, records)])
    # Gaps are counted as threads, so a thread has one a day at most.
    is_first = pl.struct("kind", "source", _THREAD, pl.col("at").dt.date()).is_first_distinct()
    actions = actions.filter((pl.col("kind") != "gap") | is_first)
    # Telemetry has a record for each call that a rule let through, and its actions rightly say that nobody was asked.
    is_acting = pl.col("source").is_in(actions["source"].unique().implode())
    merged = merge_actions([actions], records.filter(~(pl.col("automatic") & (pl.col("origin") == "log") & is_acting)))
    return merged.join(records.filter("planted"), on="record_id", how="anti", maintain_order="left")


def _among(columns: str | tuple[str, ...], rows: pl.DataFrame) -> pl.Expr:
    """Whether one of the rows has the same values, none of them empty."""
    key = pl.concat_str(columns, separator=SEPARATOR)
    return key.is_in(rows.select(key.drop_nulls()).to_series().implode()).fill_null(False)


def _without_runs_logged_twice(actions: pl.DataFrame, records: pl.DataFrame) -> pl.DataFrame:
    """Two logs that hold one request can each tell of its run. The one that saw a change is kept."""
    runs = actions.filter(IS_CALL, _IS_LOGGED, ~IS_UNRUN, pl.col("record_id").is_not_null())
    if are_distinct(runs["record_id"]):
        return actions
    # One folder can hold both logs. A request for one tool is for one call, so each id of that call is one log's.
    log = (
        "source",
        pl.when(pl.col("gate") == pl.col("tool"), pl.col("call_id") != pl.col("action_id")).then("call_id"),
    )
    runs = runs.join(records.select("record_id", "gate"), on="record_id")
    at, same_run = pl.col("at"), ("record_id", "tool", "turn")
    runs = runs.sort("at").with_columns(
        turn=pl.int_range(pl.len()).over("record_id", "tool", *log),
        since=at.min().over("source"),
        until=at.max().over("source"),
    )
    # Where one log ends before the other begins, the same call in both is a replay.
    is_replay = (pl.min("until") < pl.max("since")) & (pl.col("call_id").n_unique() == 1)
    is_copy = ((at - at.first()).abs() <= CLOCKS_DIFFER_BY) & ~is_replay & (pl.int_range(pl.len()) > 0)
    copies = runs.sort("is_changed", "source", descending=True, nulls_last=True).filter(is_copy.over(same_run))
    return actions.join(copies, on="action_id", how="anti", maintain_order="left")


def _without_second_sightings(actions: pl.DataFrame, records: pl.DataFrame) -> pl.DataFrame:
    """Drop the logged calls that the agent's own store also shows, and keep those that only the log has.

    No id joins the two. So a store has a logged call if it has settled the same request, and each of its runs also
    accounts for one logged run of that thread and tool, the nearest in time.
    """
    logged = actions.filter(_IS_LOGGED)
    stored = actions.filter(~_IS_LOGGED, _among("thread_id", logged))
    if stored.is_empty():
        return actions
    refused = records.filter(pl.col("outcome").is_in(["rejected", "responded", "expired"]))
    settled = stored.filter(IS_CALL, ~IS_UNRUN | _among("record_id", refused))
    runs = settled.filter(~IS_UNRUN).select(*_ALIKE, stored_at="at", stored=pl.len().over(_ALIKE)).sort("stored_at")
    calls = (
        logged.filter(IS_CALL, ~IS_UNRUN, _among("thread_id", stored))
        .sort("at", "action_id")
        .join_asof(runs, left_on="at", right_on="stored_at", by=_ALIKE, strategy="nearest", check_sortedness=False)
        .sort((pl.col("at") - pl.col("stored_at")).abs(), maintain_order=True)
        # The store knows that a refused call never ran, even if a log has a line for it.
        .filter(~_among("record_id", settled.filter(IS_UNRUN)))
    )
    is_extra = pl.int_range(pl.len()).over("source", *_ALIKE) >= pl.col("stored").fill_null(0)
    # A log that is written inside the tool sees what middleware changed or repeated, which leaves no trace in a store.
    is_hidden = _among("record_id", _overstepping(calls)) & ~_among("record_id", _overstepping(settled))
    # A tool that asks for approval in its own body is logged as failed when it pauses, and as run when refused.
    is_pause = (pl.col("result") == "error") & _among(_ALIKE, stored)
    added = calls.filter((is_extra & ~is_pause & ~_among("record_id", settled)) | is_hidden)
    may_be_refusal = _among("action_id", added) & _among(_ALIKE, settled.filter(IS_UNRUN))
    actions = actions.with_columns(pl.col("approval_unknown") | (may_be_refusal & pl.col("record_id").is_null()))
    # Once a log has shown more than the store, neither is known to hold the whole thread.
    is_doubt = (pl.col("kind") == "gap") & _among("thread_id", added)
    is_news = ~_among("thread_id", stored) | _among("action_id", added) | is_doubt
    is_outdated = _among(("record_id", "tool"), added)
    return actions.filter(pl.when(_IS_LOGGED).then(is_news).otherwise(~is_outdated))


def _overstepping(calls: pl.DataFrame) -> pl.DataFrame:
    """The calls that ran with other arguments than were approved, or more than once on one approval."""
    runs = pl.col("result").is_in(["ok", "empty"]).sum().over("record_id", "call_id")
    return calls.filter(pl.col("is_changed") | (runs > 1))


def _lost_from_sight(actions: pl.DataFrame, records: pl.DataFrame) -> pl.DataFrame:
    """A gap for each call that was last seen waiting, and may have run: many agents delete a thread when it ends."""
    may_have_run = (IS_SIGNED & pl.col("executed").ne_missing(False)) | pl.col("comment").eq_missing(GONE)
    ended = records.filter(may_have_run).select("record_id", ended=RECORD_TIME)
    lost = actions.filter(IS_UNRUN, ~_IS_LOGGED).join(ended, on="record_id", maintain_order="left")
    id = quick_digests(pl.lit("lost"), pl.col("action_id"))
    return complete_actions(lost.select("source", "thread_id", "step", action_id=id, kind=pl.lit("gap"), at="ended"))


def _with_named_requests(actions: pl.DataFrame, records: pl.DataFrame) -> pl.DataFrame:
    """A logged run may name a request that came in another file, or in an earlier sync."""
    seeking = actions.filter(_SEEKS_A_REQUEST)
    if seeking.is_empty():
        return actions
    found = _requests_named_by(with_digests(seeking), records)
    # Its request may be in a file that nobody gave, if its tool is one that asks.
    may_have_asked = pl.col("tool").is_in(records.filter(channel="approval")["gate"].unique().implode())
    actions = actions.with_columns(pl.col("approval_unknown") | (_SEEKS_A_REQUEST & may_have_asked.fill_null(False)))
    return actions.update(found, on="action_id")


def _with_late_comparisons(actions: pl.DataFrame, records: pl.DataFrame) -> pl.DataFrame:
    """A log that was rotated between a request and its answer has the run, but not the arguments that were approved."""
    runs = actions.filter(_IS_LOGGED, ~IS_UNRUN, pl.col("is_changed").is_null(), pl.col("record_id").is_not_null())
    if runs.is_empty():
        return actions
    is_plain = (pl.col("outcome") == "approved").all().over("request_id", "thread_id", "gate")
    approved = records.filter(is_plain).select(
        "record_id", "decided_at", "parameters", "parameters_digest", tool="gate"
    )
    found = (
        with_digests(runs)
        .join(approved, on=["record_id", "tool"])
        .filter(pl.col("decided_at") <= pl.col("at"))
        .with_columns(is_changed=pl.col("parameters_digest") != pl.col("arguments_digest"))
        .select("action_id", "is_changed", **_BEFORE)
    )
    return actions.update(found, on="action_id")


def _requests_named_by(runs: pl.DataFrame, records: pl.DataFrame) -> pl.DataFrame:
    """For each run, the last approval before it of the request with its id, or else whatever became of that."""
    facts = records.select(
        *("record_id", "gate", "outcome", "parameters", "parameters_digest"),
        named=pl.when(pl.col("origin") == "log").then("request_id").otherwise("pause_id"),
        thread=_THREAD,
        since=pl.coalesce("requested_at", RECORD_TIME),
        decided_at="decided_at",
    )
    # An id such as 17 is used again and again. One that is only its thread's names no single request.
    is_in_thread = (pl.col("thread") == _THREAD).fill_null(~_NAMED.str.contains(NUMBERED)) & _NAMED.ne_missing(_THREAD)
    is_signed = (IS_SIGNED & (pl.col("decided_at") <= pl.col("at"))).fill_null(False)
    pairs = (
        runs.drop("record_id")
        .join(facts, left_on="pause_id", right_on="named")
        .filter(is_in_thread, (pl.col("gate") == pl.col("tool")).fill_null(True), pl.col("since") <= pl.col("at"))
    )
    # Of a batch, or of a request that was edited, nothing says which arguments this run should have had.
    is_plain = is_signed & (
        (pl.col("outcome") == "approved").all() & (pl.col("parameters_digest").n_unique() == 1)
    ).over("action_id")
    pairs = pairs.with_columns(is_same=pl.col("parameters_digest") == pl.col("arguments_digest"))
    is_changed = pl.when(is_plain).then(~pl.col("is_same"))
    return (
        pairs.with_columns(is_changed=is_changed)
        .sort(pl.col("is_same").fill_null(False), is_signed, "since", "record_id")
        .unique("action_id", keep="last")
        .select(
            *("action_id", "record_id", "is_changed"),
            approval_unknown=False,
            **_BEFORE,
        )
    )
