"""From pauses, wherever they were found, to records and an account of them."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from datetime import datetime
from itertools import chain
from typing import Any, Literal

import polars as pl
from msgspec import Struct, field

from oversight_health.connectors.accounting import Row, Skips
from oversight_health.connectors.errors import SettingsError
from oversight_health.connectors.identity.digests import digest
from oversight_health.connectors.langgraph.answers import Interpreter, Verdict, approver_in
from oversight_health.connectors.langgraph.blobs import KEY_VARIABLE, NO_KEY, NOT_STORED, PICKLED, WRONG_KEY, Unreadable
from oversight_health.connectors.langgraph.edits import alters
from oversight_health.connectors.langgraph.fields import as_json, at_path, by_name, find, names, person
from oversight_health.connectors.langgraph.payloads import Action, actions_in
from oversight_health.connectors.locations import source_name
from oversight_health.connectors.reading import HARMLESS, Reading, SourceKind
from oversight_health.connectors.record import SCHEMA, Origin, Outcome, complete
from oversight_health.connectors.source_settings import Source

Topic = Literal[
    "record", "free text", "help", "unknown", "unreadable", "skipped", "found", "filled", "owner's", "static"
]
Fact = tuple[Topic, Any]
"""Something true of a thread, such as a record at some gate or an unknown answer. The account is a count of these,
so that it can include the threads that a bookmark passes over."""

_SETTABLE = ("approver", "requester", "gate", "outcome", "comment", "policy_reason")
_REQUESTER_FIELDS = names("requester requestor requested_by requester_email requester_id initiator initiated_by")
_NAMING = ("approver", "requester", "gate", "policy_reason")

_REMEDIES = {
    NOT_STORED: 'LangGraph keeps no answer under durability="exit". It also loses one sent by interrupt id to a node '
    "that asked before, returns Command.PARENT, or no longer asks when resumed. Use the recorder to keep them.",
    PICKLED: "Unpickling can run code, so it is never done. Pause and resume with plain data.",
    NO_KEY: f"Put the key in the environment variable {KEY_VARIABLE}.",
    WRONG_KEY: f"Check the key in the environment variable {KEY_VARIABLE}.",
}


class Pause(Struct):
    """One question put to a person. Payloads, answers and metadata are plain data, or an `Unreadable`."""

    thread_id: str
    key: tuple[object, ...]
    """What tells it from the thread's other pauses. Record ids come from it, so it must outlast the answer."""
    payload: Any
    answer: Any = NOT_STORED
    outcome: Outcome | None = None
    """Set when no answer gives the outcome: pending, abandoned, bypassed, expired, or a static pause."""
    pause_id: str | None = None
    first_position: int = 0
    """Above 0 when an earlier question has the same `pause_id`."""
    node: str | None = None
    """The gate, when the payload names no action."""
    requested_at: datetime | None = None
    decided_at: datetime | None = None
    wait_is_upper_bound: bool = True
    batch: tuple[object, ...] | None = None
    """Shared by the thread's pauses that have one decision time between them."""
    refusable: bool = True
    asking_metadata: Mapping[str, Any] = field(default_factory=dict)
    answering_metadata: Mapping[str, Any] = field(default_factory=dict)
    update: Mapping[str, Any] = field(default_factory=dict)
    """What was written to the state by hand, with the answer or while it was awaited."""
    is_edited: bool = False
    """Whether that update is known to change what was proposed."""
    actions: list[Action] = field(default_factory=list)
    """Always worked out from the payload."""

    def __post_init__(self) -> None:
        self.actions = actions_in(self.payload)

    @property
    def size(self) -> int:
        """How many records it makes. Where the payload is lost, the answer may still list a decision for each."""
        is_listed = isinstance(self.payload, Unreadable) and isinstance(self.answer, dict) and not self.outcome
        decisions = self.answer.get("decisions") if is_listed else None
        return len(decisions) if isinstance(decisions, list) and decisions else len(self.actions)


