"""What ADK's `events` table holds: function calls, their responses, and requests for confirmation."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import orjson
from pydantic import AwareDatetime, BaseModel, ConfigDict, ValidationError
from pydantic.alias_generators import to_camel
from sqlalchemy import Connection, Text, cast, column, or_, select, table

from oversight_health.connectors.accounting import Skips
from oversight_health.connectors.errors import LimitError
from oversight_health.connectors.identity.digests import digest
from oversight_health.connectors.record import Outcome
from oversight_health.connectors.source_settings import MEGABYTE, Limits

CONFIRMATION = "adk_request_confirmation"

# What ADK gives the model in place of the result of a tool that it did not run.
NOT_RUN = {"error": "This tool call is rejected."}

_NOT_AN_EVENT = "not in the layout of an ADK event"


class _Stored(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True)


class Function(_Stored):
    """A call, or the response to one."""

    id: str | None = None
    name: str | None = None
    args: dict[str, Any] | None = None
    response: dict[str, Any] | None = None

    @property
    def arguments(self) -> str:
        return orjson.dumps(self.args or {}, option=orjson.OPT_SORT_KEYS).decode()


class Confirmation(_Stored):
    hint: str | None = None
    confirmed: bool | None = None
    payload: Any = None


class Request(_Stored):
    """The arguments of a call to `CONFIRMATION`. Its own `confirmed` is a placeholder, and always false."""

    original_function_call: Function
    tool_confirmation: Confirmation = Confirmation()


class _Part(_Stored):
    text: str | None = None
    executable_code: Any = None
    function_call: Function | None = None
    function_response: Function | None = None


class _Content(_Stored):
    parts: list[_Part] = []


class _Effects(_Stored):
    requested_tool_confirmations: dict[str, Any] = {}


class _Node(_Stored):
    path: str = ""


class Event(_Stored):
    id: str
    session_id: str
    user_id: str
    author: str = ""
    timestamp: AwareDatetime
    """From the event itself. The table's column of that name has been local time in some releases."""
    content: _Content = _Content()
    actions: _Effects = _Effects()
    node_info: _Node = _Node()

    @property
    def place(self) -> str:
        return f"session {self.session_id} event {self.id}"

    @property
    def hides_calls(self) -> bool:
        """Whether the model ran code, or a workflow ran a function or a tool. ADK stores no call for those."""
        parts = self.content.parts
        return any(part.executable_code for part in parts) or ("/" in self.node_info.path and not parts)

    @property
    def text(self) -> str:
        return " ".join(part.text or "" for part in self.content.parts)

    @property
    def calls(self) -> list[Function]:
        return [part.function_call for part in self.content.parts if part.function_call]

    @property
    def responses(self) -> list[Function]:
        return [part.function_response for part in self.content.parts if part.function_response]


@dataclass
class Exchange:
    """A request for confirmation, with its answer."""

    id: str
    asked: Event
    request: Request
    answered: Event | None = None
    answer: Confirmation | None = None
    was_run: bool | None = None
    """Whether the tool was called after the answer. None while there is no result."""

    @property
    def record_id(self) -> str:
        return digest("adk", self.id)

    @property
    def fields(self) -> dict[str, str]:
        """What a `columns` setting can name."""
        payload = self.answer.payload if self.answer and isinstance(self.answer.payload, dict) else {}
        arguments = self.request.original_function_call.args or {}
        # ADK's web client sends the call's own arguments back as the payload.
        own = {key: value for key, value in payload.items() if key not in arguments and type(value) in (str, int)}
        return {"user_id": self.asked.user_id} | {f"payload.{key}": str(value) for key, value in own.items()}

    @property
    def outcome(self) -> Outcome:
        if self.answered is None:
            return "pending"
        # An answer that is only a payload means whatever its tool takes it to mean.
        if self.answer is None or (self.answer.confirmed is None and self.answer.payload is not None):
            return "unknown"
        return "approved" if self.answer.confirmed else "rejected"

    @property
    def executed(self) -> bool | None:
        # A tool that asks by itself is run again to be told of a refusal, so its result then proves nothing.
        return None if self.was_run and self.outcome != "approved" else self.was_run


def events_like(connection: Connection, patterns: Sequence[str], limits: Limits, skips: Skips) -> Iterator[Event]:
    """The events whose JSON matches any LIKE pattern, one session after another. The database leaves out the rest."""
    text = cast(column("event_data"), Text)
    keys = column("id", Text), column("session_id", Text), column("user_id", Text)
    statement = select(*keys, text).select_from(table("events")).where(or_(*map(text.like, patterns)))
    rows = connection.execute(statement.order_by(*keys[1:]), execution_options={"stream_results": True})
    for id, session, user, data in rows:
        if len(data) > limits.blob_mb * MEGABYTE:
            raise LimitError(f"The event {id}", "blob_mb", limits.blob_mb)
        try:
            yield Event.model_validate(orjson.loads(data) | {"id": id, "session_id": session, "user_id": user})
        except (ValueError, TypeError):
            skips.add(_NOT_AN_EVENT, [f"session {session} event {id}"])


def confirmation_in(response: dict[str, Any] | None) -> Confirmation | None:
    """An answer as ADK takes it: bare, or wrapped in `response` as its web client sends it. None if ADK would not."""
    with suppress(ValidationError):
        found = response["response"] if response and response.keys() == {"response"} else response
        parse = Confirmation.model_validate_json if isinstance(found, str) else Confirmation.model_validate
        return parse(found, extra="forbid")  # type: ignore[arg-type]
    return None
