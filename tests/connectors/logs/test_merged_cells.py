"""One workbook with merged cells, written as .xlsx and saved again by LibreOffice as .xls and .ods.

Its log starts at C4, below empty rows, and has headings on two rows.
"""

from pathlib import Path

import pytest

from oversight_health.connectors.logs.formats.kinds import tables_in
from oversight_health.connectors.logs.formats.logfile import load
from oversight_health.connectors.roster import read_roster
from oversight_health.connectors.source_settings import Limits, ReadSettings, RosterFormat
from tests.support.logs import read, waits


@pytest.fixture(params=["xlsx", "xls", "ods"])
def path(request):
    return Path(__file__).parent / f"workbooks/merged.{request.param}"


def test_a_merged_cell_counts_in_each_row_of_a_log(path):
    records = read(path, sheet="R&D").records.sort("decided_at")

    assert records.select("gate", "approver", "outcome").rows() == [
        ("Refund", "Ana", "approved"),
        ("Refund", "Ben", "approved"),
        ("Refund", "Ben", "rejected"),
        ("Pay", None, "rejected"),
    ]
    assert waits(records) == [60, 120, 180, 240]


def test_a_roster_can_merge_names_roles_and_teams(path):
    roster = read_roster(str(path), ReadSettings(roster_format=RosterFormat(sheet="Roster")))

    assert roster.select("approver", "role", "team").rows() == [
        ("Ana", "Lead", "Support"),
        ("Ana", "Payments", "Support"),
        ("Ben", "Payments", "Support"),
    ]


def test_a_merged_verdict_is_given_to_each_of_its_items(path):
    (table,) = tables_in(load(path, path.name, "utf-8", Limits()), lambda _: 0, ["Second review"])

    assert table.cells.select("item", "verdict").rows() == [("BCD", "approve"), ("FGH", "approve"), ("JKM", None)]
