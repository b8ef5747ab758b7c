"""The tables and charts of people that several pages show."""

from collections.abc import Iterator
from typing import Any, Literal

import polars as pl

from oversight_health.analytics.wording import duration, percent
from oversight_health.dashboard.charts.drawing import panel, plot
from oversight_health.dashboard.charts.people_charts import fatigue_chart, funnel_chart
from oversight_health.dashboard.components.filter_bar import choice
from oversight_health.dashboard.components.markup import Content, Html, link, notice, pill, table, tag, write
from oversight_health.dashboard.components.paging import paged
from oversight_health.dashboard.state.view import View

_AXES = {"position": "Place in one sitting", "day_load": "Decisions that day"}


def nobody(view: View) -> Html:
    """Why there is no person to show, and what to do."""
    if view.verdict.approvers or not view.verdict.queue.decisions:
        return notice("insufficient_data", "Nobody made a decision here. Choose another period, or clear the filters.")
    return notice(
        "insufficient_data",
        "No decision says who made it, so there is nothing to show about people. Record an `approver` with each "
        "decision. If a source has it under another name,",
        link(view.address("sources"), "choose that column on the Sources page."),
    )


def unnamed(view: View) -> Iterator[Html]:
    """A warning when some answers name nobody, since each person may then have done more than is shown."""
    fields = view.of_period(view.assessment.measures.readiness.gates)
    gaps = fields.filter("gap", pl.col("gate").is_null(), pl.col("field") == "approver")
    for recorded, applies in gaps.select("recorded", "applies").rows():
        sentence = (
            f"Only {recorded:,} of {applies:,} answers say who gave them, so people may have done more than this."
        )
        yield notice("watch", sentence, link(view.address("controls"), "Controls says how to record it."))


def people_table(view: View, people: pl.DataFrame) -> None:
    """`people` are rows of the workload judgement's `people`."""
    verdicts = {person.approver: person for person in view.verdict.approvers}

    def line(row: dict[str, Any]) -> tuple[Content, ...]:
        name, person = row["approver"], verdicts[row["approver"]]
        return (
            (
                link(view.address("approver", approver=name), tag("strong", name)),
                tag("span.muted.small", f" {row['team']}") if row["team"] else None,
            ),
            pill(person.status),
            pill("watch", "Heavy") if row["overloaded"] else None,
            link(view.records_address(approver=name, show="decisions"), f"{person.decisions:,}"),
            f"{row['per_day']:.1f} / {row['capacity']:g}",
            percent(person.approval_rate),
            duration(person.median_review_seconds),
        )

    headings = ("Approver", "Rubber-stamping", "Workload", "Decisions", "A day / capacity", "Approved", "Review time")
    with paged(people.height, "people", view.address()) as rows:
        write(table(headings, map(line, people[rows].iter_rows(named=True)), numbers=range(3, 7)))


def shares_table(view: View, shares: pl.DataFrame, by: Literal["gate", "approver"]) -> None:
    """One person's gates, or one gate's people, from the workload measures' `shares`."""

    def line(row: dict[str, Any]) -> tuple[Content, ...]:
        gate, name = row["gate"], row["approver"]
        page = (
            view.address("gates", gate=gate, approver=None) if by == "gate" else view.address("approver", approver=name)
        )
        return (
            link(page, row[by]),
            link(view.records_address(gate=gate, approver=name, show="decisions"), f"{row['decisions']:,}"),
            percent(row["share"]),
            f"{row['fast']:,} of {row['timed']:,} timed" if row["timed"] else "not timed",
        )

    headings = (by.capitalize(), "Decisions", "Share of the gate", "Too fast to read")
    with paged(shares.height, "shares", view.address(review=None), size=10) as rows:
        write(table(headings, map(line, shares[rows].iter_rows(named=True)), numbers=(1, 2, 3)))


def funnel_panel(view: View) -> None:
    how = (
        "Each point is a person: how often they edited, rejected or replied, against how often colleagues did on the "
        "same gates (100% is the same). With few requests, chance alone moves a point a long way, so the bands are "
        "wide on the left. They hold 95% and 99.8% of careful people. A low point alone never flags anyone."
    )
    measures = view.assessment.measures.people
    points = view.narrowed(measures.funnel)
    with panel("Push-back against colleagues", "Who pushes back less than chance can explain?", how):
        if points.is_empty():
            write(notice("info", "This takes colleagues who decide on the same gates. Try a longer period."))
        else:
            statuses = {person.approver: person.status for person in view.verdict.approvers}
            plot(funnel_chart(points, view.of_period(measures.funnel_limits), statuses), "Push-back against colleagues")


def fatigue_panel(view: View, approver: str | None) -> None:
    how = (
        "Decisions are grouped by their place in a sitting (a run with no break of ten minutes), or by how many the "
        "person made that day. The whiskers show the likely range, which is wide where decisions are few."
    )
    with panel("Fatigue", f"Does care fade as the work piles up, for {approver or 'everyone together'}?", how):
        axis = choice("fatigue", "Group decisions by", _AXES, buttons=True)
        bands = view.of_period(view.assessment.measures.workload.fatigue)
        bands = bands.filter(pl.col("approver").eq_missing(approver), pl.col("axis") == axis)
        if bands.is_empty():
            write(notice("info", "This takes decision times to the second. Export `decided_at` with its seconds."))
        else:
            plot(fatigue_chart(bands, _AXES[axis]), "Haste and push-back as work piles up")
        if note := view.not_narrowed("This curve is", by=("approver",)):
            write(note)
