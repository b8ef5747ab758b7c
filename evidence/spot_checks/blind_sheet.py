"""The sheet that a second reviewer fills in. It shows no approver, outcome or time, and its order says nothing."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import get_args

import polars as pl

from oversight_health.analytics.spot_checks.second_reviews import Verdict
from oversight_health.analytics.wording import counted, listed
from oversight_health.connectors.errors import MappingError, OversightError, SettingsError, SourceError
from oversight_health.connectors.identity.digests import digest
from oversight_health.connectors.logs.formats.kinds import tables_in
from oversight_health.connectors.logs.formats.logfile import LogFile, load
from oversight_health.connectors.source_settings import Limits
from oversight_health.evidence.output import write_records
from oversight_health.evidence.spot_checks.check_entries import KeptChecks, Opinion

ENDINGS = (".csv", ".xlsx")
HEADINGS = ("item", "gate", "shown", "parameters", "verdict", "note")

_WORDS: dict[Verdict, str] = {
    "approve": "approved a yes y ok",
    "reject": "rejected r no n refuse refused deny denied",
    "edit": "edited e change",
    "unsure": "u ? notsure",
}
_VERDICTS = {word: verdict for verdict, words in _WORDS.items() for word in (verdict, *words.split())}
# Consonants only: a spreadsheet takes none of these codes for a number or a date, and none spells a word.
_LETTERS = str.maketrans("0123456789abcdef", "BCDFGHJKMNPRSTVX")
# Half of what a cell holds, since a character can take two of its units.
_LONGEST_TEXT = 16_000
_CUT = "… [cut here: the dashboard's Spot checks page shows it whole]"


def item_of(record_id: str) -> str:
    return digest("blind item", record_id)[:12].translate(_LETTERS)


def blind(records: pl.DataFrame) -> pl.DataFrame:
    """The `record_id`, and what a reviewer may see. A request can be addressed to its approver, so that name goes."""
    rows = [
        (record_id, item_of(record_id), gate, *(_without(approver, text) for text in texts))
        for record_id, approver, gate, *texts in records.select("record_id", "approver", *HEADINGS[1:4]).iter_rows()
    ]
    return pl.DataFrame(rows, dict.fromkeys(("record_id", *HEADINGS[:4]), pl.String), orient="row").sort("item")


def _without(name: str | None, text: str | None) -> str | None:
    # Short ids, such as "7", also occur as amounts.
    if not (name and text) or len(name) < 3 or name.isdigit():
        return text
    return re.sub(rf"(?<!\w){re.escape(name)}(?!\w)", "[name]", text, flags=re.IGNORECASE)


def sheet_bytes(items: pl.DataFrame, ending: str) -> bytes:
    """`items` come from `blind`."""
    texts = pl.col("shown", "parameters")
    rows = items.with_columns(
        pl.when(texts.str.len_chars() > _LONGEST_TEXT).then(texts.str.head(_LONGEST_TEXT) + _CUT).otherwise(texts),
        **dict.fromkeys(("verdict", "note"), pl.lit(None, pl.String)),
    ).select(HEADINGS)
    file = BytesIO()
    if ending == ".xlsx":
        _write_workbook(rows, file)
        return file.getvalue()
    write_records(rows, file, "csv")
    # Excel needs the mark to read UTF-8. Some programs take it for part of the first heading, so plain text has none.
    return (b"" if file.getvalue().isascii() else BOM_UTF8) + file.getvalue()


def _write_workbook(rows: pl.DataFrame, file: BytesIO) -> None:
    from xlsxwriter import Workbook  # type: ignore[import-untyped]

    with Workbook(file, {"in_memory": True}) as book:
        sheet = book.add_worksheet("Second review")
        text = book.add_format({"text_wrap": True, "valign": "top", "num_format": "@", "quote_prefix": True})
        sheet.write_row(0, 0, HEADINGS, book.add_format({"bold": True, "font_color": "white", "bg_color": "#1f3a5f"}))
        for column, width in enumerate((17, 22, 70, 50, 12, 40)):
            sheet.set_column(column, column, width, text)
        for row, cells in enumerate(rows.iter_rows(), 1):
            for column, cell in enumerate(cells):
                if cell:
                    sheet.write_string(row, column, cell, text)
        choices = {"validate": "list", "source": list(get_args(Verdict))}
        hint = "Would you approve this as it stands? Choose edit if you would change it first."
        verdict = HEADINGS.index("verdict")
        sheet.data_validation(1, verdict, rows.height, verdict, choices | {"input_message": hint})
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, rows.height, len(HEADINGS) - 1)


def refuse_to_lose_verdicts(path: Path, limits: Limits) -> None:
    try:
        is_filled = path.is_file() and any(verdict for *_, verdict, _ in _rows(_loaded(path, limits)))
    except OversightError:
        return
    if is_filled:
        raise SettingsError(f"{path} already has verdicts in it. Import it, or choose another --output.")


def read_sheet(path: Path, kept: KeptChecks, records: pl.DataFrame, limits: Limits) -> list[Opinion]:
    """The verdicts in a returned sheet, matched by `item` alone. If any row is in doubt, none is taken."""
    ids = {item_of(item.record_id): item.record_id for draw in kept.draws for item in draw.items}
    drawn = records.filter(pl.col("record_id").is_in(list(ids.values())))
    texts = {row[1]: _gist(*row[3:]) for row in blind(drawn).iter_rows()}
    gists = set(texts.values())
    opinions: dict[str, Opinion] = {}
    faults = []
    for item, shown, parameters, word, note in _rows(_loaded(path, limits)):
        record_id, verdict = ids.get(item.upper()), _VERDICTS.get(re.sub(r"[\s.!]", "", word.casefold()))
        if not word:
            continue
        if not record_id:
            faults.append(f'"{item[:20]}" is not an item of any draw in this history' if item else "a row has no item")
        elif not verdict:
            faults.append(f'item {item} has the verdict "{word[:20]}", not approve, reject, edit or unsure')
        elif (gist := _gist(shown, parameters)) in gists and gist != texts.get(item.upper(), gist):
            faults.append(f"item {item} is beside another item's request, as when only some columns are sorted")
        elif record_id in opinions and opinions[record_id].verdict != verdict:
            faults.append(f"item {item} is there twice, with different verdicts")
        elif note or record_id not in opinions:
            opinions[record_id] = Opinion(record_id=record_id, verdict=verdict, note=note)
    if faults:
        more = f" (and {counted(len(faults) - 3, 'more fault')})" if len(faults) > 3 else ""
        raise SourceError(f"In {path.name}, {listed(faults[:3])}{more}. Nothing was kept. Correct it and import again.")
    if not opinions:
        raise SettingsError(f"{path.name} has no verdict. Write approve, reject, edit or unsure under `verdict`.")
    return list(opinions.values())


def _gist(*texts: str | None) -> str:
    """What is left of a request's text whatever a spreadsheet did to its quotes, spaces and accents."""
    return re.sub(r"[^A-Za-z0-9]", "", "".join(filter(None, texts)))


