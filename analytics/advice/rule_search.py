"""The search for a short rule that keeps the push-back and lets the rest through."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import xlogy

from oversight_health.analytics.advice.bands import Banded

NEVER_ASK = "FALSE"
_MOST_CLAUSES = 3
# A condition must fit this many times better than chance would, after allowing for all those that were tried.
_ODDS = 20

Mask = NDArray[np.bool_]
Counts = NDArray[np.float64]


@dataclass(frozen=True)
class _Condition:
    """It asks about a request whose argument is outside the `safe` bands."""

    argument: Banded
    safe: tuple[int, ...]


# A rule asks when any clause holds, and a clause holds when all its conditions do.
_Clause = tuple[_Condition, ...]


def search(arguments: Sequence[Banded], among: Mask, opposed: Mask, limit: float) -> str | None:
    """The rule that lets most of the requests `among` through, or None when nothing can be.

    A part of them is let through only when its own push-back is under the limit, so that a large safe part cannot
    carry a small risky one.
    """
    searching = _Search([replace(it, bands=it.bands[among]) for it in arguments], opposed[among], limit)
    clauses: list[_Clause] = []
    while len(clauses) < _MOST_CLAUSES and (condition := searching.best_split(searching.spared(clauses))):
        clauses.append((condition,))
    for place, (condition,) in enumerate(clauses):
        clauses[place] = (searching.tuned(condition, searching.spared(_without(clauses, place))),)
    for place in reversed(range(len(clauses))):
        if searching.worth(_without(clauses, place)) >= searching.worth(clauses):
            del clauses[place]
    for place, clause in enumerate(clauses):
        asked_for_it_alone = searching.spared(_without(clauses, place)) & ~searching.spared(clauses)
        if condition := searching.best_split(asked_for_it_alone):
            narrower = [
                *clauses[:place],
                (*clause, searching.tuned(condition, asked_for_it_alone)),
                *clauses[place + 1 :],
            ]
            clauses[place] = max(clauses, narrower, key=searching.worth)[place]
    return _written(clauses) if searching.worth(clauses) > 0 else None


def _without(clauses: Sequence[_Clause], place: int) -> list[_Clause]:
    return [*clauses[:place], *clauses[place + 1 :]]


def _written(clauses: Sequence[_Clause]) -> str:
    texts = [" AND ".join(it.argument.asking_outside(it.safe) for it in clause) for clause in clauses]
    several = len(clauses) > 1
    bracketed = (f"({text})" if several and len(it) > 1 else text for text, it in zip(texts, clauses, strict=True))
    return " OR ".join(bracketed) or NEVER_ASK


@dataclass(frozen=True)
class _Search:
    arguments: Sequence[Banded]
    opposed: Mask
    limit: float

    def spared(self, clauses: Sequence[_Clause]) -> Mask:
        spared = np.ones(len(self.opposed), bool)
        for clause in clauses:
            spared &= np.any([np.isin(it.argument.bands, it.safe) for it in clause], axis=0)
            spared &= np.all([it.argument.bands < it.argument.size for it in clause], axis=0)
        return spared

    def worth(self, clauses: Sequence[_Clause]) -> float:
        spared = self.spared(clauses)
        return float(spared.sum() - self.opposed[spared].sum() / self.limit)

    def best_split(self, rows: Mask) -> _Condition | None:
        """The condition that best explains which of these rows were opposed, if it beats chance."""
        total, opposed = np.float64(rows.sum()), np.float64(self.opposed[rows].sum())
        best, found = math.log(_ODDS * max(len(self.arguments), 1)), None
        for argument in self.arguments if opposed else ():
            tried = math.log(2 * argument.size) if argument.kind == "number" else argument.size * math.log(2)
            for order, safe, missed in self._cuts(argument, rows):
                gain = _fit(missed, safe) + _fit(opposed - missed, total - safe) - _fit(opposed, total) - tried
                gain[missed * total >= opposed * safe] = 0
                if gain.max() > best:
                    best, found = gain.max(), _Condition(argument, tuple(order[: gain.argmax() + 1]))
        return found

    def tuned(self, condition: _Condition, rows: Mask) -> _Condition:
        """The same condition, with its limit or its list moved to where it is worth most on these rows."""
        cuts = list(self._cuts(condition.argument, rows))
        order, safe, missed = cuts[0 if 0 in condition.safe else -1]
        return _Condition(condition.argument, tuple(order[: np.argmax(safe - missed / self.limit) + 1]))

    def _cuts(self, argument: Banded, rows: Mask) -> Iterator[tuple[list[int], Counts, Counts]]:
        """Orders in which bands could be let through, with the running counts of requests and of those opposed."""
        bands = argument.bands[rows]
        requests, opposed = (np.bincount(bands, it, argument.size + 1)[:-1] for it in (None, self.opposed[rows]))
        if argument.kind == "number":
            orders = [np.arange(argument.size), np.arange(argument.size)[::-1]]
        else:
            orders = [np.argsort((opposed + 0.5) / (requests + 1), kind="stable")]
        for order in orders:
            yield (
                order.tolist(),
                requests[order].cumsum()[:-1].astype(float),
                opposed[order].cumsum()[:-1].astype(float),
            )


def _fit(opposed: Counts | np.float64, requests: Counts | np.float64) -> Counts:
    """The binomial log-likelihood, were these requests all opposed at their own rate."""
    rate = opposed / np.maximum(requests, 1)
    return np.asarray(xlogy(opposed, rate) + xlogy(requests - opposed, 1 - rate))
