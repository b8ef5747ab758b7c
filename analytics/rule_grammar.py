"""The small part of SQL in which an `ask_when` rule is written, read into a typed tree.

No SQL engine ever sees a rule. Whatever is not in this grammar, such as a table or a subquery, cannot be said.
"""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Literal

ArgumentPath = tuple[str, ...]
Kind = Literal["number", "text", "truth", "given"]
"""`given` is whether the argument is there at all, and is not null."""

LONGEST_RULE = 2_000
DEEPEST_RULE = 20

_EXAMPLE = "amount >= 150 OR audience = 'public'"
_TOO_DEEP = f"The rule is nested more than {DEEPEST_RULE} deep. Write a simpler one"
_WORD = r"[^\W\d]\w*"
_TOKEN = re.compile(
    rf"""'(?:[^']|'')*'|"(?:[^"]|"")+"|[0-9]+(?:\.[0-9]*)?(?:[eE][-+]?[0-9]+)?\w*|\.[0-9]+|{_WORD}|[<>!=]=|<>|--|\S"""
)
_QUERY_WORDS = {"select", "from", "with", "union", "join", "where", "exists"}
_KEYWORDS = {"and", "or", "not", "in", "between", "like", "ilike", "is", "null", "true", "false", *_QUERY_WORDS}
_COMPARISONS = {"=": "==", "==": "==", "!=": "!=", "<>": "!=", "<": "<", "<=": "<=", ">": ">", ">=": ">="}
_FUNCTIONS: dict[str, tuple[Kind, Kind]] = {
    "abs": ("number", "number"),
    "length": ("text", "number"),
    "lower": ("text", "text"),
    "upper": ("text", "text"),
}
KIND_WORDS = {"number": "a number", "text": "text", "truth": "a yes or no", "given": "a yes or no"}


@dataclass(frozen=True)
class Term:
    """One step of a rule. `value` is an argument's path, a constant, the list after IN, or the pattern after LIKE."""

    does: str
    kind: Kind | Literal["unknown"]
    parts: tuple["Term", ...] = ()
    value: Any = None

    def __iter__(self) -> Iterator["Term"]:
        yield self
        for part in self.parts:
            yield from part

    @property
    def depth(self) -> int:
        return 1 + max((part.depth for part in self.parts), default=0)


@lru_cache(maxsize=256)
def parse(rule: str) -> Term:
    """Raises ValueError, with what is wrong and what to write instead."""
    if len(rule) > LONGEST_RULE:
        raise ValueError(f"The rule is longer than {LONGEST_RULE:,} characters. Write a shorter one")
    return _Reader(_TOKEN.findall(rule)).whole()


def without_texts(rule: str) -> str:
    """The rule with every 'text' blanked, since one can be a person's name."""
    return _TOKEN.sub(lambda token: "'…'" if token[0].startswith("'") else token[0], rule)


@dataclass(frozen=True)
class Limit:
    """A number that a rule compares an argument with, as in `amount >= 150`."""

    path: ArgumentPath
    value: float
    before: str
    after: str

    def moved_to(self, value: float) -> str:
        return self.before + constant_in_rule(value) + self.after


def limits_in(rule: str) -> list[Limit]:
    limits = []
    for term in parse(rule):
        if term.does in ("<", "<=", ">", ">=") and [it.does for it in term.parts] == ["argument", "constant"]:
            path, value = (it.value for it in term.parts)
            written = re.finditer(
                rf"(?<![\w.]){re.escape(name_in_rule(path))}\s*{term.does}\s*(-?[0-9]+\.?[0-9]*)(?![\w.])", rule
            )
            found = next((it for it in written if float(it[1]) == value), None) if type(value) is float else None
            if found:
                limits.append(Limit(path, value, rule[: found.start(1)], rule[found.end(1) :]))
    return limits


def name_in_rule(path: ArgumentPath) -> str:
    """Names that SQL gives a meaning of its own are quoted too, so that any SQL reader takes them as names."""
    reserved = _KEYWORDS | {"case", "cast", "interval", "all", "any", "some", "array", "user", "current_date"}
    plain = [re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) and name.lower() not in reserved for name in path]
    return ".".join(name if bare else _quoted(name, '"') for name, bare in zip(path, plain, strict=True))


def constant_in_rule(value: float | str | bool) -> str:
    if isinstance(value, str):
        return _quoted(value, "'")
    return str(value).upper() if isinstance(value, bool) else repr(float(value)).removesuffix(".0")


def _quoted(text: str, mark: str) -> str:
    return mark + text.replace(mark, 2 * mark) + mark


def _unquoted(token: str) -> str:
    return token[1:-1].replace(2 * token[0], token[0])


def _as(kind: Kind, term: Term) -> Term:
    """An argument has the kind that its use demands."""
    if term.kind == "unknown":
        return replace(term, kind=kind)
    if KIND_WORDS[term.kind] != KIND_WORDS[kind]:
        raise ValueError(
            f"The rule has {KIND_WORDS[term.kind]} where {KIND_WORDS[kind]} is needed. A rule looks like {_EXAMPLE}"
        )
    return term


def _step(does: str, gives: Kind, takes: Kind, *parts: Term, value: Any = None) -> Term:
    term = Term(does, gives, tuple(_as(takes, part) for part in parts), value)
    if term.depth > DEEPEST_RULE:
        raise ValueError(_TOO_DEEP)
    return term


def _shared_kind(*terms: Term) -> Kind:
    return next((term.kind for term in terms if term.kind != "unknown"), "number")


