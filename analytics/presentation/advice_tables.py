"""Advice as tables and sentences."""

from collections.abc import Sequence

from oversight_health.analytics.advice.adviser import Change, Summary
from oversight_health.analytics.advice.backtest import RANDOM_SHARE, Backtest
from oversight_health.analytics.advice.batching import INTERRUPTION_SECONDS
from oversight_health.analytics.advice.gate_advice import Why
from oversight_health.analytics.advice.staffing import MONTHS_AHEAD
from oversight_health.analytics.presentation.cells import (
    Cell,
    Column,
    Figure,
    GateName,
    PersonName,
    Table,
    count,
    decimal,
    numeric,
    part_of,
    share,
)
from oversight_health.analytics.presentation.words import OUTCOME_WORDS
from oversight_health.analytics.wording import counted, day_name, duration, percent
from oversight_health.analytics.workload.capacity import FULL

TITLE = "What to change"
WHY: dict[Why, str] = {
    "irreversible": "Cannot be undone",
    "in_force": "Has a rule",
    "incomplete": "Records incomplete",
    "too_few": "Too few decisions",
    "no_separation": "Nothing separates them",
    "drifted": "The pattern has drifted",
    "stamped": "May have been stamped",
    "personal": "Identifies a person",
    "costly": "Must keep asking",
    "withheld": "Withheld",
}
HOURS_NOTE = (
    f"A rule's savings leave out the random {percent(RANDOM_SHARE)} that still go to a person. A batch saves "
    f"interruptions, taken to cost {duration(INTERRUPTION_SECONDS)} each. A move takes its hours off an overloaded "
    "person and gives them to others."
)


def hours(number: float | None) -> Cell:
    if number is not None and 0 < number < 0.05:
        return Figure("under 0.1", round(number, 6), "decimal")
    return decimal(number if number is None or number < 100 else round(number))


def headline(advice: Summary) -> str:
    """Finding no change to make must not read as all being well."""
    if over := {it.approver for it in advice.loads if it.after > 1}:
        short = f" Sharing the work leaves {counted(len(over), 'person', 'people')} over capacity."
    elif any(it.needed_now > it.people for it in advice.staffing):
        short = " The present load needs more approvers."
    else:
        short = ""
    return _savings(advice) + short


def _savings(advice: Summary) -> str:
    if not advice.changes:
        return f"The records up to the end of {advice.period.title} support no rule, batch or move."
    saved = sum(change.hours_saved for change in advice.changes if change.kind != "move")
    moved = sum(change.hours_saved for change in advice.changes if change.kind == "move")
    parts = [
        f"saved {_in_words(saved)}" if saved else "",
        f"taken {_in_words(moved)} off overloaded people" if moved else "",
    ]
    return (
        f"{counted(len(advice.changes), 'change')} would have {' and '.join(filter(None, parts)) or 'saved decisions'} "
        f"in {advice.month.title}."
    )


def _in_words(number: float) -> str:
    return duration(round(number * 60) * 60 or number * 3600) if number < 10 else f"{number:,.0f} hours"


def saving(change: Change) -> str:
    what = counted(change.decisions_saved, "interruption" if change.kind == "batch" else "decision")
    return f"{'Moves' if change.kind == 'move' else 'Saves'} {_in_words(change.hours_saved)} and {what}."


def changes(ranked: Sequence[Change]) -> Table:
    rows: list[list[Cell]] = [[it.what, hours(it.hours_saved), count(it.decisions_saved), it.evidence] for it in ranked]
    columns = [Column("Change", 4), *numeric("Hours saved or moved", "Requests"), Column("Evidence", 4.5)]
    return Table(TITLE, columns, rows, HOURS_NOTE, when_empty="")


def refusals(advice: Summary) -> Table:
    rows: list[list[Cell]] = [[GateName(gate), WHY[it.why], it.reason] for gate, it in advice.refusals]
    return Table(
        "Gates with no new rule", [Column("Gate", 2), Column("Why", 2), Column("Reason", 6)], rows, when_empty=""
    )


def rule_figures(rule: Backtest) -> dict[str, Cell]:
    return {
        "Decisions saved": part_of(rule.decisions_saved, rule.decisions, "none"),
        f"Review hours saved{' (estimated)' if rule.hours_are_estimated else ''}": hours(rule.hours_saved),
        "Hours of waiting saved": hours(rule.waiting_hours_saved),
        "Slips through, at most": share(rule.miss_rate_high if rule.tested else None),
        "Past refusals missed": part_of(rule.refusals_missed, rule.refusals, "none"),
    }


def how_tested(rule: Backtest) -> str:
    if not (rule.tested and rule.tested_from):
        return "It could not be tested, since it lets through none of the later requests that somebody read."
    estimated = " Without time on screen, review hours are estimated from each request's length."
    return (
        f"Tested on decisions from {day_name(rule.tested_from)} on: it lets through {rule.tested:,} that somebody "
        f"read, and {rule.tested_missed:,} of those met push-back.{estimated if rule.hours_are_estimated else ''}"
    )


def missed(rule: Backtest, most: int) -> Table:
    rows: list[list[Cell]] = [
        [f"{day}", "Failed a spot check" if outcome == "approved" else OUTCOME_WORDS[outcome], _brief(arguments)]
        for day, outcome, arguments in rule.missed.select("day", "outcome", "parameters").head(most).rows()
    ]
    note = f"These are the latest {most} of {rule.missed.height:,}." if rule.missed.height > most else ""
    columns = [Column("Day", 1.3), Column("Answer", 1.3), Column("Arguments", 7)]
    return Table("Refusals it would have missed", columns, rows, note, "None.")


def _brief(arguments: str) -> str:
    return arguments if len(arguments) <= 200 else f"{arguments[:199]}…"


def loads(advice: Summary) -> Table:
    rows: list[list[Cell]] = [
        [PersonName(it.approver), it.gate or "All", decimal(it.capacity), _load(it.before), _load(it.after)]
        for it in advice.loads
    ]
    columns = [Column("Approver", 3), Column("Gates", 2), *numeric("Capacity a day", "Load before", "Load after")]
    note = (
        "Load is how much of their capacity a person uses on an average working day, in decisions or in review time, "
        "whichever is higher. No work is moved to someone who lacks the role or the room, or often decides too fast."
    )
    if any(it.after > 1 for it in advice.loads):
        note += " Those still over 100% have too few colleagues with room, so train or appoint another approver."
    return Table("Load before and after", columns, rows, note, when_empty="")


def _load(value: float) -> Cell:
    return Figure(f"{value:.0%}", round(value, 6), "share")


def staffing(advice: Summary) -> Table:
    rows: list[list[Cell]] = [
        [
            it.roles or "Any",
            *(count(it.people), decimal(it.decisions_a_day), decimal(it.growth and round(it.growth, 1) + 0.0)),
            *(count(it.needed_now), count(it.needed_later)),
        ]
        for it in advice.staffing
    ]
    headings = ("People now", "Decisions a day", "Growth a month", "Needed now", f"Needed in {MONTHS_AHEAD} months")
    note = (
        f"The number needed keeps each person at {percent(FULL)} of capacity, with no allowance for leave or new "
        "rules. Growth is how many more decisions a day each month brings. It takes three whole months to work out."
    )
    return Table("People needed", [Column("Role", 2), *numeric(*headings, width=1.4)], rows, note, when_empty="")


def all_tables(advice: Summary) -> list[Table]:
    tables = [changes(advice.changes), refusals(advice), loads(advice), staffing(advice)]
    return [table for table in tables if table.rows]
