"""All that has been delivered, and which of it stands."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

import polars as pl

from oversight_health.connectors.identity.names import folded_name
from oversight_health.connectors.reconciling.erased import Erased
from oversight_health.connectors.reconciling.imports import Import, Ranges, Withdrawal
from oversight_health.connectors.reconciling.rows import (
    IS_OPEN,
    STARTED_AT,
    STORED,
    STORED_ACTIONS,
    are_of_one_file,
)
from oversight_health.connectors.record import RECORD_TIME

_IMPORTS = {"import": pl.Int64, "stream": pl.Categorical, "stands": pl.Boolean}
_DEPARTURES = {"first": pl.Int64, "last": pl.Int64, "closed": pl.Int64, "is_replaced": pl.Boolean}


@dataclass(frozen=True, repr=False)
class Known:
    rows: pl.DataFrame = field(default_factory=STORED.to_frame)
    imports: tuple[Import, ...] = ()
    withdrawn: Mapping[int, Withdrawal] = field(default_factory=dict)
    """By the import's number, oldest first."""
    reviewed: frozenset[str] = frozenset()
    """The ids of changes that someone has reviewed."""
    erased: Erased = field(default_factory=Erased)
    name: str = ""
    """The history's, for messages."""
    imported_at: tuple[datetime, ...] = ()
    actions: pl.DataFrame = field(default_factory=STORED_ACTIONS.to_frame)

    @property
    def synced_at(self) -> datetime | None:
        return max(self.imported_at, default=None)

    @property
    def held(self) -> int | None:
        """How many records there are, if the latest entry says so. The rows are not needed for it."""
        since = [it.held for it in self.withdrawn.values() if it.imports == len(self.imports)]
        return since[-1] if since else self.imports[-1].held if self.imports else 0

    def latest_number(self, stream: str) -> int | None:
        """The number of a source's last import, unless that was withdrawn."""
        number = max((number for number, it in enumerate(self.imports, 1) if it.stream == stream), default=None)
        return None if number in self.withdrawn else number

    def actions_until(self, stream: str) -> datetime | None:
        """The moment up to which a source's actions are all kept."""
        standing = [it for number, it in enumerate(self.imports, 1) if number not in self.withdrawn]
        return next((it.actions_until for it in reversed(standing) if it.stream == stream and it.actions_until), None)

    @cached_property
    def lives(self) -> pl.DataFrame:
        """The rows, with what became of each. A row belongs to every import of its `stream` until one lacks it.

        - `closed`: the number of that import, and `last_import`, of the last one that had the row.
        - `left`: the same as `closed`, unless that import and all later ones were withdrawn.
        - `stands`: at least one import that had the row has not been withdrawn.
        - `is_replaced`: it left because the same file was read again under other settings.
        """
        return self._lives_of(self.rows, [(it.left, it.replaced) for it in self.imports])

    @cached_property
    def action_lives(self) -> pl.DataFrame:
        return self._lives_of(self.actions, [(it.actions_left, it.actions_replaced) for it in self.imports])

    def _lives_of(self, rows: pl.DataFrame, closed: Sequence[tuple[Ranges, Ranges]]) -> pl.DataFrame:
        if len(self.imports) < 2 and not self.withdrawn:
            # No later import can have closed a row. This is every read without a history, so it is kept quick.
            never = pl.lit(None, pl.Int64)
            return rows.with_columns(
                closed=never,
                stream=pl.lit(self.imports[0].stream if self.imports else None, pl.Categorical),
                last_import=pl.lit(1, pl.Int64),
                left=never,
                stands=True,
                is_replaced=False,
            )
        imports = pl.DataFrame(
            [(number, it.stream, number not in self.withdrawn) for number, it in enumerate(self.imports, 1)],
            schema=_IMPORTS,
            orient="row",
        )
        standing = pl.when("stands").then("import")
        has_stream = pl.col("stream").is_not_null()
        imports = imports.with_columns(
            next=pl.when(has_stream).then(standing.backward_fill().over("stream")).otherwise(standing)
        )
        imports = imports.with_columns(
            previous=pl.col("import").shift().over("stream"), last=pl.col("import").max().over("stream")
        )
        departures = pl.DataFrame(
            [
                (first, last, number, is_replaced)
                for number, both in enumerate(closed, 1)
                for is_replaced, ranges in zip((False, True), both, strict=True)
                for first, last in ranges
            ],
            schema=_DEPARTURES,
            orient="row",
        )
        departures = (
            departures.select("closed", "is_replaced", entry=pl.int_ranges("first", pl.col("last") + 1))
            .explode("entry")
            .unique("entry", keep="last")
        )

        def of_import(column: str, number: str) -> pl.Expr:
            return pl.lit(imports[column]).gather(pl.col(number) - 1)

        has_left = of_import("next", "closed").is_not_null()
        is_delivered = of_import("next", "import") < pl.col("closed").fill_null(len(self.imports) + 1)
        facts = (
            rows.select("entry", "import")
            .join(departures, on="entry", how="left", maintain_order="left")
            .select(
                "closed",
                # A row of revision 1 belongs to the first source that was delivered under its source's name.
                stream=pl.coalesce(of_import("stream", "import"), of_import("stream", "closed")),
                last_import=pl.when(of_import("stream", "import").is_null())
                .then("import")
                .otherwise(pl.coalesce(of_import("previous", "closed"), of_import("last", "import"))),
                left=pl.when(has_left).then("closed"),
                stands=is_delivered.fill_null(False),
                is_replaced=has_left & pl.col("is_replaced"),
            )
        )
        return rows.hstack(facts)

    @cached_property
    def standing(self) -> pl.DataFrame:
        """The rows that count: those that stand, and of several readings of one row only the last.

        The same cells under other headings are a copy and no new reading. Otherwise renaming a column in an export
        would blank it in all earlier records.
        """
        lives, key, headings = self.lives, pl.col("row_key"), pl.col("headings")
        lives = lives if lives["stands"].all() else lives.filter("stands")
        if are_of_one_file(lives) and not lives["is_replaced"].any():
            return lives
        # Revision 1 kept no headings.
        is_latest = (
            headings.is_not_null() & pl.struct(key, headings).hash().is_last_distinct()
        ) | key.hash().is_last_distinct()
        is_last = lives.select((key.is_null() | is_latest) & ~pl.col("is_replaced")).to_series()
        return lives if is_last.all() else _with_companions_following(lives.filter(is_last), lives.filter(~is_last))

    @cached_property
    def is_erased(self) -> pl.Expr:
        """True on every row of an erased person's or thread's record, also on a waiting row that names neither."""
        rows = self.lives.filter("stands")
        return pl.col("entry").is_in(rows.filter(self.erased.is_theirs.any().over("kept_as"))["entry"].implode())

    def read_as(self, column: str) -> pl.Expr:
        """For each row, the digest of the settings that a column was last read with."""
        digests = pl.Series([it.read_as.get(column, "") for it in self.imports], dtype=pl.String)
        return pl.lit(digests).gather(pl.col("last_import") - 1)


