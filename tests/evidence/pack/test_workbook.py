from datetime import datetime, timedelta
from hashlib import sha256
from io import BytesIO

import polars as pl
import pytest
from openpyxl import load_workbook

from oversight_health.evidence.pack import workbook
from oversight_health.evidence.pack.outputs import workbook_bytes
from oversight_health.evidence.pack.workbook import RecordSheet
from tests.support.reports import approvals, members_of, report_of, sheets_of


def test_figures_are_numbers(tmp_path):
    sheets = sheets_of(workbook_bytes(report_of(tmp_path, approvals(months=(2, 3)))))
    assert sheets["Summary"][0] == {
        "Measure": "Approval rate",
        "Value": 0.75,
        "Status": "No signs found",
        "Threshold": "Flagged if above 95%",
        "February 2026": 0.75,
    }
    assert [(row["Gate"], row["Decisions"], row["Approval rate"]) for row in sheets["Gates"]] == [("refund", 36, 0.75)]
    assert [(row["Rows read"], row["Used"], row["Skipped"]) for row in sheets["Sources"]] == [(72, 72, 0)]
    assert len(sheets["Records"]) == 36
    assert sheets["Records"][0]["requested_at"] == datetime.fromisoformat("2026-03-02T09:00:00")


def test_rows_are_tall_enough_for_their_text(tmp_path):
    book = load_workbook(BytesIO(workbook_bytes(report_of(tmp_path, approvals()))))
    limits = book["Limits"]
    longest = max(limits["B"][4:], key=lambda cell: len(cell.value))
    lines = len(longest.value) / limits.column_dimensions["B"].width
    assert limits.row_dimensions[longest.row].height >= 15 * lines > 15
    assert book["Summary"]["A2"].alignment.wrap_text


def test_formulas_links_and_markup_stay_text(tmp_path):
    names = ['=HYPERLINK("x")', "#strong[x]", "+1", "@SUM(A1)", "{=1+1}", "https://example.com", "007", "<r>&</r>"]
    data = workbook_bytes(report_of(tmp_path, approvals(names, ["=1+1"], each=40, hasty=names[:1])))
    sheets = sheets_of(data)
    assert (
        {row["Approver"] for row in sheets["Approvers"]} == {row["approver"] for row in sheets["Records"]} == set(names)
    )
    assert "f" not in {cell.data_type for sheet in load_workbook(BytesIO(data)) for row in sheet for cell in row}
    assert not any(b"<hyperlink" in part for part in members_of(data).values())


def test_records_past_the_end_of_a_sheet_continue_on_the_next(tmp_path, monkeypatch):
    monkeypatch.setattr(workbook, "ROWS_A_SHEET", 12)
    sheets = sheets_of(workbook_bytes(report_of(tmp_path, approvals())))
    parts = [rows for title, rows in sheets.items() if title.startswith("Records")]
    assert [len(rows) for rows in parts] == [12, 12, 12]
    assert len({row["record_id"] for rows in parts for row in rows}) == 36


def test_text_too_long_for_a_cell_is_kept_whole(tmp_path):
    rows, texts = approvals(), ["😀" * 20_000, "".join(f"{number}," for number in range(15_000)), "x" * 32_767]
    for row, text in zip(rows, texts, strict=False):
        row |= {"comment": text, "outcome": "rejected"}
    sheets = sheets_of(workbook_bytes(report_of(tmp_path, rows)))
    first, second, third = (row["comment"] for row in sheets["Records"] if row["comment"])
    assert first.endswith('[in full in the sheet "Long text", number 1]')
    assert second.endswith("number 2]")
    whole = ["".join(part["Text"] for part in sheets["Long text"] if part["Number"] == number) for number in (1, 2)]
    assert [*whole, third] == texts


def test_the_sample_is_the_documented_draw_from_the_periods_approvals(tmp_path):
    sheets = sheets_of(workbook_bytes(report_of(tmp_path, approvals(months=(2, 3), each=40))))
    approved = [row["record_id"] for row in sheets["Records"] if row["outcome"] == "approved" and row["in_period"]]
    drawn = sorted(approved, key=lambda record: sha256(f"2026-03\x1f{record}".encode()).hexdigest())[:60]
    assert len(approved) == 90
    assert [row["record_id"] for row in sheets["Sample for re-review"]] == drawn


def test_a_finding_leads_to_all_of_its_records(tmp_path):
    report = report_of(tmp_path, approvals(each=120, hasty=["Ana Ruiz"]))
    sheets = sheets_of(workbook_bytes(report))
    finding = next(finding for finding in report.verdict.findings if finding.kind == "rubber_stamping")
    cited = [row["record_id"] for row in sheets["Finding records"] if row["finding_id"] == finding.id]
    assert len(cited) == 120
    assert {row["approver"] for row in sheets["Records"] if row["record_id"] in cited} == {"Ana Ruiz"}


@pytest.mark.parametrize(
    ("rows", "error"),
    [
        (pl.DataFrame({"wait": [timedelta(days=1)]}), "cannot hold a timedelta"),
        (pl.DataFrame({str(number): [1] for number in range(16_385)}), "column 16385 does not fit"),
    ],
)
def test_a_cell_that_cannot_be_written_is_never_left_out_in_silence(tmp_path, monkeypatch, rows, error):
    monkeypatch.setattr(workbook, "record_sheets", lambda _: [RecordSheet("Odd", "", rows)])
    with pytest.raises((TypeError, ValueError), match=error):
        workbook_bytes(report_of(tmp_path, approvals()))
