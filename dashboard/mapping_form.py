"""Drop-downs for how a source is read: its columns, outcome words, date order, encoding and static pauses."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, get_args

import streamlit as st

from oversight_health.connectors.errors import MappingError
from oversight_health.connectors.reading import SourceAccount
from oversight_health.connectors.record import Outcome
from oversight_health.connectors.settings import DurationUnit, Source
from oversight_health.dashboard.dataset import Attempt
from oversight_health.dashboard.markup import aside, tag, write
from oversight_health.dashboard.words import OUTCOME_WORDS

COLUMN_WORDS = {
    "outcome": "The answer",
    "approver": "Who decided",
    "gate": "Gate or action",
    "requested_at": "When it was requested",
    "opened_at": "When it was opened",
    "decided_at": "When it was decided",
    "elapsed": "How long it waited",
    "requester": "Who asked",
    "shown": "What was shown",
    "parameters": "The action's details",
    "executed": "Whether it ran",
    "comment": "Approver's comment",
    "policy_reason": "Why it was asked",
    "request_id": "Request id",
    "thread_id": "Thread or case",
    "on_timeout": "What a timeout did",
    "event": "Event name",
    "time": "Event time",
}
_IN_LANGGRAPH = ("approver", "requester", "gate", "outcome", "comment", "policy_reason")
DATE_ORDERS = {"day-first": "Day first (31/12/2026)", "month-first": "Month first (12/31/2026)"}
_ENCODINGS = {
    "cp1252": "Windows, Western (usual for Excel)",
    "utf-16": "Unicode text (UTF-16)",
    "cp1250": "Windows, Central European (cp1250)",
    "cp1251": "Windows, Cyrillic (cp1251)",
    "cp932": "Japanese (cp932)",
    "gb18030": "Chinese (GB18030)",
    "cp949": "Korean (cp949)",
    "mac-roman": "Old Mac (Mac Roman)",
}
_MOST_ANSWERS = 24


@dataclass(frozen=True)
class _Choice:
    label: str
    options: Mapping[str, str]
    """Their words, by value."""
    unset: str = "Automatic"


def unmatched_columns(account: SourceAccount) -> list[str]:
    """The columns that most figures need and a table was read without, if it has a spare field that may hold them."""
    if account.kind != "table" or set(account.fields) <= set(account.columns.values()):
        return []
    return [column for column in ("approver", "gate") if column not in account.columns]


def mapping_form(attempt: Attempt, account: SourceAccount | None, key: str) -> Source | None:
    """Draw the form. Once it is submitted, return the source as the visitor chose it."""
    source, error = attempt.source, attempt.error if isinstance(attempt.error, MappingError) else None
    stored = source.model_dump(exclude_defaults=True)
    held = stored | {f"columns.{column}": field for column, field in source.columns.items()}
    choices = _choices(source, account, error)

    def select(setting: str) -> str | None:
        choice, value = choices[setting], held.get(setting)
        options = {"": choice.unset} | ({value: value} if value else {}) | dict(choice.options)
        chosen = st.selectbox(
            choice.label,
            options,
            list(options).index(value or ""),
            lambda option: options.get(option, option),
            key=f"{setting}-{key}",
            accept_new_options=setting.startswith("columns."),
        )
        return chosen or None

    lacks_columns = bool(account and unmatched_columns(account))
    is_asking = bool(
        error or lacks_columns or (account and (account.unknown_answers or account.suspected_static_gates))
    )
    frame = st.container() if is_asking else st.expander("Change how it is read")
    with frame, st.form(f"mapping-{key}", border=False, enter_to_submit=False):
        chosen: dict[str, Any] = {}
        if error and error.setting in choices:
            with st.container(width=380):
                chosen[error.setting] = select(error.setting)
        chosen["outcomes"] = _outcomes(source, account, key)
        if nodes := list(dict.fromkeys([*source.static_gates, *(account.suspected_static_gates if account else ())])):
            chosen["static_gates"] = st.multiselect(
                "Static pauses to count as gates", nodes, source.static_gates, key=f"static-{key}"
            )
        with (
            st.expander("Columns, dates and encoding", expanded=lacks_columns) if is_asking else st.container(),
            st.grid(3, min_column_width=210),
        ):
            chosen |= {setting: select(setting) for setting in choices if setting not in chosen}
        if not st.form_submit_button("Read it this way", type="primary" if is_asking else "secondary"):
            return None
    values = held | chosen
    columns = {name.removeprefix("columns."): field for name, field in values.items() if "." in name and field}
    return Source(**{name: value for name, value in values.items() if "." not in name and value} | {"columns": columns})


def _choices(source: Source, account: SourceAccount | None, error: MappingError | None) -> dict[str, _Choice]:
    fields = {field: field for field in (account.fields if account else error.fields if error else ())}
    taken = account.columns if account else {}
    is_graph = account is not None and account.kind in ("checkpoints", "server", "recorder")
    is_events = account is not None and account.kind == "events"
    columns = (
        _IN_LANGGRAPH if is_graph else [name for name in COLUMN_WORDS if is_events or name not in ("event", "time")]
    )
    choices = {
        f"columns.{column}": _Choice(
            COLUMN_WORDS[column],
            fields,
            f"Automatic ({taken[column]})" if column in taken and column not in source.columns else "Automatic",
        )
        for column in columns
    }
    if not is_graph:
        choices["date_order"] = _Choice("Date order", DATE_ORDERS)
        choices["encoding"] = _Choice("Encoding", _ENCODINGS, "UTF-8")
        choices["duration_unit"] = _Choice("Unit of the wait", {unit: unit for unit in get_args(DurationUnit)})
    for setting in ("sheet", "table"):
        if getattr(source, setting):
            choices[setting] = _Choice(setting.capitalize(), {})
    if error and error.setting in ("date_order", "duration_unit") and error.setting in choices:
        choices[error.setting] = replace(choices[error.setting], unset="Choose one")
    if error and error.setting not in ("date_order", "encoding", "duration_unit"):
        name = error.setting.removeprefix("columns.")
        offered = {choice: choice for choice in error.choices} | (fields if name != error.setting else {})
        choices[error.setting] = _Choice(
            COLUMN_WORDS.get(name, name.replace("_", " ").capitalize()), offered, "Choose one"
        )
    return choices


def _outcomes(source: Source, account: SourceAccount | None, key: str) -> dict[Outcome, list[str]]:
    """A drop-down for each answer that was not understood, and for each that has been given a meaning."""
    meanings: dict[str, Outcome] = {word: outcome for outcome, words in source.outcomes.items() for word in words}
    unknown = sorted(account.unknown_answers.items(), key=lambda answer: -answer[1]) if account else []
    words = list(dict.fromkeys([*(word for word, _ in unknown[:_MOST_ANSWERS]), *meanings]))
    outcomes: dict[Outcome, list[str]] = {}
    if not words:
        return outcomes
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
                outcomes.setdefault(meaning, []).append(word)
    if len(unknown) > _MOST_ANSWERS:
        write(aside(f"These are the commonest {_MOST_ANSWERS}. The others appear once these have a meaning."))
    return outcomes
