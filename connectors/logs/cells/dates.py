"""Times as people and programs write them, read a column at a time."""

from datetime import datetime
from zoneinfo import ZoneInfo

import polars as pl

from oversight_health.connectors.logs.cells.date_order import is_day_first, refuse_swapped
from oversight_health.connectors.source_settings import DateOrder

# How coarse a time is. Each number is the index of its name in `TimePrecision`.
SECOND, MINUTE, DAY = 0, 1, 2

CLOCK = r"(?i)^[0-9]{1,2}(:[0-9]{2}){1,2}([.,][0-9]+)?\s?([ap]\.?m\.?)?\s?(z|utc|[+-][0-9:]{4,5})?$"

_WALL = pl.Datetime("us")
_SPELLED = pl.Schema({"wall": _WALL, "offset": pl.Int64(), "coarseness": pl.UInt8()})
_FIRST_YEAR, _LAST_YEAR = 1971, 2199

_MONTH_NAMES = (
    "january januar janvier janv enero ene gennaio gen januari janeiro",
    "february februar février févr febrero febbraio februari fevereiro fev",
    "march märz mär mrz mars marzo maart mrt março",
    "april avril avr abril abr aprile",
    "may mai mayo maggio mag mei maio",
    "june juni juin junio giugno giu junho",
    "july juli juillet juil julio luglio lug julho",
    "august août agosto ago augustus",
    "september sept septembre septiembre settembre set setembro",
    "october oktober okt octobre octubre ottobre ott outubro out",
    "november novembre noviembre novembro",
    "december dezember dez décembre déc diciembre dic dicembre dezembro",
)
_MONTHS = {name: number for number, names in enumerate(_MONTH_NAMES, 1) for name in (names[:3], *names.split())}

# CST, IST and BST each name several zones, so they are read only where the configured zone uses them.
_ZONE_HOURS = {"z": 0, "utc": 0, "gmt": 0, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "jst": 9, "aest": 10, "aedt": 11}
_ZONE_HOURS |= {"est": -5, "edt": -4, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}

_REWRITES = {
    r"^'|^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +": "",
    r"([0-9])(?:st|nd|rd|th)\b(?: of)?": "$1",
    r"^([a-z]{3} +[0-9]{1,2}) ([0-9]+:.*) ([0-9]{4})$": "$1 $3 $2",
    r"^((?:19|20)[0-9]{2})([0-9]{2})([0-9]{2})[t _-]?([0-9]{2})([0-9]{2})([0-9]{2})": "$1-$2-$3 $4:$5:$6",
    r"^((?:19|20)[0-9]{2})([0-9]{2})([0-9]{2})($|[t ])": "$1-$2-$3$4",
}
_WRITTEN = (
    r"^(?P<a>[0-9]{1,4}|[a-zà-ü]{3,9})[-/., 年]+(?P<b>[0-9]{1,2}|[a-zà-ü]{3,9})[-/., 月]+"
    r"(?P<c>[0-9]{4}|[0-9]{1,2})[.日]?"
    r"(?:(?:t|[ ,:_@-]+(?:at )?)(?P<hour>[0-9]{1,2})"
    r"(?:[:.](?P<minute>[0-9]{2})(?:[:.](?P<second>[0-9]{2})(?:[.,:](?P<fraction>[0-9]{1,9}))?)?)?"
    r" ?(?:(?P<half>[ap])\.? ?m\.?)? ?\(?(?P<zone>[a-z]{1,4})? ?"
    r"(?:(?P<sign>[+-])(?P<east_hours>[0-9]{1,2})(?::?(?P<east_minutes>[0-9]{2}))?(?: ?[(\[].*| [a-z]{3,4})?)?\)?)?$"
)
# A spreadsheet's 1.77247E+12 has lost its last digits, and with them the hour.
_NUMBER = r"^(?:[0-9]+(?:[.,][0-9]+)?|[0-9]\.[0-9]{9,}[eE]\+?[0-9]+)$"
# What databases and programs write for "no time".
_NEVER = r"^(?:-?0+(?:\.0+)?$|-1$|0000-00-00|0001-01-01|1899-12-3|1900-01-0|1970-01-01|9999-12-31)"
_ISO = (
    r"^[0-9]{4}-[0-9]{2}-[0-9]{2}(?P<gap>[T ])[0-9]{2}:[0-9]{2}:[0-9]{2}"
    r"(?P<fraction>\.[0-9]+)?(?P<zone>Z|[+-][0-9]{2}:[0-9]{2})?$"
)


