"""One thread as a timeline of calls, approvals and symptoms."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from operator import itemgetter
from typing import Any

import polars as pl

from oversight_health.analytics.actions.action_measures import Changed
from oversight_health.analytics.assessment import Assessment
from oversight_health.analytics.controls.coverage import CONTROL_KINDS
from oversight_health.analytics.findings import Finding
from oversight_health.analytics.presentation.action_tables import local_time, reached, symptom_in_words
from oversight_health.analytics.presentation.cells import Cell, Column, Mark, Table, ThreadId, count, numeric
from oversight_health.analytics.presentation.words import OUTCOME_WORDS

_RESULT_WORDS: dict[str, Cell] = {
    "ok": "Ran",
    "error": Mark("Failed", "watch"),
    "empty": "Returned nothing",
    "not_run": "Did not run",
}
_LONGEST_TEXT = 600
_ASKING_WORDS = {"approval": "Approval asked for", "help": "The agent asked for help", "detector": "Trouble escalated"}
_ASKED, _ANSWERED, _ACTED, _NOTICED = range(4)

_Event = tuple[tuple[datetime, int, int], list[Cell]]


def timeline(assessment: Assessment, thread_id: str) -> Table:
    """The whole thread, whichever periods it lies in. It names approvers, so it is for those who may see everything."""
    scope, verdicts = assessment.measures.scope, assessment.verdicts.values()
    records = {record["record_id"]: record for record in assessment.records.filter(thread_id=thread_id).to_dicts()}
    actions = scope.actions.filter(thread_id=thread_id).to_dicts()
    failed = _failed_controls(assessment, actions)
    # Times can tie, so a request takes the place of its call, and a symptom that of its last step.
    places = {it[key]: place for place, it in reversed([*enumerate(actions)]) for key in ("action_id", "record_id")}
    events = [event for key, record in records.items() for event in _asking(record, places.get(key, len(actions)))]
    for place, action in enumerate(actions):
        # A call that never ran is dated by its proposal, and reads better after the answer that stopped it.
        record = records.get(action["record_id"], {})
        at = max(filter(None, [action["at"], record.get("requested_at"), record.get("decided_at")]))
        events.append(((at, place, _ACTED), [*_step(action, sorted(failed[action["action_id"]])), ""]))
    found = (one for verdict in verdicts for one in verdict.actions.figures.symptoms if one.thread_id == thread_id)
    for one in {one.action_id: one for one in found}.values():
        when = one.at, places[one.action_id], _NOTICED
        events.append((when, ["Symptom", "", reached(one), symptom_in_words(one), ""]))
    rows = [[local_time(at, scope.policy.timezone), *cells] for (at, *_), cells in sorted(events, key=itemgetter(0))]
    columns = [Column("When", 1.8), Column("What", 2), Column("Tool", 2), Column("Result", 2.2), Column("Details", 4)]
    note = "" if actions else "No tool call can be seen in this thread, so the agent may have done more than is listed."
    return Table("Timeline", [*columns, Column("Record id", 0)], rows, note, "These sources have no such thread.")


def changes_of(assessment: Assessment, thread_id: str) -> list[Changed]:
    changes = (change for month in assessment.months for change in month.actions.figures.changes)
    return [change for change in changes if change.thread_id == thread_id]


def threads_behind(assessment: Assessment, finding: Finding) -> Table:
    """The threads that a finding on actions cites, in order of time."""
    cited = assessment.measures.scope.actions.filter(pl.col("action_id").is_in(finding.action_ids))
    threads = cited.group_by("thread_id", maintain_order=True).agg(pl.first("at"), pl.len())
    rows: list[list[Cell]] = [
        [ThreadId(thread), local_time(at, assessment.policy.timezone), count(cases)]
        for thread, at, cases in threads.rows()
    ]
    return Table("Threads", [Column("Thread", 2), Column("When", 1.8), *numeric("Times")], rows)


def _failed_controls(assessment: Assessment, actions: list[dict[str, Any]]) -> dict[str, set[str]]:
    """The titles of the failed controls that cite each action, or the request behind one that ran."""
    titles = defaultdict[str, set[str]](set)
    ran = [action for action in actions if action["record_id"] and action["result"] != "not_run"]
    for finding in (finding for month in assessment.months for finding in month.findings):
        if finding.severity == "alert" and finding.kind in CONTROL_KINDS:
            cited = finding.action_ids or [it["action_id"] for it in ran if it["record_id"] in finding.record_ids]
            for action_id in cited:
                titles[action_id].add(finding.title)
    return titles


def _asking(record: dict[str, Any], place: int) -> Iterator[_Event]:
    asked, answered = record["requested_at"] or record["opened_at"], record["decided_at"]
    gate, outcome, record_id = record["gate"], OUTCOME_WORDS[record["outcome"]], record["record_id"]
    if asked:
        what = "Planted request" if record["planted"] else _ASKING_WORDS[record["channel"]]
        yield (asked, place, _ASKED), [what, gate, "" if answered else outcome, _cut(record["parameters"]), record_id]
    if answered:
        who = "Automatic" if record["automatic"] else record["approver"]
        said = ": ".join(filter(None, [who, _cut(record["comment"])]))
        yield (answered, place, _ANSWERED), ["Answer", gate, outcome, said, record_id]


def _cut(text: str | None) -> str:
    return f"{text[:_LONGEST_TEXT]}…" if text and len(text) > _LONGEST_TEXT else text or ""


def _step(action: dict[str, Any], failed_controls: list[str]) -> list[Cell]:
    if action["kind"] == "repeat":
        return ["The user asked", "", "", "The same request is made more than once in this thread."]
    if action["kind"] == "gap":
        return ["Gap", "", Mark("Not shown", "insufficient_data"), "The source lacks some of this thread's actions."]
    result = _RESULT_WORDS[action["result"]]
    if failed_controls:
        result = Mark("; ".join(failed_controls), "alert")
    arguments = action["arguments"]
    return ["Tool call", action["tool"], result, "" if arguments == "{}" else _cut(arguments)]
