"""A server thread's runs, matched to its pauses. Each resuming run holds an answer, its time and its sender."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, NamedTuple

from msgspec.structs import replace

from oversight_health.connectors.langgraph.answers import Interpreter
from oversight_health.connectors.langgraph.blobs import NOT_STORED, Decoder
from oversight_health.connectors.langgraph.interrupts import interrupt_id, node_of
from oversight_health.connectors.langgraph.ledger import Pause
from oversight_health.connectors.langgraph.pauses import Placed, pauses_in
from oversight_health.connectors.langgraph.payloads import is_middleware
from oversight_health.connectors.langgraph.server_api import Item
from oversight_health.connectors.langgraph.threads import ERROR, Checkpoint, Thread

_INTERRUPT_ID = re.compile(r"[0-9a-f]{32}")
_EARLIEST = datetime.min.replace(tzinfo=UTC)
_MOST_QUESTIONS = 100


@dataclass(frozen=True)
class Run:
    id: str
    sent_at: datetime
    began_at: datetime
    """Later than `sent_at` when it queued behind the thread's previous run."""
    ended_at: datetime
    succeeded: bool
    answers: Mapping[str | None, Any]
    """By interrupt id. An answer sent without one is under None."""
    jumps: bool
    update: Mapping[str, Any]
    metadata: Mapping[str, Any]


class _Attempt(NamedTuple):
    run: Run
    pause_id: str | None
    answer: Any


@dataclass
class _Asker:
    """A task that paused. The history keeps only its last question, so the runs must reveal any earlier ones."""

    placed: Placed
    node: str | None
    own_ids: list[str]
    """The ids that LangGraph gives this task's first questions."""
    left_at: datetime | None
    questions: list[list[_Attempt]] = field(default_factory=list)

    @property
    def speaks_for_others(self) -> bool:
        """Whether its pauses come from a `@task` or a subagent, which the history does not show."""
        return self.placed.pause.pause_id not in self.own_ids

    def take(self, attempt: _Attempt, *, is_alone: bool) -> None:
        same = [tries for tries in self.questions if attempt.pause_id and tries[0].pause_id == attempt.pause_id]
        # Before LangGraph 1.3 a node's questions share an id. A task still waiting alone must have asked again.
        shares_id = is_alone and attempt.pause_id == self.placed.pause.pause_id and not self.speaks_for_others
        if self.questions and not any(earlier.run.succeeded for earlier in self.questions[-1]):
            self.questions[-1].append(attempt)
        elif same and not shares_id:
            same[0].append(attempt)
        else:
            self.questions.append([attempt])


def runs_from(listed: Sequence[Item], decoder: Decoder) -> list[Run]:
    """The runs that have started, oldest first. One that has not has answered nothing."""
    runs: list[Run] = []
    for run in sorted(
        (run for run in listed if run["status"] != "pending"), key=lambda run: time_in(run["created_at"])
    ):
        arguments = run.get("kwargs") or {}
        command, sent_at = arguments.get("command") or {}, time_in(run["created_at"])
        answer, update = command.get("resume"), decoder.checked(command.get("update"))
        runs.append(
            Run(
                id=run["run_id"],
                sent_at=sent_at,
                began_at=max(sent_at, runs[-1].ended_at) if runs else sent_at,
                ended_at=time_in(run["updated_at"]),
                succeeded=run["status"] == "success",
                answers={pause_id: decoder.checked(value) for pause_id, value in _by_id(answer).items()},
                jumps=bool(command.get("goto")),
                update=update if isinstance(update, dict) else {},
                metadata=(run.get("metadata") or {}) | ((arguments.get("config") or {}).get("configurable") or {}),
            )
        )
    return runs


def answered_pauses(thread: Thread, runs: Sequence[Run], interpreter: Interpreter) -> tuple[list[Placed], int]:
    """The thread's pauses with their answers, and the number of answers that no pause used."""
    sent = sum(len(run.answers) for run in runs)
    askers = [_asker(thread, placed, sent) for placed in pauses_in(thread)]
    for run, waiting in _with_waiting(runs, askers):
        for pause_id, answer in run.answers.items():
            if asker := _addressee(waiting, pause_id, run):
                asker.take(_Attempt(run, pause_id, answer), is_alone=len(waiting) == 1)
        for asker in waiting if run.jumps and run.succeeded and not run.answers else ():
            if asker.placed.pause.outcome == "pending" and not asker.questions:
                asker.placed.pause.outcome = "bypassed"
    writers = {str(thread.metadata(checkpoint).get("run_id")) for checkpoint in thread.checkpoints}
    placed = [placed for asker in askers for placed in _questions(thread, asker, writers, interpreter)]
    batches = Counter(one.pause.batch for one in placed if one.pause.answer != NOT_STORED)
    for one in placed:
        if batches[one.pause.batch] == 1:
            one.pause.batch = None
    return placed, sent - batches.total()


def _with_waiting(runs: Sequence[Run], askers: Sequence[_Asker]) -> Iterator[tuple[Run, list[_Asker]]]:
    """Each run, with the tasks that waited when it began."""
    unasked = sorted(askers, key=lambda asker: asker.placed.pause.requested_at or _EARLIEST)[::-1]
    waiting: list[_Asker] = []
    for run in sorted(runs, key=lambda run: run.began_at):
        while unasked and (unasked[-1].placed.pause.requested_at or _EARLIEST) <= run.began_at:
            waiting.append(unasked.pop())
        waiting = [asker for asker in waiting if run.began_at <= (asker.left_at or run.began_at)]
        yield run, waiting[:]


