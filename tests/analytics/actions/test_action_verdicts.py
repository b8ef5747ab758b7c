import random

import polars as pl
import pytest

from oversight_health.analytics.actions.differences import changes_in
from oversight_health.analytics.actions.preparing import with_exemptions
from oversight_health.analytics.actions.reliability import reliability_of
from oversight_health.analytics.assessment import judge, measure
from oversight_health.analytics.policy import Policy
from oversight_health.analytics.presentation import action_tables
from oversight_health.analytics.presentation.cells import text_of
from oversight_health.analytics.presentation.thread_timeline import timeline
from oversight_health.connectors.action import ACTION_SCHEMA, complete_actions, merge_actions
from tests.support.records import LATER, at, records_of, roster_of

PAY = {"gates": {"pay": {"reversibility": "irreversible"}}}
FEBRUARY, MARCH = "2026-02-10T09:00", "2026-03-10T09:00"


def call(tool="pay", result="ok", thread="t", when=MARCH, answer=None, **fields):
    """`answer` is the outcome of its approval request, or that record's fields."""
    return {
        "tool": tool,
        "result": result,
        "thread_id": thread,
        "when": when,
        "answer": answer,
        "arguments": "{}",
    } | fields


def assessed(calls, policy=PAY, records=(), period="2026-03", as_of=LATER):
    actions, records, policy = [], list(records), Policy.model_validate(policy)
    for number, given in enumerate(calls):
        row = {"action_id": f"a{number:04d}", "source": "agent", "step": number} | given
        row["at"] = at(row.pop("when"), 60 * number + 50)
        if answer := row.pop("answer"):
            row["record_id"] = f"for {row['action_id']}"
            times = {"requested_at": at(given["when"], 60 * number), "decided_at": at(given["when"], 60 * number + 40)}
            own = {"record_id": row["record_id"], "thread_id": row["thread_id"], "gate": row["tool"], "approver": "ana"}
            records.append(own | times | ({"outcome": answer} if isinstance(answer, str) else answer))
        actions.append(row)
    records = records_of(records)
    actions = merge_actions([with_exemptions(complete_actions(pl.from_dicts(actions, ACTION_SCHEMA)), policy)], records)
    return judge(measure(records, policy, roster_of(()), (), as_of, period, actions=actions), policy)


def verdict_on(*arguments, **options):
    return assessed(*arguments, **options).periods[0]


def found(verdict, kind):
    return [(finding.severity, *finding.thread_ids) for finding in verdict.findings if finding.kind == kind]


def states(assessment):
    checks = dict(assessment.measures.controls.checks.filter(period="2026-03").select("kind", "state").rows())
    return [checks[kind] for kind in ("ungated_action", "arguments_changed", "ran_twice")]


def test_the_headline_counts_only_a_persons_approval_and_explains_the_rest():
    calls = [
        *(call(answer="approved"), call(answer="edited"), call(result="not_run", answer="rejected")),
        *(call(answer={"automatic": True}), call(arguments='{"amount":5}'), call(approval_unknown=True)),
        *(call(thread="large", arguments='{"amount":500}'), call(thread="no amount"), call(result="error")),
        call(thread="only asked the way", answer={"outcome": "responded", "channel": "help"}),
    ]
    verdict = verdict_on(calls, {"gates": {"pay": {"reversibility": "irreversible", "ask_when": "amount >= 100"}}})
    assert verdict.actions.headline == "2 of 8 irreversible actions had a person's approval."
    assert verdict.actions.notes == (
        "Of the others, 3 ran with nobody asked, 1 passed under `ask_when`, 1 cannot be judged from what was kept "
        "and 1 ran without a person's yes.",
    )
    assert found(verdict, "ungated_action") == [("alert", "large", "no amount", "only asked the way")]


def test_an_agent_with_no_gate_at_all_is_judged_in_the_month_of_its_actions():
    verdict = verdict_on([call()], period=None)
    assert (verdict.label, verdict.status, found(verdict, "missing_evidence")) == ("2026-03", "alert", [])


def test_an_action_after_the_moment_of_the_assessment_is_left_out():
    assert verdict_on([call(answer="approved"), call()], as_of=at(MARCH, 55)).actions.status == "clear"


@pytest.mark.parametrize(
    ("more", "records", "status", "checks"),
    [
        ([], [], "clear", ["held"] * 3),
        ([call("delete_all")], [], "insufficient_data", ["held"] * 3),
        ([call(None, None, kind="gap")], [], "insufficient_data", ["partly_checked"] * 3),
        ([], [{"decided_at": at(MARCH)}], "insufficient_data", ["partly_checked"] * 3),
        ([], [{"decided_at": at(FEBRUARY)}], "clear", ["held"] * 3),
        ([call(approval_unknown=True)], [], "insufficient_data", ["partly_checked", "held", "held"]),
    ],
)
def test_green_takes_a_whole_view_and_every_tool_sorted(more, records, status, checks):
    assessment = assessed([call(answer="approved", is_changed=False), *more], records=records)
    assert (assessment.periods[0].actions.status, states(assessment)) == (status, checks)


