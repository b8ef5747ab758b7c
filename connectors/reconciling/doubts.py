"""Overlaps that could not be matched with confidence."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import polars as pl

from oversight_health.connectors.reconciling.matching import ZONES_APART
from oversight_health.connectors.reconciling.requests import were_together
from oversight_health.connectors.reconciling.rows import IS_OPEN, Aliases, are_of_one_file, is_shared, person
from oversight_health.connectors.record import CLOCKS_DIFFER_BY, RECORD_TIME

_FEWEST = 3
_FILE = ("source", "stream", "part", "import", "left")
_HAS_ID = pl.any_horizontal(pl.col("own_id", "own_request_id").is_not_null())
_MINUTE = pl.col("minute")
_PLACE = _MINUTE.rank("min").over("import", "part")
# Two files, and the minutes by which the later one's times are ahead.
_OVERLAP = ("source", "part", "import", "source_later", "part_later", "import_later", "shift")
_BY_DAY = pl.col("time_precision") == "day"
_ASK_FOR_ID = "Export each decision with its id, in every file."


@dataclass(frozen=True)
class Doubt:
    number: int
    """The later of the imports that it is about."""
    doubled: int
    """How many records may be counted twice."""
    sentence: str


def look_alikes(records: pl.DataFrame, aliases: Aliases, kept: int) -> Iterator[Doubt]:
    """Files that seem to hold the same decisions, and were not matched. Imports up to `kept` are in the history."""
    if are_of_one_file(records) or (records["origin"] == "checkpoints").all():
        return
    answers = (
        records.lazy()
        .filter(~IS_OPEN)
        .with_columns(
            minute=RECORD_TIME.dt.epoch("s") // 60, has_id=_HAS_ID, who=person("approver", aliases), by_day=_BY_DAY
        )
    )
    timed = answers.filter(~_BY_DAY).with_columns(place=_PLACE)
    pairs = [_at_like_times(_by_time(timed)), _in_one_thread(timed)]
    if records.select(_BY_DAY.any()).item():
        pairs.append(_at_like_times(_by_date(answers)))
    overlaps = pl.concat(map(_overlaps, pairs)).sort("count", maintain_order=True).unique(_OVERLAP, keep="last")
    for overlap in overlaps.sort("import_later", "import", "part_later", "part", "shift").iter_rows(named=True):
        yield _doubt(overlap, kept)


def _by_time(answers: pl.LazyFrame) -> pl.LazyFrame:
    # Beside a file with one time column, a wait would only make copies look different.
    all_have_waits = pl.col("requested_at").is_not_null().any().over("import", "part").all()
    wait = pl.when(all_have_waits).then(_MINUTE - pl.col("requested_at").dt.epoch("s") // 60)
    # Time zones differ by quarters of an hour. Waits are compared where known, since a name can be spelled two ways.
    looks = pl.struct("outcome", _MINUTE % 15, wait.alias("wait"), pl.when(wait.is_null()).then("who"))
    return answers.with_columns(looks=looks.hash(), is_rough_enough=True)


def _by_date(answers: pl.LazyFrame) -> pl.LazyFrame:
    """Every time as its date, for comparing with a file that has no more than that."""
    day = 24 * 60
    midnight = (_MINUTE % day).filter("by_day").mode().min()
    # A date is taken at its noon, which summer time cannot move into another day.
    dated = answers.with_columns(minute=(_MINUTE - midnight + pl.col("by_day") * (day // 2)) // day * day)
    same = ("outcome", "who", "minute")
    looks = pl.struct(*same, turn=pl.int_range(pl.len()).over(*same, "import", "part"))
    return dated.with_columns(looks=looks.hash(), is_rough_enough="by_day", place=_PLACE)


def _beside_the_next(answers: pl.LazyFrame, *compared: str) -> pl.LazyFrame:
    """Each record with the next one that `looks` the same, if that is in another file. Its columns end in `_next`."""
    rows = answers.select(*_FILE, "origin", "minute", "place", "has_id", "who", "looks", *compared)
    pairs = rows.sort("looks", "minute", "import").with_columns(pl.all().shift(-1).name.suffix("_next"))
    return pairs.filter(pl.col("looks") == pl.col("looks_next"), ~were_together("", "_next"))


def _agree(name: str) -> pl.Expr:
    return (pl.col(name) == pl.col(f"{name}_next")).fill_null(True)


def _at_like_times(answers: pl.LazyFrame) -> pl.LazyFrame:
    """A log can call a thread anything, so beside a log the times alone can show a copy."""
    shift = pl.col("minute_next") - _MINUTE
    pairs = _beside_the_next(answers, "is_rough_enough").filter(
        pl.any_horizontal(pl.col("origin", "origin_next") == "log"),
        pl.duration(minutes=shift) <= ZONES_APART,
        (shift == 0) | _agree("who"),
        pl.any_horizontal("is_rough_enough", "is_rough_enough_next"),
    )
    return pairs.with_columns(shift=shift)


def _in_one_thread(answers: pl.LazyFrame) -> pl.LazyFrame:
    """Like answers in one thread, as close in time as two clocks are."""
    answers = answers.with_columns(
        looks=pl.struct("thread_id", "gate", "outcome").hash(), since=_MINUTE.min().over("import", "part")
    )
    pairs = _beside_the_next(answers.filter(pl.col("thread_id").is_not_null(), is_shared(pl.col("looks"))), "since")
    return pairs.filter(
        pl.any_horizontal(pl.col("origin", "origin_next") != "checkpoints"),
        pl.duration(minutes=pl.col("minute_next") - _MINUTE) <= CLOCKS_DIFFER_BY,
        _agree("who"),
        # A thread can also run on from the end of one file into the next.
        pl.col("since_next") < _MINUTE,
    ).with_columns(shift=pl.lit(0, pl.Int64))


def _overlaps(pairs: pl.LazyFrame) -> pl.DataFrame:
    """The files in which such pairs are most of a stretch of records, and so no coincidence."""
    in_order = (pl.col("import") < pl.col("import_next")) | (
        (pl.col("import") == pl.col("import_next"))
        & (pl.col("part").cast(pl.String) < pl.col("part_next").cast(pl.String))
    )
    sides = {
        f"{name}{side}": pl.when(in_order).then(name + one).otherwise(name + other)
        for name in ("source", "part", "import", "place", "has_id", "origin")
        for side, one, other in (("", "", "_next"), ("_later", "_next", ""))
    }
    place = pl.col("place_later")
    return (
        pairs.select(**sides, shift=pl.when(in_order).then("shift").otherwise(-pl.col("shift")))
        .group_by(_OVERLAP)
        .agg(
            count=pl.len(),
            among=place.max() - place.min() + 1,
            have_ids=pl.all_horizontal("has_id", "has_id_later").all(),
            are_logs=pl.all_horizontal(pl.col("origin", "origin_later") == "log").all(),
        )
        .filter(pl.col("count") >= _FEWEST, pl.col("count") * 2 > pl.col("among"))
        .collect()
    )


def _doubt(overlap: dict[str, Any], kept: int) -> Doubt:
    one, other = (
        _named(overlap[f"part{side}"], overlap[f"source{side}"], overlap[f"import{side}"], kept)
        for side in ("", "_later")
    )
    if overlap["shift"]:
        why = f"Their times are {abs(overlap['shift']) / 60:g} h apart: check the time zone of each."
    elif not overlap["are_logs"]:
        why = (
            "They share no request id. If they are the same decisions, give both sources the same thread and request "
            "id, or read only one of them."
        )
    elif overlap["have_ids"]:
        why = "Their ids differ. If those only number the rows, switch the id column off; else export a lasting id."
    else:
        why = f"They could not be matched with confidence. {_ASK_FOR_ID}"
    undo = " To withdraw an import, see `oversight history`." if overlap["import"] <= kept else ""
    alike = f"{overlap['count']:,} decisions in {other} look like ones in {one}, and may be counted twice."
    return Doubt(overlap["import_later"], overlap["count"], f"{alike} {why}{undo}")


def loose_matches(rows: pl.DataFrame) -> Iterator[Doubt]:
    """Rows of different files that were taken for one decision on little more than a date."""
    is_vague = (_BY_DAY | ((pl.col("time_precision") == "minute") & pl.col("approver").is_null())) & ~IS_OPEN
    if not rows.select((is_vague & ~_HAS_ID).any()).item():
        return
    # Revision 1 did not keep a row's `part`.
    in_several_files = (pl.col("source").n_unique() > 1) | (pl.col("part").drop_nulls().n_unique() > 1)
    found = (
        rows.filter("stands", ~pl.col("is_replaced"))
        .filter(is_shared(pl.col("kept_as")))
        .group_by("kept_as")
        .agg(pl.col("import").max(), is_loose=(is_vague & ~_HAS_ID).any() & in_several_files)
        .filter("is_loose")
    )
    for number, count in found["import"].value_counts().sort("import").rows():
        yield Doubt(
            number,
            0,
            f"{count:,} of its rows were taken for rows of another file, but have no id, and times too rough to be "
            f"sure. If they are other decisions, they are missing. {_ASK_FOR_ID}",
        )


def _named(part: str | None, source: str | None, number: int, kept: int) -> str:
    name = (part or "").rpartition(" ")[0] or source
    return f'"{name}"' + (f" (import {number})" if number <= kept else "")
