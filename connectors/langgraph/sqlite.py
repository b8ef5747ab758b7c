"""The tables of LangGraph's SQLite saver."""

import sqlite3
from binascii import unhexlify
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from msgspec import DecodeError, json

from oversight_health.connectors.langgraph.blobs import NOT_STORED, Decoder
from oversight_health.connectors.langgraph.thread_pages import SMALL_BYTES, Page, PlacedWrite, Span, Tables, ThreadRows
from oversight_health.connectors.langgraph.threads import INTERRUPT, RESUME, Checkpoint, Write

# More writes than a database takes between one step and the pauses of the next.
_MOST_ROWS_BETWEEN = 1_000
_parse_checkpoints = json.Decoder(list[Checkpoint]).decode
_parse_writes = json.Decoder(list[PlacedWrite]).decode


class SqliteTables(Tables):
    """A write's `stored` is its value in hex. A checkpoint's is its rowid and metadata in hex. None if large."""

    writes = "writes"

    def __init__(self, file: sqlite3.Connection, decoder: Decoder, *, with_routing: bool) -> None:
        self._file = file
        super().__init__(decoder, with_routing=with_routing)
        # Each page's IN lists become temporary tables, which take longer to open on disk than to search.
        self._file.execute("PRAGMA temp_store = MEMORY")

    def value(self, write: Write) -> Any:
        if write.stored is not None:
            decode = self._decode_recurring if write.channel == RESUME else self._decoder.decode
            return decode(write.kind, unhexlify(write.stored))
        query = "SELECT CAST(value AS BLOB) FROM writes WHERE rowid = ? AND length(value) <= ?"
        rows = self._rows(query, write.order, self._decoder.most_bytes)
        return self._decoder.decode(write.kind, rows[0][0]) if rows else self._decoder.too_big

    def may_mention(self, write: Write, text: bytes) -> bool:
        return write.stored is None or write.kind != "msgpack" or text.hex().upper() in write.stored

    def metadata(self, checkpoint: Checkpoint) -> Any:
        if checkpoint.stored and checkpoint.stored[1]:
            return self._decode_recurring("json", unhexlify(checkpoint.stored[1]), outline=True)
        return self._column(checkpoint, "'json'", "metadata")

    def body(self, checkpoint: Checkpoint) -> Any:
        return self._column(checkpoint, _texts("type"), "checkpoint")

    def was_asked_again(self, thread_id: str, checkpoint: Checkpoint, earlier: Sequence[Write]) -> bool:
        """Whether a rowid is missing just before the interrupts: a row that is replaced leaves its own unused."""
        asked = [write.order or 0 for write in checkpoint.writes if write.channel == INTERRUPT]
        orders = [*asked, *(write.order or 0 for write in earlier)]
        # Writes are saved in the background, so the earlier ones can land just after the interrupts.
        first, last = max(min(orders) - len(asked), 1), max(asked)
        if last - first > _MOST_ROWS_BETWEEN or self.broken({0: [(first, last)]}):
            return True
        self.spans.setdefault(thread_id, []).append((first, last))
        return False

    def broken(self, spans: Mapping[int, list[Span]]) -> set[int]:
        listed = [(key, span) for key, runs in spans.items() for span in runs]
        first, last = (f"json_extract(span.value, '$[{end}]')" for end in (0, 1))
        query = (
            "SELECT key FROM json_each(?) AS span "
            f"WHERE (SELECT count(*) FROM writes WHERE rowid BETWEEN {first} AND {last}) <= {last} - {first}"
        )
        return {listed[index][0] for (index,) in self._rows(query, json.encode([span for _, span in listed]).decode())}

    def _versions(self) -> tuple[str, str]:
        """A saver gives a row that it replaces a higher rowid, so the indexes alone show any change."""
        return (
            "SELECT thread_id, count(*), max(checkpoint_id), sum(rowid) FROM checkpoints GROUP BY 1",
            "SELECT thread_id, count(*), sum(rowid) / count(*), sum(rowid) FROM writes GROUP BY 1",
        )

    def _rows_among(self, query: str, thread_ids: list[str]) -> list[Any]:
        among = "thread_id IN (SELECT value FROM json_each(?))"
        return self._rows(f"{query} AND {among}", json.encode(thread_ids).decode())

    def _column(self, checkpoint: Checkpoint, kind: str, column: str) -> Any:
        if checkpoint.stored is None:
            return NOT_STORED
        query = f"SELECT {kind}, CAST({column} AS BLOB) FROM checkpoints WHERE rowid = ? AND length({column}) <= ?"
        rows = self._rows(query, checkpoint.stored[0], self._decoder.most_bytes)
        return self._decoder.decode(*rows[0], outline=True) if rows else NOT_STORED

    def _columns(self, table: str) -> Collection[str]:
        return [column[0] for column in self._file.execute(f"SELECT * FROM {table} LIMIT 0").description]

    def _execute(self, query: str, parameters: tuple[Any, ...]) -> list[Any]:
        # The driver's own decoding is quicker, but refuses damaged text.
        self._file.text_factory = str
        with suppress(sqlite3.OperationalError):
            return self._file.execute(query, parameters).fetchall()
        self._file.text_factory = _text
        return self._file.execute(query, parameters).fetchall()

    def _fetch(self, page: Page) -> Iterator[ThreadRows]:
        """One query, which gives a page's checkpoints and writes as JSON."""
        in_page = f"thread_id IN ({', '.join(f'?{number + 1}' for number in range(len(page.thread_ids)))})"
        paused = self._paused_checkpoints(in_page)
        # The metadata lies behind the state in the file. Past a large state it is fetched only around a pause.
        is_wanted = (
            f"length(checkpoint) <= {SMALL_BYTES} OR checkpoint_id IN {paused} OR parent_checkpoint_id IN {paused}"
        )
        metadata = f"CASE WHEN ({is_wanted}) AND length(metadata) <= {page.small_bytes} THEN hex(metadata) END"
        value = f"CASE WHEN coalesce(length(value), 0) <= {page.small_bytes} THEN hex(value) END"
        place = _texts("checkpoint_ns checkpoint_id")
        checkpoint = f"{place}, {_texts('parent_checkpoint_id')}, json_array(rowid, {metadata})"
        write = (
            f"{place}, json_array({_texts('task_id channel')}, {value}, CAST(idx AS INTEGER), {_texts(self._path)}, "
            f"rowid, {_texts('type')})"
        )
        checkpoints = _by_thread(checkpoint, "checkpoints", in_page)
        writes = _by_thread(write, "writes", self._wanted_writes(in_page))
        # The driver waits for the interpreter lock several times for each query and each row, so there are few.
        with self._one_query_at_a_time:
            self._file.text_factory = bytes
            rows = self._file.execute(f"{checkpoints} UNION ALL {writes}", page.thread_ids).fetchall()
        saved, written = (_lines(thread_ids, text or b"") for thread_ids, text in rows)
        return (
            (one, _parsed(_parse_checkpoints, saved.get(one, b"[]")), _parsed(_parse_writes, written.get(one, b"[]")))
            for one in page.thread_ids
        )


