"""Tables of gates, of periods, and of the measures taken of each."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from oversight_health.analytics.gates.gate_verdicts import GateVerdict
from oversight_health.analytics.gates.stamping_signals import MOSTLY_TIMED
from oversight_health.analytics.gates.tells import TELLS, Tell
from oversight_health.analytics.presentation.cells import (
    LIKELY_RANGE,
    STATUS,
    Cell,
    Column,
    GateName,
    Table,
    count,
    likely_range,
    numeric,
    seconds,
    share,
    status,
)
from oversight_health.analytics.presentation.words import ALL_GATES
from oversight_health.analytics.verdicts import PeriodVerdict

MEDIAN_WAIT = "Median wait"
WITHHELD = "withheld"

_FIGURES = [
    *numeric("Decisions", TELLS["approval_rate"].title),
    *numeric(MEDIAN_WAIT, width=1.25),
    *numeric(TELLS["top_approver_share"].title, TELLS["fast_share"].title, width=1.1),
]
_TELL = [
    *(Column("Measure", 2), STATUS, *numeric("Value"), *LIKELY_RANGE, *numeric("Flagged if", width=1.4)),
    *(*numeric("Threshold", width=0), *numeric("Decisions"), Column("Note", 0)),
]


def _figures(gate: GateVerdict) -> list[Cell]:
    return [
        count(gate.decisions, gate=gate.gate, show="decisions"),
        value_of(gate.tells["approval_rate"]),
        wait(gate),
        value_of(gate.tells["top_approver_share"]),
        value_of(gate.tells["fast_share"]),
    ]


def value_of(tell: Tell) -> Cell:
    if tell.withheld and tell.value is None:
        return WITHHELD
    return share(tell.value) if tell.kind.unit == "share" else seconds(tell.value)


def summary(gate: GateVerdict) -> dict[str, Cell]:
    """The four figures that lead a verdict, by heading."""
    return {column.heading: cell for column, cell in zip(_FIGURES[:4], _figures(gate), strict=False)}


def wait(gate: GateVerdict) -> Cell:
    if gate.is_withheld:
        return WITHHELD
    if gate.wait_is_under:
        return f"under {gate.wait_is_under}"
    return seconds(gate.median_wait_seconds, gate.wait_is_upper_bound)


def wait_note(gates: Iterable[GateVerdict]) -> str:
    if any(gate.wait_is_upper_bound and gate.median_wait_seconds is not None for gate in gates):
        return "≤ means at most: that wait includes time that the agent spent running."
    return ""


def period_title(verdict: PeriodVerdict) -> str:
    return verdict.period.title if verdict.is_complete else f"{verdict.period.title} so far"


def periods(verdicts: Sequence[PeriodVerdict], step: str = "Month") -> Table:
    rows = [[verdict.title, status(verdict.status), *_figures(verdict.queue)] for verdict in verdicts]
    note = wait_note(verdict.queue for verdict in verdicts)
    columns = [Column(step, 2), STATUS, *_FIGURES]
    return Table(f"{step} by {step.lower()}", columns, rows, note, f"No {step.lower()} has a record.")


def gates(verdict: PeriodVerdict, shown: Sequence[GateVerdict]) -> Table:
    columns = [
        *(Column("Gate", 2.4), Column("In brief", 0, beneath=True), STATUS, *_FIGURES),
        *numeric("Requests", "Unanswered", "Automatic", "Unknown answers", "Approvers", width=0),
    ]
    rows = [
        [
            *(GateName(gate.gate), what_was_seen(verdict, gate) or " ".join(gate.notes[:1])),
            *(status(gate.status, gate.status_month), *_figures(gate)),
            *map(count, (gate.requests, gate.unanswered, gate.automatic, gate.unknown, gate.approvers)),
        ]
        for gate in shown
    ]
    why_withheld = next((gate.notes[-1] for gate in shown if gate.is_withheld), "")
    note = " ".join(filter(None, [_timed_note(shown), wait_note(shown), why_withheld]))
    return Table("Gates", columns, rows, note, "No gate had a request.")


def _timed_note(shown: Iterable[GateVerdict]) -> str:
    if any(
        (fast := gate.tells["fast_share"]).value and fast.decisions < MOSTLY_TIMED * gate.decisions for gate in shown
    ):
        return "“Too fast to read” counts only the decisions that could be timed. Quick ones are the easiest to time."
    return ""


def what_was_seen(verdict: PeriodVerdict, gate: GateVerdict) -> str:
    found = (finding for finding in verdict.findings if finding.gate == gate.gate and finding.severity != "info")
    return " ".join(dict.fromkeys(f"{finding.title}." for finding in found))


def gate_notes(shown: Iterable[GateVerdict]) -> Table:
    rows = [[GateName(gate.gate), " ".join(gate.notes)] for gate in shown if gate.notes]
    return Table("Notes on gates", [Column("Gate", 2.4), Column("What its status rests on", 7)], rows, when_empty="")


def flagged_when(tell: Tell) -> str:
    """Such as "above 95%". Empty when the threshold depends on earlier months, and there are none."""
    return "" if tell.threshold is None else f"{tell.kind.worse} {tell.kind.format(tell.threshold)}"


def threshold_sentence(tell: Tell) -> str:
    if tell.withheld:
        return "The threshold is withheld"
    rule = f"Flagged if {when}" if (when := flagged_when(tell)) else "No earlier months to compare with"
    if not (why := why_this_status(tell)):
        return rule
    return f"{rule}. {why}" if when else why


def why_this_status(tell: Tell) -> str:
    """With no full stop. Empty unless the value and threshold alone would suggest another status."""
    if tell.month:
        then = "" if tell.month_value is None else f", when it was {tell.kind.format(tell.month_value)}"
        speaks_for_itself = replace(tell, value=tell.month_value).is_past_threshold or not tell.flagged_for
        why = "" if speaks_for_itself else f": {_lowered(tell.flagged_for)}"
        return f"The status is that of {tell.month.title}{then}{why}"
    if tell.value is None or tell.withheld:
        return ""
    if tell.status in ("alert", "watch") and not tell.is_past_threshold:
        return f"On {tell.status} for another reason: {_lowered(tell.flagged_for)}"
    if tell.status == "clear" and tell.is_past_threshold:
        return f"It is {tell.kind.worse} that, but not clearly enough to rule out chance"
    return ""


def _lowered(title: str | None) -> str:
    return title[:1].lower() + title[1:] if title else ""


def _note(tell: Tell) -> str:
    return " ".join(filter(None, [(why := why_this_status(tell)) and f"{why}.", tell.note]))


def _tell(tell: Tell) -> list[Cell]:
    cell = share if tell.kind.unit == "share" else seconds
    return [
        *(
            tell.kind.title,
            status(tell.status, tell.month),
            value_of(tell),
            *likely_range(cell(tell.low), cell(tell.high)),
        ),
        *(flagged_when(tell), cell(tell.threshold), count(tell.decisions), _note(tell)),
    ]


def queue_tells(queue: GateVerdict) -> Table:
    tells = queue.tells.values()
    note = "\n".join(f"{tell.kind.title}: {_note(tell)}" for tell in tells if _note(tell) and queue.decisions)
    note = queue.notes[-1] if queue.is_withheld else note
    return Table(ALL_GATES, _TELL, [_tell(tell) for tell in tells], note)


def gate_tells(shown: Iterable[GateVerdict]) -> Table:
    rows = [[GateName(gate.gate), *_tell(tell)] for gate in shown for tell in gate.tells.values()]
    return Table("Measures by gate", [Column("Gate", 2), *_TELL], rows)
