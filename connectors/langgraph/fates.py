"""What became of an interrupt: its answers, or the way the thread left it unanswered."""

from typing import Any

from msgspec import Struct, field

from oversight_health.connectors.langgraph.blobs import DAMAGED, NOT_STORED, Unreadable
from oversight_health.connectors.langgraph.interrupts import Interrupt, Task, askers_in, interrupt_id, node_of, tasks_of
from oversight_health.connectors.langgraph.messages import sent_calls
from oversight_health.connectors.langgraph.payloads import is_middleware_call
from oversight_health.connectors.langgraph.threads import (
    BRANCH,
    CONTROL,
    NULL_TASK,
    RESUME,
    SENDS,
    Checkpoint,
    Thread,
    Write,
)
from oversight_health.connectors.record import Outcome

# Far more questions than any node asks. A damaged row must not turn into millions of records.
_MOST_QUESTIONS = 1000


class Fate(Struct):
    task: Task
    """The task that took the answers, or that was left waiting."""
    answers: list[Any] = field(default_factory=list)
    """One for each question that the node got past."""
    unanswered: Outcome | None = None
    """What became of the question after those, if the node asked one."""
    ended_by: Checkpoint | None = None
    update: dict[str, Any] = field(default_factory=dict)
    asked_again_by: Task | None = None
    """The task that put the question afresh once the state had been updated."""


def fate_of(thread: Thread, interrupt: Interrupt) -> Fate:
    fate = _answered(thread, interrupt, interrupt.task, interrupt.step) or Fate(interrupt.task, unanswered="pending")
    if fate.unanswered:
        # What happens to a waiting subgraph is often written only in the graph around it.
        for level in (interrupt, *interrupt.copies):
            if moved := _moved_on(thread, interrupt, level, fate):
                return moved
        outermost = (interrupt, *interrupt.copies)[-1].checkpoint
        if _is_left_behind(thread, outermost):
            fate.unanswered = "abandoned"
    return fate


def by_hand(thread: Thread, checkpoint: Checkpoint) -> dict[str, Any]:
    """The state written to a checkpoint by hand. A channel written twice is left out: it is not one answer's."""
    written: dict[str, list[Any]] = {}
    for write in checkpoint.writes:
        is_state = write.channel not in CONTROL and not write.channel.startswith(("branch:", "__"))
        if is_state and thread.written_by_hand(checkpoint, write):
            written.setdefault(write.channel, []).append(thread.value(write))
    return {channel: values[0] for channel, values in written.items() if len(values) == 1}


def _answered(thread: Thread, interrupt: Interrupt, task: Task, step: dict[str, Task]) -> Fate | None:
    """The fate of an interrupt that this task got an answer to. None if it got none."""
    checkpoint = task.checkpoint
    ended_by = thread.next_step(checkpoint)
    finished = bool(ended_by or (task.output and not thread.written_by_hand(checkpoint, task.output)))
    if task.resume:
        stored = thread.value(task.resume)
        answers = list(stored) if isinstance(stored, list) else [stored if isinstance(stored, Unreadable) else DAMAGED]
        if finished:
            answers += _left_out(thread, interrupt, task, step, answers)
        elif not task.failed or _has_asked_since(thread, interrupt, len(answers)):
            return Fate(task, answers, "pending")
    elif finished or (task.failed and interrupt.is_legacy and NULL_TASK in step and step[NULL_TASK].resume):
        # The node did not ask again when it was resumed, or it failed under a release that then saved nothing.
        answers = [_unclaimed_answer(thread, interrupt, task, step)]
    else:
        return None
    fate = Fate(task, answers or [NOT_STORED], ended_by=ended_by)
    is_inside = interrupt.copies and _is_only_pause(thread, interrupt.copies[-1])
    for level in (step, interrupt.copies[-1].step) if is_inside else (step,):
        if NULL_TASK in level and (sent := level[NULL_TASK].output) and _came_with_answer(sent, fate, step):
            fate.update |= by_hand(thread, level[NULL_TASK].checkpoint)
    return fate


