"""Giving each new row of a delivery its record, file by file, so that the rows of one file never share one."""

from dataclasses import dataclass

import polars as pl

from oversight_health.connectors.identity.digests import digests
from oversight_health.connectors.identity.trace import COUNTED
from oversight_health.connectors.reconciling.folding import fold
from oversight_health.connectors.reconciling.known import Known
from oversight_health.connectors.reconciling.matching import (
    ZONES_APART,
    Pairs,
    keys_of,
    match_across_kinds,
    match_answers,
    match_by_id,
    match_copies,
    match_edits,
)
from oversight_health.connectors.reconciling.repeats import PAUSE
from oversight_health.connectors.reconciling.rows import (
    AS_READ,
    HAS_LEFT,
    INTAKE_ORDER,
    IS_OPEN,
    IS_PSEUDONYMISED,
    IS_RUN,
    KIND,
    REQUEST_ID,
    STARTED_AT,
    Aliases,
)
from oversight_health.connectors.record import FREE_TEXT, RECORD_TIME, SCHEMA

_ANY_ID = pl.coalesce("own_id", "own_request_id")
_KEPT, _FILE, _TIME = pl.col("kept_as"), pl.col("file"), pl.col("time")
_DECIDED = pl.when(~IS_OPEN).then(RECORD_TIME)
_VALUES = pl.struct(name for name in SCHEMA if name not in ("source", *FREE_TEXT))
_ANSWER = ("outcome", "approver", "requested_at", "decided_at", "time_precision")
_COLUMNS = (*AS_READ, "kept_as", "rank", "entry", "file", "is_leaving", "is_reread", "has_left")


def placed(
    rows: pl.DataFrame, known: Known, stream: str, leaving: pl.Series, is_reread: pl.Expr, zone: str, aliases: Aliases
) -> pl.DataFrame:
    """The rows that have no `entry` yet, each with one, a `kept_as` and a `rank`. Older files are numbered first."""
    if rows["entry"].null_count() == 0:
        return known.rows.clear()
    first_entry = known.rows.select(pl.col("entry").max().fill_null(0)).item() + 1
    if known.rows.is_empty() and rows["part"].n_unique() == 1:
        entries = pl.int_range(pl.len()) + first_entry
        return rows.with_columns(entry=entries, rank=entries, kept_as="record_id")
    old = known.standing.with_columns(is_leaving=pl.col("entry").is_in(leaving.implode()))
    own_stream = pl.when("is_leaving").then(pl.lit(stream)).otherwise(pl.col("stream").cast(pl.String))
    old = old.with_columns(file=_file(own_stream), is_reread=is_reread, has_left=HAS_LEFT).select(_COLUMNS)
    rows = rows.with_columns(file=_file(pl.lit(stream)), is_leaving=False, is_reread=False, has_left=False)
    files = rows.group_by("file", maintain_order=True).agg(order=INTAKE_ORDER, until=RECORD_TIME.max())
    files = files.sort("order", "until", maintain_order=True)
    by_file = rows.partition_by("file", as_dict=True)
    contested = _contested_files(old, rows, leaving.len() > 0)
    taken, done = known.lives["kept_as"].filter(known.lives["stands"]), list[pl.DataFrame]()
    for file in files["file"]:
        own = by_file[file,]
        entries = pl.col("entry").is_null().cum_sum().cast(pl.Int64) + first_entry - 1
        own = own.with_columns(is_new=pl.col("entry").is_null(), entry=pl.col("entry").fill_null(entries))
        first_entry += int(own["is_new"].sum())
        if file in contested and own["is_new"].any():
            others = pl.concat([old, *done])
            new = _File(own, others, zone, aliases).placed(pl.concat([taken, *(part["kept_as"] for part in done)]))
        else:
            new = own.filter("is_new").with_columns(kept_as="record_id", rank="entry")
        done.append(new.select(_COLUMNS))
    return pl.concat(done)


def _file(stream: pl.Expr) -> pl.Expr:
    """Revision 1 did not say which of a source's files a row came from."""
    return pl.struct(stream.fill_null(pl.col("source")).alias("stream"), pl.col("part").cast(pl.String)).hash()


