"""One thread's checkpoints and writes, whichever store they came from."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from operator import attrgetter
from typing import Any, NamedTuple

from msgspec import Struct, field

INTERRUPT, RESUME, ERROR, SENDS = "__interrupt__", "__resume__", "__error__", "__pregel_tasks"
# A failed node that has an `error_handler` is also named in a write of its own, which is not its output.
CONTROL = frozenset((INTERRUPT, RESUME, ERROR, "__error_source_node__"))
BRANCH = "branch:to:"
# What the caller sends with a `Command` is filed under this task.
NULL_TASK = "00000000-0000-0000-0000-000000000000"

_UUID_EPOCH = datetime(1582, 10, 15, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_ID = attrgetter("id")


class Write(Struct, array_like=True, gc=False):
    """What one task wrote to one channel. The fields' order is that of the query in `sqlite.py`."""

    task_id: str
    channel: str
    stored: Any
    """Whatever the thread's `Store` needs to give the value."""
    idx: int | None = None
    path: str | None = None
    order: int | None = None
    """Rises with the time of writing, in stores that show it."""
    kind: str | None = None
    """How the value is serialised, in stores that keep it so."""


class Checkpoint(Struct, array_like=True, eq=False, gc=False):
    """The state before one step, with what the step wrote. The fields' order is that of the query in `sqlite.py`."""

    namespace: str
    id: str
    parent_id: str | None
    stored: Any
    """Whatever the thread's `Store` needs to give the metadata and the body."""
    writes: list[Write] = field(default_factory=list)
    children: list["Checkpoint"] = field(default_factory=list)
    ts: str | None = None
    """The time in its body, where the store gives that without the body."""

    def has(self, *channels: str) -> bool:
        """Whether any of these channels was written to."""
        return any(write.channel in channels for write in self.writes)


class Store:
    """Gives a thread's contents as plain data, or as an `Unreadable`.

    This base class serves contents that are already at hand: a write's `stored` is its value, and a checkpoint's is the
    pair of its metadata and its body.
    """

    def value(self, write: Write) -> Any:
        return write.stored

    def may_mention(self, write: Write, text: bytes) -> bool:
        """False only if the value cannot hold this text, which spares decoding it."""
        return True

    def was_asked_again(self, thread_id: str, checkpoint: Checkpoint, earlier: Sequence[Write]) -> bool:
        """Whether the rows show that an interrupt here was saved twice. `earlier` are the last writes before it."""
        return False

    def metadata(self, checkpoint: Checkpoint) -> Any:
        return checkpoint.stored[0]

    def body(self, checkpoint: Checkpoint) -> Any:
        """LangGraph's checkpoint map. Of the channels' values only the waiting `Send`s are looked at."""
        return checkpoint.stored[1]


class State(NamedTuple):
    """What a checkpoint's body says about the step to come."""

    saved_at: datetime | None
    channels: frozenset[str]
    sends: list[tuple[str, Any]]
    seen: Mapping[str, Any]
    """The channel versions that each node has acted on."""

    @property
    def waiting(self) -> list[str]:
        """The nodes due to run. LangGraph 0.2 does not name those that follow a plain edge."""
        routed = [name.rpartition(":")[2] for name in self.channels if name.startswith(("branch:", "start:"))]
        return sorted({*routed, *(node for node, _ in self.sends)})

    @property
    def reentry(self) -> Any:
        """A mark that changes whenever a run is picked up again."""
        return self.seen.get(INTERRUPT) or None


