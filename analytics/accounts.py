"""Answers that were not one person's: those of shared accounts, services and timers."""

import re
from collections.abc import Callable

import polars as pl

from oversight_health.analytics.frames import engine_for
from oversight_health.connectors.record import SCHEMA
from oversight_health.connectors.vocabulary import SAYS_TIMEOUT

_ROLE = (
    "(admin|administrator|administration|approver|approval|reviewer|operator|supervisor|manager|management|director"
    "|staff|employee|moderator|root|guest|support|helpdesk|finance|accounting|payable|payroll|compliance|security|legal"
    "|hr|ops|operations|devops|sre|oncall|duty|deleted|deactivated|removed|former|unknown|anonymous)s?"
)
# It takes two of these to name a role, as in "team lead". Alone, "user" may be a tool's name for one real person.
_PART_OF_A_ROLE = (
    f"({_ROLE}|(user|account|member|owner|lead|team|officer|budget|pre|on|call|line|senior|it|customer)s?)"
)
_GROUP = "(team|desk|shift|group|queue|department|dept|inbox|mailbox)s?"
_SHARED = re.compile(f"{_ROLE}|{_PART_OF_A_ROLE}( {_PART_OF_A_ROLE})+|(.* )?{_GROUP}|shared( .*)?")

_SERVICE = re.compile(
    r"auto ?(reject|den[yi]|declin|expir|clos|cancel)|service ?account|no ?reply|^(svc|srv) | svc$"
    r"|\b(timeouts?|timer|scheduler|cron|expiry|watchdog|reaper|sweeper|daemon|workflow)\b"
)

_SHORTEST_DELAY_SECONDS = 30
# From each delay on: how late a timer may fire, and how many refusals it takes to rule out chance. All in seconds.
_DELAYS = ((3600, 120, 3), (600, 10, 3), (_SHORTEST_DELAY_SECONDS, 2, 5))

col = pl.col
_REFUSED = (col("outcome") == "rejected") & ~col("automatic")


def is_service(name: str) -> bool:
    return bool(_SERVICE.search(" ".join(_words(name)))) or name.endswith(".gserviceaccount.com")


def is_shared(name: str) -> bool:
    """A role, a group, a service, or a stand-in such as "Deleted User". With a number, as in "Reviewer 2", a role is
    taken for one person."""
    return bool(_SHARED.fullmatch(" ".join(_words(name)))) or is_service(name)


def accounts_where(records: pl.DataFrame, test: Callable[[str], bool]) -> pl.Expr:
    """True on the rows whose approver passes the test."""
    names = [name for name in records["approver"].drop_nulls().unique() if test(name)]
    return pl.col("approver").is_in(names).fill_null(False)


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.partition("@")[0].casefold())


def without_timers_refusals(records: pl.DataFrame, timezone: str) -> pl.DataFrame:
    """A refusal that a timer made becomes `expired`, and one by a service account `automatic`."""
    lapsed = _REFUSED & (SAYS_TIMEOUT | _at_a_fixed_delay(records, timezone))
    by_a_service = _REFUSED & accounts_where(records, is_service)
    if not records.select((lapsed | by_a_service).any()).item():
        return records
    return records.with_columns(
        outcome=pl.when(lapsed).then(pl.lit("expired", SCHEMA["outcome"])).otherwise("outcome"),
        on_timeout=pl.when(lapsed).then(pl.lit("denied", SCHEMA["on_timeout"])).otherwise("on_timeout"),
        automatic=col("automatic") | lapsed | by_a_service,
    )


def _at_a_fixed_delay(records: pl.DataFrame, timezone: str) -> pl.Series:
    """Whether each row's wait is one at which over a third of its gate's refusals came, and hardly any approval.

    It counts the records up to the end of the row's month, so that later months never change it.
    """
    wait, precision = (col("decided_at") - col("requested_at")).dt.total_milliseconds() / 1000, col("time_precision")
    exact_enough = (precision == "second") | ((precision == "minute") & (wait >= _DELAYS[0][0]))
    delay = pl.coalesce(pl.when(wait + 0.5 >= least).then((wait + 0.5) // late * late) for least, late, _ in _DELAYS)
    fewest = pl.coalesce(pl.when(col("delay") >= least).then(count) for least, _, count in _DELAYS)
    gate, keys = ["source", "gate"], ["source", "gate", "delay", "month"]
    approved = (col("outcome") == "approved") & ~col("automatic")

    def timed(test: pl.Expr) -> pl.DataFrame:
        return (
            records.lazy()
            .with_row_index("row")
            .filter(test)
            .select(
                *("row", *gate),
                delay=pl.when(exact_enough).then(delay),
                month=col("decided_at").dt.convert_time_zone(timezone).dt.date().dt.month_start(),
                minute=col("decided_at").dt.truncate("1m"),
            )
            .collect(engine=engine_for(records))
        )

    refusals, marks = timed(_REFUSED), pl.repeat(False, records.height, eager=True)
    if refusals["delay"].count() < min(count for *_, count in _DELAYS):
        return marks
    # One click can refuse several requests that came together, so it is the occasions that must be many.
    common = (
        _so_far(refusals, [*gate, "delay"], refusals=pl.len(), occasions=col("minute").n_unique())
        .join(_so_far(refusals, gate, all_refusals=pl.len()), on=[*gate, "month"], nulls_equal=True)
        .filter(col("occasions") >= fewest, 3 * col("refusals") > col("all_refusals"))
    )
    if common.is_empty():
        return marks
    # The refusals give each month and delay a row, though it may have no approval.
    answers = pl.concat([refusals.with_columns(approval=False), timed(approved).with_columns(approval=True)])
    fixed = (
        common.join(_so_far(answers, [*gate, "delay"], approvals=pl.sum("approval")), on=keys, nulls_equal=True)
        .join(_so_far(answers, gate, all_approvals=pl.sum("approval")), on=[*gate, "month"], nulls_equal=True)
        .filter(10 * col("approvals") / col("all_approvals").clip(1) < col("refusals") / col("all_refusals"))
    )
    return marks.scatter(refusals.join(fixed, on=keys, how="semi", nulls_equal=True)["row"], True)


def _so_far(answers: pl.DataFrame, by: list[str], **counts: pl.Expr) -> pl.DataFrame:
    """Running totals, with a row for each month."""
    monthly = answers.group_by(*by, "month").agg(**counts).sort("month")
    return monthly.with_columns(col(*counts).cum_sum().over(by))
