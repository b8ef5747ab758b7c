"""What all charts share: colours that read on light and dark, escaped text, and the frame."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from html import escape
from typing import Any, TypeAlias

import plotly.graph_objects as go  # type: ignore[import-untyped]
import streamlit as st

from oversight_health.analytics.findings import Severity, Status
from oversight_health.dashboard.components.markup import Content, aside, method, tag, write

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
# Streamlit hands each figure to the browser's Plotly twice. Plotly sees that nothing has changed, and does not draw
# it again, only with these settings and no template, which rules out Streamlit's theme.
_DRAWN_ONCE = {"autosize": True, "datarevision": 1, "template": {}}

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
    # Given none to begin with, Plotly would have copied its default one in.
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
        write(method(how))
