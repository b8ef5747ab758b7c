"""Google ADK's function calls and responses as actions. Of a conversation they keep only the calls' arguments."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

import orjson
from sqlalchemy import Connection

from oversight_health.connectors.accounting import Row, gap
from oversight_health.connectors.action import result_of
from oversight_health.connectors.adk.exchanges import Exchange
from oversight_health.connectors.adk.function_calls import NOT_RUN, Event, Function, events_like
from oversight_health.connectors.identity.digests import digest
from oversight_health.connectors.identity.repeated_requests import request_key
from oversight_health.connectors.logs.skips import Skips
from oversight_health.connectors.source_settings import ReadSettings

# ADK asks for confirmations, credentials and input through calls of its own.
_OWN = "adk_"
# An `AgentTool` takes this one argument, and runs its agent in a session that is never stored.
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


def tool_runs(connection: Connection, exchanges: Sequence[Exchange], settings: ReadSettings) -> list[Row]:
    """It also sets each exchange's `was_run`."""
    by_event = defaultdict(list)
    for exchange in exchanges:
        by_event[exchange.asked.id].append(exchange)
    unreadable = Skips()
    patterns = ["%function%", *(_WITHOUT_CALLS if settings.read_actions else [])]
    stored = events_like(connection, patterns, settings.limits, unreadable)
    rows: list[Row] = []
    for (session, _), found in groupby(stored, key=lambda event: (event.session_id, event.user_id)):
        events = sorted(found, key=lambda event: event.timestamp)
        rows += [*(row for call in _calls(events, by_event) for row in _actions(call)), *_repeats(events)]
        rows += [gap(digest("adk", it.id, "hidden"), session, it.timestamp) for it in events if it.hides_calls]
    if unreadable.counts:
        # An event that cannot be read has no time, so it casts doubt on every day.
        days = {row["at"].date(): row["at"] for row in rows}
        rows += [gap(digest("adk", day.isoformat(), "unreadable"), None, at) for day, at in days.items()]
    return rows


def _calls(events: Sequence[Event], exchanges: dict[str, list[Exchange]]) -> list[_Call]:
    """A model can use an id again, so a response belongs to the latest call that has it."""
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


def _actions(call: _Call) -> Iterator[Row]:
    exchange, session, proposed_at = call.exchange, call.proposed.session_id, call.proposed.timestamp
    row: Row = {
        "call_id": call.id,
        "thread_id": session,
        "tool": call.function.name,
        "arguments": orjson.dumps(call.function.args or {}, option=orjson.OPT_SORT_KEYS).decode(),
    }
    if exchange:
        row |= {"record_id": exchange.record_id, "pause_id": exchange.id, "position": 0}
    is_held = exchange is not None and (exchange.outcome in ("pending", "rejected") or exchange.was_run is False)
    # A tool that asks by itself is called to be told of a refusal, and may have ignored it. One with no response is
    # still running, or raised an error.
    is_doubtful = bool(exchange and exchange.was_run) if is_held else not call.results
    if is_doubtful or (call.function.args or {}).keys() == _TO_AN_AGENT:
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


def _repeats(events: Sequence[Event]) -> Iterator[Row]:
    said = (event for event in events if event.author == "user")
    requests = [(event, request_key(" ".join(part.text or "" for part in event.content.parts))) for event in said]
    counts, first = Counter(key for _, key in requests), dict[str, str]()
    for event, key in requests:
        if key and counts[key] > 1:
            id = digest("adk", event.id, "repeat")
            row = {"action_id": id, "call_id": first.setdefault(key, id), "kind": "repeat"}
            yield row | {"thread_id": event.session_id, "at": event.timestamp}
