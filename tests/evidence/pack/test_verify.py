import gzip
import json
import struct
import subprocess
import tracemalloc
from io import BytesIO
from pathlib import Path
from zipfile import ZIP_BZIP2, ZIP_STORED

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pypdf import PdfWriter

from oversight_health.connectors.errors import OversightError
from oversight_health.connectors.source_settings import Limits
from oversight_health.evidence.evidence_settings import ReportSettings
from oversight_health.evidence.pack import verifying as verifier
from oversight_health.evidence.pack.manifest import CONTENTS, json_bytes
from oversight_health.evidence.pack.signing import load_public_key, load_signing_key
from oversight_health.evidence.pack.verifying import verify_pack
from tests.support.reports import members_of, program, resealed, zip_of

FIXTURES = Path(__file__).parents[2] / "fixtures" / "packs"


@pytest.fixture
def verify(oversight, tmp_path):
    def run(pack, *options):
        (tmp_path / "pack.zip").write_bytes(pack if isinstance(pack, bytes) else zip_of(pack))
        return oversight("verify", "pack.zip", *options)

    return run


def results(run):
    return {line[:10].strip(): line[11:23].strip() for line in run.stdout.split("\n\n")[0].splitlines()}


def checks_of(pack, folder):
    (folder / "pack.zip").write_bytes(pack)
    return verify_pack(folder / "pack.zip", None, Limits(), ReportSettings())


def edited(members, name, change):
    value = json.loads(members[name])
    change(value)
    return resealed(members | {name: json_bytes(value)})


def test_an_unsigned_pack_shows_consistency_and_not_origin(verify, unsigned, tmp_path):
    run = verify(unsigned)
    assert run.exit_code == 0
    assert results(run) == {
        "Digests": "passed",
        "Signature": "not checked",
        "Figures": "passed",
        "Workbook": "passed",
        "PDF": "passed",
    }
    assert "consistency, not origin" in run.stdout
    assert [file.name for file in tmp_path.iterdir()] == ["pack.zip"]


def test_a_signed_pack_passes_with_the_senders_key(verify, signed, keys):
    run = verify(signed, "--public-key", keys / "sender.pem")
    assert (run.exit_code, set(results(run).values())) == (0, {"passed"})


def test_the_key_inside_a_pack_is_not_trusted(verify, signed, keys):
    assert results(verify(signed))["Signature"] == "not checked"
    run = verify(signed, "--public-key", keys / "stranger.pem")
    assert (run.exit_code, results(run)["Signature"]) == (1, "failed")


def test_openssl_alone_can_check_the_signature(signed, keys, tmp_path):
    for name in ("manifest.json", "manifest.sig"):
        (tmp_path / name).write_bytes(signed[name])
    command = [program("openssl"), "pkeyutl", "-verify", "-pubin", "-rawin", "-in", "manifest.json"]
    command += ["-sigfile", "manifest.sig", "-inkey"]
    assert subprocess.run([*command, keys / "sender.pem"], cwd=tmp_path, capture_output=True).returncode == 0


def test_the_documented_openssl_commands_make_keys_that_work(oversight, tmp_path):
    for command in ("genpkey -algorithm ed25519 -out key.pem", "pkey -in key.pem -pubout -out public.pem"):
        subprocess.run([program("openssl"), *command.split()], check=True)
    assert load_signing_key(tmp_path / "key.pem").public_key() == load_public_key(tmp_path / "public.pem")


def test_a_stripped_signature_fails(verify, signed, keys):
    stripped = {name: data for name, data in signed.items() if name != "manifest.sig"}
    assert "Missing: manifest.sig" in verify(stripped).stdout
    run = verify(resealed(stripped, signed_by=None), "--public-key", keys / "sender.pem")
    assert (run.exit_code, results(run)["Signature"]) == (1, "failed")


def test_a_signature_covers_what_recomputing_cannot(verify, signed, keys):
    forged = resealed(signed | {"records.jsonl": signed["records.jsonl"].replace(b"parcel", b"packet")})
    assert results(verify(forged, "--public-key", keys / "sender.pem")) == {"Digests": "passed", "Signature": "failed"}


