"""A thread's tool calls, followed through its writes from proposal to approval to result.

Models reuse call ids, subgraphs hand on whole conversations, and a replay forks the thread. So a result is matched to
the calls that were open on its own path, and whatever is only a copy of an earlier message counts for nothing.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import Struct, field

from oversight_health.connectors.accounting import Row
from oversight_health.connectors.langgraph.blobs import NOT_STORED, Unreadable
from oversight_health.connectors.langgraph.edits import edit_in
from oversight_health.connectors.langgraph.executions import GRANTED, Entered, ToolResult, is_by_asker, shows_a_run
from oversight_health.connectors.langgraph.interrupts import node_in
from oversight_health.connectors.langgraph.messages import ToolCall, messages_in, request_in, tool_calls
from oversight_health.connectors.langgraph.pauses import Placed
from oversight_health.connectors.langgraph.payloads import Action, is_middleware
from oversight_health.connectors.langgraph.threads import ERROR, INTERRUPT, Checkpoint, Thread, Write

# Where LangChain's middleware keeps an approver's edits until the tool runs.
_EDITS = "hitl_edited_tool_calls"
# How many calls with one id can be under way together. The bound keeps long threads from costing more.
_MOST_AT_ONCE = 50


class Asking(Struct):
    """A call, as it was put to a person."""

    placed: Placed
    row: Row
    approved: ToolCall
    is_loose: bool = False
    """The pause does not name the call. It only stood between the call's proposal and its run."""


class Run(Struct):
    """One run of a call: its result, what ran, and the request and the approved version that covered it."""

    result: ToolResult
    ran: ToolCall
    asking: Asking | None
    approved: ToolCall | None


class Call(Struct, eq=False):
    """A tool call: as the model `proposed` it, and as the `latest` message has it."""

    proposed: ToolCall
    latest: ToolCall
    checkpoint: Checkpoint
    message_id: Any
    is_history: bool = False
    """It came with the input, so it ran somewhere else."""
    is_hidden: bool = False
    """It ran inside a task that paused, and only that task's last pause was kept."""
    edit: ToolCall | None = None
    asking: Asking | None = None
    runs: list[Run] = field(default_factory=list)
    refusals: list[Any] = field(default_factory=list)
    crashed_at: Checkpoint | None = None


