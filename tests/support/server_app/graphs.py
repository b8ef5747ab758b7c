"""Graphs with each kind of pause. They have no checkpointer, so that a server or a test can give them its own."""

import json
import operator
from typing import Annotated, TypedDict

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.func import entrypoint, task
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt


class State(TypedDict, total=False):
    amount: int
    approved: bool
    received: Annotated[list, operator.add]


class Obedient(BaseChatModel):
    """Asks for a refund of each amount in the user's message, then stops."""

    _llm_type = "obedient"
    tool: str = "refund"

    def bind_tools(self, tools, **kwargs):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        amounts = json.loads(messages[-1].content) if messages[-1].type == "human" else []
        calls = [{"name": self.tool, "args": {"amount": n}, "id": f"call-{len(messages)}-{n}"} for n in amounts]
        return ChatResult(generations=[ChatGeneration(message=AIMessage("" if calls else "Done.", tool_calls=calls))])


def refund(amount: int) -> str:
    """Refund an amount."""
    return "Refunded."


def delegate(amount: int) -> str:
    """Have another agent refund an amount, and then another."""
    clerk.invoke({"messages": [{"role": "user", "content": str([amount, 1])}]})
    return "Delegated."


def agent(**options):
    return create_agent(Obedient(), [refund], middleware=[HumanInTheLoopMiddleware({"refund": True}, **options)])


def asking(*actions):
    def node(state):
        return {"received": [interrupt({"action": name, "args": {"amount": state.get("amount")}}) for name in actions]}

    return node


def chain(**nodes):
    return StateGraph(State).add_sequence(list(nodes.items())).add_edge(START, next(iter(nodes)))


def pay(state):
    return {"received": ["paid"]}


def fail(state):
    interrupt({"action": "refund", "args": {"amount": 1}})
    raise RuntimeError("the bank is down")


def hand_back(state):
    answer = interrupt({"action": "notify", "args": {}})
    return Command(graph=Command.PARENT, goto="pay", update={"received": [answer]})


@task
def confirm(action):
    return interrupt({"action": action, "args": {}})


@entrypoint()
def functional(request):
    return [confirm("refund").result(), confirm("notify").result()]


plain = chain(gate=asking("refund"), pay=pay).compile()
unnamed = chain(sign_off=lambda state: {"received": [interrupt("Go ahead?")]}).compile()
two_gates = chain(first=asking("refund"), second=asking("notify")).compile()
questions = chain(gate=asking("refund", "notify", "close")).compile()
parallel = chain(left=asking("refund")).add_node("right", asking("notify")).add_edge(START, "right").compile()
subgraph = chain(inner=two_gates, pay=pay).compile()
nested = chain(outer=subgraph).compile()
failing = chain(gate=fail).compile()
handled = StateGraph(State).add_node("gate", fail, error_handler=pay).add_edge(START, "gate").compile()
handed_back = chain(inner=chain(first=asking("refund"), last=hand_back).compile()).add_node(pay).compile()
static = chain(draft=lambda state: {}, pay=pay).compile(interrupt_before=["pay"])
clerk = create_agent(Obedient(), [refund])
delegating = create_agent(Obedient(tool="delegate"), [delegate])
batched = agent()
per_call = agent(interrupt_mode="per_call")
