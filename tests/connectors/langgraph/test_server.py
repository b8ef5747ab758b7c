"""Against a real `langgraph dev`. Faults that it cannot be made to have are in test_server_faults.py."""

from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest

from oversight_health import Recorder
from oversight_health.connectors.action import merge_actions
from oversight_health.connectors.langgraph import server, server_api
from oversight_health.connectors.readers import read_source
from oversight_health.connectors.source_settings import ReadSettings, Source
from tests.support.desks import APPROVE, REJECT, ServerDesk, refunds, thread_of
from tests.support.history import merge_readings
from tests.support.stories import EXPECTED, STORIES, told

# The server keeps only the last payload of a node or entrypoint, so earlier questions go by its name.
RENAMED = {
    "functional": {"refund": "functional"},
    "questions": {"refund": "gate", "notify": "gate"},
    "questions_pending": {"refund": "gate"},
}


def reading_of(url, **source):
    return read_source(Source(location=url, **source), ReadSettings())


def static(desk):
    desk.start("static")
    desk.command("ana")


def bare_questions(desk):
    desk.start("questions")
    desk.command("ana", resume=True)
    desk.command("ben", resume=False)


def answered_together(desk):
    refund, notify = desk.start("parallel")
    desk.command("ana", resume={refund.id: True, notify.id: False})


def through_a_backend(desk):
    desk.start("plain")
    desk.run("backend", command={"resume": False}, metadata={"approver": "ana", "token": "s3cret"})


def refusal_in_a_run_that_failed(desk):
    desk.start("batched", refunds(10))
    desk.run("ana", command={"resume": {"decisions": [REJECT]}}, config={"recursion_limit": -1})
    desk.command("ben", resume={"decisions": [APPROVE]})


def refusal_in_a_run_that_waits(desk):
    desk.start("batched", refunds(10))
    with desk.client("ana") as client:
        client.runs.create(desk.thread_id, "batched", command={"resume": {"decisions": [REJECT]}}, after_seconds=3600)


def refusal_in_a_run_that_was_cancelled(desk):
    desk.start("batched", refunds(10))
    with desk.client("ana") as client:
        command = {"resume": {"decisions": [REJECT]}}
        run = client.runs.create(desk.thread_id, "batched", command=command, after_seconds=3600)
        client.runs.cancel(desk.thread_id, run["run_id"])
    desk.command("ben", resume={"decisions": [APPROVE]})


def flag_left_false(desk):
    desk.start("static", {"approved": False})
    desk.update({"approved": False})
    desk.command("ana")


def delegated(desk):
    desk.start("delegating", refunds(10))


OWN_STORIES = (
    *(static, bare_questions, answered_together, through_a_backend, flag_left_false, delegated),
    *(refusal_in_a_run_that_failed, refusal_in_a_run_that_waits, refusal_in_a_run_that_was_cancelled),
)


@pytest.fixture(scope="module", autouse=True)
def key():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LANGGRAPH_API_KEY", "key-auditor")
        yield


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    return tmp_path_factory.mktemp("recorder") / "approvals.jsonl"


@pytest.fixture(scope="module")
def url(langgraph_server, log):
    stories = STORIES | {tell.__name__: tell for tell in OWN_STORIES}
    with ThreadPoolExecutor(len(stories)) as pool:
        list(pool.map(lambda name: stories[name](ServerDesk(name, langgraph_server, Recorder(log))), stories))
    return langgraph_server


@pytest.fixture(scope="module")
def reading(url):
    return reading_of(url, agent_tools=["delegate"])


def of(reading, story):
    return reading.records.filter(thread_id=thread_of(story)).sort("decided_at", "position", nulls_last=True)


@pytest.mark.parametrize("story", STORIES)
def test_runs_give_the_answers_and_who_sent_them(reading, story):
    expected = [(RENAMED.get(story, {}).get(gate, gate), *rest) for gate, *rest in EXPECTED[story]]
    assert told(reading.records, thread_of(story)) == sorted(expected, key=str)


def test_tool_calls_are_read_with_their_approvals_under_the_ids_that_the_recorder_gave_them(reading, log):
    together, _ = merge_readings([reading_of(str(log)), reading])
    calls = merge_actions([reading.actions], together).filter(kind="call").join(together, on="record_id", how="left")
    assert set(calls.select("result", "outcome", "is_changed").rows()) >= {
        ("ok", "approved", False),
        ("not_run", "rejected", None),
        ("not_run", "pending", None),
    }
    calls = calls.filter(pl.col("tool") != "delegate")
    assert sorted(calls["record_id"]) == sorted(together.join(calls, on="thread_id", how="semi")["record_id"])
    assert set(calls.filter("executed")["result"]) == {"ok"}
    assert not calls["is_changed"].any()


