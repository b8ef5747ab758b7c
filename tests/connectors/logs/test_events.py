import gzip
import json
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oversight_health.connectors.errors import MappingError
from tests.support.history import merge_readings
from tests.support.logs import read, utc, waits, write

START = utc("2026-03-02T09:00:01")


def at(seconds):
    return START + timedelta(seconds=seconds)


def event(seconds, name, key="a", **fields):
    return {"ts": at(seconds).isoformat(), "event": name, "request_id": key, **fields}


@pytest.fixture
def log(tmp_path):
    return lambda *events, **source: read(write(tmp_path / "agent.log", list(events)), **source)


STORY = [
    event(0, "approval_requested", actor="Uma", tool="refund", shown="Refund 90?", reason="Large"),
    event(20, "approval_opened", actor="Ben"),
    event(30, "approval_opened", actor="Ana"),
    event(40, "approval_opened", actor="Ana"),
    event(50, "approval_granted", actor="Ana", reason="Checked"),
    event(51, "tool_executed"),
    event(60, "approval_requested", "b", actor="Uma", tool="refund"),
    event(61, "access_denied", "b", actor="Eve"),
    event(70, "approval_expired", "b", on_timeout="denied"),
    event(80, "approval_requested", "c", actor="Uma", tool="refund"),
    event(90, "help_requested", "d", question="Which one?"),
    event(95, "help_answered", "d", actor="Ben", answer="yes"),
    event(99, "http_request", "e", status=200),
]


def test_events_become_records(log):
    reading = log(*STORY)

    assert reading.records.select(
        "outcome", "channel", "approver", "requester", "opened_at", "executed", "on_timeout"
    ).rows() == [
        ("approved", "approval", "Ana", "Uma", at(30), True, None),
        ("expired", "approval", None, "Uma", None, False, "denied"),
        ("pending", "approval", None, "Uma", None, False, None),
        ("responded", "help", "Ben", None, None, False, None),
    ]
    assert waits(reading.records) == [50, 10, None, 5]
    assert reading.records.select("gate", "shown", "policy_reason", "comment").row(0) == (
        "refund",
        "Refund 90?",
        "Large",
        "Checked",
    )
    assert reading.account.kind == "events"
    assert reading.account.skipped == {"joined to its request's record": 7, "not about an approval": 2}


@settings(max_examples=15)
@given(st.permutations(STORY * 2), st.integers(1, len(STORY) * 2 - 1))
def test_order_repeats_and_rotation_make_no_difference(tmp_path_factory, events, cut):
    folder = tmp_path_factory.mktemp("logs")
    write(folder / "rotated/agent.log", events[:cut])
    write(folder / "rotated/agent.log.1.gz", gzip.compress("\n".join(map(json.dumps, events[cut:])).encode()))

    whole = read(write(folder / "whole.log", STORY), name="log")

    assert read(folder / "rotated", name="log").records.equals(whole.records)


@pytest.mark.parametrize(
    "names",
    [
        ("approval.requested", "approval.denied"),
        ("ApprovalRequestCreated", "ApprovalRequestRejected"),
        ("HITL_PENDING", "HITL_DECLINED"),
        ("billing.review.requested", "billing.review.not_approved"),
        ("Approval requested for refund", "Approval denied by Ana"),
        ("requested", "rejected"),
        ("com.example.approval.requested.v1", "com.example.approval.denied.v1"),
        ("request_approval", "tool_rejected"),
        ("tool_call_proposed", "human_rejected"),
        ("permission_requested", "permission_denied"),
    ],
    ids=lambda names: names[0],
)
def test_everyday_event_names(names, log):
    records = log(
        event(0, names[0]), event(9, names[1]), event(9, "job_started"), event(9, "login_denied", "z")
    ).records
    assert (records["outcome"].to_list(), waits(records)) == (["rejected"], [9])


def test_an_event_can_carry_its_outcome_in_a_field(log):
    reading = log(
        event(0, "approval_requested"),
        event(9, "approval_resolved", data={"approved": False, "decided_by": "Ana"}),
        event(10, "approval_requested", "b"),
        event(19, "approval_resolved", "b", data={"approved": True, "decided_by": "Ben"}),
    )
    assert reading.records.select("outcome", "approver").rows() == [("rejected", "Ana"), ("approved", "Ben")]


def test_names_and_the_pairing_key_can_be_set(log):
    events = [
        {"ts": at(0).isoformat(), "was": "gefragt", "akte": 7},
        {"ts": at(9).isoformat(), "was": "Nein!", "akte": 7},
    ]
    names = {"requested": ["gefragt"], "denied": ["nein"]}

    with pytest.raises(MappingError, match="links a request to its answer") as refusal:
        log(*events, events=names)
    records = log(*events, events=names, columns={"request_id": "akte"}).records

    assert refusal.value.setting == "columns.request_id"
    assert (records["outcome"].to_list(), waits(records)) == (["rejected"], [9])


def test_the_key_is_the_id_that_pairs(log):
    records = log(
        event(0, "approval_requested", "http1", call_id="c"), event(9, "approval_granted", "http2", call_id="c")
    ).records
    assert waits(records) == [9]


