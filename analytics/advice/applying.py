"""What it takes to put a rule in force. The product hands these over, and never changes an agent itself.

The predicate is Python source for the `when` of LangChain's HumanInTheLoopMiddleware, and needs only the standard
library. Names and text reach it through `ascii`, so they can only be strings.
"""

import glob
from string import Template

import tomlkit

from oversight_health.analytics.advice.backtest import RANDOM_SHARE
from oversight_health.analytics.advice.gate_advice import GateAdvice
from oversight_health.analytics.policy import Policy
from oversight_health.analytics.rule_grammar import Term, parse
from oversight_health.connectors.errors import SettingsError

_MODULE = Template('''"""When to ask a person. Written by Oversight Health.

    HumanInTheLoopMiddleware(interrupt_on={TOOL: {"allowed_decisions": ["approve", "edit", "reject"], "when": when}})

LangChain calls `when` again as a paused run resumes, and skips the person's answer if it now says no. So bring this
in, or change it, only while no request for the tool is waiting.
"""

import hashlib
import json
import math
${imports}
TOOL = $gate
# Put this in oversight.toml as the gate's ask_when, so that it is watched.
ASK_WHEN = $rule
# Of the calls that the rule would let through, this share goes to a person anyway. It keeps the rule measured.
RANDOM_SHARE = $share


def when(request):
    call = request.tool_call
    return rule_asks(call["args"]) or drawn_at_random(call)


def rule_asks(args):
    """An argument that is missing, null or of another type means ask."""
    try:
        return bool($test)
    except (TypeError, OverflowError):
        return True


def drawn_at_random(call):
    """Drawn from the call itself, so that the answer is the same when the run resumes."""
    text = json.dumps([call.get("id"), call["args"]], sort_keys=True, default=str)
    return int(hashlib.sha256(text.encode()).hexdigest()[:8], 16) < RANDOM_SHARE * 16**8


def _at(value, *path):
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def _only(kind, value):
    if kind is float and type(value) is int:
        value = float(value)
    if type(value) is not kind or (kind is float and not math.isfinite(value)):
        raise TypeError
    return value
''')
_TYPES = {"number": "float", "text": "str", "truth": "bool"}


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


def predicate_source(gate: str, rule: str) -> str:
    whole = parse(rule)
    imports = "from fnmatch import fnmatchcase\n" if any(term.does == "like" for term in whole) else ""
    return _MODULE.substitute(
        imports=imports, gate=ascii(gate), rule=ascii(rule), share=RANDOM_SHARE, test=_python(whole)
    )


def _python(term: Term) -> str:
    parts = [_python(part) for part in term.parts]
    match term.does:
        case "argument":
            value = f"_at(args, {', '.join(map(ascii, term.value))})"
            return f"({value} is not None)" if term.kind == "given" else f"_only({_TYPES[term.kind]}, {value})"
        case "constant":
            return ascii(term.value)
        case "or" | "and":
            # A list, so that every argument is looked at whatever the first test gives.
            return f"{'any' if term.does == 'or' else 'all'}([{', '.join(parts)}])"
        case "like":
            pattern = glob.escape(term.value).replace("%", "*").replace("_", "?")
            return f"fnmatchcase({parts[0]}, {pattern!a})"
        case "+" | "-" | "*":
            return f"_only(float, {f' {term.does} '.join(parts)})"
    of_one = {"not": "(not {})", "abs": "abs({})", "length": "len({})", "lower": "{}.lower()", "upper": "{}.upper()"}
    if term.does == "in":
        return f"({parts[0]} in {term.value!a})"
    return of_one[term.does].format(*parts) if term.does in of_one else f"({f' {term.does} '.join(parts)})"
