import polars as pl
import pytest

from oversight_health.analytics.findings import Identity
from oversight_health.analytics.fixes.fix_outcomes import fix_outcome
from oversight_health.analytics.periods import Period
from tests.support.gate_traffic import LARGE, assessed, traffic
from tests.support.records import at

BEFORE = pl.col("decided_at") < at("2025-05-01")
APPLIED = LARGE | (pl.col("coin") < 0.05)
QUIETER = pl.col("coin") < 0.3


@pytest.mark.parametrize(("since", "result"), [(APPLIED, "held"), (QUIETER, "failed"), (pl.lit(True), "failed")])
def test_a_rule_holds_when_the_agent_stops_asking_and_not_when_traffic_falls(since, result):
    assessment = assessed(traffic().filter(BEFORE | since), gates={"issue_refund": {"ask_when": "amount >= 150"}})
    outcome = fix_outcome(Identity("ask_when", "issue_refund"), Period.parse("2025-04"), at("2025-05-01"), assessment)
    assert (outcome.result, outcome.figure) == (result, "Decisions that the rule would spare")
