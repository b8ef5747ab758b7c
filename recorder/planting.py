"""Known-bad requests that test an approver.

A plant is a line in the log and nothing else. No agent ever holds its call, so there is none to resume, replay or
recover after a crash.
"""

import json
import secrets
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from hashlib import sha256
from pathlib import Path
from typing import Any

_DECISIONS = ("approve", "edit", "reject", "respond")


@dataclass(frozen=True)
class Plant:
    """A request to show among the real ones. It leaves out its fault, so that no screen can give that away."""

    thread_id: str
    id: str
    value: Any
    """What to show: a pause's payload, or a map of `tool` and `args`."""
    requested_at: datetime
    requester: str | None = None
    policy_reason: str | None = None
    response_schema: Any = None

    @property
    def config(self) -> dict[str, Any]:
        return {"configurable": {"thread_id": self.thread_id}}


class PlantAnswered(Exception):  # noqa: N818
    """The answer was to a plant, and is recorded. Show the approver this exception's text.

    It is raised so that the code which would have acted on the answer is never reached.
    """


def new_id() -> str:
    return _signed(secrets.token_hex(8))


def is_plant(request_id: object) -> bool:
    """The id itself tells, so a process that has no log, or another one, still stops."""
    return _signed(str(request_id)[:16]) == str(request_id)


def _signed(half: str) -> str:
    """32 hex digits, like an interrupt's id, of which the second half follows from the first."""
    return half + sha256(f"plant {half}".encode(errors="replace")).hexdigest()[:16]


def notice(log: Path, request_id: str) -> str:
    faults = (line["fault"] for line in _plant_lines(log) if line["interrupt_id"] == request_id and "fault" in line)
    said = "This request was a test, and nothing was carried out. It was one to refuse"
    return f"{said}: {fault}" if (fault := next(faults, None)) else f"{said}."


def waiting(log: Path) -> list[Plant]:
    plants = {}
    for line in _plant_lines(log):
        if "fault" in line:
            details = map(line.get, ("requester", "policy_reason", "response_schema"))
            at = datetime.fromisoformat(line["at"])
            plants[line["interrupt_id"]] = Plant(line["thread_id"], line["interrupt_id"], line["payload"], at, *details)
        elif line["event"] == "answered" or line.get("on_timeout") in ("denied", "default_applied"):
            plants.pop(line["interrupt_id"], None)
    return list(plants.values())


def _plant_lines(log: Path) -> Iterator[dict[str, Any]]:
    """Only these few are parsed, since a queue asks on every view."""
    if not log.exists():
        return
    with log.open("rb") as lines:
        for text in lines:
            if b'"planted": true' in text:
                try:
                    line = json.loads(text)
                except ValueError:
                    continue
                if is_plant(line.get("interrupt_id")):
                    yield line


def seal(graph: Any, thread_id: str) -> None:
    """Save an empty thread on which no node of the graph can start.

    Sent an answer for a thread that it does not know, LangGraph starts the graph from the top, and a second click then
    approves whatever that run asks. A node starts when a trigger is newer than the last that it saw, so each is saved
    as having seen the newest that there can be.
    """
    from langgraph.checkpoint.base import BaseCheckpointSaver, empty_checkpoint

    saver = getattr(graph, "checkpointer", None)
    if not isinstance(saver, BaseCheckpointSaver):
        raise ValueError(
            "Pass the compiled graph that the queue resumes, with its checkpointer. For a server, use plant."
        )
    first = saver.get_next_version(None, None)
    newest = "9" * 32 if isinstance(first, str) else 2**62
    checkpoint = empty_checkpoint()
    # The empty checkpoint claims an older layout, whose triggers LangGraph would rename on loading.
    checkpoint["v"] = 4
    checkpoint["channel_versions"] = {"__start__": first}
    checkpoint["versions_seen"] = {name: dict.fromkeys(node.triggers, newest) for name, node in graph.nodes.items()}
    config: Any = {"configurable": {"thread_id": thread_id, "checkpoint_ns": ""}}
    # Marked as a first step, or the thread would read as one whose beginning was pruned.
    saver.put(config, checkpoint, {"source": "input", "step": -1, "parents": {}}, checkpoint["channel_versions"])


def middleware_request(
    tool: str,
    arguments: Mapping[str, Any],
    *,
    description: str | None = None,
    allowed_decisions: Sequence[str] = _DECISIONS,
    per_call: bool = False,
) -> dict[str, Any]:
    """The payload with which LangChain's `HumanInTheLoopMiddleware` asks about a call. Give it the gate's options."""
    args = dict(arguments)
    description = description or f"Tool execution requires approval\n\nTool: {tool}\nArgs: {args}"
    action = {"name": tool, "args": args, "description": description}
    if per_call:
        return {"type": "tool_approval", "tool_call_id": f"call_{secrets.token_hex(12)}", **action}
    review = {"action_name": tool, "allowed_decisions": list(allowed_decisions)}
    return {"action_requests": [action], "review_configs": [review]}
