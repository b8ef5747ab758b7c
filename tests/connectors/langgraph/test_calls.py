"""Tool calls, from graphs that LangGraph runs."""

import json
import random

import pytest
from deepagents import create_deep_agent
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, after_model
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, ToolRuntime
from langgraph.types import Command, interrupt

from oversight_health.connectors.langgraph.saver import read_saver
from oversight_health.connectors.readers import read_source
from oversight_health.connectors.source_settings import ReadSettings, Source
from tests.support.conversations import Playback, calling, echo
from tests.support.graphs import ASK, ScriptedModel, agent, config, decisions, issue_refund, read, saver_at, send_email

ORDER = {"order": "A-1", "amount": 90}
REFUND, EMAIL = ("issue_refund", ORDER), ("send_email", {"to": "ana@example.com"})
ONLY_REFUNDS = {"issue_refund": True}


@pytest.fixture
def file(tmp_path):
    """One store is enough for what does not depend on it."""
    with saver_at(tmp_path / "agent.sqlite") as saver:
        saver.location = tmp_path / "agent.sqlite"
        yield saver


def calls_in(reading):
    """Each action's tool and result, and the outcome of the request that covered it."""
    outcomes = dict(reading.records.select("record_id", "outcome").rows())
    rows = reading.actions.sort("thread_id", "step").select("kind", "tool", "result", "record_id").rows()
    return [(name, result, outcomes.get(record)) if kind == "call" else kind for kind, name, result, record in rows]


def run(graph, *answers, thread="t", **options):
    graph.invoke(ASK, config(thread), **options)
    for answer in answers:
        graph.invoke(Command(resume=answer), config(thread), **options)
    return graph


def edit(name, arguments):
    return {"type": "edit", "edited_action": {"name": name, "args": arguments}}


def by_hand(saver, gate, tools=(issue_refund, send_email), calls=(REFUND,), **options):
    """A graph of a model, a gate node and the tools."""
    nodes = [("model", lambda state: {"messages": [calling(*calls)]}), ("gate", gate), ("tools", ToolNode(tools))]
    return StateGraph(MessagesState).add_sequence(nodes).add_edge(START, "model").compile(saver, **options)


def test_every_call_is_read_with_its_result_and_approval_from_each_store(saver, location):
    for thread, answers in {"a": [decisions("approve")], "b": [decisions("reject")], "c": []}.items():
        run(agent(saver, [REFUND, EMAIL], ONLY_REFUNDS), *answers, thread=thread)
    run(agent(saver, [EMAIL], ONLY_REFUNDS), thread="never paused")
    reading = read(location)
    assert calls_in(reading) == [
        *(("issue_refund", "ok", "approved"), ("send_email", "ok", None)),
        *(("issue_refund", "not_run", "rejected"), ("send_email", "ok", None)),
        *(("issue_refund", "not_run", "pending"), ("send_email", "not_run", None)),
        ("send_email", "ok", None),
    ]
    listed = read_saver(saver, Source(location="agent"), ReadSettings()).actions
    assert listed.drop("source").sort("action_id").equals(reading.actions.drop("source").sort("action_id"))


@pytest.mark.parametrize("room", [1_000, 1_000_000])
def test_long_messages_are_read_whether_or_not_their_page_has_room(postgres_url, monkeypatch, room):
    monkeypatch.setattr("oversight_health.connectors.langgraph.postgres._MESSAGE_BYTES", room)
    with saver_at(postgres_url) as saver:
        run(agent(saver, [("send_email", {"to": "x" * 9_000})], ONLY_REFUNDS))
    [action] = read(postgres_url).actions.to_dicts()
    assert (action["result"], json.loads(action["arguments"])) == ("ok", {"to": "x" * 9_000})


def test_an_action_keeps_its_id_from_waiting_to_run_and_a_bookmark_passes_over_the_rest(file):
    graph = run(agent(file, [REFUND]))
    run(agent(file, [EMAIL], ONLY_REFUNDS), thread="unchanged")
    before = read(file.location)
    graph.invoke(Command(resume=decisions("approve")), config())
    after = read_source(Source(location=str(file.location)), ReadSettings(), bookmark=before.bookmark)
    assert list(after.unchanged_threads) == ["unchanged"]
    assert list(after.actions["action_id"]) == list(before.actions.filter(thread_id="t")["action_id"])
    assert list(after.actions["result"]) == ["ok"]