def test_an_event_that_is_not_understood_is_named(log):
    reading = log(event(0, "approval_requested"), event(9, "approval_binned"), event(10, "tool_executed"))

    assert reading.records["outcome"].to_list() == ["unknown"]
    assert '"approval_binned"' in reading.account.warnings[0]


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ("requested granted:Ana granted:Ben executed", [("approved", "Ana", True), ("approved", "Ben", True)]),
        ("requested requested granted:Ana granted:ana", [("approved", "Ana", None)]),
        ("requested edited:Ana granted:Ana", [("edited", "Ana", None)]),
        ("requested denied:Ana executed", [("rejected", "Ana", True)]),
        ("requested denied:Ana granted:Ben executed", [("rejected", "Ana", False), ("approved", "Ben", True)]),
        ("requested denied:Ana requested denied:Ana", [("rejected", "Ana", None)] * 2),
        ("requested granted:Ana expired", [("approved", "Ana", None)]),
        ("requested granted:Ana resolved", [("approved", "Ana", None)]),
        ("requested expired granted:Ana", [("expired", None, None), ("approved", "Ana", None)]),
        ("requested executed", [("bypassed", None, True)]),
        ("granted:Ana requested", [("approved", "Ana", None)]),
        ("granted:Ana", [("approved", "Ana", None)]),
    ],
)
def test_what_a_run_of_events_means(steps, expected, log):
    parts = [step.partition(":") for step in steps.split()]
    events = [event(second, f"approval_{name}", approver=who) for second, (name, _, who) in enumerate(parts)]

    assert log(*events).records.select("outcome", "approver", "executed").rows() == expected


def test_equal_ids_on_different_threads_are_different_requests(log):
    asks = [event(0, "approval_requested", thread_id="x"), event(1, "approval_requested", thread_id="y")]
    answers = [event(5, "approval_denied", thread_id="y"), event(9, "approval_granted", thread_id="x")]
    assert waits(log(*asks, *answers).records) == [4, 9]


def test_a_user_named_on_every_event_is_not_the_approver(log):
    reading = log(event(0, "approval_requested", user="Uma"), event(9, "approval_granted", user="Uma"))

    assert reading.records.select("requester", "approver").row(0) == ("Uma", None)
    assert 'approver = "user"' in reading.account.warnings[0]


def test_a_request_and_its_answer_read_as_two_sources_merge(tmp_path):
    asked = read(write(tmp_path / "log.1", [event(0, "approval_requested", tool="refund")]))
    answered = read(write(tmp_path / "log", [event(9, "approval_granted")]))

    records, _ = merge_readings([asked, answered])

    assert (records.select("record_id", "gate", "outcome").rows(), waits(records)) == (
        [("5cb2fe83597fe7bb23f8c0b2", "refund", "approved")],
        [9],
    )


@pytest.mark.parametrize(
    "headings",
    [
        "approval_id,event_type,created_at,actor",
        "id,status,timestamp,user",
        "request_id,action,occurred_at,actor_email",
        "case:concept:name,concept:name,time:timestamp,org:resource",
    ],
)
def test_events_as_rows_of_a_table(headings, tmp_path):
    rows = [("1", "submitted", 0, "Uma"), ("2", "submitted", 5, "Uma"), ("1", "approved", 9, "Ana")]
    lines = [headings, *(f"{key},{name},{at(seconds)},{who}" for key, name, seconds, who in rows)]

    records = read(write(tmp_path / "audit.csv", lines)).records

    assert records.select("outcome", "requester", "approver").rows() == [
        ("pending", "Uma", None),
        ("approved", "Uma", "Ana"),
    ]
    assert waits(records) == [None, 9]


def test_a_type_beside_a_status_is_not_an_event(tmp_path):
    lines = ["id,type,status,created_at,decided_at", f"1,approval_request,approved,{at(0)},{at(9)}"]
    assert read(write(tmp_path / "log.csv", lines)).account.kind == "table"


@pytest.mark.parametrize("key", ["call_1", "9f3c-e1x"])
def test_an_id_survives_an_answer_that_names_no_thread(key, log):
    asked = event(0, "approval_requested", key, thread_id="x")
    assert log(asked).records["record_id"].equals(log(asked, event(9, "approval_granted", key)).records["record_id"])


def test_whoever_a_request_is_sent_to_is_not_its_approver(log):
    reading = log(event(0, "approval_requested", approver="finance"), event(9, "approval_granted", actor="Ana"))
    assert reading.records["approver"].to_list() == ["Ana"]


def test_a_key_that_requests_share_is_pointed_out(log):
    names = ["approval_requested"] * 2 + ["approval_granted"] * 2
    assert "more than once" in log(*(event(second, name) for second, name in enumerate(names))).account.warnings[0]


def test_decisions_in_one_thread_are_not_steps_of_one_request(tmp_path):
    rows = [("x", "approved"), ("x", "pending"), ("y", "approved"), ("y", "approved")]
    lines = [
        "thread_id,status,time",
        *(f"{thread},{status},{at(second)}" for second, (thread, status) in enumerate(rows)),
    ]

    assert read(write(tmp_path / "log.csv", lines)).records.height == 4


def test_a_bare_request_and_decision(log):
    records = log(event(0, "request"), event(9, "decision", approved=False)).records
    assert (records["outcome"].to_list(), waits(records)) == (["rejected"], [9])


@pytest.mark.parametrize("name", ["approval.auto_approved", "approval_granted_by_policy"])
def test_an_event_can_say_that_a_rule_decided(name, log):
    assert log(event(0, "approval_requested"), event(1, name)).records.select("outcome", "automatic").rows() == [
        ("approved", True)
    ]


def test_events_that_are_not_understood_are_named_in_a_fixed_order(log):
    names = [f"approval_step{letter}" for letter in "dcbaed"]

    (warning,) = log(*STORY, *(event(number, name) for number, name in enumerate(names))).account.warnings

    assert ", ".join(f'"approval_step{letter}"' for letter in "dabce") in warning


def test_whoever_acts_in_a_request_is_listed_as_its_requester_and_can_be_switched_off(log):
    events = (event(0, "approval_requested", actor="Uma"), event(9, "approval_granted", actor="Ana"))

    assert log(*events).account.columns["requester"] == "actor"
    assert log(*events, columns={"requester": ""}).records.select("requester", "approver").rows() == [(None, "Ana")]
