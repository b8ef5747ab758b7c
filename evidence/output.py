"""Writing files: whole or not at all, and records in the forms that programs and spreadsheets read."""

import shutil
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Literal

import polars as pl

from oversight_health.connectors.errors import OversightError

RecordFormat = Literal["csv", "jsonl", "parquet"]

_FORMATS: dict[str, RecordFormat] = {".jsonl": "jsonl", ".ndjson": "jsonl", ".parquet": "parquet"}
_ISO_TIME = "%Y-%m-%dT%H:%M:%S%.fZ"
_AS_TEXT = pl.col(pl.String).str.replace(r"^('*(?:\s*[=+\-@]|[\t\r]))", "'$1")
_ROWS_AT_A_TIME = 50_000


@contextmanager
def replacing(file: Path) -> Iterator[Path]:
    """Yield a draft's path. The draft becomes `file` when the block ends, and is removed if the block fails.

    A new file is readable by its owner alone, and one that is replaced keeps its permissions.
    """
    try:
        target = file.resolve()
        with TemporaryDirectory(prefix=f".{target.name}.", dir=target.parent) as folder:
            draft = Path(folder) / target.name
            yield draft
            if target.exists():
                shutil.copymode(target, draft)
            else:
                draft.chmod(0o600)
            draft.replace(target)
    except OSError as error:
        raise OversightError(
            f"Cannot write {file}: {error.strerror or error}. "
            "Nothing was changed. Check that the folder exists, can be written to and has free space."
        ) from None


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
    """CSV with a byte-order mark, without which Excel reads "Núñez" as "NÃºÃ±ez"."""
    file = BytesIO()
    file.write(BOM_UTF8)
    write_records(sheet, file, "csv")
    return file.getvalue()
