"""How many of which requests to move from whom to whom, found by linear programming.

A load is a share of capacity. It is the greater of two: by count, and with each decision weighted by how long its gate
takes to review. So nobody is given more than they can take by either.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import polars as pl
from scipy.optimize import linprog
from scipy.sparse import coo_array

from oversight_health.analytics.assessment import Assessment
from oversight_health.analytics.periods import Period
from oversight_health.analytics.workload.capacity import FULL, MOST_A_DAY

# Each further step of someone's load costs more than the last, so the cheapest plan is the most even one.
_STEPS = [*np.linspace(0, 1, 21), 1.25, 1.5, 2, 3, 5, np.inf]
_COST_OF_A_MOVE = 0.01


@dataclass(frozen=True)
class Move:
    gate: str
    giver: str
    taker: str
    a_day: int
    """On each of the giver's working days."""
    decisions: int
    hours: float


@dataclass(frozen=True)
class LoadChange:
    approver: str
    gate: str | None
    """None for all their work, or a gate that has a daily limit of its own."""
    capacity: float
    before: float
    after: float


@dataclass(frozen=True)
class _Limit:
    approver: str
    gate: str | None
    capacity: float
    days: int
    enough: float
    """The load under which the person need give nothing more away."""
    usage: tuple[Mapping[str, float], ...]
    """For each way of counting, what one decision at each gate uses."""

    @property
    def total(self) -> float:
        # Someone with no capacity at all is over it with a single decision.
        return max(min(self.capacity, MOST_A_DAY) * self.days, 1)

    def load(self, decisions: Mapping[str, float]) -> float:
        used = (sum(uses.get(gate, 0) * count for gate, count in decisions.items()) for uses in self.usage)
        return max(used) / self.total


_Work = Mapping[str, Mapping[str, float]]
_Place = tuple[str, str]


def share_load(
    assessment: Assessment, month: Period, seconds: Mapping[str, float], weights: Mapping[str, float]
) -> tuple[list[Move], list[LoadChange]]:
    """`seconds` is each gate's review time, and `weights` the same over that of the average decision."""
    workload = assessment.workload
    work: dict[str, dict[str, float]] = defaultdict(dict)
    for approver, gate, decisions in (
        workload.measures.shares.filter(period=month.label).select("approver", "gate", "decisions").rows()
    ):
        work[approver][gate] = decisions
    loads = workload.loads.filter(period=month.label)
    givers = set(loads.filter("overloaded")["approver"])
    if not givers:
        return [], []
    candidates = workload.sharing.candidates.filter(period=month.label)
    limits = list(_limits(assessment, loads, candidates, weights))
    days = {it.approver: it.days for it in limits if it.gate is None}
    full = {it.approver for it in limits if it.load(work[it.approver]) >= 1}
    giving = {(name, gate): count for name in sorted(givers) for gate, count in sorted(work[name].items())}
    wanted = {gate for _, gate in giving}
    taking = {
        (name, gate): room * days[name]
        for gate, name, room in candidates.select("gate", "approver", "room").rows()
        if gate in wanted and name not in full
    }
    moves = [
        Move(gate, giver, taker, a_day, a_day * days[giver], a_day * days[giver] * seconds[gate] / 3600)
        for gate, giver, taker, a_day in _paired(_solved(limits, work, giving, taking), days)
    ]
    after = {name: defaultdict(float, counts) for name, counts in work.items()}
    for move in moves:
        after[move.giver][move.gate] -= move.decisions
        after[move.taker][move.gate] += move.decisions
    shown = givers | {move.taker for move in moves}
    changes = [
        LoadChange(it.approver, it.gate, it.capacity, it.load(work[it.approver]), it.load(after[it.approver]))
        for it in limits
        if it.approver in shown
    ]
    return moves, sorted(changes, key=lambda it: (-round(it.before, 6), it.approver, it.gate or ""))


