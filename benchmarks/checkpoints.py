"""Time `oversight records` and `actions` on a checkpointer against a script that only walks `saver.list(None)`.

python benchmarks/checkpoints.py [--threads N] [--runs N] [--store sqlite|postgresql] [--length tiny|short|long|one]

LangGraph writes ten threads of a middleware agent, which are then copied under new ids. A short thread is one request
and one tool call; a long one has 60 earlier messages. Tiny threads are copies of the tests' corpus of every kind of
pause. Actions are timed on long threads. With `--length one`, a single thread is timed against itself as it grows.

Each figure is for a whole process, and the PostgreSQL server's work is in the elapsed time only. At full size, long
threads take 5 GB of disk, and their walk 10 GB of memory.
"""

import argparse
import lzma
import os
import sqlite3
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from pathlib import Path
from statistics import median_high

import psycopg
from process import OVERSIGHT, Cost, cost_of

sys.path.append(str(Path(__file__).parents[1]))

from tests.support.postgres import running_postgres

ORIGINALS = 10
EARLIER_MESSAGES = {"short": 0, "long": 60}
CORPUS = Path(__file__).parents[1] / "tests" / "fixtures" / "checkpoints"
PAUSES = (1_500, 6_000, 12_000)
ACTIONS_TARGET, ACTIONS_MEGABYTES = 5, 500
TARGETS = {"tiny": 3, "short": 3, "long": 8}
# A walk of the long threads takes minutes.
RUNS = {"tiny": 9, "short": 9, "long": 1}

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


def write_originals(location: str, earlier_messages: int) -> None:
    """Of the ten threads eight are approved, one is rejected and one still waits."""
    from langgraph.types import Command

    from tests.support.graphs import agent, config, decisions, saver_at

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


def write_corpus(location: str) -> None:
    if location.startswith("postgresql://"):
        with psycopg.connect(location, autocommit=True) as database:
            database.execute(lzma.decompress((CORPUS / "pg-1.3.sql.xz").read_bytes()))
    else:
        Path(location).write_bytes(lzma.decompress((CORPUS / "py-1.3.sqlite.xz").read_bytes()))


def write_threads(location: str, earlier_messages: int | None) -> None:
    if earlier_messages is None:
        write_corpus(location)
    else:
        apart(write_originals, location, earlier_messages)


def write_pauses(location: str, done: int, pauses: int) -> None:
    """Bring one thread, whose gate asks again and again, from `done` answers up to this many."""
    from langgraph.graph import START, StateGraph
    from langgraph.types import Command, interrupt

    from tests.support.graphs import REFUND, State, config, saver_at

    builder = StateGraph(State).add_node("gate", lambda state: {"order": {"approved": interrupt(REFUND)}})
    with saver_at(location) as saver:
        graph = builder.add_edge(START, "gate").add_edge("gate", "gate").compile(saver)
        if not done:
            graph.invoke({"order": {}}, config())
        for number in range(done, pauses):
            graph.invoke(Command(resume=number % 7 > 0), config(approver="ana@example.com"))


def apart(work, *arguments) -> None:
    """A child's peak memory starts from its parent's, so LangChain is kept out of this process."""
    with ProcessPoolExecutor(1) as pool:
        pool.submit(work, *arguments).result()


def copy_threads(database, tables: list[str], threads: int) -> None:
    (originals,) = database.execute("SELECT count(DISTINCT thread_id) FROM checkpoints").fetchone()
    for table in tables:
        columns = [column[0] for column in database.execute(f"SELECT * FROM {table} LIMIT 0").description]
        copied = ", ".join("n || '-' || thread_id" if column == "thread_id" else column for column in columns)
        copies = f"copies(n) AS (SELECT 2 UNION ALL SELECT n + 1 FROM copies WHERE n < {threads // originals})"
        database.execute(f"WITH RECURSIVE {copies} INSERT INTO {table} SELECT {copied} FROM copies CROSS JOIN {table}")
    database.commit()


def build_sqlite(path: Path, threads: int, earlier_messages: int | None) -> tuple[str, int]:
    write_threads(str(path), earlier_messages)
    with closing(sqlite3.connect(path)) as database:
        database.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
        copy_threads(database, ["checkpoints", "writes"], threads)
        database.execute("PRAGMA journal_mode = WAL")
    return str(path), path.stat().st_size


def new_database(server: str, name: str) -> str:
    with psycopg.connect(f"{server}/postgres", autocommit=True) as database:
        database.execute(f"CREATE DATABASE {name}")
    return f"{server}/{name}"


def build_postgres(server: str, name: str, threads: int, earlier_messages: int | None) -> tuple[str, int]:
    write_threads(new_database(server, name), earlier_messages)
    with psycopg.connect(f"{server}/{name}", autocommit=True) as database:
        copy_threads(database, ["checkpoints", "checkpoint_writes", "checkpoint_blobs"], threads)
        database.execute("VACUUM ANALYZE")
        return f"{server}/{name}", database.execute("SELECT pg_database_size(current_database())").fetchone()[0]


