"""A share that comes from a sample, month by month, with its likely range."""

from collections.abc import Mapping

from oversight_health.analytics.periods import Period
from oversight_health.dashboard.charts.axes import period_axis, shading
from oversight_health.dashboard.charts.drawing import BLUE, Chart, figure, hover, margin


def shares_by_month(points: Mapping[Period, tuple[float, float, float, str] | None], chosen: Period) -> Chart:
    """Each point is a share, its two bounds and its words. A month without one is a gap, never a zero."""
    periods, shares = list(points), list(points.values())
    trace = {
        "x": list(range(len(periods))),
        "y": [it and it[0] for it in shares],
        "mode": "lines+markers",
        "line_color": BLUE,
        "marker_size": 8,
        "cliponaxis": False,
        "error_y": {
            "array": [it and it[2] - it[0] for it in shares],
            "arrayminus": [it and it[0] - it[1] for it in shares],
            "thickness": 1.5,
        },
        **hover(f"{period.title}\n{it[3]}" if it else "" for period, it in points.items()),
    }
    layout = {"showlegend": False, "margin": margin(top=8, left=50, bottom=42), "shapes": shading(periods, chosen)}
    return figure([trace], period_axis(periods), {"tickformat": ".0%", "rangemode": "tozero"}, **layout)
