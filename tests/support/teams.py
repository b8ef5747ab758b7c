"""Simulated small teams, and their assessment."""

import math
import random
from datetime import timedelta

from oversight_health.analytics.assessment import judge, measure
from oversight_health.analytics.policy import Policy
from tests.support.records import LATER, at, records_of, roster_of


def month_of(
    month, *, people=("ana", "ben", "cy"), review=60, pushback=0.15, days=20, sitting=6, seed=0, opened=False, **fields
):
    """One sitting a day for one of the people, on 120-word requests that queued for minutes to hours."""
    chance, rows = random.Random(f"{month} {seed}"), []
    for day in range(days):
        start = at(f"{month}-01T09:00") + timedelta(days=day, minutes=chance.uniform(0, 400))
        clock = start
        for _ in range(sitting):
            seconds = chance.lognormvariate(math.log(review), 0.5)
            clock += timedelta(seconds=seconds + 1)
            rows.append(
                {
                    "approver": people[day % len(people)],
                    "outcome": "rejected" if chance.random() < pushback else "approved",
                    "requested_at": start - timedelta(minutes=chance.uniform(5, 300)),
                    "opened_at": clock - timedelta(seconds=seconds) if opened else None,
                    "decided_at": clock,
                    "shown_words": 120,
                }
                | fields
            )
    return rows


def assessment_of(rows, period=None, *, by=None, policy=None, roster=(), sources=(), as_of=LATER):
    policy = Policy.model_validate(policy or {})
    records = records_of(rows) if isinstance(rows, list) else rows
    return judge(measure(records, policy, roster_of(roster), sources, as_of, period, by), policy)


def verdict_of(rows, period=None, **options):
    (verdict,) = assessment_of(rows, period, **options).periods
    return verdict


def severities(verdict, gate="refund"):
    """What was found about a gate, leaving out notes on evidence and findings about people."""
    others = ("missing_evidence", "rubber_stamping", "overload")
    return {f.kind: f.severity for f in verdict.findings if f.gate == gate and f.kind not in others}


def finding_of(verdict, kind, gate="refund"):
    (finding,) = (f for f in verdict.findings if (f.kind, f.gate) == (kind, gate))
    return finding
