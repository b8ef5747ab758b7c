"""Codex's "approve for this session", which it logs again, as the user's, each time that it applies it unasked."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta

import orjson

from oversight_health.connectors.logs.telemetry.calls import Call
from oversight_health.connectors.vocabulary import word_key

_PATCHED_FILE = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$", re.MULTILINE)
# Codex applies a grant as soon as the model has called the tool. After a longer silence, someone may have been asked.
_LONGEST_TURN = timedelta(minutes=2)


def reused_grants(calls: Iterable[Call], activity: Mapping[str | None, Sequence[datetime]]) -> set[str]:
    """The record ids of the repeats. `activity` holds the time of every event in each session."""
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
