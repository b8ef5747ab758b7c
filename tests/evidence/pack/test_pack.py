import json
import os
import random
import subprocess
import sys
from dataclasses import replace

import pytest
from sqlalchemy import create_engine, make_url

from oversight_health.evidence.pack.inputs import records_as_lines, records_from_lines
from oversight_health.evidence.pack.outputs import pack_bytes, workbook_bytes
from oversight_health.evidence.reviews.keeping import add_review, figures_of, review_of, sign_off_of
from oversight_health.evidence.reviews.review_entries import Reviewer
from oversight_health.workspace import Workspace
from tests.support.command import OVERSIGHT
from tests.support.records import at
from tests.support.reports import AS_OF, approvals, members_of, pages_of, program, report_of, sheets_of, write_log


@pytest.fixture(scope="module")
def sample():
    workspace = Workspace.open(sample=True)
    return workspace, workspace.read()


def test_the_pack_holds_the_assessment_that_check_prints_and_no_later_record(oversight, tmp_path):
    write_log(tmp_path / "log.csv", approvals(months=(2, 3, 4), hasty=["Ana Ruiz"]))
    options = "log.csv", "--period", "2026-03", "--as-of", AS_OF
    run = oversight("report", *options, "--output", "march.zip")
    members = members_of((tmp_path / "march.zip").read_bytes())
    assert (run.exit_code, run.stdout, "Wrote march.zip, unsigned." in run.stderr) == (0, "", True)
    assert members["assessment.json"].decode() == oversight("check", *options, "--format", "json").stdout
    assert {json.loads(line)["decided_at"][:7] for line in members["records.jsonl"].splitlines()} == {
        "2026-02",
        "2026-03",
    }
    assert json.loads(members["inputs.json"])["later_records"] == 36
    assert oversight("verify", "march.zip").exit_code == 0


@pytest.mark.parametrize("period", ["2025-12", "2026-04", "2026-Q1", "2026-05-10..2026-05-20", "all"])
def test_a_period_of_the_sample_needs_only_the_requests_made_by_its_end(sample, period):
    workspace, snapshot = sample
    report = workspace.report(snapshot, period, "2026-06-15")
    assert report.assessment.to_dict() == workspace.assess(snapshot, period, as_of="2026-06-15").to_dict()
    end = min(report.verdict.period.end("Europe/London"), report.inputs.as_of)
    assert (report.records["requested_at"] <= end).all()
    assert records_from_lines(records_as_lines(report.records)).equals(report.records)


def test_a_later_record_that_clears_a_refusal_is_enclosed(tmp_path):
    case = {"request_id": "q", "thread_id": "t", "gate": "refund", "approver": "Ana Ruiz", "executed": True}
    refused = case | {"record_id": "a", "outcome": "rejected", "decided_at": "2026-03-31T10:00:05Z"}
    approved = case | {"record_id": "b", "outcome": "approved", "decided_at": "2026-04-01T10:00:05Z"}
    report = report_of(tmp_path, [*approvals(months=(3, 4)), refused, approved], "2026-03")
    assert "refusal_overridden" not in {finding.kind for finding in report.verdict.findings}
    assert report.inputs.later_records == 36


def test_the_same_input_gives_the_same_bytes_from_any_folder_process_and_zone(tmp_path, keys):
    packs = []
    for number, zone in enumerate(["UTC", "Asia/Tokyo"]):
        folder = tmp_path / zone
        folder.mkdir(parents=True)
        write_log(folder / "log.csv", approvals(gates=["refund", "deploy"], months=(2, 3), each=30, hasty=["Ana Ruiz"]))
        (folder / "matplotlibrc").write_text(f"lines.markeredgewidth: {number + 2}", encoding="utf-8")
        command = [
            "report",
            "log.csv",
            "--as-of",
            AS_OF,
            "--signing-key",
            keys / "sender.key",
            "--output",
            f"{number}.zip",
        ]
        varied = {"TZ": zone, "PYTHONHASHSEED": str(number), "POLARS_MAX_THREADS": str(1 + 3 * number)}
        subprocess.run([*OVERSIGHT, *command], cwd=folder, env=os.environ | varied, check=True, capture_output=True)
        packs.append((folder / f"{number}.zip").read_bytes())
    assert members_of(packs[0]) == members_of(packs[1])
    assert packs[0] == packs[1]


