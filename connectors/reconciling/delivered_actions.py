"""What a delivery's actions add to those that are known, and which version of each action then counts."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

import polars as pl

from oversight_health.connectors.action import (
    ACTION_SCHEMA,
    ACTION_TEXT,
    IS_CALL,
    IS_GAP,
    IS_UNRUN,
    is_checked_by_arguments,
)
from oversight_health.connectors.reconciling.known import Known
from oversight_health.connectors.reconciling.rows import STARTED_AT, STORED_ACTIONS
from oversight_health.connectors.record import TIME

_COMPARED = [name for name in ACTION_SCHEMA if name not in ("source", "arguments_digest", *ACTION_TEXT)]


@dataclass(frozen=True, repr=False)
class ActionChanges:
    actions: pl.DataFrame
    """The known rows, with the arguments that only their source has, and then the fresh ones."""
    fresh: pl.DataFrame
    left: pl.Series
    replaced: pl.Series
    """These two are entries, as in an `Import`."""
    new_calls: int


def action_changes(
    known: Known,
    stream: str,
    delivered: pl.DataFrame,
    passed_over: pl.Series,
    guarded: Collection[str] | None,
    is_same_file: bool,
) -> ActionChanges:
    """`passed_over` are threads that were not read. `guarded` is None where the history keeps no arguments at all."""
    ours = known.action_lives.filter(pl.col("stream") == stream)
    before = ours.filter(pl.col("closed").is_null())
    rows = _with_entries(delivered, before.filter("stands"), guarded)
    is_passed_over = pl.col("stands") & _among("thread_id", passed_over)
    leaving = before.filter(~_among("entry", rows["entry"]), ~is_passed_over)

    is_lost = IS_CALL & pl.col("stands") & ~_among("action_id", rows["action_id"])
    cut_short = ours.filter(is_lost, _among("thread_id", rows["thread_id"]))["thread_id"]
    fresh = rows.filter(pl.col("entry").is_null())
    if until := known.actions_until(stream):
        pruned = rows.filter(IS_GAP, pl.col("step").is_not_null())["thread_id"]
        fresh = _without_remnants(fresh, pruned, cut_short, ours.filter("stands", IS_GAP)["thread_id"], until)
    # A gap has closed if its thread is there with every call that it ever had.
    has_closed = IS_GAP & _among("thread_id", rows["thread_id"]) & ~_among("thread_id", cut_short)
    is_replaced = has_closed | (is_same_file and not rows.is_empty())

    last = known.actions["entry"].last() or 0
    numbers = {"entry": pl.int_range(1, pl.len() + 1) + pl.lit(last), "import": pl.lit(len(known.imports) + 1)}
    fresh = fresh.with_columns(**numbers).select(STORED_ACTIONS.names()).cast(STORED_ACTIONS)
    texts = rows.select("entry", *ACTION_TEXT).drop_nulls("entry")
    kept = known.actions.update(texts, on="entry", maintain_order="left") if texts.height else known.actions
    return ActionChanges(
        pl.concat([kept, fresh]) if fresh.height else kept,
        fresh,
        leaving.filter(~is_replaced)["entry"],
        leaving.filter(is_replaced)["entry"],
        fresh.filter(IS_CALL, ~_among("action_id", known.action_lives.filter("stands")["action_id"])).height,
    )


def _among(column: str, values: pl.Series) -> pl.Expr:
    return pl.col(column).is_in(values.implode()).fill_null(False)


def _with_entries(rows: pl.DataFrame, current: pl.DataFrame, guarded: Collection[str] | None) -> pl.DataFrame:
    """Give each unchanged action its stored `entry`. One whose arguments have become needed is stored again."""
    rows = each_once(rows)
    if current.is_empty() or rows.is_empty():
        return rows.with_columns(entry=pl.lit(None, pl.Int64))
    has_text = pl.col("arguments").is_not_null()
    kept = current.select("action_id", "entry", has_text=has_text, all=pl.lit(current.select(_COMPARED).hash_rows()))
    rows = rows.with_columns(all=rows.select(_COMPARED).hash_rows())
    rows = rows.join(kept.unique("action_id", keep="last"), on=["action_id", "all"], how="left", maintain_order="left")
    is_needed = pl.lit(False) if guarded is None else has_text & is_checked_by_arguments(guarded)
    return rows.with_columns(entry=pl.when(pl.col("has_text") | ~is_needed).then("entry")).drop("all", "has_text")


def _without_remnants(
    fresh: pl.DataFrame, pruned: pl.Series, cut_short: pl.Series, had_gaps: pl.Series, until: datetime
) -> pl.DataFrame:
    """What is left of a pruned thread can show a call that is kept already, under another id and without its approval.

    So only its calls after `until` are added. If there are none, the history has the whole thread, and needs no gap.
    """
    is_old = _among("thread_id", pruned) & (pl.col("at") <= pl.lit(until, TIME))
    fresh = fresh.filter(~(is_old & ~IS_GAP & _among("thread_id", cut_short)))
    return fresh.filter(~(is_old & IS_GAP & ~_among("thread_id", had_gaps) & ~IS_CALL.any().over("thread_id")))


def each_once(actions: pl.DataFrame) -> pl.DataFrame:
    """Each action once. An older copy shows as waiting what has run, and a later export can lack a run's request."""
    if not actions["action_id"].hash().is_duplicated().any():
        return actions
    ranked = actions.reverse().sort(IS_GAP, IS_UNRUN, pl.col("record_id").is_null(), maintain_order=True)
    return ranked.unique("action_id", keep="first", maintain_order=True)


