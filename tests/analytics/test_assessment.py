import json
import random

import pytest

from oversight_health.analytics.assessment import trend
from oversight_health.analytics.presentation.cells import text_of
from oversight_health.analytics.presentation.gate_tables import wait
from tests.support.records import at, records_of
from tests.support.teams import assessment_of, finding_of, month_of, verdict_of


def story(seed):
    chance = random.Random(seed)
    return [
        row
        for month in range(1, 7)
        for gate, people in (("refund", ("ana", "ben", "cy")), ("email", ("dee", None)))
        for row in month_of(
            f"2026-0{month}",
            gate=gate,
            people=people,
            review=chance.choice([2, 10, 80]),
            pushback=chance.choice([0, 0.03, 0.2]),
            days=chance.choice([3, 20]),
            opened=chance.random() < 0.3,
            seed=f"{seed}{gate}",
        )
    ]


@pytest.mark.parametrize("seed", range(5))
def test_neither_row_order_nor_later_decisions_change_a_closed_month(seed):
    records = records_of(story(seed))
    so_far = records.filter(records["decided_at"] < at("2026-05-01"))
    shuffled = records.sample(fraction=1, shuffle=True, seed=seed)
    expected = assessment_of(so_far, "2026-04").to_dict()["periods"][0]
    assert assessment_of(shuffled, by="month").to_dict()["periods"][3] == expected


@pytest.mark.parametrize(
    ("as_of", "period", "by", "labels"),
    [
        ("2026-09-01", None, None, ["2026-04"]),
        ("2026-04-25", None, None, ["2026-02"]),
        ("2026-02-10", None, None, ["2026-02"]),
        ("2026-09-01", None, "month", ["2026-02", "2026-03", "2026-04"]),
        ("2026-09-01", "ALL", None, ["all"]),
        ("2026-09-01", "2026-q1", None, ["2026-Q1"]),
        ("2026-09-01", "2026-02-02..2026-02-15", "week", ["2026-W06", "2026-W07"]),
        ("2026-09-01", "2019-01", "week", ["2019-01"]),
    ],
)
def test_the_periods_that_are_judged(as_of, period, by, labels):
    assessment = assessment_of(month_of("2026-02") + month_of("2026-04"), period, by=by, as_of=at(as_of))
    assert [verdict.label for verdict in assessment.periods] == labels


def test_one_stray_date_does_not_open_decades_of_months():
    assert len(assessment_of([*month_of("2026-04"), {"decided_at": at("1970-01-01")}], by="month").periods) == 13


def test_as_of_leaves_out_what_had_not_happened_and_says_so():
    rows = [
        {"requested_at": at("2026-04-01"), "decided_at": at("2026-04-02")},
        {"requested_at": at("2026-04-03"), "decided_at": at("2026-04-20"), "approver": "ana"},
        {"requested_at": at("2026-04-21")},
    ]
    assessment = assessment_of(rows, as_of=at("2026-04-10"))
    assert assessment.records.select("outcome", "approver").rows() == [("approved", None), ("pending", None)]
    assert assessment.warnings[0].startswith("Left out 1 record dated after 2026-04-10")
    assert "April 2026 so far" in assessment.periods[0].headline


def test_months_follow_the_time_zone_across_a_daylight_saving_change():
    times = ["2026-02-28T22:59:59", "2026-02-28T23:00", "2026-03-31T21:59:59", "2026-03-31T22:00"]
    rows = [{"decided_at": at(time)} for time in times]
    assessment = assessment_of(rows, by="month", policy={"timezone": "Europe/Berlin"})
    assert [(v.label, v.queue.decisions) for v in assessment.periods] == [
        ("2026-02", 1),
        ("2026-03", 2),
        ("2026-04", 1),
    ]


def test_a_bad_month_is_not_averaged_away_by_a_long_period():
    good = [row for month in (1, 2, 3, 4, 6) for row in month_of(f"2026-0{month}", days=28)]
    verdict = verdict_of(good + month_of("2026-05", review=2, pushback=0), "all")
    assert verdict.gate("refund").status == "alert"
    assert finding_of(verdict, "too_fast").message.startswith("May 2026: ")


