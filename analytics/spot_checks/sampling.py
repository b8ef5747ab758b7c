"""Which records to review again.

Every record has a fixed place in one random order, and each draw takes the first in that order. So drawing again,
for whatever period, can add to a sample but never exchange it, and a record's chance is the highest it had in any draw.
"""

from collections.abc import Collection, Mapping
from typing import Literal

import polars as pl

from oversight_health.analytics.periods import Period, rows_in
from oversight_health.connectors.identity.digests import digests

Part = Literal["random", "person", "refusal"]

# If no fault turns up among this many, fewer than one approval in twenty is faulty, with 95% confidence.
USUAL_SIZE = 60
USUAL_PER_PERSON = 30

col = pl.col

IS_APPROVAL = col("decision") & (col("outcome") == "approved")
HAS_TEXT = pl.any_horizontal(~col("shown", "parameters").str.strip_chars().is_in(["", "{}", "null"])).fill_null(False)

_PLACE = digests(col("day").dt.strftime("%Y-%m"), col("record_id"))
_ENOUGH_REFUSALS = 20


def in_random_order(records: pl.DataFrame) -> pl.DataFrame:
    return records.sort(_PLACE, "record_id")


def sample_of(approvals: pl.DataFrame, size: int, per_person: int, in_doubt: Mapping[str, Period]) -> pl.DataFrame:
    """The `record_id`, `part` and `chance` of `size` approvals, and of up to `per_person` more for each in doubt.

    Theirs come from the days on which they were judged, and first from those they gave too fast, as that is the doubt.
    """
    days = pl.DataFrame(
        [(name, window.first, window.last) for name, window in in_doubt.items()],
        schema={"approver": pl.String, "first": pl.Date, "last": pl.Date},
        orient="row",
    )
    doubted, hurried = col("doubted"), col("hurried")
    left = doubted & ~col("random")
    room = (
        per_person - pl.when(~hurried).then((left & hurried).sum().over("approver").cast(pl.Int64)).otherwise(0)
    ).clip(0)
    group = ("approver", "doubted", "hurried")
    more = left & (left.cum_sum().over(group) <= room)
    chance = size / pl.len() + doubted * room / pl.len().over(group)
    return (
        in_random_order(approvals.select("record_id", "approver", "day", hurried=col("fast").fill_null(False)))
        .join(days, on="approver", how="left", maintain_order="left")
        .with_columns(
            random=pl.int_range(pl.len()) < size, doubted=col("day").is_between("first", "last").fill_null(False)
        )
        .select(
            "record_id",
            part=pl.when("random").then(pl.lit("random")).when(more).then(pl.lit("person")),
            chance=chance.clip(upper_bound=1).round(12),
        )
        .drop_nulls("part")
    )


def refusals_among(approvals: int) -> int:
    """How many refusals to mix in: a fifth more, and a smaller share once that is plenty to test a reviewer."""
    return max(min(approvals // 5, _ENOUGH_REFUSALS), approvals // 20)


def past_refusals(records: pl.DataFrame, period: Period, gates: Collection[str], used: Collection[str]) -> pl.Series:
    """The ids of refusals that can test a reviewer, best first: at the sample's gates and of its period, so that they
    do not stand out. One that somebody approved in the same words would be no fair test."""
    so_far = rows_in(records, Period.between(min(records["day"][0], period.first), period.last))
    approved = so_far.filter(IS_APPROVAL)
    refused = (
        so_far.filter("decision", HAS_TEXT, ~col("record_id").is_in(list(used)), outcome="rejected")
        .join(approved, on=["gate", "shown", "parameters"], how="anti", nulls_equal=True)
        .join(approved, on="request_id", how="anti")
    )
    best = ~col("gate").is_in(list(gates)), col("day") < period.first
    return in_random_order(refused).sort(best, maintain_order=True)["record_id"]
