"""Irreversible actions by month, and the chance of a clean run against its length."""

from collections.abc import Sequence

from oversight_health.analytics.actions.reliability import Reliability
from oversight_health.analytics.periods import Period
from oversight_health.analytics.presentation.action_tables import steps_in
from oversight_health.analytics.verdicts import PeriodVerdict
from oversight_health.analytics.wording import percent
from oversight_health.dashboard.charts.drawing import (
    AMBER,
    BLUE,
    GREY,
    RED,
    Chart,
    Trace,
    error_bars,
    figure,
    hover,
    margin,
    period_axis,
    range_band,
    shading,
)

_FEWEST_STEPS_DRAWN = 10
_POINTS_ON_THE_CURVE = 60


def approved_by_month(months: Sequence[PeriodVerdict], chosen: Period) -> Chart:
    acted, periods = [month.actions for month in months], [month.period for month in months]
    parts = {
        "With approval": ([it.approved for it in acted], BLUE, ""),
        "Let through by a rule": ([it.exempt for it in acted], GREY, ""),
        "Without approval": ([it.irreversible - it.approved - it.exempt for it in acted], RED, "/"),
    }
    said = hover(f"{month.period.title}\n{month.actions.headline}" for month in months)
    places = list(range(len(months)))
    bars: list[Trace] = [
        {"type": "bar", "name": name, "x": places, "y": counts, "marker": _fill(colour, pattern), **said}
        for name, (counts, colour, pattern) in parts.items()
        if any(counts)
    ]
    # A month in which nothing can be seen must not look like one in which nothing ran.
    unseen = [place for place, it in enumerate(acted) if not it.calls]
    marks = [{"x": place, "y": 0, "text": "?", "showarrow": False, "yanchor": "bottom"} for place in unseen]
    layout = {"barmode": "stack", "bargap": 0.45, "showlegend": True, "shapes": shading(periods, chosen)}
    y = {"rangemode": "tozero", "tickformat": ",d", "dtick": 1 if max(it.irreversible for it in acted) < 6 else None}
    return figure(bars, period_axis(periods), y, annotations=marks, margin=margin(top=38, left=40, bottom=42), **layout)


def _fill(colour: str, pattern: str) -> Trace:
    return {"color": colour, "pattern": {"shape": pattern, "fillmode": "overlay", "fgcolor": "#ffffff", "size": 6}}


def clean_runs_by_length(found: Reliability) -> Chart:
    longest = max([_FEWEST_STEPS_DRAWN, *(band.most_steps for band in found.lengths)])
    # Closer together at the start, where the curve falls fastest.
    steps = sorted({round(longest ** (point / _POINTS_ON_THE_CURVE)) for point in range(_POINTS_ON_THE_CURVE + 1)})
    chance, low, high = zip(*filter(None, map(found.chance_of_clean_run, steps)), strict=True)
    predicted = {
        "name": "Predicted",
        "x": steps,
        "y": chance,
        "mode": "lines",
        "line_color": BLUE,
        **hover(f"Steps: {length:,}\nPredicted: {percent(it)}" for length, it in zip(steps, chance, strict=True)),
    }
    bands = found.lengths
    observed = {
        "name": "Observed",
        "x": [band.mean_steps for band in bands],
        "y": [band.observed for band in bands],
        "mode": "markers",
        "marker": {"color": AMBER, "size": 9},
        "cliponaxis": False,
        **error_bars((band.observed, band.observed_low, band.observed_high) for band in bands),
        **hover(f"Steps: {steps_in(band)}\n{band.clean:,} of {band.runs:,} runs were clean" for band in bands),
    }
    traces = [range_band(steps, low, high), predicted, observed]
    x = {"title": "Steps in the run", "tickformat": ",d", "range": [0.5, longest * 1.04]}
    y = {"tickformat": ".0%", "range": [-0.03, 1.03], "zeroline": False}
    return figure(traces, x, y, height=300, margin=margin(top=38, left=50, bottom=50))
