import csv
import json
import re
from dataclasses import replace
from io import StringIO

import pytest

import oversight_health
from oversight_health.analytics.findings import Identity
from oversight_health.connectors.reading import SkippedRow, SourceAccount
from oversight_health.connectors.roster import no_roster
from oversight_health.evidence.privacy.name_words import NameWords
from oversight_health.evidence.privacy.pseudonyms import KEY_VARIABLE, Pseudonyms
from oversight_health.evidence.reviews.keeping import add_review, figures_of, review_of, sign_off_of
from oversight_health.evidence.reviews.review_entries import Reviewer
from oversight_health.workspace import Workspace
from tests.support.records import at, records_of
from tests.support.reports import AS_OF, approvals, members_of, pages_of, report_of, write_log

KEY = "a-long-random-secret"
NAMES = re.compile("marta|lindgren|okafor|chlo[eé]|marchand|王小明|quincy|zoltan|vogt|ingrid|mlind", re.IGNORECASE)

SETTINGS = """
roster = "roster.csv"
aliases = { "Marta Lindgren" = ["mlind"] }
[[sources]]
location = "MartaLindgren-export.csv"
columns = { comment = "Okafor's note" }
[gates.ask_marta]
roles = ["Lindgren's deputy"]
reversibility = "irreversible"
[report]
organisation = "Fernwick"
"""


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, KEY)


@pytest.fixture
def named_everywhere(tmp_path):
    """Settings, a log and a roster with a name in every place that can hold one."""
    people = ["Marta Lindgren", "ben.okafor@example.com", "Chloé Marchand", "王小明"]
    rows = approvals(people, ["refund", "ask_marta"], each=40, hasty=people[:1])
    for row in rows:
        row |= {
            name: f"quincy-{name}-{row['record_id']}" for name in ("record_id", "request_id", "thread_id", "batch_id")
        }
        row |= {"requester": "Quincy Adams", "shown": f"Zoltan asks: {row['shown']}", "Okafor's note": "Asked Zoltan."}
        row |= {"parameters": '{"customer": "Zoltan"}', "policy_reason": "Zoltan said so"}
    rows[0] |= {"approver": "mlind"}
    rows[50] |= {"outcome": "ask Zoltan"}
    write_log(tmp_path / "MartaLindgren-export.csv", [*rows, {"outcome": "approved", "decided_at": "Zoltan knows"}])
    roster = [
        {"approver": name, "role": "LINDGREN'S DEPUTY", "team": "Team Chloe"} for name in [*people[:3], "Ingrid Berg"]
    ]
    write_log(tmp_path / "roster.csv", roster)
    (tmp_path / "oversight.toml").write_text(SETTINGS, encoding="utf-8")


@pytest.fixture
def reviewed(tmp_path, named_everywhere):
    """Reviews written with names in sight, and under pseudonyms."""
    lead, when = Reviewer(name="Lena Vogt"), at("2026-04-03")
    for hidden, note in ((False, "Zoltan spoke to her."), (True, "Marta Lindgren has had training.")):
        workspace = Workspace.open(config=tmp_path / "oversight.toml", pseudonymise=hidden)
        verdict = workspace.assess(workspace.read(), as_of=AS_OF).periods[0]
        for finding in verdict.findings:
            if finding.kind in ("rubber_stamping", "not_entitled", "missing_evidence"):
                add_review(
                    workspace.settings.history,
                    review_of(finding, verdict.period, "explain", lead, when, note, None, hidden),
                )
        add_review(
            workspace.settings.history, sign_off_of(verdict.period, figures_of(verdict), lead, when, note, hidden)
        )


def everything_in(pack):
    members = members_of(pack)
    pdf, workbook = members.pop("report.pdf"), members.pop("workbook.xlsx")
    texts = [data.decode() for data in [*members.values(), *members_of(workbook).values()]]
    # JSON spells other scripts as escapes.
    texts += [str(json.loads(data)) for name, data in members.items() if name.endswith(".json")]
    return "\n".join(
        [*members, *texts, *pages_of(pdf), *re.findall(r"<x:xmpmeta.*</x:xmpmeta>", pdf.decode("latin-1"))]
    )


def test_no_real_name_is_anywhere_in_a_pseudonymised_pack(oversight, tmp_path, reviewed):
    oversight("report", "--as-of", AS_OF, "--output", "named.zip")
    run = oversight("report", "--as-of", AS_OF, "--output", "hidden.zip", "--pseudonymise")
    named, hidden = (everything_in((tmp_path / name).read_bytes()) for name in ("named.zip", "hidden.zip"))
    assert len({name.lower() for name in NAMES.findall(named)}) >= 10
    assert NAMES.findall(hidden + run.output) == []
    assert KEY not in hidden
    derived = Identity("rubber_stamping", None, "Marta Lindgren").id
    assert (derived in named, derived in hidden) == (True, False)
    assert "… … has had training." in hidden
    assert oversight("verify", "hidden.zip").exit_code == 0


@pytest.mark.parametrize(
    "command", ["check", "check --format json", "check --by month", "records", "records --format jsonl"]
)
def test_no_real_name_is_in_pseudonymised_output(oversight, named_everywhere, command):
    run = oversight(*command.split(), "--pseudonymise")
    assert "person-" in run.stdout
    assert NAMES.findall(run.output) == []


def test_the_setting_does_what_the_option_does(oversight, tmp_path):
    write_log(tmp_path / "log.csv", approvals())
    by_option = oversight("records", "log.csv", "--pseudonymise").stdout
    (tmp_path / "oversight.toml").write_text("pseudonymise = true", encoding="utf-8")
    assert oversight("records", "log.csv").stdout == by_option
    rows = list(csv.DictReader(StringIO(by_option)))
    assert {row["approver"][:7] for row in rows} == {"person-"}
    assert {row["shown"] for row in rows} == {""}


