"""How far a figure could be from the truth by chance alone. Each bound is one-sided, at 95%."""

from collections.abc import Callable
from typing import Any, TypeVar

import polars as pl

Z = 1.6448536269514722
_Number = TypeVar("_Number", float, pl.Expr)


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
    return pl.when(total > 0).then(_wilson(count.cast(pl.Float64), total, -Z).clip(0, 1))


def wilson_high(count: pl.Expr, total: pl.Expr) -> pl.Expr:
    return pl.when(total > 0).then(_wilson(count.cast(pl.Float64), total, Z).clip(0, 1))


def wilson_range(count: float, total: float) -> tuple[float, float]:
    """The same two bounds for plain numbers. With nothing counted, the share could be anything from 0 to 1."""
    if not total:
        return 0.0, 1.0
    return max(_wilson(count, total, -Z), 0.0), min(_wilson(count, total, Z), 1.0)


def share_and_range(count: int, total: int) -> tuple[float, float, float] | tuple[None, None, None]:
    return (count / total, *wilson_range(count, total)) if total else (None, None, None)


def _wilson(count: _Number, total: _Number, z: float) -> _Number:
    spread: _Number = (count * (total - count) / total + z * z / 4) ** 0.5
    return (count + z * z / 2 + z * spread) / (total + z * z)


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
