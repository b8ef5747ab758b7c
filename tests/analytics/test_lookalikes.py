"""Records that look like a person's push-back, reading or haste, and are not."""

import json
import math
import random
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oversight_health.analytics.accounts import is_shared
from tests.support.approvers import colleagues, stamped, verdict_on, worked
from tests.support.records import at, records_of, scope_of
from tests.support.teams import assessment_of, finding_of, month_of, severities, verdict_of

APPROVALS = month_of("2026-04", pushback=0)


def refusals(waits, month="2026-04", **fields):
    times = [at(f"{month}-{day + 1:02}T20:00") for day in range(len(waits))]
    return [
        {"approver": "ana", "outcome": "rejected", "requested_at": time - timedelta(seconds=wait), "decided_at": time}
        | fields
        for time, wait in zip(times, waits, strict=True)
    ]


def outcomes(rows):
    return scope_of(records_of(rows)).records.filter(approver="ana")["outcome"].to_list()


VARIED = [900 + 731 * number for number in range(12)]


@pytest.mark.parametrize(
    ("rows", "lapsed"),
    [
        (refusals([86_400] * 12), 12),
        (refusals([86_400 + 5 * number for number in range(12)]), 12),
        (refusals([60.2, 60.9, 61.1] * 4, approver=None), 12),
        (refusals(VARIED, comment="Timed out after 30 minutes"), 12),
        (refusals(VARIED, approver="svc-approvals"), 0),
        (refusals(VARIED, approver="Auto-reject"), 0),
    ],
    ids=["fixed delay", "a timer that fires late", "a minute", "reason", "service account", "named for its job"],
)
def test_a_timers_refusals_are_not_peoples_pushback(rows, lapsed):
    verdict = verdict_of(APPROVALS + rows)
    assert (verdict.queue.decisions, verdict.queue.approval_rate, verdict.queue.unanswered) == (120, 1, lapsed)
    assert "clear" not in {verdict.status, *(person.status for person in verdict.approvers)}
    assert verdict_of(APPROVALS + refusals(VARIED)).status == "clear"


@pytest.mark.parametrize(
    ("reason", "outcome"),
    [
        *((reason, "expired") for reason in ("timeout", "approval_timeout", "No response within 24h", "Auto-denied.")),
        *((reason, "rejected") for reason in ("The timeout is too long", "Card expired", "No response from supplier")),
    ],
)
def test_a_reason_is_a_timers_only_when_it_is_about_the_lapse(reason, outcome):
    assert outcomes(refusals([900], comment=reason)) == [outcome]


def test_a_rare_timer_is_recognised_from_earlier_months_and_never_from_later_ones():
    rows = refusals([7200] * 2, "2026-03") + refusals([7200] * 2)
    assert outcomes(rows) == ["rejected"] * 2 + ["expired"] * 2


def test_one_click_that_refuses_several_requests_is_no_timer():
    assert outcomes(refusals([7200]) * 6) == ["rejected"] * 6


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 10_000), st.sampled_from([20, 90, 900, 20_000]), st.integers(3, 28))
def test_peoples_refusals_are_not_taken_for_a_timers(seed, typical, count):
    dice = random.Random(seed)
    waits = [round(dice.lognormvariate(math.log(typical), 0.6)) for _ in range(count)]
    assert set(outcomes(refusals(waits))) == {"rejected"}


def test_a_posting_time_does_not_hide_haste():
    posted = [row | {"opened_at": row["requested_at"] + timedelta(seconds=2)} for row in stamped("ana")]
    assert verdict_on("ana", posted + colleagues()).status == "alert"


@pytest.mark.parametrize("outcome", ["rejected", "responded", "edited"])
def test_a_gate_that_approves_next_to_nothing_is_said_to_be_misread_and_clears_nobody(outcome):
    misread = month_of("2026-04", gate="wire", people=("dee",), outcome=outcome, opened=True)
    verdict = verdict_of(misread + month_of("2026-04", seed=1))
    assert (verdict.status, verdict.gate("wire").status) == ("insufficient_data", "insufficient_data")
    assert "probably been misread" in verdict.headline
    assert finding_of(verdict, "rarely_approved", "wire").message.startswith("Only 0 of 120 decisions (0%)")
    assert {person.approver: person.status for person in verdict.approvers}["dee"] == "insufficient_data"
    assert verdict.gate("refund").status == "clear"


