"""OpenTelemetry JSON in the layout that Claude Code and Codex export."""

import json
from datetime import timedelta

from tests.support.records import at

START = at("2026-03-02T09:00:00.250")


def nanoseconds(seconds):
    return f"{round((START + timedelta(seconds=seconds)).timestamp() * 1000)}000000"


def attributes(values):
    return [{"key": key, "value": {"stringValue": value}} for key, value in values.items() if value is not None]


def claude(seconds, call, decision="accept", source="user_temporary", event="tool_decision", **more):
    values = {"event.name": event, "session.id": "s1", "user.email": "ana@example.com", "app.entrypoint": "cli"}
    values |= {"tool_name": "Bash", "tool_use_id": call, "decision": decision, "source": source} | more
    body = {"stringValue": f"claude_code.{event}"}
    return {"timeUnixNano": nanoseconds(seconds), "body": body, "attributes": attributes(values)}


def spans(start, end, call, decision="accept", source="user_temporary", **more):
    """A tool's span, and its child for the wait."""
    shared = {"session.id": "s1", "user.email": "ana@example.com"} | more
    times = {"traceId": "t", "startTimeUnixNano": nanoseconds(start), "endTimeUnixNano": nanoseconds(end)}
    tool = {"spanId": f"tool-{start}", "attributes": attributes({"tool_name": "Bash", "tool_use_id": call} | shared)}
    wait = {"spanId": f"wait-{start}", "attributes": attributes({"decision": decision, "source": source} | shared)}
    return [
        times | tool | {"name": "claude_code.tool"},
        times | wait | {"name": "claude_code.tool.blocked_on_user", "parentSpanId": tool["spanId"]},
    ]


def codex(seconds, call, decision="approved", source="User", event="tool_decision", **more):
    values = {"event.name": f"codex.{event}", "conversation.id": "c1", "user.email": "bo@example.com"}
    values |= {"tool_name": "exec_command", "call_id": call, "decision": decision, "source": source} | more
    return {"timeUnixNano": "0", "observedTimeUnixNano": nanoseconds(seconds), "attributes": attributes(values)}


def write_otlp(file, items):
    batches = [
        {"resourceSpans": [{"scopeSpans": [{"spans": [item]}]}]}
        if "spanId" in item
        else {"resourceLogs": [{"scopeLogs": [{"logRecords": [item]}]}]}
        for item in items
    ]
    file.write_text("".join(json.dumps(batch) + "\n" for batch in batches), encoding="utf-8")
    return file
