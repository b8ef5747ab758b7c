"""What to change so that people are asked less, most hours saved first."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import streamlit as st

from oversight_health.analytics.advice.adviser import Adviser, Change, Summary
from oversight_health.analytics.presentation import advice_tables
from oversight_health.dashboard.components.figure_table import show_table
from oversight_health.dashboard.components.markup import aside, section, tag, write
from oversight_health.dashboard.components.reviewing import _keep, _practice_note, _refuses, _reviewer
from oversight_health.dashboard.components.rule_trial import try_a_rule
from oversight_health.dashboard.state.view import View
from oversight_health.evidence.reviews.casebook import Pen
from oversight_health.evidence.reviews.keeping import day_from
from oversight_health.evidence.reviews.review_entries import Review


class _Kept:
    """One period's advice, kept for the visit so that moving a limit repeats nothing else."""

    def __init__(self, view: View) -> None:
        visit, self.shown = view.visit, view.assessment
        # A manager's share of the records cannot test a rule. The adviser keeps to what they may see.
        whole = None if visit.audience.role == "reviewer" else visit.held.covering(view.verdict.label)
        self.adviser = Adviser(view.assessment, view.verdict.period, whole)
        self.advice = self.adviser.advise()
        self.at = lru_cache(1)(self.adviser.at)


def _kept(view: View) -> _Kept:
    kept: _Kept | None = st.session_state.get("advice")
    if not (kept and kept.shown is view.assessment and kept.adviser.period == view.verdict.period):
        with st.spinner("Testing changes on past decisions"):
            kept = st.session_state["advice"] = _Kept(view)
    return kept


def show(view: View) -> None:
    kept = _kept(view)
    summary = _at_gate(kept.advice.summary, view.gate)
    write(
        tag(
            "div.verdict.neutral",
            tag("p.headline", advice_tables.headline(summary)),
            tag("p.muted", "People stamp when they are asked too much. Each change was tested on past decisions."),
        ),
        view.not_narrowed("Advice is", by=("gate",)),
    )
    for table in advice_tables.all_tables(summary):
        show_table(view, table)
    changes = list(summary.changes)
    if view.visit.audience.sees_people and (tried := _own_rule(view, kept)):
        changes = [tried, *(change for change in changes if change.id != tried.id)]
    if view.visit.may_write:
        _taking(view, changes)


def _at_gate(summary: Summary, gate: str | None) -> Summary:
    changes = tuple(change for change in summary.changes if gate in (None, change.gate))
    return replace(summary, changes=changes, refusals=tuple(it for it in summary.refusals if gate in (None, it[0])))


def _own_rule(view: View, kept: _Kept) -> Change | None:
    gates = {it.gate: it for it in kept.advice.gates if view.gate in (None, it.gate)}
    if not gates:
        return None
    write(section("Try your own", "Move a limit or type a rule, and see the hours saved against the refusals missed."))

    def promise(gate: str) -> tuple[float, bool]:
        proposal, refusal = gates[gate].proposal, gates[gate].refusal
        return -proposal.hours_saved if proposal else 0, bool(refusal and refusal.why != "no_separation")

    gate = st.selectbox("Gate to try", sorted(gates, key=promise), width=320)
    tried = try_a_rule(view, kept.adviser, kept.at(gate), gates[gate])
    return kept.adviser.rule_change(gate, tried.proposal) if tried and tried.proposal else None


def _taking(view: View, changes: Sequence[Change]) -> None:
    if not changes:
        return
    write(section("Record a change that you made", "It is then followed on the Overview like any other fix."))
    if _refuses(view.visit):
        return
    by_words = {change.what: change for change in changes}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        change = by_words[st.selectbox("Change", list(by_words))]
        day = st.text_input("Made on", placeholder="Today", width=170)
        reviewer = _reviewer(view.visit, "advice")
        pressed = st.button("We made this change")
    write(aside(_practice_note(view.visit)))

    def entries(pen: Pen) -> list[Review]:
        return [pen.follow(change.identity, change.title, change.what, fixed_on=day_from(day))]

    if pressed and _keep(view, reviewer, entries):
        view.visit.news.append(("clear", "Recorded. The Overview will say whether it worked."))
        st.rerun()
