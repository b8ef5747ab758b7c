"""Who is who: one spelling for each person, and bots apart from people."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import translate

import polars as pl

# Accounts that are a rule or a timer wherever they appear. The `bots` setting adds to them.
_BOTS = (
    *("system", "system:*", "system/*", "bot", "bot:*", "*[[]bot]", "*-bot", "*_bot", "*-bot@*", "*_bot@*", "bot@*"),
    *("auto", "automatic", "automation", "auto[-_ :]approv*", "autoapprov*", "auto:*"),
    *("policy", "policy:*", "policy[-_ ]engine", "rule", "rule:*", "rules[-_ ]engine"),
    *("timeout", "timer", "scheduler", "cron"),
)


def name_key(name: str) -> str:
    """What two spellings of one name have in common: letter case and spacing make no difference."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().split())


def folded_name(names: pl.Expr) -> pl.Expr:
    """For comparing names within a frame. It is not `name_key`, since Polars lowers letters and cannot case-fold."""
    return names.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\s", "")


def name_keys(names: Iterable[str]) -> dict[str, str]:
    return {name: name_key(name) for name in names}


def unify_names(
    records: pl.DataFrame, roster: pl.DataFrame, aliases: Mapping[str, Sequence[str]], bots: Sequence[str]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Spell each person one way in the records and the roster, and mark the decisions of bots as automatic.

    The spelling is the one in `aliases`, else the roster's, else the most used. Row order makes no difference.
    """
    used = pl.concat([records["approver"], records["requester"].alias("approver")]).drop_nulls().value_counts()
    by_use = used.sort("count", "approver", descending=[True, False])["approver"]
    keys = name_keys([*roster["approver"].sort(), *by_use])
    preferred = {name_key(alias): name for name, others in aliases.items() for alias in (name, *others)}
    spelling = {name: preferred.setdefault(key, " ".join(name.split())) or None for name, key in keys.items()}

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
        respelled("approver"),
        respelled("requester"),
        pl.col("automatic") | pl.col("approver").is_in(automatic).fill_null(False),
    )
    return records, roster.with_columns(respelled("approver"))
