"""Airflow's metadata database, as Airflow itself wrote it: see fixtures/airflow/make.py."""

import json
import random
import sqlite3
import zlib
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest

from oversight_health.connectors.errors import LimitError, MappingError, NoApprovalsError
from oversight_health.connectors.readers import read_source
from oversight_health.connectors.source_settings import Limits, ReadSettings, Source
from tests.support.history import kept, sync_readings
from tests.support.logs import read, waits
from tests.support.read_actions import actions_in, changed_copy, checked

NEWEST, OLDEST = (Path(__file__).parents[1] / f"fixtures/airflow/airflow-{version}.db" for version in ("3.3", "3.1"))

RECORDS = [
    ("questions", "branch", "help", "responded", None, "ana", None),
    ("questions", "entry", "help", "responded", None, "ana", None),
    ("questions", "several", "help", "responded", None, "ana", None),
    ("questions", "yes_no", "approval", "rejected", None, "ana", None),
    ("approved", "approve", "approval", "approved", None, "ana", True),
    REFUSED_FIRST := ("asked-again", "approve", "approval", "rejected", None, "ana", False),
    ("asked-again", "approve", "approval", "approved", None, "ben", True),
    CLEARED_FIRST := ("cleared", "approve", "approval", "abandoned", None, None, False),
    ("cleared", "approve", "approval", "approved", None, "ben", True),
    ("edited", "approve", "approval", "edited", None, "ana", True),
    ("forced", "approve", "approval", "bypassed", None, None, True),
    ("paid-twice", "approve", "approval", "approved", None, "ana", True),
    ("pending", "approve", "approval", "pending", None, None, None),
    ("rejected", "approve", "approval", "rejected", None, "ben", False),
    ("stopped", "approve", "approval", "abandoned", None, None, False),
    ("timeouts", "default_no", "approval", "expired", "denied", None, False),
    ("timeouts", "default_yes", "approval", "expired", "default_applied", None, True),
    RETRIED := ("timeouts", "no_default", "approval", "expired", "denied", None, None),
    RETRIED,
]


def gate(run, name="approve"):
    return f"(select id from task_instance where run_id = '{run}' and task_id = '{name}')"


def summary(reading, run=None):
    records = reading.records.sort("thread_id", "gate", "requested_at")
    names = pl.col("thread_id", "gate").str.replace(r"^\w+[./]", "")
    rows = records.select(names, "channel", "outcome", "on_timeout", "approver", "executed").rows()
    return [row[2:] for row in rows if row[0] == run] if run else rows


def of_run(reading, run):
    return reading.records.filter(pl.col("thread_id").str.ends_with(f"/{run}")).sort("requested_at")


@pytest.fixture
def changed(tmp_path):
    return lambda script, original=NEWEST: changed_copy(original, tmp_path, script)


def test_each_try_that_asked_is_one_record():
    reading = read(NEWEST)

    assert summary(reading) == RECORDS
    assert (reading.account.rows_lost, reading.account.unknown_answers) == (0, {})
    assert reading.records.filter("automatic")["outcome"].to_list() == ["expired"] * 4
    assert of_run(reading, "approved").select("gate", "comment", "shown", "shown_recorded", "parameters").row(0) == (
        "refunds.approve",
        "Receipt seen",
        'Refund order 7?\n\nIt arrived broken.\n\n{"amount":40}',
        True,
        '{"amount":40,"body":"It arrived broken.","subject":"Refund order 7?"}',
    )


def test_the_tries_that_airflow_3_1_overwrote_count_as_lost():
    reading, left = read(OLDEST), list(RECORDS)
    for lost in (REFUSED_FIRST, CLEARED_FIRST, RETRIED):
        left.remove(lost)

    assert summary(reading) == left
    assert reading.account.rows_lost == 3


@pytest.mark.parametrize("database", [NEWEST, OLDEST])
def test_a_request_that_is_asked_again_waits_from_its_own_try(database):
    reading = read(database)

    first, again = of_run(reading, "approved").row(0, named=True), of_run(reading, "asked-again").row(-1, named=True)
    assert again["requested_at"] > first["decided_at"]
    assert (first["wait_is_upper_bound"], again["wait_is_upper_bound"]) == (False, True)
    assert all(wait > 0 for wait in waits(reading.records) if wait is not None)


