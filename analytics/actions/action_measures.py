"""Each period's figures on actions. None depends on a threshold."""

from dataclasses import dataclass, replace
from datetime import datetime

import polars as pl

from oversight_health.analytics.actions.differences import changes_in
from oversight_health.analytics.actions.preparing import IS_IRREVERSIBLE, IS_UNASKED, WAS_GRANTED
from oversight_health.analytics.actions.reliability import Reliability, reliability_of
from oversight_health.analytics.actions.symptoms import find_symptoms
from oversight_health.analytics.intervals import share
from oversight_health.analytics.periods import by_period, rows_in
from oversight_health.analytics.policy import Reversibility
from oversight_health.analytics.scope import Scope


@dataclass(frozen=True)
class Tool:
    tool: str
    reversibility: Reversibility | None
    calls: int
    gated: int
    gated_share: float
    failures: int
    ran: int
    """Without failing. The next five are parts of these."""
    approved: int
    overstepped: int
    """Ran changed, or again, after an approval."""
    exempt: int
    """Let through by the gate's `ask_when`."""
    unasked: int
    unknown: int
    """With an approval that cannot be seen or read."""


@dataclass(frozen=True)
class Symptom:
    kind: str
    thread_id: str
    action_id: str
    """The step at which it reached its limit."""
    at: datetime
    length: int
    tools: list[str]
    escalated: bool


@dataclass(frozen=True)
class Changed:
    """One part of an action that was not as approved."""

    thread_id: str | None
    action_id: str
    tool: str
    what: str
    before: str
    after: str


@dataclass(frozen=True)
class Unseen:
    """What one source does not show."""

    source: str | None
    requests: int
    """Approval requests in whose thread no tool call can be seen."""
    threads: int
    """Threads that show only some of their calls."""


@dataclass(frozen=True)
class ActionFigures:
    tools: tuple[Tool, ...] = ()
    """Most called first."""
    symptoms: tuple[Symptom, ...] = ()
    reliability: Reliability | None = None
    unseen: tuple[Unseen, ...] = ()
    changes: tuple[Changed, ...] = ()
    overruled: tuple[str, ...] = ()
    """The requests whose irreversible action ran without a person's yes."""


def measure_actions(scope: Scope, faulted: pl.Series) -> dict[str, ActionFigures]:
    """By period. `faulted` is as for `reliability_of`."""
    symptoms = find_symptoms(scope) if scope.actions.height else scope.actions
    lacking = by_period(scope.unseen, scope.periods).group_by("period", "source").agg(pl.sum("requests", "threads"))
    unseen = lacking.sort("source").rows_by_key("period")
    return {
        period.label: replace(
            _of_calls(rows_in(scope.calls, period), faulted),
            symptoms=tuple(Symptom(**row) for row in rows_in(symptoms, period).drop("day").to_dicts()),
            unseen=tuple(Unseen(*row) for row in unseen.get(period.label, ())),
        )
        for period in scope.periods
    }


def _of_calls(calls: pl.DataFrame, faulted: pl.Series) -> ActionFigures:
    if calls.is_empty():
        return ActionFigures()
    return ActionFigures(
        tools=tuple(Tool(**row) for row in _tools(calls).to_dicts()),
        reliability=reliability_of(calls, faulted),
        changes=tuple(
            Changed(call["thread_id"], call["action_id"], call["tool"], *change)
            for call in calls.filter(WAS_GRANTED, "is_changed").to_dicts()
            for change in changes_in(call)
        ),
        overruled=tuple(calls.filter(IS_IRREVERSIBLE, "ran", "gated", ~pl.col("approved"))["record_id"]),
    )


def _tools(calls: pl.DataFrame) -> pl.DataFrame:
    ran, gated, exempt = pl.col("ran"), pl.col("gated"), pl.col("is_exempt")
    overstepped = pl.col("overstepped")
    is_unknown = pl.when(gated).then(pl.col("outcome").fill_null("unknown") == "unknown")
    return (
        calls.group_by("tool")
        .agg(
            pl.col("reversibility").first(),
            calls=pl.len(),
            gated=gated.sum(),
            gated_share=share(gated.sum(), pl.len()),
            failures=(pl.col("result") == "error").sum(),
            ran=ran.sum(),
            approved=(ran & pl.col("approved") & ~overstepped).sum(),
            overstepped=overstepped.sum(),
            exempt=(ran & ~gated & exempt).sum(),
            unasked=(ran & IS_UNASKED).sum(),
            unknown=(ran & ~overstepped & is_unknown.otherwise(pl.col("approval_unknown") & ~exempt)).sum(),
        )
        .sort("calls", "tool", descending=[True, False])
    )
