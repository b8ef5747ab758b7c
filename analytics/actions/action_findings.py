"""A period's verdict on actions, and its findings on tools and stuck threads. The controls on actions are elsewhere."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from oversight_health.analytics.actions.action_measures import ActionFigures
from oversight_health.analytics.actions.preparing import CITED, IS_UNASKED
from oversight_health.analytics.actions.symptoms import SYMPTOM_WORDS
from oversight_health.analytics.actions.tool_names import HOW_TO_SORT
from oversight_health.analytics.findings import Finding, Status, status_from
from oversight_health.analytics.periods import Period, rows_in
from oversight_health.analytics.scope import Scope
from oversight_health.analytics.wording import counted, day_name, listed, percent
from oversight_health.connectors.action import unseen_in_words

ACTION_KINDS = ("gate_gone", "new_tool", "gate_on_everything", "reached_nobody")

# Until this many calls have been seen, every tool is new.
_LEAST_EARLIER_CALLS = 20
_GATED_CALLS_COMPARED = 100
_LEAST_UNGATED_IN_A_ROW = 3
_BY_CHANCE = 0.001
_EVERYTHING = 0.95
_LEAST_CALLS, _LEAST_TOOLS = 30, 2

_WITHOUT_A_YES = ("refusal_overridden", "gate_bypassed", "timeout_approved")
_WHERE_FROM = "A log of approvals cannot show them. Add the agent's checkpointer, server or telemetry as a source."


def judge_actions(figures: Mapping[str, ActionFigures], scope: Scope) -> Iterator[Finding]:
    if scope.actions.is_empty():
        return
    calls = scope.calls.drop("arguments", "approved_arguments")
    by_tool = {tool: rows for (tool,), rows in calls.partition_by("tool", as_dict=True).items()}
    for period in scope.periods:
        earlier = calls["day"].search_sorted(period.first)
        for tool in figures[period.label].tools:
            own = by_tool[tool.tool]
            if earlier >= _LEAST_EARLIER_CALLS and own["day"][0] >= period.first:
                yield _new_tool(period, rows_in(own, period), earlier)
            if tool.unasked and tool.reversibility != "reversible":
                yield from _gate_gone(period, own.head(own["day"].search_sorted(period.last, "right")))
        yield from _gate_on_everything(period, figures[period.label])
        yield from _reached_nobody(period, figures[period.label])


def _citing(calls: pl.DataFrame) -> dict[str, Any]:
    return {
        "record_ids": calls.select(CITED).to_series(),
        "gate": calls["tool"][0],
        "action_ids": tuple(calls["action_id"]),
        "thread_ids": tuple(calls["thread_id"].drop_nulls().unique(maintain_order=True)),
    }


def _new_tool(period: Period, calls: pl.DataFrame, earlier: int) -> Finding:
    # A tool that was swapped in after the gate was not what the person was asked about.
    is_own = pl.col("approved_tool").fill_null(pl.col("tool")) == pl.col("tool")
    is_sorted, gated = calls["reversibility"][0] is not None, calls.filter("gated", is_own).height
    return Finding(
        period.label,
        "new_tool",
        "info" if is_sorted or gated == calls.height else "watch",
        f"The agent began to use this tool on {day_name(calls['day'][0])}, and {gated:,} of its "
        f"{counted(calls.height, 'call')} went to a person. None of the {earlier:,} calls in earlier periods used it.",
        "Check that its gate suits what it can do."
        if is_sorted
        else f"Decide whether what it does can be undone. {HOW_TO_SORT}",
        title="A new tool",
        innocent_explanations=("It may be an old tool that is seldom needed, or has been renamed.",),
        **_citing(calls),
    )


def _gate_gone(period: Period, calls: pl.DataFrame) -> Iterator[Finding]:
    """`calls` are one tool's, up to the period's end. A gate that asks only sometimes needs a longer lapse."""
    calls = calls.filter(pl.col("gated") | (pl.col("ran") & IS_UNASKED))
    if (asked := calls["gated"].arg_true()).is_empty():
        return
    before, since = calls.head(asked[-1] + 1).tail(_GATED_CALLS_COMPARED), calls.slice(asked[-1] + 1)
    gated, here = int(before["gated"].sum()), rows_in(since, period)
    chance = ((before.height - gated + 1) / (before.height + 2)) ** since.height
    if here.height and since.height >= _LEAST_UNGATED_IN_A_ROW and gated > 1 and chance < _BY_CHANCE:
        yield Finding(
            period.label,
            "gate_gone",
            "watch",
            f"This tool has run {since.height:,} times in a row without asking anyone, since "
            f"{day_name(since['day'][0])}. Before that, {gated:,} of {before.height:,} calls went to a person.",
            "Find out who took the gate away, and put it back or record the decision with `ask_when` or "
            '`reversibility = "reversible"`.',
            title="A tool's gate has gone",
            innocent_explanations=("The gate may ask only above some limit, which none of these calls reached.",),
            **_citing(here),
        )


def _gate_on_everything(period: Period, figures: ActionFigures) -> Iterator[Finding]:
    calls, gated = sum(tool.calls for tool in figures.tools), sum(tool.gated for tool in figures.tools)
    # An agent that does nothing but what cannot be undone should ask every time.
    could_pass = [tool.tool for tool in figures.tools if tool.reversibility not in ("irreversible", "costly")]
    if calls >= _LEAST_CALLS and len(figures.tools) >= _LEAST_TOOLS and gated >= _EVERYTHING * calls and could_pass:
        yield Finding(
            period.label,
            "gate_on_everything",
            "info",
            f"{percent(gated / calls)} of {calls:,} actions waited for a person, so the agent only drafts. "
            "A gate is meant for the few actions that are hard to undo, and asking about all of them wears attention.",
            "Sort the tools by whether they can be undone, and take the gate off those that can.",
            pl.Series("record_id", [], pl.String),
            "A gate on everything",
            innocent_explanations=("A new agent may be on probation, or a rule may demand a signature on each step.",),
        )


def _reached_nobody(period: Period, figures: ActionFigures) -> Iterator[Finding]:
    """Only a note: it is no fault of the approvals, whose status it must leave alone."""
    for kind, words in SYMPTOM_WORDS.items():
        found = [symptom for symptom in figures.symptoms if symptom.kind == kind]
        if missed := [symptom for symptom in found if not symptom.escalated]:
            threads = tuple(dict.fromkeys(symptom.thread_id for symptom in missed))
            others = len({symptom.thread_id for symptom in found}) - len(threads)
            elsewhere = f"The same trouble reached someone in {counted(others, 'other thread')}."
            yield Finding(
                period.label,
                "reached_nobody",
                "info",
                f"{words} in {counted(len(threads), 'thread')} that then reached no person. "
                + (elsewhere if others else "No thread with this trouble reached anyone."),
                "Read these threads, and have the agent's developers hand a thread to a person when this happens.",
                pl.Series("record_id", [], pl.String),
                "Trouble that reached nobody",
                innocent_explanations=(
                    "The agent may have recovered, or handed over with a tool that `help_tools` does not list.",
                ),
                subject=kind,
                subject_words=words.lower(),
                action_ids=tuple(symptom.action_id for symptom in missed),
                thread_ids=threads,
            )


@dataclass(frozen=True)
class ActionVerdict:
    figures: ActionFigures
    findings: Sequence[Finding]
    """Those that cite actions, or say how an irreversible one ran without a yes."""
    is_shown: bool
    """False, with the rest empty, for an audience that may not see actions."""

    @property
    def calls(self) -> int:
        return sum(tool.calls for tool in self.figures.tools)

    @property
    def irreversible(self) -> int:
        """How many irreversible actions ran."""
        return self._irreversible("ran")

    @property
    def approved(self) -> int:
        """How many of those had a person's approval."""
        return self._irreversible("approved")

    @property
    def exempt(self) -> int:
        """How many of those their gate's `ask_when` let through."""
        return self._irreversible("exempt")

    @property
    def unsorted_tools(self) -> tuple[str, ...]:
        """Tools that ran with no approval, and that nobody has said can be undone."""
        tools = self.figures.tools
        return tuple(tool.tool for tool in tools if not tool.reversibility and tool.ran > tool.approved + tool.exempt)

    @property
    def status(self) -> Status:
        is_whole = self.calls and not (self.figures.unseen or self.unsorted_tools or self._irreversible("unknown"))
        # An action that a program approved, or that ran against a refusal, is nothing to be reassured by.
        is_covered = self.approved + self.exempt == self.irreversible
        return status_from(self.findings, "clear" if is_whole and is_covered else "insufficient_data")

    @property
    def headline(self) -> str:
        if not self.is_shown:
            return "Figures on actions are withheld, since they could be those of a few people."
        if not self.calls:
            return "No action can be seen in this period, so any that never reached a gate are unchecked."
        if self.irreversible:
            return f"{self.approved:,} of {counted(self.irreversible, 'irreversible action')} had a person's approval."
        return f"Of {counted(self.calls, 'action')}, none that ran is marked irreversible."

    @property
    def caveat(self) -> str:
        """What must stand beside the headline where the notes do not. It has no full stop, and may be empty."""
        return "Only some of the agent's actions can be seen" if self.calls and self.figures.unseen else ""

    @property
    def notes(self) -> tuple[str, ...]:
        """What the headline leaves out, each with its next step."""
        if not self.calls:
            return (_WHERE_FROM,) if self.is_shown else ()
        rest = {
            "ran with nobody asked": self._irreversible("unasked"),
            "ran changed or again after an approval": self._irreversible("overstepped"),
            "passed under `ask_when`": self.exempt,
            "cannot be judged from what was kept": self._irreversible("unknown"),
        }
        rest["ran without a person's yes"] = self.irreversible - self.approved - sum(rest.values())
        rest = {words: number for words, number in rest.items() if number}
        if list(rest.values()) == [1]:
            notes = [f"{'The other one' if self.approved else 'It'} {next(iter(rest))}."]
        else:
            parts = [f"{number:,} {words}" for words, number in rest.items()]
            notes = [f"Of the others, {listed(parts)}."] if parts else []
        if unsorted := self.unsorted_tools:
            notes.append(
                f"Nobody has said whether {listed(unsorted)} can be undone, and "
                f"{'it' if len(unsorted) == 1 else 'they'} ran with no approval. {HOW_TO_SORT}"
            )
        return (*notes, *(unseen_in_words(it.source, it.requests, it.threads) for it in self.figures.unseen))

    def _irreversible(self, figure: str) -> int:
        return sum(getattr(tool, figure) for tool in self.figures.tools if tool.reversibility == "irreversible")


def action_verdict(figures: ActionFigures, findings: Sequence[Finding]) -> ActionVerdict:
    def overrules(finding: Finding) -> bool:
        return finding.kind in _WITHOUT_A_YES and finding.record_ids.is_in(figures.overruled).any()

    return ActionVerdict(figures, [it for it in findings if it.action_ids or overrules(it)], is_shown=True)