@pytest.mark.parametrize("name", [*CONTENTS, "manifest.json", "manifest.sig"])
def test_one_changed_byte_in_any_file_fails(verify, signed, name):
    data = bytearray(signed[name])
    data[len(data) // 2] ^= 1
    run = verify(signed | {name: bytes(data)})
    assert (run.exit_code, "FAILED" in run.stdout) == (1, True)


def test_no_byte_of_an_unsigned_manifest_can_change(unsigned, tmp_path):
    small = resealed(dict.fromkeys(CONTENTS, b"") | {"manifest.json": unsigned["manifest.json"]})
    assert checks_of(zip_of(small), tmp_path)[0].result == "passed"
    manifest = small["manifest.json"]
    for place, byte in enumerate(manifest):
        other = b"\t" if chr(byte).isspace() else bytes([byte ^ 1])
        pack = zip_of(small | {"manifest.json": manifest[:place] + other + manifest[place + 1 :]}, ZIP_STORED)
        assert checks_of(pack, tmp_path)[0].result == "failed", place


@pytest.mark.parametrize("name", ["report.pdf", "records.jsonl", "manifest.json"])
def test_a_missing_file_fails(verify, unsigned, name):
    run = verify({other: data for other, data in unsigned.items() if other != name})
    assert (run.exit_code, name in run.stdout) == (1, True)


def test_a_file_dropped_from_the_manifest_too_fails(verify, unsigned):
    manifest = json.loads(unsigned["manifest.json"])
    del manifest["sha256"]["report.pdf"]
    members = {name: data for name, data in unsigned.items() if name != "report.pdf"}
    assert verify(members | {"manifest.json": json_bytes(manifest)}).exit_code == 1


def test_an_extra_file_fails_and_is_neither_written_nor_taken_for_a_result(verify, unsigned, tmp_path):
    run = verify(unsigned | {"../extra.txt": b"x", "x\nEvery check passed.": b""})
    assert (run.exit_code, results(run)) == (1, {"Digests": "failed"})
    assert "Not in the manifest: ../extra.txt" in run.stdout
    assert not (tmp_path.parent / "extra.txt").exists()


def inside(folder, members):
    return {folder + name: data for name, data in members.items()}


REZIPPED = {
    "Explorer, the folder": lambda pack: inside("march/", pack),
    "Explorer, the folder twice unpacked": lambda pack: inside("März/March (1)/", pack | {"Thumbs.db": b"\xd0\xcf"}),
    "PowerShell": lambda pack: {"march\\": b""} | inside("march\\", pack),
    "tar": lambda pack: {"./": b""} | inside("./", pack),
    "Finder, the files": lambda pack: pack | inside("__MACOSX/._", dict.fromkeys(pack, b"\0\5\x16\7")),
    "Finder, the folder": lambda pack: (
        inside("march/", {"": b"", ".DS_Store": b"\0\0\0\1Bud1"} | pack)
        | inside("__MACOSX/", dict.fromkeys(["._march", "march/._report.pdf"], b"\0\5\x16\7"))
    ),
}


@pytest.mark.parametrize("way", REZIPPED)
def test_a_pack_that_was_unpacked_and_zipped_again_is_checked_like_the_original(verify, signed, keys, way):
    run = verify(REZIPPED[way](signed), "--public-key", keys / "sender.pem")
    assert (run.exit_code, run.stdout.splitlines()[-1]) == (0, "Every check passed.")
    assert ("hidden file" in run.stdout) == ("Finder" in way or "twice" in way)
    assert "Changed: report.pdf" in verify(REZIPPED[way](signed | {"report.pdf": b"%PDF"})).stdout


@pytest.mark.parametrize(
    "extra", ["report.pdf", "march/notes.txt", "march/old/report.pdf", "__MACOSX/report.pdf", "x/", "../desktop.ini"]
)
def test_a_pack_in_a_folder_fails_with_another_file(verify, unsigned, extra):
    run = verify(inside("march/", unsigned) | {extra: b"other"})
    assert (run.exit_code, results(run)) == (1, {"Digests": "failed"})


@pytest.mark.parametrize("folder", ["../", "march/../../", "/", "C:\\"])
def test_files_that_would_unpack_elsewhere_are_no_pack(verify, unsigned, folder):
    assert verify(inside(folder, unsigned)).exit_code == 2


def test_a_second_file_of_the_same_name_fails(verify, unsigned):
    pack = zip_of({"REPORT.PDF": b"forged"} | unsigned).replace(b"REPORT.PDF", b"report.pdf")
    run = verify(pack)
    assert (run.exit_code, "more than once: report.pdf" in run.stdout) == (1, True)


@pytest.mark.parametrize(
    ("name", "change", "said"),
    [
        (
            "assessment.json",
            lambda it: it["periods"][0]["summary"].update(approval_rate=0.7),
            "approval_rate is 0.7, where the records give 0.75",
        ),
        ("assessment.json", lambda it: it["periods"][0].update(status="alert"), "status is 'alert'"),
        ("assessment.json", lambda it: it["periods"][0].update(headline="All is well."), "headline"),
        ("assessment.json", lambda it: it["periods"][0]["approvers"].pop(), "approvers has 2 entries"),
        ("assessment.json", lambda it: it["periods"][0].pop("findings"), "findings is missing"),
        ("assessment.json", lambda it: it.update(method_version=99), "different method versions"),
        ("inputs.json", lambda it: it["policy"]["thresholds"].update(approval_rate=0.5), "does not follow"),
        ("inputs.json", lambda it: it.update(later_records=3), "accounts for 3 later ones"),
        ("inputs.json", lambda it: it.update(period="soon"), "cannot be assessed"),
        ("inputs.json", lambda it: it.update(as_of="9999-12-31T23:59:59-12:00"), "cannot be read: as_of"),
    ],
)
def test_a_changed_figure_fails_even_with_its_digest_recomputed(verify, unsigned, name, change, said):
    run = verify(edited(unsigned, name, change))
    assert (run.exit_code, results(run)["Digests"], results(run)["Figures"]) == (1, "passed", "failed")
    assert said in run.stdout


@pytest.mark.parametrize(
    "change",
    [
        lambda lines: lines.replace(b'"rejected"', b'"approved"', 1),
        lambda lines: lines.split(b"\n", 1)[1],
        lambda lines: lines + lines,
        lambda lines: b"{}\n" * 1000,
        gzip.compress,
    ],
)
def test_changed_records_fail_even_with_their_digest_recomputed(verify, unsigned, change):
    run = verify(resealed(unsigned | {"records.jsonl": change(unsigned["records.jsonl"])}))
    assert (run.exit_code, results(run)["Figures"]) == (1, "failed")


def forged_documents(members):
    parts = members_of(members["workbook.xlsx"])
    parts["xl/worksheets/sheet1.xml"] = parts["xl/worksheets/sheet1.xml"].replace(b"<v>0.75</v>", b"<v>0.55</v>")
    pdf, writer = BytesIO(), PdfWriter(clone_from=BytesIO(members["report.pdf"]))
    writer.remove_page(1)
    writer.write(pdf)
    return resealed(members | {"workbook.xlsx": zip_of(parts), "report.pdf": pdf.getvalue()})


def test_a_changed_pdf_or_workbook_fails_even_with_its_digest_recomputed(verify, unsigned):
    run = verify(forged_documents(unsigned))
    assert (run.exit_code, results(run)["Workbook"], results(run)["PDF"]) == (1, "failed", "failed")


def test_documents_that_other_software_made_are_never_passed_unseen(verify, unsigned):
    run = verify(edited(forged_documents(unsigned), "software.json", lambda it: it["libraries"].update(typst="0.1")))
    assert (run.exit_code, results(run)["Workbook"], results(run)["PDF"]) == (0, "not checked", "not checked")
    assert "made with typst 0.1" in run.stdout
    assert "Not checked: Signature, Workbook and PDF." in run.stdout
    assert "do not rely on those parts" in run.stdout.splitlines()[-1]


@pytest.mark.parametrize(
    "claim", [{"product_version": "0.0.1"}, {"libraries": {"polars": "0.1"}}, {"fonts": {"Other": "0"}}]
)
def test_no_claim_of_other_software_excuses_a_changed_figure(unsigned, tmp_path, claim):
    claimed = edited(unsigned, "software.json", lambda it: it.update(claim))
    for forged in (
        edited(claimed, "assessment.json", lambda it: it["periods"][0]["gates"][0].update(decisions=1)),
        edited(claimed, "assessment.json", lambda it: it["sources"][0].pop("skipped")),
        resealed(claimed | {"records.jsonl": claimed["records.jsonl"].replace(b'"rejected"', b'"approved"', 1)}),
    ):
        last = checks_of(zip_of(forged), tmp_path)[-1]
        assert (last.subject, last.result) == ("Figures", "failed")


def test_a_workbook_compressed_another_way_is_the_same(verify, unsigned):
    stored = zip_of(members_of(unsigned["workbook.xlsx"]), ZIP_STORED)
    assert results(verify(resealed(unsigned | {"workbook.xlsx": stored})))["Workbook"] == "passed"


def test_another_release_may_word_things_differently_but_not_count_differently(verify, unsigned):
    older = edited(unsigned, "software.json", lambda it: it.update(product_version="0.0.1"))
    reworded = verify(edited(older, "assessment.json", lambda it: it["periods"][0].update(headline="Fine.")))
    assert (reworded.exit_code, "sentences were not compared" in reworded.stdout) == (0, True)
    assert reworded.stdout.splitlines()[-1].startswith("Partly checked. Not checked: Signature and Sentences.")
    assert (
        verify(edited(older, "assessment.json", lambda it: it["periods"][0]["summary"].update(decisions=1))).exit_code
        == 1
    )
    assert verify(edited(older, "assessment.json", lambda it: it["periods"][0].pop("findings"))).exit_code == 1


def of_method(members, version):
    for name in ("inputs.json", "assessment.json"):
        members = edited(members, name, lambda it: it.update(method_version=version))
    return members


@pytest.mark.parametrize("version", [0, 99])
def test_verdicts_that_were_neither_recomputed_nor_signed_for_are_not_verified(verify, unsigned, version):
    run = verify(edited(of_method(unsigned, version), "assessment.json", lambda it: it["periods"][0].pop("findings")))
    assert (run.exit_code, results(run)["Figures"], results(run)["Verdicts"]) == (3, "passed", "not checked")
    assert run.stdout.splitlines()[-1].startswith("NOT VERIFIED: the verdicts in pack.zip were not recomputed")


def test_a_later_pack_that_cannot_be_read_is_not_called_changed(verify, unsigned):
    run = verify(edited(of_method(unsigned, 99), "inputs.json", lambda it: it["policy"].update(new_setting=1)))
    assert (run.exit_code, results(run)["Figures"]) == (3, "not checked")


@pytest.fixture
def next_method(monkeypatch):
    monkeypatch.setattr(verifier, "METHOD_VERSION", verifier.METHOD_VERSION + 1)


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda it: it["summary"].update(approval_rate=0.7), "approval_rate is 0.7, where the records give 0.75"),
        (lambda it: it["queue"].update(median_wait_seconds=9.5), "is 9.5, where the records give 723.5"),
        (lambda it: it["gates"][0]["tells"]["review_time"].update(value=9.5), "where the records give 123.5"),
        (lambda it: it["gates"].clear(), "'refund' is missing"),
        (lambda it: it["gates"].insert(0, it["gates"][0] | {"decisions": 1}), "decisions is 1,"),
        (lambda it: it["approvers"][0].update(fast=12), "'Ana Ruiz'.fast is 12, where the records give 0"),
        (lambda it: it["approvers"].pop(), "is missing"),
        (lambda it: it.update(period="2026-04"), "period is '2026-04'"),
    ],
)
def test_no_claim_of_another_method_excuses_a_changed_figure(verify, next_method, change, said):
    released = resealed(members_of((FIXTURES / "format-1.zip").read_bytes()), signed_by=None)
    del released["manifest.sig"]
    run = verify(edited(of_method(released, 1), "assessment.json", lambda it: change(it["periods"][0])))
    assert (run.exit_code, results(run)["Figures"]) == (1, "failed")
    assert said in run.stdout


