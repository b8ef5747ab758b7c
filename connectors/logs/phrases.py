"""Phrases that the messages about logs share."""

from collections.abc import Sequence


def quoted(names: Sequence[str], most: int = 20) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(f'"{name[:60]}"' for name in names[:most]) + more


def how_to_set(column: str, field: str = "...") -> str:
    return f'add columns = {{ {column} = "{field}" }} to its [[sources]] entry in oversight.toml'


def question(column: str, field: str, doubt: str) -> str:
    return f'"{field}" {doubt}, so it was not taken for {column}. If it is that, {how_to_set(column, field)}.'
