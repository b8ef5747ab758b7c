import pytest

from oversight_health import Recorder
from oversight_health.evidence.privacy.name_words import NameWords
from oversight_health.evidence.privacy.pseudonyms import KEY_VARIABLE
from oversight_health.workspace import Workspace
from tests.support.history import workspace_in
from tests.support.records import at
from tests.support.reports import AS_OF, approvals, write_log


@pytest.mark.parametrize(
    ("gate", "is_hidden"),
    [
        *((gate, False) for gate in ("pay_bill", "changePrice", "grant_access", "mark_paid", "approve_bill")),
        *((gate, True) for gate in ("ask_bill", "escalate_to_grant", "mark_signoff", "pay_bill_jones", "pay_ann")),
    ],
)
def test_an_everyday_word_in_a_gate_is_not_taken_for_a_name(gate, is_hidden):
    assert NameWords.of(["Bill Jones", "Ann Price", "Mark Grant"], ()).are_in_gate(gate) == is_hidden


def test_a_new_approver_called_bill_jones_changes_no_id_on_pay_bill(tmp_path, monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, "key")

    def ids(*people):
        write_log(tmp_path / "log.csv", approvals(people, ["pay_bill"], each=40, hasty=people))
        workspace = Workspace.open([str(tmp_path / "log.csv")], pseudonymise=True)
        findings = workspace.assess(workspace.read(), "2026-03", as_of=AS_OF).periods[0].findings
        return {it.id for it in findings if it.gate and not it.approver}

    assert ids("Ana Ruiz", "Cy Young") == ids("Ana Ruiz", "Bill Jones") != set()


@pytest.mark.parametrize("tool", ["pay_bill", "ask_bill"])
def test_a_tool_keeps_its_settings_and_controls_beside_bill_jones(tmp_path, monkeypatch, tool):
    monkeypatch.setenv(KEY_VARIABLE, "key")
    recorder, when = Recorder(tmp_path / "log.jsonl"), at("2026-03-02T09:00")
    recorder.asked("t", "r", tool, {"amount": 5}, at=when)
    recorder.answered("t", "r", "approved", approver="Bill Jones", at=when)
    recorder.ran("another", None, tool, {"amount": 9}, at=when)
    gates = {tool: {"reversibility": "irreversible"}}
    workspace = workspace_in(tmp_path, tmp_path / "log.jsonl", gates=gates, pseudonymise=True)

    snapshot = workspace.read()

    findings = workspace.assess(snapshot, "2026-03", as_of=AS_OF).periods[0].findings
    assert [it.gate for it in findings if it.kind == "ungated_action"] == snapshot.records["gate"].to_list()
