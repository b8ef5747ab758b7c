"""The counts on which a person is judged in each window, taken only from data up to its end."""

from collections.abc import Sequence

import polars as pl

from oversight_health.analytics.people.counts import COUNTS, RATED_GROUPS
from oversight_health.analytics.people.expectation import (
    UNHURRIED_SHARE,
    colleagues_rates,
    earlier_rates,
    from_millionths,
    spread,
)
from oversight_health.analytics.people.windows import RECENT_MONTHS, months_back, pool_of
from oversight_health.analytics.periods import Period

KEY = ("window", "approver")

# The fast share of a typical colleague. With too few of them it is assumed; and it is capped, so that a team
# cannot excuse itself by all hurrying alike.
ASSUMED_USUAL_SHARE = 0.1
HIGHEST_USUAL_SHARE = 0.15
FEWEST_FOR_USUAL_SHARE = 5

col = pl.col

_POOLS = {"window": pl.String, "first": pl.Date, "span": pl.String, "recent": pl.Boolean}


def pooled_counts(counts: pl.DataFrame, windows: Sequence[Period], months: Sequence[Period]) -> pl.DataFrame:
    """Each span's counts once for every `window` that pools it, with the colleagues' `rate` and the `earlier_rate`."""
    pools = [
        (window.label, window.first, span.label, span.first >= months_back(window, RECENT_MONTHS))
        for window in windows
        for span in pool_of(window)
    ]
    pooled = counts.join(pl.DataFrame(pools, schema=_POOLS, orient="row"), on="span")
    earlier = earlier_rates(counts, months, pooled.select("window", "first", "gate").unique())
    rates = colleagues_rates(pooled).join(earlier, on=["window", "gate"])
    return pooled.join(rates, on=[*KEY, "gate"])


def evidence_from(pooled: pl.DataFrame) -> pl.DataFrame:
    """One row per `window` and `approver` with a decision in it.

    It has the columns of `COUNTS`, and for all decisions, `fast_` ones and those on `hurried_` days: how many were
    `compared` (rated, on a gate with a rate), the push-backs `seen` in those, and the number `expected`. Each comes
    three times: for the window, and after `recent_` and `pooled_` for the months that end with it. Then:

    - `pooled_since`: the first day counted.
    - `pooled_from_colleagues`: how many of the compared decisions took their rate from colleagues.
    - `spread`, `usual_share`: how much people differ in push-back, and a typical colleague's fast share.
    """
    rate = pl.coalesce("rate", "earlier_rate")
    compared = {"from_colleagues": col("rated") * col("rate").is_not_null()}
    for group in ("", *(f"{group}_" for group in RATED_GROUPS)):
        compared[f"{group}compared"] = col(f"{group}rated") * rate.is_not_null()
        compared[f"{group}seen"] = col(f"{group}pushbacks") * rate.is_not_null()
        compared[f"{group}expected"] = col(f"{group}rated") * rate.fill_null(0)
    spans = (
        pooled.with_columns(**compared)
        .group_by(*KEY, "span", "recent")
        .agg(col(*COUNTS, *compared).sum(), col("since").min())
    )

    def totals(rows: pl.DataFrame, prefix: str) -> pl.DataFrame:
        return rows.group_by(KEY).agg(
            col(*COUNTS, *compared).sum().name.prefix(prefix), col("since").min().name.prefix(prefix)
        )

    everyone = (
        totals(spans, "pooled_")
        .join(totals(spans.filter("recent"), "recent_"), on=KEY, how="left")
        .join(totals(spans.filter(span=col("window")), ""), on=KEY, how="left")
        .with_columns(from_millionths(col("^.*expected$")))
    )
    unhurried = col("pooled_fast") <= UNHURRIED_SHARE * col("pooled_timed")
    shares = (col("pooled_fast") / col("pooled_timed")).filter(col("pooled_timed") >= 10)
    standards = everyone.group_by("window").agg(
        spread=spread(col("pooled_seen"), col("pooled_expected"), unhurried & (col("pooled_from_colleagues") > 0)),
        usual_share=pl.when(shares.len() >= FEWEST_FOR_USUAL_SHARE)
        .then(shares.median().round(6).clip(upper_bound=HIGHEST_USUAL_SHARE))
        .otherwise(ASSUMED_USUAL_SHARE),
    )
    return (
        everyone.filter(col("decisions") > 0).join(standards, on="window").with_columns(col("approver").cast(pl.String))
    )
