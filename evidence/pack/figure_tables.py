"""The assessment's figures as tables."""

import polars as pl

from oversight_health.analytics.findings import Severity, Status
from oversight_health.analytics.gates.gate_verdicts import GateVerdict
from oversight_health.analytics.gates.tells import Tell
from oversight_health.analytics.people.people_rules import RULES
from oversight_health.analytics.wording import day_name, listed
from oversight_health.evidence.pack.cells import (
    Cell,
    Column,
    Mark,
    Table,
    count,
    decimal,
    numeric,
    seconds,
    share,
    status,
)
from oversight_health.evidence.pack.period_report import Report

ALL_GATES = "All gates together"

_STATUS = Column("Status", 1.75)
_FIGURES = [
    *numeric("Decisions", "Approved unchanged"),
    *numeric("Median wait", width=1.25),
    *numeric("Too fast to read", "Top approver"),
]
_TELL = [
    Column("Measure", 2),
    _STATUS,
    *numeric("Value", "Likely from", "Likely to", width=1.1),
    Column("Warning side", 0),
    *numeric("Threshold", "Decisions", width=1.1),
    Column("Note", 0),
]
_UPPER_BOUND = "A wait marked ≤ is an upper bound: it includes the run time of a node or tool."
_MOST_NAMED = 12
_CHECK_TONES: dict[str, Status | Severity] = {"failed": "alert", "held": "clear"}


def tell_cell(tell: Tell, value: float | None) -> Cell:
    return share(value) if tell.kind.unit == "share" else seconds(value)


def wait_cell(gate: GateVerdict) -> Cell:
    return seconds(gate.median_wait_seconds, gate.wait_is_upper_bound)


def _figures(gate: GateVerdict) -> list[Cell]:
    shares = gate.tells["fast_share"].value, gate.top_approver_share
    return [count(gate.decisions), share(gate.approval_rate), wait_cell(gate), *map(share, shares)]


def _tell(tell: Tell) -> list[Cell]:
    return [
        tell.kind.title,
        status(tell.status),
        *(tell_cell(tell, value) for value in (tell.value, tell.low, tell.high)),
        tell.kind.worse,
        tell_cell(tell, tell.threshold),
        count(tell.decisions),
        tell.note or "",
    ]


def months(report: Report) -> Table:
    verdicts = report.assessment.months
    rows = [
        [month.period.title + ("" if month.is_complete else " so far"), status(month.status), *_figures(month.queue)]
        for month in verdicts
    ]
    note = _UPPER_BOUND if any(month.queue.wait_is_upper_bound for month in verdicts) else ""
    return Table("Month by month", [Column("Month", 2), _STATUS, *_FIGURES], rows, note, "No month has a record.")


def queue_tells(report: Report) -> Table:
    tells = report.verdict.queue.tells.values()
    note = " ".join(f"{tell.kind.title}: {tell.note}" for tell in tells if tell.note and report.verdict.queue.decisions)
    return Table(ALL_GATES, _TELL, [_tell(tell) for tell in tells], note)


def gate_tells(report: Report) -> Table:
    rows = [[gate.gate or "", *_tell(tell)] for gate in report.verdict.gates for tell in gate.tells.values()]
    return Table("Measures by gate", [Column("Gate", 2), *_TELL], rows)


def gates(report: Report) -> Table:
    rest = numeric("Requests", "Unanswered", "Automatic", "Unknown answers", "Approvers", width=0)
    rows = [
        [
            *(gate.gate or "", status(gate.status), *_figures(gate)),
            *map(count, (gate.requests, gate.unanswered, gate.automatic, gate.unknown, gate.approvers)),
        ]
        for gate in report.verdict.gates
    ]
    note = _UPPER_BOUND if report.verdict.queue.wait_is_upper_bound else ""
    return Table("Gates", [Column("Gate", 2.4), _STATUS, *_FIGURES, *rest], rows, note, "No gate had a request.")


def gate_notes(report: Report) -> Table:
    rows = [[gate.gate or "", " ".join(gate.notes)] for gate in report.verdict.gates if gate.notes]
    return Table("Notes on gates", [Column("Gate", 2.4), Column("What its status rests on", 7)], rows, when_empty="")


def approvers(report: Report) -> Table:
    columns = [
        *(Column("Approver", 2.6), _STATUS, *numeric("Decisions", "Approved unchanged")),
        *numeric("Median review", width=1.25),
        *numeric("Too fast to read", "Out of timed", width=0.8),
        *numeric("Push-backs", width=0.7),
        *numeric("Expected push-backs"),
        *(Column("Rule", 0), Column("Judged on", 0), Column("Quick since", 0), Column("Reasons", 0)),
    ]
    rows = [
        [
            *(person.approver, status(person.status), count(person.decisions), share(person.approval_rate)),
            *(seconds(person.median_review_seconds), count(person.fast), count(person.timed)),
            *(count(person.pushbacks), decimal(person.expected_pushbacks), person.rule, person.judged_on.title),
            *(day_name(person.onset) if person.onset else "", " ".join(person.reasons)),
        ]
        for person in report.verdict.approvers
    ]
    note = "Expected push-backs are what colleagues would have made on the same gates."
    return Table("Approvers", columns, rows, note, "No decision in this period names its approver.")


