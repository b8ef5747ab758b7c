import json
import re
import runpy
from io import BytesIO
from zipfile import ZipFile

import polars as pl
import pytest
from openpyxl import load_workbook

from tests.support.gate_traffic import LARGE, traffic, write_log


@pytest.fixture
def advise(oversight, tmp_path):
    write_log(tmp_path, pl.concat([traffic(), traffic(gate="rename", count=50)]))
    return lambda *args: oversight("advise", *args)


def test_each_gate_has_a_proposal_or_a_reason(advise):
    refund, rename = json.loads(advise("--format", "json").stdout)["gates"]
    assert (refund["reason"], refund["proposal"]["ask_when"][:11]) == (None, "amount >= 1")
    assert refund["proposal"]["miss_rate_high"] <= 0.01 < refund["proposal"]["hours_saved"]
    assert (rename["proposal"], rename["reason_kind"]) == (None, "too_few")


def test_a_misspelt_rule_is_not_taken_for_a_verdict_on_the_gate(advise):
    said = advise("--gate", "issue_refund", "--try", "amout >= 150").stdout
    assert said.startswith("Not advised. No request has a number called amout")


def test_an_own_rule_is_backtested_and_exported(advise, tmp_path):
    said = advise("--gate", "issue_refund", "--try", "amount >= 140", "--export", "ask.py").stdout
    assert "Refusals it would have missed" in said
    assert '[gates.issue_refund]\nask_when = "amount >= 140"' in said
    asks = runpy.run_path(tmp_path / "ask.py")["rule_asks"]
    assert (asks({"amount": 139}), asks({"amount": 140})) == (False, True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--try", "amount > 1"], "Name it with --gate"),
        (["--gate", "issue_refund", "--try", ""], "The rule is empty"),
        (["--gate", "issue_refund", "--try", "amount IN (SELECT 1)"], "cannot hold a query"),
        (["--gate", "issue_refund", "--try", "amount >= 900", "--export", "ask.py"], "has no rule to export"),
        (["--gate", "rename", "--export", "ask.py"], "has no rule to export"),
        (["--gate", "issue_refund", "--export", "approvals.csv"], "approvals.py"),
        (["--gate", "issue_refund", "--period", "2024-01"], "Choose another period"),
    ],
)
def test_a_mistake_gets_a_message_and_writes_nothing(advise, tmp_path, arguments, message):
    done = advise(*arguments)
    assert (done.exit_code, message in done.stderr, list(tmp_path.glob("*.py"))) == (2, True, [])


def test_a_rule_is_not_exported_until_the_stakes_are_known(advise, tmp_path):
    write_log(tmp_path, traffic(), "")
    assert "set its `reversibility`" in advise("--gate", "issue_refund", "--export", "ask.py").stderr


def test_a_period_with_no_decisions_has_no_advice(advise):
    assert "support no rule, batch or move" in advise("--period", "2024-01").stdout


def test_a_rule_is_watched_under_pseudonyms_and_in_the_pack(oversight, tmp_path, monkeypatch):
    monkeypatch.setenv("OVERSIGHT_PSEUDONYM_KEY", "a-long-random-secret")
    rows = traffic(LARGE | (pl.col("age") > 151), risk=0.3).filter(
        (pl.col("age") < 90) | LARGE | (pl.col("coin") < 0.1)
    )
    write_log(tmp_path, rows, "[gates.issue_refund]\nask_when = \"amount >= 150 OR audience = 'Ana'\"\n")
    for options in ([], ["--pseudonymise"]):
        said = oversight("check", "--format", "json", *options).stdout
        [period] = json.loads(said)["periods"]
        assert ("Ana" in said) == (not options)
        assert "rule_gone_bad" in {finding["kind"] for finding in period["findings"]}
    assert oversight("report", "--output", "pack.zip").exit_code == 0
    assert oversight("verify", "pack.zip").exit_code == 0


def test_the_pack_states_the_advice_and_still_verifies(advise, oversight):
    [change] = json.loads(advise("--format", "json").stdout)["changes"]
    oversight("report", "--output", "pack.zip")
    with ZipFile("pack.zip") as pack:
        sheet = load_workbook(BytesIO(pack.read("workbook.xlsx")))["What to change"]
    assert change["what"] in [cell.value for cell in sheet["A"]]
    verified = oversight("verify", "pack.zip")
    assert (verified.exit_code, "Its advice was not recomputed" in verified.stdout) == (0, True)


def test_the_advice_in_a_pack_holds_no_text_id_or_name_of_another_period(oversight, tmp_path):
    old = pl.col("age") < 100
    audience = pl.when(old & (pl.col("audience") == "customer")).then(pl.lit("retired")).otherwise("audience")
    rows = traffic(pl.col("audience") == "public", count=6000, audience=audience, bygone=pl.when(old).then(1))
    rows = pl.concat([rows, traffic(gate="olden").filter(old)], how="diagonal")
    write_log(tmp_path, rows.with_columns(approver=pl.when(old).then(pl.lit("Yuri Left")).otherwise("approver")))
    with (tmp_path / "oversight.toml").open("a") as settings:
        settings.write("[thresholds]\ndecisions_per_day = 5\n")
    oversight("report", "--period", "2025-06", "--output", "pack.zip")
    with ZipFile("pack.zip") as pack:
        advice = json.loads(pack.read("inputs.json"))["advice"]
    assert ("audience" in advice["changes"][0]["what"], bool(advice["loads"])) == (True, True)
    assert not re.search(r"retired|bygone|olden|Yuri|A\d{6}|issue_refund-\d|(?<![.\w])[0-9a-f]{16}", json.dumps(advice))


def test_a_pack_where_teams_stand_in_for_people_has_advice_and_names_nobody(oversight, tmp_path):
    write_log(tmp_path, traffic())
    settings = tmp_path / "oversight.toml"
    settings.write_text(
        f'people = "teams"\nminimum_group = 3\n{settings.read_text()}[thresholds]\ndecisions_per_day = 5\n'
    )
    oversight("report", "--output", "pack.zip")
    with ZipFile("pack.zip") as pack:
        advice = json.loads(pack.read("inputs.json"))["advice"]
    assert ([change["kind"] for change in advice["changes"]], advice["loads"]) == (["ask_when"], [])


def test_advice_that_is_taken_is_followed(advise, oversight):
    [change] = json.loads(advise("--format", "json").stdout)["changes"]
    assert "needs the reviewer's name" in advise("--take", change["id"]).stderr
    assert advise("--take", change["id"], "--reviewer", "Dana Weiss", "--on", "2025-06-10").exit_code == 0
    assert "10 June 2025" in oversight("review").stdout
    assert "Asked more than is needed (issue_refund)" in oversight("review").stdout