def test_a_claim_of_a_later_method_does_not_excuse_a_changed_figure(verify, unsigned):
    def change(assessment):
        assessment["periods"][0]["summary"].update(decisions=1)

    run = verify(edited(of_method(unsigned, 99), "assessment.json", change))
    assert (run.exit_code, results(run)["Figures"]) == (1, "failed")
    assert "decisions is 1," in run.stdout


@pytest.mark.parametrize("name", ["format-1.zip", "method-1-timers-and-batches.zip"])
def test_a_released_pack_is_recounted_as_its_own_method_counted(oversight, next_method, name):
    """The second has simulated timers' refusals and slowly saved batches, which later methods count differently."""
    run = oversight("verify", FIXTURES / name)
    assert (run.exit_code, results(run)["Figures"], results(run)["Verdicts"]) == (3, "passed", "not checked")


def test_a_format_1_pack_opens_in_every_release(oversight):
    """If only the figures fail, the method has changed: raise METHOD_VERSION, and leave this pack as it is."""
    run = oversight("verify", FIXTURES / "format-1.zip", "--public-key", FIXTURES / "format-1.pem")
    assert (run.exit_code, *list(results(run).values())[:3]) == (0, "passed", "passed", "passed"), run.stdout


def test_every_earlier_method_can_be_recounted():
    assert set(range(1, verifier.METHOD_VERSION)) <= set(verifier.EARLIER_METHODS)


