"""Whether a date such as 03/04/2026 has its day or its month first."""

from datetime import UTC, datetime, timedelta
from typing import get_args

import polars as pl

from oversight_health.connectors.errors import MappingError
from oversight_health.connectors.source_settings import DateOrder

_YEAR_LAST = r"^[0-9]{1,2}[-/.][0-9]{1,2}[-/.]"
# Days of one month, read the wrong way round, become one day of several months.
_CLOSE_DAYS, _SCATTERED_DAYS = 12, 28
# For a file of one day: how far that day is from the other files' days.
_NEAR_DAYS, _FAR_DAYS = 31, 90


def is_day_first(rows: pl.DataFrame, order: DateOrder | None, label: str) -> pl.Expr:
    """Whether each date has its day first: by its own file's dates, else the setting, else the files beside it.

    `rows` has each cell's `text` and `part`, its `first` and `middle` numbers, and its `year`, which is written `c`.
    """
    first, middle, text = pl.col("first"), pl.col("middle"), pl.col("text")
    numeric = rows.filter(first.is_between(1, 31), middle.is_between(1, 31), pl.col("c").str.len_bytes() > 1)
    files = numeric.group_by("part", maintain_order=True).agg(
        day=text.filter((first > 12) & (middle <= 12)).first(),
        month=text.filter((middle > 12) & (first <= 12)).first(),
        either=text.filter(first != middle).first(),
    )
    shown = {kind: files[kind].drop_nulls().first() for kind in ("day", "month")}
    _refuse_year_first(numeric, label)
    orders, unclear = {}, {}
    for part, day, month, either in files.rows():
        if order and (month and not day if order == "day-first" else day and not month):
            advice = " Files in different orders need a [[sources]] entry for each order." if part else ""
            raise _order_error(f'{label} holds "{day or month}", which is not {order} as date_order says', advice)
        if not order and day and month:
            raise _order_error(f'{label} holds both "{day}", with the day first, and "{month}", with the month first')
        if either and not (day or month):
            if not order and bool(shown["day"]) == bool(shown["month"]):
                raise _order_error(f'The dates in {label}, such as "{either}", could be day-first or month-first')
            unclear[part] = either
        orders[part] = order == "day-first" if order else bool(day or (not month and shown["day"]))
    if unclear and any(shown.values()):
        _refuse_odd_file(numeric, unclear, day_first=orders[next(iter(unclear))])
    return pl.col("part").replace_strict(orders, default=True, return_dtype=pl.Boolean) if orders else pl.lit(True)


def _refuse_odd_file(numeric: pl.DataFrame, unclear: dict[str, str], *, day_first: bool) -> None:
    """Stop at a file that would follow the order of those beside it, but plainly fits the other order better.

    `unclear` holds the files that do not show their own order, each with one of its dates.
    """
    numbers = ("middle", "first") if day_first else ("first", "middle")
    taken, swapped = (pl.format("{}-{}-{}", "year", *pair) for pair in (numbers, numbers[::-1]))
    days = (
        numeric.select("part", "year", *numbers)
        .unique()
        .select("part", taken=taken, swapped=swapped)
        .with_columns(pl.col("taken", "swapped").str.to_date("%Y-%m-%d", strict=False))
    )
    others = days.filter(~pl.col("part").is_in(list(unclear)))["taken"].drop_nulls().unique()
    usual, other = get_args(DateOrder) if day_first else reversed(get_args(DateOrder))
    for part, example in unclear.items():
        own = days.filter(pl.col("part") == part)
        if _fits_better(own["swapped"], own["taken"], others):
            raise MappingError(
                f'The dates in {part.rsplit(" ", 1)[0]}, such as "{example}", seem to be {other}, but those beside it '
                f"are {usual}. Move it to a folder of its own, and give that a [[sources]] entry in oversight.toml "
                f'with date_order = "{other}" or whichever is right. Or export its dates as 2026-03-31.',
                "location",
            )


def _fits_better(swapped: pl.Series, taken: pl.Series, others: pl.Series) -> bool:
    """Whether a file's days are plainly likelier swapped: not in the future, close together, or near the others."""
    tomorrow = datetime.now(UTC).date() + timedelta(days=1)
    if (is_ahead := (taken > tomorrow).any()) != (swapped > tomorrow).any():
        return is_ahead
    if taken.len() > 1:
        steps = [days.sort().diff().dt.total_days().quantile(0.5, "lower") or 0 for days in (swapped, taken)]
        return steps[0] <= _CLOSE_DAYS and steps[1] >= _SCATTERED_DAYS
    swapped_away, taken_away = ((others - days).dt.total_days().abs() for days in (swapped, taken))
    return (swapped_away <= _NEAR_DAYS).any() and (taken_away > _FAR_DAYS).all()


def _refuse_year_first(numeric: pl.DataFrame, label: str) -> None:
    """26-03-04 reads as a day in 2004, and a month of such dates as the 26th of every year."""
    short = numeric.filter(pl.col("c").str.len_bytes() == 2)
    if short["c"].n_unique() > 3 and short["first"].n_unique() <= 2 and (short["first"] > 12).all():
        raise MappingError(
            f'The dates in {label}, such as "{short["text"][0]}", seem to start with a two-digit year. '
            "Export them with four digits for the year.",
            "location",
        )


def refuse_swapped(rows: pl.DataFrame, label: str) -> None:
    """Excel, opening dates that are not in its own order, swaps day and month up to the 12th and leaves later days as
    text. So a file's real dates are spread over the months, and are exactly those up to the 12th."""
    wall, is_text = pl.col("wall"), pl.col("is_text")
    rows = rows.filter(wall.is_not_null()).with_columns(is_text=pl.col("text").str.contains(_YEAR_LAST))
    is_split = (is_text == (wall.dt.day() > 12)).all() & is_text.any()
    is_spread = wall.filter(~is_text).dt.month().n_unique() > 2
    found = rows.filter(~is_text, (is_split & is_spread).over("part"), wall.dt.day() != wall.dt.month())
    if found.height:
        raise MappingError(
            f'Excel seems to have swapped the day and month of some dates in {label}, such as "{found["text"][0]}", '
            "and left those after the 12th as text. Use the export as it was before Excel opened it, or export the "
            "dates as 2026-03-31.",
            "location",
        )


def _order_error(problem: str, advice: str = "") -> MappingError:
    return MappingError(
        f'{problem}. Set date_order = "day-first" or date_order = "month-first" in oversight.toml, '
        f"or export the dates as 2026-03-31.{advice}",
        "date_order",
        get_args(DateOrder),
    )
