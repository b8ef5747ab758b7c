"""Records as files for other programs, and for people."""

from codecs import BOM_UTF8
from io import BytesIO
from pathlib import Path
from typing import IO, Literal

import polars as pl

RecordFormat = Literal["csv", "jsonl", "parquet"]

_FORMATS: dict[str, RecordFormat] = {".jsonl": "jsonl", ".ndjson": "jsonl", ".parquet": "parquet"}
_ISO_TIME = "%Y-%m-%dT%H:%M:%S%.fZ"
_AS_TEXT = pl.col(pl.String).str.replace(r"^('*(?:\s*[=+\-@]|[\t\r]))", "'$1")
_ROWS_AT_A_TIME = 50_000


def format_of(file: Path | None) -> RecordFormat:
    return _FORMATS.get(file.suffix.lower(), "csv") if file else "csv"


def write_records(records: pl.DataFrame, file: IO[bytes], format: RecordFormat) -> None:
    """Write a frame whose times are UTC. In CSV, a cell that a spreadsheet would run as a formula gets a leading '."""
    if format == "parquet":
        records.write_parquet(file)
        return
    records = records.with_columns(pl.selectors.datetime().dt.strftime(_ISO_TIME))
    # Python does the writing, a slice at a time: Polars' own errors do not tell a closed pipe from a full disk.
    for start in range(0, max(records.height, 1), _ROWS_AT_A_TIME):
        rows = records.slice(start, _ROWS_AT_A_TIME)
        text = (
            rows.write_ndjson()
            if format == "jsonl"
            else rows.with_columns(_AS_TEXT).write_csv(include_header=not start)
        )
        file.write(text.encode())


def spreadsheet_csv(sheet: pl.DataFrame) -> bytes:
    """Without the byte-order mark, Excel reads "Núñez" as "NÃºÃ±ez"."""
    file = BytesIO()
    file.write(BOM_UTF8)
    write_records(sheet, file, "csv")
    return file.getvalue()
