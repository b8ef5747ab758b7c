"""Claude Code's and Codex's permission decisions as records, people's apart from rules', and their calls as actions."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Literal

from oversight_health.connectors.accounting import Row, Skips, actions_of, gap, reading_of, with_gaps
from oversight_health.connectors.errors import NoApprovalsError
from oversight_health.connectors.identity.digests import digest
from oversight_health.connectors.locations import source_name
from oversight_health.connectors.logs.formats.json_files import logged_objects
from oversight_health.connectors.logs.formats.logfile import LogFile
from oversight_health.connectors.logs.telemetry.decisions import (
    ABOUT_CALLS,
    CUT_FROM_CALL,
    Call,
    Result,
    gather_calls,
    reused_grants,
)
from oversight_health.connectors.logs.telemetry.otlp import Signal, arguments_in, signals_in, tool_in
from oversight_health.connectors.reading import HARMLESS, UNRELATED, Reading
from oversight_health.connectors.record import Outcome
from oversight_health.connectors.source_settings import ReadSettings, Source
from oversight_health.connectors.vocabulary import Vocabulary, word_key

_Decider = Literal["person", "rule", "presumed_person", "unstated", "sdk_without_wait", "too_quick", "reused_grant"]

_NOT_OTLP = "not in OpenTelemetry's layout"
_GEMINI = "Gemini CLI event, which cannot tell a person's approval from a rule's"
# A rule answers in a few hundredths of a second, and nobody reacts to a prompt this soon.
_RULE_SPEED = timedelta(seconds=0.2)
# The agent's own questions go through the permission prompt, but they ask for help and guard no action.
_QUESTION_TOOLS = ("AskUserQuestion",)
_QUESTION_OUTCOMES: dict[Outcome, Outcome] = {"approved": "responded", "rejected": "abandoned"}

_WARNINGS: dict[str, str] = {
    "presumed_person": "{:,} Claude Code decisions are counted as people's, although outside the terminal a saved "
    "rule logs the same way. To tell them apart, set OTEL_METRICS_INCLUDE_ENTRYPOINT=true or export traces.",
    "sdk_without_wait": "{:,} decisions in editor, desktop, Agent SDK or -p sessions are counted as automatic, because "
    "a saved rule logs the same way as a person there. To tell them apart, export traces into the same folder.",
    "too_quick": "{:,} decisions logged as a user's took under 0.2 seconds, and are counted as a saved rule's. If "
    "those sessions were interactive, set OTEL_METRICS_INCLUDE_ENTRYPOINT=true to have them counted as people's.",
    "unstated": "{:,} decisions do not say whether a person or a rule made them, and are counted as automatic. "
    "Check that the collector keeps the `source` attribute.",
    "reused_grant": "{:,} Codex approvals repeat an earlier approval for the session, and are counted as automatic. "
    "Codex logs them as the user's, but asks nobody.",
    "unnamed": "{:,} people's decisions name nobody, or only an installation (user.id). To name the person, set "
    "OTEL_RESOURCE_ATTRIBUTES=enduser.id=NAME where the agent runs.",
    "prompts_off": "permission prompts were switched off (bypassPermissions) in {:,} of the sessions, and nobody "
    "was asked about what ran then. If that is not intended, disable the mode in the managed settings.",
}


def read_telemetry(files: Sequence[LogFile], source: Source, settings: ReadSettings) -> Reading:
    """A row of the account is a log record, a span, or a line that holds neither."""
    name, skips, noted = source_name(source), Skips(), Counter[str]()
    activity: dict[str | None, list[datetime]] = defaultdict(list)
    calls, results = gather_calls(_signals_about_calls(files, skips, noted, activity), skips)
    if not calls:
        raise NoApprovalsError(_no_decisions(name, skips), "location")
    vocabulary = Vocabulary(source.outcomes)
    reused = reused_grants(calls, activity)
    rows = [_record(call, "reused_grant" if call.record_id in reused else _decider(call), vocabulary) for call in calls]
    noted.update(row["decider"] for row in rows)
    noted["unnamed"] = sum(not (row["automatic"] or row["approver"]) for row in rows)
    unknown = (row["answer"] for row in rows if row["outcome"] == "unknown")
    answers = dict(Counter(filter(None, unknown)))
    warnings = tuple(text.format(noted[what]) for what, text in _WARNINGS.items() if noted[what])
    actions = actions_of(_actions(calls, results, {row["record_id"]: row for row in rows}), source)
    # Whatever could not be read may have told of a call.
    if skips.counts.keys() - HARMLESS:
        actions = with_gaps(actions, "telemetry")
    return reading_of(rows, source, "telemetry", skips, actions, unknown_answers=answers, warnings=warnings)


def _signals_about_calls(
    files: Sequence[LogFile], skips: Skips, noted: Counter[str], activity: dict[str | None, list[datetime]]
) -> Iterator[Signal]:
    """Every other signal is counted in `skips`. This also fills `activity`, and notes the sessions with no prompts."""
    sessions_without_prompts = set()
    for place, found in logged_objects(files, skips):
        try:
            signals = list(signals_in(found, place))
        except (AttributeError, KeyError, TypeError):
            skips.add(_NOT_OTLP, [place])
            continue
        for signal in signals:
            if signal.at and signal.name.startswith("codex."):
                activity[signal.session].append(signal.at)
            if signal.name in ABOUT_CALLS:
                yield signal
            elif signal.name == "gemini_cli.tool_call":
                skips.add(_GEMINI, [place])
            else:
                skips.add(UNRELATED)
                if signal.get("to_mode") == "bypassPermissions":
                    sessions_without_prompts.add(signal.get("session.id"))
    noted["prompts_off"] = len(sessions_without_prompts)


def _no_decisions(name: str, skips: Skips) -> str:
    if skips.counts[CUT_FROM_CALL]:
        return f"{name} holds no whole decision, only {CUT_FROM_CALL}."
    if skips.counts[_GEMINI]:
        return (
            f"{name} is Gemini CLI telemetry, which logs a call that a rule allowed just like one that a person "
            "approved, so it cannot show how people decide. Log the approvals themselves, as CSV or JSON Lines."
        )
    return (
        f"{name} is OpenTelemetry data with no readable tool_decision event from Claude Code or Codex. "
        "Export their logs as well as metrics (for Claude Code, OTEL_LOGS_EXPORTER=otlp), and give the whole folder."
    )


def _record(call: Call, decider: _Decider, vocabulary: Vocabulary) -> Row:
    """A decision's record. Its `decider` and `answer` are no record columns, and serve only this module."""
    outcome, wait = _outcome(call.decision, vocabulary), call.waited
    by_person = decider in ("person", "presumed_person")
    parts = [part for part in (call.decision, call.result, call.tool) if part]
    # An application that serves many people runs under one account, and names each in enduser.id.
    user = call.decision.get("enduser.id", "user.email", "user.account_uuid", "user.account_id")
    gate = tool_in(parts)
    is_question = gate in _QUESTION_TOOLS
    return {
        "record_id": call.record_id,
        "pause_id": None if call.from_codex else call.call_id,
        "thread_id": call.session,
        "gate": gate,
        "channel": "help" if is_question else "approval",
        "outcome": _QUESTION_OUTCOMES.get(outcome, outcome) if is_question else outcome,
        "automatic": not by_person,
        "approver": user if by_person else None,
        "requested_at": None if wait is None else call.decided_at - wait,
        "decided_at": call.decided_at,
        "parameters": arguments_in(parts),
        "on_timeout": "denied" if outcome == "expired" else None,
        "executed": None if is_question else _executed(call, outcome),
        "decider": decider,
        "answer": call.decision.get("decision"),
    }


