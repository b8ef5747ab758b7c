import asyncio
import sqlite3
from contextlib import closing

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

from oversight_health import OversightError, read
from oversight_health.connectors.langgraph.saver import read_saver
from oversight_health.connectors.readers import read_source
from oversight_health.connectors.source_settings import ReadSettings, Source
from tests.support.desks import LocalDesk, thread_of
from tests.support.stories import STORIES, told

SETTINGS = ReadSettings()
# A saver does not list the order in which a step's pauses were answered.
UNORDERED = {
    (story, column)
    for story in ("functional", "parallel", "per_call")
    for column in ("decided_at", "wait_is_upper_bound", "batch_id", "approver")
} | {("bare_answers_handed_back", "outcome")}


def tell(saver, *names):
    for name in names:
        STORIES[name](LocalDesk(name, saver))
    return saver


def differences(saver, location):
    """The stories and columns in which the records differ from the SQL reader's."""
    ours = read_saver(saver, Source(location="saver"), SETTINGS).records
    theirs = read_source(Source(location=location), SETTINGS).records
    assert sorted(ours["record_id"]) == sorted(theirs["record_id"])
    stories = {thread_of(name): name for name in STORIES}
    pairs = zip(*(frame.drop("source").sort("record_id").to_dicts() for frame in (ours, theirs)), strict=True)
    return {(stories[one["thread_id"]], name) for one, other in pairs for name in one if one[name] != other[name]}


def test_a_sqlite_saver_gives_the_sql_readers_records(tmp_path):
    with SqliteSaver.from_conn_string(str(tmp_path / "agent.sqlite")) as saver:
        assert differences(tell(saver, *STORIES), str(tmp_path / "agent.sqlite")) <= UNORDERED


def test_a_postgres_saver_gives_the_sql_readers_records(postgres_url):
    with PostgresSaver.from_conn_string(postgres_url) as saver:
        saver.setup()
        assert differences(tell(saver, *STORIES), postgres_url) <= UNORDERED


def test_a_parallel_answer_is_not_put_down_to_whoever_answered_last():
    records = read(tell(InMemorySaver(), "parallel"))
    assert told(records, thread_of("parallel")) == [("notify", "rejected", None), ("refund", "approved", None)]


def test_read_takes_an_in_memory_saver():
    records = read(tell(InMemorySaver(), "batched", "subgraph"))
    assert set(records["source"]) == {"InMemorySaver"}
    assert told(records, thread_of("subgraph")) == [("notify", "rejected", "ben"), ("refund", "approved", "ana")]
    assert records.filter(thread_id=thread_of("batched")).sort("position")["executed"].to_list() == [True, False]


def test_two_savers_of_one_class_are_named_apart():
    records = read(tell(InMemorySaver(), "plain"), tell(InMemorySaver(), "subgraph"))
    assert set(records["source"]) == {"InMemorySaver", "InMemorySaver (2)"}


def test_settings_reach_a_saver(tmp_path):
    desk = LocalDesk("thread", InMemorySaver())
    desk.answer(desk.start("plain")[0], "ship it", "ana")
    config = tmp_path / "saver.toml"
    config.write_text('[[sources]]\nname = "agent"\nlocation = "saver"\noutcomes = { approved = ["ship it"] }\n')
    assert read(desk.saver, config=config).select("source", "outcome").rows() == [("agent", "approved")]


def test_the_saver_decodes_with_its_own_key():
    saver = InMemorySaver(serde=EncryptedSerializer.from_pycryptodome_aes(key=b"k" * 16))
    assert told(read(tell(saver, "plain")), thread_of("plain")) == [("refund", "rejected", "ana")]


def test_an_older_sqlite_file_is_not_migrated(tmp_path):
    file = tmp_path / "agent.sqlite"
    with SqliteSaver.from_conn_string(str(file)) as saver:
        tell(saver, "plain")
    with closing(sqlite3.connect(file)) as database:
        database.executescript("ALTER TABLE writes DROP COLUMN task_path; PRAGMA journal_mode = DELETE")
    before = file.read_bytes()
    with SqliteSaver.from_conn_string(str(file)) as saver:
        assert read(saver)["outcome"].to_list() == ["rejected"]
    assert (file.read_bytes(), list(tmp_path.iterdir())) == (before, [file])


def test_an_async_sqlite_saver_is_refused(tmp_path):
    async def attempt():
        async with AsyncSqliteSaver.from_conn_string(str(tmp_path / "agent.sqlite")) as saver:
            read(saver)

    with pytest.raises(OversightError, match="Pass the file's path"):
        asyncio.run(attempt())


def test_a_failing_saver_is_named_without_its_message():
    class RedisSaver(InMemorySaver):
        def list(self, config):
            raise ConnectionError("redis://user:s3cret@cache")

    with pytest.raises(OversightError, match=r"RedisSaver could not list its checkpoints \(ConnectionError\)") as error:
        read(RedisSaver())
    assert "s3cret" not in str(error.value)
