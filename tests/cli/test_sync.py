import json
import re
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import psycopg
import pytest
from langgraph.types import Command

from oversight_health.connectors.history.access import history_exists
from tests.support.command import OVERSIGHT
from tests.support.graphs import ASK, agent, config, decisions, saver_at
from tests.support.history import kept
from tests.support.postgres import PASSWORD

# The real command, which stops to wait once it has written its first batch of records.
HALTING = """
import os, signal, threading
# A job started in the background inherits an ignored Ctrl-C.
signal.signal(signal.SIGINT, signal.default_int_handler)
from oversight_health.connectors.history import stored_rows
from oversight_health.cli.app import main
def halting(write):
    def run(*arguments):
        write(*arguments)
        print("written", flush=True)
        # A signal that lands on another thread does not end a blocking read, so the wait keeps waking.
        waiting = threading.Thread(target=os.read, args=(0, 1), daemon=True)
        waiting.start()
        while waiting.is_alive():
            waiting.join(0.05)
    return run
stored_rows.BATCH = 3000
stored_rows.write_stored = halting(stored_rows.write_stored)
main()
"""


def write_log(file, count, approver="Ana", padding=0):
    rows = (f"r{number},refund,approved,{approver},2026-03-02T09:00:00Z,ok{'!' * padding}" for number in range(count))
    Path(file).write_text("\n".join(["record_id,gate,outcome,approver,decided_at,comment", *rows]))
    return str(file)


def halted_sync(log, history):
    command = [sys.executable, "-c", HALTING, "sync", log, "--history", history]
    pipe = subprocess.PIPE
    process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, text=True, cwd=Path(log).parent)
    assert process.stdout.readline() == "written\n"
    return process


def periods(oversight, *arguments):
    return json.loads(oversight("check", "--format", "json", *arguments).stdout)["periods"]


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_the_history_gives_the_same_month_after_pruning(oversight, tmp_path, request, database):
    location = str(tmp_path / "agent.sqlite") if database == "sqlite" else request.getfixturevalue("postgres_url")
    Path("oversight.toml").write_text(f"[[sources]]\nlocation = '{location}'")
    threads = [f"t{number}" for number in range(8)]
    with saver_at(location) as saver:
        graph = agent(saver, [("issue_refund", {"order": "A-1", "amount": 5})])
        for thread in threads:
            graph.invoke(ASK, config(thread))
        assert "8 new" in oversight("sync").stdout
        for thread, answer in zip(threads, ["approve"] * 5 + ["reject"] * 2, strict=False):
            graph.invoke(Command(resume=decisions(answer)), config(thread, approver="ana"))
        assert "7 no longer pending" in oversight("sync").stdout
        before = periods(oversight, location)
        for thread in threads[:3]:
            saver.delete_thread(thread)
        if database == "postgresql":
            saver.prune(threads[3:], strategy="keep_latest")
        else:
            older = "checkpoint_id NOT IN (SELECT max(checkpoint_id) FROM checkpoints GROUP BY thread_id)"
            saver.conn.executescript(f"DELETE FROM writes WHERE {older}; DELETE FROM checkpoints WHERE {older}")
    assert (before[0]["summary"]["decisions"], periods(oversight, location)[0]["summary"]["decisions"]) == (7, 0)
    assert periods(oversight) == before
    assert re.search("0 new, .* 0 changed", oversight("sync").stdout)
    assert periods(oversight) == periods(oversight, "oversight-history.sqlite") == before
    assert PASSWORD.encode() not in Path("oversight-history.sqlite").read_bytes()


@pytest.mark.parametrize(("already", "stop"), [(0, "kill"), (10, "kill"), (10, "ctrl-c")])
def test_a_sync_stopped_part_way_leaves_nothing_and_can_be_run_again(oversight, tmp_path, history, already, stop):
    if stop == "ctrl-c" and sys.platform == "win32":
        pytest.skip("One process cannot send another Ctrl-C on Windows")
    if already:
        oversight("sync", write_log("log.csv", already), "--history", history)
    # A batch is larger than SQLite's cache, so part of it is on disk when the process stops.
    log = write_log(tmp_path / "log.csv", 4000, padding=800)
    with halted_sync(log, history) as process:
        process.kill() if stop == "kill" else process.send_signal(signal.SIGINT)
        process.wait(30)
        if stop == "ctrl-c":
            assert (process.returncode, process.stderr.read()[:8]) == (130, "Stopped.")
    assert (kept(history).records.height if history_exists(history) else 0) == already
    assert f"{4000 - already:,} new" in oversight("sync", log, "--history", history).stdout
    assert kept(history).records["record_id"].n_unique() == kept(history).records.height == 4000


