"""Whether an approval request's tool call then ran. Only a tool's result message shows it, or it stays unknown.

This looks only around each pause, so that records can be read without following every call, as `trail.py` does.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from msgspec import Struct

from oversight_health.connectors.accounting import Row
from oversight_health.connectors.langgraph.interrupts import node_in
from oversight_health.connectors.langgraph.messages import ToolCall, messages_in, tool_calls
from oversight_health.connectors.langgraph.pauses import Placed
from oversight_health.connectors.langgraph.payloads import Action, is_middleware_batch, is_middleware_call
from oversight_health.connectors.langgraph.threads import Checkpoint, Thread, Write

# A call is made a few steps before its gate and run a few after. The bound keeps long threads from costing more.
_MOST_STEPS = 40
GRANTED = ("approved", "edited")
_OPEN = ("abandoned", "pending")
_REFUSED = ("rejected", "responded", "abandoned")
_DENIAL = re.compile(
    r"reject|den(y|ied|ial)|declin|refus|cancel|abort|skip|block|not (been )?(approved|run|exec)", re.I
)


Entered = tuple[Placed, list[Row]]
"""A pause, with the records that the ledger made of it."""


class ToolResult(Struct):
    message: dict[str, Any]
    checkpoint: Checkpoint
    write: Write


def mark_executions(thread: Thread, entered: Sequence[Entered]) -> None:
    """Set `executed` on each pause's rows, and give the signatures on one call one `request_id`."""
    askings: dict[str, list[tuple[Placed, Row]]] = {}
    for placed, rows in entered:
        if placed.pause.actions[0].name and (placed.pause.outcome != "pending" or len(entered) > 1):
            for call_id, row in zip(_call_ids(thread, placed), rows, strict=True):
                if call_id:
                    askings.setdefault(call_id, []).append((placed, row))
    for call_id, asked in askings.items():
        for number, (placed, row) in enumerate(asked, 1):
            row["executed"] = _ran_on(thread, placed, row, call_id, asked[number] if number < len(asked) else None)


def _ran_on(
    thread: Thread, placed: Placed, row: Row, call_id: str, following: tuple[Placed, Row] | None
) -> bool | None:
    """Whether the call ran on this answer. `following` is the next time that it was put to someone."""
    results: Iterable[ToolResult] = () if row["outcome"] in _OPEN else _results(thread, placed, call_id)
    if following:
        (later, later_row), results = following, list(results)
        if own := [result for result in results if result.checkpoint.id < later.checkpoint.id]:
            results = own
        elif later.checkpoint is placed.checkpoint or (row["outcome"] in GRANTED and later_row["gate"] == row["gate"]):
            later_row["request_id"] = row.get("request_id", row["record_id"])
        elif row["outcome"] not in GRANTED:
            # Whatever ran belongs to the later answer.
            return False
    return _executed(thread, placed, row["outcome"], results)


def open_calls(thread: Thread, checkpoint: Checkpoint) -> list[ToolCall]:
    """The calls in the model's last message that had no result when the thread reached this checkpoint."""
    done: set[str] = set()
    for earlier in islice(_before(thread, checkpoint), _MOST_STEPS):
        for write in earlier.writes:
            for message in reversed(messages_in(thread.value(write))) if write.channel.endswith("messages") else ():
                if calls := tool_calls(message):
                    return [call for call in calls if call.id not in done] if done else calls
                done.add(str(message.get("tool_call_id")))
    return []


def _before(thread: Thread, checkpoint: Checkpoint) -> Iterator[Checkpoint]:
    """Earlier steps, newest first. A gate can be a subgraph, whose messages were written in the graph around it."""
    yield from thread.ancestors(checkpoint)
    if around := thread.around(checkpoint):
        yield from _before(thread, around)


def _call_ids(thread: Thread, placed: Placed) -> list[str | None]:
    actions = placed.pause.actions
    if actions[0].call_id and all(action.call_id for action in actions):
        return [action.call_id for action in actions]
    calls = open_calls(thread, placed.checkpoint)
    return [_take(calls, action) for action in actions]