def _with_companions_following(rows: pl.DataFrame, superseded: pl.DataFrame) -> pl.DataFrame:
    """Where a row that was read again now belongs to another record, move the other rows of its old record there too.

    They stay if they are a different decision, which the misread row had been matched with by mistake.
    """
    moment = RECORD_TIME.dt.truncate("1m")
    looks = {
        "is_open": IS_OPEN,
        "started": STARTED_AT.dt.truncate("1m"),
        "answer": pl.struct(moment, folded_name(pl.col("approver"))),
    }
    moves = superseded.select("row_key", was="kept_as").join(rows.select("row_key", "kept_as"), on="row_key")
    moves = moves.filter(pl.col("was") != pl.col("kept_as"))
    if moves.is_empty():
        return rows
    companions = rows.filter(pl.col("kept_as").is_in(moves["was"].implode())).select(was="kept_as", **looks)
    companions = companions.with_columns(are_open=pl.col("is_open").all().over("was"))
    is_its_request = pl.col("are_open") & (~pl.col("is_open") | (pl.col("started") == pl.col("started_right")))
    is_its_copy = ~pl.col("is_open_right") & (pl.col("answer") == pl.col("answer_right"))
    moves = moves.join(rows.select("row_key", **looks), on="row_key").join(companions, on="was")
    targets: dict[str, str] = {}
    for was, now in moves.filter(is_its_request | is_its_copy).sort("was", "kept_as").select("was", "kept_as").rows():
        while now in targets:
            now = targets[now]
        if now != was:
            targets.setdefault(was, now)
    for was in reversed(targets):
        targets[was] = targets.get(targets[was], targets[was])
    return rows.with_columns(pl.col("kept_as").replace(targets))
