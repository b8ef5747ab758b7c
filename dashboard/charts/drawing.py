"""What all charts share: colours that read on light and dark, escaped text, the frame, and axes in plain units."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from html import escape
from math import log10
from typing import Any, TypeAlias

import plotly.graph_objects as go  # type: ignore[import-untyped]
import polars as pl
import streamlit as st

from oversight_health.analytics.findings import Severity, Status
from oversight_health.analytics.periods import Period
from oversight_health.analytics.wording import duration
from oversight_health.dashboard.components.markup import Content, aside, folded, prose, tag, write

BLUE, GREY, AMBER, RED, PURPLE = "#4a80e0", "#87909f", "#d9920f", "#dd4343", "#b565d8"
PALE_BLUE, PALE_GREY = "rgba(74, 128, 224, 0.18)", "rgba(135, 144, 159, 0.14)"

# A flagged point differs in shape as well as colour.
FLAGS: dict[Status | Severity, dict[str, Any]] = {
    "watch": {"symbol": "triangle-up", "color": AMBER, "size": 14},
    "alert": {"symbol": "diamond", "color": RED, "size": 13},
}

_GRID = "rgba(135, 144, 159, 0.2)"
_FONT = '"Source Sans", sans-serif'
_LOOK = {
    # style.css gives text in this grey the colour of the theme, which only the browser knows.
    "font": {"family": _FONT, "size": 12, "color": GREY},
    "paper_bgcolor": "rgba(0, 0, 0, 0)",
    "plot_bgcolor": "rgba(0, 0, 0, 0)",
    "hoverlabel": {"align": "left", "bgcolor": "#2c3442", "font": {"family": _FONT, "color": "#ffffff"}},
}
# Streamlit hands each figure to the browser's Plotly twice. With these settings and no template, Plotly draws it only
# once. That rules out Streamlit's own theme, which is a template.
_DRAWN_ONCE = {"autosize": True, "datarevision": 1, "template": {}}

_LONGEST_LABEL = 24

Chart: TypeAlias = go.Figure
Trace = dict[str, Any]
_ROUND_SECONDS = (0.1, 0.3, 1, 3, 10, 30, 60, 180, 600, 1800, 3600, 10_800, 28_800, 86_400, 259_200, 864_000)
# A log axis cannot show zero, so shorter times are drawn at this one.
SHORTEST_SECONDS = _ROUND_SECONDS[0]
_MOST_TICKS = 6


def chart_text(text: str) -> str:
    """Text from records reaches a chart only through here: Plotly would render its tags and links."""
    return escape(text, quote=False)


def short(name: str) -> str:
    return chart_text(name if len(name) <= _LONGEST_LABEL else f"{name[: _LONGEST_LABEL - 1]}…")


def hover(texts: Iterable[str]) -> Trace:
    return {"hovertext": [chart_text(text).replace("\n", "<br>") for text in texts], "hoverinfo": "text"}


def guide(x: Iterable[Any], y: Iterable[Any], name: str | None = None, **line: Any) -> Trace:
    """A line to compare the data with. It has no hover text, and is in the legend only if it has a name."""
    shown = {"name": name} if name else {"showlegend": False}
    return {"x": list(x), "y": list(y), "mode": "lines", "line": line, "hoverinfo": "skip", **shown}


def range_band(
    x: Sequence[float], low: Sequence[float], high: Sequence[float], name: str | None = None, colour: str = PALE_BLUE
) -> Trace:
    """The shaded area of a likely range."""
    return guide([*x, *x[::-1]], [*high, *low[::-1]], name, width=0) | {"fill": "toself", "fillcolor": colour}


def error_bars(ranges: Iterable[tuple[float | None, ...]]) -> Trace:
    """An upright bar through each point, from its (value, low, high)."""
    values, lows, highs = pl.DataFrame(list(ranges), dict.fromkeys(("value", "low", "high"), pl.Float64), orient="row")
    return {"error_y": {"array": (highs - values).to_list(), "arrayminus": (values - lows).to_list(), "thickness": 1.5}}


def figure(traces: Sequence[Trace], x: Mapping[str, Any], y: Mapping[str, Any], **layout: Any) -> Chart:
    axis = {"fixedrange": True, "automargin": True, "ticks": "", "gridcolor": _GRID, "zerolinecolor": _GRID}
    shared = {
        "height": 260,
        # Plotly's own room for a legend is lost when the window is resized.
        "margin": margin(top=38 if layout.get("showlegend", True) else 8),
        "xaxis": {**axis, "showgrid": False, "zeroline": False, "autotickangles": [0, -90], **x, "title_standoff": 14},
        "yaxis": {**axis, **y, "title_standoff": 18},
        "legend": {"orientation": "h", "x": 0, "y": 1.03, "yanchor": "bottom", "traceorder": "normal"},
        "dragmode": False,
    }
    chart = go.Figure(list(traces), _LOOK | _DRAWN_ONCE | shared | layout)
    # It is removed afterwards, since Plotly copies its default template into a figure that is made without one.
    chart.layout.template = None
    return chart


def margin(*, top: int, left: int = 0, bottom: int = 0) -> dict[str, int]:
    return {"l": left, "r": 18, "t": top, "b": bottom, "pad": 6}


def plot(chart: Chart, description: str) -> None:
    """Draw a chart. The description, in our own words, is its key and what a screen reader says."""
    st.plotly_chart(chart, theme=None, key=description, alt=description, config={"displayModeBar": False})


@contextmanager
def panel(title: str, question: Content, how: str, corner: Content = None) -> Iterator[None]:
    """A framed chart, with what it asks above it and how it is computed beneath."""
    with st.container(border=True, gap="xsmall", height="stretch"):
        st.html(tag("div", tag("div.row.spread", tag("h3", title), corner), aside(question)))
        yield
        write(folded("How is this computed?", tag("p", prose(how))))


def named_rows(names: Sequence[str]) -> dict[str, Any]:
    """An axis with a row for each name, from the top. Rows are numbered, since two names can shorten alike."""
    rows = {"tickvals": list(range(len(names))), "ticktext": list(map(short, names))}
    return rows | {"range": [len(names) - 0.5, -0.5], "showgrid": False, "zeroline": False}


def duration_axis(seconds: Iterable[float | None]) -> dict[str, Any]:
    """A log axis that holds these times, labelled in seconds, minutes and hours."""
    known = [max(value, SHORTEST_SECONDS) for value in seconds if value is not None] or [1]
    low = max(tick for tick in _ROUND_SECONDS if tick <= min(known))
    high = min((tick for tick in _ROUND_SECONDS if tick > max(known)), default=max(known))
    ticks = [tick for tick in _ROUND_SECONDS if low <= tick <= high]
    ticks = ticks[:: 1 + len(ticks) // 7]
    limits = [log10(low) - 0.05, log10(high) + 0.05]
    return {"type": "log", "tickvals": ticks, "ticktext": list(map(duration, ticks)), "range": limits}


def period_axis(periods: Sequence[Period]) -> dict[str, Any]:
    """An axis with a place for each month or week, labelled back from the last."""
    places = list(range(len(periods) - 1, -1, -(1 + (len(periods) - 1) // _MOST_TICKS)))[::-1]
    labels, year = [], None
    for period in (periods[place] for place in places):
        first = period.first
        name = f"{first:%b}" if period == Period.month(first) else f"{first.day} {first:%b}"
        labels.append(name if first.year == year else f"{name}<br>{first.year}")
        year = first.year
    return {"tickvals": places, "ticktext": labels, "range": [-0.5, len(periods) - 0.5]}


def in_part(flags: Iterable[bool]) -> list[dict[str, Any]]:
    """A label up the side of each period that the records cover only in part."""
    label = {"text": "in part", "textangle": -90, "yref": "paper", "y": 0, "yanchor": "bottom", "showarrow": False}
    return [label | {"x": place, "xshift": -9, "font_size": 11} for place, flag in enumerate(flags) if flag]


def shading(periods: Sequence[Period], chosen: Period) -> list[dict[str, Any]]:
    """A grey band behind the periods that the chosen one covers, unless it covers them all."""
    inside = [
        place for place, period in enumerate(periods) if period.first <= chosen.last and chosen.first <= period.last
    ]
    if not 0 < len(inside) < len(periods):
        return []
    band = {"x0": inside[0] - 0.5, "x1": inside[-1] + 0.5, "yref": "paper", "y0": 0, "y1": 1}
    return [{"type": "rect", "fillcolor": PALE_GREY, "line_width": 0, "layer": "below", **band}]
