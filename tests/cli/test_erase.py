import json
import re
import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import ClassVar

import polars as pl
import psycopg
import pytest
from langgraph.types import Command
from sqlalchemy import BigInteger, Column, Table, Text
from sqlalchemy.exc import DBAPIError
from typer.testing import CliRunner

from oversight_health.analytics.periods import Period
from oversight_health.cli.app import app
from oversight_health.connectors.entries import Entry
from oversight_health.connectors.history import rewriting
from oversight_health.connectors.history.journal import append_entry, entries_of
from oversight_health.connectors.history.schema import METADATA
from oversight_health.connectors.history.store import reading_history, writing_history
from oversight_health.connectors.reconciling.erased import Erased, Erasure
from oversight_health.evidence.privacy import erasing
from oversight_health.evidence.reviews.keeping import add_review, load_reviews
from oversight_health.evidence.reviews.review_entries import Review, Reviewer
from tests.support.graphs import ASK, agent, config, decisions, saver_at
from tests.support.history import bytes_of
from tests.support.receivers import webhook

HEADER = "record_id,thread_id,gate,outcome,approver,requester,decided_at,shown,comment\n"
LOG = (
    "r1,case-1001,refund,approved,Ana Ruiz,aruiz,2026-03-02T09:00:07Z,alpha,bravo\n"
    "r2,case-1002,refund,rejected,ANA RUIZ,agent,2026-03-03T09:00:07Z,charlie,Timed out after 2 hours\n"
    "ana.ruiz-3,case-1002-2,refund,approved,Ben Okafor,agent,2026-03-04T09:00:07Z,delta,Ana Ruiz agreed\n"
    "r4,case-1004,refund,Ask Ana Ruiz,Ben Okafor,agent,2026-03-05T09:00:07Z,echo,see case-1002\n"
)
SURE = ("--yes", "--reviewer", "Dana Weiss", "--note", "Ruiz asked on 3 May.")
ANA = ("--person", "ana ruiz")
DANA = ("--reviewer", "Dana Weiss", "--period", "2026-03")
HERS = (b"ruiz", b"alpha", b"bravo", b"charlie", b"divorce")
FILE = "oversight-history.sqlite"


def settings(*lines, source="log.csv"):
    sources = f"sources = [{{ location = '{source}' }}]" if source else ""
    Path("oversight.toml").write_text("\n".join(["aliases = { 'Ana Ruiz' = ['aruiz'] }", sources, *lines]))


@pytest.fixture
def synced(oversight):
    Path("log.csv").write_text(HEADER + LOG)
    settings()
    oversight("sync")


def erased(oversight, *args):
    result = oversight("erase", *args, *SURE)
    assert result.exit_code == 0, result.stderr
    return re.search(r"now show (.*)\.", result.stdout)[1]


def left_in(history, words=HERS):
    return [word for word in words if word in bytes_of(history)]


def records(oversight, *args):
    return pl.read_csv(oversight("records", *args).stdout.encode())


def figures(oversight, period="2026-03"):
    (found,) = json.loads(oversight("check", "--format", "json", "--period", period).stdout)["periods"]
    return found["summary"], sorted((it["kind"], len(it["record_ids"])) for it in found["findings"])


def explain_self_approval(oversight, *args):
    finding = re.search(r"self_approval-\w+", oversight("review", "--period", "2026-03", *args).stdout)[0]
    assert oversight("review", "explain", finding, *DANA, "--note", "Her divorce.", *args).exit_code == 0


