"""The objects in a JSON file: one to a line, in an array, or indented one after another."""

import json
import re
from collections.abc import Iterator
from io import BytesIO
from typing import Any

import orjson

from oversight_health.connectors.errors import LimitError, SourceError
from oversight_health.connectors.logs.formats.logfile import LogFile

JsonObject = dict[str, Any]

_ARRAY = re.compile(rb"\s*\[\s*[\[{\]]")
_INDENTED = re.compile(rb"\s*\{[ \t\r]*\n")
_NEXT_INDENTED = re.compile(rb"^(?=\{[ \t\r]*\n)", re.MULTILINE)
_OBJECT = re.compile(rb'\s*\{\s*["}]')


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
    if text.count(b"{") + text.count(b"[") > limit and _is_deeper(value, limit):
        raise LimitError(f"The nesting of {file.name}", "nesting", limit)
    return value


def _is_deeper(value: Any, limit: int) -> bool:
    level = [value]
    for _ in range(limit):
        children = (child for item in level for child in (item.values() if isinstance(item, dict) else item))
        level = [child for child in children if isinstance(child, dict | list)]
        if not level:
            return False
    return True