def test_without_a_key_nothing_is_written(oversight, tmp_path, monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, " ")
    write_log(tmp_path / "log.csv", approvals())
    run = oversight("report", "log.csv", "--pseudonymise", "--output", "pack.zip")
    assert (run.exit_code, KEY_VARIABLE in run.stderr, (tmp_path / "pack.zip").exists()) == (2, True, False)


def figures_in(message):
    return re.findall(r"\b[\d.,]+\b", re.sub(r"name-\w+", "", message))


def verdicts_of(workspace, person=lambda name: name):
    """Each month's verdicts and figures, with people under the names that `person` gives."""
    assessment = workspace.assess(workspace.read(), by="month", as_of="2026-07-02")
    return [
        (
            (month.status, month.queue, sorted((gate.status, gate.decisions) for gate in month.gates)),
            {person(one.approver): replace(one, approver="") for one in month.approvers},
            sorted(
                (it.kind, it.severity, figures_in(it.message), it.approver and person(it.approver), len(it.record_ids))
                for it in month.findings
            ),
        )
        for month in assessment.periods
    ]


def assert_same_verdicts(**options):
    named = verdicts_of(Workspace.open(**options), Pseudonyms.from_environment().person)
    assert named == verdicts_of(Workspace.open(**options, pseudonymise=True))
    return {finding[0] for month in named for finding in month[2]}


def test_the_samples_verdicts_are_the_same_under_pseudonyms(slow):
    assert assert_same_verdicts(sample=True) >= {
        "rubber_stamping",
        "self_approval",
        "asked_until_approved",
        "not_entitled",
    }


def test_a_gate_and_role_named_after_a_person_keep_their_controls(tmp_path, named_everywhere):
    assert "not_entitled" in assert_same_verdicts(config=tmp_path / "oversight.toml")


@pytest.mark.parametrize(("shown", "thin"), [("Approve?", True), ("请批准这笔退款" * 10, False)])
def test_dropping_text_does_not_change_which_requests_show_too_little(tmp_path, shown, thin):
    log = write_log(tmp_path / "log.csv", [row | {"shown": shown} for row in approvals()])
    assert ("thin_request" in assert_same_verdicts(locations=[str(log)])) == thin


def test_records_that_were_pseudonymised_once_keep_their_pseudonyms_and_controls(tmp_path):
    rows = approvals(["Marta Lindgren", "Ben Okafor"], ["ask_marta"])
    once = report_of(tmp_path, rows, settings="pseudonymise = true\n[gates.ask_marta]\nsignatures = 2")
    twice = oversight_health.assess(once.records, tmp_path / "oversight.toml", as_of=AS_OF)
    assert "missing_second_signature" in {finding.kind for finding in once.verdict.findings}
    assert twice.to_dict()["periods"] == once.assessment.to_dict()["periods"]


def test_pseudonyms_never_change_and_depend_on_the_key_but_not_the_spelling():
    pseudonyms = Pseudonyms(KEY.encode())
    assert pseudonyms.person("Marta Lindgren") == pseudonyms.person(" marta  LINDGREN") == "person-8746068406"
    assert pseudonyms.identifier("thread-1") == "id-07d85ff3c33c11e373b4a11f"
    assert Pseudonyms(b"another").person("Marta Lindgren") != pseudonyms.person("Marta Lindgren")
    assert KEY not in repr(pseudonyms)


def test_an_account_keeps_its_counts_and_loses_its_quotations():
    records = records_of([{"approver": "Marta Lindgren", "decided_at": at("2026-03-02")}])
    account = SourceAccount(
        *("log.csv", "table", 3, 1, {"no readable time": 2}, (SkippedRow("no readable time", "thread zoltan"),)),
        warnings=('marta.csv has the odd value "Zoltan \\"Z\\" Kovacs" twice.',),
        suspected_static_gates=("tools", "ask_marta"),
    )
    hidden = Pseudonyms(b"key").disguise_for(records, no_roster(), {}).account(account)
    assert (hidden.name, hidden.skipped, hidden.warnings) == (
        Pseudonyms(b"key").label("log.csv"),
        account.skipped,
        ('… has the odd value "…" twice.',),
    )
    assert NAMES.findall(repr(hidden)) == []


@pytest.mark.parametrize(
    ("text", "named"),
    [
        *(
            (text, True)
            for text in ("jose_2026.csv", "askJosé", "NUNEZ", "li-wu", "王小明的审批", "for Quincy Adams", "ola")
        ),
        *(
            (text, False)
            for text in ("issue_refund", "delete_user", "add_item", "example.csv", "support-desk", "josephine")
        ),
    ],
)
def test_names_are_found_in_labels_and_ordinary_words_are_not(text, named):
    staff = ["José Núñez", "Li Wu", "王小明", "ola@example.com", "user17", "support", "91add4f2-77c1-4e0b"]
    assert NameWords.of(staff, ["Quincy Adams", "refund-agent"]).are_in(text) == named


def test_no_part_of_a_file_name_with_spaces_shows_in_a_warning(tmp_path):
    (tmp_path / "logs").mkdir()
    write_log(tmp_path / "logs" / "march.csv", approvals(["Ana Ruiz"], ["refund"], each=3))
    (tmp_path / "logs" / "Zoltan Vogt, sick notes.txt").write_text("Nothing here.")
    (tmp_path / "logs" / "Ingrid on leave").write_text("Nor here.")
    (warning,) = Workspace.open([str(tmp_path / "logs")], pseudonymise=True).read().warnings
    assert "no approvals were recognised in …, …, so nothing there is counted" in warning
