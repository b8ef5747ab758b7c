"""Pseudonyms for people and for ids that may hold names. The same key always gives the same pseudonyms."""

import hmac
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Self

import polars as pl

from oversight_health.analytics.accounts import is_shared
from oversight_health.analytics.policy import Policy
from oversight_health.connectors.action import ACTION_COLUMNS, ORDER
from oversight_health.connectors.errors import SettingsError, SourceError
from oversight_health.connectors.identity.names import name_key, name_keys
from oversight_health.connectors.locations import is_url
from oversight_health.connectors.logs.paths import files_at
from oversight_health.connectors.reading import SourceAccount, without_quotes
from oversight_health.connectors.record import (
    COLUMNS,
    PEOPLE,
    RECORD_TIME,
    Column,
    names_in,
)
from oversight_health.connectors.source_settings import Source
from oversight_health.evidence.privacy.name_words import NameWords

KEY_VARIABLE = "OVERSIGHT_PSEUDONYM_KEY"

_FILE_NAME = re.compile(r"(?!oversight\.toml)(?<!\S)\S+\.[A-Za-z][A-Za-z0-9]{1,7}(?=[\s,;:)]|\.?$)")


@dataclass(frozen=True)
class Pseudonyms:
    key: bytes = field(repr=False)
    people: Mapping[str, str] = field(default_factory=dict, repr=False)
    """`name_keys` of the names in view, so that two people whose names differ only in spacing stay two."""

    @classmethod
    def from_environment(cls) -> Self:
        if not (key := os.environ.get(KEY_VARIABLE, "").strip()):
            raise SettingsError(
                f"Pseudonyms need a key. Set {KEY_VARIABLE} to a long random secret, and keep it: "
                "the same key gives the same pseudonyms next month."
            )
        return cls(os.fsencode(key))

    def person(self, name: str) -> str:
        # The verdicts must still be able to tell an account that is not one person.
        kind = "shared" if is_shared(name) else "person"
        return self._replace(kind, self.people.get(name) or name_key(name), 10)

    def identifier(self, text: str) -> str:
        return self._replace("id", text, 24)

    def label(self, text: str) -> str:
        return self._replace("name", text, 10)

    def _replace(self, kind: str, text: str, length: int) -> str:
        # Records from `read` go through again in `assess`, and must keep their pseudonyms.
        if len(text) == len(kind) + 1 + length and re.fullmatch(f"{kind}-[0-9a-f]+", text):
            return text
        return f"{kind}-{hmac.digest(self.key, f'{kind}:{text}'.encode(), 'sha256').hex()[:length]}"

    def disguise_for(
        self,
        records: pl.DataFrame,
        roster: pl.DataFrame,
        aliases: Mapping[str, Sequence[str]],
        named_sources: Iterable[str] = (),
        sources: Iterable[Source] = (),
    ) -> "Disguise":
        """`named_sources` are the names that the settings give to sources."""
        approvers = records.filter(~pl.col("automatic"))["approver"].drop_nulls().unique()
        staff = chain(approvers, roster["approver"].drop_nulls(), aliases, *aliases.values())
        others = pl.concat(records[column] for column in PEOPLE if column != "approver")
        names = NameWords.of(staff, others.drop_nulls().unique())
        people = pl.concat([names_in(records), roster["approver"]]).drop_nulls().unique()
        gates = frozenset(records["gate"].drop_nulls().unique())
        return Disguise(
            replace(self, people=name_keys(people)), names, gates, frozenset(named_sources), _file_names(sources)
        )


