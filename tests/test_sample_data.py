"""The sample tells the story in its README."""

import json
from importlib.resources import files
from pathlib import Path

import pytest
from typer.testing import CliRunner

from oversight_health import read
from oversight_health.cli.app import app
from oversight_health.sample_data.generator.__main__ import write_sample

pytestmark = pytest.mark.usefixtures("slow")

FOLDER = Path(str(files("oversight_health.sample_data")))
DATA = ("support-desk.csv", "back-office.parquet", "it-agent.sqlite")


@pytest.fixture(scope="module")
def months():
    result = CliRunner().invoke(app, ["check", "--sample", "--by", "month", "--format", "json"])
    assert (result.exit_code, result.stderr) == (1, "")
    return {int(period["period"].removeprefix("2026-")): period for period in json.loads(result.stdout)["periods"]}


def statuses(months, kind, name):
    return [row["status"] for month in months.values() for row in month[f"{kind}s"] if row[kind] == name]


def months_with(months, **wanted):
    return [number for number, month in months.items() if any(wanted.items() <= f.items() for f in month["findings"])]


def test_the_year_starts_healthy_and_two_gates_stay_so(months):
    assert [month["status"] for month in months.values()] == ["clear"] * 2 + ["alert"] * 4
    assert statuses(months, "gate", "change_price") == statuses(months, "gate", "grant_access") == ["clear"] * 6


def test_only_the_overwhelmed_approver_is_named_for_rubber_stamping(months):
    assert statuses(months, "approver", "Marta Lindgren") == ["clear"] * 4 + ["alert"] * 2
    flagged = {row["approver"] for month in months.values() for row in month["approvers"] if row["status"] != "clear"}
    assert {name for name in flagged if months_with(months, kind="rubber_stamping", approver=name)} == {
        "Marta Lindgren"
    }


def test_the_new_quick_hump_shows_at_the_gate_and_in_the_whole_queue(months):
    refunds = [gate for month in months.values() for gate in month["gates"] if gate["gate"] == "issue_refund"]
    for gates in (refunds, [month["queue"] for month in months.values()]):
        assert [gate["new_quick_hump"] for gate in gates] == [False] * 4 + [True] * 2
        assert [gate["modes"] for gate in gates[4:]] == [2, 2]


def test_each_status_on_a_person_names_its_rule(months):
    rules = {row["approver"]: row["rule"] for row in months[6]["approvers"]}
    assert (rules["Marta Lindgren"], rules["Yuki Tanabe"]) == ("fast_without_pushback", "fast_but_pushes_back")
    assert months_with(months, kind="rubber_stamping", rule="fast_without_pushback") == [5, 6]


def test_the_fast_expert_is_never_accused(months):
    assert statuses(months, "approver", "Yuki Tanabe") == ["clear"] * 6
    assert months_with(months, approver="Yuki Tanabe") == []


@pytest.mark.parametrize(
    ("finding", "when"),
    [
        ({"kind": "overload", "approver": "Marta Lindgren"}, [5, 6]),
        ({"kind": "too_fast", "gate": "issue_refund"}, [5, 6]),
        ({"kind": "time_collapse", "gate": "issue_refund"}, [5, 6]),
        ({"kind": "overload", "approver": "Henrik Aalto"}, []),
        ({"kind": "planted_approved"}, [5, 6]),
        ({"kind": "approval_rate", "gate": "send_customer_email"}, [3, 4, 5, 6]),
        ({"kind": "concentration", "gate": "deploy_release", "severity": "watch"}, [4, 5, 6]),
        ({"kind": "thin_request"}, [3]),
        ({"kind": "timeout_approved"}, [3]),
        ({"kind": "gate_bypassed"}, [4]),
        ({"kind": "asked_until_approved"}, [4]),
        ({"kind": "not_entitled"}, [5]),
        ({"kind": "self_approval"}, [5]),
        ({"kind": "missing_second_signature"}, [5]),
        ({"kind": "refusal_overridden"}, [6]),
        ({"kind": "stale_pending"}, [6]),
        ({"kind": "ran_twice"}, [3]),
        ({"kind": "arguments_changed", "gate": "order_equipment"}, [4]),
        ({"kind": "arguments_changed", "gate": "pay_expense"}, [4]),
        ({"kind": "ungated_action"}, [5]),
        ({"kind": "gate_gone"}, [5]),
        ({"kind": "new_tool", "severity": "watch"}, [6]),
        ({"kind": "reached_nobody"}, [5, 6]),
        ({"kind": "missing_evidence"}, [1, 2, 3, 4, 5, 6]),
    ],
    ids=str,
)
def test_each_story_is_found_in_its_months_and_no_others(months, finding, when):
    assert months_with(months, **finding) == when


def test_each_symptom_reaches_a_person_once_and_nobody_once(months):
    found = sorted((one["kind"], one["escalated"]) for month in months.values() for one in month["symptoms"])
    kinds = ("empty_retrievals", "tool_failures", "user_repeats")
    assert found == [(kind, escalated) for kind in kinds for escalated in (False, True)]


def test_one_gate_has_a_rule_worth_having_and_the_others_are_refused():
    gates = json.loads(CliRunner().invoke(app, ["advise", "--sample", "--format", "json"]).stdout)["gates"]
    rules = {gate["gate"]: gate["proposal"]["ask_when"] for gate in gates if gate["proposal"]}
    assert rules == {"change_price": "cut_percent > 19"}


def test_it_is_small_and_reading_leaves_nothing_behind(months):
    assert sum(file.stat().st_size for file in FOLDER.iterdir() if file.is_file()) < 6_500_000
    assert list(FOLDER.glob("*.sqlite-*")) == []


def test_the_script_makes_the_same_records_again(tmp_path):
    write_sample(tmp_path)
    # Ids are left out: another release of LangGraph may derive its own differently.
    made, kept = (
        read(*(folder / name for name in DATA)).drop("record_id", "request_id", "pause_id")
        for folder in (tmp_path, FOLDER)
    )
    assert made.equals(kept)
    assert (tmp_path / "roster.csv").read_text().splitlines() == (FOLDER / "roster.csv").read_text().splitlines()
