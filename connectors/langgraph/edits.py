"""Whether what came with an approval changed the action. A false edit would pass for push-back, so doubt means no."""

import re
from collections.abc import Mapping
from typing import Any

from oversight_health.connectors.langgraph.fields import by_name
from oversight_health.connectors.langgraph.messages import messages_in, tool_calls
from oversight_health.connectors.langgraph.payloads import Action

_EDIT = re.compile(r"edit|modif|amend|revis(?!ion)|updated|updates|changes|changed|overrides|correct(ed|ion)|newarg")
# Fields about the review, which can differ between the request and the answer without the action changing.
_BOOKKEEPING = re.compile(
    r"approv.*|review.*|status|state|type|action|decision|reason|comments?|notes?|feedback|message|name|email|user.*|id"
    r"|time|timestamp|ts|date|.*ed(at|by|on)|editor|editable|.*(reason|comment)"
)


def is_edit(fields: Mapping[str, Any], action: Action) -> bool:
    """Whether an answer has a field such as `edited_args` that holds something other than what was proposed."""
    return any(
        value and _EDIT.match(name) and not _BOOKKEEPING.fullmatch(name) and not _repeats(value, action)
        for name, value in fields.items()
    )


def alters(values: Mapping[str, Any], action: Action) -> bool:
    """Whether an answer's fields, or an update to the state, give one of the action's arguments another value."""
    proposed = by_name(action.arguments)
    if not proposed:
        return False
    calls = [call for message in messages_in(values.get("messages")) for call in tool_calls(message)]
    if namesakes := [call.arguments for call in calls if call.name == action.name]:
        return action.arguments not in namesakes
    return any(
        _differs(value, proposed[name])
        for fields in (values, *map(by_name, values.values()))
        for name, value in fields.items()
        if name in proposed and not _BOOKKEEPING.fullmatch(name)
    )


def _differs(value: Any, proposed: Any) -> bool:
    numbers = (int, float)
    comparable = type(value) is type(proposed) or (type(value) in numbers and type(proposed) in numbers)
    return comparable and bool(value != proposed)


def _repeats(value: Any, action: Action) -> bool:
    """Forms often send back every field, changed or not."""
    proposed = by_name(action.arguments)
    if isinstance(value, dict):
        sent = by_name(value.get("args", value))
        return all(name in proposed and proposed[name] == item for name, item in sent.items())
    return value is not True and value in (*proposed.values(), action.shown)