@dataclass(frozen=True, repr=False)
class Disguise:
    """Applies pseudonyms to one set of records. It also hides the gates, teams and sources named after their people."""

    pseudonyms: Pseudonyms
    names: NameWords
    gates: frozenset[str]
    named_sources: frozenset[str]
    files: tuple[str, ...]
    """The sources' file names, longest first. They are listed because no pattern finds a name with spaces."""

    def records(self, records: pl.DataFrame) -> pl.DataFrame:
        """People and ids replaced, and free text dropped. Sorted again, as the old order gave the ids away."""
        return self._hidden(records, COLUMNS).sort(RECORD_TIME, "record_id")

    def actions(self, actions: pl.DataFrame) -> pl.DataFrame:
        return self._hidden(actions, ACTION_COLUMNS).sort(ORDER)

    def _hidden(self, rows: pl.DataFrame, columns: Mapping[str, Column]) -> pl.DataFrame:
        # A tool must go by the same name as its gate, or the settings and controls would lose it.
        by_name = {"source": self.source} | dict.fromkeys(("gate", "tool", "approved_tool"), self.gate)
        by_holding = {"person": self.pseudonyms.person, "id": self.pseudonyms.identifier, "name": self.label}
        return rows.with_columns(
            pl.lit(None, column.dtype).alias(name)
            if column.holds == "text"
            else _mapped(rows[name], by_name.get(name) or by_holding[column.holds])
            for name, column in columns.items()
            if column.holds != "harmless"
        )

    def roster(self, roster: pl.DataFrame) -> pl.DataFrame:
        return roster.with_columns(
            _mapped(roster["approver"], self.pseudonyms.person),
            _mapped(roster["role"], self._role),
            _mapped(roster["team"], self.label),
        ).sort(pl.all())

    def policy(self, policy: Policy) -> Policy:
        """The policy under the names that the gates and roles now have."""
        gates = {
            self.gate(name): gate.model_copy(update={"roles": list(map(self._role, gate.roles))})
            for name, gate in policy.gates.items()
        }
        return policy.model_copy(update={"gates": gates, "help_tools": list(map(self.gate, policy.help_tools))})

    def account(self, account: SourceAccount) -> SourceAccount:
        names = re.compile("|".join(map(re.escape, (*self.files, account.name))))
        warnings = [
            self.names.blanked(_FILE_NAME.sub("…", names.sub("…", without_quotes(warning))))
            for warning in account.warnings
        ]
        if unknown := sum(account.unknown_answers.values()):
            warnings.append(
                f"answers that were not understood count as unknown ({unknown:,}). Pseudonyms hide their text."
            )
        return replace(
            account,
            name=self.source(account.name),
            first_skipped=(),
            columns={column: self.label(taken) for column, taken in account.columns.items()},
            fields=(),
            sheets={},
            unknown_answers={},
            suspected_static_gates=tuple(map(self.gate, account.suspected_static_gates)),
            warnings=tuple(warnings),
        )

    def source(self, name: str) -> str:
        """Files are often named after someone who is spelled otherwise in the records, so only a chosen name shows."""
        return self.label(name) if name in self.named_sources else self.pseudonyms.label(name)

    def label(self, text: str) -> str:
        """The name of a team or a column: itself, unless it holds a person's."""
        return self.pseudonyms.label(text) if self.names.are_in(text) else text

    def relabelling(self, in_view: Iterable[str]) -> Callable[[str], str]:
        """From a name as any earlier view showed it, to the name in this one. A name is hidden only while someone in
        the records shares a word with it, so it can become hidden or plain again."""
        by_pseudonym = {self.pseudonyms.label(name): name for name in in_view}
        return lambda name: by_pseudonym.get(self.pseudonyms.label(name)) or self.label(name)

    def gate(self, name: str) -> str:
        """The name of a gate or a tool."""
        # Records that were pseudonymised before no longer say whose name the gate held.
        hidden = self.pseudonyms.label(name)
        return hidden if hidden in self.gates or self.names.are_in_gate(name) else name

    def _role(self, role: str) -> str:
        return self.pseudonyms.label(name_key(role)) if self.names.are_in(role) else role


def _file_names(sources: Iterable[Source]) -> tuple[str, ...]:
    names: set[str] = set()
    for source in sources:
        # A server has no files, and a source that is gone has given no warning.
        with suppress(SourceError):
            names.update(() if is_url(source.location) or not source.location else files_at(source.location))
    return tuple(sorted(names - {"oversight.toml"}, key=len, reverse=True))


def _mapped(column: pl.Series, replacement: Callable[[str], str]) -> pl.Series:
    values = column.drop_nulls().unique()
    replaced = pl.Series([replacement(value) for value in values], dtype=pl.String)
    return column.replace_strict(values, replaced, default=None, return_dtype=pl.String)
