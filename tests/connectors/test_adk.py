"""Google ADK's session database, as ADK itself wrote it: see fixtures/adk/make.py."""

from pathlib import Path

import polars as pl
import pytest

from oversight_health import Recorder
from oversight_health.connectors.errors import MappingError, SourceError
from oversight_health.connectors.readers import read_source
from oversight_health.connectors.source_settings import ReadSettings, Source
from tests.support.history import kept, merge_readings, sync_readings
from tests.support.logs import read, waits
from tests.support.read_actions import actions_in, assessed, changed_copy, checked

SESSIONS = Path(__file__).parents[1] / "fixtures/adk/sessions.db"


@pytest.fixture
def changed(tmp_path):
    return lambda script: changed_copy(SESSIONS, tmp_path, script)


def test_each_confirmation_is_one_record_with_the_answer_that_adk_used():
    reading = read(SESSIONS, agent_tools=["clerk"])

    records = reading.records.sort("requested_at", "parameters")
    assert records.select("thread_id", "gate", "outcome", "executed", pl.col("batch_id").is_not_null()).rows() == [
        ("approved", "refund", "approved", True, False),
        ("rejected", "refund", "rejected", False, False),
        ("web-client", "refund", "approved", True, False),
        ("sent-twice", "refund", "rejected", False, False),
        ("together", "refund", "approved", True, True),
        ("together", "refund", "rejected", False, True),
        ("pending", "refund", "pending", None, False),
        ("asks-itself", "book_leave", "rejected", None, False),
        ("payload-only", "book_leave", "unknown", None, False),
    ]
    assert [round(wait) for wait in waits(records) if wait] == [1] * 8
    assert records.select("approver", "comment", "parameters").row(0) == ("Ana", "Receipt seen", '{"amount":40}')
    assert records["policy_reason"].drop_nulls().to_list() == ["Over ten days"] * 2
    assert reading.account.rows_lost == 0
    assert [warning[:14] for warning in reading.account.warnings] == ["1 of 9 answers"]


def test_the_conversations_user_is_the_approver_only_when_the_settings_say_so(changed):
    path = changed("delete from events where session_id != 'rejected'")

    reading = read(path)

    assert reading.records["approver"].to_list() == [None]
    assert 'approver = "user_id"' in reading.account.warnings[0]
    assert read(path, columns={"approver": "user_id"}).records["approver"].to_list() == ["uma"]
    assert read(path, columns={"approver": ""}, agent_tools=[]).account.warnings == ()
    with pytest.raises(MappingError, match="can only take approver"):
        read(path, columns={"outcome": "user_id"})


def test_a_damaged_request_and_its_answer_count_as_lost(changed):
    path = changed(
        "update events set event_data = substr(event_data, 1, length(event_data) - 9) "
        "where session_id = 'rejected' and event_data like '%originalFunctionCall%'"
    )
    account = read(path).account
    assert (account.records, account.rows_lost) == (8, 2)


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("alter table events rename column event_data to content", "adk migrate session"),
        ("delete from events where event_data like '%function%'", "no readable request for confirmation"),
    ],
)
def test_a_database_that_cannot_answer_is_refused(script, message, changed):
    with pytest.raises(SourceError, match=message):
        read(changed(script))


def test_read_as_a_plain_table_the_placeholder_is_no_answer(changed):
    with pytest.raises(MappingError, match="recognised as the outcome"):
        read(changed("delete from events where session_id != 'web-client'"), table="events")


def test_each_call_is_one_action_whatever_adk_answers_in_its_place():
    assert actions_in(SESSIONS, "thread_id", "tool", "result", "outcome") == [
        ("approved", "refund", "ok", "approved"),
        ("asks-itself", "book_leave", "not_run", "rejected"),
        ("delegated", "clerk", "ok", None),
        ("payload-only", "book_leave", "ok", "unknown"),
        ("pending", "refund", "not_run", "pending"),
        ("rejected", "refund", "not_run", "rejected"),
        ("sent-twice", "refund", "not_run", "rejected"),
        ("together", "refund", "not_run", "rejected"),
        ("together", "refund", "ok", "approved"),
        *[("ungated", "look_up", "error", None)] * 3,
        ("ungated", "search", "empty", None),
        ("ungated", "note", "empty", None),
        ("web-client", "refund", "ok", "approved"),
    ]
    gaps = actions_in(SESSIONS, "thread_id", kind="gap", agent_tools=["clerk"])
    assert gaps == [("asks-itself",), ("delegated",), ("workflow",)]


