"""Hours saved against refusals missed, as one of a rule's limits moves."""

from oversight_health.analytics.advice.bands import round_limits
from oversight_health.analytics.advice.gate_advice import GateAdviser
from oversight_health.analytics.rule_grammar import Limit, constant_in_rule

_STOPS = 24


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
