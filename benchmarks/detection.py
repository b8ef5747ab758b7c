"""How often the verdicts on people and gates are wrong, on simulated logs with default settings.

python benchmarks/detection.py [SEED]

It also tries the rules on people without each rule, and each alert without each of its conditions.
"""

import random
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from simulated_approvers import CHANGE_DAY, Approver, Gate, Habit, simulated_records

import oversight_health
from oversight_health.analytics.assessment import Assessment
from oversight_health.analytics.people.people_rules import RULES, Rule, apply_rules

CAREFUL = Habit(reads_ahead=0.05)
QUICK = replace(CAREFUL, pace=0.55)
READS_FIRST = Habit(reads_ahead=0.85)
STAMPS = Habit(stamps=lambda day, load: 0.95)
COLLAPSES = Habit(stamps=lambda day, load: 0.9 * (day >= CHANGE_DAY))
STAMPS_PINGS = replace(STAMPS, pings=1)

# Each habit, with how many people in a company have it.
HEALTHY = {
    "Careful": (CAREFUL, 110),
    "Careful and quick": (QUICK, 30),
    "Mostly reads first, then clicks": (READS_FIRST, 12),
    "Always reads first, then clicks": (Habit(reads_ahead=1, pings=0), 8),
}
STAMPING = {
    "Always stamps": (STAMPS, 5),
    "Starts suddenly": (COLLAPSES, 5),
    "Drifts over 100 days": (Habit(stamps=lambda day, load: min((day - CHANGE_DAY) / 100, 0.9)), 5),
    "Stamps half the requests": (Habit(stamps=lambda day, load: 0.5), 5),
    "Stamps half the sittings": (Habit(stamps=lambda day, load: 0.5, whole_sittings=True), 5),
    "Stamps on busy days": (Habit(stamps=lambda day, load: 0.9 * (load > 1.35)), 5),
    "Stamps, with token refusals": (replace(STAMPS, token_refusals=0.03), 5),
    "Stamps chat pings": (STAMPS_PINGS, 5),
}
COMPANIES = 8
# The rules were chosen with seeds 1 and 77 in view, so the published figures use another.
SEED = 2
SHOWN = ("alert", "watch", "clear")

# The habit of each member, and what is special about their gate or log.
TEAMS: dict[str, tuple[list[Habit], set[str]]] = {
    "Careful": ([CAREFUL] * 3, set()),
    "Careful, one person": ([CAREFUL], set()),
    "Careful, no names": ([CAREFUL] * 3, {"nameless"}),
    "Careful and quick": ([QUICK] * 3, set()),
    "Careful, answering chat pings": ([replace(CAREFUL, pings=1)] * 3, set()),
    "Careful, on a 99.5% gate": ([CAREFUL] * 3, {"faultless"}),
    "Reads first, then clicks": ([READS_FIRST] * 3, set()),
    "Reads first, on a 99.5% gate": ([READS_FIRST] * 3, {"faultless"}),
    "Stamps in sittings, one person": ([STAMPS], set()),
    "Stamps in sittings, a team": ([STAMPS] * 3, set()),
    "Stamps in sittings, no names": ([STAMPS] * 3, {"nameless"}),
    "Stamps chat pings": ([STAMPS_PINGS] * 3, set()),
    "Stamps chat pings, time on screen": ([STAMPS_PINGS] * 3, {"opening"}),
}
VOLUMES = (30, 100, 300)
TEAMS_OF_A_KIND = 40

# The first member is the one who is scored.
SMALL_TEAMS = {
    "Careful, alone": [CAREFUL],
    "Careful, one of two": [CAREFUL] * 2,
    "Reads first, alone": [READS_FIRST],
    "Reads first, one of three": [READS_FIRST, CAREFUL, CAREFUL],
    "Stamps, one of three": [STAMPS, CAREFUL, CAREFUL],
    "Starts suddenly, alone": [COLLAPSES],
    "Always stamps, alone": [STAMPS],
}
SMALL_TEAMS_OF_A_KIND = 25


def main() -> None:
    dice = random.Random(int(sys.argv[1]) if len(sys.argv) > 1 else SEED)
    people_in_companies(dice)
    people_in_small_teams(dice)
    gates_of_small_teams(dice)


def company(dice: random.Random) -> tuple[dict[str, tuple[str, Habit]], list[Approver]]:
    departments = [[_any_gate(f"{number}{letter}", number < 2, dice) for letter in "abc"] for number in range(5)]
    kinds = {
        f"{kind} {n}": (kind, habit) for kind, (habit, count) in (HEALTHY | STAMPING).items() for n in range(count)
    }
    staff = [
        Approver(name, habit, dice.choice(departments), 25 * 12 ** dice.random()) for name, (_, habit) in kinds.items()
    ]
    return kinds, staff


