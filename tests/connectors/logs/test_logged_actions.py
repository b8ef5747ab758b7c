"""Actions from telemetry, event logs and the recorder's log."""

import json
import random
from datetime import timedelta

import polars as pl
import pytest
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Interrupt

from oversight_health import Recorder
from oversight_health.analytics.controls.coverage import CONTROLS
from oversight_health.connectors.action_sightings import actions_across
from oversight_health.connectors.readers import read_source
from oversight_health.connectors.source_settings import ReadSettings, Source
from tests.support.desks import APPROVE, LocalDesk, refunds, thread_of
from tests.support.history import kept, sync_readings
from tests.support.logs import write
from tests.support.read_actions import actions_in, assessed, checked
from tests.support.telemetry import START, claude, codex, spans, write_otlp

COVER = ("tool", "result", "outcome", "approval_unknown")


def result(seconds, call, success="true", **more):
    return claude(seconds, call, None, None, "tool_result", success=success, **more)


def test_a_coding_agents_call_is_covered_only_by_a_persons_decision(tmp_path):
    execution = spans(1, 2, "a")[1] | {"name": "claude_code.tool.execution", "spanId": "run"}
    items = [
        *(claude(0, "a"), spans(1, 2, "a")[0], execution, result(2, "a", tool_input='{"command":"ls"}')),
        *(claude(10, "b", source="config"), result(11, "b", "false")),
        *(claude(12, "c", source="config"), result(13, "c")),
        claude(20, "d", "reject", "user_reject"),
        *(claude(30, "e", **{"app.entrypoint": "sdk-py"}), result(31, "e")),
        result(40, "decided-in-an-earlier-file"),
    ]
    log = write_otlp(tmp_path / "otel.jsonl", items)

    assert actions_in(log, *COVER) == [
        ("Bash", "ok", "approved", False),
        ("Bash", "error", None, False),
        ("Bash", "ok", None, False),
        ("Bash", "not_run", "rejected", False),
        ("Bash", "ok", None, True),
        ("Bash", "ok", None, True),
    ]
    assert actions_in(log, "arguments")[0] == ('{"command":"ls"}',)
    assert actions_in(log, "thread_id", kind="gap") == []
    assert checked(tmp_path, log, "Bash") == {("ungated_action", "Bash")}


def test_an_approved_call_with_no_result_is_a_gap_and_no_action(tmp_path):
    log = write_otlp(tmp_path / "otel.jsonl", [claude(0, "a"), result(1, "a"), claude(5, "b")])

    assert actions_in(log, "result") == [("ok",)]
    assert assessed(tmp_path, log, "Bash").actions.status == "insufficient_data"
    later = write_otlp(tmp_path / "later.jsonl", [result(6, "b"), claude(10, "c"), result(11, "c")])
    assert actions_in([log, later], "thread_id", kind="gap") == []
    assert actions_in([log, later], "outcome") == [("approved",)] * 3
    assert assessed(tmp_path, write_otlp(log, [claude(0, "a"), result(1, "a")]), "Bash").actions.status == "clear"


@pytest.mark.parametrize("line", ['{"resourceLogs": [{"scopeL', '{"resourceLogs": [{"scopeLogs": "?"}]}'])
def test_a_line_of_telemetry_that_cannot_be_read_may_have_been_a_call(tmp_path, line):
    log = write_otlp(tmp_path / "otel.jsonl", [claude(0, "a"), result(1, "a")])
    log.write_text(log.read_text() + f"\n{line}\n")
    assert len(actions_in(log, "thread_id", kind="gap")) == 1


def test_codex_asks_twice_about_one_action(tmp_path):
    ends = {"event": "tool_result", "decision": None, "source": None, "success": "true"}
    items = [
        *(codex(0, "a", source="Config"), codex(9, "a"), codex(10, "a", output="private words", **ends)),
        *(codex(20, "b", "denied"), codex(21, "b", **ends)),
        codex(30, "c", tool_name="read_file", **ends),
    ]
    log = write_otlp(tmp_path / "otel.jsonl", items)

    assert actions_in(log, *COVER) == [
        ("exec_command", "ok", "approved", False),
        ("exec_command", "not_run", "rejected", False),
        ("read_file", "ok", None, True),
    ]
    assert "private" not in read_source(Source(location=str(log)), ReadSettings()).actions.write_csv()


