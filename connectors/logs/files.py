"""A file, folder or glob as one source."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from hashlib import sha256
from pathlib import Path

from oversight_health.connectors.database_kinds import is_sqlite, read_database
from oversight_health.connectors.errors import NoApprovalsError
from oversight_health.connectors.locations import source_name
from oversight_health.connectors.logs.accounts import combine
from oversight_health.connectors.logs.cells.dates import looks_dated
from oversight_health.connectors.logs.formats.json_objects import JsonObject
from oversight_health.connectors.logs.formats.kinds import first_objects, is_json, tables_in
from oversight_health.connectors.logs.formats.logfile import LogFile, load
from oversight_health.connectors.logs.headings import heading_score
from oversight_health.connectors.logs.paths import files_at
from oversight_health.connectors.logs.recorded import is_recorded, read_recorded
from oversight_health.connectors.logs.records.assembly import read_tables
from oversight_health.connectors.logs.table import Table
from oversight_health.connectors.logs.telemetry.reader import read_telemetry
from oversight_health.connectors.logs.telemetry.signals import is_telemetry
from oversight_health.connectors.reading import Reading
from oversight_health.connectors.settings import Progress, ReadSettings, Source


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

    readings: list[Reading] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    logs: dict[JsonFormat, list[LogFile]] = field(default_factory=lambda: defaultdict(list))
    digests: list[str] = field(default_factory=list)
    left_out: dict[str, NoApprovalsError] = field(default_factory=dict)


def read_files(source: Source, settings: ReadSettings, progress: Progress = lambda _: None) -> Reading:
    """Read every file at the location that holds approvals, and name those that were left out."""
    source, found = settings.with_defaults(source), _Findings()
    files = files_at(source.location)
    wanted = {name: path for name, path in files.items() if not _is_own(path, settings)} or files
    for number, (name, path) in enumerate(wanted.items(), 1):
        progress(f"Reading {name}" + (f" ({number} of {len(wanted)})" if len(wanted) > 1 else ""))
        try:
            if len(wanted) > 1 and path.suffix.lower() in _PROSE:
                raise NoApprovalsError(f"{name} is a document.", "location")
            _gather(path, name, source, settings, progress, found)
        except NoApprovalsError as error:
            found.left_out[name] = error
    for kind, logs in found.logs.items():
        try:
            found.readings.append(kind.read(logs, source, settings))
        except NoApprovalsError as error:
            found.left_out |= {log.name: error for log in logs}

    progress(f"Working out the records in {source_name(source)}")
    reading, unread = read_tables(found.tables, source) if found.tables else (None, [])
    found.readings += [reading] if reading else []
    if not found.readings:
        raise _nothing_found(source, unread, found.left_out)
    # A sheet of notes or totals is no loss, but one with a column of dates could be a log.
    names = [*found.left_out, *(table.name for table, _ in unread if table.name in files or _has_dates(table))]
    reading = combine(source_name(source), found.readings, [_left_out(names)] if names else [])
    whole = found.digests[0] if len(found.digests) == 1 else sha256("".join(sorted(found.digests)).encode()).hexdigest()
    return replace(reading, account=replace(reading.account, digest=whole))


def _is_own(path: Path, settings: ReadSettings) -> bool:
    """The settings file and the roster are often kept with the logs."""
    return path.name == "oversight.toml" or (
        settings.roster is not None and path.resolve() == Path(settings.roster).resolve()
    )


def _gather(
    path: Path, name: str, source: Source, settings: ReadSettings, progress: Progress, found: _Findings
) -> None:
    if is_sqlite(path):
        reading = read_database(source.model_copy(update={"location": str(path)}), settings, progress)
        found.readings.append(reading)
        # A live database is more than its file, so the digest is of the records it gave.
        found.digests.append(sha256(reading.records.drop("source").sort("record_id").write_csv().encode()).hexdigest())
        return
    file = load(path, name, source.encoding, settings.limits)
    found.digests.append(file.digest)
    named = list(source.columns.values())
    score = partial(heading_score, named)
    objects = first_objects(file) if is_json(file, score) else []
    if kind := next((kind for kind in JSON_FORMATS if any(map(kind.recognises, objects))), None):
        found.logs[kind].append(file)
        return
    tables = tables_in(file, score, source.sheet, named)
    if not any(table.cells.width > 1 or table.cells.height or table.skips.counts for table in tables):
        raise NoApprovalsError(f"{name} is empty. Export it again, or check the path.", "location")
    found.tables += tables


def _has_dates(table: Table) -> bool:
    return any(looks_dated(sample) for name in table.cells.columns if (sample := table.sample(name)).len() > 1)


def _nothing_found(
    source: Source, unread: Sequence[tuple[Table, NoApprovalsError]], left_out: dict[str, NoApprovalsError]
) -> NoApprovalsError:
    """The reason given for the table that is likeliest to be the log."""
    if unread:
        return max(unread, key=lambda pair: (_has_dates(pair[0]), pair[0].cells.height * pair[0].cells.width))[1]
    first, *others = left_out.values()
    return (
        NoApprovalsError(f"No file in {source_name(source)} holds approvals. {first}", "location") if others else first
    )


def _left_out(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return (
        f"no approvals were recognised in {', '.join(names[:_MOST_NAMED])}{more}, so nothing there is counted. "
        "If one does hold approvals, give it as a source of its own to see what it needs."
    )
