"""From a pause's payload to the actions it proposes."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from msgspec import Struct

from oversight_health.connectors.langgraph.blobs import Unreadable
from oversight_health.connectors.langgraph.fields import (
    as_text,
    at_path,
    by_name,
    field_key,
    first,
    names,
    parsed,
    present,
)

_BATCHES = names("action_requests tool_calls actions pending_tool_calls")
_WRAPPERS = names("action_request tool_call lg_tool_call proposed_action action tool function request")
_NAMES = names("tool_name action_name tool action proposed_action action_type operation function_name function")
_CALL_NAMES = {**_NAMES, "name": len(_NAMES)}
_ARGUMENTS = names("args arguments tool_args action_args tool_input action_input parameters params")
_CALL_IDS = names("tool_call_id call_id")
_PROSE = names("question prompt message description instruction instructions text title type kind options choices")
_REASONS = names("policy_reason approval_reason policy")
_NOT_SHOWN = names("config review_configs allowed_decisions tool_call_id call_id")
_INBOX_DECISIONS = {"allowaccept": "approve", "allowedit": "edit", "allowrespond": "respond", "allowignore": "reject"}
_MIDDLEWARE = {
    True: ("action_requests", "review_configs", "action_name", "allowed_decisions"),
    False: ("actionRequests", "reviewConfigs", "actionName", "allowedDecisions"),
}
_MOST_NAME_WORDS = 4


class Action(Struct):
    name: str | None = None
    arguments: Any = None
    call_id: str | None = None
    shown: str | None = None
    policy_reason: str | None = None
    allowed: tuple[str, ...] | None = None
    """The decisions on offer, in the middleware's words, where the payload lists them."""


def actions_in(payload: Any) -> list[Action]:
    """One action for each thing proposed, and always at least one. It has no name when the payload names none."""
    if payload is None or isinstance(payload, Unreadable):
        return [Action()]
    if is_middleware_batch(payload) and (requested := _middleware_actions(payload)):
        return requested
    fields = by_name(payload)
    items = payload if isinstance(payload, list) else first(fields, _BATCHES)
    if isinstance(items, list) and items:
        batch = [_action(item, by_name(item)) for item in items]
        if all(action.name for action in batch):
            return batch
    return [_action(payload, fields)]


def is_middleware(payload: Any) -> bool:
    """Whether LangChain's `HumanInTheLoopMiddleware` asked: about a batch of calls, or about one."""
    return is_middleware_batch(payload) or is_middleware_call(payload)


def is_middleware_batch(payload: Any) -> bool:
    return isinstance(payload, dict) and ("review_configs" in payload or "reviewConfigs" in payload)


def is_middleware_call(payload: Any) -> bool:
    return isinstance(payload, dict) and payload.get("type") == "tool_approval"


def allowed_by(response_schema: Any) -> tuple[str, ...] | None:
    """The decisions on offer for one of the middleware's calls, which only its answer's schema lists."""
    only = at_path(response_schema, "properties.type.const")
    offered = at_path(response_schema, "discriminator.mapping")
    return tuple(offered) if isinstance(offered, dict) else (only,) if isinstance(only, str) else None


def _middleware_actions(payload: dict[str, Any]) -> list[Action]:
    """The middleware's batch, in Python's or JavaScript's spelling. Empty if it has been given another shape."""
    requests, configs, name, decisions = _MIDDLEWARE["review_configs" in payload]
    try:
        allowed = {config[name]: tuple(config[decisions]) for config in payload[configs]}
        return [
            Action(item["name"].strip(), item["args"], None, _shown(item), None, allowed.get(item["name"]))
            for item in payload[requests]
        ]
    except (KeyError, TypeError, AttributeError):
        return []


def _action(item: Any, fields: Mapping[str, Any]) -> Action:
    """One proposed action, from a payload or an item of its list. `fields` is `by_name(item)`."""
    if not fields:
        return Action(shown=as_text(item))
    call, inner = item, fields
    # A provider's tool call wraps its function, and a payload wraps that.
    call_id = first(fields, _CALL_IDS)
    for _ in range(2):
        maps = [inner[name] for name in present(inner, _WRAPPERS) if isinstance(inner[name], dict)]
        if not (wrappers := [one for one in maps if _name(by_name(one), is_call=True)]):
            break
        call_id = call_id or (inner.get("id") if "function" in inner else None)
        call, inner = wrappers[0], by_name(wrappers[0])
    arguments = first(inner, _ARGUMENTS)
    name = _name(inner, is_call=call is not item or arguments is not None)
    if arguments is None:
        arguments = _loose_arguments(call, name)
    else:
        arguments = parsed(arguments)
        call_id = call_id or first(inner, _CALL_IDS) or (inner.get("id") if "name" in inner else None)
    reason = first(fields, _REASONS)
    return Action(
        name,
        arguments,
        call_id if isinstance(call_id, str) else None,
        _shown(item),
        reason if isinstance(reason, str) else None,
        _allowed(fields),
    )


def _name(fields: Mapping[str, Any], *, is_call: bool) -> str | None:
    """The action's name. `name` counts only in a call, or it could be a customer's. A sentence is never one."""
    for key in present(fields, _CALL_NAMES if is_call else _NAMES):
        name = fields.get(key)
        if isinstance(name, str) and 0 < len(name.split()) <= _MOST_NAME_WORDS and "?" not in name:
            return name.strip()
    return None


def _loose_arguments(call: dict[Any, Any], name: str | None) -> dict[Any, Any] | None:
    """The fields beside the action's name. A bare question has none, so that two askings are not taken for one."""
    rest = {key: value for key, value in call.items() if not (name and value == name) and _is_shown(key)}
    return rest if any(value is not None and field_key(key) not in _PROSE for key, value in rest.items()) else None


@lru_cache(maxsize=4096)
def _is_shown(key: object) -> bool:
    return field_key(key) not in _NOT_SHOWN


def _shown(item: dict[Any, Any]) -> str:
    # The middleware's own description repeats the arguments, and counting them twice would overstate the reading.
    description = item.get("description")
    if isinstance(description, str) and "\nArgs: " in description:
        return description
    return as_text({key: value for key, value in item.items() if _is_shown(key)})


def _allowed(fields: Mapping[str, Any]) -> tuple[str, ...] | None:
    if isinstance(listed := fields.get("alloweddecisions"), list):
        return tuple(map(str, listed))
    if "config" in fields and (config := by_name(fields["config"])).keys() >= _INBOX_DECISIONS.keys():
        return tuple(decision for flag, decision in _INBOX_DECISIONS.items() if config[flag])
    return None
