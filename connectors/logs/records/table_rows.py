"""Tables with one row for each request or signature."""

import re

import polars as pl

from oversight_health.connectors.errors import MappingError
from oversight_health.connectors.identity.trace import ids_shown
from oversight_health.connectors.logs.cells.meanings import as_outcome, flag_of, read_outcomes, satisfying
from oversight_health.connectors.logs.headings import is_own_export, roles_of
from oversight_health.connectors.logs.records.ids import heading_sums, row_ids, row_keys, scope
from oversight_health.connectors.logs.roles.event_names import mentions_approval
from oversight_health.connectors.logs.roles.layout import Layout
from oversight_health.connectors.logs.roles.recognition import UNANSWERED
from oversight_health.connectors.logs.roles.time_fields import wait_is_upper_bound
from oversight_health.connectors.logs.table import places_of, without
from oversight_health.connectors.reading import UNRELATED
from oversight_health.connectors.record import SCHEMA

_OUTCOME = pl.col("outcome")
_MOST_NOTE_CELLS = 3


def rows_of(values: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    """Settle each row's outcome, times and id."""
    if is_own_export(layout.fields):
        return values.with_columns(_OUTCOME.fill_null("unknown"), **ids_shown())
    _refuse_other_headings(values, layout)
    is_unrelated = values.with_columns(unrelated=_unrelated(values, layout).fill_null(False))["unrelated"]
    rows = _with_outcomes(values.with_columns(**scope(values, layout)), layout)
    rows = without(rows, pl.lit(is_unrelated), UNRELATED, layout.skips)
    table = layout.table.only(~is_unrelated)
    rows = rows.with_columns(row_key=row_keys(rows, table), own_id="record_id", own_request_id="request_id")
    rows = rows.with_columns(record_id=row_ids(rows, table), headings=heading_sums(table))

    # A row with one time: it is the request's if the row is pending, and otherwise the decision's.
    waiting = _OUTCOME == "pending"
    times = {}
    for ending in ("", "_later", "_coarseness", "_unreadable"):
        asked, decided, time = (pl.col(f"{role}{ending}") for role in ("requested_at", "decided_at", "time"))
        last = decided.fill_null(time)
        times[f"requested_at{ending}"] = pl.when(waiting & pl.col("requested_at").is_null()).then(last).otherwise(asked)
        times[f"decided_at{ending}"] = pl.when(~waiting).then(last)
    if wait_is_upper_bound(layout):
        times["wait_is_upper_bound"] = pl.col("wait_is_upper_bound").fill_null(True)
    return _with_reason(rows.with_columns(**times), layout)


def _refuse_other_headings(values: pl.DataFrame, layout: Layout) -> None:
    """Stop at a second export that was pasted below the first with its columns in another order."""
    untimed = values.select(pl.all_horizontal(pl.col("requested_at", "decided_at", "time").is_null())).to_series()
    table = layout.table.only(untimed)
    headings = table.cells.columns
    is_heading = pl.sum_horizontal(pl.all().is_in(headings)) * 2 > len(headings)
    is_moved = pl.any_horizontal(pl.col(name).is_in(headings) & (pl.col(name) != name) for name in headings)
    found = table.places.filter(table.cells.select(is_heading & is_moved).to_series())
    if found.height:
        raise MappingError(
            f"{places_of(found)[0]} repeats the headings in another order, so the rows below it would be misread. "
            "Save each export as a file of its own, in one folder.",
            "location",
        )


def _unrelated(values: pl.DataFrame, layout: Layout) -> pl.Expr:
    """The rows that are no request: an application's other log lines, or the totals and notes below a report."""
    named = [pl.col(role).is_null() for role in ("gate", "approver", "requester", "requested_at") if layout.has(role)]
    unrelated = pl.all_horizontal(pl.col("answer").is_null(), *named) if layout.has("gate") else pl.lit(False)
    untimed = pl.all_horizontal(pl.col("requested_at", "opened_at", "decided_at", "time").is_null())
    # A sheet's spare rows hold an unticked box, and files that were joined end to end repeat their headings.
    is_unticked = pl.lit(satisfying(values["answer"], lambda word: word.lower() == "false"))
    is_spare = pl.all_horizontal(is_unticked, pl.col("request_id").is_null(), *named)
    # A note or total fills few cells. A fuller row is a request whose answer and time are not yet mapped.
    filled = layout.table.cells.select(pl.sum_horizontal(pl.all().ne("").fill_null(False))).to_series()
    is_note = pl.col("answer").is_null() | (_OUTCOME.is_null() & pl.lit(filled <= _MOST_NOTE_CELLS))
    unrelated |= untimed & (is_note | is_spare) & pl.col("approver").is_null()
    unrelated |= untimed & (pl.col("answer") == layout.field("outcome")) & _OUTCOME.is_null()
    for field in layout.taken.get("row_type", layout.candidates("event"))[:1]:
        events = layout.table.column(field)
        deciding = events.filter(values["outcome"].is_not_null() | values["approver"].is_not_null()).drop_nulls()
        others = events.set(events.is_in(deciding.implode()).fill_null(False), None)
        # A general field such as `status` is filled on unrelated events too, so it proves no answer. A field such as
        # `decision` does, and its rows are always kept.
        is_shared = "outcome" not in roles_of(layout.field("outcome")) and "outcome" not in layout.configured
        is_unanswered = pl.col("answer").is_null() | (is_shared and roles_of(field).get("event", (0, 0)) == (0, 0))
        if deciding.len():
            is_other = ~satisfying(others, mentions_approval)
            by_type = pl.lit(is_other) & is_unanswered & pl.col("requested_at").is_null()
            if values.select((by_type & ~unrelated.fill_null(False)).any()).item():
                layout.taken["row_type"] = (field,)
            unrelated |= by_type
    return unrelated


def _with_outcomes(rows: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    """Settle each row's outcome from its answer, status and flags. A blank may be a request that still waits."""
    undecided = pl.col("decided_at").is_null() & ~pl.col("decided_at_unreadable").fill_null(False)
    if not layout.has("decided_at") or wait_is_upper_bound(layout):
        undecided = pl.col("approver").is_null()
    is_no = pl.lit(satisfying(rows["answer"], lambda word: flag_of(word) is not None)) & (_OUTCOME != "approved")
    blank = pl.col("answer").is_null()

    # A `status` beside the decision says what became of the requests that nobody decided.
    status = pl.lit(None, SCHEMA["outcome"])
    if layout.has("status"):
        status = pl.lit(read_outcomes(rows["status"], layout.field("status"), layout.vocabulary))
    unanswered = status.is_in(UNANSWERED)

    # A "no" with no time of decision usually means "not answered yet". That does not hold when the time is called
    # `approved_at`, which a refusal leaves empty too.
    times_refusals = layout.has("decided_at") and not re.fullmatch(
        r"(?i)[^+]*(approv|grant)[^+]*", layout.field("decided_at")
    )
    never_answered = is_no & undecided & pl.col("approver").is_null() & times_refusals
    return rows.with_columns(
        outcome=pl.when(pl.col("expired") & (pl.col("approver").is_null() | blank))
        .then(as_outcome("expired"))
        .when((blank | is_no) & unanswered)
        .then(status)
        .when((blank & undecided) | never_answered)
        .then(as_outcome("pending"))
        .when(pl.col("edited") & (_OUTCOME == "approved"))
        .then(as_outcome("edited"))
        .otherwise(_OUTCOME.fill_null(as_outcome("unknown")))
    )


def _with_reason(rows: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    """Take a `reason` as why approval was needed if it precedes the decision or is nearly always there, else as a
    comment."""
    if not layout.has("reason"):
        return rows
    given = rows["reason"].is_not_null()
    waiting = rows["outcome"] == "pending"
    is_policy = given.filter(waiting).any() if waiting.any() else given.sum() >= 0.95 * rows.height
    free = [role for role in ("policy_reason", "comment") if not layout.has(role)]
    fields = layout.taken.pop("reason")
    if not free or layout.is_off(role := free[0] if is_policy else free[-1]):
        return rows
    layout.taken[role] = fields
    return rows.with_columns(pl.col("reason").alias(role))
