"""Record what LangGraph forgets about an approval: who decided, what they saw, when, and what a timeout did.

This module runs inside the user's application, so it imports LangGraph and the standard library only.
"""

import json
import os
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from datetime import UTC, datetime
from enum import Enum
from math import isfinite
from pathlib import Path
from typing import Any, Literal, get_args

from langgraph.types import Command, Interrupt

OnTimeout = Literal["denied", "escalated", "default_applied"]

_FORMAT = 1


class Recorder:
    """Appends a line to a log for each answer. It touches neither the graph nor its state.

    On a local POSIX disk, any number of threads and processes can share one log. Elsewhere, give each process a file
    of its own in one folder. A line that cannot be written raises `OSError`, so no answer goes out unrecorded.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = Path(path).absolute()

    def resume(
        self,
        config: Mapping[str, Any],
        pause: Interrupt[Any],
        answer: Any,
        *,
        approver: str | None = None,
        shown: str | None = None,
        opened_at: datetime | None = None,
        decided_at: datetime | None = None,
        comment: str | None = None,
        automatic: bool = False,
        on_timeout: OnTimeout | None = None,
    ) -> Command[Any]:
        """Record an answer, and return the command that delivers it, unchanged, to that pause alone.

        Args:
            config: The config that the graph is run with.
            pause: The interrupt being answered.
            answer: What `interrupt()` will return.
            approver: Who decided.
            shown: The text that was on their screen.
            opened_at: When it appeared there. A time with no zone is local time.
            decided_at: Now, by default. Give the same time to pauses that one click answered together.
            comment: Their reason.
            automatic: True when a rule or a bot decided.
            on_timeout: When a timer sends this answer because nobody did, what the answer does.
        """
        self._append(
            "answered",
            config,
            pause,
            decided_at,
            {"answer": _plain(answer)},
            approver=approver,
            shown=shown,
            opened_at=opened_at,
            comment=comment,
            automatic=automatic or None,
            on_timeout=on_timeout,
        )
        return Command(resume={pause.id: answer})

    def requested(
        self,
        config: Mapping[str, Any],
        pause: Interrupt[Any],
        *,
        gate: str | None = None,
        requester: str | None = None,
        policy_reason: str | None = None,
        planted: bool = False,
    ) -> None:
        """Record that a pause has joined the queue. Without this, only the checkpoints know when it did.

        Args:
            config: The config that the graph is run with.
            pause: The interrupt that awaits an answer.
            gate: A name for the gate, when the payload names no action.
            requester: The person on whose behalf the agent asks.
            policy_reason: Why approval is required.
            planted: True for a known-bad request placed in the queue as a spot check.
        """
        details = {"gate": gate, "requester": requester, "policy_reason": policy_reason, "planted": planted or None}
        self._append("requested", config, pause, None, {}, **details)

    def expired(self, config: Mapping[str, Any], pause: Interrupt[Any], on_timeout: OnTimeout) -> None:
        """Record a timeout that sends no answer: the request is dropped (`denied`) or passed on (`escalated`)."""
        self._append("expired", config, pause, None, {}, on_timeout=on_timeout)

    def _append(
        self,
        event: str,
        config: Mapping[str, Any],
        pause: Interrupt[Any],
        at: datetime | None,
        answer: Mapping[str, Any],
        **details: object,
    ) -> None:
        thread_id = config.get("configurable", {}).get("thread_id")
        if thread_id is None:
            raise ValueError(
                'The config has no thread id. Pass the graph\'s own: {"configurable": {"thread_id": ...}}.'
            )
        if details.get("on_timeout") not in (None, *get_args(OnTimeout)):
            raise ValueError(f"on_timeout must be one of {', '.join(get_args(OnTimeout))}.")
        line = {
            "oversight_recorder": _FORMAT,
            "event": event,
            "at": _utc(at or datetime.now(UTC)),
            "thread_id": str(thread_id),
            "interrupt_id": pause.id,
            "payload": _plain(pause.value),
            **answer,
            **{
                name: _utc(value) if isinstance(value, datetime) else _plain(value)
                for name, value in details.items()
                if value is not None
            },
        }
        _append_line(self._path, json.dumps(line).encode("ascii"))


def _append_line(path: Path, line: bytes) -> None:
    """One unbuffered write in append mode, which is what keeps the lines of concurrent writers whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+b", buffering=0) as log:
        # A crash can leave half a line, which must not spoil this one too.
        log.seek(max(log.seek(0, os.SEEK_END) - 1, 0))
        data = (b"" if log.read(1) in (b"", b"\n") else b"\n") + line + b"\n"
        if log.write(data) != len(data):
            raise OSError(f"Only part of a line could be written to {path}. Check that the disk is not full.")
        os.fsync(log.fileno())


def _utc(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat()


def _plain(value: Any) -> Any:
    """A value as JSON can hold it. Whatever a graph can pause on must be recordable, so the last resort is its text."""
    if isinstance(value, Enum):
        # An integer member is written with its class, as the checkpoint reader does, so that 1 is not read as "yes".
        return {"enum": f"{type(value).__name__}({value.value})"} if type(value.value) is int else _plain(value.value)
    if value is None or isinstance(value, str | int) or (isinstance(value, float) and isfinite(value)):
        return value
    if isinstance(value, Mapping):
        return {str(_plain(key)): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [_plain(item) for item in value]
    if is_dataclass(value) and not isinstance(value, type):
        return {field.name: _plain(getattr(value, field.name)) for field in fields(value)}
    if hasattr(value, "model_dump") and not isinstance(value, type):
        return _plain(value.model_dump())
    return value.isoformat() if isinstance(value, datetime) else str(value)
