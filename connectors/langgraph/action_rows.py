"""From threads' tool calls to actions. Of a conversation they keep no text but the calls' arguments."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from operator import itemgetter

import polars as pl

from oversight_health.connectors.accounting import Row, gap, repeats
from oversight_health.connectors.action import ACTION_SCHEMA, complete_actions, result_of
from oversight_health.connectors.identity.digests import digest
from oversight_health.connectors.langgraph.executions import Entered
from oversight_health.connectors.langgraph.fields import as_json
from oversight_health.connectors.langgraph.messages import text_in
from oversight_health.connectors.langgraph.threads import Checkpoint, Thread
from oversight_health.connectors.langgraph.trail import Asking, Call, Run, Trail

_ROWS_AT_A_TIME = 10_000
# LangChain's middleware puts a note before the result of a call that was edited.
_EDIT_NOTE, _RESPONSE = " Executed instead: ", "\n\nTool response:"


class ActionRows:
    def __init__(self, has_unnamed_gates: bool, hides_calls: Callable[[str], bool] | None) -> None:
        """`has_unnamed_gates` if the source seems to have static pauses that the settings do not list."""
        self._has_unnamed_gates, self._hides_calls = has_unnamed_gates, hides_calls
        self._rows: list[Row] = []
        self._frames: list[pl.DataFrame] = []

    def add(self, thread: Thread, entered: Sequence[Entered], *, lacks_pauses: bool) -> None:
        if not thread.checkpoints:
            return
        trail = Trail(thread, entered)
        rows = list(self._calls(trail, lacks_pauses))
        if len(trail.requests) > 1:
            said = [(digest(thread.id, step.id, "repeat"), thread.time(step), text) for step, text in trail.requests]
            rows += repeats(thread.id, said)
        dated = [row for row in rows if row["at"]]
        if trail.has_gap or len(dated) < len(rows):
            last = thread.time(thread.checkpoints[-1])
            dated += [gap(digest(thread.id, "gap"), thread.id, last)] if last else []
        for step, row in enumerate(sorted(dated, key=itemgetter("at"))):
            # What a copied thread inherited belongs to the original.
            if not thread.copied_at or row["at"] >= thread.copied_at:
                row["thread_id"], row["step"] = thread.id, step
                self._rows.append(row)
        if len(self._rows) >= _ROWS_AT_A_TIME:
            self._pack()

    def frame(self, source: str) -> pl.DataFrame:
        self._pack()
        return complete_actions(pl.concat(self._frames).with_columns(source=pl.lit(source)))

    def _pack(self) -> None:
        self._frames.append(pl.from_dicts(self._rows, ACTION_SCHEMA))
        self._rows = []

    def _calls(self, trail: Trail, lacks_pauses: bool) -> Iterator[Row]:
        thread, taken = trail.thread, Counter[tuple[str, str]]()
        for call in trail.calls:
            if call.is_history:
                continue
            taken[key := (call.checkpoint.id, call.proposed.id)] += 1
            call_id = digest(thread.id, *key, taken[key])
            rows = [_ran(thread, run) for run in call.runs] or [_not_run(thread, call)]
            if self._hides_calls and self._hides_calls(rows[0]["tool"]):
                yield gap(digest(call_id, "gap"), thread.id, rows[0]["at"])
            for number, row in enumerate(rows):
                row["call_id"], row["action_id"] = call_id, digest(call_id, number) if number else call_id
                if "record_id" not in row:
                    row["approval_unknown"] = lacks_pauses or call.is_hidden or self._was_resumed(thread, call)
                yield row

    def _was_resumed(self, thread: Thread, call: Call) -> bool:
        """Whether the run stopped and was picked up again between the call's proposal and its result."""
        if not (self._has_unnamed_gates and call.runs):
            return False
        step = call.runs[0].result.checkpoint
        before, after = (thread.state(next(iter(one.children), one)) for one in (call.checkpoint, step))
        return before is None or after is None or before.reentry != after.reentry


def _ended(thread: Thread, step: Checkpoint) -> datetime | None:
    return thread.time(step.children[0] if step.children else step)


def _request_of(asking: Asking | None) -> Row:
    return {name: asking.row[name] for name in ("record_id", "pause_id", "position")} if asking else {}


def _ran(thread: Thread, run: Run) -> Row:
    message, ran, approved = run.result.message, run.ran, run.approved
    text = text_in(message.get("content"))
    if run.asking and run.asking.row["outcome"] != "approved" and _EDIT_NOTE in text:
        text = text.partition(_RESPONSE)[2]
    row: Row = _request_of(run.asking) | {
        "at": _ended(thread, run.result.checkpoint),
        "tool": ran.name,
        "arguments": as_json(ran.arguments),
        "result": result_of(text, failed=message.get("status") == "error"),
        "is_blank": not text.strip(),
    }
    if approved:
        row["is_changed"] = (ran.name, ran.arguments) != (approved.name, approved.arguments) and (
            # Not a number is unequal to itself.
            ran.name != approved.name or row["arguments"] != as_json(approved.arguments)
        )
        if row["is_changed"]:
            row["approved_tool"], row["approved_arguments"] = approved.name, as_json(approved.arguments)
    return row


def _not_run(thread: Thread, call: Call) -> Row:
    """The row of a call with no result. It failed if its step raised an error that nothing handled."""
    is_waiting = call.asking and call.asking.row["outcome"] not in ("approved", "edited", "unknown")
    crashed_at = None if is_waiting else call.crashed_at
    return _request_of(call.asking) | {
        "at": _ended(thread, crashed_at or call.checkpoint),
        "tool": call.latest.name,
        "arguments": as_json(call.latest.arguments),
        "result": "error" if crashed_at else "not_run",
    }