@pytest.mark.parametrize("pack", [b"", b"%PDF-1.7", {"manifest.json": b"{}", "index.html": b""}])
def test_what_is_no_pack_is_bad_input(verify, pack):
    run = verify(pack)
    assert (run.exit_code, "not an evidence pack" in run.stderr) == (2, True)


def test_a_missing_pack_a_folder_or_a_wrong_key_is_bad_input(oversight, verify, signed, keys):
    assert oversight("verify", "nowhere.zip").exit_code == oversight("verify", ".").exit_code == 2
    run = verify(signed, "--public-key", keys / "sender.key")
    assert (run.exit_code, "not an Ed25519 public key" in run.stderr) == (2, True)


@pytest.mark.parametrize(
    ("limit", "name"), [("file_mb", "report.pdf"), ("decompressed_mb", "report.pdf"), ("blob_mb", "manifest.json")]
)
def test_a_pack_past_a_limit_is_refused_by_name(verify, unsigned, tmp_path, limit, name):
    (tmp_path / "oversight.toml").write_text(f"[limits]\n{limit} = 1", encoding="utf-8")
    run = verify(zip_of(unsigned | {name: b" " * 2_000_000}, ZIP_STORED))
    assert (run.exit_code, f"{limit} = 1" in run.stderr) == (2, True)


