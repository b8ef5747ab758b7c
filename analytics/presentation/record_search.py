"""Finding records by what the Records page shows of them: whole words, in any case, with or without accents."""

import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from typing import Self

import polars as pl

from oversight_health.analytics.presentation.period_words import date_parts
from oversight_health.analytics.presentation.record_sheet import OUTCOME, TOO_FAST
from oversight_health.connectors.record import PEOPLE, RECORD_TIME, columns_holding

_TEXTS = (
    *(pl.col(name) for name in columns_holding("person", "name", "text")),
    *(pl.col(name) for name in ("thread_id", "record_id", "request_id")),
    OUTCOME,
    pl.when("fast").then(pl.lit(TOO_FAST)),
)
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_SECONDS = {"s": 1, "min": 60, "h": 3600, "d": 86_400}
_AMOUNT = r"(\d+(?:\.\d+)?) (s|min|h|d)\b"
# A quotation, a date or a length of time is one term, though it has spaces.
_TERM = re.compile(
    rf'["“]([^"”]+)["”]|((?:\d\d? {_MONTH}(?: \d{{4}})?|{_MONTH} \d\d?(?:,? \d{{4}})?|{_MONTH} \d{{4}})(?!\S)'
    rf"|{_AMOUNT}(?: {_AMOUNT})?|\S+)",
    re.IGNORECASE,
)
# These scripts put no space between words.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTER = rf"[\p{{L}}\p{{N}}\p{{M}}--[{_UNSPACED}]]"
# Unicode does not take these for a letter with an accent.
_PLAIN = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "\u0131": "i", "æ": "ae", "œ": "oe", "\u2019": "'"})
_LIGATURES = {"ss": "ß", "ae": "æ", "oe": "œ"}
_LONGEST = 200


@dataclass(frozen=True)
class Search:
    matches: pl.Expr
    """True of the records that have every term."""
    beginnings: tuple[str, ...]
    """The terms that no record has as a whole word, and so stand for any word that begins with them."""

    @classmethod
    def of(cls, text: str, records: pl.DataFrame, zone: str) -> Self:
        """`records` are those of all time, so that "Tom" is not taken for Tomas in a month when Tom was away."""
        tests, beginnings = [], []
        for found in _TERM.finditer(" ".join(text.split())):
            term = (found[1] or found[2])[:_LONGEST]
            test = _has(_pattern(term), _TEXTS)
            as_shown = None if found[1] else _as_shown(term, records, zone)
            if as_shown is not None:
                test |= as_shown
            elif not (found[1] or _occurs(records, test)):
                test = _has(_pattern(term, is_whole=False), _TEXTS)
                beginnings.append(term)
            tests.append(test)
        return cls(pl.all_horizontal(True, *tests), tuple(beginnings))


def _occurs(records: pl.DataFrame, test: pl.Expr) -> bool:
    return not records.lazy().filter(test).select("record_id").head(1).collect(engine="streaming").is_empty()


def _has(pattern: str, texts: tuple[pl.Expr, ...]) -> pl.Expr:
    return pl.any_horizontal(text.str.contains(pattern) for text in texts).fill_null(False)


def _as_shown(term: str, records: pl.DataFrame, zone: str) -> pl.Expr | None:
    """The test for a term that can be a date, a time of day or a review time."""
    when = RECORD_TIME.dt.convert_time_zone(zone).dt
    if found := re.fullmatch(r"(?P<year>(19|20)\d\d)(-(?P<month>\d\d)(-(?P<day>\d\d))?)?", term) or re.fullmatch(
        r"(?P<hour>\d\d?):(?P<minute>\d\d)(:(?P<second>\d\d))?", term
    ):
        parts = {part: int(digits) for part, digits in found.groupdict().items() if digits}
    else:
        parts = date_parts(term) or {}
    # May and Jun are also people.
    if set(parts) == {"month"} and _occurs(records, _has(_pattern(term), tuple(map(pl.col, PEOPLE)))):
        return None
    if parts:
        is_timed = pl.col("time_precision") != "day" if "hour" in parts else pl.lit(True)
        return pl.all_horizontal(is_timed, *(getattr(when, part)() == number for part, number in parts.items()))
    if re.fullmatch(rf"{_AMOUNT}(?: {_AMOUNT})?", term.lower()):
        seconds = sum(float(amount) * _SECONDS[unit] for amount, unit in re.findall(_AMOUNT, term.lower()))
        # Half of the last unit that `duration` shows.
        halves = ((0.1, 0.005), (10, 0.05), (3600, 0.5), (86_400, 30))
        return (pl.col("review_seconds") - seconds).abs() <= next((it for top, it in halves if seconds < top), 1800)
    return None


def _pattern(term: str, is_whole: bool = True) -> str:
    plain = _plain(term) or term
    pieces = re.findall(rf"{'|'.join(_LIGATURES)}|.", plain)
    body = "".join(f"(?:{_spelt(it)}|{_LIGATURES[it]})" if it in _LIGATURES else _spelt(it) for it in pieces)
    starts, ends = pl.Series([plain[0], plain[-1]]).str.contains(_LETTER)
    # In JSON, a word can follow the two characters that stand for a new line.
    before, after = rf"(?:^|[^{_LETTER}]|\\[nt])", rf"(?:$|[^{_LETTER}])"
    return f"(?i){before if starts else ''}{body}{after if ends and is_whole else ''}"


def _spelt(plain: str) -> str:
    """A pattern for these letters with any accents, whether part of each letter or written after it."""
    return "".join(
        rf"[{letter}{others}][\x{{300}}-\x{{36f}}]*" if (others := _accented().get(letter)) else pl.escape_regex(letter)
        for letter in plain
    )


def _plain(text: str) -> str:
    bare = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", text.casefold()))
    return unicodedata.normalize("NFC", bare).translate(_PLAIN)


@cache
def _accented() -> dict[str, str]:
    """By plain letter, its other forms in the Latin, Greek and Cyrillic alphabets."""
    forms = defaultdict[str, str](str)
    for letter in map(chr, (*range(0xC0, 0x530), *range(0x1E00, 0x2000), 0x2019)):
        if len(plain := _plain(letter)) == 1 and plain != letter:
            forms[plain] += letter
    return forms
