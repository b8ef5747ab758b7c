"""Merging deliveries with the history. Every command does, because a duplicate looks like an instant decision."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from oversight_health.connectors.action import no_actions
from oversight_health.connectors.identity.trace import DEFAULTED
from oversight_health.connectors.reading import DUPLICATE, Reading, SourceAccount
from oversight_health.connectors.reconciling.delivered_actions import standing_actions
from oversight_health.connectors.reconciling.deliveries import Delivery, gone_requests, take_all
from oversight_health.connectors.reconciling.disagreements import (
    WATCHED,
    changes_in,
    earlier_versions,
    without_remapped,
)
from oversight_health.connectors.reconciling.doubts import Doubt, look_alikes, loose_matches
from oversight_health.connectors.reconciling.erased import Erased
from oversight_health.connectors.reconciling.folding import fold
from oversight_health.connectors.reconciling.imports import Import
from oversight_health.connectors.reconciling.known import Known
from oversight_health.connectors.reconciling.requests import with_namesakes_apart, with_their_requests, with_their_runs
from oversight_health.connectors.reconciling.rows import HAS_LEFT, IS_RUN, OUTCOME, Aliases
from oversight_health.connectors.record import DEFAULTS, RECORD_TIME, SCHEMA, TIME_COLUMNS

GONE = "Gone from its source, unanswered."
_UNREADABLE = "could not be read when it was imported"


@dataclass(frozen=True, repr=False)
class Reconciled:
    """The records that some rows make."""

    known: Known
    aliases: Aliases

    @cached_property
    def _aliases(self) -> Aliases:
        return self.known.erased.aliases(self.aliases, self.known.rows)

    @cached_property
    def _rows(self) -> pl.DataFrame:
        standing = self.known.standing
        return without_remapped(standing.filter(~IS_RUN) if standing["outcome"].has_nulls() else standing, self.known)

    @cached_property
    def traced(self) -> pl.DataFrame:
        """The records, each with the trace and import of its best row, and whether it `is_gone`."""
        own_request = pl.when(pl.col("request_id") == pl.col("record_id")).then("kept_as").otherwise("request_id")
        records = fold(self._rows).with_columns(record_id="kept_as", request_id=own_request)
        records = with_their_requests(records, self._aliases)
        records = with_namesakes_apart(with_their_runs(records, self.known.standing.filter(IS_RUN)))
        is_gone = (OUTCOME == "pending") & pl.col("kept_as").is_in(gone_requests(self._rows).implode())
        # An opening that is logged after the decision was somebody else's.
        is_late = (pl.col("opened_at") > pl.col("decided_at")) & pl.col("kept_as").is_in(
            self._opened_while_waiting.implode()
        )
        return records.with_columns(
            *(pl.col(name).fill_null(DEFAULTS[name].cast(SCHEMA[name])) for name in DEFAULTED),
            is_gone=is_gone,
            outcome=pl.when(is_gone).then(pl.lit("abandoned", SCHEMA["outcome"])).otherwise(OUTCOME),
            comment=pl.when(is_gone).then(pl.lit(GONE)).otherwise("comment"),
            opened_at=pl.when(is_late).then(None).otherwise("opened_at"),
        )

    @cached_property
    def _opened_while_waiting(self) -> pl.Series:
        return self._rows.filter(pl.col("opened_at").is_not_null(), OUTCOME == "pending")["kept_as"]

    @cached_property
    def records(self) -> pl.DataFrame:
        """In time order. The order of rows within a source makes no difference to them."""
        return self.traced.select(SCHEMA.names()).sort(RECORD_TIME, "record_id")

    @cached_property
    def changes(self) -> pl.DataFrame:
        return changes_in(self._rows, self.known, self._aliases)

    def doubts(self, kept: int) -> list[Doubt]:
        """Imports up to the number `kept` are in the history."""
        return [*look_alikes(self.traced, self._aliases, kept), *loose_matches(self.known.lives)]


@dataclass(frozen=True, repr=False)
class Merged:
    records: pl.DataFrame
    accounts: tuple[SourceAccount, ...]
    """One for each delivery, with its copies counted as duplicates; then what the history adds."""
    earlier: pl.DataFrame
    """Records as they were before a change that nobody has reviewed. One record can have several."""
    imports: tuple[Import, ...]
    """What each delivery adds to the history and to those with older records."""
    times: tuple[pl.DataFrame, ...]
    """The times of the rows that each delivery holds, without planted requests."""
    erased: Erased
    actions: pl.DataFrame
    """Each once, and not yet matched with the records."""


@dataclass(frozen=True, kw_only=True)
class HistoryReading(Reading):
    """A history that was named as a source. The first such is what the other sources are reconciled with."""

    known: Known
    aliases: Aliases
    alone: Merged
    """The merge, under those aliases, that its records came from."""


def merge(
    deliveries: Sequence[Delivery],
    history: Known | None = None,
    aliases: Aliases | None = None,
    *,
    keeps_text: bool = True,
) -> Merged:
    """What the history would hold once these deliveries were added to it."""
    named = next((it for it in deliveries if isinstance(it.reading, HistoryReading)), None)
    if history is None and named and isinstance(named.reading, HistoryReading):
        return _with_history_named(deliveries, deliveries.index(named), named.reading, aliases or {})
    kept = history or Known()
    known, imports = take_all(kept, deliveries, aliases or {}, keeps_text)
    reconciled = Reconciled(known, aliases or {})
    streams = [delivery.stream for delivery in deliveries]
    used = Counter(dict(reconciled.traced.select("stream", "left").filter(~HAS_LEFT)["stream"].value_counts().rows()))
    accounts = [_without_copies(kept.erased.account(it.reading.account), used.pop(it.stream, 0)) for it in deliveries]
    if history:
        held = history.standing.select(pl.col("kept_as").filter(~IS_RUN).n_unique()).item()
        account = SourceAccount(history.name, "history", held, held, snapshot_at=history.synced_at)
        accounts.append(_without_copies(account, reconciled.traced.height - sum(it.records for it in accounts)))

    for doubt in (*_remarks(reconciled, len(kept.imports)), *reconciled.doubts(len(kept.imports))):
        stream = known.imports[doubt.number - 1].stream
        place = streams.index(stream) if stream in streams else -1
        account = accounts[place]
        accounts[place] = replace(
            account, warnings=(*account.warnings, doubt.sentence), in_doubt=account.in_doubt + doubt.doubled
        )
    there = known.lives.select(pl.col(*TIME_COLUMNS, "stream").filter(pl.col("closed").is_null(), ~pl.col("planted")))
    return Merged(
        reconciled.records,
        (*accounts, *_unreadable_imports(kept, {account.name for account in accounts})),
        earlier_versions(reconciled.records, reconciled.changes),
        imports,
        tuple(there.filter(stream=stream).select(TIME_COLUMNS) for stream in streams),
        kept.erased,
        no_actions() if known.actions.is_empty() else standing_actions(known),
    )


def _with_history_named(
    deliveries: Sequence[Delivery], place: int, history: HistoryReading, aliases: Aliases
) -> Merged:
    """The same as with a configured history, whose account then takes its place among the sources."""
    others = [*deliveries[:place], *deliveries[place + 1 :]]
    merged = merge(others, history.known, aliases) if others or aliases != history.aliases else history.alone
    accounts, imports, times = list(merged.accounts), list(merged.imports), list(merged.times)
    accounts.insert(place, accounts.pop(len(deliveries) - 1))
    imports.insert(place, Import(source=history.known.name, known=accounts[place].rows_read))
    times.insert(place, history.records.select(pl.col(TIME_COLUMNS).filter(~pl.col("planted"))))
    return replace(merged, accounts=tuple(accounts), imports=tuple(imports), times=tuple(times))


def _without_copies(account: SourceAccount, used: int) -> SourceAccount:
    skipped = Counter(account.skipped) + Counter({DUPLICATE: account.records - used})
    return replace(account, records=used, skipped=dict(skipped))


def _remarks(reconciled: Reconciled, kept: int) -> Iterator[Doubt]:
    """One sentence for each source's changes, and one for the requests that have gone from it."""
    if reconciled.changes.is_empty() and not reconciled.traced["is_gone"].any():
        return
    streams = pl.Series([it.stream for it in reconciled.known.imports], dtype=pl.String)
    stream = pl.lit(streams).gather(pl.col("import") - 1).alias("stream")
    changes = reconciled.changes.group_by(stream, maintain_order=True).agg(
        pl.col("import").max(),
        count=pl.col("kept_as").n_unique(),
        waiting=pl.col("kept_as").filter(~pl.col("is_reviewed")).n_unique(),
        fields=pl.concat_list(
            pl.when(pl.col(name).count() > 0).then(pl.lit(name)) for name in WATCHED
        ).list.drop_nulls(),
    )
    for _, number, count, waiting, fields in changes.rows():
        sentence = (
            f"{count:,} {'decision was' if count == 1 else 'decisions were'} changed at the source or in a later "
            f"export ({', '.join(fields)}). The figures use the later version. "
        )
        if waiting:
            sentence += "A control failure in the earlier one stands until someone reviews the change. "
        listing = (
            "`oversight history changes`" if number <= kept else "`oversight sync`, then `oversight history changes`"
        )
        yield Doubt(number, 0, f"{sentence}List them with {listing}.")
    gone = reconciled.traced.select("is_gone", pl.col("left").alias("import")).filter("is_gone").drop_nulls()
    for _, number, count in gone.group_by(stream, maintain_order=True).agg(pl.col("import").max(), pl.len()).rows():
        requests = "1 request is" if count == 1 else f"{count:,} requests are"
        yield Doubt(
            number,
            0,
            f"{requests} gone from the source with no answer seen, so no longer waiting, and counted as abandoned. "
            "If the answers are in another file, add that file. If rows have no id, export one.",
        )


def _unreadable_imports(kept: Known, live: set[str]) -> Iterator[SourceAccount]:
    """Rows that were skipped at an import are still missing once its source is no longer read."""
    latest = {it.source: (number, it) for number, it in enumerate(kept.imports, 1) if number not in kept.withdrawn}
    for name, (number, it) in latest.items():
        if it.rows_lost and name not in live:
            advice = (
                f"Import a whole copy under that name, or withdraw this one with `oversight history undo {number}`."
            )
            yield _without_copies(account_of_import(name, it, advice), 0)


def account_of_import(name: str, entry: Import, warning: str) -> SourceAccount:
    skipped = {_UNREADABLE: entry.rows_lost} if entry.rows_lost else {}
    return SourceAccount(
        name, "history", entry.rows_read, entry.rows_read - entry.rows_lost, skipped, warnings=(warning,)
    )
