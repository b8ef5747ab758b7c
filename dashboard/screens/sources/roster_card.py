"""The time zone, the date order and the roster: the questions that it raises, and whether it names the approvers."""

from contextlib import suppress
from dataclasses import replace
from functools import cache
from zoneinfo import available_timezones

import polars as pl
import streamlit as st

from oversight_health.analytics.wording import counted, listed
from oversight_health.connectors.errors import OversightError
from oversight_health.connectors.identity.digests import digest
from oversight_health.connectors.locations import safe_name
from oversight_health.connectors.record import IS_DECISION
from oversight_health.connectors.roster import RosterLayout, RosterQuestionError, roster_layout
from oversight_health.connectors.source_settings import RosterFormat
from oversight_health.dashboard.components.markup import Html, aside, notice, pill, section, tag, write
from oversight_health.dashboard.screens.sources.choices import (
    DATE_ORDER,
    ENCODING,
    SWITCHED_OFF,
    Choice,
    answered,
    ask_all,
    flattened,
    question,
)
from oversight_health.dashboard.state.visit import Visit
from oversight_health.snapshot import Snapshot
from oversight_health.workspace import Workspace
from oversight_health.workspace_edits.drafts import with_settings
from oversight_health.workspace_edits.uploads import place_upload

_COLUMN_WORDS = {
    "approver": "The approver, as your records name them",
    "role": "Their role",
    "team": "Their team",
    "capacity": "Decisions a day",
    "valid_from": "First day in the role",
    "valid_to": "Last day in the role",
}
_ROSTER_ENDINGS = (".csv", ".xlsx")


def zone_and_roster(visit: Visit) -> Workspace:
    """Gives the workspace with the time zone, date order and roster that are on screen."""
    workspace, settings = visit.workspace, visit.workspace.settings
    roster_hint = "The roster lists each approver and role, and optionally their team, daily capacity and dates."
    write(section("Time zone and roster", roster_hint))
    if workspace.is_sample:
        write(aside(f"The sample data uses {settings.timezone} and its own roster. Add a source to choose yours."))
        return workspace
    # The key holds the saved values, so that the drop-downs start afresh when another tab saves others.
    key = digest(settings.timezone, settings.date_order or "", settings.roster or "", str(visit.resets))
    nearby = () if visit.is_shared else sorted(workspace.settings_file.parent.glob("*"))
    files = [str(file) for file in nearby if file.suffix.lower() in _ROSTER_ENDINGS]
    rosters = {safe_name(file): file for file in (*files, *filter(None, [settings.roster]))}
    with st.container(border=True):
        with st.grid(3, min_column_width=210):
            zones = sorted({"UTC", settings.timezone, *_zones()})
            hint = "It decides where a month ends, and what a time with no offset means."
            zone = st.selectbox("Time zone", zones, zones.index(settings.timezone), help=hint, key=f"zone-{key}")
            order = Choice("Usual date order", DATE_ORDER.options).ask(settings.date_order, f"order-{key}")
            names = Choice("Roster", {name: name for name in rosters}, "No roster")
            roster = rosters.get(names.ask(settings.roster and safe_name(settings.roster), f"roster-{key}") or "")
        if upload := st.file_uploader("Or upload a roster", key=f"roster-upload-{key}"):
            roster = str(place_upload(visit.folder, upload.name, upload.getvalue()))
    format = _roster_card(visit, settings.roster) if settings.roster else settings.roster_format
    if roster != settings.roster:
        # A new roster keeps only the choice of columns, which is asked again if they are missing.
        format = RosterFormat(columns=format.columns if roster else {})
    return with_settings(workspace, timezone=zone, date_order=order, roster=roster, roster_format=format)


@cache
def _zones() -> set[str]:
    return available_timezones()


def _roster_card(visit: Visit, roster: str) -> RosterFormat:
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
                chosen = ask_all({asked.setting: choices.pop(asked.setting)}, held, f"roster-asked-{key}")
        else:
            write(tag("div.row", name) if dataset.error else _coverage(name, dataset.snapshot))
        # Choosing columns would show a visitor parts of the roster that were not shared.
        if visit.is_shared and not visit.is_upload(roster):
            return settings.roster_format
        with st.expander("Change how the roster is read"), st.grid(3, min_column_width=210):
            chosen |= ask_all(choices, held, f"roster-{key}")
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
