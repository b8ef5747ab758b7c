"""Pseudonyms for people and for ids that may hold names. The same key always gives the same pseudonyms."""

import hmac
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import polars as pl

from oversight_health.connectors.errors import SettingsError
from oversight_health.connectors.names import name_key
from oversight_health.connectors.reading import SourceAccount
from oversight_health.connectors.record import FREE_TEXT

KEY_VARIABLE = "OVERSIGHT_PSEUDONYM_KEY"

# The digest of short arguments could be guessed, so it is keyed like the ids.
_IDS = ("record_id", "request_id", "pause_id", "batch_id", "thread_id", "parameters_digest")
_WORD = re.compile(r"[^\W\d_]{2,}")


@dataclass(frozen=True)
class Pseudonyms:
    key: bytes = field(repr=False)

    @classmethod
    def from_environment(cls) -> Self:
        if not (key := os.environ.get(KEY_VARIABLE, "").strip()):
            raise SettingsError(
                f"Pseudonyms need a key. Set {KEY_VARIABLE} to a long random secret, and keep it: "
                "the same key gives the same pseudonyms next month."
            )
        return cls(os.fsencode(key))

    def person(self, name: str) -> str:
        return self._replace("person", name_key(name), 10)

    def identifier(self, text: str) -> str:
        return self._replace("id", text, 24)

    def _replace(self, kind: str, text: str, length: int) -> str:
        # Records from `read` go through again in `assess`, and must keep their pseudonyms.
        if len(text) == len(kind) + 1 + length and re.fullmatch(f"{kind}-[0-9a-f]+", text):
            return text
        return f"{kind}-{hmac.digest(self.key, f'{kind}:{text}'.encode(), 'sha256').hex()[:length]}"

    def apply(
        self, records: pl.DataFrame, roster: pl.DataFrame, accounts: Sequence[SourceAccount]
    ) -> tuple[pl.DataFrame, pl.DataFrame, tuple[SourceAccount, ...]]:
        """Replace people and ids, drop free text, and hide a source or team that is named after a person."""
        people = pl.concat([records.filter(~pl.col("automatic"))["approver"], roster["approver"]]).drop_nulls().unique()
        words = {word for name in people for word in _WORD.findall(name.partition("@")[0].casefold())}

        def label(text: str) -> str:
            return self._replace("name", text, 10) if words & set(_WORD.findall(text.casefold())) else text

        records = records.with_columns(
            *(_mapped(records[column], self.person) for column in ("approver", "requester")),
            *(_mapped(records[column], self.identifier) for column in _IDS),
            _mapped(records["source"], label),
            *(pl.lit(None, pl.String).alias(column) for column in FREE_TEXT),
        )
        roster = roster.with_columns(_mapped(roster["approver"], self.person), _mapped(roster["team"], label))
        return records, roster, tuple(_without_text(account, label, words) for account in accounts)


def _mapped(column: pl.Series, replacement: Callable[[str], str]) -> pl.Series:
    values = column.drop_nulls().unique()
    replaced = pl.Series([replacement(value) for value in values], dtype=pl.String)
    return column.replace_strict(values, replaced, default=None, return_dtype=pl.String)


def _without_text(account: SourceAccount, label: Callable[[str], str], name_words: set[str]) -> SourceAccount:
    def blanked(sentence: str) -> str:
        unquoted = re.sub(r'"(?:[^"\\]|\\.)*"', '"…"', sentence)
        return _WORD.sub(lambda word: "…" if word[0].casefold() in name_words else word[0], unquoted)

    warnings = list(map(blanked, account.warnings))
    if unknown := sum(account.unknown_answers.values()):
        warnings.append(f"{unknown:,} answers were not understood and count as unknown. Pseudonyms hide their text.")
    return replace(
        account, name=label(account.name), first_skipped=(), fields=(), unknown_answers={}, warnings=tuple(warnings)
    )
