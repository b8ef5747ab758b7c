"""With `people = "teams"`, every command's output, every file and the Python interface are scanned for names."""

import json
import re
from pathlib import Path

import polars as pl
import pytest

import oversight_health
from oversight_health.cli.app import app
from oversight_health.connectors.errors import OversightError
from tests.support.audiences import AS_OF, EVERYONE, HURRIED, SELF_APPROVER, names_in, write_firm
from tests.support.receivers import webhook
from tests.support.reports import members_of, pages_of, resealed, sheets_of, zip_of

# Apprise's mail plugin imports this module on the Python versions that still have it.
pytestmark = pytest.mark.filterwarnings("ignore:'imghdr' is deprecated")

TEAMS_MODE = 'people = "teams"\n'
MARCH = ("--period", "2026-03")


@pytest.fixture(autouse=True)
def _firm(oversight, tmp_path):
    write_firm(tmp_path, TEAMS_MODE)


def march(oversight):
    return json.loads(oversight("check", *MARCH, "--format", "json").stdout)["periods"][0]


def test_gates_and_controls_get_the_same_verdicts_and_people_none(oversight, tmp_path):
    teams = march(oversight)
    write_firm(tmp_path)
    whole = march(oversight)
    assert names_in(json.dumps(whole)) == set(EVERYONE)
    assert (names_in(json.dumps(teams)), teams["approvers"]) == (set(), [])

    def verdicts(period):
        found = (it for it in period["findings"] if it["kind"] not in ("rubber_stamping", "overload"))
        return [(it["gate"], it["status"]) for it in period["gates"]], [(it["kind"], it["severity"]) for it in found]

    assert verdicts(teams) == verdicts(whole)
    assert ("self_approval", "alert") in verdicts(teams)[1]
    assert not {"rubber_stamping", "overload"} & {it["kind"] for it in teams["findings"]}
    rates = {it["gate"]: it["approval_rate"] for it in whole["gates"]}
    # Two people staff deploy. The smallest other gate goes with it, or the total would give it away.
    assert {it["gate"]: it["approval_rate"] for it in teams["gates"]} == rates | {"deploy": None, "invoice": None}
    about_deploy = [
        [it["message"], it["reasons"], it["next_step"]] for it in teams["findings"] if it["gate"] == "deploy"
    ]
    assert "withheld" in str(about_deploy)
    assert not re.search(r"%|\d of \d", str(about_deploy))


def test_no_command_prints_a_name(oversight):
    for options in (["--verbose"], ["--by", "month", "--verbose"], ["--period", "all", "--format", "json"]):
        done = oversight("check", *options)
        assert (done.exit_code, names_in(done.output)) == (1, set())
    # A command that is added later is scanned too.
    for name in {it.callback.__name__.replace("_", "-") for it in app.registered_commands} - {"dashboard"}:
        assert not names_in(oversight(name).output), name
    assert "single records" in oversight("records").stderr
    assert "Choose a month or more" in oversight("check", "--period", "2026-03-04..2026-03-04").stderr


def test_a_person_can_still_have_their_own_records(oversight):
    assert oversight("records", "--person", HURRIED, "--output", "own.csv").exit_code == 0
    assert HURRIED in Path("own.csv").read_text(encoding="utf-8")


def test_alerts_name_nobody_even_where_they_did_before(oversight, tmp_path):
    with webhook() as receiver:
        alerts = f'[alerts]\nurls = ["{receiver.url}"]\ninclude_names = true\nsilent_days = 0\n'
        write_firm(tmp_path, alerts)
        oversight("alert", "--as-of", "2026-03-31")
        assert HURRIED in receiver.take()
        write_firm(tmp_path, TEAMS_MODE + alerts)
        said = oversight("alert", "--as-of", "2026-04-10").output + receiver.take()
    assert "Approved by its own requester" in said
    assert not names_in(said)


