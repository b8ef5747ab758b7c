"""The tables of LangGraph's PostgreSQL savers."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from oversight_health.connectors.langgraph.blobs import NOT_STORED, Decoder
from oversight_health.connectors.langgraph.thread_pages import SMALL_BYTES, Page, PlacedWrite, Tables, ThreadRows
from oversight_health.connectors.langgraph.threads import INTERRUPT, SENDS, Checkpoint, Thread, Write
from oversight_health.connectors.source_settings import MEGABYTE

if TYPE_CHECKING:
    from sqlalchemy import Connection

# What a page's long messages may take up between them.
_MESSAGE_BYTES = 25 * MEGABYTE


class PostgresTables(Tables):
    """The `stored` of a checkpoint or a write is its row, as `_fetch` selects it."""

    writes = "checkpoint_writes"
    # LangGraph Server's own tables hold ids as UUIDs.
    _thread_id = "thread_id::text"

    def __init__(self, connection: "Connection", decoder: Decoder, *, with_routing: bool, with_messages: bool) -> None:
        """`with_messages` if every message will be needed, so that long ones come with their page, not one by one."""
        self._connection, self._with_messages = connection, with_messages
        super().__init__(decoder, with_routing=with_routing)
        self._same_version = "AND version = v.value"
        [tables] = self._rows("SELECT to_regclass('thread'), to_regclass('run')")
        self._is_a_servers = all(tables) and "run_id" in self._columns("checkpoints")
        self._origins: dict[str, list[Any]] = {}
        if "checkpoint_id" not in self._columns("checkpoints"):
            # The shallow saver keeps one checkpoint for each namespace, and one value for each channel.
            ids = "checkpoint ->> 'id' AS checkpoint_id, NULL AS parent_checkpoint_id"
            self.checkpoints = f"(SELECT *, xmin, {ids} FROM checkpoints) AS shallow"
            self._same_version = ""

    def value(self, write: Write) -> Any:
        if (blob := write.stored[5]) is None:
            query = (
                f"SELECT CASE WHEN length(blob) <= {self._decoder.most_bytes} THEN blob END FROM checkpoint_writes "
                "WHERE thread_id = %s AND checkpoint_ns = %s AND checkpoint_id = %s AND task_id = %s AND idx = %s"
            )
            [(blob,)] = self._rows(query, *write.stored[:5])
        return self._decoder.too_big if blob is None else self._decoder.decode(write.kind, blob)

    def may_mention(self, write: Write, text: bytes) -> bool:
        blob = write.stored[5]
        return blob is None or write.kind != "msgpack" or text in blob

    def metadata(self, checkpoint: Checkpoint) -> Any:
        if checkpoint.stored is None:
            return NOT_STORED
        return self._decode_recurring("json", (checkpoint.stored[4] or "").encode(), outline=True)

    def body(self, checkpoint: Checkpoint) -> Any:
        """The checkpoint with its channels, whose values PostgreSQL's savers keep in a table of their own."""
        if checkpoint.stored is None:
            return NOT_STORED
        rows = self._rows(
            f"SELECT c.checkpoint::text, b.channel, b.type, CASE WHEN b.channel = '{SENDS}' "
            f"AND length(b.blob) <= {self._decoder.most_bytes} THEN b.blob END "
            f"FROM (SELECT * FROM {self.checkpoints} WHERE thread_id = %s AND checkpoint_ns = %s AND checkpoint_id = %s"
            ") AS c LEFT JOIN LATERAL jsonb_each_text(c.checkpoint -> 'channel_versions') AS v ON true "
            # The limit makes each a look-up by key. A join would go through all the thread's values every time.
            "LEFT JOIN LATERAL (SELECT * FROM checkpoint_blobs WHERE thread_id = c.thread_id "
            f"AND checkpoint_ns = c.checkpoint_ns AND channel = v.key {self._same_version} AND type <> 'empty' "
            "LIMIT 1) AS b ON true",
            *checkpoint.stored[:3],
        )
        body = self._decoder.decode("json", rows[0][0].encode(), outline=True)
        if isinstance(body, dict) and isinstance(values := body.setdefault("channel_values", {}), dict):
            for _, channel, kind, blob in rows:
                if channel is not None:
                    values[channel] = blob and self._decoder.decode(kind, blob, outline=True)
        return body

    def was_asked_again(self, thread_id: str, checkpoint: Checkpoint, earlier: Sequence[Write]) -> bool:
        """Whether an interrupt's row was updated. An upsert that does so leaves its lock in the row's `xmax`."""
        query = (
            "SELECT 1 FROM checkpoint_writes WHERE thread_id = %s AND checkpoint_ns = %s AND checkpoint_id = %s "
            f"AND channel = '{INTERRUPT}' AND xmax::text <> '0'"
        )
        return bool(self._rows(query, *checkpoint.writes[0].stored[:3]))

    def _assembled(self, page: Iterator[ThreadRows]) -> Iterator[Thread]:
        for thread in super()._assembled(page):
            if origin := self._origins.pop(thread.id, None):
                thread.note_copying(*origin)
            yield thread

    def _versions(self) -> tuple[str, str]:
        """A row's version is its `xmin`, the transaction that last wrote it, and the `xmax` of `was_asked_again`."""
        self._connection.exec_driver_sql("SET LOCAL work_mem = '64MB'")
        return (
            'SELECT thread_id::text, count(*), max(checkpoint_id::text COLLATE "C"), sum(hash_array(ARRAY[xmin])) '
            f"FROM {self.checkpoints} GROUP BY thread_id",
            "SELECT thread_id::text, count(*), 0, sum(hash_array(ARRAY[xmin, xmax])::bigint + length(blob))::text "
            "FROM checkpoint_writes GROUP BY thread_id",
        )

    def _rows_among(self, query: str, thread_ids: list[str]) -> list[Any]:
        return self._rows(f"{query} AND thread_id = ANY(%s)", thread_ids)

    def _columns(self, table: str) -> Collection[str]:
        with self._connection.exec_driver_sql(f"SELECT * FROM {table} LIMIT 0") as result:
            return result.keys()

    def _execute(self, query: str, parameters: tuple[Any, ...]) -> list[Any]:
        with self._connection.exec_driver_sql(query, parameters) as result:
            # The driver's own rows are plain tuples, which are quicker to make and to read.
            return list(result.cursor.fetchall())

    def _fetch(self, page: Page) -> Iterator[ThreadRows]:
        in_page = "thread_id = ANY(%s)"
        if self._is_a_servers:
            runs = "ARRAY(SELECT run_id::text FROM run WHERE thread_id = t.thread_id)"
            query = f"SELECT thread_id::text, created_at, {runs} FROM thread AS t WHERE {in_page}"
            self._origins.update({thread_id: origin for thread_id, *origin in self._rows(query, page.thread_ids)})
        # Older releases copy each step's writes into its metadata. Only an update's are of use.
        checkpoints = self._rows(
            "SELECT thread_id::text, checkpoint_ns, checkpoint_id::text, parent_checkpoint_id::text, "
            "(CASE WHEN metadata ->> 'source' <> 'update' THEN metadata - 'writes' ELSE metadata END)::text, "
            f"CASE WHEN pg_column_size(checkpoint) <= {SMALL_BYTES} THEN checkpoint ->> 'ts' END "
            f"FROM {self.checkpoints} WHERE {in_page}",
            page.thread_ids,
        )
        is_left = f"length(blob) > {page.small_bytes}"
        if self._with_messages:
            is_message = "right(channel, 8) = 'messages'"
            long = f"checkpoint_writes WHERE {in_page} AND {is_message} AND {is_left}"
            is_left += (
                f" AND NOT ({is_message} AND length(blob) <= (SELECT {_MESSAGE_BYTES} / (count(*) + 1) FROM {long}))"
            )
        query = (
            "SELECT thread_id::text, checkpoint_ns, checkpoint_id::text, task_id::text, idx, "
            f"CASE WHEN {is_left} THEN NULL ELSE coalesce(blob, '') END, "
            f"channel, {self._path}, xmin::text::bigint, type "
            f"FROM checkpoint_writes WHERE {self._wanted_writes(in_page)}"
        )
        writes = self._rows(query, *[page.thread_ids] * query.count("%s"))
        return _by_thread(page, checkpoints, writes)


def _by_thread(page: Page, checkpoint_rows: list[Any], write_rows: list[Any]) -> Iterator[ThreadRows]:
    checkpoints: dict[str, list[Checkpoint]] = defaultdict(list)
    writes: dict[str, list[PlacedWrite]] = defaultdict(list)
    for row in checkpoint_rows:
        checkpoints[row[0]].append(Checkpoint(row[1], row[2], row[3], row, ts=row[5]))
    # A step's writes would otherwise come in an order that changes with the query's plan.
    for row in sorted(write_rows):
        thread_id, namespace, checkpoint_id, task_id, idx, _, channel, path, order, kind = row
        writes[thread_id].append((namespace, checkpoint_id, Write(task_id, channel, row, idx, path, order, kind)))
    for thread_id in page.thread_ids:
        yield thread_id, checkpoints[thread_id], writes[thread_id]
