"""Requests that came close together in one thread, and could have been put to a person at once."""

from dataclasses import dataclass

import polars as pl

WINDOW_MINUTES = 5
# Records cannot show what it costs to be called away from other work, so this is an assumption, and a low one.
INTERRUPTION_SECONDS = 60
_FEWEST_SAVED, _LEAST_SHARE = 10, 0.05

col = pl.col


@dataclass(frozen=True)
class Batching:
    gate: str
    interruptions: int
    interruptions_saved: int
    threads: int

    @property
    def hours_saved(self) -> float:
        return self.interruptions_saved * INTERRUPTION_SECONDS / 3600


def batching(gate: str, rows: pl.DataFrame) -> Batching | None:
    """`rows` are the gate's decisions in the month, without those that a proposed rule would let through."""
    if rows["thread_id"].null_count() == rows.height:
        return None
    requests = (
        rows.filter(col("requested_at").is_not_null(), col("time_precision") != "day")
        .unique(["thread_id", "request_id"], keep="first", maintain_order=True)
        .sort("thread_id", "requested_at", "record_id")
    )

    def as_before(name: str) -> pl.Expr:
        return (col(name) == col(name).shift()).fill_null(False)

    window, at = pl.duration(minutes=WINDOW_MINUTES), col("requested_at")
    same_answer = as_before("pause_id") | as_before("batch_id") | as_before("decided_at")
    # A request after a refusal is a second try, which could not have been asked along with the first.
    follows = as_before("thread_id") & (at.diff() <= window) & ~col("pushback").shift(fill_value=False)
    asked = (
        requests.with_columns(run=(~follows).cum_sum(), interrupts=~(as_before("thread_id") & same_answer))
        .with_columns(slot=(at - at.first().over("run")).dt.total_seconds() // (WINDOW_MINUTES * 60))
        .filter("interrupts")
    )
    saved = asked.filter(~pl.struct("run", "slot").is_first_distinct())
    if saved.height < max(_FEWEST_SAVED, _LEAST_SHARE * asked.height):
        return None
    return Batching(gate, asked.height, saved.height, saved["thread_id"].n_unique())
