"""A tell over time, as a chart and as a sparkline, and the spread of review times."""

from collections.abc import Sequence
from datetime import date
from itertools import groupby
from typing import Any

import polars as pl

from oversight_health.analytics.findings import STATUS_WORDS
from oversight_health.analytics.gates.gate_verdicts import GateVerdict
from oversight_health.analytics.gates.tells import TellKind
from oversight_health.analytics.periods import Period
from oversight_health.analytics.wording import counted, duration, percent
from oversight_health.dashboard.charts.drawing import (
    AMBER,
    BLUE,
    FLAGS,
    GREY,
    PURPLE,
    RED,
    SHORTEST_SECONDS,
    Chart,
    Trace,
    duration_axis,
    figure,
    guide,
    hover,
    in_part,
    margin,
    period_axis,
    range_band,
    shading,
)
from oversight_health.dashboard.components.markup import Html, svg_image, tag

# Automatic margins make Plotly draw a chart twice. These axes have short labels, so fixed margins will do.
_FIXED = {"automargin": False}

Marks = Sequence[tuple[date, str]]
"""Days to draw a line at, each with its short label."""

# Of a sparkline.
_WIDTH, _HEIGHT, _EDGE = 200, 44, 5


def tell_chart(
    series: pl.DataFrame, kind: TellKind, periods: Sequence[Period], chosen: Period, marks: Marks = ()
) -> Chart:
    """`series` is from `trend`, with a row for each of `periods`."""
    said = [_in_words(row, kind) for row in series.iter_rows(named=True)]
    bounds = pl.col("value", "low", "high", "threshold")
    rows = series.with_row_index("x").with_columns(bounds.clip(SHORTEST_SECONDS if kind.unit == "seconds" else 0))
    edges = [x + side for x in rows["x"] for side in (-0.5, 0.5)]
    traces: list[Trace] = [
        *_ranges(rows),
        guide(edges, _steps(rows["threshold"]), color=GREY, dash="dash", width=1.5),
        {**_points(rows), "mode": "lines+markers", "line_color": BLUE, "marker_size": 6, **hover(said)},
        *(
            {**_points(rows.filter(status=status)), "mode": "markers", "marker": marker, "hoverinfo": "skip"}
            for status, marker in FLAGS.items()
        ),
    ]
    if kind.unit == "seconds":
        y = duration_axis(value for column in rows.select(bounds) for value in column)
    else:
        y = {"tickformat": ".0%" if kind.worse == "below" else ".1~%", "rangemode": "nonnegative", "zeroline": False}
    layout = {"showlegend": False, "height": 230, "margin": margin(top=20 if marks else 8, left=50, bottom=42)}
    places = _places(marks, periods)
    line = {"type": "line", "yref": "paper", "y0": 0, "y1": 1, "line": {"color": PURPLE, "dash": "dot", "width": 1.5}}
    label = {"yref": "paper", "y": 1, "yanchor": "bottom", "showarrow": False, "font": {"color": PURPLE, "size": 11}}
    return figure(
        traces,
        period_axis(periods) | _FIXED,
        y | _FIXED,
        shapes=[*shading(periods, chosen), *(line | {"x0": x, "x1": x} for x in places)],
        annotations=[label | {"x": x, "text": ",".join(labels)} for x, labels in places.items()]
        + in_part(series["is_part"]),
        **layout,
    )


def _places(marks: Marks, periods: Sequence[Period]) -> dict[float, list[str]]:
    """Where on the axis each mark falls. Those too close to tell apart share a line, and later ones are at its end."""
    places: dict[float, list[str]] = {}
    for day, label in marks:
        x = -0.5 + sum(min(max(((day - it.first).days + 0.5) / it.days, 0), 1) for it in periods)
        x = min(x, 0.99 * len(periods) - 0.5)
        places.setdefault(next((near for near in places if abs(near - x) < len(periods) / 20), x), []).append(label)
    return places


def _steps(values: pl.Series) -> list[float | None]:
    """Each value twice, for a line that is level across each period or bar."""
    return [value for value in values for _ in range(2)]


def _points(rows: pl.DataFrame) -> Trace:
    return {"x": rows["x"].to_list(), "y": rows["value"].to_list(), "cliponaxis": False}


def _ranges(rows: pl.DataFrame) -> list[Trace]:
    """The likely range as a band, broken wherever a period has none. A lone period gets a bar."""
    known = pl.col("low").is_not_null() & pl.col("high").is_not_null()
    bands = []
    for run in rows.with_columns(run=known.rle_id()).filter(known).partition_by("run"):
        x, low, high = (run[column].to_list() for column in ("x", "low", "high"))
        if len(x) == 1:
            x, low, high = [x[0] - 0.1, x[0] + 0.1], low * 2, high * 2
        bands.append(range_band(x, low, high))
    return bands


