"""The tool calls in a coding agent's telemetry as actions: those with a logged result, and those that were stopped."""

from collections.abc import Iterator, Mapping, Sequence

from oversight_health.connectors.accounting import Row, gap
from oversight_health.connectors.identity.digests import digest
from oversight_health.connectors.logs.telemetry.calls import Call, Result
from oversight_health.connectors.logs.telemetry.signals import arguments_in, tool_in


def logged_calls(
    calls: Sequence[Call], records: Sequence[Row], covers: Sequence[Row], results: Sequence[Result]
) -> Iterator[Row]:
    """`records` and `covers` have a row for each of `calls`: its record, and what an action says of its approval."""
    decided = {call.record_id: pair for call, *pair in zip(calls, records, covers, strict=True)}
    listed = set()
    for result in results:
        end = result.signal
        id = digest("telemetry", end.session, result.call_id or (end.at, sorted(end.attributes.items())))
        # Logs and traces both tell of a result, and only its id shows a span to be the same one.
        if id in listed or (end.span and not result.call_id) or not end.at:
            continue
        listed.add(id)
        parts = [part for part in (end, result.tool, result.call and result.call.decision) if part]
        # Where a result has no decision, that may be in a file that was not given.
        is_unasked = end.get("decision_source") in ("config", "hook")
        record, cover = decided[result.call.record_id] if result.call else (None, {"approval_unknown": not is_unasked})
        has_failed = (end.get("success") or "").lower() == "false"
        yield cover | {
            "action_id": id,
            "thread_id": end.session,
            "at": end.at,
            "tool": record["gate"] if record else tool_in(parts),
            "arguments": arguments_in(parts),
            "result": "not_run" if record and _was_stopped(record) else "error" if has_failed else "ok",
        }
    for call in sorted(calls, key=lambda call: call.decided_at, reverse=True):
        record, cover = decided[call.record_id]
        id = digest("telemetry", call.session, call.call_id or call.record_id)
        if id in listed:
            continue
        listed.add(id)
        if _was_stopped(record):
            place = {"action_id": id, "thread_id": call.session, "at": call.decided_at}
            yield cover | place | {"tool": record["gate"], "arguments": record["parameters"], "result": "not_run"}
        else:
            yield gap(id, call.session, call.decided_at)


def _was_stopped(record: Mapping[str, object]) -> bool:
    return record["outcome"] in ("rejected", "abandoned", "expired") and not record["executed"]
