import sqlite3
from contextlib import closing
from datetime import datetime, timedelta

import psycopg
import pytest

from oversight_health.connectors.errors import MappingError, OversightError
from oversight_health.connectors.logs.sql import converted
from oversight_health.connectors.logs.table import as_text
from tests.support.logs import read, utc, waits

OTHERS = """
create table users(id, email, status, created_at); insert into users values (1, 'Ana', 'pending', 1772442001);
create table jobs(id, status, created_at); insert into jobs values (1, 'cancelled', 1772442001);
"""
APPROVALS = """
create table "{0}"(id integer, status, decided_by, created_at datetime, decided_at datetime);
insert into "{0}" values (1, 'denied', 'Ana', 1772442001.5, '2026-03-02 09:01:31.5');
"""


@pytest.fixture
def database(tmp_path):
    def make(script):
        with closing(sqlite3.connect(tmp_path / "app.db")) as connection:
            connection.executescript(script)
        return tmp_path / "app.db"

    return make


def test_the_one_table_of_approvals_is_found(database):
    path = database(OTHERS + APPROVALS.format("sign offs"))
    before = path.read_bytes()

    reading = read(path)

    assert (reading.records.select("outcome", "approver").rows(), waits(reading.records)) == (
        [("rejected", "Ana")],
        [90],
    )
    assert reading.account.snapshot_at == utc("2026-03-02T09:01:31.5")
    assert path.read_bytes() == before


def test_a_table_that_looks_less_like_approvals_is_named(database):
    path = database(
        APPROVALS.format("reviews")
        + "create table cards(status, ts); insert into cards values ('declined', 1772442001)"
    )
    assert 'not "cards"' in read(path).account.warnings[0]


def test_a_database_with_no_approvals_gets_one_message(database):
    with pytest.raises(MappingError, match=r'not a LangGraph checkpointer.*Its tables are "jobs", "users"'):
        read(database(OTHERS))


def test_two_likely_tables_are_left_to_the_setting(database):
    path = database(APPROVALS.format("a") + APPROVALS.format("b"))

    with pytest.raises(MappingError, match="Several tables") as refusal:
        read(path)

    assert (refusal.value.setting, refusal.value.choices) == ("table", ("a", "b"))
    assert read(path, table="B").records.height == 1
    with pytest.raises(MappingError, match='no table "c"'):
        read(path, table="c")


@pytest.mark.parametrize(
    "query", ["delete from a", "with x as (select 1) delete from a", "select 1; delete from a", "select nope"]
)
def test_a_query_can_only_read(query, database):
    path = database(APPROVALS.format("a"))

    with pytest.raises(OversightError):
        read(path, query=query)

    assert read(path).records.height == 1


def test_postgresql_tables_queries_and_event_payloads(postgres_url):
    with psycopg.connect(postgres_url.replace("+psycopg", ""), autocommit=True) as connection:
        connection.execute("""
            create table events(id serial, type text, at timestamptz, payload jsonb);
            insert into events(type, at, payload) values
                ('approval_requested', '2026-03-02 10:00:01+01', '{"request_id": "r", "tool": "refund"}'),
                ('approval_denied', '2026-03-02 10:01:31+01', '{"request_id": "r", "approver": "Ana"}');
            create schema audit;
            create table audit.log(id uuid, approved boolean, decided_at timestamp, wait interval, note text);
            insert into audit.log values (gen_random_uuid(), true, '2026-03-02 09:01:31', '90 seconds', '5%: ok');
        """)

    events = read(postgres_url).records
    table = read(postgres_url, table="audit.log").records
    query = read(postgres_url, query="select * from audit.log where note like '5%: ok';").records

    assert events.select("gate", "outcome", "approver").rows() == [("refund", "rejected", "Ana")]
    assert waits(events) == waits(table) == [90]
    assert query.equals(table)
    with pytest.raises(OversightError):
        read(postgres_url, query="select 1; commit; delete from events")
    assert read(postgres_url).records.equals(events)


def test_postgresqls_infinity_is_no_time(postgres_url):
    with psycopg.connect(postgres_url.replace("+psycopg", ""), autocommit=True) as connection:
        connection.execute("""
            create table approvals(status text, created_at timestamptz, decided_at timestamp, since date);
            insert into approvals values
                ('approved', '2026-03-02 10:00:01+01', '2026-03-02 09:01:31', '-infinity'),
                ('pending', '2026-03-02 11:00:01+01', 'infinity', '2026-03-02');
        """)

    reading = read(postgres_url)

    assert (waits(reading.records), reading.account.warnings) == ([90, None], ())


@pytest.mark.parametrize(
    ("type_code", "value", "cell"),
    [
        (7, datetime.fromisoformat("2026-03-02 09:00:01"), "2026-03-02T09:00:01+00:00"),
        (7, "0000-00-00 00:00:00", "0000-00-00 00:00:00"),
        (12, datetime.fromisoformat("2026-03-02 09:00:01"), "2026-03-02T09:00:01"),
        (11, timedelta(hours=9, seconds=1), "9:00:01"),
        (16, b"\1", "1"),
        (16, b"\0", "0"),
    ],
    ids=["timestamp", "zero timestamp", "datetime", "time", "bit set", "bit clear"],
)
def test_values_as_pymysql_gives_them(type_code, value, cell):
    assert as_text(converted([value, None], "mysql", type_code)).to_list() == [cell, None]
