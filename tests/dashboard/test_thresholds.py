import pytest

from oversight_health.settings import load_settings
from tests.support.dashboard import Tab, log_rows

SETTINGS = """\
# Agreed with the audit committee.
[[sources]]
location = "log.csv"

[thresholds]
approval_rate = 0.95  # from the policy

[gates.deploy]
signatures = 1  # for now
"""


@pytest.fixture
def tab(tmp_path):
    log_rows(gates=["refund.v2", "deploy"]).write_csv(tmp_path / "log.csv")
    (tmp_path / "oversight.toml").write_text(SETTINGS)
    return Tab.on().open("thresholds")


def test_a_tried_threshold_shows_its_effect_and_counts_nowhere_else(tab):
    tab.set("text_input", "Approval rate (%)", "60").run()
    assert "March 2026 Nearly everything is approved deploy Not raised Watch" in tab.text
    assert "No signs of rubber-stamping" in tab.open().text
    assert "Your changed thresholds are not in use" in tab.text
    assert tab.press("Refresh").open("thresholds").widget("text_input", "Approval rate (%)").value == "60"
    assert tab.press("Undo changes").widget("text_input", "Approval rate (%)").value == "95"


def test_saving_changes_only_what_was_edited_and_keeps_the_comments(tab, tmp_path):
    tab.set("text_input", "Approval rate (%)", "97.5").run()
    tab.set("selectbox", "Thresholds for", "refund.v2").run().set("text_input", "Approval rate (%)", "60").run()
    tab.press("Save thresholds")
    file = tmp_path / "oversight.toml"
    assert file.read_text() == SETTINGS.replace("0.95", "0.975") + '\n[gates."refund.v2"]\napproval_rate = 0.6\n'
    assert "Nearly everything is approved" in tab.open().text
    assert "not in use" not in tab.text

    tab.open("thresholds", gate="refund.v2").set("text_input", "Approval rate (%)", "").run()
    tab.press("Save thresholds")
    assert load_settings(file).thresholds_for("refund.v2").approval_rate == 0.975


def test_the_samples_thresholds_can_be_tried_and_not_saved(sample):
    tab = Tab(sample).open("thresholds").set("text_input", "Too fast to read (%)", "1").run()
    assert "With your changes" in tab.text
    assert not tab.has("button", "Save thresholds")
