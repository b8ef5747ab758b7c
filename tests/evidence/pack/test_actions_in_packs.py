import json

import pytest

from oversight_health.connectors.source_settings import Limits
from oversight_health.evidence.evidence_settings import ReportSettings
from oversight_health.evidence.pack.completeness import blind_spots
from oversight_health.evidence.pack.outputs import pack_bytes
from oversight_health.evidence.pack.verifying import verify_pack
from tests.support.acted_months import acted_months, call
from tests.support.reports import AS_OF, members_of, pages_of, resealed, sheets_of, zip_of

HEADLINE = "23 of 26 irreversible actions had a person's approval."


def march_of(folder, *extra, **settings):
    """The report, once it is known to say what `check` says."""
    workspace, snapshot = acted_months(folder, *extra, **settings)
    report, whole = workspace.report(snapshot, "2026-03", AS_OF), workspace.assess(snapshot, "2026-03", as_of=AS_OF)
    assert report.assessment.to_dict()["periods"] == whole.to_dict()["periods"]
    assert [it.status for it in report.assessment.months] == [it.status for it in whole.months]
    return report


@pytest.fixture(scope="module")
def pack(tmp_path_factory):
    return members_of(pack_bytes(march_of(tmp_path_factory.mktemp("acted"))))


def verified(members, folder):
    (folder / "pack.zip").write_bytes(zip_of(members))
    return {it.subject: it for it in verify_pack(folder / "pack.zip", None, Limits(), ReportSettings())}


def test_the_pdf_and_workbook_show_what_the_agent_did(pack):
    pages, sheets = pages_of(pack["report.pdf"]), sheets_of(pack["workbook.xlsx"])
    assert HEADLINE in pages[0]
    for words in ("Changed after approval", "stuck-marta", "Reached nobody", "3 of 77 steps needed correcting"):
        assert words in " ".join(pages)
    assert {row["Tool"]: row["Calls"] for row in sheets["Tools"]} == {
        "search": 48,
        "refund": 24,
        "translate": 3,
        "wire": 2,
    }
    assert len(sheets["Actions"]) == 77
    assert sheets["Clean runs by length"]


def test_a_pack_holds_its_periods_actions_and_only_the_arguments_that_a_failure_cites(pack):
    rows = [json.loads(line) for line in pack["actions.jsonl"].splitlines()]
    assert (len(rows), {row["at"][:7] for row in rows}) == (77, {"2026-03"})
    assert {row["thread_id"] for row in rows if row["arguments"]} == {"case-03-5", "unasked-03-10", "unasked-03-11"}
    assert sum(it["calls"] for it in json.loads(pack["inputs.json"])["earlier_calls"]) == 73
    assert not [
        word
        for word in (b"chat-02", b"unasked-02", b"-04-", b"words of chat")
        if word
        in b"".join(
            data for name, data in pack.items() if name.endswith((".json", ".jsonl")) and name != "assessment.json"
        )
    ]


def test_verify_recomputes_the_controls_on_actions(pack, tmp_path):
    checks = verified(pack, tmp_path)
    assert [checks[name].result for name in ("Figures", "Workbook", "PDF")] == ["passed"] * 3
    assert "77 actions" in checks["Figures"].detail


@pytest.mark.parametrize(
    "forge",
    [
        lambda lines: b"".join(line for line in lines.splitlines(True) if b"unasked-03-10" not in line),
        lambda lines: lines.replace(b'"is_changed":true', b'"is_changed":false'),
        lambda lines: lines.replace(b'"result":"ok"', b'"result":"fine"'),
        lambda lines: lines + lines,
        lambda lines: b"{}\n" * 100,
    ],
)
def test_changed_actions_fail_even_with_their_digest_made_anew(pack, tmp_path, forge):
    forged = pack | {"actions.jsonl": forge(pack["actions.jsonl"])}
    assert verified(forged, tmp_path)["Digests"].result == "failed"
    assert verified(resealed(forged), tmp_path)["Figures"].result == "failed"


def test_a_tally_too_large_to_hold_is_refused(pack, tmp_path):
    inputs = json.loads(pack["inputs.json"])
    inputs["earlier_calls"][0]["calls"] = 10**12
    forged = resealed(pack | {"inputs.json": json.dumps(inputs).encode()})
    assert "tallies more than" in verified(forged, tmp_path)["Figures"].detail


def test_what_began_before_the_period_is_enclosed_without_its_arguments(tmp_path):
    failures = [call(day, "long", second=n, result="error") for n, day in enumerate(("02-28", "02-28", "03-01"))]
    first = call("02-05", "case-02-3", second=1)
    replay = call("03-02", "case-02-3", "refund", record_id="case-02-3", call_id=first["action_id"], is_changed=False)
    report = march_of(tmp_path, *failures, replay)
    assert "ran_twice" in [it.kind for it in report.verdict.findings]
    earlier = report.actions.filter(report.actions["at"].dt.month() != 3)
    assert set(earlier["thread_id"]) == {"long", "case-02-3"}
    assert earlier["arguments"].count() == 0


def test_page_one_says_when_some_actions_cannot_be_seen(tmp_path):
    said = "Only some of the agent's actions can be seen (see Actions)."
    assert said in blind_spots(march_of(tmp_path, call("03-20", "pruned", None, kind="gap", result=None)))
    assert said not in blind_spots(march_of(tmp_path))


def test_a_gate_that_has_gone_is_recomputed_from_tallies(tmp_path):
    report = march_of(tmp_path, *(call("03-28", f"late-{n}", "refund") for n in range(4)))
    assert "gate_gone" in [it.kind for it in report.verdict.findings]
    assert set(report.actions["at"].dt.month()) == {3}


def test_a_pack_under_pseudonyms_names_no_thread_and_verifies(tmp_path, monkeypatch):
    monkeypatch.setenv("OVERSIGHT_PSEUDONYM_KEY", "a-long-random-secret-that-nobody-guesses")
    pack = members_of(pack_bytes(march_of(tmp_path, pseudonymise=True)))
    said = b"".join(pack.values()).decode(errors="ignore") + " ".join(pages_of(pack["report.pdf"]))
    assert not [word for word in ("marta", "case-03", "words of") if word in said]
    assert verified(pack, tmp_path)["Figures"].result == "passed"


def test_a_pack_of_teams_states_the_figures_and_holds_no_action(tmp_path):
    pack = members_of(pack_bytes(march_of(tmp_path, people="teams")))
    assert "actions.jsonl" not in pack
    assert HEADLINE in pages_of(pack["report.pdf"])[0]
    assert b"words of" not in pack["assessment.json"]
    assert verified(pack, tmp_path)["Figures"].result == "passed"
