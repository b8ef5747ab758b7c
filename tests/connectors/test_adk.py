"""Google ADK's session database, as ADK itself wrote it: see fixtures/adk/make.py."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest

from oversight_health.connectors.errors import MappingError, SourceError
from tests.support.logs import read, waits

SESSIONS = Path(__file__).parents[1] / "fixtures/adk/sessions.db"


@pytest.fixture
def changed(tmp_path):
    def change(script):
        with closing(sqlite3.connect(shutil.copy(SESSIONS, tmp_path))) as database:
            database.executescript(script)
        return tmp_path / SESSIONS.name

    return change


def test_each_confirmation_is_one_record_with_the_answer_that_adk_used():
    reading = read(SESSIONS)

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
    assert read(path, columns={"approver": ""}).account.warnings == ()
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
        ("delete from events where event_data like '%adk_request%'", "no readable request for confirmation"),
    ],
)
def test_a_database_that_cannot_answer_is_refused(script, message, changed):
    with pytest.raises(SourceError, match=message):
        read(changed(script))


def test_read_as_a_plain_table_the_placeholder_is_no_answer(changed):
    with pytest.raises(MappingError, match="recognised as the outcome"):
        read(changed("delete from events where session_id != 'web-client'"), table="events")
