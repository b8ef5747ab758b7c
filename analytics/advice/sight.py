"""How much of the advice an audience may see."""

from dataclasses import dataclass, replace
from functools import cached_property

from oversight_health.analytics.advice.backtest import evidence_for
from oversight_health.analytics.advice.gate_advice import GateAdvice, GateAdviser, Refusal
from oversight_health.analytics.advice.load_moves import LoadChange, Move
from oversight_health.analytics.advice.staffing import Staffing
from oversight_health.analytics.assessment import Assessment
from oversight_health.analytics.audiences.audience import Audience
from oversight_health.analytics.audiences.excerpt import Excerpt
from oversight_health.analytics.audiences.groups import Groups
from oversight_health.analytics.periods import Period
from oversight_health.analytics.rule_grammar import parse
from oversight_health.analytics.wording import listed
from oversight_health.connectors.errors import SettingsError

_OUTSIDER = "another colleague"


@dataclass(frozen=True, repr=False)
class Sight:
    shown: Assessment
    whole: Assessment
    period: Period

    @property
    def _audience(self) -> Audience:
        return self.shown.audience if isinstance(self.shown, Excerpt) else Audience()

    @cached_property
    def _groups(self) -> Groups | None:
        minimum = self._audience.minimum_group
        return Groups(self.whole.measures.scope, minimum) if minimum else None

    def withholding(self, gate: str) -> Refusal | None:
        months = replace(self.period, first=evidence_for(self.period).first.replace(day=1))
        if self._groups and not self._groups.shows(months, gate):
            return Refusal("withheld", self._groups.why_not(self.period))
        return None

    def allow_trial(self, rule: str, at_gate: GateAdviser) -> None:
        """A rule's counts can be made to spell out a single record, so they follow who may open records."""
        if self._audience.sees_everything:
            return
        if not self._audience.sees_people:
            raise SettingsError(
                "Trying rules is closed where individuals are not shown: a rule can pick out one person's decisions."
            )
        usable = {argument.path for argument in at_gate.usable.arguments}
        if not {term.value for term in parse(rule) if term.does == "argument"} <= usable:
            allowed = listed(at_gate.usable.names, 10) or "no argument of this gate"
            raise SettingsError(f"A manager's rule can read {allowed}. Ask a reviewer to try any other.")

    def of_rule(self, advice: GateAdvice) -> GateAdvice:
        if self._audience.sees_everything or not advice.tested:
            return advice
        return replace(advice, tested=replace(advice.tested, missed=advice.tested.missed.clear()))

    def of_moves(
        self, month: Period, moves: list[Move], loads: list[LoadChange]
    ) -> tuple[list[Move], list[LoadChange]]:
        """A short period's moves rest on earlier days too, whose people it must not name."""
        if self._audience.sees_everything and self.period.contains(month):
            return moves, loads
        seen = {person.approver for person in self.shown.verdicts[self.period.label].approvers}
        own = [it if it.taker in seen else replace(it, taker=_OUTSIDER) for it in moves if it.giver in seen]
        return own, [load for load in loads if load.approver in seen]

    def of_staffing(self, needs: list[Staffing]) -> list[Staffing]:
        """With too few people, a role's load is theirs."""
        if self._groups and self.period.last >= self._groups.scope.today:
            return []
        fewest = 0 if self._audience.sees_everything else self._audience.minimum_group or 2
        return [need for need in needs if need.people >= fewest]
