"""Real checkpoints and a log, through the command line."""

import csv
import json
from pathlib import Path
from zipfile import ZipFile

from oversight_health.analytics.controls.coverage import CONTROLS

CASES = Path(__file__).parents[2] / "fixtures" / "controls" / "cases.zip"


def test_every_failure_is_found_and_no_look_alike_is_cited(oversight, tmp_path):
    with ZipFile(CASES) as archive:
        archive.extractall(tmp_path)
    truth = csv.DictReader((tmp_path / "truth.csv").read_text(encoding="utf-8").splitlines())
    due = {(row["thread_id"], row["kind"]) for row in truth if row["kind"]}

    records = csv.DictReader(oversight("records").stdout.splitlines(keepends=True))
    thread_of = {record["record_id"]: record["thread_id"] for record in records}
    result = oversight("check", "--period", "all", "--format", "json")
    (period,) = json.loads(result.stdout)["periods"]
    failures = [item for item in period["findings"] if item["kind"] in CONTROLS]

    assert {(thread_of[record], item["kind"]) for item in failures for record in item["record_ids"]} == due
    assert len(due) == 66
    assert result.exit_code == 1
