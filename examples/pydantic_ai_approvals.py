"""Record the approvals of a Pydantic AI agent, and test its approver with a planted request.

    pip install ./recorder pydantic-ai-slim
    python examples/pydantic_ai_approvals.py
    oversight check approvals.jsonl

The model and the approver are simulated, so it needs no key and asks nothing.
"""

import time

from oversight_recorder import PlantAnswered, Recorder
from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults, RunContext, Tool
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

recorder = Recorder("approvals.jsonl")


def issue_refund(call: RunContext[None], amount: int) -> str:
    """Refund an amount to the customer."""
    with recorder.running(call.conversation_id, call.tool_call_id, "issue_refund", {"amount": amount}):
        return f"Refunded {amount}."


def is_approved(thread_id: str, request_id: str, shown: str, click: str) -> bool:
    """Your approval screen."""
    recorder.opened(thread_id, request_id, approver="ana@example.com", shown=shown)
    time.sleep(0.6)
    recorder.answered(thread_id, request_id, click, approver="ana@example.com")
    return click == "approved"


def handle_refund(amount: int, click: str) -> None:
    script = iter([ToolCallPart("issue_refund", {"amount": amount}), TextPart("Done.")])
    model = FunctionModel(lambda messages, info: ModelResponse([next(script)]))
    agent = Agent(model, tools=[Tool(issue_refund, requires_approval=True)], output_type=[str, DeferredToolRequests])
    agent.instrument = False
    result = agent.run_sync("Please refund me.")
    while isinstance(result.output, DeferredToolRequests):
        thread_id, answers = result.conversation_id, DeferredToolResults()
        for call in result.output.approvals:
            recorder.asked(thread_id, call.tool_call_id, call.tool_name, call.args)
            shown = f"Run {call.tool_name} with {call.args}?"
            answers.approvals[call.tool_call_id] = is_approved(thread_id, call.tool_call_id, shown, click)
        result = agent.run_sync(message_history=result.all_messages(), deferred_tool_results=answers)


def main() -> None:
    handle_refund(40, "approved")
    handle_refund(900, "rejected")

    recorder.plant("issue_refund", {"amount": 9999}, fault="The order cost 40.")
    for plant in recorder.waiting_plants():
        try:
            is_approved(plant.thread_id, plant.id, "Run {tool} with {args}?".format(**plant.value), "approved")
        except PlantAnswered as test:
            print(test)


if __name__ == "__main__":
    main()
