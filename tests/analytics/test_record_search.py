import polars as pl
import pytest

from oversight_health.analytics.presentation.record_search import Search
from oversight_health.analytics.presentation.record_sheet import record_sheet
from oversight_health.connectors.record import TIME, complete
from oversight_health.evidence.output import spreadsheet_csv

ROWS = [
    ("a", "Tom Reyes", "issue_refund", "approved", "2026-06-16T22:30:05Z", '{"amount": 250.00}', 4.02),
    ("b", "Tomas Weiß", "issue_refund", "expired", "2026-06-07T09:00:00Z", "Refund the customer 1250", 200.3),
    ("c", "Inés Núñez", "deploy", "pending", "2026-05-17T09:00:00Z", '{"text": "Hi,\\nSøren"}', None),
    ("d", "May O\u2019Hara", "deploy", "rejected", "2025-06-17T09:00:00Z", "返金を承認 for Zoe\u0308", None),
]
RECORDS = (
    complete(
        pl.DataFrame(
            [row[:-1] for row in ROWS],
            ["record_id", "approver", "gate", "outcome", "decided_at", "shown"],
            orient="row",
        ).with_columns(pl.col("decided_at").str.to_datetime(time_zone="UTC").cast(TIME))
    )
    .with_columns(review_seconds=pl.Series([row[-1] for row in ROWS]), wait_seconds=pl.lit(None, pl.Float64))
    .with_columns(fast=pl.col("review_seconds") < 5)
)


@pytest.mark.parametrize(
    ("text", "found"),
    [
        *(("", "abcd"), ("tom", "a"), ("Tom issue_refund", "a"), ("refund", "ab"), ("250", "a"), ("stomer", "")),
        *(("Nunez", "c"), ("NÚÑEZ", "c"), ("weiss", "b"), ("Weiß", "b"), ("soren", "c"), ("Zoë", "d"), ("o'hara", "d")),
        *(("承認", "d"), ("waiting", "c"), ("timed out", "b"), ("too fast", "a"), ("4 s", "a"), ("3 min 20 s", "b")),
        *(("17 Jun", "ad"), ("7 june", "b"), ("Jun 17, 2026", "a"), ("17 Jun 2026 00:30:05", "a"), ("2026-05", "c")),
        *(("June 2026", "ab"), ("jun", "abd"), ("May", "d"), ("17 May", "c"), ("31 Feb", ""), ("17 Jun Tom", "a")),
        *(('"the customer"', "b"), ('"customer the"', ""), ("[", ""), (".*", ""), ("\\", "c"), ('" "', "abcd")),
    ],
)
def test_a_search_finds_what_the_page_shows(text, found):
    search = Search.of(text, RECORDS, "Europe/Berlin")
    assert "".join(RECORDS.filter(search.matches)["record_id"]) == found


def test_only_a_word_that_no_record_has_stands_for_longer_ones():
    search = Search.of("Toma refund", RECORDS, "UTC")
    assert (search.beginnings, RECORDS.filter(search.matches)["record_id"].to_list()) == (("Toma",), ["b"])
    assert RECORDS.slice(1).filter(Search.of("Tom", RECORDS, "UTC").matches).is_empty()


def test_the_sheet_gives_no_time_finer_than_its_source_and_runs_no_formula():
    dated = RECORDS.head(1).with_columns(
        time_precision=pl.lit("day", RECORDS.schema["time_precision"]), approver=pl.lit("=1+1")
    )
    _, line = spreadsheet_csv(record_sheet(dated, "Europe/Berlin")).decode().splitlines()
    assert line.startswith("2026-06-17,issue_refund,'=1+1,Approved,4.02,Yes,")
