"""One person: their status, the reasons for it, their load, and how they got here."""

from collections.abc import Sequence

import polars as pl
import streamlit as st

from oversight_health.analytics.causes import Cause
from oversight_health.analytics.findings import Finding, status_from
from oversight_health.analytics.people.approver_verdicts import ApproverVerdict
from oversight_health.analytics.presentation import people_tables
from oversight_health.dashboard.charts.drawing import panel, plot
from oversight_health.dashboard.charts.people_charts import month_chart
from oversight_health.dashboard.components.finding_cards import show_causes
from oversight_health.dashboard.components.markup import (
    Html,
    aside,
    banner,
    bullets,
    figures,
    link,
    notice,
    pill,
    section,
    tag,
    write,
)
from oversight_health.dashboard.components.people_panels import fatigue_panel, unnamed_warning, why_nobody
from oversight_health.dashboard.components.tables import drawn, figures_in, show_table
from oversight_health.dashboard.state.view import View


def show(view: View) -> None:
    name = view.filters.get("approver")
    if name is None:
        _choose(view)
        return
    person = next((person for person in view.verdict.approvers if person.approver == name), None)
    findings = [finding for finding in view.verdict.findings if finding.approver == name]
    causes = [Cause(finding, ()) for finding in findings]
    if person is None:
        sentence = f"{name} made no decision in {view.verdict.period.title}. Choose another period, or"
        write(notice("insufficient_data", sentence, link(view.address(approver=None), "another approver.")))
        show_causes(view, causes)
        return
    write(_status(view, person, findings), view.not_narrowed("A person's status and figures are", by=("approver",)))
    if findings:
        write(section("Findings and advice"))
        show_causes(view, causes)
    # A flagged person's reasons are in their finding.
    if person.status not in ("alert", "watch"):
        title = "On rubber-stamping" if findings else "Reasons for this status"
        write(section(title), bullets(person.reasons), aside(f"Rule: {person.rule}"))
    write(section("Over time"))
    with st.grid(2, min_column_width=340):
        _months(view, name)
        fatigue_panel(view, name)
    shares = view.of_period(view.assessment.measures.workload.shares).filter(pl.col("approver") == name)
    show_table(view, people_tables.gate_shares(shares.sort("decisions", descending=True), "gate"), size=10)


def _choose(view: View) -> None:
    people = [person for person in view.verdict.approvers if view.shows(approver=person.approver)]
    if not people:
        write(why_nobody(view))
        return
    write(
        tag("p.muted", "Choose a name for the reasons behind their status."),
        unnamed_warning(view),
        view.not_narrowed("The filters choose who is listed. A person's status and figures are"),
    )
    show_table(view, people_tables.approvers(view.verdict, people), titled=False)


def _status(view: View, person: ApproverVerdict, findings: Sequence[Finding]) -> Html:
    name, period = person.approver, view.verdict.period
    loads = view.of_period(view.assessment.workload.people).filter(approver=name)
    load = loads.row(0, named=True)
    care = figures_in(view, people_tables.approvers(view.verdict, [person]))
    work = figures_in(view, people_tables.workload(view.verdict, loads))
    own = people_tables.care(view.verdict, person)
    others = [
        pill("alert", people_tables.CONTROL_FAILED) if name in people_tables.failed_controls(view.verdict) else None,
        pill("watch", "Heavy workload") if load["overloaded"] else None,
    ]
    # The person's status is about rubber-stamping alone. In green, it would seem to speak for the rest too.
    is_outweighed = own.tone == "clear" and any(others)
    marks = [*others, aside(f"Rubber-stamping: {own.text}.")] if is_outweighed else [drawn(view, own), *others]
    return banner(
        status_from(findings, person.status),
        f"{name}{f' ({team})' if (team := load['team']) else ''}, {view.verdict.title}",
        figures(care),
        figures({heading: figure for heading, figure in work.items() if heading not in care}),
        aside(f"The status is that of {person.judged_on.title}.") if person.judged_on.title != period.title else None,
        aside(people_tables.NOT_PROOF) if person.status in ("alert", "watch") else None,
        above=tag("div.row.spread", tag("span.row", marks), link(view.address(approver=None), "All approvers")),
    )


def _months(view: View, name: str) -> None:
    monthly, theirs = view.visit.dataset.monthly, pl.col("approver") == name
    activity, loads = monthly.measures.people.activity.filter(theirs), monthly.workload.people.filter(theirs)
    months, chosen = view.months, view.verdict.period
    how = "Decisions divided by the days on which they made any, against their capacity."
    with panel("Decisions a day", "Has their load changed?", how):
        plot(month_chart(loads, months, chosen, "per_day", ("capacity", "Capacity")), "Decisions a day by month")
    how = "How long a typical request can have been in front of them. A long time does not prove that they read it."
    with panel("Review time", "Has the time they give each request changed?", how):
        if activity["median_review_seconds"].count():
            plot(month_chart(activity, months, chosen, "median_review_seconds"), "Review time by month")
        else:
            write(notice("info", "None of their decisions could be timed. Record when each is opened (`opened_at`)."))
    how = "Edits, rejections and replies, against how many colleagues would have made at the same gates."
    with panel("Push-backs", "Do they still say no?", how):
        against = ("expected_pushbacks", "Expected from colleagues")
        plot(month_chart(activity, months, chosen, "pushbacks", against), "Push-backs by month")
