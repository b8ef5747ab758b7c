"""Which of a workbook's sheets are read, and what each gave."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from oversight_health.connectors.accounting import quoted
from oversight_health.connectors.errors import MappingError
from oversight_health.connectors.logs.table import Table
from oversight_health.connectors.reading import Reading


def chosen_sheets(wanted: Sequence[str], sheets: Sequence[str], workbook: str) -> list[str]:
    """The sheets that the `sheet` setting names, or all. Each of a folder's workbooks needs only one of them."""
    chosen = [sheet for sheet in sheets if not wanted or _key(sheet) in map(_key, wanted)]
    if not chosen:
        refuse_missing_sheets(wanted, sheets, workbook)
    return chosen


def refuse_missing_sheets(wanted: Sequence[str], sheets: Sequence[str], place: str) -> None:
    missing = [sheet for sheet in wanted if _key(sheet) not in map(_key, sheets)]
    if sheets and missing:
        raise MappingError(
            f"{place} has no sheet called {quoted(missing)}. Set sheet to one or more of: {', '.join(sheets)}.",
            "sheet",
            sheets,
        )


def with_sheets(reading: Reading, sheets: Sequence[str], tables: Sequence[Table], wanted: Sequence[str]) -> Reading:
    """The reading with each sheet's count. Where several were counted and nobody chose them, it says so."""
    if not sheets:
        return reading
    by_part = Counter(reading.traced()["part"])
    counts = dict.fromkeys(sheets, 0)
    for table in tables:
        if table.sheet is not None:
            counts[table.sheet] += sum(by_part[part] for part in table.places["part"].unique())
    counted = [sheet for sheet, count in counts.items() if count]
    warnings = reading.account.warnings
    if len(counted) > 1 and not wanted:
        listed = ", ".join(f'"{sheet}" ({counts[sheet]:,})' for sheet in counted)
        warnings += (
            f"records were counted from {len(counted)} sheets: {listed}. If one holds tests, drafts or copies, the "
            f"figures are wrong. List those that count in its [[sources]] entry in oversight.toml, as in "
            f'sheet = ["{counted[0]}"].',
        )
    return replace(reading, account=replace(reading.account, sheets=counts, warnings=warnings))


def _key(sheet: str) -> str:
    return sheet.strip().casefold()
