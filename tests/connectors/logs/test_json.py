import json

import pytest

from oversight_health.connectors.errors import SourceError
from tests.support.logs import read, utc, waits, write

T0, T1 = "2026-03-02T09:00:01Z", "2026-03-02T09:01:31Z"
ITEMS = [
    {"id": "a", "tool": "refund", "decision": "approve", "reviewer": {"email": "ana@example.com"}, "decided_at": T0},
    {"id": "b", "tool": "refund", "decision": "reject", "reviewer": {"email": "ben@example.com"}, "decided_at": T1},
]
LINES = [json.dumps(item) for item in ITEMS]

SHAPES = {
    "lines": ITEMS,
    "array": json.dumps(ITEMS),
    "indented array": json.dumps(ITEMS, indent=2),
    "wrapped": json.dumps({"status": "ok", "exported_at": T1, "errors": [], "data": {"items": ITEMS}}, indent=2),
    "wrapped on one line": json.dumps({"users": [{"id": 1, "name": "Ana"}], "approvals": ITEMS}),
    "pages": [{"next": 2, "results": ITEMS[:1]}, {"next": None, "results": ITEMS[1:]}],
    "indented one after another": "\n".join(json.dumps(item, indent=2) for item in ITEMS),
    "banner and blank lines": ["Starting", "", LINES[0], "  ", LINES[1]],
    "prefixed": [f"2026-03-02 09:00:00,123 INFO audit: {line}" for line in LINES],
    "commas and NaN": [LINES[0] + ",", LINES[1][:-1] + ', "score": NaN, "text": "\\ud83d"}'],
    "other lines between": [{"msg": "started", "level": "info"}, *ITEMS, {"decided_at": None, "status": 200}],
    "envelope": [{"level": "info", "payload": item} for item in ITEMS],
    "with votes": [item | {"votes": [{"by": "ana", "vote": "approve", "at": T0}]} for item in ITEMS],
}


@pytest.mark.parametrize("content", SHAPES.values(), ids=SHAPES)
def test_shapes_of_json(content, tmp_path):
    reading = read(write(tmp_path / "log", content))

    assert reading.records.select("request_id", "gate", "outcome", "approver", "decided_at").rows() == [
        ("a", "refund", "approved", "ana@example.com", utc(T0)),
        ("b", "refund", "rejected", "ben@example.com", utc(T1)),
    ]
    assert reading.account.rows_lost == 0


def test_a_field_that_first_appears_late_is_read(tmp_path):
    items = [{"decision": "approve", "time": 1772442001 + number} for number in range(20_500)]
    items[-1] |= {"approver": "Ana", "time": "2026-04-01T00:00:01Z"}

    records = read(write(tmp_path / "log.jsonl", items)).records

    assert (records.height, records["approver"][-1]) == (20_500, "Ana")


def test_a_cut_off_line_is_counted_and_a_cut_off_array_is_refused(tmp_path):
    account = read(write(tmp_path / "log.jsonl", f"{LINES[0]}\n\n{LINES[1][:30]}é".encode()[:-1])).account

    assert [(row.reason, row.place) for row in account.first_skipped] == [("cut off or not JSON", "log.jsonl line 3")]
    with pytest.raises(SourceError, match="cut off or is not valid JSON"):
        read(write(tmp_path / "log.json", json.dumps(ITEMS)[:-20]))


def test_an_actions_arguments_are_not_taken_for_its_approval(tmp_path):
    item = {"decision": "approve", "time": T1, "args": {"approver": "Eve", "created_at": T0}}

    records = read(write(tmp_path / "log.jsonl", [item])).records

    assert records.select("approver", "requested_at").row(0) == (None, None)
    assert read(tmp_path / "log.jsonl", columns={"approver": "args.approver"}).records["approver"][0] == "Eve"


def test_other_events_with_a_status_are_not_requests(tmp_path):
    items = [
        {"event": "tool_decision", "ts": T0, "tool": "refund", "status": "approved"},
        {"event": "tool_result", "ts": T1, "tool": "refund", "status": 200},
    ]
    assert read(write(tmp_path / "log.jsonl", items)).records["outcome"].to_list() == ["approved"]


@pytest.mark.parametrize(
    ("item", "approver", "wait"),
    [
        (
            {
                "request_id": "r",
                "agent_id": "bot",
                "action": "refund",
                "reason": "Large",
                "created_at": T0,
                "resolved_at": T1,
                "resolved_by": "ana",
                "votes": [],
                "decision": "DENY",
            },
            "ana",
            90,
        ),
        (
            {
                "run_id": "x",
                "call_id": "r",
                "spec": {"fn": "refund", "kwargs": {"n": 1}, "channel": {"slack": {}}},
                "status": {"requested_at": T0, "responded_at": T1, "approved": False, "comment": None},
            },
            None,
            90,
        ),
        (
            {
                "event": "review.completed",
                "reviewId": "r",
                "formId": "refund",
                "reviewResult": {"response": "rejected", "respondingUser": "ana", "respondedAt": T1, "data": {}},
            },
            "ana",
            None,
        ),
        (
            {
                "type": "function_approval_response",
                "id": "r",
                "approved": False,
                "function_call": {"name": "refund"},
                "timestamp": T1,
            },
            None,
            None,
        ),
        (
            {
                "_id": {"$oid": "r"},
                "tool": "refund",
                "status": "denied",
                "createdAt": {"$date": T0},
                "decidedAt": {"$date": T1},
            },
            None,
            90,
        ),
    ],
    ids=["Agent Governance Toolkit", "HumanLayer", "gotoHuman", "Microsoft Agent Framework", "MongoDB"],
)
def test_other_tools_field_names(item, approver, wait, tmp_path):
    records = read(write(tmp_path / "log.jsonl", [item])).records

    assert records.select("request_id", "gate", "outcome", "approver").rows() == [("r", "refund", "rejected", approver)]
    assert waits(records) == [wait]
