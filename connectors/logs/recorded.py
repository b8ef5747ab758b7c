"""The recorder's log: its requests and answers as records, and its `ran` lines as actions."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any, Literal

import polars as pl
from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, ValidationError

from oversight_health.connectors.accounting import Row, Skips, actions_of, amended, with_gaps
from oversight_health.connectors.errors import SourceError
from oversight_health.connectors.identity.digests import digest, parameters_digest
from oversight_health.connectors.langgraph.answers import Interpreter
from oversight_health.connectors.langgraph.fields import as_json, parsed
from oversight_health.connectors.langgraph.ledger import Ledger, Pause
from oversight_health.connectors.logs.formats.json_files import JsonObject, logged_objects
from oversight_health.connectors.logs.formats.logfile import LogFile
from oversight_health.connectors.reading import DUPLICATE, JOINED, UNRELATED, Reading
from oversight_health.connectors.record import OnTimeout, word_count
from oversight_health.connectors.source_settings import ReadSettings, Source

_MARK = "oversight_recorder"
_FORMAT = 1
_ONLY_OPENED = "an opening whose request and answer are not in the log"


class _Event(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    at: AwareDatetime
    thread_id: str = Field(min_length=1)


class _Run(_Event):
    """A call of a tool, with the arguments that it ran with."""

    interrupt_id: str | None = None
    """The `pause_id` of the thread's request that it belongs to, if there is one with that id."""
    tool: str
    arguments: Any = None
    result: Literal["ok", "error", "empty"] = "ok"
    run_id: str | None = None
    """Tells a second run from a second copy of the line."""

    @property
    def arguments_text(self) -> str | None:
        return None if self.arguments is None else as_json(self.arguments)

    @property
    def action_id(self) -> str:
        """The same for every copy of its line."""
        return digest("recorder", self.thread_id, self.run_id or (self.at.timestamp(), self.tool, self.arguments_text))


class _Line(_Event):
    event: Literal["requested", "opened", "answered", "expired"]
    interrupt_id: str = Field(min_length=1)
    payload: Any = None
    answer: Any = None
    approver: str | None = None
    shown: str | None = None
    opened_at: AwareDatetime | None = None
    comment: str | None = None
    automatic: bool | None = None
    on_timeout: OnTimeout | None = None
    gate: str | None = None
    requester: str | None = None
    policy_reason: str | None = None
    action_id: str | None = None
    planted: bool | None = None

    @property
    def is_timeout(self) -> bool:
        return self.event == "expired" or (self.event == "answered" and self.on_timeout is not None)


def is_recorded(found: JsonObject) -> bool:
    return _MARK in found


def read_recorded(files: Sequence[LogFile], source: Source, settings: ReadSettings) -> Reading:
    """A row of the account is a record, or a line that made none."""
    skips = Skips()
    interrupts: dict[tuple[str, str], list[_Line]] = defaultdict(list)
    events = list(_lines(files, skips))
    asking = (event for event in events if isinstance(event, _Line))
    for line in sorted(asking, key=lambda line: (line.at, line.event != "requested", line.approver or "")):
        interrupts[line.thread_id, line.interrupt_id].append(line)

    ledger = Ledger(source, origin="recorder")
    screens: dict[tuple[object, ...], list[Row]] = defaultdict(list)
    entered: list[Row] = []
    for lines in interrupts.values():
        position = 0
        for question in _questions(lines):
            request, end, timeouts = _request_and_end(question, ledger.interpreter, skips)
            rows = _enter(ledger, request, end, position)
            entered += rows
            for timeout in timeouts:
                _enter(ledger, request, timeout, position, is_superseded=True)
            position += len(rows)
            if end and end.shown is not None:
                screens[end.thread_id, end.at, end.approver, end.shown] += rows
    _share_words([rows for rows in screens.values() if len(rows) > 1])
    runs = _mark_runs(entered, [event for event in events if isinstance(event, _Run)], skips)

    actions = with_gaps(actions_of(_actions(runs, has_requests=bool(entered)), source, numbered=False), "recorder")
    return replace(amended(ledger.reading("recorder"), skips=skips), actions=actions)


