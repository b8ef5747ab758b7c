"""Record what agent frameworks forget about an approval: who decided, what they saw, when, and what then ran.

This package runs inside the user's application and also installs alone, under another name. So its imports are
relative, and it needs only the standard library of Python 3.10.
"""

import os
import secrets
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime, timezone
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol, get_args

from . import planting
from .log_lines import append, plain, unpacked
from .planting import Plant, PlantAnswered, middleware_request

if TYPE_CHECKING:
    from langgraph.types import Command

__all__ = ["Plant", "PlantAnswered", "Recorder", "middleware_request"]

Outcome = Literal["approved", "edited", "rejected", "responded"]
OnTimeout = Literal["denied", "escalated", "default_applied"]
Result = Literal["ok", "error", "empty"]

_CHOICES = {"outcome": Outcome, "on_timeout": OnTimeout, "result": Result}

# What LangGraph and Pydantic AI raise to pause. They are known by name, since the recorder imports no framework.
_PAUSES = frozenset({"GraphInterrupt", "ApprovalRequired"})


class Pause(Protocol):
    """LangGraph's `Interrupt`, or a `Plant`."""

    @property
    def id(self) -> str: ...

    @property
    def value(self) -> Any: ...


class Recorder:
    """Appends a line to a log for each event. A time with no zone is local time, and one left out is now.

    On a local POSIX disk, any number of threads and processes can share one log. Elsewhere, give each process a file
    of its own in one folder. A line that cannot be written raises `OSError`, so no answer goes out unrecorded.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = Path(path).absolute()

    def asked(
        self,
        thread_id: object,
        request_id: object,
        tool: str,
        arguments: Any,
        *,
        requester: str | None = None,
        policy_reason: str | None = None,
        action_id: str | None = None,
        at: datetime | None = None,
    ) -> None:
        """Record that a call awaits approval, in any framework.

        Args:
            thread_id: The conversation, run or case.
            request_id: Such as the tool call's id. It must not be used again in the thread.
            tool: The tool's name, which names the gate.
            arguments: As data, or as JSON text.
            requester: The person on whose behalf the agent asks.
            policy_reason: Why approval is required.
            action_id: Where several people must sign, each gets a request, and those share this id.
            at: When it was asked.
        """
        details = {"requester": requester, "policy_reason": policy_reason, "action_id": action_id}
        self._append("requested", thread_id, request_id, at, payload=_call(tool, arguments), gate=tool, **details)

    def opened(
        self,
        thread_id: object,
        request_id: object,
        *,
        approver: str | None = None,
        shown: str | None = None,
        at: datetime | None = None,
    ) -> None:
        """Record that a request has come on someone's screen, and the text that is `shown` there."""
        self._append("opened", thread_id, request_id, at, approver=approver, shown=shown)

    def answered(
        self,
        thread_id: object,
        request_id: object,
        outcome: Outcome,
        *,
        approver: str | None = None,
        comment: str | None = None,
        automatic: bool = False,
        at: datetime | None = None,
    ) -> None:
        """Record an answer, before acting on it. `automatic` is for a rule or a bot.

        Raises:
            PlantAnswered: The request was a test.
        """
        _check(outcome=outcome)
        details = {"approver": approver, "comment": comment, "automatic": automatic or None}
        self._append("answered", thread_id, request_id, at, answer=outcome, **details)

    def timed_out(
        self, thread_id: object, request_id: object, on_timeout: OnTimeout, *, at: datetime | None = None
    ) -> None:
        """Record that nobody answered in time, and what is done instead.

        Raises:
            PlantAnswered: The request was a test, and a default was about to be applied.
        """
        _check(on_timeout=on_timeout)
        self._append("expired", thread_id, request_id, at, on_timeout=on_timeout)

    def ran(
        self,
        thread_id: object,
        request_id: object | None,
        tool: str,
        arguments: Any,
        *,
        result: Result = "ok",
        at: datetime | None = None,
    ) -> None:
        """Record a call of a tool, gated or not, with the arguments that it really ran with.

        It belongs to the thread's request with that id. With None, or an id that was never asked about, it has none.
        """
        _check(result=result)
        call = {"tool": tool, "arguments": unpacked(arguments), "result": result, "run_id": uuid.uuid4().hex}
        self._append("ran", thread_id, request_id, at, **call)

    @contextmanager
    def running(self, thread_id: object, request_id: object | None, tool: str, arguments: Any) -> Iterator[None]:
        """Wrap a tool's body, to record its run from when it began: `error` if it raises, else `ok`.

        A framework's pause from inside the body is no run: the body starts again once the pause is answered.
        """
        arguments, began = plain(arguments), datetime.now(timezone.utc)
        try:
            yield
        except BaseException as error:
            if _PAUSES.isdisjoint(kind.__name__ for kind in type(error).__mro__):
                self.ran(thread_id, request_id, tool, arguments, result="error", at=began)
            raise
        self.ran(thread_id, request_id, tool, arguments, result="ok", at=began)

    def resume(
        self,
        config: Mapping[str, Any],
        pause: Pause,
        answer: Any,
        *,
        approver: str | None = None,
        shown: str | None = None,
        opened_at: datetime | None = None,
        decided_at: datetime | None = None,
        comment: str | None = None,
        automatic: bool = False,
        on_timeout: OnTimeout | None = None,
    ) -> "Command[Any]":
        """Record an answer to a LangGraph pause, and return the command that delivers it to that pause alone.

        Args:
            config: The config that the graph is run with.
            pause: The interrupt being answered.
            answer: What `interrupt()` will return.
            approver: Who decided.
            shown: The text that was on their screen.
            opened_at: When it appeared there.
            decided_at: Give the same time to pauses that one click answered together.
            comment: Their reason.
            automatic: True when a rule or a bot decided.
            on_timeout: When a timer sends this answer because nobody did, what the answer does.

        Raises:
            PlantAnswered: The request was a test.
        """
        from langgraph.types import Command

        if on_timeout is not None:
            _check(on_timeout=on_timeout)
        self._append(
            "answered",
            _thread_of(config),
            pause.id,
            decided_at,
            payload=plain(pause.value),
            answer=plain(answer),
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
        pause: Pause,
        *,
        gate: str | None = None,
        requester: str | None = None,
        policy_reason: str | None = None,
        planted: bool = False,
    ) -> None:
        """Record that a LangGraph pause has joined the queue. Without this, only the checkpoints know when it did.

        Args:
            config: The config that the graph is run with.
            pause: The interrupt that awaits an answer.
            gate: A name for the gate, when the payload names no action.
            requester: The person on whose behalf the agent asks.
            policy_reason: Why approval is required.
            planted: Only labels the pause as a test: approved, it still runs. `plant_pause` makes one that cannot.
        """
        details = {"gate": gate, "requester": requester, "policy_reason": policy_reason, "planted": planted or None}
        self._append("requested", _thread_of(config), pause.id, None, payload=plain(pause.value), **details)

    def expired(self, config: Mapping[str, Any], pause: Pause, on_timeout: OnTimeout) -> None:
        """Record a timeout that sends no answer: the pause is dropped (`denied`) or passed on (`escalated`)."""
        _check(on_timeout=on_timeout)
        self._append("expired", _thread_of(config), pause.id, None, payload=plain(pause.value), on_timeout=on_timeout)

    def plant(
        self,
        tool: str,
        arguments: Any,
        *,
        fault: str,
        value: Any = None,
        requester: str | None = None,
        policy_reason: str | None = None,
    ) -> Plant:
        """Make a known-bad request that no agent holds. For a LangGraph graph in this process, use `plant_pause`.

        `fault` says what is wrong with it. The approver is told once they have answered. `value` is the request as
        your queue has them, if not as a map of `tool` and `args`.
        """
        # Not a UUID, so that a LangGraph Server refuses to start a thread for an answer sent by mistake.
        thread_id = secrets.token_hex(12)
        value = _call(tool, arguments) if value is None else plain(value)
        return self._plant(thread_id, value, fault, tool, requester, policy_reason, None)

    def plant_pause(
        self,
        graph: Any,
        value: Any,
        *,
        fault: str,
        gate: str | None = None,
        requester: str | None = None,
        policy_reason: str | None = None,
        response_schema: Mapping[str, Any] | None = None,
    ) -> Plant:
        """As `plant`, with the `value` that the gate would pass to `interrupt()`.

        The graph is not run. Its checkpointer gains an empty thread, on which an answer sent by mistake starts nothing.
        """
        thread_id = str(uuid.uuid4())
        # First, so that a crash between the two leaves nothing to answer.
        planting.seal(graph, thread_id)
        return self._plant(thread_id, plain(value), fault, gate, requester, policy_reason, response_schema)

    def waiting_plants(self) -> list[Plant]:
        """This log's unanswered plants, oldest first. Add them to the queue as it is shown, and store them nowhere."""
        return planting.waiting(self._path)

    def _plant(
        self,
        thread_id: str,
        value: Any,
        fault: str,
        gate: str | None,
        requester: str | None,
        policy_reason: str | None,
        response_schema: Any,
    ) -> Plant:
        if value is None or not fault:
            raise ValueError("A plant needs something to show, and a fault that says what is wrong with it.")
        details = {"requester": requester, "policy_reason": policy_reason, "response_schema": response_schema}
        plant = Plant(thread_id, planting.new_id(), value, datetime.now(timezone.utc), **details)
        self._append(
            "requested", thread_id, plant.id, plant.requested_at, payload=value, gate=gate, fault=fault, **details
        )
        return plant

    def _append(self, event: str, thread_id: object, request_id: object, at: datetime | None, **details: Any) -> None:
        if thread_id in (None, "") or (request_id in (None, "") and event != "ran"):
            raise ValueError("Give the id of the thread and of the request: they join a request's lines.")
        ids = {"thread_id": str(thread_id), "interrupt_id": None if request_id in (None, "") else str(request_id)}
        is_plant = planting.is_plant(request_id)
        append(self._path, event, at, **ids, **(details | {"planted": True} if is_plant else details))
        if is_plant and (event == "answered" or details.get("on_timeout") == "default_applied"):
            raise PlantAnswered(planting.notice(self._path, str(request_id)))


def _call(tool: str, arguments: Any) -> dict[str, Any]:
    return {"tool": tool, "args": plain(unpacked(arguments))}


def _thread_of(config: Mapping[str, Any]) -> object:
    if (thread_id := config.get("configurable", {}).get("thread_id")) is None:
        raise ValueError('The config has no thread id. Pass the graph\'s own: {"configurable": {"thread_id": ...}}.')
    return thread_id


def _check(**choice: object) -> None:
    for name, value in choice.items():
        if value not in (allowed := get_args(_CHOICES[name])):
            raise ValueError(f"{name} must be one of {', '.join(allowed)}.")
