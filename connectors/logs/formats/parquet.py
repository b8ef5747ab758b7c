"""Parquet files."""

from io import BytesIO

import polars as pl
import pyarrow as pa  # type: ignore[import-untyped]
from pyarrow.parquet import read_metadata  # type: ignore[import-untyped]

from oversight_health.connectors.errors import LimitError, SourceError
from oversight_health.connectors.logs.formats.logfile import LogFile
from oversight_health.connectors.logs.table import Table, as_text, distinct_headings, numbered
from oversight_health.connectors.source_settings import MEGABYTE

_BYTES_PER_VALUE = 16


def read_parquet(file: LogFile) -> Table:
    try:
        _refuse_past(_declared_size(file), file)
        frame = pl.read_parquet(file.content)
        # Parquet stores a repeated text once, so the footer understates the size. Measure it again.
        _refuse_past(
            sum(int(text.str.len_bytes().cast(pl.Int64).sum()) for text in frame.select(pl.col(pl.String))), file
        )
        names = distinct_headings(frame.columns)
        cells = pl.DataFrame({name: _text(values.alias("")) for name, values in zip(names, frame, strict=True)})
    except (pa.ArrowException, OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException):
        raise SourceError(f"{file.name} is a Parquet file that is cut off or damaged. Export it again.") from None
    return Table(file.name, cells, numbered(f"{file.name} row", pl.int_range(cells.height, eager=True) + 1))


def _declared_size(file: LogFile) -> int:
    footer = read_metadata(BytesIO(file.content))
    groups = map(footer.row_group, range(footer.num_row_groups))
    chunks = (group.column(number) for group in groups for number in range(group.num_columns))
    return sum(max(chunk.total_uncompressed_size, chunk.num_values * _BYTES_PER_VALUE) for chunk in chunks)


def _refuse_past(size: int, file: LogFile) -> None:
    if size > file.limits.decompressed_mb * MEGABYTE:
        raise LimitError(f"The decompressed size of {file.name}", "decompressed_mb", file.limits.decompressed_mb)


def _text(values: pl.Series) -> pl.Series:
    if isinstance(values.dtype, pl.Datetime) and values.dtype.time_zone:
        return values.dt.convert_time_zone("UTC").dt.strftime("%Y-%m-%dT%H:%M:%S%.fZ")
    if values.dtype == pl.Duration:
        return values.dt.total_microseconds().cast(pl.String) + "us"
    if values.dtype.is_nested() or values.dtype == pl.Binary:
        return as_text(values.to_list())
    return values.cast(pl.String)
