"""Dates and their times of day in separate columns."""

import random

import pytest

from oversight_health.connectors.errors import MappingError
from tests.support.logs import read, utc, waits, write

ROW = ["2026-03-14", "23:59:01", "2026-03-15", "01:00:31"]
TIMES = (utc("2026-03-14 23:59:01"), utc("2026-03-15 01:00:31"))


@pytest.fixture
def table(tmp_path):
    def table(headings, cells, **columns):
        lines = [",".join(["outcome", *headings]), *(",".join([word, *cells]) for word in ("approved", "rejected"))]
        return read(write(tmp_path / "log.csv", lines), columns=columns)

    return table


def times(reading):
    return reading.records.select("requested_at", "decided_at").row(0)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "headings",
    [
        "Request Date,Request Time,Decision Date,Decision Time",
        "Date Submitted,Time Submitted,Date Approved,Time Approved",
        "Created On,Created At,Resolved On,Resolved At",
        "Start date,Start hour,End date,End hour",
        "Opened Date,Opened Time,Closed Date,Closed Time",
        "Submitted,Submitted Time,Reviewed,Reviewed Time",
    ],
)
def test_halves_named_alike_are_joined_in_any_order(headings, seed, table):
    pairs = random.Random(seed).sample(list(zip(headings.split(","), ROW, strict=True)), 4)

    reading = table(*zip(*pairs, strict=True))

    assert times(reading) == TIMES
    assert times(table(*zip(*pairs, strict=True), **reading.account.columns)) == TIMES


@pytest.mark.parametrize(
    ("headings", "columns"),
    [
        ("Requested,Time,Decided,Time", {}),
        ("Eingang,Uhrzeit,Freigabe,Uhrzeit", {"requested_at": "Eingang", "decided_at": "Freigabe"}),
        ("In Date,In Time,Out Date,Out Time", {"requested_at": "In Date", "decided_at": "Out Date"}),
        ("In Date,In Time,Out Date,Out Time", {"requested_at": "In Time", "decided_at": "Out Time"}),
    ],
)
def test_one_half_finds_the_other(headings, columns, table):
    assert times(table(headings.split(","), ROW, **columns)) == TIMES


@pytest.mark.parametrize("midnight", [" 00:00", " 0:00", "T00:00:00Z", " 00:00:00.000", "T00:00:00+00:00"])
def test_a_date_can_be_written_as_its_midnight(midnight, table):
    cells = [cell + midnight * ("-" in cell) for cell in ROW]
    assert times(table(["Request Date", "Request Time", "Decision Date", "Decision Time"], cells)) == TIMES


@pytest.mark.parametrize(
    ("headings", "cells", "setting", "choice"),
    [
        ("Requested,In,Decided,Out", ROW, "requested_at", "Requested + In"),
        (
            "Request Date,Request Time,Decision Time",
            ["2026-03-14", "09:00:01", "09:01:31"],
            "decided_at",
            "Request Date + Decision Time",
        ),
        ("Requested,Decision Time", ["2026-03-14 09:00:01", "09:01:31"], "elapsed", "Decision Time"),
    ],
)
def test_an_unclear_pairing_is_asked_about(headings, cells, setting, choice, table):
    with pytest.raises(MappingError) as question:
        table(headings.split(","), cells)
    assert (question.value.setting, question.value.choices[0]) == (f"columns.{setting}", choice)


def test_a_date_can_be_a_spreadsheets_number(table):
    cells = ["46095", ROW[1], "46096.0", ROW[3]]
    assert times(table(["Request Date", "Request Time", "Decision Date", "Decision Time"], cells)) == TIMES


def test_the_answer_settles_it(table):
    headings = ["Request Date", "Request Time", "Decision Time"]
    reading = table(headings, ["2026-03-14", "09:00:01", "09:01:31"], decided_at="Request Date + Decision Time")
    assert waits(reading.records) == [90, 90]


def test_times_of_day_that_cannot_be_read_are_pointed_out(table):
    reading = table(["Submitted Date", "Submitted Time"], ["2026-03-14", "0901"])

    assert set(reading.records["time_precision"]) == {"day"}
    assert '"Submitted Time" cannot be read as times of day' in reading.account.warnings[0]
