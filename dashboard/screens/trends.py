"""Each tell over time, and the spread of review times."""

from contextlib import suppress

import streamlit as st

from oversight_health.analytics.gates.tells import TELLS
from oversight_health.analytics.presentation.words import ALL_GATES
from oversight_health.analytics.wording import day_name
from oversight_health.connectors.errors import OversightError
from oversight_health.dashboard.components.filter_bar import choice
from oversight_health.dashboard.components.markup import aside, folded, tag, write
from oversight_health.dashboard.components.tell_cards import chart_key, distribution_panel, tell_panel
from oversight_health.dashboard.state.view import View
from oversight_health.evidence.reviews.milestones import Milestone, fixes_made, noted_thresholds, threshold_changes

_MOST_UNFOLDED = 5


def show(view: View) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        write(
            tag("h2", view.gate or ALL_GATES),
            chart_key(),
            view.not_narrowed("These charts are", by=("gate",)),
        )
        by = choice("by", "Step", {"month": "By month", "week": "By week"}, buttons=True)
    with st.spinner("Assessing each week"):
        verdicts = view.visit.dataset.weekly.periods if by == "week" else view.months
    milestones = list(enumerate(_milestones(view), 1))
    if milestones:
        listing = tag("ol", (tag("li", f"{day_name(it.day)}: {it.sentence}") for _, it in milestones))
        about = "Dotted lines mark fixes and changes of threshold. Every period is judged by today's thresholds."
        write(aside(about), listing if len(milestones) <= _MOST_UNFOLDED else folded("What each number marks", listing))
    with st.grid(2, min_column_width=340):
        for name in TELLS:
            marks = [(it.day, str(number)) for number, it in milestones if it.threshold in (None, name)]
            tell_panel(view, name, verdicts, marks)
        distribution_panel(view)


def _milestones(view: View) -> list[Milestone]:
    workspace, found = view.visit.workspace, list(fixes_made(view.casebook, view.gate))
    # Reading the reviews has already said so if the history cannot be read.
    with suppress(OversightError):
        noted = [] if workspace.is_sample else noted_thresholds(workspace.settings.history)
        found += (it for it in threshold_changes(noted, workspace.settings.policy, view.gate) if it.threshold in TELLS)
    return sorted(found, key=lambda it: it.day)