def _lines(files: Sequence[LogFile], skips: Skips) -> Iterator[_Line | _Run]:
    for place, found in logged_objects(files, skips):
        if _MARK not in found:
            skips.add(UNRELATED, [place])
            continue
        if found[_MARK] not in (_FORMAT, str(_FORMAT)):
            raise SourceError(
                f'{place} is in a recorder format that this release cannot read: it reads "{_MARK}": {_FORMAT}. '
                "Upgrade oversight-health."
            )
        try:
            yield (_Run if found.get("event") == "ran" else _Line).model_validate(found)
        except ValidationError as error:
            skips.add(f'"{error.errors()[0]["loc"][0]}" is missing or not as the recorder format has it', [place])


def _questions(lines: Sequence[_Line]) -> list[list[_Line]]:
    """Split one id's lines into questions. Before LangGraph 1.3, and in JavaScript, a node's questions share one id, so
    another payload after an answer starts a new one."""
    questions = [[lines[0]]]
    for line in lines[1:]:
        current = questions[-1]
        is_answered = any(earlier.event == "answered" for earlier in current)
        known = [earlier.payload for earlier in current if earlier.payload is not None]
        if is_answered and known and line.payload is not None and line.payload not in known:
            questions.append([line])
        else:
            current.append(line)
    return questions


def _request_and_end(
    lines: Sequence[_Line], interpreter: Interpreter, skips: Skips
) -> tuple[_Line | None, _Line | None, list[_Line]]:
    """A question's request, the line that ended it, and the timeouts that did not."""
    request = next((line for line in lines if line.event == "requested"), None)
    answers = [line for line in lines if line.event == "answered"]
    usable = (line for line in answers if line.is_timeout or interpreter.understands(line.answer, line.payload))
    end = next(usable, answers[0]) if answers else None
    expiries = {line.at: line for line in lines if line.event == "expired" and (end is None or line.at < end.at)}
    end = end or next((line for line in expiries.values() if line.on_timeout != "escalated"), None)
    timeouts = [line for line in expiries.values() if end is None or line.at < end.at]
    openings = [line for line in lines if line.event == "opened"]
    used = [line for line in (request, end, *timeouts, *openings) if line]
    skips.add(JOINED if request or end else _ONLY_OPENED, count=len(openings) + bool(request and end))
    skips.add(DUPLICATE, count=len(lines) - len(used))
    return request, _as_opened(end, openings) if end else None, timeouts


def _as_opened(end: _Line, openings: Sequence[_Line]) -> _Line:
    """The answer, with its approver's first opening: reloading the page before a click must not look like haste."""
    own = [line for line in openings if line.at <= end.at and line.approver in (None, end.approver)]
    if not own or end.is_timeout:
        return end
    return end.model_copy(update={"opened_at": end.opened_at or own[0].at, "shown": _first([end, *own], "shown")})


def _enter(
    ledger: Ledger, request: _Line | None, end: _Line | None, position: int, *, is_superseded: bool = False
) -> list[Row]:
    """Enter a question in the ledger. A superseded timeout gets a record apart from the pause that went on."""
    lines = [line for line in (end, request) if line]
    if not lines:
        return []
    line = lines[0]
    pause = Pause(
        line.thread_id,
        key=("recorder", line.interrupt_id, position, *([line.at.timestamp()] if is_superseded else [])),
        payload=_first(lines, "payload"),
        pause_id=None if is_superseded else line.interrupt_id,
        first_position=position,
        node=_first(lines, "gate"),
        requested_at=request.at if request else None,
        wait_is_upper_bound=False,
    )
    if end is None:
        pause.outcome = "pending"
    else:
        pause.answer, pause.decided_at = end.answer, end.at
        pause.outcome = "expired" if end.is_timeout else None
    details = {
        name: value
        for name in ("approver", "requester", "opened_at", "shown", "comment", "policy_reason", "planted", "automatic")
        if (value := _first(lines, name)) not in (None, "", False)
    }
    if (action_id := _first(lines, "action_id")) and not is_superseded:
        details["request_id"] = digest(line.thread_id, "action", action_id)
    rows = ledger.add(pause)
    for row in rows:
        row |= details | {"shown_recorded": "shown" in details, "on_timeout": end.on_timeout if end else None}
    return rows


