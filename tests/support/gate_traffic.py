"""Simulated requests with arguments, at a gate whose true risk is known."""

from datetime import UTC, datetime

import numpy as np
import polars as pl

from oversight_health.analytics.advice.adviser import Adviser
from oversight_health.analytics.assessment import judge, measure
from oversight_health.analytics.policy import Policy
from oversight_health.connectors.record import complete
from tests.support.records import LATER, roster_of

DAYS = 180
LARGE = pl.col("amount") >= 150
NOBODY = pl.lit(False)


def traffic(risky=LARGE, *, count=4000, stamped=NOBODY, gate="issue_refund", seed=1, risk=0.15, **arguments):
    """Records from January to June 2025, with each argument also as a column. Sam approves the `stamped` unread."""
    random = np.random.default_rng(seed)
    day = np.sort(random.uniform(0, DAYS, count))
    drawn = {
        "amount": np.exp(random.normal(4.7, 1.1, count)).round(2),
        "audience": random.choice(["staff", "customer", "public"], count, p=[0.55, 0.3, 0.15]),
        "order": [f"A{number}" for number in random.integers(10**6, 10**7, count)],
    }
    rows = pl.DataFrame(
        {
            **drawn,
            "age": day,
            "luck": random.random(count),
            "coin": random.random(count),
            "reader": random.choice(["Ana", "Ben", "Cai", "Dee"], count),
            "queued": 60 + random.exponential(1800, count),
            "looked": random.lognormal(3.8, 0.4, count),
        }
    ).with_columns(**arguments)

    def at(seconds):
        return pl.lit(datetime(2025, 1, 1, tzinfo=UTC)) + pl.duration(
            seconds=(pl.col("age") * 86400 + seconds).cast(int)
        )

    refused = ~stamped & (pl.col("luck") < pl.when(risky).then(risk).otherwise(0.001))
    return rows.with_columns(
        record_id=pl.format(f"{gate}-{{}}", pl.int_range(pl.len())),
        source=pl.lit("log"),
        gate=pl.lit(gate),
        approver=pl.when(stamped).then(pl.lit("Sam")).otherwise("reader"),
        outcome=pl.when(refused).then(pl.lit("rejected")).otherwise(pl.lit("approved")),
        requested_at=at(0),
        opened_at=at(pl.col("queued")),
        decided_at=at(pl.col("queued") + pl.when(stamped).then(2).otherwise("looked")),
        shown_words=90,
        parameters=pl.struct(*(drawn | arguments)).struct.json_encode(),
    )


def assessed(rows, period="2025-06", roster=(), second=None, **policy):
    policy = Policy.model_validate({"gates": {"issue_refund": {"reversibility": "reversible"}}} | policy)
    return judge(measure(complete(rows), policy, roster_of(roster), (), LATER, period, second_reviews=second), policy)


def adviser_on(rows, period="2025-06", **options):
    assessment = assessed(rows, period, **options)
    return Adviser(assessment, assessment.periods[0].period)


def write_log(folder, rows, settings='[gates.issue_refund]\nreversibility = "costly"\n'):
    columns = "gate approver outcome requested_at opened_at decided_at shown_words parameters"
    log = rows.select(pl.col("record_id").alias("request_id"), *columns.split())
    log.write_csv(folder / "approvals.csv", datetime_format="%Y-%m-%dT%H:%M:%SZ")
    (folder / "oversight.toml").write_text(f'[[sources]]\nlocation = "approvals.csv"\n{settings}')
