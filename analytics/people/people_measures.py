"""Everything measured about people, for all periods at once and whatever the thresholds."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl
from scipy.special import nbdtrik

from oversight_health.analytics.intervals import share, share_with_bounds
from oversight_health.analytics.people.counts import count_people
from oversight_health.analytics.people.evidence import (
    evidence_from,
    from_millionths,
    pooled_counts,
    unnamed_pushbacks,
    with_standard,
)
from oversight_health.analytics.periods import Period, each_period
from oversight_health.analytics.scope import Scope
from oversight_health.analytics.windows import parts_of, pool_of, windows_of

_LOW = {"low_95": 0.025, "low_998": 0.001}
_HIGH = {"high_95": 0.975, "high_998": 0.999}
_CURVE_POINTS = 40
_NEAREST_START, _SHORTEST_AXIS = 0.001, 10

KEY = ("period", "approver")

col = pl.col


@dataclass(frozen=True)
class PeopleMeasures:
    activity: pl.DataFrame
    """One row per `period` of the scope and named `approver` with a decision in it, sorted by both. Filter it to the
    scope's months for one person's trend.

    - `decisions`; `rated`, `pushbacks` and `approval_rate` (null when nothing is rated).
    - `timed`, `fast`, `fast_share`, `fast_share_low`, `fast_share_high` (null when nothing is timed). A request
      under 25 words and an answer at machine speed are not timed, so these can be fewer than on the gates.
    - `median_review_seconds`: over the decisions whose time says something about attention, whatever their length.
    - `expected_pushbacks`: what colleagues would have made on the same gates; null unless at least half
      of their rated decisions can be compared.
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
    """For each period's label, the stretches over which its people are judged. Those without a record are left out."""
    evidence: pl.DataFrame
    """What judging reads: rows of `Evidence`."""
    timed_by_day: pl.DataFrame
    """For each `approver`, lists in order of `day` of their `timed` and `fast` decisions, to date an onset."""


def measure_people(scope: Scope) -> PeopleMeasures:
    every_part = {period.label: _parts_by_window(period, scope) for period in scope.periods}
    spans = [span for each in every_part.values() for window, part in each.items() for span in (part, *pool_of(window))]
    counts, days = count_people(scope, [*scope.months, *spans])
    counts = with_standard(counts)
    with_records = set(counts["span"].unique())
    parts = {
        period: {window: part for window, part in each.items() if part.label in with_records}
        for period, each in every_part.items()
    }
    windows = list(dict.fromkeys(window for each in parts.values() for window in each))
    pooled = pooled_counts(counts, windows, scope.months)
    current = pooled.filter(span=col("window"))
    evidence = evidence_from(pooled, unnamed_pushbacks(scope, windows))

    labels = pl.DataFrame(
        [(period, window.label, part.label) for period, each in parts.items() for window, part in each.items()],
        schema=["period", "window", "span"],
        orient="row",
    ).cast(pl.String)
    totals = _totals(counts.join(labels, on="span"), current)
    funnel = totals.filter(col("expected") > 0).select(
        *KEY, decisions="compared", pushbacks="seen", expected_pushbacks="expected", ratio=col("seen") / col("expected")
    )
    spreads = (
        labels.join(evidence.select("window", "spread").unique(), on="window")
        .group_by("period")
        .agg(col("spread").max())
    )
    return PeopleMeasures(
        activity=_activity(totals, scope),
        funnel=funnel,
        funnel_limits=funnel_limits(funnel, spreads),
        windows={period: tuple(each) for period, each in parts.items()},
        evidence=evidence,
        timed_by_day=_in_order(days.filter(col("timed") > 0).group_by("approver").agg(pl.all()), "approver"),
    )


def _parts_by_window(period: Period, scope: Scope) -> dict[Period, Period]:
    """Each of the period's windows, with the part of the period that it speaks for."""
    windows = windows_of(period, scope.today)
    return dict(zip(windows, parts_of(period, windows), strict=True))


def _totals(parts: pl.DataFrame, current: pl.DataFrame) -> pl.DataFrame:
    """Each part takes the colleagues' rates of its own window, so a quarter's expected count is its months' sum."""
    keys = ["window", "approver", "gate"]
    has_rate = col("rate").is_not_null()
    totals = (
        parts.join(current.select(*keys, "rate"), on=keys, how="left")
        .with_columns(
            compared=col("rated") * has_rate, seen=col("pushbacks") * has_rate, expected=col("rated") * col("rate")
        )
        .group_by(KEY)
        .agg(col("decisions", "rated", "timed", "fast", "compared", "seen", "expected").sum())
        .filter(col("decisions") > 0)
    )
    return _in_order(totals.with_columns(from_millionths(col("expected"))), *KEY)


def _activity(totals: pl.DataFrame, scope: Scope) -> pl.DataFrame:
    def of_period(rows: pl.LazyFrame) -> pl.LazyFrame:
        return rows.group_by("approver").agg(
            pl.first("period"),
            pl.when("timed").then("review_seconds").median().round(6),
            pushbacks=pl.sum("pushback").cast(pl.Int64),
            refusable=pl.sum("rated").cast(pl.Int64),
        )

    plain = each_period(scope.decisions, scope.periods, of_period)
    # The totals leave out answers at machine speed, which are nobody's own. The figures on show count every decision.
    rated, refusable = col("rated"), col("refusable")
    figures = totals.join(plain, on=KEY, how="left", maintain_order="left").select(
        *KEY,
        *("decisions", "pushbacks", "timed", "fast"),
        rated=refusable,
        approval_rate=share(refusable - col("pushbacks"), refusable),
        **share_with_bounds("fast_share", col("fast"), col("timed")),
        median_review_seconds="review_seconds",
        expected_pushbacks=pl.when(rated > 0, 2 * col("compared") >= rated).then("expected"),
    )
    return figures.with_columns(col("fast_share_low", "fast_share_high").round(6))


def _in_order(frame: pl.DataFrame, *keys: str) -> pl.DataFrame:
    return frame.with_columns(col(pl.Categorical).cast(pl.String)).sort(keys)


def funnel_limits(points: pl.DataFrame, spreads: pl.DataFrame) -> pl.DataFrame:
    """Curves that span each period's points and a little more, given each period's `spread`."""
    steps = pl.DataFrame({"step": [step / (_CURVE_POINTS - 1) for step in range(_CURVE_POINTS)]})
    along = col("start") * (col("reach") / col("start")) ** col("step")
    grid = (
        points.group_by("period")
        .agg(
            start=(col("expected_pushbacks").min() * 0.95).clip(_NEAREST_START, 1),
            reach=(col("expected_pushbacks").max() * 1.05).clip(_SHORTEST_AXIS),
        )
        .join(spreads, on="period")
        .join(steps, how="cross")
        .select("period", "spread", expected_pushbacks=along.round(6))
        .sort("period", "expected_pushbacks")
    )
    expected, shape = grid["expected_pushbacks"].to_numpy(), 1 / grid["spread"].to_numpy()
    # A count is too high when the counts below it already make up the level, hence one more on the upper curves.
    curves = {
        name: (nbdtrik(level, shape, shape / (shape + expected)) + (name in _HIGH)) / expected
        for name, level in (_LOW | _HIGH).items()
    }
    return grid.drop("spread").with_columns(pl.Series(name, ratios).round(6) for name, ratios in curves.items())
