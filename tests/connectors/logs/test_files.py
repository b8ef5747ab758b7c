"""Folders, globs, workbooks and Parquet."""

import bz2
import gzip
import lzma
import sqlite3
from contextlib import closing
from datetime import date, datetime, time, timedelta
from hashlib import sha256
from zoneinfo import ZoneInfo

import openpyxl
import polars as pl
import pytest
from openpyxl.utils.datetime import CALENDAR_MAC_1904

from oversight_health.connectors.errors import MappingError, SourceError
from oversight_health.connectors.source_settings import ReadSettings
from tests.support.logs import read, utc, waits, write


def csv_for(approver):
    return f"outcome,approver,decided_at\napproved,{approver},2026-03-02T09:00:01Z\n"


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_folder_can_mix_kinds_and_names_what_it_left_out(tmp_path):
    write(tmp_path / "a.csv", csv_for("Ana"))
    write(tmp_path / "old/b.csv.gz", gzip.compress(csv_for("Ben").encode()))
    write(tmp_path / "c.log", [{"event": "approval_granted", "approver": "Cy", "ts": 1772442001}])
    with closing(sqlite3.connect(tmp_path / "d.db")) as database:
        database.executescript(
            "create table t(status, approver, ts); insert into t values ('denied', 'Di', 1772442001)"
        )
    write(tmp_path / "README.md", "# Approvals\n\nFor example:\n" + csv_for("Nobody"))
    write(tmp_path / "logo.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR")
    write(tmp_path / "empty.log", "")
    write(tmp_path / "people.csv", "approver,role,valid_from\nAna,finance,2026-01-01\n")
    for quiet in ("oversight.toml", "roster.csv", ".DS_Store", "~$a.xlsx", ".git/config"):
        write(tmp_path / quiet, "x")

    reading = read(tmp_path, ReadSettings(roster=str(tmp_path / "roster.csv")), name="all")

    assert sorted(reading.records["approver"]) == ["Ana", "Ben", "Cy", "Di"]
    assert (reading.account.kind, set(reading.records["source"])) == ("mixed", {"all"})
    (warning,) = reading.account.warnings
    assert "in README.md, empty.log, logo.png, people.csv, so" in warning


@pytest.mark.parametrize(
    "content",
    [
        "Urteil,approver,decided_at\nja,Ben,2026-03-02\n",
        "outcome,Wann\napproved,2026-03-02\n",
        "outcome,decided_at\napproved,03/04/2026\n",
        csv_for("Zoë").encode("cp1252"),
        csv_for("Ben").encode("utf-16"),
        csv_for("Ben").encode("utf-16-le"),
        gzip.compress(csv_for("Ben").encode())[:-12],
        b"PK\3\4 cut off",
        b"PAR1 cut off",
        '{\n  "approvals": [',
    ],
)
def test_a_file_that_may_hold_approvals_fails_its_folder(content, tmp_path):
    write(tmp_path / "good.csv", csv_for("Ana"))
    write(tmp_path / "other", content)

    with pytest.raises(SourceError, match="other"):
        read(tmp_path)


@pytest.mark.parametrize("compress", [bz2.compress, lzma.compress], ids=["bzip2", "xz"])
def test_another_compression_is_not_taken_for_an_encoding(compress, tmp_path):
    with pytest.raises(SourceError, match="not a kind of file that can be read"):
        read(write(tmp_path / "log", compress(csv_for("Ana").encode())))


def test_a_glob_takes_its_folders_literally(tmp_path):
    for name in ("a.csv", "deep/b.csv", "c.txt"):
        write(tmp_path / "logs [2026]" / name, csv_for(name))

    assert sorted(read(tmp_path / "logs [2026]/**/*.csv").records["approver"]) == ["a.csv", "deep/b.csv"]


@pytest.mark.parametrize(
    ("name", "message"), [("x.csv", "no such file"), ("*.csv", "no file matches"), ("", "has no files")]
)
def test_nothing_to_read(name, message, tmp_path):
    with pytest.raises(SourceError, match=message):
        read(tmp_path / name)


def test_the_digest_follows_the_content_alone(tmp_path):
    path = write(tmp_path / "a.csv", csv_for("Ana"))
    assert read(path).account.digest == sha256(path.read_bytes()).hexdigest()

    write(tmp_path / "b.csv", csv_for("Ben"))
    before = read(tmp_path).account.digest
    path = path.rename(tmp_path / "z.csv")
    assert read(tmp_path).account.digest == before
    write(path, csv_for("Cy"))
    assert read(tmp_path).account.digest != before


