"""Verifying a pack: its digests, its signature, its figures, and the documents that show them."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import BytesIO
from itertools import islice
from pathlib import Path
from typing import Any, Literal, TypeVar
from zipfile import ZipFile

import orjson
import polars as pl
import typst
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from polars.exceptions import PanicException, PolarsError
from pydantic import BaseModel, ValidationError

from oversight_health.analytics.assessment import METHOD_VERSION
from oversight_health.analytics.audiences.groups import ANONYMOUS_SCHEMA
from oversight_health.analytics.wording import counted, listed
from oversight_health.connectors.action import IS_CALL, no_actions
from oversight_health.connectors.errors import SettingsError
from oversight_health.connectors.source_settings import Limits
from oversight_health.evidence.evidence_settings import ReportSettings
from oversight_health.evidence.pack import manifest, method_1
from oversight_health.evidence.pack.archive import ZIP_FAULTS, Archive, DamagedError, opening_pack
from oversight_health.evidence.pack.contents import Contents, contents_of
from oversight_health.evidence.pack.figures import Figures, differences, given_figures, miscounts
from oversight_health.evidence.pack.fonts import MissingFontError
from oversight_health.evidence.pack.inputs import Inputs, actions_from_lines, records_from_lines, rows_from_lines
from oversight_health.evidence.pack.manifest import Manifest, Software
from oversight_health.evidence.pack.outputs import readme_of, software_with, using_temporary_files
from oversight_health.evidence.pack.pdf import pdf_of
from oversight_health.evidence.pack.period_report import Report, product_version
from oversight_health.evidence.pack.signing import is_signed_by
from oversight_health.evidence.pack.workbook import workbook_of

Model = TypeVar("Model", bound=BaseModel)

# When a release changes the method, the old counting is kept here, so that packs made with it still verify.
EARLIER_METHODS = {1: method_1.recount}

_MOST_LISTED = 5


@dataclass(frozen=True)
class Check:
    subject: Literal["Digests", "Signature", "Figures", "Verdicts", "Sentences", "Workbook", "PDF"]
    result: Literal["passed", "failed", "not checked", "as stated"]
    detail: str


class _Versioned(BaseModel):
    method_version: int
    minimum_group: int | None = None


def verify_pack(
    file: Path, public_key: Ed25519PublicKey | None, limits: Limits, settings: ReportSettings
) -> list[Check]:
    """Every check that could be made. What fails its digests or its signature is read no further."""
    with opening_pack(file, limits) as pack:
        try:
            listing = _intact_manifest(pack)
            checks = [_digests_passed(pack, listing), _signature(pack, listing, public_key)]
        except DamagedError as damage:
            return [Check("Digests", "failed", str(damage))]
        try:
            return checks if checks[-1].result == "failed" else [*checks, *_recomputed(pack, settings)]
        except DamagedError as damage:
            return [*checks, Check("Figures", "failed", str(damage))]


def _intact_manifest(pack: Archive) -> Manifest:
    if manifest.MANIFEST not in pack.names:
        raise DamagedError(f"{manifest.MANIFEST} is missing.")
    listing = _parsed(pack, manifest.MANIFEST, Manifest)
    if listing.format not in manifest.FORMATS:
        raise DamagedError(
            f"The manifest gives format {listing.format}. It was changed, or needs a later release to read."
        )
    if listing.to_bytes() != pack.read(manifest.MANIFEST) or set(listing.sha256) != manifest.FORMATS[listing.format]:
        raise DamagedError(f"{manifest.MANIFEST} has been changed.")
    expected = {*listing.sha256, manifest.MANIFEST}
    if listing.signed_by:
        expected.add(manifest.SIGNATURE)
    present = Counter(pack.names)
    faults = {
        "Missing": expected - set(present),
        "Not in the manifest": set(present) - expected,
        "In the pack more than once": {name for name, times in present.items() if times > 1},
        "Changed": {name for name, digest in listing.sha256.items() if name in present and pack.digest(name) != digest},
    }
    if found := [
        f"{fault}: {listed([name[:80] for name in sorted(names)])}." for fault, names in faults.items() if names
    ]:
        raise DamagedError(" ".join(found))
    return listing


def _digests_passed(pack: Archive, listing: Manifest) -> Check:
    detail = f"All {len(listing.sha256)} files match the manifest."
    if pack.desktop_files:
        detail += f" Ignored: {counted(pack.desktop_files, 'hidden file')} of the kind that macOS or Windows adds."
    return Check("Digests", "passed", detail)


def _signature(pack: Archive, listing: Manifest, public_key: Ed25519PublicKey | None) -> Check:
    if listing.signed_by is None:
        if public_key:
            return Check(
                "Signature", "failed", "A key was given, but the pack is not signed, or its signature was removed."
            )
        return Check("Signature", "not checked", "The pack is unsigned, so it shows consistency, not origin.")
    signed = pack.read(manifest.SIGNATURE), pack.read(manifest.MANIFEST)
    if not is_signed_by(Ed25519PublicKey.from_public_bytes(bytes.fromhex(listing.signed_by)), *signed):
        return Check("Signature", "failed", "The signature or the manifest has been changed since signing.")
    if public_key is None:
        return Check(
            "Signature",
            "not checked",
            "The pack is signed, but anyone can sign one. Until you give the sender's key with --public-key, it shows "
            "consistency, not origin.",
        )
    if is_signed_by(public_key, *signed):
        return Check("Signature", "passed", "Signed by the holder of the key you gave, and unchanged since.")
    return Check("Signature", "failed", "The pack was not signed with the key you gave.")


def _recomputed(pack: Archive, settings: ReportSettings) -> Iterator[Check]:
    software = _parsed(pack, manifest.SOFTWARE, Software)
    made = _parsed(pack, manifest.INPUTS, _Versioned)
    method = made.method_version
    if method != _parsed(pack, manifest.ASSESSMENT, _Versioned).method_version:
        raise DamagedError(f"{manifest.ASSESSMENT} and {manifest.INPUTS} give different method versions.")
    release = f"release {software.product_version[:40]}"
    if made.minimum_group:
        yield from _of_teams(pack)
        return
    if method != METHOD_VERSION:
        yield _recounted(pack, method, release)
        why = f"The pack uses method version {method}, and this release uses {METHOD_VERSION}."
        yield Check(
            "Verdicts", "not checked", f"{why} To recompute its statuses and findings, verify it with {release}."
        )
        for document in ("Workbook", "PDF"):
            yield Check(document, "not checked", "It can be made again only along with the verdicts.")
        return
    same_release = software.product_version == product_version()
    report = _report_from(pack, settings)
    _refuse(differences(_json(pack, manifest.ASSESSMENT), report.assessment.to_dict(), same_release=same_release))
    if same_release and pack.read(manifest.README) != readme_of(report):
        raise DamagedError(f"{manifest.README} is not the one that goes with these inputs.")
    simulated = "simulated " if report.inputs.simulated else ""
    advice = " Its advice was not recomputed: that rests on arguments which it lacks." if report.inputs.advice else ""
    calls = report.actions.filter(IS_CALL).height
    acted = f" and {counted(calls, 'action')}" if calls else ""
    yield Check(
        "Figures",
        "passed",
        f"The assessment of {report.verdict.period.title} was recomputed from "
        f"{counted(report.records.height, f'{simulated}record')}{acted}, and agrees.{advice}",
    )
    if not same_release:
        detail = f"Its sentences were not compared, nor the figures within them, as it was made by {release}."
        yield Check("Sentences", "not checked", detail)
    with using_temporary_files(), _distrusting_values(typst.TypstError):
        contents = contents_of(report)
        yield _workbook(pack, contents, software)
        yield _pdf(pack, contents, software)


def _of_teams(pack: Archive) -> Iterator[Check]:
    periods = _parsed(pack, manifest.ASSESSMENT, Figures).periods
    with _distrusting_values(SettingsError):
        [period], decisions = periods, rows_from_lines(pack.read(manifest.RECORDS), ANONYMOUS_SCHEMA, "decisions")
        _refuse(miscounts(period, decisions))
    if given_figures(period):
        rows = counted(decisions.height, "anonymous decision")
        yield Check("Figures", "passed", f"Decisions, approval rates, waits and speed agree with its {rows}.")
    else:
        yield Check("Figures", "as stated", "It withholds every rate, so there is nothing to recount.")
    yield Check(
        "Verdicts",
        "as stated",
        "None was recomputed: not the period's, any gate's, any finding, control check or advice. Nor were the teams' "
        "figures, the other measures, the PDF or the workbook. They take names and times, which this pack leaves out.",
    )


def _recounted(pack: Archive, method: int, release: str) -> Check:
    """Count as the pack's method did. One that this release does not know is held to this release's counting."""
    later = (
        f" A later method may count differently, so verify it with {release} too." if method > METHOD_VERSION else ""
    )
    try:
        inputs = _parsed(pack, manifest.INPUTS, Inputs)
        stated = _parsed(pack, manifest.ASSESSMENT, Figures)
    except DamagedError as damage:
        if later:
            return Check("Figures", "not checked", f"{damage} It may need {release}.")
        raise
    records = _records(pack, inputs)
    with _distrusting_values(SettingsError):
        if recount := EARLIER_METHODS.get(method):
            period = recount(records, inputs.period, inputs.policy.timezone)
        else:
            [period] = inputs.assess(records).to_dict()["periods"]
        computed = Figures.model_validate({"sources": list(map(vars, inputs.sources)), "periods": [period]})
    _refuse(differences(stated.comparable(), computed.comparable()), later)
    counted_from = counted(records.height, "simulated record" if inputs.simulated else "record")
    return Check("Figures", "passed", f"The counts, rates and medians were recomputed from {counted_from}, and agree.")


def _refuse(found: Iterator[str], advice: str = "") -> None:
    if first := list(islice(found, _MOST_LISTED)):
        raise DamagedError(f"{manifest.ASSESSMENT} does not follow from the records: {'; '.join(first)}.{advice}")


@contextmanager
def _distrusting_values(also: type[Exception]) -> Iterator[None]:
    """A forged pack can hold values of the right type that no reader would have let through."""
    try:
        yield
    except (ValueError, LookupError, ArithmeticError, PolarsError, PanicException, also) as error:
        problem = str(error).partition("\n")[0][:200].rstrip(".")
        raise DamagedError(f"The pack's records, actions and inputs cannot be assessed: {problem}.") from None


def _report_from(pack: Archive, settings: ReportSettings) -> Report:
    inputs = _parsed(pack, manifest.INPUTS, Inputs)
    records = _records(pack, inputs)
    with _distrusting_values(SettingsError):
        actions = actions_from_lines(pack.read(manifest.ACTIONS)) if manifest.ACTIONS in pack.names else no_actions()
        return Report(inputs, records, inputs.assess(records, actions), settings, actions=actions)


def _records(pack: Archive, inputs: Inputs) -> pl.DataFrame:
    lines = pack.read(manifest.RECORDS)
    with _distrusting_values(SettingsError):
        records = records_from_lines(lines)
    used = sum(source.records for source in inputs.sources)
    if used != records.height + inputs.later_records:
        raise DamagedError(
            f"The sources gave {counted(used, 'record')}, but the pack holds {records.height:,} and accounts for "
            f"{inputs.later_records:,} later ones."
        )
    return records


def _workbook(pack: Archive, contents: Contents, software: Software) -> Check:
    same = _same_workbook(pack.read(manifest.WORKBOOK), workbook_of(contents))
    return _document("Workbook", same, software, software_with(software.fonts))


def _same_workbook(enclosed: bytes, rebuilt: bytes) -> bool:
    """A workbook is a zip, and two versions of zlib can compress the same parts differently."""
    if enclosed == rebuilt:
        return True
    try:
        with ZipFile(BytesIO(enclosed)) as theirs, ZipFile(BytesIO(rebuilt)) as ours:
            if _parts_of(theirs) != _parts_of(ours):
                return False
            one, other = Archive(theirs, Limits()), Archive(ours, Limits())
            return all(one.digest(name) == other.digest(name) for name in other.names)
    except (DamagedError, *ZIP_FAULTS):
        return False


def _parts_of(workbook: ZipFile) -> list[tuple[str, int]]:
    return [(entry.orig_filename, entry.file_size) for entry in workbook.infolist()]


def _pdf(pack: Archive, contents: Contents, software: Software) -> Check:
    try:
        pdf = pdf_of(contents)
    except MissingFontError as error:
        return Check("PDF", "not checked", f"It could not be drawn again for comparison. {error}")
    return _document("PDF", pdf.data == pack.read(manifest.PDF), software, software_with(pdf.fonts))


def _document(subject: Literal["Workbook", "PDF"], same: bool, theirs: Software, ours: Software) -> Check:
    """A document that comes out differently has been changed, unless other software could account for it."""
    if same:
        return Check(subject, "passed", "It was made again from the records, and is the same.")
    if theirs == ours:
        return Check(subject, "failed", "It is not the one that the enclosed records give.")
    others = [f"release {theirs.product_version}"] if theirs.product_version != ours.product_version else []
    others += [f"{name} {used}" for name, used in theirs.libraries.items() if ours.libraries.get(name) != used]
    if theirs.fonts != ours.fonts:
        others.append("other fonts")
    return Check(
        subject,
        "not checked",
        f"It differs from the one made here, which may only be because it was made with "
        f"{listed([other[:60] for other in others]) or 'other software'}. Unless the signature passed, take your "
        f"figures from {manifest.ASSESSMENT}.",
    )


def _json(pack: Archive, name: str) -> Any:
    try:
        return orjson.loads(pack.read(name))
    except orjson.JSONDecodeError:
        raise DamagedError(f"{name} is not valid JSON.") from None


def _parsed(pack: Archive, name: str, model: type[Model]) -> Model:
    try:
        return model.model_validate_json(pack.read(name))
    except ValidationError as error:
        first = error.errors()[0]
        problem = ": ".join(filter(None, [".".join(map(str, first["loc"])), first["msg"]]))
        raise DamagedError(f"{name} cannot be read: {problem[:200]}.") from None
