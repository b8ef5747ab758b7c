"""Static pauses (`interrupt_before`, `interrupt_after`). They leave no row, and any verdict is in the state."""

import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from itertools import chain, islice, zip_longest
from typing import Any

from oversight_health.connectors.langgraph.answers import Interpreter
from oversight_health.connectors.langgraph.blobs import NOT_STORED
from oversight_health.connectors.langgraph.executions import open_calls
from oversight_health.connectors.langgraph.fates import by_hand
from oversight_health.connectors.langgraph.fields import field_key, only_item
from oversight_health.connectors.langgraph.ledger import Pause
from oversight_health.connectors.langgraph.messages import ToolCall, sent_calls
from oversight_health.connectors.langgraph.pauses import Placed, asking_metadata
from oversight_health.connectors.langgraph.threads import (
    CONTROL,
    ERROR,
    INTERRUPT,
    SENDS,
    Checkpoint,
    State,
    Thread,
    time_of,
)

Triggers = Mapping[str, frozenset[str]]
"""Each static gate, with the channels known to start it."""

_MOST_STEPS_EXAMINED = 200
_MOST_STEPS_BACK = 40

# Names of the state's channels, in which a verdict may be written among anything else.
# The first are such as `needs_approval`, which a yes and a no both set to false.
_ABOUT_THE_GATE = re.compile(r".*(need|requir|await|pending|waiting|skip|auto|request|previous)|ask|show")
_NO = re.compile(r".*(rejected|denied|declined|refused|(not|un|dis)approved)")
_YES = re.compile(r".*(approved?|approval|accepted|confirmed|confirmation|signedoff|signoff|authori[sz]ed|proceed)")
_DECISION = re.compile(r".*(decision|verdict|(approval|review)(status|result|action))")
_SAID = re.compile(r".*(feedback|input|response|answer|choice|review)|status|action|outcome")
_ABOUT_THE_REVIEW = re.compile(r".*(approv|review|feedback|decision|verdict|comment|reason).*|.*ed(by|at|on)|timestamp")


def triggers_of(gates: Sequence[str], threads: Iterable[Thread]) -> Triggers:
    """The channels seen to start each gate. LangGraph 0.2 names no waiting node, so only these can show one."""
    triggers: dict[str, frozenset[str]] = dict.fromkeys(gates, frozenset())
    for thread in threads if gates else ():
        state = thread.state(thread.checkpoints[-1])
        for gate in gates:
            if state and isinstance(seen := state.seen.get(gate), dict):
                triggers[gate] |= set(map(str, seen))
        for checkpoint in thread.checkpoints:
            for gate in triggers.keys() & _stood_in_for(thread, checkpoint):
                paused = thread.state(checkpoint)
                triggers[gate] |= paused.channels & paused.seen.keys() if paused else set()
    return triggers


def static_pauses(thread: Thread, triggers: Triggers, interpreter: Interpreter) -> list[Placed]:
    placed: list[Placed] = []
    followed: set[Checkpoint] = set()
    for checkpoint in thread.checkpoints:
        if checkpoint in followed or not _may_wait(thread, checkpoint, triggers) or _is_dynamic(thread, checkpoint):
            continue
        for gate in _waiting(thread.state(checkpoint), triggers):
            if pause := _pause(thread, checkpoint, gate, triggers, followed, interpreter):
                pause.asking_metadata = asking_metadata(thread, checkpoint, is_first=not placed)
                placed.append(Placed(pause, checkpoint, None))
    return placed


def suspected_gates(threads: Iterable[Thread]) -> list[str]:
    """The nodes before which a run was picked up again, with no interrupt or error to explain it.

    Each thread's longest steps are examined first, up to a fixed number in all.
    """
    by_rank = chain.from_iterable(zip_longest(*map(_longest_steps, threads)))
    found: set[tuple[str, str]] = set()
    for thread, checkpoint, child in islice(filter(None, by_rank), _MOST_STEPS_EXAMINED):
        before, after = thread.state(checkpoint), thread.state(child)
        if before and after and before.reentry != after.reentry and _is_unexplained(thread, checkpoint, child):
            ran = [node for node, seen in after.seen.items() if node != INTERRUPT and seen != before.seen.get(node)]
            # An update can move the run past the node that waited, to one that never pauses.
            steps = chain([checkpoint], thread.ancestors(checkpoint))
            start = next((step for step in steps if thread.source(step) != "update"), checkpoint)
            paused = thread.state(start) or before
            waited = _stood_in_for(thread, start) or (paused.waiting if before.waiting else ran)
            found |= {(checkpoint.namespace, str(node)) for node in waited}
    # A pause inside a subgraph makes every graph around it look paused too.
    around = {part.partition(":")[0] for namespace, _ in found for part in namespace.split("|")}
    return sorted({node for _, node in found if not node.startswith("__")} - around)


