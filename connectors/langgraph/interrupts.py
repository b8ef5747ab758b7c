"""The tasks of a checkpoint, and the interrupts that they raised."""

import re
from typing import Any

from msgspec import Struct, field
from xxhash import xxh3_128_hexdigest

from oversight_health.connectors.langgraph.blobs import DAMAGED, Unreadable
from oversight_health.connectors.langgraph.threads import CONTROL, ERROR, INTERRUPT, RESUME, Checkpoint, Thread, Write

_PULLED = re.compile(r"~__pregel_pull, ([^,]+)")

# The deprecated `NodeInterrupt` gives every pause this id.
_NO_ID = "placeholder-id"


class Task(Struct, eq=False):
    """One run of a node in one step, with its writes sorted by kind."""

    checkpoint: Checkpoint
    id: str
    path: str = ""
    interrupt: Write | None = None
    resume: Write | None = None
    failed: bool = False
    output: Write | None = None
    """The first thing it wrote on finishing."""

    @property
    def is_pushed(self) -> bool:
        """Whether a `Send` or a `@task` call started it."""
        return self.path.startswith("~__pregel_push")


def tasks_of(checkpoint: Checkpoint) -> dict[str, Task]:
    tasks: dict[str, Task] = {}
    for write in checkpoint.writes:
        task = tasks.get(write.task_id) or tasks.setdefault(write.task_id, Task(checkpoint, write.task_id))
        if write.channel not in CONTROL:
            if task.output is None or (write.idx or 0) < (task.output.idx or 0):
                task.output = write
        elif write.channel == INTERRUPT:
            task.interrupt = write
        elif write.channel == RESUME:
            task.resume = write
        elif write.channel == ERROR:
            task.failed = True
        if write.path and (write.channel in CONTROL or not task.path):
            task.path = write.path
    return tasks


def askers_in(step: dict[str, Task]) -> int:
    """How many of a checkpoint's tasks paused."""
    return sum(task.interrupt is not None for task in step.values())


def node_in(path: str | None) -> str | None:
    """The node in a task's path. For a `@task` it is the entrypoint."""
    return found[1] if (found := _PULLED.search(path or "")) else None


def interrupt_id(task: Task, node: str, question: int = 0) -> str:
    """The id LangGraph gives a task's interrupt. Before 1.3, every question in a node has the first one's."""
    namespace = "|".join(filter(None, (task.checkpoint.namespace, f"{node}:{task.id}", str(question or ""))))
    return xxh3_128_hexdigest(namespace.encode(errors="replace"))


def node_of(thread: Thread, task: Task, interrupt: dict[str, Any]) -> str | None:
    """The name of the node that a task ran, from the cheapest evidence there is."""
    if isinstance(namespace := interrupt.get("ns"), list) and namespace:
        return str(namespace[-1]).partition(":")[0]
    if node := node_in(task.path):
        return node
    state = thread.state(task.checkpoint)
    waiting = state.waiting if state else []
    if len(waiting) == 1:
        return waiting[0]
    # An entrypoint is named nowhere until it has finished.
    following = thread.next_step(task.checkpoint)
    after = thread.state(following) if following and not waiting else None
    answers = thread.value(task.resume) if task.resume else None
    questions = range(len(answers) + 1 if isinstance(answers, list) else 1)
    for node in map(str, waiting or (after.seen if after else ())):
        known_ids = [interrupt_id(task, node, question) for question in questions]
        if interrupt.get("id") in known_ids or _is_task_of(thread, task, node):
            return node
    return None


def _is_task_of(thread: Thread, task: Task, node: str) -> bool:
    """Whether the task's id is the one that Python's LangGraph derives for this node."""
    checkpoint = task.checkpoint
    try:
        step = thread.metadata(checkpoint)["step"] + 1
        name = f"{checkpoint.namespace}|{node}" if checkpoint.namespace else node
        seed = (
            bytes.fromhex(checkpoint.id.replace("-", "")) + f"{name}{step}{node}__pregel_pullbranch:to:{node}".encode()
        )
    except (KeyError, TypeError, ValueError):
        return False
    return xxh3_128_hexdigest(seed) == task.id.replace("-", "")


