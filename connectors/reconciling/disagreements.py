"""Where a record's rows disagree about something that a verdict rests on."""

import polars as pl

from oversight_health.connectors.identity.digests import DIGEST, are_distinct, digests
from oversight_health.connectors.reconciling.folding import best_first
from oversight_health.connectors.reconciling.known import Known
from oversight_health.connectors.reconciling.rows import (
    HAS_LEFT,
    IS_LOG,
    IS_OPEN,
    IS_RUN,
    IS_VAGUE,
    KIND,
    OUTCOME,
    PRECISION_SECONDS,
    Aliases,
    is_shared,
    person,
)
from oversight_health.connectors.record import PEOPLE, SCHEMA, TIME_COLUMNS

WATCHED = (
    *("outcome", "approver", "requester", "gate", "thread_id", "batch_id", "channel", "automatic", "planted"),
    *(*TIME_COLUMNS, "refusable", "shown_words", "parameters_digest", "on_timeout", "executed", "comment"),
)
_CHANGES = pl.Schema(
    {"kept_as": pl.String, "import": pl.Int64, "version": pl.Int64}
    | {name: SCHEMA[name] for name in WATCHED}
    | {"id": pl.String, "is_reviewed": pl.Boolean}
)
# What a request already has while it waits, and has no reason to lose when it is answered.
_OF_THE_REQUEST = ("requester", "gate", "thread_id", "planted")


def without_remapped(rows: pl.DataFrame, known: Known) -> pl.DataFrame:
    """Blank what was taken from a field that the settings no longer name, so that it fills no blank in a later row."""
    named = {name for it in known.imports for name in it.read_as} - {
        "record_id",
        "request_id",
        "outcome",
        *TIME_COLUMNS,
    }
    remapped = [name for name in sorted(named) if len({it.read_as.get(name) for it in known.imports}) > 1]
    return rows.with_columns(pl.when(~_is_read_otherwise(name, known)).then(name).alias(name) for name in remapped)


def _is_read_otherwise(column: str, known: Known) -> pl.Expr:
    """The row's source has since delivered its record under other settings for this column."""
    settings = known.read_as(column)
    latest = settings.get(pl.col("entry").arg_max()).over("kept_as", "stream")
    # Revision 1 kept no settings that can be compared.
    return (settings != latest) & (known.read_as("decided_at") != "")


def changes_in(rows: pl.DataFrame, known: Known, aliases: Aliases) -> pl.DataFrame:
    """A row for each earlier version of a record, with the `WATCHED` columns filled where they have since changed.

    It has the change's `id`, the record's `kept_as`, the `import` that brought the disagreement, the entry of the
    earlier `version`, and `is_reviewed`.
    """
    if are_distinct(rows["kept_as"]):
        return _CHANGES.to_frame()
    rows = best_first(rows.filter(is_shared(pl.col("kept_as")), ~IS_RUN)).with_row_index("place")
    # Two kinds of source see one decision from two sides, so only rows of one kind are compared.
    rows = rows.with_columns(record=pl.col("place").min().over("kept_as", KIND))
    # Nor do telemetry's logs and traces of one call correct each other.
    is_telemetry = IS_LOG & pl.col("row_key").is_null() & pl.col("own_id").str.contains(DIGEST).fill_null(False)
    says = (HAS_LEFT | ~is_telemetry) & (IS_LOG | ~IS_VAGUE)
    was = {name: pl.when(says & _differs(name, known, aliases)).then(name) for name in WATCHED}
    brought = pl.max_horizontal("import", pl.col("import").gather("record"))
    changes = rows.select("kept_as", brought, version="entry", **was).filter(
        pl.any_horizontal(pl.col(WATCHED).is_not_null())
    )
    # The id says what was, so a later delivery that only repeats the change needs no second review.
    parts = (pl.col(name).dt.epoch("s") // 60 if name in TIME_COLUMNS else pl.col(name) for name in WATCHED)
    return (
        changes.with_columns(id=digests(pl.col("kept_as"), *parts))
        .sort("import", "kept_as", "id", "version")
        .unique("id", keep="first", maintain_order=True)
        .with_columns(is_reviewed=pl.col("id").is_in(list(known.reviewed)))
    )


def _differs(name: str, known: Known, aliases: Aliases) -> pl.Expr:
    value = person(name, aliases) if name in PEOPLE else pl.col(name)
    if name == "shown_words":
        value = pl.when("shown_recorded").then(value)
    now = pl.when(value.is_not_null()).then("place").min().over("record")
    differs = value != value.gather(now)
    if name in TIME_COLUMNS:
        apart = (value - value.gather(now)).abs().dt.total_seconds()
        # Checkpoints only enclose some decisions in time, and a later checkpoint can move that bound.
        is_bound = pl.col("wait_is_upper_bound")
        is_exact = IS_LOG | ~(is_bound | is_bound.gather(now))
        differs = is_exact & (apart >= pl.max_horizontal(PRECISION_SECONDS, PRECISION_SECONDS.gather(now)))
    elif name == "outcome":
        differs &= ~IS_VAGUE
    elif name == "executed":
        # An approved action that has run since is no news, and a later checkpoint that shows a run is no edit.
        differs &= value | (IS_LOG & ~OUTCOME.is_in(["approved", "edited"]))
    if name in ("outcome", *TIME_COLUMNS) and len({it.read_as.get(name) for it in known.imports}) > 1:
        differs &= ~_is_read_otherwise(name, known)
    return differs & (~IS_OPEN | ((name in _OF_THE_REQUEST) & IS_LOG))


def earlier_versions(records: pl.DataFrame, changes: pl.DataFrame) -> pl.DataFrame:
    """Each changed record as it was, for the changes that nobody has reviewed."""
    if changes.is_empty():
        return records.clear()
    waiting = changes.filter(~pl.col("is_reviewed")).select(*WATCHED, record_id="kept_as")
    both = waiting.join(records, on="record_id", suffix="_now", maintain_order="left")
    return both.with_columns(pl.coalesce(name, f"{name}_now") for name in WATCHED).select(SCHEMA.names())
