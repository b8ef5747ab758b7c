"""What was approved, beside what ran."""

import json
from contextlib import suppress
from typing import Any, NamedTuple

_LONGEST_VALUE = 120
_ABSENT = "(none)"


class Change(NamedTuple):
    what: str
    before: str
    after: str


def changes_in(action: dict[str, Any]) -> list[Change]:
    """Each part of a changed action that differs. Without the arguments, as under pseudonyms, only that they do."""
    before, after = (_data(action[name]) for name in ("approved_arguments", "arguments"))
    is_swapped = action["approved_tool"] != action["tool"]
    swap = [Change("the tool", action["approved_tool"], action["tool"])] if is_swapped else []
    if action["arguments"] is None:
        return swap or [Change("the arguments", "(hidden)", "(hidden)")]
    return swap + _differences("", before, after)


def _data(text: str | None) -> Any:
    with suppress(ValueError):
        return json.loads(text or "null")
    return text


def _differences(path: str, before: Any, after: Any) -> list[Change]:
    if before == after:
        return []
    if isinstance(before, list) and isinstance(after, list):
        before, after = dict(enumerate(before, 1)), dict(enumerate(after, 1))
    if not (isinstance(before, dict) and isinstance(after, dict)):
        return [Change(path or "the arguments", *_from_where_they_differ(_text(before), _text(after)))]
    return [
        change
        for key in before | after
        for change in _differences(f"{path}.{key}" if path else str(key), before.get(key, ...), after.get(key, ...))
    ]


def _text(value: Any) -> str:
    return _ABSENT if value is ... else json.dumps(value, ensure_ascii=False)


def _from_where_they_differ(*texts: str) -> list[str]:
    """Two long texts can share all of the beginning that there is room for."""
    same = next(
        (place for place, pair in enumerate(zip(*texts, strict=False)) if len(set(pair)) > 1), min(map(len, texts))
    )
    start = max(same - _LONGEST_VALUE // 4, 0) if max(map(len, texts)) > _LONGEST_VALUE else 0
    end = start + _LONGEST_VALUE
    return [("…" if start else "") + text[start:end] + ("…" if len(text) > end else "") for text in texts]
