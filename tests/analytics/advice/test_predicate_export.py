import json
import runpy

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from oversight_health.analytics.advice.applying import predicate_source
from oversight_health.analytics.ask_when import Arguments, asks
from tests.support.ask_rules import ANY_ARGUMENTS, RULES
from tests.support.gate_traffic import adviser_on, traffic
from tests.support.graphs import agent, config, decisions


def loaded(rule, gate="issue_refund"):
    module = {}
    exec(predicate_source(gate, rule), module)
    return module


@settings(derandomize=True, max_examples=200, deadline=None)
@given(RULES, st.lists(ANY_ARGUMENTS, min_size=1, max_size=8))
def test_the_predicate_agrees_with_the_backtest_on_any_arguments(rule, requests):
    # JSON cannot hold NaN, and every writer that the records come through puts null for it.
    texts = [json.dumps(request).replace("NaN", "0" if "IS" in rule else "null") for request in requests]
    requests = [json.loads(text) for text in texts] if "IS" in rule else requests
    assert [*map(loaded(rule)["rule_asks"], requests)] == asks(rule, Arguments(pl.Series(texts))).to_list()


def test_text_in_a_rule_or_a_gate_stays_text():
    odd = '"""\n$rule \\ \u202e'
    module = loaded(f"note != '{odd}'", odd)
    assert (module["TOOL"], module["rule_asks"]({"note": odd}), module["rule_asks"]({"note": ""})) == (odd, False, True)


def test_the_random_share_is_a_twentieth():
    drawn = loaded("FALSE")["drawn_at_random"]
    assert sum(drawn({"id": f"call_{number}", "args": {}}) for number in range(10_000)) == pytest.approx(500, abs=70)


@pytest.mark.parametrize("mode", ["batched", "per_call"])
@pytest.mark.parametrize("share", [0, 0.5])
def test_a_real_agent_pauses_where_the_backtest_said_and_its_refusals_hold(tmp_path, mode, share):
    gate = adviser_on(traffic(amount=pl.col("amount").cast(int))).at("issue_refund")
    proposal = gate.advise().proposal
    (tmp_path / "ask.py").write_text(predicate_source("issue_refund", proposal.ask_when))
    when = runpy.run_path(tmp_path / "ask.py")["when"]
    when.__globals__["RANDOM_SHARE"] = share
    requests = gate.past.arguments.objects[-60:]
    must_pause = {it["order"] for it, spared in zip(requests, proposal.spared[-60:], strict=True) if not spared}
    gates = {"issue_refund": {"allowed_decisions": ["approve", "reject"], "when": when}}
    graph = agent(InMemorySaver(), [("issue_refund", it) for it in requests], gates, interrupt_mode=mode)

    pauses = graph.invoke({"messages": ["Refund these."]}, config())["__interrupt__"]
    if mode == "batched":
        asked = pauses[0].value["action_requests"]
        answer = decisions(*["reject"] * len(asked))
    else:
        asked, answer = [it.value for it in pauses], {it.id: {"type": "reject"} for it in pauses}
    messages = graph.invoke(Command(resume=answer), config())["messages"]

    paused = {it["args"]["order"] for it in asked}
    ran = {it.content.split()[-1].rstrip(".") for it in messages if it.content.startswith("Refunded")}
    assert paused > must_pause if share else paused == must_pause
    assert ran == {it["order"] for it in requests} - paused != set()
