"""Drop-downs for how a source is read: its sheets, columns, outcome words, date order, encoding and static pauses."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, get_args

import streamlit as st

from oversight_health.analytics.presentation.words import OUTCOME_WORDS
from oversight_health.analytics.wording import counted
from oversight_health.connectors.errors import MappingError
from oversight_health.connectors.gathering import Attempt
from oversight_health.connectors.reading import SourceAccount
from oversight_health.connectors.record import TIME_COLUMNS, Outcome
from oversight_health.connectors.source_settings import COLUMN_KEYS, DurationUnit, Source
from oversight_health.dashboard.components.markup import aside, tag, write
from oversight_health.dashboard.screens.sources.choices import (
    DATE_ORDER,
    ENCODING,
    SWITCHED_OFF,
    Choice,
    answered,
    ask_all,
    flattened,
)

# These always get a drop-down. The others get one once a field has been taken for them.
_USUAL = (
    *("outcome", "approver", "gate", *TIME_COLUMNS, "elapsed", "requester", "shown", "parameters", "executed"),
    *("comment", "policy_reason", "request_id", "thread_id", "on_timeout"),
)
_IN_LANGGRAPH = ("approver", "requester", "gate", "outcome", "comment", "policy_reason")
_CLOCK_WORDS = dict(zip(TIME_COLUMNS, ("requested", "opened", "decided"), strict=True))
_JOIN = " + "
_MOST_ANSWERS = 24
_ADVISED_COLUMN = re.compile(r"columns = \{ (\w+) = ")


def column_words(column: str) -> str:
    return COLUMN_KEYS.get(column, column.replace("_", " ").capitalize())


def unmatched_columns(source: Source, account: SourceAccount) -> list[str]:
    """The columns that most figures need and a table was read without, if it has a spare field that may hold them."""
    if account.kind != "table" or not spare_fields(account):
        return []
    return [column for column in ("approver", "gate") if column not in {*account.columns, *source.columns}]


def column_in_doubt(warning: str) -> str | None:
    """The column that a reader's warning asks the user to set."""
    advised = _ADVISED_COLUMN.search(warning)
    return advised[1] if advised and advised[1] in COLUMN_KEYS else None


def _columns_in_doubt(account: SourceAccount | None) -> list[str]:
    return list(filter(None, map(column_in_doubt, account.warnings if account else ())))


def spare_fields(account: SourceAccount) -> list[str]:
    taken = {part for field in account.columns.values() for part in (field, *field.split(_JOIN))}
    return [field for field in account.fields if field not in taken]


def mapping_form(attempt: Attempt, account: SourceAccount | None, key: str) -> tuple[Source, bool]:
    """Draw the form. Gives the source as its drop-downs now stand, and whether the visitor asked to read it so."""
    source, error = attempt.source, attempt.error if isinstance(attempt.error, MappingError) else None
    choices = _choices(source, account, error)
    held = _with_clocks_apart(flattened(source), choices)
    lacks_columns = bool(account and unmatched_columns(source, account))
    sheets = account.sheets if account else dict.fromkeys(error.choices if error and error.setting == "sheet" else ())
    asks_sheets = len(list(filter(None, sheets.values()))) > 1 and not source.sheet
    has_doubts = account and (account.unknown_answers or account.suspected_static_gates)
    asked = [error.setting] if error else [f"columns.{column}" for column in _columns_in_doubt(account)]
    is_asking = bool(asked or lacks_columns or asks_sheets or has_doubts)
    chosen: dict[str, Any] = {}
    with st.container() if is_asking else st.expander("Change how it is read"):
        if questions := {setting: choices.pop(setting) for setting in list(choices) if setting in asked}:
            with st.container(width=380):
                chosen |= ask_all(questions, held, key)
        if len(sheets) > 1 or source.sheet:
            chosen |= _sheets(source, sheets, key)
        chosen |= _outcomes(source, account, key)
        if nodes := list(dict.fromkeys([*source.static_gates, *(account.suspected_static_gates if account else ())])):
            chosen["static_gates"] = st.multiselect(
                "Static pauses to count as gates", nodes, source.static_gates, key=f"static-{key}"
            )
        with (
            st.expander("Columns, dates and encoding", expanded=lacks_columns) if is_asking else st.container(),
            st.grid(3, min_column_width=210),
        ):
            chosen |= ask_all(choices, held, key)
        pressed = st.button("Read it this way", f"read-{key}", type="primary" if is_asking else "secondary")
    return answered(source, _with_clocks_joined(chosen, account.columns if account else {})), pressed


