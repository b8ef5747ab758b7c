"""What the product wrote is not new input, wherever it was saved."""

import shutil
from pathlib import Path
from zipfile import ZipFile

import polars as pl
import pytest

from oversight_health.connectors.errors import MappingError
from tests.support.logs import read, write

LOG = ["tool,status,approver,decided_at", *(f"refund,approved,Ana,2026-03-0{day}T09:00:01Z" for day in (2, 3, 4))]
PACK = sorted((Path(__file__).parents[2] / "fixtures/packs").glob("*.zip"))[0]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OVERSIGHT_PSEUDONYM_KEY", "a long random secret")
    write(tmp_path / "oversight.toml", ['history = "ex/history.sqlite"', "[[sources]]", 'location = "ex"'])
    return write(tmp_path / "ex/log.csv", LOG).parent


@pytest.mark.parametrize("options", [(), ("--pseudonymise",)])
@pytest.mark.parametrize("name", ["out.csv", "out.jsonl", "out.parquet"])
def test_an_export_is_left_out_beside_its_log_and_read_by_itself(name, options, folder, oversight):
    before = read(folder)
    assert oversight("records", *options, "--output", f"ex/{name}").exit_code == 0

    for location in (folder, folder / "*"):
        account = read(location).account
        assert (account.rows_read, account.digest) == (3, before.account.digest)
        assert f"left out {name}, which Oversight Health wrote" in account.warnings[0]
    assert read(folder / name).account.records == 3


def test_an_export_that_kept_the_logs_own_ids_is_left_out(folder, oversight):
    write(folder / "log.csv", ["record_id,status,decided_at", "A-1,approved,2026-03-02T09:00:01Z"])
    oversight("records", "--output", "ex/out.csv")

    assert "left out out.csv," in read(folder).account.warnings[0]


def test_the_history_and_reports_are_left_out(folder, oversight):
    assert oversight("sync").exit_code == 0
    write(folder / "check.json", oversight("check", "--format", "json").stdout)
    shutil.copy(PACK, folder / "pack.zip")
    with ZipFile(PACK) as pack:
        pack.extractall(folder / "unpacked")

    account = read(folder).account

    assert (account.kind, account.rows_read, account.sheets) == ("table", 3, {})
    (warning,) = account.warnings
    assert warning.startswith("left out check.json, history.sqlite, pack.zip, unpacked/README.txt, ")


def test_a_pack_named_by_itself_gives_its_records_once(tmp_path):
    with ZipFile(PACK) as pack:
        pack.extractall(tmp_path)
    records = read(tmp_path / "records.jsonl").records

    assert read(tmp_path).records["record_id"].equals(records["record_id"])
    assert [sheet for sheet, count in read(tmp_path / "workbook.xlsx").account.sheets.items() if count] == ["Records"]


def test_a_folder_of_exports_is_read_without_their_pseudonymised_copies(folder, oversight):
    oversight("records", "--output", "ex/plain.csv")
    oversight("records", "--pseudonymise", "--output", "ex/auditor.csv")
    (folder / "log.csv").unlink()

    reading = read(folder)

    assert reading.records["approver"].to_list() == ["Ana"] * 3
    assert "left out auditor.csv," in reading.account.warnings[0]


def test_an_export_does_not_stand_in_for_a_log_that_cannot_be_read(folder, oversight):
    oversight("records", "--output", "ex/plain.csv")
    write(folder / "log.csv", ["Urteil,Wann", "Genehmigt,2026-03-02", "Abgelehnt,2026-03-03"])

    with pytest.raises(MappingError, match=r"No field of log\.csv"):
        read(folder)


def test_a_log_written_in_all_the_records_columns_is_read(folder):
    own = read(folder, name="our app").records.with_columns(
        record_id=pl.format("A-{}", pl.int_range(pl.len())), approver=pl.lit("Ben"), gate=pl.lit("deploy")
    )
    own.write_csv(folder / "own.csv")

    assert sorted(read(folder).records["approver"]) == ["Ana"] * 3 + ["Ben"] * 3
