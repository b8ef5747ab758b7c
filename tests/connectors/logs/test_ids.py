"""A record keeps its id, copies share it, and different records never do."""

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oversight_health.connectors.record import complete
from oversight_health.evidence.output import write_records
from tests.support.history import merge_readings
from tests.support.logs import read, utc, write

HEADINGS = "id,tool,status,approver,created_at,decided_at"
ASKED = "2026-03-02 09:00:01"
PENDING = f"7,refund,pending,,{ASKED},"
BY_ANA = f"7,refund,approved,Ana,{ASKED},2026-03-02 09:05:01"
BY_BEN = f"7,refund,approved,Ben,{ASKED},2026-03-02 09:09:01"


@pytest.fixture
def ids(tmp_path):
    return lambda *lines, **source: (
        read(write(tmp_path / "log.csv", list(lines)), **source).records["record_id"].to_list()
    )


def test_golden_ids(ids):
    assert ids(HEADINGS, BY_ANA, BY_BEN) == ["83b781941feb6bb77233cd36", "59f538d72aa9947f424d011c"]
    assert ids(HEADINGS, BY_ANA.replace("7,", "9f3c-e1,")) == ["0f82ee5906b3959d0a22bc9f"]
    assert ids("decision,time", f"approve,{ASKED}", f"approve,{ASKED}") == [
        "adfbf46ea1d878cd02f8ffe8",
        "d2da27aeb58abddfef0608b3",
    ]
    assert ids("record_id,outcome,decided_at", f"007,approved,{ASKED}") == ["007"]


def test_an_id_survives_the_decision_and_a_second_signature(ids):
    assert ids(HEADINGS, PENDING) == ids(HEADINGS, BY_ANA) == ids(HEADINGS, BY_BEN, PENDING, BY_ANA, BY_ANA)[:1]
    assert len(ids(HEADINGS, BY_BEN, PENDING, BY_ANA, BY_ANA)) == 2
    assert set(ids(HEADINGS, BY_ANA, PENDING.replace(",,", ",Ben,"))) == set(ids(HEADINGS, BY_ANA, BY_BEN))


@pytest.mark.parametrize("first", ["id", "x"])
def test_no_setting_changes_an_id(first, ids):
    lines = (
        f"{first},was,status,wer,created_at,decided_at",
        BY_ANA,
        BY_BEN.replace("09:09", "09:05"),
        BY_ANA.replace("7,", "8,").replace("approved", "ja"),
    )

    changed = ids(
        *lines,
        name="other",
        timezone="Asia/Tokyo",
        outcomes={"approved": ["ja"]},
        columns={"approver": "wer", "gate": "was"},
    )

    assert len(changed) == 3
    assert sorted(changed) == sorted(ids(*lines))


def test_overlapping_exports_count_once_even_when_saved_again(tmp_path):
    write(tmp_path / "1.csv", [HEADINGS, PENDING])
    write(tmp_path / "2.csv", [HEADINGS, BY_ANA])
    write(tmp_path / "3.csv", [HEADINGS, BY_BEN])
    write(tmp_path / "4.csv", [HEADINGS, "7.0,refund,approved,ANA,02 Mar 2026 09:00,02 Mar 2026 09:05"])

    reading = read(tmp_path)

    assert reading.records["approver"].str.to_lowercase().to_list() == ["ana", "ben"]
    assert reading.account.skipped == {"duplicate": 2}


def test_overlapping_exports_with_no_ids_keep_their_own_twins(tmp_path):
    twin, other = f"approve,{ASKED}", "reject,2026-03-03 10:00:01"
    write(tmp_path / "1.csv", ["#,decision,time", f"1,{twin}", f"2,{twin}"])
    write(tmp_path / "2.csv", ["#,decision,time", f"1,{other}", f"2,{twin}", f"3,{twin}"])

    assert read(tmp_path).records["outcome"].to_list() == ["approved", "approved", "rejected"]


def test_exports_that_each_count_from_one_are_all_kept(tmp_path):
    march = read(write(tmp_path / "march.csv", [HEADINGS, BY_ANA]))
    april = read(write(tmp_path / "april.csv", [HEADINGS, BY_ANA.replace("-03-", "-04-")]))

    assert merge_readings([march, april])[0].height == read(tmp_path).records.height == 2


def test_a_record_id_that_is_used_twice_is_two_records(tmp_path):
    for month in ("03", "04"):
        write(tmp_path / f"{month}.csv", [f"record_{HEADINGS}", BY_ANA.replace("-03-", f"-{month}-")])

    assert read(tmp_path).records["record_id"].str.head(2).to_list() == ["7", "7~"]


TEXT = st.none() | st.sampled_from(
    ["N/A", "-", "", " x ", "=1+1", "'=1", "'a", "@ana", "a\r\nb", '"', ', "x"', "\tx", '{"a": 1}']
)


@pytest.mark.parametrize("format", ["csv", "jsonl", "parquet"])
@settings(max_examples=15)
@given(st.lists(st.tuples(TEXT, TEXT, st.sampled_from(["approved", "pending", "unknown"])), min_size=2, max_size=4))
def test_what_records_writes_reads_back_the_same(tmp_path_factory, format, rows):
    partial = pl.DataFrame(rows, schema=["comment", "parameters", "outcome"], orient="row").with_columns(
        record_id=pl.format("-r{}", pl.int_range(pl.len())),
        source=pl.lit("log"),
        origin=pl.lit("checkpoints"),
        position=1,
        approver=pl.lit("+Ana"),
        shown="comment",
        decided_at=utc("2026-03-02 09:00:00"),
        refusable=False,
    )
    path = tmp_path_factory.mktemp("export") / "log"
    with path.open("wb") as file:
        write_records(complete(partial), file, format)

    assert read(path).records.equals(complete(partial))
