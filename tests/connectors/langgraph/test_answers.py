import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oversight_health.connectors.errors import SettingsError
from oversight_health.connectors.langgraph.ledger import Ledger, Pause
from oversight_health.connectors.source_settings import Source
from tests.support.graphs import REFUND, decisions


def reading_of(*pauses, **source):
    ledger = Ledger(Source(location="agent.sqlite", **source))
    for number, fields in enumerate(pauses):
        ledger.add(Pause("t", (number,), **{"payload": REFUND, "node": "gate", **fields}))
    return ledger.reading("checkpoints")


def record_of(answer, source=None, **pause):
    return reading_of({"answer": answer, **pause}, **source or {}).records.row(0, named=True)


ANSWERS = {
    "approved": [
        *(True, 1, "Yes", " APPROVE ", "ok!", '{"approved": true}', [{"type": "accept", "args": REFUND}]),
        *("Yes please", ["continue", None]),
        {"isApproved": "yes"},
        {"action": "continue", "data": None},
        {"approved": True, "rejected_ids": [], "comment": "No concerns"},
        {"action": "approve"},
        {"decision": {"type": "approve"}},
        {"type": "approve", "action": "issue_refund"},
        {"type": "human_decision", "approved": True},
        {"approved": True, "rejected": False, "edited": False, "edits": {}},
        {"approved": True, "updated_at": "2026-03-01", "modified_by": "ana"},
        {"approved": True, "edited_args": {"order": "A-1", "amount": 120}},
        {"approved": True, "amount": 120.0, "comment": "no"},
        *(["Approve"], [["Approve"]], {"decision": ["Approve"]}, {"approved": [True]}),
        decisions({"type": "edit", "edited_action": {"name": "issue_refund", "args": REFUND["args"]}}),
        [{"type": "edit", "args": {"action": "issue_refund", "args": {"order": "A-1", "amount": "120"}}}],
        {"action": "update", "data": {"amount": 120}},
        {"decision": "edit", "amount": 120},
    ],
    "rejected": [
        *(False, 0, "No.", "deny", [{"type": "ignore", "args": None}], decisions("reject")),
        *("Nope", "No, thanks."),
        {"approved": False, "comment": "yes"},
        {"approved": "false"},
        {"approved": False, "edited_args": {"amount": 5}},
        {"rejected": True},
        {"cancel": "yes"},
        {"status": "DECLINED"},
        {"approved": False, "action": "feedback"},
        {"review": {"approved": False}},
        {"choice": ["Reject"]},
        {"approved": False, "action": "edit", "args": {"amount": 120}},
    ],
    "edited": [
        {"type": "edit", "args": {"amount": 5}},
        {"approve": True, "editedOrder": {"amount": 5}},
        {"approved": True, "amount": 5},
        {"action": "approve", "args": {"order": "A-1", "amount": 5}},
        {"decision": {"approved": True, "changes": {"amount": 5}}},
        {"approved": False, "action": "edit"},
        {"edited_text": "Dear customer"},
        {"action": "update", "data": {"amount": 5}},
        ["update", {"amount": 5}],
        ["continue", {"amount": 5}],
        {"type": "edit", "edited_action": {"name": "issue_refund", "args": {"order": "A-1"}}},
        {"type": "edit", "edited_action": {"name": "issue_credit", "args": REFUND["args"]}},
        {"action": "edit", "amount": 120, "feedback": "Halve it"},
    ],
    "responded": [[{"type": "response", "args": "yes"}], decisions({"type": "respond", "message": "Ask Li"})],
    "expired": ["timeout", {"status": "timed_out"}],
    "unknown": [
        *("no, too expensive", "yes but halve it", "", "cancelled", "pending", 2, 0.5, None, [], {}, [True, False]),
        decisions("approve", "approve"),
        {"approved": None},
        {"approved": [0]},
        {"approved": "maybe"},
        {"rejected": False},
        {"approved": True, "rejected": True},
        {"approved": True, "decision": "hold"},
        {"approved": True, "denied": "by finance"},
        {"action": "escalate", "status": "ok"},
        {"flagged": True},
        {"flagged": "yes"},
        {"comment": "approved"},
        {"code": "G1", "level": 2},
        ["yes", "no"],
        ["approve", {"approved": False}],
        {"status": "ok", "data": {"decision": "reject"}},
        {"type": "confirm", "data": False},
        {"type": "confirm", "answer": "no way"},
        {"approved": True, "rejected_ids": ["call_2"]},
    ],
}


@pytest.mark.parametrize(("outcome", "answer"), [(key, answer) for key in ANSWERS for answer in ANSWERS[key]], ids=str)
def test_outcome(outcome, answer):
    assert record_of(answer)["outcome"] == outcome


