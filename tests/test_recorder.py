import json
import subprocess
import sys
import tomllib
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal
from enum import Enum
from pathlib import Path

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, Interrupt, interrupt
from pydantic import BaseModel

from oversight_health import Recorder
from tests.support.desks import LocalDesk

ROOT = Path(__file__).parents[1]
CONFIG = {"configurable": {"thread_id": 7, "api_key": "s3cret"}}
PAUSE = Interrupt({"action": "refund"}, "a" * 32)


@pytest.fixture
def log(tmp_path):
    return tmp_path / "logs" / "approvals.jsonl"


def lines_of(log):
    return [json.loads(line) for line in log.read_text(encoding="utf-8").splitlines() if line]


def test_a_line_is_a_whole_record_in_format_1(log):
    berlin = timezone(timedelta(hours=1))
    Recorder(log).resume(
        CONFIG,
        PAUSE,
        False,
        approver="Zoë",
        shown="Refund?\nSure?",
        opened_at=datetime(2026, 3, 2, 10, tzinfo=berlin),
        decided_at=datetime(2026, 3, 2, 9, 1, tzinfo=UTC),
        comment="No receipt.",
    )
    assert lines_of(log) == [
        {
            "oversight_recorder": 1,
            "event": "answered",
            "at": "2026-03-02T09:01:00+00:00",
            "thread_id": "7",
            "interrupt_id": "a" * 32,
            "payload": {"action": "refund"},
            "answer": False,
            "approver": "Zoë",
            "shown": "Refund?\nSure?",
            "opened_at": "2026-03-02T09:00:00+00:00",
            "comment": "No receipt.",
        }
    ]


@pytest.mark.parametrize("answer", [True, False, 0, "", [], {}, None, {"decisions": [{"type": "approve"}]}])
def test_the_node_receives_the_answer_unchanged(log, answer):
    desk = LocalDesk("thread", InMemorySaver(), Recorder(log))
    (pause,) = desk.start("plain")
    desk.answer(pause, answer, "ana", shown="Refund?", comment="Fine.")
    assert desk.result == {"amount": 90, "received": [answer, "paid"]}


def test_any_payload_can_be_recorded(log):
    class Colour(Enum):
        RED = "red"

    class Order(BaseModel):
        total: Decimal

    @dataclass
    class Ask:
        order: Order
        due: datetime

    ask = Ask(Order(total=Decimal("1.50")), datetime(2026, 3, 2, tzinfo=UTC))
    Recorder(log).requested(CONFIG, Interrupt({(1, 2): {Colour.RED}, "ask": ask, "odd": [float("nan"), "\ud83d"]}, "b"))
    assert lines_of(log)[0]["payload"] == {
        "[1, 2]": ["red"],
        "ask": {"order": {"total": "1.50"}, "due": "2026-03-02T00:00:00+00:00"},
        "odd": ["nan", "\ud83d"],
    }


def test_a_mistake_is_refused_before_anything_is_written(log):
    with pytest.raises(ValueError, match="no thread id"):
        Recorder(log).resume({}, PAUSE, True)
    with pytest.raises(ValueError, match="denied, escalated, default_applied"):
        Recorder(log).expired(CONFIG, PAUSE, "approved")
    with pytest.raises(ValueError, match="approved, edited, rejected, responded"):
        Recorder(log).answered("t", "call-1", "maybe")
    with pytest.raises(ValueError, match="ok, error, empty"):
        Recorder(log).ran("t", "call-1", "refund", {}, result="Refunded 90.")
    with pytest.raises(ValueError, match="id of the thread and of the request"):
        Recorder(log).asked("t", None, "refund", {})
    assert not log.exists()


def test_no_command_is_returned_when_the_line_cannot_be_written(tmp_path):
    with pytest.raises(OSError, match=tmp_path.name):
        Recorder(tmp_path).resume(CONFIG, PAUSE, True)


