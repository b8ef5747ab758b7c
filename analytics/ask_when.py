"""A gate's `ask_when` rule: checking one, and running it over requests' arguments.

A rule lets a request through only when every argument that it reads is there, is of the kind that the rule expects,
and makes the rule false. In any doubt, a person is asked.
"""

import operator
import re
from collections.abc import Callable, Mapping
from typing import Annotated, Any

import orjson
import polars as pl
from pydantic import AfterValidator

from oversight_health.analytics.rule_grammar import ArgumentPath, Kind, Term, parse

# Exact types, since Python counts True as a number. Polars' own JSON readers would take "150" for 150.
_KINDS: dict[Kind, tuple[set[type], type[pl.DataType]]] = {
    "number": ({int, float}, pl.Float64),
    "text": ({str}, pl.String),
    "truth": ({bool}, pl.Boolean),
}

# Where a request's arguments must be dropped, this stands in for them, so that the gate is still judged the same.
_STAND_IN = '"let through by ask_when"'

_STEPS: dict[str, Callable[..., pl.Expr]] = {
    "or": pl.any_horizontal,
    "and": pl.all_horizontal,
    "not": operator.invert,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "abs": abs,
    "length": lambda text: text.str.len_chars().cast(pl.Float64),
    "lower": lambda text: text.str.to_lowercase(),
    "upper": lambda text: text.str.to_uppercase(),
}


class Arguments:
    def __init__(self, parameters: pl.Series) -> None:
        self.objects = [_object(text) for text in parameters.to_list()]
        """None where a row is not a JSON object."""
        self._columns: dict[tuple[ArgumentPath, Kind], pl.Series] = {}

    def __len__(self) -> int:
        return len(self.objects)

    @property
    def readable(self) -> pl.Series:
        return pl.Series([found is not None for found in self.objects], dtype=pl.Boolean)

    def column(self, path: ArgumentPath, kind: Kind) -> pl.Series:
        """Null where the argument is missing, null or of another kind."""
        if (path, kind) not in self._columns:
            values: list[Any] = self.objects
            for name in path:
                values = [value.get(name) if type(value) is dict else None for value in values]
            if kind == "given":
                column = pl.Series([value is not None for value in values], dtype=pl.Boolean)
            else:
                types, dtype = _KINDS[kind]
                if not set(map(type, values)) <= types:
                    values = [value if type(value) in types else None for value in values]
                column = pl.Series(values, dtype=dtype, strict=False)
            self._columns[path, kind] = column
        return self._columns[path, kind]


def _object(text: str | None) -> dict[str, Any] | None:
    try:
        found = orjson.loads(text) if text else None
    except orjson.JSONDecodeError:
        return None
    return found if type(found) is dict else None


def checked(rule: str) -> str:
    """The rule, or a ValueError that says what is wrong with it."""
    parse(rule)
    return rule.strip()


AskWhen = Annotated[str, AfterValidator(checked)]


def asks(rule: str, arguments: Arguments) -> pl.Series:
    """Whether the rule sends each request to a person. Never null."""
    whole = parse(rule)
    read = {term: f"argument {place}" for place, term in enumerate(whole) if term.does == "argument"}
    columns = {name: arguments.column(term.value, term.kind) for term, name in read.items() if term.kind != "unknown"}
    doubts = [
        ~pl.col("readable"),
        *(pl.col(name).is_null() for name in columns),
        *(~_expression(term, read).is_finite() for term in whole if term.does in ("+", "-", "*")),
    ]
    rows = pl.DataFrame({"readable": arguments.readable, **columns})
    return rows.select(asks=pl.any_horizontal(*doubts, _expression(whole, read)).fill_null(True)).to_series()


def let_through(rules: Mapping[str, str], gates: pl.Series, parameters: pl.Series) -> pl.Series:
    """Whether each row's gate has a rule, and the rule spares it a person. Only those gates' JSON is read."""
    spared = pl.repeat(False, len(gates), eager=True)
    for gate, rule in rules.items():
        if len(rows := (gates == gate).arg_true()):
            own = parameters.gather(rows)
            spared.scatter(rows, ~asks(rule, Arguments(own)) | own.eq_missing(_STAND_IN))
    return spared.alias("let_through")


def with_let_through(records: pl.DataFrame, rules: Mapping[str, str]) -> pl.DataFrame:
    return records.with_columns(let_through(rules, records["gate"], records["parameters"]))


def stand_in_arguments(rules: Mapping[str, str], records: pl.DataFrame) -> pl.Expr:
    """For each record's `parameters`, a text that keeps only whether its gate's rule lets it through, or null."""
    return pl.when(let_through(rules, records["gate"], records["parameters"])).then(pl.lit(_STAND_IN))


def _expression(term: Term, read: Mapping[Term, str]) -> pl.Expr:
    parts = [_expression(part, read) for part in term.parts]
    match term.does:
        case "argument":
            return pl.col(read[term])
        case "constant":
            return pl.lit(term.value)
        case "in":
            return parts[0].is_in(list(term.value))
        case "like":
            signs = [
                {"%": ".*", "_": "."}.get(sign) or rf"\x{{{ord(sign):x}}}" for sign in re.sub("%+", "%", term.value)
            ]
            return parts[0].str.contains(f"(?s)^{''.join(signs)}$")
    return _STEPS[term.does](*parts)
