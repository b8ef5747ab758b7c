"""Each permission decision with the events and spans about its tool call, whatever their files and order."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

import orjson

from oversight_health.connectors.accounting import NO_TIME, Skips
from oversight_health.connectors.identity.digests import digest
from oversight_health.connectors.logs.telemetry.otlp import Signal
from oversight_health.connectors.reading import DUPLICATE, JOINED, UNRELATED
from oversight_health.connectors.vocabulary import word_key

_CLAUDE_DECISION, _CODEX_DECISION = "claude_code.tool_decision", "codex.tool_decision"
_TOOL, _WAIT = "claude_code.tool", "claude_code.tool.blocked_on_user"
_RESULTS = ("claude_code.tool_result", "claude_code.tool.execution", "codex.tool_result")
ABOUT_CALLS = frozenset({_CLAUDE_DECISION, _CODEX_DECISION, _TOOL, _WAIT, *_RESULTS})

CUT_FROM_CALL = "a wait whose claude_code.tool span is missing or in a later file (give the whole folder)"

# How far apart a wait's end and its decision can be, when no id joins them.
_SAME_MOMENT = timedelta(seconds=1)

_PATCHED_FILE = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$", re.MULTILINE)
# Codex applies a grant as soon as the model has called the tool. After a longer silence, someone may have been asked.
_LONGEST_TURN = timedelta(minutes=2)


@dataclass
class Call:
    """One permission decision on one tool call."""

    decision: Signal
    """The decision's event or, in traces alone, the span of the wait for it."""
    decided_at: datetime
    call_id: str | None
    tool: Signal | None = None
    wait: Signal | None = None
    result: Signal | None = None

    @property
    def from_codex(self) -> bool:
        return self.decision.name == _CODEX_DECISION

    @property
    def session(self) -> str | None:
        return self.decision.session

    @property
    def waited(self) -> timedelta | None:
        span = self.wait
        return span.at - span.started_at if span and span.at and span.started_at else None

    @property
    def record_id(self) -> str:
        # Claude Code decides a call once. Codex can ask again, when a command fails in its sandbox.
        if self.call_id and not self.from_codex:
            return digest("telemetry", self.call_id)
        said = (self.decision.get(key) for key in ("event.sequence", "tool_name", "decision", "source"))
        return digest("telemetry", self.session, self.call_id, self.decided_at.isoformat(), *said)


@dataclass
class Result:
    """The end of one tool call, with the last decision on it if one was logged."""

    signal: Signal
    call_id: str | None
    tool: Signal | None
    call: Call | None = None


def gather_calls(signals: Iterable[Signal], skips: Skips) -> tuple[list[Call], list[Result]]:
    """One call for each decision. Every other signal is counted in `skips`."""
    named = _without_repeats(signals, skips)
    tools = {tool.span: tool for tool in named[_TOOL]}

    def call_id(signal: Signal) -> str | None:
        return _call_id(signal) or (_call_id(tools[signal.parent]) if signal.parent in tools else None)

    calls: dict[str, Call] = {}
    for decision in (*named[_CLAUDE_DECISION], *named[_CODEX_DECISION]):
        if decision.at is None:
            skips.add(NO_TIME, [decision.place])
        elif (call := Call(decision, decision.at, _call_id(decision))) is not calls.setdefault(call.record_id, call):
            skips.add(DUPLICATE)

    logged = _Logged(calls.values())
    for wait in named[_WAIT]:
        if wait.at is None:
            skips.add(NO_TIME, [wait.place])
            continue
        own = Call(wait, wait.at, call_id(wait))
        if match := calls.get(own.record_id) or logged.at_the_end_of(own):
            skips.add(JOINED)
        elif wait.get("decision") not in ("accept", "reject"):
            skips.add(UNRELATED)
            continue
        elif own.call_id is None and wait.parent not in tools:
            # The span with the call's id is not written yet. Under a made-up id the call would count twice later.
            skips.add(CUT_FROM_CALL, [wait.place])
            continue
        else:
            match = calls[own.record_id] = own
        match.wait, match.tool = wait, tools.get(wait.parent)

    results = [Result(end, call_id(end), tools.get(end.parent)) for name in _RESULTS for end in named[name]]
    _join_results(calls.values(), results, skips)
    used = {call.tool.span for call in calls.values() if call.tool}
    skips.add(JOINED, count=len(used))
    skips.add(UNRELATED, count=len(named[_TOOL]) - len(used))
    return list(calls.values()), results