def _by_id(resume: Any) -> dict[str | None, Any]:
    if isinstance(resume, dict) and all(map(_INTERRUPT_ID.fullmatch, resume)):
        return resume
    return {} if resume is None else {None: resume}


def time_in(text: str) -> datetime:
    moment = datetime.fromisoformat(text)
    return moment.replace(tzinfo=moment.tzinfo or UTC)


def _asker(thread: Thread, placed: Placed, answers_sent: int) -> _Asker:
    pause, task = placed.pause, placed.task
    node = node_of(thread, task, {"id": pause.pause_id}) if task else None
    own_ids: list[str] = []
    while task and node and len(own_ids) <= min(answers_sent, _MOST_QUESTIONS) and pause.pause_id not in own_ids[-1:]:
        own_ids.append(interrupt_id(task, node, len(own_ids)))
    left_at = pause.decided_at
    if pause.outcome == "abandoned":
        later = (one for one in thread.between(placed.checkpoint, None)[1:] if thread.source(one) != "loop")
        left_at = next(map(thread.time, later), None)
    return _Asker(placed, node, own_ids, left_at)


def _addressee(waiting: Sequence[_Asker], pause_id: str | None, run: Run) -> _Asker | None:
    """The waiting task that an answer was meant for."""
    if pause_id is None:
        # LangGraph refuses an answer with no id while several pauses wait.
        unanswered = [asker for asker in waiting if not asker.questions] or waiting
        return unanswered[0] if unanswered and (len(unanswered) == 1 or run.succeeded) else None
    named = [asker for asker in waiting if pause_id == asker.placed.pause.pause_id]
    named += [asker for asker in waiting if pause_id in asker.own_ids]
    return next(iter(named or [asker for asker in waiting if asker.speaks_for_others]), None)


def _questions(thread: Thread, asker: _Asker, writers: Set[str], interpreter: Interpreter) -> Iterator[Placed]:
    last, questions = asker.placed.pause, asker.questions
    own = _own_attempts(asker)
    earlier = [attempts for attempts in questions if attempts is not own]
    key = (*last.key[:2], *([last.pause_id] if _has_several(thread, asker.placed) else []))
    asked_at, position = last.requested_at, 0
    for number, attempts in enumerate([*earlier, own]):
        pause = replace(last, key=(*key, number), requested_at=asked_at, node=last.node or asker.node)
        if attempts is not own:
            known_id = None if asker.speaks_for_others or number >= len(asker.own_ids) - 1 else asker.own_ids[number]
            pause = replace(pause, payload=NOT_STORED, pause_id=attempts[0].pause_id or known_id, outcome=None)
        if attempts:
            if used := _used(pause, asker.placed.checkpoint, attempts, writers, interpreter):
                _answer(pause, used)
            asked_at = attempts[-1].run.ended_at
        if pause.pause_id == last.pause_id:
            pause.first_position, position = position, position + pause.size
        yield Placed(pause, asker.placed.checkpoint, asker.placed.task)


def _own_attempts(asker: _Asker) -> list[_Attempt]:
    """The attempts to answer the question that the history kept."""
    pause = asker.placed.pause
    candidates = [tries for tries in asker.questions if tries[0].pause_id in (None, pause.pause_id)]
    attempts = candidates[-1] if candidates else []
    # A run that succeeded and left the task waiting answered an earlier question.
    has_asked_since = pause.outcome is not None and any(attempt.run.succeeded for attempt in attempts)
    return [] if has_asked_since and not (asker.speaks_for_others and attempts[0].pause_id) else attempts


def _has_several(thread: Thread, placed: Placed) -> bool:
    write = placed.task.interrupt if placed.task else None
    return write is not None and len(thread.value(write)) > 1


def _used(
    pause: Pause, step: Checkpoint, attempts: Sequence[_Attempt], writers: Set[str], interpreter: Interpreter
) -> _Attempt | None:
    """The first answer that reached the node. `writers` are the runs that made a checkpoint.

    A run that did not succeed got that far only if it left a checkpoint, or an error in the pause's step.
    """
    has_failed = step.has(ERROR)
    for attempt in attempts:
        is_kept = has_failed and interpreter.understands(attempt.answer, pause.payload)
        if attempt.run.succeeded or attempt.run.id in writers or is_kept:
            return attempt
    # If the node went on all the same, a later run with no answer of its own picked up the last one sent.
    return attempts[-1] if pause.outcome is None and not has_failed else None


def _answer(pause: Pause, used: _Attempt) -> None:
    pause.answer, pause.outcome, pause.batch = used.answer, None, (used.run.id,)
    # A run that queued behind another can have been sent before the pause that it then answered.
    pause.decided_at = max(used.run.sent_at, pause.requested_at or used.run.sent_at)
    pause.wait_is_upper_bound = not is_middleware(pause.payload)
    pause.answering_metadata, pause.update = used.run.metadata, {**pause.update, **used.run.update}
