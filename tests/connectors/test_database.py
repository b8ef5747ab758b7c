import os
import shutil
import socket
import sqlite3
import subprocess
import sys
import traceback
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import psycopg
import pytest
from sqlalchemy import make_url

from oversight_health.connectors.databases.opening import database_url, reading_snapshot
from oversight_health.connectors.errors import SourceError
from tests.support.postgres import PASSWORD, free_port


def open_live(path):
    database = sqlite3.connect(path, isolation_level=None)
    database.executescript("PRAGMA journal_mode = WAL; CREATE TABLE t (n); INSERT INTO t VALUES (1)")
    return closing(database)


def count(location, query="SELECT count(*) FROM t"):
    with reading_snapshot(str(location)) as connection:
        return connection.exec_driver_sql(query).scalar()


def refusal(location, *query):
    """The message, once it is certain that no part of the password is anywhere in the error."""
    with pytest.raises(SourceError) as caught:
        count(location, *query)
    shown = "".join(traceback.format_exception(caught.value, limit=0))
    assert not [secret for secret in (PASSWORD, "hun", "ter2") if secret in shown]
    return str(caught.value)


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@pytest.mark.parametrize("name", ["plain.sqlite", "odd #1 100%25 é&mode=rw.db"])
def test_a_closed_wal_file_is_left_as_it_was(tmp_path, name):
    with open_live(tmp_path / name):
        pass
    before = contents(tmp_path)
    assert count(tmp_path / name) == 1
    assert contents(tmp_path) == before


def test_a_live_file_is_read_with_its_log(tmp_path):
    with open_live(tmp_path / "live.db"):
        assert count(f"sqlite+aiosqlite:///{tmp_path / 'live.db'}") == 1


def test_a_copy_with_its_log_but_no_index_is_left_as_it_was(tmp_path):
    (copy := tmp_path / "copy").mkdir()
    with open_live(tmp_path / "live.db"):
        for name in ("live.db", "live.db-wal"):
            shutil.copy(tmp_path / name, copy)
    before = contents(copy)
    assert count(copy / "live.db") == 1
    assert contents(copy) == before


def test_a_closed_file_that_changes_during_the_read_is_refused(tmp_path):
    with open_live(tmp_path / "a.db"):
        pass
    with (
        pytest.raises(SourceError, match="changed during the read"),
        reading_snapshot(str(tmp_path / "a.db")),
        closing(sqlite3.connect(tmp_path / "a.db")) as agent,
    ):
        agent.executescript("INSERT INTO t VALUES (zeroblob(10000))")


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX permissions")
def test_a_folder_that_cannot_be_written_and_a_file_that_cannot_be_read():
    # Permissions do not bind root, so the process gives that up once its modules are loaded.
    script = """
import os, sys, sqlalchemy.dialects.sqlite
from oversight_health.connectors.databases.opening import SourceError, reading_snapshot
if os.geteuid() == 0:
    os.seteuid(65534)
for path in sys.argv[1:]:
    try:
        with reading_snapshot(path) as connection:
            print(connection.exec_driver_sql("SELECT count(*) FROM t").scalar())
    except SourceError as error:
        print(error)
"""
    with TemporaryDirectory() as folder:
        paths = [Path(folder, "open.db"), Path(folder, "closed.db")]
        for path, mode in zip(paths, (0o444, 0), strict=True):
            with open_live(path):
                path.chmod(mode)
        Path(folder).chmod(0o555)
        said = subprocess.check_output([sys.executable, "-c", script, *paths], text=True).splitlines()
    assert said == ["1", f"Cannot read {paths[1]}: Permission denied. Check the path and its permissions."]


def test_a_missing_file_is_not_created(tmp_path):
    assert "no such file" in refusal(f"sqlite:///{tmp_path / 'missing.db'}")
    assert contents(tmp_path) == {}


def test_a_damaged_file(tmp_path):
    (tmp_path / "a.db").write_bytes(b"SQLite format 3\0" + b"x" * 5_000)
    assert "the file is damaged" in refusal(tmp_path / "a.db")


def test_nothing_can_be_written(tmp_path, postgres_url):
    with open_live(tmp_path / "a.db"):
        assert "readonly database" in refusal(tmp_path / "a.db", "DELETE FROM t")
    assert "read-only transaction" in refusal(postgres_url, "CREATE TABLE t (n int)")


@pytest.mark.parametrize("scheme", ["postgres", "postgresql+asyncpg", "postgresql+psycopg2"])
def test_any_spelling_of_postgresql(postgres_url, scheme):
    assert count(postgres_url.replace("postgresql", scheme), "SELECT 1") == 1


@pytest.mark.parametrize("password", ["hunter2", "hun@ter2", "hun/:#ter2", "hun?ter2@", "hun%ter2", "hun ter2"])
def test_a_password_works_unescaped_and_never_shows(postgres_url, password):
    url = make_url(postgres_url)
    location = f"postgresql://{url.database}:{password}@{url.host}:{url.port}/{url.database}"
    assert "did not accept the user name and password" in refusal(location)
    with psycopg.connect(postgres_url) as database:
        database.execute(f"CREATE ROLE {url.database} LOGIN PASSWORD '{password}'; CREATE TABLE t (n int)".encode())
    assert count(location, "SELECT 1") == 1
    assert "permission was denied" in refusal(location)


def test_a_password_in_the_query_never_shows(postgres_url):
    location = postgres_url.replace(f":{PASSWORD}", "")
    assert database_url(f"{location}?password=hun@ter2").host == "127.0.0.1"
    assert "did not accept" in refusal(f"{location}?password=hun@ter2")
    assert "invalid input" in refusal(f"{location}?password={PASSWORD}", f"SELECT '{PASSWORD}'::int")


def test_a_missing_database_and_an_unknown_option(postgres_url):
    assert "no database of that name" in refusal(postgres_url + "x")
    assert "option in the URL" in refusal(postgres_url + "?pasword=hunter2")


def test_a_server_that_is_not_there_or_never_answers(slow):
    assert "cannot be reached" in refusal(f"postgresql://me:hunter2@127.0.0.1:{free_port()}/db")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        port = silent.getsockname()[1]
        assert "cannot be reached" in refusal(f"postgresql://me:hunter2@127.0.0.1:{port}/db?connect_timeout=1")


@pytest.mark.parametrize(
    ("location", "message"),
    [
        ("postgresql://me:hunter2/db", "cannot be understood"),
        ("postgresql://me:hunter2@127.0.0.1:port/db", "cannot be understood"),
        ("nosuch://me:hunter2@127.0.0.1/db", "driver is not installed"),
        ("mysql+pymysql://me:hunter2@127.0.0.1/db", "install pymysql"),
        ("mysql://me:hunter2@127.0.0.1/db", "install pymysql"),
        ("mariadb+aiomysql://me:hunter2@127.0.0.1/db", "install pymysql"),
        ("postgressql://me:hunter2@127.0.0.1/db", "Start the URL with postgresql://"),
        ("mssql+pyodcb://me:hunter2@127.0.0.1/db", "Start the URL with mssql://"),
        ("mssql+aioodbc://me:hunter2@127.0.0.1/db", "asynchronous"),
        ("duckdb:///approvals.duckdb", "install duckdb-engine"),
    ],
)
def test_a_url_that_cannot_be_used(location, message):
    assert message in refusal(location)
