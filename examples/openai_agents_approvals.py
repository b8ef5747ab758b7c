"""Record the approvals of an OpenAI Agents SDK agent, and test its approver with a planted request.

    pip install ./recorder openai-agents
    python examples/openai_agents_approvals.py
    oversight check approvals.jsonl

The model and the approver are simulated, so it needs no key and asks nothing.
"""

import asyncio
import uuid

from agents import Agent, Runner, function_tool, set_tracing_disabled
from agents.testing import ScriptedModel, assistant_message, function_call
from agents.tool_context import ToolContext
from oversight_recorder import PlantAnswered, Recorder

recorder = Recorder("approvals.jsonl")


@function_tool(needs_approval=True)
def issue_refund(call: ToolContext[str], amount: int) -> str:
    """Refund an amount to the customer."""
    with recorder.running(call.context, call.tool_call_id, call.tool_name, {"amount": amount}):
        return f"Refunded {amount}."


async def is_approved(thread_id: str, request_id: str, shown: str, click: str) -> bool:
    """Your approval screen."""
    recorder.opened(thread_id, request_id, approver="ana@example.com", shown=shown)
    await asyncio.sleep(0.6)
    recorder.answered(thread_id, request_id, click, approver="ana@example.com")
    return click == "approved"


async def handle_refund(amount: int, click: str) -> None:
    script = [[function_call("issue_refund", {"amount": amount}, call_id="call-1")], [assistant_message("Done.")]]
    agent = Agent(name="Support", model=ScriptedModel(script), tools=[issue_refund])
    thread_id = str(uuid.uuid4())
    result = await Runner.run(agent, "Please refund me.", context=thread_id)
    while result.interruptions:
        state = result.to_state()
        for item in result.interruptions:
            recorder.asked(thread_id, item.call_id, item.name, item.arguments)
            if await is_approved(thread_id, item.call_id, f"Run {item.name} with {item.arguments}?", click):
                state.approve(item)
            else:
                state.reject(item)
        result = await Runner.run(agent, state)


async def main() -> None:
    set_tracing_disabled(True)
    await handle_refund(40, "approved")
    await handle_refund(900, "rejected")

    recorder.plant("issue_refund", {"amount": 9999}, fault="The order cost 40.")
    for plant in recorder.waiting_plants():
        try:
            await is_approved(plant.thread_id, plant.id, "Run {tool} with {args}?".format(**plant.value), "approved")
        except PlantAnswered as test:
            print(test)


if __name__ == "__main__":
    asyncio.run(main())
