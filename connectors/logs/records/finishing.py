"""The last step for rows and paired events alike: derived times, precision, and what the user should be told."""

from typing import get_args

import polars as pl

from oversight_health.connectors.accounting import quoted
from oversight_health.connectors.logs.cells.dates import SECOND
from oversight_health.connectors.logs.table import places_of
from oversight_health.connectors.record import SCHEMA, TIME_COLUMNS, TimePrecision, complete

_ASKED, _OPENED, _DECIDED = map(pl.col, TIME_COLUMNS)
_LONGEST_ANSWER = 80
_MOST_ANSWERS = 100
_AN_INSTANT = pl.duration(microseconds=1)


def finish(rows: pl.DataFrame, warnings: list[str]) -> tuple[pl.DataFrame, dict[str, int]]:
    """Gives the records, and the answers that were not understood."""
    rows = _with_precision(_with_derived_times(rows))
    _warn_of_oddities(rows, warnings)
    answers = rows.select("outcome", "answer").filter(pl.col("outcome") == "unknown")["answer"].drop_nulls()
    counts = answers.filter(answers != "unknown").str.head(_LONGEST_ANSWER).value_counts()
    commonest = counts.sort("count", "answer", descending=[True, False]).head(_MOST_ANSWERS)

    # With no text that was shown, the action's arguments stand in for it.
    is_payload = pl.all_horizontal(pl.col("shown", "shown_words", "shown_recorded").is_null())
    records = rows.select(SCHEMA.names()).with_columns(
        shown=pl.when(is_payload).then("parameters").otherwise("shown"),
        shown_recorded=pl.when(is_payload).then(False).otherwise("shown_recorded"),
    )
    return complete(records), dict(commonest.rows())


def _with_derived_times(rows: pl.DataFrame) -> pl.DataFrame:
    elapsed, attention = (
        pl.duration(microseconds=(pl.col(name) * 1e6).round().cast(pl.Int64)) for name in ("elapsed", "attention")
    )
    # In the hour that the clocks repeat, a decision that seems to come before its request came in the second pass.
    second_pass = (_DECIDED < _ASKED) & (pl.col("decided_at_later") >= _ASKED)
    rows = rows.with_columns(decided_at=pl.when(second_pass).then("decided_at_later").otherwise(_DECIDED))
    if not (rows["elapsed"].count() or rows["attention"].count()):
        return rows
    is_over = pl.col("outcome") != "pending"
    # A wait stated as zero is an instant answer. Two equal times would be taken for one time written twice.
    elapsed = pl.when(pl.col("elapsed") == 0, _DECIDED.dt.microsecond() > 0).then(_AN_INSTANT).otherwise(elapsed)
    # A "review time" that equals the whole wait does not show when the request was opened, so it is ignored.
    opened = pl.when((pl.col("attention") >= 0) & (_DECIDED - attention > _ASKED + pl.duration(seconds=1)))
    return rows.with_columns(
        requested_at=_ASKED.fill_null(_DECIDED - elapsed),
        opened_at=_OPENED.fill_null(opened.then(_DECIDED - attention)),
        decided_at=_DECIDED.fill_null(pl.when(is_over).then(_ASKED + elapsed)),
    )


def _with_precision(rows: pl.DataFrame) -> pl.DataFrame:
    """A row is as coarse as its coarsest time."""
    declared = pl.col("time_precision").to_physical().cast(pl.UInt8)
    coarsest = pl.max_horizontal(declared, *(f"{name}_coarseness" for name in (*TIME_COLUMNS, "elapsed", "attention")))
    names = dict(enumerate(get_args(TimePrecision)))
    return rows.with_columns(
        time_precision=coarsest.fill_null(SECOND).replace_strict(names, return_dtype=SCHEMA["time_precision"])
    )


def _warn_of_oddities(rows: pl.DataFrame, warnings: list[str]) -> None:
    _warn(
        rows,
        pl.any_horizontal(f"{name}_unreadable" for name in TIME_COLUMNS),
        "have a time that cannot be read. They count, but have no wait. Correct them in the source",
        warnings,
    )
    _warn(
        rows,
        (_DECIDED < _ASKED) & ((pl.col("time_precision") != "day") | (pl.duration(days=1) <= _ASKED - _DECIDED)),
        "have a decision dated before its request. They count, but their waits do not. Check the clocks and time zones "
        "of the systems that wrote them",
        warnings,
    )
    _warn(
        rows,
        (pl.col("outcome") == "unknown") & pl.col("answer").is_null(),
        "seem decided but have an empty outcome, and count as unknown. If empty means no, fill it in",
        warnings,
    )
    named = rows["outcome"].filter(rows["approver"].is_not_null())
    if (named == "approved").any() and not (named == "rejected").any():
        _warn(
            rows,
            (pl.col("outcome") == "rejected") & ~pl.col("automatic").fill_null(False),
            "are refusals that name nobody, so each approver seems to approve everything. Export who refused as well",
            warnings,
        )
    gates = rows["gate"].drop_nulls().unique().sort()
    if alike := gates.filter(gates.str.to_lowercase().is_duplicated()).to_list():
        warnings.append(
            f"these gates differ only in letter case, and are judged apart: {quoted(alike, 10)}. "
            "If they are one gate, spell it one way in the source."
        )


def _warn(rows: pl.DataFrame, where: pl.Expr, problem: str, warnings: list[str]) -> None:
    places = rows.select("part", "number", where.alias("is_so")).filter("is_so")
    if places.height:
        warnings.append(
            f"{places.height:,} of {rows.height:,} records {problem} (first at {'; '.join(places_of(places))})."
        )