def test_a_pack_names_nobody_and_its_rates_are_recounted(oversight, tmp_path):
    write_firm(tmp_path)
    for finding in (it for it in march(oversight)["findings"] if it["kind"] in ("too_fast", "rubber_stamping")):
        note = ("--note", f"Spoke to {HURRIED}.", "--reviewer", "Dana")
        assert oversight("review", "explain", finding["id"], *MARCH, *note).exit_code == 0
    write_firm(tmp_path, TEAMS_MODE)
    listed = oversight("review", *MARCH).output
    assert ("Spoke to …" in listed, names_in(listed)) == (True, set())

    oversight("report", *MARCH, "--output", "march.zip")
    members = members_of(Path("march.zip").read_bytes())
    documents = {"report.pdf": pages_of(members["report.pdf"]), "workbook.xlsx": sheets_of(members["workbook.xlsx"])}
    for name, data in members.items():
        assert not names_in(str(documents.get(name) or data.decode())), name
    assert [row["Team"] for row in documents["workbook.xlsx"]["Teams"]] == ["Support", "(everyone else together)"]
    assert b"deploy" not in members["records.jsonl"]
    done = oversight("verify", "march.zip")
    assert (done.exit_code, "Figures    passed" in done.stdout, "None was recomputed" in done.stdout) == (0, True, True)

    flattered = members["records.jsonl"].replace(b'"approved"', b'"rejected"', 1)
    for lines in (flattered, b"", b"not rows"):
        Path("forged.zip").write_bytes(zip_of(resealed(members | {"records.jsonl": lines})))
        assert oversight("verify", "forged.zip").exit_code == 1


def test_an_unnamed_failure_is_not_reviewed_by_its_own_approver_and_its_fix_is_tested(oversight):
    february = ("--period", "2026-02")
    findings = json.loads(oversight("check", *february, "--format", "json").stdout)["periods"][0]["findings"]
    own, stamped = (next(it["id"] for it in findings if it["kind"] == kind) for kind in ("self_approval", "too_fast"))
    assert "Nobody reviews" in oversight("review", "fix", own, *february, "--reviewer", SELF_APPROVER).stderr
    for finding in (own, stamped):
        oversight("review", "fix", finding, *february, "--reviewer", "Dana", "--on", "2026-02-20")
    said = oversight("review", *february).stdout
    assert "The fix failed: it has happened again." in said
    assert " before, and " not in said


def test_the_python_interface_gives_anonymous_decisions_and_assesses_them_whole(oversight):
    decisions = oversight_health.read()
    assert not names_in(decisions.write_csv())
    assessment = oversight_health.assess(decisions, period="2026-03", as_of=AS_OF)
    assert assessment.to_dict()["periods"][0]["teams"] == march(oversight)["teams"]
    assert not names_in(assessment.to_json() + assessment.records.write_csv() + str(assessment.periods))
    assert assessment.whole is None
    with pytest.raises(OversightError, match="a part could be one person"):
        oversight_health.assess(decisions.head(10))


def test_planted_requests_that_one_person_answered_have_no_catch_rate(oversight):
    rows = pl.read_csv("log.csv")
    rows.with_columns(planted=(pl.col("approver") == HURRIED) & (pl.int_range(pl.len()) % 7 == 0)).write_csv("log.csv")
    overall, _ = march(oversight)["catch_rates"]
    assert (overall["answered"] > 0, overall["caught"], overall["value"]) == (True, None, None)
    assert oversight("report", *MARCH, "--output", "march.xlsx").exit_code == 0


def test_a_second_review_is_drawn_blind_and_its_small_gates_are_left_out(oversight):
    pl.read_csv("log.csv").with_columns(shown=pl.lit("Pay the invoice. " * 20)).write_csv("log.csv")
    assert oversight("spot-check", "draw", *MARCH, "--output", "sheet.csv").exit_code == 0
    sheet = pl.read_csv("sheet.csv")
    assert not names_in(sheet.write_csv())
    sheet.with_columns(verdict=pl.lit("reject")).write_csv("sheet.csv")
    assert oversight("spot-check", "import", "sheet.csv", "--reviewer", "Dana").exit_code == 0
    period = march(oversight)
    assert {it["gate"] for it in period["spot_check"]["gates"]} == {"refund", "pay"}
    assert not names_in(json.dumps(period))
