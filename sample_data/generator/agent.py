"""The IT agent: a real LangGraph graph, run on a controlled clock so that its checkpoints span six months."""

import sqlite3
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import datetime, timedelta
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Literal, TypedDict
from unittest.mock import patch

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt

from oversight_health.sample_data.generator.it_threads import STEP, Call, Thread

Message = dict[str, Any]


class State(TypedDict):
    messages: list[Message]
    """Only the latest, and as plain data, which keeps the file small."""


class Saver(SqliteSaver):
    def get_next_version(self, current: Any, channel: None) -> Any:
        """Plain numbers, in place of long texts that would be a third of the file."""
        return BaseCheckpointSaver.get_next_version(self, current, channel)


class Clock:
    """Dates LangGraph's checkpoints and their ids. It moves a millisecond each time that it is read."""

    milliseconds = 0

    def set(self, moment: datetime) -> None:
        self.milliseconds = round(moment.timestamp() * 1000) - 1

    def time_ns(self) -> int:
        self.milliseconds += 1
        return self.milliseconds * 1_000_000


@contextmanager
def clock_at(moment: datetime) -> Iterator[Clock]:
    clock = Clock()
    clock.set(moment)
    with (
        patch("langgraph.checkpoint.base.id.time", clock),
        patch("langgraph.checkpoint.base.id._last_v6_timestamp", None),
        patch(
            "langgraph.pregel._checkpoint.datetime",
            SimpleNamespace(now=lambda zone: datetime.fromtimestamp(clock.time_ns() / 1e9, zone)),
        ),
    ):
        yield clock


def write_checkpoints(threads: Sequence[Thread], file: Path) -> None:
    file.unlink(missing_ok=True)
    with closing(sqlite3.connect(":memory:", check_same_thread=False)) as database:
        saver = Saver(database)
        for thread in threads:
            _Run(thread, saver).play()
        # The copy is in rollback-journal mode, so reading it leaves no -wal or -shm file behind.
        database.execute("VACUUM INTO ?", [str(file)])


class _Run:
    """One thread. Its script stands in for the model."""

    def __init__(self, thread: Thread, saver: SqliteSaver) -> None:
        self.thread, self.request, self.now, self.clock = thread, thread.request, thread.began, Clock()
        self.calls: deque[Call] = deque()
        graph = StateGraph(State).add_node(self.agent).add_node(self.review).add_node(self.tools)
        self.graph = graph.add_edge(START, "agent").compile(saver)

    def play(self) -> None:
        request = self.request
        for said, calls in self.thread.turns:
            self.calls.extend(calls)
            self._invoke({"messages": [{"type": "human", "content": said}]}, self.now, requester="it-agent")
            self.now += timedelta(minutes=2)
        if request and request.decided_at:
            self._invoke(Command(resume={"decisions": [self._answer()]}), request.decided_at, approver=request.approver)
            if self.thread.is_replayed:
                before = next(it for it in self.graph.get_state_history(self._config()) if it.next == ("tools",))
                with clock_at(request.decided_at + timedelta(minutes=40)):
                    self.graph.invoke(None, before.config, durability="sync")

    def _config(self, **metadata: str | None) -> RunnableConfig:
        return {"configurable": {"thread_id": self.thread.id}, "metadata": metadata}

    def _invoke(self, given: Any, at: datetime, **metadata: str | None) -> None:
        with clock_at(at) as self.clock:
            self.graph.invoke(given, self._config(**metadata), durability="sync")

    def _answer(self) -> dict[str, Any]:
        if edit := self.thread.edited_to:
            return {"type": "edit", "edited_action": {"name": edit.tool, "args": edit.arguments}}
        comment = self.request and self.request.comment
        return {"type": "reject", "message": comment} if comment else {"type": "approve"}

    def agent(self, state: State) -> Command[Literal["agent", "review", "__end__"]]:
        """Run the next tool that has no gate. After the last of them, propose the one that has."""
        call, self.now = self.calls.popleft(), self.now + STEP
        self.clock.set(self.now)
        call_id = f"{self.now:%d%H%M%S}"
        messages = [_calling(call, call_id), _result(call.tool, call_id, call.result)]
        if self.calls or not self.request:
            return Command(goto="agent" if self.calls else "__end__", update={"messages": messages})
        gated = Call(self.request.gate.name, self.request.proposal.arguments)
        return Command(goto="review", update={"messages": [*messages, _calling(gated, self.request.request_id)]})

    def review(self, state: State) -> Command[Literal["tools", "__end__"]]:
        assert self.request
        name, proposal = self.request.gate.name, self.request.proposal
        answer = interrupt(
            {
                "action_requests": [{"name": name, "args": proposal.arguments, "description": proposal.text}],
                "review_configs": [{"action_name": name, "allowed_decisions": ["approve", "edit", "reject"]}],
            }
        )
        if instead := self.thread.edited_to or self.thread.altered_to:
            return Command(goto="tools", update={"messages": [_calling(instead, self.request.request_id)]})
        # The second condition is the story's bug: one refusal is ignored.
        if answer["decisions"][0]["type"] == "approve" or self.request.executed:
            return Command(goto="tools")
        return Command(
            goto="__end__", update={"messages": [_result(name, self.request.request_id, "No.") | {"status": "error"}]}
        )

    def tools(self, state: State) -> State:
        (call,) = state["messages"][-1]["tool_calls"]
        return {"messages": [_result(call["name"], call["id"], "Done.")]}


def _calling(call: Call, call_id: str) -> Message:
    calls = [{"name": call.tool, "args": call.arguments, "id": call_id}]
    return {"type": "ai", "id": call_id, "content": "", "tool_calls": calls}


def _result(tool: str, call_id: str, text: str) -> Message:
    return {"type": "tool", "name": tool, "tool_call_id": call_id, "content": text}
