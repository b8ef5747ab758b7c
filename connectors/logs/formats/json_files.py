"""The objects in a JSON file, and those objects as a table with nested fields by dotted path.

A file holds one object to a line, an array of them, or indented ones one after another.
"""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from io import BytesIO
from itertools import chain, islice
from typing import Any

import orjson
import polars as pl

from oversight_health.connectors.accounting import UNREADABLE, Skips
from oversight_health.connectors.errors import LimitError, SourceError
from oversight_health.connectors.langgraph.fields import is_deeper
from oversight_health.connectors.logs.formats.logfile import LogFile
from oversight_health.connectors.logs.headings import holds_arguments, roles_of
from oversight_health.connectors.logs.table import HeadingScore, Table, as_text, numbered
from oversight_health.connectors.reading import UNRELATED

JsonObject = dict[str, Any]

_ARRAY = re.compile(rb"\s*\[\s*[\[{\]]")
_INDENTED = re.compile(rb"\s*\{[ \t\r]*\n")
_NEXT_INDENTED = re.compile(rb"^(?=\{[ \t\r]*\n)", re.MULTILINE)
_OBJECT = re.compile(rb'\s*\{\s*["}]')

_BROKEN_OBJECT = re.compile(rb'^\s*\{|":')
_BATCH = 20_000
_DEEPEST = 6
# An application's log can have a new key on every line. Past this many, only the fields of use are kept.
_MOST_FIELDS = 200


def starts_as_json(file: LogFile) -> bool:
    return bool(_ARRAY.match(file.content) or _OBJECT.match(file.content))


def is_array(file: LogFile) -> bool:
    return bool(_ARRAY.match(file.content))


def json_objects(file: LogFile) -> Iterator[tuple[int, JsonObject | None]]:
    """Each object with its line, or in an array its position from 1. None stands for what is not a whole object."""
    if is_array(file):
        yield from enumerate((item if isinstance(item, dict) else None for item in _array(file)), 1)
        return
    pieces: Iterator[bytes] = BytesIO(file.content)
    if _INDENTED.match(file.content):
        whole = _parse(file.content, file)
        if whole is not None:
            yield 1, whole
            return
        pieces = iter(_NEXT_INDENTED.split(file.content))
    line = 1
    for piece in pieces:
        if piece.strip():
            # A logging library can put its own time and level in front of the object.
            start = piece.find(b"{")
            yield line, _parse(piece[start:].rstrip(b", \t\r\n"), file) if start >= 0 else None
        line += piece.count(b"\n")


def logged_objects(files: Iterable[LogFile], skips: Skips) -> Iterator[tuple[str, JsonObject]]:
    """Each object in these logs, with its place. A line that holds none is counted in `skips`."""
    for file in files:
        for line, found in json_objects(file):
            if found is None:
                skips.add(UNREADABLE, [f"{file.name} line {line}"])
            else:
                yield f"{file.name} line {line}", found


def _array(file: LogFile) -> list[Any]:
    try:
        items: list[Any] = _loads(file.content, file)
    except ValueError as error:
        raise SourceError(
            f"{file.name} is cut off or is not valid JSON (see line {getattr(error, 'lineno', 1)}). Export it again."
        ) from None
    return items


def _parse(text: bytes, file: LogFile) -> JsonObject | None:
    try:
        found: JsonObject = _loads(text, file)
    except ValueError:
        return None
    return found


def _loads(text: bytes, file: LogFile) -> Any:
    limit = file.limits.nesting
    try:
        value = orjson.loads(text)
    except orjson.JSONDecodeError:
        try:
            # Python's own logs hold NaN, and JavaScript's hold half an emoji. Only the slower parser takes those.
            loose = json.loads(text, parse_constant=lambda _: None, strict=False)
            value = json.loads(json.dumps(loose, ensure_ascii=False).encode(errors="replace"))
        except RecursionError:
            raise LimitError(f"The nesting of {file.name}", "nesting", limit) from None
    if text.count(b"{") + text.count(b"[") > limit and is_deeper(value, limit):
        raise LimitError(f"The nesting of {file.name}", "nesting", limit)
    return value


class _Flattener:
    """Turns batches of objects into columns. `named` holds the paths that the settings name."""

    def __init__(self, named: Iterable[str]) -> None:
        self._named = [path.casefold() for path in named]
        self._kept: set[str] = set()
        self.objects: set[str] = set()

    def columns(self, items: Sequence[JsonObject], prefix: str = "", depth: int = 0) -> dict[str, pl.Series]:
        columns = {}
        for key, _ in Counter(chain.from_iterable(items)).most_common():
            path = f"{prefix}{key}".strip("^*")
            is_named = any(path.casefold() in named for named in self._named)
            if not (path in self._kept or len(self._kept) < _MOST_FIELDS or is_named or roles_of(path)):
                continue
            self._kept.add(path)
            values = [item.get(key) for item in items]
            columns[path] = as_text(values)
            if dict in set(map(type, values)):
                self.objects.add(path)
                if is_named or (depth < _DEEPEST and not holds_arguments(path)):
                    members = [value if type(value) is dict else {} for value in values]
                    columns |= self.columns(members, f"{path}.", depth + 1)
        return columns


