"""The actions of several sources together, where a log tells of another's calls, or of runs of another's requests."""

import polars as pl

from oversight_health.connectors.action import IS_CALL, merge_actions, with_digests
from oversight_health.connectors.logs.records.ids import NUMBERED
from oversight_health.connectors.record import RECORD_TIME

_THREAD, _NAMED = pl.col("thread_id"), pl.col("pause_id")
# Only a source that holds whole threads numbers their steps.
_IS_LOGGED = pl.col("step").is_null()
_SEEKS_A_REQUEST = IS_CALL & _IS_LOGGED & pl.col("record_id").is_null() & _NAMED.is_not_null()


def actions_across(actions: pl.DataFrame, records: pl.DataFrame) -> pl.DataFrame:
    """As `merge_actions`, without the runs of planted requests."""
    if actions.is_empty():
        return actions
    # No id joins a log's call to the same call in the agent's own store, so the store stands for its threads.
    actions = actions.filter(~_IS_LOGGED | _THREAD.is_null() | _IS_LOGGED.all().over("thread_id"))
    # Gaps are counted as threads, so a thread has one a day at most.
    is_first = pl.struct("kind", "source", _THREAD, pl.col("at").dt.date()).is_first_distinct()
    actions = _with_named_requests(actions.filter((pl.col("kind") != "gap") | is_first), records)
    # Telemetry has a record for each call that a rule let through, and its actions rightly say that nobody was asked.
    is_acting = pl.col("source").is_in(actions["source"].unique().implode())
    merged = merge_actions([actions], records.filter(~(pl.col("automatic") & (pl.col("origin") == "log") & is_acting)))
    return merged.join(records.filter("planted"), on="record_id", how="anti", maintain_order="left")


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
    is_signed = (pl.col("outcome").is_in(["approved", "edited"]) & (pl.col("decided_at") <= pl.col("at"))).fill_null(
        False
    )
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
            approved_tool=pl.when("is_changed").then("tool"),
            approved_arguments=pl.when("is_changed").then("parameters"),
        )
    )
