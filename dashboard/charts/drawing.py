"""What all charts share: colours that read on light and dark, axes in plain units, and escaped text."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from html import escape
from math import log10
from typing import Any, TypeAlias

import plotly.graph_objects as go  # type: ignore[import-untyped]
import streamlit as st

from oversight_health.analytics.findings import Severity, Status
from oversight_health.analytics.wording import duration
from oversight_health.dashboard.markup import Content, aside, method, tag, write

BLUE, GREY, AMBER, RED, PURPLE = "#4a80e0", "#87909f", "#d9920f", "#dd4343", "#b565d8"
PALE_BLUE, PALE_GREY = "rgba(74, 128, 224, 0.18)", "rgba(135, 144, 159, 0.14)"

# A flagged point differs in shape as well as colour.
FLAGS: dict[Status | Severity, dict[str, Any]] = {
    "watch": {"symbol": "triangle-up", "color": AMBER, "size": 14},
    "alert": {"symbol": "diamond", "color": RED, "size": 13},
}

_ROUND_SECONDS = (0.1, 0.3, 1, 3, 10, 30, 60, 180, 600, 1800, 3600, 10_800, 28_800, 86_400, 259_200, 864_000)
_LONGEST_LABEL = 24

Chart: TypeAlias = go.Figure
Trace = dict[str, Any]


def chart_text(text: str) -> str:
    """Text from records reaches a chart only through here: Plotly would render its tags and links."""
    return escape(text, quote=False)


def short(name: str) -> str:
    return chart_text(name if len(name) <= _LONGEST_LABEL else f"{name[: _LONGEST_LABEL - 1]}…")


def hover(texts: Iterable[str]) -> Trace:
    return {"hovertext": [chart_text(text).replace("\n", "<br>") for text in texts], "hoverinfo": "text"}


def named_rows(names: Sequence[str]) -> dict[str, Any]:
    """An axis with a row for each name, from the top. Rows are numbered, since two names can shorten alike."""
    rows = {"tickvals": list(range(len(names))), "ticktext": list(map(short, names))}
    return rows | {"range": [len(names) - 0.5, -0.5], "showgrid": False, "zeroline": False}


def duration_axis(seconds: Iterable[float | None]) -> dict[str, Any]:
    """A log axis that holds these times, labelled in seconds, minutes and hours."""
    known = [max(value, _ROUND_SECONDS[0]) for value in seconds if value is not None] or [1]
    low = max(tick for tick in _ROUND_SECONDS if tick <= min(known))
    high = min((tick for tick in _ROUND_SECONDS if tick > max(known)), default=max(known))
    ticks = [tick for tick in _ROUND_SECONDS if low <= tick <= high]
    ticks = ticks[:: 1 + len(ticks) // 9]
    limits = [log10(low) - 0.05, log10(high) + 0.05]
    return {"type": "log", "tickvals": ticks, "ticktext": list(map(duration, ticks)), "range": limits}


def figure(traces: Sequence[Trace], x: Mapping[str, Any], y: Mapping[str, Any], **layout: Any) -> Chart:
    axis = {"fixedrange": True, "automargin": True}
    shared = {
        "height": 260,
        # Plotly's own room for a legend is lost when the window is resized.
        "margin": {"l": 0, "r": 12, "t": 38 if layout.get("showlegend", True) else 8, "b": 0},
        "xaxis": {**axis, "tickangle": 0, **x},
        "yaxis": {**axis, **y},
        "legend": {
            "orientation": "h",
            "x": 0,
            "y": 1.03,
            "yanchor": "bottom",
            "traceorder": "normal",
        },
        "hoverlabel": {"align": "left"},
        "dragmode": False,
    }
    return go.Figure(list(traces), shared | layout)


def plot(chart: Chart, description: str) -> None:
    """Draw a chart. The description, in our own words, is its key and what a screen reader says."""
    st.plotly_chart(chart, key=description, alt=description, config={"displayModeBar": False})


@contextmanager
def panel(title: str, question: Content, how: str, corner: Content = None) -> Iterator[None]:
    """A framed chart, with what it asks above it and how it is computed beneath."""
    with st.container(border=True, gap="xsmall", height="stretch"):
        st.html(tag("div", tag("div.row.spread", tag("h3", title), corner), aside(question)))
        yield
        write(method(how))
