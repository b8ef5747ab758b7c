"""The action: one row per run of a tool call, gated or not. To add a column, declare it in `ACTION_COLUMNS`."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import datetime, timedelta
from operator import itemgetter
from typing import Literal, get_args

import polars as pl

from oversight_health.connectors.identity.digests import parameters_digest
from oversight_health.connectors.record import CLOCKS_DIFFER_BY, RECORD_TIME, TIME, Column, with_schema

Result = Literal["ok", "error", "empty", "not_run"]
Kind = Literal["call", "repeat", "gap"]

_NO = pl.lit(False)
_REQUEST = ["request_id", "thread_id", "gate"]

ACTION_COLUMNS = {
    "action_id": Column(pl.String, "Action id", "Unique, and the same from the call's proposal to its result", "id"),
    "kind": Column(
        pl.Enum(get_args(Kind)),
        "Kind",
        "`call`; `repeat`, a request that the user made more than once; or `gap`, where calls may be missing",
        "harmless",
        default=pl.lit("call"),
    ),
    "source": Column(pl.String, "Source", "Where it was read", "name"),
    "thread_id": Column(pl.String, "Thread or case", "The run, conversation or case", "id"),
    "step": Column(pl.Int32, "Step", "Its place in the thread, from 0", "harmless"),
    "at": Column(TIME, "When", "When it ended, or was proposed if it never ran, in UTC", "harmless"),
    "tool": Column(pl.String, "Tool", "The tool that ran, or was proposed", "name"),
    "arguments": Column(pl.String, "Arguments", "What it ran with, as JSON"),
    "arguments_digest": Column(
        pl.String,
        "Digest of the arguments",
        "Where they may have been dropped, what still matches the call to an approval in a log",
        "id",
    ),
    "result": Column(pl.Enum(get_args(Result)), "Result", "`ok`, `error`, `empty` or `not_run`", "harmless"),
    "is_blank": Column(
        pl.Boolean, "Whether it was blank", "It returned no text at all, not even `[]`", "harmless", default=_NO
    ),
    "call_id": Column(
        pl.String, "Call id", "Shared by the runs of one proposed call", "id", default=pl.col("action_id")
    ),
    "record_id": Column(pl.String, "Record id", "The approval request that covered it, whatever the answer", "id"),
    "pause_id": Column(pl.String, "Pause id", "That request's interrupt id", "id"),
    "position": Column(pl.Int32, "Position", "That request's place in its pause", "harmless"),
    "approval_unknown": Column(
        pl.Boolean,
        "Whether its approval is unknown",
        "It may have had an approval that the source does not show",
        "harmless",
        default=_NO,
    ),
    "is_changed": Column(
        pl.Boolean,
        "Whether it changed",
        "What ran differs from what was approved; empty when they cannot be compared",
        "harmless",
    ),
    "approved_tool": Column(pl.String, "Approved tool", "Where it changed, the tool that was put to a person", "name"),
    "approved_arguments": Column(pl.String, "Approved arguments", "Where it changed, the arguments before"),
    "is_exempt": Column(
        pl.Boolean,
        "Whether it was exempt",
        "Its gate's `ask_when` lets it through; empty if no rule has read it",
        "harmless",
    ),
}

ACTION_SCHEMA = pl.Schema({name: column.dtype for name, column in ACTION_COLUMNS.items()})
ACTION_TEXT = tuple(name for name, column in ACTION_COLUMNS.items() if column.holds == "text")

IS_CALL = pl.col("kind") == "call"
IS_GAP = pl.col("kind") == "gap"
IS_UNRUN = pl.col("result").eq_missing("not_run")
ORDER = ("thread_id", "at", "step", "action_id")


def no_actions() -> pl.DataFrame:
    return pl.DataFrame(schema=ACTION_SCHEMA)


def complete_actions(partial: pl.DataFrame) -> pl.DataFrame:
    """Give typed rows exactly the action's columns, filling what has a default."""
    return with_schema(partial, ACTION_SCHEMA).with_columns(
        pl.col(name).fill_null(column.default.cast(column.dtype))
        for name, column in ACTION_COLUMNS.items()
        if column.default is not None
    )


def is_checked_by_arguments(guarded: Collection[str]) -> pl.Expr:
    """The calls whose arguments a control reads or a finding can cite. The rest, such as searches, quote the user."""
    return (pl.col("record_id").is_not_null() | pl.col("tool").is_in(list(guarded))).fill_null(False)


def with_digests(actions: pl.DataFrame) -> pl.DataFrame:
    """Fill `arguments_digest` on the calls that may yet be compared with a request from elsewhere."""
    is_uncompared = pl.col("record_id").is_null() | (pl.col("step").is_null() & pl.col("is_changed").is_null())
    wanted = pl.when(is_uncompared, pl.col("arguments_digest").is_null()).then("arguments")
    texts = actions.select(wanted.drop_nulls().unique()).to_series()
    digests = pl.Series(list(map(parameters_digest, texts)), dtype=pl.String)
    return actions.with_columns(
        pl.col("arguments_digest").fill_null(wanted.replace_strict(texts, digests, default=None))
    )


def result_of(text: str, *, failed: bool = False) -> Result:
    """Classify a tool's reply. Most tools report a failure as text, with a status that says all went well."""
    text = text.strip()
    return "error" if failed or text.startswith("Error") else "empty" if text in ("", "[]", "{}") else "ok"