@pytest.mark.skipif(sys.platform == "win32", reason="Windows sets no limit on a process's files")
def test_a_write_that_fails_does_not_call_the_history_damaged(oversight):
    import resource

    oversight("sync", write_log("log.csv", 10))
    limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (200_000, 200_000))
    command = [*OVERSIGHT, "sync", write_log("log.csv", 3000)]
    failed = subprocess.run(command, preexec_fn=limit, capture_output=True, text=True, check=False)
    assert (failed.returncode, "damaged" in failed.stderr, "free space" in failed.stderr) == (2, False, True)
    assert kept("oversight-history.sqlite").records.height == 10


def test_a_lost_connection_leaves_nothing(tmp_path, postgres_url):
    with halted_sync(write_log(tmp_path / "log.csv", 4000), postgres_url) as process:
        with psycopg.connect(postgres_url) as server:
            server.execute(
                "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
                "WHERE datname = current_database() AND pid <> pg_backend_pid()"
            )
        _, said = process.communicate("\n", timeout=30)
    assert (process.returncode, history_exists(postgres_url)) == (2, False)
    assert "connection was lost" in said


def test_syncs_at_once_create_one_history_and_duplicate_nothing(slow, tmp_path, history):
    logs = [write_log(tmp_path / f"{count}.csv", count) for count in (100, 150, 200)]
    with halted_sync(logs[0], history) as first:
        others = [subprocess.Popen([*OVERSIGHT, "sync", log, "--history", history], cwd=tmp_path) for log in logs[1:]]
        with pytest.raises(subprocess.TimeoutExpired):
            others[0].wait(3)
        first.communicate("\n", timeout=60)
    assert [process.wait(60) for process in (first, *others)] == [0, 0, 0]
    assert kept(history).records["record_id"].n_unique() == kept(history).records.height == 200


def test_a_change_at_the_source_is_reported_then_and_afterwards(oversight):
    Path("oversight.toml").write_text("[[sources]]\nlocation = 'log.csv'")
    write_log("log.csv", 12)
    oversight("sync")
    assert oversight("sync", "--changes").stdout == "No decision has changed at its source.\n"
    write_log("log.csv", 12, approver="Ben")
    result = oversight("sync")
    assert (
        result.stdout == "log.csv: 0 new, 0 known, 12 changed (import 2).\noversight-history.sqlite holds 12 records.\n"
    )
    assert result.stderr.count("approver was Ana, now Ben") == 10
    assert oversight("sync", "--changes").stdout.count("approver was Ana, now Ben") == 12
    assert "12 decisions were changed at the source" in oversight("check").stderr


@pytest.mark.parametrize(
    "change",
    [
        "timezone = 'Asia/Tokyo'\n{source}",
        "aliases = {{ 'Ana Silva' = ['Ana'] }}\nbots = ['Ben']\n{source}",
        "{source}\ndate_order = 'month-first'",
        "{source}\noutcomes = {{ edited = ['approved'] }}",
        "{source}\ncolumns = {{ approver = 'other', gate = 'area' }}",
    ],
)
def test_new_settings_apply_to_a_kept_log_without_copies_or_complaint(oversight, change):
    Path("log.csv").write_text(
        "gate,area,outcome,approver,other,decided_at\n"
        "refund,shop,approved,Ana,Cy,02/03/2026 09:00:05\nrefund,shop,rejected,Ben,,04/03/2026 09:00:05"
    )
    source = "[[sources]]\nlocation = 'log.csv'"
    Path("oversight.toml").write_text(f"{source}\ndate_order = 'day-first'")
    oversight("sync")
    order = "" if "date_order" in change else "\ndate_order = 'day-first'"
    Path("oversight.toml").write_text(change.format(source=source) + order)
    assert len(oversight("records").stdout.splitlines()) == 3
    assert re.search("nothing new|0 new, . known, 0 changed", oversight("sync").output)
    assert oversight("records").stdout == oversight("records", "log.csv").stdout


