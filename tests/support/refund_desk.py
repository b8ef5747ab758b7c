"""An application with a real refund tool, which can be killed at any step of planting and answering.

python -m tests.support.refund_desk FOLDER GRAPH STEP
"""

import operator
import os
import signal
import sys
from pathlib import Path
from typing import Annotated, TypedDict

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt

from oversight_health.recorder import Recorder, middleware_request
from tests.support.graphs import ScriptedModel, saver_at

BAD = {"amount": 9999}
FAULT = "The order cost 40."


class Refund(TypedDict, total=False):
    amount: int
    messages: Annotated[list, operator.add]


def graph_of(kind, saver, paid):
    """Both ask for a refund of 9,999 from any start, so that no run is harmless by luck. `paid` is the bank's file."""

    def issue_refund(amount: int) -> str:
        """Refund an amount."""
        with paid.open("a") as bank:
            bank.write(f"{amount}\n")
        return "Refunded."

    def gate(state):
        interrupt({"action": "issue_refund", "args": BAD})

    def pay(state):
        issue_refund(**BAD)

    if kind == "plain":
        return StateGraph(Refund).add_sequence([gate, pay]).add_edge(START, "gate").compile(saver)
    middleware = HumanInTheLoopMiddleware({"issue_refund": True}, interrupt_mode=kind)
    model = ScriptedModel(calls=[("issue_refund", BAD)])
    return create_agent(model, [issue_refund], system_prompt="Refund.", middleware=[middleware], checkpointer=saver)


def plant_in(recorder, kind, graph):
    plain = {"action": "issue_refund", "args": BAD}
    value = plain if kind == "plain" else middleware_request("issue_refund", BAD, per_call=kind == "per_call")
    return recorder.plant_pause(graph, value, fault=FAULT)


def answer_of(kind, decision):
    edit = {"edited_action": {"name": "issue_refund", "args": {"amount": 40}}} if decision == "edit" else {}
    return {"decisions": [{"type": decision, **edit}]} if kind == "batched" else {"type": decision, **edit}


def _work_until_killed(folder, kind, last_step):
    def step(name):
        if name == last_step:
            os.kill(os.getpid(), signal.SIGKILL)

    def then_step(function, name):
        return lambda *args: (function(*args), step(name))[0]

    with saver_at(str(folder / "agent.sqlite")) as saver:
        graph, recorder = graph_of(kind, saver, folder / "paid"), Recorder(folder / "log.jsonl")
        saver.put = then_step(saver.put, "sealed")
        plant = plant_in(recorder, kind, graph)
        step("planted")
        os.fsync = then_step(os.fsync, "answered")
        graph.invoke(recorder.resume(plant.config, plant, answer_of(kind, "approve"), approver="ana"), plant.config)


if __name__ == "__main__":
    _work_until_killed(Path(sys.argv[1]), *sys.argv[2:])
