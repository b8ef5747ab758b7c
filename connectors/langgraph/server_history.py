"""A server thread's history, put back into the checkpoints and writes that it was made from."""

from collections.abc import Iterator
from typing import Any

from oversight_health.connectors.langgraph.blobs import Decoder
from oversight_health.connectors.langgraph.server_api import Item, Server
from oversight_health.connectors.langgraph.threads import BRANCH, ERROR, INTERRUPT, Checkpoint, Thread, Write

_BY_HAND = f"~{INTERRUPT}"


def fetch_thread(server: Server, thread_id: str, decoder: Decoder, *, every_subgraph: bool) -> Thread:
    """The thread as its history has it: with its pauses and what each node wrote, but no answers."""
    states = {_key(state["checkpoint"]): state for state in _states(server, thread_id, every_subgraph)}
    first_run = _run_of(states[min(states, key=lambda key: key[1])]) if states else None
    checkpoints = {key: _checkpoint(state, first_run) for key, state in states.items()}
    thread = Thread(thread_id, checkpoints.values())
    for key, checkpoint in checkpoints.items():
        updates = [child for child in checkpoint.children if thread.source(child) == "update"]
        # An update made in a node's name is listed as that node's result, although the node never ran.
        ran = not updates or thread.next_step(checkpoint) is not None
        for task in states[key]["tasks"]:
            checkpoint.writes += _writes(task, decoder, ran=ran)
        for child in updates:
            before, after = (
                server.values(thread_id, states[one.namespace, one.id]["checkpoint"]) for one in (checkpoint, child)
            )
            checkpoint.writes += [
                Write(child.id, channel, decoder.checked(value), path=_BY_HAND)
                for channel, value in _changes(before, after).items()
            ]
        _add_routes(thread, checkpoint)
    return thread


def _states(server: Server, thread_id: str, every_subgraph: bool) -> Iterator[Item]:
    """The thread's states. A subgraph that paused is asked for its own: its parent lists only its last pause."""
    waiting: list[Any] = [None]
    namespaces = {""}
    while waiting:
        for state in server.history(thread_id, waiting.pop()):
            yield state
            for task in state["tasks"]:
                inner = task.get("checkpoint")
                if inner and (every_subgraph or task.get("interrupts")) and inner["checkpoint_ns"] not in namespaces:
                    namespaces.add(inner["checkpoint_ns"])
                    waiting.append(inner)


def _key(checkpoint: Item) -> tuple[str, str]:
    return checkpoint.get("checkpoint_ns") or "", checkpoint["checkpoint_id"]


def _run_of(state: Item) -> Any:
    return (state.get("metadata") or {}).get("run_id")


def _checkpoint(state: Item, first_run: Any) -> Checkpoint:
    body = {
        "ts": state.get("created_at"),
        "channel_values": {BRANCH + task["name"]: None for task in state["tasks"]},
        # A thread is picked up again exactly when another run writes to it.
        "versions_seen": {INTERRUPT: None if _run_of(state) == first_run else _run_of(state)},
    }
    parent_id = (state.get("parent_checkpoint") or {}).get("checkpoint_id")
    return Checkpoint(*_key(state["checkpoint"]), parent_id, (state.get("metadata"), body))


def _writes(task: Item, decoder: Decoder, *, ran: bool) -> list[Write]:
    written: dict[str, Any] = {}
    if task.get("interrupts"):
        written[INTERRUPT] = [{**pause, "value": decoder.checked(pause.get("value"))} for pause in task["interrupts"]]
    if task.get("error"):
        written[ERROR] = None
    if ran and (result := task.get("result")) is not None:
        channels = result if isinstance(result, dict) and result else {"__return__": result}
        written |= {channel: decoder.checked(value) for channel, value in channels.items()}
    path = "~" + ", ".join(map(str, task.get("path") or ("__pregel_pull", task["name"])))
    return [Write(task["id"], channel, value, path=path) for channel, value in written.items()]


def _changes(before: Any, after: Any) -> dict[str, Any]:
    if not (isinstance(before, dict) and isinstance(after, dict)):
        return {}
    changed = {channel: value for channel, value in after.items() if value != before.get(channel)}
    # A no leaves no mark on a flag that starts out false, and there is no other reason for an update that does nothing.
    return changed or {channel: value for channel, value in after.items() if value is False}


def _add_routes(thread: Thread, checkpoint: Checkpoint) -> None:
    """The writes that started the next nodes, which the history leaves out."""
    last = next((write for write in checkpoint.writes if write.channel not in (INTERRUPT, ERROR)), None)
    for child in checkpoint.children:
        if last and (state := thread.state(child)):
            checkpoint.writes += [Write(last.task_id, channel, None, path=last.path) for channel in state.channels]
