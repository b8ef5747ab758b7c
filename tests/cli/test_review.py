import json
import re
from datetime import date
from pathlib import Path

import pytest

from oversight_health.analytics.wording import day_name
from oversight_health.workspace import Workspace
from tests.support.follow_up import SOON

HEADER = "record_id,gate,outcome,approver,requester,decided_at\n"

DANA = ("--reviewer", "Dana", "--note", "Ana was alone on call.")


def own_approval(number):
    return f"r{number},refund,approved,Ana,Ana,2026-03-02T09:0{number}:00Z\n"


@pytest.fixture
def finding(oversight):
    Path("oversight.toml").write_text("[[sources]]\nlocation = 'log.csv'")
    Path("log.csv").write_text(HEADER + own_approval(1))
    return re.search(r"self_approval-\w+", oversight("review").stdout)[0]


def test_a_month_is_reviewed_signed_off_and_then_moves(oversight, finding):
    before = json.loads(oversight("check", "--format", "json").stdout)["periods"]
    assert oversight("review", "accept", finding, "--until", SOON, *DANA).exit_code == 0
    assert oversight("review", "sign-off", "--period", "2026-03", "--reviewer", "Dana").exit_code == 0
    listed = oversight("review").stdout
    assert listed.startswith("March 2026: Alert\nSigned off by Dana (name not verified) on ")
    assert f"Accepted until {day_name(date.fromisoformat(SOON))}" in listed
    assert "Ana was alone on call." in listed
    assert "moved" not in listed
    assert json.loads(oversight("check", "--format", "json").stdout)["periods"] == before

    Path("log.csv").write_text(HEADER + own_approval(1) + own_approval(2))
    listed = oversight("review").stdout
    assert "The number of decisions was 1 and is now 2." in listed
    assert "does not cover 1 other record" in listed


def test_reviews_hold_in_a_pseudonymised_view(oversight, finding, monkeypatch):
    monkeypatch.setenv("OVERSIGHT_PSEUDONYM_KEY", "key")
    oversight("review", "accept", finding, "--until", SOON, *DANA)
    oversight("review", "sign-off", "--period", "2026-03", "--reviewer", "Dana", "--pseudonymise")
    hidden = oversight("review", "--pseudonymise").stdout
    assert "Accepted until" in hidden
    assert not any(word in hidden for word in ("Ana", "Dana", "does not cover", "moved"))
    assert "Signed off by Dana" in oversight("review").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["explain", *DANA], "Give the id of a finding"),
        (["explain", "nothing-1", *DANA], 'has no finding "nothing-1"'),
        (["accept", "ID", "--until", "June", *DANA], "not a date"),
        (["fix", "ID", "--until", SOON, *DANA], "Only an acceptance"),
        (["fix", "ID"], "reviewer's name"),
        (["fix", "ID", "--reviewer", "ana@example.com"], "Nobody reviews a finding about themselves"),
        (["accept", "ID", "--until", "2999-01-01", *DANA], "at most 365 days"),
        (["assign", "ID", "--due", SOON, *DANA], "give its owner's name"),
        (["assign", "ID", "--owner", "Omar", "--due", "2026-01-01", *DANA], "has passed"),
        (["explain", "ID", "--owner", "Omar", *DANA], "review assign"),
        (["fix", "ID", "--on", SOON, *DANA], "still to come"),
        (["sign-off", *DANA], "name the month"),
        (["sign-off", "2026-03", *DANA], "Write --period 2026-03"),
    ],
)
def test_a_mistake_stores_nothing(oversight, finding, arguments, message):
    result = oversight("review", *(finding if argument == "ID" else argument for argument in arguments))
    assert (result.exit_code, Path("oversight-history.sqlite").exists()) == (2, False)
    assert message in result.stderr


def test_a_review_of_a_gate_named_after_a_person_attaches_under_pseudonyms(oversight, finding, monkeypatch):
    monkeypatch.setenv("OVERSIGHT_PSEUDONYM_KEY", "key")
    Path("log.csv").write_text(HEADER + own_approval(1).replace("refund", "ask_marta").replace("Ana", "Marta"))
    named = re.search(r"self_approval-\w+", oversight("review").stdout)[0]
    oversight("review", "accept", named, "--until", SOON, "--reviewer", "Dana", "--note", "Marta was alone.")
    listed = oversight("review", "--pseudonymise").output
    assert re.search(r"self_approval-.*name-\w+.*\n.*\n  Accepted until", listed)
    workspace = Workspace.open(pseudonymise=True)
    inputs = workspace.report(workspace.read()).inputs
    assert len(inputs.reviews) == 1
    assert not re.search(f"(?i)marta|dana|{named}", listed + inputs.model_dump_json())


def test_signing_off_a_month_without_decisions_says_so(oversight, finding):
    assert "no decision in March 2025" in oversight("review", "sign-off", "--period", "2025-03", *DANA).stderr


def test_an_owner_is_listed_in_later_months_and_the_finding_is_fixed_from_there(oversight, finding):
    oversight("review", "assign", finding, "--owner", "Omar", "--due", SOON, *DANA)
    Path("log.csv").write_text(HEADER + own_approval(1) + "r2,refund,approved,Ben,Ana,2026-04-02T09:00:00Z\n")
    carried = oversight("review").stdout.partition("Carried forward")[2]
    assert re.search(rf"{finding} .* found in March 2026\n.*\n  Assigned to Omar .* It is due on", carried)
    fixed = oversight("review", "fix", finding, "--on", "2026-03-31", *DANA).stdout
    assert "too early to tell" in fixed
    assert "Failed the check: 1 of 1 (100%) before, and 0 of 1 (0%) since." in fixed


def test_a_sign_off_asks_about_unreviewed_items_and_says_whom_the_findings_name(oversight, finding, monkeypatch):
    def sign(name, *options):
        return oversight("review", "sign-off", "--period", "2026-03", "--reviewer", name, *options)

    scheduled = sign("Ana")
    assert "1 item is still to be reviewed" in scheduled.stderr
    assert "The signer is named in 1 of the month's findings. It passed 1 unreviewed item." in scheduled.stdout

    asked = []
    monkeypatch.setattr("oversight_health.cli.review.can_ask", lambda: True)
    monkeypatch.setattr("typer.confirm", lambda question, **_: asked.append(question))
    assert "Nothing was signed" in sign("Omar").stderr
    latest, earlier = sign("Dana", "--yes").stdout.splitlines()
    assert (len(asked), "Dana" in latest, "signer is named" in latest) == (1, True, False)
    assert re.match("Superseded: Signed off by Ana.* The signer is named", earlier)