def _contested_files(old: pl.DataFrame, rows: pl.DataFrame, any_leaving: bool) -> set[int]:
    """Files that have an id or a moment in common with another. The others need no matching."""
    if any_leaving:
        return set(rows["file"])
    both = pl.concat(
        [old.with_columns(is_old=True), rows.with_columns(kept_as="record_id", is_old=False)], how="diagonal"
    )
    step = {"second": "1s", "minute": "1m"}.get(both.select(pl.col("time_precision").max()).item())
    # Kinds of source that have neither in common can still hold the same decisions.
    if step is None or both.select(KIND.n_unique()).item() > 1:
        return set(rows["file"])
    waiting_since = both.filter(IS_OPEN).select(STARTED_AT.dt.truncate(step)).to_series().implode()
    keys = (
        *(pl.col(name) for name in ("row_key", "record_id", "kept_as", "own_id", "own_request_id")),
        *(_ANY_ID, PAUSE, RECORD_TIME.dt.truncate(step)),
        pl.when(STARTED_AT.dt.truncate(step).is_in(waiting_since)).then(STARTED_AT.dt.truncate(step)),
    )
    contested: set[int] = set()
    for key in keys:
        keyed = (
            both.lazy()
            .filter(key.is_not_null())
            .select(key.hash().alias("key"), file=_FILE ^ pl.col("is_old").cast(pl.UInt64), own="file")
        )
        shared = keyed.filter(pl.col("key").is_duplicated()).filter((_FILE.min() != _FILE.max()).over("key"))
        contested |= set(shared.select(pl.col("own").unique()).collect()["own"])
    return contested