def _by_thread(columns: str, table: str, condition: str) -> str:
    """A query for a list of thread ids, and a line of JSON with the rows of each."""
    threads = f"SELECT thread_id, json_group_array(json_array({columns})) AS line FROM {table} WHERE {condition}"
    return f"SELECT json_group_array(thread_id), group_concat(line, char(10)) FROM ({threads} GROUP BY thread_id)"


def _lines(thread_ids: bytes, text: bytes) -> dict[str, memoryview]:
    """Each thread's line. They are views, because copying megabytes would hold up the reading of the page before."""
    view, start, lines = memoryview(text), 0, {}
    for thread_id in json.decode(_text(thread_ids)):
        end = text.find(b"\n", start) + 1 or len(text)
        lines[thread_id], start = view[start:end], end
    return lines


def _parsed(parse: Callable[[Any], list[Any]], line: bytes | memoryview) -> list[Any]:
    try:
        return parse(line)
    except (DecodeError, UnicodeDecodeError):
        return parse(_text(line))


def _texts(columns: str) -> str:
    """SQL for these columns as text. SQLite lets a column hold any type, and a copy can have NULL for empty text."""
    return ", ".join(f"ifnull(CAST({column} AS TEXT), '')" for column in columns.split())


def _text(stored: bytes | memoryview) -> str:
    return str(stored, "utf-8", "replace")
