"""Plain `interrupt()` in graphs that LangGraph really runs."""

from datetime import UTC, datetime
from enum import Enum, auto

import pytest
from langgraph.func import entrypoint, task
from langgraph.graph import START, StateGraph
from langgraph.types import Command, Send, interrupt

from oversight_health import Recorder
from tests.support.graphs import REFUND, State, asking, config, in_line, read, side_by_side, working


class Choice(Enum):
    REJECT = auto()
    APPROVE = auto()


def rows(location, *columns, **source):
    return read(location, **source).records[columns].rows()


def answer(graph, value, **metadata):
    return graph.invoke(Command(resume=value), config(**metadata))


def test_a_pause_keeps_its_id_from_pending_to_decided(location, saver):
    graph = in_line(saver, gate=asking(REFUND), commit=working)
    (asked,) = graph.invoke({"notes": []}, config(requester="sam", api_key="sk-secret"))["__interrupt__"]
    (pending,) = read(location).records.to_dicts()
    before = datetime.now(UTC)
    answer(graph, {"approved": False, "reason": "Too much"}, approver="ana", api_key="sk-secret")
    reading = read(location)
    (decided,) = reading.records.to_dicts()

    assert (pending["outcome"], pending["decided_at"], pending["approver"]) == ("pending", None, None)
    assert decided["requested_at"] <= before <= decided["decided_at"] <= datetime.now(UTC)
    assert decided == decided | {
        "record_id": pending["record_id"],
        "pause_id": asked.id,
        "position": 0,
        "batch_id": None,
        "origin": "checkpoints",
        "gate": "issue_refund",
        "outcome": "rejected",
        "approver": "ana",
        "requester": "sam",
        "comment": "Too much",
        "parameters": '{"order":"A-1","amount":120}',
        "shown": "action: issue_refund\nargs: order: A-1\namount: 120",
        "shown_words": 7,
        "shown_recorded": False,
        "wait_is_upper_bound": True,
        "executed": None,
    }
    assert "sk-secret" not in f"{decided} {reading.account}"


def test_an_approver_does_not_carry_over_to_the_next_gate(location, saver):
    graph = in_line(saver, legal=asking("OK?"), finance=asking("OK?"))
    graph.invoke({"notes": []}, config(requested_by="sam"))
    answer(graph, True, approver="ana")
    answer(graph, True)
    assert rows(location, "gate", "approver", "requester") == [("legal", "ana", "sam"), ("finance", None, "sam")]


def test_questions_in_one_node_keep_their_ids_and_get_no_invented_times(location, saver):
    graph = in_line(saver, gate=asking("Legal?", "Finance?", "Board?"))
    asked = [graph.invoke({"notes": []}, config())["__interrupt__"][0].id]
    ids = [read(location).records["record_id"].to_list()]
    for value in ("yes", "no"):
        asked.append(answer(graph, value)["__interrupt__"][0].id)
        ids.append(read(location).records["record_id"].to_list())
    answer(graph, "no", approver="ana")
    records = read(location).records
    assert records["pause_id", "position", "outcome", "approver"].rows() == [
        (asked[0], 0, "approved", None),
        (asked[1], 0, "rejected", None),
        (asked[2], 0, "rejected", "ana"),
    ]
    assert records["decided_at"].is_null().to_list() == [True, True, False]
    assert ids == [records["record_id"].to_list()[:count] for count in (1, 2, 3)]


def test_a_name_in_one_answers_update_is_not_the_next_answers(location, saver):
    graph = in_line(saver, gate=asking("Legal?", "Finance?"))
    graph.invoke({"notes": []}, config())
    graph.invoke(Command(resume=True, update={"approver": "li"}), config(), durability="sync")
    answer(graph, True, approver="omar")
    assert rows(location, "approver") == [(None,), ("omar",)]