def test_pseudonyms_are_applied_once_to_the_history_and_the_sources_together(oversight, monkeypatch):
    monkeypatch.setenv("OVERSIGHT_PSEUDONYM_KEY", "key")
    Path("oversight.toml").write_text("pseudonymise = true\n[[sources]]\nlocation = 'log.csv'")
    write_log("log.csv", 3)
    before = oversight("records").stdout
    oversight("sync")
    assert oversight("records").stdout == oversight("records", "oversight-history.sqlite").stdout == before
    write_log("log.csv", 3, approver="Ben")
    said = oversight("sync").output
    assert "the approver differs" in said
    assert not any(name in said + before for name in ("Ana", "Ben"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "nothing to sync"),
        (["--sample"], "Give the sample data its own"),
        (["--changes"], "no history"),
        (["log.csv", "--history", "./log.csv"], "both a source and the history"),
        (["log.csv", "missing.csv"], "missing.csv"),
        (["log.csv", "missing.csv"], "sync the other sources by name"),
    ],
)
def test_a_refused_sync_writes_nothing(oversight, tmp_path, arguments, message):
    before = Path(write_log("log.csv", 3)).read_bytes()
    result = oversight("sync", *arguments)
    assert result.exit_code == 2
    assert message in result.stderr
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [before]


def write_rows(*rows, header="gate,outcome,approver,requested_at,decided_at"):
    """A log without ids. Each row is an outcome, an approver, and the minutes at which it was asked and decided."""
    lines = (
        ",".join(["refund", outcome, who, *(f"2026-03-02T09:{at:02}:07Z" if at else "" for at in (asked, decided))])
        + ",".join(["", *more])
        for outcome, who, asked, decided, *more in rows
    )
    Path("log.csv").write_text("\n".join([header, *lines]))


FIRST, SECOND, WAITING = ("approved", "Ana", 1, 2), ("approved", "Ben", 3, 4), ("pending", "", 5, None)


@pytest.mark.parametrize(
    ("rows", "said", "held"),
    [
        ([FIRST, SECOND, ("approved", "Cy", 5, 6)], "1 no longer pending", 3),
        ([("approved", "Cy", 5, 6)], "1 no longer pending", 3),
        ([FIRST, ("rejected", "Ben", 3, 4), WAITING], "0 new, 2 known, 1 changed", 3),
        ([("approved", "Cy", 1, 2), SECOND, WAITING], "0 new, 2 known, 1 changed", 3),
        ([FIRST, ("approved", "Ben", 3, 9), WAITING], "0 new, 2 known, 1 changed", 3),
        ([FIRST, SECOND, WAITING, ("approved", "Cy", 3, 8)], "1 new", 4),
        ([("approved", "Cy", 3, 8)], "1 new", 4),
        ([("approved", "Cy", 3, 4)], "1 new", 4),
        ([FIRST, ("approved", "Ben", 7, 8)], "1 new", 4),
    ],
)
def test_a_row_edited_in_a_log_without_ids_stays_one_record(oversight, rows, said, held):
    write_rows(FIRST, SECOND, WAITING)
    oversight("sync", "log.csv")
    write_rows(*rows)
    assert len(oversight("records", "log.csv", "oversight-history.sqlite").stdout.splitlines()[1:]) == held
    assert re.search(f"{said}.*\n.* holds {held} records", oversight("sync", "log.csv").stdout)
    assert "nothing new" in oversight("sync", "log.csv").stdout


def test_a_new_column_in_a_log_without_ids_doubles_nothing(oversight):
    Path("oversight.toml").write_text("[[sources]]\nlocation = 'log.csv'")
    rows = [FIRST, FIRST, ("rejected", "Ben", 1, 2), SECOND]
    write_rows(*rows)
    oversight("sync")
    write_rows(*((*row, "x") for row in rows), header="gate,outcome,approver,requested_at,decided_at,colour")
    assert "0 new, 4 known, 0 changed" in oversight("sync").stdout
    assert len(oversight("records").stdout.splitlines()) == 5


def test_rows_with_ids_of_their_own_are_never_taken_for_edits(oversight):
    for who, own_id in (("Ana", "a" * 24), ("Ben", "b" * 24)):
        write_rows(("approved", who, 1, 2, own_id), header="gate,outcome,approver,requested_at,decided_at,record_id")
        assert "1 new" in oversight("sync", "log.csv").stdout


def test_a_pseudonymised_sync_names_no_source_or_gate(oversight):
    for outcome in ("approved", "rejected"):
        Path("marta.csv").write_text(f"record_id,gate,outcome,approver,time\nr,ask_marta,{outcome},Marta,2026-03-02")
        said = oversight("sync", "marta.csv", "--pseudonymise").output
    said += oversight("sync", "--changes", "--pseudonymise").output
    assert said.count("outcome was approved, now rejected") == 2
    assert "The history holds real names" in said
    assert "marta" not in said.lower()
