"""A period's verdict on actions, and the sentences that say it."""

from collections.abc import Sequence
from dataclasses import dataclass

from oversight_health.analytics.actions.action_measures import ActionFigures
from oversight_health.analytics.actions.tool_names import HOW_TO_SORT
from oversight_health.analytics.findings import Finding, Status, status_from
from oversight_health.analytics.wording import counted, listed
from oversight_health.connectors.action import unseen_in_words

_WITHOUT_A_YES = ("refusal_overridden", "gate_bypassed", "timeout_approved")
_WHERE_FROM = "A log of approvals cannot show them. Add the agent's checkpointer, server or telemetry as a source."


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
