"""Approvals from a LangGraph checkpointer's database."""

import gc
import os
import sqlite3
from collections.abc import Iterator, Sequence, Set
from contextlib import closing, contextmanager
from operator import attrgetter
from typing import TYPE_CHECKING

import polars as pl

from oversight_health.connectors.errors import SourceError
from oversight_health.connectors.langgraph.blobs import KEY_VARIABLE, Decoder
from oversight_health.connectors.langgraph.bookmark import Bookmark, Changes, context_of, tallies_of
from oversight_health.connectors.langgraph.postgres import PostgresTables
from oversight_health.connectors.langgraph.sqlite import SqliteTables
from oversight_health.connectors.langgraph.survey import Survey
from oversight_health.connectors.langgraph.thread_pages import Mark, Tables
from oversight_health.connectors.langgraph.threads import Thread
from oversight_health.connectors.locations import source_name
from oversight_health.connectors.reading import Reading
from oversight_health.connectors.source_settings import Progress, ReadSettings, Source

if TYPE_CHECKING:
    from sqlalchemy import Connection

_RECENT_THREADS = 5_000
_SAMPLE_THREADS = 60


def is_checkpointer(tables: Set[str]) -> bool:
    return "checkpoints" in tables and not tables.isdisjoint(("writes", "checkpoint_writes"))


def read_checkpointer(
    connection: "sqlite3.Connection | Connection",
    source: Source,
    settings: ReadSettings,
    progress: Progress,
    bookmark: bytes | None = None,
) -> Reading:
    """Read the pauses that a snapshot holds. A checkpointer with none gives no records, and a warning that says so.

    With an earlier read's `bookmark`, threads whose records would be the same are listed and not read.
    """
    name = source_name(source)
    progress(f"Looking for pauses in {name}")
    decoder = Decoder(settings.limits, os.environ.get(KEY_VARIABLE))
    if isinstance(connection, sqlite3.Connection):
        tables: Tables = SqliteTables(connection, decoder, with_routing=bool(source.static_gates))
    elif connection.dialect.name == "postgresql":
        tables = PostgresTables(
            connection, decoder, with_routing=bool(source.static_gates), with_messages=settings.read_actions
        )
    else:
        raise SourceError(
            f"Cannot read {name}: only SQLite and PostgreSQL checkpointers are read directly. "
            "Pass your saver to oversight_health.read() in Python instead."
        )
    with _without_cycle_collection():
        return _read_changes(tables, source, settings, progress, bookmark)


def _read_changes(
    tables: Tables, source: Source, settings: ReadSettings, progress: Progress, bookmark: bytes | None
) -> Reading:
    """Read the threads that have changed since the bookmark, or all of them if it no longer holds."""
    name, marks = source_name(source), tables.marks()
    survey = Survey(source, settings, _sample(tables, marks))
    triggers = {gate: sorted(channels) for gate, channels in survey.triggers.items()}
    context = context_of(os.environ.get(KEY_VARIABLE), name, source.columns, source.outcomes, triggers, settings.limits)
    changes = Changes(Bookmark.opened(bookmark, context), marks, tables)
    wanted = changes.changed
    if not (source.static_gates or settings.read_actions):
        paused = tables.paused(wanted if 2 * len(wanted) < len(marks) else None)
        wanted = [mark for mark in wanted if mark.id in paused]
    wanted, done = sorted(wanted + changes.witnesses, key=attrgetter("place", "id")), 0
    with closing(tables.pages(wanted)) as pages:
        for page in pages:
            progress(f"Reading {name}: {done:,} of {len(wanted):,} threads")
            done += survey.enter(page)
    survey.ledger.settle()
    tallies = tallies_of(survey.ledger.facts)
    if not changes.still_hold(tallies):
        return _read_changes(tables, source, settings, progress, None)
    reading = survey.reading("checkpoints", changes.unread_facts(survey.ledger.facts))
    is_changed = ~pl.col("thread_id").is_in([mark.id for mark in changes.witnesses])
    return Reading(
        reading.records.filter(is_changed) if changes.witnesses else reading.records,
        reading.account,
        actions=None if reading.actions is None else reading.actions.filter(is_changed),
        bookmark=changes.bookmark(tallies, tables.spans).sealed(context),
        unchanged_threads=pl.Series("thread_id", changes.unchanged_ids, pl.String),
    )


@contextmanager
def _without_cycle_collection() -> Iterator[None]:
    """Pause the garbage collector. Threads hold no reference cycles, and looking for some takes a tenth of the read."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _sample(tables: Tables, marks: Sequence[Mark]) -> list[Thread]:
    """Threads spread over the recent ones. Those without an interrupt get their own share, however few they are."""
    recent = sorted(marks, key=attrgetter("newest", "id"), reverse=True)[:_RECENT_THREADS]
    paused = tables.paused(recent)
    groups = ([mark for mark in recent if (mark.id in paused) == is_paused] for is_paused in (False, True))
    chosen = [mark for group in groups for mark in group[:: len(group) // _SAMPLE_THREADS + 1]]
    threads = {thread.id: thread for page in tables.pages(chosen) for thread in page}
    return [threads[mark.id] for mark in chosen]
