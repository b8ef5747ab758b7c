"""Simulated approvers with known habits, for measuring how often the verdicts are wrong.

Some requests are flawed. Someone who looks at a flawed request may catch it, and someone who stamps it does not.
How stampers behave is an assumption: no public log says who was really reading.
"""

import math
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import Any

import polars as pl

FIRST_DAY = date(2025, 1, 1)
DAYS = 181
WORKDAYS = [day for day in range(DAYS) if (FIRST_DAY + timedelta(day)).weekday() < 5]
WORKDAYS_A_MONTH = len(WORKDAYS) / 6
# Habits that change do so on 1 March, so that no month is half one thing and half the other.
CHANGE_DAY = 59
HOUR = 3600

Row = dict[str, Any]


@dataclass(frozen=True)
class Gate:
    name: str
    words: float
    flawed: float
    records_opening: bool = False


@dataclass(frozen=True)
class Habit:
    stamps: Callable[[int, float], float] = lambda day, load: 0
    """The chance of not looking at a request, given the day and its load as a multiple of the usual."""
    whole_sittings: bool = False
    """That chance is drawn once for a sitting, not for each request."""
    pace: float = 1
    """Time spent on a request, as a multiple of a typical careful person's."""
    reads_ahead: float = 0
    """The share of sittings in which every request is read before any is answered."""
    pings: float = 0.2
    """The share of requests answered one by one, a few minutes after a notification."""
    token_refusals: float = 0.002


@dataclass(frozen=True)
class Approver:
    name: str | None
    habit: Habit
    gates: Sequence[Gate]
    a_month: float
    """Decisions."""


def simulated_records(approvers: Sequence[Approver], dice: random.Random) -> pl.DataFrame:
    """Half a year of decisions. Each gate is its own source, so that nameless queues stay apart."""
    schema = dict.fromkeys(("approver", "gate", "outcome"), pl.String) | dict.fromkeys(
        ("requested_at", "opened_at", "decided_at", "shown_words", "flawed"), pl.Float64
    )
    rows = pl.DataFrame([row for approver in approvers for row in _half_year(approver, dice)], schema=schema)
    start = datetime.combine(FIRST_DAY, datetime.min.time(), UTC)
    return rows.with_columns(
        *((start + pl.duration(seconds=pl.col(name).floor())).alias(name) for name in schema if name.endswith("_at")),
        pl.col("shown_words").cast(pl.Int64),
        record_id=pl.int_range(pl.len()).cast(pl.String),
        source="gate",
    )


def _half_year(approver: Approver, dice: random.Random) -> Iterator[Row]:
    desk = _Desk(approver, dice)
    for day in WORKDAYS:
        load = dice.weibullvariate(1.12, 1.8)
        requests = math.floor(approver.a_month / WORKDAYS_A_MONTH * load + dice.random())
        pings = sum(dice.random() < approver.habit.pings for _ in range(requests))
        morning = dice.randint(0, requests - pings)
        sittings = [(size, False) for size in (morning, requests - pings - morning) if size] + [(1, True)] * pings
        starts = sorted((24 * day + dice.uniform(8, 18)) * HOUR for _ in sittings)
        for start, (size, pinged) in zip(starts, dice.sample(sittings, len(sittings)), strict=True):
            yield from desk.sitting(start, size, pinged, approver.habit.stamps(day, load))


class _Desk:
    """One approver at work, doing one thing at a time."""

    def __init__(self, approver: Approver, dice: random.Random) -> None:
        self.approver, self.habit, self.dice = approver, approver.habit, dice
        self.clock = 0.0
        self.pace = approver.habit.pace * dice.lognormvariate(0, 0.35)
        self.catches = dice.betavariate(3, 2.5)
        self.click_seconds = dice.uniform(1.5, 6)
        self.typing_seconds = dice.choice([0, 5, 20])

    def sitting(self, start: float, size: int, pinged: bool, stamps: float) -> Iterator[Row]:
        dice = self.dice
        if self.habit.whole_sittings:
            stamps = dice.random() < stamps
        reads_ahead = not pinged and dice.random() < self.habit.reads_ahead
        self.clock = max(self.clock, start)
        for gate in dice.choices(self.approver.gates, k=size):
            words = round(gate.words * 3 ** dice.triangular(-1.5, 1.5))
            looks = dice.random() >= stamps
            caught = gate.flawed * self.catches
            refuses = dice.random() < (caught if looks else self.habit.token_refusals)
            opened = self.clock + dice.uniform(0.5, 2) + (dice.random() < 0.05) * dice.expovariate(1 / 200)
            self.clock = opened + self.click_seconds * dice.gammavariate(5, 0.2)
            if looks and not reads_ahead:
                self.clock += 1.6 * words**0.65 * self.pace * dice.gammavariate(2, 0.5)
            if refuses and looks:
                self.clock += self.typing_seconds * dice.gammavariate(3, 1 / 3)
            queued = dice.uniform(60, 480) if pinged else 300 + dice.expovariate(1 / (3 * HOUR))
            yield {
                "approver": self.approver.name,
                "gate": gate.name,
                "outcome": "rejected" if refuses else "approved",
                "requested_at": start - queued,
                "opened_at": opened if gate.records_opening else None,
                "decided_at": self.clock,
                "shown_words": words,
                # No log has this: the chance that the request was flawed, given what became of it.
                "flawed": 1 if looks and refuses else (gate.flawed - looks * caught) / (1 - looks * caught),
            }
