"""Rows of one file that share an id: copies of one decision, or decisions that have to stay apart."""

import polars as pl

from oversight_health.connectors.identity.digests import are_distinct, digests
from oversight_health.connectors.reconciling.folding import fold
from oversight_health.connectors.reconciling.rows import IS_OPEN, IS_RUN, Aliases, is_shared, person
from oversight_health.connectors.record import RECORD_TIME

PAUSE = pl.concat_str("thread_id", "pause_id", pl.col("position").fill_null(0), separator=" ")

_ID = pl.col("record_id")


def without_copies(rows: pl.DataFrame, aliases: Aliases) -> pl.DataFrame:
    """Within each file, one row for each decision, under an id of its own. A later decision corrects an earlier."""
    has_pauses = rows["pause_id"].null_count() < rows.height
    if are_distinct(rows["record_id"]) and not has_pauses:
        return rows
    shares = is_shared(pl.struct("part", _ID)) | (PAUSE.is_not_null() & is_shared(pl.struct("part", PAUSE)))
    is_repeated = rows.select(shares & ~IS_RUN).to_series()
    if not is_repeated.any():
        return rows
    repeated = rows.filter(is_repeated).sort(RECORD_TIME, "outcome", "approver", "record_id", "gate", "number")
    # One pause is one record even when its copies name the gate differently, as when one could not be decrypted.
    repeated = repeated.with_columns(pl.when(PAUSE.is_not_null()).then(_ID.min().over("part", PAUSE)).otherwise(_ID))
    named = _with_own_ids(repeated, aliases).with_columns(
        kept_as=pl.concat_str(pl.col("part").cast(pl.String), _ID), rank=pl.int_range(pl.len())
    )
    return pl.concat([rows.filter(~is_repeated), fold(named).select(rows.columns)])


def _with_own_ids(rows: pl.DataFrame, aliases: Aliases) -> pl.DataFrame:
    """Suffix a shared id where its rows are on different gates or threads, or are further decisions on one request."""
    has_one_id = pl.col("request_id") == _ID
    may_differ = (pl.col("origin") == "log") & pl.col("own_id").is_not_null() & PAUSE.is_null()
    differs = pl.any_horizontal(pl.col("gate", "thread_id").drop_nulls().n_unique() > 1).over("part", _ID)
    scope = pl.when(differs & PAUSE.is_null()).then(digests(pl.col("gate"), pl.col("thread_id")).str.head(8))
    rows = rows.with_columns(scope=scope, who=person("approver", aliases), has_one_id=has_one_id)

    request = ("part", "record_id", "scope")
    # Where a row has one time, it moves from the request to the answer.
    asked = pl.when(pl.col("requested_at").is_not_null().all().over(request)).then("requested_at")
    who = pl.col("who").fill_null(pl.col("who").min().over(*request, "decided_at"))
    rows = rows.with_columns(who, asked=asked.dt.truncate("1m"))
    moment = pl.coalesce("asked", RECORD_TIME.dt.truncate("1m")).dt.epoch()
    answer = pl.when(~IS_OPEN).then(pl.format("{} {}", moment, pl.col("who").fill_null("")))
    # A waiting row belongs to the next decision on its request.
    decision = answer.backward_fill().forward_fill().over(*request, "asked").fill_null(pl.col("asked").dt.epoch())
    rows = rows.with_columns(decision=pl.when(may_differ).then(decision))
    is_further = pl.col("decision").ne_missing(pl.col("decision").first().over(request))
    suffix = pl.when(is_further).then(digests(pl.col("scope"), pl.col("decision")).str.head(8)).otherwise("scope")
    rows = rows.with_columns(own=pl.concat_str(_ID, suffix, separator="~", ignore_nulls=True))
    # Signatures that were asked for together are still one request.
    request_id = pl.when("has_one_id").then(pl.col("own").first().over(*request, moment)).otherwise("request_id")
    return rows.with_columns(record_id="own", request_id=request_id)
