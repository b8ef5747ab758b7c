"""A period's verdict on actions, and its findings on tools and stuck threads. The controls on actions are elsewhere."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import polars as pl

from oversight_health.analytics.actions.action_measures import ActionFigures
from oversight_health.analytics.actions.lapses import Lapse, Lapses
from oversight_health.analytics.actions.preparing import CITED
from oversight_health.analytics.actions.symptoms import SYMPTOM_WORDS
from oversight_health.analytics.actions.tool_names import WHERE_TO_SORT
from oversight_health.analytics.findings import Finding, Status, status_from
from oversight_health.analytics.periods import Period, rows_in
from oversight_health.analytics.scope import Scope
from oversight_health.analytics.wording import counted, day_name, listed, percent
from oversight_health.connectors.action import unseen_in_words

ACTION_KINDS = ("gate_gone", "new_tool", "gate_on_everything", "reached_nobody")

# Until this many calls have been seen, every tool is new.
_LEAST_EARLIER_CALLS = 20
_EVERYTHING = 0.95
_LEAST_CALLS, _LEAST_TOOLS = 30, 2

_WITHOUT_A_YES = ("refusal_overridden", "gate_bypassed", "timeout_approved")
_WHERE_FROM = "A log of approvals cannot show them. Add the agent's checkpointer, server or telemetry as a source."


def judge_actions(figures: Mapping[str, ActionFigures], scope: Scope) -> Iterator[Finding]:
    if scope.actions.is_empty():
        return
    calls = scope.calls.drop("arguments", "approved_arguments")
    by_tool = {tool: rows for (tool,), rows in calls.partition_by("tool", as_dict=True).items()}
    lapses = cache(lambda tool: Lapses(by_tool[tool]))
    for period in scope.periods:
        earlier = calls["day"].search_sorted(period.first)
        for tool in figures[period.label].tools:
            own = by_tool[tool.tool]
            if earlier >= _LEAST_EARLIER_CALLS and own["day"][0] >= period.first:
                yield _new_tool(period, rows_in(own, period), earlier)
            if tool.unasked and tool.reversibility != "reversible" and (found := lapses(tool.tool).within(period)):
                yield _gate_gone(period, found)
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
        else f"Decide whether what it does can be undone, and say so {WHERE_TO_SORT}.",
        title="A new tool",
        innocent_explanations=("It may be an old tool that is seldom needed, or has been renamed.",),
        **_citing(calls),
    )


def _gate_gone(period: Period, lapses: Sequence[Lapse]) -> Finding:
    """It tells of the lapse that is still going on, or else of the longest, and cites the period's calls in all."""
    lapse = max(lapses, key=lambda it: (not it.has_ended, it.calls.height))
    first, last = day_name(lapse.calls["day"][0]), day_name(lapse.calls["day"][-1])
    in_a_row = f"{lapse.calls.height:,} times in a row without asking anyone"
    if lapse.has_ended:
        when = f"on {first}" if first == last else f"from {first} to {last}"
        title, happened = "A tool's gate was gone for a time", f"This tool ran {in_a_row} {when}, and then asked again."
        next_step = "Review what ran in that time, and find out who took the gate away and why."
    else:
        title, happened = "A tool's gate has gone", f"This tool has run {in_a_row}, since {first}."
        next_step = (
            "Find out who took the gate away, and put it back or record the decision with `ask_when` or "
            '`reversibility = "reversible"`.'
        )
    return Finding(
        period.label,
        "gate_gone",
        "watch",
        f"{happened} Before that, {lapse.gated:,} of {lapse.compared:,} calls went to a person.",
        next_step,
        title=title,
        reasons=(f"The gate was gone {len(lapses):,} separate times in this period.",) if len(lapses) > 1 else (),
        innocent_explanations=("The gate may ask only above some limit, which none of these calls reached.",),
        **_citing(rows_in(pl.concat(it.calls for it in lapses), period)),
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
            "A gate is meant for the few actions that are hard to undo, and asking about all of them tires approvers.",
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
            elsewhere = f"A person was brought in to {counted(others, 'other thread')} with the same trouble."
            yield Finding(
                period.label,
                "reached_nobody",
                "info",
                f"{words} in {counted(len(threads), 'thread')}, and no person was brought in. "
                + (elsewhere if others else "That is every thread that had this trouble."),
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
                f"{'it' if len(unsorted) == 1 else 'they'} ran with no approval. Say so {WHERE_TO_SORT}."
            )
        return (*notes, *(unseen_in_words(it.source, it.requests, it.threads) for it in self.figures.unseen))

    def _irreversible(self, figure: str) -> int:
        return sum(getattr(tool, figure) for tool in self.figures.tools if tool.reversibility == "irreversible")


def action_verdict(figures: ActionFigures, findings: Sequence[Finding]) -> ActionVerdict:
    def overrules(finding: Finding) -> bool:
        return finding.kind in _WITHOUT_A_YES and finding.record_ids.is_in(figures.overruled).any()

    return ActionVerdict(figures, [it for it in findings if it.action_ids or overrules(it)], is_shown=True)