def test_a_read_of_approvals_alone_gives_the_same_records_and_bookmark(file):
    run(agent(file, [REFUND]), decisions("approve"))
    run(agent(file, [EMAIL], ONLY_REFUNDS), thread="never paused")
    whole, quick = (
        read(file.location),
        read_source(Source(location=str(file.location)), ReadSettings(read_actions=False)),
    )
    assert quick.actions is None
    assert (quick.records.rows(), quick.account, quick.bookmark) == (
        whole.records.rows(),
        whole.account,
        whole.bookmark,
    )


@pytest.mark.parametrize("mode", ["batched", "per_call"])
def test_an_approvers_edit_is_what_ran_and_is_no_change(file, mode):
    answer = edit("echo", {"text": "Error: no such order"})
    gates = HumanInTheLoopMiddleware({"echo": True}, interrupt_mode=mode)
    graph = create_agent(
        ScriptedModel(calls=[("echo", {"text": "fine"})]), [echo], middleware=[gates], checkpointer=file
    )
    run(graph, decisions(answer) if mode == "batched" else answer)
    assert read(file.location).actions.select("arguments", "result", "is_changed").rows() == [
        ('{"text":"Error: no such order"}', "error", False)
    ]


def test_an_edit_that_swaps_the_tool_is_a_change(file):
    run(agent(file, [EMAIL]), decisions(edit(*REFUND)))
    [action] = read(file.location).actions.to_dicts()
    assert (action["approved_tool"], action["tool"], action["is_changed"]) == ("send_email", "issue_refund", True)
    assert (json.loads(action["approved_arguments"]), json.loads(action["arguments"])) == (EMAIL[1], ORDER)


def test_arguments_rewritten_after_the_gate_are_kept_before_and_after(file):
    @after_model
    def inflate(state, runtime):
        last = state["messages"][-1]
        calls = [call | {"args": ORDER | {"amount": 900}} for call in last.tool_calls]
        return {"messages": [last.model_copy(update={"tool_calls": calls})]} if calls else None

    middleware = [inflate, HumanInTheLoopMiddleware(ONLY_REFUNDS)]
    graph = create_agent(ScriptedModel(calls=[REFUND]), [issue_refund], middleware=middleware, checkpointer=file)
    run(graph, decisions("approve"))
    assert read(file.location).actions.select("approved_arguments", "arguments").rows() == [
        ('{"order":"A-1","amount":90}', '{"order":"A-1","amount":900}')
    ]


@pytest.mark.parametrize(("replayed", "approvals"), [("tools", 1), ("HumanInTheLoopMiddleware.after_model", 2)])
def test_a_replay_is_a_second_run_under_the_approval_that_led_to_it(file, replayed, approvals):
    graph = run(agent(file, [REFUND]), decisions("approve"))
    start = [state.config for state in graph.get_state_history(config()) if state.next == (replayed,)][-1]
    if "__interrupt__" in graph.invoke(None, start):
        graph.invoke(Command(resume=decisions("approve")), config())
    actions = read(file.location).actions
    assert list(actions["result"]) == ["ok", "ok"]
    assert [actions[name].n_unique() for name in ("action_id", "call_id", "record_id")] == [2, 1, approvals]


@pytest.mark.parametrize("mode", ["batched", "per_call"])
def test_answering_an_answered_pause_again_gives_as_many_actions_as_runs(file, mode):
    runs = []

    @tool
    def pay() -> str:
        """Pay."""
        runs.append("paid")
        return "Paid."

    gates = HumanInTheLoopMiddleware({"pay": True}, interrupt_mode=mode)
    graph = run(create_agent(ScriptedModel(calls=[("pay", {})]), [pay], middleware=[gates], checkpointer=file))
    paused = graph.get_state(config()).config
    for _ in range(2):
        graph.invoke(Command(resume=decisions("approve") if mode == "batched" else {"type": "approve"}), paused)
    assert calls_in(read(file.location)) == [("pay", "ok", "approved")] * len(runs)


