"""What a reader returns: the records, and an account of every row it saw. Also that account in sentences."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

import polars as pl
import tomlkit

from oversight_health.connectors.identity.trace import plain_trace

SourceKind = Literal["checkpoints", "server", "table", "events", "telemetry", "recorder", "history", "mixed"]

# Reasons for a skip that lose nothing.
DUPLICATE = "duplicate"
JOINED = "joined to its request's record"
UNRELATED = "not about an approval"
HARMLESS = (DUPLICATE, JOINED, UNRELATED)

_MOST_ANSWERS = 10
_QUOTED = re.compile(r'"(?:[^"\\]|\\.)*"')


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


def notes_on(account: SourceAccount) -> list[str]:
    """Which field was taken for which column, where their names differ."""
    taken = [f'{column} from "{field}"' for column, field in account.columns.items() if column != field]
    return [f"{account.name}: took {', '.join(taken)}."] if taken else []


def warnings_on(account: SourceAccount) -> list[str]:
    """Everything that makes the picture less than whole, each with its next step."""
    warnings = []
    for reason, count in account.skipped.items():
        if reason not in HARMLESS:
            places = "; ".join(row.place for row in account.first_skipped if row.reason == reason)
            warnings.append(
                f"skipped {count:,} of {account.rows_read:,} rows: {reason}{f' (first at {places})' if places else ''}."
            )
    if account.unknown_answers:
        warnings.append(_unknown_answers(Counter(account.unknown_answers)))
    if account.suspected_static_gates:
        warnings.append(
            "this database seems to have static pauses (interrupt_before or interrupt_after), which are not counted "
            "yet. To count them, add this line to its [[sources]] entry in oversight.toml:\n"
            f"  static_gates = {as_toml(list(account.suspected_static_gates))}"
        )
    return [f"{account.name}: {warning}" for warning in (*warnings, *account.warnings)]


def outcomes_line(answers: Iterable[str]) -> str:
    """The setting for the user to sort these answers in. Pasted as it is, it changes nothing."""
    return f"outcomes = {{ approved = [], edited = [], rejected = [], unknown = {as_toml(list(answers))} }}"


def as_toml(value: str | list[str]) -> str:
    return tomlkit.item(value).as_string()


def _unknown_answers(answers: Counter[str]) -> str:
    listed = dict(answers.most_common(_MOST_ANSWERS))
    counts = ", ".join(f"{json.dumps(answer, ensure_ascii=False)} ({count:,})" for answer, count in listed.items())
    more = f" and {len(answers) - len(listed):,} more" if len(answers) > len(listed) else ""
    return (
        f"these answers were not understood and count as unknown: {counts}{more}. To count them, add a line like this "
        "to its [[sources]] entry in oversight.toml, moving each answer from unknown to the outcome it means:\n"
        f"  {outcomes_line(listed)}"
    )


def without_quotes(warning: str) -> str:
    """A warning puts whatever it takes from a record in double quotes."""
    return _QUOTED.sub('"…"', warning)
