"""Figures in the words that every output uses."""

from collections.abc import Sequence
from datetime import date

NOT_KNOWN = "not known"


def duration(seconds: float | None) -> str:
    """Such as "0.4 s", "4 s", "3 min 20 s", "2 h 10 min" or "3 d 4 h"."""
    if seconds is None:
        return NOT_KNOWN
    if seconds < 9.95:
        return f"{round(seconds, 1 if seconds >= 0.1 else 2):g} s"
    if round(seconds) < 3600:
        units, amounts = ("min", "s"), divmod(round(seconds), 60)
    elif round(seconds / 60) < 24 * 60:
        units, amounts = ("h", "min"), divmod(round(seconds / 60), 60)
    else:
        units, amounts = ("d", "h"), divmod(round(seconds / 3600), 24)
    return " ".join(f"{amount:,} {unit}" for amount, unit in zip(amounts, units, strict=True) if amount)


def percent(share: float | None) -> str:
    """A whole percentage, with a decimal near either end so that 99.6% never reads as 100%."""
    if share is None:
        return NOT_KNOWN
    if 0.05 <= share <= 0.9 or share in (0, 1):
        return f"{share:.0%}"
    return f"{round(min(max(share * 100, 0.1), 99.9), 1):g}%"


def counted(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def listed(items: Sequence[str], most: int = 5) -> str:
    """Such as "a, b and c", or "a, b and 7 more"."""
    shown = [*items[: most - 1], f"{len(items) - most + 1:,} more"] if len(items) > most else list(items)
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def day_name(day: date) -> str:
    return f"{day.day} {day:%B %Y}"
