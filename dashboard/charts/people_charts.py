"""Charts about approvers: load, shares, push-back against colleagues, fatigue, and how well they catch bad requests."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from oversight_health.analytics.findings import STATUS_WORDS, Status
from oversight_health.analytics.periods import Period
from oversight_health.analytics.plants.catches import CatchRate
from oversight_health.analytics.spot_checks.estimates import Estimate
from oversight_health.analytics.verdicts import PeriodVerdict
from oversight_health.analytics.wording import counted, day_name, duration, percent
from oversight_health.dashboard.charts.drawing import (
    AMBER,
    BLUE,
    FLAGS,
    GREY,
    PALE_BLUE,
    PALE_GREY,
    SHORTEST_SECONDS,
    Chart,
    Trace,
    chart_text,
    duration_axis,
    error_bars,
    figure,
    hover,
    in_part,
    margin,
    named_rows,
    period_axis,
    range_band,
    shading,
    short,
)

_ROW_HEIGHT = 26
# Plotly hides a label that does not fit, but only after the slow work of measuring it.
_ROOM_FOR_A_NAME = 0.1
# More names than this would run into each other.
_MOST_NAMED = 2
_RANK_COLOURS = ("#2b5cb8", "#8fb2ee", "#b9cff5", "#d9e5fa")


Sampled = tuple[CatchRate | Estimate | None, str]
"""A share that was measured on a sample, if there is one, and its words."""


def _height(rows: int) -> int:
    return 100 + _ROW_HEIGHT * max(rows, 2)


def load_chart(people: pl.DataFrame) -> Chart:
    """`people` are rows of the workload judgement's `people`, in the order to draw them."""
    rows = people.with_row_index("y")
    traces: list[Trace] = []
    marker: Trace
    for overloaded, name, marker in (
        (False, "Average day", {"color": BLUE}),
        (True, "Heavy workload", {"color": AMBER, "pattern": {"shape": "/", "solidity": 0.25, "fillmode": "overlay"}}),
    ):
        part = rows.filter(overloaded=overloaded)
        said = (
            f"{row['approver']}\n{row['per_day']:.1f} a day, {row['peak_decisions']:,} on the busiest\n"
            f"Capacity {row['capacity']:g} a day"
            for row in part.iter_rows(named=True)
        )
        bars = {"type": "bar", "orientation": "h", "x": part["per_day"].to_list(), "y": part["y"].to_list()}
        traces.append(bars | {"name": name, "marker": marker, "width": 0.6, **hover(said)})
    for column, name, marker in (
        ("peak_decisions", "Busiest day", {"symbol": "circle-open", "size": 8, "color": GREY, "line_width": 2}),
        ("capacity", "Capacity", {"symbol": "line-ns", "size": 17, "line": {"color": GREY, "width": 3}}),
    ):
        points = {"x": rows[column].to_list(), "y": rows["y"].to_list(), "mode": "markers", "hoverinfo": "skip"}
        traces.append(points | {"name": name, "marker": marker})
    x = {"title": "Decisions a day", "rangemode": "tozero", "showgrid": True}
    return figure(traces, x, named_rows(rows["approver"].to_list()), barmode="overlay", height=_height(rows.height))


def week_chart(weeks: pl.DataFrame, names: Sequence[str], periods: Sequence[Period]) -> Chart:
    """`weeks` has the `decisions` of each `approver` and `week`."""
    made = {(name, week): count for name, week, count in weeks.select("approver", "week", "decisions").rows()}
    counts = [[made.get((name, week.first), 0) for week in periods] for name in names]
    days = [day_name(week.first) for week in periods]
    said = [
        [f"{chart_text(name)}<br>Week of {day}: {counted(n, 'decision')}" for day, n in zip(days, row, strict=True)]
        for name, row in zip(names, counts, strict=True)
    ]
    cells = {
        "type": "heatmap",
        "z": counts,
        # Plotly ignores either end of the scale unless it is given both.
        "zmin": 0,
        "zmax": max([1, *(count for row in counts for count in row)]),
        "hovertext": said,
        "hoverinfo": "text",
        "xgap": 2,
        "ygap": 2,
        "colorscale": [[0, "rgba(74, 128, 224, 0.06)"], [1, "rgba(58, 112, 214, 1)"]],
        "colorbar": {"thickness": 10, "outlinewidth": 0},
    }
    return figure([cells], period_axis(periods), named_rows(names), height=_height(len(names)), showlegend=False)