@pytest.mark.parametrize(
    ("pause", "approver"),
    [
        ({"answer": {"approved": True, "approvedBy": " Ana "}}, "Ana"),
        ({"answer": {"approved": True, "reviewer": {"id": 7, "email": "ana@example.com"}}}, "ana@example.com"),
        ({"answer": {"approved": True, "approver": "", "metadata": {"reviewer_id": 7}}}, "7"),
        ({"answer": {**decisions("approve"), "approver": "ana"}}, "ana"),
        ({"answer": {"approved": True, "user": "ana"}}, "ana"),
        ({"answer": {"approved": True, "user": "bo"}, "payload": {"action": "close_account", "user": "bo"}}, None),
        ({"answer": {"approved": True, "approver": "ana"}, "answering_metadata": {"approver": "li"}}, "ana"),
        ({"answer": {"approved": False, "approved_by": "ana", "rejected_by": "bo"}}, "bo"),
        ({"answer": True, "update": {"approved_by": "ana"}}, "ana"),
        ({"answer": True, "answering_metadata": {"user_id": "sam"}, "asking_metadata": {"approver": "li"}}, None),
        ({"answer": True, "payload": {**REFUND, "approver": "li"}}, None),
    ],
)
def test_approver(pause, approver):
    assert record_of(**pause)["approver"] == approver


@pytest.mark.parametrize(
    ("mark", "automatic"), [({"auto": True}, True), ({"timed_out": True}, True), ({"auto": False, "timeout": 1}, False)]
)
def test_an_answer_can_say_that_no_person_gave_it(mark, automatic):
    assert record_of({"approved": True, **mark})["automatic"] is automatic


@pytest.mark.parametrize("answer", ["No it costs too much", "yes go for it", "Don't send it"])
def test_text_that_opens_with_a_yes_or_a_no_is_never_a_reply(answer):
    record = record_of(answer, payload="Approve?")
    assert (record["outcome"], record["channel"]) == ("unknown", "approval")


def test_a_list_of_one_choice_answers_every_action_in_a_batch():
    records = reading_of({"payload": [REFUND, REFUND], "answer": ["Approve"]}).records
    assert records["outcome"].to_list() == ["approved", "approved"]


def test_too_few_of_the_middlewares_decisions_approve_nothing():
    records = reading_of({"payload": [REFUND, REFUND], "answer": {"decisions": [{"type": "approve"}]}}).records
    assert records["outcome"].to_list() == ["unknown", "unknown"]


def test_columns_name_the_users_own_fields():
    columns = {
        "approver": "sig.who.login",
        "requester": "metadata.owner",
        "gate": "kind",
        "outcome": "sig.said",
        "comment": "sig.why",
        "policy_reason": "rule",
    }
    answer = {"status": "ok", "sig": {"who": {"login": "ana"}, "said": "no", "why": "Too much"}}
    record = record_of(
        answer, {"columns": columns}, payload={"kind": "payout", "rule": "Over 100"}, asking_metadata={"owner": "sam"}
    )
    assert [record[column] for column in columns] == ["ana", "sam", "payout", "rejected", "Too much", "Over 100"]


def test_a_column_that_names_nothing_is_reported():
    assert 'gives a gate in "knid"' in reading_of({"answer": True}, columns={"gate": "knid"}).account.warnings[0]
    with pytest.raises(SettingsError, match="cannot set decided_at"):
        reading_of(columns={"decided_at": "when"})


def test_the_threads_owner_is_not_its_approver():
    pause = {"answer": True, "asking_metadata": {"user_id": "sam"}, "answering_metadata": {"user_id": "sam"}}
    reading = reading_of(pause, columns={"approver": "user_id"})
    assert reading.records["approver"].to_list() == [None]
    assert "may only name the thread's owner" in reading.account.warnings[0]


def test_free_text_is_a_reply_only_at_a_gate_that_never_approves():
    reading = reading_of(
        {"payload": "Which cost centre?", "node": "ask", "answer": "Facilities"},
        {"payload": "Which cost centre?", "node": "ask", "outcome": "pending"},
        {"payload": "Approve?", "node": "sign", "answer": "far too expensive"},
        {"payload": "Approve?", "node": "sign", "answer": "yes"},
        {"payload": "Approve?", "node": "only_refused", "answer": "no, too expensive"},
        {"answer": "ask finance"},
    )
    assert reading.records["gate", "channel", "outcome"].rows() == [
        ("ask", "help", "responded"),
        ("ask", "help", "pending"),
        ("sign", "approval", "unknown"),
        ("sign", "approval", "approved"),
        ("only_refused", "approval", "unknown"),
        ("issue_refund", "approval", "unknown"),
    ]
    assert list(reading.account.unknown_answers) == ["ask finance", "far too expensive", "no, too expensive"]


