"""Records as files for other programs."""

from pathlib import Path
from typing import IO, Literal

import polars as pl

RecordFormat = Literal["csv", "jsonl", "parquet"]

_FORMATS: dict[str, RecordFormat] = {".jsonl": "jsonl", ".ndjson": "jsonl", ".parquet": "parquet"}
_ISO_TIME = "%Y-%m-%dT%H:%M:%S%.fZ"


def format_of(file: Path | None) -> RecordFormat:
    return _FORMATS.get(file.suffix.lower(), "csv") if file else "csv"


def write_records(records: pl.DataFrame, file: IO[bytes], format: RecordFormat) -> None:
    """Write a frame whose times are UTC. In CSV, a cell that a spreadsheet would run as a formula gets a leading '."""
    if format == "parquet":
        records.write_parquet(file)
        return
    records = records.with_columns(pl.selectors.datetime().dt.strftime(_ISO_TIME))
    if format == "jsonl":
        records.write_ndjson(file)
    else:
        records.with_columns(pl.col(pl.String).str.replace(r"^('*(?:\s*[=+\-@]|[\t\r]))", "'$1")).write_csv(file)
