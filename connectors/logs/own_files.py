"""Recognising what the product itself wrote. Beside the logs that it came from, it would count them twice."""

from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from oversight_health.connectors.databases.sqlite_file import begin_snapshot, open_sqlite
from oversight_health.connectors.identity.digests import DIGEST
from oversight_health.connectors.logs.formats.json_files import JsonObject
from oversight_health.connectors.logs.formats.logfile import LogFile
from oversight_health.connectors.logs.headings import is_own_export
from oversight_health.connectors.logs.table import Table

PACK_RECORDS = "records.jsonl"

_PSEUDONYM = "^id-[0-9a-f]{24}$"
_IN_A_PACK = {"manifest.json", PACK_RECORDS}
_WITH_A_PACK = ("README.txt", "report.pdf", "manifest.sig", "software.json")


def is_history(database: Path) -> bool:
    with open_sqlite(database) as file:
        return "oversight_records" in begin_snapshot(file)


def is_from_pack(path: Path) -> bool:
    return path.name in (*_IN_A_PACK, *_WITH_A_PACK) and all(path.with_name(name).is_file() for name in _IN_A_PACK)


def is_pack(file: LogFile) -> bool:
    if file.container != "workbook":
        return False
    try:
        with ZipFile(BytesIO(file.content)) as archive:
            return {name.rpartition("/")[2] for name in archive.namelist()} >= _IN_A_PACK
    except (BadZipFile, ValueError, NotImplementedError):
        return False


def is_assessment(found: JsonObject) -> bool:
    """What `check --format json` prints, or a pack's inputs."""
    return found.keys() >= {"method_version", "as_of", "policy", "sources"}


def report_record_sheets(sheets: Sequence[str]) -> list[str]:
    """The sheets of records, if these are the sheets of a report's workbook."""
    is_report = {"Sample for re-review", "Finding records", "Records"} <= set(sheets)
    return [sheet for sheet in sheets if is_report and sheet.partition(" (")[0] == "Records"]


def is_export(table: Table, source: str) -> bool:
    """Whether `oversight records` wrote a table. A user's log can have its columns, but not its ids or source name."""
    if not is_own_export(table.cells.columns) or "source" not in table.cells.columns:
        return False
    is_made_here = table.column("record_id").str.contains(f"{DIGEST}|{_PSEUDONYM}") | (table.column("source") == source)
    return (is_made_here & table.column("source").is_not_null() & table.column("origin").is_not_null()).any()


def is_pseudonymised(export: Table) -> bool:
    return export.column("record_id").str.contains(_PSEUDONYM).any()
