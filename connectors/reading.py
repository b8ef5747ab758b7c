"""What a reader returns: the records, and an account of every row it saw."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

import polars as pl

from oversight_health.connectors.identity.trace import plain_trace

SourceKind = Literal["checkpoints", "server", "table", "events", "telemetry", "recorder", "history", "mixed"]

# Reasons for a skip that lose nothing.
DUPLICATE = "duplicate"
JOINED = "joined to its request's record"
UNRELATED = "not about an approval"
HARMLESS = (DUPLICATE, JOINED, UNRELATED)


@dataclass(frozen=True)
class SkippedRow:
    reason: str
    place: str
    """Where to look: "approvals.csv line 12", or a thread and checkpoint."""


@dataclass(frozen=True)
class SourceAccount:
    """What was read from one source. `rows_read` equals `records` plus everything in `skipped`."""

    name: str
    kind: SourceKind
    rows_read: int
    records: int
    skipped: Mapping[str, int] = field(default_factory=dict)
    first_skipped: tuple[SkippedRow, ...] = ()
    columns: Mapping[str, str] = field(default_factory=dict)
    """Record column to the source's field that was taken for it."""
    fields: tuple[str, ...] = ()
    """Every field that a `columns` setting could name."""
    sheets: Mapping[str, int] = field(default_factory=dict)
    """Every sheet that the `sheet` setting could name, with the number of records taken from it."""
    unknown_answers: Mapping[str, int] = field(default_factory=dict)
    """Answers that an `outcomes` setting could map, with how often each was given."""
    suspected_static_gates: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    """Whole sentences with their next step, for what the fields above do not already say.
    Anything taken from a record goes in double quotes, which is how a pseudonymised view knows to blank it."""
    in_doubt: int = 0
    """Records that may be second copies of others."""
    digest: str | None = None
    """SHA-256 of what was read, for files."""
    snapshot_at: datetime | None = None
    """For a database or server, the time of the newest entry seen."""

    @property
    def rows_lost(self) -> int:
        """Skipped rows that may have held a decision."""
        return sum(count for reason, count in self.skipped.items() if reason not in HARMLESS)

    @property
    def share_lost(self) -> float:
        """`rows_lost` as a share of the rows that were about approvals."""
        return self.rows_lost / max(self.rows_read - self.skipped.get(UNRELATED, 0), 1)


@dataclass(frozen=True)
class Reading:
    records: pl.DataFrame
    account: SourceAccount
    trace: pl.DataFrame | None = None
    """A row of `TRACE` for each record, where the reader knows more than `plain_trace` says."""
    runs: pl.DataFrame | None = None
    """Actions that ran, and whose request is not in this source: a trace, with `gate` and `thread_id`."""
    actions: pl.DataFrame | None = None
    """Every tool call in what the bookmark did not pass over: see `action.py`. None if they were not read."""
    bookmark: bytes | None = None
    """What the reader needs to pass over what it has seen, the next time. It holds none of their records."""
    unchanged_threads: pl.Series | None = None
    """Threads that a bookmark let the reader pass over. Only `account` still counts them."""
    is_unchanged: bool = False
    """A bookmark let the reader pass over the whole source."""

    def traced(self) -> pl.DataFrame:
        return plain_trace(self.records) if self.trace is None else self.trace
