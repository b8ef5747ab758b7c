"""Tool calls in chat messages, as Python and JavaScript store them."""

from typing import Any

from msgspec import Struct

from oversight_health.connectors.langgraph.fields import parsed


class ToolCall(Struct):
    id: str
    name: str
    arguments: Any


def messages_in(value: Any) -> list[dict[str, Any]]:
    """The messages in one write to a messages channel."""
    return [message for message in _listed(value) if isinstance(message, dict)]


def _listed(value: Any) -> list[Any]:
    if isinstance(value, dict) and "content" not in value:
        # An `Overwrite` wraps the whole conversation.
        value = value.get("__overwrite__") or value.get("value") or value
    return value if isinstance(value, list) else [value]


def request_in(value: Any) -> tuple[str | None, str]:
    """The id and text of the user's message that ends a graph's input, in any form that LangChain accepts."""
    last = next(reversed(_listed(value)), None)
    if isinstance(last, str):
        return None, last
    if isinstance(last, list) and len(last) == 2:
        last = {"role": last[0], "content": last[1]}
    if not isinstance(last, dict) or "tool_calls" in last or "tool_call_id" in last:
        return None, ""
    # JavaScript gives the kind of message only as its class.
    is_users = (last.get("role") or last.get("type")) in ("user", "human", None)
    return str(last.get("id") or "") or None, text_in(last.get("content")) if is_users else ""


def text_in(content: Any) -> str:
    """A message's content, which can be a list of blocks. One that is not text, such as an image, still counts."""
    if isinstance(content, list):
        blocks = (block.get("text", block) if isinstance(block, dict) else block for block in content)
        return "".join(map(str, blocks)) if content else "[]"
    return "" if content is None else str(content)


def tool_calls(message: dict[str, Any]) -> list[ToolCall]:
    return _calls(message.get("tool_calls"))


def sent_calls(argument: Any) -> list[ToolCall]:
    """The tool calls in a `Send`, whose shape differs from release to release."""
    if isinstance(argument, dict):
        argument = [argument.get("tool_call") or argument.get("lg_tool_call") or argument]
    return _calls(argument)


def _calls(calls: Any) -> list[ToolCall]:
    found = []
    for call in calls if isinstance(calls, list) else ():
        if isinstance(call, dict) and isinstance(call.get("id"), str):
            if isinstance(call.get("name"), str):
                found.append(ToolCall(call["id"], call["name"], call.get("args")))
            elif isinstance(function := call.get("function"), dict) and isinstance(function.get("name"), str):
                found.append(ToolCall(call["id"], function["name"], parsed(function.get("arguments"))))
    return found