def test_the_order_of_rows_makes_no_difference(sample):
    workspace, snapshot = sample
    order = random.Random(1).sample(range(snapshot.records.height), snapshot.records.height)
    shuffled = replace(snapshot, records=snapshot.records[order], roster=snapshot.roster.reverse())
    one, other = (pack_bytes(workspace.report(read, "2026-01", AS_OF)) for read in (snapshot, shuffled))
    assert one == other


def test_the_pdf_and_workbook_alone_are_those_of_the_pack(oversight, tmp_path, unsigned):
    write_log(tmp_path / "log.csv", approvals())
    for name, member in {"March.PDF": "report.pdf", "march.xlsx": "workbook.xlsx"}.items():
        assert oversight("report", "log.csv", "--as-of", AS_OF, "--output", name).exit_code == 0
        assert (tmp_path / name).read_bytes() == unsigned[member]


def test_an_empty_period_and_records_from_the_future_are_warned_of(oversight, tmp_path):
    write_log(tmp_path / "log.csv", approvals())
    run = oversight("report", "log.csv", "--as-of", "2026-02-10", "--output", "early.zip")
    assert "Left out 36 records dated after 2026-02-10" in run.stderr
    assert "no approval request in February 2026" in run.stderr
    assert "Partly checked. Not checked: Signature. " in oversight("verify", "early.zip").stdout


def test_reviews_and_the_sign_off_are_shown_as_of_the_report(tmp_path):
    rows, history = approvals(months=(3, 4), each=40, hasty=["Ana Ruiz"]), str(tmp_path / "oversight-history.sqlite")
    march, april = (report_of(tmp_path, rows, month).verdict for month in ("2026-03", "2026-04"))
    finding = next(finding for finding in march.findings if finding.kind == "rubber_stamping")
    lead = Reviewer(name="Lena Vogt", verified=True)
    for review in (
        review_of(finding, march.period, "explain", lead, at("2026-04-03"), "She reads them in the #ticket[tool]."),
        sign_off_of(
            march.period, figures_of(march).model_copy(update={"decisions": 119}), lead, at("2026-04-04"), "Seen."
        ),
        review_of(finding, april.period, "explain", lead, at("2026-05-01"), "Only about April."),
        review_of(finding, march.period, "fix", lead, at("2026-06-01"), "Written afterwards."),
    ):
        add_review(history, review)
    report = report_of(tmp_path, rows, "2026-03", '[report]\norganisation = "Fernwick Ltd"')
    members = members_of(pack_bytes(report))
    first, *rest = pages_of(members["report.pdf"])
    assert all(words in first for words in ("Fernwick Ltd", "(Explained)", "Signed off by Lena Vogt on 4 April 2026."))
    assert "Explained by Lena Vogt on 3 April 2026. “She reads them in the #ticket[tool].”" in " ".join(rest)
    assert "was 119 and is now 120" in sheets_of(members["workbook.xlsx"])["Sign-off"][0]["Details"]
    assert [review["action"] for review in json.loads(members["inputs.json"])["reviews"]] == ["explain", "sign_off"]
    assert report.verdict.status == march.status != "clear"


