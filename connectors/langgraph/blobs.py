"""LangGraph's serialised values as plain data. Nothing that a blob names is imported, and nothing is unpickled."""

from dataclasses import dataclass
from typing import Any

import orjson
import ormsgpack

from oversight_health.connectors.errors import needing_extra
from oversight_health.connectors.langgraph.fields import is_deeper
from oversight_health.connectors.source_settings import MEGABYTE, Limits

KEY_VARIABLE = "LANGGRAPH_AES_KEY"


@dataclass(frozen=True, slots=True)
class Unreadable:
    """Stands for a value that the source does not give up."""

    reason: str
    broken: bool = False
    """Whether the row is at fault, and not just closed to us."""


NOT_STORED = Unreadable("not stored")
PICKLED = Unreadable("pickled")
NO_KEY = Unreadable("encrypted")
WRONG_KEY = Unreadable("encrypted with another key")
FOREIGN = Unreadable("in an unknown format")
DAMAGED = Unreadable("damaged", broken=True)

_OPTIONS = ormsgpack.OPT_NON_STR_KEYS
# LangGraph's extension codes up to this one hold [module, class, data, ...].
_LAST_OBJECT_CODE = 5
_ONE_ARGUMENT_CODE = 0
_SEND_CODE = 1
_SNAPSHOT_CODE = 7
# Each level costs stack frames, so these hold however high the nesting limit is set.
_MOST_NESTING = 250
_MOST_OBJECT_DEPTH = 40
# Bytes that cannot open a list or a map, in MessagePack and in JSON.
_NOT_OPENING = {
    "msgpack": bytes(set(range(256)) - {*range(0x80, 0xA0), *range(0xDC, 0xE0)}),
    "json": bytes(set(range(256)) - set(b"[{")),
}


class Decoder:
    def __init__(self, limits: Limits, key: str | None = None) -> None:
        self.most_bytes = limits.blob_mb * MEGABYTE
        self.too_big = Unreadable(f"past the limit blob_mb = {limits.blob_mb} (see [limits])", broken=True)
        self._nesting = min(limits.nesting, _MOST_NESTING)
        self._too_deep = Unreadable(f"past the limit nesting = {self._nesting} (see [limits])", broken=True)
        self._key = key
        self._depth = 0

    def decode(self, kind: str | None, blob: bytes, *, outline: bool = False) -> Any:
        """The value, or an `Unreadable`. An outline leaves out objects such as messages, which are most of a state."""
        if len(blob) > self.most_bytes:
            return self.too_big
        if kind not in _NOT_OPENING:
            return self._other(kind or "", blob, outline)
        try:
            if kind == "msgpack":
                value = ormsgpack.unpackb(blob, ext_hook=self._send if outline else self._object, option=_OPTIONS)
            else:
                value = orjson.loads(blob)
            if outline:
                return value
            # Counting the bytes that could open a level spares nearly every value the walk.
            may_be_deep = len(blob) > self._nesting and len(blob.translate(None, _NOT_OPENING[kind])) > self._nesting
            if may_be_deep and is_deeper(value, self._nesting):
                return self._too_deep
            return _without_wrappers(value) if kind == "json" and b'"lc"' in blob else value
        except (ValueError, TypeError, RecursionError):
            return DAMAGED

    def checked(self, value: Any) -> Any:
        """A value from a server, held to the same limits as one from a database."""
        try:
            return self.decode("json", orjson.dumps(value))
        except orjson.JSONEncodeError:
            return DAMAGED

    def _other(self, kind: str, blob: bytes, outline: bool) -> Any:
        if kind in ("null", "empty"):
            return None
        if kind in ("bytes", "bytearray"):
            return blob.decode(errors="replace")
        inner, _, cipher = kind.partition("+")
        if cipher != "aes":
            return PICKLED if kind == "pickle" else FOREIGN
        if not self._key:
            return NO_KEY
        with needing_extra("langgraph", "Reading encrypted checkpoints"):
            from Crypto.Cipher import AES

        try:
            opened = AES.new(self._key.encode(), AES.MODE_EAX, nonce=blob[:16]).decrypt_and_verify(
                blob[32:], blob[16:32]
            )
        except ValueError:
            return WRONG_KEY
        return self.decode(inner, opened, outline=outline)

    def _send(self, code: int, body: bytes) -> Any:
        return self._object(code, body, self._send) if code == _SEND_CODE else None

    def _object(self, code: int, body: bytes, hook: Any = None) -> Any:
        if code > _LAST_OBJECT_CODE and code != _SNAPSHOT_CODE:
            return None
        if self._depth >= _MOST_OBJECT_DEPTH:
            raise ValueError("objects are nested too deeply")
        self._depth += 1
        try:
            parts = ormsgpack.unpackb(body, ext_hook=hook or self._object, option=_OPTIONS)
        finally:
            self._depth -= 1
        if code == _SNAPSHOT_CODE:
            return parts
        if type(parts) is not list or len(parts) < 3:
            raise ValueError("an object has no data")
        if code == _ONE_ARGUMENT_CODE and type(parts[2]) is int:
            # An enum's member is stored without its name, and its number could pass for a yes.
            return {"enum": f"{parts[1]}({parts[2]})"}
        return "***" if parts[1] in ("SecretStr", "SecretBytes") else parts[2]


def _without_wrappers(value: Any) -> Any:
    """The data without the maps marked "lc", in which JSON writers wrap objects and JavaScript's `undefined`."""
    if isinstance(value, list):
        return [_without_wrappers(item) for item in value]
    if not isinstance(value, dict):
        return value
    if value.get("lc") in (1, 2) and "type" in value:
        arguments = value.get("args")
        only = arguments[0] if isinstance(arguments, list) and len(arguments) == 1 else arguments
        return _without_wrappers(value.get("kwargs") or only)
    return {key: _without_wrappers(item) for key, item in value.items()}
