import json
import tempfile
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oversight_health import OversightError
from oversight_health.connectors.errors import NoApprovalsError
from oversight_health.connectors.readers import read_source
from oversight_health.connectors.source_settings import ReadSettings, Source
from tests.support.history import merge_readings
from tests.support.telemetry import START, claude, codex, spans, write_otlp

WAIT = (pl.col("decided_at") - pl.col("requested_at")).dt.total_milliseconds() / 1000

SESSION = [
    claude(0, None, None, None, event="user_prompt"),
    claude(20, "a"),
    *spans(2, 20, "a"),
    claude(21, "a", None, None, event="tool_result", success="true", tool_parameters='{"command":"ls"}'),
    claude(60, "b", "reject", "user_reject"),
    *spans(30, 60, "b", "reject", "user_reject"),
    claude(70, "c", source="config"),
    codex(80, "d", "denied"),
]


def reading_of(path, **source):
    return read_source(Source(location=str(path), name="otel", **source), ReadSettings())


@pytest.fixture
def read(tmp_path):
    return lambda *items, **source: reading_of(write_otlp(tmp_path / "otel.json", items), **source)


def test_a_session_gives_decisions_waits_and_what_ran(read):
    reading = read(*SESSION)
    columns = ("gate", "outcome", "automatic", "approver", WAIT, "parameters", "executed")
    assert reading.records.sort("decided_at").select(columns).rows() == [
        ("Bash", "approved", False, "ana@example.com", 18, '{"command":"ls"}', True),
        ("Bash", "rejected", False, "ana@example.com", 30, None, False),
        ("Bash", "approved", True, None, None, None, None),
        ("exec_command", "rejected", False, "bo@example.com", None, None, False),
    ]
    assert not reading.records["shown_recorded"].any()
    assert reading.account.rows_read == len(SESSION)
    assert reading.account.skipped == {"not about an approval": 1, "joined to its request's record": 5}


@settings(max_examples=25)
@given(st.permutations(SESSION), st.lists(st.sampled_from(SESSION), max_size=4), st.integers(1, len(SESSION) - 1))
def test_order_files_and_repeats_make_no_difference(shuffled, repeats, cut):
    with tempfile.TemporaryDirectory() as folder:
        expected = reading_of(write_otlp(Path(folder) / "one", SESSION)).records
        write_otlp(Path(folder) / "one", shuffled[:cut])
        write_otlp(Path(folder) / "two", shuffled[cut:] + repeats)
        reading = reading_of(folder)
    assert reading.records.equals(expected)
    assert reading.account.rows_read == len(SESSION) + len(repeats)


def test_logs_and_traces_given_as_two_sources_still_join(tmp_path):
    logs = write_otlp(tmp_path / "logs", [item for item in SESSION if "spanId" not in item])
    traces = write_otlp(tmp_path / "traces", [item for item in SESSION if "spanId" in item])
    records, _ = merge_readings([reading_of(logs), reading_of(traces)])
    assert records.select(WAIT).to_series().to_list() == [18, 30, None, None]


def test_without_call_ids_a_wait_joins_the_decision_at_its_end(read):
    records = read(claude(20.01, None), claude(50, None), *spans(2, 20, None), *spans(45, 50, None)).records
    assert records.select(WAIT).to_series().to_list() == [18, 5]


@pytest.mark.parametrize(
    ("event", "outcome", "automatic"),
    [
        (claude(0, "a", source="user_permanent"), "approved", False),
        (claude(0, "a", "reject", "user_abort"), "abandoned", False),
        (claude(0, "a", "reject", "hook"), "rejected", True),
        (codex(0, "a", "approvedforsession"), "approved", False),
        (codex(0, "a", "approved_with_network_policy_allow", "user"), "approved", False),
        (codex(0, "a", "denied_with_network_policy_deny"), "rejected", False),
        (codex(0, "a", "abort"), "rejected", False),
        (codex(0, "a", "timed_out", "AutomatedReviewer"), "expired", True),
        (codex(0, "a", "approved", "automated_reviewer"), "approved", True),
        (codex(0, "a", "approved", "Config"), "approved", True),
        (codex(0, "a", "approved", None), "approved", True),
        (codex(0, "a", "networkpolicyamendment"), "unknown", False),
    ],
)
def test_each_logged_decision(read, event, outcome, automatic):
    assert read(event).records.select("outcome", "automatic", "decided_at").rows() == [(outcome, automatic, START)]


