"""Taking a source's delivery into what is known: the rows that it adds, and the import that describes it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import polars as pl

from oversight_health.connectors.action import ACTION_TEXT, no_actions
from oversight_health.connectors.identity.digests import digest
from oversight_health.connectors.locations import is_url, safe_name
from oversight_health.connectors.reading import Reading
from oversight_health.connectors.reconciling.delivered_actions import action_changes
from oversight_health.connectors.reconciling.disagreements import changes_in, without_remapped
from oversight_health.connectors.reconciling.erased import Erased, without_text
from oversight_health.connectors.reconciling.imports import Import, ranges_of, read_as
from oversight_health.connectors.reconciling.known import Known
from oversight_health.connectors.reconciling.placing import placed
from oversight_health.connectors.reconciling.repeats import without_copies
from oversight_health.connectors.reconciling.rows import (
    AS_READ,
    HAS_LEFT,
    INTAKE_ORDER,
    IS_OPEN,
    IS_RUN,
    OUTCOME,
    STORED,
    Aliases,
    rows_of,
)
from oversight_health.connectors.record import FREE_TEXT, RECORD_TIME, SCHEMA
from oversight_health.connectors.source_settings import Source

# A file that is renamed, or a row that moves within it, says nothing new.
_COMPARED = [name for name in AS_READ if name not in ("source", "part", "number")]


def stream_of(source: Source) -> str:
    """What a source's deliveries have in common, whatever their content and settings."""
    place = safe_name(source.location) if is_url(source.location) else Path(source.location).resolve()
    return digest(place, source.name)


@dataclass(frozen=True, eq=False)
class Delivery:
    source: Source
    """With the settings file's defaults filled in."""
    reading: Reading
    guarded_tools: Collection[str] = ()

    @cached_property
    def stream(self) -> str:
        return stream_of(self.source)


def take_all(
    known: Known, deliveries: Sequence[Delivery], aliases: Aliases, keeps_text: bool = True
) -> tuple[Known, tuple[Import, ...]]:
    """Take in the deliveries, oldest records first, so that the order in which they were named makes no difference."""

    def age(place: int) -> tuple[object, ...]:
        records = deliveries[place].reading.records
        return records.select(order=INTAKE_ORDER, until=RECORD_TIME.dt.epoch().max().fill_null(0)).row(0)

    imports: dict[int, Import] = {}
    for place in sorted(range(len(deliveries)), key=age) if len(deliveries) > 1 else range(len(deliveries)):
        known, imports[place] = _take(known, deliveries[place], aliases, keeps_text)
    return known, tuple(imports[place] for place in range(len(deliveries)))


