"""Copies and signatures that only show when several files are read together."""

import pytest

from oversight_health.connectors.merge import merge
from oversight_health.connectors.settings import ReadSettings, Source
from oversight_health.connectors.sources import read_source
from oversight_health.evidence.sync import sync_records
from tests.support.history import kept
from tests.support.logs import read, write

NO_ID = "tool,status,approver,requested_at,decided_at"
ASKED = "2026-03-02 09:00:01"
PENDING = f"refund,pending,,{ASKED},"
BY_ANA = f"refund,approved,Ana,{ASKED},2026-03-02 09:05:01"
BY_BEN = f"refund,approved,Ben,{ASKED},2026-03-02 09:09:01"


def with_id(*rows):
    return [f"request_id,{NO_ID}", *(f"r7,{row}" for row in rows)]


@pytest.fixture
def sources(tmp_path):
    def each_file(*files):
        paths = [write(tmp_path / "logs" / f"{number}.csv", lines) for number, lines in enumerate(files)]
        return [(source := Source(location=str(path)), read_source(source, ReadSettings())) for path in paths]

    return each_file


@pytest.mark.parametrize(
    ("files", "approvers"),
    [
        ([with_id(BY_ANA), with_id(BY_BEN)], ["Ana", "Ben"]),
        ([with_id(BY_BEN), with_id(BY_ANA, BY_BEN)], ["Ana", "Ben"]),
        ([[NO_ID, PENDING], [NO_ID, BY_ANA]], ["Ana"]),
        ([[NO_ID, BY_ANA], [f"{NO_ID},exported", f"{BY_ANA},Monday"]], ["Ana"]),
        (
            [["status,approver,time", f"approved,Ana,{ASKED}"], ["Status;Approver;Time", f"Approve;Ana;{ASKED}"]],
            ["Ana"],
        ),
        ([[NO_ID, BY_ANA], [NO_ID, BY_BEN]], ["Ana", "Ben"]),
        ([[NO_ID, PENDING], [NO_ID, BY_ANA.replace("refund", "payout")]], [None, "Ana"]),
        ([[NO_ID, PENDING.replace(",,", ",Ben,")], [NO_ID, BY_ANA]], ["Ben", "Ana"]),
        ([[NO_ID, PENDING, BY_ANA], [NO_ID, BY_ANA]], [None, "Ana"]),
    ],
)
def test_files_give_the_same_records_apart_as_in_one_folder(files, approvers, sources, tmp_path):
    apart, _ = merge([reading for _, reading in sources(*files)])

    assert apart["approver"].to_list() == approvers
    assert apart.drop("source").equals(read(tmp_path / "logs").records.drop("source"))


def test_a_source_s_own_ids_are_never_matched(sources):
    found = sources(*([f"record_id,{NO_ID}", f"{letter * 24},{BY_ANA}"] for letter in "ab"))

    assert merge([reading for _, reading in found])[0]["record_id"].to_list() == ["a" * 24, "b" * 24]


def test_a_row_edited_since_the_last_sync_counts_once(sources, tmp_path):
    history = str(tmp_path / "history.sqlite")
    sync_records(history, sources([NO_ID, BY_ANA]))
    ((_, edited),) = sources([NO_ID, BY_ANA.replace("approved", "rejected")])

    assert merge([edited, kept(history)])[0]["outcome"].to_list() == ["rejected"]


def test_one_signature_under_two_names_is_one_record(sources):
    found = sources(with_id(BY_ANA), with_id(BY_ANA.replace("Ana", "ana@example.com")))

    assert merge([reading for _, reading in found])[0].height == 1


@pytest.mark.parametrize(
    ("files", "approvers", "added", "decided"),
    [
        ([[NO_ID, PENDING], [NO_ID, BY_ANA]], ["Ana"], 0, 1),
        ([with_id(BY_ANA), with_id(BY_BEN)], ["Ana", "Ben"], 1, 0),
    ],
)
def test_the_history_is_matched_with_a_later_export(files, approvers, added, decided, sources, tmp_path):
    history, (first, second) = str(tmp_path / "history.sqlite"), sources(*files)
    sync_records(history, [first])

    synced = sync_records(history, [second])

    assert (synced.added, synced.decided, synced.changed) == (added, decided, 0)
    assert kept(history).records["approver"].sort().to_list() == approvers
    assert merge([second[1], kept(history)])[0]["approver"].to_list() == approvers
    assert sync_records(history, [second]).total == len(approvers)