def test_a_stuck_session_is_noticed_and_none_of_its_words_are_kept(tmp_path):
    symptoms = assessed(tmp_path, SESSIONS).actions.figures.symptoms

    assert sorted((it.kind, it.thread_id) for it in symptoms) == [
        ("tool_failures", "ungated"),
        ("user_repeats", "ungated"),
    ]
    assert checked(tmp_path, SESSIONS, "refund", "search") == {("ungated_action", "search")}
    written = read_source(Source(location=str(SESSIONS)), ReadSettings()).actions.write_csv().lower()
    assert "parcel" not in written
    assert "no such order" not in written


@pytest.mark.parametrize(
    "script",
    [
        "delete from events where event_data like '%No such order%'",
        """update events set event_data = replace(event_data, '"amount": 43', '"request": "Find it"')""",
    ],
)
def test_a_call_with_no_response_or_to_another_agent_leaves_a_gap(changed, script):
    assert ("ungated",) in actions_in(changed(script), "thread_id", kind="gap", agent_tools=[])


def test_any_tool_may_hide_an_agents_calls_until_the_settings_list_those_that_do(changed):
    """`clerk` is an `AgentTool` with an `input_schema`, and ADK stored nothing of the call that it made."""
    path = changed("delete from events where session_id not in ('approved', 'delegated', 'rejected')")

    assert actions_in(path, "thread_id", kind="gap") == [("approved",), ("delegated",)]
    assert 'any of "clerk", "refund" does. Then add agent_tools = []' in read(path).account.warnings[0]
    assert actions_in(path, "thread_id", kind="gap", agent_tools=["clerk"]) == [("delegated",)]
    assert read(path, agent_tools=["clerk"]).account.warnings == ()
    assert actions_in(path, "thread_id", kind="gap", agent_tools=[]) == []
    assert 'lists "clerc", which was never called' in read(path, agent_tools=["clerc"]).account.warnings[0]


@pytest.mark.parametrize("answers", [(None, []), (None, ["clerk"]), ([], ["clerk"]), (["clerk"], [])])
def test_the_history_follows_the_last_list_of_agent_tools(changed, tmp_path, answers):
    path, history = changed("delete from events where session_id not in ('approved', 'delegated')"), tmp_path / "kept"
    for agent_tools in answers:
        source = Source(location=str(path), agent_tools=agent_tools)
        sync_readings(history, (source, read_source(source, ReadSettings())))

    actions = kept(history).actions
    assert sorted(actions.filter(kind="call")["tool"]) == ["clerk", "refund"]
    assert actions.filter(kind="gap")["thread_id"].to_list() == ["delegated"] * len(answers[-1])


def test_a_second_result_under_one_confirmation_is_a_second_run(changed, tmp_path):
    path = changed(
        "create temp table again as select * from events "
        "where session_id = 'approved' and event_data like '%refunded%';"
        "update again set id = 'again'; insert into events select * from again"
    )
    assert checked(tmp_path, path) == {("ran_twice", "refund")}


def test_an_agent_with_no_gate_still_shows_its_actions(changed):
    path = changed("delete from events where session_id != 'ungated'")

    assert len(actions_in(path, "tool")) == 5
    assert "no tool has asked for confirmation" in read(path).account.warnings[0]


def test_the_recorder_adds_who_decided_and_what_they_saw_to_the_same_record(tmp_path):
    alone = read_source(Source(location=str(SESSIONS)), ReadSettings())
    request, at = alone.records.filter(thread_id="rejected").select("pause_id", "decided_at").row(0)
    recorder = Recorder(log := tmp_path / "approvals.jsonl")
    recorder.opened("rejected", request, approver="ben", shown="Refund 40?", at=at)
    recorder.answered("rejected", request, "rejected", approver="ben", at=at)

    both = merge_readings([alone, read_source(Source(location=str(log)), ReadSettings())])[0]

    assert both.height == alone.records.height
    columns = ("gate", "outcome", "approver", "shown", "executed")
    assert both.filter(thread_id="rejected").select(columns).rows() == [
        ("refund", "rejected", "ben", "Refund 40?", False)
    ]
    assert ("rejected", "rejected") in actions_in([log, SESSIONS], "thread_id", "outcome")


def test_a_call_that_was_waiting_and_then_running_at_a_sync_ends_as_one_action(changed, tmp_path):
    history, seen = tmp_path / "history.sqlite", []
    unrun = "delete from events where session_id = 'approved' and event_data like '%refunded%';"
    for script in (f"{unrun} delete from events where event_data like '%Receipt seen%'", unrun, ""):
        source = Source(location=str(changed(script)), agent_tools=["clerk"])
        sync_readings(history, (source, read_source(source, ReadSettings())))
        seen.append(kept(history).actions.filter(thread_id="approved").select("kind", "result").rows())

    assert (seen[0], seen[-1]) == ([("call", "not_run")], [("call", "ok")])
    assert kept(history).records.filter(thread_id="approved").select("outcome", "executed").rows() == [
        ("approved", True)
    ]
