"""Small Polars steps that many measures share."""

from typing import Literal

import polars as pl

_FEWEST_TO_STREAM = 100_000


def engine_for(rows: pl.DataFrame) -> Literal["streaming", "in-memory"]:
    """Streaming suits a query over many rows, but starting it costs several times what a small query takes."""
    return "streaming" if rows.height >= _FEWEST_TO_STREAM else "in-memory"


def true_at(places: pl.Series, length: int) -> pl.Series:
    """A mask with these places set. It carries a result on a few rows back to all, far more quickly than a join."""
    return pl.repeat(False, length, eager=True).scatter(places, True)


def with_queue(rows: pl.DataFrame) -> pl.DataFrame:
    """Each row under its own gate, and again under the whole queue."""
    return pl.concat([rows, rows.with_columns(gate=pl.lit(None, rows["gate"].dtype))])
