"""The tables of LangGraph's PostgreSQL savers."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection

from oversight_health.connectors.langgraph.blobs import NOT_STORED, Decoder
from oversight_health.connectors.langgraph.tables import Page, RowsByThread, Tables
from oversight_health.connectors.langgraph.threads import INTERRUPT, SENDS, Checkpoint, Write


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

    def _execute(self, query: str, parameters: tuple[Any, ...]) -> list[Any]:
        with self._connection.exec_driver_sql(query, parameters) as result:
            # The driver's own rows are plain tuples, which are quicker to make and to read.
            return list(result.cursor.fetchall())

    def _fetch(self, page: Page) -> tuple[RowsByThread, RowsByThread]:
        in_page = "thread_id = ANY(%s)"
        # Older releases copy each step's writes into its metadata. Only an update's are of use.
        checkpoints = (
            "thread_id, checkpoint_ns, checkpoint_id, parent_checkpoint_id, "
            "(CASE WHEN metadata ->> 'source' <> 'update' THEN metadata - 'writes' ELSE metadata END)::text"
        )
        writes = (
            f"thread_id, checkpoint_ns, checkpoint_id, task_id, channel, idx, {self._path}, xmin::text::bigint, type, "
            f"CASE WHEN length(blob) > {page.small_bytes} THEN NULL ELSE encode(coalesce(blob, ''), 'hex') END"
        )
        # Grouping would otherwise leave a step's writes in an order that changes with the page.
        in_order = f'json_build_array({writes}) ORDER BY task_id COLLATE "C", idx'
        return (
            self._by_thread(f"json_build_array({checkpoints})", self.checkpoints, in_page, page),
            self._by_thread(in_order, self.writes, self._wanted_writes(in_page), page),
        )

    def _by_thread(self, row: str, table: str, condition: str, page: Page) -> RowsByThread:
        query = f"SELECT thread_id, json_agg({row})::text FROM {table} WHERE {condition} GROUP BY 1"
        return dict(self._rows(query, *[page.thread_ids] * condition.count("%s")))

    def _large_value(self, row: Any) -> Any:
        return self._rows(
            f"SELECT CASE WHEN length(blob) <= {self._decoder.most_bytes} THEN blob END FROM checkpoint_writes "
            "WHERE thread_id = %s AND checkpoint_ns = %s AND checkpoint_id = %s AND task_id = %s AND idx = %s",
            *row[:4],
            row[5],
        )[0][0]