class Ledger:
    """Collects one source's pauses. Of their metadata it keeps only people's names: the rest can hold secrets."""

    def __init__(self, source: Source, origin: Origin = "checkpoints") -> None:
        self._name = source_name(source)
        if unusable := source.columns.keys() - _SETTABLE:
            raise SettingsError(
                f"{self._name}: columns cannot set {', '.join(sorted(unusable))} for a LangGraph source. "
                f"It can set {', '.join(_SETTABLE)}."
            )
        self._columns = source.columns
        self._origin = origin
        self.interpreter = Interpreter(source)
        self._rows: list[Row] = []
        self._not_understood: list[tuple[Row, Verdict]] = []
        self._is_settled = False
        self._skipped: list[tuple[str, str, str]] = []
        self.facts: dict[str, list[Fact]] = defaultdict(list)
        """By thread."""

    def add(self, pause: Pause) -> list[Row]:
        """Enter a row for each action. Until `settle`, the caller may set any record column on the rows returned."""
        actions, facts = pause.actions, self.facts[pause.thread_id]
        if isinstance(pause.payload, Unreadable) and pause.payload != NOT_STORED:
            facts.append(("unreadable", ("requests", pause.payload)))
        if pause.outcome:
            verdicts = [Verdict(pause.outcome) for _ in actions]
        elif isinstance(pause.answer, Unreadable):
            verdicts = [Verdict("unknown") for _ in actions]
            facts += [("unreadable", ("answers", pause.answer))] * len(actions)
        else:
            if isinstance(pause.payload, Unreadable):
                actions = actions * pause.size
            verdicts = self.interpreter.verdicts(pause.answer, actions)
        batch = pause.batch or (pause.key if len(actions) > 1 else None)
        shared = {
            "pause_id": pause.pause_id,
            "batch_id": digest(pause.thread_id, *batch) if batch else None,
            "thread_id": pause.thread_id,
            "requester": self._requester(pause),
            "requested_at": pause.requested_at,
            "decided_at": pause.decided_at,
            "wait_is_upper_bound": pause.wait_is_upper_bound and pause.decided_at is not None,
        }
        rows = []
        for index, verdict in enumerate(verdicts):
            rows.append(row := shared | self._row(pause, index, actions[index], verdict))
            if verdict.unplaced is not None:
                self._not_understood.append((row, verdict))
        self._rows += rows
        return rows

    def skip(self, reason: str, thread_id: str, within: str = "") -> None:
        self.facts[thread_id].append(("skipped", reason))
        if reason not in HARMLESS:
            self._skipped.append((reason, thread_id, f"thread {thread_id}{within}"))

    def settle(self) -> None:
        """Once every pause is in: at a gate that never asked for approval, count free text as a reply to a question."""
        if self._is_settled:
            return
        self._is_settled, unplaced = True, self._not_understood
        for row in self._rows if self._columns else ():
            self.facts[row["thread_id"]] += [("filled", column) for column in _NAMING if row[column]]
        asking = {row["gate"] for row, verdict in unplaced if verdict.is_free_text}
        if asking:
            facts = set(chain.from_iterable(self.facts.values()))
            asking = {gate for gate in asking if ("record", (gate, True)) not in facts}
        for row, verdict in unplaced:
            if verdict.is_free_text:
                self.facts[row["thread_id"]].append(("free text", row["gate"]))
            if row["outcome"] == "unknown" and verdict.is_free_text and row["gate"] in asking:
                row["outcome"] = "responded"
            elif row["outcome"] == "unknown":
                self.facts[row["thread_id"]].append(("unknown", verdict.unplaced or ""))
        for row in self._rows if asking else ():
            if row["gate"] in asking and row["outcome"] != "unknown":
                row["channel"] = "help"
                self.facts[row["thread_id"]].append(("help", row["gate"]))

    def reading(self, kind: SourceKind, passed_over: Mapping[Fact, int] | None = None) -> Reading:
        """The records, and an account that also counts the facts of threads that were `passed_over`."""
        self.settle()
        facts = Counter(chain.from_iterable(self.facts.values()))
        facts.update(passed_over)
        about: dict[Topic, Counter[Any]] = defaultdict(Counter)
        # In an order that does not depend on which threads were read, or when.
        for (topic, subject), count in sorted(facts.items(), key=repr):
            about[topic][subject] = count
        present = set[str]().union(*self._rows) | {"record_id"}
        records = pl.from_dicts(self._rows, {name: SCHEMA[name] for name in present})
        records = records.with_columns(source=pl.lit(self._name), origin=pl.lit(self._origin))
        recorded = pl.col("shown_recorded").fill_null(False) if "shown_recorded" in present else pl.lit(False)
        skips, places = Skips(), sorted(self._skipped)
        for reason, count in about["skipped"].items():
            skips.add(reason, (place for why, _, place in places if why == reason), count)
        account = skips.account(
            self._name,
            kind,
            about["record"].total(),
            columns={column: path for column, path in self._columns.items() if column in about["found"]},
            unknown_answers=dict(about["unknown"].most_common()),
            warnings=tuple(self._warnings(about)),
        )
        return Reading(complete(records.with_columns(shown_recorded=recorded)), account)

    def _row(self, pause: Pause, index: int, action: Action, verdict: Verdict) -> Row:
        outcome = verdict.outcome
        if outcome == "approved" and pause.update and (pause.is_edited or alters(by_name(pause.update), action)):
            outcome = "edited"
        named, reason = action.name, action.policy_reason
        if self._columns:
            named = person(self._configured(pause, "gate", payload=pause.payload)) or named
            reason = person(self._configured(pause, "policy_reason", payload=pause.payload)) or reason
        gate = named or pause.node
        asks_for_approval = bool(named) or not pause.refusable or outcome in ("approved", "edited", "rejected")
        self.facts[pause.thread_id].append(("record", (gate, asks_for_approval)))
        is_answered = pause.outcome not in ("pending", "abandoned", "bypassed")
        return {
            "record_id": digest(pause.thread_id, *pause.key, index),
            "position": pause.first_position + index,
            "gate": gate,
            "channel": "help" if action.allowed == ("respond",) else "approval",
            "outcome": outcome,
            "automatic": outcome == "expired" or verdict.is_automatic,
            "approver": self._approver(pause, verdict) if is_answered else None,
            "shown": action.shown,
            "refusable": pause.refusable and action.allowed != ("approve",),
            "parameters": None if action.arguments is None else as_json(action.arguments),
            "policy_reason": reason,
            "comment": verdict.comment,
        }

    def _configured(self, pause: Pause, column: str, **places: Any) -> Any:
        """The value at a `columns` path, in the first place that has it. A path may start with a place's name."""
        if path := self._columns.get(column):
            for place in (*places.values(), places):
                if (value := at_path(place, path)) is not None:
                    self.facts[pause.thread_id].append(("found", column))
                    return value
        return None

    def _approver(self, pause: Pause, verdict: Verdict) -> str | None:
        if "approver" in self._columns:
            if named := person(self._configured(pause, "approver", answer=pause.answer, update=pause.update)):
                return named
            named = person(self._configured(pause, "approver", metadata=pause.answering_metadata))
            if named and named != person(self._configured(pause, "approver", metadata=pause.asking_metadata)):
                return named
        else:
            named = None
        usual = verdict.approver or approver_in(by_name(pause.update)) or approver_in(by_name(pause.answering_metadata))
        if named and not usual:
            self.facts[pause.thread_id].append(("owner's", None))
        return usual

    def _requester(self, pause: Pause) -> str | None:
        metadata, payload = pause.asking_metadata, pause.payload
        named = self._columns and self._configured(pause, "requester", metadata=metadata, payload=payload)
        return person(named or find(metadata, _REQUESTER_FIELDS) or find(payload, _REQUESTER_FIELDS))

    def _warnings(self, about: Mapping[Topic, Counter[Any]]) -> list[str]:
        warnings = []
        for (what, why), count in about["unreadable"].items():
            effect = "count as unknown" if what == "answers" else "go by their node's name, without their details"
            warnings.append(f"{what} that are {why.reason} {effect} ({count:,}). {_REMEDIES.get(why, '')}".strip())
        if owners_answers := about["owner's"].total():
            warnings.append(
                f'answers whose "{self._columns["approver"]}" is the same on the run that asked have no approver '
                f"({owners_answers:,}): it may only name the thread's owner. "
                'Pass "approver" in the metadata of the call that resumes.'
            )
        for column in _NAMING if about["record"] else ():
            # A gate always has a name, if only its node's.
            if column in self._columns and column not in about["found" if column == "gate" else "filled"]:
                warnings.append(f'no pause gives a {column} in "{self._columns[column]}". Check the columns setting.')
        return warnings
