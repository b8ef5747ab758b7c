"""The tasks of a checkpoint that paused or were answered, and what they are called."""

import re
from typing import Any

from msgspec import Struct
from xxhash import xxh3_128_hexdigest

from oversight_health.connectors.langgraph.threads import CONTROL, ERROR, INTERRUPT, RESUME, Checkpoint, Thread, Write

_PULLED = re.compile(r"~__pregel_pull, ([^,]+)")


class Task(Struct, eq=False):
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
