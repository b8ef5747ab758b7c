"""Correcting the history, reading only what is new, and moving it."""

import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from langgraph.types import Command

from oversight_health import assess, read
from oversight_health.connectors.history.journal import stored_entries
from oversight_health.connectors.history.store import reading_history
from oversight_health.connectors.logs import files
from oversight_health.workspace import Workspace
from tests.support.graphs import ASK, agent, config, decisions, saver_at
from tests.support.history import kept
from tests.support.logs import write

FIXTURES = Path(__file__).parents[1] / "fixtures/history"
HEADINGS = "id,tool,status,approver,requester,requested_at,decided_at,executed"
SOURCE = "[[sources]]\nlocation = 'log.csv'\n"
REVIEWER = ("--reviewer", "Dana Weiss", "--note", "A typing error.")


def log(days=range(2, 8), name="log.csv", **edits):
    """Ana approves her own request on the 2nd, and a refused one runs on the 3rd."""
    rows = {day: ["approved", "Ben", "agent", "true"] for day in days}
    rows |= {2: ["approved", "Ana", "Ana", "true"], 3: ["rejected", "Ben", "agent", "true"]}
    rows |= {int(day[1:]): row for day, row in edits.items()}
    lines = (
        f"{day},refund,{status},{who},{asker},2026-03-{day:02} 09:00:10,2026-03-{day:02} 09:{day:02}:20,{ran}"
        for day, (status, who, asker, ran) in rows.items()
        if day in days
    )
    write(Path(name), [HEADINGS, *lines])


def failures(oversight, *arguments):
    period = json.loads(oversight("check", "--period", "2026-03", "--format", "json", *arguments).stdout)["periods"][0]
    return sorted(finding["kind"] for finding in period["findings"] if finding["severity"] == "alert")


def held(column="request_id"):
    return kept("oversight-history.sqlite").records[column].to_list()


@pytest.fixture
def edited(oversight):
    write(Path("oversight.toml"), SOURCE)
    log()
    oversight("sync")
    log(d2=["approved", "Ana", "agent", "true"], d3=["rejected", "Ben", "agent", "false"])


def test_an_edit_removes_no_failure_until_it_is_reviewed(oversight, edited):
    both = ["refusal_overridden", "self_approval"]
    assert (failures(oversight), failures(oversight, "log.csv")) == (both, [])
    assert "0 new, 4 known, 2 changed (import 2)" in oversight("sync").stdout
    assert failures(oversight) == failures(oversight, "oversight-history.sqlite") == both
    with pytest.warns(UserWarning, match="changed at the source"):
        assert assess(read(), period="2026-03").to_dict()["periods"][0]["status"] == "alert"
    assert "log.csv line 2, refund" in oversight("history", "changes").stdout
    assert oversight("history", "review", 2, "--reviewer", "Dana").exit_code == 2

    assert "Reviewed 2 changes" in oversight("history", "review", 2, *REVIEWER).stdout

    assert failures(oversight) == []
    assert oversight("history", "changes").stdout.count("Import 2, reviewed.") == 2
    assert "2 decisions were changed" in oversight("check").stderr


@pytest.mark.parametrize("options", [(), ("--pseudonymise",)])
def test_a_pack_recomputes_a_failure_that_was_edited_away(oversight, edited, options, monkeypatch):
    monkeypatch.setenv("OVERSIGHT_PSEUDONYM_KEY", "key")
    oversight("report", "--period", "2026-03", "--output", "pack.zip", *options)
    shutil.unpack_archive("pack.zip", "pack")

    assert oversight("verify", "pack.zip").exit_code == 0
    assert "The source was edited afterwards" in Path("pack/assessment.json").read_text()
    assert ("Ana" in Path("pack/inputs.json").read_text()) == (not options)


