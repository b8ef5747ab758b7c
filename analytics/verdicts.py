"""A period's verdict: its status, and the sentence that says it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cached_property

import polars as pl

from oversight_health.analytics.actions.action_findings import ActionVerdict
from oversight_health.analytics.causes import Cause, causes_of
from oversight_health.analytics.controls.coverage import CONTROL_KINDS
from oversight_health.analytics.findings import RANK, Finding, Status, status_from
from oversight_health.analytics.gates.gate_rules import SIGNALS
from oversight_health.analytics.gates.gate_verdicts import GateVerdict
from oversight_health.analytics.people.approver_verdicts import ApproverVerdict
from oversight_health.analytics.periods import Period
from oversight_health.analytics.plants.catches import CatchRate
from oversight_health.analytics.scope import Scope, gate_in_words
from oversight_health.analytics.spot_checks.estimates import SpotCheck
from oversight_health.analytics.wording import counted, listed

SO_FAR = "so far"

# A weekday with a smaller share of the records is not one on which work is expected.
_LEAST_ON_A_WORKDAY = 0.03
# One day of a week is more than this, and a holiday at either end of a month is less.
_MOST_UNCOVERED = 0.1


@dataclass(frozen=True)
class PeriodVerdict:
    period: Period
    is_complete: bool
    """False while the period is still running at `as_of`."""
    queue: GateVerdict
    """All gates together. Its figures are the period's summary."""
    gates: tuple[GateVerdict, ...]
    approvers: tuple[ApproverVerdict, ...]
    findings: tuple[Finding, ...]
    """Most urgent first."""
    actions: ActionVerdict
    catch_rates: tuple[CatchRate, ...]
    """Of planted requests: all gates together, then each gate that had any."""
    spot_check: SpotCheck | None = None
    part: str = ""
    """How much of the period the records cover, from `parts_covered`. Empty when they cover it all."""

    @property
    def label(self) -> str:
        return self.period.label

    @property
    def title(self) -> str:
        """The period's, saying so if only part of it is covered."""
        part = self.part if self.part in ("", SO_FAR) else f"(records {self.part})"
        return f"{self.period.title} {part}".strip()

    @property
    def status(self) -> Status:
        return status_from(self.findings, self.queue.status)

    @property
    def unjudged_gates(self) -> tuple[str, ...]:
        return tuple(gate.gate for gate in self.gates if gate.gate and gate.status == "insufficient_data")

    @cached_property
    def causes(self) -> tuple[Cause, ...]:
        """The findings as they are shown: one item for each cause, most urgent first."""
        return causes_of(self.findings)

    def gate(self, name: str | None) -> GateVerdict | None:
        """A gate's verdict; with None, the whole queue's."""
        return next((gate for gate in (self.queue, *self.gates) if gate.gate == name), None)

    def catch_rate(self, gate: str | None = None) -> CatchRate | None:
        return next((rate for rate in self.catch_rates if rate.gate == gate), None)

    @property
    def headline(self) -> str:
        """The verdict in a sentence or two. It can name gates, and never a person."""
        when = f"{'from ' if ' to ' in self.period.title else 'in '}{self.period.title}"
        when += "" if self.is_complete else " so far"
        if self.status == "insufficient_data":
            return " ".join([f"There is not enough evidence to judge approvals {when}.", *self.queue.notes[:1]])
        if self.status == "clear":
            said = f"No signs of rubber-stamping were found in {counted(self.queue.decisions, 'decision')} {when}."
        else:
            said = self._concerns(when)
        return f"{said} {self._unjudged()}" if self.unjudged_gates else said

    def _unjudged(self) -> str:
        there = sum(gate.decisions for gate in self.gates if gate.status == "insufficient_data")
        # When most decisions were at unjudged gates, "no signs found" would mislead without their number.
        mostly = self.status == "clear" and 2 * there > self.queue.decisions
        extent = f", where {there:,} of the {self.queue.decisions:,} decisions were made" if mostly else ""
        return f"Not enough data to judge {listed([*map(gate_in_words, self.unjudged_gates)])}{extent}."

    def _concerns(self, when: str) -> str:
        severities = [cause.lead.severity for cause in self.causes]
        if self.status == "watch":
            return (
                f"No alerts {when}, but {counted(severities.count('watch'), 'thing is', 'things are')} worth watching."
            )
        alerts = [finding for finding in self.findings if finding.severity == "alert"]
        stamped, scripted = (_places(alerts, kind) for kind in ("too_fast", "machine_speed"))
        people = sum(finding.kind == "rubber_stamping" for finding in alerts)
        controls = len({finding.kind for finding in alerts if finding.kind in CONTROL_KINDS})
        where = [place for place in (stamped, f"for {counted(people, 'approver')}" if people else "") if place]
        parts = []
        if where:
            parts.append(f"there are signs of rubber-stamping {listed(where)}")
        if scripted:
            parts.append(f"a script seems to be answering {scripted}")
        if controls:
            parts.append(f"{counted(controls, 'control')} failed")
        for kind, signal in SIGNALS.items():
            if kind not in ("too_fast", "machine_speed") and (place := _places(alerts, kind)):
                parts.append(f'there is an alert {place} ("{signal.title}")')
        return f"Approvals {when} need action: {', and '.join(parts)}."


def _places(findings: Sequence[Finding], kind: str) -> str:
    """Such as "at refund and deploy"; empty when no finding is of that kind."""
    gates = [finding.gate for finding in findings if finding.kind == kind]
    names = [gate_in_words(gate) for gate in gates if gate] or ["the whole queue"]
    return f"at {listed(names, 3)}" if gates else ""


def with_worst_months(
    period: Period, findings: Mapping[str, Sequence[Finding]], months: Sequence[Period]
) -> list[Finding]:
    """A period's findings, with any that one of its months had worse: good months must not average a bad one away."""
    worst = {finding.id: finding for finding in findings[period.label]}
    for month in reversed(months):
        if month == period or not period.contains(month):
            continue
        for finding in findings[month.label]:
            so_far = worst[finding.id].severity if finding.id in worst else "info"
            if finding.kind not in CONTROL_KINDS and RANK[finding.severity] < RANK[so_far]:
                message = f"{month.title}: {finding.message}"
                worst[finding.id] = replace(finding, period=period.label, message=message, month=month)
    return list(worst.values())


def parts_covered(periods: Sequence[Period], scope: Scope) -> dict[str, str]:
    """By label, words such as "from 4 Mar" or "so far" for each of the periods that is not covered whole."""
    # A pack holds nothing after its period, and must give the same words.
    days = scope.records["day"].head(scope.records["day"].search_sorted(max(it.last for it in periods), "right"))
    counts = days.dt.weekday().value_counts()
    workdays = set(counts.filter(pl.col("count") >= _LEAST_ON_A_WORKDAY * len(days))["day"])

    def worked(first: date, last: date) -> int:
        return sum((first + timedelta(days=n)).isoweekday() in workdays for n in range((last - first).days + 1))

    def part(period: Period) -> str:
        running = [SO_FAR] if period.last >= scope.today else []
        if days.is_empty() or period.last < days[0] or days[-1] < period.first:
            return "".join(running)
        first, last = max(period.first, days[0]), min(period.last, days[-1])
        enough = (1 - _MOST_UNCOVERED) * worked(period.first, period.last)
        start = [f"from {first.day} {first:%b}"] if worked(first, period.last) < enough else []
        end = [f"to {last.day} {last:%b}"] if worked(period.first, last) < enough else []
        return " ".join([*start, *(running or end)])

    return {period.label: words for period in periods if (words := part(period))}
