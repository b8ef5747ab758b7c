"""What to change so that people are asked less, most hours saved first, and a trial of the reader's own rule."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import streamlit as st

from oversight_health.analytics.advice.adviser import Adviser, Change, Summary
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
from oversight_health.dashboard.components.markup import (
    aside,
    banner,
    figures,
    notice,
    saying_errors,
    section,
    tag,
    write,
)
from oversight_health.dashboard.components.reviewing import ask_reviewer, practice_note, refuse_review, save_entries
from oversight_health.dashboard.components.tables import show_table
from oversight_health.dashboard.state.view import View
from oversight_health.evidence.reviews.casebook import Pen
from oversight_health.evidence.reviews.keeping import day_from
from oversight_health.evidence.reviews.review_entries import Review

_MOST_MISSED = 200


class _Advice:
    """One period's advice, and what tests a rule on it. It is kept, so that moving a limit repeats nothing else."""

    def __init__(self, view: View) -> None:
        # A manager's share of the records cannot test a rule. The adviser keeps to what they may see.
        whole = None if view.visit.is_reviewer else view.visit.held.covering(view.verdict.label)
        self.adviser = Adviser(view.assessment, view.verdict.period, whole)
        self.advice = self.adviser.advise()
        self.at = lru_cache(1)(self.adviser.at)


def show(view: View) -> None:
    with st.spinner("Testing changes on past decisions"):
        kept = view.remembered(None, lambda: _Advice(view))
    summary = _at_gate(kept.advice.summary, view.gate)
    why = "People stop reading when they are asked too often. Each change was tested on past decisions."
    write(banner("neutral", advice_tables.headline(summary), tag("p.muted", why)))
    for table in advice_tables.all_tables(summary):
        show_table(view, table)
    changes = list(summary.changes)
    if view.visit.audience.sees_people and (tried := _own_rule(view, kept)):
        changes = [tried, *(change for change in changes if change.id != tried.id)]
    if view.visit.may_write:
        _record_a_change(view, changes)


def _at_gate(summary: Summary, gate: str | None) -> Summary:
    changes = tuple(change for change in summary.changes if gate in (None, change.gate))
    return replace(summary, changes=changes, refusals=tuple(it for it in summary.refusals if gate in (None, it[0])))


def _own_rule(view: View, kept: _Advice) -> Change | None:
    gates = {it.gate: it for it in kept.advice.gates if view.gate in (None, it.gate)}
    if not gates:
        return None
    write(
        section("Try your own rule", "See the hours that it would have saved, and the refusals it would have missed.")
    )

    def promise(gate: str) -> tuple[float, bool]:
        """Gates with a proposal come first, and then those where only the search for a rule failed."""
        proposal, refusal = gates[gate].proposal, gates[gate].refusal
        return -proposal.hours_saved if proposal else 0, bool(refusal and refusal.why != "no_separation")

    gate = st.selectbox("Gate to try", sorted(gates, key=promise), width=320)
    tried = _try_a_rule(view, kept.adviser, kept.at(gate), gates[gate])
    return kept.adviser.rule_change(gate, tried.proposal) if tried and tried.proposal else None


def _record_a_change(view: View, changes: Sequence[Change]) -> None:
    if not changes:
        return
    write(section("Record a change that you made", "The Overview will then say whether it worked."))
    if refuse_review(view.visit):
        return
    by_words = {change.what: change for change in changes}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        change = by_words[st.selectbox("Change", list(by_words))]
        day = st.text_input("Made on", placeholder="Today", width=170)
        reviewer = ask_reviewer(view.visit, "advice")
        pressed = st.button("We made this change")
    write(aside(practice_note(view.visit)))

    def entries(pen: Pen) -> list[Review]:
        return [pen.follow(change.identity, change.title, change.what, fixed_on=day_from(day))]

    if pressed and save_entries(view, reviewer, entries):
        view.visit.news.append(("clear", "Recorded. The Overview will say whether it worked."))
        st.rerun()


def _try_a_rule(view: View, adviser: Adviser, at_gate: GateAdviser, found: GateAdvice) -> GateAdvice | None:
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
        others = [adviser.try_out(at_gate, other) for other in _move_a_limit(key, rule, at_gate)]
        _result(view, adviser, tried, tried.tested, others, at_gate.limit)
        return tried
    return None


def _move_a_limit(key: str, rule: str, at_gate: GateAdviser) -> list[str]:
    """A slider that rewrites the rule. Gives the rule at each of its stops."""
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
    return [limit.moved_to(stop) for stop in stops]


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
            st.download_button("Download the rule for LangChain", source, "ask_when.py", "text/x-python")
            setting = tag("pre", tag("code", setting_for(tried.gate, rule.ask_when)))
            write(tag("p", "Then put the rule in the settings, so that it is watched:"), setting)
