import csv
import io
import json

import pytest

LOG = """\
id,action,decision,approver,decided_at
1,refund,approved,"=HYPERLINK(""x"")",2026-03-02T09:00:05+01:00
2,refund,denied,ana,2026-03-09T10:00:07+01:00
"""


@pytest.fixture(autouse=True)
def log(tmp_path):
    (tmp_path / "log.csv").write_text(LOG)


def test_csv_goes_to_standard_output_with_iso_times_and_no_live_formula(oversight):
    rows = list(csv.DictReader(io.StringIO(oversight("records", "log.csv").stdout)))
    assert [(row["approver"], row["outcome"], row["decided_at"]) for row in rows] == [
        ('\'=HYPERLINK("x")', "approved", "2026-03-02T08:00:05Z"),
        ("ana", "rejected", "2026-03-09T09:00:07Z"),
    ]


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl", "out.parquet"])
def test_written_records_read_back_as_copies_of_their_source(oversight, name):
    oversight("records", "log.csv", "--output", name)
    alone, together = (
        [
            json.loads(line) | {"source": ""}
            for line in oversight("records", *args, "--format", "jsonl").stdout.splitlines()
        ]
        for args in (["log.csv"], [name, "log.csv"])
    )
    assert len(alone) == 2
    assert together == alone


def test_as_of_leaves_later_records_out(oversight):
    assert len(oversight("records", "log.csv", "--as-of", "2026-03-05", "--format", "jsonl").stdout.splitlines()) == 1


@pytest.mark.parametrize("source", ["log.csv", ".", "*.csv"])
def test_a_source_is_never_overwritten(oversight, tmp_path, source):
    result = oversight("records", source, "--output", "log.csv")
    assert (result.exit_code, (tmp_path / "log.csv").read_text()) == (2, LOG)


def test_an_output_that_cannot_be_written_is_explained(oversight):
    result = oversight("records", "log.csv", "--output", "nowhere/out.csv")
    assert result.exit_code == 2
    assert "Cannot write nowhere" in result.stderr
