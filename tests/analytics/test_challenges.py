"""Verdicts that an approver or an auditor could challenge, each beside its twin."""

from datetime import timedelta

import pytest

from oversight_health.analytics.scope import NO_GATE
from tests.support.records import at
from tests.support.teams import assessment_of, finding_of, month_of, severities, verdict_of


def refusing(rows, count):
    return [row | {"outcome": "rejected" if number < count else "approved"} for number, row in enumerate(rows)]


@pytest.mark.parametrize(("review", "status"), [(2, "insufficient_data"), (60, "clear")])
def test_a_few_refusals_do_not_clear_haste_that_is_too_rare_to_flag(review, status):
    sittings = month_of("2026-04", review=review, days=4, sitting=3)
    singles = month_of("2026-04", days=24, sitting=1, seed=1)
    gate = verdict_of(refusing(sittings + singles, 3)).gate("refund")
    assert gate.status == status
    assert gate.notes[0].startswith(
        "6 of 9 timed decisions were approved too fast" if review == 2 else "People pushed back"
    )


@pytest.mark.parametrize(("refusals", "status"), [(1, "insufficient_data"), (2, "clear")])
def test_earlier_push_back_does_not_clear_a_month_that_is_over_the_approval_threshold(refusals, status):
    march, april = (month_of(month, days=5) for month in ("2026-03", "2026-04"))
    assert verdict_of(refusing(march, 3) + refusing(april, refusals)).status == status


def test_a_gate_cleared_with_the_help_of_earlier_months_says_so():
    march, april = (month_of(month, days=3) for month in ("2026-03", "2026-04"))
    assert verdict_of(refusing(march, 3) + refusing(april, 2)).queue.notes == (
        "People pushed back on 2 of 18 decisions, and on 5 of 36 over 92 days.",
    )


@pytest.mark.parametrize(("review", "diagnosis"), [(1.5, "cannot_tell"), (20, "never_needed")])
def test_a_glance_at_a_tiny_payload_is_not_proof_of_reading(review, diagnosis):
    rows = month_of("2026-04", review=review, pushback=0, opened=True, shown_words=3, shown_recorded=False)
    assert verdict_of(rows).gate("refund").diagnosis == diagnosis


@pytest.mark.parametrize(
    ("review", "diagnosis", "status"), [(2, "cannot_tell", "insufficient_data"), (60, "never_needed", "clear")]
)
def test_switching_off_the_haste_threshold_does_not_turn_haste_into_reading(review, diagnosis, status):
    rows = month_of("2026-04", review=review, pushback=0, opened=True, people=("ana",))
    verdict = verdict_of(rows, policy={"thresholds": {"fast_share": 1}})
    assert (verdict.queue.diagnosis, verdict.approvers[0].status) == (diagnosis, status)


@pytest.mark.parametrize(
    ("threshold", "kind", "habit"),
    [
        ("approval_rate", "approval_rate", {"pushback": 0}),
        ("fast_share", "too_fast", {"review": 2}),
        ("top_approver_share", "concentration", {"people": ("ana",) * 8 + ("ben", "cy")}),
        ("unanswered_share", "unanswered", {"outcome": "expired"}),
    ],
)
def test_what_a_gate_is_allowed_is_not_held_against_the_whole_queue(threshold, kind, habit):
    rows = month_of("2026-04", **habit) + month_of("2026-04", gate="wire", days=1, sitting=3, seed=1)
    assert kind in severities(verdict_of(rows, policy={"gates": {"wire": {threshold: 1}}}), None)
    assert kind not in severities(verdict_of(rows, policy={"gates": {"refund": {threshold: 1}}}), None)


@pytest.mark.parametrize(("refusals", "lost"), [(30, False), (0, True)])
def test_a_busy_new_gate_with_few_refusals_is_not_push_back_lost_by_the_queue(refusals, lost):
    before = [row for month in ("2026-02", "2026-03") for row in refusing(month_of(month), 30)]
    new_gate = refusing(month_of("2026-04", gate="email", people=("dee",), sitting=60, seed=1), 72)
    verdict = verdict_of(before + refusing(month_of("2026-04"), refusals) + new_gate)
    assert ("pushback_lost" in severities(verdict, None)) == lost


