from pathlib import Path

import polars as pl
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from sqlalchemy import func, select

from oversight_health.connectors.history.schema import ENTRIES, RECORDS
from oversight_health.connectors.history.store import reading_history
from oversight_health.connectors.reconciling.deliveries import Delivery
from oversight_health.connectors.reconciling.merge import merge
from oversight_health.connectors.source_settings import Source
from oversight_health.evidence.corrections import list_changes
from tests.support.history import kept, reading_of, sync, sync_readings
from tests.support.records import at

PENDING = {"outcome": "pending", "approver": None, "decided_at": None}
PAUSE = {"thread_id": "t", "pause_id": "p", "origin": "checkpoints"}
LATER = {"decided_at": at("2026-03-02T10:01")}


@pytest.fixture
def file(tmp_path):
    return str(tmp_path / "history.sqlite")


def rows_in(history, table):
    with reading_history(history) as connection:
        return connection.scalar(select(func.count()).select_from(table))


def current(history, *columns):
    return kept(history).records.select(columns).sort(columns).rows()


def counts(entry):
    return entry.model_dump(include={"new", "known", "decided", "changed", "gone"}, exclude_defaults=True)


def sync_together(history, *readings):
    synced = sync_readings(history, *((Source(location=reading.account.name), reading) for reading in readings))
    return [counts(entry) for _, entry in synced.imports], synced.held


def changes(history, anonymous=False):
    return [change.sentence for change in list_changes(kept(history).known, {}, anonymous)]


def test_syncing_twice_adds_nothing(history):
    assert counts(sync(history, [{}, PENDING])) == {"new": 2}
    assert counts(sync(history, [{}, PENDING])) == {"known": 2}
    assert (rows_in(history, RECORDS), rows_in(history, ENTRIES)) == (2, 1)


def test_a_pending_request_becomes_one_decided_record(history):
    sync(history, [PENDING])
    assert counts(sync(history, [{}])) == {"decided": 1}
    assert current(history, "outcome", "approver") == [("approved", "Ana")]


def test_a_pending_request_that_leaves_its_source_is_gone_until_its_answer_comes(file):
    other = {"record_id": "other", "requested_at": at("2026-03-05T09:00"), "decided_at": at("2026-03-05T09:30")}
    sync(file, [PENDING])
    sync(file, [other], name="another source")
    assert current(file, "outcome") == [("approved",), ("pending",)]
    assert counts(sync(file, [])) == {"gone": 1}
    assert current(file, "outcome") == [("approved",), ("abandoned",)]
    assert "1 request is gone from the source" in kept(file).account.warnings[0]
    assert counts(sync(file, [{}])) == {"decided": 1}
    assert (current(file, "outcome"), kept(file).account.warnings) == ([("approved",)] * 2, ())


def test_a_record_deleted_from_its_source_stays(file):
    sync(file, [{"record_id": "a"}, {"record_id": "b"}])
    sync(file, [{"record_id": "c"}])
    sync(file, [])
    assert current(file, "record_id") == [("a",), ("b",), ("c",)]


@pytest.mark.parametrize(
    "less",
    [PENDING, {"outcome": "abandoned", "decided_at": None}, {"outcome": "unknown", "gate": "node"}, {"approver": None}],
)
def test_a_live_copy_that_knows_less_erases_nothing(file, less):
    sync(file, [PAUSE | {"shown": "Refund 40", "executed": True}])
    before = kept(file).records
    assert counts(sync(file, [PAUSE | less])) == {"known": 1}
    assert kept(file).records.equals(before)


def test_the_recorders_part_outlives_its_log(file):
    checkpoints = reading_of([PAUSE | LATER | {"record_id": "c", "approver": None, "executed": True}], "database")
    recorder = reading_of([PAUSE | {"record_id": "r", "origin": "recorder", "shown": "Refund 40"}], "recorder")
    sync_together(file, checkpoints)
    assert sync_together(file, checkpoints, recorder) == ([{"known": 1}] * 2, 1)
    assert sync_together(file, checkpoints) == sync_together(file, recorder) == ([{"known": 1}], 1)
    assert current(file, "record_id", "approver", "decided_at", "shown", "executed") == [
        ("c", "Ana", at("2026-03-02T09:01"), "Refund 40", True)
    ]


