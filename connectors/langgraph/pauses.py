"""From a thread's interrupts to its pauses: one for each question put to a person."""

from collections.abc import Iterator, Mapping
from typing import Any

from msgspec import Struct

from oversight_health.connectors.langgraph.blobs import NOT_STORED, Unreadable
from oversight_health.connectors.langgraph.fates import Fate, fate_of
from oversight_health.connectors.langgraph.interrupts import (
    Interrupt,
    Task,
    askers_in,
    interrupt_id,
    interrupts_in,
    node_of,
    tasks_of,
)
from oversight_health.connectors.langgraph.ledger import Pause
from oversight_health.connectors.langgraph.payloads import allowed_by, is_middleware_batch, is_middleware_call
from oversight_health.connectors.langgraph.threads import NULL_TASK, Checkpoint, Thread


class Placed(Struct):
    """A pause, with the step of the thread at which it was asked."""

    pause: Pause
    checkpoint: Checkpoint
    task: Task | None
    """The task that took the answer or still waits for it. A static pause has none."""


def pauses_in(thread: Thread) -> list[Placed]:
    """Every question that the thread's interrupts stand for, oldest first."""
    placed: list[Placed] = []
    first_askings: dict[tuple[Checkpoint, str], Interrupt] = {}
    outer_tasks: set[Task] = set()
    for interrupt in interrupts_in(thread):
        for copy in interrupt.copies:
            if copy.task.resume and copy.task not in outer_tasks:
                outer_tasks.add(copy.task)
                placed += _asked_before(thread, copy, interrupt)
        first = interrupt
        for level in (interrupt, *interrupt.copies) if first_askings else ():
            first = first_askings.pop((level.checkpoint, level.task.id), first)
        fate = fate_of(thread, interrupt)
        if (heir := fate.asked_again_by) and not fate.answers:
            # Nobody answered in between, so it is still one request, and it keeps its id.
            first_askings[heir.checkpoint, heir.id] = first
            continue
        for pause in _questions(thread, interrupt, first, fate):
            pause.asking_metadata = asking_metadata(thread, first.checkpoint, is_first=not placed)
            placed.append(Placed(pause, interrupt.checkpoint, fate.task))
    return placed


def asking_metadata(thread: Thread, checkpoint: Checkpoint, *, is_first: bool) -> Mapping[str, Any]:
    """The metadata of the run that asked. After a resume, checkpoints carry the previous approver's instead."""
    return thread.metadata((None if is_first else thread.input_before(checkpoint)) or checkpoint)


def _asked_before(thread: Thread, copy: Interrupt, inner: Interrupt) -> Iterator[Placed]:
    """A node's own questions, when the copy of an interrupt from a graph or task it then called has replaced them."""
    task = copy.task
    answers, inner_answers = (thread.value(write) if write else None for write in (task.resume, inner.task.resume))
    # Only LangGraph 1.3 is known never to file a subgraph's answers under the node around it as well.
    if not isinstance(answers, list) or ("response_schema" not in copy.fields and answers == inner_answers):
        return
    node = node_of(thread, task, {})
    for question, answer in enumerate(answers):
        pause = Pause(thread.id, (task.checkpoint.id, task.id, question), NOT_STORED, answer, node=node)
        pause.pause_id = interrupt_id(task, node, question) if node else None
        pause.requested_at = thread.paused_at(task.checkpoint)
        yield Placed(pause, task.checkpoint, task)


def _questions(thread: Thread, interrupt: Interrupt, first: Interrupt, fate: Fate) -> Iterator[Pause]:
    """A pause for each question of one task. Only the last has a stored payload, time of answer and metadata."""
    count = len(fate.answers) + bool(fate.unanswered)
    key = (first.checkpoint.id, _lasting_task_id(thread, first))
    requested_at = thread.paused_at(first.checkpoint)
    position = 0
    for question in range(count):
        is_last = question == count - 1
        pause = Pause(thread.id, (*key, question), interrupt.payload if is_last else NOT_STORED)
        pause.requested_at, pause.pause_id = requested_at, interrupt.id
        if question < len(fate.answers):
            pause.answer = fate.answers[question]
        else:
            pause.outcome = fate.unanswered
        if is_middleware_call(pause.payload):
            pause.actions[0].allowed = allowed_by(interrupt.fields.get("response_schema"))
        if count > 1 or interrupt.id is None or pause.actions[0].name is None:
            pause.node = node_of(thread, interrupt.task, interrupt.fields)
            _identify(pause, interrupt, question, count)
        if pause.pause_id == interrupt.id and _shares_ids(interrupt, pause.node, count):
            pause.first_position = position
            position += pause.size
        if is_last and not _was_answered_early(fate.task, interrupt.step):
            _end(thread, pause, interrupt, fate)
            pause.wait_is_upper_bound |= count > 1 or first is not interrupt
        yield pause


