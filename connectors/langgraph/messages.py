"""Tool calls in chat messages, as Python and JavaScript store them."""

from typing import Any

from msgspec import Struct


class ToolCall(Struct):
    id: str
    name: str
    arguments: Any


def messages_in(value: Any) -> list[dict[str, Any]]:
    """The messages in one write to a messages channel."""
    return [message for message in (value if isinstance(value, list) else [value]) if isinstance(message, dict)]


def tool_calls(message: dict[str, Any]) -> list[ToolCall]:
    return _calls(message.get("tool_calls"))


def sent_calls(argument: Any) -> list[ToolCall]:
    """The tool calls in a `Send`, whose shape differs from release to release."""
    if isinstance(argument, dict):
        argument = [argument.get("tool_call") or argument.get("lg_tool_call") or argument]
    return _calls(argument)


def _calls(calls: Any) -> list[ToolCall]:
    return [
        ToolCall(call["id"], call["name"], call.get("args"))
        for call in (calls if isinstance(calls, list) else ())
        if isinstance(call, dict) and isinstance(call.get("id"), str) and isinstance(call.get("name"), str)
    ]
