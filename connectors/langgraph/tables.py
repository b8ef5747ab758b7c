"""Threads from the tables of LangGraph's SQLite and PostgreSQL savers."""

import sqlite3
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any, cast

from sqlalchemy import Connection, inspect

from oversight_health.connectors.langgraph.blobs import NOT_STORED, Decoder
from oversight_health.connectors.langgraph.threads import INTERRUPT, SENDS, Checkpoint, Store, Thread, Write

# A value up to this size costs little more than its row's keys. A larger one is fetched only if it is needed.
_SMALL_BYTES = 4_000
_PAGE_ROWS = 4_000
# More writes than a database takes between one step and the pauses of the next.
_MOST_ROWS_BETWEEN = 1_000
_PLACE = itemgetter(0, 1, 2)

Sized = tuple[str, int]
"""A thread's id, and roughly how many rows it has."""


class Tables(Store):
    """The queries that both savers share. A write stores its row, and a checkpoint its own."""

    writes: str
    checkpoints = "checkpoints"
    page_threads = 100

    def __init__(self, connection: Connection, decoder: Decoder, *, with_routing: bool) -> None:
        """Writes that only say which node is next are left out, away from a pause, unless `with_routing`."""
        self._connection = connection
        self._with_routing = with_routing
        self._decoder = decoder
        self._path = "task_path" if "task_path" in self._columns(self.writes) else "NULL"

    def paused_threads(self) -> list[Sized]:
        paused = f"SELECT thread_id FROM {self.writes} WHERE channel = '{INTERRUPT}'"
        return self._rows(f"SELECT thread_id, count(*) FROM {self.writes} WHERE thread_id IN ({paused}) GROUP BY 1")

    def all_threads(self) -> list[Sized]:
        return self._rows(f"SELECT thread_id, 2 * count(*) FROM {self.checkpoints} GROUP BY 1")

    def recent_threads(self, most: int) -> list[Sized]:
        return self._rows(
            f"SELECT thread_id, 2 * count(*) FROM {self.checkpoints} GROUP BY 1 "
            f"ORDER BY max(checkpoint_id) DESC, 1 LIMIT {most}"
        )

    def threads(self, wanted: Sequence[Sized]) -> Iterator[Thread]:
        """The threads, loaded a page at a time so that memory does not follow the size of the database."""
        page: list[str] = []
        rows = 0
        for thread_id, size in wanted:
            page.append(thread_id)
            rows += size
            if len(page) >= self.page_threads or rows >= _PAGE_ROWS:
                yield from self._page(page)
                page, rows = [], 0
        if page:
            yield from self._page(page)

    def value(self, write: Write) -> Any:
        row = write.stored
        blob = self._large_value(row) if row[9] is None else row[9]
        return self._decoder.too_big if blob is None else self._decoder.decode(row[8], blob)

    def may_mention(self, write: Write, text: bytes) -> bool:
        row = write.stored
        return row[9] is None or row[8] != "msgpack" or text in row[9]

    def _page(self, thread_ids: list[str]) -> Iterator[Thread]:
        writes: dict[tuple[str, str, str], list[Write]] = {}
        new_write = tuple.__new__  # Write's own constructor takes several times as long, for every row.
        for place, rows in groupby(self._write_rows(thread_ids), _PLACE):
            made = writes.setdefault(place, [])
            for row in rows:
                made.append(new_write(Write, (row[3], row[4], row, row[5], row[6], row[7])))
        threads: dict[str, list[Checkpoint]] = {thread_id: [] for thread_id in thread_ids}
        for row in self._checkpoint_rows(thread_ids):
            threads[row[0]].append(Checkpoint(row[1], row[2], row[3], row, writes.pop(row[:3], [])))
        # A write can outlive its checkpoint's row, or be saved ahead of it.
        for (thread_id, namespace, checkpoint_id), made in writes.items():
            threads[thread_id].append(Checkpoint(namespace, checkpoint_id, None, None, made))
        for thread_id, checkpoints in threads.items():
            yield Thread(str(thread_id), checkpoints, self)

    def _wanted_writes(self, in_page: str) -> str:
        if self._with_routing:
            return in_page
        return (
            f"{in_page} AND (substr(channel, 1, 7) <> 'branch:' AND channel NOT IN ('{SENDS}', '__no_writes__') "
            f"OR checkpoint_id IN (SELECT checkpoint_id FROM {self.writes} WHERE {in_page} AND idx < 0))"
        )

    def _columns(self, table: str) -> set[str]:
        return {column["name"] for column in inspect(self._connection).get_columns(table)}

    def _rows(self, query: str, *parameters: Any) -> list[Any]:
        raise NotImplementedError

    def _checkpoint_rows(self, thread_ids: list[str]) -> list[Any]:
        """Thread, namespace, id, parent's id, then whatever `metadata` and `body` need."""
        raise NotImplementedError

    def _write_rows(self, thread_ids: list[str]) -> list[Any]:
        """Thread, namespace, checkpoint, task, channel, idx, path, order, type, and the value unless it is large."""
        raise NotImplementedError

    def _large_value(self, row: Any) -> Any:
        """The value's bytes, or None if they are past the limit."""
        raise NotImplementedError


