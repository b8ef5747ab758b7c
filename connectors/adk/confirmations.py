"""Tool confirmations in Google ADK's session database, one record for each."""

from collections import Counter
from collections.abc import Mapping

from pydantic import ValidationError
from sqlalchemy import Connection, inspect

from oversight_health.connectors.accounting import (
    MAPPABLE,
    Row,
    Skips,
    actions_of,
    agent_tool_warnings,
    fields_taken,
    question,
    reading_of,
)
from oversight_health.connectors.action import IS_CALL
from oversight_health.connectors.adk.session_events import (
    CONFIRMATION,
    Confirmation,
    Event,
    Exchange,
    Request,
    confirmation_in,
    events_like,
)
from oversight_health.connectors.adk.tool_runs import tool_runs
from oversight_health.connectors.errors import NoApprovalsError, SourceError
from oversight_health.connectors.identity.digests import digest
from oversight_health.connectors.locations import source_name
from oversight_health.connectors.logs.headings import roles_of
from oversight_health.connectors.reading import DUPLICATE, JOINED, UNRELATED, Reading
from oversight_health.connectors.source_settings import Limits, Progress, ReadSettings, Source

_TABLES = {"events", "sessions", "app_states", "user_states"}
_STOCK_HINT = "Please approve or reject the tool call "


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
    actions = actions_of(tool_runs(connection, exchanges, source, settings), source)
    others = sorted(set(inspect(connection).get_table_names()) - _TABLES - {"adk_internal_metadata"})
    if not exchanges and (others or actions.filter(IS_CALL).is_empty()):
        raise NoApprovalsError(
            f"{name} is a Google ADK session database with no readable request for confirmation. Set "
            'require_confirmation on the agent\'s tools, or if another table holds approvals, add table = "..." to its '
            "[[sources]] entry in oversight.toml.",
            "table",
            others,
        )
    fields = sorted({"user_id", *(field for exchange in exchanges for field in exchange.fields)})
    named = {column: field for field in reversed(fields) for column in MAPPABLE if column in roles_of(field)}
    columns = fields_taken(fields, named, source, "a Google ADK session database")
    together = Counter(exchange.answered.id for exchange in exchanges if exchange.answered)
    rows = [_record(exchange, columns, together) for exchange in exchanges]
    warnings = tuple(_warnings(rows, columns | source.columns))
    if settings.read_actions:
        warnings += tuple(agent_tool_warnings(actions, source))
    return reading_of(rows, source, "events", skips, actions, columns=columns, fields=tuple(fields), warnings=warnings)


def _exchanges(connection: Connection, limits: Limits, skips: Skips) -> list[Exchange]:
    """Each request for confirmation, with the answer that ADK used."""
    events = events_like(connection, [f"%{CONFIRMATION}%"], limits, skips)
    exchanges: dict[str | None, Exchange] = {}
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
                exchange = Exchange(call.id or event.id, event, Request.model_validate(call.args))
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


def _record(exchange: Exchange, columns: Mapping[str, str], together: Counter[str]) -> Row:
    call, answered = exchange.request.original_function_call, exchange.answered
    hint = exchange.request.tool_confirmation.hint or ""
    mapped = {column: exchange.fields.get(columns.get(column, "")) for column in MAPPABLE}
    return mapped | {
        "record_id": exchange.record_id,
        "pause_id": exchange.id,
        "position": 0,
        "batch_id": digest("adk", answered.id) if answered and together[answered.id] > 1 else None,
        "thread_id": exchange.asked.session_id,
        "gate": call.name,
        "outcome": exchange.outcome,
        "approver": mapped["approver"] if answered else None,
        "requested_at": exchange.asked.timestamp,
        "decided_at": answered.timestamp if answered else None,
        "parameters": call.arguments,
        "policy_reason": None if hint.startswith(_STOCK_HINT) else hint or None,
        "executed": exchange.executed,
    }


def _warnings(rows: list[Row], columns: Mapping[str, str]) -> list[str]:
    if not rows:
        return ["no tool has asked for confirmation. Set require_confirmation on those that need a person."]
    warnings = []
    if "approver" not in columns:
        warnings.append(question("approver", "user_id", "is the conversation's user, who may not be who decided"))
    if unknown := sum(row["outcome"] == "unknown" for row in rows):
        warnings.append(
            f"{unknown:,} of {len(rows):,} answers do not say confirmed: true or false, and count as unknown. "
            "Have the application send that with each answer."
        )
    return warnings