def share_chart(shares: pl.DataFrame, gates: Sequence[str]) -> Chart:
    """`shares` has each `approver`'s `share` of each `gate`, by `rank`, and that of the `others` below them."""
    place = pl.col("gate").replace_strict(gates, range(len(gates)), default=None, return_dtype=pl.Int64)
    rows = shares.with_columns(y=place).drop_nulls("y")
    bars = {"type": "bar", "orientation": "h", "width": 0.75, "textposition": "inside", "insidetextanchor": "start"}
    traces: list[Trace] = []
    for rank, colour in enumerate(_RANK_COLOURS):
        part = rows.filter(rank=rank)
        people = part.select("approver", "share", "decisions").rows()
        labels = [f"{short(name)} {percent(share)}" if share >= _ROOM_FOR_A_NAME else "" for name, share, _ in people]
        traces.append(
            bars
            | {"x": part["share"].to_list(), "y": part["y"].to_list(), "marker_color": colour, "textangle": 0}
            | {"text": labels}
            | {"textfont_color": "#1c2330" if rank else "#ffffff"}
            | hover(f"{name}\n{counted(count, 'decision')} ({percent(share)})" for name, share, count in people)
        )
    rest = rows.filter(pl.col("others") > 0, rank=len(_RANK_COLOURS) - 1).select("y", "others_share", "others")
    traces.append(
        bars
        | {"x": rest["others_share"].to_list(), "y": rest["y"].to_list(), "marker_color": "rgba(135, 144, 159, 0.35)"}
        | {"text": [counted(count, "other") for count in rest["others"]], "textangle": 0, "textfont_color": GREY}
        | hover(f"{counted(count, 'other')}: {percent(share)}" for _, share, count in rest.rows())
    )
    layout = {"barmode": "stack", "showlegend": False, "uniformtext": {"minsize": 12, "mode": "hide"}}
    x = {"tickformat": ".0%", "range": [0, 1.01]}
    return figure(traces, x, named_rows(gates), height=45 + 36 * len(gates), **layout)


def funnel_chart(points: pl.DataFrame, limits: pl.DataFrame, statuses: Mapping[str, Status]) -> Chart:
    traces: list[Trace] = []
    expected = limits["expected_pushbacks"].to_list()
    for level, name, colour in (("998", "Outer range", PALE_GREY), ("95", "Likely range", PALE_BLUE)):
        low, high = limits[f"low_{level}"].to_list(), limits[f"high_{level}"].to_list()
        traces.append(range_band(expected, low, high, name, colour))
    flag = pl.col("approver").replace_strict(statuses, default="clear", return_dtype=pl.String)
    rows = points.with_columns(flag=pl.when(flag.is_in(list(FLAGS))).then(flag).otherwise(pl.lit("")))
    markers = {"": ("Approver", {"color": BLUE, "size": 9})} | {s: (STATUS_WORDS[s], m) for s, m in FLAGS.items()}
    for status, (name, marker) in markers.items():
        part = rows.filter(flag=status)
        said = (
            f"{row['approver']}\nPushed back {counted(row['pushbacks'], 'time')}; "
            f"colleagues would have about {row['expected_pushbacks']:.0f}"
            for row in part.iter_rows(named=True)
        )
        place: Trace = {"x": part["expected_pushbacks"].to_list(), "y": part["ratio"].to_list(), "cliponaxis": False}
        if status and rows["flag"].ne("").sum() <= _MOST_NAMED:
            place |= {
                "mode": "markers+text",
                "text": [f"{short(it)} " for it in part["approver"]],
                "textposition": "top left",
            }
        traces.append({"name": name, "mode": "markers", "marker": marker, **place, **hover(said)})
    x = {"title": "Push-backs expected from their requests", "rangemode": "tozero"}
    y = {"title": "Against colleagues", "range": [0, 1.1 * max([2.5, *rows["ratio"]])], "tickformat": ".0%"}
    alike = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": 1, "y1": 1, "line": {"color": GREY, "width": 1}}
    return figure(traces, x, y, height=335, shapes=[alike])


