"""Erasing people, threads and expired text or names from the history."""

import json
import secrets
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from typing import Any

import polars as pl
from sqlalchemy import Connection, select

from oversight_health.analytics.accounts import is_shared
from oversight_health.analytics.wording import counted, day_name
from oversight_health.connectors.errors import SourceError
from oversight_health.connectors.history.journal import append_stored, stored_entries
from oversight_health.connectors.history.rewriting import (
    ITS_RECORD,
    Rewrite,
    compact,
    rewrite_bodies,
    rewrite_rows,
    rewrites,
    row_tables,
    stored,
)
from oversight_health.connectors.history.schema import ACTIONS, BOOKMARKS, ENTRIES, RECORDS
from oversight_health.connectors.history.stored_rows import known_in, with_rows
from oversight_health.connectors.identity.digests import digest
from oversight_health.connectors.identity.mentions import phrases_of
from oversight_health.connectors.identity.names import name_keys, unify_names
from oversight_health.connectors.reconciling.erased import Erased, Erasure, Hidden, spelling_digest
from oversight_health.connectors.reconciling.known import Known
from oversight_health.connectors.reconciling.merge import Reconciled
from oversight_health.connectors.reconciling.rows import Aliases
from oversight_health.connectors.record import RECORD_TIME, complete, names_in
from oversight_health.connectors.roster import no_roster
from oversight_health.evidence.privacy.entry_fields import EntryEraser, day_of, people_in
from oversight_health.evidence.privacy.name_words import NameWords
from oversight_health.evidence.privacy.pseudonyms import Pseudonyms
from oversight_health.evidence.reviews.review_entries import Reviewer


@dataclass(frozen=True, repr=False)
class Order:
    """What to erase, with the names still in the clear. It is never stored."""

    erasure: Erasure | None
    """The entry to add. With none, the history's earlier erasures are applied again."""
    aliases: Aliases
    spellings: Collection[str] = ()
    all_text: bool = False
    pseudonyms: Pseudonyms | None = None
    acceptance_days: int = 36_500
    """The longest that an acceptance can stand."""


@dataclass(frozen=True)
class Reach:
    """What an order changes."""

    records: int = 0
    rows: int = 0
    entries: int = 0
    actions: int = 0

    @property
    def in_words(self) -> str:
        return counted(self.records, "record") + (f" and {counted(self.actions, 'action')}" if self.actions else "")


def spellings_of(names: Iterable[str], known: Iterable[str], aliases: Aliases) -> list[set[str]]:
    """For each person, every way in which the `known` names, and the aliases, spell them."""
    names, aliased = list(names), {other: name for name, others in aliases.items() for other in (name, *others)}
    keys = name_keys([*names, *known, *aliased])
    usual = {keys[other]: keys[name] for other, name in aliased.items()}
    people: dict[str, set[str]] = {usual.get(keys[name], keys[name]): set() for name in names}
    for spelling, key in keys.items():
        people.get(usual.get(key, key), set()).add(spelling)
    return list(people.values())


def names_held(connection: Connection, before: datetime | None = None) -> set[str]:
    """Everyone whom a stored row or entry names, or only one from before that time."""
    names: set[str] = set()
    for table in row_tables(connection):
        rows = stored(connection, table)
        names.update(names_in(rows.filter(before.astimezone(UTC) > RECORD_TIME) if before else rows).unique())
    for _, written_at, text in stored_entries(connection):
        if before is None or day_of(json.loads(text), written_at) < before.date():
            names |= people_in(json.loads(text))
    return names


def programs_among(names: Iterable[str], aliases: Aliases, bots: Sequence[str]) -> set[str]:
    given = complete(pl.DataFrame({"approver": list(names)}, schema={"approver": pl.String}))
    return set(given["approver"].filter(unify_names(given, no_roster(), aliases, bots)[0]["automatic"]))


class StandIns:
    """Gives out stand-ins. They are random, so that two histories that are put together confuse nobody."""

    def __init__(self, erased: Erased) -> None:
        hidden = [it for erasure in erased.erasures for it in erasure.hidden]
        self.given = {it.stand_in for it in hidden}
        self._erased, self._salt = erased, hidden[0].salt if hidden else secrets.token_hex(16)

    def person(self, spellings: Collection[str], is_program: bool = False, in_text: bool = True) -> Hidden:
        # The verdicts must still be able to tell an account that is not one person.
        kind = "bot:" if is_program else "Shared account " if any(map(is_shared, spellings)) else "Erased person "
        earlier = next(filter(None, map(self._erased.person, sorted(spellings))), None)
        return Hidden(
            stand_in=earlier[0] if earlier else self._new(kind),
            salt=self._salt,
            spellings=tuple(sorted({spelling_digest(name, self._salt) for name in spellings})),
            phrases=tuple(sorted({it for name in spellings for it in phrases_of(name, self._salt) if in_text})),
        )

    def thread(self, thread_id: str) -> Hidden:
        # An id that is one plain word, such as "refund", is in much text that is not about the thread.
        phrases = () if thread_id.isalpha() else phrases_of(thread_id, self._salt)
        return Hidden(
            stand_in=self._erased.thread(thread_id) or self._new("erased-thread-"),
            salt=self._salt,
            spellings=(digest(self._salt, thread_id),),
            phrases=tuple(phrases),
        )

    def _new(self, kind: str) -> str:
        while (name := f"{kind}{secrets.token_hex(3)}") in self.given:
            pass
        self.given.add(name)
        return name


def reach_of(connection: Connection, order: Order) -> Reach:
    """What an order would change, for a preview."""
    known, erased, planned = _plan(connection, order)
    return _reach(planned, _entries(connection, _eraser(connection, known, erased, order, planned), order))


