"""The uploads that the dashboard saved. They come in many formats, so one that holds something erased goes whole."""

import gzip
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from io import BytesIO
from pathlib import Path

import polars as pl

from oversight_health.connectors.gathering import attempt
from oversight_health.connectors.reconciling.erased import Erased
from oversight_health.connectors.reconciling.rows import rows_of
from oversight_health.connectors.source_settings import Source
from oversight_health.workspace import UPLOADS, Workspace
from oversight_health.workspace_edits.saving import remove_source
from oversight_health.workspace_edits.uploads import WAL

_LONGEST_BYTES = 2**30


def saved_uploads(workspace: Workspace) -> list[Source]:
    """Also those that are no longer sources. The roster is left out: the controls cannot do without it."""
    settings = workspace.settings
    sources = {Path(source.location).resolve(): source for source in settings.sources}
    return [
        sources.get(file.resolve()) or Source(location=str(file))
        for file in sorted((workspace.settings_file.parent / UPLOADS).glob("*"))
        if file.is_file()
        and not file.name.endswith((WAL, "-shm"))
        and file.resolve() != Path(settings.roster or "").resolve()
    ]


def uploads_touched(workspace: Workspace, erased: Erased) -> list[Source]:
    """Those that hold something erased: in a record or action, or in a column or row that is not read."""
    touched = []
    for source in saved_uploads(workspace):
        reading = attempt(source, workspace.settings).reading
        rows = rows_of(reading) if reading else pl.DataFrame()
        if reading and reading.actions is not None:
            rows = pl.concat([rows, reading.actions], how="diagonal")
        if not erased.rows(rows).equals(rows) or any(map(erased.is_mentioned_in, _lines(Path(source.location)))):
            touched.append(source)
    return touched


def delete_uploads(workspace: Workspace, uploads: Iterable[Source]) -> None:
    for source in uploads:
        for ending in ("", WAL, "-shm"):
            Path(source.location + ending).unlink(missing_ok=True)
        if source in workspace.settings.sources:
            remove_source(workspace, source)


def _lines(file: Path) -> Iterator[pl.Series]:
    yield pl.Series([file.name])
    for content in _contents(file):
        is_wide = content.startswith((b"\xff\xfe", b"\xfe\xff"))
        for encoding in ["utf-16"] if is_wide else ["utf-8"] if content.isascii() else ["utf-8", "cp1252"]:
            yield pl.Series(content.decode(encoding, errors="ignore").splitlines(), dtype=pl.String)


def _contents(file: Path) -> Iterator[bytes]:
    content = file.read_bytes()
    yield content
    with suppress(FileNotFoundError):
        yield Path(f"{file}{WAL}").read_bytes()
    # What is not a workbook or compressed, or is damaged, has nothing more to show.
    with suppress(zipfile.BadZipFile, RuntimeError, zlib.error), zipfile.ZipFile(BytesIO(content)) as workbook:
        yield from (workbook.open(name).read(_LONGEST_BYTES) for name in workbook.namelist())
    with suppress(gzip.BadGzipFile, EOFError, zlib.error):
        yield gzip.GzipFile(fileobj=BytesIO(content)).read(_LONGEST_BYTES)
