"""Databases that are live, damaged, pruned or empty."""

import gc
import sqlite3
import threading
import warnings
from contextlib import closing

import psycopg
import pytest
from hypothesis import given
from hypothesis import strategies as st
from langgraph.checkpoint.postgres import ShallowPostgresSaver
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.types import Command

from oversight_health.connectors.errors import SourceError
from oversight_health.connectors.langgraph import thread_pages
from oversight_health.connectors.readers import read_source
from oversight_health.connectors.source_settings import Limits, ReadSettings, Source
from tests.support.graphs import REFUND, asking, config, in_line, read, saver_at, working


def decide(graph, thread, answer=True):
    graph.invoke({"notes": []}, config(thread))
    graph.invoke(Command(resume=answer), config(thread))


def test_a_checkpointer_with_no_pauses_says_so(location, saver):
    in_line(saver, draft=working).invoke({"notes": []}, config())
    reading = read(location)
    assert reading.records.is_empty()
    (warning,) = reading.account.warnings
    assert "no run in this checkpointer has paused" in warning


@pytest.mark.parametrize("spelling", ["sqlite:///{}", "sqlite+aiosqlite:///{}"])
def test_a_sqlite_url_gives_what_its_path_does(unpacked, spelling):
    path, _ = unpacked("py-1.3")
    assert read(spelling.format(path)).records.equals(read(path).records)


def test_a_threads_id_can_be_any_text(location, saver):
    threads = ["two\nlines", '"],[', "%s ?1 '", "back\\slash", "\u2028 \U0001f600", "7", "null", " "]
    for thread in threads:
        decide(in_line(saver, gate=asking(REFUND)), thread)
    assert set(read(location).records["thread_id", "outcome"].rows()) == {(thread, "approved") for thread in threads}


def test_an_agent_writes_during_the_read_and_the_read_does_not_see_it(location, saver):
    graph = in_line(saver, gate=asking(REFUND))
    graph.invoke({"notes": []}, config("early"))
    # With no patience at all, any lock held by the reader would fail the agent.
    saver.conn.execute("PRAGMA busy_timeout = 0" if location.endswith("sqlite") else "SET lock_timeout = 1")
    steps = []

    def write(doing):
        graph.invoke(Command(resume=True), config("early"))
        decide(graph, f"late-{len(steps)}")
        steps.append(doing)

    records = read_source(Source(location=location), ReadSettings(), write).records
    assert records["thread_id", "outcome"].rows() == [("early", "pending")]
    assert len(steps) == 2
    assert read(location).records["outcome"].to_list() == ["approved"] * 3


@pytest.mark.parametrize("step", ["Looking", "Reading"])
def test_losing_the_connection_during_the_read(postgres_url, step, monkeypatch):
    monkeypatch.setattr(thread_pages, "_PAGE_THREADS", 1)
    with saver_at(postgres_url) as saver:
        for thread in "abc":
            decide(in_line(saver, gate=asking(REFUND)), thread)

    def disconnect(doing):
        if not doing.startswith(step):
            return
        with psycopg.connect(postgres_url) as database:
            database.execute(
                "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
                "WHERE datname = current_database() AND pid <> pg_backend_pid()"
            )

    with pytest.raises(SourceError, match="connection was lost"):
        read_source(Source(location=postgres_url), ReadSettings(), disconnect)
    assert gc.isenabled()


def test_ctrl_c_leaves_no_page_being_fetched(location, saver, monkeypatch):
    monkeypatch.setattr(thread_pages, "_PAGE_THREADS", 1)
    for thread in "abc":
        decide(in_line(saver, gate=asking(REFUND)), thread)
    before, fetchers = set(threading.enumerate()), set()

    def interrupt(doing):
        if doing.startswith("Reading"):
            fetchers.update(set(threading.enumerate()) - before)
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as kept:
        read_source(Source(location=location), ReadSettings(), interrupt)
    # The traceback keeps the reader's frames alive, so only closing the pages can have stopped the fetcher.
    assert kept.traceback
    assert [fetcher.is_alive() for fetcher in fetchers] == [False]


def test_a_pause_that_may_need_another_query_is_read_last_in_its_page(location, saver):
    graph = in_line(saver, gate=asking(REFUND))
    graph.invoke({"notes": []}, config("a"), durability="exit")
    for thread in "bc":
        decide(graph, thread)
    records = read_source(Source(location=location), ReadSettings(), lambda _: None).records
    assert records["thread_id"].to_list() == ["b", "c", "a"]


def test_broken_rows_are_counted_and_the_rest_is_read(tmp_path):
    location = tmp_path / "agent.sqlite"
    with saver_at(location) as saver:
        for thread in ("request", "answer", "sound"):
            decide(in_line(saver, gate=asking(REFUND)), thread)
        decide(in_line(saver, gate=asking("x" * 1_000_001)), "large")
        for thread, channel in (("request", "__interrupt__"), ("answer", "__resume__")):
            saver.conn.execute("UPDATE writes SET value = x'92' WHERE thread_id = ? AND channel = ?", (thread, channel))
        saver.conn.commit()
    reading = read(location, Limits(blob_mb=1))
    assert sorted(reading.records["thread_id", "outcome"].rows()) == [("answer", "unknown"), ("sound", "approved")]
    account = reading.account
    assert account.skipped == {
        "the request is damaged": 1,
        "the request is past the limit blob_mb = 1 (see [limits])": 1,
    }
    assert (account.rows_read, account.records) == (4, 2)
    assert account.first_skipped[0].place.startswith("thread request, checkpoint ")
    assert account.warnings == ("answers that are damaged count as unknown (1).",)