def event(seconds, name, request, tool="refund", **more):
    line = {"ts": (START + timedelta(seconds=seconds)).isoformat(), "event": name, "thread_id": "t", "tool": tool}
    return line | {"request_id": request} | more


def asked(seconds, request, answer="approval_granted", amount=90):
    return [
        event(seconds, "approval_requested", request, args={"amount": amount, "order": request}),
        event(seconds + 30, answer, request, approver="ana"),
    ]


def ran(seconds, request, amount=90, name="tool_executed", **more):
    return event(seconds, name, request, args={"order": request, "amount": amount}, **more)


EVENTS = [
    *(*asked(0, "a"), ran(31, "a", name="tool_execution_started"), ran(32, "a"), ran(32, "a")),
    *(*asked(100, "b"), ran(131, "b", 900)),
    *(*asked(200, "c"), ran(231, "c", success=False), ran(232, "c", success=True)),
    *(*asked(300, "d", "approval_edited"), ran(331, "d", 45)),
    *(*asked(400, "e", "approval_denied"), *asked(500, "e", amount=50), ran(531, "e", 50)),
    ran(600, "in-an-earlier-file"),
    ran(700, "f", tool="search", result="[]"),
    ran(800, None, tool="delete"),
]


@pytest.mark.parametrize("seed", range(3))
def test_an_event_logs_runs_are_actions_in_any_order_of_lines(tmp_path, seed):
    log = write(tmp_path / "events.jsonl", random.Random(seed).sample(EVENTS, len(EVENTS)))

    assert actions_in(log, *COVER, "is_changed") == [
        ("refund", "ok", "approved", False, False),
        ("refund", "ok", "approved", False, True),
        ("refund", "error", "approved", False, False),
        ("refund", "ok", "approved", False, False),
        ("refund", "ok", "edited", False, None),
        ("refund", "ok", "approved", False, False),
        ("refund", "ok", None, True, None),
        ("search", "empty", None, False, None),
        ("delete", "ok", None, False, None),
    ]


def test_an_event_log_can_fail_the_controls_on_actions_but_never_clears_them(tmp_path):
    log = write(tmp_path / "events.jsonl", [*EVENTS, ran(40, "a")])
    assert checked(tmp_path, log, "refund", "delete") == {
        ("arguments_changed", "refund"),
        ("ran_twice", "refund"),
        ("ungated_action", "delete"),
    }

    verdict = assessed(tmp_path, write(log, [*asked(0, "a"), ran(31, "a")]), "refund").actions
    assert (verdict.approved, verdict.status) == (1, "insufficient_data")
    assert "shows only some actions" in verdict.notes[-1]


def test_where_only_the_thread_pairs_events_a_later_run_is_no_replay(tmp_path):
    lines = [*asked(0, "a"), ran(31, "a"), ran(60, "b", 20)]
    log = write(tmp_path / "events.jsonl", [{k: v for k, v in line.items() if k != "request_id"} for line in lines])
    assert actions_in(log, *COVER) == [("refund", "ok", "approved", False), ("refund", "ok", None, True)]


def test_a_failed_run_is_an_action_and_changes_no_record(tmp_path):
    lines = [
        *(*asked(0, "a"), ran(31, "a", name="tool_failed"), ran(32, "a")),
        *(*asked(100, "b", "approval_denied"), ran(131, "b", name="tool.execution.error")),
        event(200, "tool_executed", "c", "set_status", args={"status": "failed"}),
        ran(300, "d", tool="delete", status="Blocked"),
    ]
    log = write(tmp_path / "events.jsonl", lines)

    assert actions_in(log, "result", "outcome") == [
        ("error", "approved"),
        ("ok", "approved"),
        ("error", "rejected"),
        ("ok", None),
        ("not_run", None),
    ]
    assert checked(tmp_path, log, "refund", "delete") == set()


