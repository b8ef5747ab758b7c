"""The notices and charts about people that several pages show."""

from collections.abc import Iterator

import polars as pl

from oversight_health.dashboard.charts.drawing import panel, plot
from oversight_health.dashboard.charts.people_charts import fatigue_chart
from oversight_health.dashboard.components.filter_bar import choice
from oversight_health.dashboard.components.markup import Html, link, notice, write
from oversight_health.dashboard.state.view import View

_AXES = {"position": "Place in one sitting", "day_load": "Decisions that day"}


def why_nobody(view: View) -> Html:
    """Why there is no person to show, and what to do."""
    if view.visit.audience.teams and not view.verdict.approvers:
        sentence = (
            "Nobody is shown for your team in this period. That takes people whom the roster puts in the team for all "
            "their decisions in it. Try another month, or ask a reviewer to check the team's name in the settings."
        )
        return notice("insufficient_data", sentence)
    if view.verdict.approvers or not view.verdict.queue.decisions:
        return notice("insufficient_data", "Nobody made a decision here. Choose another period, or clear the filters.")
    return notice(
        "insufficient_data",
        "No decision says who made it, so there is nothing to show about people. Record an `approver` with each "
        "decision. If a source has it under another name,",
        link(view.address("sources"), "choose that column on the Sources page."),
    )


def unnamed_warning(view: View) -> Iterator[Html]:
    """A warning when some answers name nobody, since each person may then have done more than is shown."""
    fields = view.of_period(view.assessment.measures.readiness.gates)
    gaps = fields.filter("gap", pl.col("gate").is_null(), pl.col("field") == "approver")
    for recorded, applies in gaps.select("recorded", "applies").rows():
        sentence = (
            f"Only {recorded:,} of {applies:,} answers say who gave them, so people may have done more than this."
        )
        yield notice("watch", sentence, link(view.address("controls"), "Controls says how to record it."))


def fatigue_panel(view: View, approver: str | None) -> None:
    how = (
        "Decisions are grouped by their place in a sitting (a run with no break of ten minutes), or by how many the "
        "person made that day. The upright lines show the likely range, which is wide where decisions are few."
    )
    whom = "your team together" if view.visit.audience.teams else "everyone together"
    with panel("Fatigue", f"Does care fade as the work piles up, for {approver or whom}?", how):
        axis = choice("fatigue", "Group decisions by", _AXES, buttons=True)
        bands = view.of_period(view.assessment.measures.workload.fatigue)
        bands = bands.filter(pl.col("approver").eq_missing(approver), pl.col("axis") == axis)
        if bands.is_empty():
            write(notice("info", "This takes decision times to the second. Export `decided_at` with its seconds."))
        else:
            plot(fatigue_chart(bands, _AXES[axis]), "Speed and push-back as work piles up")
        write(view.not_narrowed("This curve is", by=("approver",)))
