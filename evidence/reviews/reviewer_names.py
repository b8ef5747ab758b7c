"""Finding a reviewer among the people in the records. It errs towards a match, so that nobody reviews their own."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Self

import polars as pl

from oversight_health.connectors.errors import SettingsError
from oversight_health.connectors.reconciling.erased import Erased
from oversight_health.connectors.record import names_in
from oversight_health.evidence.privacy.pseudonyms import Pseudonyms
from oversight_health.evidence.reviews.keeping import named
from oversight_health.evidence.reviews.review_entries import Review, Reviewer

_Words = tuple[str, ...]

# Letters that have no accent to strip, as addresses spell them.
_PLAIN = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "æ": "a", "œ": "o", "\N{LATIN SMALL LETTER DOTLESS I}": "i"})
_ADDRESS = re.compile(r"([^\s<>@+]+)(?:\+[^\s@]*)?@[^\s<>]+")
_PSEUDONYM = re.compile(r"(person|shared)-[0-9a-f]{10}", re.IGNORECASE)


class KnownNames:
    def __init__(
        self, shown: Mapping[str, str], aliases: Mapping[str, Sequence[str]], erased: Erased | None = None
    ) -> None:
        """`shown` gives, for each person's name, the name or pseudonym that they have in this view."""
        self._shown, self._aliases, self._erased = shown, aliases, erased or Erased()
        self._recognised: dict[str, dict[str, object]] = {}

    @classmethod
    def of(
        cls,
        records: pl.DataFrame,
        earlier: pl.DataFrame,
        aliases: Mapping[str, Sequence[str]],
        pseudonyms: Pseudonyms | None,
        erased: Erased,
    ) -> Self:
        if pseudonyms:
            return cls({name: pseudonyms.person(name) for name in pseudonyms.people}, aliases, erased)
        names = pl.concat([names_in(records), names_in(earlier)]).drop_nulls().unique()
        return cls({name: name for name in names}, aliases, erased)

    def signing(self, reviewer: Reviewer) -> Reviewer:
        """Check and recognise the writer of a new entry. An unknown pseudonym is refused: it could be anyone's."""
        reviewer = self.recognise(named(reviewer))
        if _PSEUDONYM.search(reviewer.name) and not reviewer.known_as:
            raise SettingsError("That is a pseudonym. Review under your own name: a pseudonymised view will hide it.")
        known_as = (*reviewer.known_as, *self._stand_ins(reviewer))
        return reviewer.model_copy(update={"name": self._erased.typed_name(reviewer.name), "known_as": known_as})

    def _stand_ins(self, reviewer: Reviewer) -> list[str]:
        """The stand-ins of this reviewer, if they were erased, so that they still cannot review their own decisions.

        Only `signing` adds these. What `read` recognises goes into packs, and would link the name to the stand-in.
        """
        erased = self._erased
        names = [reviewer.name, *(name for name, shown in self._shown.items() if shown in reviewer.known_as)]
        names += [" ".join(words) for words in _readings(reviewer.name)]
        hidden = {found[0] for found in map(erased.person, names) if found}
        said = erased.replaced(reviewer.name)
        hidden |= {it.stand_in for erasure in erased.erasures for it in erasure.hidden_people if it.stand_in in said}
        return sorted(self._shown[name] for name in hidden if name in self._shown)

    def read(self, review: Review) -> Review:
        return review.model_copy(update={"reviewer": self.recognise(review.reviewer)})

    def recognise(self, reviewer: Reviewer) -> Reviewer:
        """The reviewer, with the people that they are or may be."""
        if reviewer.name not in self._recognised:
            self._recognised[reviewer.name] = self._match(reviewer.name)
        return reviewer.model_copy(update=self._recognised[reviewer.name])

    @cached_property
    def _spellings(self) -> dict[str, list[_Words]]:
        spellings = {name: _readings(name) for name in self._shown}
        for name, others in self._aliases.items():
            spellings[name] = [words for alias in (name, *others) for words in _readings(alias)]
        return spellings

    def _match(self, name: str) -> dict[str, object]:
        own, spellings = _readings(name), self._spellings
        same = {
            person
            for person, theirs in spellings.items()
            if self._shown.get(person) == name or any(_are_same(one, other) for one in own for other in theirs)
        }
        own += [words for person in same for words in spellings[person]]
        # Two entries under `aliases` are two people, however alike.
        apart = self._aliases.keys() if same & self._aliases.keys() else ()
        alike = {
            person
            for person, theirs in spellings.items()
            if person not in same
            and person not in apart
            and any(_are_alike(one, other) or _are_alike(other, one) for one in own for other in theirs)
        }
        return {
            field: tuple(sorted(self._shown[person] for person in people if person in self._shown))
            for field, people in (("known_as", same), ("resembles", alike))
        }


def _readings(name: str) -> list[_Words]:
    """The words of a name and of any address in it, without case, accents, punctuation or a Windows domain."""
    readings = []
    for part in (*_ADDRESS.findall(name), _ADDRESS.sub("", name).rpartition("\\")[2]):
        letters = unicodedata.normalize("NFKD", part).casefold().translate(_PLAIN)
        plain = "".join(it for it in letters if not unicodedata.combining(it) and unicodedata.category(it) != "Cf")
        readings.append(tuple(re.findall(r"[^\W_]+", plain)))
    return [words for words in readings if words]


def _are_same(one: _Words, other: _Words) -> bool:
    """In the same order, or run together. "Lin An" is not "Li Nan"."""
    return one == other or (1 in (len(one), len(other)) and "".join(one) == "".join(other))


def _are_alike(short: _Words, full: _Words) -> bool:
    """Whether `short` is how people reorder, shorten or misspell `full`: "Ruiz, Anna", "A. Ruiz", "aruiz2", "Ana"."""
    short, full = (tuple(map(_sound, words)) for words in (short, full))
    if len(short) == 1 and len(full) > 1:
        first, last = full[0], full[-1]
        forms = {*full, "".join(full), first + last, last + first, first[0] + last, first + last[0], last + first[0]}
        return len(short[0]) > 1 and bool({short[0], short[0].rstrip("0123456789")} & forms)
    unmatched = [word for word in short if word not in full]
    initials = {word[0] for word in full if word not in short and word.isalpha()}
    return len(unmatched) < len(short) and initials.issuperset(unmatched)


def _sound(word: str) -> str:
    """One spelling for "Müller", "Mueller" and "Muler"."""
    return re.sub(r"([^\W\d])\1", r"\1", re.sub(r"([aou])e", r"\1", word))
