"""Small graphs for LangGraph to run, on real checkpointers."""

import operator
import sqlite3
import uuid
from contextlib import closing, contextmanager
from typing import Annotated, TypedDict

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt

from oversight_health.connectors.readers import read_source
from oversight_health.connectors.source_settings import Limits, ReadSettings, Source

REFUND = {"action": "issue_refund", "args": {"order": "A-1", "amount": 120}}
ASK = {"messages": [{"role": "user", "content": "Please deal with this."}]}


class State(TypedDict, total=False):
    order: dict
    approver: str
    notes: Annotated[list, operator.add]


@contextmanager
def saver_at(location, serde=None):
    """A checkpointer on a SQLite path or a PostgreSQL URL."""
    if str(location).startswith("postgresql://"):
        with PostgresSaver.from_conn_string(location) as saver:
            saver.serde = serde or saver.serde
            saver.setup()
            yield saver
    else:
        with closing(sqlite3.connect(location, check_same_thread=False)) as connection:
            connection.execute("PRAGMA synchronous = OFF")
            yield SqliteSaver(connection, serde=serde)


def read(location, limits=None, **source):
    return read_source(Source(location=str(location), **source), ReadSettings(limits=limits or Limits()))


def config(thread="t", **metadata):
    return {"configurable": {"thread_id": thread}, "metadata": metadata}


def asking(*payloads):
    """A node that asks each of these in turn."""
    return lambda state: {"notes": [repr(interrupt(payload)) for payload in payloads]}


def working(state):
    return {"notes": ["done"]}


def in_line(saver=None, /, *, interrupt_before=None, **nodes):
    graph = StateGraph(State).add_sequence(list(nodes.items())).add_edge(START, next(iter(nodes)))
    return graph.compile(saver, interrupt_before=interrupt_before)


def side_by_side(saver=None, /, **nodes):
    graph = StateGraph(State)
    for name, node in nodes.items():
        graph.add_node(name, node).add_edge(START, name)
    return graph.compile(saver)


@tool
def issue_refund(order: str, amount: int) -> str:
    """Refund an order."""
    return f"Refunded {amount} on {order}."


@tool
def send_email(to: str) -> str:
    """Send an email."""
    return f"Sent to {to}."


class ScriptedModel(BaseChatModel):
    """Makes the given (name, arguments) calls after each message from the user, and otherwise says it is done."""

    calls: list

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **options):
        calls = [{"name": name, "args": args, "id": f"call_{uuid.uuid4().hex}"} for name, args in self.calls]
        reply = AIMessage("", tool_calls=calls) if messages[-1].type == "human" else AIMessage("Done.")
        return ChatResult(generations=[ChatGeneration(message=reply)])


def agent(saver, calls, interrupt_on=None, **options):
    """An agent whose tools both need approval, through the middleware."""
    gates = HumanInTheLoopMiddleware(interrupt_on or {"issue_refund": True, "send_email": True}, **options)
    return create_agent(ScriptedModel(calls=calls), [issue_refund, send_email], middleware=[gates], checkpointer=saver)


def decisions(*kinds):
    return {"decisions": [{"type": kind} if isinstance(kind, str) else kind for kind in kinds]}
