"""Findings with one cause, gathered into one item and put in order of urgency."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from oversight_health.analytics.actions.action_findings import ACTION_KINDS
from oversight_health.analytics.controls.coverage import CONTROL_KINDS
from oversight_health.analytics.findings import BAD_APPROVAL, PERSON_KINDS, RANK, Finding
from oversight_health.analytics.gates.gate_rules import SIGNALS, STAMPING_SIGNALS
from oversight_health.analytics.policy import Policy

# Every kind of finding. Where all else is equal, the earlier is the more urgent.
KINDS = (*CONTROL_KINDS, BAD_APPROVAL, *PERSON_KINDS, *SIGNALS, *ACTION_KINDS, "missing_evidence")


@dataclass(frozen=True)
class Cause:
    lead: Finding
    related: tuple[Finding, ...]

    @property
    def findings(self) -> tuple[Finding, ...]:
        return (self.lead, *self.related)


def by_urgency(findings: Iterable[Finding], policy: Policy) -> tuple[Finding, ...]:
    """Worst first; within a severity, irreversible gates, then costly ones, and a gate before the whole queue."""

    def urgency(finding: Finding) -> tuple[int, int, bool, int, int, str]:
        stakes = {"irreversible": 0, "costly": 1}.get(policy.gate(finding.gate).reversibility or "", 2)
        order = KINDS.index(finding.kind)
        return RANK[finding.severity], stakes, finding.is_of_queue, order, -len(finding.record_ids), finding.id

    return tuple(sorted(findings, key=urgency))


def causes_of(findings: Sequence[Finding]) -> tuple[Cause, ...]:
    """Group findings that are in order of urgency. Each is in one cause, whose lead is its most urgent."""
    hurried = [finding for finding in findings if finding.kind == "rubber_stamping" and finding.severity == "alert"]
    deciders = {record: finding.approver for finding in hurried for record in finding.record_ids.to_list()}
    keys = {finding.id: _key(finding) for finding in findings}
    for finding in findings:
        if finding.kind == "too_fast" and (person := _mostly_by(finding, deciders)):
            # One flagged person caused the gate's stamping signals, so they are shown under that person.
            keys |= {other.id: ("person", person) for other in findings if _key(other) == _key(finding)}
    ungated = {finding.gate: keys[finding.id] for finding in findings if finding.kind == "ungated_action"}
    keys |= {it.id: ungated[it.gate] for it in findings if it.kind in ("gate_gone", "new_tool") and it.gate in ungated}
    for finding in (it for it in findings if it.is_of_queue):
        # The whole queue repeats what its gates show, so it joins the most urgent gate that shows the same.
        echoes = (keys[other.id] for other in findings if other.gate and _key(other)[0] == _key(finding)[0])
        keys[finding.id] = next(echoes, keys[finding.id])
    groups: dict[tuple[str, str | None], list[Finding]] = defaultdict(list)
    for finding in findings:
        groups[keys[finding.id]].append(finding)
    return tuple(Cause(lead, tuple(related)) for lead, *related in groups.values())


def _key(finding: Finding) -> tuple[str, str | None]:
    if finding.kind in PERSON_KINDS:
        return "person", finding.approver
    if finding.kind in STAMPING_SIGNALS:
        return "stamping", finding.gate
    if finding.kind in CONTROL_KINDS:
        return finding.kind, None
    return finding.kind, finding.gate or finding.subject


def _mostly_by(finding: Finding, deciders: dict[str, str | None]) -> str | None:
    """The flagged person, if any, who made more than half of the decisions that a finding cites."""
    made = Counter(filter(None, map(deciders.get, finding.record_ids.to_list() if deciders else ())))
    return next((person for person, count in made.items() if 2 * count > len(finding.record_ids)), None)