def _mark_runs(rows: Sequence[Row], runs: Sequence[_Run], skips: Skips) -> list[tuple[_Run, Row | None]]:
    """Set `executed`, and give each run's record. A refusal is known to have held only once its tool is seen to run."""
    requests: dict[tuple[str, str | None], list[Row]] = defaultdict(list)
    for row in rows if runs else ():
        requests[row["thread_id"], row["pause_id"]].append(row)
    since: dict[str, datetime] = {}
    ran, covered = set(), []
    done: set[str] = set()
    seen: set[str] = set()
    for run in sorted(runs, key=lambda run: run.at):
        asked = requests.get((run.thread_id, run.interrupt_id), [])
        skips.add(JOINED if asked else UNRELATED)
        if run.action_id in seen:
            continue
        seen.add(run.action_id)
        for tool in {run.tool, *(row["gate"] for row in asked if len(asked) == 1)}:
            since[tool] = min(run.at, since.get(tool, run.at))
        if own := asked[0] if len(asked) == 1 else _one_of_a_batch(asked, run, done):
            ran.add(own.get("request_id", own["record_id"]))
            if run.result != "error":
                done.add(own["record_id"])
        covered.append((run, own))
    for row in rows if runs else ():
        is_refused = row["outcome"] in ("rejected", "responded") or row["on_timeout"] == "denied"
        if row.get("request_id", row["record_id"]) in ran:
            row["executed"] = True
        elif is_refused and row["gate"] in since and since[row["gate"]] <= row["decided_at"]:
            row["executed"] = False
    return covered


def _one_of_a_batch(asked: Sequence[Row], run: _Run, done: Collection[str]) -> Row | None:
    """The action with the run's arguments, or else one that was edited. Of twins, a signed one that is not yet `done`
    goes first, and a refused one last."""
    calls = [row for row in asked if row["gate"] == run.tool]
    same = [row for row in calls if parsed(row["parameters"]) == run.arguments]
    edited = [row for row in calls if row["outcome"] == "edited"]
    signed = [*(row for row in same if row["outcome"] == "approved"), *edited]
    return next(iter([*(row for row in signed if row["record_id"] not in done), *signed, *same]), None)


def _first(lines: Sequence[_Line], field: str) -> Any:
    return next((value for line in lines if (value := getattr(line, field)) is not None), None)


def _share_words(screens: Sequence[Sequence[Row]]) -> None:
    """Divide a screen's words among the records that it covered, since they were read only once."""
    texts = pl.Series([rows[0]["shown"] or "" for rows in screens], dtype=pl.String)
    for rows, words in zip(screens, pl.select(word_count(pl.lit(texts))).to_series(), strict=True):
        each, extra = divmod(words, len(rows))
        for number, row in enumerate(rows):
            row["shown_words"] = each + 1 if number < extra else each


def _actions(runs: Sequence[tuple[_Run, Row | None]], *, has_requests: bool) -> Iterator[Row]:
    """Each run comes with the record of its request, if that is in the log."""
    tools = {run.tool for run, _ in runs}
    honoured = {record["record_id"] for run, record in runs if record and record["gate"] == run.tool}
    for run, record in runs:
        arguments = run.arguments_text
        # A request that does not name the tool, such as one for a whole plan, can cover several calls of it.
        details = arguments and parameters_digest(arguments) if record and record["gate"] != run.tool else None
        row: Row = {
            "action_id": run.action_id,
            "call_id": run.interrupt_id and digest("recorder", run.thread_id, run.interrupt_id, run.tool, details),
            "thread_id": run.thread_id,
            "at": run.at,
            "tool": run.tool,
            "arguments": arguments,
            "result": run.result,
            "pause_id": run.interrupt_id,
        }
        if record is None:
            # A log that holds nothing but runs leaves every request to some other file.
            yield row | {"approval_unknown": bool(run.interrupt_id) and not has_requests}
            continue
        # A gate that is no tool's name, such as a node's, has nothing to compare. Nor has a request that was edited,
        # since its record holds the arguments from before the edit.
        if record["gate"] in tools and record["record_id"] not in honoured:
            row["is_changed"] = True
        elif record["outcome"] == "approved" and record["gate"] == run.tool and record["parameters"] and arguments:
            row["is_changed"] = parameters_digest(record["parameters"]) != parameters_digest(arguments)
        if row.get("is_changed"):
            row |= {"approved_tool": record["gate"], "approved_arguments": record["parameters"]}
        yield row | {"record_id": record["record_id"], "position": record["position"]}