def test_a_file_that_lies_about_its_size_is_not_unpacked(unsigned, tmp_path):
    size = 50_000_000
    pack = zip_of(unsigned | {"manifest.json": b" " * size}).replace(struct.pack("<I", size), struct.pack("<I", 100))
    tracemalloc.start()
    checks = checks_of(pack, tmp_path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert ([check.result for check in checks], peak < size / 10) == (["failed"], True)


def test_a_compression_without_a_bound_on_memory_is_not_unpacked(verify, unsigned):
    assert "compressed in a way that no pack uses" in verify(zip_of(unsigned, ZIP_BZIP2)).stdout


@settings(max_examples=300)
@given(st.lists(st.tuples(st.integers(0, 3000), st.integers(1, 255)), min_size=1, max_size=3), st.integers(0, 30))
def test_a_damaged_zip_passes_only_if_every_file_is_intact(unsigned, tmp_path_factory, flips, cut):
    small = resealed({name: name.encode() for name in CONTENTS} | {"manifest.json": unsigned["manifest.json"]})
    pack = bytearray(zip_of(small))
    for place, bits in flips:
        pack[place % len(pack)] ^= bits
    pack = bytes(pack[: -cut if cut > 25 else None])
    try:
        digests = checks_of(pack, tmp_path_factory.getbasetemp())[0]
    except OversightError:
        return
    assert digests.result == "failed" or members_of(pack) == small


def places_in(value, path=()):
    yield path
    inside = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, inner in inside:
        yield from places_in(inner, (*path, key))


ODD_VALUES = [None, True, -1, 0, 2**63, 10**400, 1e308, "", "x", "all", "\0", [], [[]], {}, {"a": 1}]
ODD_VALUES += ["0001-01-01T00:00:00Z", "9999-12-31T23:59:59-12:00", "2026-03-02T09:00:00", "2999-12"]


@settings(max_examples=20)
@given(
    st.sampled_from(["inputs.json", "assessment.json", "software.json", "records.jsonl"]),
    st.sampled_from(ODD_VALUES),
    st.data(),
)
def test_a_resealed_pack_gets_a_result_whatever_it_holds(unsigned, tmp_path_factory, name, odd, data):
    first, rest = unsigned[name].split(b"\n", 1) if name == "records.jsonl" else (unsigned[name], b"")
    holder = whole = [json.loads(first)]
    *path, last = (0, *data.draw(st.sampled_from(list(places_in(whole[0])))))
    for key in path:
        holder = holder[key]
    before, holder[last] = holder[last], odd
    pack = zip_of(resealed(unsigned | {name: json.dumps(whole[0]).encode() + b"\n" + rest}))
    found = {check.subject: check.result for check in checks_of(pack, tmp_path_factory.getbasetemp())}
    assert found["Digests"] == "passed"
    if name == "assessment.json" and before != odd:
        assert found["Figures"] == "failed"
