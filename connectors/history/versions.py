"""Which records a sync has to write, and which of those are decisions that changed at their source."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import polars as pl

from oversight_health.connectors.history.mappings import Remapping
from oversight_health.connectors.identity import SEPARATOR
from oversight_health.connectors.matching import with_current_ids, with_matched_ids
from oversight_health.connectors.merge import QUALIFIER, merge
from oversight_health.connectors.names import name_keys
from oversight_health.connectors.reading import Reading, SourceAccount
from oversight_health.connectors.record import ANSWERED, FREE_TEXT, SCHEMA

_OWN_ID = pl.col("record_id").str.replace(QUALIFIER, "")
_PAUSE = pl.concat_str("thread_id", "pause_id", separator=SEPARATOR)


def new_versions(
    kept: pl.DataFrame, readings: Sequence[Reading], remappings: Mapping[str, Remapping], keeps_text: bool
) -> pl.DataFrame:
    """The records that say something the history does not, with these columns added:

    - `replaces`: the `entry` of the version in `kept`, or null for a new record.
    - `changed`: which of a decision's outcome, approver and time differ with no change of mapping to explain it.
    - `decided`: it was pending, and is no longer.
    """
    # A renamed file is no reason to write its records again.
    compared = [name for name in SCHEMA if name not in ("record_id", "source", *(() if keeps_text else FREE_TEXT))]
    readings = with_matched_ids([_as_history(kept), *readings])[1:]
    fresh = _without_equals(merge(readings)[0], kept, compared)
    stored, kept = kept, _related(with_current_ids(kept, readings), fresh)
    if kept.height:
        live = [replace(reading, records=_related(reading.records, fresh)) for reading in readings]
        merged = merge([_as_history(_forgetting_remapped(kept, live, remappings)), *live])[0]
        # Compared under the ids they are stored with, so that a new id is written too.
        stored = stored.join(kept, on="entry", how="semi")
        fresh = _without_equals(merged, stored, compared)
        kept = kept.join(_without_equals(stored, merged, compared), on="entry", how="semi", maintain_order="left")
    paired = _with_previous(fresh, kept)
    if not keeps_text:
        paired = paired.with_columns(pl.lit(None, pl.String).alias(name) for name in FREE_TEXT)
    return paired.select(
        *SCHEMA,
        replaces="was_entry",
        changed=_changed(paired, remappings),
        decided=((pl.col("was_outcome") == "pending") & (pl.col("outcome") != "pending")).fill_null(False),
    )


def _as_history(kept: pl.DataFrame) -> Reading:
    return Reading(kept.select(SCHEMA.names()), SourceAccount("history", "history", kept.height, kept.height))


def _without_equals(records: pl.DataFrame, kept: pl.DataFrame, compared: Sequence[str]) -> pl.DataFrame:
    # These hashes never leave the process. Two of 64 bits each make a chance match out of the question.
    def hashed(frame: pl.DataFrame) -> pl.DataFrame:
        rows = frame.select(_OWN_ID, *compared)
        return pl.DataFrame({f"hash_{seed}": rows.hash_rows(seed) for seed in (1, 2)})

    if kept.is_empty():
        return records
    unequal = hashed(records).with_row_index().join(hashed(kept), on=["hash_1", "hash_2"], how="anti")
    return records[unequal["index"].sort()]


def _related(records: pl.DataFrame, fresh: pl.DataFrame) -> pl.DataFrame:
    """The rows that merging could join to a fresh record."""
    ids, pauses = fresh.select(_OWN_ID, _PAUSE)
    return records.filter(_OWN_ID.is_in(ids.implode()) | _PAUSE.is_in(pauses.drop_nulls().implode()))


def _forgetting_remapped(
    kept: pl.DataFrame, live: Sequence[Reading], remappings: Mapping[str, Remapping]
) -> pl.DataFrame:
    """Blank what was taken from a field that the settings no longer name, so that it fills no blank in the new one."""
    rows = pl.concat([reading.records.select("source", _OWN_ID) for reading in live])
    for source, remapping in remappings.items():
        still_there = _OWN_ID.is_in(rows.filter(pl.col("source") == source)["record_id"].implode())
        is_stale = still_there & (pl.col("source") == source)
        kept = kept.with_columns(pl.when(~is_stale).then(name).alias(name) for name in remapping.columns)
    return kept


def _with_previous(fresh: pl.DataFrame, kept: pl.DataFrame) -> pl.DataFrame:
    """Add the version that each record replaces, as `was_` columns. Namesakes pair by gate and thread."""
    keys = ["record_id", "gate", "thread_id"]
    unpaired, free = fresh.select(_OWN_ID, *keys[1:]).with_row_index(), kept.select(_OWN_ID, *keys[1:], "entry")
    pairs = []
    for on in (keys, keys[:2], [keys[0], keys[2]], keys[:1]):
        found = unpaired.unique(on, keep="first").join(free.unique(on, keep="last"), on=on, nulls_equal=True)
        pairs.append(found.select("index", "entry"))
        unpaired = unpaired.join(found, on="index", how="anti", maintain_order="left")
        free = free.join(found, on="entry", how="anti", maintain_order="left")
    watched = ("outcome", "approver", "requested_at", "decided_at", "time_precision", "wait_is_upper_bound")
    previous = pl.concat(pairs).join(kept.select("entry", "source", "origin", *watched), on="entry")
    previous = previous.select("index", pl.exclude("index").name.prefix("was_"))
    return fresh.with_row_index().join(previous, on="index", how="left", maintain_order="left")


def _changed(paired: pl.DataFrame, remappings: Mapping[str, Remapping]) -> pl.Expr:
    def differs(name: str) -> pl.Expr:
        """Null, and so no change, when a blank is filled."""
        return pl.col(name) != pl.col(f"was_{name}")

    keys = name_keys(pl.concat([paired["approver"], paired["was_approver"]]).drop_nulls().unique())
    person, previous = (
        pl.col(name).replace_strict(keys, default=None, return_dtype=pl.String) for name in ("approver", "was_approver")
    )
    # Checkpoints only enclose some decisions in time, and a later checkpoint can move that bound.
    exact = ~pl.col("was_wait_is_upper_bound") & ~differs("time_precision")
    # Pruning can leave a checkpoint dated by its id, which is a moment earlier than the time stored in it.
    shifts = [(pl.col(name) - pl.col(f"was_{name}")).abs() for name in ("requested_at", "decided_at")]
    aspects = {
        "outcome": differs("outcome"),
        "approver": person != previous,
        "time": exact & (pl.max_horizontal(shifts) >= pl.duration(seconds=1)),
    }
    was_settled = pl.col("was_outcome").is_in([*ANSWERED, "expired", "bypassed"])
    listed = []
    for aspect, moved in aspects.items():
        remapped = [source for source, remapping in remappings.items() if aspect in remapping.aspects]
        explained = differs("origin") | pl.col("source").is_in(remapped)
        listed.append(pl.when(was_settled & moved & ~explained).then(pl.lit(aspect)))
    return pl.concat_str(listed, separator=",", ignore_nulls=True).replace("", None)