def _outcome(decision: Signal, vocabulary: Vocabulary) -> Outcome:
    # Claude Code logs a prompt that was dismissed unanswered as a rejection.
    if word_key(decision.get("source") or "") == "userabort":
        return "abandoned"
    word = decision.get("decision") or ""
    # Codex adds what else the answer did, such as amending a policy. The action itself is unchanged.
    stem = next((stem for stem in ("approved", "denied") if word_key(word).startswith(stem)), "")
    return vocabulary.outcome_of(word) or vocabulary.outcome_of(stem) or "unknown"


def _decider(call: Call) -> _Decider:
    """Whether a person or a rule decided, or which sign leaves that in doubt."""
    source, wait = word_key(call.decision.get("source") or "unknown"), call.waited
    if not source.startswith("user"):
        return "unstated" if source == "unknown" else "rule"
    entrypoint = call.decision.get("app.entrypoint") or ""
    if call.from_codex or entrypoint == "cli" or source == "userabort":
        return "person"
    # Every other entry point, the editor's and the desktop's too, drives Claude Code through the Agent SDK.
    if wait is None:
        return "sdk_without_wait" if entrypoint else "presumed_person"
    return "person" if wait >= _RULE_SPEED else "rule" if entrypoint else "too_quick"


def _executed(call: Call, outcome: Outcome) -> bool | None:
    if outcome == "approved":
        return True if call.result else None
    if call.result and (call.result.get("success") or "").lower() == "true":
        # Codex also logs a result when it tells the model of a refusal, so its success proves no run.
        return None if call.from_codex else True
    return None if outcome == "unknown" else False


def _actions(calls: Sequence[Call], results: Sequence[Result], records: Mapping[str, Row]) -> Iterator[Row]:
    """The calls with a logged result, then those that were stopped. One with neither leaves a gap."""
    listed = set()
    for result in results:
        end = result.signal
        id = digest("telemetry", end.session, result.call_id or (end.at, sorted(end.attributes.items())))
        # Logs and traces both tell of a result, and only its id shows a span to be the same one.
        if id in listed or (end.span and not result.call_id) or not end.at:
            continue
        listed.add(id)
        parts = [part for part in (end, result.tool, result.call and result.call.decision) if part]
        row: Row = {
            "action_id": id,
            "thread_id": end.session,
            "at": end.at,
            "tool": tool_in(parts),
            "arguments": arguments_in(parts),
            "result": "error" if (end.get("success") or "").lower() == "false" else "ok",
        }
        if result.call:
            yield row | _as_decided(records[result.call.record_id])
        else:
            # Its decision may be in a file that was not given.
            yield row | {"approval_unknown": end.get("decision_source") not in ("config", "hook")}
    for call in sorted(calls, key=lambda call: call.decided_at, reverse=True):
        record, id = records[call.record_id], digest("telemetry", call.session, call.call_id or call.record_id)
        if id in listed:
            continue
        listed.add(id)
        row = {"action_id": id, "thread_id": call.session, "at": call.decided_at, "arguments": record["parameters"]}
        decided = _as_decided(record)
        yield row | decided if "result" in decided else gap(id, call.session, call.decided_at)


def _as_decided(record: Row) -> Row:
    """What a decision says of its action: the tool, who was asked, and the `result` if it stopped the call."""
    row = {"tool": record["gate"]}
    if record["automatic"]:
        # A call that a rule let through was put to nobody.
        row["approval_unknown"] = record["decider"] != "rule"
    else:
        row["record_id"] = record["record_id"]
    if record["outcome"] in ("rejected", "abandoned", "expired") and not record["executed"]:
        row["result"] = "not_run"
    return row
