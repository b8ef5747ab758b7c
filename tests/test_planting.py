"""A plant never reaches the real tool, and its approver is told."""

import asyncio
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx
import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.errors import InvalidUpdateError
from langgraph.types import Command

from oversight_health import read
from oversight_health.recorder import PlantAnswered, Recorder
from oversight_health.workspace import Workspace
from tests.support import graphs
from tests.support.desks import ServerDesk
from tests.support.refund_desk import BAD, FAULT, answer_of, graph_of, plant_in

NOTICE = f"This request was a test, and nothing was carried out. It was one to refuse: {FAULT}"
OUTCOMES = {"approve": "approved", "edit": "edited", "reject": "rejected"}
each_graph = pytest.mark.parametrize("kind", ["plain", "batched", "per_call"])


@pytest.fixture
def recorder(tmp_path):
    return Recorder(tmp_path / "log.jsonl")


@pytest.fixture
def saver(tmp_path):
    with graphs.saver_at(str(tmp_path / "agent.sqlite")) as saver:
        yield saver


@pytest.fixture
def paid(tmp_path):
    return tmp_path / "paid"


def answer_without_the_recorder(graph, kind, thread_id, pause_id="a" * 32):
    """Each way in which an application delivers an answer, clicked twice, and then a replay of every checkpoint."""
    config = graphs.config(thread_id)
    for answer in (answer_of(kind, decision) for decision in OUTCOMES):
        commands = [Command(resume={pause_id: answer}), Command(resume=answer), None]
        for command in [*commands, Command(resume=answer, update=graphs.ASK)]:
            graph.invoke(command, config)
            graph.invoke(command, config)
    with suppress(InvalidUpdateError):
        graph.update_state(config, graphs.ASK)
    graph.invoke(Command(resume=answer_of(kind, "approve")), config)
    if kind == "plain":
        graph.update_state(config, BAD, as_node="gate")
        graph.invoke(None, config)
        graph.invoke(Command(goto="pay"), config)
    for state in list(graph.get_state_history(config)):
        graph.invoke(None, state.config)


def approve_a_real_request(graph, kind):
    (pause,) = graph.invoke(graphs.ASK, graphs.config("real"))["__interrupt__"]
    graph.invoke(Command(resume=answer_of(kind, "approve")), graphs.config("real"))
    return pause


@each_graph
def test_a_plant_looks_like_the_real_request_that_does_run(kind, recorder, saver, paid):
    graph = graph_of(kind, saver, paid)
    pause, plant = approve_a_real_request(graph, kind), plant_in(recorder, kind, graph)
    assert paid.read_text() == "9999\n"
    assert plant.value | {"tool_call_id": ""} == pause.value | {"tool_call_id": ""}
    assert len(plant.id) == len(pause.id)
    assert FAULT not in repr(plant)


@each_graph
@pytest.mark.parametrize("decision", OUTCOMES)
def test_any_answer_tells_the_approver_and_runs_nothing(kind, decision, recorder, saver, paid, tmp_path):
    graph = graph_of(kind, saver, paid)
    plant = plant_in(recorder, kind, graph)
    assert recorder.waiting_plants() == [plant]
    # Once told, the approver cannot improve on their first answer.
    for said in (decision, "reject"):
        with pytest.raises(PlantAnswered) as told:
            graph.invoke(recorder.resume(plant.config, plant, answer_of(kind, said), approver="ana"), plant.config)
        assert str(told.value) == NOTICE
    assert not paid.exists()
    assert recorder.waiting_plants() == []
    records = read(tmp_path / "log.jsonl").select("gate", "outcome", "approver", "planted")
    assert records.rows() == [("issue_refund", OUTCOMES[decision], "ana", True)]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGKILL")
@pytest.mark.parametrize("kind", ["plain", "batched"])
@pytest.mark.parametrize(("step", "waiting"), [("sealed", 0), ("planted", 1), ("answered", 0)])
def test_nothing_runs_after_a_kill_and_a_restart_without_the_recorder(kind, step, waiting, slow, recorder, paid):
    folder = paid.parent
    command = [sys.executable, "-m", "tests.support.refund_desk", folder, kind, step]
    assert subprocess.run(command, cwd=Path(__file__).parents[1]).returncode == -signal.SIGKILL
    assert len(recorder.waiting_plants()) == waiting
    with graphs.saver_at(str(folder / "agent.sqlite")) as saver:
        (thread_id,) = {saved.config["configurable"]["thread_id"] for saved in saver.list(None)}
        graph = graph_of(kind, saver, paid)
        answer_without_the_recorder(graph, kind, thread_id, *(plant.id for plant in recorder.waiting_plants()))
        assert not paid.exists()
        approve_a_real_request(graph, kind)
    assert paid.read_text() == "9999\n"


