"""A file, folder or glob as one source."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from hashlib import sha256
from pathlib import Path

from oversight_health.connectors.accounting import amended, combine
from oversight_health.connectors.databases.recognising import read_database
from oversight_health.connectors.databases.sqlite_file import is_sqlite
from oversight_health.connectors.errors import NoApprovalsError
from oversight_health.connectors.locations import source_name
from oversight_health.connectors.logs import own_files
from oversight_health.connectors.logs.cells.dates import looks_dated
from oversight_health.connectors.logs.formats.json_objects import JsonObject
from oversight_health.connectors.logs.formats.kinds import first_objects, is_json, sheets_in, tables_in
from oversight_health.connectors.logs.formats.logfile import LogFile, load
from oversight_health.connectors.logs.headings import heading_score
from oversight_health.connectors.logs.paths import files_at
from oversight_health.connectors.logs.recorded import is_recorded, read_recorded
from oversight_health.connectors.logs.records.assembly import read_tables
from oversight_health.connectors.logs.sheets import chosen_sheets, refuse_missing_sheets, with_sheets
from oversight_health.connectors.logs.table import Table
from oversight_health.connectors.logs.telemetry.permissions import read_telemetry
from oversight_health.connectors.logs.telemetry.signals import is_telemetry
from oversight_health.connectors.reading import Reading
from oversight_health.connectors.source_settings import Progress, ReadSettings, Source


@dataclass(frozen=True)
class JsonFormat:
    """A kind of JSON log with a reader of its own, which is given all of a source's files of that kind together."""

    recognises: Callable[[JsonObject], bool]
    read: Callable[[Sequence[LogFile], Source, ReadSettings], Reading]


JSON_FORMATS = [JsonFormat(is_recorded, read_recorded), JsonFormat(is_telemetry, read_telemetry)]

_MOST_NAMED = 10
# The examples in a README would read as approvals.
_PROSE = (".md", ".rst")


@dataclass
class _Findings:
    """What a source's files have given so far."""

    is_one_file: bool
    readings: list[Reading] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    logs: dict[JsonFormat, list[LogFile]] = field(default_factory=lambda: defaultdict(list))
    sheets: dict[str, None] = field(default_factory=dict)
    digests: dict[str, str] = field(default_factory=dict)
    left_out: dict[str, NoApprovalsError] = field(default_factory=dict)
    own: dict[str, list[Table]] = field(default_factory=dict)
    """The product's own files, with the tables of those that are exports of records."""


def read_files(source: Source, settings: ReadSettings, progress: Progress = lambda _: None) -> Reading:
    """Read every file at the location that holds approvals, and name those that were left out."""
    source, files = settings.with_defaults(source), files_at(source.location)
    wanted = {name: path for name, path in files.items() if not _is_setup(path, settings)} or files
    found = _Findings(is_one_file=len(wanted) == 1)
    for number, (name, path) in enumerate(wanted.items(), 1):
        progress(f"Reading {name}" + ("" if found.is_one_file else f" ({number} of {len(wanted)})"))
        try:
            _gather(path, name, source, settings, progress, found)
        except NoApprovalsError as error:
            found.left_out[name] = error
    refuse_missing_sheets(source.sheets, list(found.sheets), source_name(source))
    for kind, logs in found.logs.items():
        try:
            found.readings.append(kind.read(logs, source, settings))
        except NoApprovalsError as error:
            found.left_out |= {log.name: error for log in logs}

    progress(f"Working out the records in {source_name(source)}")
    unread = _read_tables(found.tables, source, found)
    if not found.readings and not any(_has_dates(table) for table, _ in unread):
        unread += _read_tables(_take_exports(found), source, found)
    if not found.readings:
        raise _nothing_found(source, unread, found)
    # A sheet of notes or totals is no loss, but one with a column of dates could be a log.
    names = [*found.left_out, *(table.name for table, _ in unread if table.name in files or _has_dates(table))]
    reading = amended(combine(source_name(source), found.readings), _left_out(names, list(found.own)))
    reading = with_sheets(reading, list(found.sheets), found.tables, source.sheets)
    digests = sorted(digest for name, digest in found.digests.items() if name not in found.own)
    whole = digests[0] if len(digests) == 1 else sha256("".join(digests).encode()).hexdigest()
    return replace(reading, account=replace(reading.account, digest=whole))