class Trail:
    """Walks a thread's steps in order, keeping the calls that are open: proposed on this path, with no result yet."""

    def __init__(self, thread: Thread, entered: Sequence[Entered]) -> None:
        self.thread = thread
        self.calls: list[Call] = []
        self.requests: list[tuple[Checkpoint, str]] = []
        """What the user said at each turn."""
        self.has_gap = not _is_whole(thread)
        """Whether calls may be missing."""
        self._by_id: dict[str, list[Call]] = {}
        self._open: list[Call] = []
        self._seen: set[str] = set()
        self._last_input = ""
        self._unmatched: list[tuple[Placed, Row, Action]] = []
        pauses: dict[Checkpoint, list[Entered]] = {}
        for one in entered:
            pauses.setdefault(one[0].checkpoint, []).append(one)
        self._follow(pauses)
        self.has_gap |= any(is_middleware(placed.pause.payload) for placed, _, _ in self._unmatched)
        # Under durability="exit" an answer is lost, and with it the steps that followed.
        self.has_gap |= any(
            call.asking.placed.pause.answer == NOT_STORED and not call.asking.placed.pause.outcome
            for call in self.calls
            if call.asking and not (call.runs or call.refusals)
        )

    def _follow(self, pauses: dict[Checkpoint, list[Entered]]) -> None:
        thread = self.thread
        before: dict[Checkpoint, list[Call]] = {}
        after: dict[Checkpoint, list[Call]] = {}
        has_subgraphs = any(checkpoint.namespace for checkpoint in thread.checkpoints)
        for step in sorted(thread.checkpoints, key=_end_of) if has_subgraphs else thread.checkpoints:
            self._open = before[step] = self._open_at(step, before, after)
            for placed, rows in pauses.get(step, ()):
                self._ask(placed, rows)
            for write in step.writes:
                if write.channel.endswith("messages"):
                    self._read(step, write)
                elif write.channel == _EDITS:
                    self._take_edits(step, write)
                elif write.channel == ERROR and _runs_tools(write):
                    for call in self._open:
                        call.crashed_at = step
            after[step] = self._open

    def _open_at(
        self, step: Checkpoint, before: dict[Checkpoint, list[Call]], after: dict[Checkpoint, list[Call]]
    ) -> list[Call]:
        """The calls that are open as a step begins, from those open `before` and `after` each earlier step."""
        thread = self.thread
        if parent := thread.parent(step):
            is_rewound = step is not parent.children[0] and thread.source(step) in ("fork", "update")
            return (before if is_rewound else after).get(parent, [])
        # A gate or a tool can be a subgraph of its own, whose call was made in the graph around it.
        around = thread.around(step)
        return self._open_at(around, before, after) if around else []

    def _ask(self, placed: Placed, rows: list[Row]) -> None:
        """Tie a pause's records to the open calls that it names, or loosely to all of them if it names none."""
        free = list(self._open)
        actions = placed.pause.actions
        for row, action in zip(rows, actions * len(rows) if len(actions) == 1 else actions, strict=False):
            if call := _named_by(action, free):
                free.remove(call)
                call.asking = Asking(placed, row, call.latest)
                continue
            if action.name:
                self._unmatched.append((placed, row, action))
            if len(rows) == 1 and not is_middleware(placed.pause.payload):
                for call in free:
                    if not (call.asking and not call.asking.is_loose) and not call.refusals:
                        call.asking = Asking(placed, row, call.latest, is_loose=True)

    def _read(self, step: Checkpoint, write: Write) -> None:
        value = self.thread.value(write)
        self.has_gap |= isinstance(value, Unreadable)
        messages = messages_in(value)
        if _is_input(self.thread, step, write):
            self._take_input(step, value, messages)
            return
        is_conversation = len(messages) > 1 and not all(message.get("tool_call_id") for message in messages)
        # The calls that this write itself has shown so far.
        shown: dict[str, Call] = {}
        for message in messages:
            if isinstance(call_id := message.get("tool_call_id"), str):
                self._take_result(call_id, ToolResult(message, step, write), shown.get(call_id), is_conversation)
            elif message.get("tool_calls"):
                taken = list(self._take_calls(step, write, message, is_conversation))
                shown |= {call.proposed.id: call for call in taken}

    def _take_input(self, step: Checkpoint, value: Any, messages: list[dict[str, Any]]) -> None:
        answered = {str(message.get("tool_call_id")) for message in messages}
        for message in messages:
            for one in tool_calls(message) if message.get("tool_calls") else ():
                if not self._known(one, message.get("id"), step, is_conversation=True):
                    call = self._add(Call(one, one, step, message.get("id"), is_history=one.id in answered))
                    self._open = self._open if call.is_history else [*self._open, call]
        if not step.namespace:
            self._last_input = step.id
            self._open = [call for call in self._open if call.checkpoint is step]
            message_id, text = request_in(value)
            if text and message_id not in self._seen:
                self.requests.append((step, text))
                self._seen.update([message_id] if message_id else [])

    def _take_calls(
        self, step: Checkpoint, write: Write, message: dict[str, Any], is_conversation: bool
    ) -> Iterator[Call]:
        message_id, calls = message.get("id"), tool_calls(message)
        for one in calls:
            call = self._known(one, message_id, step, is_conversation)
            if call is None:
                call = self._add(Call(one, one, step, message_id))
                call.is_hidden = is_conversation and any(
                    other.task_id == write.task_id and other.channel == INTERRUPT for other in step.writes
                )
                self._open = [*(other for other in self._open if other.checkpoint is step), call]
                self._take_earlier_approval(call)
            elif call not in self._open and not (call.runs or call.refusals) and _is_inside(call.checkpoint, step):
                # A subgraph made the call, and leaves it to the graph around it.
                self._open = [*self._open, call]
            if call in self._open and one != call.latest:
                call.latest = one
                self._note_edit(call, one, step, write)
            yield call

    def _known(self, one: ToolCall, message_id: Any, step: Checkpoint, is_conversation: bool) -> Call | None:
        """The earlier call that this is a copy of, if any. Older releases give a message no id in its first write."""
        namesakes = self._by_id.get(one.id, [])
        for call in reversed(namesakes if is_conversation else namesakes[-_MOST_AT_ONCE:]):
            is_open, may_be_copy = call in self._open, is_conversation or _is_inside(call.checkpoint, step)
            if message_id is not None and call.message_id is not None:
                if message_id == call.message_id and (is_open or may_be_copy):
                    return call
            elif (is_open and not call.refusals) or (may_be_copy and one == call.latest):
                return call
        # A gate can put the call into a message of its own.
        return next((call for call in self._open if call.proposed.id == one.id and _was_granted(call)), None)

    def _add(self, call: Call) -> Call:
        self.calls.append(call)
        self._by_id.setdefault(call.proposed.id, []).append(call)
        return call

    def _take_earlier_approval(self, call: Call) -> None:
        """Tie a new call to a request that came before the model made it, or in a subgraph that keeps no steps."""
        proposed = call.proposed
        for entry in reversed(self._unmatched):
            placed, row, action = entry
            is_current = row["outcome"] in GRANTED or placed.checkpoint is call.checkpoint
            if action.name == proposed.name and is_current:
                self._unmatched.remove(entry)
                shown, arguments = action.arguments, proposed.arguments
                if row["outcome"] == "approved" and isinstance(shown, dict) and isinstance(arguments, dict):
                    alike = [name for name in arguments if type(shown.get(name)) is type(arguments[name])]
                    arguments = arguments | {name: shown.get(name) for name in alike}
                call.asking = Asking(placed, row, ToolCall(proposed.id, proposed.name, arguments))
                return

    def _take_edits(self, step: Checkpoint, write: Write) -> None:
        edits = self.thread.value(write)
        for call in self._open if isinstance(edits, dict) else ():
            call.edit = edit_in({"edited_action": edits.get(call.proposed.id)}, call.proposed)
            if call.edit:
                self._note_edit(call, call.edit, step, write)

    def _note_edit(self, call: Call, edit: ToolCall, step: Checkpoint, write: Write) -> None:
        """Make an approver's own edit what was approved, unless it names a tool that this gate does not guard."""
        asking = call.asking
        if not asking or edit.name != asking.approved.name:
            return
        task = asking.placed.task
        is_the_gates = (task and task.id == write.task_id) or self.thread.written_by_hand(step, write)
        if is_the_gates and (asking.is_loose or asking.row["outcome"] != "approved"):
            asking.approved = edit

    def _take_result(self, call_id: str, result: ToolResult, shown: Call | None, is_conversation: bool) -> None:
        """Add a tool's message to its call as a run or a refusal, unless it is a copy of an earlier one."""
        call = shown or next((one for one in self._open if one.proposed.id == call_id), None)
        call = call or next(reversed(self._by_id.get(call_id, ())), None)
        if call is None:
            # A call that could not be parsed is answered with an error, and never ran.
            self.has_gap |= result.message.get("status") != "error"
            return
        message, step = result.message, result.checkpoint
        if call.is_history or message.get("content") in call.refusals:
            return
        if call.runs and self._is_copy(call, result, is_conversation):
            self._open = [other for other in self._open if other is not call]
            return
        asking = call.asking if call.asking and _covers(call.asking, result) else None
        # Middleware answers a call that new input has left hanging, so that the model will accept the conversation.
        is_filler = is_conversation and call not in self._open and call.checkpoint.id < self._last_input
        if is_filler or not self._shows_a_run(asking, result):
            call.refusals.append(message.get("content"))
            return
        ran, approved = call.edit or call.latest, asking.approved if asking else None
        if asking and asking.row["outcome"] == "edited" and is_by_asker(asking.placed, result):
            ran = edit_in(asking.placed.pause.answer, ran) or ran
            approved = ran if ran.name == asking.approved.name else approved
        # Before LangGraph 1.3 a replay makes no fork. It runs the step again, and its writes are not kept.
        repeats = sum(self.thread.source(child) == "loop" for child in step.children) if step.children[1:] else 1
        call.runs += [Run(result, ran, asking, approved)] * (1 if is_conversation else max(repeats, 1))
        self._open = [other for other in self._open if other is not call]

    def _is_copy(self, call: Call, result: ToolResult, is_conversation: bool) -> bool:
        last = call.runs[-1].result
        if _is_inside(last.checkpoint, result.checkpoint):
            return True
        if call in self._open:
            return False
        ids = [run.result.message.get("id") for run in call.runs]
        own_id = result.message.get("id")
        return is_conversation or (own_id is not None and (own_id in ids or None in ids))

    def _shows_a_run(self, asking: Asking | None, result: ToolResult) -> bool:
        if asking is None:
            return not self.thread.written_by_hand(result.checkpoint, result.write)
        outcome = asking.row["outcome"]
        ran = shows_a_run(self.thread, asking.placed, outcome, result)
        return outcome not in ("rejected", "responded", "abandoned", "expired") if ran is None else ran


