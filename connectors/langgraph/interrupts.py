"""A thread's interrupts, each once: subgraphs and entrypoints store a copy at every level they pass through."""

from typing import Any

from msgspec import Struct, field
from xxhash import xxh3_128_hexdigest

from oversight_health.connectors.langgraph.blobs import DAMAGED, Unreadable
from oversight_health.connectors.langgraph.tasks import Task, node_in, tasks_of
from oversight_health.connectors.langgraph.threads import INTERRUPT, Checkpoint, Thread, Write

# The deprecated `NodeInterrupt` gives every pause this id.
_NO_ID = "placeholder-id"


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
    """Oldest first."""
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
    """A `@task` and its entrypoint share a checkpoint, so there the signs of having asked decide."""
    task, namespace = interrupt.task, interrupt.checkpoint.namespace
    is_named = str(interrupt.fields.get("ns")).endswith(f"{task.id}']")
    return namespace.count("|") + bool(namespace), task.resume is not None, is_named, task.is_pushed


def _nested_in(thread: Thread, outer: Interrupt, raised: dict[Checkpoint, list[Interrupt]]) -> Interrupt | None:
    """Without an id to go by: the latest interrupt raised somewhere inside this one's task."""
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
