import tomllib
from datetime import date

import openpyxl
import polars as pl
import pytest

from oversight_health.connectors.errors import SourceError
from oversight_health.connectors.roster import ROSTER_SCHEMA, RosterQuestionError, read_roster
from oversight_health.connectors.source_settings import ReadSettings
from tests.support.dashboard import workbook
from tests.support.logs import write

HEADINGS = "approver,role,team,capacity,valid_from,valid_to\n"
TERMS = [
    ("Ana", "finance", "North", 12.5, date(2025, 3, 1), date(2026, 3, 31)),
    ("Ben", "support", None, None, None, None),
]


@pytest.fixture
def roster(tmp_path):
    return lambda content, **settings: read_roster(
        str(write(tmp_path / "roster.csv", content)), ReadSettings(**settings)
    )


@pytest.mark.parametrize(
    "content",
    [
        HEADINGS + "Ana,finance,North,12.5,2025-03-01,2026-03-31\nBen,support,,,,\n",
        "\ufeffRoster\r\n\r\nName;Role;Department;Decisions per day;Start date;End date\r\n"
        " Ana ;finance;North;12,5;01.03.2025;31.03.2026\r\n;;;;;\r\nBen;support;-;N/A;;present\r\nTotal;;;12,5;;\r\n",
        HEADINGS.upper() + "Ana,finance,North,12.5,1 March 2025,3/31/26\nBen,support,,,1900-01-01,9999-12-31\n",
    ],
)
def test_rosters_as_people_save_them(content, roster):
    found = roster(content, timezone="America/New_York")
    assert (found.schema, found.rows()) == (ROSTER_SCHEMA, TERMS)


def test_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    for row in (HEADINGS.strip().split(","), *TERMS):
        book.active.append(row)
    book.save(tmp_path / "roster.xlsx")

    assert read_roster(str(tmp_path / "roster.xlsx"), ReadSettings()).rows() == TERMS


def test_a_cell_can_list_several_roles(roster):
    found = roster('approver,role\nAna,finance; treasury\nBen,"Lead, Support"\nCy,\nDi,audit.\n')
    assert found["role"].to_list() == [
        "finance",
        "treasury",
        "Lead",
        "Support",
        "Lead, Support",
        None,
        "audit.",
        "audit",
    ]


def test_the_date_order_setting_covers_the_roster(roster):
    content = "approver,role,valid_from\nAna,finance,01/03/2025\n"

    with pytest.raises(SourceError, match="date_order"):
        roster(content)
    assert roster(content, date_order="day-first")["valid_from"][0] == date(2025, 3, 1)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("wer,was\nAna,finance\n", 'needs the columns "approver" and "role"'),
        ("", "needs the columns"),
        (HEADINGS + ",finance,,,,\n", 'names nobody under "approver"'),
        (HEADINGS + "Ana,finance,,lots,,\n", 'line 2, "lots" is not a number'),
        (HEADINGS + "Ana,finance,,,,\nBen,finance,,,,spring\n", 'line 3, "spring" is not a date'),
        (HEADINGS + "Ana,finance,,,2026-03-01,2026-02-01\n", "before the role's first day"),
        ("approver,role\nRuiz, Ana,finance\n", "line 2: more cells than headings"),
    ],
)
def test_what_is_unclear_stops_the_read(content, message, roster):
    with pytest.raises(SourceError, match=message):
        roster(content)


@pytest.mark.parametrize(
    ("content", "setting", "choices", "answer"),
    [
        ("Name,Email,Role\nZoë,z@example.com,finance\n", "columns.approver", {"Name", "Email"}, "Name"),
        ("Login,Name,Role\nz1,Zoë,finance\n", "columns.approver", {"Login", "Name"}, "Name"),
        ("Wer,Role\nZoë,finance\n", "columns.approver", {"Wer", "Role"}, "Wer"),
        ("Name,Was\nZoë,finance\n", "columns.role", {"Name", "Was"}, "Was"),
        ("approver,role\nZoë,finance\n".encode("cp1252"), "encoding", {"cp1252", "utf-16"}, "cp1252"),
        ("approver,role,from\nZoë,finance,01/03/2025\n", "date_order", {"day-first", "month-first"}, "day-first"),
    ],
)
def test_what_could_be_read_two_ways_is_a_question_that_one_setting_answers(roster, content, setting, choices, answer):
    with pytest.raises(RosterQuestionError, match="roster_format") as asked:
        roster(content)
    assert (asked.value.setting, choices <= set(asked.value.choices)) == (setting, True)
    format = tomllib.loads(f"{setting} = '{answer}'")
    assert roster(content, roster_format=format).select("approver", "role").rows() == [("Zoë", "finance")]


def test_a_column_can_be_switched_off_and_one_that_has_gone_is_asked_about(roster):
    content = "approver,role,Start date\nAna,finance,2026-03-01\n"
    assert roster(content, roster_format={"columns": {"valid_from": ""}})["valid_from"].to_list() == [None]
    with pytest.raises(RosterQuestionError, match='has no column "Desk"'):
        roster(content, roster_format={"columns": {"team": "Desk"}})


def test_people_on_a_second_sheet_count_only_when_chosen(roster):
    book = workbook(**{sheet: pl.DataFrame({"Name": [sheet], "Role": ["finance"]}) for sheet in ("Staff", "Leavers")})
    with pytest.raises(RosterQuestionError, match='"Staff", "Leavers"'):
        roster(book)
    assert roster(book, roster_format={"sheet": "Staff"})["approver"].to_list() == ["Staff"]
    assert roster(book, roster_format={"sheet": ""})["approver"].to_list() == ["Staff", "Leavers"]


def test_a_missing_roster_is_named(tmp_path):
    with pytest.raises(SourceError, match=r"Cannot read the roster people.csv"):
        read_roster(str(tmp_path / "people.csv"), ReadSettings())