def test_a_new_word_is_listed_and_can_be_mapped(read):
    assert read(codex(0, "a", "waved_on")).account.unknown_answers == {"waved_on": 1}
    assert read(codex(0, "a", "waved_on"), outcomes={"approved": ["waved_on"]}).records["outcome"][0] == "approved"


@pytest.mark.parametrize(
    ("entrypoint", "wait", "automatic", "warning"),
    [
        ("cli", 0.03, False, None),
        ("sdk-py", 0.03, True, None),
        ("sdk-py", 9, False, None),
        ("sdk-cli", None, True, "counted as automatic"),
        ("claude-vscode", None, True, "counted as automatic"),
        ("claude-desktop", 0.03, True, None),
        ("local-agent", 9, False, None),
        (None, 0.03, True, "under 0.2 seconds"),
        (None, 9, False, None),
        (None, None, False, "OTEL_METRICS_INCLUDE_ENTRYPOINT"),
    ],
)
def test_a_saved_rule_is_not_taken_for_a_hasty_person(read, entrypoint, wait, automatic, warning):
    reading = read(claude(10, "a", **{"app.entrypoint": entrypoint}), *(spans(10 - wait, 10, "a") if wait else ()))
    assert reading.records["automatic"].to_list() == [automatic]
    assert [warning in text for text in reading.account.warnings] == [True] * bool(warning)


def test_codex_asking_again_is_a_second_decision_and_the_run_is_its(read):
    result = codex(9, "a", None, None, event="tool_result", arguments='{"cmd":"git push"}', success="true")
    records = read(codex(0, "a", source="Config"), codex(8, "a"), result).records
    assert records.select("automatic", "executed").rows() == [(True, None), (False, True)]


def test_only_claude_codes_result_shows_that_a_refused_call_ran(read):
    records = read(
        claude(0, "a", "reject", "user_reject"),
        claude(1, "a", None, None, event="tool_result", success="true"),
        codex(2, "b", "denied"),
        codex(3, "b", None, None, event="tool_result", success="true"),
    ).records
    assert records["executed"].to_list() == [True, None]


def test_an_mcp_tool_is_named_from_its_details(read):
    details = json.dumps({"mcp_server_name": "billing", "mcp_tool_name": "refund"})
    events = [claude(0, "a", tool_name="mcp_tool", tool_parameters=details), claude(1, "b", tool_name="mcp_tool")]
    assert read(*events).records["gate"].to_list() == ["mcp__billing__refund", "mcp_tool"]


def test_switching_prompts_off_is_warned_about(read):
    switch = claude(5, None, None, None, event="permission_mode_changed", to_mode="bypassPermissions")
    (warning,) = read(claude(0, "a"), switch, switch).account.warnings
    assert "bypassPermissions) in 1 of" in warning


def test_flattened_events_keep_rules_apart_from_people(tmp_path):
    event = {"event.name": "tool_decision", "session.id": "s", "event.timestamp": "2026-03-02T09:00:00Z"}
    lines = [
        event | {"tool_use_id": "a", "decision": "accept", "source": "config"},
        {"attributes": event | {"tool_use_id": "b", "decision": "reject", "source": "user_reject", "enduser.id": "u1"}},
    ]
    (tmp_path / "events").write_text("\n".join(map(json.dumps, lines)), encoding="utf-8")
    assert reading_of(tmp_path / "events").records.sort("automatic").select("automatic", "approver").rows() == [
        (False, "u1"),
        (True, None),
    ]


def test_damage_is_counted_with_its_place(tmp_path):
    file = write_otlp(tmp_path / "otel.json", [claude(0, "a"), claude(1, "b") | {"timeUnixNano": "soon"}])
    with file.open("a", encoding="utf-8") as log:
        log.write('{"resourceLogs": [{"scopeLogs": 5}]}\n{"resourceLogs": [{"sco')
    account = reading_of(file).account
    assert (account.records, account.rows_lost) == (1, 3)
    assert sorted(row.place for row in account.first_skipped) == [f"otel.json line {line}" for line in (2, 3, 4)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"resourceMetrics": []}, "OTEL_LOGS_EXPORTER"),
        ({"attributes": {"event.name": "gemini_cli.tool_call", "decision": "accept"}}, "Gemini CLI"),
    ],
)
def test_telemetry_that_cannot_answer_is_refused(tmp_path, content, message):
    (tmp_path / "otel.json").write_text(json.dumps(content, indent=2), encoding="utf-8")
    with pytest.raises(OversightError, match=message):
        reading_of(tmp_path / "otel.json")


