"""Ids and digests that are the same on every machine and in every release."""

from collections.abc import Callable
from hashlib import sha256

import orjson
import polars as pl
from xxhash import xxh3_128_hexdigest

# Separates the parts of an id or key. Changing it would change every stored id.
SEPARATOR = "\x1f"
_LENGTH = 24
_BATCH = 20_000

DIGEST = f"^[0-9a-f]{{{_LENGTH}}}$"


def digest(*parts: object) -> str:
    """A short digest of the parts' text. A missing part counts as empty."""
    text = SEPARATOR.join(["" if part is None else str(part) for part in parts])
    return sha256(text.encode(errors="replace")).hexdigest()[:_LENGTH]


def digests(*parts: pl.Expr) -> pl.Expr:
    """`digest` for each row. Polars' own `hash` is quicker, but changes between its releases."""
    return _for_each_row(parts, lambda row: sha256(row).hexdigest())


def quick_digests(*parts: pl.Expr) -> pl.Expr:
    """For the ids of a log's rows. XXH3 is as fixed as SHA-256, and several times quicker over a million rows."""
    return _for_each_row(parts, xxh3_128_hexdigest)


def _for_each_row(parts: tuple[pl.Expr, ...], hexdigest: Callable[[bytes], str]) -> pl.Expr:
    def in_batches(rows: pl.Series) -> pl.Series:
        batches = (rows.slice(start, _BATCH).to_list() for start in range(0, rows.len() + 1, _BATCH))
        return pl.concat(pl.Series(list(map(hexdigest, batch)), dtype=pl.String).str.head(_LENGTH) for batch in batches)

    joined = pl.concat_str([part.cast(pl.String).fill_null("") for part in parts], separator=SEPARATOR)
    return joined.cast(pl.Binary).map_batches(in_batches, return_dtype=pl.String, is_elementwise=True)


def with_ordinals(rows: pl.DataFrame) -> pl.Series:
    """The first of the rows that share an `id` keeps it, and the others get one from their `ordinal`."""
    later = rows["ordinal"] > 0
    ids = rows.filter(later).select(quick_digests(pl.col("id"), pl.col("ordinal"))).to_series()
    return rows["id"].clone().scatter(later.arg_true(), ids) if later.any() else rows["id"]


def parameters_digest(parameters: str) -> str:
    """A digest of an action's arguments that ignores key order and spacing. Text that is not JSON is taken as it is."""
    try:
        return digest(orjson.dumps(orjson.loads(parameters), option=orjson.OPT_SORT_KEYS).decode())
    except (orjson.JSONDecodeError, orjson.JSONEncodeError):
        return digest(parameters)


def are_distinct(ids: pl.Series) -> bool:
    """A quick test that errs, very rarely, only towards False."""
    return not ids.has_nulls() and ids.hash().n_unique() == ids.len()
