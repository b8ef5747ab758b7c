from typing import TypedDict

import pytest
from langchain.agents import create_agent
from langgraph.graph import START, StateGraph
from langgraph.types import Command

from oversight_health.connectors.reading import warnings_on
from tests.support.graphs import ASK, REFUND, ScriptedModel, asking, config, in_line, read, send_email, working


@pytest.mark.parametrize("nested", [False, True])
def test_static_pauses_are_suspected_and_then_counted(location, saver, nested):
    graph = in_line(None if nested else saver, draft=working, commit=working, interrupt_before=["commit"])
    graph = in_line(saver, inner=graph) if nested else graph
    for thread in ("resumed", "waiting"):
        graph.invoke({"notes": []}, config(thread))
    graph.invoke(None, config("resumed", approver="ana"))

    unset = read(location)
    assert unset.records.is_empty()
    assert warnings_on(unset.account)[0].endswith('static_gates = ["commit"]')

    reading = read(location, static_gates=["commit"])
    assert sorted(reading.records["thread_id", "gate", "outcome", "approver", "refusable"].rows()) == [
        ("resumed", "commit", "approved", "ana", False),
        ("waiting", "commit", "pending", None, False),
    ]
    (warning,) = warnings_on(reading.account)
    assert "stay out of every approval rate" in warning


def test_the_node_after_a_skipped_gate_is_not_suspected(location, saver):
    graph = in_line(saver, draft=working, commit=working, tell=working, interrupt_before=["commit"])
    graph.invoke({"notes": []}, config())
    graph.update_state(config(), {"notes": ["denied"]}, as_node="commit")
    graph.invoke(None, config())
    assert read(location).account.suspected_static_gates == ("commit",)


def test_a_pause_before_tools_names_each_call(location, saver):
    model = ScriptedModel(calls=[("send_email", {"to": "a"}), ("send_email", {"to": "b"})])
    graph = create_agent(model, [send_email], checkpointer=saver, interrupt_before=["tools"])
    message = graph.invoke(ASK, config())["messages"][-1]
    ids = read(location, static_gates=["tools"]).records["record_id"].to_list()
    message.tool_calls[1]["args"] = {"to": "legal"}
    graph.update_state(config(), {"messages": [message]})
    graph.invoke(None, config())
    assert read(location, static_gates=["tools"]).records["record_id", "gate", "outcome", "executed"].rows() == [
        (ids[0], "send_email", "approved", True),
        (ids[1], "send_email", "edited", True),
    ]


def test_interrupts_and_retries_are_not_taken_for_static_pauses(location, saver):
    failures = [ConnectionError()]

    def commit(state):
        if failures:
            raise failures.pop()

    graph = in_line(saver, draft=working, gate=asking(REFUND), commit=commit)
    graph.invoke({"notes": []}, config())
    graph.update_state(config(), {"notes": ["chased"]})
    with pytest.raises(ConnectionError):
        graph.invoke(Command(resume=True), config())
    graph.invoke(None, config())
    assert read(location).account.suspected_static_gates == ()

    reading = read(location, static_gates=["draft", "gate"])
    assert reading.records["gate"].to_list() == ["issue_refund"]
    assert "no run has paused before draft, gate" in reading.account.warnings[0]


def test_the_node_that_waited_unnamed_on_an_old_release_is_suspected_and_counted(unpacked):
    location, _ = unpacked("static-0.2")
    assert read(location).account.suspected_static_gates == ("ask_editor",)
    records = read(location, static_gates=["ask_editor"]).records
    waits = (records["decided_at"] - records["requested_at"]).dt.total_seconds()
    assert (records["gate", "outcome"].rows(), waits.to_list()) == ([("ask_editor", "responded")] * 5, [15] * 5)


class Memo(TypedDict, total=False):
    text: str
    approved: bool
    manager_decision: str
    human_feedback: str
    needs_approval: bool
    reviewer: str
    light: str


def paused_memo(saver):
    nodes = [("draft", lambda state: {"text": "Hello"}), ("sign_off", lambda state: {})]
    graph = StateGraph(Memo).add_sequence(nodes).add_edge(START, "draft").compile(saver, interrupt_before=["sign_off"])
    graph.invoke({"approved": False}, config())
    return graph


@pytest.mark.parametrize(
    ("update", "outcome"),
    [
        ({"approved": True}, "approved"),
        ({"approved": False}, "rejected"),
        ({"manager_decision": "Deny", "reviewer": "ana"}, "rejected"),
        ({"human_feedback": "no"}, "rejected"),
        ({"approved": True, "needs_approval": False, "text": "Hello"}, "approved"),
        ({"approved": True, "text": "Dear Sir"}, "edited"),
        ({"text": "Dear Sir"}, "edited"),
        ({"text": "Hello", "reviewer": "ana"}, "approved"),
        ({"manager_decision": "hold"}, "unknown"),
        ({"approved": True, "manager_decision": "deny"}, "unknown"),
    ],
    ids=str,
)
@pytest.mark.parametrize("in_one_call", [False, True])
def test_a_verdict_written_into_the_state_is_the_outcome(location, saver, update, outcome, in_one_call):
    graph = paused_memo(saver)
    if not in_one_call:
        graph.update_state(config(), update)
    graph.invoke(Command(update=update) if in_one_call else None, config())
    assert read(location, static_gates=["sign_off"]).records["outcome"].to_list() == [outcome]


@pytest.mark.parametrize("as_node", [None, "sign_off"])
def test_a_verdict_counts_when_it_is_written_even_if_the_run_never_goes_on(location, saver, as_node):
    paused_memo(saver).update_state(config(approver="ana"), {"approved": False}, as_node)
    records = read(location, static_gates=["sign_off"]).records
    assert records["outcome", "approver"].rows() == [("rejected", "ana")]
    assert records["decided_at"].null_count() == 0


def test_the_settings_can_name_the_field_that_holds_the_verdict(location, saver):
    graph = paused_memo(saver)
    graph.update_state(config(), {"light": "red"})
    graph.invoke(None, config())
    settings = {"static_gates": ["sign_off"], "columns": {"outcome": "light"}}
    assert read(location, **settings).account.unknown_answers == {"red": 1}
    assert read(location, **settings, outcomes={"rejected": ["red"]}).records["outcome"].to_list() == ["rejected"]
