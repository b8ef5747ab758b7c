"""The parts of Controls and Workload that are about now, whatever period is chosen."""

import polars as pl

from oversight_health.analytics.causes import Cause
from oversight_health.analytics.controls.coverage import CONTROL_KINDS
from oversight_health.analytics.present import Present
from oversight_health.analytics.presentation import present_tables
from oversight_health.analytics.presentation.words import heading
from oversight_health.analytics.wording import counted, listed
from oversight_health.dashboard.components.figure_table import drawn, show_table
from oversight_health.dashboard.components.markup import Html, aside, link, notice, section, table, tag, write
from oversight_health.dashboard.components.paging import paged
from oversight_health.dashboard.state.view import FILTERS, View

_QUEUE_ROWS = 10


def _present(view: View) -> Present:
    return Present.of(view.visit.dataset.monthly)


def failures_elsewhere(view: View) -> Html | None:
    """Points to the controls that have failed lately, where the chosen period does not show it."""
    present, shown = _present(view), view.verdict.findings
    known = pl.concat([pl.Series(dtype=pl.String), *(it.record_ids for it in shown if it.kind in CONTROL_KINDS)])

    def is_news(cause: Cause) -> bool:
        # Some visitors are given no record ids to compare.
        cited = pl.concat(it.record_ids for it in cause.findings)
        return cited.is_empty() or not cited.is_in(known.implode()).all()

    missed = [
        (cause, when)
        for cause, when in present.alerts
        if cause.lead.kind in CONTROL_KINDS and view.verdict.period.last < present.today and is_news(cause)
    ]
    if not missed:
        return None
    everything = dict.fromkeys(FILTERS)
    links = [(link(view.address(period=when.label, **everything), heading(it.lead)), ". ") for it, when in missed]
    lately = f"{counted(len(missed), 'control has', 'controls have')} failed {present_tables.window_words(present)}:"
    return notice("alert", f"Whatever the period and filters, {lately}", links)


def show_queue(view: View) -> None:
    """A waiting request has no approver yet, so only the gate and source filters can narrow the queue."""
    present, dataset = _present(view), view.visit.dataset
    narrowed = {name: view.filters[name] for name in ("gate", "source") if name in view.filters}
    everything = present.waiting(dataset.moment)
    waiting = everything.filter(pl.lit(True), **narrowed)
    said = present_tables.queue_in_brief(waiting)
    hidden = f" The filters hide {everything.height - waiting.height:,}." if waiting.height < everything.height else ""
    silent = [it.concern.subject or "" for it in dataset.silent]
    doubt = None
    if present.has_ended or silent:
        why = present_tables.records_end(present) if present.has_ended else f"{listed(silent)} has no recent record"
        doubt = notice("insufficient_data", f"{why}. If that is an old export, the real queue has moved on since.")
    write(section("Waiting now", f"{said}{' in these records' if doubt else ''}.{hidden}"), doubt)
    if waiting.is_empty():
        return
    window, opens = present.verdict.label, view.visit.audience.sees_everything
    with paged(waiting.height, "queue", *narrowed.values(), size=_QUEUE_ROWS) as rows:
        shown = present_tables.queue(present, waiting[rows])
        lines = []
        for (gate, note, age, asked, late), record in zip(shown.rows, waiting["record_id"][rows], strict=True):
            only = dict.fromkeys(FILTERS) | {"period": window, "show": "waiting", "record": record}
            address = view.address("records", **only) if opens else ""
            named = (drawn(view, gate), aside(drawn(view, note)) if note else None)
            lines.append((named, drawn(view, age), link(address, drawn(view, asked)), drawn(view, late)))
        write(
            table([column.heading for column in shown.columns if column.width], lines, numbers=(1,)),
            view.not_narrowed("Nobody has answered these yet, so they are", by=("gate", "source")),
        )


def show_heavy_now(view: View) -> None:
    present = _present(view)
    if present.has_ended:
        write(aside(f"{present_tables.records_end(present)}, so who is over capacity now is not known."))
        return
    now = View(view.visit, view.page, present.assessment, present.verdict, view.query)
    if now.of_period(present.assessment.workload.people).is_empty():
        write(aside("No recent decision here names its approver, so who is over capacity now is not known."))
        return
    heavy = now.narrowed(present.heavy)
    said = present_tables.heavy_in_brief(heavy)
    hidden = present.heavy.height - heavy.height
    write(
        tag(
            f"div.verdict.{'watch' if heavy['is_over'].any() else 'neutral'}",
            tag("p.headline", said.replace("Nobody", "Nobody shown") if hidden else said),
            aside(f"The filters hide {hidden:,} with a heavy workload.") if hidden else None,
            aside(link(view.address(period=present.verdict.label), "See those days in full, and who could help."))
            if heavy.height and view.verdict.label != present.verdict.label
            else None,
        )
    )
    if heavy.height:
        show_table(view, present_tables.heavy_now(present, heavy), titled=False, size=5)
