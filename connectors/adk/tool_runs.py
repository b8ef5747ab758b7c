"""Google ADK's function calls and responses as actions. Of a conversation they keep only the calls' arguments."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

import orjson
from sqlalchemy import Connection

from oversight_health.connectors.accounting import Row, Skips, gap, may_run_an_agent, repeats
from oversight_health.connectors.action import result_of
from oversight_health.connectors.adk.session_events import NOT_RUN, Event, Exchange, Function, events_like
from oversight_health.connectors.identity.digests import digest
from oversight_health.connectors.source_settings import ReadSettings, Source

# ADK asks for confirmations, credentials and input through calls of its own.
_OWN = "adk_"
# An `AgentTool` runs its agent in a session that is never stored. Unless it has an `input_schema`, it is known by
# taking this one argument.
_TO_AN_AGENT = {"request"}
# The events that may hide calls, or repeat a request.
_WITHOUT_CALLS = ("%executable%", '%"path":%/%', '%"author":%"user"%')


@dataclass
class _Call:
    id: str
    proposed: Event
    function: Function
    exchange: Exchange | None = None
    results: list[tuple[Event, Function]] = field(default_factory=list)


def tool_runs(
    connection: Connection, exchanges: Sequence[Exchange], source: Source, settings: ReadSettings
) -> list[Row]:
    """The actions of every session. This also sets each exchange's `was_run`."""
    by_event = defaultdict(list)
    for exchange in exchanges:
        by_event[exchange.asked.id].append(exchange)
    unreadable = Skips()
    patterns = ["%function%", *(_WITHOUT_CALLS if settings.read_actions else [])]
    stored = events_like(connection, patterns, settings.limits, unreadable)
    rows: list[Row] = []
    for (session, _), found in groupby(stored, key=lambda event: (event.session_id, event.user_id)):
        events = sorted(found, key=lambda event: event.timestamp)
        for call in _calls(events, by_event):
            rows += _actions(call, source)
        said = (event for event in events if event.author == "user")
        rows += repeats(session, [(digest("adk", it.id, "repeat"), it.timestamp, it.text) for it in said])
        rows += [gap(digest("adk", it.id, "hidden"), session, it.timestamp) for it in events if it.hides_calls]
    if unreadable.counts:
        # An event that cannot be read has no time, so it casts doubt on every day.
        days = {row["at"].date(): row["at"] for row in rows}
        rows += [gap(digest("adk", day.isoformat(), "unreadable"), None, at) for day, at in days.items()]
    return rows


def _calls(events: Sequence[Event], exchanges: dict[str, list[Exchange]]) -> list[_Call]:
    """A session's calls with their responses. A model can use an id again, so the latest call with it gets each."""
    calls: list[_Call] = []
    latest: dict[str | None, _Call] = {}

    def propose(event: Event, function: Function, place: object) -> _Call:
        calls.append(_Call(digest("adk", event.id, place), event, function))
        latest[function.id or function.name] = calls[-1]
        return calls[-1]

    for event in events:
        for place, function in enumerate(event.calls):
            if not (function.name or "").startswith(_OWN):
                propose(event, function, place)
        for exchange in exchanges.get(event.id, ()):
            original = exchange.request.original_function_call
            # A workflow's node asks with no call before it.
            (latest.get(original.id or original.name) or propose(event, original, exchange.id)).exchange = exchange
        for response in event.responses:
            call = latest.get(response.id or response.name)
            if call and response.id not in event.actions.requested_tool_confirmations:
                _add_result(call, event, response)
    return calls


def _add_result(call: _Call, event: Event, response: Function) -> None:
    exchange = call.exchange
    if exchange is None or event.author == "user":
        # A long-running tool reports more than once on one run.
        call.results[-1:] = [(event, response)]
    elif exchange.answered and exchange.answered.timestamp <= event.timestamp:
        exchange.was_run = exchange.was_run or response.response != NOT_RUN
        call.results.append((event, response))


def _actions(call: _Call, source: Source) -> Iterator[Row]:
    """A row for each of a call's runs, or one that says it never ran, and a gap if it may hide other calls."""
    exchange, session, proposed_at = call.exchange, call.proposed.session_id, call.proposed.timestamp
    row: Row = {
        "call_id": call.id,
        "thread_id": session,
        "tool": call.function.name,
        "arguments": call.function.arguments,
    }
    if exchange:
        row |= {"record_id": exchange.record_id, "pause_id": exchange.id, "position": 0}
    is_held = exchange is not None and (exchange.outcome in ("pending", "rejected") or exchange.was_run is False)
    is_agent = (call.function.args or {}).keys() == _TO_AN_AGENT or may_run_an_agent(call.function.name, source)
    # A tool that asks by itself is called again to be told of a refusal, and may have ignored it. A tool with no
    # response is still running, or raised an error.
    may_hide_calls = bool(exchange and exchange.was_run) if is_held else is_agent or not call.results
    if may_hide_calls:
        since = exchange.answered.timestamp if exchange and exchange.answered else proposed_at
        yield gap(digest(call.id, "gap"), session, since)
    if is_held:
        yield row | {"action_id": call.id, "at": proposed_at, "result": "not_run"}
        return
    for number, (event, function) in enumerate(call.results):
        response = function.response or {}
        # ADK wraps whatever is not a dictionary.
        value = response["result"] if response.keys() == {"result"} else response
        text = "" if value is None else value if isinstance(value, str) else orjson.dumps(value).decode()
        failed = bool(response.get("error") or response.get("isError")) or response.get("status") == "error"
        yield row | {
            "action_id": digest(call.id, number) if number else call.id,
            "at": event.timestamp,
            "result": result_of(text, failed=failed),
            "is_blank": not text.strip(),
        }
