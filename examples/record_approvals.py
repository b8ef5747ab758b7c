"""Take a middleware agent from evidence gaps to full readiness with the recorder.

    pip install langchain langgraph-checkpoint-sqlite
    python examples/record_approvals.py

The model and the reviewer are simulated, so it needs no key and asks nothing.
"""

import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.sqlite import SqliteSaver

from oversight_health import Recorder, assess, read

AMOUNTS = (40, 65, 900, 120, 75)
NOBODY_ANSWERS = 75


class ScriptedModel(GenericFakeChatModel):
    def bind_tools(self, *args: Any, **kwargs: Any) -> Self:
        return self


def issue_refund(amount: int) -> str:
    """Refund an amount to the customer."""
    return f"Refunded {amount}."


def handle_refund(amount: int, saver: SqliteSaver, recorder: Recorder) -> None:
    call = {"name": "issue_refund", "args": {"amount": amount}, "id": f"call-{amount}"}
    model = ScriptedModel(messages=iter([AIMessage("", tool_calls=[call]), AIMessage("Done.")]))
    gate = HumanInTheLoopMiddleware({"issue_refund": True})
    agent = create_agent(model, [issue_refund], middleware=[gate], checkpointer=saver)
    config: RunnableConfig = {"configurable": {"thread_id": f"refund-{amount}"}}
    (pause,) = agent.invoke({"messages": [{"role": "user", "content": "Please refund me."}]}, config)["__interrupt__"]

    shown = f"The agent wants to refund {amount} euros. Refunds over 500 need a receipt, and there is none."
    if amount == NOBODY_ANSWERS:
        refusal = {"decisions": [{"type": "reject", "message": "Nobody answered in time."}]}
        agent.invoke(recorder.resume(config, pause, refusal, on_timeout="denied"), config)
        return

    opened_at = datetime.now(UTC)
    time.sleep(0.6)
    answer = {"decisions": [{"type": "reject", "message": "No receipt."} if amount > 500 else {"type": "approve"}]}
    # Without the recorder, this would be Command(resume=answer).
    command = recorder.resume(config, pause, answer, approver="ana@example.com", shown=shown, opened_at=opened_at)
    agent.invoke(command, config)


def print_gaps(title: str, *sources: Path) -> None:
    (period,) = assess(read(*sources), period="all").to_dict()["periods"]
    gaps = [finding["message"] for finding in period["findings"] if finding["kind"] == "missing_evidence"]
    print(title, *(f"  - {gap}" for gap in gaps or ["No evidence is missing."]), sep="\n")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        checkpoints, log = Path(folder) / "checkpoints.sqlite", Path(folder) / "approvals.jsonl"
        with SqliteSaver.from_conn_string(str(checkpoints)) as saver:
            for amount in AMOUNTS:
                handle_refund(amount, saver, Recorder(log))
        print_gaps("From the checkpoints alone:", checkpoints)
        print_gaps("With the recorder's log:", checkpoints, log)


if __name__ == "__main__":
    main()
