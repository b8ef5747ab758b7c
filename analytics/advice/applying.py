"""What it takes to put a rule in force. The product hands these over, and never changes an agent itself."""

import tomlkit

from oversight_health.analytics.advice.gate_advice import GateAdvice
from oversight_health.analytics.advice.predicate_export import predicate_source
from oversight_health.analytics.policy import Policy
from oversight_health.connectors.errors import SettingsError


def setting_for(gate: str, rule: str) -> str:
    return tomlkit.dumps({"gates": {gate: {"ask_when": rule}}}).strip()


def predicate_for(advice: GateAdvice, policy: Policy) -> str:
    """Of the rule that passed its test, or of the one in the settings, which is their owner's decision."""
    demands, tested = policy.gate(advice.gate), advice.tested
    if demands.ask_when and (tested is None or tested.ask_when == demands.ask_when):
        return predicate_source(advice.gate, demands.ask_when)
    if advice.refusal or tested is None:
        raise SettingsError(f"{advice.gate} has no rule to export. {advice.refusal and advice.refusal.reason}")
    if demands.reversibility is None:
        raise SettingsError(
            f"A rule is exported only for an action that can be undone. If {advice.gate} can be, set its "
            "`reversibility` to reversible or costly in the settings."
        )
    return predicate_source(advice.gate, tested.ask_when)