class SqliteTables(Tables):
    writes = "writes"
    # A query costs no round trip, and a small page is still in the processor's cache when its threads are read.
    page_threads = 20

    def __init__(self, connection: Connection, decoder: Decoder, *, with_routing: bool) -> None:
        super().__init__(connection, decoder, with_routing=with_routing)
        # Several small queries are made for each pause, and SQLAlchemy's share of each would be most of its time.
        self._driver = cast(sqlite3.Connection, connection.connection.driver_connection)
        # Each page's IN lists become temporary tables, which take longer to open on disk than to search.
        self._driver.execute("PRAGMA temp_store = MEMORY")

    def metadata(self, checkpoint: Checkpoint) -> Any:
        if checkpoint.stored and checkpoint.stored[5]:
            return self._decoder.decode("json", checkpoint.stored[5], outline=True)
        # The column lies behind the state in the file. Past a large state it is read only where it is needed.
        return self._column(checkpoint, "'json'", "metadata")

    def body(self, checkpoint: Checkpoint) -> Any:
        return self._column(checkpoint, _texts("type"), "checkpoint")

    def was_asked_again(self, checkpoint: Checkpoint, earlier: Sequence[Write]) -> bool:
        """A row that is replaced leaves its rowid unused."""
        asked = [write.order or 0 for write in checkpoint.writes if write.channel == INTERRUPT]
        orders = [*asked, *(write.order or 0 for write in earlier)]
        # Writes are saved in the background, so the earlier ones can land just after the interrupts.
        first, last = max(min(orders) - len(asked), 1), max(asked)
        query = "SELECT count(*) FROM writes WHERE rowid BETWEEN ? AND ?"
        return last - first > _MOST_ROWS_BETWEEN or self._rows(query, first, last)[0][0] <= last - first

    def _column(self, checkpoint: Checkpoint, kind: str, column: str) -> Any:
        if checkpoint.stored is None:
            return NOT_STORED
        query = f"SELECT {kind}, CAST({column} AS BLOB) FROM checkpoints WHERE rowid = ? AND length({column}) <= ?"
        rows = self._rows(query, checkpoint.stored[4], self._decoder.most_bytes)
        return self._decoder.decode(*rows[0], outline=True) if rows else NOT_STORED

    def _rows(self, query: str, *parameters: Any) -> list[Any]:
        try:
            return self._driver.execute(query, parameters).fetchall()
        except sqlite3.OperationalError as error:
            if "UTF-8" not in str(error):
                raise
        # Forgiving damaged text slows every row, so it starts only once there is some.
        self._driver.text_factory = lambda text: text.decode(errors="replace")
        return self._rows(query, *parameters)

    def _checkpoint_rows(self, thread_ids: list[str]) -> list[Any]:
        return self._rows(
            f"SELECT thread_id, {_texts('checkpoint_ns checkpoint_id')}, parent_checkpoint_id, rowid, "
            f"CASE WHEN length(checkpoint) <= {_SMALL_BYTES} THEN CAST(metadata AS BLOB) END "
            f"FROM checkpoints WHERE {_in_page(thread_ids)}",
            *thread_ids,
        )

    def _write_rows(self, thread_ids: list[str]) -> list[Any]:
        return self._rows(
            f"SELECT thread_id, {_texts('checkpoint_ns checkpoint_id task_id channel')}, CAST(idx AS INTEGER), "
            f"{_texts(self._path)}, rowid, {_texts('type')}, "
            f"CASE WHEN length(value) <= {_SMALL_BYTES} THEN CAST(value AS BLOB) "
            "WHEN typeof(value) = 'null' THEN x'' END "
            f"FROM writes WHERE {self._wanted_writes(_in_page(thread_ids))}",
            *thread_ids,
        )

    def _large_value(self, row: Any) -> Any:
        query = "SELECT CASE WHEN length(value) <= ? THEN CAST(value AS BLOB) END FROM writes WHERE rowid = ?"
        return self._rows(query, self._decoder.most_bytes, row[7])[0][0]