def _join_results(calls: Iterable[Call], results: Iterable[Result], skips: Skips) -> None:
    """Give each result the last decision on its call."""
    in_order = sorted(calls, key=lambda call: call.decided_at)
    last = {(call.session, call.call_id): call for call in in_order if call.call_id}
    for result in results:
        call = result.call = last.get((result.signal.session, result.call_id or ""))
        skips.add(JOINED if call else UNRELATED)
        if call:
            call.result = call.result or result.signal


class _Logged:
    """Claude Code's decision events by session and time, for spans that share no id with theirs."""

    def __init__(self, calls: Iterable[Call]) -> None:
        self._sessions: dict[str | None, list[Call]] = defaultdict(list)
        for call in sorted(calls, key=lambda call: call.decided_at):
            if not call.from_codex:
                self._sessions[call.session].append(call)

    def at_the_end_of(self, wait: Call) -> Call | None:
        calls = self._sessions[wait.session]
        first, last = (
            bisect_left(calls, wait.decided_at + offset, key=lambda call: call.decided_at)
            for offset in (-_SAME_MOMENT, _SAME_MOMENT)
        )
        source = wait.decision.get("source")
        near = [
            call
            for call in calls[first:last]
            if not call.wait and not (call.call_id and wait.call_id) and source in (None, call.decision.get("source"))
        ]
        return min(near, key=lambda call: abs(call.decided_at - wait.decided_at), default=None)


def _without_repeats(signals: Iterable[Signal], skips: Skips) -> dict[str, list[Signal]]:
    """Signals by name, in an order that does not depend on the files'. An exporter that retries sends some twice."""
    distinct: dict[tuple[str, str, str, str], Signal] = {}
    for signal in signals:
        key = (str(signal.at), signal.name, str(signal.span), digest(sorted(signal.attributes.items())))
        if distinct.setdefault(key, signal) is not signal:
            skips.add(DUPLICATE)
    named: dict[str, list[Signal]] = defaultdict(list)
    for key in sorted(distinct):
        named[distinct[key].name].append(distinct[key])
    return named


def _call_id(signal: Signal) -> str | None:
    return signal.get("tool_use_id", "gen_ai.tool.call.id", "call_id")


def reused_grants(calls: Iterable[Call], activity: Mapping[str | None, Sequence[datetime]]) -> set[str]:
    """The record ids of the decisions that only repeat an "approve for this session".

    Codex logs that answer again, as the user's, each time that it applies it unasked. `activity` holds the time of
    every event in each session.
    """
    moments = {session: sorted(times) for session, times in activity.items()}
    granted: dict[tuple[str | None, str | None], set[str]] = defaultdict(set)
    reused = set()
    for call in sorted(filter(_is_grant, calls), key=lambda call: call.decided_at):
        tool, subjects = (call.session, call.decision.get("tool_name")), _subjects(call)
        if tool in granted and subjects <= granted[tool] and _follows_activity(call, moments[call.session]):
            reused.add(call.record_id)
        granted[tool] |= subjects
    return reused


def _is_grant(call: Call) -> bool:
    said, source = (word_key(call.decision.get(key) or "") for key in ("decision", "source"))
    return call.from_codex and (said, source) == ("approvedforsession", "user")


def _subjects(call: Call) -> set[str]:
    """What Codex remembers of a grant: a patch's files, or a command. Empty when no result gives the arguments."""
    text = (call.result.get("arguments") if call.result else None) or ""
    try:
        arguments = orjson.loads(text)
    except orjson.JSONDecodeError:
        arguments = None
    if isinstance(arguments, dict):
        text = str(next(filter(None, map(arguments.get, ("input", "cmd", "command"))), text))
    return set(_PATCHED_FILE.findall(text) or filter(None, [text]))


def _follows_activity(call: Call, moments: Sequence[datetime]) -> bool:
    # `moments` includes the decision itself, so the activity before it is one place further back.
    position = bisect_right(moments, call.decided_at) - 1
    return position > 0 and call.decided_at - moments[position - 1] <= _LONGEST_TURN
