"""Each tell over time, and the spread of review times."""

import streamlit as st

from oversight_health.analytics.gates.tells import TELLS
from oversight_health.analytics.presentation.words import ALL_GATES
from oversight_health.dashboard.components.filter_bar import choice
from oversight_health.dashboard.components.markup import tag, write
from oversight_health.dashboard.components.tell_cards import chart_key, distribution_panel, tell_panel
from oversight_health.dashboard.state.view import View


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
    with st.grid(2, min_column_width=340):
        for name in TELLS:
            tell_panel(view, name, verdicts)
        distribution_panel(view)