def test_an_enums_number_is_not_taken_for_a_yes(location, saver, tmp_path):
    graph, log = in_line(saver, gate=asking("OK?")), tmp_path / "log.jsonl"
    (pause,) = graph.invoke({"notes": []}, config())["__interrupt__"]
    graph.invoke(Recorder(log).resume(config(), pause, Choice.REJECT), config())
    for source in (location, log):
        assert read(source).account.unknown_answers == {"Choice(1)": 1}
        assert rows(source, "outcome", outcomes={"rejected": ["Choice(1)"]}) == [("rejected",)]


def test_a_last_answer_sent_by_id_is_lost_not_guessed(location, saver):
    graph = in_line(saver, gate=asking("Legal?", "Finance?"))
    graph.invoke({"notes": []}, config())
    (second,) = answer(graph, "yes")["__interrupt__"]
    answer(graph, {second.id: "no"})
    assert rows(location, "outcome") == [("approved",), ("unknown",)]


def test_parallel_pauses_share_a_batch_but_not_an_approver(location, saver):
    graph = side_by_side(saver, legal=asking("Legal?"), finance=asking("Finance?"))
    asked = {pause.value: pause.id for pause in graph.invoke({"notes": []}, config())["__interrupt__"]}
    answer(graph, {asked["Legal?"]: False}, approver="li")
    assert sorted(rows(location, "gate", "outcome", "decided_at")) == [
        ("finance", "pending", None),
        ("legal", "rejected", None),
    ]
    answer(graph, {asked["Finance?"]: True}, approver="omar")
    records = read(location).records.sort("gate")
    assert records["approver"].to_list() == ["omar", None]
    timed = records.drop_nulls("decided_at")
    assert timed["batch_id"].null_count() == 0
    assert timed["batch_id"].n_unique() == 1


def test_gates_fanned_out_by_send_do_not_share_an_approver(location, saver):
    graph = StateGraph(State).add_node("gate", lambda item: {"notes": [interrupt(item)]})
    graph.add_conditional_edges(START, lambda _: [Send("gate", {"action": name}) for name in ("a", "b")])
    graph = graph.compile(saver)
    asked = graph.invoke({"notes": []}, config())["__interrupt__"]
    for pause in sorted(asked, key=lambda pause: pause.value["action"]):
        answer(graph, {pause.id: True}, approver=pause.value["action"])
    assert sorted(rows(location, "gate", "approver")) == [("a", None), ("b", "b")]


def test_a_nested_subgraphs_pauses_count_once(location, saver):
    inner = in_line(legal=asking("OK?"), finance=asking("OK?"))
    graph = in_line(saver, outer=in_line(inner=inner))
    graph.invoke({"notes": []}, config())
    answer(graph, True, approver="li")
    assert rows(location, "gate", "outcome") == [("legal", "approved"), ("finance", "pending")]
    graph.invoke(Command(resume=False, update={"approver": "omar"}), config())
    assert rows(location, "gate", "outcome") == [("legal", "approved"), ("finance", "rejected")]


@pytest.mark.parametrize("by_id", [False, True])
def test_a_nodes_own_question_outlives_the_pause_of_a_graph_it_calls(location, saver, by_id):
    inner = in_line(inner=asking("Inner?"))

    def outer(state):
        interrupt("Outer?")
        inner.invoke(state)

    graph = in_line(saver, outer=outer)
    (first,) = graph.invoke({"notes": []}, config())["__interrupt__"]
    ((record_id,),) = rows(location, "record_id")
    (second,) = answer(graph, {first.id: True} if by_id else True)["__interrupt__"]
    assert rows(location, "gate", "outcome") == [("outer", "approved"), ("inner", "pending")]
    answer(graph, {second.id: False} if by_id else False)
    assert rows(location, "pause_id", "outcome") == [(first.id, "approved"), (second.id, "rejected")]
    assert rows(location, "record_id")[0] == (record_id,)


