"""The files that a location names."""

import glob
import os
import re
from pathlib import Path

from oversight_health.connectors.errors import SourceError

# What programs keep beside a file: an open workbook's lock, and a database's journals.
_LOCKS = "~$"
_JOURNALS = ("-wal", "-shm", "-journal")
# A mistyped URL or a connection string, which a message must not repeat.
_CREDENTIALS = re.compile(r"(?i)\w\w:\S+@|(password|pwd)\s*=")


def files_at(location: str) -> dict[str, Path]:
    """Each file under the name that messages use for it. A folder's hidden files and folders are passed over."""
    given = Path(location)
    try:
        if given.is_file():
            return {given.name: given}
        if given.exists() and not given.is_dir():
            raise SourceError(f"Cannot read {location}: it is a pipe or a device. Save its content as a file first.")
        matches = [given] if given.exists() else _matches(given)
        files = {file.resolve(): file for match in matches for file in _files_under(match)}
    except OSError as error:
        raise SourceError(
            f"Cannot read {error.filename}: {error.strerror}. Check the path and its permissions."
        ) from None
    if not files and _CREDENTIALS.search(location):
        raise SourceError(
            "A source is neither a file nor a URL. Write a database as postgresql://user:password@host/name."
        )
    if not files:
        problem = "the folder has no files" if given.is_dir() else "there is no such file or folder"
        problem = "no file matches it" if glob.has_magic(given.name) and not given.is_dir() else problem
        raise SourceError(f"Cannot read {location}: {problem}. Check the path.")
    root = given if given.is_dir() else Path(os.path.commonpath([file.parent for file in files.values()]))
    return {file.relative_to(root).as_posix(): file for file in sorted(files.values())}


def _matches(pattern: Path) -> list[Path]:
    """Folders that exist are taken literally, so brackets in their names are not part of the pattern."""
    root = next(folder for folder in pattern.absolute().parents if folder.is_dir())
    rest = str(pattern.absolute().relative_to(root))
    return [root / match for match in glob.glob(rest, root_dir=root, recursive=True)]  # noqa: PTH207


def _files_under(path: Path) -> list[Path]:
    def fail(error: OSError) -> None:
        raise error

    files = [path]
    for folder, folders, names in os.walk(path, onerror=fail) if path.is_dir() else ():
        folders[:] = [name for name in folders if not name.startswith(".")]
        files += [Path(folder, name) for name in names if not name.startswith(".")]
    return [
        file
        for file in files
        if file.is_file() and not file.name.startswith(_LOCKS) and not file.name.endswith(_JOURNALS)
    ]
