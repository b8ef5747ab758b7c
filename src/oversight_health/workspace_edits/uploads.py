"""Uploaded files on their way to becoming sources. A SQLite database can be two files, and is read only once whole."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import mkdtemp

from oversight_health.connectors.databases.sqlite_file import SQLITE_HEADER
from oversight_health.connectors.errors import SourceError
from oversight_health.evidence.output import replacing
from oversight_health.settings import unused_name

WAL = "-wal"
"""What SQLite adds to a database's name for the file that holds its newest writes."""

_WAL_HEADERS = (b"\x37\x7f\x06\x82", b"\x37\x7f\x06\x83")
_LONGEST_NAME = 60


@dataclass
class Arrivals:
    """Uploads that have not been placed yet, by the name that each came with."""

    files: dict[str, bytes] = field(default_factory=dict, repr=False)

    def add(self, name: str, content: bytes) -> None:
        if name.endswith(WAL) and content and not content.startswith(_WAL_HEADERS):
            raise SourceError(f"{name} is damaged, or is not SQLite's. Copy it again, along with its database.")
        # The -shm file is not kept: SQLite rebuilds it from the database and its -wal file.
        if not name.endswith("-shm"):
            self.files[name] = content

    def do_without_wal(self, database: str) -> None:
        self.files[database + WAL] = b""

    def place_whole(self, folder: Path, taken: Collection[str]) -> Iterator[Path]:
        """Write the files that lack nothing, under names that are not `taken`. The others go on waiting."""
        names = set(taken)
        for name in [name for name in self.files if not (name.endswith(WAL) or self._lacks_wal(name))]:
            file = place_upload(folder, name, self.files.pop(name), names)
            if wal := self.files.pop(name + WAL, None):
                _write(Path(f"{file}{WAL}"), wal)
            names.add(file.name)
            yield file

    def _lacks_wal(self, name: str) -> bool:
        """Nothing in a database says whether it has a -wal file now, only that it uses one."""
        content = self.files[name]
        return content.startswith(SQLITE_HEADER) and content[18:20] == b"\2\2" and name + WAL not in self.files


def place_upload(folder: Path, name: str, content: bytes, taken: Collection[str] = ()) -> Path:
    """Write an upload inside `folder`, under a name that is not `taken` and cannot be read as a path or pattern."""
    plain = re.sub(r"[^\w ().-]", "_", re.split(r"[/\\]", name)[-1])[-_LONGEST_NAME:].strip(" .") or "upload"
    file = Path(mkdtemp(dir=folder)) / unused_file_name(plain, taken)
    _write(file, content)
    return file


def unused_file_name(name: str, taken: Collection[str]) -> str:
    stem, dot, ending = name.partition(".")
    return unused_name(stem, taken, dot + ending)


def _write(file: Path, content: bytes) -> None:
    with replacing(file) as draft:
        draft.write_bytes(content)
