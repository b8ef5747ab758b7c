"""The controls on what the agent did. They look at its tool calls, where the others look at approval records."""

from collections.abc import Iterator

import polars as pl

from oversight_health.analytics.actions.differences import changes_in
from oversight_health.analytics.actions.preparing import IS_IRREVERSIBLE, IS_UNASKED, WAS_GRANTED
from oversight_health.analytics.controls.audit import OUTCOME, Audit, Control, Failures, cite_calls
from oversight_health.analytics.scope import Scope
from oversight_health.analytics.wording import listed

_SHOWN = "a source that shows the tool calls around every request"
_MOST_COMPARED = 100


class UngatedAction(Control):
    kind = "ungated_action"
    title = "An irreversible action ran with no approval"
    needs = f'Needs `reversibility = "irreversible"` for the tool in the settings, and {_SHOWN}.'
    fails_when = "An `irreversible` tool ran without failing, nobody was asked, and `ask_when` does not let it through"
    blind_spots = "Tools not marked `irreversible`, and what a graph does without calling a tool"
    noun = "irreversible action"
    happened = "ran with nobody asked."
    compared_with = "The settings say that this tool needs a person's approval first."
    next_step = "Review these actions now, and have the agent's developers put a gate on the tool."
    innocent_explanations = (
        "The gate may ask only above some limit. If that is the policy, write it down as the gate's `ask_when`.",
        "The approval may be kept in a source that is not being read, or under another thread id.",
    )
    always_ran = of_actions = True

    def is_set_up(self, scope: Scope) -> bool:
        return any(gate.reversibility == "irreversible" for gate in scope.policy.gates.values())

    def coverage(self, scope: Scope) -> tuple[pl.Expr, pl.Expr]:
        return IS_IRREVERSIBLE & pl.col("ran"), pl.col("gated") | pl.col("is_exempt") | IS_UNASKED

    def failures(self, audit: Audit) -> pl.DataFrame:
        return cite_calls(audit.calls.filter(IS_IRREVERSIBLE, pl.col("ran"), IS_UNASKED))

    def reasons(self, found: Failures, scope: Scope) -> Iterator[str]:
        if scope.policy.gate(found.gate).ask_when:
            yield "The gate's `ask_when` says to ask about these. The agent's own limit may differ from it."


class ArgumentsChanged(Control):
    kind = "arguments_changed"
    title = "What ran was not what was approved"
    needs = f"Needs {_SHOWN}."
    fails_when = "A call ran with other arguments than its approver saw or wrote, or as another tool, even by an edit"
    blind_spots = "Changes made inside the tool, or by middleware that leaves no trace in the messages"
    noun = "action"
    happened = "ran with other details, or as another tool, than {was} put up for approval."
    compared_with = "An approval covers one tool, with the details that the approver saw or wrote."
    next_step = "Compare each action before and after, undo what you can, and stop anything changing it after the gate."
    innocent_explanations = ("A later step may only tidy the details, or add one such as a reference number.",)
    always_ran = of_actions = True

    def coverage(self, scope: Scope) -> tuple[pl.Expr, pl.Expr]:
        return WAS_GRANTED & (pl.col("result") != "not_run"), pl.col("is_changed").is_not_null()

    def failures(self, audit: Audit) -> pl.DataFrame:
        return cite_calls(audit.calls.filter(WAS_GRANTED, pl.col("is_changed")))

    def reasons(self, found: Failures, scope: Scope) -> Iterator[str]:
        calls = scope.calls[found.calls]
        # Every audience reads this, so the values are left to the table of changes.
        parts = {change.what: None for call in calls.head(_MOST_COMPARED).to_dicts() for change in changes_in(call)}
        yield f"What changed: {listed(list(parts))}."
        if calls.select(((OUTCOME == "edited") & (pl.col("tool") != pl.col("approved_tool"))).any()).item():
            yield "An approver's edit can name another tool, which then runs without passing its own gate."


class RanTwice(Control):
    kind = "ran_twice"
    title = "One approval, more than one run"
    needs = f"Needs {_SHOWN}."
    fails_when = "One approval covered two runs of a call that did not fail, as after a replay"
    blind_spots = "Retries inside one step, which leave no trace"
    noun = "approved action"
    happened = "ran more than once."
    compared_with = "One approval should cover one run."
    next_step = "Undo the extra runs, limit who can replay a thread, and make the tool refuse a call that it has done."
    innocent_explanations = ("The tool may already recognise a repeated call, and do nothing the second time.",)
    always_ran = of_actions = True

    def coverage(self, scope: Scope) -> tuple[pl.Expr, pl.Expr]:
        return WAS_GRANTED & pl.col("ran"), pl.lit(True)

    def failures(self, audit: Audit) -> pl.DataFrame:
        same = ("record_id", "call_id")
        runs = audit.calls.filter(WAS_GRANTED, pl.col("ran")).with_columns(case=pl.col("row").min().over(same))
        # The first run was in order, so the failure belongs to the day of the next.
        return cite_calls(runs.filter(pl.col("row") > pl.col("case")), "case")


ACTION_CONTROL_KINDS = (UngatedAction.kind, ArgumentsChanged.kind, RanTwice.kind)
