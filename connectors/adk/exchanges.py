"""A request for confirmation in Google ADK, with its answer."""

from dataclasses import dataclass

from oversight_health.connectors.adk.function_calls import Confirmation, Event, Request
from oversight_health.connectors.identity.digests import digest
from oversight_health.connectors.record import Outcome


@dataclass
class Exchange:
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
