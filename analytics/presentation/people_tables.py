"""Tables of people: their statuses, their workloads, and how they share the gates."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import polars as pl

from oversight_health.analytics.assessment import Assessment
from oversight_health.analytics.audiences.excerpt import Excerpt
from oversight_health.analytics.controls.coverage import CONTROL_KINDS
from oversight_health.analytics.gates.tells import TELLS
from oversight_health.analytics.people.approver_verdicts import ApproverVerdict
from oversight_health.analytics.people.people_rules import RULES
from oversight_health.analytics.presentation.cells import (
    STATUS,
    Cell,
    Column,
    GateName,
    Mark,
    PersonName,
    Table,
    count,
    decimal,
    numeric,
    part_of,
    seconds,
    share,
    status,
)
from oversight_health.analytics.verdicts import PeriodVerdict
from oversight_health.analytics.wording import day_name, listed

NOT_PROOF = (
    "A flag for rubber-stamping is not proof, and there may be an innocent explanation. Talk to the person first."
)
ACCUSES_NOBODY = "A heavy workload is about how the work is shared out. It accuses nobody."
NO_PROFILES = "Nobody is judged or measured as an individual here. Teams stand in for people."
CONTROL_FAILED = "Control failed"

_MOST_NAMED = 12
_TOO_FAST = TELLS["fast_share"].title


def care(verdict: PeriodVerdict, person: ApproverVerdict) -> Mark:
    """The status on rubber-stamping. In a longer period a flag is one month's, unlike the figures beside it."""
    is_of_a_month = person.status in ("alert", "watch") and person.judged_on.days < verdict.period.days
    return status(person.status, person.judged_on if is_of_a_month else None)


def failed_controls(verdict: PeriodVerdict) -> dict[str, list[str]]:
    """The titles of the controls that each person failed."""
    titles: dict[str, list[str]] = {}
    for finding in verdict.findings:
        if finding.approver and finding.kind in CONTROL_KINDS and finding.severity == "alert":
            titles[finding.approver] = list(dict.fromkeys([*titles.get(finding.approver, ()), finding.title]))
    return titles


def approvers(verdict: PeriodVerdict, people: Sequence[ApproverVerdict]) -> Table:
    failed = failed_controls(verdict)

    def standing(person: ApproverVerdict) -> list[Cell]:
        mark, titles = care(verdict, person), failed.get(person.approver)
        if not titles:
            return [mark, ""]
        sentences = " ".join(f"{title}." for title in titles)
        if person.status == "alert":
            return [mark, sentences]
        return [Mark(CONTROL_FAILED, "alert"), f"{sentences} Rubber-stamping: {mark.text}."]

    columns = [
        *(Column("Approver", 2.4), STATUS, Column("Failed controls", 0, beneath=True)),
        *numeric("Decisions", TELLS["approval_rate"].title),
        *numeric(TELLS["review_time"].title, _TOO_FAST, width=1.3),
        *numeric("Out of timed", width=0),
        *numeric("Push-backs", width=0.8),
        *numeric("Expected push-backs"),
        *(Column("Rule", 0), Column("Judged on", 0), Column("Too fast since", 0), Column("Reasons", 0)),
    ]
    rows = [
        [
            *(PersonName(person.approver), *standing(person)),
            *(count(person.decisions, approver=person.approver, show="decisions"), share(person.approval_rate)),
            *(seconds(person.median_review_seconds), part_of(person.fast, person.timed, "not timed")),
            *(count(person.timed), count(person.pushbacks, approver=person.approver, show="pushback")),
            *(decimal(person.expected_pushbacks), person.rule, person.judged_on.title),
            *(day_name(person.onset) if person.onset else "", " ".join(person.reasons)),
        ]
        for person in people
    ]
    note = (
        "A push-back is an edit, a rejection or a reply. Expected push-backs are how many colleagues would have made "
        "at the same gates."
    )
    return Table("Approvers", columns, rows, _cautioned(note, people), "No decision in this period names its approver.")


