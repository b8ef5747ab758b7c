"""Who is who: one spelling for each person, and bots apart from people."""

import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import translate
from itertools import pairwise

import polars as pl

from oversight_health.connectors.record import PEOPLE, names_in

# Accounts that are a rule or a timer wherever they appear. The `bots` setting adds to them.
_BOTS = (
    *("system", "system:*", "system/*", "bot", "bot:*", "*[[]bot]", "*-bot", "*_bot", "*-bot@*", "*_bot@*", "bot@*"),
    *("auto", "automatic", "automation", "auto[-_ :]approv*", "autoapprov*", "auto:*"),
    *("policy", "policy:*", "policy[-_ ]engine", "rule", "rule:*", "rules[-_ ]engine"),
    *("timeout", "timer", "scheduler", "cron"),
)
_MOST_SUGGESTED = 10


def name_key(name: str) -> str:
    """A name without its letter case and spacing. Pseudonyms and finding ids rest on it, so it can never change.

    Two people can share it, as "Lin An" and "Li Nan" do. `name_keys` tells them apart.
    """
    return "".join(_words(name).split())


def folded_name(names: pl.Expr) -> pl.Expr:
    """For comparing names within a frame: the same words, in any letter case."""
    return names.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\s+", " ").str.strip_chars()


def name_keys(names: Iterable[str]) -> dict[str, str]:
    """For each name, a key that only that person's spellings have. It is `name_key` unless two people share that."""
    alike = defaultdict(set)
    for name in names:
        alike[name_key(name)].add(name)
    keys: dict[str, str] = {}
    for key, spellings in alike.items():
        people = _people(spellings) if len(spellings) > 1 else dict.fromkeys(spellings, key)
        # A stray "anaruiz" must not change the key of "Ana Ruiz".
        spaced = {person for person in people.values() if " " in person}
        keeper = (spaced or {key}).pop() if len(spaced) < 2 else None
        keys |= {name: key if person == keeper else f"{person} " for name, person in people.items()}
    return keys


def _words(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def _people(spellings: Iterable[str]) -> dict[str, str]:
    """Group names that differ only in case and spacing: they are one person if their words break alike."""
    words = {name: _words(name) for name in spellings}
    by_capitals = defaultdict(set)
    for name, plain in words.items():
        # "AnaRuiz" and "DeVries" show where their words part.
        parted = "".join(f" {new}" if old.islower() and new.isupper() else new for old, new in pairwise(f" {name}"))
        if _words(parted) != plain and _words(parted) in words.values():
            by_capitals[plain].add(_words(parted))
    same = {plain: parted.pop() for plain, parted in by_capitals.items() if len(parted) == 1}
    return {name: name_key(name) if _ignores_spacing(name) else same.get(plain, plain) for name, plain in words.items()}


def _ignores_spacing(name: str) -> bool:
    """Spaces tell nobody apart in an address, or in Chinese, Japanese and Korean script."""
    return "@" in name or all(unicodedata.east_asian_width(letter) == "W" for letter in name_key(name))


def alias_suggestions(names: Iterable[str], aliases: Mapping[str, Sequence[str]]) -> list[str]:
    """A warning for each set of names that differ only in spacing and are kept apart, unless `aliases` settles it."""
    names = sorted(set(names))
    keys = name_keys([*names, *_aliased(aliases)])
    settled = {keys[name] for name in _aliased(aliases)}
    alike: dict[str, dict[str, str]] = defaultdict(dict)
    for name in names:
        alike[name_key(name)].setdefault(keys[name], json.dumps(name, ensure_ascii=False))
    unsettled = [list(people.values()) for people in alike.values() if len(people) > 1 and people.keys() - settled]
    return [
        f"{' and '.join([first, *others])} differ only in spacing, and count as different people. If they are one, add "
        f"aliases = {{ {first} = [{', '.join(others)}] }} to oversight.toml. If not, give each an empty list there."
        for first, *others in unsettled[:_MOST_SUGGESTED]
    ]


def _aliased(aliases: Mapping[str, Sequence[str]]) -> dict[str, str]:
    return {alias: name for name, others in aliases.items() for alias in (name, *others)}


def unify_names(
    records: pl.DataFrame, roster: pl.DataFrame, aliases: Mapping[str, Sequence[str]], bots: Sequence[str]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Spell each person one way in the records and the roster, and mark the decisions of bots as automatic.

    The spelling is the one in `aliases`, else the roster's, else the most used. Row order makes no difference.
    """
    used = names_in(records).value_counts()
    by_use = used.sort("count", "name", descending=[True, False])["name"]
    names = [*roster["approver"].sort(), *by_use]
    keys = name_keys([*names, *_aliased(aliases)])
    preferred = {keys[alias]: name for alias, name in _aliased(aliases).items()}
    spelling = {name: preferred.setdefault(keys[name], " ".join(name.split())) or None for name in names}

    patterns = [*_BOTS, *(" ".join(bot.casefold().split()).replace("[", "[[]") for bot in bots)]
    is_bot = re.compile("|".join(map(translate, patterns))).match
    automatic = [
        name
        for name, person in spelling.items()
        if person and (is_bot(name.strip().casefold()) or is_bot(person.casefold()))
    ]

    def respelled(column: str) -> pl.Expr:
        return pl.col(column).replace_strict(spelling, default=None, return_dtype=pl.String)

    records = records.with_columns(
        *map(respelled, PEOPLE),
        pl.col("automatic") | pl.col("approver").is_in(automatic).fill_null(False),
    )
    return records, roster.with_columns(respelled("approver"))
