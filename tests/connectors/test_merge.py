import random

import pytest
from polars.testing import assert_frame_equal

from oversight_health.connectors.reading import Reading, SourceAccount
from tests.support.history import merge_readings
from tests.support.records import at, records_of

ASKED, DECIDED = at("2026-03-02T09:00:10"), at("2026-03-02T09:05:20")
PENDING = {"record_id": "a", "outcome": "pending", "requested_at": ASKED}
APPROVED = PENDING | {"outcome": "approved", "decided_at": DECIDED, "approver": "ana"}
PAUSE = {"thread_id": "t", "pause_id": "p", "position": 0}


def reading(*rows, kind="table"):
    return Reading(records_of(rows), SourceAccount(kind, kind, len(rows), len(rows)))


def merged(readings, *columns):
    return merge_readings(readings)[0].select(columns).rows()


def test_copies_are_dropped_and_counted_against_their_source():
    records, (first, second) = merge_readings([reading(APPROVED), reading(APPROVED, APPROVED | {"record_id": "b"})])
    assert records["record_id"].to_list() == ["a", "b"]
    assert (first.skipped, second.rows_read, second.records, second.skipped) == ({"duplicate": 1}, 2, 2, {})


@pytest.mark.parametrize("rows", [(PENDING, APPROVED), (APPROVED, PENDING)])
def test_decided_beats_pending(rows):
    assert merged(list(map(reading, rows)), "outcome", "decided_at") == [("approved", DECIDED)]


def test_the_later_copy_wins_and_the_earlier_fills_its_blanks():
    readings = [reading(APPROVED | {"comment": "fine"}), reading(APPROVED | {"outcome": "rejected"})]
    assert merged(readings, "outcome", "comment") == [("rejected", "fine")]


def test_a_copy_that_lost_its_seconds_does_not_coarsen_the_times():
    resaved = APPROVED | {"requested_at": ASKED.replace(second=0), "decided_at": DECIDED.replace(second=0)}
    readings = [reading(resaved | {"time_precision": "minute"}), reading(APPROVED)]
    assert merged(readings, "requested_at", "decided_at", "time_precision") == [(ASKED, DECIDED, "second")]


def test_the_recorder_wins_for_who_what_and_when_and_the_checkpoints_for_what_ran():
    checkpoint = APPROVED | PAUSE | {"origin": "checkpoints", "executed": True, "shown": "{}", "shown_recorded": False}
    line = APPROVED | PAUSE | {"record_id": "0", "origin": "recorder", "approver": "ben", "shown": "Pay it?"}
    line |= {"decided_at": at("2026-03-02T09:05"), "executed": False}
    columns = ("record_id", "approver", "shown", "shown_recorded", "decided_at", "executed")
    assert merged([reading(line, kind="recorder"), reading(checkpoint)], *columns) == [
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
    records, _ = merge_readings([reading(one, other)])
    assert records["record_id"].n_unique() == 2
    assert_frame_equal(merge_readings([reading(one, other), reading(one)])[0], records)


@pytest.mark.parametrize("seed", range(5))
def test_row_order_makes_no_difference(seed):
    chance = random.Random(seed)
    rows = [
        chance.choice([PENDING, APPROVED, APPROVED | {"outcome": "rejected", "approver": "ben"}])
        | {"record_id": chance.choice("abcdef"), "gate": chance.choice(["refund", "refund", "email"])}
        for _ in range(25)
    ]
    assert_frame_equal(
        merge_readings([reading(*rows)])[0], merge_readings([reading(*chance.sample(rows, len(rows)))])[0]
    )
