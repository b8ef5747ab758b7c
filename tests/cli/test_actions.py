import json
import tomllib
from pathlib import Path

import polars as pl
import pytest
from langgraph.types import Command

import oversight_health
from tests.support.graphs import ASK, agent, config, decisions, saver_at

SETTINGS = """
[[sources]]
location = "agent.sqlite"
[gates.send_email]
reversibility = "irreversible"
ask_when = "\\"to\\" <> 'desk@example.com'"
"""


@pytest.fixture
def graph(oversight):
    """Refunds are gated. Of the emails, which are not, only the one in `case-marta` needed approval."""
    with saver_at("agent.sqlite") as saver:
        for thread, to in {"case-marta": "marta@example.com", "internal": "desk@example.com"}.items():
            calls = [("issue_refund", {"order": "A-1", "amount": 90}), ("send_email", {"to": to})]
            graph = agent(saver, calls, {"issue_refund": True})
            graph.invoke(ASK, config(thread))
            graph.invoke(Command(resume=decisions("approve")), config(thread, approver="ana@example.com"))
        Path("oversight.toml").write_text(SETTINGS, encoding="utf-8")
        yield graph


def checked(oversight, *options):
    return json.loads(oversight("check", "--period", "all", "--format", "json", *options).stdout)["periods"][0]


def ungated(period):
    return [thread for it in period["findings"] if it["kind"] == "ungated_action" for thread in it["thread_ids"]]


def test_each_format_lists_the_same_actions(oversight, graph):
    for name, load in {"a.csv": pl.read_csv, "a.jsonl": pl.read_ndjson, "a.parquet": pl.read_parquet}.items():
        assert oversight("actions", "--output", name).exit_code == 0
        assert load(name).select("thread_id", "tool", pl.col("record_id").is_not_null()).rows() == [
            *(("case-marta", "issue_refund", True), ("case-marta", "send_email", False)),
            *(("internal", "issue_refund", True), ("internal", "send_email", False)),
        ]


def test_the_terminal_the_json_and_python_agree(oversight, graph):
    result, period = oversight("check"), checked(oversight)
    assert result.exit_code == 1
    assert "0 of 2 irreversible actions had a person's approval." in result.stdout
    assert ungated(period) == ["case-marta"]
    assert oversight_health.assess(oversight_health.read(), period="all").to_dict()["periods"] == [period]


def test_pseudonyms_hide_threads_and_arguments_and_change_no_verdict(oversight, graph, monkeypatch):
    monkeypatch.setenv("OVERSIGHT_PSEUDONYM_KEY", "a-long-random-secret-that-nobody-guesses")
    listed, period = oversight("actions", "--pseudonymise").stdout, checked(oversight, "--pseudonymise")
    assert "marta" not in listed + json.dumps(period)
    assert len(ungated(period)) == 1
    assert ungated(period)[0] in listed
    assert period["tools"] == checked(oversight)["tools"]


def test_a_thread_that_was_deleted_before_its_actions_were_kept_is_said_to_be_missing(oversight, graph):
    Path("approvals.toml").write_text(f"read_actions = false\n{SETTINGS}", encoding="utf-8")
    assert oversight("sync", "--config", "approvals.toml").exit_code == 0
    graph.checkpointer.delete_thread("case-marta")
    after = checked(oversight)["actions"]
    assert after["status"] == "insufficient_data"
    assert "no actions around 1 of its" in after["notes"][-1]


def test_an_erased_thread_does_not_come_back_through_its_actions(oversight, graph):
    oversight("sync")
    assert (
        oversight("erase", "--thread", "case-marta", "--reviewer", "dana", "--note", "Asked to.", "--yes").exit_code
        == 0
    )
    listed = oversight("actions").stdout
    assert "marta" not in listed
    assert "desk@example.com" in listed
    assert len(ungated(checked(oversight))) == 1


def test_a_folder_of_checkpointers_shows_their_actions(oversight, graph):
    assert len(oversight("actions", "agent.sql*e").stdout.splitlines()) == 5


def test_init_lists_every_tool_and_sorts_none(oversight, graph):
    oversight("init", "agent.sqlite", "--force")
    written = Path("oversight.toml").read_text(encoding="utf-8")
    assert tomllib.loads(written)["gates"] == {"issue_refund": {}, "send_email": {}}
    assert "[gates.send_email]  # 2 calls, 0 gated, 0 failed. Going by its name" in written


def test_a_log_says_that_it_shows_no_action(oversight):
    Path("log.csv").write_text("approver,outcome,decided_at\nana,approved,2026-03-02T09:00:00Z\n", encoding="utf-8")
    result = oversight("actions", "log.csv")
    assert result.exit_code == 2
    assert "log.csv shows no actions" in result.stderr
