"""Record ids for rows and events. They are stored in histories and reviews, so the recipe must never change."""

from zlib import crc32

import polars as pl

from oversight_health.connectors.identity.digests import SEPARATOR, are_distinct, quick_digests, with_ordinals
from oversight_health.connectors.identity.names import folded_name
from oversight_health.connectors.logs.headings import heading_key
from oversight_health.connectors.logs.roles.layout import Layout, is_text
from oversight_health.connectors.logs.table import Table

# An id such as 17 or REQ-0017, whose record id also rests on its time or thread.
NUMBERED = r"^[^0-9]*[0-9]{1,9}$"
_ROW_NUMBERS = {"no", "row", "rowno", "rownumber", "index", "column1", "unnamed0"}


def contents(table: Table) -> pl.Series:
    """Each row's own text, whatever the order of the columns, and without a column that only numbers the rows."""
    cells = (pl.col(name).str.strip_chars().replace("", None) for name in _own_fields(table))
    return table.cells.select(pl.concat_str(cells, separator=SEPARATOR, ignore_nulls=True)).to_series()


def heading_sums(table: Table) -> pl.Series:
    """For each row, a checksum of the headings of its filled cells, whatever their order and letter case."""
    checksums = (
        pl.when(pl.col(name) != "").then(pl.lit(crc32(heading_key(name).encode()), pl.UInt32))
        for name in _own_fields(table)
    )
    return table.cells.select(pl.sum_horizontal(checksums)).to_series()


def _own_fields(table: Table) -> list[str]:
    members = tuple(f"{parent}." for parent in table.objects)
    fields = (name for name in table.cells.columns if not name.startswith(members))
    return sorted((name for name in fields if heading_key(name) not in _ROW_NUMBERS), key=heading_key)


def scope(values: pl.DataFrame, layout: Layout) -> dict[str, pl.Series]:
    """The gate and thread that tell apart requests with one id. They ignore the settings, which must change no id."""
    plain = Layout(layout.table, layout.source.model_copy(update={"columns": {}}))
    plain.taken["outcome"] = layout.taken["outcome"]
    columns = {}
    for role in ("gate", "thread_id"):
        plain.take(role, is_text)
        if plain.field(role) == layout.field(role):
            columns[f"scope_{role}"] = values[role]
        else:
            columns[f"scope_{role}"] = plain.cells(role) if plain.has(role) else values[role].clear(values.height)
    return columns


def row_keys(rows: pl.DataFrame, table: Table) -> pl.Series:
    """A digest of each row's cells in `table`. Equal rows of one file are numbered."""
    rows = rows.select("part", id=quick_digests(pl.lit("row"), pl.lit(contents(table))))
    if are_distinct(rows["id"]):
        return rows["id"]
    return with_ordinals(rows.with_columns(ordinal=pl.int_range(pl.len()).over("part", "id")))


def row_ids(rows: pl.DataFrame, table: Table) -> pl.Series:
    """Each row's `record_id`, else an id from its `request_id` and `scope`, else its `row_key`."""
    ids = rows["record_id"].fill_null(rows["row_key"])
    by_request = rows["record_id"].is_null() & rows["request_id"].is_not_null()
    if by_request.all():
        return _from_request(rows, table)
    if by_request.any():
        ids = ids.scatter(by_request.arg_true(), _from_request(rows.filter(by_request), table.only(by_request)))
    return ids


def _from_request(rows: pl.DataFrame, table: Table) -> pl.Series:
    asked = pl.coalesce("requested_at_written", "time_written", "decided_at_written")
    era = pl.when(pl.col("request_id").str.contains(NUMBERED)).then(_minute(asked))
    parts = map(pl.col, ("request_id", "scope_gate", "scope_thread_id"))
    ids = rows.lazy().select(id=quick_digests(pl.lit("request"), *parts, era)).collect()["id"]
    if are_distinct(ids):
        return ids
    shared = ids.is_duplicated()
    namesakes = rows.with_columns(id=ids).filter(shared).with_columns(content=contents(table.only(shared)))
    return ids.scatter(shared.arg_true(), with_ordinals(_signatures(namesakes)))


def _minute(time: pl.Expr) -> pl.Expr:
    """Ids use whole minutes, because a spreadsheet that saves a file again drops its seconds."""
    return time.dt.epoch("s") // 60


def _signatures(rows: pl.DataFrame) -> pl.DataFrame:
    """Number the distinct signatures on each request in time order, so that the first has the id it had while pending.

    A pending row takes the number of the decision that answers it.
    """
    decided = pl.when(pl.col("outcome") != "pending").then(pl.coalesce("decided_at_written", "time_written"))
    rows = rows.with_row_index().with_columns(
        decided=decided,
        minute=_minute(decided),
        asked=_minute(pl.col("requested_at_written")),
        waiting=pl.col("outcome") == "pending",
        who=folded_name(pl.col("approver")),
    )
    # Tells apart rows of the same minute: by their arguments if a person is named, else by all their cells.
    detail = pl.when(pl.col("who").is_null()).then("content").otherwise("parameters").fill_null("")
    slot = ["id", "waiting", "minute", "asked", "who"]
    rows = rows.with_columns(
        turn=pl.struct(pl.col("decided").dt.epoch().fill_null(0), detail).rank("dense").over("part", *slot)
    )
    slot.append("turn")
    slots = rows.group_by(slot).agg(pl.col("decided", "content").min()).sort("waiting", "decided", "content")
    answers = slots.filter(~pl.col("waiting")).with_columns(answer=pl.int_range(pl.len()).over("id"))
    answered = (
        slots.filter("waiting")
        .join(answers.select("id", "asked", "answer", by="who"), on=["id", "asked"], nulls_equal=True)
        .filter(pl.col("who").is_null() | (pl.col("who") == pl.col("by")))
        .group_by(slot)
        .agg(pl.col("answer").min())
    )
    slots = slots.join(answered, on=slot, how="left", nulls_equal=True, maintain_order="left")
    own = pl.col("answer").is_null().cum_sum().over("id") - 1
    slots = slots.select(*slot, ordinal=pl.coalesce("answer", own))
    return rows.join(slots, on=slot, how="left", nulls_equal=True).sort("index")
