from datetime import timedelta
from statistics import NormalDist

import pytest

from oversight_health.analytics.assessment import judge
from oversight_health.analytics.policy import Policy
from tests.support.records import at
from tests.support.teams import assessment_of, finding_of, month_of, severities, verdict_of

TEAMS = {"sole approver": ("ana",), "team of three": ("ana", "ben", "cy"), "no names": (None,)}
BASELINE = [row for month in ("2026-01", "2026-02", "2026-03") for row in month_of(month)]


def stamping(month="2026-04", **options):
    return month_of(month, **{"review": 2, "pushback": 0} | options)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("people", TEAMS.values(), ids=TEAMS)
def test_stamping_in_sittings_alerts_behind_hours_of_queue_and_the_careful_twin_is_clear(people, seed):
    stamped, careful = (
        verdict_of(stamping(people=people, seed=seed)),
        verdict_of(month_of("2026-04", people=people, seed=seed)),
    )
    assert stamped.queue.median_wait_seconds > 3600
    assert (stamped.gate("refund").status, stamped.gate("refund").diagnosis) == ("alert", "too_fast")
    assert (careful.gate("refund").status, careful.status) == ("clear", "clear")


@pytest.mark.parametrize("days", [3, 8, 28])
def test_stamping_each_chat_ping_a_few_minutes_late_is_never_clear(days):
    rows = month_of("2026-04", review=3000, pushback=0, days=days, sitting=4)
    verdict = verdict_of([row | {"requested_at": row["decided_at"] - timedelta(minutes=3)} for row in rows])
    assert verdict.status == ("watch" if days == 28 else "insufficient_data")
    assert {tell.status for tell in verdict.queue.tells.values() if tell.name != "top_approver_share"}.isdisjoint(
        {"clear"}
    )
    assert "clear" not in {person.status for person in verdict.approvers}


def test_haste_with_push_back_is_only_a_watch():
    verdict = verdict_of(stamping(pushback=0.2))
    assert severities(verdict)["too_fast"] == "watch"
    assert verdict.status == "watch"


def test_the_finding_gives_its_counts_and_cites_the_fast_decisions():
    assessment = assessment_of(stamping())
    finding = finding_of(assessment.periods[0], "too_fast")
    assert finding.message == (
        "100 of 100 timed decisions (100%) were approved too fast to have been read. "
        "The threshold is 20%, and 100% of all decisions were approvals."
    )
    assert finding.reasons[0] == "The log cannot show that these were read."
    assert assessment.records_behind(finding)["fast"].to_list() == [True] * 100


def test_a_collapse_shows_against_the_baseline_and_stays_visible():
    assessment = assessment_of(BASELINE + [r for m in range(4, 9) for r in stamping(f"2026-0{m}")], by="month")
    assert [verdict.status for verdict in assessment.periods] == ["clear"] * 3 + ["alert"] * 5
    assert severities(assessment.periods[-1]) == {
        "too_fast": "alert",
        "approval_rate": "watch",
        "pushback_lost": "watch",
        "time_collapse": "watch",
    }


@pytest.mark.parametrize("seed", range(3))
def test_a_collapse_in_part_of_a_gates_decisions_shows_though_the_median_holds(seed):
    others = month_of("2026-04", people=("ben", "cy"), seed=seed)
    gate, twin = (
        verdict_of(BASELINE + others + month_of("2026-04", people=("ana",), review=review, days=14, seed=seed + 9))
        for review in (2, 60)
    )
    tell = gate.gate("refund").tells["review_time"]
    assert (tell.status, tell.value > tell.threshold) == ("watch", True)
    assert tell.note.startswith("The median hides a collapse")
    assert finding_of(gate, "time_collapse").title == "Review time has collapsed for some decisions"
    assert (gate.queue.modes, gate.queue.new_quick_hump) == (2, True)
    assert (severities(twin), twin.queue.new_quick_hump) == ({}, False)


def test_quick_reviews_that_were_always_there_are_no_collapse_and_no_new_hump():
    months = [f"2026-0{month}" for month in range(1, 5)]
    rows = [row for month in months for row in month_of(month) + month_of(month, review=3, days=12, seed=1)]
    verdict = verdict_of(rows)
    assert "time_collapse" not in severities(verdict)
    assert (verdict.queue.modes, verdict.queue.new_quick_hump) == (2, False)


def test_shorter_requests_are_not_a_collapse():
    before = [row | {"shown_words": 1500} for month in ("2026-01", "2026-02") for row in month_of(month, review=120)]
    assert severities(verdict_of(before + month_of("2026-04", review=30, shown_words=40))) == {}
    assert severities(verdict_of(before + month_of("2026-04", review=30, shown_words=1500)))["time_collapse"] == "watch"


def test_starting_to_record_opening_times_is_not_a_collapse():
    before = [row for month in ("2026-01", "2026-02") for row in month_of(month, review=2000)]
    assert severities(verdict_of(before + month_of("2026-04", opened=True))) == {}


def test_a_queue_answered_sooner_is_not_a_collapse():
    before = [row for month in ("2026-01", "2026-02") for row in month_of(month, review=3000)]
    assert severities(verdict_of(before + month_of("2026-04", review=400))) == {}


