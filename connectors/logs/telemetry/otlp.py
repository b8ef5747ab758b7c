"""The log records and spans in OpenTelemetry's JSON files, with their attributes as plain text."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import orjson

from oversight_health.connectors.logs.formats.json_files import JsonObject

_AGENTS = ("claude_code.", "codex.", "gemini_cli.")
_BATCHES = {"resourceLogs": ("scopeLogs", "logRecords"), "resourceSpans": ("scopeSpans", "spans")}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass(frozen=True, slots=True)
class Signal:
    """A log record or a span."""

    name: str
    attributes: Mapping[str, str]
    place: str
    at: datetime | None = None
    """When the event happened, or the span ended."""
    started_at: datetime | None = None
    span: tuple[str, str] | None = None
    parent: tuple[str, str] | None = None

    def get(self, *keys: str) -> str | None:
        """The first of these attributes that has a value."""
        return next(filter(None, map(self.attributes.get, keys)), None)

    @property
    def session(self) -> str | None:
        return self.get("session.id", "conversation.id")


def is_telemetry(found: JsonObject) -> bool:
    return bool(found.keys() & {*_BATCHES, "resourceMetrics"}) or _flattened(found, "").name.startswith(_AGENTS)


def signals_in(found: JsonObject, place: str) -> Iterator[Signal]:
    """The signals in one object. Raises `AttributeError`, `KeyError` or `TypeError` if it is not in OTLP's shape."""
    if not found.keys() & _BATCHES.keys():
        yield _flattened(found, place)
    for batch, (scopes, items) in _BATCHES.items():
        for resource in found.get(batch) or ():
            shared = _attributes(resource.get("resource") or {})
            for scope in resource.get(scopes) or ():
                for item in scope.get(items) or ():
                    make = _span if items == "spans" else _event
                    yield make(item, shared | _attributes(item), place)


def tool_in(parts: Sequence[Signal]) -> str | None:
    name = next(filter(None, (part.get("tool_name") for part in parts)), None)
    if name != "mcp_tool":
        return name
    try:
        details = orjson.loads(next(filter(None, (part.get("tool_parameters") for part in parts)), ""))
        return f"mcp__{details['mcp_server_name']}__{details['mcp_tool_name']}"
    except (ValueError, KeyError, TypeError):
        return name


def arguments_in(parts: Sequence[Signal]) -> str | None:
    return next(filter(None, (part.get("tool_input", "tool_parameters", "arguments") for part in parts)), None)


def _flattened(found: JsonObject, place: str) -> Signal:
    """One event to an object, as log stores export them."""
    attributes = found["attributes"] if isinstance(found.get("attributes"), dict) else found
    return _event(found, {key: _text(value) for key, value in attributes.items()}, place)


def _event(item: JsonObject, attributes: dict[str, str], place: str) -> Signal:
    body = _text(item.get("body"))
    name = body if body.startswith(_AGENTS) and " " not in body else attributes.get("event.name", "")
    name = name or _text(item.get("eventName"))
    # Claude Code puts its own name in the body only, which not every exporter keeps.
    if name and "." not in name and ("session.id" in attributes or "tool_use_id" in attributes):
        name = f"claude_code.{name}"
    at = (
        _iso_time(attributes.get("event.timestamp", ""))
        or _unix_time(item.get("timeUnixNano"))
        or _unix_time(item.get("observedTimeUnixNano"))
    )
    return Signal(name, attributes, place, at)


def _span(item: JsonObject, attributes: dict[str, str], place: str) -> Signal:
    trace = _text(item.get("traceId"))
    return Signal(
        name=_text(item.get("name")),
        attributes=attributes,
        place=place,
        at=_unix_time(item.get("endTimeUnixNano")),
        started_at=_unix_time(item.get("startTimeUnixNano")),
        span=(trace, _text(item.get("spanId"))),
        parent=(trace, _text(item.get("parentSpanId"))),
    )


def _attributes(item: JsonObject) -> dict[str, str]:
    return {pair["key"]: _text(pair.get("value")) for pair in item.get("attributes") or ()}


def _text(value: Any) -> str:
    """A scalar, bare or as OTLP wraps it (`{"intValue": "7"}`). Anything else is empty."""
    if isinstance(value, dict) and len(value) == 1:
        (value,) = value.values()
    return str(value) if isinstance(value, str | int | float) else ""


def _iso_time(text: str) -> datetime | None:
    try:
        moment = datetime.fromisoformat(text)
        return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    except (ValueError, OverflowError):
        return None


def _unix_time(nanoseconds: Any) -> datetime | None:
    """The time, or None for the zero that OTLP writes when it does not know."""
    try:
        return _EPOCH + timedelta(microseconds=int(nanoseconds) // 1000) if int(nanoseconds) > 0 else None
    except (TypeError, ValueError, OverflowError):
        return None
