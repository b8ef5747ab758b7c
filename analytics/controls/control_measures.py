"""The control audit's figures. None depends on a threshold."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import polars as pl

from oversight_health.analytics.controls.audit import OUTCOME, REAL, Audit
from oversight_health.analytics.controls.coverage import CONTROLS, check_states, unchecked_demands
from oversight_health.analytics.frames import engine_for
from oversight_health.analytics.periods import by_period
from oversight_health.analytics.scope import ASKED_AT, IS_PENDING, Scope, prepare
from oversight_health.connectors.action import no_actions
from oversight_health.connectors.record import ANSWERED, PUSHBACK, SCHEMA, TIME

_FAILURE = ("kind", "record_id", "gate", "approver", "day")

CHANNEL_WORDS = {
    "approval": "Policy demanded a signature",
    "help": "The agent asked for help",
    "detector": "A detector escalated a symptom",
}

DAY_SECONDS = 86_400

# Each band's name, and the age in days at which it starts.
AGE_BANDS = {"Under 1 day": 0, "1 to 3 days": 1, "3 to 7 days": 3, "7 to 30 days": 7, "30 days or more": 30}


@dataclass(frozen=True)
class ControlMeasures:
    """Every frame has a `period` column. Planted requests are in their own check, and nowhere else."""

    scope: Scope = field(repr=False)
    failures: pl.DataFrame
    """A row per record that shows a failure: `kind`, `gate`, `record_id`, `executed`, `row` (its place in time),
    `case` (shared by the rows of one failure), `day` (of the failure), `approver` (where one is at fault) and
    `is_held` (only an earlier version of the records shows it)."""
    pending: pl.DataFrame
    """A row per request open at the period's end, oldest first: `source`, `gate`, `channel`, `refusable`,
    `record_id`, `asked_at` and `age_seconds`."""
    unchecked: pl.DataFrame
    """A row per approval on which the gate's `roles` or `signatures` could not be checked: `gate`, `kind` and
    `record_id`."""

    @cached_property
    def checks(self) -> pl.DataFrame:
        """A row per control, by `kind`: `title`, `failures`, the records it `applies` to and how many were
        `checked`, `state` (a key of `STATE_WORDS`), `state_words`, what the check `needs`, and whether it
        `is_blind` to some of the actions."""
        return check_states(self.scope, self.failures)

    @cached_property
    def queue(self) -> pl.DataFrame:
        """A row per `gate` with open requests: `pending`, `median_age_seconds`, `oldest_seconds`, and `static`, which
        is true where a refusal leaves the request open, so that an old one is "refused or forgotten"."""
        age = pl.col("age_seconds")
        return (
            self.pending.group_by("period", "gate")
            .agg(
                pending=pl.len(),
                median_age_seconds=age.median(),
                oldest_seconds=age.max(),
                static=~pl.col("refusable").any(),
            )
            .sort("period", "gate")
        )

    @cached_property
    def queue_by_age(self) -> pl.DataFrame:
        """A row per `gate` and `age` (an Enum of band names, youngest first) that has any: `pending`."""
        keys = ("period", "gate", "age")
        return self.pending.with_columns(age=age_band()).group_by(keys).agg(pending=pl.len()).sort(keys)

    @cached_property
    def channels(self) -> pl.DataFrame:
        """A row for each of the three channels: `channel`, `meaning`, `requests`, and how many were `answered` by a
        person (of which `approved` and `pushback`), answered by a rule (`automatic`), `unanswered` or `unknown`;
        and people's `median_wait_seconds`."""
        by_person = OUTCOME.is_in(ANSWERED) & ~pl.col("automatic")
        counts = {
            "requests": pl.len(),
            "answered": by_person.sum(),
            "approved": (by_person & (OUTCOME == "approved")).sum(),
            "pushback": (by_person & OUTCOME.is_in(PUSHBACK)).sum(),
            "automatic": (OUTCOME.is_in(ANSWERED) & pl.col("automatic")).sum(),
            "unanswered": (~OUTCOME.is_in([*ANSWERED, "unknown"])).sum(),
            "unknown": (OUTCOME == "unknown").sum(),
        }
        # Two dates on one day, or two times in one minute, differ by zero however long the wait was.
        median = pl.when(by_person).then("wait_seconds").median()
        wait = pl.when((median > 0) | ~(by_person & (pl.col("time_precision") != "second")).any()).then(median)
        figures = (
            by_period(self.scope.records, self.scope.periods)
            .lazy()
            .filter(REAL)
            .group_by("period", "channel")
            .agg(**counts, median_wait_seconds=wait)
            .collect(engine=engine_for(self.scope.records))
        )
        grid = pl.DataFrame(
            [(period.label, *channel) for period in self.scope.periods for channel in CHANNEL_WORDS.items()],
            schema={"period": pl.String, "channel": SCHEMA["channel"], "meaning": pl.String},
            orient="row",
        )
        return grid.join(figures, on=["period", "channel"], how="left", maintain_order="left").with_columns(
            pl.col(counts).fill_null(0)
        )


