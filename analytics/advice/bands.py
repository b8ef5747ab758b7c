"""The arguments that a rule could use, each cut into a few bands. Any that may identify a person is left out."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from oversight_health.analytics.ask_when import Arguments
from oversight_health.analytics.rule_grammar import ArgumentPath, Kind, constant_in_rule, name_in_rule
from oversight_health.connectors.identity.names import name_key

_REQUESTS_LOOKED_AT = 2_000
_MOST_ARGUMENTS, _DEEPEST_ARGUMENT, _LONGEST_NAME = 30, 3, 80
_NUMBER_BANDS = 100
_MOST_VALUES, _FEWEST_OF_A_VALUE, _LONGEST_VALUE = 12, 10, 40
_KIND_OF: dict[type, Kind] = {int: "number", float: "number", str: "text", bool: "truth"}

# These name a person when they end an argument's name: `customer` does, and `customer_tier` does not.
_SOMEONE = re.compile(
    "(user|customer|client|person|people|employee|staff|member|patient|student|candidate|applicant|contact|owner|author"
    "|approver|reviewer|requester|requestor|assignee|manager|operator|recipient|sender|payee|payer|beneficiary|buyer"
    "|seller|guest|tenant|driver|holder|account|principal|actor|who|by|for|to|from|cc|bcc|name|handle|login|number|no"
    "|key|ref|card|address|addresses)s?"
)
# These do wherever they stand.
_ABOUT_SOMEONE = re.compile(
    "(id|uid|uuid|guid|email|mail|phone|mobile|tel|ip|iban|ssn|nino|passport|username|userid|surname|firstname|lastname"
    "|fullname|nickname|initials|postcode|zip|zipcode|street|dob|birth|birthday|birthdate|age|gender|sex|race|ethnicity"
    "|religion|nationality|disability)s?"
)
_NAME_OF_A_THING = re.compile(
    "(table|file|service|tool|template|queue|database|branch|product|plan|model|system|bucket|environment|action) name"
)
_PERSONAL_VALUE = re.compile(
    r".*\S@\S.*|@\w+|\+?[\d ().-]{7,}|[A-Z][^\W\dA-Z]+,?( [A-Z][\w'.-]*){1,2}|[a-z]\.[a-z]{2,}|[A-Za-z]{1,4}[-_]?\d{4,}"
)


@dataclass(frozen=True, eq=False, repr=False)
class Banded:
    path: ArgumentPath
    kind: Kind
    bands: NDArray[np.intp]
    """Each request's band. `size` is the band of those with no usable value, which a rule must ask about."""
    values: Sequence[Any]
    """Each band's value. Where numbers are `cut` into ranges, where its range starts."""
    cut: bool = False

    @property
    def size(self) -> int:
        return len(self.values)

    @property
    def name(self) -> str:
        return name_in_rule(self.path)

    def asking_outside(self, safe: Collection[int]) -> str:
        """The condition that holds outside these bands, and so also for a value that was never seen."""
        if self.kind == "given":
            return f"{self.name} IS {'NULL' if self.values[min(safe)] else 'NOT NULL'}"
        if self.kind == "number":
            if 0 not in safe:
                return f"{self.name} < {constant_in_rule(self.values[min(safe)])}"
            sign, band = (">=", max(safe) + 1) if self.cut else (">", max(safe))
            return f"{self.name} {sign} {constant_in_rule(self.values[band])}"
        if self.kind == "truth":
            return f"{self.name} = {constant_in_rule(not self.values[min(safe)])}"
        first, *others = sorted(constant_in_rule(self.values[band]) for band in safe)
        return f"{self.name} NOT IN ({', '.join([first, *others])})" if others else f"{self.name} != {first}"


@dataclass(frozen=True)
class Usable:
    arguments: list[Banded]
    personal: list[ArgumentPath]

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(argument.name for argument in self.arguments))