def teams(assessment: Assessment, verdict: PeriodVerdict) -> Table | None:
    """Each team in each of the period's months. None unless teams stand in for people."""
    if not (isinstance(assessment, Excerpt) and (minimum := assessment.audience.minimum_group)):
        return None
    months = {month.label: month.period.title for month in assessment.months if verdict.period.contains(month.period)}
    columns = [
        *(Column("Team", 2.6), Column("Month", 1.6 if len(months) > 1 else 0)),
        *numeric("People", "Decisions", TELLS["approval_rate"].title, _TOO_FAST, TELLS["review_time"].title),
        *numeric("Decisions a day each", "After hours"),
    ]
    rows = [
        [
            *(row["team"], months[row["period"]], count(row["people"]), count(row["decisions"])),
            *(share(row["approval_rate"]), share(row["fast_share"]), seconds(row["median_review_seconds"])),
            *(decimal(row["per_day"]), share(row["after_hours_share"])),
        ]
        for row in assessment.teams_in(verdict.period).to_dicts()
    ]
    rule = (
        f"Teams come from the roster, and are shown for months that have ended. Where under {minimum} of a team's "
        f"people decide at a gate, or under {minimum} outsiders do, it is counted with everyone else."
    )
    return Table("Teams", columns, rows, rule, f"No team can be shown for this period. {rule}")


def _cautioned(note: str, people: Sequence[ApproverVerdict]) -> str:
    return f"{note} {NOT_PROOF}" if any(person.innocent_explanations for person in people) else note


def rules_applied(people: Sequence[ApproverVerdict]) -> Table:
    rows: list[list[Cell]] = [
        [rule.id, status(rule.status), rule.statement, listed(names, _MOST_NAMED)]
        for rule in RULES
        if (names := [person.approver for person in people if person.rule == rule.id])
    ]
    columns = [Column("Rule", 2.3), STATUS, Column("What it says", 4), Column("Approvers", 3)]
    return Table("The rule behind each status", columns, rows, when_empty="")


def heaviest_first(loads: pl.DataFrame) -> pl.DataFrame:
    return loads.sort("overloaded", "load", "approver", descending=[True, True, False], nulls_last=True)


def workload(verdict: PeriodVerdict, loads: pl.DataFrame) -> Table:
    """`loads` are the period's rows of the workload judgement's `people`."""
    statuses = {person.approver: care(verdict, person) for person in verdict.approvers}
    columns = [
        *(Column("Approver", 2.2), Column("Team", 0, beneath=True), Column("Workload", 1.4)),
        Column("Over capacity", 0, beneath=True),
        *(Column("Rubber-stamping", 1.9), *numeric("Decisions", width=1.1), *numeric("Share of decisions", width=0)),
        *numeric("Decisions a day", width=1.1),
        *numeric("Daily capacity", "Days over", "Busiest day", width=0.94),
        *(Column("Busiest on", 0, beneath=True), *numeric("After hours", width=0.94)),
    ]
    rows = [
        [
            *(PersonName(row["approver"]), row["team"] or ""),
            *(Mark("Heavy", "watch") if row["overloaded"] else "Not flagged", _spell(row), statuses[row["approver"]]),
            *(count(row["decisions"], approver=row["approver"], show="decisions"), share(row["share"])),
            *(decimal(row["per_day"]), decimal(row["capacity"]), count(row["days_over"])),
            *(count(row["peak_decisions"]), day_name(row["peak_day"]), share(row["after_hours_share"])),
        ]
        for row in heaviest_first(loads).to_dicts()
    ]
    return Table(
        "Workload",
        columns,
        rows,
        _cautioned(f"Work is counted in decisions. {ACCUSES_NOBODY}", verdict.approvers),
        when_empty="",
    )


def _spell(load: Mapping[str, Any]) -> str:
    if not (load["overloaded"] and load["over_since"]):
        return ""
    if load["has_eased"]:
        return f"Last over on {day_name(load['last_over'])}"
    return f"Over since {day_name(load['over_since'])}"


def gate_shares(shares: pl.DataFrame, by: Literal["gate", "approver"]) -> Table:
    """One person's gates, or one gate's people, from the workload measures' `shares`."""
    rows = [
        [
            GateName(row["gate"]) if by == "gate" else PersonName(row["approver"]),
            count(row["decisions"], gate=row["gate"], approver=row["approver"], show="decisions"),
            share(row["share"]),
            part_of(row["fast"], row["timed"], "not timed"),
        ]
        for row in shares.to_dicts()
    ]
    columns = [Column(by.capitalize(), 2), *numeric("Decisions", "Share of the gate", _TOO_FAST)]
    empty = "No decision here says who made it. Record an `approver` with each decision to see this."
    return Table("Where they decide" if by == "gate" else "Who decides", columns, rows, when_empty=empty)
