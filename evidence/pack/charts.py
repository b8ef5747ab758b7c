"""The PDF's charts, as SVG. They draw no text from a record, which could be read as mathematics or lack a glyph."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from io import StringIO
from threading import Lock

import matplotlib.style
import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from oversight_health.analytics.assessment import trend
from oversight_health.analytics.gates.gate_signal import TellName
from oversight_health.analytics.gates.gate_verdicts import GateVerdict
from oversight_health.analytics.gates.tells import TELLS
from oversight_health.analytics.presentation.cells import DECIMALS
from oversight_health.analytics.verdicts import PeriodVerdict
from oversight_health.analytics.wording import duration
from oversight_health.evidence.pack.period_report import Report

MOST_MONTHS = 24

_INK, _MUTED, _RULE, _LIMIT = "#1f3a5f", "#566170", "#d9dee5", "#b3261e"
_STYLE = {
    "svg.hashsalt": "oversight",
    "font.size": 6.5,
    "axes.edgecolor": _RULE,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "grid.color": _RULE,
    "grid.linewidth": 0.4,
    "xtick.color": _MUTED,
    "ytick.color": _MUTED,
    "xtick.major.size": 0,
    "xtick.major.pad": 5,
    "ytick.major.size": 0,
}
_TIME_TICKS = (
    *(0.1, 0.3, 1, 3, 10, 20, 60, 180, 600, 1800),
    *(3600 * hours for hours in (1, 2, 4, 12)),
    *(86_400 * days for days in (1, 3, 7, 30, 100, 365)),
)
# Matplotlib's style is global, and the dashboard serves each visitor from a thread of their own.
_DRAWING = Lock()


@dataclass(frozen=True)
class Chart:
    title: str
    svg: str | None
    """None when there is nothing to draw."""


def queue_charts(report: Report) -> list[Chart]:
    months = report.assessment.months[-MOST_MONTHS:]
    waits = pl.DataFrame({"value": [month.queue.median_wait_seconds for month in months]}, {"value": pl.Float64})
    first, *rest = (_tell_chart(months, name, None) for name in TELLS)
    return [first, Chart("Median wait", _line(months, waits, in_seconds=True)), *rest]


def gate_charts(report: Report, gate: GateVerdict) -> list[Chart]:
    months = report.assessment.months[-MOST_MONTHS:]
    bins = report.of_period(report.assessment.measures.gates.histogram).filter(gate=gate.gate).sort("low_seconds")
    second: TellName = "top_approver_share" if gate.tells["top_approver_share"].status == "watch" else "fast_share"
    return [
        _tell_chart(months, "approval_rate", gate.gate),
        _tell_chart(months, second, gate.gate),
        Chart("Spread of review times", _histogram(bins)),
    ]


def _tell_chart(months: Sequence[PeriodVerdict], name: TellName, gate: str | None) -> Chart:
    kind = TELLS[name]
    return Chart(kind.title, _line(months, trend(months, name, gate), in_seconds=kind.unit == "seconds"))


@contextmanager
def _drawing(svg: StringIO) -> Iterator[Axes]:
    with _DRAWING, matplotlib.style.context(["default", _STYLE]):
        figure = Figure(figsize=(2.2, 1.3))
        yield figure.add_axes((0.21, 0.22, 0.76, 0.73))
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})


def _line(months: Sequence[PeriodVerdict], series: pl.DataFrame, *, in_seconds: bool) -> str | None:
    if series["value"].null_count() == series.height:
        return None
    figures = series.select(pl.col(pl.Float64).round(DECIMALS).clip(lower_bound=_TIME_TICKS[0] if in_seconds else 0))
    places, svg = np.arange(len(months)), StringIO()
    with _drawing(svg) as axes:
        if "low" in figures.columns:
            axes.vlines(places, figures["low"].to_numpy(), figures["high"].to_numpy(), _INK, alpha=0.22, linewidth=4)
            edges = np.arange(len(months) + 1) - 0.5
            axes.stairs(figures["threshold"].to_numpy(), edges, baseline=None, color=_LIMIT, linestyle="--", lw=0.8)
        axes.plot(places, figures["value"].to_numpy(), "o-", color=_INK, linewidth=1.2, markersize=2.5, clip_on=False)
        in_part = np.array([bool(month.part) for month in months])
        axes.plot(
            places[in_part], figures["value"].to_numpy()[in_part], "o", color="white", mec=_INK, ms=3.5, clip_on=False
        )
        if in_seconds:
            axes.set_yscale("log")
            _time_axis(
                float(np.nanmin(figures.to_numpy())),
                float(np.nanmax(figures.to_numpy())),
                axes.set_ylim,
                axes.set_yticks,
            )
        else:
            # A rate near 100% would be a flat line on a full axis.
            floor = 0.6 if np.nanmin(figures.to_numpy()) >= 0.6 else 0
            ticks = np.linspace(floor, 1, 5)
            axes.set_ylim(floor, 1)
            axes.set_yticks(ticks, [f"{tick:.0%}" for tick in ticks])
        labelled = places[:: -((len(months) + 5) // 6)][::-1]
        days = [months[place].period.first for place in labelled]
        years = [
            "" if before and before.year == day.year else f"\n{day.year}"
            for before, day in zip([None, *days], days, strict=False)
        ]
        axes.set_xticks(labelled, [f"{day:%b}{year}" for day, year in zip(days, years, strict=True)])
        axes.set_xlim(-0.5, len(months) - 0.5)
        axes.minorticks_off()
    return svg.getvalue()


def _histogram(bins: pl.DataFrame) -> str | None:
    if not bins["count"].sum():
        return None
    used = (bins["count"] + bins["baseline_share"].fill_null(0) > 0).arg_true()
    bins = bins[used[0] : used[-1] + 1].with_columns(pl.col(pl.Float64).round(DECIMALS))
    edges, svg = np.array([*bins["low_seconds"], bins["high_seconds"][-1]]).clip(_TIME_TICKS[0] / 10), StringIO()
    with _drawing(svg) as axes:
        axes.stairs(bins["share"].to_numpy(), edges, fill=True, color=_INK, alpha=0.55)
        if bins["baseline_share"].null_count() < bins.height:
            axes.stairs(bins["baseline_share"].to_numpy(), edges, color="black", linewidth=0.7)
        axes.set_xscale("log")
        _time_axis(edges[0], edges[-1], axes.set_xlim, axes.set_xticks)
        axes.set_xlim(axes.get_xlim()[0], axes.get_xlim()[1] * 1.8)
        axes.locator_params("y", nbins=4, steps=[1, 2, 5, 10])
        axes.yaxis.set_major_formatter("{x:.0%}")
        axes.minorticks_off()
    return svg.getvalue()


def _time_axis(
    least: float, most: float, set_limits: Callable[[float, float], object], set_ticks: Callable[..., object]
) -> None:
    """Span the values on a logarithmic axis, with at most four ticks at round times."""
    low = max((tick for tick in _TIME_TICKS if tick < least), default=least / 1.5)
    high = min((tick for tick in _TIME_TICKS if tick > most), default=most * 1.5)
    ticks = [tick for tick in _TIME_TICKS if low <= tick <= high]
    ticks = ticks[:: (len(ticks) + 3) // 4]
    set_ticks(ticks, [duration(tick) for tick in ticks])
    set_limits(low, high)
