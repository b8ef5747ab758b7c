"""The two public functions."""

import warnings
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import finalize, ref

import polars as pl

from oversight_health.analytics.actions.preparing import with_exemptions
from oversight_health.analytics.policy import Policy
from oversight_health.connectors.errors import SettingsError, SourceError
from oversight_health.connectors.gathering import Attempt
from oversight_health.connectors.reading import Reading, SourceAccount
from oversight_health.connectors.record import IS_INCOMPLETE, complete
from oversight_health.connectors.source_settings import Source
from oversight_health.snapshot import Gathered, Snapshot
from oversight_health.workspace import Workspace

if TYPE_CHECKING:
    from langgraph.checkpoint.base import BaseCheckpointSaver

    from oversight_health.analytics.assessment import Assessment

Location = str | PathLike[str]


@dataclass(frozen=True)
class _Read:
    """What one call of `read` found besides records. It outlives the frame, so that a filtered copy still finds it."""

    frame: ref[pl.DataFrame]
    fingerprints: pl.Series
    accounts: tuple[SourceAccount, ...]
    earlier: pl.DataFrame
    actions: pl.DataFrame


# Newest first.
_READS: list[_Read] = []
# What each frame of anonymous decisions was made from, by its id and for as long as it lives.
_ANONYMOUS: dict[int, tuple[Workspace, Snapshot]] = {}


def read(*sources: "Location | BaseCheckpointSaver[Any]", config: Location | None = None) -> pl.DataFrame:
    """Read approval records from files, folders, globs, URLs or checkpointer objects into one merged frame.

    With no source, reads those of the settings file: `config`, else ./oversight.toml. Skipped rows and answers that
    were not understood are reported as warnings. Raises `OversightError` if any source cannot be read.
    With `people = "teams"` the frame holds anonymous decisions, which `assess` takes only whole.
    """
    locations = [fspath(source) for source in sources if isinstance(source, str | PathLike)]
    savers = [source for source in sources if not isinstance(source, str | PathLike)]
    workspace = Workspace.open(locations, savers=savers, config=_path(config))
    snapshot = workspace.read()
    for warning in snapshot.warnings:
        warnings.warn(warning, stacklevel=2)
    if minimum := workspace.settings.audience.minimum_group:
        from oversight_health.analytics.audiences.groups import Groups

        decisions = Groups(workspace.assess_whole(snapshot).measures.scope, minimum).anonymous_decisions
        _ANONYMOUS[id(decisions)] = workspace, snapshot
        finalize(decisions, _ANONYMOUS.pop, id(decisions))
        return decisions
    _remember(snapshot)
    return snapshot.records


def assess(
    records: pl.DataFrame,
    config: Location | None = None,
    period: str | None = None,
    as_of: datetime | str | None = None,
) -> "Assessment":
    """Judge records from `read`, or any frame with the record's columns, of which `outcome` and one time are required.

    `period` is as on the command line, and `as_of` stands in for now. The result's `to_dict()` and `to_json()` give
    what `oversight check --format json` prints. Rows that `read` skipped in this process count against its records.
    """
    from oversight_health.analytics.audiences.excerpt import to_hand_on

    if id(records) in _ANONYMOUS:
        workspace, snapshot = _ANONYMOUS[id(records)]
        if config is not None and Path(config).absolute() != workspace.settings_file:
            raise SettingsError('These were read with `people = "teams"`. Assess them with the same settings file.')
        return to_hand_on(workspace.assess(snapshot, period, as_of=as_of))
    if "too_fast" in records.schema and "month" in records.schema:
        raise SourceError('With `people = "teams"`, assess the whole frame from read(): a part could be one person.')
    workspace = Workspace.open(config=_path(config))
    given = Attempt(Source(location=""), datetime.now(UTC), _reading(records))
    snapshot = workspace.snapshot(Gathered((given,)))
    snapshot = _with_what_was_read(snapshot, records, workspace.settings)
    return to_hand_on(workspace.assess(snapshot, period, as_of=as_of))


def _remember(snapshot: Snapshot) -> None:
    records = snapshot.records
    known = _Read(ref(records), _fingerprints(records), snapshot.accounts, snapshot.earlier, snapshot.actions)
    names = [account.name for account in known.accounts]
    # A read of the same sources takes the place of an earlier one, once that one's frame is no longer in use.
    _READS[:] = [it for it in _READS if it.frame() is not None or [account.name for account in it.accounts] != names]
    _READS.insert(0, known)


def _fingerprints(records: pl.DataFrame) -> pl.Series:
    return records.select("source", "record_id").hash_rows()


def _with_what_was_read(snapshot: Snapshot, frame: pl.DataFrame, policy: Policy) -> Snapshot:
    """A frame cannot hold the rows that were skipped, so they are looked up in the read that its records came from."""
    unexplained, accounts, earlier = snapshot.records, list[SourceAccount](), [snapshot.earlier]
    actions = [snapshot.actions]
    for known in sorted(_READS, key=lambda it: it.frame() is not frame):
        is_from_there = _fingerprints(unexplained).is_in(known.fingerprints.implode())
        if is_from_there.any() or known.frame() is frame:
            accounts += known.accounts
            # With some of its records filtered out, there is no telling which actions are meant.
            if is_from_there.sum() == len(known.fingerprints):
                actions.append(known.actions)
            earlier.append(known.earlier.join(unexplained.filter(is_from_there), on="record_id", how="semi"))
            unexplained = unexplained.filter(~is_from_there)
    counts = unexplained["source"].value_counts().sort("source").rows()
    accounts += [SourceAccount(name, "table", count, count) for name, count in counts]
    acted = with_exemptions(pl.concat(actions), policy)
    return replace(snapshot, accounts=tuple(accounts), earlier=pl.concat(earlier), actions=acted)


def _path(config: Location | None) -> Path | None:
    return None if config is None else Path(config)


def _reading(frame: pl.DataFrame) -> Reading:
    try:
        if "record_id" not in frame.schema:
            frame = frame.with_columns(record_id=pl.int_range(pl.len()))
        records = complete(frame).with_columns(pl.col("source").fill_null("records"))
    except pl.exceptions.PolarsError as error:
        problem = str(error).splitlines()[0]
        raise SourceError(f"The frame does not hold approval records: {problem}. Get one from read().") from None
    if unusable := records.filter(IS_INCOMPLETE).height:
        raise SourceError(
            f"{unusable:,} rows of the frame lack an id, an outcome or a time. Fill them in or drop them."
        )
    return Reading(records, SourceAccount("records", "table", records.height, records.height))
