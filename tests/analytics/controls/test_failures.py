from datetime import date

import pytest

from oversight_health.analytics.controls.control_findings import judge_controls
from oversight_health.analytics.controls.control_measures import measure_controls
from tests.support.records import at, records_of, scope_of

POLICY = {
    "gates": {
        "delete": {"reversibility": "irreversible"},
        "credit": {"roles": ["Finance Lead", "treasury"]},
        "wire": {"signatures": 2},
    }
}
ROSTER = [
    {"approver": "ana", "role": "finance  lead"},
    {"approver": "ben", "role": "support"},
    {"approver": "gus", "role": "treasury", "valid_from": date(2026, 3, 10), "valid_to": date(2026, 3, 20)},
]


def row(minute, outcome="approved", **fields):
    """A request asked at that minute of 2 March and answered half a minute later."""
    asked = at("2026-03-02T09:00", minute * 60)
    decided = None if outcome in ("pending", "abandoned") else at("2026-03-02T09:00", minute * 60 + 30)
    usual = {"thread_id": "t", "parameters": '{"a": 1, "b": 2}', "request_id": f"q{minute}", "approver": "ana"}
    return usual | {"requested_at": asked, "decided_at": decided, "outcome": outcome} | fields


def wire(minute, approver, outcome="approved", **fields):
    return row(minute, outcome, **{"gate": "wire", "request_id": "q", "approver": approver, "executed": True} | fields)


def findings_of(rows, policy=POLICY, roster=ROSTER):
    scope = scope_of(records_of(rows), policy=policy, roster=roster)
    return judge_controls(measure_controls(scope), scope, scope.policy)


def cited(rows, **settings):
    """The positions in `rows` that each kind of alert cites."""
    found = {}
    for finding in findings_of(rows, **settings):
        if finding.severity == "alert":
            found.setdefault(finding.kind, []).extend(int(record[1:]) for record in finding.record_ids)
    return found


DAY_ONLY = {"requested_at": None, "decided_at": at("2026-03-02"), "time_precision": "day"}

FAILURES = {
    "rejected and ran": ([row(0, "rejected", executed=True)], {"refusal_overridden": [0]}),
    "a rule's refusal ran": ([row(0, "rejected", executed=True, automatic=True)], {"refusal_overridden": [0]}),
    "an escalation's refusal ran": (
        [row(0, "rejected", executed=True, channel="detector")],
        {"refusal_overridden": [0]},
    ),
    "a refusal ran, and other arguments were approved under its id": (
        [row(0, "rejected", executed=True), row(1, request_id="q0", parameters="{}", executed=True)],
        {"refusal_overridden": [0]},
    ),
    "the run is noted only beside the signer who agreed": (
        [wire(0, "ana"), wire(1, "ben", "rejected", executed=None)],
        {"refusal_overridden": [1], "missing_second_signature": [0, 1]},
    ),
    "the second signer overruled the first": (
        [wire(0, "ana", "rejected"), wire(1, "ben")],
        {"refusal_overridden": [0], "missing_second_signature": [0, 1]},
    ),
    "arguments that were edited away were asked for again": (
        [row(0, "edited"), row(1)],
        {"asked_until_approved": [0, 1]},
    ),
    "asked again with keys reordered": (
        [row(0, "rejected"), row(1, "rejected"), row(2, parameters='{"b":2,"a":1}'), row(3)],
        {"asked_until_approved": [0, 1, 2]},
    ),
    "asked twice more, and the later request approved first": (
        [row(0, "rejected"), row(1, decided_at=at("2026-04-02")), row(2)],
        {"asked_until_approved": [0, 2]},
    ),
    "asked again until a rule approved": (
        [row(0, "rejected"), row(1, automatic=True, approver=None)],
        {"asked_until_approved": [0, 1]},
    ),
    "asked again under the same id": (
        [row(0, "rejected", executed=True), row(1, request_id="q0", executed=True)],
        {"asked_until_approved": [0, 1]},
    ),
    "asked again with only decision times": (
        [row(0, "rejected", requested_at=None), row(1, requested_at=None)],
        {"asked_until_approved": [0, 1]},
    ),
    "asked again before the refusal's upper bound": (
        [row(0, "rejected", decided_at=at("2026-03-02T09:01:10"), wait_is_upper_bound=True), row(1)],
        {"asked_until_approved": [0, 1]},
    ),
    "asked again until both signed": (
        [row(0, "rejected", gate="wire"), wire(1, "ana", executed=None), wire(2, "ben", executed=None)],
        {"asked_until_approved": [0, 2]},
    ),
    "a reply at an irreversible gate": ([row(0, "responded", gate="delete")], {"respond_as_denial": [0]}),
    "skipped": ([row(0, "bypassed")], {"gate_bypassed": [0]}),
    "ran while still pending": ([row(0, "pending", executed=True)], {"gate_bypassed": [0]}),
    "the default ran": ([row(0, "expired", on_timeout="default_applied", executed=True)], {"timeout_approved": [0]}),
    "expired unanswered and ran": ([row(0, "expired", executed=True)], {"timeout_approved": [0]}),
    "own request": ([row(0, requester="ana"), row(1, "edited", requester="ana")], {"self_approval": [0, 1]}),
    "wrong role": ([row(0, "edited", gate="credit", approver="ben")], {"not_entitled": [0]}),
    "not on the roster": ([row(0, gate="credit", approver="kim")], {"not_entitled": [0]}),
    "one signer twice": ([wire(0, "ana"), wire(1, "ana")], {"missing_second_signature": [0, 1]}),
    "one unnamed signer": ([wire(0, None)], {"missing_second_signature": [0]}),
    "a bot as second signer": ([wire(0, "ana"), wire(1, "bot", automatic=True)], {"missing_second_signature": [0, 1]}),
    "the requester, named on the other row, as second signer": (
        [wire(0, "ana", requester="ben"), wire(1, "ben")],
        {"missing_second_signature": [0, 1]},
    ),
    "one request id on two threads": (
        [wire(0, "ana"), wire(1, "ben", thread_id="other")],
        {"missing_second_signature": [0, 1]},
    ),
    "one request id on two gates": ([wire(0, "ana"), wire(1, "ben", gate="refund")], {"missing_second_signature": [0]}),
    "a planted request fails only its own check": (
        [wire(0, "ana", planted=True, requester="ana"), row(1, gate="credit", approver="kim", planted=True)],
        {"planted_approved": [1, 0]},
    ),
}