@pytest.mark.filterwarnings("ignore:'imghdr' is deprecated")
def test_a_person_goes_from_every_byte_and_stays_gone(oversight, history):
    Path("log.csv").write_text(HEADER + LOG)
    Path("roster.csv").write_text("approver,role\nAna Ruiz,clerk\nBen Okafor,clerk\n")
    with webhook() as hook:
        alerts = f"alerts = {{ urls = ['{hook.url}'], window_days = 3650, silent_days = 0 }}"
        settings(f"history = '{history}'", "roster = 'roster.csv'", "gates.refund.roles = ['clerk']", alerts)
        oversight("sync")
        oversight("alert")
        assert "own requester" in hook.take()
        explain_self_approval(oversight)
        oversight("review", "sign-off", "--period", "2026-03", "--reviewer", "Ana Ruiz", "--note", "My divorce.")
        before = figures(oversight)
        assert left_in(history) == list(HERS)

        preview = oversight("erase", *ANA)
        assert "ANA RUIZ, Ana Ruiz, aruiz" in preview.stdout
        assert "changes 3 records" in preview.stdout
        assert "the sources (log.csv); backups" in preview.stdout
        assert "Nothing was erased" in preview.stderr
        assert left_in(history) == list(HERS)

        stand_in = erased(oversight, *ANA)
        assert left_in(history) == []
        assert figures(oversight) == before
        oversight("alert")
        assert hook.take() == ""
    assert "log.csv: nothing new" in oversight("sync", "--full").stdout
    assert left_in(history) == []
    assert records(oversight)["approver", "shown", "comment"].rows() == [
        (stand_in, None, None),
        (stand_in, None, "timeout"),
        ("Ben Okafor", "delta", f"{stand_in} agreed"),
        ("Ben Okafor", "echo", "see case-1002"),
    ]
    reviews = oversight("review")
    assert "Explained by Dana Weiss" in reviews.stdout
    assert f"Signed off by {stand_in}" in reviews.stdout
    assert "ruiz" not in (reviews.stdout + reviews.stderr).lower()
    assert f"(now {stand_in}) by Dana Weiss (name not verified). … asked on 3 May." in oversight("history").stdout
    for table in ("oversight_records", "oversight_entries"):
        with writing_history(history) as connection, pytest.raises(DBAPIError, match="append-only"):
            connection.exec_driver_sql(f"UPDATE {table} SET body = ''")


def test_a_thread_goes_and_the_one_whose_id_begins_alike_stays(oversight, synced):
    stand_in = erased(oversight, "--thread", "case-1002")
    assert "nothing new" in oversight("sync").stdout
    assert records(oversight)["thread_id", "approver", "shown", "comment"].rows()[1:] == [
        (stand_in, "Ana Ruiz", None, "timeout"),
        ("case-1002-2", "Ben Okafor", "delta", "Ana Ruiz agreed"),
        ("case-1004", "Ben Okafor", "echo", f"see {stand_in}"),
    ]
    assert left_in(FILE, [b"charlie", b'case-1002"']) == []


def test_a_checkpointer_that_is_passed_over_keeps_its_erased_threads(oversight):
    settings(source="agent.sqlite")
    with saver_at("agent.sqlite") as saver:
        graph = agent(saver, [("issue_refund", {"order": "A-1", "amount": 5})])
        for thread in ("ana.ruiz-1", "case-1002", "case-1003"):
            graph.invoke(ASK, config(thread))
        oversight("sync")
        erased(oversight, *ANA, "--thread", "case-1002")
        oversight("sync")
        graph.invoke(Command(resume=decisions("approve")), config("case-1003", approver="Ana Ruiz"))
    assert "0 new, 2 known, 0 changed, 1 no longer pending (" in oversight("sync").stdout
    assert sorted(records(oversight)["outcome"]) == ["approved", "pending", "pending"]
    assert left_in(FILE, [b"ruiz", b"case-1002"]) == []


