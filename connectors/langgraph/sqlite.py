"""The tables of LangGraph's SQLite saver."""

import sqlite3
from binascii import unhexlify
from collections.abc import Iterator, Sequence
from io import BytesIO
from typing import Any, cast

from msgspec import json
from sqlalchemy import Connection

from oversight_health.connectors.langgraph.blobs import NOT_STORED, Decoder
from oversight_health.connectors.langgraph.tables import SMALL_BYTES, Page, Tables, ThreadRows
from oversight_health.connectors.langgraph.threads import INTERRUPT, Checkpoint, Write

# More writes than a database takes between one step and the pauses of the next.
_MOST_ROWS_BETWEEN = 1_000
_PLACE = "CAST(checkpoint_ns AS TEXT), CAST(checkpoint_id AS TEXT)"
_parse_line = json.Decoder(tuple[str, list[Checkpoint], list[tuple[str, str, list[Write]]]]).decode


class SqliteTables(Tables):
    writes = "writes"
    # Threads are read in the order they lie in the file, which lets the system read ahead.
    order = "ORDER BY min(rowid)"
    unindexed = "NOT INDEXED"

    def __init__(self, connection: Connection, decoder: Decoder, *, with_routing: bool) -> None:
        super().__init__(connection, decoder, with_routing=with_routing)
        # Several small queries are made for each pause, and SQLAlchemy's share of each would be most of its time.
        self._driver = cast(sqlite3.Connection, connection.connection.driver_connection)

    def value(self, write: Write) -> Any:
        if write.stored is not None:
            return self._decoder.decode(write.kind, unhexlify(write.stored))
        query = "SELECT CAST(value AS BLOB) FROM writes WHERE rowid = ? AND length(value) <= ?"
        rows = self._rows(query, write.order, self._decoder.most_bytes)
        return self._decoder.decode(write.kind, rows[0][0]) if rows else self._decoder.too_big

    def may_mention(self, write: Write, text: bytes) -> bool:
        return write.stored is None or write.kind != "msgpack" or text.hex().upper() in write.stored

    def metadata(self, checkpoint: Checkpoint) -> Any:
        if checkpoint.stored and checkpoint.stored[1]:
            return self._decoder.decode("json", unhexlify(checkpoint.stored[1]), outline=True)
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
        rows = self._rows(query, checkpoint.stored[0], self._decoder.most_bytes)
        return self._decoder.decode(*rows[0], outline=True) if rows else NOT_STORED

    def _execute(self, query: str, parameters: tuple[Any, ...]) -> list[Any]:
        self._driver.text_factory = _text
        return self._driver.execute(query, parameters).fetchall()

    def _fetch(self, page: Page) -> Iterator[ThreadRows]:
        """A page comes as one value, because the driver waits for Python's interpreter lock after every row.

        It has a line of JSON for each thread, in which a checkpoint or a write is the list of its fields.
        """
        in_thread = "thread_id = page.column1"
        checkpoints = f"SELECT group_concat({self._checkpoint(page)}) FROM checkpoints AS c WHERE {in_thread}"
        steps = (
            f"SELECT json_array({_PLACE}, json_group_array({self._write(page)})) AS step FROM writes AS w "
            f"WHERE {in_thread} AND {self._wanted_writes(_is_paused('w'))} GROUP BY checkpoint_ns, checkpoint_id"
        )
        parts = f"json_quote(page.column1), ({checkpoints}), (SELECT group_concat(step) FROM ({steps}))"
        threads = ", ".join(["(?)"] * len(page.thread_ids))
        query = f"SELECT group_concat(printf('[%s,[%s],[%s]]', {parts}), char(10)) FROM (VALUES {threads}) AS page"
        with self._one_query_at_a_time:
            # Bytes are cut into lines far more quickly than text.
            self._driver.text_factory = bytes
            [(lines,)] = self._driver.execute(query, page.thread_ids)
        return map(_thread_rows, BytesIO(lines))

    def _checkpoint(self, page: Page) -> str:
        """It stores its rowid, and its metadata in hex if that is at hand."""
        # The metadata lies behind the state in the file. Past a large state it is fetched only around a pause.
        is_wanted = (
            f"length(checkpoint) <= {SMALL_BYTES} OR {_is_paused('c')} OR {_is_paused('c', 'parent_checkpoint_id')}"
        )
        metadata = f"CASE WHEN ({is_wanted}) AND length(metadata) <= {page.small_bytes} THEN hex(metadata) END"
        return f"json_array({_PLACE}, {_texts('parent_checkpoint_id')}, json_array(rowid, {metadata}))"

    def _write(self, page: Page) -> str:
        """It stores its value in hex, if that is small. Its order is its rowid."""
        value = f"CASE WHEN coalesce(length(value), 0) <= {page.small_bytes} THEN hex(value) END"
        return (
            f"json_array({_texts('task_id channel')}, {value}, CAST(idx AS INTEGER), {_texts(self._path)}, rowid, "
            f"{_texts('type')})"
        )


def _thread_rows(line: bytes) -> ThreadRows:
    thread_id, checkpoints, steps = _parse_line(_text(line))
    return thread_id, checkpoints, {(namespace, checkpoint_id): writes for namespace, checkpoint_id, writes in steps}


def _text(stored: bytes) -> str:
    return stored.decode(errors="replace")


def _is_paused(row: str, checkpoint_id: str = "checkpoint_id") -> str:
    """Interrupts, answers and errors have an `idx` below zero, so the table's index alone settles this."""
    return (
        f"EXISTS (SELECT 1 FROM writes WHERE thread_id = {row}.thread_id AND checkpoint_ns = {row}.checkpoint_ns "
        f"AND checkpoint_id = {row}.{checkpoint_id} AND idx < 0)"
    )


def _texts(columns: str) -> str:
    """SQLite lets any column hold any type."""
    return ", ".join(f"CAST({column} AS TEXT)" for column in columns.split())
