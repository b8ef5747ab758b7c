"""Counting the rows that give no record, and adding up the parts of one source."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice

import polars as pl

from oversight_health.connectors.reading import Reading, SkippedRow, SourceAccount

NO_TIME = "no readable time"
UNREADABLE = "cut off or not JSON"

_PLACES_KEPT = 3


@dataclass
class Skips:
    """Skipped rows by reason, with the places of the first few."""

    counts: Counter[str] = field(default_factory=Counter)
    first: list[SkippedRow] = field(default_factory=list)

    def add(self, reason: str, places: Iterable[str] = (), count: int = 1) -> None:
        if count:
            room = _PLACES_KEPT - sum(row.reason == reason for row in self.first)
            self.first += [SkippedRow(reason, place) for place in islice(places, room)]
            self.counts[reason] += count

    def absorb(self, other: "Skips") -> None:
        for reason, count in other.counts.items():
            self.add(reason, (row.place for row in other.first if row.reason == reason), count)


def combine(name: str, readings: Sequence[Reading], warnings: Sequence[str] = ()) -> Reading:
    """One reading for a source that was read in parts."""
    accounts = [reading.account for reading in readings]
    skips = Skips()
    for account in accounts:
        skips.absorb(Skips(Counter(account.skipped), list(account.first_skipped)))
    kinds = {account.kind for account in accounts}
    runs = [reading.runs for reading in readings if reading.runs is not None]
    actions = [reading.actions for reading in readings if reading.actions is not None]
    return Reading(
        pl.concat(reading.records for reading in readings).with_columns(source=pl.lit(name)),
        SourceAccount(
            name=name,
            kind=kinds.pop() if len(kinds) == 1 else "mixed",
            rows_read=sum(account.rows_read for account in accounts),
            records=sum(account.records for account in accounts),
            skipped=dict(skips.counts),
            first_skipped=tuple(skips.first),
            columns=_shared_columns(accounts),
            fields=tuple(dict.fromkeys(field for account in accounts for field in account.fields)),
            unknown_answers=dict(sum((Counter(account.unknown_answers) for account in accounts), Counter[str]())),
            suspected_static_gates=tuple(sorted({gate for part in accounts for gate in part.suspected_static_gates})),
            warnings=tuple(dict.fromkeys([*(text for account in accounts for text in account.warnings), *warnings])),
            snapshot_at=max((account.snapshot_at for account in accounts if account.snapshot_at), default=None),
        ),
        pl.concat(reading.traced() for reading in readings),
        pl.concat(runs) if runs else None,
        pl.concat(actions).with_columns(source=pl.lit(name)) if actions else None,
    )


def _shared_columns(accounts: Sequence[SourceAccount]) -> dict[str, str]:
    """Where parts name a column differently, the first part's name stands for them."""
    columns: dict[str, str] = {}
    for account in accounts:
        columns |= {column: taken for column, taken in account.columns.items() if column not in columns}
    return columns
