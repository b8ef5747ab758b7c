"""What the history notes about deliveries: each import, its withdrawal, and the review of what it changed."""

from collections.abc import Sequence
from typing import Any, ClassVar

import polars as pl
from pydantic import AwareDatetime, model_validator

from oversight_health.connectors.entries import Entry
from oversight_health.connectors.identity.digests import digest
from oversight_health.connectors.record import SCHEMA, TIME_COLUMNS
from oversight_health.connectors.source_settings import Source

Ranges = tuple[tuple[int, int], ...]
"""Rows by their entries: the first and last of each run of them."""


class Import(Entry):
    """One source's delivery. Imports are numbered from 1, in the order in which they were kept."""

    kind: ClassVar[str] = "import"

    source: str
    stream: str | None = None
    """A digest of the source's name and place, shared by its deliveries. Revision 1 did not keep it."""
    digest: str | None = None
    read_as: dict[str, str] = {}
    """For each column that a setting bears on, a digest of those settings."""
    left: Ranges = ()
    """Rows of earlier imports that the source no longer holds. They still count."""
    replaced: Ranges = ()
    """Rows that were an earlier reading of this very file. They no longer count."""
    rows: int = 0
    """How many rows it stored."""
    rows_read: int = 0
    rows_lost: int = 0
    new: int = 0
    known: int = 0
    decided: int = 0
    """Requests that were waiting, and are no longer."""
    reread: int = 0
    """Rows that are as they were, and that other settings now read differently."""
    changed: int = 0
    """Records on which this delivery and an earlier one disagree."""
    gone: int = 0
    """Requests that left the source unanswered."""
    held: int | None = None
    """How many records the history then held."""
    action_rows: int = 0
    actions_left: Ranges = ()
    actions_replaced: Ranges = ()
    """These three are like `rows`, `left` and `replaced`."""
    new_actions: int = 0
    actions_until: AwareDatetime | None = None
    """If it read a database's or server's actions, the time of the newest step there."""

    @property
    def adds_something(self) -> bool:
        return any((self.rows, self.left, self.replaced, self.action_rows, self.actions_left, self.actions_replaced))

    @model_validator(mode="before")
    @classmethod
    def _from_revision_1(cls, body: Any) -> Any:
        if "mappings" not in body:
            return body
        return {"source": ", ".join(body["mappings"]), "new": body["records_written"]}


class Signed(Entry):
    by: str
    verified: bool = False
    """True when a sign-in proxy vouched for the name, and False when it was typed."""
    at: AwareDatetime
    note: str = ""


class Withdrawal(Signed):
    kind: ClassVar[str] = "withdrawal"

    number: int
    imports: int = 0
    held: int = 0
    """How many imports there had been, and how many records the history then held."""


class ChangeReview(Signed):
    """Someone has looked at changes, after which the earlier versions keep no control failure alive."""

    kind: ClassVar[str] = "change review"

    changes: tuple[str, ...]


def read_as(source: Source) -> dict[str, str]:
    """`source` has the settings file's defaults filled in, since changing those changes how it is read too."""
    columns = source.columns
    # A key that is no record column is a duration, or something else that times and outcomes are derived from.
    derived = sorted(item for item in columns.items() if item[0] not in SCHEMA)
    settings: dict[str, Sequence[object]] = {name: [columns[name]] for name in columns if name in SCHEMA}
    meanings = [sorted(source.outcomes.items()), sorted(source.events.items()), source.static_gates]
    if derived or any(meanings):
        settings["outcome"] = [columns.get("outcome"), derived, meanings]
    for name in TIME_COLUMNS:
        settings[name] = [columns.get(name), derived, source.timezone, source.date_order, source.duration_unit]
    return {name: digest(*parts)[:8] for name, parts in sorted(settings.items())}


def ranges_of(entries: pl.Series) -> Ranges:
    if entries.is_empty():
        return ()
    entry = pl.col("entry")
    runs = entries.sort().to_frame("entry").group_by(run=entry - pl.int_range(pl.len()), maintain_order=True)
    return tuple(runs.agg(first=entry.first(), last=entry.last()).drop("run").rows())
