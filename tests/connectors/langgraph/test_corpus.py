"""Databases written by every supported LangGraph release."""

import sqlite3
from contextlib import closing

import polars as pl
import pytest

from oversight_health.connectors.langgraph import survey, thread_pages
from tests.support.graphs import read

WRITERS = ["py-0.2", "py-0.4", "py-0.6", "py-1.0", "py-1.3", "py-1.3-opaque", "js-1.7", "pg-1.3"]
SETTINGS = {"static_gates": ["tools", "commit"], "outcomes": {"approved": ["G1"], "rejected": ["R4"]}}


def facts(records, threads):
    chosen = records.filter(pl.col("thread_id").is_in(threads.to_list()))
    return sorted(chosen.select("thread_id", "gate", pl.col("outcome").cast(str), "approver").fill_null("").rows())


def truths(file, recoverable):
    """The threads whose every row is this recoverable."""
    truth = pl.read_csv(file, try_parse_dates=True).rename({"action": "gate"})
    return truth.filter((pl.col("recoverable") == recoverable).all().over("thread_id"))


@pytest.mark.parametrize("writer", WRITERS)
def test_every_request_is_found_without_settings(unpacked, writer):
    location, file = unpacked(writer)
    records, truth = read(location).records, truths(file, "yes")
    assert facts(records, truth["thread_id"]) == facts(truth, truth["thread_id"])
    assert set(records["thread_id"]) <= set(pl.read_csv(file)["thread_id"])
    assert records["record_id"].is_unique().all()

    timed = truth.filter(~pl.col("scenario").str.ends_with("_loosetime"))
    pairs = timed.join(records.with_columns(pl.col("outcome").cast(str)), on=["thread_id", "gate", "outcome"])
    assert pairs.height == timed.height
    for time in ("requested_at", "decided_at"):
        assert pairs[time].is_null().equals(pairs[f"{time}_right"].is_null())
        assert (pairs[time] - pairs[f"{time}_right"]).abs().max().total_seconds() < 1


@pytest.mark.parametrize("writer", WRITERS)
def test_settings_recover_the_rest(unpacked, writer, monkeypatch):
    monkeypatch.setenv("LANGGRAPH_AES_KEY", "0123456789abcdef")
    location, file = unpacked(writer)
    truth = pl.concat([truths(file, "with_config"), truths(file, "yes").filter(scenario="requester_on_both_runs")])
    in_update = pl.col("scenario") == "approver_in_command_update"
    for key, wanted in (("signed_by", truth.filter(in_update)), ("user_id", truth.filter(~in_update))):
        records = read(location, columns={"approver": key}, **SETTINGS).records
        assert facts(records, wanted["thread_id"]) == facts(wanted, wanted["thread_id"])


@pytest.mark.parametrize("writer", ["py-0.2", "py-0.4", "py-0.6", "py-1.3", "pg-1.3"])
def test_the_account_says_what_settings_would_add(unpacked, writer):
    account = read(unpacked(writer)[0]).account
    assert account.unknown_answers == {"G1": 1, "R4": 1}
    assert account.suspected_static_gates == ("commit", "tools")
    assert account.rows_read == account.records
    assert account.snapshot_at.strftime("%Y-%m") == "2026-03"


@pytest.mark.parametrize("writer", ["py-0.2", "py-1.3", "js-1.7", "pg-1.3"])
@pytest.mark.parametrize(
    ("module", "bound", "size"),
    [
        (thread_pages, "_PAGE_THREADS", 2),
        (thread_pages, "_PAGE_ROWS", 1),
        (thread_pages, "_PAGE_BYTES", 0),
        (survey, "_BATCH_CHECKPOINTS", 1),
    ],
)
def test_the_size_of_a_page_makes_no_difference(unpacked, writer, module, bound, size, monkeypatch):
    location, _ = unpacked(writer)
    whole = read(location, **SETTINGS)
    monkeypatch.setattr(module, bound, size)
    paged = read(location, **SETTINGS)
    assert paged.records.sort("record_id").equals(whole.records.sort("record_id"))
    assert paged.account == whole.account


