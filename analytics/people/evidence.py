"""The counts on which a person is judged in each window, taken only from data up to its end."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from datetime import date

import polars as pl

from oversight_health.analytics.people.counts import COUNTS, RATED_GROUPS
from oversight_health.analytics.people.expectation import (
    UNHURRIED_SHARE,
    colleagues_rates,
    earlier_rates,
    from_millionths,
    spread,
)
from oversight_health.analytics.periods import Period, by_period
from oversight_health.analytics.scope import Scope, much_unknown, with_queue
from oversight_health.analytics.windows import pool_of

_FEWEST_UNNAMED = 3

PERSON = ("window", "approver")

# The fast share of a typical colleague. With too few of them it is assumed; and it is capped, so that a team
# cannot excuse itself by all hurrying alike.
ASSUMED_USUAL_SHARE = 0.1
HIGHEST_USUAL_SHARE = 0.15
FEWEST_FOR_USUAL_SHARE = 5

col = pl.col


@dataclass(frozen=True)
class Evidence:
    """One person's counts in one window, which is about a month. Those that begin `pooled_` cover six months.

    `counts` says what makes a decision timed, fast, brief, long, unread or hurried. A decision is `compared` when its
    gate has a usual rate of push-back. In those, `seen` push-backs were made where that rate gives `expected`.
    """

    window: str
    approver: str
    gate: str | None
    """None for all their gates together."""
    decisions: int
    unknown: int
    scripted: int
    shared: int
    timed: int
    fast: int
    brief: int
    unsized: int
    opened: int
    rated: int
    pushbacks: int
    unnamed_pushbacks: int
    compared: int
    seen: int
    expected: float
    pooled_since: date
    pooled_decisions: int
    pooled_unknown: int
    pooled_timed: int
    pooled_fast: int
    pooled_long_timed: int
    pooled_long_fast: int
    pooled_rated: int
    pooled_pushbacks: int
    pooled_compared: int
    pooled_from_colleagues: int
    """The rest of the compared decisions took their rate from earlier months."""
    pooled_seen: int
    pooled_expected: float
    pooled_hurried_rated: int
    pooled_hurried_pushbacks: int
    pooled_hurried_compared: int
    pooled_hurried_seen: int
    pooled_hurried_expected: float
    pooled_unread_compared: int
    pooled_unread_seen: int
    pooled_unread_expected: float
    pooled_after_fast_timed: int
    pooled_after_fast_fast: int
    pooled_after_slow_timed: int
    pooled_after_slow_fast: int
    spread: float
    """How much careful people differ in push-back."""
    usual_share: float
    """A typical colleague's fast share."""


FIELDS = [field.name for field in fields(Evidence)]


def pooled_counts(counts: pl.DataFrame, windows: Sequence[Period], months: Sequence[Period]) -> pl.DataFrame:
    """Each span's counts once for every `window` that pools it, with the colleagues' `rate` and the `earlier_rate`."""
    pools = pl.DataFrame(
        [(window.label, window.first, span.label) for window in windows for span in pool_of(window)],
        schema={"window": pl.String, "first": pl.Date, "span": pl.String},
        orient="row",
    )
    pooled = counts.join(pools, on="span")
    earlier = earlier_rates(counts, months, pooled.select("window", "first", "gate").unique())
    rates = colleagues_rates(pooled).join(earlier, on=["window", "gate"])
    return pooled.join(rates, on=[*PERSON, "gate"])


def evidence_from(pooled: pl.DataFrame, unnamed: pl.DataFrame) -> pl.DataFrame:
    """A row of `Evidence` for each gate at which someone decided in a window, and one for all their gates."""
    rate = pl.coalesce("rate", "earlier_rate")
    compared = {"from_colleagues": col("rated") * col("rate").is_not_null()}
    for group in ("", *(f"{group}_" for group in RATED_GROUPS)):
        compared[f"{group}compared"] = col(f"{group}rated") * rate.is_not_null()
        compared[f"{group}seen"] = col(f"{group}pushbacks") * rate.is_not_null()
        compared[f"{group}expected"] = col(f"{group}rated") * rate.fill_null(0)
    counts = [*COUNTS, *compared]
    at_gates = (
        pooled.lazy()
        .with_columns(**compared)
        .with_columns(
            *(col(name).alias(f"pooled_{name}") for name in counts), col(counts) * (col("span") == col("window"))
        )
        .group_by(*PERSON, "gate")
        .agg(
            col([name for name in FIELDS if name.removeprefix("pooled_") in counts]).sum(), pooled_since=pl.min("since")
        )
        .with_columns(col(pl.Categorical).cast(pl.String))
        .join(unnamed.lazy(), on=["window", "gate"], how="left")
        .with_columns(col("unnamed_pushbacks").fill_null(0) * (col("decisions") > 0))
        .collect()
    )
    everyone = (
        with_queue(at_gates.lazy())
        .group_by(*PERSON, "gate")
        .agg(pl.selectors.integer().sum(), pl.min("pooled_since"))
        .with_columns(from_millionths(col("^.*expected$")))
        .collect()
    )
    standards = _standards(everyone.filter(col("gate").is_null()))
    return everyone.filter(col("decisions") > 0).join(standards, on="window").select(FIELDS).sort(*PERSON, "gate")


def _standards(people: pl.DataFrame) -> pl.DataFrame:
    unhurried = col("pooled_fast") <= UNHURRIED_SHARE * col("pooled_timed")
    shares = (col("pooled_fast") / col("pooled_timed")).filter(col("pooled_timed") >= 10)
    return people.group_by("window").agg(
        spread=spread(col("pooled_seen"), col("pooled_expected"), unhurried & (col("pooled_from_colleagues") > 0)),
        usual_share=pl.when(shares.len() >= FEWEST_FOR_USUAL_SHARE)
        .then(shares.median().round(6).clip(upper_bound=HIGHEST_USUAL_SHARE))
        .otherwise(ASSUMED_USUAL_SHARE),
    )


def unnamed_pushbacks(scope: Scope, windows: Sequence[Period]) -> pl.DataFrame:
    """`unnamed_pushbacks` per `window` and `gate`, in the months pooled with it, where it is push-back in particular
    that lacks a name. Anyone who decides there may have made them.
    """
    unnamed = col("approver").is_null()
    kinds = {
        "unnamed_pushbacks": unnamed & col("pushback"),
        "unnamed_approvals": unnamed & ~col("pushback"),
        "named_pushbacks": ~unnamed & col("pushback"),
    }
    daily = scope.decisions.lazy().group_by("day", "gate").agg(**{name: test.sum() for name, test in kinds.items()})
    pools = [replace(window, first=pool_of(window)[0].first) for window in windows]
    lacking = col("unnamed_pushbacks")
    return (
        by_period(daily.sort("day").collect(), pools)
        .group_by("gate", window="period")
        .agg(col(*kinds).sum())
        .filter(
            lacking >= _FEWEST_UNNAMED,
            lacking > col("unnamed_approvals"),
            much_unknown(lacking, col("named_pushbacks")),
        )
        .select("window", "gate", lacking)
        .collect()
    )
