"""A tell's recent months as a small picture. It is plain SVG, so the first page does not wait for Plotly."""

from base64 import b64encode
from itertools import groupby

import polars as pl

from oversight_health.dashboard.charts.drawing import BLUE, FLAGS, GREY
from oversight_health.dashboard.components.markup import Html, tag

_WIDTH, _HEIGHT, _EDGE = 200, 44, 5


def sparkline(series: pl.DataFrame, threshold: float | None, description: str) -> Html | None:
    """`series` is from `trend`. A month without a value breaks the line."""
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
    return tag("img", src=f"data:image/svg+xml;base64,{b64encode(picture.encode()).decode()}", alt=description)


def _stroke(path: str, colour: str, width: int, **style: str) -> Html:
    return tag("path", d=path, stroke=colour, stroke_width=str(width), vector_effect="non-scaling-stroke", **style)