def test_earlier_versions_and_withdrawn_rows_go_and_a_reviewed_change_stays_reviewed(oversight, synced):
    Path("log.csv").write_text(HEADER + LOG.replace("aruiz", "agent"))
    oversight("sync")
    oversight("history", "review", 2, "--reviewer", "Dana Weiss", "--note", "A typing error.")
    Path("ana-ruiz.csv").write_text(HEADER + "x9,t,mail,approved,Ana Ruiz,,2026-01-02T09:00:07Z,divorce,\n")
    oversight("sync", "ana-ruiz.csv")
    oversight("history", "undo")
    stand_in = erased(oversight, *ANA)
    assert left_in(FILE) == []
    assert f"requester was {stand_in}, now agent. Import 2, reviewed." in oversight("history", "changes").stdout


def test_a_history_of_revision_1_is_erased_with_its_reviews(oversight):
    shutil.copyfile(Path(__file__).parents[1] / "fixtures/history/version-1.sqlite", FILE)
    before, untouched = figures(oversight), Path(FILE).read_bytes()
    oversight("erase", "--person", "Ana")
    assert Path(FILE).read_bytes() == untouched
    stand_in = erased(oversight, "--person", "Ana")
    assert left_in(FILE, [b'"ana"', b"order 1", b"order 2", b"order 3", b"on call"]) == [b"order 2"]
    assert figures(oversight) == before
    assert re.search(rf"\({stand_in}, issue_refund\)\n.*\n  Accepted", oversight("review").stdout)


def test_a_review_written_under_pseudonyms_follows(oversight, synced, monkeypatch):
    monkeypatch.setenv("OVERSIGHT_PSEUDONYM_KEY", "key")
    explain_self_approval(oversight, "--pseudonymise")
    pseudonym = records(oversight, "--pseudonymise")["approver"][0]
    erased(oversight, *ANA)
    assert "Explained by" in oversight("review", "--pseudonymise").stdout
    assert left_in(FILE, [*HERS, pseudonym.encode()]) == []


def test_kinds_of_entry_and_row_that_declare_nothing_are_private(oversight, synced):
    class Novel(Entry):
        kind: ClassVar[str] = "novel"
        checker: str
        witness: str
        mood: str
        day: date
        remark: str
        tally: dict[str, int]

    novel = {"witness": "Ben Okafor", "mood": "calm", "day": date(2026, 3, 2)}
    table = Table("oversight_novel", METADATA, Column("entry", BigInteger, primary_key=True), Column("body", Text))
    try:
        with writing_history(FILE) as connection:
            append_entry(connection, Novel(checker="aruiz", remark="Her divorce", tally={"Ana Ruiz": 2}, **novel))
            table.create(connection)
            for body in ({"record_id": "r1", "seen": {"why": "divorce"}}, {"seen": "Ana Ruiz was here"}):
                connection.execute(table.insert().values(entry=len(body), body=json.dumps(body)))
        stand_in = erased(oversight, *ANA)
    finally:
        METADATA.remove(table)
    with reading_history(FILE) as connection:
        assert entries_of(connection, Novel) == [
            Novel(checker=stand_in, remark="(erased)", tally={stand_in: 2}, **novel)
        ]
    assert left_in(FILE) == []


def test_a_second_review_is_in_the_access_request_and_outlives_the_erasure_without_its_note(oversight, synced):
    oversight("spot-check", "draw", "--period", "2026-03", "--output", "sheet.csv")
    sheet = pl.read_csv("sheet.csv").filter(pl.col("shown").is_in(["alpha", "delta"]))
    sheet.with_columns(verdict=pl.lit("reject"), note="On " + pl.col("shown")).write_csv("sheet.csv")
    assert oversight("spot-check", "import", "sheet.csv", "--reviewer", "Dana Weiss").exit_code == 0
    oversight("records", *ANA, "--output", "ana.csv")
    assert '"On alpha"' in Path("ana-also-held.json").read_text()
    before = json.loads(oversight("check", "--format", "json").stdout)["periods"][0]["spot_check"]
    erased(oversight, *ANA)
    assert left_in(FILE, [*HERS, b"on delta"]) == [b"on delta"]
    assert json.loads(oversight("check", "--format", "json").stdout)["periods"][0]["spot_check"] == before
    assert before


