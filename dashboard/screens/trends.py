"""Each tell over time, and the spread of review times."""

from collections.abc import Sequence
from contextlib import suppress

import streamlit as st

from oversight_health.analytics.assessment import trend
from oversight_health.analytics.gates.gate_signal import TellName
from oversight_health.analytics.gates.tells import TELLS
from oversight_health.analytics.presentation import gate_tables
from oversight_health.analytics.presentation.cells import status, text_of
from oversight_health.analytics.presentation.words import ALL_GATES
from oversight_health.analytics.verdicts import PeriodVerdict
from oversight_health.analytics.wording import day_name
from oversight_health.connectors.errors import OversightError
from oversight_health.dashboard.charts.drawing import panel, plot
from oversight_health.dashboard.charts.tell_charts import Marks, tell_chart
from oversight_health.dashboard.components.filter_bar import choice
from oversight_health.dashboard.components.markup import aside, folded, link, notice, prose, tag, write
from oversight_health.dashboard.components.tables import drawn
from oversight_health.dashboard.components.tell_cards import RECORDS_OF_TELL, distribution_panel
from oversight_health.dashboard.state.view import View
from oversight_health.evidence.reviews.milestones import Milestone, fixes_made, noted_thresholds, threshold_changes

_MOST_UNFOLDED = 5
_KEY = {"line": "Value", "range": "Likely range", "threshold": "Threshold", "watch": "Watch", "alert": "Alert"}


def show(view: View) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        key = (tag(f"span.key-{part}", name) for part, name in _KEY.items())
        write(tag("h2", view.gate or ALL_GATES), tag("div.row.muted.small", key))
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
            _tell_panel(view, name, verdicts, marks)
        distribution_panel(view)


def _milestones(view: View) -> list[Milestone]:
    workspace, found = view.visit.workspace, list(fixes_made(view.casebook, view.gate))
    # Reading the reviews has already said so if the history cannot be read.
    with suppress(OversightError):
        noted = [] if workspace.is_sample else noted_thresholds(workspace.settings.history)
        found += (it for it in threshold_changes(noted, workspace.settings.policy, view.gate) if it.threshold in TELLS)
    return sorted(found, key=lambda it: it.day)


def _tell_panel(view: View, name: TellName, verdicts: Sequence[PeriodVerdict], marks: Marks) -> None:
    kind, series = TELLS[name], trend(verdicts, name, view.gate)
    tell = view.judged.tells[name] if view.judged else None
    corner = None
    if tell:
        # The chart runs past the chosen period, so its last point can differ from this.
        value = tag("strong", text_of(gate_tables.value_of(tell)))
        corner = tag("span.row", aside(view.verdict.title), value, drawn(view, status(tell.status, tell.month)))
    with panel(kind.title, kind.question, kind.method, corner):
        if series["value"].count():
            periods = [verdict.period for verdict in verdicts]
            plot(tell_chart(series, kind, periods, view.verdict.period, marks), f"{kind.title} over time")
        if tell:
            address = view.records_address(gate=view.gate, show=RECORDS_OF_TELL[name])
            records = link(address, "See the records") if address else None
            write(
                None if tell.value is None else aside(f"{gate_tables.threshold_sentence(tell)}. ", records),
                tell.note and (aside(prose(tell.note)) if tell.value is not None else notice("info", tell.note)),
            )
