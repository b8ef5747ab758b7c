"""Threads from a checkpointer's tables, a page at a time, so that memory does not follow the size of the database."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Generator, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import lru_cache
from threading import Lock
from typing import Any

from msgspec import Struct
from xxhash import xxh3_64_intdigest

from oversight_health.connectors.langgraph.blobs import Decoder
from oversight_health.connectors.langgraph.threads import INTERRUPT, RESUME, SENDS, Checkpoint, Store, Thread, Write
from oversight_health.connectors.source_settings import MEGABYTE

# A value up to this size costs little more than its row's keys. A larger one is fetched only if it is needed.
SMALL_BYTES = 4_000
_PAGE_THREADS = 800
_PAGE_ROWS = 12_000
_PAGE_BYTES = 50 * MEGABYTE
_NO_ROWS = (None, 0, None, None)

Span = tuple[int, int]
"""The first and last number of a run of rows, some of them other threads'."""
PlacedWrite = tuple[str, str, Write]
"""The namespace and the id of a checkpoint, and a write made to it."""
ThreadRows = tuple[str, list[Checkpoint], list[PlacedWrite]]


class Mark(Struct, gc=False):
    """What the indexes show of a thread, without reading its state."""

    id: str
    digest: int
    """Of its id and its rows' versions. It changes whenever a saver adds, replaces or deletes one of them."""
    rows: int
    newest: str
    """Its last checkpoint's id."""
    place: int
    """Reading threads in this order lets the system read ahead."""


@dataclass
class Page:
    thread_ids: list[str] = field(default_factory=list)
    rows: int = 0

    @property
    def small_bytes(self) -> int:
        """The largest value fetched with its row. A thread is never split, so a very long one brings fewer values."""
        return min(SMALL_BYTES, _PAGE_BYTES // self.rows)


class Tables(Store, ABC):
    """The queries that SQLite and PostgreSQL share."""

    writes: str
    checkpoints = "checkpoints"
    _thread_id = "thread_id"

    def __init__(self, decoder: Decoder, *, with_routing: bool) -> None:
        """Writes that only say which node is next are left out, away from a pause, unless `with_routing`."""
        self._one_query_at_a_time = Lock()
        self._with_routing = with_routing
        self._decoder = decoder
        # For answers and metadata, most of which say what many before them said.
        self._decode_recurring = lru_cache(maxsize=256)(decoder.decode)
        self._path = "task_path" if "task_path" in self._columns(self.writes) else "NULL"
        self.spans: dict[str, list[Span]] = {}
        """By thread, the runs of rows that its pauses were judged by, and that were whole."""

    def marks(self) -> list[Mark]:
        """Every thread, without reading its state."""
        of_checkpoints, of_writes = self._versions()
        checkpoints, writes = ({row[0]: row for row in self._rows(query)} for query in (of_checkpoints, of_writes))
        marks = []
        for thread_id in checkpoints | writes:
            _, steps, newest, saved = checkpoints.get(thread_id, _NO_ROWS)
            _, rows, place, written = writes.get(thread_id, _NO_ROWS)
            digest = xxh3_64_intdigest(f"{steps} {newest} {saved} {rows} {written} {thread_id}".encode())
            # In a damaged SQLite row an id can be bytes.
            marks.append(Mark(str(thread_id), digest, max(rows, steps), str(newest or ""), place or 0))
        return marks

    def paused(self, among: Sequence[Mark] | None = None) -> set[str]:
        """The threads with an interrupt."""
        query = f"SELECT DISTINCT {self._thread_id} FROM {self.writes} WHERE channel = '{INTERRUPT}'"
        # A damaged id cannot be asked for.
        if among is None or any(mark.id.startswith(("b'", 'b"')) or "\ufffd" in mark.id for mark in among):
            return {str(thread_id) for (thread_id,) in self._rows(query)}
        return {thread_id for (thread_id,) in self._rows_among(query, [mark.id for mark in among])}

    def broken(self, spans: Mapping[int, list[Span]]) -> set[int]:
        """The keys of the spans that have since lost a row."""
        return set()

    def pages(self, wanted: Sequence[Mark]) -> Generator[Iterator[Thread]]:
        """Pages of threads, each fetched while the one before is in use. Close this before the connection."""
        with ThreadPoolExecutor(1) as fetcher:
            fetches = (fetcher.submit(self._fetch, page) for page in _pages(wanted))
            following = next(fetches, None)
            while fetched := following:
                following = next(fetches, None)
                yield self._assembled(fetched.result())

    def _assembled(self, page: Iterator[ThreadRows]) -> Iterator[Thread]:
        """A page's threads. Unanswered and parallel pauses go last: their queries wait for the next page's."""
        last = []
        for thread_id, checkpoints, writes in page:
            steps: dict[tuple[str, str], list[Write]] = {}
            asked, answered = [], set()
            for namespace, checkpoint_id, write in writes:
                steps.setdefault((namespace, checkpoint_id), []).append(write)
                if write.channel == INTERRUPT:
                    asked.append(checkpoint_id)
                elif write.channel == RESUME:
                    answered.add(checkpoint_id)
            for checkpoint in checkpoints:
                checkpoint.writes = steps.pop((checkpoint.namespace, checkpoint.id), checkpoint.writes)
            # A write can outlive its checkpoint's row, or be saved ahead of it.
            for place, made in steps.items():
                checkpoints.append(Checkpoint(*place, None, None, made))
            if len(asked) > len(answered.intersection(asked)):
                last.append(Thread(thread_id, checkpoints, self))
            else:
                yield Thread(thread_id, checkpoints, self)
        yield from last

    def _wanted_writes(self, in_page: str) -> str:
        if self._with_routing:
            return in_page
        return (
            f"{in_page} AND (substr(channel, 1, 7) <> 'branch:' AND channel NOT IN ('{SENDS}', '__no_writes__') "
            f"OR checkpoint_id IN {self._paused_checkpoints(in_page)})"
        )

    def _paused_checkpoints(self, in_page: str) -> str:
        """SQL that lists the checkpoints with an interrupt, answer or error. It is quick even with no index."""
        return f"(SELECT checkpoint_id FROM {self.writes} WHERE {in_page} AND idx < 0)"

    def _rows(self, query: str, *parameters: Any) -> list[Any]:
        with self._one_query_at_a_time:
            return self._execute(query, parameters)

    @abstractmethod
    def _versions(self) -> tuple[str, str]:
        """Two queries with a row for each thread: its id, a count, one more value, and the versions of its rows.

        That value is `Mark.newest` in the first, of the checkpoints, and `Mark.place` in the second, of the writes.
        """

    @abstractmethod
    def _rows_among(self, query: str, thread_ids: list[str]) -> list[Any]:
        """Narrow a query that ends in a condition to these threads."""

    @abstractmethod
    def _columns(self, table: str) -> Collection[str]: ...

    @abstractmethod
    def _execute(self, query: str, parameters: tuple[Any, ...]) -> list[Any]: ...

    @abstractmethod
    def _fetch(self, page: Page) -> Iterator[ThreadRows]:
        """Run the page's queries now, and leave the making of objects to the iterator."""


def _pages(wanted: Sequence[Mark]) -> Iterator[Page]:
    page = Page()
    for mark in wanted:
        page.thread_ids.append(mark.id)
        page.rows += mark.rows
        if len(page.thread_ids) >= _PAGE_THREADS or page.rows >= _PAGE_ROWS:
            yield page
            page = Page()
    if page.thread_ids:
        yield page