def test_only_quick_reviews_are_a_note_until_there_used_to_be_slow_ones():
    quick = month_of("2026-04", review=4, shown_words=8, opened=True)
    assert severities(verdict_of(quick))["no_slow_reviews"] == "info"
    assert verdict_of(quick).gate("refund").shape == "quick only"
    assert severities(verdict_of(BASELINE + quick))["no_slow_reviews"] == "watch"


def test_one_slow_mode_is_healthy_and_two_modes_are_seen():
    slow = verdict_of(month_of("2026-04", review=120, opened=True))
    mixed = verdict_of(
        month_of("2026-04", review=200, opened=True) + month_of("2026-04", review=14, opened=True, seed=1)
    )
    assert (slow.status, slow.queue.shape, slow.queue.modes) == ("clear", "slow only", 1)
    assert (mixed.queue.shape, mixed.queue.modes) == ("quick and slow", 2)


@pytest.mark.parametrize(
    ("humps", "modes"),
    [
        ([(30, 0.2), (30, 1)], 1),
        ([(20_000, 0.25), (20_000, 1)], 1),
        ([(0.8, 0.05), (60, 0.3)], 2),
        ([(60, 0.3), (2_000_000, 0.1)], 2),
        ([(3, 0.17), (30, 0.17), (30, 0.17), (30, 0.17), (140, 0.17), (20_000, 1)], 2),
    ],
    ids=[
        "a long quick tail",
        "a long slow tail",
        "a hump under a second",
        "a hump of weeks",
        "several humps and a tail",
    ],
)
def test_a_tail_that_runs_off_the_histogram_is_no_second_mode(humps, modes):
    quantiles = [NormalDist().inv_cdf((step + 0.5) / 300) for step in range(300)]
    waits = [median * 10 ** (decades * z) for median, decades in humps for z in quantiles]
    rows = [
        {"approver": str(number), "requested_at": at("2026-04-15", -wait), "decided_at": at("2026-04-15")}
        for number, wait in enumerate(waits)
    ]
    assert verdict_of(rows).queue.modes == modes


def test_the_drawn_fit_and_histogram_each_add_up_to_everything():
    histogram = assessment_of(BASELINE).measures.gates.histogram.filter(period="2026-03", gate="refund")
    assert histogram["count"].sum() == 120
    assert histogram.select("share", "baseline_share", "fitted_share").sum().row(0) == pytest.approx(
        (1, 1, 1), abs=1e-4
    )


@pytest.mark.parametrize(
    ("opened", "reversibility", "diagnosis", "advises_ungating"),
    [
        (True, "reversible", "never_needed", True),
        (True, "irreversible", "never_needed", False),
        (True, None, "never_needed", False),
        (False, "reversible", "cannot_tell", False),
    ],
)
def test_a_gate_that_never_refuses_is_diagnosed(opened, reversibility, diagnosis, advises_ungating):
    policy = {"gates": {"refund": {"reversibility": reversibility}}}
    verdict = verdict_of(month_of("2026-04", pushback=0, opened=opened), policy=policy)
    assert (verdict.status, verdict.gate("refund").diagnosis) == ("watch", diagnosis)
    assert ("drop the gate" in finding_of(verdict, "approval_rate").next_step) == advises_ungating


@pytest.mark.parametrize(("approvals", "severity"), [(9, None), (51, "info"), (52, "watch")])
def test_it_takes_52_straight_approvals_to_pass_95_percent(approvals, severity):
    assert severities(verdict_of(month_of("2026-04", pushback=0)[:approvals])).get("approval_rate") == severity


def test_a_small_gate_is_judged_on_92_days_when_the_month_agrees():
    small = [row for month in ("2026-02", "2026-03") for row in month_of(month, pushback=0, days=5)]
    finding = finding_of(verdict_of(small + month_of("2026-04", pushback=0, days=2)), "approval_rate")
    assert finding.message.startswith("In the 92 days to 30 April 2026, 72 of 72 decisions")
    assert len(finding.record_ids) == 72
    assert "approval_rate" not in severities(verdict_of(small + month_of("2026-04", pushback=0.5, days=2)))


def test_whole_minutes_and_batches_are_not_haste():
    rows = month_of("2026-04", review=20, pushback=0)
    minutes = [
        r | {"decided_at": r["decided_at"].replace(second=0, microsecond=0), "time_precision": "minute"} for r in rows
    ]
    batched = [r | {"batch_id": str(number // 6)} for number, r in enumerate(stamping())]
    for verdict in map(verdict_of, (minutes, batched)):
        assert severities(verdict) == {"approval_rate": "watch"}
        assert verdict.queue.median_wait_seconds > 0


def test_a_gates_own_threshold_wins_and_judging_again_measures_nothing():
    assessment = assessment_of(month_of("2026-04", pushback=0.1))
    stricter = judge(assessment.measures, Policy.model_validate({"gates": {"refund": {"approval_rate": 0.7}}}))
    assert severities(assessment.periods[0]) == {}
    assert severities(stricter.periods[0]) == {"approval_rate": "watch"}
    assert severities(stricter.periods[0], gate=None) == {}
    assert stricter.measures is assessment.measures
