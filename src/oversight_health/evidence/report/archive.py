"""Reading a pack that may be damaged or hostile. Nothing is ever extracted to disk."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import file_digest
from pathlib import Path
from typing import IO, cast
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipExtFile, ZipFile

from oversight_health.connectors.errors import LimitError, SourceError
from oversight_health.connectors.settings import MEGABYTE, Limits
from oversight_health.evidence.report import manifest

# What `zipfile` raises for bytes that are not what their headers say.
ZIP_FAULTS = (BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError, OverflowError)


class DamagedError(Exception):
    """A file in the pack cannot be what the product wrote. The message says which, and why."""


class Archive:
    def __init__(self, zipped: ZipFile, limits: Limits) -> None:
        self._zipped, self._limits = zipped, limits
        self.names = [entry.orig_filename for entry in zipped.infolist()]
        """As they are stored, repeats and all."""

    def digest(self, name: str) -> str:
        with self._opening(name) as member:
            return file_digest(cast(ZipExtFile, member), "sha256").hexdigest()

    def read(self, name: str) -> bytes:
        with self._opening(name) as member:
            size = self._zipped.getinfo(name).file_size
            # Parsed JSON takes many times the memory of its text.
            if name.endswith((".json", ".sig")) and size > self._limits.blob_mb * MEGABYTE:
                raise LimitError(f"{name} in the pack", "blob_mb", self._limits.blob_mb)
            # Asked for everything, `zipfile` would unpack it all before cutting it to the declared size.
            return member.read(size + 1)

    @contextmanager
    def _opening(self, name: str) -> Iterator[IO[bytes]]:
        # Other methods unpack without a bound on memory, whatever size is declared.
        if self._zipped.getinfo(name).compress_type not in (ZIP_STORED, ZIP_DEFLATED):
            raise DamagedError(f"{name} is compressed in a way that no pack uses.")
        try:
            with self._zipped.open(name) as member:
                yield member
        except ZIP_FAULTS:
            raise DamagedError(f"{name} is damaged or encrypted, and cannot be unpacked.") from None


@contextmanager
def opening_pack(file: Path, limits: Limits) -> Iterator[Archive]:
    """Raises `SourceError` for what is no pack at all, or is past a limit."""
    try:
        size = file.stat().st_size
    except OSError as error:
        raise SourceError(f"Cannot read {file}: {error.strerror}. Check the path.") from None
    if size > limits.file_mb * MEGABYTE:
        raise LimitError(file.name, "file_mb", limits.file_mb)
    no_pack = SourceError(
        f"{file.name} is not an evidence pack, or is too damaged to open. "
        "Give the .zip file that `oversight report` wrote, without unpacking it or packing it again."
    )
    try:
        zipped = ZipFile(file)
    except ZIP_FAULTS:
        raise no_pack from None
    with zipped:
        archive = Archive(zipped, limits)
        # Other kinds of zip have a manifest.json too.
        if not {manifest.ASSESSMENT, manifest.INPUTS, manifest.RECORDS} & set(archive.names):
            raise no_pack
        if sum(entry.file_size for entry in zipped.infolist()) > limits.decompressed_mb * MEGABYTE:
            raise LimitError(f"Unpacked, {file.name}", "decompressed_mb", limits.decompressed_mb)
        yield archive
