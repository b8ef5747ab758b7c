"""What has been erased. The same rules rewrite the stored rows and filter each later delivery, so both still match."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any, ClassVar

import polars as pl
from pydantic import AwareDatetime, BaseModel

from oversight_health.connectors.action import ACTION_COLUMNS, with_digests
from oversight_health.connectors.identity.digests import digest
from oversight_health.connectors.identity.mentions import Mentions, Phrase
from oversight_health.connectors.reading import SkippedRow, SourceAccount
from oversight_health.connectors.reconciling.imports import Signed
from oversight_health.connectors.reconciling.rows import OUTCOME, STORED, Aliases
from oversight_health.connectors.record import COLUMNS, PEOPLE, RECORD_TIME, SCHEMA, TIME, TIME_COLUMNS, Holds, names_in
from oversight_health.connectors.vocabulary import SAYS_TIMEOUT

# What is left of a comment that shows a refusal to be a timer's. Without it, that would count as a person's push-back.
TIMEOUT = "timeout"
# What is left of a note.
ERASED = "(erased)"
_ADDRESS = re.compile(r"([^\s<>@]+)@[^\s<>]+")

_HOLDS: dict[str, Holds] = {
    **{name: "id" for name, dtype in STORED.items() if dtype == pl.String},
    **{name: "harmless" for name, dtype in STORED.items() if dtype != pl.String},
    **{name: column.holds for name, column in (ACTION_COLUMNS | COLUMNS).items()},
    "part": "name",
    **dict.fromkeys(("row_key", "action_id", "call_id", "arguments_digest"), "harmless"),
    # The settings know a gate or a tool by its name, so under another its controls would stop.
    **dict.fromkeys(("gate", "tool", "approved_tool"), "harmless"),
}
# A finished record has no `ran_at`, and only an action has `at`.
_AGE = pl.coalesce(RECORD_TIME, pl.col("^(ran_)?at$"))
_NOT_OF_ACTIONS = [pl.lit(None, SCHEMA[name]).alias(name) for name in (*PEOPLE, *TIME_COLUMNS, "outcome", "comment")]


def holds(column: str) -> Holds:
    """A column that nobody declared is private."""
    return _HOLDS.get(column, "text")


class Hidden(BaseModel, frozen=True):
    """One person or thread. The digests recognise it in a later delivery, and cannot be read."""

    stand_in: str
    salt: str
    spellings: tuple[str, ...]
    phrases: tuple[Phrase, ...] = ()


class Erasure(Signed):
    kind: ClassVar[str] = "erasure"

    hidden_people: tuple[Hidden, ...] = ()
    hidden_threads: tuple[Hidden, ...] = ()
    names_before: AwareDatetime | None = None
    """If set, the people lose their names only on rows before this midnight in the configured zone."""
    text_before: AwareDatetime | None = None
    records: int = 0
    """How many it changed."""

    @property
    def hidden(self) -> tuple[Hidden, ...]:
        return (*self.hidden_people, *self.hidden_threads)


def spelling_digest(name: str, salt: str) -> str:
    return digest(salt, *unicodedata.normalize("NFKC", name).casefold().split())


@dataclass(frozen=True, repr=False)
class Erased:
    erasures: tuple[Erasure, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.erasures)

    def person(self, name: str) -> tuple[str, datetime | None] | None:
        """The stand-in for a name, and the time before which it applies if not always."""
        found = (people.get(spelling_digest(name, salt)) for salt, people in self._people.items())
        return min(filter(None, found), key=lambda it: it[1] is not None, default=None)

    def thread(self, thread_id: str) -> str | None:
        found = (threads.get(digest(salt, thread_id)) for salt, threads in self._threads.items())
        return next(filter(None, found), None)

    def threads(self, ids: pl.Series) -> pl.Series:
        """One thread's id can begin another's, so only a whole id is an erased thread's."""
        if self._threads:
            ids = ids.replace({it: new for it in ids.drop_nulls().unique() if (new := self.thread(it))})
        return _without_mentions(ids, self._of_people)

    def replaced(self, text: str) -> str:
        """The text with a stand-in wherever it mentions an erased person or thread."""
        for mentions in (*self._of_people, *self._of_threads):
            text = mentions.replaced(text)
        return text

    def typed_name(self, name: str) -> str:
        """A reviewer's or owner's name as it may be stored. A name that only passed its retention period may be."""
        stand_ins = {
            it.stand_in for erasure in self.erasures if not erasure.names_before for it in erasure.hidden_people
        }
        for part in (name, _ADDRESS.sub("", name).strip(' <>"'), *_ADDRESS.findall(name)):
            if (stand_in := (self.person(part) or [self.replaced(part)])[0]) in stand_ins:
                return stand_in
        # Erasing someone known only as "Ana" does not erase Ana Gomez.
        shares_one_word = any(self.replaced(word) != word for word in _ADDRESS.sub("", name).split())
        return name if shares_one_word else self.replaced(name)

    def typed(self, value: Any, field: str = "") -> Any:
        """The JSON of a new entry, with stand-ins in the fields that people type. The rest comes from the records."""
        if isinstance(value, dict):
            return {name: self.typed(item, name) for name, item in value.items()}
        if isinstance(value, list):
            return [self.typed(item, field) for item in value]
        if value and field in ("name", "by", "owner"):
            return self.typed_name(value)
        return self.replaced(value) if field == "note" else value

    def is_mentioned_in(self, texts: pl.Series) -> bool:
        return any(mentions.replacements(texts) for mentions in (*self._of_people, *self._of_threads))

    def rows(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Replace erased names and ids, and drop the text of rows that name them or are past the retention period."""
        if not self or rows.is_empty():
            return rows
        changes: list[pl.Expr | pl.Series] = []
        for name, dtype in rows.schema.items():
            if holds(name) == "person":
                changes.append(self._renamed(rows[name]))
            elif name == "thread_id":
                changes.append(self.threads(rows[name]))
            elif holds(name) != "harmless" and dtype in (pl.String, pl.Categorical):
                changes.append(_without_mentions(rows[name], [*self._of_people, *self._of_threads]))
        is_expired = pl.lit(self.text_before and self.text_before.astimezone(UTC), TIME) > _AGE
        return without_text(rows.with_columns(changes), self.is_theirs | is_expired)

    def actions(self, actions: pl.DataFrame, their_records: pl.Series) -> pl.DataFrame:
        """As for `rows`. An action also loses its arguments along with the record that covers it."""
        if not self:
            return actions
        rows = self.rows(with_digests(actions).with_columns(_NOT_OF_ACTIONS))
        return without_text(rows, pl.col("record_id").is_in(their_records.implode())).select(actions.columns)

    @cached_property
    def is_theirs(self) -> pl.Expr:
        """True on the rows that name the stand-in of a person or thread that was erased whole."""
        people = [it.stand_in for erasure in self.erasures if not erasure.names_before for it in erasure.hidden_people]
        threads = [it.stand_in for erasure in self.erasures for it in erasure.hidden_threads]
        return pl.any_horizontal(pl.col(PEOPLE).is_in(people), pl.col("thread_id").is_in(threads)).fill_null(False)

    @cached_property
    def text_before(self) -> datetime | None:
        return max(filter(None, (it.text_before for it in self.erasures)), default=None)

    def aliases(self, aliases: Aliases, *rows: pl.DataFrame) -> Aliases:
        """A record's rows can lie on both sides of a retention limit, and must still be taken for one person's."""
        if not any(it.names_before for it in self.erasures):
            return aliases
        wider = {name: list(others) for name, others in aliases.items()}
        usual = {spelling_digest(other, ""): name for name, others in aliases.items() for other in others}
        for name in pl.concat(map(names_in, rows)).unique().sort():
            if found := self.person(name):
                wider.setdefault(usual.get(spelling_digest(name, ""), name), []).append(found[0])
        return wider

    def roster(self, roster: pl.DataFrame) -> pl.DataFrame:
        """A stand-in holds the person's roles for the days on which it stands in, so that the controls still apply."""
        terms = []
        for term in roster.iter_rows(named=True):
            stand_in, before = self.person(term["approver"]) or (term["approver"], None)
            day, first, last = before and before.date(), term["valid_from"], term["valid_to"]
            if not day or (last and last < day):
                terms.append(term | {"approver": stand_in})
            elif first and first >= day:
                terms.append(term)
            else:
                terms += [term | {"approver": stand_in, "valid_to": day - timedelta(1)}, term | {"valid_from": day}]
        return pl.DataFrame(terms, schema=roster.schema)

    def account(self, account: SourceAccount) -> SourceAccount:
        if not self:
            return account
        answers: dict[str, int] = {}
        for answer, count in account.unknown_answers.items():
            answers[self.replaced(answer)] = answers.get(self.replaced(answer), 0) + count
        return replace(
            account,
            name=self.replaced(account.name),
            first_skipped=tuple(SkippedRow(row.reason, self.replaced(row.place)) for row in account.first_skipped),
            unknown_answers=answers,
            warnings=tuple(map(self.replaced, account.warnings)),
        )

    def _renamed(self, names: pl.Series) -> pl.Expr:
        found = {name: it for name in names.drop_nulls().unique() if (it := self.person(name))}
        name = pl.col(names.name)
        before = name.replace_strict(
            {name: it[1] and it[1].astimezone(UTC) for name, it in found.items()}, default=None, return_dtype=TIME
        )
        stand_in = name.replace({name: it[0] for name, it in found.items()})
        return pl.when(before.is_null() | (before > _AGE)).then(stand_in).otherwise(name) if found else name

    @cached_property
    def _people(self) -> dict[str, dict[str, tuple[str, datetime | None]]]:
        """Stand-ins by salt and digest. Salts differ only where histories were combined. The widest erasure wins."""
        people: dict[str, dict[str, tuple[str, datetime | None]]] = {}
        for erasure in sorted(self.erasures, key=lambda it: (it.names_before is None, it.names_before or it.at)):
            for it in erasure.hidden_people:
                people.setdefault(it.salt, {}).update(dict.fromkeys(it.spellings, (it.stand_in, erasure.names_before)))
        return people

    @cached_property
    def _threads(self) -> dict[str, dict[str, str]]:
        threads: dict[str, dict[str, str]] = {}
        for it in (it for erasure in self.erasures for it in erasure.hidden_threads):
            threads.setdefault(it.salt, {}).update(dict.fromkeys(it.spellings, it.stand_in))
        return threads

    @cached_property
    def _of_people(self) -> list[Mentions]:
        return _mentions(it for erasure in self.erasures for it in erasure.hidden_people)

    @cached_property
    def _of_threads(self) -> list[Mentions]:
        return _mentions(it for erasure in self.erasures for it in erasure.hidden_threads)


def without_text(rows: pl.DataFrame, where: pl.Expr) -> pl.DataFrame:
    kept = {name: pl.when(~where.fill_null(False)).then(name) for name in rows.columns if holds(name) == "text"}
    lapse = pl.when((OUTCOME == "rejected") & SAYS_TIMEOUT).then(pl.lit(TIMEOUT))
    return rows.with_columns(**kept | {"comment": kept["comment"].otherwise(lapse)})


def _mentions(hidden: Iterable[Hidden]) -> list[Mentions]:
    by_salt: dict[str, dict[Phrase, str]] = {}
    for it in hidden:
        for phrase in it.phrases:
            by_salt.setdefault(it.salt, {})[phrase] = it.stand_in
    return [Mentions(salt, stand_ins) for salt, stand_ins in by_salt.items()]


def _without_mentions(column: pl.Series, all_mentions: Iterable[Mentions]) -> pl.Series:
    for mentions in all_mentions:
        if replacements := mentions.replacements(column):
            column = column.cast(pl.String).replace(replacements).cast(column.dtype)
    return column