def test_a_log_alone_checks_no_action():
    assessment = assessed([], records=[{"decided_at": at(MARCH)}])
    assert (assessment.periods[0].actions.status, states(assessment)) == ("insufficient_data", ["unchecked"] * 3)


def test_an_approval_in_another_source_covers_one_call_with_its_details():
    logged = {"gate": "pay", "thread_id": "t", "decided_at": at(MARCH), "parameters": '{"to": "b", "amount": 1}'}
    calls = [call(arguments='{"amount":2,"to":"b"}'), *[call(arguments='{"amount":1,"to":"b"}')] * 2]
    [finding] = verdict_on(calls, records=[logged]).actions.findings
    assert finding.action_ids == ("a0000", "a0002")


@pytest.mark.parametrize(
    ("first", "second", "is_found"),
    [
        ({}, {"call_id": "a0000"}, True),
        ({"result": "error"}, {"call_id": "a0000"}, False),
        ({}, {}, False),
        ({}, {"call_id": "a0000", "answer": "approved"}, False),
    ],
)
def test_ran_twice_takes_two_runs_of_one_call_on_one_approval(first, second, is_found):
    verdict = verdict_on([call(answer="approved", **first), call(record_id="for a0000", **second)])
    assert found(verdict, "ran_twice") == [("alert", "t")] * is_found


def test_a_change_is_shown_before_and_after_but_no_finding_quotes_it():
    changed = {"is_changed": True, "approved_tool": "pay", "approved_arguments": '{"amount":90,"to":"b"}'}
    verdict = verdict_on([call(answer="approved", arguments='{"amount":900,"to":"b"}', **changed)])
    [finding] = verdict.actions.findings
    assert action_tables.changed_actions(verdict.actions.figures.changes).rows == [["t", "pay", "amount", "90", "900"]]
    assert finding.kind == "arguments_changed"
    assert "900" not in repr(finding)


def test_changes_name_the_tool_the_nested_part_and_where_long_texts_differ():
    before, after = (f'{{"legs":[{{"seat":{seat}}}],"body":"{"x" * 500}{end}"}}' for seat, end in ((1, "a"), (2, "b")))
    swap, seat, body = changes_in({"approved_tool": "a", "tool": "b", "approved_arguments": before, "arguments": after})
    assert (swap, seat) == (("the tool", "a", "b"), ("legs.1.seat", "1", "2"))
    assert (body.before, body.after) == (f'…{"x" * 30}a"', f'…{"x" * 30}b"')


def test_a_tool_is_new_only_against_enough_earlier_calls():
    earlier, now = [call("look", when=FEBRUARY)] * 20, [call("look"), call("wipe", thread="w")]
    assert found(verdict_on(earlier + now), "new_tool") == [("watch", "w")]
    assert found(verdict_on(earlier + now, {"gates": {"wipe": {"reversibility": "costly"}}}), "new_tool") == [
        ("info", "w")
    ]
    assert found(verdict_on(earlier[1:] + now), "new_tool") == []


def test_a_gate_has_gone_when_chance_and_the_settings_do_not_explain_its_silence():
    asked, passed = call("ship", when=FEBRUARY, answer="approved"), call("ship", when=FEBRUARY)
    since = [call("ship", thread="since", arguments='{"kg":1}')] * 4
    assert found(verdict_on([asked] * 10 + since), "gate_gone") == [("watch", "since")]
    assert found(verdict_on([passed, asked] * 10 + since), "gate_gone") == []
    for gate in ({"ask_when": "kg > 5"}, {"reversibility": "reversible"}):
        assert found(verdict_on([asked] * 10 + since, {"gates": {"ship": gate}}), "gate_gone") == []


def test_a_gate_that_goes_and_comes_back_is_found_in_each_period_that_it_was_gone():
    asked, back = call("ship", when=FEBRUARY, answer="approved"), call("ship", answer="approved")
    costly = {"gates": {"ship": {"reversibility": "costly"}}}
    gone, again = [call("ship", thread="gone")] * 200, [call("ship", thread="again")] * 4
    verdict = verdict_on([asked] * 10 + gone + [back] * 5 + again + [back], costly)
    assert (verdict.status, verdict.actions.status) == ("watch", "watch")
    assert found(verdict, "gate_gone") == [("watch", "gone", "again")]
    assert verdict.actions.findings[0].message == (
        "This tool ran 200 times in a row without asking anyone on 10 March 2026, and then asked again. "
        "Before that, 10 of 10 calls went to a person."
    )
    earlier = assessed([asked] * 10 + [call("ship", when=FEBRUARY)] * 4 + [back], costly).verdicts
    assert [it.title for it in earlier["2026-02"].actions.findings] == ["A tool's gate has gone"]
    assert found(earlier["2026-03"], "gate_gone") == []


def test_a_busy_gate_that_asks_half_the_time_has_long_runs_by_chance():
    asked, passed = call("ship", answer="approved"), call("ship")
    calls = [passed, asked] * 50 + [passed] * 11
    assert found(verdict_on(calls), "gate_gone") == [("watch", "t")]
    assert found(verdict_on([*calls, asked]), "gate_gone") == []
    assert found(verdict_on([*calls, *[passed] * 6, asked]), "gate_gone") == [("watch", "t")]


