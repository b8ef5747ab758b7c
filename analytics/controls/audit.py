"""What a control is, and the rows and tests that controls share."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import ClassVar

import polars as pl

from oversight_health.analytics.actions.preparing import CITED
from oversight_health.analytics.scope import Scope

# Request ids are the source's own, so they can repeat on other threads and gates.
REQUEST = ("gate", "thread_id", "request_id")

OUTCOME = pl.col("outcome")
REAL = ~pl.col("planted")
RAN = pl.col("executed").fill_null(False)
RUN_IS_KNOWN = pl.col("executed").is_not_null()
READABLE = OUTCOME != "unknown"
SIGNED = OUTCOME.is_in(["approved", "edited"])
# An answer that could not be read may have been a signature, so it counts wherever that avoids an accusation.
MAY_HAVE_SIGNED = SIGNED | ~READABLE

# Filtering is much quicker without the text and timing columns.
_COLUMNS = (
    *("row", "record_id", "request_id", "thread_id", "batch_id", "origin", "gate", "day"),
    *("outcome", "automatic", "approver", "requester", "parameters_digest", "on_timeout", "executed", "planted"),
    *("requested_at", "opened_at", "decided_at", "wait_is_upper_bound", "channel"),
)


class Audit:
    """The records that the controls look for failures in."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.records = scope.records.with_row_index("row").select(_COLUMNS)
        self.calls = scope.calls.with_row_index("row")
        self.signatures = signatures_needed(scope)

    def where(self, test: pl.Expr) -> pl.DataFrame:
        """The rows that pass a test, which can read any column of the record."""
        return self.records.filter(self.scope.records.select(test).to_series())

    def needing(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Add how many signatures are `needed`."""
        needed = pl.col("gate").replace_strict(self.signatures, default=1, return_dtype=pl.UInt32)
        return rows.with_columns(needed=needed)

    @cached_property
    def ran_unsigned(self) -> pl.DataFrame:
        """The real rows of each request that ran without a signature, or ran at a gate with several signers."""
        suspect = RAN & (~MAY_HAVE_SIGNED | pl.col("gate").is_in(list(self.signatures)))
        ids = self.records.select(pl.col("request_id").filter(suspect)).to_series()
        if ids.is_empty():
            return self.needing(self.records.clear())
        return self.needing(self.records.filter(REAL, pl.col("request_id").is_in(ids.implode())))


@dataclass(frozen=True)
class Failures:
    """The failures of one control at one gate in one period, and by one approver where one is at fault."""

    period: str
    kind: str
    gate: str
    approver: str | None
    cases: int
    ran: int
    held: int
    """Cases that only an earlier version of the records shows."""
    first: date
    last: date
    calls: list[int]
    """For a control on actions, their places in `Scope.calls`."""


@dataclass(frozen=True)
class Demand:
    """The note to raise where a gate's settings ask for a check that the records cannot support."""

    setting: str
    lack: str
    next_step: str


class Control(ABC):
    """A subclass in `checks` or `action_checks` is the whole of a control. They rank in the order written."""

    kind: ClassVar[str]
    """Public: it is in the JSON and in finding ids."""
    title: ClassVar[str]
    needs: ClassVar[str]
    """Shown beside the check when it could not see every record."""
    fails_when: ClassVar[str]
    """This and `blind_spots` make its entry in the docs."""
    blind_spots: ClassVar[str]
    noun: ClassVar[str] = "request"
    happened: ClassVar[str]
    """Follows the counted noun. This and the next two are one sentence each, and can hold `{was}`, `{who}`, and the
    gate's `{roles}` and `{signatures}`."""
    compared_with: ClassVar[str]
    next_step: ClassVar[str]
    innocent_explanations: ClassVar[tuple[str, ...]] = ()
    always_ran: ClassVar[bool] = False
    """Running is part of the failure, so the finding need not add that the action ran."""
    of_actions: ClassVar[bool] = False
    """Its rows are `Scope.calls`, not the records, and its failures come from `cite_calls`."""

    @abstractmethod
    def coverage(self, scope: Scope) -> tuple[pl.Expr, pl.Expr]:
        """The rows that it applies to, and whether a row says enough to be checked."""

    @abstractmethod
    def failures(self, audit: Audit) -> pl.DataFrame:
        """From `cite`. It may look no further than a record's request and thread, as `with_held_failures` assumes."""

    def is_set_up(self, scope: Scope) -> bool:
        return True

    def demand(self, scope: Scope) -> Demand | None:
        return None

    def sentences(self, found: Failures, scope: Scope) -> tuple[str, str, str]:
        return self.happened, self.compared_with, self.next_step

    def reasons(self, found: Failures, scope: Scope) -> Iterable[str]:
        return ()


def signatures_needed(scope: Scope) -> dict[str, int]:
    """The gates that need more than one."""
    return {name: gate.signatures for name, gate in scope.policy.gates.items() if gate.signatures > 1}


def recorded(*columns: str) -> pl.Expr:
    return pl.all_horizontal(pl.col(columns).is_not_null())


def cite_calls(calls: pl.DataFrame, case: str = "row") -> pl.DataFrame:
    return calls.select(
        "day", pl.col("tool").alias("gate"), "row", CITED, executed=True, case=case, approver=pl.lit(None, pl.String)
    )


def cite(rows: pl.DataFrame, case: pl.Expr | None = None, *, named: bool = False) -> pl.DataFrame:
    """Rows with one `case` show one failure, which is a request unless said otherwise. `named` blames the approver."""
    return rows.select(
        *("day", "gate", "row", "record_id", "executed"),
        case=pl.col("row").min().over(REQUEST) if case is None else case,
        approver=pl.when(pl.lit(named) & ~pl.col("automatic")).then("approver"),
    )