def read_times(cells: pl.Series, parts: pl.Series, zone: str, order: DateOrder | None, label: str) -> pl.DataFrame:
    """Read a column of times. `parts` says which file each cell is from, and `label` names the column in errors.

    Gives `moment` (UTC), `later` (the other reading of an hour that the clocks repeated), `written` (the time before
    any zone setting is applied), `coarseness`, and whether a filled cell was `unreadable`.
    `spelled` is the coarseness of the cell alone, without what the rest of its file shows.
    """
    wall, offset = pl.col("wall"), pl.col("offset")
    rows = _plain_iso(cells).with_columns(part=parts)
    is_all_iso = rows["wall"].count() == cells.count()
    for read in (_numbers, lambda rest: _written_out(rest, zone, order, label)):
        if rows["wall"].count() < cells.count():
            unread = cells.is_not_null() & rows["wall"].is_null()
            found = read(pl.DataFrame({"text": cells.filter(unread), "part": parts.filter(unread)})).cast(_SPELLED)
            rows = rows.with_row_index().update(found.with_columns(index=unread.arg_true()), on="index").drop("index")

    if not is_all_iso:
        refuse_swapped(rows.with_columns(text=cells), label)
    rows = rows.with_columns(written=wall - pl.duration(seconds=offset.fill_null(0)))
    moment = later = pl.col("written").dt.replace_time_zone("UTC")
    if zone != "UTC" and rows["offset"].null_count() > rows["wall"].null_count():
        moment, later = (pl.when(offset.is_null()).then(local).otherwise(moment) for local in _in_zone(wall, zone))
    rows = rows.with_columns(moment=moment, later=later)
    unread = cells.is_not_null() & rows["wall"].is_null()
    return rows.select(
        "moment",
        "later",
        "written",
        coarseness=pl.when(wall.is_not_null())
        .then(pl.max_horizontal("coarseness", _rounding(rows, zone)))
        .cast(pl.UInt8),
        spelled=pl.when(wall.is_not_null()).then("coarseness"),
        unreadable=unread.clone().scatter(unread.arg_true(), ~cells.filter(unread).str.contains(_NEVER)),
    )


def looks_dated(sample: pl.Series) -> bool:
    """Whether most of these cells are dates, in either order."""
    text = _tidied(sample.filter(~sample.str.contains(_NEVER)).head(50))
    numbers = _numbers(text.to_frame("text"))["wall"].is_not_null()
    return bool((numbers | text.str.contains(_WRITTEN)).sum() * 2 > text.len())


def _in_range(wall: pl.Expr) -> pl.Expr:
    return pl.when(wall.is_between(pl.datetime(_FIRST_YEAR, 1, 1), pl.datetime(_LAST_YEAR, 1, 1))).then(wall)


def _plain_iso(cells: pl.Series) -> pl.DataFrame:
    """Read the cells that are ISO times spelled like the first, which is much quicker than `_written_out`."""
    shape = cells.drop_nulls().head(1).str.extract_groups(_ISO).to_list()
    if not shape or not shape[0] or not shape[0]["gap"]:
        return pl.DataFrame(schema=_SPELLED).clear(cells.len())
    gap, fraction, zone = shape[0].values()
    pattern = f"%Y-%m-%d{gap}%H:%M:%S{'%.f' if fraction else ''}{'%:z' if zone and zone != 'Z' else zone or ''}"
    wall = pl.first().str.to_datetime(pattern, time_unit="us", strict=False, cache=False).dt.replace_time_zone(None)
    walls = cells.to_frame().lazy().select(wall=wall).select(wall=_in_range(pl.col("wall")))
    offset = pl.when(pl.col("wall").is_not_null()).then(0 if zone else None)
    return walls.with_columns(offset=offset, coarseness=SECOND).cast(_SPELLED).collect()


def _numbers(rows: pl.DataFrame) -> pl.DataFrame:
    """Seconds to nanoseconds since 1970, and spreadsheets' days since 1900. From 1990 to 2100 no two ranges meet."""
    text = pl.col("text")
    number = pl.when(text.str.contains(_NUMBER)).then(text).str.replace(",", ".").cast(pl.Float64, strict=False)
    rows, number = rows.select(number=number), pl.col("number")
    since_1970 = pl.coalesce(
        pl.when((number / unit).is_between(6.3e8, 4.1e9)).then(number * (1e6 / unit)) for unit in (1, 1e3, 1e6, 1e9)
    )
    serial = pl.when(number.is_between(32_874, 73_050)).then(((number - 25_569) * 86_400).round() * 1e6)
    return rows.select(
        wall=pl.coalesce(since_1970, serial).round().cast(pl.Int64).cast(_WALL),
        offset=pl.when(since_1970.is_not_null()).then(0),
        coarseness=SECOND,
    )


def _tidied(text: pl.Series) -> pl.Series:
    text = text.str.normalize("NFKC").str.to_lowercase()
    for pattern, replacement in _REWRITES.items():
        text = text.str.replace(pattern, replacement)
    return text