def test_an_unknown_answer_is_listed_without_its_people_or_secrets():
    answer = {"code": "G1", "approver": "ana", "api_key": "sk-1", "answered_at": "today", "note": "Fine"}
    assert reading_of({"answer": answer}).account.unknown_answers == {"G1": 1}


@pytest.mark.parametrize("answer", ANSWERS["unknown"], ids=str)
def test_the_listed_text_maps_an_unknown_answer(answer):
    (text,) = reading_of({"answer": answer}).account.unknown_answers
    assert record_of(answer, {"outcomes": {"rejected": [text]}})["outcome"] == "rejected"
    assert record_of(True, {"outcomes": {"rejected": [text]}})["outcome"] == "approved"


def test_own_words_win_over_everyday_ones():
    source = {"outcomes": {"rejected": ["continue", "hold"], "approved": ["ship it"]}}
    answers = ["Continue", {"type": "continue"}, {"step": "hold", "level": 2}, {"decision": "Ship-it", "level": 2}]
    assert [record_of(answer, source)["outcome"] for answer in answers] == [*["rejected"] * 3, "approved"]
    assert record_of({"status": "ok", "step": "hold"}, source)["outcome"] == "rejected"
    assert record_of({"approved": False, "step": "ship it"}, source)["outcome"] == "rejected"


@pytest.mark.parametrize(
    ("payload", "gate", "parameters"),
    [
        ("Approve?", "gate", None),
        ({"question": "Approve?"}, "gate", None),
        ({"name": "Ana", "amount": 5}, "gate", {"name": "Ana", "amount": 5}),
        ({"action": "Shall we pay Acme today?"}, "gate", {"action": "Shall we pay Acme today?"}),
        ({"action": "pay", "amount": 5}, "pay", {"amount": 5}),
        ({"toolName": "pay", "toolArgs": {"amount": 5}}, "pay", {"amount": 5}),
        ({"question": "OK?", "tool_call": {"name": "pay", "args": {"amount": 5}, "id": "1"}}, "pay", {"amount": 5}),
        (
            {"tool_calls": [{"id": "1", "function": {"name": "pay", "arguments": '{"amount": 5}'}}]},
            "pay",
            {"amount": 5},
        ),
        ([{"action_request": {"action": "pay", "args": {"amount": 5}}}], "pay", {"amount": 5}),
    ],
    ids=str,
)
def test_payload(payload, gate, parameters):
    record = record_of(True, payload=payload)
    assert (record["gate"], record["parameters"] and orjson.loads(record["parameters"])) == (gate, parameters)


def test_an_answer_decides_a_list_of_calls_together_in_order_or_by_id():
    payload = {"tool_calls": [{"name": name, "args": {}, "id": name} for name in "ab"]}
    answers = [False, [True, False], {"b": "yes", "a": "no"}]
    records = reading_of(*({"payload": payload, "answer": answer} for answer in answers)).records
    assert records["outcome"].to_list() == ["rejected", "rejected", "approved", "rejected", "rejected", "approved"]
    assert records["batch_id"].n_unique() == 3


def test_json_text_nested_too_deeply_stays_text():
    deep = "[" * 1_000 + "]" * 1_000
    assert record_of(deep, payload={"action": "pay", "args": deep})["outcome"] == "unknown"


FIELDS = (
    "action args name type id decision decisions approved rejected edits approver user comment messages tool_calls "
    "action_requests review_configs action_name allowed_decisions description config function code"
)
KEYS = st.sampled_from(FIELDS.split())
LEAVES = (
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**64 - 1)
    | st.floats()
    | st.binary(max_size=3)
    | st.text(max_size=5)
    | st.sampled_from(["yes", "no", "edit", "ignore", "tool_approval", "[1]", '{"type": "x"}', "..."])
)
DATA = st.recursive(
    LEAVES,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS | st.sampled_from([1, (1,)]), inner, max_size=4),
)


@given(DATA, DATA, DATA)
def test_any_data_gives_records_and_every_unknown_answer_can_be_mapped(payload, answer, other):
    pause = {
        "payload": payload,
        "answer": answer,
        "asking_metadata": {"requester": other},
        "update": {"messages": other},
    }
    reading = reading_of(pause)
    assert reading.records.height == reading.account.records >= 1
    mapped = reading_of(pause, outcomes={"rejected": list(reading.account.unknown_answers)})
    assert "unknown" not in mapped.records["outcome"].to_list()


@given(st.dictionaries(KEYS.filter(lambda key: key != "decisions"), DATA), st.sampled_from(["approved", "accept"]))
def test_an_answer_that_says_no_is_never_approved(rest, key):
    assert record_of({**rest, key: False})["outcome"] != "approved"
