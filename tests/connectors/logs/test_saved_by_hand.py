"""Exports that someone opened in a spreadsheet and saved again."""

import pytest

from oversight_health.connectors.errors import MappingError
from tests.support.logs import read, waits, write


@pytest.mark.parametrize(
    ("cells", "seconds"),
    [
        (["1.234,5", "2,5"], [1234.5, 2.5]),
        (["1.234", "12,5"], [1234, 12.5]),
        (["1.234", "950", "120", "300"], [1234, 950, 120, 300]),
        (["1.234", "95.125", "0"], [1.234, 95.125, 0]),
        (["1.234", "2.5", "950", "120", "300"], [1.234, 2.5, 950, 120, 300]),
    ],
)
def test_a_dot_in_a_wait_groups_thousands_only_where_the_column_shows_it(cells, seconds, tmp_path):
    rows = "".join(f"Approved;2026-03-02 10:0{number}:01;{cell}\n" for number, cell in enumerate(cells))

    records = read(write(tmp_path / "a.csv", f"Decision;Decided;Wait (s)\n{rows}")).records

    assert waits(records.sort("decided_at")) == seconds


@pytest.mark.parametrize("cell", ["########", "45:07.0"])
def test_a_time_that_a_spreadsheet_cut_down_is_reported(cell, tmp_path):
    path = write(tmp_path / "a.csv", f"Submitted;Decision;Decided\n{cell};Approved;2026-03-02 10:00:01\n")

    (warning,) = read(path).account.warnings

    assert warning.startswith(f'"Submitted" holds no dates, only cells such as "{cell}"')


def test_an_export_pasted_below_another_must_have_its_columns_in_the_same_order(tmp_path):
    first = "Action;Reviewer;Decision;Decided\nRefund;Ana;Approved;2026-03-02 10:00:01\n"
    second = "Reviewer;Action;Decision;Decided\nBen;Refund;Approved;2026-04-02 10:00:01\n"

    assert read(write(tmp_path / "a.csv", first + first.replace("-03-", "-04-"))).records.height == 2
    with pytest.raises(MappingError, match=r"a\.csv line 3 repeats the headings in another order"):
        read(write(tmp_path / "a.csv", first + second))
