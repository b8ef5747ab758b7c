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

_STRIPPED, _IS_PLACEHOLDER = pl.first().str.strip_chars(_SPACE), pl.first().is_in(_PLACEHOLDERS)
_IS_UNTIDY = (pl.first() != _STRIPPED) | _IS_PLACEHOLDER | pl.first().str.starts_with("[")
# A quicker test: a cell that starts and ends in visible ASCII has no space to strip.
_ENDS = [pl.first().cast(pl.Binary).bin.get(end, null_on_oob=True) for end in (0, -1)]
_MAY_BE_UNTIDY = (
    ~pl.all_horizontal(end.is_between(ord("!"), ord("~")) for end in _ENDS) | _IS_PLACEHOLDER | (_ENDS[0] == ord("["))
)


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
    _columns: dict[str, pl.Series] = field(default_factory=dict, init=False)
    _samples: dict[str, pl.Series] = field(default_factory=dict, init=False)

    def column(self, name: str) -> pl.Series:
        """A field's cells without their surrounding space. Blanks and placeholders such as "N/A" are null.

        A one-item list is its item, except among an action's arguments.
        """
        if name not in self._columns:
            self._columns[name] = _tidied(self.cells[name])
        return self._columns[name]

    def sample(self, name: str) -> pl.Series:
        """Filled cells from all over a field, as `column` gives them."""
        if name not in self._samples:
            cells = self.cells[name].drop_nulls()
            step = cells.len() // _SAMPLE + 1
            spread = self.column(name) if step == 1 else _tidied(cells.gather_every(step))
            self._samples[name] = spread.drop_nulls()
        return self._samples[name]

    def only(self, rows: pl.Series) -> Self:
        return self if rows.all() else replace(self, cells=self.cells.filter(rows), places=self.places.filter(rows))


def _tidied(cells: pl.Series) -> pl.Series:
    frame = cells.to_frame().lazy()
    # Most columns are clean, and need no copy.
    if not frame.filter(_MAY_BE_UNTIDY).select(_IS_UNTIDY.any()).collect().item():
        return cells
    cells = frame.select(_STRIPPED).select(pl.when(~_IS_PLACEHOLDER).then(pl.first())).collect().to_series()
    lists = cells.filter(cells.str.starts_with("[")).unique()
    if lists.is_empty() or "parameters" in roles_of(cells.name):
        return cells
    items = [only_item(cell).strip().encode(errors="replace").decode() or None for cell in lists]
    return cells.replace(lists, pl.Series(items, dtype=pl.String))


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