def carry_out(connection: Connection, order: Order, unless_idle: bool = False) -> Reach:
    """Erase within the writer's transaction. Once that is committed, `remove_old_bytes` must follow."""
    known, erased, planned = _plan(connection, order)
    eraser = _eraser(connection, known, erased, order, planned)
    for rewrite in planned:
        rewrite_rows(connection, rewrite)
    if known.reviewed and any(rewrite.after.height for rewrite in planned):
        now = with_rows(connection, replace(known, erased=erased))
        # A change's id is a digest of what the earlier version said.
        was, is_now = (Reconciled(it, order.aliases).changes.select("version", "id") for it in (known, now))
        eraser.renamed = {**eraser.renamed, **dict(was.join(is_now, on="version").drop("version").rows())}
    bodies = _entries(connection, eraser, order)
    reach = _reach(planned, bodies)
    if unless_idle and reach == Reach():
        return reach
    numbers = connection.scalars(select(ENTRIES.c.entry).order_by(ENTRIES.c.entry)).all()
    rewrite_bodies(connection, ENTRIES, {numbers[place]: body for place, body in bodies.items()})
    connection.execute(BOOKMARKS.delete())
    if order.erasure:
        body = order.erasure.model_copy(update={"records": reach.records}).model_dump(mode="json")
        # Whoever erases can name the person in the reason, or be the person.
        body |= {name: eraser.entry({name: body[name]}, date.max)[name] for name in ("by", "note")}
        append_stored(connection, Erasure.kind, datetime.now(UTC).isoformat(), _as_text(body))
    return reach


def remove_old_bytes(location: str) -> None:
    try:
        compact(location)
    except SourceError as error:
        raise SourceError(
            f"The erasure is done, but the database may still hold the old bytes. {error} "
            "When that is put right, run `oversight erase --finish`."
        ) from None


def _plan(connection: Connection, order: Order) -> tuple[Known, Erased, list[Rewrite]]:
    known = known_in(connection)
    erased = Erased((*known.erased.erasures, *filter(None, [order.erasure])))
    return known, erased, list(rewrites(connection, known, erased, order.all_text))


def _eraser(connection: Connection, known: Known, erased: Erased, order: Order, planned: list[Rewrite]) -> EntryEraser:
    before, after = next((it.before, it.after) for it in planned if it.table is RECORDS)
    is_whole = bool(order.erasure and not order.erasure.names_before)
    ids = pl.DataFrame({"was": before.select(ITS_RECORD), "now": after.select(ITS_RECORD)}).unique()
    theirs = set(before.filter(after.select(erased.is_theirs).to_series()).select(ITS_RECORD).to_series())
    renamed: dict[str, str] = {}
    if pseudonyms := order.pseudonyms:
        changed = ids.filter(pl.col("was") != pl.col("now")).rows()
        renamed |= {pseudonyms.identifier(was): pseudonyms.identifier(now) for was, now in changed}
        theirs |= set(map(pseudonyms.identifier, theirs))
    people = {name for _, _, text in stored_entries(connection) for name in people_in(json.loads(text))}
    words = NameWords.of(order.spellings if is_whole else (), ())
    people.update(names_in(known.rows).unique())
    return EntryEraser(erased, people, theirs, words, renamed, order.spellings, pseudonyms)


def _entries(connection: Connection, eraser: EntryEraser, order: Order) -> dict[int, str]:
    """The new body of each entry that changes, by its place among them."""
    bodies = {}
    for place, (kind, written_at, text) in enumerate(stored_entries(connection)):
        body = json.loads(text)
        # The reason for an erasure is the proof that a request was met, so it outlives other notes.
        limit = None if kind == Erasure.kind else eraser.erased.text_before
        has_expired_text = bool(limit and _last_needed(body, written_at, order.acceptance_days) < limit.date())
        if (new := eraser.entry(body, day_of(body, written_at), has_expired_text)) != body:
            bodies[place] = _as_text(new)
    return bodies


def _last_needed(body: Mapping[str, Any], written_at: str, acceptance_days: int) -> date:
    """The day from which a note's age is counted. An acceptance needs its reason for as long as it stands."""
    written = datetime.fromisoformat(body.get("at", written_at)).date()
    until = body.get("until")
    return min(date.fromisoformat(until), written + timedelta(acceptance_days)) if until else written


def _as_text(body: object) -> str:
    return json.dumps(body, ensure_ascii=False, separators=(",", ":"))


def _reach(planned: Sequence[Rewrite], entries: Mapping[int, str]) -> Reach:
    records = planned[0].before.select(ITS_RECORD.n_unique()).item()
    actions = sum(it.before.filter(kind="call")["action_id"].n_unique() for it in planned if it.table is ACTIONS)
    return Reach(records, sum(rewrite.after.height for rewrite in planned), len(entries), actions)


def list_erasures(known: Known, anonymous: bool = False) -> Iterator[str]:
    """A sentence for each erasure. Retention applies at every sync, so only its latest is given."""
    retained = [it for it in known.erased.erasures if it.text_before]
    for it in (it for it in known.erased.erasures if not it.text_before):
        hidden = [each.stand_in for each in it.hidden]
        who = "." if anonymous else f" by {Reviewer(name=it.by, verified=it.verified)}. {it.note}"
        what = f"now {', '.join(hidden)}" if hidden and not anonymous else "names or threads" if hidden else "all text"
        yield f"Erased on {day_name(it.at.date())} from {counted(it.records, 'record')} ({what}){who}"
    if retained:
        yield f"Retention, last applied on {day_name(retained[-1].at.date())}: {retained[-1].note}"
