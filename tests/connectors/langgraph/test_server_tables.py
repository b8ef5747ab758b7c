"""LangGraph Server's own PostgreSQL tables.

Its production runtime cannot be run here. LangGraph writes the rows through the ordinary saver, into tables that are
given the server's column types, and a thread is copied as the server does it: every row, in one transaction.
"""

import uuid

import pytest
from langgraph.types import Command

from oversight_health.connectors.readers import read_source
from oversight_health.connectors.source_settings import ReadSettings, Source
from tests.support.graphs import ASK, REFUND, agent, asking, config, in_line, read, saver_at, side_by_side, working
from tests.support.history import kept, workspace_in

NOTIFY = {"action": "notify", "args": {}}
TABLES = ("checkpoints", "checkpoint_writes", "checkpoint_blobs")
UUIDS = {
    "checkpoints": ("thread_id", "checkpoint_id", "parent_checkpoint_id"),
    "checkpoint_writes": ("thread_id", "checkpoint_id", "task_id"),
    "checkpoint_blobs": ("thread_id",),
}


class Deployment:
    def __init__(self, url, saver):
        self.url, self.saver, self.run = url, saver, saver.conn.execute
        self.run("CREATE TABLE thread (thread_id uuid PRIMARY KEY, created_at timestamptz DEFAULT now())")
        self.run("CREATE TABLE run (run_id uuid PRIMARY KEY, thread_id uuid)")
        self.run("ALTER TABLE checkpoints ADD run_id uuid")

    def use_uuids(self):
        """Last of all, since the ordinary saver cannot read such tables."""
        for table, columns in UUIDS.items():
            self.run(
                f"ALTER TABLE {table} " + ", ".join(f"ALTER {name} TYPE uuid USING {name}::uuid" for name in columns)
            )

    def told(self, thread):
        return sorted(read(self.url).records.filter(thread_id=thread)["gate", "outcome"].rows())

    def new_thread(self):
        self.run("INSERT INTO thread VALUES (%s)", [thread := str(uuid.uuid4())])
        return thread

    def invoke(self, graph, thread, message, **metadata):
        self.run("INSERT INTO run VALUES (%s, %s)", [run_id := str(uuid.uuid4()), thread])
        return graph.invoke(message, config(thread, run_id=run_id, **metadata), durability="sync").get("__interrupt__")

    def copy(self, original):
        with self.saver.conn.transaction():
            thread = self.new_thread()
            for table in TABLES:
                columns = [column.name for column in self.run(f"SELECT * FROM {table} LIMIT 0").description]
                copied = ", ".join("%s" if name == "thread_id" else name for name in columns)
                self.run(f"INSERT INTO {table} SELECT {copied} FROM {table} WHERE thread_id = %s", [thread, original])
        return thread


@pytest.fixture
def server(postgres_url):
    with saver_at(postgres_url) as saver:
        yield Deployment(postgres_url, saver)


def test_a_copy_holds_only_what_was_decided_in_it(server):
    graph, original = in_line(server.saver, first=asking(REFUND), second=asking(NOTIFY)), server.new_thread()
    server.invoke(graph, original, {"notes": []})
    server.invoke(graph, original, Command(resume=True))
    before = read(server.url)
    copy = server.copy(original)
    later = read_source(Source(location=server.url), ReadSettings(), bookmark=before.bookmark)
    assert (later.records.height, list(later.unchanged_threads)) == (0, [original])
    assert (later.account.records, later.account.skipped) == (2, {"duplicate": 2})

    server.invoke(graph, original, Command(resume=True))
    server.invoke(graph, copy, Command(resume=False))
    assert server.told(original) == [("issue_refund", "approved"), ("notify", "approved")]
    assert server.told(copy) == [("notify", "rejected")]
    assert server.told(server.copy(copy)) == []
    server.saver.delete_thread(original)
    server.use_uuids()
    assert read(server.url).records["thread_id", "gate", "outcome"].rows() == [(copy, "notify", "rejected")]


def test_the_history_keeps_no_action_twice_for_a_copy(server, tmp_path):
    graph, original = agent(server.saver, [("send_email", {"to": "a"})], {"issue_refund": True}), server.new_thread()
    workspace = workspace_in(tmp_path, server.url)
    server.invoke(graph, original, ASK)
    workspace.sync(workspace.settings.history)
    server.invoke(graph, copy := server.copy(original), ASK)
    server.saver.delete_thread(original)
    workspace.sync(workspace.settings.history)
    assert sorted(kept(workspace.settings.history).actions.filter(kind="call")["thread_id"]) == sorted([original, copy])


def test_a_parallel_pause_answered_before_the_copy_is_not_repeated_when_the_step_ends_in_it(server):
    graph, original = side_by_side(server.saver, left=asking(REFUND), right=asking(NOTIFY)), server.new_thread()
    ids = {pause.value["action"]: pause.id for pause in server.invoke(graph, original, {"notes": []})}
    server.invoke(graph, original, Command(resume={ids["issue_refund"]: True}))
    copy = server.copy(original)
    assert server.told(copy) == []
    server.invoke(graph, copy, Command(resume={ids["notify"]: False}))
    assert server.told(copy) == [("notify", "rejected")]


def test_a_database_clock_that_runs_ahead_makes_no_thread_a_copy(server):
    graph, thread = in_line(server.saver, gate=asking(REFUND)), server.new_thread()
    server.run("UPDATE thread SET created_at = created_at + interval '1 hour'")
    server.invoke(graph, thread, {"notes": []})
    server.invoke(graph, thread, Command(resume=False))
    assert server.told(thread) == [("issue_refund", "rejected")]


def test_ids_stored_as_uuids_give_the_same_records(server):
    graph = in_line(server.saver, first=asking("word " * 2_000), draft=working, send=working, interrupt_before=["send"])
    thread = server.new_thread()
    for message in ({"notes": []}, Command(resume=True), None):
        server.invoke(graph, thread, message, approver="ana")
    as_text = read(server.url, static_gates=["send"]).records
    server.use_uuids()
    assert as_text["gate", "outcome"].rows() == [("first", "approved"), ("send", "approved")]
    assert read(server.url, static_gates=["send"]).records.equals(as_text)