def _take(calls: list[ToolCall], action: Action) -> str | None:
    """Take the action's call out of `calls`, and give its id. The name alone is enough only if no other call has it."""
    named = []
    for index, call in enumerate(calls):
        if call.name == action.name:
            if call.arguments == action.arguments:
                return calls.pop(index).id
            named.append(index)
    return calls.pop(named[0]).id if len(named) == 1 else None


def _results(thread: Thread, placed: Placed, call_id: str) -> Iterator[ToolResult]:
    """Each result of the call, once. A gate can write its refusal, and the tool run all the same."""
    results: list[ToolResult] = []
    mention = b"tool_call_id"
    for checkpoint in thread.since(placed.checkpoint, _MOST_STEPS):
        for write in checkpoint.writes:
            if not (write.channel.endswith("messages") and thread.may_mention(write, mention)):
                continue
            messages = messages_in(thread.value(write))
            if results and messages and _is_called_anew(messages[-1], call_id, checkpoint, results[0]):
                return
            for message in messages:
                if message.get("tool_call_id") == call_id and not any(_is_again(message, one) for one in results):
                    results.append(ToolResult(message, checkpoint, write))
                    mention = call_id.encode(errors="replace")
                    yield results[-1]


def _is_called_anew(message: dict[str, Any], call_id: str, checkpoint: Checkpoint, first: ToolResult) -> bool:
    """Whether a later message uses the id for a new call. Some models number their calls afresh in every message."""
    return checkpoint is not first.checkpoint and any(call.id == call_id for call in tool_calls(message))


def _is_again(message: dict[str, Any], earlier: ToolResult) -> bool:
    """Whether a result is a copy: subgraphs hand on the whole conversation, and middleware shortens old results."""
    has_its_id = message.get("id") is not None and message["id"] == earlier.message.get("id")
    return has_its_id or message.get("content") == earlier.message.get("content")


def is_by_asker(placed: Placed, result: ToolResult) -> bool:
    """Whether the task that paused wrote this result itself."""
    return placed.task is not None and result.write.task_id == placed.task.id


def _executed(thread: Thread, placed: Placed, outcome: str, results: Iterable[ToolResult]) -> bool | None:
    shown: list[bool | None] = []
    for result in results:
        if ran := shows_a_run(thread, placed, outcome, result):
            return True
        shown.append(ran)
    return shown[0] if shown else (False if outcome in _REFUSED else None)


def shows_a_run(thread: Thread, placed: Placed, outcome: str, result: ToolResult) -> bool | None:
    """Whether a result comes from the tool itself, and not from a gate that refused. None if that cannot be told."""
    granted, refused = outcome in GRANTED, outcome in _REFUSED
    message, extras = result.message, result.message.get("additional_kwargs")
    if isinstance(extras, dict) and extras.get("lc_source") == "hitl_interrupt_decision" and not granted:
        return False
    if thread.written_by_hand(result.checkpoint, result.write):
        return False
    payload, own = placed.pause.payload, is_by_asker(placed, result)
    if own and is_middleware_batch(payload):
        return False
    if own and not is_middleware_call(payload):
        # A gate's own denial and the result of a tool that asked for itself look alike.
        is_denial = message.get("status") == "error" or _reads_as_denial(result)
        return False if refused and is_denial else None
    if message.get("status") == "error" or (own and placed.task and placed.task.resume):
        return granted if granted or refused else None
    return True if granted or not _reads_as_denial(result) else None


def _reads_as_denial(result: ToolResult) -> bool:
    """Whether a node other than the tools' wrote words of refusal. Such a message is often marked as a success."""
    node, path = node_in(result.write.path), result.write.path or ""
    if node == "tools" or path.startswith("~__pregel_push"):
        return False
    content = str(result.message.get("content"))[:200].replace(str(result.message.get("name")), "")
    return _DENIAL.search(f"{node} {content}") is not None
