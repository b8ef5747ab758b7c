"""What every connector promises. A new one needs only an entry in STORES."""

from contextlib import ExitStack
from types import SimpleNamespace

import polars as pl
import psycopg
import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver

from oversight_health.connectors.action import ACTION_SCHEMA
from oversight_health.connectors.record import IS_DECISION, RECORD_TIME, SCHEMA
from tests.support import stores
from tests.support.airflow_store import Airflow, PostgresAirflow
from tests.support.history import merge_readings
from tests.support.stores import Table, thread_id

ANSWERS = [("approved", "ana"), ("rejected", "ben"), ("approved", "ana"), ("rejected", "cy")]
THREADS = [thread_id(number) for number in range(len(ANSWERS))]


def sqlite_agent(place):
    return stores.Agent(place.file, place.enter(SqliteSaver.from_conn_string(str(place.file))))


def new_database(place, name):
    server = place.fixture("postgres_server")
    with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return f"{server}/{name}"


def postgres_agent(place):
    url = new_database(place, "contract")
    saver = place.enter(PostgresSaver.from_conn_string(url))
    saver.setup()
    return stores.PostgresAgent(url, saver)


def server_agent(place):
    place.enter(pytest.MonkeyPatch.context()).setenv("LANGGRAPH_API_KEY", "key-auditor")
    return stores.ServerAgent(place.fixture("langgraph_server"))


STORES = {
    "csv": lambda place: Table(place.file, pl.DataFrame.write_csv),
    "jsonl": lambda place: Table(place.file, pl.DataFrame.write_ndjson),
    "parquet": lambda place: Table(place.file, pl.DataFrame.write_parquet),
    "excel": lambda place: Table(place.file.with_suffix(".xlsx"), pl.DataFrame.write_excel),
    "sql table": lambda place: Table(place.file, stores.save_sql),
    "event log": lambda place: Table(place.file, stores.save_events),
    "history": lambda place: Table(place.file, stores.save_history),
    "telemetry": lambda place: stores.Telemetry(place.file),
    "recorder": lambda place: stores.Recorded(place.file),
    "sqlite adk": lambda place: stores.Adk(place.file),
    "postgres adk": lambda place: stores.PostgresAdk(new_database(place, "contract_adk")),
    "sqlite airflow": lambda place: Airflow(place.file),
    "postgres airflow": lambda place: PostgresAirflow(new_database(place, "contract_airflow")),
    "sqlite checkpoints": sqlite_agent,
    "postgres checkpoints": postgres_agent,
    "server": server_agent,
    "saver": lambda place: stores.SaverAgent(None, InMemorySaver()),
}


@pytest.fixture(scope="module", params=STORES)
def seen(request, tmp_path_factory):
    """Readings of one store: while its last request waits, once that is decided, and under another name."""
    with ExitStack() as stack:
        file = tmp_path_factory.mktemp("store") / "approvals"
        store = STORES[request.param](
            SimpleNamespace(file=file, enter=stack.enter_context, fixture=request.getfixturevalue)
        )
        for number in range(len(ANSWERS)):
            store.ask(number)
        for number, answer in enumerate(ANSWERS[:-1]):
            store.answer(number, *answer)
        waiting = store.read()
        store.answer(len(ANSWERS) - 1, *ANSWERS[-1])
        before, decided, after = store.fingerprint(), store.read(), store.fingerprint()
        store.rename()
        renamed = store.read("second name")
    readings = {"waiting": waiting, "decided": decided, "renamed": renamed}
    merged = {"records": ours(decided), "renamed_records": ours(renamed)}
    return SimpleNamespace(store=store, before=before, after=after, **readings, **merged)


def ours(*readings):
    """The queue's merged records, in the order they were asked. Other tests share the server."""
    records = merge_readings(readings)[0].filter(pl.col("thread_id").is_in(THREADS))
    return records.sort(pl.col("thread_id").cast(pl.Enum(THREADS)))


def test_records_have_the_schema_and_its_required_values(seen):
    for reading in (seen.waiting, seen.decided):
        assert reading.records.schema == SCHEMA
        required = pl.col("record_id", "request_id", "source", "origin", "channel", "outcome", "automatic", "planted")
        assert not reading.records.select(pl.any_horizontal(required.is_null(), RECORD_TIME.is_null()).any()).item()


def test_the_decisions_are_the_ones_that_were_made(seen):
    records = seen.records
    assert records.filter(IS_DECISION).select("gate", "outcome", "approver").rows() == [
        ("refund", *answer) for answer in ANSWERS
    ]
    assert (records["requested_at"] < records["decided_at"]).all(ignore_nulls=False)


def test_ids_are_unique(seen):
    records = seen.records
    assert records["record_id"].n_unique() == records["request_id"].n_unique() == len(ANSWERS)


def test_ids_survive_renaming(seen):
    assert seen.renamed_records.drop("source").equals(seen.records.drop("source"))


def test_ids_survive_the_answer(seen):
    waiting = ours(seen.waiting)
    assert waiting["outcome"].to_list()[3:] == ["pending"] * seen.store.shows_pending
    assert waiting["record_id"].equals(seen.records["record_id"].head(waiting.height))
    assert ours(seen.waiting, seen.decided).equals(seen.records)


def test_every_row_is_accounted_for(seen):
    assert seen.decided.account.records == seen.decided.records.height
    for account in (seen.waiting.account, seen.decided.account, *merge_readings([seen.waiting, seen.decided])[1]):
        assert account.rows_read == account.records + sum(account.skipped.values())
        assert account.rows_lost == 0


def test_actions_have_their_schema_and_name_only_records_that_were_read(seen):
    if (actions := seen.decided.actions) is None:
        return
    assert actions.schema == ACTION_SCHEMA
    assert actions["action_id"].is_unique().all()
    assert not actions.select("action_id", "source", "at").null_count().sum_horizontal().item()
    assert set(actions["record_id"].drop_nulls()) <= set(seen.decided.records["record_id"])


def test_reading_changes_nothing(seen):
    assert seen.before
    assert seen.after == seen.before


def test_reading_twice_merges_to_the_same_records(seen):
    assert ours(seen.decided, seen.decided).equals(seen.records)
    assert ours(seen.decided, seen.renamed).equals(seen.renamed_records)