def granted(seconds, arguments, tool="exec_command", session="c1"):
    shared = {"tool_name": tool, "conversation.id": session}
    result = codex(seconds + 1, f"{seconds}", None, None, event="tool_result", arguments=arguments, **shared)
    return [codex(seconds, f"{seconds}", "approved_for_session", **shared), *([result] if arguments else [])]


def patch(*files):
    return "\n".join(
        ["*** Begin Patch", *(f"*** Update File: {file}\n+{len(files)}" for file in files), "*** End Patch"]
    )


@pytest.mark.parametrize(
    ("later", "automatic"),
    [
        (granted(20, '{"cmd":"pytest","yield_time_ms":5}'), True),
        (granted(20, None), True),
        (granted(20, patch("b.py"), "apply_patch"), True),
        ([codex(8999, None, None, None, event="sse_event"), *granted(9000, '{"cmd":"pytest"}')], True),
        (granted(9000, '{"cmd":"pytest"}'), False),
        (granted(20, '{"cmd":"git push"}'), False),
        (granted(20, patch("b.py", "c.py"), "apply_patch"), False),
        (granted(20, '{"cmd":"pytest"}', session="c2"), False),
    ],
)
def test_a_grant_that_codex_applies_again_is_nobodys_decision(read, later, automatic):
    reading = read(*later, *granted(0, '{"cmd":"pytest"}'), *granted(9, patch("a.py", "b.py"), "apply_patch"))

    assert reading.records.sort("decided_at")["automatic"].to_list() == [False, False, automatic]
    assert len(reading.account.warnings) == automatic


def test_the_agents_own_question_is_help_and_not_a_gate(read):
    asked = {"tool_name": "AskUserQuestion"}
    records = read(claude(0, "a", **asked), claude(9, "b", "reject", "user_reject", **asked)).records
    assert records.select("channel", "outcome", "executed").rows() == [
        ("help", "responded", None),
        ("help", "abandoned", None),
    ]


@pytest.mark.parametrize(
    ("identity", "approver"),
    [
        ({"enduser.id": "cy", "user.id": "9f2c"}, "cy"),
        ({"user.id": "9f2c"}, "ana@example.com"),
        ({"user.id": "9f2c", "user.email": None}, None),
    ],
)
def test_the_approver_is_a_person_and_never_an_installation(read, identity, approver):
    reading = read(claude(0, "a", **identity))

    assert reading.records["approver"].to_list() == [approver]
    assert ["enduser.id" in warning for warning in reading.account.warnings] == [True] * (approver is None)


@pytest.mark.parametrize("signals", ["logs", "traces", "both"])
def test_rotation_at_any_point_gives_the_ids_of_the_whole_log(read, signals):
    written = []
    for number, call in enumerate("abc"):
        tool, wait = spans(50 * number, 50 * number + 20, call)
        result = claude(50 * number + 21, call, None, None, event="tool_result", success="true")
        written += [claude(50 * number + 20, call), wait, result, tool, *granted(50 * number, '{"cmd":"ls"}')]
    written = [item for item in written if signals in ("both", "traces" if "spanId" in item else "logs")]

    def ids(items):
        try:
            return set(read(*items).records["record_id"])
        except NoApprovalsError:
            return set()

    whole = ids(written)
    assert len(whole) == (3 if signals == "traces" else 6)
    for cut in range(1, len(written)):
        found = ids(written[:cut]) | ids(written[cut:])
        assert found <= whole
        assert found == whole or signals == "traces"


def test_a_wait_that_was_cut_from_its_call_counts_as_lost(read):
    account = read(*spans(0, 9, "a"), spans(20, 29, "b")[1]).account
    assert (account.records, account.rows_lost) == (1, 1)