CELLS = [
    *(("writes", column) for column in ("value", "type", "idx", "channel", "task_id", "task_path", "checkpoint_id")),
    *(
        ("checkpoints", column)
        for column in ("checkpoint", "metadata", "type", "parent_checkpoint_id", "checkpoint_id")
    ),
    *((table, column) for table in ("writes", "checkpoints") for column in ("thread_id", "checkpoint_ns")),
]
JUNK = [
    *("NULL", "''", "'json'", "'__interrupt__'", "'__resume__'", "'a|b:c'", "-3", "99999999", "1.5", "x''", "x'ff'"),
    *("CAST(x'ff' AS TEXT)", "x'90'", "x'9180'", "x'91c0'", "x'c3'", "'[1]'", '\'{"step": [], "source": {}}\''),
]


def test_damage_to_any_cell_never_stops_the_read(slow, unpacked):
    location, _ = unpacked("py-1.3")
    with closing(sqlite3.connect(location)) as database:
        kept = ", ".join(f"'req-{number}'" for number in (7647, 7653, 7659, 7662, 7669, 7678, 7682, 7687))
        for table in ("writes", "checkpoints"):
            database.execute(f"DELETE FROM {table} WHERE thread_id NOT IN ({kept})")
        database.commit()
        database.execute("VACUUM")
    original = location.read_bytes()

    @given(st.lists(st.tuples(st.sampled_from(CELLS), st.sampled_from(JUNK), st.integers(0, 6)), max_size=3))
    def check(changes):
        location.write_bytes(original)
        with closing(sqlite3.connect(location)) as database:
            database.execute("PRAGMA synchronous = OFF")
            for (table, column), junk, rest in changes:
                database.execute(f"UPDATE OR IGNORE {table} SET {column} = {junk} WHERE rowid % 7 = {rest}")
            database.commit()
        reading = read(location, static_gates=["tools"] * (len(changes) % 2))
        assert reading.account.rows_read == reading.records.height + sum(reading.account.skipped.values())
        assert reading.records["record_id"].is_unique().all()

    check()


def test_an_encrypted_subgraphs_pause_counts_once_with_or_without_the_key(location, monkeypatch):
    monkeypatch.setenv("LANGGRAPH_AES_KEY", "k" * 32)
    with saver_at(location, EncryptedSerializer.from_pycryptodome_aes()) as saver:
        decide(in_line(saver, outer=in_line(gate=asking(REFUND))), "t")
    ((record_id, *opened),) = read(location).records["record_id", "gate", "outcome"].rows()
    monkeypatch.delenv("LANGGRAPH_AES_KEY")
    assert opened == ["issue_refund", "approved"]
    assert read(location).records["record_id", "gate", "outcome"].rows() == [(record_id, "gate", "unknown")]


def test_a_pruned_database_keeps_its_pending_pauses_and_warns(postgres_url):
    with saver_at(postgres_url) as saver:
        graph = in_line(saver, gate=asking(REFUND))
        decide(graph, "decided")
        graph.invoke({"notes": []}, config("waiting"))
        saver.prune(["decided", "waiting"])
    reading = read(postgres_url)
    assert reading.records["thread_id", "outcome"].rows() == [("waiting", "pending")]
    assert "as after pruning" in reading.account.warnings[0]


def test_a_shallow_database_keeps_its_pending_pauses_and_warns(postgres_url):
    with warnings.catch_warnings(action="ignore"), ShallowPostgresSaver.from_conn_string(postgres_url) as saver:
        saver.setup()
        graph = in_line(saver, outer=in_line(gate=asking(REFUND)), commit=working)
        decide(graph, "decided")
        graph.invoke({"notes": []}, config("waiting"))
    reading = read(postgres_url)
    assert reading.records.filter(outcome="pending")["thread_id"].to_list() == ["waiting"]
    assert "shallow saver" in reading.account.warnings[-1]


def read_while_the_agent_works(path, requests):
    """The agent opens its saver for each request, and gets one during each attempt at reading."""
    waiting = iter(range(requests + 1))

    def serve(doing):
        if doing.startswith("Looking") and (thread := next(waiting, None)) is not None:
            with saver_at(path) as saver:
                in_line(saver, gate=asking("word " * 2_000)).invoke({"notes": []}, config(str(thread)))

    serve("Looking")
    return read_source(Source(location=str(path)), ReadSettings(), serve)


def test_a_file_that_is_opened_for_each_request_is_read_again(tmp_path):
    assert read_while_the_agent_works(tmp_path / "agent.sqlite", requests=2).records.height == 3


def test_a_file_that_never_stays_still_is_refused(tmp_path):
    with pytest.raises(SourceError, match=r"changed during the read.*backup"):
        read_while_the_agent_works(tmp_path / "agent.sqlite", requests=99)
