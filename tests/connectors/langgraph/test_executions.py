"""Agents that call tools, run by LangGraph with a scripted model."""

import pytest
from deepagents import create_deep_agent
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command, interrupt

from tests.support.graphs import ASK, ScriptedModel, agent, config, decisions, issue_refund, read, send_email

CALLS = [("issue_refund", {"order": f"A-{number}", "amount": 10}) for number in range(3)] + [
    ("send_email", {"to": "a"})
]
EDIT = {"type": "edit", "edited_action": {"name": "issue_refund", "args": {"order": "A-2", "amount": 1}}}
DECISIONS = decisions("reject", "approve", EDIT, {"type": "respond", "message": "Ring them"})
RESULTS = [("rejected", False), ("approved", True), ("edited", True), ("responded", False)]


def test_a_batch_gives_a_record_for_each_call(location, saver):
    graph = agent(saver, CALLS)
    graph.invoke(ASK, config())
    graph.invoke(Command(resume=DECISIONS), config(approver="ana"))
    records = read(location).records
    assert records["outcome", "executed"].rows() == RESULTS
    assert records["position"].to_list() == [0, 1, 2, 3]
    assert records["approver", "wait_is_upper_bound", "refusable"].unique().rows() == [("ana", False, True)]
    assert (records["batch_id"].drop_nulls().n_unique(), records["request_id"].n_unique()) == (1, 4)
    assert records["comment"][3] == "Ring them"
    assert records["parameters"][2] == '{"order":"A-2","amount":10}'


def test_calls_asked_one_by_one(location, saver):
    graph = agent(saver, CALLS, interrupt_mode="per_call")
    asked = sorted(graph.invoke(ASK, config())["__interrupt__"], key=lambda pause: str(pause.value["args"]))
    answers = dict(zip([pause.id for pause in asked], DECISIONS["decisions"], strict=True))
    graph.invoke(Command(resume=answers), config(approver="ana"))
    records = read(location).records
    assert records["outcome", "executed"].rows() == RESULTS
    assert records["approver", "wait_is_upper_bound"].unique().rows() == [("ana", True)]
    assert records["batch_id"].drop_nulls().n_unique() == 1


@pytest.mark.parametrize("durability", ["sync", "async"])
@pytest.mark.parametrize("order", [1, -1])
def test_calls_answered_apart_do_not_share_an_approver(location, saver, durability, order):
    graph = agent(saver, CALLS[2:], interrupt_mode="per_call")
    first, last = graph.invoke(ASK, config(), durability=durability)["__interrupt__"][::order]
    for pause, approver in ((first, "li"), (last, "omar")):
        graph.invoke(Command(resume={pause.id: {"type": "approve"}}), config(approver=approver), durability=durability)
    assert dict(read(location).records["pause_id", "approver"].rows()) == {first.id: None, last.id: "omar"}


@pytest.mark.parametrize("mode", ["batched", "per_call"])
def test_the_decisions_on_offer_set_the_channel_and_whether_a_refusal_can_show(location, saver, mode):
    offered = {"issue_refund": {"allowed_decisions": ["approve"]}, "send_email": {"allowed_decisions": ["respond"]}}
    agent(saver, CALLS[2:], offered, interrupt_mode=mode).invoke(ASK, config())
    assert read(location).records["channel", "refusable"].rows() == [("approval", False), ("help", True)]


@pytest.mark.parametrize("mode", ["batched", "per_call"])
def test_a_rejection_that_the_gate_never_looked_at(location, saver, mode):
    gated = [True]
    gates = {"issue_refund": {"allowed_decisions": ["approve", "reject"], "when": lambda request: bool(gated)}}
    graph = agent(saver, CALLS[:1], gates, interrupt_mode=mode)
    graph.invoke(ASK, config())
    gated.clear()
    graph.invoke(Command(resume=decisions("reject") if mode == "batched" else {"type": "reject"}), config())
    assert read(location).records["outcome", "executed"].rows() == [("rejected", True)]


def proposing(state):
    return {"messages": [AIMessage("", tool_calls=[{"name": "send_email", "args": {"to": "a"}, "id": "call_0"}])]}


def refusing(state):
    interrupt({"action": "send_email", "args": {"to": "a"}})
    return {"messages": [ToolMessage("Rejected.", tool_call_id="call_0", status="error")]}


