"""Which of several answers to one pause LangGraph used: the first, unless it refused that one as invalid."""

from typing import Any

from oversight_health.connectors.langgraph.answers import Interpreter
from oversight_health.connectors.langgraph.payloads import actions_in


def is_understood(answer: Any, payload: Any, interpreter: Interpreter) -> bool:
    """Stands in for LangGraph's own validation, whose result is stored nowhere."""
    return all(verdict.outcome != "unknown" for verdict in interpreter.verdicts(answer, actions_in(payload)))
