"""From threads to a reading, whichever store the threads came from."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from oversight_health.connectors.accounting import NO_TIME, amended
from oversight_health.connectors.langgraph.action_rows import ActionRows
from oversight_health.connectors.langgraph.blobs import Unreadable
from oversight_health.connectors.langgraph.executions import mark_executions
from oversight_health.connectors.langgraph.ledger import Fact, Ledger
from oversight_health.connectors.langgraph.pauses import Placed, pauses_in
from oversight_health.connectors.langgraph.static import static_pauses, suspected_gates, triggers_of
from oversight_health.connectors.langgraph.threads import Thread, time_of
from oversight_health.connectors.reading import DUPLICATE, Reading, SourceKind
from oversight_health.connectors.source_settings import ReadSettings, Source

_BATCH_CHECKPOINTS = 80
_PRUNED = (
    "the earlier checkpoints of some threads are gone, as after pruning or with a shallow saver, and their decisions "
    "with them. Run oversight sync before each pruning, or use the recorder."
)
_NO_PAUSES = (
    "no run in this checkpointer has paused for a person. Check that it is the one your agent uses. If its gates are "
    "set with interrupt_before, name them in static_gates in its [[sources]] entry in oversight.toml."
)


class Survey:
    """Takes threads one after another, and gives the reading of them all."""

    def __init__(
        self,
        source: Source,
        settings: ReadSettings,
        sample: Sequence[Thread],
        find_pauses: Callable[[Thread], list[Placed]] = pauses_in,
        hides_calls: Callable[[str], bool] | None = None,
    ) -> None:
        """`sample` is a few recent threads, with and without interrupts, to search for signs of what cannot be read.

        `hides_calls` says whether a tool may run an agent whose own calls the store does not give.
        """
        self._source, self._find_pauses = source, find_pauses
        self._sample = [thread for thread in sample if thread.checkpoints]
        self.triggers = triggers_of(source.static_gates, self._sample)
        self.ledger = Ledger(source)
        self._suspected = [gate for gate in suspected_gates(self._sample) if gate not in source.static_gates]
        self._actions = ActionRows(bool(self._suspected), hides_calls) if settings.read_actions else None

    def enter(self, threads: Iterable[Thread]) -> int:
        """Enter the threads' pauses and calls, and count the threads."""
        ledger, count = self.ledger, 0
        for batch in _batches(threads):
            count += len(batch)
            found = [self._pauses(thread) for thread in batch]
            entered = [
                [(one, ledger.add(one.pause)) for one in pauses if _is_usable(thread, one, ledger)]
                for thread, pauses in zip(batch, found, strict=True)
            ]
            for thread, pauses, rows in zip(batch, found, entered, strict=True):
                mark_executions(thread, rows)
                if self._actions:
                    self._actions.add(thread, rows, lacks_pauses=len(rows) < len(pauses))
        return count

    def reading(self, kind: SourceKind, passed_over: Mapping[Fact, int] | None = None) -> Reading:
        reading, gates = self.ledger.reading(kind, passed_over), self._source.static_gates
        every_thread = self.ledger.facts.values() if gates else ()
        found = {gate for facts in every_thread for topic, gate in facts if topic == "static"}
        warnings = _static_warnings(gates, found)
        if any(map(_is_pruned, self._sample)):
            warnings.append(_PRUNED)
        elif not reading.account.rows_read and not self._suspected and not gates:
            warnings.append(_NO_PAUSES)
        times = (time_of(thread.checkpoints[-1].id) for thread in self._sample)
        return amended(
            replace(reading, actions=self._actions.frame(reading.account.name) if self._actions else None),
            warnings,
            # The line that is printed from these replaces the setting, so it must keep the gates already there.
            suspected_static_gates=(*gates, *self._suspected) if self._suspected else (),
            snapshot_at=max(filter(None, times), default=None),
        )

    def _pauses(self, thread: Thread) -> list[Placed]:
        if not thread.checkpoints:
            self.ledger.skip("the thread's id is damaged", thread.id)
        found = self._find_pauses(thread)
        if not self.triggers:
            return found
        static = static_pauses(thread, self.triggers, self.ledger.interpreter)
        self.ledger.facts[thread.id] += [("static", placed.pause.node) for placed in static]
        return sorted(found + static, key=lambda placed: placed.checkpoint.id)


def _batches(threads: Iterable[Thread]) -> Iterator[list[Thread]]:
    """A few short threads at a time. Taking them through each stage together keeps its code in the processor's cache.

    That saves a seventh of the time. In a much larger batch the threads no longer fit there, and the gain is lost.
    """
    batch: list[Thread] = []
    size = 0
    for thread in threads:
        batch.append(thread)
        size += len(thread.checkpoints)
        if size >= _BATCH_CHECKPOINTS:
            yield batch
            batch, size = [], 0
    yield batch


def _is_usable(thread: Thread, placed: Placed, ledger: Ledger) -> bool:
    pause = placed.pause
    if thread.copied_at and _is_inherited(thread, placed):
        reason = DUPLICATE
    elif isinstance(pause.payload, Unreadable) and pause.payload.broken:
        reason = f"the request is {pause.payload.reason}"
    elif pause.requested_at is None and pause.decided_at is None:
        reason = NO_TIME
    else:
        return True
    ledger.skip(reason, pause.thread_id, f", checkpoint {placed.checkpoint.id}")
    return False


def _is_inherited(thread: Thread, placed: Placed) -> bool:
    """Whether the pause came with a copy of a thread, and has been neither answered nor skipped in it since."""
    pause, copied_at = placed.pause, thread.copied_at
    if copied_at is None or not thread.predates_copy(placed.checkpoint):
        return False
    if pause.outcome in ("pending", "abandoned") or (pause.decided_at and pause.decided_at < copied_at):
        return True
    # A database writes the whole copy in one transaction, which tells its rows from those added later.
    copying = next((write.order for checkpoint in thread.checkpoints for write in checkpoint.writes), None)
    if copying is None:
        return False
    if all(write.order == copying for write in placed.checkpoint.writes):
        return pause.decided_at is None
    answer = placed.task.resume if placed.task else None
    return answer is not None and answer.order == copying


def _static_warnings(configured: Sequence[str], found: set[str | None]) -> list[str]:
    warnings = []
    if used := [gate for gate in configured if gate in found]:
        warnings.append(
            f"the static pauses before {', '.join(used)} stay out of every approval rate, because a refusal there "
            "can look the same as a request that still waits. Use interrupt() to make refusals visible."
        )
    if unused := [gate for gate in configured if gate not in found]:
        warnings.append(
            f"no run has paused before {', '.join(unused)}. In static_gates, name the node that waits: the one in "
            "interrupt_before, or the one that follows a node in interrupt_after."
        )
    return warnings


def _is_pruned(thread: Thread) -> bool:
    """Whether the thread had already been resumed at the oldest checkpoint it has."""
    kept = (checkpoint for checkpoint in thread.checkpoints if not checkpoint.namespace and thread.metadata(checkpoint))
    oldest = next(kept, None)
    state = thread.state(oldest) if oldest and thread.metadata(oldest).get("step") != -1 else None
    return state is not None and state.reentry is not None
