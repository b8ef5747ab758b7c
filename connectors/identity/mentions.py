"""Finding a name or an id inside other text, knowing only digests of it."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import polars as pl

from oversight_health.connectors.identity.digests import digest

# Python and Polars both split text with this pattern, and their classes of letters differ, so it uses none.
_UNSPACED = r"\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_LETTER = rf"[^\x00-/:-@\[-`{{-\xbf\u2000-\u2bff\u3000-\u303f\uff00-\uff0f\uff1a-\uff20{_UNSPACED}]"
# Arguments are JSON, in which a letter can be an escape and a line break ends in a letter.
_BREAK = re.compile(r"\\[\\nrt]|\\u2[0-9a-fA-F]{3}")
_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})")
_WORD = re.compile(
    rf"{_BREAK.pattern}|[{_UNSPACED}]|\\u[3-9a-cA-C][0-9a-fA-F]{{3}}|(?:\\u[01][0-9a-fA-F]{{3}}|{_LETTER})+"
)
_FEWEST_DIGITS = 6


class Phrase(NamedTuple):
    """Some words, in a form from which they cannot be read."""

    hint: str
    """The first word's length and a little of its digest. It spares testing every run of words."""
    length: int
    digest: str


def phrases_of(name: str, salt: str) -> set[Phrase]:
    """A name as it is, run together, and surname first. None if it would be met by chance, as "Al" or 17 would."""
    words = [_plain(word[0]) for word in _words(name)]
    whole = "".join(words)
    if len(whole) < (2 if not whole.isascii() else 3 if whole.isalpha() else _FEWEST_DIGITS):
        return set()
    forms = [words]
    if whole.isalpha() and not re.search(f"[{_UNSPACED}]", name):
        forms += [[whole], [words[-1], *words[:-1]]]
    return {Phrase(_hint(form[0], salt), len(form), digest(salt, *form)) for form in forms}


@dataclass(frozen=True, repr=False)
class Mentions:
    """Whole words are matched, in any letter case, with or without accents, and whatever stands between them."""

    salt: str
    stand_ins: Mapping[Phrase, str]

    def replacements(self, texts: pl.Series) -> dict[str, str]:
        """Those of the texts that mention something, each as it reads with the stand-ins."""
        if not self.stand_ins:
            return {}
        texts = texts.cast(pl.String).drop_nulls().unique()
        words = texts.str.extract_all(_WORD.pattern).explode().drop_nulls()
        sizes = [int(hint.partition(" ")[0]) for hint in self._lengths]
        words = words.filter(words.str.len_bytes().is_in(sizes) | words.str.contains(r"[^0-9A-Za-z]")).unique()
        firsts = [word for word in words if _hint(_plain(word), self.salt) in self._lengths]
        suspects = texts.filter(texts.str.contains_any(firsts)) if firsts else ()
        return {text: new for text in suspects if (new := self.replaced(text)) != text}

    def replaced(self, text: str) -> str:
        pieces, done = [], 0
        for start, end, stand_in in self._found(text) if self.stand_ins else ():
            if start >= done:
                pieces += [text[done:start], stand_in]
                done = end
        return "".join([*pieces, text[done:]])

    def _found(self, text: str) -> Iterator[tuple[int, int, str]]:
        words = list(_words(text))
        plain = [_plain(word[0]) for word in words]
        for place, word in enumerate(plain):
            for length in self._lengths.get(hint := _hint(word, self.salt), ()):
                phrase = Phrase(hint, length, digest(self.salt, *plain[place : place + length]))
                if stand_in := self.stand_ins.get(phrase):
                    yield words[place].start(), words[place + length - 1].end(), stand_in

    @cached_property
    def _lengths(self) -> dict[str, list[int]]:
        lengths: dict[str, list[int]] = {}
        for phrase in sorted(self.stand_ins, reverse=True):
            lengths.setdefault(phrase.hint, []).append(phrase.length)
        return lengths


def _words(text: str) -> Iterable[re.Match[str]]:
    return (word for word in _WORD.finditer(text) if not _BREAK.fullmatch(word[0]))


def _plain(word: str) -> str:
    if word.isascii() and word.isalnum():
        return word.lower()
    parts = unicodedata.normalize("NFKD", _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), word))
    return "".join(part for part in parts if not unicodedata.combining(part)).casefold()


@lru_cache(maxsize=100_000)
def _hint(word: str, salt: str) -> str:
    return f"{len(word)} {digest(salt, word)[:3]}"
