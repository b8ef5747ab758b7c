"""Did refusals hold and the right people sign, what is waiting, and is the evidence being recorded?"""

from dataclasses import replace

import polars as pl

from oversight_health.analytics.controls.coverage import CONTROL_KINDS
from oversight_health.analytics.presentation import control_tables
from oversight_health.analytics.presentation.cells import Table
from oversight_health.dashboard.components.figure_table import show_table
from oversight_health.dashboard.components.finding_cards import show_causes
from oversight_health.dashboard.components.markup import section, write
from oversight_health.dashboard.state.view import View


def show(view: View) -> None:
    causes = [cause for cause in view.causes if cause.lead.kind in CONTROL_KINDS]
    none = "None was found under these filters. " if view.filters else "None was found. "
    write(
        section("Failures", "" if causes else none, "The checks below say what the records could and could not show.")
    )
    show_causes(view, causes)

    controls = view.assessment.measures.controls
    ages = view.of_period(controls.queue_by_age)
    _show(view, control_tables.control_checks(view.of_period(controls.checks)))
    _show(view, control_tables.pending(view.narrowed(controls.queue), ages, view.verdict.is_complete), "gate")
    _show(view, control_tables.channels(view.of_period(controls.channels)))
    _readiness(view)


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
