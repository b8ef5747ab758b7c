import random

import pytest
from polars.testing import assert_frame_equal

from oversight_health.connectors.merge import merge
from oversight_health.connectors.reading import Reading, SourceAccount
from tests.support.records import at, records_of

ASKED, DECIDED = at("2026-03-02T09:00:10"), at("2026-03-02T09:05:20")
PENDING = {"record_id": "a", "outcome": "pending", "requested_at": ASKED}
APPROVED = PENDING | {"outcome": "approved", "decided_at": DECIDED, "approver": "ana"}
PAUSE = {"thread_id": "t", "pause_id": "p", "position": 0}


def reading(*rows, kind="table"):
    return Reading(records_of(rows), SourceAccount(kind, kind, len(rows), len(rows)))


def merged(readings, *columns):
    return merge(readings)[0].select(columns).rows()


def test_copies_are_dropped_and_counted_against_their_source():
    records, (first, second) = merge([reading(APPROVED), reading(APPROVED, APPROVED | {"record_id": "b"})])
    assert records["record_id"].to_list() == ["a", "b"]
    assert (first.skipped, second.rows_read, second.records, second.skipped) == ({}, 2, 1, {"duplicate": 1})


@pytest.mark.parametrize("kinds", [("table", "table"), ("table", "history"), ("history", "table")])
def test_decided_beats_pending(kinds):
    readings = [reading(PENDING, kind=kinds[0]), reading(APPROVED, kind=kinds[1])]
    assert merged(readings, "outcome", "decided_at") == [("approved", DECIDED)]


def test_live_beats_history_and_the_history_fills_its_blanks():
    readings = [reading(APPROVED | {"comment": "fine"}, kind="history"), reading(APPROVED | {"outcome": "rejected"})]
    assert merged(readings, "outcome", "comment") == [("rejected", "fine")]


def test_a_copy_that_lost_its_seconds_does_not_coarsen_the_times():
    resaved = APPROVED | {"requested_at": ASKED.replace(second=0), "decided_at": DECIDED.replace(second=0)}
    readings = [reading(resaved | {"time_precision": "minute"}), reading(APPROVED, kind="history")]
    assert merged(readings, "requested_at", "decided_at", "time_precision") == [(ASKED, DECIDED, "second")]


def test_the_recorder_wins_for_who_what_and_when_and_the_checkpoints_for_what_ran():
    checkpoint = APPROVED | PAUSE | {"origin": "checkpoints", "executed": True, "shown": "{}", "shown_recorded": False}
    line = APPROVED | PAUSE | {"record_id": "0", "origin": "recorder", "approver": "ben", "shown": "Pay it?"}
    line |= {"decided_at": at("2026-03-02T09:05"), "executed": False}
    columns = ("record_id", "approver", "shown", "shown_recorded", "decided_at", "executed")
    assert merged([reading(checkpoint), reading(line)], *columns) == [
        ("a", "ben", "Pay it?", True, at("2026-03-02T09:05"), True)
    ]


@pytest.mark.parametrize(
    ("stored", "sent", "outcome"),
    [("unknown", "rejected", "rejected"), ("approved", "rejected", "approved"), ("rejected", "expired", "expired")],
)
def test_the_outcome_is_the_answer_that_the_graph_used(stored, sent, outcome):
    checkpoint = APPROVED | PAUSE | {"origin": "checkpoints", "outcome": stored}
    line = APPROVED | PAUSE | {"record_id": "0", "origin": "recorder", "outcome": sent}
    assert merged([reading(checkpoint), reading(line)], "outcome") == [(outcome,)]


@pytest.mark.parametrize("column", ["gate", "thread_id"])
def test_equal_ids_on_different_gates_or_threads_are_different_records(column):
    one, other = APPROVED | {column: "x"}, APPROVED | {column: "y"}
    records, _ = merge([reading(one), reading(other)])
    assert records["record_id"].n_unique() == 2
    again, _ = merge([Reading(records, SourceAccount("history", "history", 2, 2)), reading(one)])
    assert_frame_equal(again, records)


def test_mapping_the_gate_to_another_field_does_not_double_the_history():
    assert merged([reading(APPROVED | {"gate": "new"}), reading(APPROVED, kind="history")], "gate") == [("new",)]


@pytest.mark.parametrize("seed", range(5))
def test_row_order_makes_no_difference(seed):
    chance = random.Random(seed)
    rows = [
        chance.choice([PENDING, APPROVED, APPROVED | {"outcome": "rejected", "approver": "ben"}])
        | {"record_id": chance.choice("abcdef"), "gate": chance.choice(["refund", "refund", "email"])}
        for _ in range(25)
    ]
    assert_frame_equal(merge([reading(*rows)])[0], merge([reading(*chance.sample(rows, len(rows)))])[0])