def test_withdrawing_an_import_takes_back_only_what_no_other_import_brought(oversight):
    for days in (range(2, 6), range(4, 8), range(6, 10)):
        log(days)
        oversight("sync", "log.csv")

    assert "held 8 records, and now holds 8" in oversight("history", "undo", 2, *REVIEWER).stdout
    assert "Import 3 (log.csv) is withdrawn" in oversight("history", "undo").stdout

    assert held() == list("2345")
    assert "2 new, 2 known, 0 changed. Withdrawn on" in (listed := oversight("history").stdout.splitlines())[1]
    assert "Dana Weiss (name not verified). A typing error." in listed[1]
    assert "withdrawn already" in oversight("history", "undo", 2).stderr
    assert "There is no import 9" in oversight("history", "undo", 9).stderr
    assert "4 new" in oversight("sync", "log.csv").stdout
    assert held() == list("23456789")


def test_withdrawing_an_edit_brings_the_earlier_version_back(oversight, edited):
    oversight("sync")
    oversight("history", "undo")
    assert (held("requester")[0], kept("oversight-history.sqlite").account.warnings) == ("Ana", ())


@pytest.mark.parametrize(
    "mistake",
    [
        "timezone = 'Asia/Tokyo'",
        "columns = { request_id = 'tool' }",
        "columns = { record_id = 'tool' }",
        "columns = { requester = 'approver' }",
    ],
)
def test_a_corrected_setting_supersedes_the_earlier_reading_though_the_log_has_grown(oversight, mistake):
    log(range(4, 8))
    write(Path("oversight.toml"), SOURCE + mistake)
    oversight("sync")
    ids = held("record_id")
    log(range(4, 9))
    write(Path("oversight.toml"), SOURCE)

    assert "1 new, 0 known, 0 changed, 4 read again" in oversight("sync").stdout

    assert held("record_id")[:4] == ids
    assert kept("oversight-history.sqlite").records.drop("record_id").equals(read("log.csv").drop("record_id"))
    assert failures(oversight) == []


def test_a_corrected_encoding_leaves_no_second_spelling(oversight):
    rows = [f"approved,José,2026-03-0{day} 09:00:10" for day in range(2, 6)]
    write(Path("log.csv"), "\n".join(["status,approver,decided_at", *rows]).encode("cp1252"))
    for encoding in ("cp1251", "cp1252"):
        write(Path("oversight.toml"), f"{SOURCE}encoding = '{encoding}'")
        said = oversight("sync").output
    assert (held("approver"), "0 changed" in said) == (["José"] * 4, True)


def test_rows_that_were_skipped_still_count_against_a_history_once_their_file_is_gone(oversight):
    write(
        Path("log.csv"), ["status,decided_at", *(f"approved,2026-03-0{day}" for day in range(2, 8)), "rejected,#####"]
    )
    oversight("sync", "log.csv")
    assert "skipped 1 of 7 rows: could not be read when it was imported" in oversight("check").stderr


def test_an_unchanged_log_is_not_read_again_until_asked_or_due(oversight, monkeypatch):
    write(Path("oversight.toml"), SOURCE)
    log()
    expected = oversight("records").stdout
    oversight("sync")
    reads, real = [], files.read_files
    monkeypatch.setattr(files, "read_files", lambda *arguments: reads.append(1) or real(*arguments))

    assert oversight("sync").stdout == "log.csv: nothing new.\noversight-history.sqlite holds 6 records.\n"
    assert (oversight("records").stdout, reads) == (expected, [])
    oversight("sync", "--full")
    write(Path("oversight.toml"), f"full_comparison_days = 0\n{SOURCE}")
    oversight("sync")
    assert len(reads) == 2


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_the_history_and_what_is_new_equal_a_full_read(oversight, tmp_path, request, database):
    location = str(tmp_path / "agent.sqlite") if database == "sqlite" else request.getfixturevalue("postgres_url")
    write(Path("oversight.toml"), f"[[sources]]\nlocation = '{location}'")
    with saver_at(location) as saver:
        graph = agent(saver, [("issue_refund", {"order": "A-1", "amount": 5})])
        for week, (asked, answered) in enumerate([("abcd", "a"), ("ef", "be"), ("", "c"), ("g", "")]):
            for thread in asked:
                graph.invoke(ASK, config(thread))
            for thread in answered:
                graph.invoke(Command(resume=decisions("approve")), config(thread, approver="ana"))
            workspace = replace(Workspace.open(), shows_arguments=False)
            assert workspace.gather().attempts[0].reading.records.height == len({*asked, *answered})
            assert oversight("records").stdout == oversight("records", location).stdout
            assert f"{len(asked)} new" in oversight("sync").stdout
            assert oversight("records").stdout == oversight("records", location).stdout
            if week == 3:
                oversight("history", "undo")
                assert oversight("records").stdout == oversight("records", location).stdout
        saver.delete_thread("d")
    assert "1 gone unanswered" in oversight("sync").stdout


