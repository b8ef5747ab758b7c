"""Looking back over the history's imports: listing them, withdrawing one, and reviewing what they changed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from oversight_health.analytics.wording import counted
from oversight_health.connectors.errors import SettingsError
from oversight_health.connectors.history.access import keep_entry, open_history
from oversight_health.connectors.locations import safe_name
from oversight_health.connectors.reconciling.disagreements import WATCHED
from oversight_health.connectors.reconciling.imports import ChangeReview, Import, Withdrawal
from oversight_health.connectors.reconciling.known import Known
from oversight_health.connectors.reconciling.merge import Reconciled
from oversight_health.connectors.reconciling.rows import Aliases
from oversight_health.connectors.record import COLUMNS
from oversight_health.evidence.reviews.keeping import signature
from oversight_health.evidence.reviews.review_entries import Reviewer

# These are too long to show, or mean nothing to a reader.
_UNSHOWN = {"parameters_digest": "the arguments differ", "comment": "the comment differs"}


@dataclass(frozen=True)
class Listed:
    """An import, as people see it."""

    number: int
    at: datetime
    source: str
    brought: str
    withdrawal: str | None


@dataclass(frozen=True)
class Change:
    id: str
    number: int
    """The import that brought it."""
    sentence: str
    is_reviewed: bool


def brought_by(entry: Import) -> str:
    """What an import adds, in a few words."""
    if entry.stream is None:
        return f"{counted(entry.new, 'record')} added or updated"
    others = {"no longer pending": entry.decided, "read again": entry.reread, "gone unanswered": entry.gone}
    counts = [f"{entry.new:,} new", f"{entry.known:,} known", f"{entry.changed:,} changed"]
    records = ", ".join([*counts, *(f"{count:,} {what}" for what, count in others.items() if count)])
    return f"{records}; {counted(entry.new_actions, 'new action')}" if entry.new_actions else records


def existing_history(location: str, *, rows: bool = True) -> Known:
    known, _ = open_history(location, lambda _: None, rows=rows)
    if known is None:
        raise SettingsError(f"There is no history at {safe_name(location)} yet. Run `oversight sync` to start one.")
    return known


def list_imports(known: Known, anonymous: bool = False) -> Iterator[Listed]:
    """Oldest first. `anonymous` leaves out the names of sources and people, and notes."""
    for number, (entry, at) in enumerate(zip(known.imports, known.imported_at, strict=True), 1):
        said = None
        if withdrawal := known.withdrawn.get(number):
            who = Reviewer(name=withdrawal.by, verified=withdrawal.verified)
            said = f"Withdrawn on {withdrawal.at:%Y-%m-%d}"
            said += "." if anonymous else f" by {who}. {withdrawal.note}".rstrip()
        yield Listed(number, at, "a source" if anonymous else entry.source, brought_by(entry), said)


def withdraw(location: str, number: int, who: Reviewer, at: datetime, note: str, aliases: Aliases) -> tuple[int, int]:
    """Take an import back, and keep that it was. Gives how many records the history held, and now holds."""
    from oversight_health.connectors.history.journal import append_entry
    from oversight_health.connectors.history.store import writing_history
    from oversight_health.connectors.history.stored_rows import known_in, with_rows

    entry = Withdrawal(**signature(who, note), at=at, number=number)
    existing_history(location, rows=False)
    with writing_history(location) as connection:
        known = known_in(connection, rows=False)
        if not 1 <= number <= len(known.imports):
            raise SettingsError(f"There is no import {number}. List them with `oversight history`.")
        if number in known.withdrawn:
            raise SettingsError(f"Import {number} was withdrawn already. To have its records back, sync them again.")
        before, after = (
            Reconciled(with_rows(connection, state), aliases).traced.height
            for state in (known, replace(known, withdrawn={**known.withdrawn, number: entry}))
        )
        append_entry(connection, entry.model_copy(update={"held": after, "imports": len(known.imports)}))
    return before, after


def list_changes(known: Known, aliases: Aliases, anonymous: bool = False) -> list[Change]:
    """Each earlier version that a later one contradicts, oldest first. `anonymous` leaves out names and ids."""
    reconciled = Reconciled(known, aliases)
    now = reconciled.traced.select(*WATCHED, "source", "part", "number", "entry", kept_as="record_id")
    changes = reconciled.changes.join(now, on="kept_as", suffix="_now", maintain_order="left")
    return [
        Change(change["id"], change["import"], _in_words(change, anonymous), change["is_reviewed"])
        for change in changes.iter_rows(named=True)
    ]


def _in_words(change: dict[str, Any], anonymous: bool) -> str:
    def shown(value: object) -> str:
        return f"{value:%Y-%m-%d %H:%M:%S} UTC" if isinstance(value, datetime) else str(value)

    def difference(name: str) -> str:
        if name in _UNSHOWN or (anonymous and COLUMNS[name].holds != "harmless"):
            return _UNSHOWN.get(name, f"the {name} differs")
        return f"{name} was {shown(change[name])}, now {shown(change[f'{name}_now'])}"

    differences = "; ".join(difference(name) for name in WATCHED if change[name] is not None)
    row = f"{change['part']} {change['number']}" if change["number"] else change["source"]
    place = ", ".join(filter(None, [row, change["gate_now"], f"record {change['kept_as']}"]))
    return f"History entry {change['entry']}: {differences}." if anonymous else f"{place}: {differences}."


def review_changes(location: str, changes: Sequence[Change], who: Reviewer, at: datetime, note: str) -> None:
    """Keep that someone has looked at these changes, and finds the later versions right."""
    signed = signature(who, note)
    if not signed["note"]:
        raise SettingsError("To review a change, write a note that says why the later version is right.")
    keep_entry(location, ChangeReview(**signed, at=at, changes=tuple(change.id for change in changes)))