def _lasting_task_id(thread: Thread, interrupt: Interrupt) -> str:
    """The task's part of a record id. Without paths a `@task` looks like its entrypoint, so both use the pause id."""
    task = interrupt.task
    is_functional = not task.path and interrupt.id and thread.source(interrupt.checkpoint) == "input"
    return (interrupt.id or "") if is_functional and "response_schema" not in interrupt.fields else task.id


def _shares_ids(interrupt: Interrupt, node: str | None, count: int) -> bool:
    """Whether all the node's questions had one id, as they do before LangGraph 1.3."""
    if count == 1 or "response_schema" not in interrupt.fields:
        return True
    return node is not None and interrupt.id == interrupt_id(interrupt.task, node)


def _identify(pause: Pause, interrupt: Interrupt, question: int, count: int) -> None:
    """Work out the id of a question whose own was overwritten or cannot be read."""
    task, node = interrupt.task, pause.node
    if isinstance(interrupt.payload, Unreadable):
        pause.pause_id = interrupt_id(task, node, question) if node else None
    elif question < count - 1 and not _shares_ids(interrupt, node, count):
        is_derivable = node and interrupt.id == interrupt_id(task, node, count - 1)
        pause.pause_id = interrupt_id(task, node, question) if node and is_derivable else None


def _end(thread: Thread, pause: Pause, interrupt: Interrupt, fate: Fate) -> None:
    """Give a task's last pause its time of decision, and the metadata and update that came with its answer."""
    task = fate.task
    pause.update = fate.update
    if fate.ended_by is None or fate.unanswered == "abandoned":
        return
    pause.decided_at = thread.time(fate.ended_by)
    has_company = len(interrupt.step) - (NULL_TASK in interrupt.step) > 1
    is_shared = has_company and askers_in(interrupt.step) > 1
    if is_shared:
        pause.batch = (fate.ended_by.id,)
    if is_shared and _may_be_anothers(task, interrupt.step) and not _was_answered_together(thread, interrupt):
        pause.update = {}
    elif not (task.failed and _was_answered_twice(thread, task, pause.answer)):
        pause.answering_metadata = thread.metadata(fate.ended_by)
    # The batching middleware is the one gate known to do no work of its own.
    is_exact = is_middleware_batch(pause.payload) and task is interrupt.task and task.resume and not task.failed
    pause.wait_is_upper_bound = not is_exact or has_company


def _may_be_anothers(task: Task, step: dict[str, Task]) -> bool:
    """Whether a parallel gate was answered later. The run that ended the step then names that gate's approver."""
    answered = task.resume.order if task.resume else None
    if answered is None:
        return False
    return any(other.interrupt and other.resume and (other.resume.order or 0) > answered for other in step.values())


def _was_answered_together(thread: Thread, interrupt: Interrupt) -> bool:
    """Whether one person answered all of a step's calls, as with the middleware unless some were asked again."""
    return is_middleware_call(interrupt.payload) and not thread.was_asked_again(interrupt.checkpoint)


def _was_answered_twice(thread: Thread, task: Task, answer: Any) -> bool:
    """Whether another answer followed a failure. The node keeps its first, so the last run may be another person's."""
    sent = caller.resume if (caller := tasks_of(task.checkpoint).get(NULL_TASK)) else None
    return sent is not None and thread.value(sent) != answer


def _was_answered_early(task: Task, step: dict[str, Task]) -> bool:
    """Whether another task asked after this one had its answer. The step's end then belongs to that other answer."""
    if not task.interrupt or not task.resume:
        return False
    asked, answered = task.interrupt.order, task.resume.order
    if asked is None or answered is None or asked >= answered:
        return False
    return any(
        other.resume and other.interrupt and answered < (other.interrupt.order or 0) < (other.resume.order or 0)
        for other in step.values()
    )