def _end_of(step: Checkpoint) -> tuple[str, int]:
    """Sorts steps by their end, when their writes are made: after those of the subgraphs that they ran."""
    return step.children[0].id if step.children else "~", -len(step.namespace)


def _is_inside(inner: Checkpoint, step: Checkpoint) -> bool:
    """Whether a checkpoint is one of a subgraph that the step ran."""
    return inner.namespace != step.namespace and inner.namespace.startswith(step.namespace) and inner.id > step.id


def _is_input(thread: Thread, step: Checkpoint, write: Write) -> bool:
    return write.path.endswith(" __start__") if write.path else thread.source(step) == "input"


def _is_whole(thread: Thread) -> bool:
    """Whether the thread has its first steps. Pruning takes them, and durability="exit" never saves them."""
    first = thread.checkpoints[0]
    return any(_is_input(thread, first, write) for write in first.writes) or thread.source(first) == "input"


def _runs_tools(write: Write) -> bool:
    return (write.path or "").startswith("~__pregel_push") or node_in(write.path) == "tools"


def _was_granted(call: Call) -> bool:
    return call.asking is not None and call.asking.row["outcome"] in GRANTED and not call.refusals


def _named_by(action: Action, calls: list[Call]) -> Call | None:
    """The call that a request is about. One message can call a tool twice, so the best match of arguments wins."""
    if action.call_id and (same := [call for call in calls if call.proposed.id == action.call_id]):
        return same[0]
    named = [call for call in calls if call.latest.name == action.name]
    shown = action.arguments if isinstance(action.arguments, dict) else {}

    def misfit(call: Call) -> tuple[bool, int, bool]:
        own = call.latest.arguments if isinstance(call.latest.arguments, dict) else {}
        return own != shown, sum(own.get(name) != value for name, value in shown.items()), call.asking is not None

    return min(named, key=misfit) if named[1:] else next(iter(named), None)


def _covers(asking: Asking, result: ToolResult) -> bool:
    """Whether a request applies to this result. A question from inside one tool is not about the tools beside it."""
    asked_at = asking.placed.checkpoint
    return (
        not asking.is_loose
        or asked_at.id < result.checkpoint.id
        or is_by_asker(asking.placed, result)
        or result.write.task_id in asked_at.namespace
    )
