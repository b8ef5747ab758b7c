"""Pairing the rows of a file with known records, at most one with each, in time that grows with their number."""

from collections.abc import Sequence
from itertools import product

import polars as pl

from oversight_health.connectors.identity.trace import COUNTED
from oversight_health.connectors.reconciling.repeats import PAUSE
from oversight_health.connectors.reconciling.rows import IS_OPEN, KIND, REQUEST_ID, STARTED_AT, Aliases, person
from oversight_health.connectors.record import CLOCKS_DIFFER_BY, RECORD_TIME

_STEPS = ("1s", "1m", "1d")
_TIMES = {"asked": pl.col("requested_at"), "decided": pl.col("decided_at"), "started": STARTED_AT}
_OWN_IDS = ("own_id", "own_request_id")
ANY = pl.lit(True)


def keys_of(rows: pl.DataFrame, zone: str, aliases: Aliases) -> pl.DataFrame:
    """What rows are compared on. Each time comes at every precision, since one side may have lost its seconds."""
    # A spreadsheet drops the zeros in front of a number.
    rows = rows.with_columns(pl.col(_OWN_IDS).str.replace(r"^0+([0-9]+)$", "$1"))
    any_id = pl.coalesce(_OWN_IDS)
    return rows.select(
        *("record_id", "row_key", "outcome", "gate", "thread_id", *_OWN_IDS),
        *(pl.col(name) for name in ("kept_as", "file", "is_leaving", "is_reread") if name in rows.schema),
        *(
            (time.dt.convert_time_zone(zone).dt.date() if step == "1d" else time.dt.truncate(step)).alias(name + step)
            for name, time in _TIMES.items()
            for step in _STEPS
        ),
        pl.col("requested_at").alias("asked"),
        pl.col("decided_at").alias("decided"),
        started=STARTED_AT,
        time=RECORD_TIME,
        any_id=any_id,
        is_counted=any_id.str.contains(COUNTED),
        pause=PAUSE,
        kind=KIND,
        request=REQUEST_ID,
        who=person("approver", aliases),
        requester=person("requester", aliases),
        arguments="parameters_digest",
        precision=pl.col("time_precision").to_physical(),
        is_open=IS_OPEN,
        is_escalation=pl.col("on_timeout").eq_missing("escalated"),
        is_log=pl.col("origin") == "log",
    )


class Pairs:
    """`new` and `old` hold what is still unpaired, and `found` each paired `row` with its record's `kept_as`."""

    def __init__(self, new: pl.DataFrame, old: pl.DataFrame) -> None:
        self.new, self.old = new.sort("time", "row"), old.sort("time", "kept_as")
        self.found = pl.DataFrame(schema={"row": new["row"].dtype, "kept_as": pl.String})

    def match(
        self,
        equal: Sequence[str],
        unless_different: Sequence[str] = (),
        *,
        new: pl.Expr = ANY,
        old: pl.Expr = ANY,
        check: pl.Expr = ANY,
        finest: int = 0,
        near: str | None = None,
    ) -> None:
        """Pair rows that have all of `equal` in common, and each of `unless_different` that both have.

        Rows with equal keys pair in time order. In `check`, the old side's columns end in `_right`. `near` names a
        time on which the two sides must agree as far as two clocks do.
        """
        filled = pl.all_horizontal(pl.col(equal).is_not_null())
        if near:
            filled &= pl.col(near).is_not_null()
            check &= (pl.col(near) - pl.col(f"{near}_right")).abs() <= CLOCKS_DIFFER_BY
        olds = _by_shape(self.old.filter(old, filled), unless_different) if self.new.height else []
        news = _by_shape(self.new.filter(new, filled), unless_different) if olds else []
        # The more two rows can be compared on, the sooner they choose.
        for (mine, ours), (theirs, others) in sorted(
            product(news, olds), key=lambda pair: -len(pair[0][0] & pair[1][0])
        ):
            shared = [*equal, *(mine & theirs)]
            if mine.intersection(_OWN_IDS) and theirs.intersection(_OWN_IDS) and set(shared).isdisjoint(_OWN_IDS):
                shared.append("any_id")
            step = _STEPS[max(ours["precision"][0], others["precision"][0], finest)]
            key = pl.struct(name + step if name in _TIMES else name for name in dict.fromkeys(shared)).hash()
            ours, others = (
                side.join(self.found, on=name, how="anti", maintain_order="left").with_columns(key=key)
                for side, name in ((ours, "row"), (others, "kept_as"))
            )
            others = others.filter(pl.col("key").is_in(ours["key"].implode()))
            # A record can be there in several versions.
            others = others.unique("kept_as", keep="first", maintain_order=True)
            if others.height:
                if near:
                    ours, others = _in_bursts(ours, others, near)
                turn = pl.int_range(pl.len()).over("key")
                pairs = ours.with_columns(turn=turn).join(others.with_columns(turn=turn), on=["key", "turn"])
                self.take(pairs.filter(check))

    def take(self, pairs: pl.DataFrame) -> None:
        self.found = pl.concat([self.found, pairs.select(self.found.columns)])
        self.new = self.new.join(pairs, on="row", how="anti", maintain_order="left")
        self.old = self.old.join(pairs, on="kept_as", how="anti", maintain_order="left")


def _in_bursts(ours: pl.DataFrame, others: pl.DataFrame, time: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Split each `key` wherever time passes, so that a row which one side lacks does not shift all later pairs."""
    both = pl.concat(side.select("key", time) for side in (ours, others)).with_row_index().sort("key", time)
    starts = (pl.col("key") != pl.col("key").shift()) | (pl.col(time).diff() > CLOCKS_DIFFER_BY)
    keys = both.select(key=starts.fill_null(True).cum_sum().sort_by("index")).to_series()
    return ours.with_columns(keys.head(ours.height)), others.with_columns(keys.tail(others.height))


def _by_shape(rows: pl.DataFrame, optional: Sequence[str]) -> list[tuple[frozenset[str], pl.DataFrame]]:
    """Rows of one precision that fill the same columns, with those columns' names."""
    shape = pl.sum_horizontal(pl.lit(0), *(pl.col(name).is_null() * 2**bit for bit, name in enumerate(optional)))
    shapes = rows.with_columns(shape=shape).partition_by("shape", "precision")
    return [(frozenset(name for name in optional if part[name][0] is not None), part) for part in shapes]