@pytest.mark.parametrize("original", [NEWEST, OLDEST])
@pytest.mark.parametrize("now", ["state = null", "state = 'queued', try_number = 2, end_date = null"])
def test_a_cleared_task_that_still_holds_its_old_answer_counts_once(changed, original, now):
    columns = "task_id, dag_id, run_id, map_index, try_number, start_date, end_date, state, operator, pool, pool_slots"
    columns += ", hostname, dag_version_id"
    copied = f"insert into hitl_detail_history select * from hitl_detail where ti_id = {gate('approved')};"
    path = changed(
        f"insert into task_instance_history (task_instance_id, {columns}) "
        f"select id, {columns} from task_instance where id = {gate('approved')};"
        f"{copied if original == NEWEST else ''} update task_instance set {now} where id = {gate('approved')}",
        original,
    )
    before, after = read(original), read(path)

    assert of_run(after, "approved").drop("source").equals(of_run(before, "approved").drop("source"))
    assert after.account.rows_lost == before.account.rows_lost


BEFORE_ANY_SECOND_TRY = """
update hitl_detail set (responded_at, responded_by, chosen_options, params_input) =
    (old.responded_at, old.responded_by, old.chosen_options, old.params_input)
from task_instance task join task_instance_history try using (dag_id, run_id, task_id)
join hitl_detail_history old on old.ti_history_id = try.task_instance_id where ti_id = task.id;
update task_instance set (try_number, state, hostname, start_date, scheduled_dttm, end_date) =
    (try.try_number, try.state, try.hostname, try.start_date, try.scheduled_dttm, try.end_date)
from task_instance_history try where (try.run_id, try.task_id) = (task_instance.run_id, task_instance.task_id);
update task_instance set state = 'deferred', end_date = null where run_id = 'cleared';
delete from hitl_detail where ti_id in (select id from task_instance where run_id = 'edited');
delete from task_instance where run_id = 'edited';
delete from task_instance_history;
delete from hitl_detail_history;
"""


@pytest.mark.parametrize("later", ["", "drop table hitl_detail_history"], ids=["3.2 and later", "3.1"])
def test_a_second_sync_after_new_cleared_and_retried_tasks_keeps_one_record_for_each(changed, tmp_path, later):
    history = tmp_path / "history.sqlite"
    for script in (BEFORE_ANY_SECOND_TRY, later, later):
        source = Source(location=str(changed(script)))
        ((_, entry),) = sync_readings(history, (source, read_source(source, ReadSettings()))).imports
        assert entry.changed == 0

    assert [row[:-1] for row in summary(kept(history))] == [row[:-1] for row in RECORDS]


def test_an_answer_after_the_task_ended_is_nobodys_approval(changed):
    path = changed(
        """update hitl_detail set chosen_options = '["Approve"]', responded_by = '{"id": "7", "name": "cy"}', """
        f"responded_at = '2099-01-01 00:00:00' where ti_id = {gate('stopped')}"
    )
    assert summary(read(path), "stopped") == [("approval", "abandoned", None, None, False)]


def test_a_gate_marked_as_done_before_it_asked_is_bypassed(changed):
    path = changed(
        f"delete from hitl_detail where ti_id = {gate('forced')};"
        f"update task_instance set try_number = 0, hostname = '' where id = {gate('forced')}"
    )
    assert summary(read(path), "forced") == [("approval", "bypassed", None, None, True)]


@pytest.mark.parametrize(
    ("options", "chosen", "multiple", "expected"),
    [
        (["Approve", "Reject", "Notify"], ["Notify", "Approve"], True, ("approval", "approved")),
        (["Approve", "Reject"], ["Approve", "Reject"], True, ("approval", "unknown")),
        (["Deploy", "Cancel"], ["Deploy"], False, ("approval", "unknown")),
        (["Approve", "Needs review"], ["Needs review"], False, ("approval", "responded")),
        (["0", "1", "2"], ["1"], False, ("help", "responded")),
        (["North", "South", "Cancel"], ["North"], False, ("help", "responded")),
    ],
)
def test_options_say_whether_it_is_an_approval(changed, options, chosen, multiple, expected):
    path = changed(
        f"update hitl_detail set options = '{json.dumps(options)}', chosen_options = '{json.dumps(chosen)}', "
        f"multiple = {multiple} where ti_id = {gate('questions', 'yes_no')}"
    )
    reading = read(path)
    assert reading.records.filter(gate="questions.yes_no").select("channel", "outcome").row(0) == expected
    assert reading.account.unknown_answers == ({"Deploy": 1} if "Deploy" in chosen else {})


def test_a_choice_in_other_words_is_a_question_until_the_settings_sort_it():
    (warning,) = read(NEWEST).account.warnings
    assert '"questions.branch"' in warning
    assert '"ship", "hold"' in warning

    sorted_out = read(NEWEST, outcomes={"approved": ["ship"], "rejected": ["hold"]})
    assert summary(sorted_out)[0] == ("questions", "branch", "approval", "approved", None, "ana", None)
    assert sorted_out.account.warnings == read(NEWEST, outcomes={"responded": ["ship", "hold"]}).account.warnings == ()


