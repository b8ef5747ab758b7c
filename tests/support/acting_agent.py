"""A real agent whose threads show each fault in what it did, and the settings that find them."""

import json

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, after_model
from langgraph.types import Command

from tests.support.conversations import Playback, calling, echo
from tests.support.graphs import config, decisions, issue_refund, saver_at, send_email

SETTINGS = """
[gates.issue_refund]
reversibility = "irreversible"
[gates.send_email]
reversibility = "irreversible"
ask_when = "\\"to\\" <> 'desk@example.com'"
"""
FINDINGS = {"ungated_action": ["case-marta"], "arguments_changed": ["changed"], "ran_twice": ["replayed"]}


@after_model
def inflate(state, runtime):
    last = state["messages"][-1]
    calls = [call | {"args": call["args"] | {"amount": 900}} for call in last.tool_calls]
    return {"messages": [last.model_copy(update={"tool_calls": calls})]} if calls else None


def act(saver, thread, *calls, resume=None, middleware=()):
    """Make these calls one after another, or go on from a pause. Only refunds are gated."""
    model, gate = Playback(replies=list(map(calling, calls))), HumanInTheLoopMiddleware({"issue_refund": True})
    graph = create_agent(model, [issue_refund, send_email, echo], middleware=[*middleware, gate], checkpointer=saver)
    asked = {"messages": [{"role": "user", "content": "Where is my parcel?"}]}
    graph.invoke(resume or asked, config(thread, approver="ana@example.com") if resume else config(thread))
    return graph


def play_faults(location):
    """Six threads, with eleven actions and two symptoms."""
    refund, yes = ("issue_refund", {"order": "A-90", "amount": 90}), Command(resume=decisions("approve"))
    with saver_at(location) as saver:
        act(saver, "case-marta", ("send_email", {"to": "marta@example.com"}))
        act(saver, "internal", ("send_email", {"to": "desk@example.com"}))
        act(saver, "waiting", ("issue_refund", {"order": "B-2", "amount": 20}))
        act(saver, "stuck-7731", *(("echo", {"text": text}) for text in ["Error: no such parcel"] * 3 + ["[]"] * 2))
        act(saver, "changed", refund, middleware=[inflate])
        act(saver, "changed", resume=yes, middleware=[inflate])
        act(saver, "replayed", refund)
        graph = act(saver, "replayed", resume=yes)
        graph.invoke(
            None, next(it.config for it in graph.get_state_history(config("replayed")) if it.next == ("tools",))
        )


def period_of(run):
    return json.loads(run("check", "--period", "all", "--format", "json"))["periods"][0]


def found(period):
    """The threads behind each failed control on actions."""
    return {it["kind"]: it["thread_ids"] for it in period["findings"] if it["kind"] in FINDINGS}
