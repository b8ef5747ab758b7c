"""What every reader shares: counting skipped rows, building its reading and its actions, and wording its advice."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import islice
from typing import Any

import polars as pl

from oversight_health.connectors.action import ACTION_SCHEMA, complete_actions
from oversight_health.connectors.errors import MappingError
from oversight_health.connectors.identity.digests import quick_digests
from oversight_health.connectors.identity.repeated_requests import request_key
from oversight_health.connectors.locations import source_name
from oversight_health.connectors.reading import Reading, SkippedRow, SourceAccount, SourceKind
from oversight_health.connectors.record import RECORD_TIME, SCHEMA, complete
from oversight_health.connectors.source_settings import Source

Row = dict[str, Any]
"""A record or an action, with any of its columns."""

# The columns that a `columns` setting can choose for a framework's own database.
MAPPABLE = ("approver", "requester", "comment")
# How many places an account cites for each reason to skip.
MOST_PLACES = 3

NO_TIME = "no readable time"
UNREADABLE = "cut off or not JSON"


@dataclass
class Skips:
    """Skipped rows by reason, with the places of the first few."""

    counts: Counter[str] = field(default_factory=Counter)
    first: list[SkippedRow] = field(default_factory=list)

    @classmethod
    def of(cls, account: SourceAccount) -> "Skips":
        return cls(Counter(account.skipped), list(account.first_skipped))

    @classmethod
    def total(cls, parts: Iterable["Skips"]) -> "Skips":
        total = cls()
        for part in parts:
            for reason, count in part.counts.items():
                total.add(reason, (row.place for row in part.first if row.reason == reason), count)
        return total

    def add(self, reason: str, places: Iterable[str] = (), count: int = 1) -> None:
        if count:
            room = MOST_PLACES - sum(row.reason == reason for row in self.first)
            self.first += [SkippedRow(reason, place) for place in islice(places, room)]
            self.counts[reason] += count

    def account(self, name: str, kind: SourceKind, records: int, **details: Any) -> SourceAccount:
        """The account of a source that gave `records` and skipped these rows. `details` are its other fields."""
        rows_read = records + self.counts.total()
        return SourceAccount(name, kind, rows_read, records, dict(self.counts), tuple(self.first), **details)


def reading_of(
    rows: Sequence[Row], source: Source, kind: SourceKind, skips: Skips, actions: pl.DataFrame, **details: Any
) -> Reading:
    """A reading of records that were built one at a time. Where one has no `shown`, its arguments stand in."""
    name = source_name(source)
    records = complete(
        pl.from_dicts(rows, SCHEMA).with_columns(
            source=pl.lit(name), shown=pl.coalesce("shown", "parameters"), shown_recorded=pl.col("shown").is_not_null()
        )
    )
    newest = None if kind == "telemetry" else records.select(RECORD_TIME.max()).item()
    return Reading(records, skips.account(name, kind, len(rows), snapshot_at=newest, **details), actions=actions)


def amended(reading: Reading, warnings: Iterable[str] = (), skips: Skips | None = None, **details: Any) -> Reading:
    """The reading with further `warnings` and `skips` in its account, and with other fields of that replaced."""
    account = reading.account
    if skips:
        total = Skips.total([Skips.of(account), skips])
        rows_read = account.rows_read + skips.counts.total()
        account = replace(account, rows_read=rows_read, skipped=dict(total.counts), first_skipped=tuple(total.first))
    return replace(reading, account=replace(account, warnings=(*account.warnings, *warnings), **details))


def combine(name: str, readings: Sequence[Reading]) -> Reading:
    """One reading for a source that was read in parts."""
    accounts = [reading.account for reading in readings]
    kinds = {account.kind for account in accounts}
    columns: dict[str, str] = {}
    for account in accounts:
        # Where the parts take different fields for a column, the first part's stands for them all.
        columns |= {column: taken for column, taken in account.columns.items() if column not in columns}
    runs = [reading.runs for reading in readings if reading.runs is not None]
    actions = [reading.actions for reading in readings if reading.actions is not None]
    return Reading(
        pl.concat(reading.records for reading in readings).with_columns(source=pl.lit(name)),
        Skips.total(map(Skips.of, accounts)).account(
            name,
            kinds.pop() if len(kinds) == 1 else "mixed",
            sum(account.records for account in accounts),
            columns=columns,
            fields=tuple(dict.fromkeys(field for account in accounts for field in account.fields)),
            unknown_answers=dict(sum((Counter(account.unknown_answers) for account in accounts), Counter[str]())),
            suspected_static_gates=tuple(sorted({gate for part in accounts for gate in part.suspected_static_gates})),
            warnings=tuple(dict.fromkeys(text for account in accounts for text in account.warnings)),
            snapshot_at=max((account.snapshot_at for account in accounts if account.snapshot_at), default=None),
        ),
        pl.concat(reading.traced() for reading in readings),
        pl.concat(runs) if runs else None,
        pl.concat(actions).with_columns(source=pl.lit(name)) if actions else None,
    )


def actions_of(rows: Iterable[Row], source: Source, *, numbered: bool = True) -> pl.DataFrame:
    """Actions that were built one at a time. Only a source that holds whole threads has its steps `numbered`."""
    actions = pl.from_dicts(list(rows), ACTION_SCHEMA).sort("thread_id", "at", maintain_order=True)
    step = pl.when(numbered).then(pl.int_range(pl.len()).over("thread_id"))
    return complete_actions(actions.with_columns(source=pl.lit(source_name(source)), step=step))


def gap(action_id: str, thread_id: str | None, at: datetime) -> Row:
    """A row which says that calls may be missing. With a call's own id, that call's result replaces it once read."""
    return {"action_id": action_id, "kind": "gap", "thread_id": thread_id, "at": at}


def with_gaps(actions: pl.DataFrame, reader: str) -> pl.DataFrame:
    """Add a gap to each day of each thread, for a source that never shows every call. No period is then without one."""
    days = actions.group_by("source", "thread_id", day=pl.col("at").dt.date()).agg(pl.col("at", "step").max())
    id = quick_digests(pl.lit(f"{reader} gap"), pl.col("thread_id"), pl.col("day"))
    gaps = complete_actions(days.with_columns(pl.col("step") + 1, action_id=id, kind=pl.lit("gap")))
    return pl.concat([actions, gaps.sort("action_id")])


def may_run_an_agent(tool: str | None, source: Source) -> bool:
    """For a source that stores a tool which runs an agent like any other, and none of that agent's calls.

    Nothing there tells such a tool apart, so any may be one until the settings list them.
    """
    return source.agent_tools is None or tool in source.agent_tools


def agent_tool_warnings(actions: pl.DataFrame, source: Source) -> Iterator[str]:
    """Ask for the list that `may_run_an_agent` needs, or point out a name in it that may be mistyped."""
    tools = sorted(actions["tool"].drop_nulls().unique())
    if source.agent_tools is None and tools:
        yield (
            "a tool can run another agent (a subagent, or an AgentTool), whose own calls this source does not show. "
            f"Ask the developers whether any of {quoted(tools)} does. Then add agent_tools = [] to its [[sources]] "
            "entry in oversight.toml, with those tools between the brackets. Until then no action is cleared."
        )
    if unseen := [tool for tool in source.agent_tools or () if tool not in tools]:
        yield f"agent_tools lists {quoted(unseen)}, which was never called. Check the spelling."


def repeats(thread_id: str, said: Sequence[tuple[str, datetime | None, str]]) -> Iterator[Row]:
    """A row for each request that a thread's user made more than once. `said` has each message's id, time and text.

    An id must not be a digest of the words, from which a short request could be guessed.
    """
    keys = [request_key(text) for *_, text in said]
    counts, first = Counter(keys), dict[str, str]()
    for (id, at, _), key in zip(said, keys, strict=True):
        if key and counts[key] > 1:
            call_id = first.setdefault(key, id)
            yield {"action_id": id, "call_id": call_id, "kind": "repeat", "thread_id": thread_id, "at": at}


def fields_taken(fields: Sequence[str], usual: Mapping[str, str], source: Source, what: str) -> dict[str, str]:
    """The field for each of `MAPPABLE` that has one: the `columns` setting's, else the `usual` one."""
    for column, name in source.columns.items():
        if column not in MAPPABLE or (name and name not in fields):
            raise MappingError(
                f"{source_name(source)} is {what}. Its columns setting can only take "
                f"{', '.join(MAPPABLE)} from {quoted(fields)}. Change or remove columns.{column}.",
                f"columns.{column}",
                fields if column in MAPPABLE else (),
            )
    return {column: name for column, name in {**usual, **source.columns}.items() if name}


def quoted(names: Sequence[str], most: int = 20) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(f'"{name[:60]}"' for name in names[:most]) + more


def how_to_set(column: str, field: str = "...") -> str:
    return f'add columns = {{ {column} = "{field}" }} to its [[sources]] entry in oversight.toml'


def question(column: str, field: str, doubt: str) -> str:
    """A warning that a field was left out for the `doubt` given, with how to take it."""
    return f'"{field}" {doubt}, so it was not taken for {column}. If it is that, {how_to_set(column, field)}.'
