"""Agents that play a written conversation."""

from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool

from tests.support.graphs import ScriptedModel


@tool
def echo(text: str) -> str:
    """Return the text."""
    return text


def calling(*calls):
    """A message that makes these (name, arguments) calls, numbered from the start as some models do."""
    numbered = [{"name": name, "args": args, "id": f"call_{number}"} for number, (name, args) in enumerate(calls)]
    return AIMessage("", tool_calls=numbered)


class Playback(ScriptedModel):
    """Gives these replies in turn, and then says it is done."""

    calls: list | None = None
    replies: list

    def _generate(self, messages, stop=None, run_manager=None, **options):
        reply = self.replies.pop(0) if self.replies else AIMessage("Done.")
        return ChatResult(generations=[ChatGeneration(message=reply)])
