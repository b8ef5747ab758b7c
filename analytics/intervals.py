"""How far a figure could be from the truth by chance alone. Each bound is one-sided, at 95%."""

from collections.abc import Callable
from typing import Any

import polars as pl

Z = 1.6448536269514722


def share(count: pl.Expr, total: pl.Expr) -> pl.Expr:
    """Null, never zero, when there is nothing to take a share of."""
    return pl.when(total > 0).then(count / total)


def share_with_bounds(name: str, count: pl.Expr, total: pl.Expr) -> dict[str, pl.Expr]:
    """The columns `name`, `name_low` and `name_high`."""
    return {
        name: share(count, total),
        f"{name}_low": wilson_low(count, total),
        f"{name}_high": wilson_high(count, total),
    }


def wilson_low(count: pl.Expr, total: pl.Expr) -> pl.Expr:
    return _wilson(count, total, -Z)


def wilson_high(count: pl.Expr, total: pl.Expr) -> pl.Expr:
    return _wilson(count, total, Z)


def _wilson(count: pl.Expr, total: pl.Expr, z: float) -> pl.Expr:
    count, total = count.cast(pl.Float64), total.cast(pl.Float64)
    spread = (count * (total - count) / total + z * z / 4).sqrt()
    return pl.when(total > 0).then(((count + z * z / 2 + z * spread) / (total + z * z)).clip(0, 1))


def median_low(values: pl.Expr) -> pl.Expr:
    """The bound from the values' ranks, which assumes nothing about their distribution. They must hold no null."""
    return _ranked(values, (values.len() / 2 - Z * values.len().sqrt() / 2).floor() - 1)


def median_high(values: pl.Expr) -> pl.Expr:
    return _ranked(values, (values.len() / 2 + Z * values.len().sqrt() / 2).ceil())


def _ranked(values: pl.Expr, index: pl.Expr) -> pl.Expr:
    return values.sort().get(index.clip(0, values.len() - 1).cast(pl.Int64), null_on_oob=True)


def tail(distribution: Callable[..., Any], *arguments: pl.Expr) -> pl.Expr:
    """One of SciPy's distribution functions, as an expression."""
    return pl.map_batches(
        arguments, lambda columns: pl.Series(distribution(*(column.to_numpy() for column in columns))), pl.Float64
    )
