"""Writing the log: one line of JSON for each event."""

import json
import os
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from datetime import datetime, timezone
from enum import Enum
from math import isfinite
from pathlib import Path
from typing import Any

_FORMAT = 1


def append(path: Path, event: str, at: datetime | None, **details: object) -> None:
    """One unbuffered write in append mode, which is what keeps the lines of concurrent writers whole."""
    details = {"at": at or datetime.now(timezone.utc), **details}
    line = {"oversight_recorder": _FORMAT, "event": event} | {
        name: value.astimezone(timezone.utc).isoformat() if isinstance(value, datetime) else plain(value)
        for name, value in details.items()
        if value is not None
    }
    data = json.dumps(line).encode("ascii") + b"\n"
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+b", buffering=0) as log:
        # A crash can leave half a line, which must not spoil this one too.
        log.seek(max(log.seek(0, os.SEEK_END) - 1, 0))
        data = (b"" if log.read(1) in (b"", b"\n") else b"\n") + data
        if log.write(data) != len(data):
            raise OSError(f"Only part of a line could be written to {path}. Check that the disk is not full.")
        os.fsync(log.fileno())


def plain(value: Any) -> Any:
    """A value as JSON can hold it. Whatever an agent can pause on must be recordable, so the last resort is text."""
    if isinstance(value, Enum):
        # An integer member is written with its class, as the checkpoint reader does, so that 1 is not read as "yes".
        return {"enum": f"{type(value).__name__}({value.value})"} if type(value.value) is int else plain(value.value)
    if value is None or isinstance(value, str | int) or (isinstance(value, float) and isfinite(value)):
        return value
    if isinstance(value, Mapping):
        return {str(plain(key)): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [plain(item) for item in value]
    if is_dataclass(value) and not isinstance(value, type):
        return {field.name: plain(getattr(value, field.name)) for field in fields(value)}
    if hasattr(value, "model_dump") and not isinstance(value, type):
        return plain(value.model_dump())
    return value.isoformat() if isinstance(value, datetime) else str(value)


def unpacked(arguments: Any) -> Any:
    """Models send a call's arguments as JSON text, and some frameworks pass that on."""
    try:
        return json.loads(arguments) if isinstance(arguments, str) else arguments
    except (ValueError, RecursionError):
        return arguments
