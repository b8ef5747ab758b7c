"""Try your own: move a rule's limit or type another, and see what it would have saved and missed."""

from collections.abc import Callable

import streamlit as st

from oversight_health.analytics.advice.adviser import Adviser
from oversight_health.analytics.advice.applying import predicate_for, setting_for
from oversight_health.analytics.advice.backtest import Backtest
from oversight_health.analytics.advice.gate_advice import GateAdvice, GateAdviser, first_guess, stops_for
from oversight_health.analytics.presentation import advice_tables
from oversight_health.analytics.presentation.cells import text_of
from oversight_health.analytics.rule_grammar import LONGEST_RULE, limits_in, name_in_rule
from oversight_health.analytics.wording import listed, percent
from oversight_health.connectors.identity.digests import digest
from oversight_health.dashboard.charts.drawing import panel, plot
from oversight_health.dashboard.charts.trade_off_chart import trade_off_chart
from oversight_health.dashboard.components.figure_table import show_table
from oversight_health.dashboard.components.markup import aside, figures, notice, saying_errors, section, tag, write
from oversight_health.dashboard.state.view import View

_MOST_MISSED = 200


def try_a_rule(view: View, adviser: Adviser, at_gate: GateAdviser, found: GateAdvice) -> GateAdvice | None:
    """Draw the trial, and give its result."""
    key = f"rule {digest(found.gate, adviser.period.label)}"
    in_force = adviser.assessment.policy.gate(found.gate).ask_when
    st.session_state.setdefault(key, found.tested.ask_when if found.tested else in_force or first_guess(at_gate))
    rule = st.text_input("Ask a person when", key=key, max_chars=LONGEST_RULE, placeholder="amount >= 150")
    names = f"This gate's requests have {listed(at_gate.usable.names, 10)}. " if at_gate.usable.names else ""
    write(aside(names, "Join tests with AND or OR, and put text in 'single quotes'. Press Enter to try it."))
    if not rule.strip():
        return None
    with saying_errors():
        tried = adviser.try_out(at_gate, rule)
        assert tried.tested
        others = _move_a_limit(key, rule, at_gate, lambda other: adviser.try_out(at_gate, other))
        _result(view, adviser, tried, tried.tested, others, at_gate.limit)
        return tried
    return None


def _move_a_limit(key: str, rule: str, at_gate: GateAdviser, try_out: Callable[[str], GateAdvice]) -> list[GateAdvice]:
    """A slider that rewrites the rule. Gives the result at each of its stops."""
    if not (limits := limits_in(rule)):
        return []
    names = [f"{place}. {name_in_rule(limit.path)}" for place, limit in enumerate(limits, 1)]
    limit = limits[names.index(st.selectbox("Limit to move", names, width=260)) if len(limits) > 1 else 0]
    if len(stops := stops_for(limit, at_gate)) < 2:
        return []

    def rewrite() -> None:
        st.session_state[key] = limit.moved_to(st.session_state[f"{key} limit"])

    st.session_state[f"{key} limit"] = limit.value
    st.select_slider("Move the limit", stops, format_func="{:,.10g}".format, key=f"{key} limit", on_change=rewrite)
    return [try_out(limit.moved_to(stop)) for stop in stops]


def _result(
    view: View, adviser: Adviser, tried: GateAdvice, rule: Backtest, others: list[GateAdvice], limit: float
) -> None:
    write(
        notice("watch", f"Not advised. {tried.refusal.reason}")
        if tried.refusal
        else notice("clear", f"This rule passes: what slips through stays under the limit of {percent(limit)}."),
        figures({name: text_of(cell) for name, cell in advice_tables.rule_figures(rule).items()}),
        aside(f"Savings are those of {adviser.month.title}. ", advice_tables.how_tested(rule)),
    )
    if others:
        how = "Each point is the rule with its limit at one of the slider's stops, run over the past requests."
        with panel("Hours saved against refusals missed", "Where does asking less start to cost?", how):
            plot(trade_off_chart(others, rule), "Hours saved against refusals missed, as the limit moves")
    if rule.missed.height:
        show_table(view, advice_tables.missed(rule, _MOST_MISSED), size=10)
    if tried.proposal:
        write(section("Apply it", "Oversight Health never changes an agent. Give this file to whoever runs it."))
        with saying_errors():
            source = predicate_for(tried, adviser.assessment.policy)
            st.download_button("Download the predicate for LangChain", source, "ask_when.py", "text/x-python")
            setting = tag("pre", tag("code", setting_for(tried.gate, rule.ask_when)))
            write(tag("p", "Then put the rule in the settings, so that it is watched:"), setting)