def _take(known: Known, delivery: Delivery, aliases: Aliases, keeps_text: bool) -> tuple[Known, Import]:
    """Reconcile a delivery with what is known. If it says nothing new, its import is not added."""
    reading, stream, erased = delivery.reading, delivery.stream, known.erased
    account = erased.account(reading.account)
    if reading.is_unchanged:
        return known, Import(source=account.name, stream=stream, known=account.records)
    rows = erased.rows(without_copies(rows_of(reading), aliases))
    aliases = erased.aliases(aliases, rows, known.rows)
    is_ours = (pl.col("stream") == stream) | (pl.col("stream").is_null() & (pl.col("source") == account.name))
    before = known.lives.filter(is_ours, pl.col("closed").is_null())
    # Revision 1 kept no trace, so its rows are always matched anew.
    current = before.filter("stands", pl.col("stream").is_not_null())
    rows = _with_entries(rows, current, keeps_text)
    if erased:
        # A waiting row does not show that its record is an erased person's, and so arrives with its text.
        theirs = current.filter(known.is_erased)
        entries = rows["entry"].fill_null(_with_entries(rows, theirs, keeps_text=False)["entry"])
        rows = without_text(rows.with_columns(entries), pl.col("entry").is_in(theirs["entry"].implode()))
    passed_over = _passed_over(current, reading, erased)
    is_staying = pl.col("entry").is_in(pl.concat([rows["entry"].drop_nulls(), passed_over["entry"]]).implode())
    leaving = before.filter(~is_staying)
    if not keeps_text:
        known = _with_text(known, rows)

    settings, number = read_as(delivery.source), known.latest_number(stream)
    previous = known.imports[number - 1] if number else None
    is_reread = pl.col("entry").is_in(leaving["entry"].implode()) & (
        known.read_as("decided_at") != settings["decided_at"]
    )
    fresh = placed(rows, known, stream, leaving["entry"], is_reread, delivery.source.timezone or "UTC", aliases)
    fresh = fresh.with_columns(pl.lit(len(known.imports) + 1, pl.Int64).alias("import")).select(STORED.names())
    is_same_file = previous is not None and account.digest is not None and previous.digest == account.digest
    is_replaced = pl.col("part").is_in(rows["part"].unique().implode()) & is_same_file
    entry = Import(
        source=account.name,
        stream=stream,
        digest=account.digest,
        read_as=settings,
        left=ranges_of(leaving.filter(~is_replaced.fill_null(False))["entry"]),
        replaced=ranges_of(leaving.filter(is_replaced)["entry"]),
        rows=fresh.height,
        rows_read=account.rows_read,
        rows_lost=account.rows_lost,
    )
    actions, entry = _with_actions(known, entry, delivery, rows, keeps_text, is_same_file)
    delivered = pl.concat([rows["outcome"], passed_over["outcome"]]).count()
    if previous and not entry.adds_something and previous.rows_lost == entry.rows_lost:
        known = known if actions is known.actions else replace(known, actions=actions)
        return known, entry.model_copy(update={"known": delivered})
    after = replace(known, rows=pl.concat([known.rows, fresh]), imports=(*known.imports, entry), actions=actions)
    if erased:
        is_theirs = pl.col("record_id").is_in(_ids(after.rows.filter(after.is_erased)).implode())
        actions = after.actions.with_columns(pl.when(~is_theirs.fill_null(False)).then(pl.col(ACTION_TEXT)).name.keep())
        after = replace(after, rows=without_text(after.rows, after.is_erased), actions=actions)
    counts = _counts(known, after, fresh, leaving, aliases)
    entry = entry.model_copy(update=counts | {"known": max(delivered - sum(counts.values()) + counts["gone"], 0)})
    return replace(after, imports=(*known.imports, entry)), entry


def _with_actions(
    known: Known, entry: Import, delivery: Delivery, rows: pl.DataFrame, keeps_text: bool, is_same_file: bool
) -> tuple[pl.DataFrame, Import]:
    """The known actions with those that came with these `rows`, and the import with a note of them."""
    reading, erased = delivery.reading, known.erased
    if reading.actions is None and known.actions.is_empty():
        return known.actions, entry
    delivered = no_actions() if reading.actions is None else reading.actions
    if erased:
        theirs = [_ids(known.rows.filter(known.is_erased)), rows.filter(erased.is_theirs)["record_id"]]
        delivered = erased.actions(delivered, pl.concat(theirs))
    threads = reading.unchanged_threads
    passed_over = pl.Series(dtype=pl.String) if threads is None else erased.threads(threads)
    guarded = delivery.guarded_tools if keeps_text else None
    changes = action_changes(known, delivery.stream, delivered, passed_over, guarded, is_same_file)
    noted = {
        "action_rows": changes.fresh.height,
        "actions_left": ranges_of(changes.left),
        "actions_replaced": ranges_of(changes.replaced),
        "new_actions": changes.new_calls,
        "actions_until": None if reading.actions is None else reading.account.snapshot_at,
    }
    return changes.actions, entry.model_copy(update=noted)


def _ids(rows: pl.DataFrame) -> pl.Series:
    """Both ids of each row, since an action cites its request by the id that its own source gave it."""
    return pl.concat([rows["record_id"], rows["kept_as"]])