def _written_out(rows: pl.DataFrame, zone: str, order: DateOrder | None, label: str) -> pl.DataFrame:
    """Read the cells that spell a date out, such as 4 March 2026 2:05 pm or 04.03.26 14:05."""

    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Int64, strict=False)

    def month(name: str) -> pl.Expr:
        return pl.col(name).replace_strict(_MONTHS, default=None, return_dtype=pl.Int64).fill_null(number(name))

    rows = rows.with_columns(tidy=_tidied(rows["text"]))
    rows = rows.with_columns(pl.col("tidy").str.extract_groups(_WRITTEN)).unnest("tidy")
    year_first = pl.col("a").str.contains("^[0-9]{4}$")
    year = pl.when(year_first).then(number("a")).when(pl.col("c").str.len_bytes() > 1).then(number("c"))
    rows = rows.with_columns(
        first=pl.when(~year_first & number("b").is_not_null()).then(number("a")),
        middle=number("b"),
        year=pl.when(pl.col("c").str.len_bytes() == 2, ~year_first).then((year + 30) % 100 + 1970).otherwise(year),
    )
    by_name = pl.when(number("a").is_null()).then(False).when(number("b").is_null()).then(True)
    day_first = by_name.otherwise(is_day_first(rows, order, label))
    date = pl.format(
        "{}-{}-{}",
        pl.col("year"),
        pl.when(year_first | day_first).then(month("b")).otherwise(month("a")),
        pl.when(year_first).then(number("c")).when(day_first).then(number("a")).otherwise(number("b")),
    ).str.to_date("%Y-%m-%d", strict=False)

    hour, half = number("hour"), pl.col("half")
    minute, second = number("minute").fill_null(0), number("second").fill_null(0)
    hour_of_day = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "p")).fill_null(0)
    seconds = hour_of_day * 3600 + minute * 60 + second
    fraction = pl.col("fraction").str.pad_end(6, "0").str.head(6).cast(pl.Int64).fill_null(0)
    east = number("east_hours") * 3600 + number("east_minutes").fill_null(0) * 60
    named = pl.col("zone").replace_strict(_zone_offsets(zone), default=None, return_dtype=pl.Int64)
    offset = pl.when(pl.col("sign") == "-").then(-east).otherwise(east).fill_null(named)
    impossible = pl.any_horizontal(
        (minute > 59) | (second > 60) | (seconds > 86_400) | (east > 15 * 3600) | (number("east_minutes") > 59),
        hour.is_not_null() & pl.col("minute").is_null() & half.is_null(),
        (half == "a") & (hour > 12) | half.is_not_null() & (hour > 23),
        pl.col("zone").is_not_null() & offset.is_null(),
    ).fill_null(False)
    rows = rows.select(
        wall=pl.when(~impossible).then(date.cast(_WALL) + pl.duration(seconds=seconds, microseconds=fraction)),
        offset=offset,
        coarseness=pl.when(hour.is_null()).then(DAY).when(pl.col("second").is_null()).then(MINUTE).otherwise(SECOND),
    )
    return rows.with_columns(wall=_in_range(pl.col("wall")))


def _zone_offsets(zone: str) -> dict[str, int]:
    seasons = [datetime(2026, month, 15, tzinfo=ZoneInfo(zone)) for month in (1, 7)]
    own = {str(day.tzname()).lower(): int(east.total_seconds()) for day in seasons if (east := day.utcoffset())}
    return {name: hours * 3600 for name, hours in _ZONE_HOURS.items()} | own


def _in_zone(wall: pl.Expr, zone: str) -> tuple[pl.Expr, pl.Expr]:
    """The earlier and the later reading. A time that the clocks skipped is read as if they had not changed yet."""

    def placed(time: pl.Expr, ambiguous: str) -> pl.Expr:
        return time.dt.replace_time_zone(zone, ambiguous=pl.lit(ambiguous), non_existent="null").dt.convert_time_zone(
            "UTC"
        )

    day = pl.duration(hours=24)
    skipped = placed(wall - day, "earliest") + day
    return placed(wall, "earliest").fill_null(skipped), placed(wall, "latest").fill_null(skipped)


def _rounding(rows: pl.DataFrame, zone: str) -> pl.Expr:
    """How coarse each file's times really are: if all end in :00 they were rounded. One time alone shows nothing."""
    wall = pl.col("wall")
    on_the_minute = wall.dt.epoch("us") % 60_000_000 == 0
    files = rows.lazy().filter(wall.is_not_null())
    exact = files.filter(~on_the_minute).select("part").unique().collect()["part"]
    midnights = (time.dt.time() == pl.time(0) for time in (wall, pl.col("moment").dt.convert_time_zone(zone)))
    rounded = (
        files.filter(~pl.col("part").is_in(exact.implode()))
        .group_by("part")
        .agg(day=pl.any_horizontal(midnights).all(), count=pl.len())
        .filter(pl.col("count") > 1)
        .collect()
    )
    coarseness = {part: DAY if day else MINUTE for part, day, _ in rounded.rows()}
    return pl.col("part").replace_strict(coarseness, default=SECOND) if coarseness else pl.lit(SECOND)
