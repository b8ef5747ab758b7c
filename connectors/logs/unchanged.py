"""Passing over files that are byte for byte as they were."""

from collections.abc import Callable
from dataclasses import replace
from hashlib import file_digest

from pydantic import TypeAdapter
from xxhash import xxh3_128

from oversight_health.connectors.databases.sqlite_file import is_sqlite
from oversight_health.connectors.logs.paths import files_at
from oversight_health.connectors.reading import Reading, SourceAccount
from oversight_health.connectors.record import no_records

_ACCOUNT = TypeAdapter(SourceAccount)


def read_if_changed(location: str, bookmark: bytes | None, read: Callable[[], Reading]) -> Reading:
    """The bookmark is the files' fingerprint, then the account of them."""
    # Taken before the read, so that a line written in between makes the next read a full one.
    fingerprint = _fingerprint(location)
    if fingerprint and bookmark and bookmark.startswith(fingerprint):
        account = _ACCOUNT.validate_json(bookmark.removeprefix(fingerprint))
        return Reading(no_records(), account, bookmark=bookmark, is_unchanged=True)
    reading = read()
    return replace(reading, bookmark=fingerprint and fingerprint + _ACCOUNT.dump_json(reading.account))


def _fingerprint(location: str) -> bytes | None:
    """None where the bytes do not tell: a live database is more than its file."""
    whole = xxh3_128()
    for name, path in files_at(location).items():
        if is_sqlite(path):
            return None
        try:
            with path.open("rb") as file:
                whole.update(name.encode(errors="replace") + file_digest(file, xxh3_128).digest())
        except OSError:
            return None
    return whole.digest()
