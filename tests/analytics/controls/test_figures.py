import pytest

from oversight_health.analytics.controls.control_findings import judge_controls
from oversight_health.analytics.controls.control_measures import measure_controls
from oversight_health.analytics.policy import Policy
from tests.support.records import LATER, at, records_of, scope_of

DAY = 86_400
MARCH = {"decided_at": at("2026-03-05")}


def measured(rows, *labels, **settings):
    return measure_controls(scope_of(records_of(rows), *labels, **settings))


def pending(asked, **fields):
    return {"outcome": "pending", "requested_at": at(asked)} | fields


def stale(measures, policy=None):
    findings = judge_controls(measures, measures.scope, Policy.model_validate(policy or {}))
    return [finding for finding in findings if finding.kind == "stale_pending"]


def test_a_request_decided_in_april_was_pending_at_the_end_of_march():
    measures = measured([MARCH, {"requested_at": at("2026-03-20"), "decided_at": at("2026-04-01")}])
    assert measures.pending.select("period", "age_seconds").rows() == [("2026-03", 12 * DAY)]
    (finding,) = stale(measures)
    assert (finding.period, finding.severity) == ("2026-03", "watch")
    assert finding.message == (
        "1 request was still waiting for an answer at the end of 31 March 2026, the oldest after 12 d. "
        "The limit is 7 days."
    )


def test_a_month_ends_at_local_midnight():
    rows = [MARCH, {"requested_at": at("2026-03-20"), "decided_at": at("2026-03-31T22:30")}]
    assert measured(rows).pending.is_empty()
    assert measured(rows, policy={"timezone": "Europe/Berlin"}).pending["period"].to_list() == ["2026-03"]


@pytest.mark.parametrize(("as_of", "days"), [(at("2026-03-25"), 5), (LATER, 12)])
def test_age_is_counted_to_now_while_the_month_is_open(as_of, days):
    assert measured([pending("2026-03-20")], as_of=as_of).pending["age_seconds"].to_list() == [days * DAY]


def test_overlapping_periods_each_hold_the_request():
    measures = measured([pending("2026-03-20")], "2026-Q1", "2026-W11", "2026-W12")
    assert measures.pending["period"].to_list() == ["2026-W12", "2026-03", "2026-Q1"]


def test_a_gate_can_allow_a_longer_wait():
    measures = measured([pending("2026-03-20"), pending("2026-03-20", gate="audit")])
    assert [finding.gate for finding in stale(measures, {"gates": {"audit": {"pending_days": 30}}})] == ["refund"]


def test_an_old_static_pause_was_refused_or_forgotten():
    (finding,) = stale(measured([pending("2026-03-01", refusable=False)]))
    assert "refused or forgotten" in finding.message


def test_the_queue_is_banded_by_age_without_planted_or_abandoned_requests():
    rows = [pending(day) for day in ("2026-03-31T12:00", "2026-03-31", "2026-03-30", "2026-03-01")]
    measures = measured([*rows, pending("2026-03-01", planted=True), pending("2026-03-01", outcome="abandoned")])
    assert measures.queue_by_age.select("age", "pending").rows() == [
        ("Under 1 day", 1),
        ("1 to 3 days", 2),
        ("30 days or more", 1),
    ]
    assert measures.queue.rows() == [("2026-03", "refund", 4, 1.5 * DAY, 31 * DAY, False)]


def test_channels_are_counted_apart():
    rows = [{}, {"outcome": "edited"}, {"automatic": True}, {"outcome": "expired"}, {"planted": True}]
    measures = measured([MARCH | row for row in [*rows, {"channel": "help", "outcome": "responded"}]])
    assert measures.channels.select(
        "channel", "requests", "answered", "approved", "automatic", "unanswered"
    ).rows() == [
        ("approval", 4, 2, 1, 1, 1),
        ("help", 1, 1, 0, 0, 0),
        ("detector", 0, 0, 0, 0, 0),
    ]


def test_a_check_holds_only_where_it_could_see():
    rows = [
        {"outcome": "rejected", "executed": False},
        {"approver": "ana", "requester": "ben", "gate": "credit"},
        {"outcome": "bypassed"},
        {"approver": "ana"},
    ]
    checks = measured([MARCH | row for row in rows], policy={"gates": {"credit": {"roles": ["finance"]}}}).checks
    assert dict(checks.select("kind", "state").rows()) == {
        "ungated_action": "not_set_up",
        "arguments_changed": "unchecked",
        "ran_twice": "unchecked",
        "refusal_overridden": "held",
        "gate_bypassed": "failed",
        "timeout_approved": "no_cases",
        "missing_second_signature": "not_set_up",
        "self_approval": "partly_checked",
        "not_entitled": "unchecked",
        "planted_approved": "no_cases",
        "asked_until_approved": "unchecked",
        "respond_as_denial": "not_set_up",
    }