def _came_with_answer(update: Write, fate: Fate, step: dict[str, Task]) -> bool:
    """Whether an update was sent with this task's answer. Among several, only the order of writing shows it."""
    asked, answered = fate.task.interrupt, fate.task.resume
    if not asked or (len(fate.answers) == 1 and askers_in(step) == 1):
        return True
    if update.order is None or asked.order is None:
        return False
    # A node's last answer is not added to its list, so the list's row is no later than the question.
    is_later = len(fate.answers) == 1 and answered and update.order > (answered.order or 0)
    return update.order >= asked.order and not is_later


def _last_sent(thread: Thread, interrupt: Interrupt, step: dict[str, Task]) -> Any:
    """The latest answer sent without an interrupt id, whether or not a node took it."""
    asked, sent = interrupt.task.interrupt, _last_sent_write(interrupt, step)
    if sent is None or (asked and asked.order and sent.order and sent.order < asked.order):
        return NOT_STORED
    return thread.value(sent)


def _last_sent_write(interrupt: Interrupt, step: dict[str, Task]) -> Write | None:
    for level in (step, *(copy.step for copy in interrupt.copies)):
        if NULL_TASK in level and (sent := level[NULL_TASK].resume):
            return sent
    return None


def _left_out(thread: Thread, interrupt: Interrupt, task: Task, step: dict[str, Task], answers: list[Any]) -> list[Any]:
    """The answers missing from a task's list. A node that asks several times finishes without adding its last."""
    if not answers or isinstance(answers[-1], Unreadable):
        return []
    if task.output and task.output.idx is not None and not interrupt.is_legacy:
        # Each answer used takes a place among the task's writes, ahead of its output.
        missing = min(task.output.idx, _MOST_QUESTIONS) - len(answers)
        return [*[NOT_STORED] * (missing - 1), _last_sent(thread, interrupt, step)] if missing > 0 else []
    sent = _last_sent(thread, interrupt, step)
    if "response_schema" in interrupt.fields and _has_asked_since(thread, interrupt, len(answers)):
        return [sent]
    # A second click after a failure, a replay or another task's answer would also leave a different value.
    is_alone = askers_in(step) == 1
    is_only_run = not task.failed and len(task.checkpoint.children) <= 1
    return [sent] if is_alone and is_only_run and sent != NOT_STORED and sent != answers[-1] else []


def _has_asked_since(thread: Thread, interrupt: Interrupt, answered: int) -> bool:
    node = node_of(thread, interrupt.task, interrupt.fields)
    return bool(node and answered and interrupt.id == interrupt_id(interrupt.task, node, answered))


def _unclaimed_answer(thread: Thread, interrupt: Interrupt, task: Task, step: dict[str, Task]) -> Any:
    """The last answer sent, unless another pause took it: then it may be left over from that one."""
    sent = _last_sent(thread, interrupt, step)
    if task is not interrupt.task:
        return sent
    asked = task.interrupt.order if task.interrupt else None
    taken = [
        thread.value(write)
        for checkpoint in thread.between((interrupt, *interrupt.copies)[-1].checkpoint, interrupt.checkpoint)
        for write in checkpoint.writes
        if write.channel == RESUME and write.task_id != NULL_TASK and not _precedes(write, asked, interrupt, step)
    ]
    return NOT_STORED if any(isinstance(answers, list) and sent in answers for answers in taken) else sent


def _precedes(taken: Write, asked: int | None, interrupt: Interrupt, step: dict[str, Task]) -> bool:
    """Whether an answer was taken before this question was asked, and another was sent after. They may be equal."""
    sent = _last_sent_write(interrupt, step)
    return bool(asked and taken.order and sent and sent.order and taken.order <= asked < sent.order)


def _is_only_pause(thread: Thread, copy: Interrupt) -> bool:
    """Whether what was sent to the outer graph can only have been meant for this pause of its subgraph."""
    inside = [checkpoint for checkpoint in thread.during(copy.checkpoint) if copy.task.id in checkpoint.namespace]
    return sum(any(task.resume for task in tasks_of(checkpoint).values()) for checkpoint in inside) <= 1