def people_in_companies(dice: random.Random) -> None:
    statuses, accused = defaultdict(list), []
    ablated: dict[str, dict[bool, list[str]]] = defaultdict(lambda: defaultdict(list))
    for _ in range(COMPANIES):
        kinds, staff = company(dice)
        assessment = oversight_health.assess(simulated_records(staff, dice), period="all")
        for change, rules in _ablations():
            for name, months in _statuses_by_person(assessment, rules).items():
                kind, habit = kinds[name]
                ablated[change][kind in STAMPING] += _scored(months, habit)
        for name, months in _statuses_by_person(assessment).items():
            kind, habit = kinds[name]
            statuses[kind] += _scored(months, habit)
            if kind in HEALTHY:
                accused.append("alert" in months.values())
    for title, group in (("All careful", HEALTHY), ("All stamping", STAMPING)):
        statuses[title] = [status for kind in group for status in statuses[kind]]
    _print_people(
        "In a company of 200", {kind: statuses[kind] for kind in (*HEALTHY, "All careful", *STAMPING, "All stamping")}
    )
    print(f"Careful people with an alert in any month: {sum(accused)} of {len(accused)}\n")
    rows = (
        [
            change,
            *(" / ".join(_percent(months[stamps], status, 2 - stamps) for stamps in (True, False)) for status in SHOWN),
        ]
        for change, months in ablated.items()
    )
    print_table(["Stamping / careful months", "Alert %", "Watch %", "No signs found %"], rows)


def _ablations() -> Iterator[tuple[str, Sequence[Rule]]]:
    yield "All the rules", RULES
    for rule in (rule for rule in RULES if rule.status != "insufficient_data"):
        yield f"Without `{rule.id}`", [other for other in RULES if other is not rule]
        for condition in rule.needs if rule.status == "alert" else ():
            looser = replace(rule, needs={name: test for name, test in rule.needs.items() if name != condition})
            yield f"`{rule.id}` without: {condition}", [looser if other is rule else other for other in RULES]


def people_in_small_teams(dice: random.Random) -> None:
    statuses: dict[str, list[str]] = defaultdict(list)
    for kind, habits in SMALL_TEAMS.items():
        for _ in range(SMALL_TEAMS_OF_A_KIND):
            gates = [_any_gate("gate", False, dice)]
            team = [Approver(f"member {number}", habit, gates, 100) for number, habit in enumerate(habits)]
            assessment = oversight_health.assess(simulated_records(team, dice), period="all")
            statuses[kind] += _scored(_statuses_by_person(assessment)["member 0"], habits[0])
    _print_people("In a small team", statuses)


def gates_of_small_teams(dice: random.Random) -> None:
    rows = []
    for kind, (habits, special) in TEAMS.items():
        by_volume = [_gate_statuses(habits, special, volume, dice) for volume in VOLUMES]
        shares = ([_percent(statuses, status, 0) for statuses in by_volume] for status in SHOWN)
        rows.append([kind, *map(" / ".join, shares)])
    volumes = " / ".join(map(str, VOLUMES))
    print_table([f"Gate, at {volumes} decisions a month", "Alert %", "Watch %", "No signs found %"], rows)


def _gate_statuses(habits: Sequence[Habit], special: set[str], volume: int, dice: random.Random) -> list[str]:
    """Teams share one log, each on its own gate. They divide the work evenly, so concentration plays no part."""
    staff = []
    for team in range(TEAMS_OF_A_KIND):
        gate = _any_gate(f"gate {team}", "opening" in special, dice)
        gates = [replace(gate, flawed=0.01) if "faultless" in special else gate]
        for member, habit in enumerate(habits):
            name = None if "nameless" in special else f"member {member} of {team}"
            staff.append(Approver(name, habit, gates, volume / len(habits)))
    assessment = oversight_health.assess(simulated_records(staff, dice), period="all")
    return [gate.status for month in assessment.months for gate in month.gates]


def _any_gate(name: str, records_opening: bool, dice: random.Random) -> Gate:
    return Gate(name, words=50 * 6 ** dice.random(), flawed=dice.uniform(0.1, 0.4), records_opening=records_opening)


def _statuses_by_person(assessment: Assessment, rules: Sequence[Rule] = RULES) -> dict[str, dict[int, str]]:
    """For each name, the status in each month of the year."""
    judged = apply_rules(assessment.measures.people.evidence, assessment.policy, rules=rules)
    statuses: dict[str, dict[int, str]] = defaultdict(dict)
    for name, month, status in judged.select("approver", "window", "status").rows():
        statuses[name][int(month[-2:])] = status
    return statuses


def _scored(months: dict[int, str], habit: Habit) -> list[str]:
    """Leave out the months before someone who takes up stamping has done so."""
    starts_later = habit.stamps(0, 2) <= 0 < habit.stamps(2 * CHANGE_DAY, 2)
    return [status for month, status in months.items() if month >= 3 or not starts_later]


def _percent(statuses: Sequence[str], status: str, digits: int = 1) -> str:
    return f"{100 * statuses.count(status) / len(statuses):.{digits}f}"


def _print_people(title: str, statuses: dict[str, list[str]]) -> None:
    rows = ([kind, f"{len(each):,}", *(_percent(each, status) for status in SHOWN)] for kind, each in statuses.items())
    print_table([title, "Months", "Alert %", "Watch %", "No signs found %"], rows)


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(row)} |")
    print(flush=True)


if __name__ == "__main__":
    main()