class Thread:
    def __init__(self, thread_id: str, checkpoints: Iterable[Checkpoint], store: Store | None = None) -> None:
        self.id = thread_id
        self.checkpoints = sorted(checkpoints, key=_ID)
        """Oldest first, in every namespace."""
        self.copied_at: datetime | None = None
        """When it was made, if that was as a copy of another."""
        self._store = store or Store()
        self.value, self.may_mention = self._store.value, self._store.may_mention
        self._by_id: dict[tuple[str, str | None], Checkpoint] = {}
        self._metadata: dict[Checkpoint, Mapping[str, Any]] = {}
        self._inputs: dict[Checkpoint, Checkpoint | None] = {}
        self._states: dict[Checkpoint, State | None] = {}
        for checkpoint in self.checkpoints:
            if parent := self._by_id.get((checkpoint.namespace, checkpoint.parent_id)):
                parent.children.append(checkpoint)
            else:
                # A parent is always older, which also keeps damaged links from forming a loop.
                checkpoint.parent_id = None
            self._by_id[checkpoint.namespace, checkpoint.id] = checkpoint

    def note_copying(self, created_at: datetime | None, run_ids: Collection[str]) -> None:
        """Set `copied_at` if LangGraph Server's `threads.copy` made this thread, with another's checkpoints.

        A copy does not name its original, which may be gone, so it is known by checkpoints older than itself. That
        compares two clocks, so it must also lack the run that began it: runs are not copied.
        """
        if created_at and self.checkpoints and (began := self.time(first := self.checkpoints[0])):
            is_copy = began < created_at and self.metadata(first).get("run_id") not in list(run_ids)
            self.copied_at = created_at if is_copy else None

    def predates_copy(self, checkpoint: Checkpoint) -> bool:
        """Whether the thread is a copy, and the checkpoint came with it."""
        return self.copied_at is not None and (self.time(checkpoint) or self.copied_at) < self.copied_at

    def parent(self, checkpoint: Checkpoint) -> Checkpoint | None:
        return self._by_id.get((checkpoint.namespace, checkpoint.parent_id))

    def ancestors(self, checkpoint: Checkpoint) -> Iterator[Checkpoint]:
        while parent := self._by_id.get((checkpoint.namespace, checkpoint.parent_id)):
            yield parent
            checkpoint = parent

    def since(self, checkpoint: Checkpoint, most: int) -> list[Checkpoint]:
        """This checkpoint and those made after it, in any namespace."""
        start = bisect_left(self.checkpoints, checkpoint.id, key=_ID)
        return self.checkpoints[start : start + most]

    def between(self, first: Checkpoint, last: Checkpoint | None) -> list[Checkpoint]:
        """These two and those made in between, in any namespace. With no `last`, all from the first on."""
        end = bisect_right(self.checkpoints, last.id, key=_ID) if last else None
        return self.checkpoints[bisect_left(self.checkpoints, first.id, key=_ID) : end]

    def during(self, checkpoint: Checkpoint) -> list[Checkpoint]:
        """Those made while this one's step was open, which takes in the subgraphs that it ran."""
        return self.between(checkpoint, checkpoint.children[-1] if checkpoint.children else None)

    def around(self, checkpoint: Checkpoint) -> Checkpoint | None:
        """For a subgraph's checkpoint, the step of the enclosing graph that ran the subgraph."""
        if not checkpoint.namespace:
            return None
        outer, end = checkpoint.namespace.rpartition("|")[0], bisect_left(self.checkpoints, checkpoint.id, key=_ID)
        earlier = map(self.checkpoints.__getitem__, reversed(range(end)))
        return next((other for other in earlier if other.namespace == outer), None)

    def input_before(self, checkpoint: Checkpoint) -> Checkpoint | None:
        """The nearest ancestor at which the graph took input. No stretch of a long thread is walked twice."""
        found = None
        for earlier in self.ancestors(checkpoint):
            if self.source(earlier) == "input" or earlier in self._inputs:
                found = earlier if self.source(earlier) == "input" else self._inputs[earlier]
                break
        self._inputs[checkpoint] = found
        return found

    def metadata(self, checkpoint: Checkpoint) -> Mapping[str, Any]:
        if checkpoint not in self._metadata:
            metadata = self._store.metadata(checkpoint)
            self._metadata[checkpoint] = metadata if isinstance(metadata, dict) else {}
        return self._metadata[checkpoint]

    def source(self, checkpoint: Checkpoint) -> Any:
        """What made the checkpoint: "input", "loop", "update" or "fork"."""
        return self.metadata(checkpoint).get("source", "loop")

    def next_step(self, checkpoint: Checkpoint) -> Checkpoint | None:
        """The checkpoint made when this one's step first finished. Later ones are replays."""
        for child in checkpoint.children:
            if self.source(child) == "loop":
                return child
        return None

    def was_asked_again(self, checkpoint: Checkpoint) -> bool:
        earlier = next((step.writes for step in self.ancestors(checkpoint) if step.writes), [])
        return self._store.was_asked_again(self.id, checkpoint, earlier)

    def state(self, checkpoint: Checkpoint) -> State | None:
        if checkpoint not in self._states:
            self._states[checkpoint] = _state(self._store.body(checkpoint))
        return self._states[checkpoint]

    def time(self, checkpoint: Checkpoint) -> datetime | None:
        if made_at := time_of(checkpoint.id):
            return made_at
        state = self.state(checkpoint)
        return state.saved_at if state else None

    def paused_at(self, checkpoint: Checkpoint) -> datetime | None:
        """When a pause here began. Under durability="exit" the id's time is too early, so the body's is used."""
        for write in checkpoint.writes:
            if write.channel == RESUME:
                return self.time(checkpoint)
        parent = self.parent(checkpoint)
        if parent and any(write.channel not in CONTROL for write in parent.writes):
            return self.time(checkpoint)
        state = _state({"ts": checkpoint.ts}) if checkpoint.ts else self.state(checkpoint)
        return (state and state.saved_at) or self.time(checkpoint)

    def written_by_hand(self, checkpoint: Checkpoint, write: Write) -> bool:
        """Whether a write came from `update_state` or a `Command`, and not from a node that ran."""
        if write.task_id == NULL_TASK or write.path:
            return write.task_id == NULL_TASK or (write.path or "").startswith(f"~{INTERRUPT}")
        return bool(checkpoint.children) and all(self.source(child) == "update" for child in checkpoint.children)


def time_of(checkpoint_id: str) -> datetime | None:
    """The time in a version 6 UUID, which counts tenths of microseconds."""
    try:
        ticks = int(checkpoint_id[:8] + checkpoint_id[9:13] + checkpoint_id[15:18], 16)
        return _UUID_EPOCH + ticks // 10 * _MICROSECOND if checkpoint_id[14] == "6" else None
    except (ValueError, IndexError):
        return None


def _sends_in(value: Any) -> list[tuple[str, Any]]:
    """The node and argument of each `Send`: a list in Python, a map in JavaScript."""
    sends = [[send.get("node"), send.get("args")] if isinstance(send, dict) else send for send in _listed(value)]
    return [(send[0], send[1]) for send in sends if len(_listed(send)) > 1 and isinstance(send[0], str)]


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _state(body: Any) -> State | None:
    if not isinstance(body, dict) or not isinstance(values := body.get("channel_values", {}), dict):
        return None
    try:
        saved_at = datetime.fromisoformat(body["ts"]).astimezone(UTC)
    except (KeyError, TypeError, ValueError, OverflowError):
        saved_at = None
    seen = body.get("versions_seen")
    sends = _sends_in(values.get(SENDS) or body.get("pending_sends"))
    return State(saved_at, frozenset(map(str, values)), sends, seen if isinstance(seen, dict) else {})
