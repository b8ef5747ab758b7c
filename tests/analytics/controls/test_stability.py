"""What evidence packs rely on, for controls, readiness and workload alike, on seeded random records."""

import random
from datetime import date, timedelta
from functools import cached_property
from typing import get_args

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from oversight_health.analytics.controls.control_findings import judge_controls
from oversight_health.analytics.controls.control_measures import measure_controls
from oversight_health.analytics.controls.coverage import CONTROLS
from oversight_health.analytics.readiness.field_coverage import judge_readiness, measure_readiness
from oversight_health.analytics.workload.overload import judge_workload
from oversight_health.analytics.workload.workload_measures import measure_workload
from oversight_health.connectors.record import OnTimeout, Outcome
from tests.support.records import at, records_of, scope_of

PEOPLE = ["Ana Ruiz", "Ben Okafor", "Cy Tan", "Dee Shah"]
POLICY = {
    "timezone": "Europe/Berlin",
    "thresholds": {"decisions_per_day": 2.5},
    "gates": {
        "wire": {"signatures": 2, "reversibility": "irreversible"},
        "credit": {"roles": ["finance"], "decisions_per_day": 1},
    },
}
ROSTER = [
    {"approver": PEOPLE[0], "role": "finance", "team": "a", "capacity": 3.3},
    {"approver": PEOPLE[0], "role": "support", "team": "b", "capacity": 0},
    {"approver": PEOPLE[1], "role": "finance", "valid_to": date(2026, 3, 10), "capacity": 7.1},
]
END_OF_MARCH = at("2026-03-31T21:59:59")


def random_records(seed):
    pick = random.Random(seed)

    def row(number):
        asked = at("2026-02-01") + timedelta(hours=pick.randrange(80 * 24))
        outcome = pick.choice([*get_args(Outcome), *["approved"] * 9, "rejected"])
        open_ = outcome in ("pending", "abandoned")
        return {
            # Signatures on one request stay within a day, as `executed` has no date of its own.
            "request_id": f"{asked.date()}" if number % 2 and asked.hour < 20 else f"q{number}",
            "thread_id": pick.choice(["t1", "t2", None]),
            "gate": pick.choice(["wire", "credit", "refund", None]),
            "source": pick.choice(["log", None]),
            "channel": pick.choice(["approval"] * 8 + ["help", "detector"]),
            "outcome": outcome,
            "approver": None if open_ else pick.choice([*PEOPLE, PEOPLE[0], None]),
            "requester": pick.choice([*PEOPLE, None]),
            "requested_at": asked,
            "decided_at": None if open_ else asked + timedelta(hours=1 if number % 2 else pick.choice([0, 2, 300])),
            "parameters": pick.choice(["1", "2", None]),
            "on_timeout": pick.choice([*get_args(OnTimeout), None]),
            "executed": pick.choice([True, False, None]),
            "planted": pick.random() < 0.05,
            "automatic": not open_ and pick.random() < 0.05,
        }

    return records_of(map(row, range(1200)))


def assessed(records, *labels, roster=ROSTER, **settings):
    """The findings, with their records, and every frame."""
    scope = scope_of(records, *labels, policy=POLICY, roster=roster, **settings)
    controls, readiness, workload = measure_controls(scope), measure_readiness(scope), measure_workload(scope)
    judgement = judge_workload(workload, scope, scope.policy)
    findings = [
        *judge_controls(controls, scope, scope.policy),
        *judge_readiness(readiness, scope, scope.policy),
        *judgement.findings,
    ]
    frames = {
        f"{type(owner).__name__}.{name}": value
        for owner in (controls, readiness, workload, judgement)
        for name in [*vars(owner), *(key for key, it in vars(type(owner)).items() if isinstance(it, cached_property))]
        if isinstance(value := getattr(owner, name), pl.DataFrame)
    }
    return [(finding, finding.record_ids.to_list()) for finding in findings], frames


@pytest.mark.parametrize("seed", range(3))
def test_row_order_changes_nothing(seed):
    records = random_records(seed)
    findings, frames = assessed(records, "2026-Q1", "2026-W11")
    again, frames_again = assessed(records.sample(fraction=1, shuffle=True), "2026-Q1", "2026-W11", roster=ROSTER[::-1])
    assert again == findings
    for name, frame in frames.items():
        assert_frame_equal(frames_again[name], frame, check_exact=True)

    on_records = [kind for kind, control in CONTROLS.items() if not control.of_actions]
    assert {finding.kind for finding, _ in findings} >= {*on_records, "stale_pending", "overload", "missing_evidence"}
    assert len({(finding.period, finding.id) for finding, _ in findings}) == len(findings)
    assert not [finding for finding, _ in findings for name in PEOPLE if name in finding.message]


@pytest.mark.parametrize("seed", range(3))
def test_later_records_leave_a_closed_month_as_it_was(seed):
    def alerts_and_watches(records, **settings):
        findings, _ = assessed(records, **settings)
        return [pair for pair in findings if pair[0].period <= "2026-03" and pair[0].severity != "info"]

    records = random_records(seed)
    at_the_time = alerts_and_watches(records, as_of=END_OF_MARCH + timedelta(seconds=1))
    assert alerts_and_watches(records) == at_the_time


def test_no_records_give_no_findings_and_empty_figures():
    findings, frames = assessed(records_of([]), "2026-03")
    assert findings == []
    assert set(frames["ControlMeasures.checks"]["state"]) == {"no_cases"}
