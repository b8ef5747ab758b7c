"""Axes in plain units: names, durations and periods."""

from collections.abc import Iterable, Sequence
from math import log10
from typing import Any

from oversight_health.analytics.periods import Period
from oversight_health.analytics.wording import duration
from oversight_health.dashboard.charts.drawing import PALE_GREY, short

_ROUND_SECONDS = (0.1, 0.3, 1, 3, 10, 30, 60, 180, 600, 1800, 3600, 10_800, 28_800, 86_400, 259_200, 864_000)
# A log axis cannot show zero, so shorter times are drawn at this one.
SHORTEST_SECONDS = _ROUND_SECONDS[0]
_MOST_TICKS = 6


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
    inside = [
        place for place, period in enumerate(periods) if period.first <= chosen.last and chosen.first <= period.last
    ]
    if not 0 < len(inside) < len(periods):
        return []
    band = {"x0": inside[0] - 0.5, "x1": inside[-1] + 0.5, "yref": "paper", "y0": 0, "y1": 1}
    return [{"type": "rect", "fillcolor": PALE_GREY, "line_width": 0, "layer": "below", **band}]
