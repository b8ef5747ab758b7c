"""One thread in full, and the threads behind a finding."""

from collections.abc import Sequence

from oversight_health.analytics.findings import Finding
from oversight_health.analytics.presentation.action_tables import changed_actions
from oversight_health.analytics.presentation.cells import Cell, Column, Mark, Table, text_of
from oversight_health.analytics.presentation.thread_timeline import changes_of, threads_behind, timeline
from oversight_health.dashboard.components.figure_table import drawn, show_table
from oversight_health.dashboard.components.markup import Html, aside, link, notice, pill, prose, section, tag, write
from oversight_health.dashboard.components.paging import paged
from oversight_health.dashboard.components.thread_links import may_open_threads
from oversight_health.dashboard.state.view import View

_EVENTS_AT_A_TIME = 100


def show_thread(view: View, thread_id: str) -> None:
    if not may_open_threads(view):
        write(notice("info", "A timeline shows who decided what, so it is only for those who may see every record."))
        return
    assessment = view.visit.dataset.monthly
    events = timeline(assessment, thread_id)
    if not events.rows:
        write(notice("insufficient_data", f"{events.when_empty} Check the link, or search for it under Records."))
        return
    write(
        section(f"Thread {thread_id}", f"All of it, in every period. Times are in {view.visit.zone.key}."),
        notice("insufficient_data", events.note) if events.note else None,
    )
    with paged(len(events.rows), thread_id, size=_EVENTS_AT_A_TIME) as rows:
        write(tag("ol.timeline", (_event(view, row) for row in events.rows[rows])))
    if changes := changes_of(assessment, thread_id):
        table = changed_actions(changes)
        show_table(view, table.with_only(table.columns[2:]))


def _event(view: View, row: Sequence[Cell]) -> Html:
    when, what, tool, _, details, record_id = map(text_of, row)
    result = row[3]
    record = view.address("records", record=record_id) if record_id else ""
    line = (
        tag("span.muted.small", when),
        link(record, what),
        tag("strong", tool) if tool else None,
        tag("span", drawn(view, result)) if result else None,
    )
    tone = result.tone if isinstance(result, Mark) else "info" if record_id else "neutral"
    return tag(f"li.{tone}", tag("div.row", line), aside(details) if details else None)


def show_threads_behind(view: View, finding: Finding) -> None:
    title = tag("strong", f"The threads behind “{finding.title}”: {finding.about}.")
    write(tag("div.card", tag("div.row", pill(finding.severity), title), tag("p", prose(finding.message))))
    if not may_open_threads(view):
        note = "Their timelines are withheld, since they show who decided what. Look them up at their source."
        ids = Table("Threads", [Column("Thread")], [[thread] for thread in finding.thread_ids], note, note)
        show_table(view, ids, titled=False)
        return
    show_table(view, threads_behind(view.assessment, finding), titled=False)
    cited = set(finding.action_ids)
    if changes := [change for change in view.verdict.actions.figures.changes if change.action_id in cited]:
        show_table(view, changed_actions(changes))
