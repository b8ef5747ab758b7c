import json

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oversight_health.analytics.ask_when import Arguments, asks, checked, let_through
from oversight_health.analytics.rule_grammar import limits_in
from oversight_health.connectors.errors import SettingsError
from oversight_health.settings import load_settings
from tests.support.ask_rules import RULES, WELL_TYPED


def asked(rule, *parameters):
    return asks(rule, Arguments(pl.Series(parameters, dtype=pl.String))).to_list()


@settings(derandomize=True, max_examples=150, deadline=None)
@given(RULES, st.lists(WELL_TYPED, min_size=1, max_size=8))
def test_a_rule_means_what_it_means_in_sql(rule, requests):
    in_sql = pl.DataFrame(requests).with_columns(asks=pl.sql_expr(rule))["asks"].to_list()
    assert asked(rule, *map(json.dumps, requests)) == in_sql


@pytest.mark.parametrize(
    "parameters",
    [None, "", "refund 5", "[5]", "{}", '{"amount": null}', '{"amount": "5"}', '{"amount": true}', '{"amount": NaN}'],
)
@pytest.mark.parametrize("rule", ["amount >= 100", "NOT amount < 100", "amount >= 100 AND FALSE"])
def test_any_doubt_means_ask(rule, parameters):
    assert asked(rule, '{"amount": 5}', parameters) == [False, True]


def test_only_is_null_lets_a_missing_argument_through():
    assert asked("coupon IS NOT NULL", "{}", '{"coupon": null}', '{"coupon": 0}', None) == [False, False, True, True]


def test_a_sum_that_overflows_means_ask():
    assert asked("a * a - a * a < 0", '{"a": 2}', '{"a": 1e300}') == [False, True]


def test_a_quoted_name_is_only_a_name():
    assert asked('"^a.*$" > 1 OR "*" > 1', '{"^a.*$": 0, "*": 0, "ab": 5}', '{"ab": 0}') == [False, True]


def test_each_gate_follows_its_own_rule():
    gates = pl.Series(["refund", "email", "refund", None, "wire"])
    parameters = pl.Series(['{"amount": 5}'] * 2 + ['{"amount": 500}'] + ['{"amount": 5}'] * 2)
    rules = {"refund": "amount >= 100", "email": "amount >= 1", "absent": "FALSE"}
    assert let_through(rules, gates, parameters).to_list() == [True, False, False, False, False]


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (" ", "is empty"),
        ("amount >=", "ends where an argument"),
        ("amount => 5", 'has ">" where'),
        ("amount > 1,000", 'has "," where AND, OR or the end'),
        ("amount > 5k", 'has "5k"'),
        ("amount > 1e999", 'has "1e999"'),
        ("amount > 5; DROP TABLE t", 'has ";"'),
        ("amount > 5 -- 3", 'has "--"'),
        ("audience = 'public", "never closed"),
        ("audience = \u2018public\u2019", "curly"),
        ("amount + 1", "a number where a yes or no"),
        ("amount IN (1, 'a')", "text where a number"),
        ("amount IN (SELECT a FROM read_csv('a.csv'))", "cannot hold a query"),
        ("read_csv('a.csv') = 1", r"cannot use read_csv\(\)"),
        ("amount > avg(amount)", r"cannot use avg\(\)"),
        ("(" * 900 + "a" + ")" * 900, "nested more than 20"),
        ("NOT " * 400 + "a", "nested more than 20"),
        ("a" + "+1" * 900 + ">1", "nested more than 20"),
        ("a > 1 OR " * 300 + "b", "longer than 2,000"),
    ],
)
def test_a_bad_rule_says_what_is_wrong(rule, message):
    with pytest.raises(ValueError, match=message):
        checked(rule)


def test_a_bad_rule_is_refused_when_the_settings_load(tmp_path):
    file = tmp_path / "oversight.toml"
    file.write_text('[gates.refund]\nask_when = "amount >="\n')
    with pytest.raises(SettingsError, match=r"gates\.refund\.ask_when: The rule ends where"):
        load_settings(file)


def test_a_limit_moves_and_the_rest_of_the_rule_stays():
    rule = "amount>=150 OR (total_amount >= 150 AND rows < -2.5) OR note > 'a'"
    assert [limit.moved_to(7) for limit in limits_in(rule)] == [
        "amount>=7 OR (total_amount >= 150 AND rows < -2.5) OR note > 'a'",
        "amount>=150 OR (total_amount >= 7 AND rows < -2.5) OR note > 'a'",
        "amount>=150 OR (total_amount >= 150 AND rows < 7) OR note > 'a'",
    ]
