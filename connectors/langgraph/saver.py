"""Approvals from a checkpointer object, for stores that have no SQL reader: in memory, Redis, MongoDB."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from copy import copy
from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from oversight_health.connectors.errors import SourceError
from oversight_health.connectors.langgraph.blobs import FOREIGN, Decoder
from oversight_health.connectors.langgraph.pauses import Placed, pauses_in
from oversight_health.connectors.langgraph.survey import Survey
from oversight_health.connectors.langgraph.threads import SENDS, Checkpoint, Store, Thread, Write
from oversight_health.connectors.locations import source_name
from oversight_health.connectors.reading import Reading
from oversight_health.connectors.source_settings import ReadSettings, Source

_SAMPLE_THREADS = 120

_Packed = tuple[str, bytes] | None


def read_saver(saver: BaseCheckpointSaver[Any], source: Source, settings: ReadSettings) -> Reading:
    """Read every thread that the saver lists. The saver decodes its own rows, with whatever trust it places in them."""
    store = _PackedStore(Decoder(settings.limits))
    found: dict[str, list[Checkpoint]] = defaultdict(list)
    for saved in _listed(saver, source_name(source)):
        found[str(saved.config["configurable"]["thread_id"])].append(store.checkpoint(saved))
    threads = [Thread(thread_id, checkpoints, store) for thread_id, checkpoints in sorted(found.items())]
    recent = sorted(threads, key=lambda thread: thread.checkpoints[-1].id)[-_SAMPLE_THREADS:]
    survey = Survey(source, settings, recent, _pauses)
    survey.enter(threads)
    return survey.reading("checkpoints")


def _pauses(thread: Thread) -> list[Placed]:
    """The pauses, with no approver for those answered in one step: a saver does not say which answer came last."""
    placed = pauses_in(thread)
    for one in placed:
        if one.pause.batch:
            one.pause.answering_metadata = {}
    return placed


def _listed(saver: BaseCheckpointSaver[Any], name: str) -> Iterator[CheckpointTuple]:
    if type(getattr(saver, "conn", None)).__module__.startswith("aiosqlite"):
        raise SourceError(f"Listing {name} can alter its database, so it is not read. Pass the file's path instead.")
    try:
        with _unaltered(saver) as readable:
            yield from readable.list(None)
    except Exception as error:
        # The saver is the caller's code and can raise anything. Its message can hold a connection string.
        raise SourceError(
            f"{name} could not list its checkpoints ({type(error).__name__}). It must be open, synchronous and able "
            "to decode every row. For SQLite or PostgreSQL, pass the path or URL instead."
        ) from error


@contextmanager
def _unaltered(saver: Any) -> Iterator[BaseCheckpointSaver[Any]]:
    """The saver, or a twin over a copy of its file: a SQLite saver migrates that file on first use."""
    if not isinstance(getattr(saver, "conn", None), sqlite3.Connection) or getattr(saver, "is_setup", False):
        yield saver
        return
    with closing(sqlite3.connect("")) as temporary:
        saver.conn.backup(temporary)
        twin = copy(saver)
        twin.conn = temporary
        yield twin


class _PackedStore(Store):
    """Keeps live objects serialised, which is compact, and gives them the plain form that the SQL reader sees."""

    def __init__(self, decoder: Decoder) -> None:
        self._decoder = decoder
        self._serialiser = JsonPlusSerializer()

    def checkpoint(self, saved: CheckpointTuple) -> Checkpoint:
        place = saved.config["configurable"]
        values = {name: value if name == SENDS else None for name, value in saved.checkpoint["channel_values"].items()}
        return Checkpoint(
            place.get("checkpoint_ns", ""),
            place["checkpoint_id"],
            saved.parent_config["configurable"]["checkpoint_id"] if saved.parent_config else None,
            (self._pack(saved.metadata), self._pack({**saved.checkpoint, "channel_values": values})),
            [Write(task_id, channel, self._pack(value)) for task_id, channel, value in saved.pending_writes or ()],
        )

    def value(self, write: Write) -> Any:
        return self._unpack(write.stored)

    def metadata(self, checkpoint: Checkpoint) -> Any:
        return self._unpack(checkpoint.stored[0])

    def body(self, checkpoint: Checkpoint) -> Any:
        return self._unpack(checkpoint.stored[1])

    def _pack(self, value: Any) -> _Packed:
        try:
            return self._serialiser.dumps_typed(value)
        except TypeError:
            return None

    def _unpack(self, packed: _Packed) -> Any:
        return self._decoder.decode(*packed) if packed else FOREIGN