def standing_actions(known: Known) -> pl.DataFrame:
    """The best version of each action that has not been withdrawn, with the id that its request is kept under."""
    rows = _with_kept_requests(known.action_lives.filter("stands", ~pl.col("is_replaced")), known.standing)
    if rows["import"].n_unique() == 1:
        return each_once(rows).select(ACTION_SCHEMA.names())
    rows = each_once(rows.with_columns(first_import=pl.col("import").min().over("call_id")))
    # A call that is pruned while it waits comes back in a later import under another id, with the same request.
    first = pl.col("first_import")
    latest = pl.coalesce(it.max().over("record_id", "tool") for it in (pl.when(~IS_UNRUN).then(first), first))
    is_overtaken = IS_UNRUN & pl.col("record_id").is_not_null() & (first != latest)
    return _with_remnants_joined(rows.filter(~is_overtaken)).select(ACTION_SCHEMA.names())


def _with_remnants_joined(rows: pl.DataFrame) -> pl.DataFrame:
    """Recognise calls that pruning has given a new id.

    A run that ended at the same moment as a stored one is that run. Any other is a replay of it, provided that its
    request covered no other call of the tool.
    """
    is_run = IS_CALL & ~IS_UNRUN & pl.col("step").is_not_null()
    is_doubtful = is_run & _among("thread_id", rows.filter(IS_GAP)["thread_id"])
    runs, first = rows.filter(is_doubtful), pl.col("first_import")
    if runs.is_empty():
        return rows
    runs = runs.filter(first == first.min().over("thread_id", "tool", "at"))
    request = ("record_id", "tool")
    is_alone = (pl.col("call_id").n_unique() == first.n_unique()).over(request) & pl.col("record_id").is_not_null()
    original = pl.col("call_id").sort_by(first).first().over(request)
    runs = runs.with_columns(call_id=pl.when(is_alone).then(original).otherwise("call_id"))
    return pl.concat([rows.filter(~is_doubtful), runs])


def _with_kept_requests(actions: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """A reader's id can stand for several records, as when each office or month numbers its requests from 1.

    An action's own is the last that its source had asked by then.
    """
    moved = rows.select("record_id", "kept_as").filter(pl.col("record_id") != pl.col("kept_as"))["record_id"]
    citing = actions.filter(_among("record_id", moved)).select("entry", "record_id", "stream", "at")
    if citing.is_empty():
        return actions
    requests = rows.filter(_among("record_id", moved)).select("record_id", "kept_as", own="stream", since=STARTED_AT)
    is_own, is_later = pl.col("stream").eq_missing(pl.col("own")), pl.col("since") > pl.col("at")
    found = (
        citing.join(requests, on="record_id")
        .sort(~is_own, is_later, (pl.col("at") - pl.col("since")).abs(), "kept_as", nulls_last=True)
        .unique("entry", keep="first")
    )
    return actions.update(found.select("entry", record_id="kept_as"), on="entry", maintain_order="left")
