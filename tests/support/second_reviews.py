"""A small team's log with request texts, and second reviewers who fill in its sheet."""

import csv
import re

from tests.support.approvers import worked
from tests.support.reports import write_log

MONTH = "2026-03"


def team(month=MONTH):
    """Ben and Cy are careful. Quinn is too quick to clear and too strict to accuse, so is on watch."""
    quick = worked("Quinn Ash", month, seconds=3, refuses=14)
    rows = [*worked("Ben Okafor", month), *worked("Cy Lund", month), *quick]
    return [
        row | {"record_id": f"{month}-{number}", "gate": "refund", "parameters": f'{{"order": "o{month}-{number}"}}'}
        for number, row in enumerate(rows)
    ]


def workplace(folder, rows, settings=""):
    write_log(folder / "log.csv", rows)
    (folder / "oversight.toml").write_text(f'{settings}\n[[sources]]\nlocation = "log.csv"\n', encoding="utf-8")
    return {row["record_id"]: row for row in rows}


def sheet_rows(file):
    with file.open(encoding="utf-8-sig", newline="") as opened:
        return list(csv.DictReader(opened))


def record_of(text):
    return re.search(r"o(\d{4}-\d\d-\d+)", text)[1]


def agrees(record):
    return "approve" if record["outcome"] == "approved" else "reject"


def doubts_quinn(record):
    is_bad = record["approver"] == "Quinn Ash" and int(record["record_id"].rpartition("-")[2]) % 3 == 0
    return "reject" if is_bad else agrees(record)


def filled(file, records, reviewer=agrees):
    return [row | {"verdict": reviewer(records[record_of(row["parameters"])])} for row in sheet_rows(file)]
