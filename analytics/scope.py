"""What every measure starts from: the records with their timing, and the periods to cover."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cached_property
from typing import Any, TypeVar
from zoneinfo import ZoneInfo

import polars as pl

from oversight_health.analytics.accounts import accounts_where, is_shared, without_timers_refusals
from oversight_health.analytics.actions.preparing import local_day, prepare_actions
from oversight_health.analytics.periods import Period, rows_in
from oversight_health.analytics.policy import Policy
from oversight_health.analytics.timing import as_they_stood, with_timing
from oversight_health.connectors.action import IS_CALL, no_actions, unseen
from oversight_health.connectors.identity.names import name_key
from oversight_health.connectors.record import IS_DECISION, PUSHBACK, RECORD_TIME

NO_GATE = "(no gate recorded)"

# With a larger share of answers unknown, rows unreadable or fields blank, what is missing could change a verdict.
MOST_MISSING = 0.05

# A request that policy put to a person, whatever became of it.
IS_REQUEST = (pl.col("channel") == "approval") & ~pl.col("planted")
ASKED_AT = pl.coalesce("requested_at", "opened_at", "decided_at")
IS_PENDING = pl.col("outcome") == "pending"
_Count = TypeVar("_Count", int, pl.Expr)


def gate_in_words(gate: str) -> str:
    """For the middle of a sentence."""
    return "the unnamed gate" if gate == NO_GATE else gate


def much_unknown(unknown: _Count, decisions: _Count) -> Any:
    """Gives a bool for numbers, and an expression for columns. So does `rarely_approved`."""
    return unknown > MOST_MISSING * (unknown + decisions)


def rarely_approved(approved: _Count, rated: _Count) -> Any:
    """Nobody keeps a gate that refuses nine requests in ten, so its answers have more likely been misread."""
    return (rated >= 10) & (10 * approved <= rated)


def prepare(records: pl.DataFrame, timezone: str, as_of: datetime) -> pl.DataFrame:
    """The records as they stood at `as_of`, in time order, with the columns of `with_timing` and these:

    - `day`: the local date that places the row in a period.
    - `decision`: the row is a person's decision on the approval channel.
    - `rated`: a decision where a refusal could have shown. Approval and push-back rates count only these.
    - `pushback`: a rated decision that was edited, rejected or responded to.
    - `shared`: the approver is a role or another account that is not one person.
    """
    rated = IS_DECISION & pl.col("refusable")
    records = without_timers_refusals(as_they_stood(records, as_of).filter(RECORD_TIME.is_not_null()), timezone)
    return with_timing(
        records.sort(RECORD_TIME, "record_id").with_columns(
            pl.col("gate").fill_null(NO_GATE),
            day=RECORD_TIME.dt.convert_time_zone(timezone).dt.date(),
            decision=IS_DECISION,
            rated=rated,
            pushback=rated & pl.col("outcome").is_in(PUSHBACK),
            shared=accounts_where(records, is_shared),
        )
    )


@dataclass(frozen=True)
class Scope:
    records: pl.DataFrame
    """From `prepare`, with `let_through`: whether the gate's `ask_when` would spare the request a person.
    Sorted by `day`, so `rows_in` and `by_period` work on it and on anything filtered from it."""
    roster: pl.DataFrame
    policy: Policy
    """For the time zone, working hours and what gates demand. Thresholds come with the policy passed to a judge."""
    periods: tuple[Period, ...]
    """The months in `months`, and whatever else was asked for. They can overlap."""
    months: tuple[Period, ...]
    """The calendar months from the first record up to the end of the last period asked for."""
    as_of: datetime
    read_actions: pl.DataFrame = field(default_factory=no_actions)

    @cached_property
    def actions(self) -> pl.DataFrame:
        """From `prepare_actions`, and sorted by `day` too."""
        return prepare_actions(self.read_actions, self.records, self.policy, self.as_of)

    @cached_property
    def calls(self) -> pl.DataFrame:
        return self.actions.filter(IS_CALL)

    @cached_property
    def unseen(self) -> pl.DataFrame:
        """Where actions may be missing, by `day` and `source`."""
        return unseen(self.read_actions.with_columns(day=local_day(self.policy.timezone)), self.records, "day")

    @cached_property
    def decisions(self) -> pl.DataFrame:
        return self.records if self.records["decision"].all() else self.records.filter("decision")

    @cached_property
    def namesakes(self) -> dict[str, tuple[str, ...]]:
        """For each approver who has any, the others whose names differ from theirs only in spacing."""
        alike = defaultdict(list)
        for name in self.records["approver"].drop_nulls().unique().sort():
            alike[name_key(name)].append(name)
        groups = [names for names in alike.values() if len(names) > 1]
        return {name: tuple(other for other in names if other != name) for names in groups for name in names}

    @property
    def today(self) -> date:
        return self.as_of.astimezone(ZoneInfo(self.policy.timezone)).date()

    def end_of(self, period: Period) -> datetime:
        """The moment as of which a period is judged: its end, or `as_of` while it is still open."""
        return min(period.end(self.policy.timezone), self.as_of)

    def record_ids(self, period: Period, *tests: pl.Expr) -> pl.Series:
        """The period's records that pass every test, in time order, for a finding to cite."""
        return rows_in(self.records, period).select(pl.col("record_id").filter(*tests)).to_series()

    def decisions_by(self, approvers: Collection[str], period: Period) -> dict[str, pl.DataFrame]:
        """The `gate` and `record_id` of each of these people's decisions in the period, found in one pass."""
        rows = rows_in(self.decisions, period).select("approver", "gate", "record_id")
        theirs = rows.filter(pl.col("approver").is_in(approvers)).partition_by("approver", as_dict=True)
        return {approver: own for (approver,), own in theirs.items()}