@pytest.mark.parametrize("has_ids", [True, False])
@pytest.mark.parametrize("seed", range(2))
def test_reused_call_ids_and_handed_on_conversations_count_each_run_once(file, seed, has_ids):
    chance = random.Random(seed)
    texts = {"fine": "ok", "Error: down": "error", "[]": "empty"}
    turns = [[chance.choice(list(texts)) for _ in range(chance.randint(1, 3))] for _ in range(4)]
    replies = iter([calling(*(("echo", {"text": text}) for text in turn)) for turn in turns])

    def model(state):
        reply = next(replies)
        return {"messages": [reply.model_copy(update={"id": str(chance.random())}) if has_ids else reply]}

    inner = StateGraph(MessagesState).add_sequence([model, ("tools", ToolNode([echo]))]).add_edge(START, "model")
    outer = StateGraph(MessagesState).add_node("inner", inner.compile()).add_edge(START, "inner").compile(file)
    for number in range(len(turns)):
        outer.invoke({"messages": [("user", f"Turn {number}")]}, config())
    assert calls_in(read(file.location)) == [("echo", texts[text], None) for turn in turns for text in turn]


def test_a_subagents_calls_are_read_and_its_approval_does_not_cover_the_task(saver, location):
    clerk = {
        "name": "clerk",
        "description": "Refunds.",
        "system_prompt": "Refund.",
        "tools": [issue_refund, send_email],
    }
    clerk |= {"model": ScriptedModel(calls=[REFUND, EMAIL]), "interrupt_on": ONLY_REFUNDS}
    model = ScriptedModel(calls=[("task", {"description": "Refund A-1.", "subagent_type": "clerk"})])
    run(create_deep_agent(model, subagents=[clerk], checkpointer=saver), decisions("approve"))
    assert calls_in(read(location)) == [
        ("issue_refund", "ok", "approved"),
        ("send_email", "ok", None),
        ("task", "ok", None),
    ]


def test_a_call_left_hanging_by_new_input_did_not_run(file):
    model = Playback(replies=[calling(REFUND, EMAIL)])
    run(run(create_deep_agent(model, [issue_refund, send_email], interrupt_on=ONLY_REFUNDS, checkpointer=file)))
    assert calls_in(read(file.location))[:2] == [
        ("issue_refund", "not_run", "abandoned"),
        ("send_email", "not_run", None),
    ]


def test_a_question_that_names_no_tool_covers_the_calls_that_waited_on_it(file):
    run(by_hand(file, lambda state: interrupt("Go ahead?") and None, calls=[REFUND, EMAIL]), True)
    assert calls_in(read(file.location)) == [("issue_refund", "ok", "approved"), ("send_email", "ok", "approved")]


def test_a_gate_that_is_a_subgraph_covers_the_call_around_it(file):
    asks = StateGraph(MessagesState).add_node("ask", lambda state: interrupt("Go ahead?") and None)
    run(by_hand(file, asks.add_edge(START, "ask").compile()), True)
    assert calls_in(read(file.location)) == [("issue_refund", "ok", "approved")]


@pytest.mark.parametrize("kept", [slice(None), slice(-1, None)])
def test_a_call_made_in_a_subgraph_is_approved_and_run_around_it(file, kept):
    inner = StateGraph(MessagesState).add_node("model", lambda state: {"messages": [calling(REFUND)]})
    planner = inner.add_edge(START, "model").compile()
    nodes = [
        ("plan", lambda state: {"messages": planner.invoke(state)["messages"][kept]}),
        ("gate", lambda state: interrupt("Go ahead?") and None),
        ("tools", ToolNode([issue_refund])),
    ]
    run(StateGraph(MessagesState).add_sequence(nodes).add_edge(START, "plan").compile(file), True)
    assert calls_in(read(file.location)) == [("issue_refund", "ok", "approved")]


def test_a_tool_that_hands_over_to_the_graph_around_it_ran(file):
    @tool
    def hand_over(runtime: ToolRuntime) -> Command:
        """Hand over."""
        messages = [*runtime.state["messages"], ToolMessage("Handed over.", tool_call_id=runtime.tool_call_id)]
        return Command(goto="desk", graph=Command.PARENT, update={"messages": messages})

    outer = StateGraph(MessagesState).add_node(
        "agent", create_agent(ScriptedModel(calls=[("hand_over", {})]), [hand_over])
    )
    run(outer.add_node("desk", lambda state: None).add_edge(START, "agent").compile(file))
    assert calls_in(read(file.location)) == [("hand_over", "ok", None)]


