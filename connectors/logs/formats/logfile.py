"""One file's content: within the limits, decompressed, and in UTF-8 if it is text."""

import codecs
import gzip
import io
import zlib
from dataclasses import dataclass, field
from functools import cached_property, partial
from hashlib import sha256
from pathlib import Path
from typing import Literal

from oversight_health.connectors.errors import LimitError, MappingError, NoApprovalsError, SourceError
from oversight_health.connectors.source_settings import MEGABYTE, Limits

Container = Literal["text", "parquet", "workbook"]

_CONTAINERS: dict[bytes, Container] = {b"PAR1": "parquet", b"PK\3\4": "workbook", b"\xd0\xcf\x11\xe0": "workbook"}
# PDF, JPEG, bzip2 and Zstandard. Other binary files show themselves by their runs of NULs.
_UNREAD = (b"%PDF", b"\xff\xd8\xff", b"BZh", b"\x28\xb5\x2f\xfd")
_GZIP = b"\x1f\x8b"
_HEAD = 4096


@dataclass(frozen=True)
class LogFile:
    name: str
    """What messages call it."""
    content: bytes = field(repr=False)
    container: Container
    digest: str
    """SHA-256 of the file as it is stored."""
    limits: Limits

    @cached_property
    def lines(self) -> int:
        breaks = self.content.count(b"\n")
        return breaks if self.content.endswith(b"\n") else breaks + 1


def load(path: Path, name: str, encoding: str, limits: Limits) -> LogFile:
    """Read a file. It is measured first, so that one past a limit is never held in memory.

    `encoding` is for text that is not UTF-8. It was an answer about one file, and the next export may differ.
    """
    try:
        with path.open("rb") as file:
            size = file.seek(0, io.SEEK_END)
            if size > limits.file_mb * MEGABYTE:
                raise LimitError(f"The size of {name}", "file_mb", limits.file_mb)
            container = _measure(_unpacked(file), name, limits)
            file.seek(0)
            stored = file.read(size)
        # Reading a whole BytesIO makes no copy.
        content = _unpacked(io.BytesIO(stored)).read()
    except (OSError, EOFError, zlib.error) as error:
        if reason := getattr(error, "strerror", None):
            raise SourceError(f"Cannot read {name}: {reason}. Check the path and its permissions.") from None
        raise SourceError(f"Cannot read {name}: it is compressed, and cut off or damaged. Try a fresh copy.") from None
    if container == "text":
        encoding = "utf-8" if encoding == "utf-8" or _is_utf8(content, encoding) else encoding
        _require_text(content[:_HEAD], name, encoding)
        content = _as_utf8(content, name, encoding)
    return LogFile(name, content, container, sha256(stored).hexdigest(), limits)


def _unpacked(file: io.BufferedIOBase) -> io.BufferedIOBase:
    file.seek(0)
    head = file.read(len(_GZIP))
    file.seek(0)
    return gzip.GzipFile(fileobj=file) if head == _GZIP else file


def _measure(stream: io.BufferedIOBase, name: str, limits: Limits) -> Container:
    """Go through the content in blocks, refusing it once it is past a limit, and tell which kind of file it is."""
    head = stream.read(_HEAD)
    container = _CONTAINERS.get(head[:4], "text")
    size, line = len(head), len(head.splitlines()[-1]) if head else 0
    # No limit is under a megabyte, so only a line that crosses from one block to the next can be too long.
    for block in iter(partial(stream.read, MEGABYTE), b""):
        size += len(block)
        if size > limits.decompressed_mb * MEGABYTE:
            raise LimitError(f"The decompressed size of {name}", "decompressed_mb", limits.decompressed_mb)
        line_end = b"\n" if b"\n" in block else b"\r"
        first = block.find(line_end)
        line += len(block) if first < 0 else first
        if container == "text" and line > limits.line_mb * MEGABYTE:
            raise LimitError(f"A line of {name}", "line_mb", limits.line_mb)
        if first >= 0:
            line = len(block) - block.rfind(line_end) - 1
    return container


def _is_utf8(content: bytes, otherwise: str) -> bool:
    try:
        content.decode()
    except UnicodeError:
        return content.startswith(codecs.BOM_UTF8)
    # UTF-16 that holds only plain letters is valid UTF-8 too, with a NUL beside each. Elsewhere a NUL is a stray.
    return not (otherwise.startswith(("utf-16", "utf-32")) and b"\0" in content[:_HEAD])


def _require_text(head: bytes, name: str, encoding: str) -> None:
    """Refuse a binary file, which a folder then leaves out, and text in another encoding, which stops the read."""
    if head[8:12] == b"DUCK" and b"\0" in head:
        raise NoApprovalsError(f"{name} is a DuckDB database. Give it as a URL: duckdb:///{name}", "location")
    # A log that was emptied or cut off while in use can start or end in NULs.
    text = head.decode(encoding, errors="replace").strip("\0")
    is_hollow = text.count("\0") > len(text) / 3
    if head.startswith(_UNREAD) or ("\0\0\0" in text and (is_hollow or "\ufffd" in text)):
        raise NoApprovalsError(
            f"{name} is not a kind of file that can be read. Export the approvals as CSV, Excel, Parquet or JSON.",
            "location",
        )
    # NUL is valid UTF-8, so decoding alone would let UTF-16 through.
    if is_hollow:
        raise _encoding_error(name, encoding, 1)


def _as_utf8(content: bytes, name: str, encoding: str) -> bytes:
    try:
        # A log that is still being written can end inside a character, so the end is not taken as final.
        content = codecs.getincrementaldecoder(encoding)().decode(content).removeprefix("\ufeff").encode()
    except UnicodeError as error:
        raise _encoding_error(name, encoding, content.count(b"\n", 0, getattr(error, "start", 0)) + 1) from None
    return content if b"\n" in content else content.replace(b"\r", b"\n")


def _encoding_error(name: str, encoding: str, line: int) -> MappingError:
    return MappingError(
        f"{name} is not {encoding.upper()} text (see line {line}). Save it again as UTF-8 (in Excel, "
        '"CSV UTF-8"), or name its encoding in its [[sources]] entry in oversight.toml: encoding = "cp1252" '
        'for Excel in Western Europe and the Americas, or encoding = "utf-16" for "Unicode text" '
        '("utf-16-le" if that fails).',
        "encoding",
        ("cp1252", "utf-16", "utf-16-le", "cp1250", "cp1251", "cp932", "gb18030", "cp949", "mac-roman", "utf-8"),
    )
