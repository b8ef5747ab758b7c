"""Which known record, if any, each row of a file belongs to. The surest evidence goes first."""

from functools import partial

import polars as pl

from oversight_health.connectors.identity.trace import COUNTED
from oversight_health.connectors.reconciling.one_to_one import ANY, Pairs

_IDS = ("own_id", "own_request_id")
_ACTION = ("gate", "thread_id", "requester", "arguments")
_OPEN, _LOG, _TIME = pl.col("is_open"), pl.col("is_log"), pl.col("time")
_ANSWERED = _LOG & ~_OPEN
# No two time zones are further apart.
ZONES_APART = pl.duration(hours=26)


def match_copies(pairs: Pairs) -> None:
    """Rows that say nothing against their record: it has only gained or lost a column, an id or its seconds."""
    pairs.match(["pause"])
    pairs.match(["record_id"], new=~_LOG, old=~_LOG)
    pairs.match(["record_id", "started"], ["decided", "who", "gate", "thread_id"], new=_LOG, old=_LOG)
    answered = partial(pairs.match, new=_ANSWERED, old=_ANSWERED)
    answered(["any_id", "decided"], [*_IDS, "asked", "who", "gate", "thread_id"])
    # Equal outcomes choose first, so that two rows of one minute do not pass for each other's correction.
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
    # One part of a request's life, logged without the time of the request.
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
        equal: list[str], others: list[str], near: str | None = None, new: pl.Expr = ANY, old: pl.Expr = ANY
    ) -> None:
        if "outcome" not in equal:
            # A request that was escalated goes on waiting, so its timeout is a record of its own.
            new, old = new & ~pl.col("is_escalation"), old & ~pl.col("is_escalation")
        pairs.match(equal, others, new=ours & new, old=theirs & old, near=near)

    # A number such as 17 names a request only within its thread.
    for same, usable in ((["request"], ~pl.col("request").str.contains(COUNTED)), (["request", "thread_id"], ANY)):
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
