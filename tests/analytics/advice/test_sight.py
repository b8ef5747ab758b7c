import json

import polars as pl
import pytest

from oversight_health.analytics.advice.advice_json import advice_json
from oversight_health.analytics.advice.adviser import Adviser
from oversight_health.analytics.audiences.audience import Audience
from oversight_health.analytics.audiences.excerpt import seen_by
from oversight_health.connectors.errors import SettingsError
from tests.support.gate_traffic import assessed, traffic

TEAMS = {"Ana": "north", "Ben": "north", "Cai": "south", "Dee": "south"}


@pytest.fixture(scope="module")
def whole():
    rows = traffic().with_columns(approver=pl.when(pl.col("coin") < 0.5).then(pl.lit("Ana")).otherwise("approver"))
    return assessed(rows, roster=[{"approver": name, "team": team, "capacity": 8} for name, team in TEAMS.items()])


def adviser_for(whole, **audience):
    return Adviser(seen_by(whole, Audience(**audience)), whole.periods[0].period, whole)


@pytest.mark.parametrize(
    ("audience", "names"),
    [
        ({}, set(TEAMS)),
        ({"role": "manager", "teams": frozenset({"north"})}, {"Ana", "Ben"}),
        ({"role": "manager", "teams": frozenset({"south"})}, {"Cai", "Dee"}),
        ({"minimum_group": 3}, set()),
    ],
)
def test_advice_names_only_those_whom_its_audience_may_see(whole, audience, names):
    advice = advice_json(adviser_for(whole, **audience).advise())
    assert {name for name in TEAMS if name in json.dumps(advice)} == names
    proposal = advice["gates"][0]["proposal"]
    assert proposal["missed"] > 0
    assert bool(proposal["missed_record_ids"]) == (not audience)


def test_a_gate_with_too_few_people_is_withheld(whole):
    advice = adviser_for(whole, minimum_group=5).advise()
    assert (advice.gates[0].refusal.why, advice.summary.changes, advice.summary.staffing) == ("withheld", (), ())


def test_a_rule_cannot_be_used_to_read_records(whole):
    manager = adviser_for(whole, role="manager", teams=frozenset({"north"}))
    assert manager.on_rule("issue_refund", "amount >= 140").gates[0].proposal
    with pytest.raises(SettingsError, match="can read amount and audience"):
        manager.on_rule("issue_refund", "\"order\" LIKE 'A1%'")
    with pytest.raises(SettingsError, match="closed where individuals are not shown"):
        adviser_for(whole, minimum_group=3).on_rule("issue_refund", "amount >= 140")