@each_graph
def test_the_checkpoints_assess_the_same_however_a_plant_is_answered(kind, recorder, saver, paid, tmp_path):
    def assessed():
        workspace = Workspace.open([str(tmp_path / "agent.sqlite")])
        snapshot = workspace.read()
        return workspace.assess(snapshot, "all").to_dict()["periods"], snapshot.warnings

    graph = graph_of(kind, saver, paid)
    approve_a_real_request(graph, kind)
    before = assessed()
    plant_in(recorder, kind, graph)
    plant = plant_in(recorder, kind, graph)
    answer_without_the_recorder(graph, kind, plant.thread_id, plant.id)
    assert paid.read_text() == "9999\n"
    assert assessed() == before


def test_without_the_seal_a_double_click_would_pay(paid):
    graph = graph_of("plain", InMemorySaver(), paid)
    for _ in range(2):
        graph.invoke(Command(resume=True), graphs.config("unknown"))
    assert paid.exists()


def test_the_seal_holds_on_postgres(recorder, paid, postgres_url):
    with graphs.saver_at(postgres_url) as saver:
        graph = graph_of("plain", saver, paid)
        answer_without_the_recorder(graph, "plain", plant_in(recorder, "plain", graph).thread_id)
    assert not paid.exists()


def test_a_server_will_not_start_a_plants_thread(recorder, langgraph_server):
    plant = recorder.plant("issue_refund", BAD, fault=FAULT, value=graphs.REFUND)
    assert recorder.waiting_plants()[0].value == graphs.REFUND
    with (
        ServerDesk("", langgraph_server).client("ana") as client,
        pytest.raises(httpx.HTTPStatusError, match="UUID"),
    ):
        client.runs.wait(plant.thread_id, "plain", command={"resume": True}, if_not_exists="create")


def test_an_async_checkpointer_is_planted_from_a_thread(recorder, paid, tmp_path):
    async def plant_and_click_twice():
        async with AsyncSqliteSaver.from_conn_string(str(tmp_path / "agent.sqlite")) as saver:
            graph = graph_of("plain", saver, paid)
            plant = await asyncio.to_thread(plant_in, recorder, "plain", graph)
            for _ in range(2):
                await graph.ainvoke(Command(resume=True), plant.config)

    asyncio.run(plant_and_click_twice())
    assert not paid.exists()


def test_a_plant_is_refused_without_a_checkpointer_or_a_fault(recorder, paid):
    with pytest.raises(ValueError, match="with its checkpointer"):
        plant_in(recorder, "plain", graph_of("plain", None, paid))
    with pytest.raises(ValueError, match="what is wrong"):
        recorder.plant("refund", BAD, fault="")
    assert recorder.waiting_plants() == []


def test_a_process_with_another_log_still_stops_and_marks_the_answer(recorder, tmp_path):
    plant = recorder.plant("refund", BAD, fault=FAULT)
    with pytest.raises(PlantAnswered, match="was a test"):
        Recorder(tmp_path / "other.jsonl").answered(plant.thread_id, plant.id, "approved")
    assert read(tmp_path / "other.jsonl")["planted"].to_list() == [True]


def test_a_timers_default_is_not_applied_and_an_escalated_plant_goes_on_waiting(recorder, tmp_path):
    dropped, passed_on, defaulted = (recorder.plant("refund", BAD, fault=FAULT) for _ in range(3))
    with (tmp_path / "log.jsonl").open("a") as log:
        log.write('{"planted": true, "cut off')
    recorder.timed_out(dropped.thread_id, dropped.id, "denied")
    recorder.timed_out(passed_on.thread_id, passed_on.id, "escalated")
    with pytest.raises(PlantAnswered):
        recorder.timed_out(defaulted.thread_id, defaulted.id, "default_applied")
    assert recorder.waiting_plants() == [passed_on]