def _stood_in_for(thread: Thread, checkpoint: Checkpoint) -> list[str]:
    """The nodes that waited unnamed at a checkpoint of LangGraph 0.2, going by the updates made in their name."""
    nodes: list[Any] = []
    step = checkpoint
    while step.children and thread.source(step := step.children[-1]) == "update":
        nodes += writes if isinstance(writes := thread.metadata(step).get("writes"), dict) else ()
    state = thread.state(checkpoint) if nodes and thread.source(checkpoint) == "loop" else None
    if state is None or state.waiting:
        return []
    # An update can also go back to a node that has run. That one's triggers have since been cleared.
    due = [
        node for node in nodes if not state.seen.get(node) or not state.channels.isdisjoint(_names(state.seen[node]))
    ]
    return due[:1]


def _names(seen: Any) -> Iterable[str]:
    return seen if isinstance(seen, dict) else ()


def _longest_steps(thread: Thread) -> list[tuple[Thread, Checkpoint, Checkpoint]]:
    def length(parent: Checkpoint) -> timedelta:
        start, end = time_of(parent.id), time_of(parent.children[0].id)
        return end - start if start and end else timedelta()

    quiet = [parent for parent in thread.checkpoints if parent.children and not parent.has(INTERRUPT, ERROR)]
    return [(thread, parent, parent.children[0]) for parent in sorted(quiet, key=length, reverse=True)]


def _is_unexplained(thread: Thread, checkpoint: Checkpoint, child: Checkpoint) -> bool:
    is_plain = thread.source(child) == "loop" and thread.source(checkpoint) in ("loop", "update")
    return is_plain and not _is_dynamic(thread, checkpoint)


def _is_dynamic(thread: Thread, checkpoint: Checkpoint) -> bool:
    """Whether an `interrupt()` waits here, or on the checkpoint that this one is an update of."""
    for step in chain([checkpoint], thread.ancestors(checkpoint)):
        if any(write.channel == INTERRUPT and thread.value(write) != [] for write in step.writes):
            return True
        if thread.source(step) not in ("update", "fork"):
            break
    return False


def _may_wait(thread: Thread, checkpoint: Checkpoint, triggers: Triggers) -> bool:
    """False if the writes that led to a checkpoint start no gate, which spares reading most checkpoints' bodies."""
    parent = thread.parent(checkpoint)
    channels = [write.channel for write in parent.writes if write.channel not in CONTROL] if parent else []
    return not channels or any(
        channel == SENDS or channel in known or channel.endswith(f":{gate}")
        for channel in channels
        for gate, known in triggers.items()
    )


def _waiting(state: State | None, triggers: Triggers) -> list[str]:
    if state is None:
        return []
    named = state.waiting
    return [gate for gate, known in triggers.items() if gate in named or (not named and known & state.channels)]


