"""What a repeated sync costs against the first, for a large simulated CSV and for a checkpointer.

python benchmarks/history.py [--case log|sqlite|postgresql] [--rows N] [--threads N]

Between the checkpointer's syncs, LangGraph answers 100 old pauses and starts 100 new threads. The result is then
compared with a full read. The history is a SQLite file throughout.
"""

import argparse
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from checkpoints import ORIGINALS, apart, build_postgres, build_sqlite, running_postgres, warm_up
from process import OVERSIGHT, Cost, cost_of
from simulated_log import write_log

CHANGED = 100
TARGET = 0.2


def settings_for(location: str | Path, folder: Path) -> Path:
    folder.mkdir()
    (settings := folder / "oversight.toml").write_text(f"[[sources]]\nlocation = '{location}'\n", encoding="utf-8")
    return settings


def report(first: Cost, again: Cost, settings: Path) -> None:
    share = again.seconds / first.seconds
    print(f"  first sync    {first}; {settings.with_name('oversight-history.sqlite').stat().st_size / 1e6:.0f} MB kept")
    print(f"  next sync     {again}: {share:.0%} of it; target {TARGET:.0%}: {'met' if share <= TARGET else 'missed'}")
    print(f"  check         {cost_of(OVERSIGHT, 'check', '--by', 'month', '--config', settings, runs=1)}")
    print(f"  sync --full   {cost_of(OVERSIGHT, 'sync', '--full', '--config', settings, runs=1)}", flush=True)


def large_log(rows: int, folder: Path) -> None:
    apart(write_log, log := folder / "log.csv", rows)
    settings = settings_for(log, folder / "log")
    print(f"An unchanged log, {rows:,} rows, {log.stat().st_size / 1e6:.0f} MB")
    sync = (OVERSIGHT, "sync", "--config", settings)
    report(cost_of(*sync, runs=1), cost_of(*sync), settings)


def a_days_work(location: str, day: int) -> None:
    from langgraph.types import Command

    from tests.support.graphs import ASK, agent, config, decisions, saver_at

    with saver_at(location) as saver:
        graph = agent(saver, [("issue_refund", {"order": "A-0", "amount": 100})])
        for number in range(day * CHANGED, (day + 1) * CHANGED):
            graph.invoke(Command(resume=decisions("approve")), config(f"{number + 2}-thread-0", approver="ana"))
            graph.invoke(ASK, config(f"new-{number}"))


def checkpointer(store: str, location: str, threads: int, folder: Path) -> None:
    settings = settings_for(location, folder / store)
    print(f"{store}, {threads:,} short threads, then {CHANGED} answered and {CHANGED} new")
    sync = (OVERSIGHT, "sync", "--config", settings)
    first, later = cost_of(*sync, runs=1), []
    for day in range(3):
        apart(a_days_work, location, day)
        later.append(cost_of(*sync, runs=1))
    history = settings.with_name("oversight-history.sqlite")
    for command in ("records", "actions"):
        kept, read = (subprocess.check_output([OVERSIGHT, command, source]) for source in (history, location))
        if kept != read:
            sys.exit(f"The history's {command} differ from a full read.")
    report(first, sorted(later)[1], settings)


def main(folder: Path) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--case", choices=["log", "sqlite", "postgresql"])
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--threads", type=int, default=80_000, help=f"at least {(3 * CHANGED + 1) * ORIGINALS}")
    options = parser.parse_args()
    warm_up(folder)
    if options.case in (None, "log"):
        large_log(options.rows, folder)
    if options.case in (None, "sqlite"):
        checkpointer("SQLite", build_sqlite(folder / "agent.sqlite", options.threads, 0)[0], options.threads, folder)
    if options.case in (None, "postgresql"):
        with running_postgres() as server:
            checkpointer("PostgreSQL", build_postgres(server, "agent", options.threads, 0)[0], options.threads, folder)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(scratch))
