"""A signal or a control is one class, and every finding is three sentences."""

import json
import re
import sys
from pathlib import Path
from types import ModuleType

import pytest

from oversight_health.analytics.controls.coverage import CONTROLS
from oversight_health.analytics.findings import declared_in
from oversight_health.analytics.gates.gate_rules import COUNTS, SIGNALS
from oversight_health.analytics.gates.gate_signal import SHARED_COUNTS, Signal
from oversight_health.workspace import Workspace
from tests.support.reports import AS_OF, approvals, members_of, pages_of, write_log

NEW_SIGNAL = """class MondayRush(Signal):
    kind = "monday_rush"
    title = "Decided on Mondays"
    raised_when = "`alert`: 5 decisions on Mondays"
    blind_spots = "Tuesdays"
    counts = {"on_monday": pl.col("decision") & (pl.col("day").dt.weekday() == 1)}

    def judge(self, gate):
        if gate.gate is None or gate.now["on_monday"] < 5:
            return None
        happened = f"{gate.now.of('on_monday', 'decisions', 'decision')} came on a Monday."
        return Raised("alert", gate.now, happened, "The limit is 4.", "Spread them out.", self.counts["on_monday"])


"""
NEW_CONTROL = """class Wordless(Control):
    kind = "wordless"
    title = "Approved on one word"
    needs = "Needs the length of each request."
    fails_when = "A request of one word was approved"
    blind_spots = "Two words"
    happened = "of one word {was} approved."
    compared_with = "A request should say more."
    next_step = "Show more."

    def coverage(self, scope):
        return SIGNED, recorded("shown_words")

    def failures(self, audit):
        return cite(audit.where(SIGNED & (pl.col("shown_words") == 1)), named=True)


"""
PAGES = """import sys
sys.path.append(sys.argv[1])
from tests.support.dashboard import Tab
tab = Tab.on("log.csv")
print(tab.text)
print(tab.open("controls").text)
"""
SIGNAL_SAYS = "6 of 36 decisions (17%) came on a Monday. The limit is 4."
CONTROL_SAYS = "1 request of one word was approved. A request should say more."


def test_a_new_signal_and_a_new_control_reach_every_output(edited_package, tmp_path):
    signal, control = "class ThinRequest(", "class RespondAsDenial("
    oversight = edited_package(
        {
            "analytics/gates/upkeep_signals.py": (signal, NEW_SIGNAL + signal),
            "analytics/controls/checks.py": (control, NEW_CONTROL + control),
        }
    )
    rows = approvals()
    rows[0]["shown"] = "Refund?"
    write_log(tmp_path / "log.csv", rows)

    def findings(assessment):
        [period] = json.loads(assessment)["periods"]
        assert 'an alert at refund ("Decided on Mondays")' in period["headline"]
        found = {it["kind"]: it for it in period["findings"]}
        assert (found["monday_rush"]["message"], found["wordless"]["message"]) == (SIGNAL_SAYS, CONTROL_SAYS)
        return found

    def assert_shown_in(text):
        text = " ".join(text.split())
        assert [
            it for it in ("Decided on Mondays", SIGNAL_SAYS, "Spread them out.", CONTROL_SAYS) if it not in text
        ] == []
        assert re.search(r"Approved on one word\W+Failed", text), "The control is missing from what was checked."

    found = findings(oversight("check", "log.csv", "--format", "json"))
    assert (found["wordless"]["approver"], found["monday_rush"]["record_count"]) == ("Ana Ruiz", 6)
    assert_shown_in(oversight("-c", PAGES, str(Path(__file__).parents[1]), program=[sys.executable]))

    oversight("report", "log.csv", "--as-of", AS_OF, "--pseudonymise", "--output", "pack.zip")
    pack = members_of((tmp_path / "pack.zip").read_bytes())
    assert findings(pack["assessment.json"])["wordless"]["approver"].startswith("person-")
    assert_shown_in(pdf := " ".join(pages_of(pack["report.pdf"])))
    assert "Ruiz" not in pdf


def test_one_declaration_cannot_replace_another():
    assert len(COUNTS) == len(SHARED_COUNTS) + sum(len(signal.counts) for signal in SIGNALS.values())
    module = ModuleType("copied")
    module.original = type(SIGNALS["unanswered"])
    module.copy = type("Copy", (module.original,), {})
    with pytest.raises(TypeError, match="same kind"):
        declared_in(module, Signal)


def sentences(text):
    assert text.endswith(".")
    return re.split(r"(?<=[.?!]) ", text)


def test_each_of_the_samples_findings_is_three_plain_sentences(slow):
    workspace = Workspace.open(sample=True)
    months = workspace.assess(workspace.read(), "2026-Q2", as_of="2026-07-01").verdicts.values()
    findings = [finding for month in months for finding in month.findings]
    assert len({finding.kind for finding in findings}) >= 15
    for finding in findings:
        message, next_step = sentences(finding.message), sentences(finding.next_step)
        assert (len(message), len(next_step)) == (2, 1), finding
        assert max(len(sentence.split()) for sentence in message) <= 30, finding
        everything = " ".join([*message, *next_step, *finding.reasons, *finding.innocent_explanations])
        assert not re.search("opening time|mis-scoped|Wilson|upper bound|baseline", everything), finding


@pytest.mark.parametrize("kind", CONTROLS)
def test_each_control_says_three_sentences(kind):
    control = CONTROLS[kind]
    assert [len(sentences(text)) for text in (control.happened, control.compared_with, control.next_step)] == [1, 1, 1]
