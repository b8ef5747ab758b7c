"""The roster: the questions that it raises, and whether it names the people in the records."""

from contextlib import suppress
from dataclasses import replace

import polars as pl
import streamlit as st

from oversight_health.analytics.wording import counted, listed
from oversight_health.connectors.errors import OversightError
from oversight_health.connectors.identity.digests import digest
from oversight_health.connectors.locations import safe_name
from oversight_health.connectors.record import IS_DECISION
from oversight_health.connectors.roster import RosterLayout, RosterQuestionError, roster_layout
from oversight_health.connectors.source_settings import RosterFormat
from oversight_health.dashboard.components.markup import Html, notice, pill, tag, write
from oversight_health.dashboard.screens.sources.choices import (
    DATE_ORDER,
    ENCODING,
    SWITCHED_OFF,
    Choice,
    answered,
    flattened,
    question,
)
from oversight_health.dashboard.state.visit import Visit
from oversight_health.snapshot import Snapshot

_COLUMN_WORDS = {
    "approver": "The approver, as your records name them",
    "role": "Their role",
    "team": "Their team",
    "capacity": "Decisions a day",
    "valid_from": "First day in the role",
    "valid_to": "Last day in the role",
}


def roster_card(visit: Visit, roster: str) -> RosterFormat:
    """Draw it, and give how the roster is to be read, as its drop-downs now stand."""
    dataset, settings = visit.dataset, visit.workspace.settings
    asked = dataset.error if isinstance(dataset.error, RosterQuestionError) else None
    layout = RosterLayout()
    with suppress(OversightError):
        layout = roster_layout(roster, settings)
    choices, held = _choices(layout, asked), flattened(settings.roster_format)
    key = digest(roster, settings.roster_format.model_dump_json(), str(visit.resets))[:16]
    chosen: dict[str, str | None] = {}
    with st.container(border=True, key="roster"):
        name = tag("h3", safe_name(roster))
        if asked:
            write(tag("div.row", name, pill("watch", "Needs a choice")), question(asked))
            with st.container(width=380):
                chosen[asked.setting] = choices[asked.setting].ask(held.get(asked.setting), f"roster-asked-{key}")
        else:
            write(tag("div.row", name) if dataset.error else _coverage(name, dataset.snapshot))
        # Choosing columns would show a visitor parts of the roster that were not shared.
        if visit.is_shared and not visit.is_upload(roster):
            return settings.roster_format
        with st.expander("Change how the roster is read"), st.grid(3, min_column_width=210):
            for setting in [setting for setting in choices if setting not in chosen]:
                chosen[setting] = choices[setting].ask(held.get(setting), f"roster-{setting}-{key}")
    return answered(settings.roster_format, chosen)


def _choices(layout: RosterLayout, asked: RosterQuestionError | None) -> dict[str, Choice]:
    fields = {field: field for field in layout.fields}
    choices = {
        f"columns.{column}": Choice(
            words,
            fields if column == "approver" else SWITCHED_OFF | fields,
            f"Automatic ({layout.recognised[column]})" if column in layout.recognised else "Automatic",
        )
        for column, words in _COLUMN_WORDS.items()
    }
    sheets = {sheet: sheet for sheet in layout.sheets}
    choices["date_order"] = replace(DATE_ORDER, label="Date order of the roster")
    choices["encoding"] = replace(ENCODING, label="Encoding of the roster")
    choices["sheet"] = Choice("Sheet of the roster", sheets | {"": "Every sheet"} if sheets else {})
    if asked:
        offered = {choice: choices[asked.setting].options.get(choice, choice) for choice in asked.choices}
        options = ENCODING.options if asked.setting == "encoding" else offered
        choices[asked.setting] = replace(choices[asked.setting], options=options, unset="Choose one")
    return {setting: choice for setting, choice in choices.items() if choice.options}


def _coverage(name: Html, snapshot: Snapshot) -> list[Html | None]:
    """With the wrong column for the approver, a roster matches nobody, and every approval looks unentitled."""
    named = set(snapshot.roster["approver"])
    approvers = set(snapshot.records.select(pl.col("approver").filter(IS_DECISION).drop_nulls().unique()).to_series())
    missing = sorted(approvers - named)
    sentence = (
        f"It lacks {len(missing):,} of the {counted(len(approvers), 'approver')} in your records. "
        "If it has them under other names, choose that column below. Missing:"
    )
    return [
        tag("div.row", name, pill("watch", "Check it") if missing else pill("clear", "Read")),
        tag("p", f"The roster names {counted(len(named), 'person', 'people')}."),
        notice("watch", sentence, listed(missing)) if missing else None,
    ]
