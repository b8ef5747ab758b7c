"""A period's verdict on actions as an audience may read it: the counts, and nothing of any one call."""

from collections.abc import Callable, Sequence

import polars as pl

from oversight_health.analytics.actions.action_verdicts import ActionVerdict
from oversight_health.analytics.audiences.groups import Groups
from oversight_health.analytics.audiences.omitting import only
from oversight_health.analytics.findings import Finding
from oversight_health.analytics.periods import rows_in
from oversight_health.analytics.scope import Scope
from oversight_health.analytics.verdicts import PeriodVerdict

_TOOL = "tool reversibility calls gated gated_share failures ran approved overstepped exempt unasked unknown"


def actions_shown(
    verdict: PeriodVerdict,
    findings: Sequence[Finding],
    scope: Scope,
    groups: Groups | None,
    is_private: Callable[[str], bool],
) -> ActionVerdict:
    """`findings` are the period's, as shown. A thread's id can be a customer's, so it is a number if `is_private`."""
    whole, figures = verdict.actions, verdict.actions.figures
    if groups and not all(groups.shows(verdict.period, gate) for gate in _gates_of_calls(verdict, scope)):
        # What ran of what was asked about is that gate's approval rate.
        return only(whole)
    threads = dict.fromkeys(it.thread_id for it in figures.symptoms)
    names = {it: f"thread {number}" if is_private(it or "") else it for number, it in enumerate(threads, 1)}
    shown = only(
        figures,
        "reliability unseen",
        tools=tuple(only(it, _TOOL) for it in figures.tools),
        symptoms=tuple(
            only(it, "kind at length tools escalated", thread_id=names[it.thread_id]) for it in figures.symptoms
        ),
    )
    own = {finding.id for finding in whole.findings}
    return only(whole, "is_shown", figures=shown, findings=[it for it in findings if it.id in own])


def _gates_of_calls(verdict: PeriodVerdict, scope: Scope) -> list[str]:
    asked = rows_in(scope.calls, verdict.period)["record_id"].drop_nulls()
    if asked.is_empty():
        return []
    return scope.records.filter(pl.col("record_id").is_in(asked.implode()))["gate"].unique().to_list()
