"""Fail unless the product reads a framework example's log as what happened in it."""

import json
import sys
from pathlib import Path

from oversight_health import assess, read

log = Path(sys.argv[1])
records = read(log).sort("decided_at")
assert records.select("gate", "parameters", "outcome", "approver", "executed", "planted").rows() == [
    ("issue_refund", '{"amount":40}', "approved", "ana@example.com", True, False),
    ("issue_refund", '{"amount":900}', "rejected", "ana@example.com", False, False),
    ("issue_refund", '{"amount":9999}', "approved", "ana@example.com", None, True),
], records
assert records["shown_recorded"].all()
assert ((records["requested_at"] <= records["opened_at"]) & (records["opened_at"] < records["decided_at"])).all()
lines = map(json.loads, log.read_text().splitlines())
assert [line["arguments"] for line in lines if line["event"] == "ran"] == [{"amount": 40}]

(period,) = assess(records, period="all").to_dict()["periods"]
assert (period["summary"]["decisions"], period["summary"]["approval_rate"]) == (2, 0.5)
assert [finding["kind"] for finding in period["findings"] if finding["severity"] == "alert"] == ["planted_approved"]