def usable_arguments(arguments: Arguments, earlier: pl.Series, current: pl.Series, people: Collection[str]) -> Usable:
    """Bands are drawn from the `earlier` requests alone, so that the later ones stay a fair test.

    Only names and texts that the `current` requests hold are used, so a report quotes nothing of another period.
    """
    places = current.arg_true()
    looked_at = [arguments.objects[place] for place in places.gather_every(len(places) // _REQUESTS_LOOKED_AT + 1)]
    seen = Counter(found for request in looked_at for found in _paths_in(request or {}, ()))
    usable = Usable([], [])
    for path in list(dict.fromkeys(path for (path, _), _ in seen.most_common()))[:_MOST_ARGUMENTS]:
        kind = max((kind for at, kind in seen if at == path), key=lambda kind: seen[path, kind])
        column = arguments.column(path, kind)
        texts = (
            column.drop_nulls().value_counts().sort("count", "", descending=[True, False]) if kind == "text" else None
        )
        if is_personal(path, () if texts is None else texts[""].head(2 * _MOST_VALUES), people):
            usable.personal.append(path)
            continue
        columns: dict[Kind, pl.Series] = {kind: column}
        if column.has_nulls():
            columns["given"] = arguments.column(path, "given")
        for kind, column in columns.items():
            known = column.filter(earlier).drop_nulls()
            if kind == "text":
                known = known.filter(known.is_in(column.filter(current).unique().implode()))
            banded = (_ranges if kind == "number" else _values)(path, kind, column, known)
            if banded.size > 1 and (banded.bands < banded.size).mean() >= 0.5:
                usable.arguments.append(banded)
    return usable


def round_limits(values: pl.Series, most: int) -> list[float]:
    """Up to `most` round numbers that cut these into ranges of about equal count."""
    if values.is_empty():
        return []
    ranked = values.sort().to_numpy()
    marks = np.unique(ranked[np.linspace(0, len(ranked) - 1, most + 1).astype(int)])
    return [_roundest(float(low), float(high)) for low, high in pairwise(marks)]


def _roundest(low: float, high: float) -> float:
    """The number with the fewest digits that is above `low` and at most `high`."""
    size = min(math.ceil(math.log10(max(abs(low), abs(high)))), 15)
    for digits in range(-size, 16 - size):
        for step in (10.0**-digits, 10.0**-digits / 2):
            if step and low < (number := round((low // step + 1) * step, digits + 1)) <= high:
                return number
    return high


def _paths_in(values: dict[str, Any], above: ArgumentPath) -> Iterator[tuple[ArgumentPath, Kind]]:
    for name, value in values.items():
        if not (0 < len(name) <= _LONGEST_NAME and name.isprintable()):
            continue
        if type(value) is dict and len(above) + 1 < _DEEPEST_ARGUMENT:
            yield from _paths_in(value, (*above, name))
        elif value is not None:
            yield (*above, name), _KIND_OF.get(type(value), "given")


def _ranges(path: ArgumentPath, kind: Kind, column: pl.Series, earlier: pl.Series) -> Banded:
    cut = earlier.n_unique() > _NUMBER_BANDS
    starts = [-math.inf, *round_limits(earlier, _NUMBER_BANDS)] if cut else earlier.unique().sort().to_list()
    bands = np.searchsorted(starts[1:], column.fill_null(0).to_numpy(), side="right")
    return Banded(path, kind, np.where(column.is_null(), len(starts), bands), starts, cut)


def _values(path: ArgumentPath, kind: Kind, column: pl.Series, earlier: pl.Series) -> Banded:
    counts = earlier.value_counts().filter(pl.col("count") >= _FEWEST_OF_A_VALUE)
    common = counts.sort("count", "", descending=[True, False])[""].head(_MOST_VALUES)
    # "${" would be read as a variable once the rule is in the settings.
    values = [it for it in common if len(str(it)) <= _LONGEST_VALUE and str(it).isprintable() and "${" not in str(it)]
    places = pl.Series(range(len(values)), dtype=pl.Int64)
    bands = column.replace_strict(pl.Series(values, dtype=column.dtype), places, default=len(values))
    return Banded(path, kind, bands.to_numpy().astype(np.intp), values)


def is_personal(path: ArgumentPath, texts: Iterable[str], people: Collection[str]) -> bool:
    """`texts` are the argument's commonest values, and `people` the `name_key` of everyone in the records."""
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", " ".join(path)).lower())
    by_name = any(map(_ABOUT_SOMEONE.fullmatch, words)) or (
        any(map(_SOMEONE.fullmatch, words[-1:])) and not _NAME_OF_A_THING.fullmatch(" ".join(words[-2:]))
    )
    return by_name or any(name_key(text) in people or _PERSONAL_VALUE.fullmatch(text) for text in texts)
