"""Lengths of time: numbers in a stated unit, clock readings such as 0:01:35, and phrases such as "1m 35s"."""

import re

import polars as pl

from oversight_health.connectors.source_settings import DurationUnit

_SECONDS = {"milliseconds": 0.001, "seconds": 1, "minutes": 60, "hours": 3600, "days": 86_400}
_SPELLINGS: dict[DurationUnit, str] = {
    "milliseconds": "ms|msec|millis|milliseconds?",
    "seconds": "s|secs?|seconds?",
    "minutes": "m|mins?|minutes?",
    "hours": "h|hrs?|hours?",
    "days": "d|days?",
}
_AMOUNT = r"[0-9]+(?:\.[0-9]+)?"
_PHRASE = (
    "^p?"
    + "".join(f"(?:(?P<{unit}>{_AMOUNT}) ?(?:{_SPELLINGS[unit]}),? ?)?t?" for unit in reversed(_SPELLINGS))
    + rf"(?:(?P<micro>{_AMOUNT})us)?(?:(?P<h>[0-9]+):(?P<m>[0-9]{{2}}):(?P<s>{_AMOUNT}))?$"
)
_PHRASE_SECONDS = _SECONDS | {"micro": 1e-6, "h": 3600, "m": 60, "s": 1}
# An apostrophe or accent ends no word: the "s" of "Approver's" and the "D" of "Délai" are not units.
_WORD = re.compile(r"(?:[^\W\d_]|['\u2019\u0300-\u036f])+")
_TEN_YEARS = 10 * 365 * 86_400


def unit_in(heading: str) -> DurationUnit | None:
    """The one unit that a heading states: "Wait (min)", `elapsedMs`, `seconds_to_decide`."""
    if re.search("(?i)(micro|nano).?sec", heading):
        return None
    words = _WORD.findall(re.sub("(?<=[a-z])(?=[A-Z])", " ", heading).lower())
    # In a heading written all in one case, such as ELAPSEDMS, the unit is only the end of a word.
    ending = re.findall("(milliseconds|ms|seconds|minutes|hours)$", heading.lower())
    # A single letter can be something else, as in "Minute(s)".
    for spellings in ([word for word in words if len(word) > 1], words, ending):
        if units := {unit for word in spellings for unit, spelled in _SPELLINGS.items() if re.fullmatch(spelled, word)}:
            return units.pop() if len(units) == 1 else None
    return None


def read_durations(cells: pl.Series, unit: DurationUnit | None) -> pl.DataFrame:
    """Gives `seconds`, null for what is unreadable or a number with no unit, and their precision as `step`."""
    text = _without_grouping_dots(cells).alias("text")
    number = text.cast(pl.Float64, strict=False)
    if number.null_count() > text.null_count():
        text = _without_grouping(text.str.to_lowercase())
        number = text.cast(pl.Float64, strict=False)
    scale = _SECONDS[unit] if unit else None
    rows = pl.DataFrame({"text": text, "number": number})
    seconds = pl.col("number") * scale
    finest: pl.Expr = pl.when(pl.col("number").is_not_null()).then(scale)
    if number.null_count() > text.null_count():
        # A spreadsheet's durations of a day or more come as dates in January 1900.
        phrase = pl.col("text").str.replace(r"^1900-01-([0-9]{2}) ", "${1}d ").str.extract_groups(_PHRASE)
        rows = rows.with_columns(phrase).unnest("text")
        parts = {size: pl.col(name).cast(pl.Float64) for name, size in _PHRASE_SECONDS.items() if len(name) > 1}
        amounts = [pl.col(name).cast(pl.Float64) * size for name, size in _PHRASE_SECONDS.items()]
        seconds = seconds.fill_null(pl.when(pl.coalesce(amounts).is_not_null()).then(pl.sum_horizontal(amounts)))
        units = (pl.when(amount.is_not_null()).then(size) for size, amount in parts.items())
        finest = finest.fill_null(pl.min_horizontal(*units, pl.when(pl.col("s").is_not_null()).then(1)))
    rows = rows.select(seconds=pl.when(seconds.abs() < _TEN_YEARS).then(seconds).cast(pl.Float64), finest=finest)
    # A duration rounded to tenths of its unit counts as coarse. One with more decimals was worked out from exact times,
    # and counts as a hundred times finer.
    size = pl.col("finest").min()
    is_exact = ((pl.col("seconds") / size * 10).pipe(lambda tenths: (tenths - tenths.round()).abs()) > 1e-6).any()
    return rows.select("seconds", step=pl.when(is_exact).then(size / 100).otherwise(size))


def _without_grouping_dots(text: pl.Series) -> pl.Series:
    """A dot groups thousands if every dot in the column could, and the column has decimal commas or whole hundreds.

    Otherwise a German wait of 1.234 seconds, which is twenty minutes, would count as too fast.
    """
    dotted = text.filter(text.str.contains(".", literal=True))
    if dotted.is_empty() or not dotted.str.contains(r"^[1-9][0-9]{0,2}(\.[0-9]{3})+(,[0-9]+)?$").all():
        return text
    groups = text.str.contains("[0-9],[0-9]").any() or text.str.contains("^[1-9][0-9]{2}$").sum() > 2
    return text.str.replace_all(".", "", literal=True) if groups else text


def _without_grouping(text: pl.Series) -> pl.Series:
    """A comma groups thousands if every comma in the column could, and is the decimal mark otherwise."""
    commas = text.filter(text.str.contains("[0-9],[0-9]"))
    groups = commas.str.contains(r"^[1-9][0-9]{0,2}(,[0-9]{3})+([^0-9,]|$)").all()
    return text.str.replace_all("([0-9]),([0-9])", "$1$2" if groups else "$1.$2")
