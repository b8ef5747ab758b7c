"""Following rows that were edited in a log without ids. Such a row's id comes from its content, so an edit changes it.

Left alone, the kept row and its edited self would both count.
"""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from oversight_health.connectors.identity import DIGEST
from oversight_health.connectors.reading import Reading
from oversight_health.connectors.record import RECORD_TIME

_REQUEST = ("source", "gate", "thread_id", "requester", "parameters_digest", "asked")
_ANSWER = ("outcome", "approver", "decided_at")
_ID_FIELDS = {"record_id", "request_id"}
_HAS_NO_ID = (pl.col("request_id") == pl.col("record_id")) & pl.col("record_id").str.contains(DIGEST)
_IS_PENDING = pl.col("outcome") == "pending"


def following_edits(readings: Sequence[Reading]) -> list[Reading]:
    """The readings, with each history's edited rows under the ids they have now, ready for the merge."""
    return [
        replace(reading, records=with_current_ids(reading.records, readings))
        if reading.account.kind == "history"
        else reading
        for reading in readings
    ]


def with_current_ids(kept: pl.DataFrame, readings: Sequence[Reading]) -> pl.DataFrame:
    """A kept row that has left its log takes the id of a new row there about the same request, if there is one."""
    logs = [
        _compared(reading.records)
        for reading in readings
        if reading.account.kind == "table" and _ID_FIELDS.isdisjoint(reading.account.columns)
    ]
    if not logs:
        return kept
    live, known = pl.concat(logs), _compared(kept)
    new = live.join(known, on="record_id", how="anti").unique("record_id")
    gone = _not_rotated_out(known.join(live, on="record_id", how="anti"), live)
    renamed: dict[str, str] = {}
    for keys in ([*_REQUEST, *_ANSWER], [*_REQUEST]):
        pairs = _numbered(gone, keys).join(_numbered(new, keys), on=[*keys, "turn"], nulls_equal=True)
        renamed |= dict(pairs.select("record_id", "record_id_right").rows())
        gone = gone.join(pairs, on="record_id", how="anti")
        new = new.join(pairs, left_on="record_id", right_on="record_id_right", how="anti")
    return kept.with_columns(pl.col("record_id", "request_id").replace(renamed)) if renamed else kept


def _compared(records: pl.DataFrame) -> pl.DataFrame:
    timed = records.lazy().with_columns(asked=pl.coalesce("requested_at", "decided_at"), time=RECORD_TIME)
    return timed.filter(_HAS_NO_ID).select("record_id", "time", *_REQUEST, *_ANSWER).collect()


def _not_rotated_out(gone: pl.DataFrame, live: pl.DataFrame) -> pl.DataFrame:
    """A decision older than the log has only aged out of it, and a new row like it is another signature or action."""
    starts = live.group_by("source").agg(start=pl.col("time").filter(~_IS_PENDING).min())
    time, start = pl.col("time"), pl.col("start")
    # Rotation can fall between two decisions of one second.
    never_rotated = time.filter(~_IS_PENDING).min().over("source") >= start
    return gone.join(starts, on="source").filter(_IS_PENDING | (time > start) | never_rotated).drop("start")


def _numbered(rows: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    return rows.sort(~_IS_PENDING, "time", "record_id").with_columns(turn=pl.int_range(pl.len()).over(keys))
