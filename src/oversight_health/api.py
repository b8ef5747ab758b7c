"""The two public functions."""

import warnings
from datetime import datetime
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from oversight_health.connectors.errors import SourceError
from oversight_health.connectors.reading import Reading, SourceAccount
from oversight_health.connectors.record import RECORD_TIME, complete
from oversight_health.workspace import Workspace

if TYPE_CHECKING:
    from langgraph.checkpoint.base import BaseCheckpointSaver

    from oversight_health.analytics.assessment import Assessment

Location = str | PathLike[str]


def read(*sources: "Location | BaseCheckpointSaver[Any]", config: Location | None = None) -> pl.DataFrame:
    """Read approval records from files, folders, globs, URLs or checkpointer objects into one merged frame.

    With no source, reads those of the settings file: `config`, else ./oversight.toml. Skipped rows and answers that
    were not understood are reported as warnings. Raises `OversightError` if any source cannot be read.
    """
    locations = [fspath(source) for source in sources if isinstance(source, str | PathLike)]
    savers = [source for source in sources if not isinstance(source, str | PathLike)]
    snapshot = Workspace.open(locations, savers=savers, config=_path(config)).read()
    for warning in snapshot.warnings:
        warnings.warn(warning, stacklevel=2)
    return snapshot.records


def assess(
    records: pl.DataFrame,
    config: Location | None = None,
    period: str | None = None,
    as_of: datetime | str | None = None,
) -> "Assessment":
    """Judge records from `read`, or any frame with the record's columns, of which `outcome` and one time are required.

    `period` is as on the command line, and `as_of` stands in for now. The result's `to_dict()` and `to_json()` give
    what `oversight check --format json` prints.
    """
    workspace = Workspace.open(config=_path(config))
    return workspace.assess(workspace.snapshot(_readings(records)), period, as_of=as_of)


def _path(config: Location | None) -> Path | None:
    return None if config is None else Path(config)


def _readings(frame: pl.DataFrame) -> list[Reading]:
    try:
        if "record_id" not in frame.schema:
            frame = frame.with_columns(record_id=pl.int_range(pl.len()))
        records = complete(frame).with_columns(pl.col("source").fill_null("records"))
    except pl.exceptions.PolarsError as error:
        problem = str(error).splitlines()[0]
        raise SourceError(f"The frame does not hold approval records: {problem}. Get one from read().") from None
    if unusable := records.filter(
        pl.any_horizontal(pl.col("record_id", "outcome").is_null(), RECORD_TIME.is_null())
    ).height:
        raise SourceError(
            f"{unusable:,} rows of the frame lack an id, an outcome or a time. Fill them in or drop them."
        )
    return [
        Reading(rows, SourceAccount(str(name), "table", rows.height, rows.height))
        for (name,), rows in sorted(records.partition_by("source", as_dict=True).items())
    ]