def compare(store: str, length: str, location: str, size: int, options: argparse.Namespace, folder: Path) -> None:
    output = folder / "records.jsonl"
    commands = (OVERSIGHT, "records", location, "--output", output), (sys.executable, "-c", WALK, location)
    # Otherwise whichever goes first shares the machine with the writing out of the database.
    os.sync()
    # The two take turns, so that a slow spell on the machine falls on both.
    turns = [[cost_of(*command, runs=1) for command in commands] for _ in range(options.runs or RUNS[length])]
    ours, walk = (median_high(costs) for costs in zip(*turns, strict=True))
    records = len(output.read_bytes().splitlines())
    if length != "tiny" and records != options.threads:
        sys.exit("Each thread should have given one record. Is --threads a multiple of ten, from twenty up?")
    print(f"{store}, {options.threads:,} {length} threads, {records:,} records, {size / 1e6:,.0f} MB")
    print(f"  oversight records  {ours}\n  saver.list(None)   {walk}")
    by_time, by_cpu = walk.seconds / ours.seconds, walk.cpu_seconds / ours.cpu_seconds
    print("  each turn:", ", ".join(f"{second.seconds / first.seconds:.1f}" for first, second in turns))
    outcome = "met" if by_time >= TARGETS[length] else "missed"
    print(f"  {by_time:.2f} times faster ({by_cpu:.1f} by CPU time); target {TARGETS[length]}: {outcome}", flush=True)
    if length == "long":
        compare_actions(location, walk, options, folder)


def compare_actions(location: str, walk: Cost, options: argparse.Namespace, folder: Path) -> None:
    output = folder / "actions.jsonl"
    ours = cost_of(OVERSIGHT, "actions", location, "--output", output, runs=options.runs or 3)
    if len(output.read_bytes().splitlines()) != options.threads:
        sys.exit("Each thread should have given one action.")
    by_time, by_cpu = walk.seconds / ours.seconds, walk.cpu_seconds / ours.cpu_seconds
    outcome = "met" if by_time >= ACTIONS_TARGET and ours.megabytes < ACTIONS_MEGABYTES else "missed"
    print(f"  oversight actions  {ours}\n  {by_time:.2f} times faster ({by_cpu:.1f} by CPU time); ", end="")
    print(f"target {ACTIONS_TARGET}, under {ACTIONS_MEGABYTES} MB: {outcome}", flush=True)


def grow(store: str, location: str, options: argparse.Namespace, folder: Path) -> None:
    print(f"{store}, one thread")
    output, seconds = folder / "records.jsonl", []
    for done, pauses in zip((0, *PAUSES), PAUSES, strict=False):
        apart(write_pauses, location, done, pauses)
        cost = cost_of(OVERSIGHT, "records", location, "--output", output, runs=options.runs or 3)
        if len(output.read_bytes().splitlines()) != pauses + 1:
            sys.exit("Each answer should have given one record, and so should the pause that still waits.")
        print(f"  {pauses:>6,} pauses  {cost}", flush=True)
        seconds.append(cost.seconds)
    longer, slower = PAUSES[-1] / PAUSES[0], seconds[-1] / seconds[0]
    outcome = "met" if slower <= longer else "missed"
    print(f"  {longer:.0f} times the pauses take {slower:.1f} times as long; target {longer:.0f} at most: {outcome}")


def warm_up(folder: Path) -> None:
    """Have both programs' modules compiled, as they are once installed."""
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["PYTHONPYCACHEPREFIX"] = str(folder / "compiled")
    location, _ = build_sqlite(folder / "warm-up.sqlite", 2 * ORIGINALS, 0)
    cost_of(OVERSIGHT, "records", location, runs=1)
    cost_of(sys.executable, "-c", WALK, location, runs=1)
    cost_of(sys.executable, "-c", "import langgraph.checkpoint.postgres, sqlalchemy.dialects.postgresql", runs=1)


def main(folder: Path) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--threads", type=int, default=20_000)
    parser.add_argument(
        "--runs", type=int, help="report the median of this many; by default 9, 1 for long and 3 for one"
    )
    parser.add_argument("--store", choices=["sqlite", "postgresql"])
    parser.add_argument("--length", choices=[*TARGETS, "one"])
    options = parser.parse_args()
    warm_up(folder)
    if options.length in (None, "one"):
        if options.store != "postgresql":
            grow("SQLite", str(folder / "one.sqlite"), options, folder)
        if options.store != "sqlite":
            with running_postgres() as server:
                grow("PostgreSQL", new_database(server, "one"), options, folder)
    for length in (length for length in TARGETS if options.length in (None, length)):
        shape = (options.threads, EARLIER_MESSAGES.get(length))
        if options.store != "postgresql":
            location, size = build_sqlite(folder / f"{length}.sqlite", *shape)
            compare("SQLite", length, location, size, options, folder)
            Path(location).unlink()
        if options.store != "sqlite":
            with running_postgres() as server:
                compare("PostgreSQL", length, *build_postgres(server, length, *shape), options, folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