def unseen(actions: pl.DataFrame, records: pl.DataFrame, *keys: str) -> pl.DataFrame:
    """Where actions may be missing, by `keys` and `source`: approval `requests` in whose thread no call can be seen,
    as in a log or once a thread has been deleted, and `threads` that show only some of their calls."""
    last = actions.drop_nulls("thread_id").group_by("thread_id").agg(last_action=pl.max("at"))
    records = records.join(last, on="thread_id", how="left")
    # A log can hold later requests of a thread than its last known action, and their calls are then unseen.
    is_current = (pl.col("origin") == "checkpoints") | (
        pl.coalesce("requested_at", RECORD_TIME) - pl.col("last_action") < timedelta(days=1)
    )
    is_cited = pl.col("record_id").is_in(actions["record_id"].drop_nulls().implode())
    seen = is_cited | (pl.col("last_action").is_not_null() & is_current.fill_null(True))
    requests = records.select(*keys, "source", lacks=(pl.col("channel") == "approval") & ~pl.col("planted") & ~seen)
    counts = (
        rows.group_by(*keys, "source").agg(pl.len().alias(name))
        for name, rows in (("requests", requests.filter("lacks")), ("threads", actions.filter(kind="gap")))
    )
    return pl.concat(counts, how="diagonal").group_by(*keys, "source").sum().sort(*keys, "source")


def unseen_in_words(source: str | None, requests: int, threads: int) -> str:
    parts = [f"no actions around {requests:,} of its approval requests"] if requests else []
    if threads:
        parts.append(f"only some actions in {threads:,} of its threads")
    return f"{source or 'A source'} shows {', and '.join(parts)}, so the agent may have done more than is listed."


def merge_actions(read: Iterable[pl.DataFrame], records: pl.DataFrame) -> pl.DataFrame:
    """Each action once, in order within its thread, with the id that its approval has among the merged `records`."""
    actions = pl.concat([no_actions(), *read])
    if actions.is_empty():
        return actions
    if actions["action_id"].is_duplicated().any():
        # An older copy of a database shows as waiting what a newer one shows as run.
        actions = actions.sort(pl.col("result") == "not_run", maintain_order=True).unique("action_id", keep="first")
    actions = _with_logged_approvals(with_kept_ids(actions.sort(ORDER), records), records)
    # The digest was only for matching, and is dropped because short arguments could be guessed from it.
    return actions.with_columns(arguments_digest=pl.lit(None, pl.String))


def with_kept_ids(actions: pl.DataFrame, records: pl.DataFrame) -> pl.DataFrame:
    """A request that two sources hold keeps the id that the first gave it."""
    place = ["thread_id", "pause_id", "position"]
    kept = records.select(*place, kept="record_id").drop_nulls().unique(place, keep="first")
    is_kept = pl.col("record_id").is_in(records["record_id"].implode())
    return (
        actions.join(kept, on=place, how="left", maintain_order="left")
        .with_columns(record_id=pl.when(is_kept).then("record_id").otherwise(pl.coalesce("kept", "record_id")))
        .drop("kept")
    )


def _with_logged_approvals(actions: pl.DataFrame, records: pl.DataFrame) -> pl.DataFrame:
    """A request that was approved outside the graph covers one later call of its thread and tool, if the details agree.

    Calls that succeeded and needed an approval are matched first, so that a failed or exempt one does not use it up.
    """
    is_used = pl.col("record_id").is_in(actions["record_id"].drop_nulls().implode())
    used = records.filter(is_used).select(_REQUEST)
    logged = (
        records.filter(pl.col("origin") != "checkpoints", pl.col("outcome").is_in(["approved", "edited"]))
        .join(used, on=_REQUEST, how="anti", nulls_equal=True, maintain_order="left")
        # Two signatures are one request.
        .unique([*_REQUEST, "parameters_digest"], keep="first", maintain_order=True)
        .select("thread_id", "record_id", "parameters_digest", tool="gate", since=RECORD_TIME - CLOCKS_DIFFER_BY)
    )
    bare = actions.filter(pl.col("record_id").is_null(), pl.col("result") != "not_run")
    bare = bare.join(logged, on=["thread_id", "tool"], how="semi")
    if bare.is_empty():
        return actions
    spare: dict[tuple[str, str, str | None], list[tuple[datetime, str]]] = defaultdict(list)
    for thread, id, details, tool, since in logged.sort("since").iter_rows():
        spare[thread, tool, details].append((since, id))
    bare = with_digests(bare).sort(pl.col("result") == "error", pl.col("is_exempt").fill_null(False), *ORDER)
    calls = bare.select("action_id", "thread_id", "tool", "arguments_digest", "at").rows()
    found: dict[str, str] = {}
    for is_detailed in (True, False):
        for id, thread, tool, details, at in calls:
            if id not in found and (details or not is_detailed):
                approvals = spare[thread, tool, details if is_detailed else None]
                if earlier := bisect_right(approvals, at, key=itemgetter(0)):
                    found[id] = approvals.pop(earlier - 1)[1]
    covering = pl.col("action_id").replace_strict(found, default=None, return_dtype=pl.String)
    return actions.with_columns(pl.col("record_id").fill_null(covering))
