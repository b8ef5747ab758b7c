"""What is handed on, or left on disk, holds no more than it needs."""

import json
import stat
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest

from tests.support.logs import write

LOG = [
    "id,tool,status,approver,requested_at,decided_at,description,comment",
    "1,refund,approved,Olga Leaver,2025-01-02 09:09:10,2025-01-02 10:30:12,Advance for Pat Quill,Pat is in debt",
    "2,refund,rejected,Ana Ruiz,2025-01-03 09:09:10,2025-01-03 10:30:12,Advance for Pat Quill,Timed out",
    "3,refund,approved,Ana Ruiz,2026-03-02 09:09:10,2026-03-02 10:30:12,Refund order 3,Receipt seen",
    "4,refund,rejected,Nina Newcomer,2026-03-31 09:09:10,2026-04-02 10:30:12,Refund order 4,Zimmer objects",
    "5,refund,ask Zimmer,Ana Ruiz,2026-05-02 09:09:10,2026-05-02 10:30:12,Refund order 5,",
]


def test_a_pack_holds_its_period_and_no_more(oversight):
    write(Path("log.csv"), LOG)
    write(Path("roster.csv"), ["approver,role,valid_from", "Ana Ruiz,support,", "Rita Later,legal,2026-09-01"])
    write(Path("oversight.toml"), "roster = 'roster.csv'\n[[sources]]\nlocation = 'log.csv'")

    said = oversight("report", "--period", "2026-03", "--output", "march.zip").stderr

    with ZipFile("march.zip") as pack:
        texts = "".join(pack.read(name).decode() for name in pack.namelist() if ".json" in name)
        records = [json.loads(line) for line in pack.read("records.jsonl").splitlines()]
    assert [word for word in ("Olga", "Quill", "Pat ", "Nina", "Zimmer", "Rita") if word in texts] == []
    assert [(record["approver"], record["shown"], record["comment"]) for record in records] == [
        ("Someone else 1", None, None),
        ("Ana Ruiz", None, "timeout"),
        ("Ana Ruiz", "Refund order 3", "Receipt seen"),
        ("Someone else 2", "Refund order 4", None),
    ]
    assert "It holds 1 name," in said
    assert oversight("verify", "march.zip").exit_code == 0


@pytest.mark.parametrize("source", ["exports/beth-okafor.csv", "exports"])
def test_pseudonyms_hide_a_source_s_name_unless_the_settings_give_one(oversight, monkeypatch, source):
    monkeypatch.setenv("OVERSIGHT_PSEUDONYM_KEY", "key")
    write(
        Path("exports/beth-okafor.csv"), [*LOG, "6,refund,approved,Ana Ruiz,2026-05-03 09:09:10,2026-05-02 10:30:12,,"]
    )
    said = oversight("check", source, "--pseudonymise", "--format", "json").output
    assert ("dated before its request" in said, "okafor" in said) == (True, False)

    write(Path("oversight.toml"), f"[[sources]]\nname = 'payments'\nlocation = '{source}'")
    assert (
        json.loads(oversight("check", "--pseudonymise", "--format", "json").stdout)["sources"][0]["name"] == "payments"
    )


@pytest.mark.skipif(sys.platform == "win32", reason="Windows takes permissions from the folder")
def test_the_history_and_exports_are_readable_by_their_owner_alone(oversight):
    write(Path("log.csv"), LOG)
    oversight("sync", "log.csv")
    oversight("records", "--output", "records.csv")
    assert {stat.S_IMODE(Path(name).stat().st_mode) for name in ("oversight-history.sqlite", "records.csv")} == {0o600}


def test_a_pack_holds_no_case_id_or_leaver_of_another_period(oversight):
    rows = [
        "request_id,thread_id,gate,outcome,approver,decided_at,executed",
        "olga-1,pat.quill@example.com,refund,rejected,Olga Leaver,2026-01-02 10:30:12,true",
        "olga-2,goes-on,refund,approved,Olga Leaver,2026-01-03 10:30:12,true",
        "ana-3,goes-on,refund,rejected,Ana Ruiz,2026-03-02 10:30:12,true",
    ]
    write(Path("log.csv"), rows)
    write(Path("oversight.toml"), "[[sources]]\nlocation = 'log.csv'")
    found = json.loads(oversight("check", "--period", "2026-01", "--format", "json").stdout)["periods"][0]["findings"]
    terms = ("--period", "2026-01", "--reviewer", "Dana", "--owner", "Eli", "--note", "Olga has left, so ask IT.")
    oversight("review", "assign", next(it["id"] for it in found if it["kind"] == "refusal_overridden"), *terms)

    oversight("report", "--period", "2026-03", "--output", "march.zip")

    with ZipFile("march.zip") as pack:
        texts = "".join(pack.read(name).decode() for name in pack.namelist() if ".json" in name).lower()
    assert ("olga" in texts, "quill" in texts, texts.count('"goes-on"')) == (False, False, 2)
    assert "has left, so ask it." in texts
    assert oversight("verify", "march.zip").exit_code == 0