def test_every_sheet_of_approvals_is_read_unless_one_is_named(tmp_path):
    path = workbook(
        tmp_path / "q1.xlsx",
        Notes=[["Status", "Draft"], ["Owner", "Audit"]],
        March=[
            [],
            [None, "Approvals"],
            [None, "ID", "Result", "Date", "Time", "Wait"],
            [None, 7, "Approved", date(2026, 3, 2), time(9, 1, 31), timedelta(seconds=90)],
        ],
        April=[
            ["Approved?", "Reviewer", "Decided"],
            [False, "Ana", datetime.fromisoformat("2026-04-01T09:00:01")],
            [],
            [True, "Ben"],
        ],
        Totals=[["Approver", "Approved", "Rejected"], ["Ana", 1, 1]],
    )

    reading = read(path)

    assert reading.records.select("outcome", "decided_at").rows() == [
        ("approved", utc("2026-03-02T09:01:31")),
        ("rejected", utc("2026-04-01T09:00:01")),
    ]
    assert waits(reading.records) == [90, None]
    assert [row.place for row in reading.account.first_skipped] == ['q1.xlsx sheet "April" row 4']
    assert reading.account.sheets == {"Notes": 0, "March": 1, "April": 1, "Totals": 0}
    (warning,) = reading.account.warnings
    assert 'from 2 sheets: "March" (1), "April" (1).' in warning
    assert read(path, sheet="march").records["request_id"].to_list() == ["7"]
    with pytest.raises(MappingError, match="Notes, March, April, Totals"):
        read(path, sheet="May")


def test_times_of_day_in_a_workbook_that_counts_from_1904(tmp_path):
    book = openpyxl.Workbook()
    book.epoch = CALENDAR_MAC_1904
    book.active.append(["Result", "Date", "Time"])
    book.active.append(["Approved", date(2026, 3, 2), time(9, 1, 31)])
    book.save(tmp_path / "mac.xlsx")

    assert read(tmp_path / "mac.xlsx").records["decided_at"].to_list() == [utc("2026-03-02T09:01:31")]


def merged_workbook(path, rows, *ranges):
    book = openpyxl.Workbook()
    sheet = book.create_sheet("R&D")
    for row in rows:
        sheet.append(row)
    for cells in ranges:
        sheet.merge_cells(cells)
    book.save(path)
    return path


@pytest.mark.parametrize(("heading", "decisions"), [("Details", 1), ("Request ID", 2)])
def test_rows_under_one_merged_decision_count_apart_only_with_their_own_ids(heading, decisions, tmp_path):
    rows = [["Decision", "Decided", heading], ["Approved", "2026-03-02 09:00:01", "a"], [None, None, "b"]]

    assert read(merged_workbook(tmp_path / "a.xlsx", rows, "A2:A3", "B2:B3")).records.height == decisions


def test_dates_that_excel_half_converted_are_refused(tmp_path):
    def sheet(real_date):
        dates = [real_date(day) if day <= 12 else f"{day}/09/2026" for day in range(8, 16)]
        return [["Decision", "Decided"], *(["Approved", day] for day in dates)]

    with pytest.raises(MappingError, match=r'swapped the day and month .* such as "2026-08-09'):
        read(workbook(tmp_path / "swapped.xlsx", Log=sheet(lambda day: date(2026, day, 9))))
    typed = read(workbook(tmp_path / "typed.xlsx", Log=sheet(lambda day: date(2026, 9, day))))
    assert typed.records["decided_at"].dt.month().to_list() == [9] * 8


def test_a_column_renamed_in_a_later_file_is_reported_with_the_setting_that_joins_the_two(tmp_path):
    write(tmp_path / "march.csv", csv_for("Ana"))
    write(tmp_path / "may.csv", csv_for("Ben").replace("approver", "Prüfer").replace("-03-", "-05-"))

    (warning,) = read(tmp_path).account.warnings
    joined = read(tmp_path, columns={"approver": "approver + Prüfer"})

    assert warning.startswith('may.csv has no column like "approver" in march.csv, so its decisions name nobody.')
    assert 'columns = { approver = "approver + Prüfer" }' in warning
    assert sorted(joined.records["approver"]) == ["Ana", "Ben"]
    assert not joined.account.warnings