def test_moving_a_history_takes_everything_along(oversight, edited, postgres_url):
    oversight("sync")
    oversight("review", "sign-off", "--period", "2026-03", *REVIEWER)
    log(range(20, 22), "test.csv")
    oversight("sync", "test.csv")
    oversight("history", "undo")

    for _ in range(2):
        assert "holds 6 records" in oversight("sync", "oversight-history.sqlite", "--history", postgres_url).stdout

    with reading_history("oversight-history.sqlite") as old, reading_history(postgres_url) as new:
        assert stored_entries(new) == stored_entries(old)
    assert kept(postgres_url).known.rows.equals(kept("oversight-history.sqlite").known.rows)
    write(Path("oversight.toml"), f"history = '{postgres_url}'\n{SOURCE}")
    assert failures(oversight) == ["refusal_overridden", "self_approval"]
    assert "nothing new" in oversight("sync").stdout


@pytest.mark.parametrize("command", ["sync", "check", "history"])
def test_a_history_emptied_to_nothing_is_not_taken_for_a_new_one(oversight, edited, command):
    Path("oversight-history.sqlite").write_bytes(b"")
    result = oversight(command)
    assert (result.exit_code, Path("oversight-history.sqlite").read_bytes()) == (2, b"")
    assert "Restore it from a backup" in result.stderr


def test_a_lost_upload_is_served_from_the_history(oversight):
    write(Path("oversight.toml"), "[[sources]]\nlocation = 'uploads/log.csv'")
    log(name="uploads/log.csv")
    oversight("sync")
    expected = oversight("records").stdout
    Path("uploads/log.csv").unlink()

    assert (result := oversight("records")).stdout == expected
    assert "its records come from the history" in result.stderr
    assert "nothing new" in oversight("sync").stdout


def test_a_doubled_history_of_revision_1_opens_whole_and_is_mended(oversight):
    """Never write this fixture again. A log was synced, a finding explained, and the rows synced with an id."""
    shutil.copytree(FIXTURES / "doubled", ".", dirs_exist_ok=True)
    assert len(held()) == 12
    assert "6 decisions in" in oversight("check").stderr

    assert "now holds 6" in oversight("history", "undo", 2).stdout
    assert "0 new, 6 known, 0 changed" in oversight("sync").stdout

    assert len(held()) == 6
    assert "Explained by Dana" in oversight("review", "--period", "2026-03").stdout
    assert "counted twice" not in oversight("check").stderr
    with closing(sqlite3.connect("oversight-history.sqlite")) as migrated:
        kinds = [kind for (kind,) in migrated.execute("SELECT kind FROM oversight_entries ORDER BY entry")]
    assert kinds == ["import", "import", "review", "withdrawal", "import"]


def test_a_history_of_revision_1_is_mended_by_syncing_the_rows_that_had_no_id(oversight):
    shutil.copytree(FIXTURES / "doubled", ".", dirs_exist_ok=True)
    write(Path("log.csv"), [line.partition(",")[2] for line in Path("log.csv").read_text().splitlines()])

    assert "0 new, 6 known, 0 changed (import 3)" in oversight("sync").stdout
    assert len(held()) == 6


def test_a_column_gained_since_revision_1_is_no_change(oversight):
    shutil.copytree(FIXTURES / "doubled", ".", dirs_exist_ok=True)
    headings, *rows = Path("log.csv").read_text().splitlines()
    write(Path("log.csv"), [f"{headings},planted", *(f"{row},true" for row in rows)])

    assert "0 new, 6 known, 0 changed (import 3)" in oversight("sync").stdout
    assert sum(held("planted")) == 6
