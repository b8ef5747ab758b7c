"""Loading Plotly ahead of the first chart, in the server and in the browser."""

from functools import cache
from pathlib import Path

import streamlit as st

from oversight_health.dashboard.charts.drawing import figure


def load_plotly() -> None:
    """Plotly imports its classes when a figure first uses them."""
    figure([{"type": kind} for kind in ("scatter", "bar", "heatmap")], {}, {}, shapes=[{}]).to_json()


@cache
def plotly_address() -> str:
    """Where Streamlit serves its Plotly, whose file name changes with each release. Empty if it is not found."""
    scripts = Path(st.__file__).parent.glob("static/static/js/PlotlyChart.*.js")
    return next((f"./static/js/{script.name}" for script in scripts), "")
