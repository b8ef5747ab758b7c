"""Correcting the ids that were worked out for a log's rows, where one file alone could not get them right.

`with_matched_ids` compares exports that are read together. `with_current_ids` follows a row of the history that has
since been edited in its log.
"""

from collections.abc import Sequence

import polars as pl

from oversight_health.connectors.identity import DIGEST, with_ordinals
from oversight_health.connectors.names import folded_name
from oversight_health.connectors.reading import Reading
from oversight_health.connectors.record import ANSWERED, RECORD_TIME

_ID, _DECIDED, _WHO = pl.col("record_id"), pl.col("decided_at"), folded_name(pl.col("approver"))
_IDS = ("record_id", "request_id")
_IS_EXACT = pl.col("time_precision") == "second"
_IS_PENDING = pl.col("outcome") == "pending"
_IS_DERIVED = _ID.str.contains(DIGEST)
_HAS_NO_ID = pl.col("request_id") == _ID
_REQUEST = ("source", "gate", "thread_id", "requester", "parameters_digest", "asked")
_ANSWER = ("outcome", "approver", "decided_at")


def with_matched_ids(readings: Sequence[Reading]) -> list[Reading]:
    """The same rows, with one id for the copies of a record and an id of its own for each signature."""
    parts = [reading.row_parts() for reading in readings]
    if len(readings) < 2 and all(part.n_unique() < 2 for part in parts):
        return [Reading(reading.records, reading.account) for reading in readings]
    rows = pl.concat(
        reading.records.with_columns(reading=number, part=part, kept=reading.account.kind == "history")
        for number, (reading, part) in enumerate(zip(readings, parts, strict=True))
    ).with_row_index()
    own_ids = [number for number, reading in enumerate(readings) if "record_id" in reading.account.columns]
    derived = rows.lazy().filter(pl.col("origin") == "log", _IS_DERIVED, ~pl.col("reading").is_in(own_ids))
    corrected = pl.concat([_copies(derived.filter(_HAS_NO_ID)), _signatures(derived.filter(~_HAS_NO_ID))])
    ids = rows.select("index", "reading", *_IDS).update(corrected, on="index")
    return [
        Reading(reading.records.with_columns(ids.filter(reading=number).select(_IDS)), reading.account)
        for number, reading in enumerate(readings)
    ]


def _differs(column: pl.Expr) -> pl.Expr:
    return column.min() != column.max()


def _copies(rows: pl.LazyFrame) -> pl.DataFrame:
    """A row with no id is known by its cells, which change when it is decided or the export gains a column.

    Such rows are one record when they began in the same second, no file has two of them, and their answers agree.
    """
    request = ("began", "gate", "thread_id", "parameters_digest", "shown", folded_name(pl.col("requester")))
    answers = pl.struct("outcome", _DECIDED, _WHO).filter(~_IS_PENDING)
    is_one = pl.struct("reading", "part").is_unique().all() & (answers.n_unique() <= 1) & ~_differs(_WHO).any()
    return (
        rows.filter(_IS_EXACT)
        .with_columns(began=pl.coalesce("requested_at", _DECIDED))
        .filter(_differs(_ID.hash()).over("began"))
        .sort(~pl.col("kept"), _IS_PENDING, _ID)
        .group_by(request)
        .agg("index", pl.col(_IDS).first(), is_one=is_one)
        .filter("is_one")
        .select("index", *_IDS)
        .explode("index")
        .collect()
    )


def _signatures(rows: pl.LazyFrame) -> pl.DataFrame:
    """Each source numbers a request's signatures from the first that it has. Where two clash, number them together."""
    request = ("request_id", "gate", "thread_id", pl.col("requested_at").dt.truncate("1m"))
    rows = rows.filter(pl.col("outcome").is_in(ANSWERED), pl.col("approver").is_not_null(), _DECIDED.is_not_null())
    suspects = rows.filter(_differs(_DECIDED).over(_ID)).select("request_id")
    moment = pl.when(_IS_EXACT.all().over(request)).then(_DECIDED.dt.truncate("1s"))
    clashes = _differs(pl.col("source")) & _differs(pl.col("who")) & _differs(pl.col("moment"))
    found = (
        rows.join(suspects, on="request_id", how="semi")
        .with_columns(who=_WHO, moment=moment.otherwise(_DECIDED.dt.truncate("1m")))
        .with_columns(clashes=clashes.over(_ID, *request))
        .filter(pl.col("clashes").any().over(request))
        .sort("moment", "who", "decided_at", "record_id")
        .with_columns(id=_ID.first().over(request), ordinal=pl.struct("moment", "who").rle_id().over(request))
        .collect()
    )
    return found.with_columns(record_id=with_ordinals(found)).select("index", *_IDS)


def with_current_ids(kept: pl.DataFrame, readings: Sequence[Reading]) -> pl.DataFrame:
    """A kept row that has left its log takes the id of a new row there about the same request, if there is one.

    An edit changes an id that comes from the cells. Left alone, the kept row and its edited self would both count.
    """
    logs = [
        _compared(reading.records)
        for reading in readings
        if reading.account.kind == "table" and reading.account.columns.keys().isdisjoint(_IDS)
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
    return kept.with_columns(pl.col(_IDS).replace(renamed)) if renamed else kept


def _compared(records: pl.DataFrame) -> pl.DataFrame:
    timed = records.lazy().with_columns(asked=pl.coalesce("requested_at", "decided_at"), time=RECORD_TIME)
    return timed.filter(_HAS_NO_ID, _IS_DERIVED).select("record_id", "time", *_REQUEST, *_ANSWER).collect()


def _not_rotated_out(gone: pl.DataFrame, live: pl.DataFrame) -> pl.DataFrame:
    """A decision older than the log has only aged out of it, and a new row like it is another signature or action."""
    starts = live.group_by("source").agg(start=pl.col("time").filter(~_IS_PENDING).min())
    time, start = pl.col("time"), pl.col("start")
    # Rotation can fall between two decisions of one second.
    never_rotated = time.filter(~_IS_PENDING).min().over("source") >= start
    return gone.join(starts, on="source").filter(_IS_PENDING | (time > start) | never_rotated).drop("start")


def _numbered(rows: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    return rows.sort(~_IS_PENDING, "time", "record_id").with_columns(turn=pl.int_range(pl.len()).over(keys))
