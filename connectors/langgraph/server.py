"""Approvals from a LangGraph Server: its history gives the pauses, and its runs the answers."""

from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from itertools import chain, islice

from langgraph_sdk.errors import NotFoundError

from oversight_health.connectors.accounting import Skips, agent_tool_warnings, amended, may_run_an_agent
from oversight_health.connectors.errors import SourceError
from oversight_health.connectors.langgraph.answers import Interpreter
from oversight_health.connectors.langgraph.blobs import NOT_STORED, Decoder
from oversight_health.connectors.langgraph.pauses import Placed
from oversight_health.connectors.langgraph.server_api import Server, connected, not_a_server
from oversight_health.connectors.langgraph.server_history import fetch_thread
from oversight_health.connectors.langgraph.server_runs import Run, answered_pauses, runs_from, time_in
from oversight_health.connectors.langgraph.survey import Survey
from oversight_health.connectors.langgraph.threads import Thread
from oversight_health.connectors.locations import source_name
from oversight_health.connectors.reading import DUPLICATE, Reading
from oversight_health.connectors.source_settings import Progress, ReadSettings, Source

_REQUESTS_AT_ONCE = 4
_THREADS_IN_MEMORY = 100
# A server gives no history for a graph that a tool runs. This is the tool with which deepagents runs its subagents.
_SUBAGENT_TOOL = "task"
_NO_HISTORY = "the server no longer has the thread's history or its graph"
_PAUSE_GONE = "an answer whose pause the server no longer has"


def read_server(source: Source, settings: ReadSettings, progress: Progress) -> Reading:
    """Read every thread that the key may see. A server offers no snapshot, so each is as it stood when fetched."""
    progress(f"Listing the threads of {source_name(source)}")
    with connected(source) as server:
        with _expecting_a_server(source):
            newest_first = {
                thread["thread_id"]: time_in(thread["created_at"]) if "created_at" in thread else None
                for thread in reversed(server.threads())
            }
        reader = _Reader(server, source, Decoder(settings.limits), settings.read_actions)
        threads = reader.threads(newest_first, progress)
        sample = list(islice(threads, _THREADS_IN_MEMORY))
        survey = Survey(source, settings, sample, reader.pauses, partial(_hides_calls, source))
        survey.enter(chain(sample, threads))
    reading = survey.reading("server")
    return amended(
        reading, () if reading.actions is None else agent_tool_warnings(reading.actions, source), reader.skips
    )


def _hides_calls(source: Source, tool: str) -> bool:
    return tool == _SUBAGENT_TOOL or may_run_an_agent(tool, source)


@contextmanager
def _expecting_a_server(source: Source) -> Iterator[None]:
    try:
        yield
    except (AttributeError, KeyError, TypeError, ValueError):
        raise SourceError(not_a_server(source)) from None


class _Reader:
    def __init__(self, server: Server, source: Source, decoder: Decoder, every_subgraph: bool) -> None:
        self._server, self._source, self._decoder, self._every_subgraph = server, source, decoder, every_subgraph
        self._interpreter = Interpreter(source)
        self._runs: dict[str, list[Run]] = {}
        self.skips = Skips()

    def threads(self, created: Mapping[str, datetime | None], progress: Progress) -> Iterator[Thread]:
        thread_ids = list(created)
        for start in range(0, len(thread_ids), _THREADS_IN_MEMORY):
            progress(f"Reading {source_name(self._source)}: {start:,} of {len(thread_ids):,} threads")
            page = thread_ids[start : start + _THREADS_IN_MEMORY]
            with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
                fetched = list(pool.map(self._fetch, page))
            for thread_id, thread in zip(page, fetched, strict=True):
                if thread is None:
                    self.skips.add(_NO_HISTORY, [f"thread {thread_id}"])
                elif thread.checkpoints:
                    thread.note_copying(created[thread_id], [run.id for run in self._runs[thread_id]])
                    yield thread
                else:
                    answers = sum(len(run.answers) for run in self._runs.pop(thread_id))
                    self.skips.add(_PAUSE_GONE, [f"thread {thread_id}"], answers)

    def pauses(self, thread: Thread) -> list[Placed]:
        runs = self._runs.pop(thread.id)
        placed, unused = answered_pauses(thread, runs, self._interpreter)
        oldest = thread.time(thread.checkpoints[0])
        pruned = sum(len(run.answers) for run in runs if oldest and run.sent_at < oldest)
        self.skips.add(_PAUSE_GONE, [f"thread {thread.id}"], min(pruned, unused))
        own = [one for one in placed if not _was_answered_before_copying(thread, one)]
        self.skips.add(DUPLICATE, count=unused - min(pruned, unused) + len(placed) - len(own))
        return own

    def _fetch(self, thread_id: str) -> Thread | None:
        try:
            with _expecting_a_server(self._source):
                # Runs first: an answer that the history does not show yet would look like an earlier question's.
                self._runs[thread_id] = runs_from(self._server.runs(thread_id), self._decoder)
                return fetch_thread(self._server, thread_id, self._decoder, every_subgraph=self._every_subgraph)
        except NotFoundError:
            return None


def _was_answered_before_copying(thread: Thread, placed: Placed) -> bool:
    """Whether a copied thread inherited the pause as answered. Runs are not copied, so it lacks the answer."""
    pause = placed.pause
    return thread.predates_copy(placed.checkpoint) and pause.outcome is None and pause.answer == NOT_STORED
