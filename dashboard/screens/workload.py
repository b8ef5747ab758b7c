"""Who carries how much, whether it wears on them, and who could take some of it."""

from dataclasses import replace
from datetime import timedelta

import polars as pl
import streamlit as st

from oversight_health.analytics.causes import Cause
from oversight_health.analytics.periods import periods_between
from oversight_health.analytics.presentation import people_tables, present_tables
from oversight_health.analytics.verdicts import parts_covered
from oversight_health.analytics.wording import counted, day_name
from oversight_health.dashboard.charts.drawing import panel, plot
from oversight_health.dashboard.charts.people_charts import funnel_chart, load_chart, share_chart, week_chart
from oversight_health.dashboard.components.filter_bar import choice
from oversight_health.dashboard.components.finding_cards import show_causes
from oversight_health.dashboard.components.markup import aside, banner, link, notice, section, tag, write
from oversight_health.dashboard.components.people_panels import fatigue_panel, unnamed_warning, why_nobody
from oversight_health.dashboard.components.tables import show_table
from oversight_health.dashboard.state.view import View

_MOST_ROWS = 15
_WEEKS = 26
_CHARTS = {"load": "Load", "shares": "Share of each gate", "care": "Push-back and fatigue"}


def show(view: View) -> None:
    if teams := people_tables.teams(view.assessment, view.verdict):
        write(tag("p.muted", people_tables.NO_PROFILES), view.not_narrowed("A team's figures are"))
        show_table(view, teams, titled=False)
        return
    _heavy_now(view)
    people = people_tables.heaviest_first(view.narrowed(view.assessment.workload.people))
    overloads = [
        Cause(finding, ())
        for cause in view.causes
        for finding in cause.findings
        if finding.kind == "overload" and (finding.approver is None or view.shows(approver=finding.approver))
    ]
    if people.is_empty():
        write(why_nobody(view))
        show_causes(view, overloads)
        return
    heavy = int(people["overloaded"].sum())
    among = counted(people.height, "approver") + (" shown" if view.filters else "")
    said = f"{heavy:,} of {among} had" if heavy else f"None of the {among} had"
    write(
        section(f"{said} a heavy workload in {view.verdict.title}.", people_tables.ACCUSES_NOBODY),
        unnamed_warning(view),
        view.not_narrowed("The filters choose who is listed. A person's load is all their work, and is"),
    )
    show_causes(view, overloads)

    _charts(view, people)
    write(section("Everyone", "Choose a name for the reasons behind their status."))
    show_table(view, people_tables.workload(view.verdict, people), titled=False)


def _charts(view: View, people: pl.DataFrame) -> None:
    """One group at a time, since drawing charts is most of the time that the page takes."""
    group = choice("charts", "Charts", _CHARTS, buttons=True)
    if group == "shares":
        _shares(view)
        return
    with st.grid(2, min_column_width=440):
        if group == "load":
            busiest = people.head(_MOST_ROWS)
            which = f" The {_MOST_ROWS} most loaded are shown." if people.height > _MOST_ROWS else ""
            _load(busiest, which)
            _weeks(view, busiest["approver"].to_list(), which)
        else:
            _against_colleagues(view)
            fatigue_panel(view, view.filters.get("approver"))


def _load(people: pl.DataFrame, which: str) -> None:
    how = (
        "Decisions divided by the days on which the person made any. Capacity is their figure in the roster, or else "
        "the decisions-a-day threshold. A workload is heavy when it is often over capacity, or twice capacity on one "
        "day. Twice a fair share is heavy too, unless the roster shows that they have room."
    )
    with panel("Load against capacity", f"Who has more than they can take?{which}", how):
        plot(load_chart(people), "Decisions a day for each person, against their capacity")


def _weeks(view: View, names: list[str], which: str) -> None:
    monthly = view.visit.dataset.monthly
    last = min(view.verdict.period.last, monthly.records["day"][-1])
    first = max(last - timedelta(weeks=_WEEKS - 1), monthly.records["day"][0])
    weeks, spanned = monthly.measures.workload.weeks, periods_between(first, last, "week")
    parts = parts_covered(spanned, monthly.measures.scope) if spanned else {}
    whole = [week for week in spanned if week.label not in parts]
    how = f"Decisions by each person in each of up to {_WEEKS} weeks, Monday to Sunday. A stronger colour means more."
    with panel("Week by week", f"When did the load move?{which}", how):
        if whole:
            plot(week_chart(weeks, names, whole), "Decisions by person and week")
        if left_out := [day_name(week.first) for week in spanned if week.label in parts]:
            write(aside(f"Left out, since the records cover only part of it: the week of {' and of '.join(left_out)}."))


def _shares(view: View) -> None:
    shares = view.of_period(view.assessment.measures.workload.shares)
    leaders = shares.unique("gate", keep="first", maintain_order=True).sort(
        "share", descending=True, maintain_order=True
    )
    gates = [gate for gate in leaders["gate"] if view.shows(gate=gate)]
    how = "Each person's share of the gate's decisions that name an approver, largest first."
    with panel("Share of each gate", "Does any gate rest on one person?", how):
        plot(share_chart(shares, gates[:_MOST_ROWS]), "Each person's share of each gate")
        if len(gates) > _MOST_ROWS:
            write(aside(f"{_MOST_ROWS} of {len(gates):,} gates are shown, the most concentrated. Filter for others."))


def _heavy_now(view: View) -> None:
    present = view.visit.dataset.present
    if present.has_ended:
        write(aside(f"{present_tables.records_end(present)}, so who is over capacity now is not known."))
        return
    now = replace(view, assessment=present.assessment, verdict=present.verdict)
    if now.of_period(present.assessment.workload.people).is_empty():
        write(aside("No recent decision here names its approver, so who is over capacity now is not known."))
        return
    heavy = now.narrowed(present.heavy)
    said = present_tables.heavy_in_brief(heavy)
    hidden = present.heavy.height - heavy.height
    write(
        banner(
            "watch" if heavy["is_over"].any() else "neutral",
            said.replace("Nobody", "Nobody shown") if hidden else said,
            aside(f"The filters hide {hidden:,} with a heavy workload.") if hidden else None,
            aside(link(view.address(period=present.verdict.label), "See those days in full, and who could help."))
            if heavy.height and view.verdict.label != present.verdict.label
            else None,
        )
    )
    if heavy.height:
        show_table(view, present_tables.heavy_now(present, heavy), titled=False, size=5)


def _against_colleagues(view: View) -> None:
    how = (
        "Each point is a person. At 100% they push back as often as colleagues at the same gates, and at 50% half as "
        "often. Of 1,000 careful people, 950 would be in the likely range and 998 in the outer range. Both are wide on "
        "the left, where a person has few decisions and chance counts for more. A low point alone flags nobody."
    )
    measures = view.assessment.measures.people
    points = view.narrowed(measures.funnel)
    with panel("Push-back against colleagues", "Who pushes back less than chance can explain?", how):
        if points.is_empty():
            write(notice("info", "This takes colleagues who decide on the same gates. Try a longer period."))
        else:
            statuses = {person.approver: person.status for person in view.verdict.approvers}
            plot(funnel_chart(points, view.of_period(measures.funnel_limits), statuses), "Push-back against colleagues")