def measure_controls(scope: Scope, earlier: pl.DataFrame | None = None) -> ControlMeasures:
    return ControlMeasures(
        scope,
        failures=by_period(with_held_failures(scope, earlier), scope.periods),
        pending=pending_at_ends(scope),
        unchecked=unchecked_demands(scope),
    )


def find_failures(scope: Scope) -> pl.DataFrame:
    """The failures of every control, in order of the day on which they happened."""
    audit = Audit(scope)
    found = (
        control.failures(audit).with_columns(kind=pl.lit(kind))
        for kind, control in CONTROLS.items()
        if control.is_set_up(scope) and (scope.calls.height or not control.of_actions)
    )
    return pl.concat(found).sort("day", "kind", "row", "case")


def with_held_failures(scope: Scope, earlier: pl.DataFrame | None) -> pl.DataFrame:
    """The records' failures, and those that only their `earlier` versions show, which are marked `is_held`.

    An edit at the source does not remove a failure until someone has reviewed the edit.
    """
    failures = find_failures(scope).with_columns(is_held=False)
    if earlier is None or earlier.is_empty():
        return failures
    # No check looks beyond a record's request and thread.
    links = (
        pl.col(name).is_in(earlier[name].drop_nulls().implode()) for name in ("record_id", "request_id", "thread_id")
    )
    linked = scope.records.with_row_index("row").filter(pl.any_horizontal(links))
    rows = linked.select("record_id", "row")
    for versions in earlier.with_columns(age=pl.int_range(pl.len()).over("record_id")).partition_by("age"):
        others = linked.join(versions, on="record_id", how="anti")
        then = pl.concat(part.select(SCHEMA.names()) for part in (others, versions))
        found = find_failures(
            replace(scope, records=prepare(then, scope.policy.timezone, scope.as_of), read_actions=no_actions())
        )
        found = found.drop("row").join(rows, on="record_id").with_columns(case=pl.col("row").min().over("kind", "case"))
        held = found.join(failures, on=_FAILURE, how="anti", nulls_equal=True).with_columns(is_held=True)
        failures = pl.concat([failures, held.select(failures.columns)])
    return failures.sort("day", "kind", "row", "case")


def pending_at_ends(scope: Scope) -> pl.DataFrame:
    """A row for each period and request that had been asked by its end, and was answered later or never."""
    periods = pl.DataFrame(
        [(period.label, period.end(scope.policy.timezone), scope.end_of(period)) for period in scope.periods],
        schema={"period": pl.String, "end": TIME, "judged_at": TIME},
        orient="row",
    ).sort("end", "period")
    ends = periods["end"]
    kept = ("source", "gate", "channel", "refusable", "record_id")
    rows = scope.records.select(*kept, "planted", "outcome", asked_at=ASKED_AT)
    # With the ends in order, the ones that a request waited through are a range of them.
    first = ends.search_sorted(rows["asked_at"], "right")
    answered = ends.search_sorted(scope.records["decided_at"].fill_null(rows["asked_at"]), "right")
    return (
        rows.with_columns(first=first, stop=pl.when(IS_PENDING).then(periods.height).otherwise(answered))
        .filter(pl.col("first") < pl.col("stop"), ~pl.col("planted"))
        .with_columns(index=pl.int_ranges("first", "stop", dtype=pl.UInt32))
        .explode("index")
        .join(periods.with_row_index(), on="index")
        .sort("index", "asked_at", "record_id")
        .select(
            *("period", *kept, "asked_at"),
            age_seconds=(pl.col("judged_at") - pl.col("asked_at")).dt.total_microseconds() / 1e6,
        )
    )


def age_band() -> pl.Expr:
    names = pl.Series(list(AGE_BANDS), dtype=pl.Enum(list(AGE_BANDS)))
    starts = pl.Series([days * DAY_SECONDS for days in AGE_BANDS.values()], dtype=pl.Float64)
    return pl.lit(names).gather(pl.lit(starts).search_sorted(pl.col("age_seconds").clip(0), "right") - 1)