def _limits(
    assessment: Assessment, loads: pl.DataFrame, candidates: pl.DataFrame, weights: Mapping[str, float]
) -> Iterator[_Limit]:
    usual = assessment.policy.thresholds.decisions_per_day
    # As in the overload finding, a gate that allows more than the usual limit counts only against a stated capacity.
    heavy = [gate for gate in weights if assessment.policy.thresholds_for(gate).decisions_per_day <= usual]
    for row in loads.iter_rows(named=True):
        gates = [row["gate"]] if row["gate"] else list(weights) if row["stated"] else heavy
        usage = [dict.fromkeys(gates, 1.0), *([] if row["gate"] else [{gate: weights[gate] for gate in gates}])]
        limit = _Limit(row["approver"], row["gate"], row["capacity"], row["working_days"], FULL, tuple(usage))
        if row["twice_fair"]:
            limit = replace(limit, enough=min(FULL, row["fair_decisions"] / limit.total))
        yield limit
    # Someone who holds the role but decided nothing is taken to work as many days as most do.
    days = round(loads.filter(pl.col("gate").is_null()).select(pl.median("working_days")).item())
    idle = candidates.join(loads, on="approver", how="anti").group_by("approver").agg(pl.max("room")).sort("approver")
    for name, room in idle.rows():
        yield _Limit(name, None, room, days, FULL, (dict.fromkeys(weights, 1.0), weights))


def _solved(
    limits: list[_Limit], work: _Work, giving: Mapping[_Place, float], taking: Mapping[_Place, float]
) -> dict[_Place, float]:
    """The change in each person's decisions at each gate."""
    places = [*giving, *taking]
    bounds = [*((-most, 0.0) for most in giving.values()), *((0.0, most) for most in taking.values())]
    costs = [0.0] * len(giving) + [_COST_OF_A_MOVE] * len(taking)
    columns_of: dict[str, list[tuple[int, str]]] = defaultdict(list)
    for column, (name, gate) in enumerate(places):
        columns_of[name].append((column, gate))
    givers = {name for name, _ in giving}
    cells: list[tuple[float, int, int]] = []
    room: list[float] = []
    for limit in (it for it in limits if it.approver in columns_of):
        free, most = (limit.enough, np.inf) if limit.approver in givers else (0, 1)
        first = len(bounds)
        for rank, (low, high) in enumerate(pairwise(_STEPS), 1):
            if (width := min(high, most) - max(low, free)) > 0:
                bounds.append((0, width * limit.total))
                costs.append(rank)
        for uses in limit.usage:
            cells += [(uses.get(gate, 0), len(room), column) for column, gate in columns_of[limit.approver]]
            cells += [(-1, len(room), column) for column in range(first, len(bounds))]
            used = sum(uses.get(gate, 0) * count for gate, count in work[limit.approver].items())
            room.append(free * limit.total - used)
    gates = {gate: row for row, gate in enumerate(sorted({gate for _, gate in places}))}
    balance = [(1.0, gates[gate], column) for column, (_, gate) in enumerate(places)]

    def matrix(entries: list[tuple[float, int, int]], height: int) -> "coo_array[np.float64, tuple[int, int]]":
        values, rows, columns = map(np.array, zip(*entries, strict=True))
        return coo_array((values.astype(float), (rows, columns)), shape=(height, len(bounds)))

    constraints = matrix(cells, len(room)), room, matrix(balance, len(gates)), np.zeros(len(gates))
    # SciPy takes sparse matrices here, which its type stubs leave out.
    plan = linprog(costs, *constraints, bounds)  # type: ignore[call-overload]
    # Moving nothing is always possible, so there is always a plan.
    assert plan.x is not None
    return dict(zip(places, plan.x.round(6).tolist(), strict=False))


def _paired(changes: Mapping[_Place, float], days: Mapping[str, int]) -> Iterator[tuple[str, str, str, int]]:
    """Whole numbers a day, largest first, so that the moves are few. Rounding down keeps every taker within limits."""
    left = dict(changes)
    takers: dict[str, list[_Place]] = defaultdict(list)
    for place in (place for place, change in changes.items() if change > 0):
        takers[place[1]].append(place)
    for (giver, gate), change in sorted(changes.items(), key=lambda item: (item[1], item[0])):
        due = int(-change / days[giver] + 1e-6)
        for place in sorted(takers[gate], key=lambda place: (-left[place], place)) if due > 0 else ():
            if a_day := min(due, int(left[place] / days[giver] + 1e-6)):
                due, left[place] = due - a_day, left[place] - a_day * days[giver]
                yield gate, giver, place[0], a_day
