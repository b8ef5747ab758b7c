"""Small logs to report on, and ways to look inside and tamper with what comes out."""

import csv
import json
import random
import shutil
from datetime import timedelta
from hashlib import sha256
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile

import pytest
from openpyxl import load_workbook
from pypdf import PdfReader

from oversight_health.evidence.pack.manifest import json_bytes
from oversight_health.workspace import Workspace
from tests.support.records import at

AS_OF = "2026-05-02T09:00:00Z"


def program(name):
    """The path of a program that the product does not need. Without it, the test is skipped."""
    return shutil.which(name) or pytest.skip(f"{name} is not on PATH")


def approvals(
    approvers=("Ana Ruiz", "Ben Okafor", "Chloé Marchand"), gates=("refund",), months=(3,), each=12, hasty=()
):
    """Rows of a log, `each` for every approver and month. The `hasty` approve everything within two seconds."""
    draw, rows = random.Random(7), []
    for month in months:
        for place, approver in enumerate(approvers):
            for number in range(each):
                asked = at(f"2026-{month:02d}-{2 + number % 25:02d}T09:00:00", 61 * place + 900 * (number // 25))
                took = 2 if approver in hasty else draw.randint(30, 200)
                queued = 600 + 47 * number + 500 * place
                rows.append(
                    {
                        "record_id": f"r-{month}-{place}-{number}",
                        "thread_id": f"t-{month}-{place}-{number}",
                        "gate": gates[(place + number) % len(gates)],
                        "outcome": "rejected" if number % 4 == 3 and approver not in hasty else "approved",
                        "approver": approver,
                        "requested_at": asked.isoformat(),
                        "opened_at": (asked + timedelta(seconds=queued)).isoformat(),
                        "decided_at": (asked + timedelta(seconds=queued + took)).isoformat(),
                        "shown": " ".join(["Refund the order in full because the parcel never came."] * 4),
                        "executed": number % 4 != 3 or approver in hasty,
                    }
                )
    return rows


def write_log(file, rows):
    with file.open("w", encoding="utf-8", newline="") as opened:
        writer = csv.DictWriter(opened, list(dict.fromkeys(key for row in rows for key in row)))
        writer.writeheader()
        writer.writerows(rows)
    return file


def report_of(folder, rows, period=None, settings=""):
    (folder / "oversight.toml").write_text(settings, encoding="utf-8")
    workspace = Workspace.open([str(write_log(folder / "log.csv", rows))], config=folder / "oversight.toml")
    return workspace.report(workspace.read(), period, AS_OF)


def members_of(zipped):
    with ZipFile(BytesIO(zipped)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zip_of(members, method=ZIP_DEFLATED):
    file = BytesIO()
    with ZipFile(file, "w", method) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return file.getvalue()


def resealed(members, **changed):
    """The members with each digest computed again, as a forger would, and other keys of the manifest `changed`."""
    manifest = json.loads(members["manifest.json"]) | changed
    manifest["sha256"] = {name: sha256(members[name]).hexdigest() for name in manifest["sha256"]}
    return members | {"manifest.json": json_bytes(manifest)}


def pages_of(pdf):
    """The text of each page, on one line."""
    return [" ".join(page.extract_text().replace("\u200b", "").split()) for page in PdfReader(BytesIO(pdf)).pages]


def sheets_of(workbook):
    """Each sheet's rows, as dictionaries under its headings."""
    book = load_workbook(BytesIO(workbook))
    tables = {sheet.title: list(sheet.iter_rows(min_row=4, values_only=True)) for sheet in book}
    return {title: [dict(zip(rows[0], row, strict=True)) for row in rows[1:]] for title, rows in tables.items()}
