"""Periods and days as people type them."""

import re
from calendar import month_name
from contextlib import suppress
from datetime import date

from oversight_health.analytics.periods import ALL, Period
from oversight_health.connectors.errors import SettingsError

_MONTHS = [name.lower() for name in month_name[1:]]
_DAY = re.compile(r"(?:(?P<before>\d\d?) )?(?P<month>[a-z]+)\.?(?: (?P<after>\d\d?))?(?:,? (?P<year>\d{4}))?")


def month_number(word: str) -> int | None:
    """From its name, or the first three letters or more."""
    named = (number for number, name in enumerate(_MONTHS, 1) if name.startswith(word.lower()))
    return next(named, None) if len(word) >= 3 else None


def date_parts(text: str) -> dict[str, int] | None:
    """The `month`, with any `day` and `year`, of "17 Jun", "June 17, 2026" or "June 2026"."""
    found = _DAY.fullmatch(text.lower())
    if not found or not (month := month_number(found["month"])) or (found["before"] and found["after"]):
        return None
    written = {"day": found["before"] or found["after"], "year": found["year"]}
    return {"month": month} | {part: int(digits) for part, digits in written.items() if digits}


def period_in_words(text: str, newest: date, today: date) -> str:
    """The label of a period, from its label, its title or its name. With no year, it is the last up to `newest`."""
    words = " ".join(text.lower().split())
    if words in (ALL, "all time"):
        return ALL
    if words in ("this month", "last month"):
        return (Period.month(today) if words == "this month" else Period.month(today).previous).label
    with suppress(ValueError, OverflowError):
        start, _, end = words.partition(" to ")
        last = _period(end or start, newest)
        return Period.parse((Period.between(_period(start, last.last).first, last.last) if end else last).label).label
    with suppress(SettingsError):
        return Period.parse(text).label
    if ".." in text:
        Period.parse(text)
    raise SettingsError(f'"{text}" is not a period. Write April 2026, Q1 2026, 2026, or 1 Mar 2026 to 15 Mar 2026.')


def _period(words: str, newest: date) -> Period:
    if re.fullmatch(r"\d{4}", words):
        return Period.between(date(int(words), 1, 1), date(int(words), 12, 31))
    if re.fullmatch(r"\d{4}-\d\d-\d\d", words):
        return Period.between(date.fromisoformat(words), date.fromisoformat(words))
    quarter = re.fullmatch(r"q([1-4])( \d{4})?", words)
    parts = date_parts(f"{_MONTHS[int(quarter[1]) * 3 - 3]}{quarter[2] or ''}" if quarter else words)
    if not parts:
        raise ValueError(words)
    month, day = parts["month"], parts.get("day", 1)
    first = date(parts.get("year", newest.year - ((month, day) > (newest.month, newest.day))), month, day)
    return Period.quarter(first) if quarter else Period.between(first, first) if "day" in parts else Period.month(first)