def test_a_tell_takes_the_status_of_the_worst_month_that_its_gate_shows():
    good = [row for month in (1, 2, 3, 4, 6) for row in month_of(f"2026-0{month}", days=28)]
    tell = verdict_of(good + month_of("2026-05", review=2, pushback=0), "all").gate("refund").tells["fast_share"]
    assert (tell.status, tell.month.label, tell.month_value) == ("alert", "2026-05", 1)


def test_a_tell_well_past_its_threshold_never_reads_no_signs_found():
    spaced = [{"decided_at": at("2026-04-01", hour * 3600), "approver": "ana"} for hour in range(300)]
    quick = [row | {"decided_at": row["decided_at"] + timedelta(seconds=2)} for row in spaced[:15]]
    tell = verdict_of(refusing(spaced, 60) + quick).queue.tells["fast_share"]
    assert (tell.value, tell.status) == (1, "insufficient_data")
    assert tell.note.startswith("15 of 315 decisions could be timed, too few")


def test_a_gate_gone_automatic_cites_the_automatic_answers():
    assessment = assessment_of(month_of("2026-03") + month_of("2026-04", automatic=True))
    cited = assessment.records_behind(finding_of(assessment.periods[0], "gate_silent"))
    assert cited["automatic"].to_list() == [True] * 120


def test_one_stray_automatic_answer_does_not_make_a_quiet_gate_automatic():
    rows = month_of("2026-03") + month_of("2026-04", automatic=True)[:1] + month_of("2026-04", gate="email", seed=1)
    assert "At the pace of the months before" in finding_of(verdict_of(rows), "gate_silent").message


def test_a_gate_that_only_rules_answer_says_so():
    assert verdict_of(month_of("2026-04", automatic=True)).gate("refund").notes == (
        "No person made a decision in this period: rules or bots answered 120 of its 120 requests.",
    )


def test_concentration_says_when_it_counts_only_named_decisions():
    verdict = verdict_of(month_of("2026-04", people=("ana", None)))
    assert (
        finding_of(verdict, "concentration").message
        == "One person made 100% of 60 decisions with a named approver. The threshold is 50%."
    )


@pytest.mark.parametrize(("elsewhere", "status"), [(0, "insufficient_data"), (3, "insufficient_data"), (9, "clear")])
def test_a_period_is_not_clear_when_the_roles_for_most_of_its_decisions_cannot_be_checked(elsewhere, status):
    rows = month_of("2026-04", people=(None,)) + month_of("2026-04", gate="email", sitting=elsewhere, seed=1)
    policy, roster = {"gates": {"refund": {"roles": ["finance"]}}}, [{"approver": "ana", "role": "finance"}]
    verdict = verdict_of(rows, policy=policy, roster=roster)
    assert (verdict.status, verdict.unjudged_gates) == (status, ("refund",))
    assert ("most decisions require could not be checked" in verdict.headline) == (status != "clear")


def test_a_clear_period_says_when_most_decisions_were_at_gates_it_could_not_judge():
    static = month_of("2026-04", gate="tools", refusable=False, pushback=0, sitting=20, seed=1)
    assert verdict_of(month_of("2026-04") + static).headline.endswith(
        "Not enough data to judge tools, where 400 of the 520 decisions were made."
    )


def test_a_gap_in_the_evidence_is_headed_in_words():
    headings = {finding.about for finding in verdict_of(month_of("2026-04", shown_recorded=False)).findings}
    assert "log, what they were shown" in headings