def _choices(source: Source, account: SourceAccount | None, error: MappingError | None) -> dict[str, Choice]:
    """A drop-down for each setting that suits this kind of source. The one that `error` asks for has no default."""
    fields = {field: field for field in (account.fields if account else error.fields if error else ())}
    taken = {column: field for column, field in (account.columns if account else {}).items() if column in COLUMN_KEYS}
    is_graph = account is not None and account.kind in ("checkpoints", "server", "recorder")
    is_events = account is not None and account.kind == "events"
    usual = (*_USUAL, "event", "time") if is_events else _USUAL
    choices = {}
    columns = _IN_LANGGRAPH if is_graph else (*usual, *taken, *source.columns, *_columns_in_doubt(account))
    for column in columns:
        unset = f"Automatic ({taken[column]})" if column in taken and column not in source.columns else "Automatic"
        options = fields if is_graph else SWITCHED_OFF | fields
        choices[f"columns.{column}"] = Choice(column_words(column), options, unset, takes_any=True)
        if column in _CLOCK_WORDS and fields and not (error and error.setting == f"columns.{column}"):
            choices[f"clock.{column}"] = Choice(
                f"Time of day it was {_CLOCK_WORDS[column]}, if in its own field", fields
            )
    if not is_graph:
        choices["date_order"], choices["encoding"] = DATE_ORDER, ENCODING
        choices["duration_unit"] = Choice("Unit of the wait", {unit: unit for unit in get_args(DurationUnit)})
    if source.table:
        choices["table"] = Choice("Table", {}, takes_any=True)
    if error and error.setting in ("date_order", "duration_unit") and error.setting in choices:
        choices[error.setting] = replace(choices[error.setting], unset="Choose one")
    elif error and error.setting not in ("encoding", "sheet", "location"):
        name = error.setting.removeprefix("columns.")
        offered = {choice: choice for choice in error.choices}
        is_column = name != error.setting
        options = offered | fields | SWITCHED_OFF if is_column else offered
        choices[error.setting] = Choice(column_words(name), options, "Choose one", takes_any=is_column)
    return choices


def _with_clocks_apart(held: dict[str, Any], choices: Mapping[str, Choice]) -> dict[str, Any]:
    """The setting "Date + Time" is shown as two drop-downs."""
    for column in TIME_COLUMNS:
        date, _, clock = held.get(f"columns.{column}", "").partition(_JOIN)
        if f"clock.{column}" in choices and clock in choices[f"clock.{column}"].options:
            held = held | {f"columns.{column}": date, f"clock.{column}": clock}
    return held


def _with_clocks_joined(chosen: dict[str, Any], taken: Mapping[str, str]) -> dict[str, Any]:
    joined = dict(chosen)
    for column in TIME_COLUMNS:
        date, clock = chosen.get(f"columns.{column}"), joined.pop(f"clock.{column}", None)
        if clock and date != "":
            date = (date or taken.get(column, "")).partition(_JOIN)[0]
            joined[f"columns.{column}"] = _JOIN.join(filter(None, [date, clock]))
    return joined


def _sheets(source: Source, records: Mapping[str, int | None], key: str) -> dict[str, list[str] | None]:
    """The `sheet` setting, if the visitor has changed it."""
    chosen = st.multiselect(
        "Sheets to read",
        list(dict.fromkeys([*records, *source.sheets])),
        source.sheets,
        lambda sheet: f"{sheet} ({counted(count, 'record')})" if (count := records.get(sheet)) else sheet,
        key=f"sheets-{key}",
        placeholder="Every sheet",
    )
    return {} if chosen == source.sheets else {"sheet": chosen or None}


def _outcomes(source: Source, account: SourceAccount | None, key: str) -> dict[str, dict[Outcome, list[str]]]:
    """The `outcomes` setting, if changed. It has a drop-down for each answer that is unknown or was given a meaning."""
    meanings: dict[str, Outcome] = {word: outcome for outcome, words in source.outcomes.items() for word in words}
    unknown = sorted(account.unknown_answers.items(), key=lambda answer: -answer[1]) if account else []
    words = list(dict.fromkeys([*(word for word, _ in unknown[:_MOST_ANSWERS]), *meanings]))
    if not words:
        return {}
    chosen: dict[str, Outcome] = {}
    options = list(OUTCOME_WORDS)
    with st.grid(3, min_column_width=210):
        for place, word in enumerate(words):
            with st.container(gap="xxsmall"):
                write(tag("p.small", f"“{word}” means"))
                meaning = st.selectbox(
                    f"Meaning of answer {place + 1}",
                    options,
                    options.index(meanings.get(word, "unknown")),
                    OUTCOME_WORDS.__getitem__,
                    key=f"meaning-{place}-{key}",
                    label_visibility="collapsed",
                )
            if meaning != "unknown" or meanings.get(word) == "unknown":
                chosen[word] = meaning
    if len(unknown) > _MOST_ANSWERS:
        write(aside(f"These are the commonest {_MOST_ANSWERS}. The others appear once these have a meaning."))
    outcomes = {outcome: [word for word in chosen if chosen[word] == outcome] for outcome in chosen.values()}
    return {} if chosen == meanings else {"outcomes": outcomes}
