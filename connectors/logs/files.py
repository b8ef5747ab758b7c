"""A file, folder or glob as one source."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from hashlib import file_digest, sha256
from math import prod
from pathlib import Path

from pydantic import TypeAdapter
from xxhash import xxh3_128

from oversight_health.connectors.accounting import amended, combine, quoted
from oversight_health.connectors.databases.recognising import read_database
from oversight_health.connectors.databases.sqlite_file import is_sqlite
from oversight_health.connectors.errors import MappingError, NoApprovalsError
from oversight_health.connectors.locations import source_name
from oversight_health.connectors.logs import own_files
from oversight_health.connectors.logs.cells.dates import looks_dated
from oversight_health.connectors.logs.formats.json_files import JsonObject
from oversight_health.connectors.logs.formats.kinds import first_objects, is_json, sheets_in, tables_in
from oversight_health.connectors.logs.formats.logfile import LogFile, load
from oversight_health.connectors.logs.headings import heading_score
from oversight_health.connectors.logs.paths import files_at
from oversight_health.connectors.logs.recorded import is_recorded, read_recorded
from oversight_health.connectors.logs.records.assembly import read_tables
from oversight_health.connectors.logs.table import Table
from oversight_health.connectors.logs.telemetry.otlp import is_telemetry
from oversight_health.connectors.logs.telemetry.permissions import read_telemetry
from oversight_health.connectors.reading import Reading, SourceAccount
from oversight_health.connectors.record import no_records
from oversight_health.connectors.source_settings import Progress, ReadSettings, Source

JsonReader = Callable[[Sequence[LogFile], Source, ReadSettings], Reading]

JSON_FORMATS: dict[JsonReader, Callable[[JsonObject], bool]] = {
    read_recorded: is_recorded,
    read_telemetry: is_telemetry,
}
"""The JSON logs with a reader of their own, each with a test of one object. A reader gets all its files together."""

_MOST_NAMED = 10
# The examples in a README would read as approvals.
_PROSE = (".md", ".rst")

_ACCOUNT = TypeAdapter(SourceAccount)


def read_if_changed(source: Source, settings: ReadSettings, progress: Progress, bookmark: bytes | None) -> Reading:
    """Pass over files that are byte for byte as they were. The bookmark is their fingerprint, then their account."""
    # Taken before the read, so that a line written in between makes the next read a full one.
    fingerprint = _fingerprint(source.location)
    if fingerprint and bookmark and bookmark.startswith(fingerprint):
        account = _ACCOUNT.validate_json(bookmark.removeprefix(fingerprint))
        return Reading(no_records(), account, bookmark=bookmark, is_unchanged=True)
    reading = read_files(source, settings, progress)
    return replace(reading, bookmark=fingerprint and fingerprint + _ACCOUNT.dump_json(reading.account))


def _fingerprint(location: str) -> bytes | None:
    """A digest of the files. None if one is a database, since a live one is more than its file."""
    whole = xxh3_128()
    for name, path in files_at(location).items():
        if is_sqlite(path):
            return None
        try:
            with path.open("rb") as file:
                whole.update(name.encode(errors="replace") + file_digest(file, xxh3_128).digest())
        except OSError:
            return None
    return whole.digest()


def read_files(source: Source, settings: ReadSettings, progress: Progress = lambda _: None) -> Reading:
    """Read every file at the location that holds approvals, and name those that were left out."""
    files = files_at(source.location)
    wanted = {name: path for name, path in files.items() if not _is_setup(path, settings)} or files
    return _Folder(wanted, settings.with_defaults(source), settings, progress).read()


class _Folder:
    """A source's files. They are first sorted by kind, and then those of each kind are read together."""

    def __init__(self, files: Mapping[str, Path], source: Source, settings: ReadSettings, progress: Progress) -> None:
        self.files, self.source, self.settings, self.progress = files, source, settings, progress
        self.name, self.is_one_file = source_name(source), len(files) == 1
        self.readings: list[Reading] = []
        self.tables: list[Table] = []
        self.logs: dict[JsonReader, list[LogFile]] = defaultdict(list)
        self.sheets: dict[str, None] = {}
        self.digests: dict[str, str] = {}
        self.left_out: dict[str, NoApprovalsError] = {}
        self.unread: list[tuple[Table, NoApprovalsError]] = []
        self.own: dict[str, list[Table]] = {}
        """The product's own files, with the tables of those that are exports of records."""

    def read(self) -> Reading:
        for number, (name, path) in enumerate(self.files.items(), 1):
            self.progress(f"Reading {name}" + ("" if self.is_one_file else f" ({number} of {len(self.files)})"))
            try:
                self._add(name, path)
            except NoApprovalsError as error:
                self.left_out[name] = error
        _refuse_missing_sheets(self.source.sheets, list(self.sheets), self.name)
        for read, logs in self.logs.items():
            try:
                self.readings.append(read(logs, self.source, self.settings))
            except NoApprovalsError as error:
                self.left_out |= {log.name: error for log in logs}

        self.progress(f"Working out the records in {self.name}")
        self._read_tables(self.tables)
        if not self.readings and not any(_has_dates(table) for table, _ in self.unread):
            self._read_tables(self._take_exports())
        if not self.readings:
            raise self._nothing_found()
        reading = combine(self.name, self.readings)
        digests = sorted(digest for name, digest in self.digests.items() if name not in self.own)
        whole = digests[0] if len(digests) == 1 else sha256("".join(digests).encode()).hexdigest()
        sheets = self._records_by_sheet(reading) if self.sheets else {}
        return amended(reading, self._warnings(sheets), digest=whole, sheets=sheets)

    def _add(self, name: str, path: Path) -> None:
        if not self.is_one_file and path.suffix.lower() in _PROSE:
            raise NoApprovalsError(f"{name} is a document.", "location")
        is_database, is_from_pack = is_sqlite(path), own_files.is_from_pack(path)
        if is_from_pack and path.name != own_files.PACK_RECORDS:
            self.own[name] = []
        elif not is_database:
            self._add_file(load(path, name, self.source.encoding, self.settings.limits), is_from_pack)
        elif not self.is_one_file and own_files.is_history(path):
            self.own[name] = []
        else:
            database = self.source.model_copy(update={"location": str(path)})
            self.readings.append(reading := read_database(database, self.settings, self.progress))
            # A live database is more than its file, so the digest is of the records it gave.
            records = reading.records.drop("source").sort("record_id")
            self.digests[name] = sha256(records.write_csv().encode()).hexdigest()

    def _add_file(self, file: LogFile, is_from_pack: bool) -> None:
        self.digests[file.name] = file.digest
        named = list(filter(None, self.source.columns.values()))
        score = partial(heading_score, named)
        objects = first_objects(file) if is_json(file, score) else []
        for read, recognises in JSON_FORMATS.items():
            if any(map(recognises, objects)):
                self.logs[read].append(file)
                return
        if own_files.is_pack(file) or any(map(own_files.is_assessment, objects)):
            self.own[file.name] = []
            return
        sheets = sheets_in(file)
        reported = own_files.report_record_sheets(sheets)
        if reported and not self.is_one_file:
            self.own[file.name] = []
            return
        chosen = _chosen_sheets(self.source.sheets or reported, sheets, file.name)
        tables = tables_in(file, score, chosen, named, is_log=True)
        if not any(table.cells.width > 1 or table.cells.height or table.skips.counts for table in tables):
            raise NoApprovalsError(f"{file.name} is empty. Export it again, or check the path.", "location")
        is_export = is_from_pack or any(own_files.is_export(table, self.name) for table in tables)
        if is_export and not self.is_one_file:
            self.own[file.name] = tables
        else:
            self.tables += tables
            self.sheets |= dict.fromkeys(sheets)

    def _read_tables(self, tables: Sequence[Table]) -> None:
        if tables:
            reading, unread = read_tables(tables, self.source)
            self.readings += [reading] if reading else []
            self.unread += unread

    def _take_exports(self) -> list[Table]:
        """The product's exports, for when no log is beside them. A pseudonymised one would repeat a plain one."""
        exports = [name for name, tables in self.own.items() if tables]
        plain = [name for name in exports if not any(map(own_files.is_pseudonymised, self.own[name]))]
        return [table for name in plain or exports for table in self.own.pop(name)]

    def _nothing_found(self) -> NoApprovalsError:
        """The reason given for the table that is likeliest to be the log."""
        if self.unread:
            return max(self.unread, key=lambda pair: (_has_dates(pair[0]), prod(pair[0].cells.shape)))[1]
        if not self.left_out:
            return NoApprovalsError(
                f"Oversight Health itself wrote {_listed(list(self.own))}, so there is nothing new to read. "
                "Name the log or database that the approvals are in.",
                "location",
            )
        first, *others = self.left_out.values()
        return NoApprovalsError(f"No file in {self.name} holds approvals. {first}", "location") if others else first

    def _records_by_sheet(self, reading: Reading) -> dict[str, int]:
        by_part, counts = Counter(reading.traced()["part"]), dict.fromkeys(self.sheets, 0)
        for table in self.tables:
            if table.sheet is not None:
                counts[table.sheet] += sum(by_part[part] for part in table.places["part"].unique())
        return counts

    def _warnings(self, sheets: Mapping[str, int]) -> Iterator[str]:
        # A sheet of notes or totals is no loss, but one with a column of dates could be a log.
        tables = (table.name for table, _ in self.unread if table.name in self.files or _has_dates(table))
        if unrecognised := [*self.left_out, *tables]:
            yield (
                f"no approvals were recognised in {_listed(unrecognised)}, so nothing there is counted. "
                "If one does hold approvals, give it as a source of its own to see what it needs."
            )
        if self.own:
            yield (
                f"left out {_listed(list(self.own))}, which Oversight Health wrote, so that no decision counts twice. "
                "Keep such files in another folder. To read an export of records, give it as a source of its own."
            )
        counted = [sheet for sheet, count in sheets.items() if count]
        if len(counted) > 1 and not self.source.sheets:
            listed = ", ".join(f'"{sheet}" ({sheets[sheet]:,})' for sheet in counted)
            yield (
                f"records were counted from {len(counted)} sheets: {listed}. If one holds tests, drafts or copies, the "
                "figures are wrong. List those that count in its [[sources]] entry in oversight.toml, as in "
                f'sheet = ["{counted[0]}"].'
            )