def sheet_for(*approvers):
    return [["outcome", "approver", "decided_at"], *(["approved", name, "2026-03-02T09:00:01Z"] for name in approvers)]


@pytest.mark.parametrize(
    ("sheet", "counts"), [("March", [2, 0, 0]), (["april ", "March"], [2, 1, 0]), ([], [2, 1, 1]), (None, [2, 1, 1])]
)
def test_sheets_can_be_chosen_and_are_named_when_they_are_not(sheet, counts, tmp_path):
    path = workbook(tmp_path / "a.xlsx", March=sheet_for("Ana", "Ben"), April=sheet_for("Cy"), Tests=sheet_for("X"))

    account = read(path, sheet=sheet).account

    assert account.sheets == dict(zip(["March", "April", "Tests"], counts, strict=True))
    assert account.records == sum(counts)
    assert any('"Tests" (1)' in warning for warning in account.warnings) == (not sheet)


def test_each_listed_sheet_must_be_in_one_of_a_folders_workbooks(tmp_path):
    workbook(tmp_path / "a.xlsx", March=sheet_for("Ana"), Tests=sheet_for("X"))
    workbook(tmp_path / "b.xlsx", April=sheet_for("Ben"))

    assert sorted(read(tmp_path, sheet=["March", "April"]).records["approver"]) == ["Ana", "Ben"]
    with pytest.raises(MappingError, match='no sheet called "Mai"'):
        read(tmp_path, sheet=["March", "April", "Mai"])
    with pytest.raises(MappingError, match=r'b\.xlsx has no sheet called "March"'):
        read(tmp_path, sheet="March")


@pytest.mark.parametrize("named", ["cp1252", "utf-16", "cp932", "mac-roman"])
@pytest.mark.parametrize("written", ["utf-8", "utf-8-sig"])
def test_last_months_encoding_is_not_forced_on_a_utf8_file(written, named, tmp_path):
    path = write(tmp_path / "log.csv", csv_for("Zoë Müller").encode(written))
    assert read(path, encoding=named).records["approver"].to_list() == ["Zoë Müller"]


def test_a_folder_can_hold_both_months_encodings(tmp_path):
    write(tmp_path / "march.csv", csv_for("José").encode("cp1252"))
    write(tmp_path / "april.csv", csv_for("Zoë"))
    assert sorted(read(tmp_path, encoding="cp1252").records["approver"]) == ["José", "Zoë"]


@pytest.mark.parametrize(
    "content", [csv_for("Zoë").encode("utf-16"), csv_for("Zoë").encode("utf-8-sig") + csv_for("José").encode("cp1252")]
)
def test_a_byte_order_mark_is_never_read_as_windows_text(content, tmp_path):
    with pytest.raises(MappingError) as refusal:
        read(write(tmp_path / "log.csv", content), encoding="cp1252")
    assert refusal.value.setting == "encoding"


def test_parquet_with_typed_and_nested_columns(tmp_path):
    pl.DataFrame(
        {
            "id": [7],
            "approved": [False],
            "review": [{"user": {"email": "ana@example.com"}}],
            "decided_at": [datetime(2026, 3, 2, 18, 0, 1, tzinfo=ZoneInfo("Asia/Tokyo"))],
            "elapsed": [timedelta(seconds=90)],
            "blob": [b"\xff"],
        }
    ).write_parquet(tmp_path / "log")

    records = read(tmp_path / "log").records

    assert records.select("request_id", "outcome", "approver", "decided_at").rows() == [
        ("7", "rejected", "ana@example.com", utc("2026-03-02T09:00:01"))
    ]
    assert waits(records) == [90]


def test_tables_that_share_a_type_and_a_time_keep_their_own_columns(tmp_path):
    write(tmp_path / "a.csv", "type,time,decision\nrefund,1772442001,approve\n")
    write(tmp_path / "b.csv", "type,time,status\nrefund,1772442002,denied\n")

    assert read(tmp_path).records["outcome"].to_list() == ["approved", "rejected"]


@pytest.mark.parametrize("location", ["postgresql:/ana:hunter2@db/app", "host=db password=hunter2"])
def test_a_mistyped_url_is_not_repeated(location):
    with pytest.raises(SourceError, match="neither a file nor a URL") as refusal:
        read(location)
    assert "hunter2" not in str(refusal.value)
