"""One declaration is enough. Each test adds some to a copy of the package, and runs the copy as a user would."""

import json
import sqlite3
from contextlib import closing

NEW_COLUMNS = """COLUMNS = {
    "address": Column(pl.String, "Network address", "Where the approver was"),
    "salary": Column(pl.Int64, "Salary", "What the approver earns"),
    "witness": Column(pl.String, "Witness", "Who watched", "person"),
    "office": Column(pl.String, "Office", "Where it was decided", "harmless", default=pl.lit("head office")),
"""
LOG = """decided_at,gate,outcome,approver,address,salary,witness,office
2026-03-02 09:00:00,refund,approved,Ada Byron,203.0.113.7,54321,Ben Okafor,Leeds
2026-03-02 10:00:00,ask_okafor,rejected,Ben Okafor,203.0.113.8,65432,Quincy Vogt,
2026-03-02 11:00:00,tell_quincy_vogt,approved,Ada Byron,203.0.113.7,54321,,Leeds
"""
SETTINGS = """history_keeps_text = false
[[sources]]
location = "log.csv"
columns = { address = "address", salary = "salary", witness = "witness", office = "office" }
"""


def test_a_new_column_is_read_and_exported_and_is_private_unless_it_says_otherwise(edited_package, tmp_path):
    oversight = edited_package({"connectors/record.py": ("\nCOLUMNS = {\n", f"\n{NEW_COLUMNS}")})
    (tmp_path / "log.csv").write_text(LOG)
    (tmp_path / "oversight.toml").write_text(SETTINGS)

    def exported(*options):
        rows = [json.loads(line) for line in oversight("records", "--format", "jsonl", *options).splitlines()]
        return {column: [row[column] for row in rows] for column in rows[0]}

    clear, hidden = exported(), exported("--pseudonymise")
    assert clear["address"] == ["203.0.113.7", "203.0.113.8", "203.0.113.7"]
    assert clear["salary"] == [54321, 65432, 54321]
    assert clear["witness"] == ["Ben Okafor", "Quincy Vogt", None]
    assert hidden["address"] == hidden["salary"] == [None] * 3
    assert hidden["witness"][0] == hidden["approver"][1]
    assert hidden["office"] == clear["office"] == ["Leeds", "head office", "Leeds"]
    assert [name for name in ("okafor", "quincy") if name in str(hidden).lower()] == []

    oversight("sync")
    with closing(sqlite3.connect(tmp_path / "oversight-history.sqlite")) as history:
        (body,) = history.execute("SELECT body FROM oversight_records ORDER BY entry").fetchone()
    assert json.loads(body).keys() & {"address", "salary", "witness", "office"} == {"witness", "office"}
