"""Erasing from entries of any kind, by what their fields are called. A field is private unless it is declared here."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cached_property
from typing import Any

from oversight_health.analytics.findings import Identity
from oversight_health.connectors.reconciling.erased import ERASED, Erased
from oversight_health.connectors.record import COLUMNS, Holds
from oversight_health.evidence.privacy.name_words import NameWords
from oversight_health.evidence.privacy.pseudonyms import Pseudonyms

_FIELDS: dict[str, Holds] = {
    **{name: column.holds for name, column in COLUMNS.items()},
    **dict.fromkeys(("name", "by", "reviewer", "owner", "person"), "person"),
    **dict.fromkeys(("id", "ended", "changes"), "id"),
    **dict.fromkeys(("sources", "subject", "title", "label"), "name"),
    **dict.fromkeys(("kind", "action", "severity", "status", "verdict", "part", "gate"), "harmless"),
    **dict.fromkeys(("hidden_people", "hidden_threads", "read_as"), "harmless"),
    "note": "text",
}
# A time, a digest or one of a few fixed words. An entry would not load without it.
_CODE = re.compile(r"[a-z0-9_.:~-]*|[0-9][0-9TZ:.+-]+")


def _holds(name: str) -> Holds | None:
    return _FIELDS.get(name, "id" if name.endswith(("_id", "_ids")) else None)


def strings_in(value: Any, name: str = "") -> Iterator[tuple[str, str]]:
    """Each text that could be private, with the name of its field."""
    if _holds(name) == "harmless":
        return
    if isinstance(value, str):
        yield name, value
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else ((name, item) for item in value):
            yield from strings_in(item, key)


def people_in(body: Any) -> set[str]:
    return {text for name, text in strings_in(body) if _holds(name) == "person" and text}


def day_of(body: Mapping[str, Any], written_at: str) -> date:
    """An entry about a period is as old as that period's records."""
    period = body.get("period")
    return date.fromisoformat(period["last"]) if isinstance(period, dict) else datetime.fromisoformat(written_at).date()


@dataclass(repr=False)
class EntryEraser:
    """Rewrites entries' bodies. Give them oldest first, because a later one can cite a finding by its id alone."""

    erased: Erased
    people: Collection[str]
    """Everyone whom the history names. In an undeclared field, such a name is not taken for text."""
    records: Collection[str]
    """The ids of the erased people's and threads' records."""
    words: NameWords
    """The parts of the names that are being erased. Notes often use only one."""
    renamed: Mapping[str, str]
    """Ids that change with the erasure."""
    spellings: Collection[str]
    pseudonyms: Pseudonyms | None
    """With these two, an entry that was written under pseudonyms is reached too."""
    findings: dict[str, str] = field(default_factory=dict)

    def entry(self, body: dict[str, Any], day: date, has_expired_text: bool = False) -> Any:
        is_expired = any(it.names_before and day < it.names_before.date() for it in self.erased.erasures)
        return self._value("", body, day, is_expired or has_expired_text)

    def _value(self, name: str, value: Any, day: date, is_theirs: bool) -> Any:
        if _holds(name) == "harmless":
            return value
        if isinstance(value, str):
            return self._text(name, value, day, is_theirs)
        if isinstance(value, list):
            return [self._value(name, item, day, is_theirs) for item in value]
        if not isinstance(value, dict):
            return value
        is_theirs = is_theirs or self._is_theirs(value, day)
        # Below the top, a key can be a person or a source.
        fields = {
            self._text("id", key, day, False) if name and not _holds(key) else key: self._value(key, it, day, is_theirs)
            for key, it in value.items()
        }
        if "id" in value and "kind" in value:
            was, now = (
                Identity(it["kind"], it.get("gate"), it.get("approver"), it.get("subject")) for it in (value, fields)
            )
            fields["id"] = self.findings[value["id"]] = value["id"] if was == now else now.id
        return fields

    def _is_theirs(self, fields: Mapping[str, Any], day: date) -> bool:
        """Whether these fields name an erased person, or cite only their records. List items are judged apart."""
        for name, value in fields.items():
            if _holds(name) == "harmless":
                continue
            if isinstance(value, dict) and self._is_theirs(value, day):
                return True
            if isinstance(value, str) and self._stand_in(name, value, day):
                return True
            ids = [value] if isinstance(value, str) else value
            if name in ("record_id", "record_ids") and ids and all(it in self.records for it in ids):
                return True
        return False

    def _stand_in(self, name: str, text: str, day: date) -> str | None:
        if name.startswith("thread") and (thread := self.erased.thread(text)):
            return thread
        person = self._behind.get(text, text)
        found = self.erased.person(person) if _holds(name) in ("person", None) else None
        if not found or (found[1] and day >= found[1].date()):
            return None
        return self.pseudonyms.person(found[0]) if self.pseudonyms and person != text else found[0]

    @cached_property
    def _behind(self) -> dict[str, str]:
        return {self.pseudonyms.person(name): name for name in self.spellings} if self.pseudonyms else {}

    def _text(self, name: str, text: str, day: date, is_theirs: bool) -> str:
        if new := self._stand_in(name, text, day) or self.renamed.get(text) or self.findings.get(text):
            return new
        holds = _holds(name) or ("person" if text in self.people else "id" if _CODE.fullmatch(text) else "text")
        if holds == "person":
            return text
        if holds != "text":
            return self.erased.replaced(text)
        return ERASED if is_theirs and text else self.words.blanked(self.erased.replaced(text))
