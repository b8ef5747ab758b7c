"""Approvals from a LangGraph checkpointer's database."""

import gc
import os
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import chain
from operator import attrgetter
from typing import TYPE_CHECKING

import polars as pl

from oversight_health.connectors.errors import SourceError
from oversight_health.connectors.langgraph.blobs import KEY_VARIABLE, Decoder
from oversight_health.connectors.langgraph.bookmark import (
    Bookmark,
    Tally,
    context_of,
    facts_in,
    tallies_of,
    witnesses_among,
)
from oversight_health.connectors.langgraph.postgres import PostgresTables
from oversight_health.connectors.langgraph.sqlite import SqliteTables
from oversight_health.connectors.langgraph.survey import Survey
from oversight_health.connectors.langgraph.tables import Mark, Tables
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
    name, key = source_name(source), os.environ.get(KEY_VARIABLE)
    progress(f"Looking for pauses in {name}")
    decoder = Decoder(settings.limits, key)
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
        marks = tables.marks()
        sample = _sample(tables, marks)
        triggers = {gate: sorted(channels) for gate, channels in Survey(source, sample).triggers.items()}
        context = context_of(key, name, source.columns, source.outcomes, triggers, settings.limits)
        reader = _Reader(tables, marks, sample, source, progress, context, settings.read_actions)
        return reader.read(Bookmark.opened(bookmark, context))


@dataclass
class _Reader:
    _tables: Tables
    _marks: list[Mark]
    _sample: list[Thread]
    _source: Source
    _progress: Progress
    _context: bytes
    _reads_actions: bool

    def read(self, earlier: Bookmark) -> Reading:
        survey = Survey(self._source, self._sample)
        changed, unchanged = self._sorted_out(earlier)
        if self._reads_actions:
            survey.follow_actions()
        witnesses = witnesses_among(unchanged)
        wanted = self._wanted(changed) + [unchanged[tally][thread_id] for thread_id, tally in witnesses.items()]
        facts, done = survey.ledger.facts, 0
        with closing(self._tables.pages(sorted(wanted, key=attrgetter("place", "id")))) as pages:
            for page in pages:
                self._progress(f"Reading {source_name(self._source)}: {done:,} of {len(wanted):,} threads")
                done += survey.enter(page)
        survey.ledger.settle()
        tallies = tallies_of(facts)
        if any(tallies.get(thread_id, ()) != tally for thread_id, tally in witnesses.items()):
            # What changed gives other threads a new meaning, as the first yes does to free text at its gate.
            return self.read(Bookmark())
        unread = Counter({tally: len(threads) for tally, threads in unchanged.items()}) - Counter(witnesses.values())
        reading = survey.reading(
            "checkpoints", facts_in(unread, chain.from_iterable(map(facts.__getitem__, witnesses)))
        )
        is_changed = ~pl.col("thread_id").is_in(list(witnesses))
        return Reading(
            reading.records.filter(is_changed) if witnesses else reading.records,
            reading.account,
            actions=None if reading.actions is None else reading.actions.filter(is_changed),
            bookmark=self._bookmark(earlier, changed, unchanged, tallies),
            unchanged_threads=pl.Series("thread_id", list(chain.from_iterable(unchanged.values())), pl.String),
        )

    def _sorted_out(self, earlier: Bookmark) -> tuple[list[Mark], dict[Tally, dict[str, Mark]]]:
        """The threads that have changed, and the others by their tally and id."""
        changed = {mark.digest: mark for mark in self._marks}
        broken = self._tables.broken(earlier.spans)
        unchanged = {
            tally: {mark.id: mark for digest in digests if digest not in broken and (mark := changed.pop(digest, None))}
            for tally, digests in earlier.threads
        }
        return list(changed.values()), unchanged

    def _wanted(self, changed: list[Mark]) -> list[Mark]:
        if self._source.static_gates or self._reads_actions:
            return changed
        paused = self._tables.paused(changed if 2 * len(changed) < len(self._marks) else None)
        return [mark for mark in changed if mark.id in paused]

    def _bookmark(
        self,
        earlier: Bookmark,
        changed: list[Mark],
        unchanged: Mapping[Tally, Mapping[str, Mark]],
        tallies: Mapping[str, Tally],
    ) -> bytes:
        threads: dict[Tally, list[int]] = defaultdict(list)
        for tally, marks in unchanged.items():
            if marks:
                threads[tally] = [mark.digest for mark in marks.values()]
        spans = {digest: earlier.spans[digest] for digest in earlier.spans.keys() & chain(*threads.values())}
        for mark in changed:
            threads[tallies.get(mark.id, ())].append(mark.digest)
            if mark.id in self._tables.spans:
                spans[mark.digest] = self._tables.spans[mark.id]
        return Bookmark(list(threads.items()), spans).sealed(self._context)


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


def _sample(tables: Tables, marks: Sequence[Mark]) -> list[Thread]:
    """Threads spread over the recent ones. Those without an interrupt get their own share, however few they are."""
    recent = sorted(marks, key=attrgetter("newest", "id"), reverse=True)[:_RECENT_THREADS]
    paused = tables.paused(recent)
    groups = ([mark for mark in recent if (mark.id in paused) == is_paused] for is_paused in (False, True))
    chosen = [mark for group in groups for mark in group[:: len(group) // _SAMPLE_THREADS + 1]]
    threads = {thread.id: thread for page in tables.pages(chosen) for thread in page}
    return [threads[mark.id] for mark in chosen]