@pytest.mark.parametrize("encoding", ["UTF-8", "UTF-16le"])
def test_a_copy_made_by_another_program_gives_the_same_records(unpacked, encoding, tmp_path):
    """It has no indexes, no column types, and NULL for empty text."""
    location, _ = unpacked("py-1.3")
    copy = tmp_path / "copy" / location.name
    copy.parent.mkdir()
    with closing(sqlite3.connect(location)) as original, closing(sqlite3.connect(copy)) as database:
        database.execute(f"PRAGMA encoding = '{encoding}'")
        for table in ("checkpoints", "writes"):
            rows = original.execute(f"SELECT rowid, * FROM {table}")
            columns = [column[0] for column in rows.description]
            database.execute(f"CREATE TABLE {table} ({', '.join(columns[1:])})")
            marks = ", ".join("?" * len(columns))
            database.executemany(f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({marks})", rows)
            database.execute(f"UPDATE {table} SET checkpoint_ns = NULL WHERE checkpoint_ns = ''")
        database.commit()
    assert read(copy).records.sort("record_id").equals(read(location).records.sort("record_id"))


def test_a_lost_answer_is_unknown_and_a_lost_approver_is_nobody(unpacked):
    records = read(unpacked("py-1.3")[0]).records
    assert facts(records, pl.Series(["req-7663", "req-7666"])) == [
        ("req-7663", "finance_review", "approved", "omar@example.com"),
        ("req-7663", "legal_review", "approved", ""),
        ("req-7666", "issue_purchase_order", "unknown", ""),
    ]


def test_record_ids_never_change(unpacked):
    records = read(unpacked("py-1.3")[0], static_gates=["commit"]).records
    chosen = records.filter(pl.col("thread_id").is_in(["req-7625", "req-7653", "req-7660", "req-7680", "req-7682"]))
    assert chosen.sort("thread_id", "decided_at", "position")["record_id"].to_list() == [
        "677800455f4e019a6ac2a164",
        "bda9359de03c9e292978c3a3",
        "126904e07c7da0fd86906501",
        "ec848c16ac29a09152c20e0f",
        "30d106763f09ebf903e68850",
        "097aeb37cc3d5dae49968e34",
        "4ccd29cae4b323bac18aeb17",
    ]


@pytest.mark.parametrize(
    ("key", "warning"),
    [
        (None, "Put the key in the environment variable"),
        ("fedcba9876543210", "Check the key"),
        ("short", "Check the key"),
    ],
)
def test_encrypted_rows_without_their_key_still_count(unpacked, monkeypatch, key, warning):
    location, _ = unpacked("py-1.3-opaque")
    monkeypatch.setenv("LANGGRAPH_AES_KEY", "0123456789abcdef")
    opened = read(location).records
    monkeypatch.setenv("LANGGRAPH_AES_KEY", key or "")
    reading = read(location)
    assert facts(reading.records, pl.Series(["req-2413", "req-2415"])) == [
        ("req-2413", "po_gate", "unknown", "dana@example.com"),
        ("req-2415", "po_gate", "pending", ""),
    ]
    assert reading.records["record_id", "pause_id"].equals(opened["record_id", "pause_id"])
    assert warning in " ".join(reading.account.warnings)


def test_control_failures_and_only_those_show_in_the_records(unpacked):
    location, file = unpacked("controls")
    records, truth = read(location).records.sort("requested_at"), pl.read_csv(file)
    outcome = pl.col("outcome")
    refused_before = (outcome == "rejected").cum_sum().over("thread_id", "gate", "parameters_digest") > 0
    signs = {
        "refusal_overridden": (outcome == "rejected") & pl.col("executed"),
        "gate_bypassed": outcome == "bypassed",
        "asked_until_approved": (outcome == "approved") & refused_before,
        "respond_as_denial": (outcome == "responded") & pl.col("gate").is_in(["issue_refund", "delete_records"]),
    }
    for kind, sign in signs.items():
        assert set(records.filter(sign)["thread_id"]) == set(truth.filter(kind=kind)["thread_id"]), kind
    assert records.filter(outcome="unknown").is_empty()
