"""Gaps in the records that keep a gate or a person from "no signs found", whatever their figures say."""

from collections.abc import Sequence

from oversight_health.analytics.controls.control_measures import ControlMeasures
from oversight_health.analytics.gates.gate_signal import GateFigures
from oversight_health.analytics.readiness.evidence_fields import MISSING_EVIDENCE
from oversight_health.analytics.scope import MOST_MISSING, Scope
from oversight_health.analytics.wording import counted
from oversight_health.connectors.reading import SourceAccount


class Gaps:
    def __init__(self, scope: Scope, sources: Sequence[SourceAccount], controls: ControlMeasures) -> None:
        self._unchecked = {
            (period, gate): count for period, gate, count in controls.unchecked.group_by("period", "gate").len().rows()
        }
        self.gates: dict[str | None, str] = {}
        """Why each gate, or with None the whole queue, may be missing decisions, and the next step."""
        self.people: dict[str, str] = {}
        """The same for each approver."""
        for source in sources:
            if lost := _gap_in(source):
                rows = scope.records.select("source", "gate", "approver").filter(source=source.name)
                self.gates |= dict.fromkeys([None, *rows["gate"].unique()], lost)
                self.people |= dict.fromkeys(rows["approver"].drop_nulls().unique(), lost)

    def at(self, gate: GateFigures) -> str | None:
        """What is missing at a gate or in the whole queue, and the next step."""
        if gate.gate in self.gates:
            return self.gates[gate.gate]
        if self._is_unchecked(gate):
            who = "this gate requires"
        elif 2 * sum(it.now["decisions"] for it in gate.gates if self._is_unchecked(it)) > gate.now["decisions"]:
            who = "most decisions require"
        else:
            return None
        return (
            f"The roles or signatures that {who} could not be checked. "
            f'The note "{MISSING_EVIDENCE}" says what is needed.'
        )

    def _is_unchecked(self, gate: GateFigures) -> bool:
        unchecked: int = self._unchecked.get((gate.period.label, gate.gate), 0)
        return unchecked > MOST_MISSING * gate.now["decisions"]


def _gap_in(source: SourceAccount) -> str | None:
    if source.share_lost > MOST_MISSING:
        return (
            f"{counted(source.rows_lost, 'row')} of {source.name} could not be read, and may hold decisions. "
            "Fix those rows or export them again."
        )
    if source.in_doubt > MOST_MISSING * source.records:
        return (
            f"{counted(source.in_doubt, 'decision')} of {source.name} may be counted twice. "
            "The warning about that source says how to settle it."
        )
    return None