def rules_applied(report: Report) -> Table:
    people = report.verdict.approvers
    rows: list[list[Cell]] = [
        [rule.id, status(rule.status), rule.statement, listed(names, _MOST_NAMED)]
        for rule in RULES
        if (names := [person.approver for person in people if person.rule == rule.id])
    ]
    columns = [Column("Rule", 2.3), _STATUS, Column("What it says", 4), Column("Approvers", 3)]
    return Table("The rule behind each status", columns, rows, when_empty="")


def workload(report: Report) -> Table:
    columns = [
        *(Column("Approver", 2.6), Column("Load", 1.75)),
        *numeric(
            "Share of decisions",
            "A working day",
            "Daily capacity",
            "Days over",
            "Busiest day",
            "After hours",
            width=0.94,
        ),
        Column("Team", 0),
    ]
    people = report.of_period(report.assessment.workload.people)
    rows = [
        [
            *(row["approver"], Mark("Heavy", "watch") if row["overloaded"] else "Not flagged", share(row["share"])),
            *(decimal(row["per_day"]), decimal(row["capacity"]), count(row["days_over"])),
            *(count(row["peak_decisions"]), share(row["after_hours_share"]), row["team"] or ""),
        ]
        for row in people.sort("overloaded", "decisions", "approver", descending=[True, True, False]).to_dicts()
    ]
    note = "Load is counted in decisions. A heavy load is a matter of staffing, and accuses nobody."
    return Table("Workload", columns, rows, note, when_empty="")


def control_checks(report: Report) -> Table:
    columns = [
        *(Column("Looked for", 2.6), Column("Result", 2.05)),
        *numeric("Failures", "Records checked", "Out of", width=0.85),
        Column("What a full check needs", 3.2),
    ]
    rows = [
        [
            *(row["title"], Mark(row["state_words"], _CHECK_TONES.get(row["state"], "insufficient_data"))),
            *(count(row["failures"]), count(row["checked"]), count(row["applies"])),
            row["needs"] if row["checked"] < row["applies"] or row["state"] == "not_set_up" else "",
        ]
        for row in report.of_period(report.assessment.measures.controls.checks).to_dicts()
    ]
    return Table("Control checks", columns, rows)


def pending(report: Report) -> Table:
    rows = [
        [row["gate"], count(row["pending"]), seconds(row["median_age_seconds"]), seconds(row["oldest_seconds"])]
        for row in report.of_period(report.assessment.measures.controls.queue).sort("gate").to_dicts()
    ]
    columns = [Column("Gate", 3), *numeric("Waiting", "Median age", "Oldest")]
    return Table("Waiting at the period's end", columns, rows, when_empty="No request was waiting.")


def spot_checks(report: Report) -> Table:
    rows = [
        [
            row["gate"] or ALL_GATES,
            *(count(row[name]) for name in ("planted", "answered", "caught")),
            *(share(row[name]) for name in ("catch_rate", "catch_rate_low", "catch_rate_high")),
        ]
        for row in report.of_period(report.assessment.measures.controls.planted).sort("gate").to_dicts()
    ]
    columns = [Column("Gate", 3), *numeric("Planted", "Answered", "Caught", "Catch rate", "Likely from", "Likely to")]
    note = "A planted request is a known-bad one, put in the queue to see whether it is stopped."
    return Table("Spot checks", columns, rows, note, "No known-bad request was planted in this period.")


def channels(report: Report) -> Table:
    figures = ("requests", "approved", "pushback", "automatic", "unanswered", "unknown")
    rows = [
        [row["meaning"], *(count(row[name]) for name in figures)]
        for row in report.of_period(report.assessment.measures.controls.channels).sort("channel").to_dicts()
    ]
    headings = numeric("Requests", "Approved", "Other reply", "Automatic", "Unanswered", "Unknown")
    note = "Only the first row counts towards approval rates."
    return Table("Why people were asked", [Column("Reason", 3), *headings], rows, note)


def readiness(report: Report) -> Table:
    fields = report.of_period(report.assessment.measures.readiness.gates).filter(pl.col("gate").is_null())
    rows = [
        [
            *(row["title"], _coverage(row["applies"], row["recorded"], row["essential"])),
            *(count(row["recorded"]), count(row["applies"]), share(row["share"]) if row["applies"] else ""),
            *((row["blinds"], row["how_to_record"]) if row["recorded"] < row["applies"] else ("", "")),
        ]
        for row in fields.sort("field").to_dicts()
    ]
    columns = [
        *(Column("Evidence", 2.3), Column("State", 1.85), *numeric("Recorded", "Out of", "Share", width=0.9)),
        *(Column("What the gap hides", 3.5), Column("How to record it", 0)),
    ]
    return Table("Evidence recorded", columns, rows, when_empty="There are no records in this period to check.")


def _coverage(applies: int, recorded: int, essential: bool) -> Cell:
    if not applies:
        return "Did not arise"
    if recorded == applies:
        return Mark("Recorded", "clear")
    return Mark("Partly recorded" if recorded else "Not recorded", "info" if essential else "insufficient_data")
