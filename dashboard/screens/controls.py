"""Did refusals hold and the right people sign, what is waiting, and is the evidence being recorded?"""

from dataclasses import replace

import polars as pl

from oversight_health.analytics.audiences.narrowing import WHERE
from oversight_health.analytics.causes import Cause
from oversight_health.analytics.controls.coverage import CONTROL_KINDS
from oversight_health.analytics.presentation import control_tables, present_tables
from oversight_health.analytics.presentation.cells import Table
from oversight_health.analytics.presentation.words import heading
from oversight_health.analytics.wording import counted, listed
from oversight_health.dashboard.components.finding_cards import show_causes
from oversight_health.dashboard.components.markup import Html, aside, link, notice, section, table, write
from oversight_health.dashboard.components.tables import drawn, paged, show_table
from oversight_health.dashboard.state.view import NO_FILTERS, View

_QUEUE_ROWS = 10


def show(view: View) -> None:
    causes = [cause for cause in view.causes if cause.lead.kind in CONTROL_KINDS]
    hidden = view.hidden([finding for finding in view.verdict.findings if finding.kind in CONTROL_KINDS])
    none = "" if causes or hidden else "None was found. "
    checks = "The checks below say what the records could and could not show."
    title = view.verdict.title
    write(_failures_elsewhere(view), section(f"Failures, {title}", none, hidden and (hidden, " "), checks))
    show_causes(view, causes)
    _queue_now(view)
    if view.verdict.is_complete:
        _queue_then(view)

    controls = view.assessment.measures.controls
    checked = control_tables.control_checks(view.of_period(controls.checks))
    _show(view, replace(checked, title=f"{checked.title}, {title}"))
    _show(view, control_tables.channels(view.of_period(controls.channels)))
    _readiness(view)


def _queue_then(view: View) -> None:
    """The queue at the period's end gets only a line, so that it is not mistaken for today's."""
    if then := view.of_period(view.assessment.measures.controls.pending).filter(view.narrowing.where).height:
        address = view.address("records", show="waiting", team=None, approver=None)
        were = link(address, counted(then, "request was", "requests were"))
        write(aside(f"When {view.verdict.period.title} ended, ", were, " waiting."))


def _show(view: View, table: Table, *narrowed_by: str) -> None:
    show_table(view, table)
    write(view.not_narrowed("These figures are", by=narrowed_by))


def _readiness(view: View) -> None:
    readiness, source = view.assessment.measures.readiness, view.filters.get("source")
    if source and not view.gate:
        scope, by = f"in {source}", "source"
        fields = view.of_period(readiness.sources).filter(source=source)
    else:
        scope, by = f"at {view.gate}" if view.gate else "across all gates", "gate"
        fields = view.of_period(readiness.gates).filter(pl.col("gate").eq_missing(view.gate))
    _show(view, replace(control_tables.readiness(fields), note=f"What an auditor will ask for, {scope}."), by)


def _failures_elsewhere(view: View) -> Html | None:
    """Points to the controls that have failed lately, where the chosen period does not show it."""
    present, shown = view.visit.dataset.present, view.verdict.findings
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
    links = [(link(view.address(period=when.label, **NO_FILTERS), heading(it.lead)), ". ") for it, when in missed]
    lately = f"{counted(len(missed), 'control has', 'controls have')} failed {present_tables.window_words(present)}:"
    return notice("alert", f"Whatever the period and filters, {lately}", links)


def _queue_now(view: View) -> None:
    """A waiting request has no approver yet, so only the gate and source filters can narrow the queue."""
    dataset = view.visit.dataset
    present = dataset.present
    everything = present.waiting(dataset.moment)
    waiting = everything.filter(view.narrowing.where)
    said = present_tables.queue_in_brief(waiting)
    hidden = f" The filters hide {everything.height - waiting.height:,}." if waiting.height < everything.height else ""
    silent, doubt = dataset.silent, None
    if present.has_ended or silent:
        why = present_tables.records_end(present) if present.has_ended else f"{listed(silent)} has no recent record"
        doubt = notice("insufficient_data", f"{why}. If that is an old export, the real queue has moved on since.")
    write(section("Waiting now", f"{said}{' in these records' if doubt else ''}.{hidden}"), doubt)
    if waiting.is_empty():
        return
    window, opens = present.verdict.label, view.visit.audience.sees_everything
    with paged(waiting.height, "queue", *view.filters.values(), size=_QUEUE_ROWS) as rows:
        shown = present_tables.queue(present, waiting[rows])
        lines = []
        for (gate, note, age, asked, late), record in zip(shown.rows, waiting["record_id"][rows], strict=True):
            only = NO_FILTERS | {"period": window, "show": "waiting", "record": record}
            address = view.address("records", **only) if opens else ""
            named = (drawn(view, gate), aside(drawn(view, note)))
            lines.append((named, drawn(view, age), link(address, drawn(view, asked)), drawn(view, late)))
        write(
            table([column.heading for column in shown.columns if column.width], lines, numbers=(1,)),
            view.not_narrowed("Nobody has answered these yet, so they are", by=WHERE),
        )