def _pause(
    thread: Thread,
    start: Checkpoint,
    gate: str,
    triggers: Triggers,
    followed: set[Checkpoint],
    interpreter: Interpreter,
) -> Pause | None:
    """Follow the updates made while a gate waited, to whatever ended the wait. None if the run never stopped there."""
    calls = _calls(thread, start, gate)
    payload = {"tool_calls": [{"id": call.id, "name": call.name, "args": call.arguments} for call in calls]}
    pause = Pause(thread.id, (start.id, gate, "static"), payload if calls else None, node=gate, refusable=False)
    pause.requested_at = thread.paused_at(start)
    checkpoint, is_passed = start, False
    # Each update, with the checkpoint that it led to.
    updates: list[tuple[dict[str, Any], Checkpoint | None]] = []
    while checkpoint.children and not thread.next_step(checkpoint) and not is_passed:
        child = checkpoint.children[-1]
        if thread.source(child) not in ("update", "fork"):
            break
        updates.append((by_hand(thread, checkpoint), child))
        followed.add(checkpoint := child)
        # Someone wrote the node's result themselves, or steered the run away from it.
        is_passed = gate not in _waiting(thread.state(child), triggers)
    ended_by = checkpoint if is_passed else thread.next_step(checkpoint)
    if ended_by and not is_passed:
        before, after = thread.state(checkpoint), thread.state(ended_by)
        if checkpoint is start and before and after and before.reentry == after.reentry:
            return None
        pause.batch = (ended_by.id,) if len(_waiting(before, triggers)) > 1 else None
    if is_passed:
        pause.outcome = "responded"
    elif ended_by or checkpoint.has(ERROR):
        pause.outcome = "approved"
        # `Command(update=...)` writes to the state and resumes in one call.
        updates.append((by_hand(thread, checkpoint), ended_by))
    else:
        has_moved_on = any(not other.namespace for other in thread.between(checkpoint, None)[1:])
        pause.outcome = "abandoned" if has_moved_on else "pending"
    if ended_by:
        pause.decided_at, pause.answering_metadata = thread.time(ended_by), thread.metadata(ended_by)
    verdicts = _take_verdict(thread, pause, updates, interpreter)
    if pause.outcome not in ("abandoned", "pending"):
        pause.update = {channel: value for written, _ in updates for channel, value in written.items()}
        pause.is_edited = not calls and _changes_state(thread, start, pause.update, verdicts)
    return pause


def _take_verdict(
    thread: Thread, pause: Pause, updates: Sequence[tuple[dict[str, Any], Checkpoint | None]], interpreter: Interpreter
) -> Mapping[str, Any]:
    """Make the last verdict written the pause's answer, whether or not the run went on. Gives its channels."""
    for written, made in reversed(updates):
        if verdicts := _verdicts_in(written, interpreter):
            answers = list(verdicts.values())
            # Verdicts that disagree are left as a list, which is not understood.
            agree = len(set(map(interpreter.outcome, answers))) == 1
            pause.outcome, pause.answer = None, answers[0] if agree else answers
            if made:
                pause.decided_at = thread.time(made)
                pause.answering_metadata = {**pause.answering_metadata, **thread.metadata(made)}
            return verdicts
    return {}


def _changes_state(thread: Thread, start: Checkpoint, update: Mapping[str, Any], verdicts: Mapping[str, Any]) -> bool:
    """Whether an update holds more than the review and the values that were there already."""
    others = (name for name in update if name != "messages" and name not in verdicts)
    channels = (name for name in others if not _ABOUT_THE_REVIEW.fullmatch(field_key(name)))
    return any(update[channel] != _last_written(thread, start, channel) for channel in channels)


def _last_written(thread: Thread, checkpoint: Checkpoint, channel: str) -> Any:
    earlier = (write for step in islice(thread.ancestors(checkpoint), _MOST_STEPS_BACK) for write in step.writes)
    return next((thread.value(write) for write in earlier if write.channel == channel), NOT_STORED)


def _calls(thread: Thread, checkpoint: Checkpoint, gate: str) -> list[ToolCall]:
    state = thread.state(checkpoint)
    sent = [call for node, argument in (state.sends if state else ()) if node == gate for call in sent_calls(argument)]
    return sent or open_calls(thread, checkpoint)


def _verdicts_in(update: Mapping[str, Any], interpreter: Interpreter) -> dict[str, Any]:
    """Each channel that holds a verdict, with that verdict in the shape of an answer."""
    if channel := interpreter.outcome_channel:
        return {channel: {channel: update[channel]}} if update.get(channel) is not None else {}
    found: dict[str, Any] = {}
    for channel, written in update.items():
        name, value = field_key(channel), only_item(written)
        if _ABOUT_THE_GATE.match(name) or value == "" or not isinstance(value, bool | str | dict):
            continue
        if _NO.fullmatch(name):
            found |= {channel: {"rejected": value}} if value else {}
        elif _YES.fullmatch(name) or _DECISION.fullmatch(name):
            found[channel] = value if isinstance(value, dict) else {"decision": value}
        elif _SAID.fullmatch(name) and not isinstance(value, bool) and interpreter.understands(value, None):
            found[channel] = value
    return found
