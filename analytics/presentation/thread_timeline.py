"""One thread as a timeline of calls, approvals and symptoms."""

from collections.abc import Iterator
from datetime import datetime
from operator import itemgetter
from typing import Any

from oversight_health.analytics.actions.changes import changes_in
from oversight_health.analytics.assessment import Assessment
from oversight_health.analytics.presentation.action_tables import local_time, reached, symptom_in_words
from oversight_health.analytics.presentation.cells import Cell, Column, Mark, Table
from oversight_health.analytics.presentation.words import OUTCOME_WORDS

_RESULT_WORDS = {"ok": "Ran", "error": "Failed", "empty": "Returned nothing", "not_run": "Did not run"}
_ASKING_WORDS = {"approval": "Approval asked for", "help": "The agent asked for help", "detector": "Trouble escalated"}
_ASKED, _ANSWERED, _ACTED, _NOTICED = range(4)

_Event = tuple[tuple[datetime, int], list[Cell]]


def timeline(assessment: Assessment, thread_id: str) -> Table:
    """The whole thread, whichever periods it lies in. It names approvers, so it is for those who may see records."""
    scope, verdicts = assessment.measures.scope, assessment.verdicts.values()
    records = {record["record_id"]: record for record in scope.records.filter(thread_id=thread_id).to_dicts()}
    failed = {
        (action_id, finding.title)
        for verdict in verdicts
        for finding in verdict.actions.findings
        if finding.severity == "alert" and thread_id in finding.thread_ids
        for action_id in finding.action_ids
    }
    events = [event for record in records.values() for event in _asking(record)]
    for action in scope.actions.filter(thread_id=thread_id).to_dicts():
        # A call that never ran is dated by its proposal, and reads better after the answer that stopped it.
        record = records.get(action["record_id"], {})
        at = max(filter(None, [action["at"], record.get("requested_at"), record.get("decided_at")]))
        titles = sorted(title for action_id, title in failed if action_id == action["action_id"])
        events.append(((at, _ACTED), _step(action, titles)))
    found = (one for verdict in verdicts for one in verdict.actions.figures.symptoms if one.thread_id == thread_id)
    for one in {one.action_id: one for one in found}.values():
        events.append(((one.at, _NOTICED), ["Symptom", "", reached(one), symptom_in_words(one)]))
    rows = [[local_time(at, scope.policy.timezone), *cells] for (at, _), cells in sorted(events, key=itemgetter(0))]
    columns = [Column("When", 1.8), Column("What", 2), Column("Tool", 2), Column("Result", 2.2), Column("Details", 4)]
    return Table("Timeline", columns, rows, when_empty="Nothing is known of this thread.")


def _asking(record: dict[str, Any]) -> Iterator[_Event]:
    asked, answered = record["requested_at"] or record["opened_at"], record["decided_at"]
    outcome = OUTCOME_WORDS[record["outcome"]]
    if asked:
        yield (asked, _ASKED), [_ASKING_WORDS[record["channel"]], record["gate"], "" if answered else outcome, ""]
    if answered:
        who = "Automatic" if record["automatic"] else record["approver"]
        yield (
            (answered, _ANSWERED),
            ["Answer", record["gate"], outcome, ": ".join(filter(None, [who, record["comment"]]))],
        )


def _step(action: dict[str, Any], failed_controls: list[str]) -> list[Cell]:
    if action["kind"] == "repeat":
        return ["The user asked", "", "", "The same request is made more than once in this thread."]
    if action["kind"] == "gap":
        return ["Gap", "", Mark("Not shown", "insufficient_data"), "The source lacks some of this thread's actions."]
    changes = changes_in(action) if action["is_changed"] else []
    details = "; ".join(f"{what}: {before} approved, {after} ran" for what, before, after in changes)
    result = Mark("; ".join(failed_controls), "alert") if failed_controls else _RESULT_WORDS[action["result"]]
    return ["Tool call", action["tool"], result, details or action["arguments"] or ""]
