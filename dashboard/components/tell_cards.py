"""The five tells of a gate or the whole queue: as cards, and the spread of its review times."""

from collections.abc import Sequence

import polars as pl
import streamlit as st

from oversight_health.analytics.assessment import trend
from oversight_health.analytics.gates.gate_signal import TellName
from oversight_health.analytics.gates.gate_verdicts import GateVerdict
from oversight_health.analytics.gates.tells import Tell
from oversight_health.analytics.presentation import gate_tables
from oversight_health.analytics.presentation.cells import status
from oversight_health.analytics.timing import READING_WORDS_A_MINUTE, SKIMMING_WORDS_A_MINUTE
from oversight_health.analytics.verdicts import PeriodVerdict
from oversight_health.dashboard.charts.drawing import panel, plot
from oversight_health.dashboard.charts.tell_charts import distribution_chart, sparkline
from oversight_health.dashboard.components.markup import (
    Content,
    Html,
    aside,
    figures,
    folded,
    link,
    notice,
    pill,
    prose,
    tag,
    write,
)
from oversight_health.dashboard.components.tables import drawn
from oversight_health.dashboard.state.view import View

_SPARKLINE_MONTHS = 12

# The choice on the Records page that lists the decisions which a tell counts.
RECORDS_OF_TELL: dict[TellName, str] = {
    "approval_rate": "approved",
    "fast_share": "fast",
    "review_time": "decisions",
    "slow_share": "slow",
    "top_approver_share": "decisions",
}

_SHAPES = {
    "quick and slow": "Some reviews are quick and some slow. Careful work looks like this, but so does a team "
    "with one hurried person.",
    "slow only": "Nearly all reviews took longer than reading the request.",
    "quick only": "Almost no review took as long as reading the request.",
}


def summary(view: View, gate: GateVerdict) -> Content:
    shown = figures({heading: drawn(view, cell) for heading, cell in gate_tables.summary(gate).items()})
    note = gate.notes[-1] if gate.is_withheld and not gate.gate else gate_tables.wait_note([gate])
    return shown, aside(note)


def no_requests(view: View) -> Html:
    sentence = f"{view.gate} had no request in {view.verdict.period.title}. Choose another period, or"
    return notice("insufficient_data", sentence, link(view.address(gate=None), "show all gates."))


def tell_cards(view: View, gate: GateVerdict) -> Html:
    months = [month for month in view.months if month.period.first <= view.verdict.period.last][-_SPARKLINE_MONTHS:]
    before = view.assessment.before(view.verdict)
    return tag("div.tells", (_card(view, gate.gate, tell, months, before) for tell in gate.tells.values()))


def _card(
    view: View, gate: str | None, tell: Tell, months: Sequence[PeriodVerdict], before: PeriodVerdict | None
) -> Html:
    kind = tell.kind
    if tell.value is None:
        why = (tell.note or "").removeprefix("Cannot be computed: ")
        return tag(
            "div.card",
            tag("h3", kind.title),
            tag("p.value.muted", "Withheld" if tell.withheld else "Cannot be computed"),
            tag("div.actions", pill(tell.status)) if tell.withheld else aside(prose(why[:1].upper() + why[1:])),
        )
    records = view.records_address(gate=gate, show=RECORDS_OF_TELL[tell.name])
    return tag(
        "div.card",
        tag("h3", link(view.address("trends", gate=gate), kind.title, title=kind.question)),
        link(records, kind.format(tell.value), classes=".value", title="See the records"),
        aside(_change(tell, gate, before)),
        sparkline(trend(months, tell.name, gate), tell.threshold, f"{kind.title} by month"),
        aside(gate_tables.threshold_sentence(tell)),
        _note(tell),
        tag("div.actions", drawn(view, status(tell.status, tell.month))),
    )


def _note(tell: Tell) -> Html | None:
    if not tell.note:
        return None
    if tell.status == "insufficient_data":
        return folded("What is missing?", tag("p", prose(tell.note)))
    # A card has room for one explanation.
    return folded("More", tag("p", prose(tell.note))) if gate_tables.why_this_status(tell) else aside(tell.note)


def _change(tell: Tell, gate: str | None, before: PeriodVerdict | None) -> str:
    earlier = before and before.gate(gate)
    was = earlier.tells[tell.name].value if earlier else None
    if before is None or was is None or tell.value is None:
        return "No earlier figure"
    title = before.period.title
    when = "the period before" if " to " in title else f"in {title.rpartition(' ')[0]}"
    if tell.kind.format(was) == tell.kind.format(tell.value):
        return f"The same as {when}"
    return f"{'Up' if tell.value > was else 'Down'} from {tell.kind.format(was)} {when}"


def distribution_panel(view: View) -> None:
    how = (
        "Each bar is the share of this period's decisions with that review time. Short times get more room on the "
        "axis. The outline is the gate's first three months. "
        f"Skimming is taken at {SKIMMING_WORDS_A_MINUTE} words a minute and reading at {READING_WORDS_A_MINUTE}, "
        "for a request of the usual length. The curve is the bars, smoothed. No verdict rests on it."
    )
    gate = view.judged
    bins = view.of_period(view.assessment.measures.gates.histogram).filter(pl.col("gate").eq_missing(view.gate))
    with panel("Spread of review times", f"How long did each decision take in {view.verdict.period.title}?", how):
        if gate is None:
            write(no_requests(view))
        elif bins.is_empty():
            write(notice("info", gate.tells["review_time"].note or "No decision has a review time."))
        else:
            plot(distribution_chart(bins, gate), "The spread of review times")
            st.html(aside(_shape_in_words(gate)))


def _shape_in_words(gate: GateVerdict) -> str:
    if gate.shape is None:
        return "There are too few reviews to describe their shape."
    if gate.new_quick_hump:
        return "Since the first months, a group of quick reviews has grown beside the slower ones."
    return _SHAPES[gate.shape] + (" The times fall into separate groups." if gate.modes == 2 else "")
