"""Rows of text under headings: what every kind of file and database table is read into."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, time, timedelta
from typing import Any, Self

import orjson
import polars as pl

from oversight_health.connectors.accounting import MOST_PLACES, Skips
from oversight_health.connectors.logs.headings import roles_of
from oversight_health.connectors.vocabulary import only_item

HeadingScore = Callable[[Sequence[str]], int]
"""How many different things the reader would recognise among these headings."""

# Rows that are searched for the headings, below any title.
HEAD_ROWS = 60

_SAMPLE = 1000
_SPACE = " \t\r\n\0\u00a0\u200b\u202f\u3000\ufeff"
_PLACEHOLDERS = [
    *("", "-", "--", "---", "\N{EN DASH}", "\N{EM DASH}", "?", "\\N", "NA", "nan", "NaN", "NaT"),
    *(
        spelling
        for word in ("n/a", "#n/a", "n.a.", "<na>", "null", "(null)", "none", "(none)", "nil", "undefined", "(blank)")
        for spelling in (word, word.upper(), word.title())
    ),
]


@dataclass(frozen=True)
class Table:
    name: str
    cells: pl.DataFrame
    """One text column for each field."""
    places: pl.DataFrame
    """Each row's `part`, such as "approvals.csv line", and its `number` there."""
    skips: Skips = field(default_factory=Skips)
    """Rows that could not be split into cells."""
    objects: frozenset[str] = frozenset()
    """Fields holding JSON objects. Their members are fields too, by dotted path."""
    derived: tuple[str, ...] = ()
    """Columns that were worked out from the others, and are not the source's own."""
    sheet: str | None = None

    def column(self, name: str) -> pl.Series:
        """A field's cells without their surrounding space. Blanks and placeholders such as "N/A" are null.

        A one-item list is its item, except among an action's arguments.
        """
        cells = self._tidied(name)
        lists = cells.filter(cells.str.starts_with("[")).unique()
        if lists.is_empty() or "parameters" in roles_of(name):
            return cells
        items = [only_item(cell).strip().encode(errors="replace").decode() or None for cell in lists]
        return cells.replace(lists, pl.Series(items, dtype=pl.String))

    def _tidied(self, name: str) -> pl.Series:
        cells, cell = self.cells.lazy().select(name), pl.first()
        stripped = cell.str.strip_chars(_SPACE)
        # Most columns are clean and need no copy. A cell that starts and ends in visible ASCII has no space to strip.
        ends = (cell.cast(pl.Binary).bin.get(end, null_on_oob=True).is_between(ord("!"), ord("~")) for end in (0, -1))
        doubtful = cells.filter(~pl.all_horizontal(ends) | cell.is_in(_PLACEHOLDERS))
        if doubtful.select(((stripped == cell) & ~cell.is_in(_PLACEHOLDERS)).all()).collect().item():
            return self.cells[name]
        return cells.select(stripped).select(pl.when(~cell.is_in(_PLACEHOLDERS)).then(cell)).collect().to_series()

    def sample(self, name: str) -> pl.Series:
        """Filled cells from all over a field."""
        cells = self.cells[name].drop_nulls()
        spread = cells.gather_every(cells.len() // _SAMPLE + 1).to_frame()
        return replace(self, cells=spread).column(name).drop_nulls()

    def only(self, rows: pl.Series) -> Self:
        return self if rows.all() else replace(self, cells=self.cells.filter(rows), places=self.places.filter(rows))


def numbered(part: str, numbers: pl.Series) -> pl.DataFrame:
    return numbers.cast(pl.UInt32).to_frame("number").with_columns(part=pl.lit(part, pl.Categorical))


def places_of(rows: pl.DataFrame) -> list[str]:
    """Where the first few of these rows are."""
    return [f"{part} {number}" for part, number in rows.select("part", "number").head(MOST_PLACES).rows()]


def without(rows: pl.DataFrame, unwanted: pl.Expr, reason: str, skips: Skips) -> pl.DataFrame:
    """Take rows out, and count them."""
    is_unwanted = rows.with_columns(unwanted=unwanted.fill_null(False))["unwanted"]
    if not is_unwanted.any():
        return rows
    skipped = rows.select("part", "number").filter(is_unwanted)
    skips.add(reason, places_of(skipped), skipped.height)
    return rows.filter(~is_unwanted)


def stacked(tables: Sequence[Table]) -> Table:
    if len(tables) == 1:
        return tables[0]
    return Table(
        f"{tables[0].name} and {len(tables) - 1} more like it",
        pl.concat([table.cells for table in tables], how="diagonal"),
        pl.concat([table.places for table in tables]),
        Skips.total(table.skips for table in tables),
        frozenset().union(*(table.objects for table in tables)),
    )


def heading_row(rows: Sequence[Sequence[str]], score: HeadingScore) -> int:
    """Which row holds the headings: the first that is best recognised, else the first of the fullest."""
    scores = [score(row) for row in rows]
    if max(scores) >= 2:
        return scores.index(max(scores))
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    return filled.index(max(filled))


def distinct_headings(headings: Iterable[str]) -> list[str]:
    """A name of its own for every column, and none that Polars would take for a pattern."""
    names: dict[str, None] = {}
    seen = Counter[str]()
    for number, heading in enumerate(headings, 1):
        name = plain = " ".join(heading.strip(f"{_SPACE}^*").split()) or f"Column {number}"
        while name in names:
            seen[plain] += 1
            name = f"{plain} ({seen[plain] + 1})"
        names[name] = None
    return list(names)


def without_empty_rows(table: Table) -> Table:
    """Blank lines and rows of bare separators are no rows at all."""
    rows = table.cells.lazy()
    is_empty = pl.repeat(True, table.cells.height, eager=True)
    for name in table.cells.columns:
        is_empty &= rows.select(pl.col(name).str.strip_chars(_SPACE).fill_null("") == "").collect().to_series()
        if not is_empty.any():
            break
    return table.only(~is_empty)


def as_text(values: Sequence[Any]) -> pl.Series:
    """Values of any type as cells."""
    return pl.Series(
        [value if value is None or type(value) is str else _text(value) for value in values], dtype=pl.String
    )


def _text(value: Any) -> str | None:
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, dict | list):
        try:
            return orjson.dumps(value, default=str, option=orjson.OPT_SORT_KEYS | orjson.OPT_NON_STR_KEYS).decode()
        except orjson.JSONEncodeError:
            return None
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        return f"{value.total_seconds():f}s"
    if isinstance(value, bytes | memoryview):
        return bytes(value).decode(errors="backslashreplace")
    return str(value)