def shortening(state):
    return {"messages": [state["messages"][-1].model_copy(update={"content": "[cleared]", "status": "success"})]}


@pytest.mark.parametrize(
    ("later", "executed"),
    [
        ({"act": ToolNode([send_email])}, True),
        ({"repeat": lambda state: state}, False),
        ({"shorten": shortening}, False),
        ({"again": proposing, "tools": ToolNode([send_email])}, False),
    ],
    ids=["the tool ran", "the refusal repeated", "the refusal rewritten", "another call with its id"],
)
def test_every_result_of_a_refused_call_is_read(location, saver, later, executed):
    nodes = {"model": proposing, "gate": refusing, **later}
    graph = StateGraph(MessagesState).add_sequence(list(nodes.items())).add_edge(START, "model").compile(saver)
    graph.invoke(ASK, config())
    graph.invoke(Command(resume=False), config())
    assert read(location).records["outcome", "executed"].rows() == [("rejected", executed)]


def test_a_subagents_call_counts_once(location, saver):
    mailer = {
        "name": "mailer",
        "description": "Sends email.",
        "system_prompt": "Send it.",
        "model": ScriptedModel(calls=CALLS[3:]),
        "tools": [send_email],
        "interrupt_on": {"send_email": True},
    }
    delegating = ScriptedModel(calls=[("task", {"description": "Write to them", "subagent_type": "mailer"})])
    graph = create_deep_agent(delegating, subagents=[mailer], checkpointer=saver)
    graph.invoke(ASK, config())
    graph.invoke(Command(resume=decisions("approve")), config(approver="ana"))
    records = read(location).records
    assert records["gate", "outcome", "approver", "executed"].rows() == [("send_email", "approved", "ana", True)]


def hand_written(saver, *routes):
    """An agent with a gate for each route, which maps an answer to the next node."""

    def gate(route):
        def ask(state):
            call = state["messages"][-1].tool_calls[0]
            return Command(goto=route[interrupt({"action": call["name"], "args": call["args"]})])

        return ask

    def explain(state):
        return {"messages": ToolMessage("The user declined.", tool_call_id=state["messages"][-1].tool_calls[0]["id"])}

    graph = StateGraph(MessagesState).add_node("tools", ToolNode([issue_refund])).add_node(explain)
    graph.add_node("model", lambda state: {"messages": ScriptedModel(calls=CALLS[:1]).invoke(state["messages"])})
    for number, route in enumerate(routes):
        graph.add_node(f"gate{number}", gate(route))
    return graph.add_edge(START, "model").add_edge("model", "gate0").compile(saver)


@pytest.mark.parametrize(
    ("routes", "answers", "executed", "requests"),
    [
        ([{"no": "tools"}], ["no"], [True], 1),
        ([{"no": "__end__"}], ["no"], [False], 1),
        ([{"no": "explain"}], ["no"], [None], 1),
        ([{"no": "gate0", "yes": "tools"}], ["no", "yes"], [False, True], 2),
        ([{"yes": "gate1"}, {"yes": "tools"}], ["yes", "yes"], [True, True], 1),
        ([{"yes": "gate1"}, {"no": "__end__"}], ["yes", "no"], [None, False], 1),
    ],
)
def test_what_ran_after_a_hand_written_gate(location, saver, routes, answers, executed, requests):
    graph = hand_written(saver, *routes)
    graph.invoke(ASK, config())
    for answer in answers:
        graph.invoke(Command(resume=answer), config())
    records = read(location).records
    assert (records["executed"].to_list(), records["request_id"].n_unique()) == (executed, requests)


def test_a_second_signature_keeps_its_request_from_pending_to_decided(location, saver):
    graph = hand_written(saver, {"yes": "gate1"}, {"yes": "tools"})
    graph.invoke(ASK, config())
    graph.invoke(Command(resume="yes"), config())
    assert read(location).records["request_id"].n_unique() == 1


def test_a_result_written_by_hand_is_not_a_run(location, saver):
    graph = hand_written(saver, {})
    call = graph.invoke(ASK, config())["messages"][-1].tool_calls[0]
    graph.update_state(config(), {"messages": ToolMessage("Not today", tool_call_id=call["id"])}, as_node="tools")
    assert read(location).records["outcome", "executed"].rows() == [("bypassed", False)]
