"""The tables of LangGraph's SQLite saver."""

import sqlite3
from collections.abc import Sequence
from typing import Any, cast

import orjson
from sqlalchemy import Connection

from oversight_health.connectors.langgraph.blobs import NOT_STORED, Decoder
from oversight_health.connectors.langgraph.tables import SMALL_BYTES, Page, RowsByThread, Tables
from oversight_health.connectors.langgraph.threads import INTERRUPT, Checkpoint, Write

# More writes than a database takes between one step and the pauses of the next.
_MOST_ROWS_BETWEEN = 1_000


class SqliteTables(Tables):
    writes = "writes"
    # Threads are read in the order they lie in the file, which lets the system read ahead.
    order = "ORDER BY min(rowid)"

    def __init__(self, connection: Connection, decoder: Decoder, *, with_routing: bool) -> None:
        super().__init__(connection, decoder, with_routing=with_routing)
        # Several small queries are made for each pause, and SQLAlchemy's share of each would be most of its time.
        self._driver = cast(sqlite3.Connection, connection.connection.driver_connection)
        # Each page's IN lists become temporary tables, which take longer to open on disk than to search.
        self._driver.execute("PRAGMA temp_store = MEMORY")

    def metadata(self, checkpoint: Checkpoint) -> Any:
        if checkpoint.stored and checkpoint.stored[5]:
            return self._decoder.decode("json", bytes.fromhex(checkpoint.stored[5]), outline=True)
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

    def _execute(self, query: str, parameters: tuple[Any, ...]) -> list[Any]:
        try:
            return self._driver.execute(query, parameters).fetchall()
        except sqlite3.OperationalError as error:
            if "UTF-8" not in str(error):
                raise
        # Forgiving damaged text slows every row, so it starts only once there is some.
        self._driver.text_factory = lambda text: text.decode(errors="replace")
        return self._driver.execute(query, parameters).fetchall()

    def _fetch(self, page: Page) -> tuple[RowsByThread, RowsByThread]:
        """A page comes as one row, because the driver waits for Python's interpreter lock after every row."""
        in_page = f"thread_id IN ({', '.join(f'?{number + 1}' for number in range(len(page.thread_ids)))})"
        paused = f"(SELECT checkpoint_id FROM writes WHERE {in_page} AND idx < 0)"
        # The metadata lies behind the state in the file. Past a large state it is fetched only around a pause.
        is_wanted = (
            f"length(checkpoint) <= {SMALL_BYTES} OR checkpoint_id IN {paused} OR parent_checkpoint_id IN {paused}"
        )
        checkpoints = (
            f"thread_id, {_texts('checkpoint_ns checkpoint_id parent_checkpoint_id')}, rowid, "
            f"CASE WHEN ({is_wanted}) AND length(metadata) <= {page.small_bytes} THEN hex(metadata) END"
        )
        writes = (
            f"thread_id, {_texts('checkpoint_ns checkpoint_id task_id channel')}, CAST(idx AS INTEGER), "
            f"{_texts(self._path)}, rowid, {_texts('type')}, "
            f"CASE WHEN coalesce(length(value), 0) <= {page.small_bytes} THEN hex(value) END"
        )
        [(checkpoint_lines, write_lines)] = self._rows(
            f"SELECT {_as_lines(checkpoints, 'checkpoints', in_page)}, "
            f"{_as_lines(writes, 'writes', self._wanted_writes(in_page))}",
            *page.thread_ids,
        )
        return _by_thread(checkpoint_lines), _by_thread(write_lines)

    def _large_value(self, row: Any) -> Any:
        query = "SELECT CASE WHEN length(value) <= ? THEN CAST(value AS BLOB) END FROM writes WHERE rowid = ?"
        return self._rows(query, self._decoder.most_bytes, row[7])[0][0]


def _texts(columns: str) -> str:
    """SQLite lets any column hold any type."""
    return ", ".join(f"CAST({column} AS TEXT)" for column in columns.split())


def _as_lines(columns: str, table: str, condition: str) -> str:
    """A query for two lines of JSON for each thread: its id, and its rows."""
    lines = f"json_quote(thread_id) || char(10) || json_group_array(json_array({columns})) AS lines"
    threads = f"SELECT {lines} FROM {table} WHERE {condition} GROUP BY thread_id"
    return f"(SELECT group_concat(lines, char(10)) FROM ({threads}))"


def _by_thread(text: str | None) -> RowsByThread:
    lines = text.split("\n") if text else []
    return dict(zip(map(orjson.loads, lines[::2]), lines[1::2], strict=True))