def test_every_table_is_one_that_erasure_knows_how_to_rewrite():
    others = {name for name, table in METADATA.tables.items() if not {"entry", "body"} <= set(table.c.keys())}
    assert others == {"oversight_version", "oversight_bookmarks"}


def test_uploads_that_hold_the_person_are_taken_in_and_deleted(oversight):
    Path("uploads").mkdir()
    Path("uploads/march.csv").write_text(HEADER + LOG)
    Path("uploads/notes.txt").write_text("Ask Ruiz, Ana", encoding="utf-16")
    Path("uploads/other.csv").write_text(HEADER + "x,t,mail,approved,Cy,,2026-01-02T09:00:07Z,,\n")
    settings(source="uploads/march.csv")
    before = figures(oversight)
    assert "to be deleted: march.csv, notes.txt." in oversight("erase", *ANA).stdout
    erased(oversight, *ANA)
    assert [file.name for file in Path("uploads").iterdir()] == ["other.csv"]
    assert "march.csv" not in Path("oversight.toml").read_text()
    assert (figures(oversight)[0], left_in(FILE)) == (before[0], [])


@pytest.mark.parametrize("into_the_erased", [True, False])
def test_putting_two_histories_together_brings_nobody_back(oversight, synced, into_the_erased):
    explain_self_approval(oversight)
    shutil.copyfile(FILE, "backup.sqlite")
    erased(oversight, *ANA)
    source, target = ("backup.sqlite", FILE) if into_the_erased else (FILE, "backup.sqlite")
    assert "holds 4 records" in oversight("sync", source, "--history", target).stdout
    assert left_in(target) == []
    assert bytes_of(target).count(b'"action":"explain"') == 1


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (SURE, "Say what to erase"),
        (("--person", " ", *SURE), "Say what to erase"),
        ((*ANA, "--person", "Ben Okafer", *SURE), 'Nothing is held under "Ben Okafer". Did you mean Ben Okafor?'),
        (("--thread", "case-100", *SURE), 'No record has the thread "case-100"'),
        ((*ANA, "--yes"), "kept with its reason"),
        (("--text", *SURE), "history_keeps_text = false"),
    ],
)
def test_a_mistake_erases_nothing(oversight, synced, args, message):
    before = bytes_of(FILE)
    result = oversight("erase", *args)
    assert (result.exit_code, message in result.stderr, bytes_of(FILE)) == (2, True, before)


