import json
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import polars as pl
import pytest
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Interrupt

from oversight_health import Recorder
from oversight_health.connectors.errors import SourceError
from oversight_health.connectors.readers import read_source
from oversight_health.connectors.record import IS_DECISION
from oversight_health.connectors.source_settings import ReadSettings, Source
from tests.support.desks import APPROVE, REJECT, LocalDesk, refunds, thread_of
from tests.support.history import merge_readings
from tests.support.stories import EXPECTED, STORIES, told

CONFIG = {"configurable": {"thread_id": "t"}}
PAUSE = Interrupt({"action": "refund", "args": {"amount": 90}}, "a" * 32)
# These send their answers without the recorder.
UNRECORDED = {"bare_answers", "bare_answers_handed_back", "bare_answers_in_subgraph", "edited_while_waiting"}
# LangGraph keeps no row for these answers.
LOST = {"saved_on_exit": 1, "subgraph_saved_on_exit": 2, "questions": 1}


def reading_of(path, **source):
    return read_source(Source(location=str(path), **source), ReadSettings())


def merged(*paths):
    return merge_readings([reading_of(path) for path in paths])[0]


@pytest.fixture
def log(tmp_path):
    return tmp_path / "approvals.jsonl"


@pytest.fixture
def desk(tmp_path, log):
    with SqliteSaver.from_conn_string(str(tmp_path / "agent.sqlite")) as saver:
        yield LocalDesk("thread", saver, Recorder(log))