def read_json(file: LogFile, score: HeadingScore, named: Sequence[str]) -> Table:
    skips, unit = Skips(), "item" if is_array(file) else "line"
    rows = _whole_objects(file, unit, skips)
    head = list(islice(rows, 1))
    rows = chain(head, rows)
    if head and (paths := _wrapped_lists(head[0][1], score)):
        rows, unit = enumerate((item for _, page in rows for item in _unwrapped(page, paths)), 1), "item"
    flattener = _Flattener(named)
    frames, numbers = [pl.DataFrame(schema={"": pl.String})], list[int]()
    while batch := list(islice(rows, _BATCH)):
        # The nameless column gives the batch its height even when its objects are empty.
        frames.append(pl.DataFrame(flattener.columns([item for _, item in batch]) | {"": as_text([None] * len(batch))}))
        numbers += [number for number, _ in batch]
    if not numbers and skips.counts[UNREADABLE]:
        raise SourceError(f"{file.name} is cut off or is not valid JSON. Export it again.")
    cells = pl.concat(frames, how="diagonal")
    places = numbered(f"{file.name} {unit}", pl.Series(numbers, dtype=pl.Int64))
    return Table(file.name, cells.drop("") if cells.width > 1 else cells, places, skips, frozenset(flattener.objects))


def _whole_objects(file: LogFile, unit: str, skips: Skips) -> Iterator[tuple[int, JsonObject]]:
    lines = cache(lambda: file.content.split(b"\n"))
    for number, found in json_objects(file):
        if found is not None:
            yield number, found
            continue
        is_broken = unit == "item" or _BROKEN_OBJECT.search(lines()[number - 1])
        skips.add(UNREADABLE if is_broken else UNRELATED, [f"{file.name} {unit} {number}"])


def _wrapped_lists(wrapper: JsonObject, score: HeadingScore) -> list[tuple[str, ...]]:
    """The paths of the lists that hold the rows, when the object is only their envelope, as an API's answer is."""
    members = list(_members(wrapper))
    lists = {
        path: score([".".join(inner) for item in value[:20] for inner, _ in _members(item)])
        for path, value in members
        if isinstance(value, list) and all(isinstance(item, dict) for item in value)
    }
    best, own = max(lists.values(), default=-1), score([".".join(path) for path, _ in members])
    if best <= own and (own >= 2 or not lists):
        return []
    return [path for path, found in lists.items() if found == best or found > max(own, 2)]


def _members(item: JsonObject, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    for key, value in item.items():
        if isinstance(value, dict) and len(path) < _DEEPEST:
            yield from _members(value, (*path, key))
        else:
            yield (*path, key), value


def _unwrapped(page: JsonObject, paths: Sequence[tuple[str, ...]]) -> list[JsonObject]:
    lists = [value for path, value in _members(page) if path in paths and isinstance(value, list)]
    return [item for items in lists for item in items if isinstance(item, dict)] if lists else [page]


def with_nested_fields(table: Table, named: Sequence[str]) -> Table:
    """Open the columns whose cells are JSON objects, where a member is named in the settings or would be recognised."""
    flattener = _Flattener(named)
    for name in table.cells.columns:
        is_named = any(f"{name}.".casefold() in path.casefold() for path in named)
        sample = table.sample(name)
        sample = sample.filter(sample.str.starts_with("{")).head(100)
        if sample.is_empty() or (holds_arguments(name) and not is_named):
            continue
        if is_named or any(map(roles_of, _Flattener(()).columns(_decoded(sample), f"{name}."))):
            members = flattener.columns(_decoded(table.cells[name]), f"{name}.")
            fresh = {path: cells for path, cells in members.items() if path not in table.cells.columns}
            objects = table.objects | flattener.objects | {name}
            table = replace(table, cells=table.cells.with_columns(**fresh), objects=objects)
    return table


def _decoded(cells: pl.Series) -> list[JsonObject]:
    def decode(cell: str | None) -> JsonObject:
        try:
            return found if isinstance(found := orjson.loads(cell or "{}"), dict) else {}
        except orjson.JSONDecodeError:
            return {}

    return [decode(cell) for cell in cells.to_list()]