class Interrupt(Struct, eq=False):
    id: str | None
    payload: Any
    fields: dict[str, Any]
    """LangGraph's `Interrupt` as it was stored."""
    task: Task
    """The task that asked."""
    step: dict[str, Task]
    """Every task of that task's checkpoint."""
    copies: list["Interrupt"] = field(default_factory=list)
    """The same interrupt in the graphs around it, innermost first."""

    @property
    def checkpoint(self) -> Checkpoint:
        return self.task.checkpoint

    @property
    def is_legacy(self) -> bool:
        """Whether LangGraph 0.2 or 0.4 wrote it."""
        return "resumable" in self.fields


def interrupts_in(thread: Thread) -> list[Interrupt]:
    """Each interrupt once, oldest first. Subgraphs and entrypoints store a copy at every level that it passes."""
    found: list[Interrupt] = []
    for checkpoint in thread.checkpoints:
        for write in checkpoint.writes:
            if write.channel == INTERRUPT:
                step = tasks_of(checkpoint)
                for task in step.values():
                    found += _stored(thread, task, task.interrupt, step) if task.interrupt else ()
                break
    if len(found) < 2:
        return found
    originals: dict[object, Interrupt] = {}
    raised: dict[Checkpoint, list[Interrupt]] = {}
    for interrupt in sorted(found, key=_depth, reverse=True):
        original = originals.get(interrupt.id) if interrupt.id else _nested_in(thread, interrupt, raised)
        if original:
            original.copies.append(interrupt)
        else:
            originals[interrupt.id or interrupt] = interrupt
            raised.setdefault(interrupt.checkpoint, []).append(interrupt)
    return sorted(originals.values(), key=lambda interrupt: (interrupt.checkpoint.id, interrupt.task.path))


def _stored(thread: Thread, task: Task, write: Write, step: dict[str, Task]) -> list[Interrupt]:
    value = thread.value(write)
    return [
        Interrupt(_id(item), item.get("value"), item, task, step)
        if isinstance(item, dict)
        else Interrupt(None, item if isinstance(item, Unreadable) else DAMAGED, {}, task, step)
        for item in (value if isinstance(value, list) else [value])
    ]


def _id(fields: dict[str, Any]) -> str | None:
    if isinstance(given := fields.get("id"), str):
        return None if given == _NO_ID else given
    namespace = fields.get("ns")
    if isinstance(namespace, list) and namespace:
        return xxh3_128_hexdigest("|".join(map(str, namespace)).encode())
    return None


def _depth(interrupt: Interrupt) -> tuple[int, bool, bool, bool]:
    """Highest for the task that asked. A `@task` shares its entrypoint's checkpoint, so other signs count too."""
    task, namespace = interrupt.task, interrupt.checkpoint.namespace
    is_named = str(interrupt.fields.get("ns")).endswith(f"{task.id}']")
    return namespace.count("|") + bool(namespace), task.resume is not None, is_named, task.is_pushed


def _nested_in(thread: Thread, outer: Interrupt, raised: dict[Checkpoint, list[Interrupt]]) -> Interrupt | None:
    """The original of a copy that has no id: the latest interrupt raised somewhere inside its task."""
    node = node_in(outer.task.path)
    inside = [
        inner
        for checkpoint in thread.during(outer.checkpoint)
        for inner in raised.get(checkpoint, ())
        if outer.task.id in inner.checkpoint.namespace
        or (inner.step is outer.step and inner.task.is_pushed and not outer.task.is_pushed and _calls(node, inner))
        or (inner.checkpoint.namespace.split("|")[-1] == node and _is_during(inner.checkpoint, outer.checkpoint))
    ]
    return max(inside, key=lambda inner: inner.checkpoint.id, default=None)


def _calls(entrypoint: str | None, inner: Interrupt) -> bool:
    return entrypoint is not None and node_in(inner.task.path) == entrypoint


def _is_during(inner: Checkpoint, outer: Checkpoint) -> bool:
    return outer.id < inner.id and all(inner.id < child.id for child in outer.children)
