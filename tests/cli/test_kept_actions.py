"""Actions in the history, from a real agent's checkpointer."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest
from langgraph.types import Command

from oversight_health.connectors.history.access import open_history
from oversight_health.workspace import Workspace
from tests.support.acting_agent import FINDINGS, SETTINGS, act, found, period_of, play_faults
from tests.support.graphs import config, decisions, saver_at
from tests.support.history import bytes_of

HISTORY = "oversight-history.sqlite"


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    file = tmp_path_factory.mktemp("played") / "agent.sqlite"
    play_faults(str(file))
    return file


@pytest.fixture
def run(oversight, played):
    shutil.copy(played, "agent.sqlite")
    settle()

    def run(*words):
        result = oversight(*words)
        assert result.exit_code in (0, 1), result.stderr
        return result.stdout

    return run


def settle(top="", rest=SETTINGS, source="agent.sqlite"):
    listed = f'[[sources]]\nlocation = "{source}"\n' if source else ""
    Path("oversight.toml").write_text(f"{top}\n{listed}{rest}", encoding="utf-8")


def listed(run):
    return pl.read_ndjson(run("actions", "--format", "jsonl").encode(), infer_schema_length=None)


def stored():
    return open_history(HISTORY, lambda _: None, actions=True)[0].actions


def of_actions(period):
    return {key: period[key] for key in ("actions", "tools", "symptoms", "reliability")} | {"found": found(period)}


def prune(keep, file="agent.sqlite"):
    """Leave each thread its last few checkpoints."""
    with closing(sqlite3.connect(file)) as database, database:
        database.execute(
            "DELETE FROM checkpoints WHERE rowid IN (SELECT rowid FROM (SELECT rowid, row_number() OVER "
            "(PARTITION BY thread_id ORDER BY checkpoint_id DESC) AS age FROM checkpoints) WHERE age > ?)",
            [keep],
        )
        database.execute("DELETE FROM writes WHERE checkpoint_id NOT IN (SELECT checkpoint_id FROM checkpoints)")


@pytest.mark.parametrize("keeps_text", ["true", "false"])
def test_a_sync_changes_no_verdict_and_no_listed_action(run, history, keeps_text):
    settle(f'history = "{history}"\nhistory_keeps_text = {keeps_text}')
    before = period_of(run), listed(run), Workspace.open().read().actions
    assert found(before[0]) == FINDINGS
    assert "11 new actions" in run("sync")
    assert period_of(run) == before[0]
    assert listed(run).equals(before[1])
    assert Workspace.open().read().actions.equals(before[2])
    assert "nothing new" in run("sync", "--full")


def test_actions_and_their_findings_outlive_their_source(run):
    before = of_actions(period_of(run))
    run("sync")
    Path("agent.sqlite").unlink()
    settle(source=None)
    assert of_actions(period_of(run)) == before
    assert before["actions"]["changes"][0]["after"] == "900"


@pytest.mark.parametrize("keep", [0, 1, 2, 3, 4, 5, 6, 8])
def test_pruning_loses_no_action_and_adds_none(run, keep):
    before = of_actions(period_of(run))
    run("sync")
    prune(keep)
    pruned = of_actions(period_of(run))
    run("sync")
    assert of_actions(period_of(run)) == pruned
    if keep == 0:
        # The call that was waiting may have been approved and run before its thread went.
        assert "only some actions in 1 of its threads" in pruned["actions"]["notes"].pop()
    assert pruned == before


def test_a_thread_that_went_on_and_was_pruned_before_the_next_sync_has_a_gap(run):
    run("sync")
    with saver_at("agent.sqlite") as saver:
        act(saver, "internal", ("echo", {"text": "Never seen."}))
    prune(1)
    assert "only some actions in 1 of its threads" in period_of(run)["actions"]["notes"][-1]


@pytest.mark.parametrize("is_pruned", [False, True])
def test_a_call_that_waited_is_updated_when_it_has_run(run, is_pruned):
    run("sync")
    shutil.copy("agent.sqlite", "backup.sqlite")
    if is_pruned:
        prune(1)
    with saver_at("agent.sqlite") as saver:
        act(saver, "waiting", resume=Command(resume=decisions("approve")))
    run("sync")
    run("sync", "backup.sqlite")
    settle(source=None)
    assert listed(run).filter(thread_id="waiting").select("tool", "result").rows() == [("issue_refund", "ok")]


def test_an_overlapping_copy_doubles_nothing(run):
    before = period_of(run)["tools"]
    run("sync")
    shutil.copy("agent.sqlite", "export.sqlite")
    assert "new action" not in run("sync", "export.sqlite")
    assert period_of(run)["tools"] == before


def test_the_next_sync_reads_and_keeps_only_the_threads_that_changed(run):
    run("sync")
    held = stored().height
    with saver_at("agent.sqlite") as saver:
        act(saver, "later", ("echo", {"text": "Found."}))
    workspace = Workspace(Workspace.open().settings, Path("oversight.toml").absolute(), shows_arguments=False)
    for reader in (workspace, workspace.without_actions()):
        assert len(reader.gather().attempts[0].reading.unchanged_threads) == 6
    assert list(workspace.gather().attempts[0].reading.actions["thread_id"]) == ["later"]
    assert "1 new action " in run("sync")
    assert stored().height == held + 1


def test_a_sync_without_actions_does_not_pass_them_over_for_the_next(run):
    settle("read_actions = false")
    run("sync")
    assert stored().is_empty()
    settle()
    assert found(period_of(run)) == FINDINGS
    assert "11 new actions" in run("sync")


def test_withdrawing_an_import_withdraws_its_actions_and_a_sync_brings_them_back(run):
    run("sync")
    with saver_at("agent.sqlite") as saver:
        act(saver, "waiting", resume=Command(resume=decisions("approve")))
        act(saver, "later", ("send_email", {"to": "omar@example.com"}))
    run("sync")
    run("history", "undo", "2")
    settle(source=None)
    left = listed(run)
    assert (left.height, list(left.filter(thread_id="waiting")["result"])) == (11, ["not_run"])
    run("history", "undo", "1")
    assert Workspace.open().snapshot(Workspace.open().gather()).actions.is_empty()
    settle()
    assert "12 new actions" in run("sync")


@pytest.mark.parametrize("is_empty", [True, False])
def test_moving_the_history_takes_its_actions_along(run, history, is_empty):
    before = of_actions(period_of(run))
    run("sync")
    if not is_empty:
        Path("none.csv").write_text("approver,outcome,decided_at\n", encoding="utf-8")
        run("sync", "none.csv", "--history", history)
    run("sync", HISTORY, "--history", history)
    settle(f'history = "{history}"', source=None)
    assert of_actions(period_of(run)) == before


def test_a_history_of_revision_1_takes_actions(run):
    shutil.copy(Path(__file__).parents[1] / "fixtures" / "history" / "version-1.sqlite", HISTORY)
    assert listed(run).height == 11
    assert "11 new actions" in run("sync")


def test_only_arguments_that_a_control_reads_are_kept(run):
    run("sync")
    held = bytes_of(HISTORY)
    assert b"marta@example.com" in held
    assert not [text for text in (b"no such parcel", b"where is my", b"sent to") if text in held]


def test_a_tool_that_is_marked_later_has_its_arguments_kept_by_the_next_sync(run):
    settle(rest="")
    run("sync")
    assert b"marta" not in bytes_of(HISTORY).replace(b"case-marta", b"")
    settle()
    assert found(period_of(run)) == FINDINGS
    run("sync")
    settle(source=None)
    assert found(period_of(run)) == FINDINGS
    assert listed(run).height == 11
    settle(rest=SETTINGS.replace("desk@", "marta@"), source=None)
    assert found(period_of(run))["ungated_action"] == ["internal"]


def test_without_text_the_findings_and_exemptions_are_still_kept(run):
    settle("history_keeps_text = false")
    run("sync")
    assert b"@example.com" not in bytes_of(HISTORY).replace(b"ana@example.com", b"")
    settle("history_keeps_text = false", source=None)
    assert found(period_of(run)) == FINDINGS
    settle(rest=SETTINGS.partition("ask_when")[0], source=None)
    assert found(period_of(run))["ungated_action"] == ["case-marta", "internal"]


def test_an_approval_in_a_log_still_covers_a_call_whose_arguments_are_gone(run):
    settle("history_keeps_text = false")
    run("sync")
    row = {"thread_id": "case-marta", "gate": "send_email", "outcome": "approved", "approver": "Ben"}
    row |= {"decided_at": "2026-03-02T09:00:00Z"}
    for to, is_covered in (("omar@example.com", False), ("marta@example.com", True)):
        Path("log.jsonl").write_text(json.dumps(row | {"parameters": json.dumps({"to": to})}), encoding="utf-8")
        settle("history_keeps_text = false", source="log.jsonl")
        assert ("ungated_action" not in found(period_of(run))) == is_covered


@pytest.mark.parametrize(
    ("order", "gone"),
    [
        (("--thread", "case-marta"), b"marta"),
        (("--person", "marta@example.com"), b"marta@"),
        (("--person", "ana@example.com"), b"a-90"),
    ],
)
def test_what_is_erased_leaves_the_bytes_and_does_not_come_back(run, history, order, gone):
    settle(f'history = "{history}"')
    tools = period_of(run)["tools"]
    run("sync")
    assert gone in bytes_of(history)
    assert " action" in run("erase", *order, "--note", "Asked to.", "--yes")
    assert gone not in bytes_of(history)
    assert "nothing new" in run("sync")
    assert gone not in bytes_of(history) + run("actions").lower().encode()
    assert (period_of(run)["tools"], found(period_of(run)).keys()) == (tools, FINDINGS.keys())


def test_an_erased_thread_keeps_its_symptom_under_the_stand_in(run):
    run("erase", "--thread", "stuck-7731", "--note", "Asked to.", "--yes")
    run("sync")
    assert b"stuck-7731" not in bytes_of(HISTORY)
    assert {it["thread_id"][:14] for it in period_of(run)["symptoms"]} == {"erased-thread-"}


def test_text_from_before_it_was_turned_off_is_erased_from_actions(run):
    run("sync")
    settle("history_keeps_text = false")
    run("erase", "--text", "--yes")
    assert b"marta@" not in bytes_of(HISTORY)
    assert found(period_of(run)) == FINDINGS


def test_retention_drops_old_arguments_and_keeps_the_findings(run, monkeypatch):
    from oversight_health.workspace_edits import forgetting

    class Later(forgetting.datetime):
        @classmethod
        def now(cls, tz=None):
            return super().now(tz) + forgetting.timedelta(40)

    settle("keep_text_days = 30")
    run("sync")
    assert b"marta@" in bytes_of(HISTORY)
    monkeypatch.setattr(forgetting, "datetime", Later)
    assert "and 6 actions" in run("sync")
    assert "nothing new" in run("sync", "--full")
    assert b"marta@" not in bytes_of(HISTORY) + run("actions").encode()
    assert found(period_of(run)) == FINDINGS


def test_an_access_request_finds_a_persons_actions_and_mentions(run):
    run("sync")

    def held(person):
        run("records", "--person", person, "--output", "own.csv")
        return json.loads(Path("own-also-held.json").read_text(encoding="utf-8"))

    assert {it["thread_id"] for it in held("ana@example.com")["actions that their records cover"]} == {
        "changed",
        "replayed",
    }
    [mention] = held("marta@example.com")["mentions in other actions"]
    assert (mention["field"], json.loads(mention["text"])) == ("arguments", {"to": "marta@example.com"})


def test_kept_actions_and_symptoms_are_shown_under_pseudonyms(run, monkeypatch):
    monkeypatch.setenv("OVERSIGHT_PSEUDONYM_KEY", "a-long-random-secret-that-nobody-guesses")
    run("sync")
    settle("pseudonymise = true", source=None)
    period = period_of(run)
    said = json.dumps(period) + run("actions")
    assert not [word for word in ("marta", "stuck-7731", "A-90", "ana@") if word in said]
    assert (found(period).keys(), len(period["symptoms"])) == (FINDINGS.keys(), 2)


def test_a_finding_on_actions_can_be_reviewed_from_the_terminal(run):
    [finding] = [it for it in period_of(run)["findings"] if it["kind"] == "ungated_action"]
    assert finding["id"] in run("review")


def test_an_alert_carries_kept_findings_and_quotes_no_call(run):
    run("sync")
    settle(source=None)
    said = run("alert", "--dry-run")
    for title in ("ran with no approval (send_email)", "not what was approved", "more than one run"):
        assert title in said
    assert not [word for word in ("marta", "900") if word in said]


def test_a_call_that_a_new_rule_cannot_read_is_neither_accused_nor_cleared(run):
    settle(rest="")
    run("sync")
    settle(source=None)
    period = period_of(run)
    assert "ungated_action" not in found(period)
    assert [it["unknown"] for it in period["tools"] if it["tool"] == "send_email"] == [2]


@pytest.mark.parametrize("keep", [4, 5, 6, 7])
def test_a_pruned_copy_under_another_name_adds_no_action(run, keep):
    before = period_of(run)
    run("sync")
    prune(keep, shutil.copy("agent.sqlite", "moved.sqlite"))
    settle(source="moved.sqlite")
    after = period_of(run)
    assert (after["tools"], found(after)) == (before["tools"], FINDINGS)


def test_a_replay_after_pruning_is_a_second_run_on_one_approval(run):
    with saver_at("agent.sqlite") as saver:
        graph = act(saver, "waiting", resume=Command(resume=decisions("approve")))
        run("sync")
        prune(5)
        graph.invoke(
            None, next(it.config for it in graph.get_state_history(config("waiting")) if it.next == ("tools",))
        )
    assert found(period_of(run))["ran_twice"] == ["replayed", "waiting"]