def _loaded(path: Path, limits: Limits) -> LogFile:
    """Items and verdicts are plain letters, so Excel's own two encodings can be tried without risk to a figure."""
    for encoding in ("cp1252", "utf-16"):
        try:
            file = load(path, path.name, encoding, limits)
        except MappingError:
            continue
        # Excel's Macintosh form ends rows with a bare return, and keeps line feeds for within a cell.
        return replace(file, content=re.sub(rb"\r(?!\n)", b"\n", file.content)) if file.container == "text" else file
    raise SourceError(f'{path.name} is in an encoding that cannot be read. Save it as .xlsx, or as "CSV UTF-8".')


def _score(cells: Iterable[str]) -> int:
    return len({cell.strip().casefold() for cell in cells} & set(HEADINGS))


def _rows(file: LogFile) -> Iterator[tuple[str, ...]]:
    """The item, texts, verdict and note of each row, on whichever sheets have those headings."""
    tables = [
        (table, {name.strip().casefold(): name for name in table.cells.columns}) for table in tables_in(file, _score)
    ]
    if not (sheets := [(table, names) for table, names in tables if {"item", "verdict"} <= names.keys()]):
        raise SourceError(
            f"{file.name} has no columns headed item and verdict. Fill in a sheet from `oversight spot-check draw`."
        )
    for table, names in sheets:
        if table.skips.counts:
            raise SourceError(
                f"{file.name} has rows that cannot be read: {listed(list(table.skips.counts))}. Nothing was kept."
            )
        cells = (
            pl.col(names[name]).cast(pl.String).fill_null("").str.replace_all("\0", "").str.strip_chars()
            if name in names
            else pl.lit("").alias(name)
            for name in ("item", *HEADINGS[2:])
        )
        yield from table.cells.select(cells).iter_rows()
