"""The evidence that an approval should leave behind."""

from dataclasses import dataclass

import polars as pl

from oversight_health.analytics.scope import IS_REQUEST
from oversight_health.connectors.record import ANSWERED

MISSING_EVIDENCE = "Evidence is not being recorded"

_OUTCOME = pl.col("outcome")
_ANSWERED = IS_REQUEST & ~pl.col("automatic") & _OUTCOME.is_in([*ANSWERED, "unknown"])
_REFUSED = IS_REQUEST & (_OUTCOME == "rejected")
_RECORDER = "Resume runs through `oversight_health.Recorder` (see docs/sources/recorder.md)"


@dataclass(frozen=True)
class Field:
    title: str
    applies: pl.Expr
    """The rows that ought to hold it, each of which is a `noun`."""
    recorded: pl.Expr
    noun: str
    lack: str
    blinds: str
    in_a_log: str
    in_langgraph: str
    essential: bool = True
    """A gap in an essential field is a finding. The others are only shown."""


def _has(column: str) -> pl.Expr:
    return pl.col(column).is_not_null()


def _add(column: str, holding: str) -> str:
    return f"Add the column `{column}`, holding {holding}, or map it in `columns` if it has another name."


FIELDS = {
    "approver": Field(
        "Who decided",
        _ANSWERED,
        _has("approver"),
        "answer",
        "Who decided is not recorded",
        "Without it there is no view of each approver or of workload, and no check of roles or self-approval.",
        _add("approver", "the name or account of whoever decided"),
        f"{_RECORDER}, and pass it the `approver`.",
    ),
    "shown": Field(
        "What they were shown",
        _ANSWERED,
        pl.col("shown_recorded"),
        "answer",
        "What the approver saw is not recorded",
        "Without it nobody can show that a decision was informed, and reading time is an estimate.",
        _add("shown", "the text on the approver's screen"),
        f"{_RECORDER}, and pass it the text on screen as `shown`.",
    ),
    "parameters": Field(
        "What was at stake",
        _ANSWERED,
        _has("parameters_digest"),
        "answer",
        "The action's arguments are not recorded",
        "Without them nobody can tell what was at stake, or see a rejected action being asked for again.",
        _add("parameters", "the action's arguments as JSON"),
        "Put the action's name and arguments in the value that the graph passes to `interrupt()`.",
    ),
    "executed": Field(
        "Whether a refusal held",
        _REFUSED,
        _has("executed"),
        "rejection",
        "Whether the action then ran is not recorded",
        "Without it a refusal that was ignored looks the same as one that held.",
        _add("executed", "true or false for whether the action ran"),
        "Read the graph's checkpoints too, and put the gate on the tool call, as `HumanInTheLoopMiddleware` does: "
        "a tool's result shows whether it ran.",
    ),
    "times": Field(
        "How long it took",
        _ANSWERED,
        _has("wait_seconds") | _has("open_seconds"),
        "answer",
        "No usable time from request to decision is recorded",
        "Without it the wait cannot be computed, and haste shows only in the gaps between decisions.",
        "Add the columns `requested_at` and `decided_at`, from one clock, or map them in `columns` if they have other "
        "names.",
        f"{_RECORDER}, which notes the time of each decision.",
    ),
    "on_timeout": Field(
        "What happened on timeout",
        IS_REQUEST & (_OUTCOME == "expired"),
        _has("on_timeout") & (_has("executed") | (pl.col("on_timeout") != "default_applied")),
        "expired request",
        "What the timeout did is not recorded",
        "Without it a timeout that let the action through looks the same as one that stopped it.",
        "Add the columns `on_timeout` (denied, escalated or default_applied) and `executed` (true or false).",
        "Record each expiry and its `on_timeout` with `oversight_health.Recorder` (see docs/sources/recorder.md).",
    ),
    "outcome": Field(
        "What the answer was",
        _ANSWERED,
        _OUTCOME != "unknown",
        "answer",
        "The answer could not be read as a yes or a no",
        "These are left out of every rate, and could hide refusals.",
        'List the log\'s own words under `outcomes` in the settings, such as `approved = ["ship it"]`.',
        "List the graph's own answers under `outcomes` in the settings, and keep those that checkpoints lose with "
        "`oversight_health.Recorder` (see docs/sources/recorder.md).",
    ),
    "time_precision": Field(
        "Times to the second",
        _ANSWERED,
        pl.col("time_precision") == "second",
        "answer",
        "Times are whole minutes or dates",
        "A decision made in two seconds then looks like one made in fifty, so haste cannot be seen.",
        "Use the original export, with seconds, since saving a CSV file from a spreadsheet often drops them.",
        f"{_RECORDER}, which notes the time of each decision.",
    ),
    "opened_at": Field(
        "When it was opened",
        _ANSWERED,
        _has("opened_at"),
        "answer",
        "When the approver opened the request is not recorded",
        "Without it time in the queue cannot be told from time spent reading, so a long wait proves nothing.",
        _add("opened_at", "the time the request came on screen"),
        f"{_RECORDER}, and pass it `opened_at`.",
        essential=False,
    ),
    "requester": Field(
        "Who asked",
        _ANSWERED,
        _has("requester"),
        "answer",
        "Who asked is not recorded",
        "Without it someone approving their own request goes unseen.",
        _add("requester", "the name or account of whoever asked"),
        "Put `requester` in the value passed to `interrupt()`, or in the metadata of the run that asks.",
        essential=False,
    ),
}