def _is_setup(path: Path, settings: ReadSettings) -> bool:
    """Whether it is the settings file or the roster, which are often kept with the logs."""
    return path.name == "oversight.toml" or (
        settings.roster is not None and path.resolve() == Path(settings.roster).resolve()
    )


def _has_dates(table: Table) -> bool:
    return any(looks_dated(sample) for name in table.cells.columns if (sample := table.sample(name)).len() > 1)


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more


def _chosen_sheets(wanted: Sequence[str], sheets: Sequence[str], workbook: str) -> list[str]:
    """The sheets that the `sheet` setting names, or all. Each of a folder's workbooks needs only one of them."""
    chosen = [sheet for sheet in sheets if not wanted or _sheet_key(sheet) in map(_sheet_key, wanted)]
    if not chosen:
        _refuse_missing_sheets(wanted, sheets, workbook)
    return chosen


def _refuse_missing_sheets(wanted: Sequence[str], sheets: Sequence[str], place: str) -> None:
    missing = [sheet for sheet in wanted if _sheet_key(sheet) not in map(_sheet_key, sheets)]
    if sheets and missing:
        raise MappingError(
            f"{place} has no sheet called {quoted(missing)}. Set sheet to one or more of: {', '.join(sheets)}.",
            "sheet",
            sheets,
        )


def _sheet_key(sheet: str) -> str:
    return sheet.strip().casefold()
