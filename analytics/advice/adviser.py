"""All the advice on one period, ranked by the hours that it saves."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from typing import Literal

import polars as pl

from oversight_health.analytics.advice.backtest import Backtest, GatePast, evidence_for, past_answers
from oversight_health.analytics.advice.batching import WINDOW_MINUTES, Batching, batching
from oversight_health.analytics.advice.gate_advice import GateAdvice, GateAdviser, Refusal
from oversight_health.analytics.advice.load_moves import LoadChange, Move, share_load
from oversight_health.analytics.advice.rule_search import NEVER_ASK
from oversight_health.analytics.advice.sight import Sight
from oversight_health.analytics.advice.staffing import Staffing, is_whole, staffing
from oversight_health.analytics.ask_when import checked
from oversight_health.analytics.assessment import Assessment
from oversight_health.analytics.audiences.excerpt import Excerpt
from oversight_health.analytics.findings import Identity
from oversight_health.analytics.periods import Period, rows_in
from oversight_health.analytics.readiness.gaps import Gaps
from oversight_health.analytics.scope import gate_in_words
from oversight_health.analytics.timing import READING_WORDS_A_MINUTE, TYPICAL_WORDS
from oversight_health.analytics.windows import spans_of
from oversight_health.analytics.wording import counted, listed, percent
from oversight_health.connectors.errors import SettingsError
from oversight_health.connectors.identity.digests import digest
from oversight_health.connectors.identity.names import name_key
from oversight_health.connectors.record import names_in

_TITLES = {"ask_when": "Asked more than is needed", "batch": "Asked one at a time", "move": "Heavy workload"}

col = pl.col


@dataclass(frozen=True)
class Change:
    """One thing to do. Its savings are those of one month."""

    kind: Literal["ask_when", "batch", "move"]
    gate: str
    what: str
    evidence: str
    decisions_saved: int
    """Decisions that nobody need make, interruptions spared, or decisions taken off an overloaded person."""
    hours_saved: float
    approver: str | None = None
    """The person whom it relieves."""

    @property
    def identity(self) -> Identity:
        """What is followed once the change is made. A move is a fix of its giver's overload."""
        return Identity("overload", None, self.approver) if self.kind == "move" else Identity(self.kind, self.gate)

    @property
    def title(self) -> str:
        return _TITLES[self.kind]

    @property
    def id(self) -> str:
        return f"{self.kind}-{digest(self.gate, self.approver and name_key(self.approver))[:10]}"


@dataclass(frozen=True)
class Summary:
    """The part of the advice that a report states. It holds no record."""

    period: Period
    month: Period
    """In which savings are counted: the period itself, or a longer one's last whole month."""
    changes: tuple[Change, ...]
    refusals: tuple[tuple[str, Refusal], ...]
    """By gate."""
    loads: tuple[LoadChange, ...]
    staffing: tuple[Staffing, ...]


@dataclass(frozen=True)
class Advice:
    summary: Summary
    gates: tuple[GateAdvice, ...]
    batches: tuple[Batching, ...]
    moves: tuple[Move, ...]


