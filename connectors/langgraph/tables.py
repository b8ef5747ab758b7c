"""Threads from a checkpointer's tables, a page at a time, so that memory does not follow the size of the database."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import starmap
from threading import Lock
from typing import Any

from oversight_health.connectors.langgraph.blobs import Decoder
from oversight_health.connectors.langgraph.threads import INTERRUPT, SENDS, Checkpoint, Store, Thread, Write
from oversight_health.connectors.settings import MEGABYTE

# A value up to this size costs little more than its row's keys. A larger one is fetched only if it is needed.
SMALL_BYTES = 4_000
_PAGE_THREADS = 800
_PAGE_ROWS = 12_000
_PAGE_BYTES = 50 * MEGABYTE

Sized = tuple[str, int]
"""A thread's id, and roughly how many rows it has."""
PlacedWrite = tuple[str, str, Write]
"""The namespace and the id of a checkpoint, and a write made to it."""
ThreadRows = tuple[str, list[Checkpoint], list[PlacedWrite]]


@dataclass
class Page:
    thread_ids: list[str] = field(default_factory=list)
    rows: int = 0

    @property
    def small_bytes(self) -> int:
        """The largest value fetched with its row. A thread is never split, so a very long one brings fewer values."""
        return min(SMALL_BYTES, _PAGE_BYTES // self.rows)


class Tables(Store, ABC):
    """The queries that the savers share."""

    writes: str
    checkpoints = "checkpoints"
    order = ""

    def __init__(self, decoder: Decoder, *, with_routing: bool) -> None:
        """Writes that only say which node is next are left out, away from a pause, unless `with_routing`."""
        self._one_query_at_a_time = Lock()
        self._with_routing = with_routing
        self._decoder = decoder
        self._path = "task_path" if "task_path" in self._columns(self.writes) else "NULL"

    def paused_threads(self) -> list[Sized]:
        paused = f"thread_id IN (SELECT thread_id FROM {self.writes} WHERE channel = '{INTERRUPT}')"
        return self._rows(f"SELECT thread_id, count(*) FROM {self.writes} WHERE {paused} GROUP BY 1 {self.order}")

    def all_threads(self) -> list[Sized]:
        return self._rows(f"SELECT thread_id, 2 * count(*) FROM {self.checkpoints} GROUP BY 1 {self.order}")

    def recent_threads(self, most: int) -> list[Sized]:
        return self._rows(
            f"SELECT thread_id, 2 * count(*) FROM {self.checkpoints} GROUP BY 1 "
            f"ORDER BY max(checkpoint_id) DESC, 1 LIMIT {most}"
        )

    def threads(self, wanted: Sequence[Sized]) -> Generator[Thread]:
        """The database fetches each page while the one before is in use. Close this before the connection."""
        with ThreadPoolExecutor(1) as fetcher:
            ready: Iterator[Thread] = iter(())
            for page in _pages(wanted):
                fetched = fetcher.submit(self._fetch, page)
                yield from ready
                ready = starmap(self._assemble, fetched.result())
            yield from ready

    def _assemble(self, thread_id: str, checkpoints: list[Checkpoint], writes: list[PlacedWrite]) -> Thread:
        steps: dict[tuple[str, str], list[Write]] = {}
        for namespace, checkpoint_id, write in writes:
            steps.setdefault((namespace, checkpoint_id), []).append(write)
        for checkpoint in checkpoints:
            checkpoint.writes = steps.pop((checkpoint.namespace, checkpoint.id), checkpoint.writes)
        # A write can outlive its checkpoint's row, or be saved ahead of it.
        for place, made in steps.items():
            checkpoints.append(Checkpoint(*place, None, None, made))
        return Thread(thread_id, checkpoints, self)

    def _wanted_writes(self, in_page: str) -> str:
        if self._with_routing:
            return in_page
        return (
            f"{in_page} AND (substr(channel, 1, 7) <> 'branch:' AND channel NOT IN ('{SENDS}', '__no_writes__') "
            f"OR checkpoint_id IN {self._paused_checkpoints(in_page)})"
        )

    def _paused_checkpoints(self, in_page: str) -> str:
        """Those with an interrupt, an answer or an error. A search for each row would crawl on a copy with no index."""
        return f"(SELECT checkpoint_id FROM {self.writes} WHERE {in_page} AND idx < 0)"

    def _rows(self, query: str, *parameters: Any) -> list[Any]:
        with self._one_query_at_a_time:
            return self._execute(query, parameters)

    @abstractmethod
    def _columns(self, table: str) -> Collection[str]: ...

    @abstractmethod
    def _execute(self, query: str, parameters: tuple[Any, ...]) -> list[Any]: ...

    @abstractmethod
    def _fetch(self, page: Page) -> Iterator[ThreadRows]:
        """Run the page's queries now, and leave the making of objects to the iterator."""


def _pages(wanted: Sequence[Sized]) -> Iterator[Page]:
    page = Page()
    for thread_id, rows in wanted:
        # In a damaged SQLite row the id can be bytes.
        page.thread_ids.append(str(thread_id))
        page.rows += rows
        if len(page.thread_ids) >= _PAGE_THREADS or page.rows >= _PAGE_ROWS:
            yield page
            page = Page()
    if page.thread_ids:
        yield page