def renamed(lines, **names):
    return [{names.get(name, name): value for name, value in line.items()} for line in lines]


LINKED = [*asked(0, "a"), ran(31, "a")]
UNPROVEN = {
    "no run is linked": [*asked(0, "a"), ran(31, None), ran(40, None, tool="delete")],
    "this tool's runs are not": [
        *LINKED,
        event(50, "approval_granted", "b", "delete", thread_id="u"),
        ran(60, None, tool="delete"),
    ],
    "its gate has another name": [*LINKED, event(50, "approval_granted", "b", "legal"), ran(60, "b", tool="delete")],
    "it names an approval": renamed([*LINKED, ran(60, "b", tool="delete")], request_id="approval_id"),
}


@pytest.mark.parametrize("lines", UNPROVEN.values(), ids=UNPROVEN)
def test_a_run_that_may_have_had_a_request_is_neither_accused_nor_cleared(tmp_path, lines):
    log = write(tmp_path / "events.jsonl", lines)

    assert actions_in(log, *COVER)[-1] == ("delete", "ok", None, True)
    period = assessed(tmp_path, log, "refund", "delete")
    assert [finding for finding in period.findings if finding.kind in CONTROLS] == []
    assert period.actions.status == "insufficient_data"


def test_a_name_from_the_settings_makes_no_request_of_an_ungated_run(tmp_path):
    log = write(
        tmp_path / "events.jsonl", [*asked(0, "a"), ran(31, "a", name="did"), ran(40, "b", name="did", tool="ls")]
    )
    reading = read_source(Source(location=str(log), events={"executed": ["did"]}), ReadSettings())

    assert reading.records.select("outcome", "executed").rows() == [("approved", True)]
    assert reading.actions.filter(kind="call")["tool"].to_list() == ["refund", "ls"]


def test_each_month_of_a_long_thread_has_its_gap(tmp_path):
    later = 40 * 24 * 3600
    log = write(tmp_path / "events.jsonl", [*LINKED, *asked(later, "b"), ran(later + 31, "b")])
    assert len({at.month for (at,) in actions_in(log, "at", kind="gap")}) == 2


def test_a_run_finds_its_request_in_another_source(tmp_path):
    requests = [line | {"tool": "delete"} for request in "xyz" for line in asked(0, request)]
    runs = [ran(131, "x", tool="delete"), ran(132, "y", 900, tool="delete"), ran(133, "lost", tool="delete")]
    may, june = write(tmp_path / "may.jsonl", requests), write(tmp_path / "june.jsonl", [*LINKED, *runs])

    assert actions_in([may, june], *COVER, "is_changed")[1:] == [
        ("delete", "ok", "approved", False, False),
        ("delete", "ok", "approved", False, True),
        ("delete", "ok", None, True, None),
    ]


def test_a_run_finds_its_request_in_an_earlier_sync_of_a_rotated_log(tmp_path):
    history, log, later = tmp_path / "history.sqlite", tmp_path / "events.jsonl", 40 * 24 * 3600
    may = [*LINKED, *(line | {"tool": "delete"} for line in asked(100, "x"))]
    june = [ran(later, "x", tool="delete"), *asked(later, "b"), ran(later + 31, "b")]
    for lines in (may, june, june):
        source = Source(location=str(write(log, lines)))
        sync_readings(history, (source, read_source(source, ReadSettings())))

    held = kept(history)
    actions = actions_across(held.actions, held.records)

    assert actions.filter(kind="call").select("tool", pl.col("record_id").is_not_null(), "is_changed").rows() == [
        ("refund", True, False),
        ("delete", True, False),
        ("refund", True, False),
    ]
    assert actions.filter(kind="gap").height == 2