@pytest.mark.parametrize(
    ("apart", "wait", "found"),
    [
        (0.004, 3600, {"approval_rate"}),
        (0.8, 3600, {"approval_rate", "too_fast"}),
        (0.004, 0.002, {"approval_rate", "machine_speed"}),
    ],
    ids=["bulk action", "clicks", "script"],
)
def test_rows_saved_milliseconds_apart_are_one_answer_unless_a_script_gave_each(apart, wait, found):
    times = [at(f"2026-04-{day:02}T10:00", place * apart) for day in range(1, 21) for place in range(5)]
    rows = [{"decided_at": time, "requested_at": time - timedelta(seconds=wait)} for time in times]
    assert set(severities(verdict_of(rows))) == found


def test_a_log_without_gate_names_still_reads_as_sentences():
    verdict = verdict_of(month_of("2026-04", gate=None, review=2, pushback=0, people=("ana",)))
    assert verdict.headline.endswith("signs of rubber-stamping at the unnamed gate.")
    assert "nobody else at the unnamed gate" in finding_of(verdict, "concentration", NO_GATE).next_step


def test_a_watch_on_push_back_alone_does_not_claim_haste():
    months = [f"2026-0{month}" for month in range(1, 5)]
    colleagues = [row for month in months for row in month_of(month, pushback=0.3)]
    lenient = [row for month in months for row in month_of(month, people=("dee",), pushback=0, seed=1)]
    (finding,) = (each for each in verdict_of(colleagues + lenient).findings if each.kind == "rubber_stamping")
    assert (finding.severity, finding.title) == ("watch", "Little push-back")


@pytest.mark.parametrize(("pushback", "status"), [(0.15, "watch"), (0, "alert")])
def test_refusals_saved_without_a_name_do_not_accuse_whoever_may_have_made_them(pushback, status):
    months = [f"2026-0{month}" for month in range(1, 5)]
    quick = [row for month in months for row in month_of(month, people=("dee",), review=5, pushback=pushback, seed=4)]
    rows = [row | {"approver": None} if row["outcome"] == "rejected" else row for row in quick]
    dee = verdict_of(rows + [row for month in months for row in month_of(month)]).approvers[0]
    assert (dee.approver, dee.status) == ("dee", status)
    assert any("name nobody, and may be theirs" in reason for reason in dee.reasons) == bool(pushback)


@pytest.mark.parametrize("column", ["requested_at", "opened_at"])
def test_one_time_written_in_two_columns_is_not_haste(column):
    assert verdict_of([row | {column: row["decided_at"]} for row in month_of("2026-04")]).status == "clear"


def test_a_script_shows_in_whole_second_times():
    times = [row["decided_at"].replace(microsecond=0) for row in month_of("2026-04")]
    assert "machine_speed" in severities(verdict_of([{"requested_at": time, "decided_at": time} for time in times]))


@pytest.mark.parametrize(
    ("delays", "status"),
    [
        *(([delay], "insufficient_data") for delay in (0, 2, 120, 3600)),
        ([30, 31, 29, 32], "insufficient_data"),
        ([20, 900, 75, 310, 140, 2000, 45], "clear"),
    ],
    ids=str,
)
def test_an_opening_time_that_only_follows_the_request_by_a_constant_clears_nobody(delays, status):
    times = [at("2026-04-01", hour * 7200 + delays[hour % len(delays)]) for hour in range(40)]
    rows = [
        {
            "approver": "ana",
            "requested_at": at("2026-04-01", hour * 7200),
            "opened_at": opened,
            "decided_at": opened + timedelta(seconds=40),
        }
        for hour, opened in enumerate(times)
    ]
    verdict = verdict_of(rows)
    assert (verdict.status, verdict.approvers[0].status) == (status, status)


@pytest.mark.parametrize(
    ("people", "status"), [(("ana", "ana", "ben"), "insufficient_data"), (("ana", "ben", "cy"), "clear")]
)
def test_earlier_months_do_not_vouch_for_a_small_month_that_rests_on_one_person(people, status):
    verdict = verdict_of(month_of("2026-03") + month_of("2026-04", people=people, days=3, sitting=3))
    assert verdict.queue.tells["top_approver_share"].status == status