@pytest.mark.parametrize(
    ("before", "after", "mapping"),
    [
        ({"approver": None}, {}, {}),
        ({"outcome": "unknown"}, {}, {}),
        ({}, {"approver": "ANA"}, {}),
        ({}, {"comment": "Fine"}, {}),
        ({}, {"requested_at": at("2026-03-02T09:00", -0.001)}, {}),
        ({}, {"outcome": "edited"}, {"outcomes": {"edited": ["ok"]}}),
        ({}, {"approver": "Ben"}, {"columns": {"approver": "by"}}),
        ({}, {"approver": None}, {"columns": {"approver": "by"}}),
        ({}, {"gate": "payout"}, {"columns": {"gate": "tool"}}),
        ({}, LATER, {"columns": {"decided_at": "closed"}}),
        ({}, LATER, {"timezone": "Europe/Berlin"}),
        ({}, LATER, {"date_order": "day-first"}),
        ({}, LATER, {"duration_unit": "minutes"}),
        ({}, LATER, {"usual_date_order": "day-first"}),
    ],
)
def test_a_filled_blank_or_a_new_mapping_is_a_quiet_update(file, before, after, mapping):
    sync(file, [before])
    assert counts(sync(file, [after], **mapping)) == {"known": 1}
    assert kept(file).records.equals(reading_of([after]).records)
    assert (kept(file).account.warnings, changes(file)) == ((), [])


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"outcome": "rejected"}, "outcome was approved, now rejected"),
        ({"requester": "Cy"}, "requester was Ana, now Cy"),
        ({"executed": False}, "executed was True, now False"),
        ({"gate": "payout"}, "gate was refund, now payout"),
        ({"parameters": "[900]"}, "the arguments differ"),
        ({"approver": "Ben"}, "approver was Ana, now Ben"),
        (LATER, "decided_at was 2026-03-02 09:01:00 UTC, now 2026-03-02 10:01:00 UTC"),
    ],
)
def test_a_decision_changed_at_its_source_keeps_both_versions(history, change, said):
    before = {"requester": "Ana", "executed": True, "parameters": "[90]"}
    sync(history, [before])
    assert counts(sync(history, [before | change])) == {"changed": 1}
    assert counts(sync(history, [before | change])) == {"known": 1}
    assert rows_in(history, RECORDS) == 2
    assert kept(history).records.equals(reading_of([before | change]).records)
    assert "1 decision was changed at the source" in kept(history).account.warnings[0]
    assert changes(history) == [f"log, {change.get('gate', 'refund')}, record r000000: {said}."]
    assert not any(word in changes(history, anonymous=True)[0] for word in ("Ana", "Ben", "Cy", "r000000"))


def test_a_new_mapping_excuses_only_what_it_can_explain_and_only_once(file):
    sync(file, [{}, {}])
    assert sync(file, [LATER | {"outcome": "rejected"}, {}], timezone="Europe/Berlin").changed == 1
    assert "decided_at" not in changes(file)[0]
    assert sync(file, [LATER | {"outcome": "rejected"}, LATER], timezone="Europe/Berlin").changed == 1


def test_a_renamed_file_is_neither_new_nor_an_excuse(file):
    sync(file, [{}, {}], name="march.csv")
    assert counts(sync(file, [{}, {"approver": "Ben"}], name="spring.csv")) == {"known": 1, "changed": 1}


def test_namesakes_on_other_gates_are_other_records(file):
    refund, payout = {"record_id": "7"}, {"record_id": "7", "gate": "payout"} | LATER
    sync(file, [refund | PENDING], name="refunds")
    assert counts(sync(file, [payout], name="payouts")) == {"new": 1}
    assert counts(sync(file, [refund], name="refunds")) == {"decided": 1}
    assert counts(sync(file, [refund, payout], name="both")) == {"known": 2}
    assert kept(file).records["gate"].to_list() == ["refund", "payout"]


def test_text_can_be_kept_out(file):
    rows = [
        {"shown": "Refund Mrs Smith", "parameters": '{"to": "Smith"}', "comment": "Smith", "policy_reason": "Smith"}
    ]
    sync(file, [rows[0] | PENDING], keeps_text=False)
    assert sync(file, rows, keeps_text=False).decided == 1
    assert not sync(file, rows, keeps_text=False).adds_something
    assert b"Smith" not in Path(file).read_bytes()
    assert current(file, "shown_words", "parameters_digest") == [(3, reading_of(rows).records["parameters_digest"][0])]
    live = Delivery(Source(location="log", timezone="UTC"), reading_of(rows))
    assert merge([live], kept(file).known, keeps_text=False).records.equals(live.reading.records)


ROWS = st.lists(
    st.fixed_dictionaries(
        {
            "record_id": st.sampled_from("abc"),
            "gate": st.sampled_from(["refund", "payout"]),
            "outcome": st.sampled_from(["pending", "unknown", "approved", "rejected"]),
            "approver": st.sampled_from([None, "Ana"]),
        }
    ).map(lambda row: row | (LATER if row["gate"] == "payout" else {})),
    max_size=5,
)


@settings(max_examples=20, phases=[Phase.generate])
@given(st.lists(ROWS, min_size=1, max_size=3))
def test_the_history_holds_one_record_for_each_ever_seen(tmp_path_factory, exports):
    history = str(tmp_path_factory.mktemp("exports") / "history.sqlite")
    for rows in exports:
        sync(history, rows)
        assert not sync(history, rows).adds_something
    seen = {(row["record_id"], row["gate"]) for rows in exports for row in rows}
    assert sorted(kept(history).records.select(pl.col("record_id").str.head(1), "gate").rows()) == sorted(seen)


def test_a_run_that_only_a_later_checkpoint_shows_is_no_edit(file):
    refused = {"record_id": "1", "origin": "checkpoints", "outcome": "rejected"}
    sync(file, [refused | {"executed": False}])

    assert sync(file, [refused | {"executed": True}]).changed == 0
    assert kept(file).records["executed"].to_list() == [True]