def test_a_gate_on_everything_is_noted_unless_everything_is_hard_to_undo():
    calls = [call(answer="approved"), call("look", answer="approved")] * 15
    assert found(verdict_on(calls), "gate_on_everything") == [("info",)]
    assert found(verdict_on(calls + [call("look")] * 3), "gate_on_everything") == []
    hard = {"gates": {name: {"reversibility": "costly"} for name in ("pay", "look")}}
    assert found(verdict_on(calls, hard), "gate_on_everything") == []


FAILED, NOTHING = call("look", "error"), call("look", "empty")
THOUGHT, HANDED_OVER = call("think", "empty", is_blank=True), call("transfer")
REPEAT = call(None, None, kind="repeat", call_id="same")


@pytest.mark.parametrize(
    ("calls", "limits", "expected"),
    [
        ([FAILED] * 4, {}, [("tool_failures", False)]),
        ([FAILED, FAILED, call("look"), FAILED], {}, []),
        ([FAILED, FAILED, FAILED | {"thread_id": "other"}], {}, []),
        ([FAILED, THOUGHT, FAILED, FAILED, HANDED_OVER], {}, [("tool_failures", True)]),
        ([HANDED_OVER, *[FAILED] * 3], {}, [("tool_failures", False)]),
        ([*[FAILED] * 3, HANDED_OVER | {"result": "error"}], {}, [("tool_failures", False)]),
        ([*[FAILED] * 3, call(answer="approved")], {}, [("tool_failures", False)]),
        ([*[FAILED] * 3, call("ask", answer={"channel": "detector"})], {}, [("tool_failures", True)]),
        ([FAILED] * 2, {"tool_failures": 2}, [("tool_failures", False)]),
        ([NOTHING] * 2, {}, [("empty_retrievals", False)]),
        ([THOUGHT] * 2, {}, []),
        ([call(result="empty")] * 2, {}, []),
        ([REPEAT] * 3, {}, [("user_repeats", False)]),
        ([REPEAT] * 3, {"user_repeats": 4}, []),
    ],
)
def test_symptoms(calls, limits, expected):
    verdict = verdict_on(calls, PAY | {"help_tools": ["transfer"], "symptoms": limits})
    assert [(one.kind, one.escalated) for one in verdict.actions.figures.symptoms] == expected
    assert found(verdict, "reached_nobody") == [("info", "t") for _, escalated in expected if not escalated]


def test_each_corrected_step_counts_once_and_a_waiting_call_is_no_step():
    calls = [
        *(call(result="error", answer="edited"), call(answer="edited"), call(result="not_run", answer="rejected")),
        *(call(answer="approved"), call(result="not_run"), *[call("look")] * 5, call(answer="approved"), call("look")),
    ]
    it = reliability_of(assessed(calls).measures.scope.calls, pl.Series(["for a0003"]))
    assert (it.steps, it.corrected, it.errors, it.edits, it.refusals, it.spot_checks) == (11, 4, 1, 1, 1, 1)
    assert (it.rate, it.most_between_checks) == (None, 5)


def test_independent_failures_give_the_predicted_share_of_clean_runs():
    chance = random.Random(1)
    runs = [(f"{length}-{run}", length) for length in (1, 5, 12) for run in range(300)]
    calls = [
        call("look", "error" if chance.random() < 0.1 else "ok", run) for run, length in runs for _ in range(length)
    ]
    it = verdict_on(calls).actions.figures.reliability
    assert it.rate_low < 0.1 < it.rate_high
    assert [band.least_steps for band in it.lengths] == [1, 5, 12]
    for band in it.lengths:
        assert band.predicted == pytest.approx(it.chance_of_clean_run(band.least_steps)[0])
        assert band.predicted == pytest.approx(band.observed, abs=0.07)


def test_a_thread_reads_as_a_timeline():
    assessment = assessed([*[FAILED] * 3, call(result="not_run", answer="rejected"), call(), call(thread="other")])
    assert [[text_of(cell) for cell in row[1:4]] for row in timeline(assessment, "t").rows] == [
        *[["Tool call", "look", "Failed"]] * 3,
        ["Symptom", "", "Reached nobody"],
        *(["Approval asked for", "pay", ""], ["Answer", "pay", "Rejected"], ["Tool call", "pay", "Did not run"]),
        ["Tool call", "pay", "An irreversible action ran with no approval"],
    ]


def test_a_run_that_was_changed_or_repeated_is_not_counted_as_approved():
    changed = {"is_changed": True, "approved_tool": "pay", "approved_arguments": '{"amount":90}'}
    calls = [call(answer="approved"), call(record_id="for a0000", call_id="a0000"), call(answer="approved", **changed)]
    acted = verdict_on(calls).actions
    assert acted.headline == "1 of 3 irreversible actions had a person's approval."
    assert acted.notes == ("Of the others, 2 ran changed or again after an approval.",)
