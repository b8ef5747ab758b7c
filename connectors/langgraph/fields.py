"""Finding fields in data whose shape the application chose."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import orjson

Names = Mapping[str, int]
"""Field names as `by_name` spells them, each with its rank."""


def names(text: str) -> Names:
    """Names from a spaced list, best first."""
    return {field_key(name): rank for rank, name in enumerate(text.split())}


@lru_cache(maxsize=4096)
def field_key(name: object) -> str:
    return re.sub(r"[\s_-]", "", str(name)).casefold()


def by_name(value: Any) -> dict[str, Any]:
    """A map's fields that have a value, so keyed that `approvedBy` and `approved_by` are one name."""
    if not value or not isinstance(value, dict):
        return {}
    return {field_key(name): item for name, item in value.items() if item is not None}


def find(value: Any, wanted: Names) -> Any:
    """`first(by_name(value), wanted)`, for a map that is looked into only once."""
    if isinstance(value, dict) and not wanted.keys().isdisjoint(map(field_key, value)):
        return first(by_name(value), wanted)
    return None


def present(fields: Mapping[str, Any], wanted: Names) -> list[str]:
    """The wanted names that have a field, best first."""
    found = [name for name in fields if name in wanted]
    return sorted(found, key=wanted.__getitem__) if len(found) > 1 else found


def first(fields: Mapping[str, Any], wanted: Names) -> Any:
    best = None
    for name in fields:
        if name in wanted and (best is None or wanted[name] < wanted[best]):
            best = name
    return None if best is None else fields[best]


def only_item(value: Any) -> Any:
    """What a list of one choice stands for, as forms send it. A number there is more likely an index than a yes."""
    while type(value) is list and len(value) == 1 and not str(value[0]).isdecimal():
        value = value[0]
    return value


def at_path(value: Any, path: str) -> Any:
    """The value at a dotted path. A list of one item stands for that item."""
    while isinstance(value, list) and len(value) == 1:
        value = value[0]
    if not isinstance(value, dict):
        return None
    if path in value:
        return value[path]
    head, dot, rest = path.partition(".")
    return at_path(value.get(head), rest) if dot else None


_PERSON_PARTS = names("email mail username user_name login name display_name id user_id sub identity")


def person(value: Any) -> str | None:
    """A person given as text, as a number or as an object with an email, name or id."""
    if value is None:
        return None
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if isinstance(value, dict):
        value = first({name: part for name, part in by_name(value).items() if part != ""}, _PERSON_PARTS)
    return str(value).strip() or None if type(value) in (str, int) else None


def parsed(value: Any) -> Any:
    """The data in JSON text, which is how web clients send answers and providers send arguments."""
    if not isinstance(value, str) or not value.lstrip().startswith(("{", "[")):
        return value
    try:
        data = orjson.loads(value)
        # Writing refuses nesting that reading allows, and that later steps could not follow.
        orjson.dumps(data)
    except (orjson.JSONDecodeError, orjson.JSONEncodeError):
        return value
    return data


_PLAIN = frozenset((str, int, float, bool))


def as_text(value: Any) -> str:
    """Data as a person would read it, so that its words can be counted."""
    if isinstance(value, str):
        return value
    if isinstance(value, dict):
        return "\n".join(
            [
                f"{name}: {item if type(item) in _PLAIN else as_text(item)}"
                for name, item in value.items()
                if item is not None
            ]
        )
    if isinstance(value, list | tuple):
        return "\n".join([as_text(item) for item in value])
    return f"({len(value)} bytes)" if isinstance(value, bytes) else str(value)


def as_json(value: Any) -> str:
    try:
        return orjson.dumps(value, default=repr, option=orjson.OPT_NON_STR_KEYS).decode()
    except orjson.JSONEncodeError:
        # MessagePack allows keys, such as lists, that JSON has no form for.
        return orjson.dumps(repr(value)).decode()


def is_deeper(value: Any, limit: int) -> bool:
    """Whether lists and maps are nested more than `limit` deep."""
    level = [value]
    for _ in range(limit + 1):
        level = [item for item in level if isinstance(item, dict | list | tuple)]
        if not level:
            return False
        level = [inner for item in level for inner in (item.values() if isinstance(item, dict) else item)]
    return True
