"""Did refusals hold and the right people sign, what is waiting, and is the evidence being recorded?"""

from dataclasses import replace

import polars as pl

from oversight_health.analytics.controls.coverage import CONTROL_KINDS
from oversight_health.analytics.presentation import control_tables
from oversight_health.analytics.presentation.cells import Table
from oversight_health.analytics.wording import counted
from oversight_health.dashboard.components.figure_table import show_table
from oversight_health.dashboard.components.finding_cards import show_causes
from oversight_health.dashboard.components.markup import aside, link, section, write
from oversight_health.dashboard.components.present_panels import failures_elsewhere, show_queue
from oversight_health.dashboard.state.view import View


def show(view: View) -> None:
    causes = [cause for cause in view.causes if cause.lead.kind in CONTROL_KINDS]
    hidden = view.hidden([finding for finding in view.verdict.findings if finding.kind in CONTROL_KINDS])
    none = "" if causes or hidden else "None was found. "
    checks = "The checks below say what the records could and could not show."
    title = view.verdict.title
    write(failures_elsewhere(view), section(f"Failures, {title}", none, hidden and (hidden, " "), checks))
    show_causes(view, causes)
    show_queue(view)

    controls = view.assessment.measures.controls
    checked = control_tables.control_checks(view.of_period(controls.checks))
    _show(view, replace(checked, title=f"{checked.title}, {title}"))
    if view.verdict.is_complete:
        _queue_then(view)
    _show(view, control_tables.channels(view.of_period(controls.channels)))
    _readiness(view)


def _queue_then(view: View) -> None:
    """Only a line, so that it is not taken for the queue."""
    narrowed = {name: view.filters[name] for name in ("gate", "source") if name in view.filters}
    if then := view.of_period(view.assessment.measures.controls.pending).filter(pl.lit(True), **narrowed).height:
        address = view.address("records", show="waiting", team=None, approver=None)
        were = link(address, counted(then, "request was", "requests were"))
        write(aside(f"When {view.verdict.period.title} ended, ", were, " waiting. Those still waiting are above."))


def _show(view: View, table: Table, *narrowed_by: str) -> None:
    show_table(view, table)
    if note := view.not_narrowed("These figures are", by=narrowed_by):
        write(note)


def _readiness(view: View) -> None:
    readiness, source = view.assessment.measures.readiness, view.filters.get("source")
    if source and not view.gate:
        scope, by = f"in {source}", "source"
        fields = view.of_period(readiness.sources).filter(source=source)
    else:
        scope, by = f"at {view.gate}" if view.gate else "across all gates", "gate"
        fields = view.of_period(readiness.gates).filter(pl.col("gate").eq_missing(view.gate))
    _show(view, replace(control_tables.readiness(fields), note=f"What an auditor will ask for, {scope}."), by)