def test_a_recorded_run_finds_its_request_in_another_source(tmp_path):
    may, june = Recorder(tmp_path / "may.jsonl"), Recorder(tmp_path / "june.jsonl")
    for recorder, request, tool in [(may, "a", "delete"), (june, "b", "refund")]:
        recorder.asked("t", request, tool, {"order": 7})
        recorder.answered("t", request, "approved", approver="ana")
    june.ran("t", "a", "delete", {"order": 7})
    june.ran("t", "b", "delete", {"order": 7})
    june.ran("u", "c", "refund", {"order": 8})

    assert actions_in([tmp_path / "may.jsonl", tmp_path / "june.jsonl"], *COVER, "approved_tool") == [
        ("delete", "ok", "approved", False, None),
        ("delete", "ok", "approved", False, "refund"),
        ("refund", "ok", None, True, None),
    ]


def test_a_run_in_two_formats_is_one_run(tmp_path):
    again = [line | {"args": json.dumps(line["args"]) if "args" in line else None, "host": "b"} for line in LINKED]
    logs = [write(tmp_path / "one.jsonl", LINKED), write(tmp_path / "other.jsonl", again)]
    assert actions_in(logs, "result", "outcome") == [("ok", "approved")]


def test_the_run_of_a_planted_request_is_no_action(tmp_path):
    request, answer = asked(100, "plant")
    log = write(tmp_path / "events.jsonl", [*LINKED, request | {"planted": True}, answer, ran(131, "plant")])
    assert actions_in(log, "outcome") == [("approved",)]


def test_the_recorders_runs_are_actions(tmp_path):
    recorder = Recorder(log := tmp_path / "approvals.jsonl")
    for request, outcome, amounts in [("a", "approved", [90, 90]), ("b", "approved", [900]), ("c", "edited", [45])]:
        recorder.asked("t", request, "refund", {"amount": 90})
        recorder.answered("t", request, outcome, approver="ana")
        for amount in amounts:
            recorder.ran("t", request, "refund", {"amount": amount})
    recorder.ran("t", None, "refund", {"amount": 5}, result="error")
    recorder.ran("t", "asked-elsewhere", "refund", {"amount": 5})
    recorder.ran("t", "call-9", "delete", {})
    log.write_text(log.read_text() * 2)

    assert actions_in(log, *COVER, "is_changed") == [
        ("refund", "ok", "approved", False, False),
        ("refund", "ok", "approved", False, False),
        ("refund", "ok", "approved", False, True),
        ("refund", "ok", "edited", False, None),
        ("refund", "error", None, False, None),
        ("refund", "ok", None, True, None),
        ("delete", "ok", None, False, None),
    ]
    assert actions_in(log, "thread_id", kind="gap") == [("t",)]
    assert {kind for kind, _ in checked(tmp_path, log, "delete")} == {
        "ran_twice",
        "arguments_changed",
        "ungated_action",
    }


def test_a_run_that_the_checkpoints_also_hold_counts_once(tmp_path):
    folder = tmp_path / "agent"
    folder.mkdir()
    with SqliteSaver.from_conn_string(str(folder / "agent.sqlite")) as saver:
        desk = LocalDesk("thread", saver, Recorder(folder / "approvals.jsonl"))
        (pause,) = desk.start("batched", refunds(10))
        desk.answer(pause, {"decisions": [APPROVE]}, "ana")
    desk.recorder.ran(thread_of("thread"), pause.id, "refund", pause.value["action_requests"][0]["args"])

    assert actions_in(folder, "tool", "result", "outcome") == [("refund", "ok", "approved")]
    assert actions_in(folder, "thread_id", kind="gap") == []


@pytest.mark.parametrize("decision", ["approve", "edit"])
def test_twins_in_one_batch_have_a_run_each(tmp_path, decision):
    recorder = Recorder(log := tmp_path / "approvals.jsonl")
    call, config = {"name": "refund", "args": {"amount": 90}}, {"configurable": {"thread_id": "t"}}
    pause = Interrupt({"action_requests": [call, call], "review_configs": []}, "batch")
    recorder.resume(config, pause, {"decisions": [{"type": decision, "edited_action": call}] * 2}, approver="ana")
    for result in ("error", "ok", "ok"):
        recorder.ran("t", "batch", "refund", call["args"], result=result)
    log.write_text(log.read_text() * 2)
    assert checked(tmp_path, log) == set()

    recorder.ran("t", "batch", "refund", call["args"])
    assert checked(tmp_path, log) == {("ran_twice", "refund")}


