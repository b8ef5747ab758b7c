"""The runs in an event log as actions. Nothing shows that a log holds every call, so it always has gaps."""

import polars as pl

from oversight_health.connectors.accounting import with_gaps
from oversight_health.connectors.action import complete_actions
from oversight_health.connectors.identity.digests import parameters_digest, quick_digests
from oversight_health.connectors.logs.headings import heading_key, roles_of
from oversight_health.connectors.logs.roles.event_names import FAILED, mentions_approval
from oversight_health.connectors.logs.roles.layout import Layout

_RESULT_FIELDS = ("status", "result", "outcome", "toolstatus", "toolresult", "output", "tooloutput")
_FAILURE = r"^(error|fail(ed|ure)?$|exception$|timeout$|timed.?out$)"
_STOPPED = ["skipped", "blocked", "denied", "rejected", "not_run"]
_NO = ["false", "0", "no"]

_TOOL, _ID, _THREAD = pl.col("gate"), pl.col("own_request_id"), pl.col("thread_id")
_HAS_FAILED = pl.col("kind") == FAILED
_IS_START = pl.col("event").str.contains("(?i)started")
# Where only the thread pairs events, an id is no single call's.
_NAMES_A_CALL = _ID.is_not_null() & _ID.ne_missing(_THREAD)


def about_runs(layout: Layout) -> dict[str, pl.Expr]:
    """The columns that `logged_runs` needs beside an event's own."""
    key = layout.field("request_id")
    return {
        "result": _results(layout),
        "id_is_thread": pl.lit("thread_id" in roles_of(key)),
        "id_is_approval": pl.lit(mentions_approval(key)),
    }


def _results(layout: Layout) -> pl.Expr:
    """How each line says that a run ended. With no word on it, the run went well."""
    failed, stopped, empty = ([pl.lit(False)] for _ in range(3))
    arguments = tuple(f"{field}." for field in layout.taken.get("parameters", ()))
    for field in (field for field in layout.fields if not field.startswith(arguments)):
        key = heading_key(field.rpartition(".")[2])
        cell = pl.lit(layout.table.cells[field]).str.strip_chars().str.to_lowercase()
        if key in _RESULT_FIELDS:
            failed.append(cell.str.contains(_FAILURE))
            stopped.append(cell.is_in(_STOPPED))
            empty.append(cell.is_in(["[]", "{}", "empty"]))
        elif key in ("success", "ok"):
            failed.append(cell.is_in(_NO))
        elif key in ("error", "iserror"):
            failed.append(~pl.lit(layout.table.column(field)).str.to_lowercase().is_in([*_NO, "{}"]))
    words = {"not_run": stopped, "error": failed, "empty": empty}
    return pl.coalesce(*(pl.when(pl.any_horizontal(it)).then(pl.lit(word)) for word, it in words.items()), pl.lit("ok"))


def logged_runs(events: pl.DataFrame, paired: pl.DataFrame, records: pl.DataFrame) -> pl.DataFrame | None:
    """`events` are as they were read, `paired` those that have a `round`, and `records` a row for each record."""
    runs = events.filter(pl.col("kind").is_in(["executed", FAILED]), pl.col("time").is_not_null())
    if runs.is_empty():
        return None
    runs = runs.drop("record_id").with_columns(_THREAD.fill_null(pl.when("id_is_thread").then(_ID)))
    runs = _with_requests(_one_line_each(runs), paired, records).filter(~pl.col("planted").fill_null(False))
    actions = runs.select(
        *("action_id", "thread_id", "record_id", "is_changed"),
        # A log of starts alone cannot tell a retry after a failure from a second run.
        call_id=pl.when(_NAMES_A_CALL, ~_IS_START).then(quick_digests(pl.lit("call"), _ID, _TOOL)),
        pause_id=_ID,
        at="time",
        tool=_TOOL.fill_null("(unnamed)"),
        arguments="parameters",
        result=pl.when(_HAS_FAILED).then(pl.lit("error")).otherwise("result"),
        approval_unknown=pl.col("record_id").is_null() & ~_is_unasked(records).fill_null(False),
        approved_tool=pl.when("is_changed").then(_TOOL),
        approved_arguments=pl.when("is_changed").then("proposed"),
    )
    return with_gaps(complete_actions(actions), "events")


def _is_unasked(records: pl.DataFrame) -> pl.Expr:
    """The runs that surely had no request. That can be said only of a log that is seen to link runs to requests."""
    is_covered = pl.col("record_id").is_not_null()
    is_linked, is_gate = is_covered.any().over("gate"), _TOOL.is_in(records["gate"].unique().implode())
    # A gate that shares its id and is never seen to run may be this tool under another name.
    has_alias = pl.col("asked").is_not_null() & ~pl.col("asked").is_in(_TOOL.unique().implode())
    return is_covered.any() & (
        pl.when(_ID.is_null()).then(is_linked | ~is_gate).otherwise(~(is_linked | has_alias | pl.col("id_is_approval")))
    )


def _one_line_each(runs: pl.DataFrame) -> pl.DataFrame:
    """One line for each run, which may be logged as it starts and ends, or in two copies of a file."""
    details = pl.when(~_NAMES_A_CALL).then("parameters")
    id = quick_digests(pl.lit("run"), _THREAD, _ID, _TOOL, pl.col("time_written").dt.epoch(), details)
    runs = runs.filter(~_IS_START | _IS_START.all()).with_columns(action_id=id).sort("time", _HAS_FAILED, "row_key")
    is_last_name = pl.col("event") == pl.col("event").last().over(_ID, _THREAD, _TOOL, _HAS_FAILED)
    return runs.filter(is_last_name | _ID.is_null()).unique("action_id", keep="last", maintain_order=True)


def _with_requests(runs: pl.DataFrame, paired: pl.DataFrame, records: pl.DataFrame) -> pl.DataFrame:
    """Give each run its request's last approval before it, or else whatever became of that request."""
    lines = paired.filter(kind="executed").select("row_key", "round", asked="gate", thread="thread_id")
    runs = runs.join(lines.unique("row_key"), on="row_key", how="left", maintain_order="left")
    is_own = (pl.col("asked") == _TOOL).fill_null(True)
    is_own &= _NAMES_A_CALL | (is_own.cum_sum().over("round") == 1)
    runs = runs.with_columns(
        pl.when(is_own).then("round"), _TOOL.fill_null(pl.col("asked")), _THREAD.fill_null(pl.col("thread"))
    )
    answers = records.select("round", "record_id", "decided_at", said="outcome", proposed="parameters")
    is_signed = pl.col("said").is_in(["approved", "edited"]) & (pl.col("decided_at") <= pl.col("time"))
    covers = (
        runs.select("row_key", "round", "time")
        .join(answers.with_columns(is_edited=(pl.col("said") == "edited").any().over("round")), on="round")
        .sort(is_signed.fill_null(False), "decided_at", "record_id")
        .unique("row_key", keep="last")
        .select("row_key", "record_id", proposed=pl.when(is_signed, ~pl.col("is_edited")).then("proposed"))
    )
    runs = runs.join(covers, on="row_key", how="left", maintain_order="left")
    # Arguments that differ as text may only be in another order.
    differing = runs.filter(pl.col("parameters") != pl.col("proposed")).select("row_key", "parameters", "proposed")
    changed = [key for key, one, other in differing.iter_rows() if parameters_digest(one) != parameters_digest(other)]
    is_compared = pl.col("parameters").is_not_null() & pl.col("proposed").is_not_null()
    return runs.with_columns(is_changed=pl.when(is_compared).then(pl.col("row_key").is_in(changed)))
