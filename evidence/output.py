"""Files that appear whole or not at all."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from oversight_health.connectors.errors import OversightError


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
