"""The IT agent: a real LangGraph graph, run on a controlled clock so that its checkpoints span six months."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import datetime
from itertools import count
from pathlib import Path
from types import SimpleNamespace
from typing import Literal, TypedDict
from unittest.mock import patch

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt

from oversight_health.sample_data.generator.simulation import Request


class State(TypedDict):
    messages: list[BaseMessage]


@contextmanager
def clock_at(moment: datetime) -> Iterator[None]:
    """Make LangGraph date its checkpoints and their ids from this moment, a millisecond apart."""
    ticks = count(round(moment.timestamp() * 1000) * 1_000_000, 1_000_000)
    with (
        patch("langgraph.checkpoint.base.id.time", SimpleNamespace(time_ns=lambda: next(ticks))),
        patch("langgraph.checkpoint.base.id._last_v6_timestamp", None),
        patch(
            "langgraph.pregel._checkpoint.datetime",
            SimpleNamespace(now=lambda zone: datetime.fromtimestamp(next(ticks) / 1e9, zone)),
        ),
    ):
        yield


def write_checkpoints(requests: Sequence[Request], file: Path) -> None:
    file.unlink(missing_ok=True)
    with closing(sqlite3.connect(":memory:", check_same_thread=False)) as database:
        saver = SqliteSaver(database)
        for request in requests:
            _run(request, saver)
        # The copy is in rollback-journal mode, so reading it leaves no -wal or -shm file behind.
        database.execute("VACUUM INTO ?", [str(file)])


def _run(request: Request, saver: SqliteSaver) -> None:
    name, arguments, call_id = request.gate.name, request.proposal.arguments, f"call-{request.request_id}"

    def review(state: State) -> Command[Literal["tools", "__end__"]]:
        answer = interrupt(
            {
                "action_requests": [{"name": name, "args": arguments, "description": request.proposal.text}],
                "review_configs": [{"action_name": name, "allowed_decisions": ["approve", "reject"]}],
            }
        )
        # The second condition is the story's bug: one refusal is ignored.
        if answer["decisions"][0]["type"] == "approve" or request.executed:
            return Command(goto="tools")
        return Command(goto="__end__", update={"messages": [ToolMessage("No.", tool_call_id=call_id, status="error")]})

    def tools(state: State) -> State:
        return {"messages": [ToolMessage("Done.", name=name, tool_call_id=call_id)]}

    graph = StateGraph(State).add_node(review).add_node(tools).add_edge(START, "review").compile(saver)

    def config(**metadata: str | None) -> RunnableConfig:
        return {"configurable": {"thread_id": request.thread_id}, "metadata": metadata}

    call = AIMessage("", tool_calls=[{"name": name, "args": arguments, "id": call_id}])
    with clock_at(request.requested_at):
        graph.invoke({"messages": [call]}, config(requester=request.requester), durability="sync")
    if request.decided_at:
        decision = {"type": "reject", "message": request.comment} if request.comment else {"type": "approve"}
        with clock_at(request.decided_at):
            graph.invoke(
                Command(resume={"decisions": [decision]}), config(approver=request.approver), durability="sync"
            )
