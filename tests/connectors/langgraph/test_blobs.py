import pickle
import sys
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import Enum

import orjson
import ormsgpack
import pytest
from hypothesis import given
from hypothesis import strategies as st
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from pydantic import BaseModel, SecretStr

from oversight_health.connectors.langgraph.blobs import DAMAGED, PICKLED, Decoder, Unreadable
from oversight_health.connectors.langgraph.fields import as_json, as_text
from oversight_health.connectors.source_settings import Limits


class Choice(Enum):
    YES = "approve"


class Review(BaseModel):
    choice: Choice
    key: SecretStr


@dataclass
class Signed:
    review: Review
    at: datetime


SIGNED = JsonPlusSerializer().dumps_typed(
    Signed(Review(choice="approve", key="sk-1"), datetime(2026, 3, 1, tzinfo=UTC))
)


def decode(kind, blob, **limits):
    return Decoder(Limits(**limits), "0123456789abcdef").decode(kind, blob)


def test_objects_become_plain_data_without_their_secrets():
    assert decode(*SIGNED) == {"review": {"choice": "approve", "key": "***"}, "at": "2026-03-01T00:00:00+00:00"}


def test_nothing_a_blob_names_is_imported(tmp_path, monkeypatch):
    (tmp_path / "tripwire.py").write_text("class Answer:\n    def __init__(self, **fields): pass\n")
    monkeypatch.syspath_prepend(tmp_path)
    body = ormsgpack.packb(["tripwire", "Answer", {"approved": True}, "method"])
    for code in range(6):
        assert decode("msgpack", ormsgpack.packb(ormsgpack.Ext(code, body))) == {"approved": True}
    wrapped = {"lc": 2, "type": "constructor", "id": ["tripwire", "Answer"], "kwargs": {"approved": True}}
    assert decode("json", orjson.dumps(wrapped)) == {"approved": True}
    pickled = b"ctripwire\nAnswer\n(tR."
    assert decode("pickle", pickled) == PICKLED
    assert "tripwire" not in sys.modules

    pickle.loads(pickled)
    assert sys.modules.pop("tripwire")


@pytest.mark.parametrize("kind", ["msgpack", "json"])
def test_limits_are_named(kind):
    def nested(depth):
        return b"\x91" * depth + b"\x01" if kind == "msgpack" else b"[" * depth + b"1" + b"]" * depth

    assert isinstance(decode(kind, nested(10), nesting=10), list)
    assert "nesting = 10" in decode(kind, nested(11), nesting=10).reason
    assert decode(kind, nested(100_000), nesting=1_000_000).broken
    assert "blob_mb = 1" in decode(kind, b" " * 1_000_001, blob_mb=1).reason


def test_objects_nested_without_end_are_refused():
    blob = b"\x01"
    for _ in range(3_000):
        blob = ormsgpack.packb(ormsgpack.Ext(0, b"\x93\xa1m\xa1C" + blob))
    assert decode("msgpack", blob, nesting=1_000_000) == DAMAGED


@pytest.mark.parametrize("blob", [b"\xdd\xff\xff\xff\xff", b"\xdf\xff\xff\xff\xff", b"\xdb\xff\xff\xff\xff", b""])
def test_a_length_that_lies_is_damage(blob):
    assert decode("msgpack", blob) == DAMAGED


@given(
    st.sampled_from(["msgpack", "json", "msgpack+aes", "bytes", "null", "other", None]),
    st.sampled_from([SIGNED[1], b'[{"lc": 1, "type": "constructor", "kwargs": {"a": [1]}}]', b""]),
    st.lists(st.tuples(st.integers(0, 300), st.integers(0, 2), st.binary(max_size=6)), max_size=4),
)
def test_any_bytes_give_plain_data_or_a_reason(kind, blob, changes):
    for place, removed, added in changes:
        blob = blob[:place] + added + blob[place + removed :]
    value = decode(kind, blob)
    if not isinstance(value, Unreadable):
        assert isinstance(as_text(value), str)
        orjson.loads(as_json(value))