def test_a_failure_halfway_leaves_the_rows_and_their_guards(oversight, synced, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with closing(sqlite3.connect(FILE)) as file:
        before = list(file.iterdump())
        monkeypatch.setattr(erasing, "append_stored", interrupt)
        assert oversight("erase", *ANA, *SURE).exit_code == 130
        assert list(file.iterdump()) == before


def test_old_bytes_that_a_reader_holds_on_to_are_reported_and_removed_later(oversight, history, monkeypatch):
    Path("log.csv").write_text(HEADER + LOG)
    settings(f"history = '{history}'")
    oversight("sync")
    monkeypatch.setattr(rewriting, "READERS_SECONDS", 1)
    with closing(psycopg.connect(history) if "://" in history else sqlite3.connect(history)) as reader:
        reader.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ" if "://" in history else "BEGIN")
        reader.execute("SELECT 1" if "://" in history else "SELECT * FROM oversight_records").fetchall()
        result = oversight("erase", *ANA, *SURE)
        assert (result.exit_code, "oversight erase --finish" in result.stderr) == (2, True)
        assert left_in(history)
        reader.rollback()
        assert oversight("erase", "--finish").exit_code == 0
        assert left_in(history) == []


def test_turning_text_off_offers_to_clear_it(oversight, synced, monkeypatch):
    settings("history_keeps_text = false")
    assert "`oversight erase --text` clears it" in oversight("sync").stderr
    monkeypatch.setattr("oversight_health.cli.erase.can_ask", lambda: True)
    monkeypatch.setattr("oversight_health.cli.sync.can_ask", lambda: True)
    for answer, left in (("n\n", [b"alpha", b"delta"]), ("y\n", [])):
        assert "changes 4 records" in CliRunner().invoke(app, ["sync"], input=answer).stdout
        assert left_in(FILE, [b"alpha", b"delta"]) == left
    assert "erase" not in oversight("sync").stderr
    assert records(oversight)["shown"].to_list() == ["alpha", "charlie", "delta", "echo"]


def test_sync_applies_retention_and_old_findings_keep_their_reviews(oversight):
    now = datetime.now(UTC)
    recent = [
        f"n{days},t,refund,approved,Ana Ruiz,agent,{now - timedelta(days):%FT%TZ},golf{days},\n" for days in (20, 2)
    ]
    Path("log.csv").write_text(HEADER + LOG + "".join(recent))
    Path("roster.csv").write_text("approver,role\nAna Ruiz,clerk\nBen Okafor,clerk\n")
    roles = ("roster = 'roster.csv'", "gates.refund.roles = ['clerk']")
    settings(*roles)
    oversight("sync")
    explain_self_approval(oversight)
    before = figures(oversight)
    settings(*roles, "keep_text_days = 10", "keep_names_months = 2")
    assert "Retention changed 5 records" in oversight("sync").stdout
    assert left_in(FILE, [b"okafor", b"alpha", b"divorce", b"golf20", b'golf2"']) == [b'golf2"']
    assert [name[:6] for name in records(oversight)["approver"]] == ["Erased"] * 4 + ["Ana Ru"] * 2
    assert figures(oversight) == before
    assert "unauthorised" not in str(figures(oversight, "all"))
    assert "Explained by" in oversight("review", "--period", "2026-03").stdout
    assert oversight("sync", "--full").stdout == f"log.csv: nothing new.\n{FILE} holds 6 records.\n"
    stand_in = erased(oversight, *ANA)
    assert records(oversight)["approver"].to_list().count(stand_in) == 4
    assert left_in(FILE, [b"ruiz"]) == []


def test_retention_deletes_an_old_upload_and_goes_on_without_a_source(oversight):
    Path("uploads").mkdir()
    Path("uploads/march.csv").write_text(HEADER + LOG)
    settings("keep_text_days = 30", source="uploads/march.csv")
    assert "deleted the saved upload march.csv" in oversight("sync").stdout
    assert (list(Path("uploads").iterdir()), records(oversight).height) == ([], 4)
    settings("keep_names_months = 1", source=None)
    assert "Retention changed 4 records" in oversight("sync").stdout


def test_an_access_request_gives_all_that_is_held_under_every_alias(oversight, synced):
    explain_self_approval(oversight)
    Path("roster.csv").write_text("approver,role\naruiz,clerk\nBen Okafor,clerk\n")
    settings("roster = 'roster.csv'", "pseudonymise = true")
    assert oversight("records", "--person", "ARUIZ", "--output", "ana.csv").exit_code == 0
    assert pl.read_csv("ana.csv")["record_id", "comment"].rows() == [("r1", "bravo"), ("r2", "Timed out after 2 hours")]
    text = Path("ana-also-held.json").read_text()
    rest = json.loads(text)
    assert [term["role"] for term in rest["roster terms"]] == ["clerk"]
    assert [row["requester"] for row in rest["stored versions of records"]] == ["aruiz", "agent"]
    assert {"record_id": "ana.ruiz-3", "field": "comment", "text": "Ana Ruiz agreed"} in rest[
        "mentions in other records"
    ]
    assert [it["entry"]["note"] for it in rest["reviews, alerts and other entries"]] == ["Her divorce."]
    assert "Okafor" not in text
    assert "Did you mean Ben Okafor?" in oversight("records", "--person", "Ben Okafer").stderr


def test_notes_go_with_other_old_text_but_the_review_and_a_standing_acceptances_reason_stay(oversight, synced):
    now, march = datetime.now(UTC), Period.parse("2026-03")
    # By note: how many days ago it was written, and for an acceptance how many days it was given.
    notes = {"stale": (40, None), "fresh": (20, None), "standing": (60, 90), "ended": (90, 50), "endless": (200, 9999)}
    for note, (age, days) in notes.items():
        at = now - timedelta(age)
        terms = {"action": "accept", "until": at.date() + timedelta(days)} if days else {"action": "explain"}
        add_review(FILE, Review(reviewer=Reviewer(name="Dana Weiss"), at=at, period=march, note=note, **terms))
    before = load_reviews(FILE)
    settings("keep_text_days = 30", "acceptance_days = 100")

    assert "and 3 of the reviews" in oversight("sync").stdout

    assert left_in(FILE, [note.encode() for note in notes]) == [b"fresh", b"standing"]
    gone = {"note": "(erased)"}
    assert load_reviews(FILE) == [
        it if it.note in ("fresh", "standing") else it.model_copy(update=gone) for it in before
    ]
    assert "Retention" not in oversight("sync").stdout


def test_retention_leaves_the_digests_of_how_a_source_was_read_alone(oversight, synced):
    sources = "sources = [{ location = 'log.csv', columns = { approver = 'approver', comment = 'comment' } }]"
    settings(sources, source=None)
    Path("log.csv").write_text(HEADER + LOG + "r5,t,refund,approved,Cy,agent,2026-03-06T09:00:07Z,,\n")
    oversight("sync")
    with reading_history(FILE) as connection:
        assert erasing.names_held(connection) == {"Ana Ruiz", "ANA RUIZ", "aruiz", "agent", "Ben Okafor", "Cy"}


def test_a_name_typed_after_its_erasure_is_not_stored(oversight, synced):
    stand_in = erased(oversight, *ANA)
    finding = re.search(r"self_approval-\w+", oversight("review", "--period", "2026-03").stdout)[0]
    oversight("spot-check", "draw", "--period", "2026-03", "--output", "sheet.csv")
    pl.read_csv("sheet.csv").with_columns(verdict=pl.lit("reject"), note=pl.lit("Ask Ana Ruiz")).write_csv("sheet.csv")
    for command in (
        ("review", "assign", finding, *DANA, "--owner", "Ruiz, Ana", "--note", "ana.ruiz will see to it."),
        ("review", "sign-off", "--period", "2026-03", "--reviewer", "Ana Ruiz <aruiz@example.com>"),
        ("spot-check", "import", "sheet.csv", "--reviewer", "Ana Ruiz"),
        ("history", "undo", "--reviewer", "aruiz", "--note", "Ana Ruiz sent the wrong file."),
    ):
        assert oversight(*command).exit_code == 0
    assert left_in(FILE, [b"ruiz"]) == []
    assigned, signed = load_reviews(FILE)
    assert (assigned.owner, assigned.note, signed.reviewer.name) == (stand_in, f"{stand_in} will see to it.", stand_in)


def test_only_the_erased_name_itself_is_replaced_when_it_is_typed():
    stand_ins, now = erasing.StandIns(Erased()), datetime.now(UTC)
    ana, ben, cy = (
        stand_ins.person(["Ana"]),
        stand_ins.person(["Ben Okafor"]),
        stand_ins.person(["Cy Lund"], in_text=False),
    )
    gone = Erased(
        (
            Erasure(by="", at=now, hidden_people=(ana, ben)),
            Erasure(by="", at=now, hidden_people=(cy,), names_before=now),
        )
    )
    typed = ["ana@example.com", "Ana Gomez", "Ben Okafor (Finance)", "Cy Lund"]
    assert list(map(gone.typed_name, typed)) == [ana.stand_in, "Ana Gomez", f"{ben.stand_in} (Finance)", "Cy Lund"]
