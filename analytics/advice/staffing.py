"""How many people each role's requests need now, and will need if they keep growing as they have."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import polars as pl

from oversight_health.analytics.assessment import Assessment
from oversight_health.analytics.periods import Period, rows_in
from oversight_health.analytics.workload.capacity import FULL

MONTHS_AHEAD = 6
_FEWEST_MONTHS, _MOST_MONTHS = 3, 6
# A month in which the records start or stop this many days from its edge is a part of one, and no sign of growth.
_EDGE = timedelta(days=4)


@dataclass(frozen=True)
class Staffing:
    roles: str | None
    """None for the gates that ask for no role."""
    people: int
    decisions_a_day: float
    growth: float | None
    """Decisions a day added each month. None with too few months to tell."""
    needed_now: int
    needed_later: int | None


def is_whole(month: Period, assessment: Assessment) -> bool:
    days = assessment.measures.scope.records["day"]
    return bool(len(days)) and days[0] <= month.first + _EDGE and month.last - _EDGE <= days[-1]


def staffing(assessment: Assessment, month: Period, weights: Mapping[str, float]) -> list[Staffing]:
    """Enough people for each to be at 80% of capacity, by count and by review time alike."""
    scope, policy = assessment.measures.scope, assessment.policy
    if not is_whole(month, assessment):
        return []
    groups: dict[str, list[str]] = defaultdict(list)
    for gate in weights:
        groups[" or ".join(sorted(policy.gate(gate).roles))].append(gate)
    months = [it for it in scope.months if it.last <= month.last and is_whole(it, assessment)][-_MOST_MONTHS:]
    daily = {it: _a_working_day(assessment, it) for it in {month, *months}}
    shares = assessment.workload.measures.shares.filter(period=month.label)
    overall = assessment.workload.loads.filter(pl.col("gate").is_null(), period=month.label)
    needs = []
    for roles, gates in sorted(groups.items()):
        people = overall.join(shares.filter(pl.col("gate").is_in(gates)), on="approver", how="semi")
        if not (capacity := people.select(pl.median("capacity")).item()):
            continue
        now, *past = (sum(daily[it].get(gate, 0) for gate in gates) for it in (month, *months))
        weighted = sum(daily[month].get(gate, 0) * weights[gate] for gate in gates)
        per_person = FULL * capacity * now / max(now, weighted)
        growth = round(float(np.polyfit(range(len(past)), past, 1)[0]), 6) if len(past) >= _FEWEST_MONTHS else None
        fewest = max(policy.gate(gate).signatures for gate in gates)
        needed_now, needed_later = (
            max(fewest, math.ceil(round((now + ahead * (growth or 0)) / per_person, 6))) for ahead in (0, MONTHS_AHEAD)
        )
        needs.append(
            Staffing(roles or None, people.height, now, growth, needed_now, None if growth is None else needed_later)
        )
    return needs


def _a_working_day(assessment: Assessment, month: Period) -> dict[str, float]:
    weekdays = assessment.policy.working_hours.days
    days = sum((month.first + timedelta(days=day)).isoweekday() in weekdays for day in range(month.days))
    counts = rows_in(assessment.measures.scope.decisions, month)["gate"].value_counts()
    return {gate: count / (days or month.days) for gate, count in counts.rows()}
