"""Tables of the controls, and of the evidence that the records hold. Each takes one period's rows of a measure."""

import polars as pl

from oversight_health.analytics.controls.control_measures import AGE_BANDS
from oversight_health.analytics.findings import Severity, Status
from oversight_health.analytics.presentation.cells import (
    Cell,
    Column,
    GateName,
    Mark,
    Table,
    count,
    numeric,
    part_of,
    seconds,
    share,
)
from oversight_health.analytics.presentation.gate_tables import MEDIAN_WAIT
from oversight_health.analytics.wording import listed

_CHECK_TONES: dict[str, Status | Severity] = {"failed": "alert", "held": "clear", "partly_checked": "info"}


def control_checks(checks: pl.DataFrame) -> Table:
    columns = [
        *(Column("Looked for", 2.6), Column("Result", 2.05), *numeric("Failures", width=0.85)),
        *(*numeric("Records checked", width=1.5), *numeric("Out of", width=0), Column("For a full check", 3.2)),
    ]
    rows = [
        [
            *(row["title"], Mark(row["state_words"], _CHECK_TONES.get(row["state"], "insufficient_data"))),
            # A zero would read as a pass where nothing could be checked.
            count(row["failures"]) if row["checked"] or row["failures"] else "",
            *(part_of(row["checked"], row["applies"]), count(row["applies"])),
            "" if row["applies"] and row["checked"] == row["applies"] and not row["is_blind"] else row["needs"],
        ]
        for row in checks.to_dicts()
    ]
    return Table("Control checks", columns, rows)


def pending(queue: pl.DataFrame, by_age: pl.DataFrame, is_complete: bool) -> Table:
    ages = {(gate, age): number for gate, age, number in by_age.select("gate", "age", "pending").rows()}
    columns = [
        *(Column("Gate", 2.6), Column("Note", 0, beneath=True), *numeric("Waiting", *AGE_BANDS)),
        *(*numeric("Median age", width=0), *numeric("Oldest", width=1.3)),
    ]
    rows = [
        [
            GateName(row["gate"]),
            "Refused or forgotten: a refusal leaves no trace here." if row["static"] else "",
            count(row["pending"], gate=row["gate"], show="waiting"),
            *(count(ages.get((row["gate"], age), 0)) for age in AGE_BANDS),
            *(seconds(row["median_age_seconds"]), seconds(row["oldest_seconds"])),
        ]
        for row in queue.sort("oldest_seconds", "gate", descending=[True, False]).to_dicts()
    ]
    when = "when the period ended" if is_complete else "when the data was read"
    note = f"By how long they had waited {when}. This is not today's queue: they may have been answered since."
    return Table(f"Waiting {when}", columns, rows, note, f"No request was waiting {when}.")


def channels(asked: pl.DataFrame) -> Table:
    rows = [
        [
            *(row["meaning"], count(row["requests"], show=row["channel"])),
            *(count(row[name]) for name in ("approved", "pushback", "automatic", "unanswered", "unknown")),
            seconds(row["median_wait_seconds"]) if row["answered"] else "",
        ]
        for row in asked.sort("channel").to_dicts()
    ]
    columns = [
        *(Column("Reason", 2.6), *numeric("Requests", "Approved", "Other reply", "Automatic")),
        *numeric("Unanswered", "Unknown", MEDIAN_WAIT, width=1.2),
    ]
    return Table("Why people were asked", columns, rows, "Only the first row counts towards signs of rubber-stamping.")


def readiness(fields: pl.DataFrame) -> Table:
    """`fields` are the rows of one gate, of one source or of all gates together. Gaps come first."""
    rows = []
    for row in fields.sort("gap", "field", descending=[True, False]).to_dicts():
        recorded, applies = row["recorded"], row["applies"]
        hidden = f"It is missing at {listed(row['gates_with_gap'])}. {row['blinds']}"
        rows.append(
            [
                *(row["title"], _coverage(recorded, applies, row["gap"], row["essential"])),
                *(part_of(recorded, applies), count(applies), share(row["share"]) if applies else ""),
                *((hidden, row["how_to_record"]) if row["gap"] else ("", "")),
            ]
        )
    columns = [
        *(Column("Evidence", 2.1), Column("State", 2), *numeric("Recorded", width=1.4)),
        *(*numeric("Out of", "Share", width=0), Column("What the gap hides", 4)),
        Column("How to record it", 0, beneath=True),
    ]
    return Table("Evidence recorded", columns, rows, when_empty="There is no record here to check.")


def _coverage(recorded: int, applies: int, has_gap: bool, essential: bool) -> Cell:
    if not applies:
        return "Did not arise"
    if not has_gap:
        return Mark("Recorded" if recorded == applies else "Mostly recorded", "clear")
    return Mark("Partly recorded" if recorded else "Not recorded", "info" if essential else "insufficient_data")
