import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from sqlalchemy.exc import DBAPIError

from oversight_health.connectors.databases.opening import open_engine
from oversight_health.connectors.errors import OversightError, SourceError
from oversight_health.connectors.history import migrations, store
from oversight_health.connectors.history.access import history_exists
from oversight_health.connectors.history.journal import append_stored
from oversight_health.connectors.history.schema import METADATA, REVISIONS, VERSION
from oversight_health.connectors.history.store import writing_history
from oversight_health.evidence.reviews.keeping import load_reviews
from tests.support.history import kept, reading_of, sync
from tests.support.postgres import PASSWORD, free_port
from tests.support.records import at

TABLES = ["oversight_records", "oversight_entries"]
EVERY_COLUMN = {
    "request_id": "q",
    "pause_id": "p",
    "position": 1,
    "batch_id": "b",
    "origin": "recorder",
    "thread_id": "t",
    "channel": "help",
    "outcome": "expired",
    "automatic": True,
    "approver": "李 Ñ\0",
    "requester": "O'Neil",
    "opened_at": at("2026-03-02T09:00:30.123456"),
    "time_precision": "minute",
    "wait_is_upper_bound": True,
    "shown": 'a,"b":null\r\n\\.\n😀',
    "refusable": False,
    "parameters": '{"a":1,"b":null}',
    "comment": "",
    "policy_reason": "%s :x ?",
    "on_timeout": "denied",
    "executed": False,
    "planted": True,
}


def execute(history, statement):
    with open_engine(history).begin() as connection:
        connection.exec_driver_sql(statement)


def test_every_column_comes_back_as_it_went_in(history):
    sync(history, [{}, EVERY_COLUMN])
    reading = kept(history)
    assert_frame_equal(reading.records, reading_of([{}, EVERY_COLUMN]).records)
    assert (reading.account.kind, reading.account.rows_read, reading.account.warnings) == ("history", 2, ())


@settings(max_examples=20)
@given(st.lists(st.text(st.sampled_from('",:\\nul{}a\n') | st.characters(codec="utf-8")), min_size=1))
def test_any_text_comes_back(tmp_path_factory, texts):
    history = str(tmp_path_factory.mktemp("text") / "history.sqlite")
    sync(history, [{"comment": text} for text in texts])
    assert kept(history).records["comment"].to_list() == texts


def test_no_row_can_be_changed_or_removed(history):
    sync(history, [{}])
    other = "TRUNCATE {0}" if "://" in history else "INSERT OR REPLACE INTO {0} SELECT * FROM {0}"
    for table in TABLES:
        for statement in ("UPDATE {0} SET body = ''", "DELETE FROM {0}", other):
            with pytest.raises(DBAPIError, match="append-only"):
                execute(history, statement.format(table))


def test_the_migrations_build_the_tables_that_the_code_uses(history):
    revisions = ScriptDirectory(str(Path(migrations.__file__).parent)).walk_revisions()
    assert tuple(script.revision for script in revisions) == REVISIONS[::-1]
    with writing_history(history) as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION.name, "compare_type": False})
        assert [change[0] for change in compare_metadata(context, METADATA)] == ["remove_index"]


def test_asking_and_reading_create_nothing(history, tmp_path):
    assert not history_exists(history)
    assert load_reviews(history) == []
    assert not history_exists(history)
    assert list(tmp_path.iterdir()) == []


def test_reading_changes_no_byte(tmp_path):
    file = tmp_path / "history.sqlite"
    sync(str(file), [{}])
    before = file.read_bytes()
    assert (history_exists(str(file)), kept(file).records.height, load_reviews(str(file))) == (True, 1, [])
    assert (list(tmp_path.iterdir()), file.read_bytes()) == ([file], before)