def _with_entries(rows: pl.DataFrame, current: pl.DataFrame, keeps_text: bool) -> pl.DataFrame:
    """Give each row that is unchanged since the source's last delivery its stored `entry`."""
    if current.is_empty() or rows.is_empty():
        return rows.with_columns(entry=pl.lit(None, pl.Int64))
    compared = [name for name in _COMPARED if keeps_text or name not in FREE_TEXT]

    def hashed(frame: pl.DataFrame) -> pl.DataFrame:
        # These hashes never leave the process. Two of 64 bits each make a chance match out of the question.
        return pl.DataFrame({"id": frame["record_id"].hash(), "all": frame.select(compared).hash_rows()})

    entries = hashed(current).with_columns(current["entry"]).unique(["id", "all"], keep="last")
    return rows.with_columns(hashed(rows).join(entries, on=["id", "all"], how="left", maintain_order="left")["entry"])


def _passed_over(current: pl.DataFrame, reading: Reading, erased: Erased) -> pl.DataFrame:
    if (threads := reading.unchanged_threads) is None:
        return current.clear()
    return current.filter(pl.col("thread_id").is_in(erased.threads(threads).implode()))


def _with_text(known: Known, rows: pl.DataFrame) -> Known:
    """A history that keeps no text borrows it from the source, for as long as that has it."""
    texts = rows.select("entry", *FREE_TEXT).drop_nulls("entry").unique("entry")
    return replace(known, rows=known.rows.update(texts, on="entry", maintain_order="left")) if texts.height else known


def _counts(
    before: Known, after: Known, fresh: pl.DataFrame, leaving: pl.DataFrame, aliases: Aliases
) -> dict[str, int]:
    """What the delivery did to the records that it touched. Each is counted once."""
    fresh = fresh.filter(~IS_RUN) if fresh["outcome"].has_nulls() else fresh
    touched = pl.concat([fresh["kept_as"], leaving["kept_as"]]).implode()
    was = before.standing.filter(pl.col("kept_as").is_in(touched), ~IS_RUN) if before.rows.height else before.standing
    if was.is_empty():
        return {"new": fresh["kept_as"].hash().n_unique(), "gone": 0}
    now = after.standing.filter(pl.col("kept_as").is_in(was["kept_as"].implode()))
    earlier, later = (
        changes_in(without_remapped(rows, known), known, aliases) for rows, known in ((was, before), (now, after))
    )
    changed = set(later.join(earlier, on="id", how="anti")["kept_as"])
    waiting, still_waiting = (
        rows.group_by("kept_as").agg(IS_OPEN.all().alias("all")).filter("all") for rows in (was, now)
    )
    decided = set(waiting.join(still_waiting, on="kept_as", how="anti")["kept_as"]) - changed
    # A row that was read before, and now gives other values.
    values = ("row_key", pl.struct(name for name in SCHEMA if name in _COMPARED).hash().alias("values"))
    reread = fresh.select("kept_as", *values).join(was.select(values), on="row_key")
    reread_ids = set(reread.filter(pl.col("values") != pl.col("values_right"))["kept_as"]) - changed - decided
    return {
        "new": fresh.join(was, on="kept_as", how="anti").join(was, on="row_key", how="anti")["kept_as"].n_unique(),
        "decided": len(decided),
        "reread": len(reread_ids),
        "changed": len(changed),
        "gone": len(set(gone_requests(now)) - set(gone_requests(was))),
    }


def gone_requests(rows: pl.DataFrame) -> pl.Series:
    """The ids of records that were last seen waiting, by a source that no longer holds them."""
    waiting = rows.filter(OUTCOME == "pending", HAS_LEFT)["kept_as"]
    theirs = rows.filter(pl.col("kept_as").is_in(waiting.implode()))
    is_gone = (OUTCOME == "pending").all() & HAS_LEFT.get(pl.col("entry").arg_max())
    return theirs.group_by("kept_as").agg(is_gone=is_gone).filter("is_gone")["kept_as"]
