"""Approvals from a LangGraph checkpointer's database."""

import gc
import os
import sqlite3
from collections.abc import Iterator, Sequence, Set
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from oversight_health.connectors.errors import SourceError
from oversight_health.connectors.langgraph.blobs import KEY_VARIABLE, Decoder
from oversight_health.connectors.langgraph.postgres import PostgresTables
from oversight_health.connectors.langgraph.sqlite import SqliteTables
from oversight_health.connectors.langgraph.survey import read_threads
from oversight_health.connectors.langgraph.tables import Sized, Tables
from oversight_health.connectors.langgraph.threads import Thread
from oversight_health.connectors.locations import source_name
from oversight_health.connectors.reading import Reading
from oversight_health.connectors.settings import Progress, ReadSettings, Source

if TYPE_CHECKING:
    from sqlalchemy import Connection

_RECENT_THREADS = 5_000
_SAMPLE_THREADS = 60
_PROGRESS_THREADS = 1_000


def is_checkpointer(tables: Set[str]) -> bool:
    return "checkpoints" in tables and not tables.isdisjoint(("writes", "checkpoint_writes"))


def read_checkpointer(
    connection: "sqlite3.Connection | Connection", source: Source, settings: ReadSettings, progress: Progress
) -> Reading:
    """Read the pauses that a snapshot holds. A checkpointer with none gives no records, and a warning that says so."""
    name = source_name(source)
    progress(f"Looking for pauses in {name}")
    decoder = Decoder(settings.limits, os.environ.get(KEY_VARIABLE))
    if isinstance(connection, sqlite3.Connection):
        tables: Tables = SqliteTables(connection, decoder, with_routing=bool(source.static_gates))
    elif connection.dialect.name == "postgresql":
        tables = PostgresTables(connection, decoder, with_routing=bool(source.static_gates))
    else:
        raise SourceError(
            f"Cannot read {name}: only SQLite and PostgreSQL checkpointers are read directly. "
            "Pass your saver to oversight_health.read() in Python instead."
        )
    paused = tables.paused_threads()
    wanted = tables.all_threads() if source.static_gates else paused

    def with_progress(threads: Iterator[Thread]) -> Iterator[Thread]:
        for done, thread in enumerate(threads):
            if done % _PROGRESS_THREADS == 0:
                progress(f"Reading {name}: {done:,} of {len(wanted):,} threads")
            yield thread

    with _without_cycle_collection(), closing(tables.threads(wanted)) as threads:
        sample = list(tables.threads(_sample(tables.recent_threads(_RECENT_THREADS), paused)))
        return read_threads(with_progress(threads), sample, source)


@contextmanager
def _without_cycle_collection() -> Iterator[None]:
    """Threads hold no reference cycles, and searching their rows for some takes a tenth of the read."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _sample(recent: Sequence[Sized], paused: Sequence[Sized]) -> list[Sized]:
    """Threads spread over the recent ones. Those without an interrupt get their own share, however few they are."""
    paused_ids = {thread_id for thread_id, _ in paused}
    groups = ([thread for thread in recent if (thread[0] in paused_ids) == is_paused] for is_paused in (False, True))
    return [thread for group in groups for thread in group[:: len(group) // _SAMPLE_THREADS + 1]]
