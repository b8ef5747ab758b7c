"""Everything measured about people, for all periods at once and whatever the thresholds."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl
from scipy.special import betainc, gammaincinv

from oversight_health.analytics.intervals import share, wilson_high, wilson_low
from oversight_health.analytics.people.windows import POOLED_DAYS, windows_of
from oversight_health.analytics.periods import Period, by_period
from oversight_health.analytics.scope import Scope

col = pl.col
KEY = ["period", "approver"]


@dataclass(frozen=True)
class PeopleMeasures:
    activity: pl.DataFrame
    """One row per `period` of the scope and named `approver` with a decision in it, sorted by both. Filter it to the
    scope's months for one person's trend.

    - `decisions`; `rated`, `pushbacks` and `approval_rate` (null when nothing is rated).
    - `timed`, `fast`, `fast_share`, `fast_share_low`, `fast_share_high` (null when nothing is timed).
    - `median_review_seconds`: over timed decisions.
    - `expected_pushbacks`: what colleagues would have made on the same gates; null without colleagues.
    """
    funnel: pl.DataFrame
    """The funnel plot's points: one row per `period` and `approver` who has colleagues to be compared with.

    - `expected_pushbacks` (the x axis), `pushbacks`, and their `ratio` (the y axis; 1 is like colleagues).
    - `decisions`: how many were compared.
    """
    funnel_limits: pl.DataFrame
    """The funnel's curves: for each `period`, rising `expected_pushbacks` with the ratios `low_95`, `high_95`,
    `low_998` and `high_998`, between which 95% and 99.8% of careful people fall.
    """
    windows: Mapping[str, tuple[Period, ...]]
    """For each period's label, the stretches over which its people are judged."""
    evidence: pl.DataFrame
    """What judging reads: one row per window (as `period`) and `approver`."""


def _tail(seen: pl.Expr, expected: pl.Expr) -> pl.Expr:
    def tail(s: pl.Series) -> pl.Series:
        o, e = s.struct["o"].to_numpy(), s.struct["e"].to_numpy()
        return pl.Series(betainc(3.0, o + 1.0, 3.0 / (3.0 + e)))

    return pl.struct(o=seen, e=expected.fill_null(0)).map_batches(tail, pl.Float64)


def _counts(rows: pl.DataFrame, periods: list[Period], days: int) -> pl.DataFrame:
    def cells(spans: list[Period]) -> pl.LazyFrame:
        return (
            by_period(rows, spans)
            .group_by(*KEY, "gate")
            .agg(col("rated", "pushback", "timed", "fast", "follows", "follows_pushback").sum(), decisions=pl.len())
        )

    careful = col("fast").sum().over(KEY) <= 0.2 * col("timed").sum().over(KEY)
    others = [(col(c) * careful).sum().over("period", "gate") - col(c) * careful for c in ("pushback", "rated")]
    rates = cells([p.trailing(POOLED_DAYS) for p in periods]).select(
        *KEY, "gate", rate=pl.when(others[1] >= 30).then((others[0] * 1e6 / others[1]).round().cast(pl.Int64))
    )
    return (
        cells([p.trailing(days) for p in periods])
        .join(rates, on=[*KEY, "gate"], how="left")
        .group_by(KEY)
        .agg(
            col("decisions", "rated", "timed", "fast", "follows_pushback").sum().cast(pl.Int64),
            pushbacks=col("pushback").sum(),
            expected_pushbacks=pl.when(col("rate").is_not_null().any()).then((col("rate") * col("rated")).sum() / 1e6),
            follows_expected=(col("rate") * col("follows")).sum() / 1e6,
        )
        .collect()
    )


def measure_people(scope: Scope) -> PeopleMeasures:
    windows = {period.label: windows_of(period, scope.today) for period in scope.periods}
    judged = list(dict.fromkeys(window for each in windows.values() for window in each))
    rows = (
        scope.decisions.filter(col("approver").is_not_null())
        .select(
            "day",
            "approver",
            "gate",
            "rated",
            "pushback",
            "review_seconds",
            "gap_seconds",
            col("timed", "fast") & ~col("machine"),
        )
        .with_columns(
            follows=col("rated") & (col("fast").shift().over("approver") & (col("gap_seconds") < 1800)).fill_null(False)
        )
        .with_columns(follows_pushback=col("follows") & col("pushback"))
    )
    medians = (
        by_period(rows, scope.periods)
        .group_by(KEY)
        .agg(median_review_seconds=col("review_seconds").filter("timed").median())
    )
    activity = (
        _counts(rows, list(scope.periods), 1)
        .join(medians.collect(), on=KEY)
        .drop("follows_pushback", "follows_expected")
        .with_columns(
            approval_rate=share(col("rated") - col("pushbacks"), col("rated")),
            fast_share=share(col("fast"), col("timed")),
            fast_share_low=wilson_low(col("fast"), col("timed")),
            fast_share_high=wilson_high(col("fast"), col("timed")),
        )
        .sort(KEY)
    )
    funnel = activity.filter(col("expected_pushbacks") > 0).select(
        *KEY, "decisions", "pushbacks", "expected_pushbacks", ratio=col("pushbacks") / col("expected_pushbacks")
    )
    limits = (
        funnel.group_by("period", maintain_order=True)
        .agg(col("expected_pushbacks").max())
        .join(pl.DataFrame({"step": [n / 40 for n in range(1, 43)]}), how="cross")
        .select("period", col("expected_pushbacks") * col("step"))
    )
    shape = 1 / (1 / 3 + 1 / limits["expected_pushbacks"].to_numpy())
    levels = {"low_95": 0.025, "high_95": 0.975, "low_998": 0.001, "high_998": 0.999}
    limits = limits.with_columns(pl.Series(n, gammaincinv(shape, q) / shape) for n, q in levels.items())
    evidence = (
        _counts(rows, judged, 1)
        .join(_counts(rows, judged, POOLED_DAYS), on=KEY, suffix="_pooled")
        .with_columns(
            score=pl.min_horizontal(
                _tail(col("pushbacks_pooled"), col("expected_pushbacks_pooled")),
                _tail(col("follows_pushback_pooled"), col("follows_expected_pooled")),
            )
        )
    )
    return PeopleMeasures(activity, funnel, limits, windows, evidence)