def fatigue_chart(bands: pl.DataFrame, axis_title: str) -> Chart:
    traces: list[Trace] = []
    for column, total, name, colour, symbol in (
        ("fast_share", "timed", "Too fast to read", AMBER, "square"),
        ("pushback_rate", "rated", "Pushed back", BLUE, "circle"),
    ):
        value, ranges = bands[column], bands.select(column, f"{column}_low", f"{column}_high").rows()
        said = (
            f"{name}: {percent(share)} of {counted(count, 'decision')}"
            for share, count in bands.select(column, total).rows()
        )
        traces.append(
            {"name": name, "x": bands["band"].to_list(), "y": value.to_list(), "mode": "lines+markers", **hover(said)}
            | {"line_color": colour, "marker": {"symbol": symbol, "size": 8}, **error_bars(ranges)}
        )
    y = {"tickformat": ".0%", "rangemode": "tozero"}
    return figure(traces, {"title": axis_title, "type": "category"}, y, height=290)


def month_chart(
    rows: pl.DataFrame,
    verdicts: Sequence[PeriodVerdict],
    chosen: Period,
    column: str,
    against: tuple[str, str] | None = None,
) -> Chart:
    """One person's `column` by `period`, and optionally another column, with its name, to set it against."""

    def line(figures: str, **style: Any) -> Trace:
        known = dict(rows.select("period", figures).drop_nulls().rows())
        values = [known.get(month.label) for month in months]
        say = duration if is_time else lambda value: f"{round(value or 0, 1):,g}"
        drawn = [max(value, SHORTEST_SECONDS) if is_time and value is not None else value for value in values]
        said = (f"{month.title}: {say(value)}" for month, value in zip(verdicts, values, strict=True))
        return {"y": drawn, "mode": "lines+markers", "cliponaxis": False, **hover(said), **style}

    months, is_time = [verdict.period for verdict in verdicts], column.endswith("seconds")
    traces = [line(column, name="This person", line_color=BLUE)]
    if against:
        traces.append(line(against[0], name=against[1], line={"color": GREY, "dash": "dash"}, marker_size=4))
    y = duration_axis(rows[column]) if is_time else {"rangemode": "tozero"}
    marks = {"shapes": shading(months, chosen), "annotations": in_part(bool(verdict.part) for verdict in verdicts)}
    return figure(traces, period_axis(months), y, height=240, showlegend=True, **marks)


def shares_by_month(estimates: Mapping[Period, Sampled], chosen: Period) -> Chart:
    """Each share with its likely range. A month without one is a gap, never a zero."""
    periods = list(estimates)
    ranges = [(it.value, it.low, it.high) if it else (None, None, None) for it, _ in estimates.values()]
    trace = {
        "x": list(range(len(periods))),
        "y": [value for value, _, _ in ranges],
        "mode": "lines+markers",
        "line_color": BLUE,
        "marker_size": 8,
        "cliponaxis": False,
        **error_bars(ranges),
        **hover(f"{period.title}\n{words}" for period, (_, words) in estimates.items()),
    }
    layout = {"showlegend": False, "margin": margin(top=8, left=50, bottom=42), "shapes": shading(periods, chosen)}
    return figure([trace], period_axis(periods), {"tickformat": ".0%", "rangemode": "tozero"}, **layout)
