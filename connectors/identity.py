"""Ids and digests that are the same on every machine and in every release."""

from hashlib import sha256

import orjson
import polars as pl

_SEPARATOR = "\x1f"
_LENGTH = 24


def digest(*parts: object) -> str:
    """A short digest of the parts' text. A missing part counts as empty."""
    text = _SEPARATOR.join("" if part is None else str(part) for part in parts)
    return sha256(text.encode(errors="replace")).hexdigest()[:_LENGTH]


def digests(*parts: pl.Expr) -> pl.Expr:
    """`digest` for each row. Polars' own `hash` is quicker, but changes between its releases."""
    joined = pl.concat_str([part.cast(pl.String).fill_null("") for part in parts], separator=_SEPARATOR)
    return joined.cast(pl.Binary).map_batches(
        lambda rows: pl.Series([sha256(row).hexdigest()[:_LENGTH] for row in rows.to_list()], dtype=pl.String),
        return_dtype=pl.String,
        is_elementwise=True,
    )


def parameters_digest(parameters: str) -> str:
    """A digest of an action's arguments that ignores key order and spacing. Text that is not JSON is taken as it is."""
    try:
        return digest(orjson.dumps(orjson.loads(parameters), option=orjson.OPT_SORT_KEYS).decode())
    except (orjson.JSONDecodeError, orjson.JSONEncodeError):
        return digest(parameters)