def _moved_on(thread: Thread, interrupt: Interrupt, level: Interrupt, fate: Fate) -> Fate | None:
    """Follow the updates made while the question waited, to the answer or to whatever ended the wait."""
    task, step = level.task, level.step
    checkpoint = task.checkpoint
    update: dict[str, Any] = {}
    while True:
        if _was_jumped(step, task):
            return Fate(fate.task, fate.answers, "bypassed")
        if not checkpoint.children:
            return None if checkpoint is level.checkpoint else Fate(fate.task, fate.answers, "pending")
        child = thread.next_step(checkpoint) or checkpoint.children[-1]
        source = thread.source(child)
        if source == "loop":
            answer = _unclaimed_answer(thread, interrupt, interrupt.task, step)
            return Fate(fate.task, [*fate.answers, answer], ended_by=child, update=update)
        if source not in ("update", "fork"):
            return Fate(fate.task, fate.answers, "abandoned")
        node = node_of(thread, level.task, level.fields if level is interrupt else {})
        written = [write for write in checkpoint.writes if write.channel not in CONTROL]
        update |= by_hand(thread, checkpoint)
        checkpoint, step = child, tasks_of(child)
        heir = _heir(thread, interrupt, step, node)
        if heir is None and not _still_waits(thread, interrupt, child, node):
            state = thread.state(child)
            goes_on = written or child.children or (state and state.waiting)
            return Fate(fate.task, fate.answers, "bypassed" if goes_on else "abandoned", child)
        if heir and heir.interrupt:
            return Fate(fate.task, fate.answers, "abandoned", asked_again_by=heir)
        if heir and not fate.answers and (answered := _answered(thread, interrupt, heir, step)):
            answered.update = update | answered.update
            return answered
        task = heir or task


def _was_jumped(step: dict[str, Task], task: Task) -> bool:
    """`Command(goto=...)` runs another node beside the one that waits."""
    if NULL_TASK not in step or step[NULL_TASK].output is None:
        return False
    writes = step[NULL_TASK].checkpoint.writes
    sent = any(write.task_id == NULL_TASK and write.channel.startswith((BRANCH, SENDS)) for write in writes)
    return sent and any(other.output and other.id not in (NULL_TASK, task.id) for other in step.values())


def _heir(thread: Thread, interrupt: Interrupt, step: dict[str, Task], node: str | None) -> Task | None:
    """The task that stands for the waiting one on an updated checkpoint, where it has a new id."""
    # JavaScript also files an answer under its interrupt's id, which is not a UUID.
    asked = [task for task in step.values() if task.id != NULL_TASK and "-" in task.id]
    asked = [task for task in asked if task.interrupt or task.resume]
    if interrupt.task.is_pushed:
        return next((task for task in asked if task.path == interrupt.task.path), None)
    return next((task for task in asked if node is None or node_of(thread, task, {}) in (node, None)), None)


def _still_waits(thread: Thread, interrupt: Interrupt, updated: Checkpoint, node: str | None) -> bool:
    state = thread.state(updated)
    if state is None or node is None or node in state.waiting:
        if state and is_middleware_call(interrupt.payload) and not interrupt.copies:
            waiting = [call.id for _, argument in state.sends for call in sent_calls(argument)]
            return not waiting or interrupt.payload.get("tool_call_id") in waiting
        return True
    # LangGraph 0.2 does not name the next node, but it says which node an update stood in for.
    stood_in_for = thread.metadata(updated).get("writes")
    is_unnamed = isinstance(stood_in_for, dict) and not state.channels.isdisjoint(stood_in_for) and not state.waiting
    return is_unnamed and node not in state.channels


def _is_left_behind(thread: Thread, checkpoint: Checkpoint) -> bool:
    """Whether the thread went back to an earlier checkpoint and carried on from there."""
    latest = next((other for other in reversed(thread.checkpoints) if not other.namespace), checkpoint)
    return latest.id > checkpoint.id and not checkpoint.children
