from datetime import date

import pytest

from oversight_health.analytics.assessment import judge, measure
from oversight_health.analytics.audiences.audience import Audience
from oversight_health.analytics.audiences.excerpt import seen_by
from oversight_health.analytics.audiences.narrowing import Narrowing
from oversight_health.analytics.policy import Policy
from tests.support.records import at, records_of, roster_of

ROSTER = [
    {"approver": "Ana", "team": "Support", "valid_to": date(2026, 3, 10)},
    {"approver": "Ana", "team": "Finance", "valid_from": date(2026, 3, 11)},
    {"approver": "Ben", "team": "Support"},
    {"approver": "Cai", "team": "Support"},
    {"approver": "Dee", "team": "Audit"},
]


@pytest.fixture(scope="module")
def whole():
    """Ana approves her own request before she moves. Ben and Cai together make most of a stamped gate's decisions."""
    rows = [
        {"approver": "Ana", "requester": "Ana", "decided_at": at("2026-03-05T09:00:07")},
        {"approver": "Ana", "decided_at": at("2026-03-20T09:00:07"), "source": "log-eu"},
        {"gate": "wire", "outcome": "pending", "requested_at": at("2026-01-05T09:00:07")},
    ]
    for number in range(500):
        when = at("2026-03-02T09:00:07", number * 4001)
        rows.append({"gate": "deploy", "approver": ("Ben", "Cai", "Ben", "Cai", "Dee")[number % 5], "decided_at": when})
    policy = Policy()
    return judge(measure(records_of(rows), policy, roster_of(ROSTER), (), at("2026-04-02T00:00:00")), policy)


def narrowing(assessment, **filters):
    return Narrowing(assessment, assessment.periods[0].period, filters)


def left(assessment, **filters):
    found = narrowing(assessment, **filters).among(assessment.periods[0].findings)
    return {it.gate for it in found if it.severity != "info" and it.gate}


@pytest.mark.parametrize(
    ("filters", "gates"),
    [
        ({}, {"refund", "wire", "deploy"}),
        ({"source": "log"}, {"refund", "wire", "deploy"}),
        ({"source": "log-eu"}, set()),
        ({"gate": "wire"}, {"wire"}),
        ({"approver": "Ana"}, {"refund"}),
        ({"approver": "Ana", "source": "log-eu"}, set()),
        ({"approver": "Ben"}, set()),
        ({"team": "Support"}, {"refund", "deploy"}),
        ({"team": "Finance"}, set()),
        ({"team": "Audit"}, set()),
    ],
)
def test_a_finding_stays_where_it_happened_and_with_those_who_answer_for_it(whole, filters, gates):
    assert left(whole, **filters) == gates


def test_a_team_has_what_its_people_did_while_they_were_in_it(whole):
    assert whole.records.filter(narrowing(whole, team="Finance").matches)["day"].to_list() == [date(2026, 3, 20)]
    assert not narrowing(whole, team="Finance", approver="Ben").shows("approver", "Ben")
    assert narrowing(whole, source="log").shows("gate", "wire")


def test_a_manager_is_not_told_that_their_few_decisions_were_most_of_a_gates(whole):
    assert left(seen_by(whole, Audience(role="manager", teams=frozenset(["Audit"]))), approver="Dee") == set()


@pytest.mark.parametrize("audience", [Audience(role="viewer"), Audience(minimum_group=3)], ids=["viewer", "teams"])
def test_a_gate_keeps_its_findings_for_those_who_see_no_records(whole, audience):
    assert left(seen_by(whole, audience), gate="wire") == {"wire"}
