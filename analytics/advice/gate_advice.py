"""A rule for one gate, or the reason why the evidence does not allow one."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl
from scipy.special import bdtrc

from oversight_health.analytics.advice.backtest import Backtest, GatePast, backtest, fewest_to_show
from oversight_health.analytics.advice.bands import Usable, is_personal, round_limits, usable_arguments
from oversight_health.analytics.advice.rule_search import search
from oversight_health.analytics.policy import Policy
from oversight_health.analytics.rule_grammar import KIND_WORDS, Limit, constant_in_rule, name_in_rule, parse
from oversight_health.analytics.scope import MOST_MISSING
from oversight_health.analytics.wording import counted, day_name, listed, percent

Why = Literal[
    "irreversible",
    "in_force",
    "incomplete",
    "too_few",
    "no_separation",
    "drifted",
    "stamped",
    "personal",
    "costly",
    "withheld",
]

# A rule that spares less than this is not worth having to watch.
_LEAST_SPARED = 0.05
# Many stretches are looked at, so each must be unlikely by a wide margin.
_DRIFT_CHANCE = 0.005
# A kind of request is unchecked if it has under a quarter of its share of the evidence.
_UNCHECKED, _FEWEST_EXPECTED = 0.25, 12
_SPOT_CHECK = "Have a second person check a sample with `oversight spot-check`, and ask again."

_STOPS = 24


@dataclass(frozen=True)
class Refusal:
    why: Why
    reason: str


@dataclass(frozen=True)
class GateAdvice:
    gate: str
    tested: Backtest | None
    refusal: Refusal | None

    @property
    def proposal(self) -> Backtest | None:
        return None if self.refusal else self.tested


@dataclass(frozen=True, repr=False)
class GateAdviser:
    past: GatePast
    policy: Policy
    people: Collection[str]
    """The `name_key` of everyone in the records."""
    gap: str | None
    """Why the gate's records may be incomplete."""

    @property
    def limit(self) -> float:
        return self.policy.gate(self.past.gate).miss_rate

    @cached_property
    def usable(self) -> Usable:
        return usable_arguments(self.past.arguments, ~self.past.is_later, self.past.is_current, self.people)

    def advise(self) -> GateAdvice:
        """Find a rule on the earlier decisions, and test it once on the later ones."""
        gate, rows = self.past.gate, self.past.rows
        if refusal := next(self._ruled_out(None), None):
            return GateAdvice(gate, None, refusal)
        earlier, opposed = ~self.past.is_later, rows["opposed"].to_numpy()
        # Where what was read gives no rule, one that trusts every approval shows what the stamped ones hide.
        for trusted in (rows["evidence"], rows["counts"]):
            if rule := search(self.usable.arguments, (earlier & trusted).to_numpy(), opposed, self.limit):
                tested = backtest(rule, self.past)
                if tested.spared.sum() >= _LEAST_SPARED * rows.height:
                    if refusal := next(self._objections(tested), None):
                        refusal = Refusal(refusal.why, f"The best rule found was “{rule}”. {refusal.reason}")
                    return GateAdvice(gate, tested, refusal)
        return GateAdvice(gate, None, self._nothing_found())

    def try_out(self, rule: str) -> GateAdvice:
        """Hold someone's own rule to the same test."""
        tested = backtest(rule, self.past)
        refusals = (*self._ruled_out(rule), *self._personal(rule), *self._objections(tested))
        return GateAdvice(self.past.gate, tested, next(iter(refusals), None))

    def _ruled_out(self, rule: str | None) -> Iterator[Refusal]:
        demands, rows = self.policy.gate(self.past.gate), self.past.rows
        if demands.reversibility == "irreversible":
            yield Refusal("irreversible", "The action cannot be undone, so no past record justifies skipping a person.")
        if demands.ask_when and demands.ask_when != rule:
            yield Refusal(
                "in_force",
                "It has an `ask_when` already, and people see only a share of what that lets through, which would "
                "bias the test of another rule. A finding will say if it goes bad.",
            )
        if self.gap:
            yield Refusal("incomplete", self.gap)
        if not (requests := int(rows["counts"].sum())):
            yield Refusal("incomplete", "A refusal leaves no trace at this gate. Record refusals too, and ask again.")
        if (unknown := int((rows["outcome"] == "unknown").sum())) > MOST_MISSING * requests:
            yield Refusal(
                "incomplete",
                f"{counted(unknown, 'answer was', 'answers were')} not understood, and may have been refusals. "
                "Map them with `outcomes` in the settings.",
            )
        if requests < 2 * fewest_to_show(self.limit):
            yield Refusal(
                "too_few",
                f"It has {counted(requests, 'decision')}. It takes at least {2 * fewest_to_show(self.limit):,} to find "
                f"a rule and show that people would push back on under {percent(self.limit)} of what it lets through.",
            )
        if 2 * rows["parameters"].null_count() > rows.height or not self.past.arguments.readable.any():
            yield Refusal(
                "incomplete",
                "Most of its requests have no arguments to base a rule on. Record them as JSON in `parameters`. "
                "Pseudonyms hide them.",
            )

    def _personal(self, rule: str) -> Iterator[Refusal]:
        for path in sorted({term.value for term in parse(rule) if term.does == "argument"}):
            if path in self.usable.personal or is_personal(path, (), ()):
                yield Refusal(
                    "personal", f"{name_in_rule(path)} may identify a person, and advice never rests on who someone is."
                )

    def _objections(self, tested: Backtest) -> Iterator[Refusal]:
        rows = self.past.rows.with_columns(later=self.past.is_later).filter(tested.spared, "counts")
        later, limit = rows.filter("later"), percent(self.limit)
        if rows.is_empty():
            yield Refusal("no_separation", self._lets_nothing_through(tested.ask_when))
        missed = f"{tested.tested_missed:,} of {counted(tested.tested, 'later request')}"
        unread = rows.height - int(rows["evidence"].sum())
        stamped = Refusal(
            "stamped",
            f"{unread:,} of the {counted(rows.height, 'request')} that look safe were approved in haste, or with no "
            f"sign of having been read, so they prove nothing. {_SPOT_CHECK}",
        )
        if drift := self._drift(rows.filter("evidence" if 2 * unread < rows.height else "counts")):
            yield drift
        if tested.miss_rate_high > self.limit:
            if bdtrc(int(later["opposed"].sum()) - 1, later.height, self.limit) < 0.05:
                yield Refusal(
                    "no_separation", f"People pushed back on {missed} that it lets through. The limit is {limit}."
                )
            elif 5 * unread > rows.height:
                yield stamped
            yield Refusal(
                "too_few",
                f"People pushed back on {missed} that it lets through. That is too few to show that it misses under "
                f"{limit}: it could be {percent(tested.miss_rate_high)}.",
            )
        if self._has_unchecked_part(tested):
            yield stamped
        if (
            rows.height == self.past.rows["counts"].sum()
            and self.policy.gate(self.past.gate).reversibility != "reversible"
        ):
            yield Refusal(
                "costly",
                "Nothing here needed a person, but only a gate whose `reversibility` is set to reversible is ever "
                "advised to stop asking altogether.",
            )

    def _lets_nothing_through(self, rule: str) -> str:
        for term in parse(rule):
            if term.does != "argument" or term.kind == "unknown":
                continue
            if not self.past.arguments.column(term.value, term.kind).count():
                those = f" Try {listed(self.usable.names, 8)}." if self.usable.names else ""
                wanted = f"{KIND_WORDS[term.kind]} called {name_in_rule(term.value)}"
                return f"No request has {wanted}, so it always asks.{those}"
        return "It asks about every past request, so it saves nothing."

    def _drift(self, rows: pl.DataFrame) -> Refusal | None:
        """A stretch up to the present that is clearly over the limit, after a time that was under it."""
        places = rows["opposed"].arg_true().to_numpy().astype(int)
        before = np.arange(len(places))
        since, requests = len(places) - before, rows.height - places
        # A stretch is chosen to start at a push-back, so that one is not counted against it.
        chance = np.where(since > 1, bdtrc(np.maximum(since - 2, 0), requests - 1, self.limit), 1)
        changed = (chance < _DRIFT_CHANCE) & (places >= fewest_to_show(self.limit)) & (before <= self.limit * places)
        if not changed.any():
            return None
        start = int(np.where(changed, since - 2 * self.limit * requests, -np.inf).argmax())
        return Refusal(
            "drifted",
            f"Requests that used to be safe no longer are. Since {day_name(rows['day'][int(places[start])])}, people "
            f"pushed back on {since[start]:,} of {requests[start]:,} of them, against {before[start]:,} of "
            f"{places[start]:,} before.",
        )

    def _has_unchecked_part(self, tested: Backtest) -> bool:
        """Whether some kind of request that it lets through went only to people who stamp."""
        spared = (tested.spared & self.past.rows["counts"]).to_numpy()
        evidence = self.past.rows["evidence"].to_numpy()[spared]
        for argument in self.usable.arguments if len(evidence) else ():
            bands = argument.bands[spared]
            expected, seen = np.bincount(bands) * evidence.mean(), np.bincount(bands, evidence)
            for width in (1, 3, 10, 25) if argument.kind == "number" else (1,):
                due, had = (np.convolve(counts, np.ones(width)) for counts in (expected, seen))
                if np.any((due >= _FEWEST_EXPECTED) & (had < _UNCHECKED * due)):
                    return True
        return False

    def _nothing_found(self) -> Refusal:
        rows = self.past.rows.filter("counts")
        tried = listed(self.usable.names, 8)
        personal = listed([*map(name_in_rule, self.usable.personal)], 8)
        sentences = [
            f"People pushed back on {percent(int(rows['opposed'].sum()) / rows.height)} of its requests, and no "
            "argument tells those from the rest.",
            f"Tried: {tried}." if tried else "None is a number, or has a few common values.",
            f"Left out, as ids or personal details: {personal}." if personal else "",
        ]
        return Refusal("no_separation", " ".join(filter(None, sentences)))


def stops_for(limit: Limit, at_gate: GateAdviser) -> list[float]:
    """Round values across the argument's range, and the one that the rule has."""
    values = at_gate.past.arguments.column(limit.path, "number").drop_nulls()
    return sorted({limit.value, *round_limits(values, _STOPS)})


def first_guess(at_gate: GateAdviser) -> str:
    """A rule to start from where none was found: the middle of the first argument that is a number."""
    for argument in at_gate.usable.arguments:
        if argument.kind == "number":
            return f"{argument.name} >= {constant_in_rule(argument.values[argument.size // 2])}"
    return ""