def test_an_approved_plan_covers_different_calls_of_one_tool(tmp_path):
    recorder = Recorder(log := tmp_path / "approvals.jsonl")
    recorder.asked("t", "a", "mailing", {"to": ["ben", "cy"]})
    recorder.answered("t", "a", "approved", approver="ana")
    for to in ("ben", "cy"):
        recorder.ran("t", "a", "send", {"to": to})
    assert checked(tmp_path, log) == set()

    recorder.ran("t", "a", "send", {"to": "cy"})
    assert checked(tmp_path, log) == {("ran_twice", "send")}


def test_a_run_under_a_name_from_the_settings_that_tells_of_its_request_is_a_bypass(tmp_path):
    lines = [*asked(0, "a"), ran(31, "a", name="did"), ran(40, "b", name="did", requested_at=START.isoformat())]
    source = Source(location=str(write(tmp_path / "events.jsonl", lines)), events={"executed": ["did"]})
    assert sorted(read_source(source, ReadSettings()).records["outcome"]) == ["approved", "bypassed"]


def after_syncs(log, *contents):
    """The calls of a log that held each of these in turn, with their records' approvers."""
    history = log.with_name("history.sqlite")
    for lines in contents:
        source = Source(location=str(write(log, lines)))
        sync_readings(history, (source, read_source(source, ReadSettings())))
    held = kept(history)
    calls = actions_across(held.actions, held.records).filter(kind="call").sort("at")
    return calls.join(held.records.select("record_id", "approver"), on="record_id", how="left", maintain_order="left")


def threadless(lines):
    return [{name: value for name, value in line.items() if name != "thread_id"} for line in lines]


def test_requests_that_share_a_number_each_cover_their_own_run(tmp_path):
    months = [threadless([*asked(start, "1"), ran(start + 31, "1")]) for start in (0, 40 * 24 * 3600)]
    months[1][1]["approver"] = "ben"

    assert after_syncs(tmp_path / "events.jsonl", *months)["approver"].to_list() == ["ana", "ben"]
    offices = [write(tmp_path / f"{number}.jsonl", lines) for number, lines in enumerate(months)]
    assert len(set(actions_in(offices, "record_id"))) == 2


def test_a_run_keeps_its_approval_when_an_export_gave_that_first(tmp_path):
    request, answer = asked(0, "a")
    row = {"request_id": "a", "thread_id": "t", "gate": "refund", "outcome": "approved", "approver": "ana"}
    export = [row | {"requested_at": request["ts"], "decided_at": answer["ts"]}]
    assert after_syncs(tmp_path / "events.jsonl", export, LINKED)["approver"].to_list() == ["ana"]


@pytest.mark.parametrize("amount", [90, 900])
def test_a_run_is_compared_with_a_request_that_was_rotated_away_before_its_answer(tmp_path, amount):
    request, answer = asked(100, "b")
    calls = after_syncs(tmp_path / "events.jsonl", [*LINKED, request], [answer, ran(131, "b", amount)])
    assert calls["is_changed"].to_list() == [False, amount != 90]


def test_runs_that_name_no_thread_are_not_one_thread(tmp_path):
    failures = [ran(100 + number, f"call-{number}", tool="search", success=False) for number in range(3)]
    log = write(tmp_path / "events.jsonl", threadless([*LINKED, ran(32, "a"), *failures]))
    verdict = assessed(tmp_path, log).actions

    assert [(finding.kind, finding.thread_ids) for finding in verdict.findings] == [("ran_twice", ())]
    assert (verdict.figures.symptoms, verdict.figures.reliability.lengths) == ((), ())