def _in_words(row: dict[str, Any], kind: TellKind) -> str:
    if row["value"] is None:
        return row["title"] or ""
    return (
        f"{row['title']}: {kind.format(row['value'])}\n"
        f"Likely range {kind.format(row['low'])} to {kind.format(row['high'])}\n"
        f"{counted(row['decisions'], 'decision')} · {STATUS_WORDS[row['status']]}"
    )


def distribution_chart(bins: pl.DataFrame, gate: GateVerdict) -> Chart:
    """`bins` are one period's and gate's rows of the review-time histogram."""
    used = ((pl.col("count") > 0) | (pl.col("baseline_share") > 0)).fill_null(False)
    bins = bins.filter(used.cum_max() & used.cum_max(reverse=True))
    low, high, shares = (bins[column].to_list() for column in ("low_seconds", "high_seconds", "share"))
    edges = [edge for pair in zip(low, high, strict=True) for edge in pair]
    said = [
        f"{duration(row['low_seconds'])} to {duration(row['high_seconds'])}\n"
        f"{counted(row['count'], 'decision')} ({percent(row['share'])})"
        for row in bins.iter_rows(named=True)
    ]
    top = 1.1 * max([*shares, *bins["baseline_share"].drop_nulls(), *bins["fitted_share"].drop_nulls()])
    traces: list[Trace] = [
        {
            "type": "bar",
            "name": "This period",
            "x": low,
            "y": shares,
            "offset": 0,
            "width": [0.94 * (end - start) for start, end in zip(low, high, strict=True)],
            "marker": {"color": BLUE, "opacity": 0.8},
            **hover(said),
        }
    ]
    if bins["baseline_share"].count():
        traces.append(guide(edges, _steps(bins["baseline_share"]), "First months", color=GREY))
    if gate.modes:
        middles = (bins["low_seconds"] * bins["high_seconds"]).sqrt()
        traces.append(guide(middles, bins["fitted_share"], "Curve", color=PURPLE, shape="spline"))
    marks = (("To skim", gate.skim_seconds, RED, "dot"), ("To read", gate.reading_seconds, AMBER, "dash"))
    for name, seconds, colour, dash in marks:
        if seconds:
            traces.append(guide([seconds] * 2, [0, top], f"{name} ({duration(seconds)})", color=colour, dash=dash))
    x = duration_axis([*edges, gate.skim_seconds, gate.reading_seconds])
    y = {"tickformat": ".0%", "range": [0, top], "title": "Share of decisions"}
    # The legend takes two lines.
    return figure(traces, x | _FIXED, y | _FIXED, showlegend=True, margin=margin(top=52, left=66, bottom=26))


def sparkline(series: pl.DataFrame, threshold: float | None, description: str) -> Html | None:
    """Plain SVG, so that the first page does not wait for Plotly. A month of `series` with no value breaks the line."""
    known: list[float] = series["value"].drop_nulls().to_list()
    if len(known) < 2:
        return None
    scale = known if threshold is None else [*known, threshold]
    low, span = min(scale), max(scale) - min(scale)

    def height(value: float) -> float:
        return round(_HEIGHT - _EDGE - (_HEIGHT - 2 * _EDGE) * ((value - low) / span if span else 0.5), 1)

    step = (_WIDTH - 2 * _EDGE) / (series.height - 1)
    points = [
        None if value is None else f"{_EDGE + place * step:.1f},{height(value)}"
        for place, value in enumerate(series["value"])
    ]
    strokes = (
        [] if threshold is None else [_stroke(f"M0,{height(threshold)}H{_WIDTH}", GREY, 1, stroke_dasharray="3 4")]
    )
    runs = (list(filter(None, run)) for drawn, run in groupby(points, bool) if drawn)
    strokes += [_stroke(f"M{'L'.join(run)}h0", BLUE, 2) for run in runs]
    strokes += [
        _stroke(f"M{point}h0", FLAGS[status]["color"], 7)
        for point, status in zip(points, series["status"], strict=True)
        if point and status in FLAGS
    ]
    box = {"xmlns": "http://www.w3.org/2000/svg", "viewBox": f"0 0 {_WIDTH} {_HEIGHT}", "preserveAspectRatio": "none"}
    picture = tag("svg", strokes, **box, fill="none", stroke_linecap="round", stroke_linejoin="round")
    return svg_image(picture, alt=description)


def _stroke(path: str, colour: str, width: int, **style: str) -> Html:
    return tag("path", d=path, stroke=colour, stroke_width=str(width), vector_effect="non-scaling-stroke", **style)
