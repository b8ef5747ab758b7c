import polars as pl
import pytest

from tests.support.gate_traffic import LARGE, assessed, traffic

col = pl.col
JUNE, APRIL_ON = col("age") > 151, col("age") > 90


def kinds(rows, rule="amount >= 150", **gate):
    verdict = assessed(rows, gates={"issue_refund": {"ask_when": rule, **gate}}).periods[0]
    return {it.kind: it for it in verdict.findings if it.gate == "issue_refund" and it.kind != "missing_evidence"}


def under_rule(rows, asks=LARGE, since=APRIL_ON, share=0.05):
    return rows.filter(~since | asks | (col("coin") < share))


def test_a_rule_that_holds_raises_nothing():
    assert kinds(under_rule(traffic())) == {}


def test_the_random_share_shows_a_rule_gone_bad():
    rows = under_rule(traffic(LARGE | JUNE, count=12000, risk=0.2))
    finding = kinds(rows)["rule_gone_bad"]
    refused = rows.filter(col("decided_at").dt.month() == 6, ~LARGE, outcome="rejected")
    assert (finding.severity, set(finding.record_ids)) == ("alert", set(refused["record_id"]))
    assert "rule_gone_bad" not in kinds(rows, miss_rate=0.3)


def test_one_refusal_in_the_share_is_not_enough():
    rows = under_rule(traffic()).with_columns(outcome=pl.when(LARGE).then("outcome").otherwise(pl.lit("approved")))
    last = rows.filter(~LARGE)["record_id"][-1]
    rows = rows.with_columns(outcome=pl.when(record_id=last).then(pl.lit("rejected")).otherwise("outcome"))
    assert kinds(rows) == {}


def test_a_rule_with_no_random_share_is_said_to_be_unmeasured():
    assert list(kinds(under_rule(traffic(), since=pl.lit(True), share=0))) == ["rule_unwatched"]


@pytest.mark.parametrize("recorded", [False, True])
def test_a_gate_that_its_rule_has_quietened_has_not_gone_quiet(recorded):
    rare = col("amount") >= 1000
    rows = traffic(rare, count=9000, risk=0.4)
    kept = under_rule(rows, rare, JUNE, 0.03)
    if recorded:
        kept = rows.with_columns(automatic=~col("record_id").is_in(kept["record_id"].implode()))
    assert "gate_silent" in kinds(kept, None)
    assert "gate_silent" not in kinds(kept, "amount >= 1000")


def test_a_gate_with_a_rule_can_still_go_quiet():
    assert "gate_silent" in kinds(traffic().filter(~JUNE | (~LARGE & (col("coin") < 0.05))))


def test_mostly_refusals_are_not_taken_for_misread_answers():
    rows = under_rule(traffic(risk=1.0), share=0.03)
    assert "rarely_approved" in kinds(rows, None)
    assert "rarely_approved" not in kinds(rows)


def test_the_riskier_mix_does_not_hide_lost_push_back():
    rare = col("amount") >= 400
    rows = under_rule(traffic(rare, count=9000, risk=pl.when(JUNE).then(0.1).otherwise(0.6)), rare)
    assert "pushback_lost" not in kinds(rows, None)
    assert "pushback_lost" in kinds(rows, "amount >= 400")
