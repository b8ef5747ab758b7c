"""A pack in which teams stand in for people. Its rows say nothing of who or when, so they can only be recounted."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from oversight_health.analytics.audiences.groups import ANONYMOUS_SCHEMA
from oversight_health.analytics.intervals import share
from oversight_health.evidence.pack.comparison import differences
from oversight_health.evidence.pack.figures import PeriodFigures

# Every line spells out every column. Shorter ones would take far more memory to read than their size suggests.
_SHORTEST_LINE = 100

_FIGURES = {
    "decisions": pl.len(),
    "approval_rate": share((pl.col("refusable") & (pl.col("outcome") == "approved")).sum(), pl.sum("refusable")),
    "median_wait_seconds": pl.median("wait_seconds"),
    "fast_share": share(pl.sum("too_fast"), pl.sum("timed")),
    "review_time": pl.median("review_seconds"),
}


def decisions_from_lines(lines: bytes) -> pl.DataFrame:
    if not lines:
        return pl.DataFrame(schema=ANONYMOUS_SCHEMA)
    # Polars would unpack compressed bytes, past every limit on size.
    if not lines.startswith(b"{") or lines.count(b"\n") * _SHORTEST_LINE > len(lines):
        raise ValueError("its lines are not decisions")
    return pl.read_ndjson(lines, schema=ANONYMOUS_SCHEMA)


def given_figures(period: PeriodFigures) -> dict[str | None, dict[str, Any]]:
    """Those of each gate, and with None of the whole queue, unless they are withheld."""
    return {
        gate.gate: gate.model_dump(include=set(_FIGURES))
        | {"fast_share": gate.tells.fast_share.value, "review_time": gate.tells.review_time.value}
        for gate in (period.queue, *period.gates)
        if not gate.withheld
    }


def miscounts(period: PeriodFigures, decisions: pl.DataFrame) -> Iterator[str]:
    summary = period.summary.model_dump()
    yield from differences(summary, period.queue.model_dump(include=set(summary)), place="summary")
    for gate, stated in given_figures(period).items():
        rows = decisions if gate is None else decisions.filter(gate=gate)
        yield from differences(stated, rows.select(**_FIGURES).row(0, named=True), place=gate or "queue")
