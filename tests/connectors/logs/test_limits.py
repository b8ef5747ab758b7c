"""An input past a limit is refused by name, without being held in memory."""

import gzip
import subprocess
import sys
from zipfile import ZIP_DEFLATED, ZipFile

import openpyxl
import polars as pl
import pytest

from oversight_health.connectors.errors import LimitError
from oversight_health.connectors.source_settings import Limits, ReadSettings
from tests.support.logs import read, write

MEGABYTE = 1_000_000

# The cap is set once the libraries and their threads are loaded, so it measures the read alone.
CAPPED_READ = """
import re, resource, sys
from pathlib import Path
from oversight_health.connectors.errors import LimitError
from oversight_health.connectors.logs import files
from oversight_health.connectors.logs.formats import excel, parquet
from oversight_health.connectors.source_settings import Limits, ReadSettings, Source

used = int(re.search(r"VmData:\\s*(\\d+)", Path("/proc/self/status").read_text())[1]) * 1024
resource.setrlimit(resource.RLIMIT_DATA, (used + 150_000_000,) * 2)
for path in sorted(Path(sys.argv[1]).iterdir()):
    try:
        files.read_files(Source(location=str(path)), ReadSettings(limits=Limits(decompressed_mb=200)))
    except LimitError as error:
        print(path.name, re.search(r"limit (\\w+)", str(error))[1])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap needs Linux")
def test_refusals_fit_under_a_memory_cap(slow, tmp_path):
    for name, size in (("huge", 5_000), ("one-line", 3_000)):
        with (tmp_path / name).open("wb") as file:
            file.truncate(size * MEGABYTE)
    write(tmp_path / "gzip", gzip.compress(b"a,b\n" * (MEGABYTE // 4)) * 1000)
    write(tmp_path / "nested", '{"a":' * 200_000)
    write(tmp_path / "wide", "outcome,time," + "x," * 10_000 + "\n" * 1_000_000)
    with (
        ZipFile(tmp_path / "zip", "w", ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("xl/sharedStrings.xml", "w") as member,
    ):
        for _ in range(210):
            member.write(b" " * MEGABYTE)
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = "x"
    book.save(tmp_path / "sparse")
    pl.select(pl.repeat(True, 20_000_000)).write_parquet(tmp_path / "parquet")

    done = subprocess.run([sys.executable, "-c", CAPPED_READ, tmp_path], capture_output=True, text=True, check=False)

    assert dict(line.split() for line in done.stdout.splitlines()) == {
        "huge": "file_mb",
        "one-line": "line_mb",
        "nested": "nesting",
        **dict.fromkeys(("gzip", "wide", "zip", "sparse", "parquet"), "decompressed_mb"),
    }, done.stderr


def test_a_long_text_that_parquet_stores_once_counts_every_time(tmp_path):
    pl.select(pl.repeat("x" * 10_000, 1000)).write_parquet(tmp_path / "log")

    with pytest.raises(LimitError, match="decompressed_mb = 5"):
        read(tmp_path / "log", ReadSettings(limits=Limits(decompressed_mb=5)))


@pytest.mark.parametrize(
    ("extra", "limit", "too_low"),
    [('"' + "x" * 1_500_000 + '"', "line_mb", 1), ("[" * 9 + "]" * 9, "nesting", 9)],
    ids=["line", "nesting"],
)
def test_a_limit_can_be_raised(extra, limit, too_low, tmp_path):
    path = write(tmp_path / "log", f'{{"decision": "approve", "time": 1772442001, "extra": {extra}}}\n')

    with pytest.raises(LimitError, match=f"{limit} = {too_low}"):
        read(path, ReadSettings(limits=Limits(**{limit: too_low})))
    assert read(path, ReadSettings(limits=Limits(**{limit: too_low + 1}))).records.height == 1
