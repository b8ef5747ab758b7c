"""An erasure from start to end, across the history and the saved uploads; and the retention that a sync applies."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, time, timedelta
from difflib import get_close_matches
from pathlib import Path
from zoneinfo import ZoneInfo

import polars as pl

from oversight_health.analytics.accounts import is_shared
from oversight_health.analytics.wording import counted, day_name
from oversight_health.connectors.action import ACTION_TEXT
from oversight_health.connectors.errors import SettingsError, SourceError
from oversight_health.connectors.gathering import attempt
from oversight_health.connectors.history.access import history_exists, open_history
from oversight_health.connectors.history.rewriting import holds_text
from oversight_health.connectors.history.store import reading_history, writing_history
from oversight_health.connectors.history.stored_rows import known_in
from oversight_health.connectors.identity.names import name_key
from oversight_health.connectors.locations import safe_name, source_name
from oversight_health.connectors.reconciling.erased import Erased, Erasure
from oversight_health.connectors.reconciling.known import Known
from oversight_health.connectors.record import names_in, no_records
from oversight_health.connectors.source_settings import Progress, Source
from oversight_health.evidence.privacy import erasing
from oversight_health.evidence.privacy.erasing import Order, Reach, StandIns
from oversight_health.evidence.privacy.pseudonyms import KEY_VARIABLE, Pseudonyms
from oversight_health.evidence.reviews.keeping import load_reviews, signature
from oversight_health.evidence.reviews.review_entries import Reviewer
from oversight_health.workspace import Workspace
from oversight_health.workspace_edits.drafts import with_settings
from oversight_health.workspace_edits.saved_uploads import delete_uploads, saved_uploads, uploads_touched

TEXT_TURNED_OFF = "history_keeps_text was turned off."

_LIST = 10
_BY = "the retention settings"


@dataclass(frozen=True, repr=False)
class Plan:
    erasure: Erasure
    order: Order
    uploads: tuple[Source, ...]
    preview: tuple[str, ...]
    """What will happen, and what will stay for the user to see to."""


def plan_erasure(
    workspace: Workspace,
    people: Sequence[str] = (),
    threads: Sequence[str] = (),
    all_text: bool = False,
    progress: Progress = lambda _: None,
) -> Plan:
    """What erasing these would do. It changes nothing."""
    settings = workspace.settings
    if all_text and settings.history_keeps_text:
        raise SettingsError(
            "The next sync would bring the text back. Put `history_keeps_text = false` in the settings first."
        )
    known = open_history(settings.history, progress, actions=True)[0] or Known()
    # A source can spell the name in a way that the history has not seen yet.
    readings = [
        attempt(source, settings, progress).reading for source in [*settings.sources, *saved_uploads(workspace)]
    ]
    seen = pl.concat([known.rows, no_records(), *(it.records for it in readings if it)], how="diagonal")
    acted = [known.actions, *(it.actions for it in readings if it and it.actions is not None)]
    actions = pl.concat(it.select("thread_id", "record_id", "at", *ACTION_TEXT) for it in acted)
    seen = pl.concat([seen, actions], how="diagonal")
    with reading_history(settings.history) as connection:
        names = {*names_in(seen).unique(), *(erasing.names_held(connection) if connection else ())}
    stand_ins, now = StandIns(known.erased), datetime.now(ZoneInfo(settings.timezone))
    if not stand_ins.given.isdisjoint([*people, *threads]):
        raise SettingsError("That is a stand-in already. Give the name or id that a source has.")
    for thread in threads:
        if not (known.erased.thread(thread) or (seen["thread_id"] == thread).any()):
            raise SettingsError(f'No record has the thread "{thread}". Check the id: letter case counts.')
    hidden, spelled, said = [], set[str](), []
    # A later export can run the words together.
    joined = {name_key(name) for name in (*people, *names)} - {*names, *people}
    listed = names.union(settings.aliases, *settings.aliases.values())
    for spellings in erasing.spellings_of(people, {*names, *joined}, settings.aliases):
        is_program = bool(erasing.programs_among(spellings, settings.aliases, settings.bots))
        hidden.append(stand_ins.person(spellings, is_program))
        alone = Erasure(by="", at=now, hidden_people=(hidden[-1],))
        if not (spellings & names or any(map(known.erased.person, spellings)) or _is_mentioned(workspace, alone, seen)):
            raise SettingsError(nobody_called(next(name for name in people if name in spellings), names))
        spelled |= spellings
        said.append(f"To be replaced by one stand-in: {', '.join(sorted(spellings & listed or spellings - joined))}.")
    erasure = Erasure(by="", at=now, hidden_people=tuple(hidden), hidden_threads=tuple(map(stand_ins.thread, threads)))
    order = Order(erasure, settings.aliases, spelled, all_text, pseudonyms_if_keyed())
    reach, uploads = _reach(workspace, order), uploads_touched(workspace, Erased((erasure,)))
    said.append(
        f"In {safe_name(settings.history)}, this changes {reach.in_words} "
        f"({counted(reach.rows, 'stored version')}) and {reach.entries:,} of the reviews, sign-offs and other entries."
    )
    if uploads:
        said.append(
            f"Saved uploads to be deleted: {', '.join(map(source_name, uploads))}. Those that are sources are added to "
            "the history first, and cannot be read another way afterwards."
        )
    said += _staying(workspace, erasure, names - spelled, seen["gate"])
    return Plan(erasure, order, tuple(uploads), (*said, _out_of_reach(workspace, uploads, bool(people))))


def _reach(workspace: Workspace, order: Order) -> Reach:
    with reading_history(workspace.settings.history) as connection:
        return erasing.reach_of(connection, order) if connection else Reach()


def _is_mentioned(workspace: Workspace, erasure: Erasure, rows: pl.DataFrame) -> bool:
    """Whether any text mentions the person, as it may a customer who is never an approver or requester."""
    erased = Erased((erasure,))
    return (
        not erased.rows(rows).equals(rows)
        or bool(uploads_touched(workspace, erased))
        or _reach(workspace, Order(erasure, {})) != Reach()
    )


def _staying(workspace: Workspace, erasure: Erasure, others: set[str], gates: pl.Series) -> Iterator[str]:
    erased = Erased((erasure,))
    if alike := sorted(name for name in others if erased.replaced(name) != name):
        yield (
            f"These count as other people, and stay: {', '.join(alike[:_LIST])}. "
            "If one is the same person, add it to `aliases` first."
        )
    if alike := sorted(gate for gate in gates.drop_nulls().unique() if erased.replaced(gate) != gate):
        yield f"Gates keep their names, since the settings rest on them: {', '.join(alike[:_LIST])}."
    if erasure.hidden_threads:
        yield "A thread's approvers and requesters keep their names. Erase one with --person."
    is_hidden = any(it.pseudonymised for it in load_reviews(workspace.settings.history))
    if erasure.hidden and is_hidden and not pseudonyms_if_keyed():
        yield f"Reviews written under pseudonyms are reached only if {KEY_VARIABLE} is set. Set it first."


def pseudonyms_if_keyed() -> Pseudonyms | None:
    return Pseudonyms.from_environment() if os.environ.get(KEY_VARIABLE, "").strip() else None


def nobody_called(name: str, names: set[str]) -> str:
    by_key = {name_key(it): it for it in sorted(names)}
    near = [by_key[key] for key in get_close_matches(name_key(name), by_key, n=3, cutoff=0.7)]
    return f'Nothing is held under "{name}". ' + (f"Did you mean {' or '.join(near)}?" if near else "Check the name.")


def _out_of_reach(workspace: Workspace, uploads: Sequence[Source], is_person: bool) -> str:
    settings = workspace.settings
    sources = ", ".join(source_name(source) for source in settings.sources if source not in uploads)
    places = [
        f"the sources ({sources})" if sources else "the sources",
        "backups and copies of the history",
        "packs, exports and alerts already sent",
        "a running dashboard, until it is refreshed",
    ]
    if is_person:
        places.append(f"the settings ({workspace.settings_file.name})")
    if is_person and settings.roster:
        places.append(f"the roster ({Path(settings.roster).name}), where you should put the stand-in for the name")
    if "://" in settings.history and not settings.history.startswith("sqlite"):
        places.append("PostgreSQL's write-ahead log, replicas and statistics")
    return f"Out of reach, so see to these yourself: {'; '.join(places)}."


def erase(workspace: Workspace, plan: Plan, who: Reviewer, note: str, progress: Progress = lambda _: None) -> None:
    """Carry out a plan. The history is erased first, so that uploads are taken in filtered. It is safe to repeat."""
    signed, history = signature(who, note), workspace.settings.history
    if not signed["note"]:
        raise SettingsError('An erasure is kept with its reason. Add one, such as --note "Request 2026-14".')
    order = replace(plan.order, erasure=plan.erasure.model_copy(update=signed))
    with writing_history(history, progress) as connection:
        progress("Erasing")
        erasing.carry_out(connection, order)
    try:
        if sources := [source for source in plan.uploads if source in workspace.settings.sources]:
            with_settings(workspace, sources=sources).sync(history, progress, full=True)
        delete_uploads(workspace, plan.uploads)
    except (SourceError, SettingsError) as error:
        raise SourceError(f"The history is erased, but the uploads are not. {error}\nThen erase again.") from None
    finally:
        progress("Removing the old bytes")
        erasing.remove_old_bytes(history)


def keeps_unwanted_text(workspace: Workspace, history: str) -> bool:
    """Whether text is still there from before `history_keeps_text` was turned off."""
    if workspace.settings.history_keeps_text:
        return False
    with reading_history(history) as connection:
        return bool(connection and holds_text(connection))


def apply_retention(workspace: Workspace, history: str, progress: Progress = lambda _: None) -> list[str]:
    """Erase what has passed the retention periods, after a sync. Gives a sentence for each thing that was done."""
    settings = workspace.settings
    if not ((settings.keep_text_days or settings.keep_names_months) and history_exists(history)):
        return []
    now = datetime.now(ZoneInfo(settings.timezone))
    today, names_before, limits = datetime.combine(now.date(), time(), now.tzinfo), None, []
    if settings.keep_text_days:
        limits.append(today - timedelta(settings.keep_text_days))
    if settings.keep_names_months:
        # Whole months, since a person under two names in one month would be judged as two.
        year, month = divmod(now.year * 12 + now.month - 1 - settings.keep_names_months, 12)
        limits.append(names_before := today.replace(year=year, month=month + 1, day=1))
    rule = f"no text from before {day_name(max(limits).date())}"
    rule += f", and no names from before {day_name(names_before.date())}." if names_before else "."
    with writing_history(history, progress) as connection:
        progress("Applying the retention periods")
        stand_ins = StandIns(known_in(connection, rows=False).erased)
        names = erasing.names_held(connection, names_before) - stand_ins.given if names_before else set()
        names -= {*filter(is_shared, names), *erasing.programs_among(names, settings.aliases, settings.bots), _BY}
        people = erasing.spellings_of(names, (), settings.aliases)
        erasure = Erasure(
            by=_BY,
            at=now,
            note=rule,
            hidden_people=tuple(stand_ins.person(spellings, in_text=False) for spellings in people),
            names_before=names_before,
            text_before=max(limits),
        )
        order = Order(erasure, settings.aliases, names, False, pseudonyms_if_keyed(), settings.acceptance_days)
        reach = erasing.carry_out(connection, order, unless_idle=True)
    said = []
    if reach != Reach():
        erasing.remove_old_bytes(history)
        entries = f", and {reach.entries:,} of the reviews and other entries" if reach.entries else ""
        said.append(f"Retention changed {reach.in_words}{entries}. The history holds {rule}")
    # Only a sync of all the configured sources into the configured history has surely taken the uploads in.
    if workspace.uses_history and history == settings.history:
        uploads = uploads_touched(workspace, Erased((erasure,)))
        delete_uploads(workspace, uploads)
        said += [
            f"Retention deleted the saved upload {source_name(it)}." for it in uploads if not settings.pseudonymise
        ]
    return said
