"""The funnel plot: each person's push-back against what colleagues would have made, with its limits."""

import polars as pl
from scipy.special import nbdtrik

_LOW = {"low_95": 0.025, "low_998": 0.001}
_HIGH = {"high_95": 0.975, "high_998": 0.999}
_CURVE_POINTS = 40
_NEAREST_START, _SHORTEST_AXIS = 0.001, 10

col = pl.col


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
