"""Scripts, timers and shared accounts are still known for what they are once read from a file, and under pseudonyms."""

import json

from tests.support.records import at


def checked(oversight, tmp_path, rows, *options):
    (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return json.loads(oversight("check", "log.jsonl", "--format", "json", *options).stdout)["periods"][0]


def test_answers_stated_to_take_no_time_are_a_scripts(oversight, tmp_path):
    times = [at("2026-05-04T09:00", 5.37 * number + 0.1).isoformat() for number in range(20)]
    rows = [{"at": time, "decision": "approve", "reviewer": "ana", "seconds": 0.0} for time in times]
    assert checked(oversight, tmp_path, rows)["headline"].count("a script seems to be answering") == 1


def test_pseudonyms_change_nothing_about_timers_or_shared_accounts(oversight, tmp_path, monkeypatch):
    monkeypatch.setenv("OVERSIGHT_PSEUDONYM_KEY", "a long key for this test and nothing else")
    rows = [
        {"decided_at": at("2026-05-04T09:00", 3 * number).isoformat(), "approver": "SUPERVISOR"}
        | ({"outcome": "approved", "comment": ""} if number % 5 else {"outcome": "rejected", "comment": "timeout"})
        for number in range(50)
    ]
    period = checked(oversight, tmp_path, rows, "--pseudonymise")
    (account,) = period["approvers"]
    assert (period["summary"]["approval_rate"], account["rule"]) == (1, "shared_account")
    assert account["approver"].startswith("shared-")