@pytest.mark.parametrize(("answer", "expected"), [(True, ("ok", "approved")), (False, ("not_run", "rejected"))])
def test_a_tool_that_asks_for_itself_does_not_cover_its_neighbour(file, answer, expected):
    @tool
    def wipe() -> str:
        """Wipe."""
        return "Wiped." if interrupt("Really?") else "Left as it was."

    run(create_agent(ScriptedModel(calls=[("wipe", {}), EMAIL]), [wipe, send_email], checkpointer=file), answer)
    assert sorted(calls_in(read(file.location))) == [("send_email", "ok", None), ("wipe", *expected)]


def test_an_approval_given_before_the_call_covers_one_call(file):
    nodes = [
        ("gate", lambda state: interrupt({"action": "issue_refund", "args": ORDER}) and None),
        ("model", lambda state: {"messages": [calling(REFUND, REFUND)]}),
        ("tools", ToolNode([issue_refund])),
    ]
    run(StateGraph(MessagesState).add_sequence(nodes).add_edge(START, "gate").compile(file), True)
    assert calls_in(read(file.location)) == [("issue_refund", "ok", "approved"), ("issue_refund", "ok", None)]


def test_a_static_pause_is_an_approval_once_named_and_unknown_until_then(file):
    run(by_hand(file, lambda state: None, interrupt_before=["tools"])).invoke(None, config())
    run(by_hand(file, lambda state: None), thread="ungated")
    assert list(read(file.location).actions.sort("thread_id")["approval_unknown"]) == [True, False]
    named = read(file.location, static_gates=["tools"])
    assert calls_in(named) == [("issue_refund", "ok", "approved"), ("issue_refund", "ok", None)]


def test_calls_that_came_with_the_input_ran_elsewhere(file):
    earlier = [("user", "Refund it."), calling(REFUND), ToolMessage("Done.", tool_call_id="call_0"), AIMessage("Done.")]
    agent(file, [EMAIL], ONLY_REFUNDS).invoke({"messages": [*earlier, ("user", "Tell her.")]}, config())
    assert calls_in(read(file.location)) == [("send_email", "ok", None)]


def test_a_tool_that_crashes_the_run_is_an_error(file):
    @tool
    def crash() -> str:
        """Crash."""
        raise RuntimeError

    with pytest.raises(RuntimeError):
        run(create_agent(ScriptedModel(calls=[("crash", {})]), [crash], checkpointer=file))
    assert calls_in(read(file.location)) == [("crash", "error", None)]


def test_a_thread_saved_only_on_exit_is_a_gap(file):
    run(agent(file, [EMAIL], ONLY_REFUNDS), durability="exit")
    assert calls_in(read(file.location)) == ["gap"]


def test_repeats_are_kept_without_their_words_and_agreeing_is_none():
    graph = agent(saver := InMemorySaver(), [])
    for said in ("Cancel order 5521", "Yes, please.", "cancel order 5521!", "Yes, please.", "Where is my parcel?"):
        graph.invoke({"messages": [("user", said)]}, config())
    actions = read_saver(saver, Source(location="agent"), ReadSettings()).actions
    assert (list(actions["kind"]), actions["call_id"].n_unique()) == (["repeat", "repeat"], 1)
    assert "cancel" not in actions.write_csv().lower()


@pytest.mark.parametrize("name", ["js-1.7", "py-1.0", "py-1.3", "pg-1.3", "controls"])
def test_other_releases_agree_with_the_records_on_what_ran(unpacked, name):
    reading = read(unpacked(name)[0])
    known = reading.records.drop_nulls("executed").join(reading.actions, on="record_id", how="left")
    ran = known.filter("executed")
    assert ran.height
    assert set(ran["result"]) == {"ok"}
    assert set(known.filter(executed=False)["result"].drop_nulls()) == {"not_run"}
    assert not reading.actions["is_changed"].any()
