"""A report as the bytes of a file. The same report always gives the same bytes."""

import platform
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from hashlib import sha256
from importlib.metadata import version
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from matplotlib.ft2font import __freetype_version__

from oversight_health.connectors.errors import OversightError
from oversight_health.evidence.pack import manifest
from oversight_health.evidence.pack.contents import SIMULATED, TITLE, contents_of
from oversight_health.evidence.pack.inputs import records_as_lines
from oversight_health.evidence.pack.manifest import Manifest, Software, json_bytes
from oversight_health.evidence.pack.pdf import pdf_of
from oversight_health.evidence.pack.period_report import Report, product_version
from oversight_health.evidence.pack.signing import signing_key_in
from oversight_health.evidence.pack.workbook import workbook_of

_GUIDE = """
report.pdf        The report. Start here.
workbook.xlsx     Its tables, the period's records and actions, and a random sample of approvals to review again.
assessment.json   The figures and findings, for programs.
records.jsonl     The records they were computed from, with the earlier ones that baselines need.
actions.jsonl     If the sources show any, the agent's tool calls in the period.
inputs.json       All else they were computed from: policy, roster, sources, reviews, time and method version.
software.json     The versions and fonts that drew the PDF and the workbook.
manifest.json     The SHA-256 digest of each file above, and of this one.
manifest.sig      In a signed pack, the Ed25519 signature of the manifest.

To check the pack, install oversight-health and run this on the zip file as you received it:

    oversight verify PACK.zip --public-key KEY.pem

Get the public key from the sender by another route than the pack. Without it, or for an unsigned
pack, the check shows that the files agree with each other, and not who made them.
"""


def pdf_bytes(report: Report) -> bytes:
    with using_temporary_files():
        return pdf_of(contents_of(report)).data


def workbook_bytes(report: Report) -> bytes:
    with using_temporary_files():
        return workbook_of(contents_of(report))


def pack_bytes(report: Report) -> bytes:
    """The evidence pack, signed when the report's settings name a key."""
    key = signing_key_in(report.settings)
    contents = contents_of(report)
    with using_temporary_files():
        pdf, workbook = pdf_of(contents), workbook_of(contents)
    members = {
        manifest.README: readme_of(report),
        manifest.PDF: pdf.data,
        manifest.WORKBOOK: workbook,
        manifest.ASSESSMENT: f"{report.assessment.to_json()}\n".encode(),
        manifest.RECORDS: records_as_lines(report.records if report.decisions is None else report.decisions),
        manifest.INPUTS: json_bytes(report.inputs.model_dump(mode="json")),
        manifest.SOFTWARE: json_bytes(software_with(pdf.fonts).model_dump()),
    }
    if report.actions.height:
        members[manifest.ACTIONS] = records_as_lines(report.actions)
    return _zipped(members | _seal(members, key))


WRITERS: dict[str, Callable[[Report], bytes]] = {".zip": pack_bytes, ".pdf": pdf_bytes, ".xlsx": workbook_bytes}


def readme_of(report: Report) -> bytes:
    lines = [f"{TITLE}: evidence pack for {report.verdict.period.title}"]
    if report.inputs.simulated:
        lines.append(SIMULATED)
    if report.inputs.minimum_group:
        lines.append(
            "This pack profiles nobody. In place of records it has the period's decisions, with no name, text, id or\n"
            "day. Counts, rates and medians can be recomputed from them, and verdicts cannot."
        )
    return "\n".join([*lines, _GUIDE]).encode()


def software_with(fonts: dict[str, str]) -> Software:
    libraries = {name: version(name) for name in ("matplotlib", "numpy", "polars", "scipy", "typst", "xlsxwriter")}
    libraries |= {"freetype": __freetype_version__, "system": f"{platform.system()} {platform.machine()}"}
    return Software(product_version=product_version(), libraries=libraries, fonts=fonts)


@contextmanager
def using_temporary_files() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OversightError(
            f"Cannot write the report's temporary files: {error.strerror or error}. Nothing was changed. "
            "Free some space, or set TMPDIR to a folder that has some."
        ) from None


def _seal(members: Mapping[str, bytes], key: Ed25519PrivateKey | None) -> dict[str, bytes]:
    listing = Manifest(
        format=next(number for number, names in manifest.FORMATS.items() if names == set(members)),
        sha256={name: sha256(data).hexdigest() for name, data in members.items()},
        signed_by=key.public_key().public_bytes_raw().hex() if key else None,
    ).to_bytes()
    return {manifest.MANIFEST: listing} | ({manifest.SIGNATURE: key.sign(listing)} if key else {})


def _zipped(members: Mapping[str, bytes]) -> bytes:
    file = BytesIO()
    with ZipFile(file, "w") as archive:
        for name, data in members.items():
            # Left alone, an entry would carry the clock's time and the kind of system that wrote it.
            entry = ZipInfo(name)
            entry.create_system, entry.external_attr = 3, 0o100644 << 16
            archive.writestr(entry, data, ZIP_DEFLATED)
    return file.getvalue()