def _compared(sign: str, left: Term, right: Term) -> Term:
    return _step(sign, "truth", _shared_kind(left, right), left, right)


class _Reader:
    def __init__(self, tokens: list[str]) -> None:
        self.left = tokens[::-1]
        self.depth = 0

    def whole(self) -> Term:
        if not self.left:
            raise ValueError(f"The rule is empty. A rule looks like {_EXAMPLE}")
        if _QUERY_WORDS & {token.lower() for token in self.left}:
            raise ValueError(
                "A rule reads the request's arguments and nothing else, so it cannot hold a query. "
                'If an argument has the name of an SQL word, put it in double quotes: "from"'
            )
        term = self._either()
        if self.left:
            raise self._unexpected("AND, OR or the end")
        return _as("truth", term)

    def _take(self, *words: str) -> str | None:
        return self.left.pop().lower() if self.left and self.left[-1].lower() in words else None

    def _expect(self, word: str) -> None:
        if not self._take(word):
            raise self._unexpected(word.upper() if word.isalpha() else f'"{word}"')

    def _unexpected(self, wanted: str) -> ValueError:
        found = f'has "{self.left[-1][:30]}"' if self.left else "ends"
        if self.left and self.left[-1] in "'\"\u2018\u2019\u201c\u201d":
            return ValueError("A quotation mark in the rule is curly, or is never closed. Write text as 'public'")
        return ValueError(f"The rule {found} where {wanted} should come. A rule looks like {_EXAMPLE}")

    def _inside(self, read: Callable[[], Term]) -> Term:
        self.depth += 1
        if self.depth > DEEPEST_RULE:
            raise ValueError(_TOO_DEEP)
        term = read()
        self.depth -= 1
        return term

    def _joined(self, word: str, read: Callable[[], Term]) -> Term:
        parts = [read()]
        while self._take(word):
            parts.append(read())
        return parts[0] if len(parts) == 1 else _step(word, "truth", "truth", *parts)

    def _either(self) -> Term:
        return self._joined("or", lambda: self._joined("and", self._test))

    def _test(self) -> Term:
        if self._take("not"):
            return _step("not", "truth", "truth", self._inside(self._test))
        left = self._sum()
        if sign := self._take(*_COMPARISONS):
            return _compared(_COMPARISONS[sign], left, self._sum())
        if self._take("is"):
            negated, test = not self._take("not"), Term("argument", "given", value=left.value)
            self._expect("null")
            if left.does != "argument":
                raise ValueError("IS NULL must follow the name of an argument")
        else:
            negated = bool(self._take("not"))
            if not (word := self._take("in", "between", "like", "ilike")):
                if negated:
                    raise self._unexpected("IN, BETWEEN or LIKE")
                return left
            test = self._membership(word, left)
        return _step("not", "truth", "truth", test) if negated else test

    def _membership(self, word: str, left: Term) -> Term:
        if word == "between":
            low = self._sum()
            self._expect("and")
            return _step("and", "truth", "truth", _compared(">=", left, low), _compared("<=", left, self._sum()))
        if word == "in":
            self._expect("(")
            items = [self._constant()]
            while self._take(","):
                items.append(self._constant())
            self._expect(")")
            kind = _shared_kind(*items)
            return _step("in", "truth", kind, left, value=tuple(_as(kind, item).value for item in items))
        pattern = _as("text", self._constant()).value
        if word == "ilike":
            left, pattern = _step("lower", "text", "text", left), pattern.lower()
        return _step("like", "truth", "text", left, value=pattern)

    def _sum(self) -> Term:
        term = self._product()
        while sign := self._take("+", "-"):
            term = _step(sign, "number", "number", term, self._product())
        return term

    def _product(self) -> Term:
        term = self._value()
        while self._take("*"):
            term = _step("*", "number", "number", term, self._value())
        return term

    def _value(self) -> Term:
        if self._take("("):
            term = self._inside(self._either)
            self._expect(")")
            return term
        if not (name := self._name()):
            return self._constant("an argument, a number or 'text'")
        if self._take("("):
            if name.lower() not in _FUNCTIONS:
                raise ValueError(f"A rule cannot use {name[:30]}(). Its functions are {', '.join(_FUNCTIONS)}")
            takes, gives = _FUNCTIONS[name.lower()]
            term = _step(name.lower(), gives, takes, self._inside(self._sum))
            self._expect(")")
            return term
        path = [name]
        while self._take("."):
            if not (name := self._name()):
                raise self._unexpected("the name of an argument")
            path.append(name)
        return Term("argument", "unknown", value=tuple(path))

    def _name(self) -> str | None:
        token = self.left[-1] if self.left else ""
        if token.startswith('"') and len(token) > 1:
            return _unquoted(self.left.pop())
        return self.left.pop() if re.fullmatch(_WORD, token) and token.lower() not in _KEYWORDS else None

    def _constant(self, wanted: str = "a number or 'text'") -> Term:
        if truth := self._take("true", "false"):
            return Term("constant", "truth", value=truth == "true")
        if self.left and self.left[-1].startswith("'") and len(self.left[-1]) > 1:
            return Term("constant", "text", value=_unquoted(self.left.pop()))
        sign = self._take("-", "+") or ""
        digits = self.left[-1] if self.left else ""
        if not re.fullmatch(r"([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?", digits) or math.isinf(float(digits)):
            raise self._unexpected(wanted)
        return Term("constant", "number", value=float(sign + self.left.pop()))