def test_any_tool_may_hide_a_subagents_calls_until_the_settings_list_those_that_do(url, reading):
    """The server gives nothing of the two refunds that the subagent made."""

    def seen(reading, story):
        return reading.actions.filter(thread_id=thread_of(story)).select("kind", "tool").rows()

    unlisted = reading_of(url)

    assert seen(reading, "delegated") == seen(unlisted, "delegated") == [("gap", None), ("call", "delegate")]
    assert seen(reading, "refusal_in_a_run_that_was_cancelled") == [("call", "refund")]
    assert seen(unlisted, "refusal_in_a_run_that_was_cancelled") == [("gap", None), ("call", "refund")]
    assert 'any of "delegate", "refund" does. Then add agent_tools = []' in unlisted.account.warnings[0]


def test_the_recorders_log_adds_no_record_and_restores_lost_payloads(reading, log):
    together, _ = merge_readings([reading, reading_of(str(log))])
    assert sorted(together["record_id"]) == sorted(reading.records["record_id"])
    assert {story: told(together, thread_of(story)) for story in STORIES} == EXPECTED


def test_answers_without_ids_go_to_a_nodes_questions_in_turn(reading):
    records = of(reading, "bare_questions")
    assert records.select("gate", "outcome", "approver").rows() == [
        ("gate", "approved", "ana"),
        ("gate", "rejected", "ben"),
        ("close", "pending", None),
    ]
    assert records["pause_id"].drop_nulls().n_unique() == 3
    assert records["requested_at"][1] > records["decided_at"][0]


def test_only_pauses_answered_by_one_run_are_a_batch(reading):
    assert of(reading, "parallel")["batch_id"].to_list() == [None, None]
    assert of(reading, "answered_together")["batch_id"].drop_nulls().value_counts()["count"].to_list() == [2]


@pytest.mark.parametrize("story", ["batched", "per_call"])
def test_tool_results_show_what_ran(reading, story):
    assert of(reading, story).select("executed", "wait_is_upper_bound").rows() == [(True, False), (False, False)]


def test_a_named_approver_beats_the_signed_in_backend_and_no_other_metadata_is_kept(reading):
    assert of(reading, "through_a_backend")["approver"].to_list() == ["ana"]
    assert "s3cret" not in reading.records.write_csv() + repr(reading.account)


@pytest.mark.parametrize(
    ("story", "expected"),
    [
        ("refusal_in_a_run_that_failed", ("approved", "ben", True)),
        ("refusal_in_a_run_that_was_cancelled", ("approved", "ben", True)),
        ("refusal_in_a_run_that_waits", ("pending", None, None)),
    ],
)
def test_an_answer_that_never_reached_the_node_decides_nothing(reading, story, expected):
    assert of(reading, story).select("outcome", "approver", "executed").rows() == [expected]


def test_unused_answers_are_counted(reading):
    assert (reading.account.skipped, reading.account.warnings) == ({"duplicate": 6}, ())


def test_settings_give_static_gates_and_the_requester(url, reading):
    assert reading.account.suspected_static_gates == ("pay",)
    assert of(reading, "plain")["requester"].to_list() == [None]
    configured = reading_of(url, static_gates=["pay"], columns={"requester": "langgraph_auth_user_id"})
    assert of(configured, "plain")["requester"].to_list() == ["rui"]
    static_pauses = configured.records.filter(~pl.col("refusable"))
    assert set(static_pauses.select("thread_id", "gate", "outcome", "approver").rows()) == {
        (thread_of("static"), "pay", "approved", "ana"),
        (thread_of("flag_left_false"), "pay", "rejected", "ana"),
    }


def test_small_pages_give_the_same_records(url, reading, monkeypatch):
    monkeypatch.setattr(server_api, "_PAGE", 2)
    monkeypatch.setattr(server, "_THREADS_IN_MEMORY", 7)
    assert reading_of(url).records.sort("record_id").equals(reading.records.sort("record_id"))


def test_a_copied_thread_repeats_no_decision(url, reading):
    original, copy = ServerDesk("copied", url), ServerDesk("copy", url)
    original.start("two_gates")
    original.command("ana", resume=True)
    with original.client("rui") as client:
        copy.thread_id, copy.graph, copy.durability = (
            client.threads.copy(original.thread_id)["thread_id"],
            "two_gates",
            "sync",
        )

        def both():
            records = reading_of(url).records
            return told(records, original.thread_id), told(records, copy.thread_id)

        try:
            assert both() == ([("notify", "pending", None), ("refund", "approved", "ana")], [])
            original.command("ben", resume=True)
            copy.command("cy", resume=False)
            in_copy = [("notify", "rejected", "cy")]
            assert both() == ([("notify", "approved", "ben"), ("refund", "approved", "ana")], in_copy)
            client.threads.delete(original.thread_id)
            assert both() == ([], in_copy)
        finally:
            client.threads.delete(copy.thread_id)


@pytest.mark.parametrize(
    ("key", "message"), [("wr0ng-s3cret", "refused the key in LANGGRAPH_API_KEY"), ("", "asks for a key")]
)
def test_a_refused_key_is_named_and_never_shown(langgraph_server, oversight, monkeypatch, key, message):
    monkeypatch.setenv("LANGGRAPH_API_KEY", key)
    result = oversight("check", langgraph_server)
    assert result.exit_code == 2
    assert message in " ".join(result.stderr.split())
    assert "s3cret" not in result.stdout + result.stderr