@pytest.fixture(scope="module")
def alone_and_together(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stories")
    with SqliteSaver.from_conn_string(str(folder / "agent.sqlite")) as saver:
        for name, tell in STORIES.items():
            tell(LocalDesk(name, saver, Recorder(folder / "log.jsonl")))
    return merged(folder / "agent.sqlite"), merged(folder / "log.jsonl", folder / "agent.sqlite")


@pytest.mark.parametrize("story", [name for name in STORIES if name not in UNRECORDED])
def test_the_log_completes_the_checkpoints_and_adds_no_record(alone_and_together, story):
    alone, together = (records.filter(thread_id=thread_of(story)) for records in alone_and_together)
    assert told(together, thread_of(story)) == EXPECTED[story]
    assert sorted(together["record_id"]) == sorted(alone["record_id"])
    assert together.filter(IS_DECISION).height == alone.filter(IS_DECISION).height + LOST.get(story, 0)


def test_the_recorder_gives_who_and_when_and_the_checkpoints_what_ran(desk, log, tmp_path):
    (pause,) = desk.start("batched", refunds(10, 20))
    opened_at = datetime.now(UTC)
    desk.answer(pause, {"decisions": [APPROVE, REJECT]}, "ana", shown="one two three four five", opened_at=opened_at)
    records = merged(tmp_path / "agent.sqlite", log).sort("position")
    assert records.select("origin", "shown_recorded", "shown_words", "comment", "executed", "opened_at").rows() == [
        ("recorder", True, 3, None, True, opened_at),
        ("recorder", True, 2, "Too much.", False, opened_at),
    ]
    assert records["batch_id"].drop_nulls().to_list() == [records["batch_id"][0]] * 2
    assert (records["requested_at"] < records["opened_at"]).all()


def test_a_shared_screen_without_spaces_is_as_long_as_any_other(desk, log):
    (pause,) = desk.start("batched", refunds(10, 20))
    desk.answer(pause, {"decisions": [APPROVE, APPROVE]}, "ana", shown="返金" * 50)
    assert merged(log)["shown_words"].to_list() == [15, 15]


@pytest.mark.parametrize(("decision", "on_timeout"), [(APPROVE, "default_applied"), (REJECT, "denied")])
def test_a_timers_answer_is_an_expiry_and_a_late_click_changes_nothing(desk, log, tmp_path, decision, on_timeout):
    (pause,) = desk.start("batched", refunds(10))
    desk.answer(pause, {"decisions": [decision]}, None, on_timeout=on_timeout)
    desk.answer(pause, {"decisions": [APPROVE]}, "ana")
    records = merged(tmp_path / "agent.sqlite", log)
    assert records.select("outcome", "automatic", "approver", "on_timeout", "executed").rows() == [
        ("expired", True, None, on_timeout, decision == APPROVE)
    ]


def test_a_dropped_request_is_expired_and_not_pending(desk, log, tmp_path):
    (pause,) = desk.start("plain")
    desk.recorder.expired(desk.config, pause, "denied")
    assert merged(tmp_path / "agent.sqlite", log).select("outcome", "on_timeout").rows() == [("expired", "denied")]


def test_an_escalation_stands_beside_the_answer_that_follows(desk, log, tmp_path):
    (pause,) = desk.start("plain")
    desk.recorder.expired(desk.config, pause, "escalated")
    waiting = merged(tmp_path / "agent.sqlite", log)
    desk.answer(pause, True, "ben")
    answered = merged(tmp_path / "agent.sqlite", log)
    assert sorted(waiting["outcome"]) == ["expired", "pending"]
    assert answered.select("outcome", "approver").rows() == [("expired", None), ("approved", "ben")]
    assert set(answered["record_id"]) == set(waiting["record_id"])


def test_a_request_gives_the_log_its_own_wait_and_details(log):
    pause = Interrupt("Go ahead?", "b" * 32)
    Recorder(log).requested(CONFIG, pause, gate="deploy", requester="rui", policy_reason="Production", planted=True)
    later = datetime.now(UTC) + timedelta(minutes=5)
    Recorder(log).resume(CONFIG, pause, "yes", approver="lint-rule", automatic=True, decided_at=later)
    reading = reading_of(log)
    columns = ("gate", "requester", "policy_reason", "planted", "automatic", "shown", "shown_recorded")
    assert reading.records.select(columns).rows() == [("deploy", "rui", "Production", True, True, "Go ahead?", False)]
    assert reading.records.select((pl.col("decided_at") - pl.col("requested_at")).dt.total_minutes()).item() == 5
    assert reading.account.skipped == {"joined to its request's record": 1}


def test_questions_that_share_an_id_are_told_apart_by_their_payloads(log):
    for action, answer in [("refund", True), ("refund", False), ("notify", False)]:
        Recorder(log).resume(CONFIG, Interrupt({"action": action}, "c" * 32), answer)
    reading = reading_of(log)
    assert reading.records.select("gate", "position", "outcome").rows() == [
        ("refund", 0, "approved"),
        ("notify", 1, "rejected"),
    ]
    assert reading.account.skipped == {"duplicate": 1}


def test_a_double_click_logged_on_two_hosts_keeps_the_first(tmp_path):
    Recorder(tmp_path / "b.jsonl").resume(CONFIG, PAUSE, False, approver="ana")
    Recorder(tmp_path / "a.jsonl").resume(CONFIG, PAUSE, True, approver="ben")
    for sources in ([tmp_path], [tmp_path / "a.jsonl", tmp_path / "b.jsonl"]):
        assert merged(*sources).select("outcome", "approver").rows() == [("rejected", "ana")]


def test_own_words_need_the_outcomes_setting(log):
    Recorder(log).resume(CONFIG, PAUSE, "ship it")
    assert reading_of(log).account.unknown_answers == {"ship it": 1}
    assert reading_of(log, outcomes={"approved": ["ship it"]}).records["outcome"].to_list() == ["approved"]


def documented_line():
    page = Path(__file__).parents[3] / "docs" / "sources" / "recorder.md"
    return re.search(r"```json\n(.+)\n```", page.read_text(encoding="utf-8"))[1]


def test_the_documented_line_is_read(log):
    log.write_text(documented_line() + "\n", encoding="utf-8")
    expected = {
        "thread_id": "order-7",
        "pause_id": "41d996ce652e7dfb92a3d8e496aa081c",
        "position": 0,
        "gate": "refund",
        "outcome": "rejected",
        "approver": "ana@example.com",
        "opened_at": datetime(2026, 3, 2, 9, 3, 30, tzinfo=UTC),
        "decided_at": datetime(2026, 3, 2, 9, 4, 10, tzinfo=UTC),
        "shown": "Refund 90 euros on order 7?",
        "shown_recorded": True,
        "parameters": '{"amount":90}',
        "comment": "Already refunded.",
    }
    assert reading_of(log).records.select(list(expected)).to_dicts() == [expected]


def test_faulty_lines_are_counted_with_their_places(log):
    line = json.loads(documented_line())
    faulty = [line | {"at": "2026-03-02T09:04:10"}, line | {"interrupt_id": None}, {"level": "info"}]
    log.write_text("\n".join(map(json.dumps, [line | {"later_field": 1}, *faulty])) + '\n{"oversight', encoding="utf-8")
    account = reading_of(log).account
    assert (account.rows_read, account.records, account.rows_lost) == (5, 1, 3)
    assert ('"at" is missing or not as the recorder format has it', "approvals.jsonl line 2") in [
        (row.reason, row.place) for row in account.first_skipped
    ]


def test_a_later_format_is_refused(log):
    log.write_text(json.dumps(json.loads(documented_line()) | {"oversight_recorder": 2}), encoding="utf-8")
    with pytest.raises(SourceError, match="Upgrade oversight-health"):
        reading_of(log)


def second(number):
    return datetime(2026, 3, 2, 9, tzinfo=UTC) + timedelta(seconds=number)


def test_plain_values_make_a_whole_record(log):
    recorder = Recorder(log)
    recorder.asked(7, 1, "pay the rent of a flat", '{"amount": 90}', requester="rui", policy_reason="Big", at=second(0))
    recorder.opened(7, 1, approver="ben", shown="Someone else's screen", at=second(5))
    recorder.opened(7, 1, approver="ana", shown="Pay 90?", at=second(10))
    recorder.opened(7, 1, approver="ana", shown="Pay 90?", at=second(39))
    recorder.answered(7, 1, "edited", approver="ana", comment="Half.", at=second(40))
    recorder.ran(7, 1, "pay the rent of a flat", {"amount": 45}, at=second(41))
    recorder.ran(7, None, "look_up", {}, at=second(42))
    expected = {
        "gate": "pay the rent of a flat",
        "parameters": '{"amount":90}',
        "requester": "rui",
        "policy_reason": "Big",
        "requested_at": second(0),
        "opened_at": second(10),
        "decided_at": second(40),
        "shown": "Pay 90?",
        "outcome": "edited",
        "approver": "ana",
        "comment": "Half.",
        "executed": True,
        "channel": "approval",
    }
    reading = reading_of(log)
    assert reading.records.select(list(expected)).to_dicts() == [expected]
    assert (reading.account.rows_read, reading.account.rows_lost) == (7, 0)


def test_a_refusal_is_known_to_have_held_only_once_runs_are_recorded(log):
    recorder = Recorder(log)
    story = [("rejected", False), ("approved", True), ("rejected", False), ("rejected", True), ("responded", False)]
    for number, (outcome, ran) in enumerate(story):
        recorder.asked("t", number, "refund", {"amount": number}, at=second(10 * number))
        recorder.answered("t", number, outcome, at=second(10 * number + 1))
        if ran:
            recorder.ran("t", number, "refund", {"amount": number}, at=second(10 * number + 2))
    recorder.asked("t", "late", "refund", {}, at=second(60))
    recorder.timed_out("t", "late", "denied", at=second(70))
    records = merged(log).sort("decided_at")
    assert records["outcome"].to_list() == [*(outcome for outcome, _ in story), "expired"]
    assert records["executed"].to_list() == [None, True, False, True, False, False]


def test_a_run_is_given_to_its_own_action_of_a_batch(desk, log):
    (pause,) = desk.start("batched", refunds(10, 20))
    desk.answer(pause, {"decisions": [REJECT, APPROVE]}, "ana")
    call = pause.value["action_requests"][1]
    desk.recorder.ran(thread_of("thread"), pause.id, call["name"], call["args"])
    assert merged(log).sort("position")["executed"].to_list() == [None, True]


def test_two_signatures_on_one_action_share_a_request_and_its_run(log):
    recorder = Recorder(log)
    for approver in ("ana", "ben"):
        recorder.asked("t", approver, "wire", {"amount": 9}, action_id="call-1")
        recorder.answered("t", approver, "approved", approver=approver)
    recorder.ran("t", "ben", "wire", {"amount": 9})
    records = merged(log)
    assert (records["request_id"].n_unique(), records["executed"].to_list()) == (1, [True, True])


def test_an_opening_alone_is_counted_as_lost(log):
    Recorder(log).opened("t", "call-1", approver="ana")
    assert (reading_of(log).records.height, reading_of(log).account.rows_lost) == (0, 1)
