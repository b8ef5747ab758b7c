"""Copying only the named parts of an object, so that a part added later is left out until someone names it."""

from collections.abc import Mapping
from dataclasses import MISSING, Field, fields, is_dataclass
from typing import Any, TypeVar, get_args

import polars as pl

from oversight_health.analytics.scope import Scope

Whole = TypeVar("Whole")


def only(whole: Whole, kept: str = "", within: Scope | None = None, /, **given: object) -> Whole:
    """A copy of a dataclass with the parts named in `kept`, those `given`, and every other part empty.

    A part can be a cached property. One that is not named is worked out anew, from the copy and the scope `within`.
    """
    source: Any = whole
    parts = {name: getattr(whole, name) for name in kept.split()} | given
    values = {
        field.name: parts.pop(field.name) if field.name in parts else _empty(field, getattr(whole, field.name), within)
        for field in fields(source)
    }
    copy: Whole = type(source)(**values)
    vars(copy).update(parts)
    return copy


def _empty(field: Field[Any], value: object, within: Scope | None) -> object:
    if field.default is not MISSING:
        return field.default
    if type(None) in get_args(field.type):
        return None
    match value:
        case Scope() if within:
            return within
        case pl.DataFrame() | pl.Series():
            return value.clear()
        case Mapping():
            return {}
        case tuple() | list() | frozenset() | str() | int() | float():
            return type(value)()
    return only(value, "", within) if is_dataclass(value) else None