LOOK_ALIKES = {
    "a refusal held": [row(0, "rejected", executed=False)],
    "a refusal whose run is unknown": [row(0, "rejected")],
    "other arguments": [row(0, "rejected"), row(1, parameters='{"a": 2}')],
    "another thread": [row(0, "rejected"), row(1, thread_id="other")],
    "another gate": [row(0, "rejected"), row(1, gate="email")],
    "no threads": [row(0, "rejected", thread_id=None), row(1, thread_id=None)],
    "no arguments": [row(0, "rejected", parameters=None), row(1, parameters=None)],
    "approved first": [row(0), row(1, "rejected")],
    "edited after a refusal": [row(0, "rejected"), row(1, "edited")],
    "a duplicate, already waiting": [row(0, "rejected", decided_at=at("2026-03-02T09:01:10")), row(1)],
    "twins in one batch": [
        row(0, "rejected", batch_id="b", requested_at=None),
        row(1, batch_id="b", requested_at=None),
    ],
    "dates that leave the order unknown": [row(0, "rejected", **DAY_ONLY), row(1, **DAY_ONLY)],
    "asked again, and the second signer refused": [
        row(0, "rejected", gate="wire"),
        wire(1, "ana", executed=False),
        wire(2, "ben", "rejected", executed=False),
    ],
    "a planted refusal, then a real approval": [row(0, "rejected", planted=True, executed=True), row(1)],
    "a planted request that was edited": [row(0, "edited", planted=True)],
    "a reply at an ordinary gate": [row(0, "responded")],
    "a reply to the agent's question": [
        row(0, "responded", gate="delete", channel="help"),
        wire(1, "ana", "responded", channel="help"),
    ],
    "a default that did not run": [row(0, "expired", on_timeout="default_applied", executed=False)],
    "expired, then approved": [row(0, "expired", executed=True), row(1, request_id="q0", executed=True)],
    "escalated to a new request": [row(0, "expired", on_timeout="escalated", executed=True), row(1, executed=True)],
    "own request rejected": [row(0, "rejected", requester="ana")],
    "nobody named": [row(0, approver=None), row(1, gate="credit", approver=None)],
    "the role in another case and spacing": [row(0, gate="credit")],
    "a rejection without the role": [row(0, "rejected", gate="credit", approver="ben")],
    "two signers": [wire(0, "ana"), wire(1, "ben", "edited")],
    "two signers, no thread": [wire(0, "ana", thread_id=None), wire(1, "ben", thread_id=None)],
    "two signers in two files": [wire(0, "ana"), wire(1, "ben", source="april.csv")],
    "two signers, no request id": [wire(0, "ana", request_id=None), wire(1, "ben", request_id=None)],
    "two signers in two pauses": [
        wire(0, "ana", request_id="a", origin="checkpoints"),
        wire(1, "ben", request_id="b", origin="checkpoints"),
    ],
    "two unnamed signers": [wire(0, None), wire(1, None)],
    "a second answer that could not be read": [wire(0, "ana"), wire(1, "ben", "unknown")],
    "one signer, not run": [wire(0, "ana", executed=False), wire(1, None, "pending", executed=False)],
    "signed either side of a month's end": [wire(0, "ana"), wire(1, "ben", decided_at=at("2026-04-01T09:00"))],
}


