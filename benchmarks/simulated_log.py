"""A simulated approval log of any size: 500 approvers on 32 gates over a year, a tenth of them stamping."""

from pathlib import Path

import numpy as np
import polars as pl

APPROVERS, GATES, DAYS, SITTING = 500, 32, 365, 5


def write_log(path: Path, rows: int, seed: int = 1) -> None:
    random = np.random.default_rng(seed)
    sittings = -(-rows // SITTING)
    approver = np.repeat(random.integers(APPROVERS, size=sittings), SITTING)[:rows]
    start = random.integers(DAYS, size=sittings) * 86_400 + random.uniform(8, 17, sittings) * 3_600
    stamping = approver % 10 == 0
    review = random.lognormal(np.where(stamping, 1.0, 3.8), np.where(stamping, 0.5, 1.0))
    elapsed = np.resize(review + 2, (sittings, SITTING)).cumsum(axis=1)
    decided = (start[:, None] + elapsed).ravel()[:rows]
    pushed_back = random.random(rows) < np.where(stamping, 0.003, 0.12)

    def times(seconds: np.ndarray) -> np.ndarray:
        return np.datetime64("2025-01-01", "ms") + (seconds * 1_000).astype("timedelta64[ms]")

    log = pl.DataFrame(
        {
            "gate": approver % 8 * 4 + random.integers(GATES // 8, size=rows),
            "approver": approver,
            "outcome": np.where(pushed_back, "rejected", "approved"),
            "requested_at": times(decided - review - random.lognormal(8, 1, rows)),
            "opened_at": times(decided - review),
            "decided_at": times(decided),
            "shown_words": random.lognormal(4.8, 0.6, rows).astype(np.int64) + 1,
        }
    )
    log.sort("requested_at").select(
        pl.format("request-{}", pl.int_range(pl.len())).alias("request_id"),
        pl.format("gate_{}", "gate").alias("gate"),
        pl.format("approver{}@example.com", "approver").alias("approver"),
        pl.exclude("gate", "approver"),
    ).write_csv(path, datetime_format="%Y-%m-%dT%H:%M:%SZ")
