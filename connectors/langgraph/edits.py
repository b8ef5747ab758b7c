"""Whether what came with an approval changed the action. A false edit would pass for push-back, so doubt means no."""

import re
from collections.abc import Mapping
from typing import Any

from oversight_health.connectors.langgraph.fields import by_name, first, names, only_item, parsed
from oversight_health.connectors.langgraph.messages import ToolCall, messages_in, tool_calls
from oversight_health.connectors.langgraph.payloads import Action

_EDIT = re.compile(r"edit|modif|amend|revis(?!ion)|updated|updates|changes|changed|overrides|correct(ed|ion)|newarg")
# Fields about the review, which can differ between the request and the answer without the action changing.
_BOOKKEEPING = re.compile(
    r"approv.*|review.*|status|state|type|action|decision|reason|comments?|notes?|feedback|message|name|email|user.*|id"
    r"|time|timestamp|ts|date|.*ed(at|by|on)|editor|editable|.*(reason|comment)"
)
_REPLACEMENTS = names("args arguments parameters params data value content")
_CALL_NAMES = names("name action tool")
_ARGUMENTS = names("args arguments")
_REQUESTS = names("feedback comment comments message instructions note notes")


def is_edit(fields: Mapping[str, Any], action: Action) -> bool:
    """Whether an answer has a field such as `edited_args` that holds something other than what was proposed."""
    return any(
        value and _EDIT.match(name) and not _BOOKKEEPING.fullmatch(name) and not _repeats(value, action)
        for name, value in fields.items()
    )


def edit_in(answer: Any, call: ToolCall) -> ToolCall | None:
    """The call as an answer rewrote it, in the middleware's or Agent Inbox's form."""
    fields = by_name(only_item(answer))
    edit = by_name(fields.get("editedaction") or fields.get("args"))
    name, arguments = first(edit, _CALL_NAMES), first(edit, _ARGUMENTS)
    return ToolCall(call.id, name if isinstance(name, str) else call.name, arguments) if arguments is not None else None


def is_void_edit(fields: Mapping[str, Any], action: Action) -> bool:
    """Whether an answer that calls itself an edit sends back just what was proposed."""
    proposed = by_name(action.arguments)
    sent = [
        parsed(value) if name not in proposed else {name: value}
        for name, value in fields.items()
        if name in _REPLACEMENTS or ((name in proposed or _EDIT.match(name)) and not _BOOKKEEPING.fullmatch(name))
    ]
    for call in map(by_name, sent):
        if (name := first(call, _CALL_NAMES)) and (arguments := first(call, _ARGUMENTS)) is not None:
            return name == action.name and _are_same(parsed(arguments), action.arguments)
    # With a comment, the changes may be asked for in words.
    if not sent or first(fields, _REQUESTS):
        return False
    return all(value and _repeats(value, action) for value in sent)


def _are_same(sent: Any, proposed: Any) -> bool:
    """Whether arguments are equal, allowing for Agent Inbox, which sends every one back as text."""
    if not (isinstance(sent, dict) and isinstance(proposed, dict)):
        return bool(sent == proposed)
    return sent.keys() == proposed.keys() and all(
        value == proposed[name] or (type(value) is str and parsed(f"[{value}]") == [proposed[name]])
        for name, value in sent.items()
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
    """Whether a value is only what was proposed. Forms often send back every field, changed or not."""
    proposed = by_name(action.arguments)
    if isinstance(value, dict):
        sent = by_name(value.get("args", value))
        return all(name in proposed and proposed[name] == item for name, item in sent.items())
    return value is not True and value in (*proposed.values(), action.shown)