def test_a_number_sent_back_as_text_is_no_edit(changed):
    path = changed(f"""update hitl_detail set params_input = '{{"amount": "40"}}' where ti_id = {gate("edited")}""")
    assert summary(read(path), "edited")[0][1] == "approved"


def test_whoever_started_the_run_is_the_requester_only_when_the_settings_say_so():
    assert read(NEWEST).records["requester"].count() == 0
    assert set(read(NEWEST, columns={"requester": "triggering_user_name"}).records["requester"]) == {"ben"}
    with pytest.raises(MappingError, match="is an Airflow database"):
        read(NEWEST, columns={"outcome": "params.amount"})


def test_the_actions_are_the_tasks_that_waited_for_a_gate():
    assert actions_in(NEWEST, "thread_id", "tool", "result", "outcome") == [
        ("refunds/approved", "refunds.pay", "ok", "approved"),
        ("refunds/asked-again", "refunds.pay", "not_run", "rejected"),
        ("refunds/asked-again", "refunds.pay", "ok", "approved"),
        ("refunds/cleared", "refunds.pay", "ok", "approved"),
        ("refunds/edited", "refunds.pay", "ok", "edited"),
        ("refunds/forced", "refunds.pay", "ok", "bypassed"),
        ("refunds/paid-twice", "refunds.pay", "ok", "approved"),
        ("refunds/paid-twice", "refunds.pay", "ok", "approved"),
        ("refunds/rejected", "refunds.pay", "not_run", "rejected"),
        ("refunds/stopped", "refunds.pay", "not_run", "abandoned"),
        ("timeouts/timeouts", "timeouts.delete", "not_run", "expired"),
        ("timeouts/timeouts", "timeouts.send", "ok", "expired"),
    ]
    assert set(actions_in(NEWEST, "thread_id", kind="gap")) == set(actions_in(NEWEST, "thread_id"))


def test_the_controls_find_what_was_done_and_nothing_else(tmp_path):
    assert checked(tmp_path, NEWEST) == {
        ("asked_until_approved", "refunds.approve"),
        ("gate_bypassed", "refunds.approve"),
        ("ran_twice", "refunds.pay"),
        ("timeout_approved", "timeouts.default_yes"),
    }


@pytest.mark.parametrize(("hostname", "executed"), [("worker", True), ("", False)])
def test_a_refusal_is_overridden_by_a_run_and_not_by_a_mark(changed, hostname, executed):
    path = changed(
        f"update task_instance set state = 'success', try_number = 1, hostname = '{hostname}' "
        f"where id = {gate('rejected', 'pay')}"
    )
    assert summary(read(path), "rejected") == [("approval", "rejected", None, "ben", executed)]


@pytest.mark.parametrize(
    "script",
    [
        "drop table serialized_dag",
        "update serialized_dag set data = '[1]'",
        """update serialized_dag set data = replace(data, '"task_id": "pay"', '"trigger_rule": "one_success", """
        """"task_id": "pay"') where dag_id = 'refunds'""",
    ],
)
def test_what_ran_is_unknown_unless_a_task_is_seen_to_wait_for_the_gate(changed, script):
    assert read(changed(script)).records.filter(gate="refunds.approve")["executed"].count() == 0


def test_a_compressed_dag_is_read_within_the_limit(changed):
    path = changed("")
    with closing(sqlite3.connect(path)) as database, database:
        database.create_function("packed", 1, lambda data: zlib.compress(data.encode() + b" " * 2_000_000))
        database.execute("update serialized_dag set data_compressed = packed(data), data = null")

    assert summary(read(path)) == RECORDS
    with pytest.raises(LimitError, match="blob_mb"):
        read(path, ReadSettings(limits=Limits(blob_mb=1)))


def test_any_damaged_request_is_counted_and_accuses_nobody(changed):
    chance = random.Random(7)
    for _ in range(8):
        column = chance.choice(["options", "params", "responded_by", "chosen_options", "created_at", "responded_at"])
        value, run = chance.choice(["{", "", "tomorrow", "[[1]]"]), chance.choice(["approved", "edited", "paid-twice"])
        path = changed(f"update hitl_detail set {column} = '{value}' where ti_id = {gate(run)}")

        account = read(path).account
        assert (account.records, account.rows_lost) == (len(RECORDS) - 1, 1)
        assert (f"refunds/{run}", None, True) in actions_in(path, "thread_id", "outcome", "approval_unknown")


def test_a_database_in_which_nobody_was_asked_is_refused(changed):
    with pytest.raises(NoApprovalsError, match="no readable request to a person"):
        read(changed("delete from hitl_detail; delete from hitl_detail_history; delete from task_instance"))
