import polars as pl
import pytest

from tests.support.dashboard import Tab
from tests.support.gate_traffic import traffic, write_log

RULE = "Ask a person when"


@pytest.fixture
def tab(tmp_path):
    write_log(tmp_path, pl.concat([traffic(), traffic(gate="<b>rename</b>", count=50)]))
    return Tab.on().open("advice")


def test_the_page_ranks_changes_and_a_limit_can_be_moved_or_a_rule_typed(tab):
    assert "Have issue_refund ask only when amount >= 1" in tab.text
    assert "<b>rename</b> Too few decisions" in tab.text
    assert "This rule passes" in tab.text

    slider = tab.widget("select_slider", "Move the limit")
    highest = float(slider.options[-1].replace(",", ""))
    tab.set("select_slider", "Move the limit", highest).run()
    assert tab.widget("text_input", RULE).value == f"amount >= {highest:g}"
    assert "Not advised. People pushed back on" in tab.text
    [chart] = tab.charts
    assert chart["data"][0]["y"] == sorted(chart["data"][0]["y"])
    missed = {trace.get("name"): trace["y"] for trace in chart["data"]}
    assert min(missed["Too little evidence"]) <= max(missed["Passes the test"]) < max(missed["Not advised"])

    assert "cannot hold a query" in tab.set("text_input", RULE, "amount IN (SELECT 1)").run().text


def test_a_change_that_was_made_is_followed_on_the_overview(tab):
    tab.set("text_input", "Your name", "Dana Weiss").press("We made this change")
    assert "Asked more than is needed" in tab.open().text