def test_a_strict_gate_is_not_misread():
    assert verdict_of(month_of("2026-04", pushback=0.7)).status == "clear"


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.floats(0, 0.55), st.integers(2, 12), st.booleans(), st.integers(0, 10_000))
def test_one_click_on_a_batch_is_one_answer_at_any_pace_of_saving(pace, size, whole_seconds, seed):
    dice = random.Random(seed)
    clicks = [at("2026-03-02T09:00", 400 * number + dice.random()) for number in range(40)]
    times = [click + timedelta(seconds=pace * place) for click in clicks for place in range(size)]
    rows = [{"approver": "ana", "decided_at": time.replace(microsecond=0) if whole_seconds else time} for time in times]
    records = scope_of(records_of(rows)).records
    assert (records["leads_answer"].sum(), records["fast"].sum()) == (40, 0)


def test_with_no_length_nothing_is_said_to_be_faster_than_a_skim():
    assessment = assessment_of(month_of("2026-04", review=3, pushback=0, shown_words=None))
    (verdict,) = assessment.periods
    assert finding_of(verdict, "too_fast").title == "Approved within seconds"
    assert "rubber_stamping" not in {finding.kind for finding in verdict.findings}
    assert "skim" not in json.dumps(assessment.to_dict()).lower()


def instant(rows, seconds=0.2):
    return [row | {"requested_at": row["decided_at"] - timedelta(seconds=seconds)} for row in rows]


@pytest.mark.parametrize(("seconds", "status"), [(0.2, "insufficient_data"), (2, "clear")])
def test_quick_refusals_are_neither_stamping_nor_a_script(seconds, status):
    dismissed = instant(month_of("2026-04", outcome="rejected", seed=1), seconds)
    verdict = verdict_of(APPROVALS + dismissed)
    assert (severities(verdict), verdict.status) == ({}, status)
    assert {person.fast for person in verdict.approvers} == {0}


@pytest.mark.parametrize(
    ("origin", "advice"), [("log", "`bots`"), ("checkpoints", '"auto": true'), ("recorder", "automatic=True")]
)
def test_a_script_is_reported_as_a_script_with_advice_for_its_source(origin, advice):
    script = instant(month_of("2026-04", people=("dee",), pushback=0, origin=origin, sitting=30))
    verdict = verdict_of(script + month_of("2026-04", pushback=0.2, seed=1))
    assert verdict.headline == "Approvals in April 2026 need action: a script seems to be answering at refund."
    assert {"too_fast", "rubber_stamping"}.isdisjoint(finding.kind for finding in verdict.findings)
    step = finding_of(verdict, "machine_speed").next_step
    assert advice in step
    assert ("`bots`" in step) == (origin == "log")


def test_a_script_whose_answers_straddle_a_second_is_still_no_person():
    rows = [
        row
        | {"requested_at": (time := row["decided_at"].replace(microsecond=0)), "decided_at": time + timedelta(0, late)}
        for row, late in zip(APPROVALS, [0, 0, 1] * 40, strict=True)
    ]
    assert severities(verdict_of(rows)) == {"machine_speed": "alert", "approval_rate": "watch"}


@pytest.mark.parametrize("name", ["SUPERVISOR", "Deleted User", "BUDGET OWNER", "payments-team", "finance@example.com"])
def test_gaps_on_a_shared_account_show_nothing(name):
    verdict = verdict_of(stamped(name) + colleagues())
    (account,) = (person for person in verdict.approvers if person.approver == name)
    assert (account.status, account.rule, account.timed) == ("insufficient_data", "shared_account", 0)
    assert "too_fast" not in severities(verdict)


def test_a_shared_account_is_not_called_one_person():
    finding = finding_of(verdict_of(worked("admin")), "concentration")
    assert finding.message == "One shared account made 100% of 120 decisions. The threshold is 50%."


@pytest.mark.parametrize("name", ["Ana Ruiz", "Reviewer 2", "Christopher Guest", "ana.admin", "user", "Joe Root", "李"])
def test_a_persons_name_is_not_a_shared_account(name):
    assert not is_shared(name)
