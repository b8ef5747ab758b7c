"""Hours saved against refusals missed, for each value of a rule's limit."""

from collections.abc import Sequence

from oversight_health.analytics.advice.backtest import Backtest
from oversight_health.analytics.advice.gate_advice import GateAdvice
from oversight_health.analytics.presentation.advice_tables import rule_figures
from oversight_health.analytics.presentation.cells import text_of
from oversight_health.dashboard.charts.drawing import AMBER, BLUE, GREY, PURPLE, Chart, Trace, figure, hover


def trade_off_chart(tried: Sequence[GateAdvice], chosen: Backtest) -> Chart:
    rules = [it.tested for it in tried if it.tested]
    passing = [it.proposal for it in tried if it.proposal]
    # A strict limit misses nothing, but lets through too few requests to prove it, which is no sign of danger.
    refused = [(it.tested, it.refusal.why in ("too_few", "stamped")) for it in tried if it.tested and it.refusal]
    unproven = [rule for rule, lacks_evidence in refused if lacks_evidence or not rule.tested]
    failing = [rule for rule, _ in refused if rule not in unproven]
    ring = {"symbol": "circle-open", "color": PURPLE, "size": 19, "line_width": 2}
    traces = [
        _points(rules) | {"mode": "lines", "line": {"color": GREY, "width": 1}, "showlegend": False},
        _points(passing) | {"name": "Passes the test", "marker": {"color": BLUE, "size": 9}},
        _points(unproven) | {"name": "Too little evidence", "marker": {"symbol": "square", "color": GREY, "size": 7}},
        _points(failing) | {"name": "Not advised", "marker": {"symbol": "triangle-up", "color": AMBER, "size": 9}},
        _points([chosen]) | {"name": "Your rule", "marker": ring},
    ]
    return figure(
        traces, {"title_text": "Review hours saved in the month"}, {"title_text": "Past refusals missed"}, height=300
    )


def _points(rules: Sequence[Backtest]) -> Trace:
    said = (
        "\n".join([rule.ask_when[:80], *(f"{name}: {text_of(it)}" for name, it in rule_figures(rule).items())])
        for rule in rules
    )
    x, y = [rule.hours_saved for rule in rules], [rule.refusals_missed for rule in rules]
    return {"x": x, "y": y, "mode": "markers", **hover(said)}
