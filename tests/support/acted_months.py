"""Three months of simulated approvals and the calls around them, with one of each finding on actions."""

from datetime import UTC, datetime

import polars as pl

from oversight_health.connectors.action import ACTION_SCHEMA, complete_actions
from oversight_health.connectors.gathering import Attempt
from oversight_health.connectors.identity.digests import digest
from oversight_health.connectors.reading import Reading, SourceAccount
from oversight_health.connectors.source_settings import Source
from oversight_health.snapshot import Gathered
from tests.support.history import workspace_in
from tests.support.records import at, records_of

GATES = {name: {"reversibility": "irreversible"} for name in ("refund", "wire")}
PEOPLE = ("Ana", "Ben", "Chloé", "Dev", "Eli", "Fay")


def call(day, thread, tool="search", second=0, **more):
    row = {"thread_id": thread, "tool": tool, "at": at(f"2026-{day}T10:00", second), "result": "ok", "step": second}
    return row | {"action_id": digest(thread, day, second), "arguments": f'{{"about":"words of {thread}"}}'} | more


def acted_months(folder, *extra, approvers=PEOPLE, **settings):
    """A workspace and its snapshot. March has two ungated wires, a changed refund, a new tool and a stuck thread."""
    records, calls = [], list(extra)
    for month in ("02", "03", "04"):
        for number in range(24):
            day, thread = f"{month}-{number + 2:02d}", f"case-{month}-{number}"
            times = {"requested_at": at(f"2026-{day}T09:00"), "decided_at": at(f"2026-{day}T09:30")}
            asked = {"record_id": thread, "thread_id": thread, "gate": "refund", "origin": "checkpoints"}
            records.append(asked | times | {"approver": approvers[number % len(approvers)], "source": "agent"})
            covered = {"record_id": thread, "is_changed": thread == "case-03-5"}
            if covered["is_changed"]:
                covered |= {"approved_tool": "refund", "approved_arguments": '{"about":"less"}'}
            calls += [call(day, thread), call(day, thread, "refund", 1, **covered), call(day, f"chat-{month}-{number}")]
    calls += [call(day, f"unasked-{day}", "wire") for day in ("02-10", "03-10", "03-11", "04-10")]
    calls += [call("03-12", "stuck-marta", "translate", second, result="error") for second in range(3)]
    actions = complete_actions(pl.from_dicts(calls, ACTION_SCHEMA).with_columns(source=pl.lit("agent")))
    reading = Reading(records_of(records), SourceAccount("agent", "checkpoints", 72, 72), actions=actions)
    workspace = workspace_in(folder, gates=GATES, **settings)
    return workspace, workspace.snapshot(Gathered((Attempt(Source(location="agent"), datetime.now(UTC), reading),)))