def test_a_clear_period_names_the_gates_it_could_not_judge():
    verdict = verdict_of(month_of("2026-04") + month_of("2026-04", gate="wire", days=1, seed=3))
    assert verdict.headline == (
        "No signs of rubber-stamping were found in 126 decisions in April 2026. Not enough data to judge wire."
    )


def test_findings_with_one_cause_are_one_item_and_irreversible_gates_come_first():
    rows = [
        row
        for seed, gate in enumerate(["email", "wire"])
        for row in month_of("2026-04", gate=gate, people=(None,), review=2, pushback=0, seed=seed)
    ]
    verdict = verdict_of(rows, policy={"gates": {"wire": {"reversibility": "irreversible"}}})
    urgent = [cause for cause in verdict.causes if cause.lead.severity != "info"]
    assert [(cause.lead.kind, cause.lead.gate) for cause in urgent] == [("too_fast", "wire"), ("too_fast", "email")]
    assert sorted(f.id for cause in verdict.causes for f in cause.findings) == sorted(f.id for f in verdict.findings)


def test_finding_ids_are_unique_in_a_period_and_hold_between_periods():
    rows = [row for month in ("2026-03", "2026-04") for row in month_of(month, review=2, pushback=0)]
    march, april = assessment_of(rows, by="month").periods
    assert len({finding.id for finding in april.findings}) == len(april.findings)
    assert finding_of(march, "too_fast").id == finding_of(april, "too_fast").id == "too_fast-e87caf7b50"


def test_the_json_has_the_documented_keys_and_at_most_100_record_ids():
    result = json.loads(assessment_of(month_of("2026-04", pushback=0)).to_json())
    (period,) = result["periods"]
    assert (result["format"], period["period"], period["status"]) == (1, "2026-04", "watch")
    assert period["summary"].items() >= {"decisions": 120, "approval_rate": 1, "top_approver_share": 0.35}.items()
    assert period["gates"][0].items() >= {"gate": "refund", "status": "watch", "decisions": 120}.items()
    assert period["approvers"][0].keys() >= {"approver", "status", "decisions"}
    finding = period["findings"][0]
    assert finding.keys() >= {"id", "kind", "severity", "gate", "approver", "message", "next_step"}
    assert (len(finding["record_ids"]), finding["record_count"]) == (100, 120)


def test_no_records_give_no_figures_and_no_green_light():
    (period,) = assessment_of([], "all").to_dict()["periods"]
    assert (period["status"], period["summary"]["approval_rate"], period["gates"]) == ("insufficient_data", None, [])


def test_a_trend_has_a_gap_where_the_gate_had_no_requests():
    assessment = assessment_of(month_of("2026-02", gate="email") + month_of("2026-03", pushback=0), by="month")
    series = trend(assessment.months, "approval_rate", "refund")
    assert series.select("period", "value", "threshold", "status").rows() == [
        ("2026-02", None, None, "insufficient_data"),
        ("2026-03", 1.0, 0.95, "watch"),
    ]


def test_a_moment_between_two_signatures_is_no_missing_signature():
    signed = {"request_id": "q", "executed": True, "requested_at": at("2026-04-01")}
    rows = [
        signed | {"approver": name, "decided_at": at(day)}
        for name, day in (("ana", "2026-04-02"), ("ben", "2026-04-04"))
    ]
    verdict = verdict_of(rows, policy={"gates": {"refund": {"signatures": 2}}}, as_of=at("2026-04-03"))
    assert "missing_second_signature" not in {finding.kind for finding in verdict.findings}


@pytest.mark.parametrize(
    ("precision", "words"), [("day", "under a day"), ("minute", "under a minute"), ("second", "0 s")]
)
def test_a_wait_too_short_for_the_times_to_show_is_not_called_zero(precision, words):
    times = {"requested_at": at("2026-04-02"), "decided_at": at("2026-04-02"), "time_precision": precision}
    assessment = assessment_of([times] * 3)
    assert text_of(wait(assessment.periods[0].queue)) == words
    waits = assessment.measures.controls.channels.filter(period="2026-04", channel="approval")["median_wait_seconds"]
    assert waits.to_list() == [0 if precision == "second" else None]
