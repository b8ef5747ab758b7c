"""Time `oversight records` on a checkpointer against a script that only walks `saver.list(None)`.

Run from the project's folder: python -m benchmarks.checkpoints [--threads N] [--long-threads N] [--only sqlite]

LangGraph writes ten threads of a middleware agent, which are then copied under new ids. Each figure is for a whole
process. PostgreSQL's own CPU time is in the elapsed time only.
"""

import argparse
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import psycopg
from langgraph.types import Command

from tests.support.command import OVERSIGHT
from tests.support.graphs import agent, config, decisions, saver_at
from tests.support.postgres import running_postgres

ORIGINALS = 10
EARLIER_MESSAGES = {"short": 0, "long": 60}
TARGETS = {"short": 3, "long": 8}

WALK = """
import sqlite3, sys
if sys.argv[1].startswith("postgresql://"):
    import psycopg
    from langgraph.checkpoint.postgres import PostgresSaver
    saver = PostgresSaver(psycopg.connect(sys.argv[1], autocommit=True, row_factory=psycopg.rows.dict_row))
else:
    from langgraph.checkpoint.sqlite import SqliteSaver
    saver = SqliteSaver(sqlite3.connect(sys.argv[1]))
for _ in saver.list(None):
    pass
"""

# A child's peak memory starts from its parent's, so a small process stands between this one and the one measured.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3))
"""


def write_originals(location: str, earlier_messages: int) -> None:
    """Of the ten threads eight are approved, one is rejected and one still waits."""
    talk = [
        {"role": ("user", "assistant")[turn % 2], "content": f"Turn {turn}. " + "About the order and its refund. " * 8}
        for turn in range(earlier_messages + 1)
    ]
    with saver_at(location) as saver:
        for number in range(ORIGINALS):
            graph = agent(saver, [("issue_refund", {"order": f"A-{number}", "amount": 100 + number})])
            graph.invoke({"messages": talk}, config(f"thread-{number}"))
            if number:
                answer = decisions("approve" if number > 1 else "reject")
                graph.invoke(Command(resume=answer), config(f"thread-{number}", approver="ana@example.com"))


def copy_threads(database, tables: list[str], threads: int) -> None:
    for table in tables:
        columns = [column[0] for column in database.execute(f"SELECT * FROM {table} LIMIT 0").description]
        copied = ", ".join("n || '-' || thread_id" if column == "thread_id" else column for column in columns)
        database.execute(
            f"WITH RECURSIVE copies(n) AS (SELECT 2 UNION ALL SELECT n + 1 FROM copies WHERE n < {threads // ORIGINALS}) "
            f"INSERT INTO {table} SELECT {copied} FROM copies CROSS JOIN {table}"
        )
    database.commit()


def build_sqlite(path: Path, threads: int, earlier_messages: int) -> tuple[str, int]:
    write_originals(str(path), earlier_messages)
    with closing(sqlite3.connect(path)) as database:
        database.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
        copy_threads(database, ["checkpoints", "writes"], threads)
        database.execute("PRAGMA journal_mode = WAL")
    return str(path), path.stat().st_size


def build_postgres(server: str, name: str, threads: int, earlier_messages: int) -> tuple[str, int]:
    with psycopg.connect(f"{server}/postgres", autocommit=True) as database:
        database.execute(f"CREATE DATABASE {name}")
    write_originals(f"{server}/{name}", earlier_messages)
    with psycopg.connect(f"{server}/{name}", autocommit=True) as database:
        copy_threads(database, ["checkpoints", "checkpoint_writes", "checkpoint_blobs"], threads)
        database.execute("VACUUM ANALYZE")
        return f"{server}/{name}", database.execute("SELECT pg_database_size(current_database())").fetchone()[0]


def measure(*command: str) -> tuple[float, float, float]:
    """Elapsed seconds, CPU seconds and peak megabytes."""
    start = time.perf_counter()
    done = subprocess.run([sys.executable, "-c", MEASURE, *command], check=True, stdout=subprocess.PIPE)
    cpu, memory = map(float, done.stdout.split())
    return time.perf_counter() - start, cpu, memory


def compare(label: str, location: str, size: int, threads: int, target: int, output: Path) -> None:
    ours = measure(*OVERSIGHT, "records", location, "--output", str(output))
    records = output.read_bytes().count(b"\n")
    assert records == threads, f"{records} records from {threads} threads"
    walk = measure(sys.executable, "-c", WALK, location)
    print(f"{label}: {threads:,} threads, {size / 1e6:,.0f} MB")
    for name, (elapsed, cpu, memory) in (("oversight records", ours), ("saver.list(None)", walk)):
        print(f"  {name:18} {elapsed:7.1f} s, {cpu:7.1f} s of CPU, {memory:6,.0f} MB")
    print(f"  {walk[0] / ours[0]:.1f} times faster ({walk[1] / ours[1]:.1f} by CPU time); target {target}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--threads", type=int, default=20_000)
    parser.add_argument("--long-threads", type=int, help="threads with long conversations, if not as many")
    parser.add_argument("--only", choices=["sqlite", "postgresql"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        warm_up(Path(folder))
        run(options)


def warm_up(folder: Path) -> None:
    """Have both programs' modules compiled, as they are once installed."""
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["PYTHONPYCACHEPREFIX"] = str(folder)
    location, _ = build_sqlite(folder / "checkpoints.sqlite", 2 * ORIGINALS, 0)
    measure(*OVERSIGHT, "records", location)
    measure(sys.executable, "-c", WALK, location)
    measure(sys.executable, "-c", "import langgraph.checkpoint.postgres, sqlalchemy.dialects.postgresql")


def run(options: argparse.Namespace) -> None:
    for length, earlier in EARLIER_MESSAGES.items():
        threads = (length == "long" and options.long_threads) or options.threads
        with tempfile.TemporaryDirectory() as folder:
            rest = (threads, TARGETS[length], Path(folder, "records.jsonl"))
            if options.only != "postgresql":
                location, size = build_sqlite(Path(folder, "checkpoints.sqlite"), threads, earlier)
                compare(f"SQLite, {length} conversations", location, size, *rest)
                Path(location).unlink()
            if options.only != "sqlite":
                with running_postgres() as server:
                    location, size = build_postgres(server, "checkpoints", threads, earlier)
                    compare(f"PostgreSQL, {length} conversations", location, size, *rest)


if __name__ == "__main__":
    main()
