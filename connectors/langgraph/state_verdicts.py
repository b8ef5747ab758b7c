"""A verdict that was written into the state, among channels that can be about anything else."""

import re
from collections.abc import Mapping
from typing import Any

from oversight_health.connectors.langgraph.answers import Interpreter
from oversight_health.connectors.langgraph.fields import field_key, only_item

# Such as `needs_approval`, which a yes and a no both set to false.
_ABOUT_THE_GATE = re.compile(r".*(need|requir|await|pending|waiting|skip|auto|request|previous)|ask|show")
_NO = re.compile(r".*(rejected|denied|declined|refused|(not|un|dis)approved)")
_YES = re.compile(r".*(approved?|approval|accepted|confirmed|confirmation|signedoff|signoff|authori[sz]ed|proceed)")
_DECISION = re.compile(r".*(decision|verdict|(approval|review)(status|result|action))")
_SAID = re.compile(r".*(feedback|input|response|answer|choice|review)|status|action|outcome")
_ABOUT_THE_REVIEW = re.compile(r".*(approv|review|feedback|decision|verdict|comment|reason).*|.*ed(by|at|on)|timestamp")


def is_about_the_review(channel: str) -> bool:
    """Whether writing to the channel leaves what was proposed as it was."""
    return _ABOUT_THE_REVIEW.fullmatch(field_key(channel)) is not None


def verdicts_in(update: Mapping[str, Any], interpreter: Interpreter) -> dict[str, Any]:
    """Each channel that holds a verdict, with that verdict in the shape of an answer."""
    if channel := interpreter.outcome_channel:
        return {channel: {channel: update[channel]}} if update.get(channel) is not None else {}
    found: dict[str, Any] = {}
    for channel, written in update.items():
        name, value = field_key(channel), only_item(written)
        if _ABOUT_THE_GATE.match(name) or value == "" or not isinstance(value, bool | str | dict):
            continue
        if _NO.fullmatch(name):
            found |= {channel: {"rejected": value}} if value else {}
        elif _YES.fullmatch(name) or _DECISION.fullmatch(name):
            found[channel] = value if isinstance(value, dict) else {"decision": value}
        elif _SAID.fullmatch(name) and not isinstance(value, bool) and interpreter.understands(value, None):
            found[channel] = value
    return found


def as_answer(verdicts: Mapping[str, Any], interpreter: Interpreter) -> Any:
    """The one that stands for them all. Verdicts that disagree are left as a list, which is not understood."""
    answers = list(verdicts.values())
    return answers[0] if len({interpreter.outcome(answer) for answer in answers}) == 1 else answers
