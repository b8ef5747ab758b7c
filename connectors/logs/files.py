"""A file, folder or glob as one source."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from oversight_health.connectors.identity import digests
from oversight_health.connectors.locations import source_name
from oversight_health.connectors.logs.json_objects import JsonObject, json_objects, starts_as_json
from oversight_health.connectors.logs.logfile import LogFile, load
from oversight_health.connectors.reading import Reading, SourceAccount
from oversight_health.connectors.record import SCHEMA, TIME, complete
from oversight_health.connectors.settings import Progress, ReadSettings, Source


@dataclass(frozen=True)
class JsonFormat:
    """A kind of JSON log with a reader of its own, which is given all of a source's files of that kind together."""

    recognises: Callable[[JsonObject], bool]
    read: Callable[[Sequence[LogFile], Source, ReadSettings], Reading]


JSON_FORMATS: list[JsonFormat] = []


def read_files(source: Source, settings: ReadSettings, progress: Progress = lambda _: None) -> Reading:
    name = source_name(source)
    file = load(Path(source.location), name, source.encoding, settings.limits)
    if starts_as_json(file):
        first = next(found for _, found in json_objects(file) if found)
        return next(kind for kind in JSON_FORMATS if kind.recognises(first)).read([file], source, settings)
    cells = (
        pl.read_parquet(file.content) if file.container == "parquet" else pl.read_csv(file.content, infer_schema=False)
    )
    text = [column for column in cells.columns if cells.schema[column] == pl.String]
    rows = cells.with_columns(
        *(pl.col(c).str.to_datetime(time_zone="UTC") for c in text if SCHEMA.get(c) == TIME),
        *(pl.col(c).str.to_lowercase() == "true" for c in text if SCHEMA.get(c) == pl.Boolean),
        record_id=pl.col("record_id") if "record_id" in cells.columns else digests(*map(pl.col, cells.columns)),
        source=pl.lit(name),
    )
    return Reading(complete(rows), SourceAccount(name, "table", rows.height, rows.height, digest=file.digest))
