"""What did the agent do, whether or not it asked, and did trouble reach anybody? Also one thread in full."""

from collections.abc import Sequence
from dataclasses import replace

from oversight_health.analytics.actions.action_findings import ACTION_KINDS
from oversight_health.analytics.actions.reliability import Reliability
from oversight_health.analytics.causes import Cause
from oversight_health.analytics.controls.action_checks import ACTION_CONTROL_KINDS
from oversight_health.analytics.findings import Finding
from oversight_health.analytics.presentation import action_tables
from oversight_health.analytics.presentation.action_tables import changed_actions
from oversight_health.analytics.presentation.cells import Cell, Column, Mark, Table, text_of
from oversight_health.analytics.presentation.thread_timeline import changes_of, threads_behind, timeline
from oversight_health.dashboard.charts.action_charts import approved_by_month, clean_runs_by_length
from oversight_health.dashboard.charts.drawing import panel, plot
from oversight_health.dashboard.components.finding_cards import show_causes
from oversight_health.dashboard.components.markup import (
    Html,
    aside,
    banner,
    link,
    notice,
    pill,
    prose,
    section,
    tag,
    write,
)
from oversight_health.dashboard.components.tables import drawn, paged, show_table
from oversight_health.dashboard.components.tool_sorting import show_sorting
from oversight_health.dashboard.state.view import View

_OVER_TIME = "Irreversible actions by month"
_HOW_OVER_TIME = (
    f"Each run of a tool marked `irreversible` that did not fail. {action_tables.ONLY_A_PERSON} "
    "A question mark is a month in which no action can be seen."
)
_BY_LENGTH = "Chance of a clean run"
_HOW_BY_LENGTH = (
    "A step needed correcting if it failed, a person edited or refused it, or a later spot check objected to it. "
    "A run is one thread's steps in the period, and is clean if none did. The line multiplies each step's chance of "
    "being right. The band and the bars are likely ranges."
)
_EVENTS_AT_A_TIME = 100


def show(view: View) -> None:
    finding = view.finding
    if finding or "thread" in view.query:
        write(tag("p", link(view.address(thread=None, finding=None), "← All tools")))
    elif "finding" in view.query:
        write(notice("info", f"The finding in that link is not in {view.verdict.period.title}."))
    if "thread" in view.query:
        _thread(view, view.query["thread"])
    elif finding:
        _threads_behind(view, finding)
    else:
        _summary(view)


def _summary(view: View) -> None:
    acted = view.verdict.actions
    status = tag("div.row", pill(acted.status), tag("span.muted", view.verdict.period.title))
    notes = (tag("p", prose(note)) for note in acted.notes)
    write(banner(acted.status, acted.headline, notes, above=status if acted.is_shown else None))
    show_causes(view, _causes(view))
    if acted.figures.changes:
        show_table(view, action_tables.changed_actions(acted.figures.changes), size=10)
    if any(month.actions.irreversible for month in view.months):
        with panel(_OVER_TIME, "Did a person approve what cannot be undone?", _HOW_OVER_TIME):
            plot(approved_by_month(view.months, view.verdict.period), _OVER_TIME)
    if acted.calls:
        show_table(view, replace(action_tables.tools(acted.figures.tools), title="Every tool"))
    show_sorting(view.visit)
    if acted.calls or acted.figures.symptoms:
        _trouble(view)
    if acted.figures.reliability and acted.figures.reliability.steps:
        _reliability(view, acted.figures.reliability)


def _causes(view: View) -> list[Cause]:
    kinds = {*ACTION_CONTROL_KINDS, *ACTION_KINDS, *(finding.kind for finding in view.verdict.actions.findings)}
    return [cause for cause in view.verdict.causes if cause.lead.kind in kinds]


def _trouble(view: View) -> None:
    found, policy = view.verdict.actions.figures.symptoms, view.assessment.policy
    write(
        section(
            "Trouble, and whether it reached a person",
            f"Trouble means {action_tables.limits_in_words(policy.symptoms)}.",
        )
    )
    show_table(view, action_tables.symptoms_in_brief(found), titled=False)
    if found and not policy.help_tools:
        write(aside(prose("If the agent hands over to a person with a tool, list it under `help_tools`.")))
    if found and view.visit.audience.sees_everything:
        show_table(view, action_tables.symptoms(found, policy.timezone), titled=False, size=10)


def _reliability(view: View, found: Reliability) -> None:
    write(section("Reliability by length"), tag("p", " ".join(action_tables.reliability_in_words(found))))
    if found.rate is not None:
        with panel(_BY_LENGTH, "How often does a run of this many steps need no correction?", _HOW_BY_LENGTH):
            plot(clean_runs_by_length(found), _BY_LENGTH)
    show_table(view, action_tables.clean_runs(found), titled=False)


def _thread(view: View, thread_id: str) -> None:
    if not view.visit.audience.sees_everything:
        write(notice("info", "A timeline shows who decided what, so it is only for those who may see every record."))
        return
    assessment = view.visit.dataset.monthly
    events = timeline(assessment, thread_id)
    if not events.rows:
        write(notice("insufficient_data", f"{events.when_empty} Check the link, or search for it under Records."))
        return
    write(
        section(f"Thread {thread_id}", f"The whole thread, whatever the period. Times are in {view.visit.zone.key}."),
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
    return tag(f"li.{tone}", tag("div.row", line), aside(details))


def _threads_behind(view: View, finding: Finding) -> None:
    title = tag("strong", f"The threads behind “{finding.title}”: {finding.about}.")
    write(tag("div.card", tag("div.row", pill(finding.severity), title), tag("p", prose(finding.message))))
    if not view.visit.audience.sees_everything:
        note = "Their timelines are withheld, since they show who decided what. Look them up at their source."
        ids = Table("Threads", [Column("Thread")], [[thread] for thread in finding.thread_ids], note, note)
        show_table(view, ids, titled=False)
        return
    show_table(view, threads_behind(view.assessment, finding), titled=False)
    cited = set(finding.action_ids)
    if changes := [change for change in view.verdict.actions.figures.changes if change.action_id in cited]:
        show_table(view, changed_actions(changes))
