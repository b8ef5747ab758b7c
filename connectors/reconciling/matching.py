"""Which known record, if any, each row of a file belongs to: at most one row to a record, surest evidence first."""

from collections.abc import Sequence
from functools import partial
from itertools import product

import polars as pl

from oversight_health.connectors.identity.trace import COUNTED
from oversight_health.connectors.reconciling.repeats import PAUSE
from oversight_health.connectors.reconciling.rows import IS_OPEN, KIND, REQUEST_ID, STARTED_AT, Aliases, person
from oversight_health.connectors.record import CLOCKS_DIFFER_BY, RECORD_TIME

_STEPS = ("1s", "1m", "1d")
_TIMES = {"asked": pl.col("requested_at"), "decided": pl.col("decided_at"), "started": STARTED_AT}
_ANY = pl.lit(True)

_IDS = ("own_id", "own_request_id")
_ACTION = ("gate", "thread_id", "requester", "arguments")
_OPEN, _LOG, _TIME = pl.col("is_open"), pl.col("is_log"), pl.col("time")
_ANSWERED = _LOG & ~_OPEN
# No two time zones are further apart.
ZONES_APART = pl.duration(hours=26)


def keys_of(rows: pl.DataFrame, zone: str, aliases: Aliases) -> pl.DataFrame:
    """What rows are compared on. Each time comes at every precision, since one side may have lost its seconds."""
    # A spreadsheet drops the zeros in front of a number.
    rows = rows.with_columns(pl.col(_IDS).str.replace(r"^0+([0-9]+)$", "$1"))
    any_id = pl.coalesce(_IDS)
    return rows.select(
        *("record_id", "row_key", "outcome", "gate", "thread_id", *_IDS),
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
        new: pl.Expr = _ANY,
        old: pl.Expr = _ANY,
        check: pl.Expr = _ANY,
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
        # Rows that can be compared on the most columns are paired first.
        for (mine, ours), (theirs, others) in sorted(
            product(news, olds), key=lambda pair: -len(pair[0][0] & pair[1][0])
        ):
            shared = [*equal, *(mine & theirs)]
            if mine.intersection(_IDS) and theirs.intersection(_IDS) and set(shared).isdisjoint(_IDS):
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


def match_copies(pairs: Pairs) -> None:
    """Rows that agree with a record, and have at most gained or lost a column, an id or their seconds."""
    pairs.match(["pause"])
    pairs.match(["record_id"], new=~_LOG, old=~_LOG)
    pairs.match(["record_id", "started"], ["decided", "who", "gate", "thread_id"], new=_LOG, old=_LOG)
    answered = partial(pairs.match, new=_ANSWERED, old=_ANSWERED)
    answered(["any_id", "decided"], [*_IDS, "asked", "who", "gate", "thread_id"])
    # Equal outcomes are paired first, so that two rows of one minute are not taken for each other's correction.
    answered(["decided", "outcome"], [*_IDS, "asked", "who", *_ACTION])
    answered(["asked", "outcome"], [*_IDS, "decided", "who", *_ACTION])
    pairs.match(["started", "outcome"], [*_IDS, "who", *_ACTION], new=_LOG & _OPEN, old=_LOG & _OPEN)


def match_answers(pairs: Pairs) -> None:
    """A waiting request and its answer, whichever was delivered first."""
    for new, old in ((_LOG, _LOG & _OPEN), (_LOG & _OPEN, _LOG)):
        pairs.match(["any_id", "started"], [*_IDS, "who", "gate", "thread_id"], new=new, old=old)
        pairs.match(["started"], [*_IDS, "who", *_ACTION], new=new, old=old)


def match_by_id(pairs: Pairs, renumbered: pl.Series) -> None:
    """Rows that an id ties together though their times differ. `renumbered` files use the same ids for other things."""
    # Read in another time zone.
    is_near = (_TIME - pl.col("time_right")).abs() <= ZONES_APART
    pairs.match(["record_id"], ["who", "gate", "thread_id"], old=pl.col("is_reread"), check=is_near)
    # An answer that was logged without the time of its request.
    usable = _LOG & ~(pl.col("is_counted") & pl.col("file").is_in(renumbered.implode()))
    part, context = pl.col("asked").is_null(), [*_IDS, "who", "gate", "thread_id"]
    is_latest = pl.struct("any_id", *context, _OPEN).is_last_distinct()
    is_later = pl.col("started_right") <= _TIME
    pairs.match(["any_id"], context, new=_LOG & part, old=usable & _OPEN & is_latest, check=is_later)
    pairs.match(
        ["any_id"], context, new=_LOG & _OPEN, old=usable & part, check=pl.col("started") <= pl.col("time_right")
    )
    pairs.match(["any_id"], context, new=_LOG & _OPEN & part, old=usable & is_latest)
    # An id of a record that is never used again.
    unique = _LOG & ~pl.col("is_counted")
    pairs.match(["own_id"], ["who", "gate", "thread_id"], new=unique, old=unique)
    # A waiting row names the person who was asked, and someone else may answer.
    anyone = [*_IDS, "gate", "thread_id"]
    pairs.match(["any_id", "asked"], anyone, new=_ANSWERED, old=usable & _OPEN)
    pairs.match(["any_id"], anyone, new=_ANSWERED & part, old=usable & _OPEN & is_latest, check=is_later)


def match_edits(pairs: Pairs) -> None:
    """Rows that contradict their record. The alternative is another decision, so each kind needs its own evidence.

    The old side says of each record's file whether it `overlaps` the new one, `agrees` with it on most rows there, or
    `is_same_file`; and whether the record `is_covered`: the new file would hold it if it were unchanged.
    """
    overlaps, agrees, covered = map(pl.col, ("overlaps", "agrees", "is_covered"))
    familiar = agrees | pl.col("is_same_file")
    timed, exact = pl.col("precision") < 2, pl.col("precision") == 0

    def match(equal: list[str], others: list[str], old: pl.Expr, new: pl.Expr = _LOG, finest: int = 0) -> None:
        pairs.match(equal, [*_IDS, *others], new=_LOG & new, old=_LOG & old, finest=finest)

    match(["any_id", "decided", "who"], ["asked", "thread_id"], timed, timed)
    match(["any_id", "decided"], ["asked", "gate", "thread_id"], exact, exact)
    match(["own_id", "asked"], ["who", "gate", "thread_id"], timed, timed)
    match(["any_id", "asked"], ["who", "gate", "thread_id"], overlaps & familiar)
    match(["asked", "decided", "who"], list(_ACTION), timed, timed)
    if pairs.old.select((familiar & covered).any()).item():
        # One thing differs: the action or outcome, the approver, or a time.
        match(["decided"], ["asked", "who"], familiar & covered)
        match(["decided"], ["asked", *_ACTION], familiar & covered)
        match(["decided"], ["asked", "who", *_ACTION], familiar & covered, finest=1)
        match(["asked"], ["who", *_ACTION], familiar & covered)
        match(["asked"], list(_ACTION), (agrees & covered) | (familiar & _OPEN))
        match(["decided", "who"], list(_ACTION), familiar & covered & timed, timed)
        match(["any_id"], ["gate", "thread_id"], agrees & covered)
        match(["any_id", "started"], [], agrees & covered)
    match(["asked"], list(_ACTION), agrees, _OPEN)
    # Two systems logged one answer, each by its own clock.
    pairs.match(["any_id", "who", "outcome"], [*_IDS, *_ACTION], new=_ANSWERED, old=_ANSWERED & overlaps, near="time")
    # A row's only time moves when it is answered, so with no id only its thread or arguments still show the request.
    answer, is_later = _ANSWERED & pl.col("asked").is_null(), pl.col("started_right") <= _TIME
    for name in ("thread_id", "arguments"):
        pairs.match([name], [*_IDS, *_ACTION], new=answer, old=_LOG & _OPEN & familiar, check=is_later)


def match_across_kinds(pairs: Pairs) -> None:
    """A decision that another kind of source has already given, under its own id and by its own clock."""
    for kind in pairs.new["kind"].unique().sort():
        # A record that has a row of this kind was compared on that row, and is another decision.
        lacks_kind = (pl.col("kind") != kind).all().over("kept_as")
        if pairs.old.select(lacks_kind.any()).item():
            _match_other_kinds(pairs, pl.col("kind") == kind, lacks_kind)


def _match_other_kinds(pairs: Pairs, ours: pl.Expr, theirs: pl.Expr) -> None:
    def match(
        equal: list[str], others: list[str], near: str | None = None, new: pl.Expr = _ANY, old: pl.Expr = _ANY
    ) -> None:
        if "outcome" not in equal:
            # A request that was escalated goes on waiting, so its timeout is a record of its own.
            new, old = new & ~pl.col("is_escalation"), old & ~pl.col("is_escalation")
        pairs.match(equal, others, new=ours & new, old=theirs & old, near=near)

    # A number such as 17 names a request only within its thread.
    for same, usable in ((["request"], ~pl.col("request").str.contains(COUNTED)), (["request", "thread_id"], _ANY)):
        match([*same, "outcome"], ["who", *_ACTION], new=usable)
        # Each system can have its own name for a person or a gate, and its own form for the arguments.
        for alike in (["outcome", "gate"], ["who"], []):
            match([*same, *alike], ["thread_id"], near="time", new=usable & ~_OPEN, old=~_OPEN)
        match(same, ["gate", "thread_id"], new=usable & _OPEN)
        match(same, ["gate", "thread_id"], new=usable, old=_OPEN)
    # With no id to go by, nothing else may differ.
    context, exact = ["pause", "who", *_ACTION], pl.col("precision") == 0
    match(["request", "who", "outcome"], context, near="time")
    match(["thread_id", "outcome"], context, near="time")
    match(["thread_id"], context, near="started", new=_OPEN)
    match(["thread_id"], context, near="started", old=_OPEN)
    match(["decided", "who", "outcome"], context, new=exact, old=exact)
