"""Threads made by LangGraph Server's `threads.copy`, which hold every checkpoint of another and none of its runs.

A copy does not name its original. It is known by its own age alone, so that its records stay the same whether the
original is read with it, was read before, or has been deleted.
"""

from collections.abc import Collection
from datetime import datetime

from oversight_health.connectors.langgraph.blobs import NOT_STORED
from oversight_health.connectors.langgraph.pauses import Placed
from oversight_health.connectors.langgraph.threads import Thread


def note_copying(thread: Thread, created_at: datetime | None, run_ids: Collection[str]) -> None:
    """Set `copied_at`. Two clocks are compared, so the thread must also lack the run that began it."""
    if created_at and thread.checkpoints and (began := thread.time(first := thread.checkpoints[0])):
        is_copy = began < created_at and thread.metadata(first).get("run_id") not in list(run_ids)
        thread.copied_at = created_at if is_copy else None


def is_answered_elsewhere(thread: Thread, placed: Placed) -> bool:
    """For a thread whose answers come from its runs."""
    return _predates(thread, placed) and placed.pause.outcome is None and placed.pause.answer == NOT_STORED


def _predates(thread: Thread, placed: Placed) -> bool:
    return thread.copied_at is not None and (thread.time(placed.checkpoint) or thread.copied_at) < thread.copied_at


def is_inherited(thread: Thread, placed: Placed) -> bool:
    """Whether the pause came with the copy, and has been neither answered nor skipped in it since."""
    pause, copied_at = placed.pause, thread.copied_at
    if copied_at is None or not _predates(thread, placed):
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
