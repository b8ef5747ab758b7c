"""Tool confirmations in Google ADK's session database, one record for each."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import orjson
import polars as pl
from pydantic import ValidationError
from sqlalchemy import Connection, inspect

from oversight_health.connectors.adk.function_calls import (
    CONFIRMATION,
    Confirmation,
    Event,
    Request,
    confirmation_in,
    events_like,
)
from oversight_health.connectors.errors import MappingError, NoApprovalsError, SourceError
from oversight_health.connectors.identity.digests import digest
from oversight_health.connectors.locations import source_name
from oversight_health.connectors.logs.headings import roles_of
from oversight_health.connectors.logs.phrases import question, quoted
from oversight_health.connectors.logs.skips import Skips
from oversight_health.connectors.reading import DUPLICATE, JOINED, UNRELATED, Reading, SourceAccount
from oversight_health.connectors.record import RECORD_TIME, SCHEMA, Outcome, complete
from oversight_health.connectors.source_settings import Limits, Progress, ReadSettings, Source

_TABLES = {"events", "sessions", "app_states", "user_states"}
_MAPPABLE = ("approver", "requester", "comment")
# What ADK gives the model in place of the result of a tool that it did not run.
_NOT_RUN = {"error": "This tool call is rejected."}
_STOCK_HINT = "Please approve or reject the tool call "


@dataclass
class _Exchange:
    """A request for confirmation, and what came of it."""

    id: str
    asked: Event
    request: Request
    answered: Event | None = None
    answer: Confirmation | None = None
    was_run: bool | None = None
    """Whether the tool was called after the answer. None while there is no result."""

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


def is_adk(tables: set[str]) -> bool:
    return tables >= _TABLES


def read_adk(connection: Connection, source: Source, settings: ReadSettings, progress: Progress) -> Reading:
    """A row of the account is a request for confirmation, an answer, or another event that mentions one."""
    name, skips = source_name(source), Skips()
    if "event_data" not in {found["name"] for found in inspect(connection).get_columns("events")}:
        raise SourceError(
            f"{name} is a Google ADK session database in its old layout, which is not read. "
            "Convert a copy with `adk migrate session`, and give that."
        )
    progress(f"Reading the confirmations in {name}")
    exchanges = _exchanges(connection, settings.limits, skips)
    if not exchanges:
        raise NoApprovalsError(
            f"{name} is a Google ADK session database with no readable request for confirmation. Set "
            'require_confirmation on the agent\'s tools, or if another table holds approvals, add table = "..." to its '
            "[[sources]] entry in oversight.toml.",
            "table",
            sorted(set(inspect(connection).get_table_names()) - _TABLES - {"adk_internal_metadata"}),
        )
    _add_results(connection, exchanges, settings.limits)
    fields = sorted({name for exchange in exchanges for name in exchange.fields})
    columns = _columns(fields, source)
    together = Counter(exchange.answered.id for exchange in exchanges if exchange.answered)
    rows = [_record(exchange, columns, together) for exchange in exchanges]
    found = pl.DataFrame(rows, schema={column: SCHEMA[column] for column in rows[0]})
    records = complete(found.with_columns(source=pl.lit(name), shown=pl.col("parameters"), shown_recorded=False))
    return Reading(
        records,
        SourceAccount(
            name=name,
            kind="events",
            rows_read=len(rows) + skips.counts.total(),
            records=len(rows),
            skipped=dict(skips.counts),
            first_skipped=tuple(skips.first),
            columns=columns,
            fields=tuple(fields),
            warnings=tuple(_warnings(records, columns | source.columns)),
            snapshot_at=records.select(RECORD_TIME.max()).item(),
        ),
    )


def _exchanges(connection: Connection, limits: Limits, skips: Skips) -> list[_Exchange]:
    events = events_like(connection, f"%{CONFIRMATION}%", limits, skips)
    exchanges: dict[str | None, _Exchange] = {}
    answers: list[tuple[Event, str | None, Confirmation | None]] = []
    for event in sorted(events, key=lambda event: (event.timestamp, event.id)):
        calls = [call for call in event.calls if call.name == CONFIRMATION]
        responses = [found for found in event.responses if found.name == CONFIRMATION and event.author == "user"]
        answers += [(event, found.id, confirmation_in(found.response)) for found in responses]
        skips.add(UNRELATED, count=not (calls or responses))
        for call in calls:
            if call.id in exchanges:
                skips.add(DUPLICATE)
                continue
            try:
                exchange = _Exchange(call.id or event.id, event, Request.model_validate(call.args))
                exchanges[exchange.id] = exchange
            except ValidationError:
                skips.add("a request for confirmation that names no call", [event.place])
    for event, id, answer in answers:
        if id not in exchanges:
            skips.add("an answer whose request is missing", [event.place])
            continue
        exchange = exchanges[id]
        skips.add(DUPLICATE if exchange.answered else JOINED)
        # ADK acts on the first answer that it can read, and ignores a form that is sent again.
        if exchange.answer is None:
            exchange.answered, exchange.answer = event, answer
    return list(exchanges.values())


def _add_results(connection: Connection, exchanges: list[_Exchange], limits: Limits) -> None:
    """A response from before the answer only says that confirmation is needed."""
    by_call = defaultdict(list)
    for exchange in exchanges:
        by_call[exchange.asked.session_id, exchange.request.original_function_call.id].append(exchange)
    for event in events_like(connection, "%function%esponse%", limits, Skips()):
        for response in event.responses:
            asked = by_call.get((event.session_id, response.id), ())
            earlier = [found for found in asked if found.answered and found.answered.timestamp <= event.timestamp]
            for exchange in earlier[-1:]:
                exchange.was_run = exchange.was_run or response.response != _NOT_RUN


def _columns(fields: list[str], source: Source) -> dict[str, str]:
    for column, name in source.columns.items():
        if column not in _MAPPABLE or (name and name not in fields):
            raise MappingError(
                f"{source_name(source)} is a Google ADK session database. Its columns setting can only take "
                f"{', '.join(_MAPPABLE)} from {quoted(fields)}. Change or remove columns.{column}.",
                f"columns.{column}",
                fields if column in _MAPPABLE else (),
            )
    named = {column: name for name in reversed(fields) for column in _MAPPABLE if column in roles_of(name)}
    return {column: name for column, name in (named | source.columns).items() if name}


def _record(exchange: _Exchange, columns: Mapping[str, str], together: Counter[str]) -> dict[str, Any]:
    call, answered = exchange.request.original_function_call, exchange.answered
    hint = exchange.request.tool_confirmation.hint or ""
    mapped = {column: exchange.fields.get(columns.get(column, "")) for column in _MAPPABLE}
    return mapped | {
        "record_id": digest("adk", exchange.id),
        "batch_id": digest("adk", answered.id) if answered and together[answered.id] > 1 else None,
        "thread_id": exchange.asked.session_id,
        "gate": call.name,
        "outcome": exchange.outcome,
        "approver": mapped["approver"] if answered else None,
        "requested_at": exchange.asked.timestamp,
        "decided_at": answered.timestamp if answered else None,
        "parameters": orjson.dumps(call.args or {}, option=orjson.OPT_SORT_KEYS).decode(),
        "policy_reason": None if hint.startswith(_STOCK_HINT) else hint or None,
        "executed": exchange.executed,
    }


def _warnings(records: pl.DataFrame, columns: Mapping[str, str]) -> list[str]:
    warnings = []
    if "approver" not in columns:
        warnings.append(question("approver", "user_id", "is the conversation's user, who may not be who decided"))
    if unknown := (records["outcome"] == "unknown").sum():
        warnings.append(
            f"{unknown:,} of {records.height:,} answers do not say confirmed: true or false, and count as unknown. "
            "Have the application send that with each answer."
        )
    return warnings
