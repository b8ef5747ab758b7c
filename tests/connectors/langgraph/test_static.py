import pytest
from langchain.agents import create_agent
from langgraph.types import Command

from oversight_health.connectors.remarks import warnings_on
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