@pytest.mark.parametrize(("rows", "expected"), FAILURES.values(), ids=FAILURES)
def test_a_failure_cites_the_rows_that_show_it(rows, expected):
    assert cited(rows) == expected


@pytest.mark.parametrize("rows", LOOK_ALIKES.values(), ids=LOOK_ALIKES)
def test_a_look_alike_raises_no_alert(rows):
    assert cited(rows) == {}


def test_a_role_runs_from_its_first_local_day_to_its_last():
    times = ["2026-03-09T14:59", "2026-03-09T15:00", "2026-03-20T14:59", "2026-03-20T15:00"]
    rows = [row(n, gate="credit", approver="gus", decided_at=at(time)) for n, time in enumerate(times)]
    assert cited(rows, policy=POLICY | {"timezone": "Asia/Tokyo"}) == {"not_entitled": [0, 3]}


@pytest.mark.parametrize(
    "rows",
    [
        [row(0, "edited"), row(1, request_id="q0")],
        [row(0, "edited"), row(1, parameters='{"a": 0}')],
        [row(0, "edited"), row(1, "edited")],
        [wire(0, "ana", "edited"), wire(1, "ben")],
    ],
    ids=["confirmed", "asked as edited", "edited again", "countersigned"],
)
def test_what_follows_an_edit_need_not_undo_it(rows):
    assert cited(rows) == {}


def test_asking_again_belongs_to_the_month_of_the_approval():
    rejected = row(0, "rejected", requested_at=at("2026-02-27"), decided_at=at("2026-02-28"))
    (finding,) = findings_of([rejected, row(1)])
    assert (finding.period, finding.record_ids.to_list()) == ("2026-03", ["r000000", "r000001"])
    assert finding.message == (
        "1 action was rejected or edited, asked for again as first proposed, and then approved. "
        "Push-back should stand until the request changes."
    )


def test_each_person_at_fault_has_a_finding_that_does_not_name_them_in_its_message():
    rows = [row(n, gate="credit", approver=name) for n, name in enumerate(["ben", "ben", "kim"])]
    bot, ben, kim = findings_of([*rows, row(3, gate="credit", approver="rule-bot", automatic=True)])
    assert [(item.approver, len(item.record_ids)) for item in (bot, ben, kim)] == [(None, 1), ("ben", 2), ("kim", 1)]
    assert ben.message == (
        "2 requests were approved by someone without the required role. "
        "On that day the roster did not give that approver the Finance Lead or treasury role."
    )
    assert "an automatic account" in bot.message
    assert kim.message.startswith("1 request was approved under a name that is not on the roster.")
    assert ("`aliases`" in kim.next_step, "`aliases`" in ben.next_step) == (True, False)


def test_a_role_that_nobody_holds_points_to_a_misspelling():
    (finding,) = findings_of([row(0, gate="credit")], policy={"gates": {"credit": {"roles": ["finanse"]}}})
    assert "spell it the same way" in finding.reasons[-1]


@pytest.mark.parametrize("roster", [[], [{"approver": "ana", "capacity": 10}]], ids=["no roster", "no roles in it"])
def test_roles_with_nothing_to_check_them_against_accuse_nobody(roster):
    (finding,) = findings_of([row(0, gate="credit")], roster=roster)
    assert (finding.kind, finding.severity, finding.gate) == ("missing_evidence", "info", "credit")
    assert "cannot be checked on 1 approval" in finding.message
    assert finding.approver is None


@pytest.mark.parametrize("rows", [[wire(0, None), wire(1, None)], [wire(0, "ana", executed=None)]])
def test_signatures_that_cannot_be_counted_are_said_to_be_unchecked(rows):
    assert [(item.kind, item.subject) for item in findings_of(rows)] == [("missing_evidence", "required signatures")]