class Adviser:
    """Advice on one of an assessment's periods. Nothing after the period's end is read."""

    def __init__(self, shown: Assessment, period: Period, whole: Assessment | None = None) -> None:
        """Advice rests on all the records, and says no more than `shown` does. `whole` is what that is an excerpt
        of, where it does not hold it itself."""
        assessment = whole or shown
        if isinstance(assessment, Excerpt) and assessment.whole:
            assessment = assessment.whole
        self.assessment = assessment
        self.period, self._sight = period, Sight(shown, assessment, period)
        scope = assessment.measures.scope
        spans = [span for span in spans_of(period, scope) if rows_in(scope.decisions, span).height] or [period]
        self.month = next((span for span in reversed(spans) if is_whole(span, assessment)), spans[-1])
        self.gates: list[str] = rows_in(self._rows, period)["gate"].unique().sort().to_list()

    @cached_property
    def _rows(self) -> pl.DataFrame:
        return past_answers(self.assessment, evidence_for(self.period))

    @cached_property
    def _people(self) -> set[str]:
        names = pl.concat([names_in(self.assessment.records), self.assessment.measures.scope.roster["approver"]])
        return set(map(name_key, names.drop_nulls().unique()))

    @cached_property
    def _gaps(self) -> Gaps:
        measures = self.assessment.measures
        return Gaps(measures.scope, measures.sources, measures.controls)

    def at(self, gate: str) -> GateAdviser:
        if gate not in self.gates:
            near = get_close_matches(gate, self.gates, n=1)
            hint = f"Did you mean {near[0]}?" if near else f"The gates are {listed(self.gates, 10)}."
            raise SettingsError(
                f'No decision in {self.period.title} was at a gate called "{gate}". '
                + (hint if self.gates else "Choose another period.")
            )
        past = GatePast(gate, self._rows.filter(gate=gate), self.period, self.month)
        return GateAdviser(past, self.assessment.policy, self._people, self._gaps.gates.get(gate))

    def on_rule(self, gate: str, rule: str) -> Advice:
        """The backtest of someone's own rule, as the only advice."""
        return self._advice([self.try_out(self.at(gate), rule)])

    def try_out(self, at_gate: GateAdviser, rule: str) -> GateAdvice:
        rule = usable_rule(rule)
        self._sight.allow_trial(rule, at_gate)
        return self._sight.of_rule(at_gate.try_out(rule))

    def advise(self, only: str | None = None) -> Advice:
        """With `only`, what concerns that gate. Loads are still shared out over all gates."""
        gates, batches = [], list[Batching]()
        for name in self.gates if only is None else [only]:
            at_gate = self.at(name)
            if withheld := self._sight.withholding(name):
                gates.append(GateAdvice(name, None, withheld))
                continue
            gates.append(found := self._sight.of_rule(at_gate.advise()))
            asked = at_gate.past.rows.filter(~found.proposal.spared) if found.proposal else at_gate.past.rows
            if self.assessment.policy.gate(name).reversibility != "irreversible":
                batches += filter(None, [batching(name, rows_in(asked, self.month).filter("decision"))])
        seconds, weights = self._review_times()
        moves, loads = self._sight.of_moves(self.month, *share_load(self.assessment, self.month, seconds, weights))
        if only is not None:
            moves = [move for move in moves if move.gate == only]
            return self._advice(gates, batches, moves, loads if moves else ())
        needs = self._sight.of_staffing(staffing(self.assessment, self.month, weights))
        return self._advice(gates, batches, moves, loads, needs)

    def _advice(
        self,
        gates: Sequence[GateAdvice],
        batches: Sequence[Batching] = (),
        moves: Sequence[Move] = (),
        loads: Sequence[LoadChange] = (),
        needs: Sequence[Staffing] = (),
    ) -> Advice:
        changes = [
            *(self.rule_change(it.gate, it.proposal) for it in gates if it.proposal),
            *map(self._batch_change, batches),
            *_move_changes(moves, loads),
        ]
        changes.sort(key=lambda change: (-change.hours_saved, change.id))
        refusals = tuple((it.gate, it.refusal) for it in gates if it.refusal)
        summary = Summary(self.period, self.month, tuple(changes), refusals, tuple(loads), tuple(needs))
        return Advice(summary, tuple(gates), tuple(batches), tuple(moves))

    def _review_times(self) -> tuple[dict[str, float], dict[str, float]]:
        """Each gate's usual review time, and the same over that of the month's average decision. Stamped decisions
        are left out, or a stamped gate would pass for light work."""
        usual = col("seconds").filter("read").mean().fill_null(TYPICAL_WORDS * 60 / READING_WORDS_A_MINUTE)
        in_month = col("day").is_between(self.month.first, self.month.last) & col("decision")
        gates = self._rows.group_by("gate").agg(seconds=usual.round(3).clip(1), count=in_month.sum()).sort("gate")
        average = sum(gates["seconds"] * gates["count"]) / max(sum(gates["count"]), 1) or 1
        seconds = dict(gates.select("gate", "seconds").rows())
        return seconds, {gate: round(time / average, 6) for gate, time in seconds.items()}

    def _if_undoable(self, gate: str, step: str) -> str:
        if self.assessment.policy.gate(gate).reversibility:
            return step[0].upper() + step[1:]
        return f"If the action can be undone, {step}"

    def rule_change(self, gate: str, rule: Backtest) -> Change:
        when = "only about a random share" if rule.ask_when == NEVER_ASK else f"only when {rule.ask_when}"
        return Change(
            "ask_when",
            gate,
            self._if_undoable(gate, f"have {gate_in_words(gate)} ask {when}"),
            f"People would have pushed back on at most {percent(rule.miss_rate_high)} of what this rule lets through. "
            f"It would have missed {rule.refusals_missed:,} of {counted(rule.refusals, 'past refusal')}.",
            rule.decisions_saved,
            rule.hours_saved,
        )

    def _batch_change(self, batch: Batching) -> Change:
        step = f"ask once for a thread's {gate_in_words(batch.gate)} requests that come within {WINDOW_MINUTES} minutes"
        return Change(
            "batch",
            batch.gate,
            self._if_undoable(batch.gate, step),
            f"{batch.interruptions_saved:,} of {batch.interruptions:,} interruptions, in "
            f"{counted(batch.threads, 'thread')}, came that soon after another. Every request is still reviewed.",
            batch.interruptions_saved,
            batch.hours_saved,
        )


def usable_rule(rule: str) -> str:
    try:
        return checked(rule)
    except ValueError as error:
        raise SettingsError(f"{error}.") from None


def _move_changes(moves: Sequence[Move], loads: Sequence[LoadChange]) -> Iterator[Change]:
    """One for each person and gate, however many colleagues take a part."""
    heaviest = {load.approver: load for load in reversed(loads)}
    for gate, giver in dict.fromkeys((move.gate, move.giver) for move in moves):
        own = [move for move in moves if (move.gate, move.giver) == (gate, giver)]
        takers = [f"{move.taker} ({move.a_day:,})" if len(own) > 1 else move.taker for move in own]
        yield Change(
            "move",
            gate,
            f"Move {counted(sum(move.a_day for move in own), 'request')} a day at {gate_in_words(gate)} from {giver} "
            f"to {listed(takers, len(takers))}",
            f"With all the moves, their load goes from {heaviest[giver].before:.0%} of capacity to "
            f"{heaviest[giver].after:.0%}.",
            sum(move.decisions for move in own),
            sum(move.hours for move in own),
            giver,
        )
