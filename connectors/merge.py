"""One merge for every command, because a duplicate looks like a decision made in no time."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from oversight_health.connectors.identity import are_distinct, digests
from oversight_health.connectors.matching import with_current_ids, with_matched_ids
from oversight_health.connectors.reading import DUPLICATE, Reading, SourceAccount
from oversight_health.connectors.record import RECORD_TIME, SCHEMA, TIME_COLUMNS, no_records

# Added to a source's own id when another record has the same one. It is taken off again on reading.
QUALIFIER = r"~[0-9a-f]{8}$"

_PAUSE = ("thread_id", "pause_id", pl.col("position").fill_null(0))
_IS_PAUSE = pl.col("thread_id").is_not_null() & pl.col("pause_id").is_not_null()

_BOOKKEEPING = ("reading", "kept", "known_namesake")

# Columns that only make sense together, under the column whose presence decides which copy gives them.
_TOGETHER = {
    "outcome": ("outcome", "automatic", "channel", "refusable", "source", "origin"),
    "decided_at": ("decided_at", "time_precision", "wait_is_upper_bound"),
    "shown_words": ("shown_words", "shown_recorded"),
}


def merge(readings: Sequence[Reading]) -> tuple[pl.DataFrame, tuple[SourceAccount, ...]]:
    """Make one record of every set of copies, and count the dropped copies against their sources.

    The result is in time order, and the order of rows within a source makes no difference to it.
    """
    readings, frames = with_matched_ids(readings), []
    for number, reading in enumerate(readings):
        kept = reading.account.kind == "history"
        records = with_current_ids(reading.records, readings) if kept else reading.records
        frames.append(records.with_columns(reading=pl.lit(number, pl.UInt16), kept=kept))
    if not frames:
        return no_records(), ()
    rows = pl.concat(frames).with_columns(known_namesake=pl.col("record_id").str.contains(QUALIFIER))
    if rows["known_namesake"].any():
        rows = rows.with_columns(pl.col("record_id").str.replace(QUALIFIER, ""))
    single, repeated = _split(rows)
    if repeated.height:
        # With a history nearly every row comes twice and unchanged, and those need no ranking.
        contents = pl.struct("record_id", pl.struct(pl.exclude("source", *_BOOKKEEPING)).hash().alias("contents"))
        settled, differing = _split(repeated.sort("kept", "reading").filter(contents.is_first_distinct()))
        rows = pl.concat([single, settled, _fold(_share_ids(differing))])
    used = Counter(dict(rows["reading"].value_counts().rows()))
    accounts = tuple(_without_copies(reading, used[number]) for number, reading in enumerate(readings))
    return rows.sort(RECORD_TIME, "record_id").select(SCHEMA.names()), accounts


def _split(rows: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The rows that stand alone, and those that share an id or a pause with another."""
    # Hashes compare several times faster than text. A clash only sends a row the long way round, where it stands alone.
    ids = rows["record_id"]
    repeated = pl.repeat(False, pl.len()) if are_distinct(ids) else pl.lit(ids.hash().is_duplicated())
    if rows["pause_id"].null_count() < rows.height:
        repeated |= _IS_PAUSE & pl.struct(_PAUSE).is_duplicated()
    is_repeated = rows.select(repeated).to_series()
    return rows.filter(~is_repeated), rows.filter(is_repeated)


def _share_ids(rows: pl.DataFrame) -> pl.DataFrame:
    """Give copies one id, and namesakes on other gates or threads ids of their own."""
    # The history's id comes first, then the checkpoints': those are the ids that reviews and packs already cite.
    rows = rows.sort(~pl.col("kept"), pl.col("origin") == "recorder", "record_id")
    record_id = pl.col("record_id")
    rows = rows.with_columns(pl.when(_IS_PAUSE).then(record_id.first().over(_PAUSE)).otherwise(record_id))

    # One pause is one record even when its copies name the gate differently, as when one could not be decrypted.
    differ = [
        (pl.col("gate").drop_nulls().n_unique() > 1) & ~_IS_PAUSE.any(),
        pl.col("thread_id").drop_nulls().n_unique() > 1,
    ]
    # So is a kept row and its live copy, after a setting has mapped the gate or thread to another field.
    same_moment = (pl.col("requested_at").n_unique() == 1) & (RECORD_TIME.n_unique() == 1)
    remapped = (pl.len() == 2) & (pl.col("kept").sum() == 1) & same_moment & ~pl.col("known_namesake").any()
    namesake = (pl.any_horizontal(differ) & ~remapped).over("record_id")
    qualified = record_id + "~" + digests(pl.col("gate"), pl.col("thread_id")).str.head(8)
    is_namesake = rows.select(namesake).to_series()
    return pl.concat([rows.filter(~is_namesake), rows.filter(is_namesake).with_columns(qualified)])


def _fold(copies: pl.DataFrame) -> pl.DataFrame:
    """Take each column from the best copy that has it."""
    outcome, origin = pl.col("outcome"), pl.col("origin")
    ranked = copies.sort(
        outcome == "pending",
        outcome.is_in(["unknown", "abandoned"]),
        origin != "recorder",
        "kept",
        # A log's later row corrects its earlier one, but of two answers sent to one pause the graph took the first.
        pl.col("decided_at").dt.epoch() * pl.when(origin == "recorder").then(1).otherwise(-1),
        "reading",
        "outcome",
        "approver",
        "requested_at",
        nulls_last=True,
    )

    def best(name: str, leader: str) -> pl.Expr:
        # A copy saved again by a spreadsheet has lost its seconds, so times come from the finest copy.
        coarseness = pl.col("time_precision").to_physical() if leader in TIME_COLUMNS else pl.lit(0)
        return pl.col(name).get((pl.col(leader).is_null().cast(pl.Int32) * 10 + coarseness).arg_min())

    leaders = {name: leader for leader, names in _TOGETHER.items() for name in names}
    columns = {name: best(name, leaders.get(name, name)) for name in SCHEMA if name != "record_id"}

    # The recorder knows what was sent; only the checkpoints know which answer the graph used, and what then ran.
    seen = origin == "checkpoints"
    used = outcome.filter(seen & outcome.is_in(["approved", "edited", "rejected", "bypassed"])).first()
    columns["outcome"] = (
        pl.when((origin.first() == "recorder") & (outcome.first() != "expired"))
        .then(used.fill_null(outcome.first()))
        .otherwise(outcome.first())
    )
    columns["executed"] = pl.col("executed").filter(seen).drop_nulls().first().fill_null(columns["executed"])
    columns["planted"] = pl.col("planted").any()
    folded = ranked.group_by("record_id").agg(pl.col(_BOOKKEEPING).first(), **columns)
    return folded.select(copies.columns)


def _without_copies(reading: Reading, used: int) -> SourceAccount:
    account = reading.account
    skipped = Counter(account.skipped) + Counter({DUPLICATE: reading.records.height - used})
    return replace(account, records=used, skipped=dict(skipped))
