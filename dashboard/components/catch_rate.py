"""How many planted requests were caught: the period's figures, and each month's."""

from collections.abc import Sequence

from oversight_health.analytics.periods import Period
from oversight_health.analytics.presentation import plant_tables, spot_check_tables
from oversight_health.analytics.verdicts import PeriodVerdict
from oversight_health.dashboard.charts.axes import period_axis, shading
from oversight_health.dashboard.charts.drawing import BLUE, Chart, figure, hover, margin, panel, plot
from oversight_health.dashboard.components.figure_table import show_table
from oversight_health.dashboard.components.markup import aside, prose, section, tag, write
from oversight_health.dashboard.state.view import View

_HOW = (
    "Those caught, out of the planted requests that a person answered. Answers by a rule or a timer do not count. "
    "The bar is the likely range, which is wide when few were planted. Planted requests are in no other figure."
)
_HOW_TO_START = (
    "Whoever builds the agent can add the recorder, whose planted requests cannot run whatever is answered. "
    "`oversight plants` suggests some from past refusals."
)


def show_catch_rate(view: View) -> None:
    """A section of a page. It suggests no plants, since approvers may be among its readers."""
    rate, months = view.verdict.catch_rate(view.gate), view.months
    planted = [number for number, month in enumerate(months) if month.catch_rate(view.gate)]
    sentence = plant_tables.catch_sentence(rate)
    heads_the_page = sentence == spot_check_tables.measured_attention(view.verdict)
    write(section(plant_tables.TITLE), None if heads_the_page else tag("p", prose(sentence)))
    if planted:
        with panel("Catch rate by month", "Do approvers stop a request that is known to be bad?", _HOW):
            plot(catch_chart(months[planted[0] :], view.gate, view.verdict.period), "Catch rate by month")
    if rate:
        show_table(view, plant_tables.catches([rate] if view.gate else view.verdict.catch_rates), titled=False)
    write(
        aside(plant_tables.how_many_sentence(rate)),
        None if planted else aside(prose(_HOW_TO_START)),
        view.not_narrowed("These figures are", by=("gate",)),
    )


def catch_chart(months: Sequence[PeriodVerdict], gate: str | None, chosen: Period) -> Chart:
    """A month with no answered plant is a gap, never a zero."""
    rates = [month.catch_rate(gate) for month in months]
    figures = [(rate.value, rate.low, rate.high) if rate else (None, None, None) for rate in rates]
    points = {
        "x": list(range(len(months))),
        "y": [value for value, _, _ in figures],
        "mode": "lines+markers",
        "line_color": BLUE,
        "marker_size": 8,
        "cliponaxis": False,
        "error_y": {
            "array": [_apart(value, high) for value, _, high in figures],
            "arrayminus": [_apart(low, value) for value, low, _ in figures],
            "thickness": 1.5,
        },
        **hover(
            f"{month.period.title}\n" + plant_tables.catch_sentence(rate).replace(": ", ":\n")
            for month, rate in zip(months, rates, strict=True)
        ),
    }
    periods = [month.period for month in months]
    y = {"tickformat": ".0%", "range": [-0.03, 1.03], "zeroline": False}
    layout = {"showlegend": False, "margin": margin(top=8, left=50, bottom=42), "shapes": shading(periods, chosen)}
    return figure([points], period_axis(periods), y, **layout)


def _apart(lower: float | None, higher: float | None) -> float | None:
    return None if lower is None or higher is None else higher - lower
