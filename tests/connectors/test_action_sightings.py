"""A real agent's checkpoints, read beside logs that tell of the same threads."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from langgraph.types import Command

from oversight_health import Recorder
from oversight_health.connectors.action_sightings import actions_across
from oversight_health.connectors.readers import read_source
from oversight_health.connectors.source_settings import ReadSettings, Source
from tests.support.acting_agent import act
from tests.support.graphs import config, decisions, saver_at
from tests.support.history import kept, sync_readings
from tests.support.logs import write
from tests.support.read_actions import actions_in, assessed, checked

REFUND, MORE = (("issue_refund", {"order": "A", "amount": amount}) for amount in (90, 900))
EMAIL = ("send_email", {"to": "marta@example.com"})


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "agent").mkdir()
    return tmp_path / "agent"


@pytest.fixture
def saver(folder):
    with saver_at(folder / "agent.sqlite") as saver:
        yield saver


@pytest.fixture
def recorder(folder):
    return Recorder(folder / "approvals.jsonl")


def answer(graph, recorder, decision="approve"):
    """Gives the pause's id."""
    (pause,) = graph.get_state(config()).interrupts
    graph.invoke(recorder.resume(config(), pause, decisions(decision), approver="ana"), config())
    return pause.id


def synced(folder):
    history = folder.parent / "history.sqlite"
    for file in (folder / "agent.sqlite", folder / "approvals.jsonl"):
        if file.exists():
            source = Source(location=str(file))
            sync_readings(history, (source, read_source(source, ReadSettings())))
    held = kept(history)
    return actions_across(held.actions, held.records)


def test_a_log_adds_the_runs_that_the_checkpoints_do_not_show(tmp_path, folder, saver, recorder):
    pause = answer(act(saver, "t", EMAIL, REFUND), recorder)
    for request, call in [(None, EMAIL), (pause, REFUND), (None, EMAIL), (None, ("wire", {}))]:
        recorder.ran("t", request, *call)

    assert actions_in(folder, "tool") == [("send_email",), ("issue_refund",), ("send_email",), ("wire",)]
    assert checked(tmp_path, folder, "wire") == {("ungated_action", "wire")}
    assert actions_in(folder, "thread_id", kind="gap") == [("t",)]


@pytest.mark.parametrize(("runs", "kind"), [([MORE], "arguments_changed"), ([REFUND, REFUND], "ran_twice")])
def test_the_checkpoints_do_not_hide_what_a_log_saw_inside_the_tool(tmp_path, folder, saver, recorder, runs, kind):
    pause = answer(act(saver, "t", REFUND), recorder)
    for call in runs:
        recorder.ran("t", pause, *call)

    assert len(actions_in(folder, "tool")) == len(runs)
    assert checked(tmp_path, folder) == {(kind, "issue_refund")}


def test_a_refusal_in_the_checkpoints_stands_though_a_log_saw_the_tool_return(folder, saver, recorder):
    recorder.ran("t", answer(act(saver, "t", REFUND), recorder, "reject"), *REFUND)
    assert actions_in(folder, "result") == [("not_run",)]


@pytest.mark.parametrize("is_recorded", [False, True])
def test_a_thread_that_is_deleted_after_its_answer_may_have_acted(folder, saver, recorder, is_recorded):
    act(saver, "other", EMAIL)
    graph = act(saver, "t", REFUND)
    assert synced(folder).filter(kind="gap").is_empty()
    if is_recorded:
        answer(graph, recorder)
    else:
        graph.invoke(Command(resume=decisions("approve")), config())
    saver.delete_thread("t")

    assert synced(folder).filter(kind="gap")["thread_id"].to_list() == ["t"]


def test_a_log_tells_how_a_call_ended_that_was_last_seen_waiting(folder, saver, recorder):
    graph = act(saver, "t", REFUND)
    synced(folder)
    recorder.ran("t", answer(graph, recorder), *MORE)
    saver.delete_thread("t")

    assert synced(folder).filter(kind="call").select("result", "is_changed").rows() == [("ok", True)]


def approval(minutes, approver="ana", **more):
    row = {"request_id": "mail-one", "thread_id": "t", "gate": "send_email", "outcome": "approved"}
    decided_at = (datetime.now(UTC) + timedelta(minutes=minutes)).isoformat()
    return row | {"approver": approver, "decided_at": decided_at} | more


@pytest.mark.parametrize(
    ("signatures", "outcomes"),
    [([60], [None, None]), ([1], ["approved", None]), ([-20, -10], ["approved", None])],
    ids=["afterwards", "by another clock", "two signatures"],
)
def test_a_logged_request_covers_one_call_that_follows_it(folder, saver, signatures, outcomes):
    act(saver, "t", EMAIL, EMAIL)
    log = write(folder / "desk.jsonl", [approval(minutes, f"signer {minutes}") for minutes in signatures])
    assert actions_in([folder / "agent.sqlite", log], "outcome") == [(it,) for it in outcomes]


def test_a_failed_try_does_not_use_up_a_logged_approval(folder, saver):
    act(saver, "t", ("echo", {"text": "Error: busy"}), ("echo", {"text": "Sent."}))
    log = write(folder / "desk.jsonl", [approval(-10, gate="echo")])
    assert actions_in([folder / "agent.sqlite", log], "result", "outcome") == [("error", None), ("ok", "approved")]


def test_an_adk_call_keeps_its_approval_when_the_recorder_was_synced_first(tmp_path, recorder, folder):
    source = Source(location=str(Path(__file__).parents[1] / "fixtures" / "adk" / "sessions.db"))
    reading = read_source(source, ReadSettings())
    record = reading.records.filter(outcome="approved", executed=True).row(0, named=True)
    ids = record["thread_id"], record["pause_id"]
    recorder.asked(*ids, record["gate"], {}, at=record["requested_at"])
    recorder.answered(*ids, "approved", approver="ana", at=record["decided_at"])
    synced(folder)
    sync_readings(tmp_path / "history.sqlite", (source, reading))

    assert set(synced(folder)["record_id"].drop_nulls()) <= set(kept(tmp_path / "history.sqlite").records["record_id"])


def test_last_months_calls_do_not_vouch_for_a_thread_that_a_log_shows_going_on(tmp_path, folder, saver, recorder):
    answer(act(saver, "t", REFUND), recorder)
    later = datetime.now(UTC) + timedelta(days=40)
    recorder.asked("t", "next month", *MORE, at=later)
    recorder.answered("t", "next month", "approved", approver="ana", at=later)

    assert [it.requests for it in assessed(tmp_path, folder).actions.figures.unseen] == [1]


def test_a_tool_that_asks_from_inside_is_not_accused_of_its_pause_or_its_refusal(tmp_path, folder, saver, recorder):
    graph = act(saver, "t", REFUND)
    recorder.ran("t", None, *REFUND, result="error")
    answer(graph, recorder, "reject")
    recorder.ran("t", None, *REFUND)

    assert actions_in(folder, "result", "approval_unknown") == [("not_run", False), ("ok", True)]
    assert checked(tmp_path, folder, "issue_refund") == set()