def test_a_line_cut_off_by_a_crash_does_not_spoil_the_next(tmp_path):
    log = tmp_path / "approvals.jsonl"
    log.write_bytes(b'{"oversight_recorder": 1, "eve')
    Recorder(log).resume(CONFIG, PAUSE, True)
    assert json.loads(log.read_bytes().splitlines()[1])["answer"] is True


@pytest.mark.skipif(sys.platform == "win32", reason="Windows does not append atomically")
def test_concurrent_processes_leave_whole_lines(log):
    script = """
import sys
from oversight_health import Recorder
print(flush=True)
sys.stdin.read()
for number in range(60):
    Recorder(sys.argv[1]).opened(sys.argv[2], number, shown=sys.argv[2] * 40_000)
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    writers = [subprocess.Popen([sys.executable, "-c", script, log, name], **pipes) for name in "abc"]
    for writer in writers:
        writer.stdout.readline()
        writer.stdout.close()
    for writer in writers:
        writer.stdin.close()
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    lines = lines_of(log)
    assert len({(line["thread_id"], line["interrupt_id"]) for line in lines}) == len(lines) == 180
    assert all(line["shown"] == line["thread_id"] * 40_000 for line in lines)


def test_it_loads_the_standard_library_only():
    script = "import sys; old = set(sys.modules); from oversight_health import Recorder; print(*set(sys.modules) - old)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    others = {name for name in loaded if name.partition(".")[0] not in sys.stdlib_module_names}
    assert {name for name in others if not name.startswith("oversight_health.recorder")} == {"oversight_health"}


def test_it_has_the_products_version():
    projects = [tomllib.loads((ROOT / folder / "pyproject.toml").read_text())["project"] for folder in ("", "recorder")]
    assert projects[0]["version"] == projects[1]["version"]


def test_a_run_holds_what_an_action_needs(log):
    at = datetime(2026, 3, 2, 9, tzinfo=UTC)
    Recorder(log).ran(7, "call-1", "refund", '{"amount": 90}', result="error", at=at)
    Recorder(log).ran(7, None, "look_up", {"order": Decimal(7)}, at=at)
    lines = lines_of(log)
    assert len({line.pop("run_id") for line in lines}) == 2
    shared = {"oversight_recorder": 1, "event": "ran", "at": at.isoformat(), "thread_id": "7"}
    assert lines == [
        shared | {"interrupt_id": "call-1", "tool": "refund", "arguments": {"amount": 90}, "result": "error"},
        shared | {"tool": "look_up", "arguments": {"order": "7"}, "result": "ok"},
    ]


def test_a_wrapped_tool_is_recorded_with_the_arguments_it_began_with_though_it_fails(log):
    arguments = {"amount": 90}
    with Recorder(log).running("t", 1, "refund", arguments):
        arguments.clear()
    with pytest.raises(KeyError), Recorder(log).running("t", 2, "refund", arguments):
        arguments["amount"]
    assert [(line["arguments"], line["result"]) for line in lines_of(log)] == [({"amount": 90}, "ok"), ({}, "error")]


def test_a_tool_that_pauses_is_recorded_once_and_not_as_failed(log):
    def refund(state):
        with Recorder(log).running("t", 1, "refund", state):
            return {"answer": interrupt("Refund?")}

    graph = StateGraph(dict).add_node(refund).add_edge(START, "refund").compile(InMemorySaver())
    for given in ({"amount": 90}, Command(resume="approve")):
        graph.invoke(given, CONFIG)
    assert [line["result"] for line in lines_of(log)] == ["ok"]


def test_the_example_goes_from_gaps_to_full_readiness(tmp_path, slow):
    example = ROOT / "examples" / "record_approvals.py"
    output = subprocess.check_output([sys.executable, "-W", "error", example], cwd=tmp_path, text=True)
    before, after = output.split("With the recorder's log:")
    assert before.count("\n  - ") >= 2
    assert after.strip() == "- No evidence is missing."
