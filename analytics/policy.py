"""The policy: the thresholds, and what each gate demands."""

from typing import Annotated, Literal, Self

import polars as pl
from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from oversight_health.analytics.ask_when import AskWhen
from oversight_health.analytics.rule_grammar import without_texts
from oversight_health.connectors.source_settings import Section, TimeZone

Share = Annotated[float, Field(gt=0, le=1)]
Hour = Annotated[int, Field(ge=0, le=24)]
Reversibility = Literal["irreversible", "costly", "reversible"]


class Thresholds(Section):
    """Alert thresholds. Only judging reads them, so trying another measures nothing again."""

    approval_rate: Share = 0.95
    fast_share: Share = 0.2
    top_approver_share: Share = 0.5
    decisions_per_day: PositiveFloat = 40
    unanswered_share: Share = 0.2
    pending_days: PositiveFloat = 7


class GatePolicy(Section):
    """One `[gates.NAME]` table. A threshold left unset is the overall one."""

    reversibility: Reversibility | None = None
    roles: list[str] = []
    signatures: PositiveInt = 1
    ask_when: AskWhen | None = None
    miss_rate: Share = 0.01

    approval_rate: Share | None = None
    fast_share: Share | None = None
    top_approver_share: Share | None = None
    decisions_per_day: PositiveFloat | None = None
    unanswered_share: Share | None = None
    pending_days: PositiveFloat | None = None


class WorkingHours(Section):
    """When a decision is not after hours, in the configured time zone. Monday is day 1."""

    start: Hour = 8
    end: Hour = 18
    days: list[Annotated[int, Field(ge=1, le=7)]] = [1, 2, 3, 4, 5]

    @model_validator(mode="after")
    def _starts_first(self) -> Self:
        if self.start >= self.end:
            raise ValueError("start must be an earlier hour than end")
        return self


class SymptomLimits(Section):
    """How many times in one thread make a sign that the agent is stuck."""

    tool_failures: PositiveInt = 3
    empty_retrievals: PositiveInt = 2
    user_repeats: Annotated[int, Field(ge=2)] = 3


class Policy(Section):
    """The analytics' part of the settings file."""

    timezone: TimeZone = "UTC"
    thresholds: Thresholds = Thresholds()
    gates: dict[str, GatePolicy] = {}
    working_hours: WorkingHours = WorkingHours()
    help_tools: list[str] = []
    symptoms: SymptomLimits = SymptomLimits()

    def gate(self, name: str | None) -> GatePolicy:
        return self.gates.get(name or "", _NO_DEMANDS)

    @property
    def ask_rules(self) -> dict[str, str]:
        """The `ask_when` of each gate that has one."""
        return {name: gate.ask_when for name, gate in self.gates.items() if gate.ask_when}

    def without_texts_in_rules(self) -> Self:
        rules = {name: {"ask_when": without_texts(rule)} for name, rule in self.ask_rules.items()}
        gates = {name: gate.model_copy(update=rules.get(name)) for name, gate in self.gates.items()}
        return self.model_copy(update={"gates": gates})

    def thresholds_for(self, gate: str | None) -> Thresholds:
        """The thresholds in force on a gate; with None, on the whole queue."""
        if gate not in self.gates:
            return self.thresholds
        own = self.gate(gate).model_dump(include=set(Thresholds.model_fields), exclude_none=True)
        return self.thresholds.model_copy(update=own)

    def threshold(self, name: str) -> pl.Expr:
        """The named threshold in force on each row's `gate`."""
        own = {gate: getattr(self.thresholds_for(gate), name) for gate in self.gates}
        return pl.col("gate").replace_strict(own, default=getattr(self.thresholds, name), return_dtype=pl.Float64)


_NO_DEMANDS = GatePolicy()