@dataclass
class _File:
    own: pl.DataFrame
    """The file's rows. Those that are not `is_new` are among `others` too."""
    others: pl.DataFrame
    zone: str
    aliases: Aliases

    def placed(self, taken: pl.Series) -> pl.DataFrame:
        rows = self._with_earlier_readings()
        is_settled = _KEPT.is_not_null() & (pl.col("is_same") | IS_RUN)
        settled, loose = rows.filter(is_settled), rows.filter(~is_settled, "is_new", ~IS_RUN)
        # A row that now reads differently may turn out to be a copy of another record. Otherwise it keeps its own.
        pairs = Pairs(
            keys_of(loose.drop("kept_as", "file", "is_leaving", "is_reread"), self.zone, self.aliases).with_columns(
                loose["row"], was_known=loose["kept_as"].is_not_null()
            ),
            keys_of(self._candidates(loose, rows["kept_as"]), self.zone, self.aliases),
        )
        if loose.select(IS_PSEUDONYMISED.any()).item():
            # Pseudonyms hide the ids and people, and would replace them if the rows were kept.
            pairs.match(["started"], ["decided", "gate", "outcome"], new=IS_PSEUDONYMISED, old=~IS_PSEUDONYMISED)
            rows = rows.join(pairs.found, on="row", how="anti", maintain_order="left")
        match_copies(pairs)
        match_answers(pairs)
        self._match_vacated(pairs, rows, loose)
        reread, pairs.new = pairs.new.filter("was_known"), pairs.new.filter(~pl.col("was_known"))
        if pairs.new.height and pairs.old.height:
            copies = pl.concat([settled.select("row", "kept_as"), pairs.found])
            files = self._files(rows, copies)
            match_by_id(pairs, self._renumbered(pairs.new, copies))
            pairs.old = self._with_coverage(pairs.old, files)
            match_edits(pairs)
        # Under a corrected setting, a row can turn out to be another kind's decision, unless it has found that already.
        joined = self.others.join(loose, on="kept_as", how="semi").filter(KIND.n_unique().over("kept_as") > 1)
        reread = reread.join(loose.join(joined, on="kept_as", how="semi"), on="row", how="anti")
        pairs.new = pl.concat([pairs.new, reread]).sort("time", "row")
        match_across_kinds(pairs)
        rows = rows.filter("is_new").update(pairs.found, on="row", maintain_order="left")
        return _with_new_ids(self._ranked(rows), taken)

    def _match_vacated(self, pairs: Pairs, rows: pl.DataFrame, loose: pl.DataFrame) -> None:
        """Two misread signatures can have swapped records. Once one has been matched elsewhere, try the other again."""
        staying = pairs.new.filter("was_known")
        if 0 < staying.height < loose["kept_as"].count():
            free = self._candidates(loose, rows.update(pairs.found, on="row")["kept_as"])
            again = Pairs(staying, keys_of(free, self.zone, self.aliases))
            match_copies(again)
            pairs.take(again.found)

    def _with_earlier_readings(self) -> pl.DataFrame:
        """Add each row's number, and the `kept_as` of its record where the very same row is known."""
        rows = self.own.with_row_index("row").with_columns(values=_VALUES.hash())
        earlier = self.others.filter(
            pl.col("row_key").is_in(rows["row_key"].drop_nulls().implode())
            | pl.col("entry").is_in(rows["entry"].implode())
        )
        key = pl.coalesce("row_key", pl.col("entry").cast(pl.String)).alias("key")
        was_there = ~pl.col("has_left")
        # Revision 1 kept no `part`, and doubled records. Matching its rows anew brings those together.
        was = pl.when(pl.col("part").is_not_null()).then(_VALUES.hash())
        earlier = earlier.select(key, "kept_as", was=was, had_rank=pl.when(was_there).then("rank"))
        rows = rows.with_columns(key).join(
            earlier.unique("key", keep="last"), on="key", how="left", maintain_order="left"
        )
        # Of two identical requests, one may since have been answered. Only one row keeps the record, the answer first.
        is_first = (
            rows.select("row", "kept_as", IS_OPEN.alias("is_open"))
            .sort("is_open", "row")
            .filter(_KEPT.is_first_distinct())
        )
        return rows.with_columns(
            kept_as=pl.when(pl.col("row").is_in(is_first["row"].implode())).then("kept_as"),
            is_same=pl.col("values").eq_missing(pl.col("was")) | ~pl.col("is_new"),
        )

    def _candidates(self, loose: pl.DataFrame, claimed: pl.Series) -> pl.DataFrame:
        """The records that one of these rows could belong to."""
        since, until = (
            pl.lit(time, SCHEMA["decided_at"])
            for time in loose.select(STARTED_AT.min().alias("since"), RECORD_TIME.max()).row(0)
        )
        ids, waiting_ids = (
            rows.select(_ANY_ID.drop_nulls()).to_series().implode() for rows in (loose, loose.filter(IS_OPEN))
        )
        is_near = (since - ZONES_APART <= RECORD_TIME) & (until + ZONES_APART >= STARTED_AT)
        shares_id = _ANY_ID.is_in(ids) & (~_ANY_ID.str.contains(COUNTED) | _ANY_ID.is_in(waiting_ids))
        shares_pause = pl.col("pause_id").is_in(loose["pause_id"].drop_nulls().implode())
        # Among themselves, checkpoints are matched by id alone.
        could_be = (
            pl.when(pl.col("origin") == "log")
            .then(is_near | shares_id | IS_OPEN | pl.col("is_leaving"))
            .otherwise(pl.col("record_id").is_in(loose["record_id"].implode()))
        )
        kinds, requests = (loose.select(it.drop_nulls().unique()).to_series() for it in (KIND, REQUEST_ID))
        is_other_kind = ~KIND.is_in(kinds.implode()) | (kinds.len() > 1)
        could_be |= is_other_kind & (is_near | REQUEST_ID.is_in(requests.implode()))
        free = self.others.lazy().filter(~IS_RUN, could_be | shares_pause, ~_KEPT.is_in(claimed.drop_nulls().implode()))
        rows = self.others.filter(_KEPT.is_in(free.select("kept_as").collect().to_series().implode()))
        # A record is compared as each kind of source gave it, and as this source last did.
        ranked = rows.with_columns(rank=pl.col("rank") + pl.col("is_leaving").cast(pl.Int64) * 2**40)
        records = pl.concat([rows.clear(), *(fold(some) for _, some in ranked.group_by(KIND, maintain_order=True))])
        if records.height == rows.height:
            return records
        # A row can also be a copy of an answer that another has overruled.
        overruled = rows.filter(~IS_OPEN).join(records, on="entry", how="anti").select("kept_as", *_ANSWER)
        versions = records.update(overruled.unique(), on="kept_as", how="inner", maintain_order="left")
        return pl.concat([records, versions])

    def _spans(self) -> pl.DataFrame:
        """From when until when each other file had decisions, when it was last delivered."""
        there = self.others.lazy().select("file", "has_left", time=_DECIDED).drop_nulls("time")
        since = pl.coalesce(_TIME.filter(~pl.col("has_left")).min(), _TIME.min())
        return there.group_by("file").agg(since=since, until=_TIME.max()).collect()

    def _files(self, rows: pl.DataFrame, copies: pl.DataFrame) -> pl.DataFrame:
        """For each other file, the time that it has in common with this one, and whether they agree on it."""
        times = rows.select(_DECIDED.drop_nulls().sort()).to_series()
        first, last = (pl.lit(time, times.dtype) for time in (times.min(), times.max()))
        shared = self.others.join(copies, on="kept_as", how="semi").group_by("file").agg(shared=_KEPT.n_unique())
        files = (
            self.others.select(_FILE.unique())
            .join(self._spans(), on="file", how="left")
            .join(shared, on="file", how="left")
        )
        files = files.with_columns(start=pl.max_horizontal("since", first), end=pl.min_horizontal("until", last))
        rows_there = pl.lit(times).search_sorted(pl.col("end"), "right").cast(pl.Int64) - pl.lit(times).search_sorted(
            pl.col("start"), "left"
        )
        return files.select(
            *("file", "start", "end"),
            # Rotation can fall between two decisions of one second, so files that only touch do not overlap.
            starts_alike=(pl.col("since") >= first).fill_null(True),
            overlaps=((pl.col("start") < pl.col("end")) | (pl.col("since") == first)).fill_null(False),
            agrees=(pl.col("shared") * 2 >= rows_there).fill_null(False),
        )

    def _with_coverage(self, old: pl.DataFrame, files: pl.DataFrame) -> pl.DataFrame:
        old = old.join(files, on="file", how="left", maintain_order="left")
        is_same_file = pl.col("is_leaving")
        is_inside = (pl.col("start") < _TIME) | pl.col("starts_alike")
        is_covered = pl.col("overlaps") & is_inside & (is_same_file | (pl.col("end") >= _TIME))
        return old.with_columns(is_same_file=is_same_file, is_covered=(is_covered | pl.col("is_open")).fill_null(False))

    def _renumbered(self, new: pl.DataFrame, copies: pl.DataFrame) -> pl.Series:
        """The files in which this one's ids mostly belong to other requests."""
        ours = new.filter("is_counted", ~pl.col("is_open")).select(
            "any_id", "started", "who", is_whole=pl.col("asked").is_not_null()
        )
        theirs = self.others.filter(_ANY_ID.is_in(ours["any_id"].implode()), ~IS_OPEN).select(
            "file", any_id=_ANY_ID, began=STARTED_AT, is_whole=pl.col("requested_at").is_not_null()
        )
        clashes = theirs.join(ours.unique("any_id"), on=["any_id", "is_whole"]).filter(
            pl.col("started") != pl.col("began")
        )
        shared = self.others.join(copies, on="kept_as", how="semi").group_by("file").len("shared")
        counts = clashes.group_by("file").len().join(shared, on="file", how="left")
        return counts.filter(pl.col("len") > pl.col("shared").fill_null(0).clip(1))["file"]

    def _ranked(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Rank each row above those already known, unless it is from an older export that was only imported later."""
        first, last = (
            pl.lit(time, SCHEMA["decided_at"])
            for time in self.own.select(_DECIDED.min().alias("first"), _DECIDED.max()).row(0)
        )
        is_another = ~_FILE.is_in(self.own["file"].head(1).implode())
        newer = self._spans().filter(is_another, pl.col("since") >= first, pl.col("until") > last)["file"]
        outranking = self.others.filter(_FILE.is_in(newer.implode()), ~pl.col("is_leaving"))
        below = outranking.group_by("kept_as").agg(below=pl.col("rank").min() - 1)
        rows = rows.join(below, on="kept_as", how="left", maintain_order="left")
        # Reading a row again does not make it newer.
        return rows.with_columns(rank=pl.coalesce(pl.when(~pl.col("is_same")).then("had_rank"), "below", "entry"))


def _with_new_ids(rows: pl.DataFrame, taken: pl.Series) -> pl.DataFrame:
    """A new record takes its reader's id, with a suffix if another record has that."""
    rows = rows.with_columns(is_unplaced=_KEPT.is_null(), kept_as=_KEPT.fill_null(pl.col("record_id")))
    suffixed = pl.col("record_id") + "~" + digests(_KEPT, pl.col("row_key"), RECORD_TIME.dt.epoch()).str.head(8)
    while (clashes := rows.select(pl.col("is_unplaced") & _KEPT.is_in(taken.implode())).to_series()).any():
        rows = rows.with_columns(
            rows["kept_as"].scatter(clashes.arg_true(), rows.filter(clashes).select(suffixed).to_series())
        )
    return rows