def test_tasks_of_the_functional_api_do_not_share_the_last_answers_time(location, saver):
    @task
    def review(name):
        return interrupt({"action": name})

    @entrypoint(checkpointer=saver)
    def flow(_):
        return [review("renew").result(), review("notify").result()]

    flow.invoke(1, config())
    (first_id,) = rows(location, "record_id")
    answer(flow, True, approver="li")
    answer(flow, False, approver="omar")
    records = read(location).records.sort("gate")
    assert records["gate", "outcome", "approver"].rows() == [
        ("notify", "rejected", "omar"),
        ("renew", "approved", None),
    ]
    assert records["record_id", "decided_at"].row(1) == (*first_id, None)


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("asked_again", [False, True])
def test_an_update_while_waiting_leaves_one_request(location, saver, nested, asked_again):
    gate = in_line(inner=asking(REFUND)) if nested else asking(REFUND)
    graph = in_line(saver, draft=working, gate=gate)
    graph.invoke({"notes": []}, config())
    ((record_id,),) = rows(location, "record_id")
    graph.update_state(config(), {"notes": ["chased"]}, as_node="draft")
    assert rows(location, "record_id", "outcome") == [(record_id, "pending")]
    if asked_again:
        graph.invoke(None, config())
    answer(graph, False, approver="ana")
    assert rows(location, "record_id", "outcome", "approver") == [(record_id, "rejected", "ana")]


def test_an_update_that_changes_the_arguments_is_an_edit(location, saver):
    graph = in_line(saver, gate=asking(REFUND))
    graph.invoke({"notes": []}, config())
    graph.invoke(Command(resume=True, update={"order": {"amount": 5}}), config())
    assert rows(location, "outcome") == [("edited",)]


@pytest.mark.parametrize(
    ("move", "outcome"),
    [
        (lambda graph: graph.update_state(config(), {"notes": ["x"]}, as_node="gate"), "bypassed"),
        (lambda graph: graph.update_state(config(), None, as_node="gate"), "bypassed"),
        (lambda graph: graph.invoke(Command(goto="commit"), config()), "bypassed"),
        (lambda graph: graph.update_state(config(), None, as_node="__end__"), "abandoned"),
        (lambda graph: graph.invoke({"notes": []}, config()), "abandoned"),
        (lambda graph: graph.invoke(None, list(graph.get_state_history(config()))[1].config), "abandoned"),
        (lambda graph: graph.invoke(None, config()), "pending"),
        (lambda graph: graph.invoke(Command(update={"notes": ["x"]}), config()), "pending"),
    ],
)
def test_ways_to_leave_a_pause_unanswered(location, saver, move, outcome):
    graph = in_line(saver, draft=working, gate=asking(REFUND), commit=working)
    graph.invoke({"notes": []}, config())
    move(graph)
    assert rows(location, "outcome", "approver")[0] == (outcome, None)


def test_the_first_answer_holds_when_the_node_fails(location, saver):
    failures = [ConnectionError()]

    def gate(state):
        interrupt(REFUND)
        if failures:
            raise failures.pop()

    graph = in_line(saver, gate=gate)
    graph.invoke({"notes": []}, config())
    with pytest.raises(ConnectionError):
        answer(graph, False, approver="li")
    assert rows(location, "outcome", "decided_at") == [("rejected", None)]
    answer(graph, True, approver="omar")
    assert rows(location, "outcome", "approver") == [("rejected", None)]


@pytest.mark.parametrize("nested", [False, True])
def test_an_answer_that_was_never_saved_is_unknown_and_counted(location, saver, nested):
    graph = in_line(saver, gate=in_line(inner=asking(REFUND)) if nested else asking(REFUND), commit=working)
    graph.invoke({"notes": []}, config(), durability="exit")
    graph.invoke(Command(resume=True), config(approver="ana"), durability="exit")
    reading = read(location)
    assert reading.records["outcome", "approver"].rows() == [("unknown", "ana")]
    assert "answers that are not stored count as unknown (1)" in reading.account.warnings[0]


def test_a_large_payload_is_read_whole(location, saver):
    in_line(saver, gate=asking("word " * 5_000)).invoke({"notes": ["x" * 10_000]}, config(requester="sam"))
    assert rows(location, "shown_words", "requester") == [(5_000, "sam")]