def test_a_missing_file_loads_no_sqlalchemy(tmp_path):
    script = (
        "import sys; from oversight_health.evidence.reviews.keeping import load_reviews; "
        "print(load_reviews('none.sqlite'), 'sqlalchemy' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True).strip() == "[] False"


def test_a_history_from_a_newer_release_is_refused(history):
    sync(history, [{}])
    execute(history, "UPDATE oversight_version SET version_num = '999'")
    for use in (kept, history_exists, load_reviews, lambda history: sync(history, [{}, {}])):
        with pytest.raises(SourceError, match=r"newer release.*Upgrade"):
            use(history)


def test_another_programs_database_is_not_written_to(history):
    execute(history, "CREATE TABLE orders (id INTEGER)")
    for use in (history_exists, lambda history: sync(history, [{}])):
        with pytest.raises(SourceError, match="something other than a history"):
            use(history)
    execute(history, "DROP TABLE orders")
    assert not history_exists(history)


@pytest.mark.parametrize("kind", ["text", "one byte", "sqlite"])
def test_someone_elses_file_keeps_every_byte(tmp_path, kind):
    file = tmp_path / "theirs"
    if kind == "sqlite":
        with closing(sqlite3.connect(file)) as database:
            database.execute("CREATE TABLE checkpoints (id)")
    else:
        file.write_text("x" if kind == "one byte" else "outcome,time\n" * 50)
    before = file.read_bytes()
    with pytest.raises(SourceError, match="something other than a history"):
        sync(str(file), [{}])
    assert (list(tmp_path.iterdir()), file.read_bytes()) == ([file], before)


def test_a_schema_of_its_own_shares_a_database(postgres_url):
    execute(postgres_url, "CREATE TABLE orders (id INTEGER); CREATE SCHEMA oversight")
    history = f"{postgres_url}?options=-csearch_path%3Doversight"
    assert sync(history, [{}]).new == kept(history).records.height == 1


def test_a_history_restored_from_a_dump_is_still_a_history(tmp_path):
    original, restored = (str(tmp_path / name) for name in ("original", "restored"))
    sync(original, [{}])
    with closing(sqlite3.connect(original)) as old, closing(sqlite3.connect(restored)) as new:
        new.executescript("\n".join(old.iterdump()))
    assert sync(restored, [{}, {}]).new == 1


@pytest.mark.parametrize(
    ("location", "message"),
    [
        ("mysql://user:secret@127.0.0.1/db", "a SQLite file or a postgresql:// URL"),
        ("sqlite://", "a SQLite file or a postgresql:// URL"),
        ("${NO_SUCH_HISTORY}", "NO_SUCH_HISTORY is not set"),
        ("no/such/folder/history.sqlite", "Cannot create the history"),
        (".", "Cannot open the history"),
    ],
)
def test_a_place_that_cannot_hold_a_history_says_so(location, message):
    with pytest.raises(OversightError, match=message):
        sync(location, [{}])


def test_an_unreachable_server_keeps_its_password():
    with pytest.raises(SourceError, match="cannot be reached") as error:
        sync(f"postgresql://tester:{PASSWORD}@127.0.0.1:{free_port()}/db", [{}])
    assert PASSWORD not in str(error.value)


def test_a_second_writer_gives_up_in_the_end_and_readers_never_wait(history, monkeypatch):
    sync(history, [{}])
    monkeypatch.setattr(store, "WAIT_SECONDS", 0)
    with writing_history(history) as connection:
        append_stored(connection, "review", "", "not committed")
        assert (kept(history).records.height, load_reviews(history)) == (1, [])
        with pytest.raises(SourceError, match="still writing"):
            sync(history, [{}, {}])


def test_a_damaged_record_is_an_error(history):
    sync(history, [{}])
    execute(history, "INSERT INTO oversight_records (entry, sync, body) VALUES (2, 1, '{broken')")
    with pytest.raises(SourceError, match="damaged record between entries 1 and 2"):
        kept(history)


@pytest.mark.filterwarnings("ignore:'imghdr' is deprecated")
def test_a_version_1_history_opens_and_takes_more(tmp_path, oversight):
    """Never write this fixture again: it stands for the histories that users already have."""
    history = str(shutil.copy(Path(__file__).parents[2] / "fixtures/history/version-1.sqlite", tmp_path))
    reading = kept(history)
    assert reading.records.sort("record_id").select("outcome", "approver", "decided_at", "shown").rows() == [
        ("approved", "Ana", at("2026-03-02T09:01"), "Refund 40 on order 1"),
        ("approved", "Ben", at("2026-03-03T10:02"), "Refund 75 on order 2"),
        ("rejected", "Ana", at("2026-03-04T11:03"), "Refund 900 on order 3"),
    ]
    assert "1 decision was changed" in reading.account.warnings[0]
    accepted, signed = load_reviews(history)
    assert (accepted.action, accepted.finding.kind, len(accepted.finding.record_ids)) == ("accept", "self_approval", 1)
    assert (signed.period.label, signed.figures.decisions, signed.reviewer.name) == ("2026-03", 3, "Dana")
    assert sync(history, [{}]).held == 4
    # It has told this destination about the refusal that was overridden. A dry run sends nothing.
    (tmp_path / "oversight.toml").write_text(
        'history = "version-1.sqlite"\n[alerts]\nurls = ["json://127.0.0.1:18465/hook"]\nsilent_days = 0'
    )
    printed = oversight("alert", "--dry-run", "--as-of", "2026-03-05").stdout
    assert printed == "Nothing new for destination 1 (json).\n"


@pytest.mark.skipif(sys.platform == "win32", reason="Closing a file on Windows drops no other lock")
def test_looking_at_a_history_leaves_this_process_its_locks(tmp_path):
    file = str(tmp_path / "history.sqlite")
    sync(file, [{}])
    # Any program that closes the file and finds no lock on it removes the log, with a write in progress or not.
    visit = f"import sqlite3; db = sqlite3.connect({file!r}); db.execute('PRAGMA user_version'); db.close()"
    with writing_history(file):
        assert history_exists(file)
        subprocess.run([sys.executable, "-c", visit], check=True)
        assert (tmp_path / "history.sqlite-wal").exists()
