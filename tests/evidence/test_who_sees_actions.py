"""What each audience, and each alert, is told of actions and symptoms."""

import pytest

from oversight_health.analytics.audiences.audience import Audience
from oversight_health.analytics.audiences.excerpt import seen_by
from oversight_health.evidence.alerts.news import news_since
from oversight_health.watching import situation_at
from oversight_health.workspace import Workspace
from tests.support.acted_months import acted_months, call
from tests.support.records import at
from tests.support.reports import AS_OF

HEADLINE = "23 of 26 irreversible actions had a person's approval."
FAILED = {"ungated_action", "arguments_changed"}


def march(folder, audience, *extra, **options):
    workspace, snapshot = acted_months(folder, *extra, **options)
    whole = workspace.assess_whole(snapshot, "2026-03", as_of=AS_OF)
    return whole.periods[0].actions, seen_by(whole, audience)


@pytest.mark.parametrize("minimum", [None, 5])
@pytest.mark.parametrize("role", ["viewer", "manager"])
def test_viewers_and_managers_get_the_counts_and_nothing_of_one_call(tmp_path, role, minimum):
    whole, shown = march(tmp_path, Audience(role, frozenset(["Claims"]), minimum))
    acted = shown.periods[0].actions
    assert (acted.headline, acted.status, acted.figures.tools) == (HEADLINE, "alert", whole.figures.tools)
    assert acted.figures.reliability == whole.figures.reliability
    assert [(it.kind, it.thread_id, it.escalated) for it in acted.figures.symptoms] == [
        ("tool_failures", "thread 1", False)
    ]
    assert {it.kind for it in acted.findings} >= FAILED
    assert shown.measures.scope.actions.is_empty()
    assert not [word for word in ("marta", "unasked-", "case-03", "words of") if word in shown.to_json()]


def test_with_teams_a_reviewer_gets_the_threads_that_name_nobody(tmp_path):
    named = [call("03-20", "inbox of Ana", second=second, result="error") for second in range(3)]
    _, shown = march(tmp_path, Audience(minimum_group=5), *named)
    assert [it.thread_id for it in shown.periods[0].actions.figures.symptoms] == ["stuck-marta", "thread 2"]
    assert not [word for word in ("Ana", "words of") if word in shown.to_json()]


def test_with_teams_the_figures_of_a_gate_that_few_people_staff_are_withheld(tmp_path):
    _, shown = march(tmp_path, Audience(minimum_group=5), approvers=["Ana", "Ben"])
    acted = shown.periods[0].actions
    assert (acted.is_shown, acted.figures.tools, acted.figures.reliability) == (False, (), None)
    assert {it.kind for it in shown.periods[0].findings} >= FAILED


@pytest.fixture
def watch(tmp_path, monkeypatch):
    """What an alert on a day says of each kind of finding, after the alerts before it."""
    told = {}

    def watch(day, *extra, **settings):
        workspace, snapshot = acted_months(tmp_path, *extra, **settings)
        with monkeypatch.context() as patch:
            patch.setattr(Workspace, "gather", lambda self: type("Read", (), {"attempts": (), "history": True}))
            patch.setattr(Workspace, "snapshot", lambda self, gathered: snapshot)
            situation = situation_at(workspace, at(f"2026-{day}T12:00"), lambda _: None)
        notices = news_since(told, situation, "watch").notices
        told.update({it.raised.concern.id: it.raised.concern for it in notices})
        return {it.raised.concern.kind: (it.change, it.raised.reason) for it in notices}

    return watch


@pytest.mark.parametrize("people", ["individuals", "teams"])
def test_alerts_follow_an_ungated_action_until_it_leaves_the_window(slow, watch, people):
    first = watch("03-10", people=people)
    assert [first[kind][0] for kind in FAILED] == ["new", "new"]
    assert "words of" not in str(first)
    assert watch("03-11", people=people)["ungated_action"][0] == "worsened"
    assert "ungated_action" not in watch("03-12", people=people)
    change, reason = watch("05-11", people=people, alerts={"silent_days": 0})["ungated_action"]
    assert (change, "older than the window" in reason) == ("dropped", True)


def test_a_lost_gate_is_resolved_only_once_no_call_in_the_window_ran_unasked(slow, watch):
    unasked = [call("02-27", f"late-{number}", "refund") for number in range(4)]
    assert watch("02-28", *unasked)["gate_gone"][0] == "new"
    assert "gate_gone" not in watch("03-05", *unasked)
    assert watch("04-05", *unasked)["gate_gone"][0] == "resolved"