def _is_setup(path: Path, settings: ReadSettings) -> bool:
    """The settings file and the roster are often kept with the logs."""
    return path.name == "oversight.toml" or (
        settings.roster is not None and path.resolve() == Path(settings.roster).resolve()
    )


def _gather(
    path: Path, name: str, source: Source, settings: ReadSettings, progress: Progress, found: _Findings
) -> None:
    if not found.is_one_file and path.suffix.lower() in _PROSE:
        raise NoApprovalsError(f"{name} is a document.", "location")
    is_database, is_from_pack = is_sqlite(path), own_files.is_from_pack(path)
    if is_from_pack and path.name != own_files.PACK_RECORDS:
        found.own[name] = []
    elif not is_database:
        _gather_file(load(path, name, source.encoding, settings.limits), source, found, is_from_pack)
    elif not found.is_one_file and own_files.is_history(path):
        found.own[name] = []
    else:
        reading = read_database(source.model_copy(update={"location": str(path)}), settings, progress)
        found.readings.append(reading)
        # A live database is more than its file, so the digest is of the records it gave.
        found.digests[name] = sha256(reading.records.drop("source").sort("record_id").write_csv().encode()).hexdigest()


def _gather_file(file: LogFile, source: Source, found: _Findings, is_from_pack: bool) -> None:
    found.digests[file.name] = file.digest
    named = list(filter(None, source.columns.values()))
    score = partial(heading_score, named)
    objects = first_objects(file) if is_json(file, score) else []
    if kind := next((kind for kind in JSON_FORMATS if any(map(kind.recognises, objects))), None):
        found.logs[kind].append(file)
        return
    if own_files.is_pack(file) or any(map(own_files.is_assessment, objects)):
        found.own[file.name] = []
        return
    sheets = sheets_in(file)
    reported = own_files.report_record_sheets(sheets)
    if reported and not found.is_one_file:
        found.own[file.name] = []
        return
    tables = tables_in(file, score, chosen_sheets(source.sheets or reported, sheets, file.name), named)
    if not any(table.cells.width > 1 or table.cells.height or table.skips.counts for table in tables):
        raise NoApprovalsError(f"{file.name} is empty. Export it again, or check the path.", "location")
    is_export = is_from_pack or any(own_files.is_export(table, source_name(source)) for table in tables)
    if is_export and not found.is_one_file:
        found.own[file.name] = tables
    else:
        found.tables += tables
        found.sheets |= dict.fromkeys(sheets)


def _read_tables(tables: Sequence[Table], source: Source, found: _Findings) -> list[tuple[Table, NoApprovalsError]]:
    reading, unread = read_tables(tables, source) if tables else (None, [])
    found.readings += [reading] if reading else []
    return unread


def _take_exports(found: _Findings) -> list[Table]:
    """With no log beside them, the exports are the source. A pseudonymised one would repeat a plain one's records."""
    exports = [name for name, tables in found.own.items() if tables]
    plain = [name for name in exports if not any(map(own_files.is_pseudonymised, found.own[name]))]
    return [table for name in plain or exports for table in found.own.pop(name)]


def _has_dates(table: Table) -> bool:
    return any(looks_dated(sample) for name in table.cells.columns if (sample := table.sample(name)).len() > 1)


def _nothing_found(
    source: Source, unread: Sequence[tuple[Table, NoApprovalsError]], found: _Findings
) -> NoApprovalsError:
    """The reason given for the table that is likeliest to be the log."""
    if unread:
        return max(unread, key=lambda pair: (_has_dates(pair[0]), pair[0].cells.height * pair[0].cells.width))[1]
    if not found.left_out:
        return NoApprovalsError(
            f"Oversight Health itself wrote {_listed(list(found.own))}, so there is nothing new to read. "
            "Name the log or database that the approvals are in.",
            "location",
        )
    first, *others = found.left_out.values()
    return (
        NoApprovalsError(f"No file in {source_name(source)} holds approvals. {first}", "location") if others else first
    )


def _left_out(unrecognised: Sequence[str], own: Sequence[str]) -> Iterator[str]:
    if unrecognised:
        yield (
            f"no approvals were recognised in {_listed(unrecognised)}, so nothing there is counted. "
            "If one does hold approvals, give it as a source of its own to see what it needs."
        )
    if own:
        yield (
            f"left out {_listed(own)}, which Oversight Health wrote, so that no decision counts twice. "
            "Keep such files in another folder. To read an export of records, give it as a source of its own."
        )


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more
