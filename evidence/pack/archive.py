"""Reading a pack that may be damaged or hostile. Nothing is ever extracted to disk."""

import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from hashlib import file_digest
from pathlib import Path, PureWindowsPath
from typing import IO, cast
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipExtFile, ZipFile, ZipInfo

from oversight_health.connectors.errors import LimitError, SourceError
from oversight_health.connectors.source_settings import MEGABYTE, Limits
from oversight_health.evidence.pack import manifest

# What `zipfile` raises for bytes that are not what their headers say.
ZIP_FAULTS = (BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError, OverflowError)

# What macOS and Windows add when a folder is opened or zipped.
_DESKTOP_FILE = re.compile(r"__MACOSX/(.+/)?\._[^/]+|(.+/)?(\.DS_Store|Thumbs\.db|desktop\.ini)")


class DamagedError(Exception):
    """A file in the pack cannot be what the product wrote. The message says which, and why."""


class Archive:
    def __init__(self, zipped: ZipFile, limits: Limits) -> None:
        self._zipped, self._limits = zipped, limits
        files = [(_path_of(entry), entry) for entry in zipped.infolist() if not _is_folder(entry)]
        own = [(path, entry) for path, entry in files if not _is_desktop_file(path)]
        folder = _folder_of_manifest(path for path, _ in own)
        self.names = [path.removeprefix(folder) for path, _ in own]
        """Repeats and all. Where the files were zipped again inside a folder, without that folder."""
        self.desktop_files = len(files) - len(own)
        """How many files of macOS or Windows are left out of `names`."""
        self._entries = {name: entry for name, (_, entry) in zip(self.names, own, strict=True)}

    def digest(self, name: str) -> str:
        with self._opening(name) as member:
            return file_digest(cast(ZipExtFile, member), "sha256").hexdigest()

    def read(self, name: str) -> bytes:
        with self._opening(name) as member:
            size = self._entries[name].file_size
            # Parsed JSON takes many times the memory of its text.
            if name.endswith((".json", ".sig")) and size > self._limits.blob_mb * MEGABYTE:
                raise LimitError(f"{name} in the pack", "blob_mb", self._limits.blob_mb)
            # Asked for everything, `zipfile` would unpack it all before cutting it to the declared size.
            return member.read(size + 1)

    @contextmanager
    def _opening(self, name: str) -> Iterator[IO[bytes]]:
        # bzip2 and LZMA can unpack to any size in memory, whatever size the zip declares.
        if self._entries[name].compress_type not in (ZIP_STORED, ZIP_DEFLATED):
            raise DamagedError(f"{name} is compressed in a way that no pack uses.")
        try:
            with self._zipped.open(self._entries[name]) as member:
                yield member
        except ZIP_FAULTS:
            raise DamagedError(f"{name} is damaged or encrypted, and cannot be unpacked.") from None


def _path_of(entry: ZipInfo) -> str:
    """PowerShell writes backslashes, and tar starts each name with "./"."""
    return PureWindowsPath(entry.orig_filename).as_posix()


def _is_folder(entry: ZipInfo) -> bool:
    return entry.orig_filename.endswith(("/", "\\")) and not entry.file_size


def _is_desktop_file(path: str) -> bool:
    return _DESKTOP_FILE.fullmatch(path) is not None and _unpacks_as_named(path)


def _folder_of_manifest(paths: Iterable[str]) -> str:
    """With its slash, or empty at the top."""
    manifests = (path for path in paths if path.rpartition("/")[2] == manifest.MANIFEST and _unpacks_as_named(path))
    return min(manifests, key=len, default="").removesuffix(manifest.MANIFEST)


def _unpacks_as_named(path: str) -> bool:
    return not (PureWindowsPath(path).anchor or ".." in path.split("/") or "\0" in path)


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
        "Give the .zip file that `oversight report` wrote. If it has been unpacked, zip its folder again."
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