def test_no_password_key_or_path_is_in_the_pack(oversight, tmp_path, postgres_url, keys):
    engine = create_engine(postgres_url)
    with engine.begin() as connection:
        connection.exec_driver_sql(
            "create table log as select 'approved' as outcome, timestamp '2026-03-02' as decided_at"
        )
    engine.dispose()
    url = make_url(postgres_url)
    url = url.set(password=url.password or "hunter2-secret")
    write_log(tmp_path / "log.csv", [*approvals(), {"outcome": "approved"}])
    settings = f"""
        [[sources]]
        location = '{url.render_as_string(hide_password=False)}'
        table = "log"
        [[sources]]
        location = '{tmp_path / "log.csv"}'
        [report]
        signing_key = '{keys / "sender.key"}'
    """
    (tmp_path / "oversight.toml").write_text(settings, encoding="utf-8")
    assert "Wrote pack.zip, signed." in oversight("report", "--output", "pack.zip").stderr
    members = members_of((tmp_path / "pack.zip").read_bytes())
    everything = b"".join([*members.values(), *members_of(members["workbook.xlsx"]).values()])
    everything += "".join(pages_of(members["report.pdf"])).encode()
    key = (keys / "sender.key").read_text(encoding="utf-8").splitlines()[1]
    assert [
        secret for secret in (url.password, key, tmp_path.name, "sender.key") if secret.encode() in everything
    ] == []


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--output", "report.docx"], "End --output with .zip, .pdf or .xlsx"),
        (["--output", "nowhere/pack.zip"], "Check that the folder exists"),
        (["--output", "pack.zip", "--period", "March"], "is not a period"),
        (["--output", "pack.zip", "--signing-key", "log.csv"], "not an Ed25519 private key"),
        (["--output", "pack.zip", "--signing-key", "absent.pem"], "Cannot read the signing key"),
        (["--output", "pack.zip", "--signing-key", "pack.zip"], "is the signing key"),
        (["--output", "report.pdf", "--signing-key", "key.pem"], "Only the whole pack can be signed"),
    ],
)
def test_bad_options_are_explained_and_write_nothing(oversight, tmp_path, options, said):
    write_log(tmp_path / "log.csv", approvals())
    run = oversight("report", "log.csv", *options)
    assert (run.exit_code, said in run.stderr) == (2, True)
    assert [file.name for file in tmp_path.iterdir()] == ["log.csv"]


def test_a_key_with_a_passphrase_is_explained(oversight, tmp_path, keys):
    locking = ["pkey", "-in", keys / "sender.key", "-aes256", "-passout", "pass:word", "-out", "locked.pem"]
    subprocess.run([program("openssl"), *locking], cwd=tmp_path, check=True)
    write_log(tmp_path / "log.csv", approvals())
    assert "passphrase" in oversight("report", "log.csv", "--output", "p.zip", "--signing-key", "locked.pem").stderr


def test_an_input_is_never_overwritten(oversight, tmp_path):
    before = workbook_bytes(report_of(tmp_path, approvals()))
    (tmp_path / "approvals.xlsx").write_bytes(before)
    run = oversight("report", "approvals.xlsx", "--output", "./approvals.xlsx")
    assert (run.exit_code, "one of the inputs" in run.stderr) == (2, True)
    assert (tmp_path / "approvals.xlsx").read_bytes() == before


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no limit on the size of a process's files.")
@pytest.mark.parametrize(("name", "most_bytes"), [("pack.zip", 300_000), ("book.xlsx", 4_000), ("book.xlsx", 20_000)])
def test_a_full_disk_leaves_the_earlier_file_and_nothing_else(tmp_path, name, most_bytes):
    import resource

    write_log(tmp_path / "log.csv", approvals(each=2))
    (tmp_path / name).write_bytes(b"last month")
    run = subprocess.run(
        [*OVERSIGHT, "report", "log.csv", "--output", name],
        cwd=tmp_path,
        env=os.environ | {"TMPDIR": str(tmp_path), "PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes)),
        capture_output=True,
        text=True,
    )
    assert (run.returncode, "Nothing was changed" in run.stderr, "Traceback" in run.stderr) == (2, True, False), (
        run.stderr
    )
    assert sorted(file.name for file in tmp_path.iterdir()) == sorted(["log.csv", name])
    assert (tmp_path / name).read_bytes() == b"last month"