def _texts(columns: str) -> str:
    """SQLite lets any column hold any type."""
    return ", ".join(f"CAST({column} AS TEXT)" for column in columns.split())


def _in_page(thread_ids: list[str]) -> str:
    return f"thread_id IN ({', '.join([f'?{number + 1}' for number in range(len(thread_ids))])})"


class PostgresTables(Tables):
    writes = "checkpoint_writes"

    def __init__(self, connection: Connection, decoder: Decoder, *, with_routing: bool) -> None:
        super().__init__(connection, decoder, with_routing=with_routing)
        self._same_version = "AND b.version = c.checkpoint -> 'channel_versions' ->> b.channel"
        if "checkpoint_id" not in self._columns("checkpoints"):
            # The shallow saver keeps one checkpoint for each namespace, and one value for each channel.
            ids = "checkpoint ->> 'id' AS checkpoint_id, NULL AS parent_checkpoint_id"
            self.checkpoints = f"(SELECT *, {ids} FROM checkpoints) AS shallow"
            self._same_version = ""

    def metadata(self, checkpoint: Checkpoint) -> Any:
        if checkpoint.stored is None:
            return NOT_STORED
        return self._decoder.decode("json", (checkpoint.stored[4] or "").encode(), outline=True)

    def body(self, checkpoint: Checkpoint) -> Any:
        if checkpoint.stored is None:
            return NOT_STORED
        rows = self._rows(
            f"SELECT c.checkpoint::text, b.channel, b.type, CASE WHEN b.channel = '{SENDS}' "
            f"AND length(b.blob) <= {self._decoder.most_bytes} THEN b.blob END "
            f"FROM (SELECT * FROM {self.checkpoints} WHERE thread_id = %s AND checkpoint_ns = %s AND checkpoint_id = %s"
            ") AS c LEFT JOIN checkpoint_blobs AS b ON b.thread_id = c.thread_id AND b.checkpoint_ns = c.checkpoint_ns "
            f"AND b.type <> 'empty' {self._same_version}",
            *checkpoint.stored[:3],
        )
        body = self._decoder.decode("json", rows[0][0].encode(), outline=True)
        if isinstance(body, dict) and isinstance(values := body.setdefault("channel_values", {}), dict):
            for _, channel, kind, blob in rows:
                if channel is not None:
                    values[channel] = blob and self._decoder.decode(kind, blob, outline=True)
        return body

    def was_asked_again(self, checkpoint: Checkpoint, earlier: Sequence[Write]) -> bool:
        """An upsert that updates a row leaves its lock in the row's `xmax`."""
        query = (
            "SELECT 1 FROM checkpoint_writes WHERE thread_id = %s AND checkpoint_ns = %s AND checkpoint_id = %s "
            f"AND channel = '{INTERRUPT}' AND xmax::text <> '0'"
        )
        return bool(self._rows(query, *checkpoint.writes[0].stored[:3]))

    def _rows(self, query: str, *parameters: Any) -> list[Any]:
        with self._connection.exec_driver_sql(query, parameters) as result:
            # The driver's own rows are plain tuples, which are quicker to make and to read.
            return list(result.cursor.fetchall())

    def _checkpoint_rows(self, thread_ids: list[str]) -> list[Any]:
        # Older releases copy each step's writes into its metadata. Only an update's are of use.
        return self._rows(
            "SELECT thread_id, checkpoint_ns, checkpoint_id, parent_checkpoint_id, (CASE WHEN metadata ->> 'source' "
            f"<> 'update' THEN metadata - 'writes' ELSE metadata END)::text FROM {self.checkpoints} "
            "WHERE thread_id = ANY(%s)",
            thread_ids,
        )

    def _write_rows(self, thread_ids: list[str]) -> list[Any]:
        return self._rows(
            f"SELECT thread_id, checkpoint_ns, checkpoint_id, task_id, channel, idx, {self._path}, xmin::text::bigint, "
            f"type, CASE WHEN length(blob) > {_SMALL_BYTES} THEN NULL ELSE coalesce(blob, '') END "
            f"FROM checkpoint_writes WHERE {self._wanted_writes('thread_id = ANY(%s)')}",
            *[thread_ids] * (1 if self._with_routing else 2),
        )

    def _large_value(self, row: Any) -> Any:
        return self._rows(
            f"SELECT CASE WHEN length(blob) <= {self._decoder.most_bytes} THEN blob END FROM checkpoint_writes "
            "WHERE thread_id = %s AND checkpoint_ns = %s AND checkpoint_id = %s AND task_id = %s AND idx = %s",
            *row[:4],
            row[5],
        )[0][0]
