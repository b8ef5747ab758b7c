"""What is said of the present: its alerts, the queue, and who is over capacity."""

from zoneinfo import ZoneInfo

import polars as pl

from oversight_health.analytics.controls.control_measures import DAY_SECONDS
from oversight_health.analytics.present import Present
from oversight_health.analytics.presentation.cells import (
    Cell,
    Column,
    GateName,
    Mark,
    PersonName,
    Table,
    count,
    decimal,
    numeric,
    part_of,
    seconds,
)
from oversight_health.analytics.wording import counted, day_name, duration, listed

_KINDS = {"help": "A question from the agent", "detector": "An escalation"}


def window_words(present: Present) -> str:
    days = present.verdict.period.days
    return f"in the last {days:,} days" if days > 1 else "today"


def records_end(present: Present) -> str:
    return f"The records end on {day_name(present.last_day)}" if present.last_day else "There is no record yet"


def alerts_in_brief(present: Present) -> str:
    """With no full stop."""
    if present.has_ended:
        return f"{records_end(present)}, so nothing {'later ' if present.last_day else ''}can be judged"
    when = window_words(present)
    if present.alerts:
        is_window = all(period == present.verdict.period for _, period in present.alerts)
        return f"{counted(len(present.alerts), 'alert')} {when if is_window else f'this month or {when}'}"
    if watches := sum(cause.lead.severity == "watch" for cause in present.verdict.causes):
        return f"No alert {when}, and {counted(watches, 'thing')} to watch"
    return f"No alert {when}" + (", but not enough data to judge" if present.verdict.status != "clear" else "")


def queue_in_brief(waiting: pl.DataFrame) -> str:
    """A pause where a refusal leaves no trace may be waiting for nothing, so those are counted apart."""
    ages, static = waiting.filter("refusable")["age_seconds"], waiting.filter(~pl.col("refusable")).height
    parts = [
        f"{counted(len(ages), 'request')} waiting, the oldest for {_age(ages[0])}" if len(ages) else "",
        f"{counted(static, 'pause')} refused or still waiting" if static else "",
    ]
    return "; ".join(filter(None, parts)) or "No request is waiting"


def _age(age: float) -> str:
    return duration(age // 60 * 60) if age >= 60 else "under a minute"


def queue(present: Present, waiting: pl.DataFrame) -> Table:
    """A row for each of these rows of `Present.waiting`."""
    policy = present.assessment.policy
    columns = [
        *(Column("Gate", 2.6), Column("Note", 0, beneath=True), *numeric("Waiting for", width=1.3)),
        *(Column("Asked", 2), Column("Against the limit", 2)),
    ]
    rows: list[list[Cell]] = []
    for row in waiting.to_dicts():
        limit, age = policy.thresholds_for(row["gate"]).pending_days, row["age_seconds"]
        days = f"{limit:g} {'day' if limit == 1 else 'days'}"
        asked = row["asked_at"].astimezone(ZoneInfo(policy.timezone))
        note = (
            _KINDS.get(row["channel"], "") if row["refusable"] else "Perhaps refused: a refusal leaves no trace here."
        )
        rows.append(
            [
                *(GateName(row["gate"]), note, seconds(age // 60 * 60 or age), f"{day_name(asked)}, {asked:%H:%M %Z}"),
                Mark(f"Over {days}", "watch") if age > limit * DAY_SECONDS else f"Within {days}",
            ]
        )
    return Table("Waiting now", columns, rows)


def heavy_in_brief(heavy: pl.DataFrame) -> str:
    """Of these rows of `Present.heavy`."""
    over = [
        f"{name} since {day_name(since)}" for name, since in heavy.filter("is_over")["approver", "over_since"].rows()
    ]
    return f"Over capacity now: {listed(over, 4)}." if over else "Nobody is over capacity now."


def heavy_now(present: Present, heavy: pl.DataFrame) -> Table:
    columns = [
        *(Column("Approver", 2.2), Column("Team", 0, beneath=True), Column("Workload now", 3)),
        *(Column("Last over", 0, beneath=True), *numeric("Days over", "Busiest day", "Daily capacity")),
    ]
    rows: list[list[Cell]] = []
    for row in heavy.to_dicts():
        if row["is_over"]:
            state = Mark(f"Over capacity since {day_name(row['over_since'])}", "watch")
        else:
            state = Mark("Twice a fair share", "watch") if row["twice_fair"] else Mark("Eased", "info")
        limit = f"the limit at {row['over_at']}" if row["over_at"] else "capacity"
        rows.append(
            [
                *(PersonName(row["approver"]), row["team"] or "", state),
                f"Last over {limit} on {day_name(row['last_over'])}" if row["last_over"] else "",
                *(
                    part_of(row["days_over"], row["working_days"]),
                    count(row["peak_decisions"]),
                    decimal(row["capacity"]),
                ),
            ]
        )
    return Table("Heavy workload now", columns, rows, f"Everyone whose workload was heavy {window_words(present)}.", "")
