"""The actions that a pack holds: its period's, and of earlier ones only how many there were."""

from collections.abc import Iterator, Sequence

import polars as pl
from pydantic import AwareDatetime, BaseModel, ConfigDict, PositiveInt

from oversight_health.analytics.actions.preparing import local_day
from oversight_health.analytics.assessment import Assessment
from oversight_health.analytics.controls.coverage import CONTROL_KINDS
from oversight_health.analytics.periods import rows_in
from oversight_health.connectors.action import (
    ACTION_SCHEMA,
    ACTION_TEXT,
    ORDER,
    Result,
    complete_actions,
    no_actions,
)

_MOST_TALLIED = 20_000_000


class Tally(BaseModel):
    """A count of one tool's similar calls on an earlier day, from `at`. They show if a tool is new or lost its gate."""

    model_config = ConfigDict(frozen=True, hide_input_in_errors=True)

    at: AwareDatetime
    tool: str
    gated: bool
    result: Result
    is_blank: bool
    is_exempt: bool
    approval_unknown: bool
    calls: PositiveInt


def action_choices(whole: Assessment) -> Iterator[tuple[pl.DataFrame, tuple[Tally, ...]]]:
    """Ever larger sets of actions to enclose: the period's and earlier failures', then their whole threads, then all.

    A symptom or a replay can span the period's first midnight. Only what a failed control cites keeps its arguments.
    """
    scope, verdict = whole.measures.scope, whole.periods[0]
    day, period = local_day(whole.policy.timezone), verdict.period
    cited = [it for finding in verdict.findings if finding.kind in CONTROL_KINDS for it in finding.action_ids]
    actions = scope.read_actions.sort(ORDER).with_columns(
        pl.when(pl.col("action_id").is_in(cited)).then(pl.col(ACTION_TEXT)).name.keep()
    )
    # A tally cannot show these two failures, and the report gives each earlier month's status.
    failed = [
        it
        for month in (*whole.months, verdict)
        for finding in month.findings
        if finding.kind in ("arguments_changed", "ran_twice")
        for it in finding.action_ids
    ]
    is_own = day.is_between(period.first, period.last) & (pl.col("at") <= whole.as_of)
    is_own |= pl.col("action_id").is_in(failed).any().over("call_id")
    threads = pl.concat([actions.filter(is_own)["thread_id"], rows_in(scope.records, period)["thread_id"]])
    for is_enclosed in (is_own, is_own | pl.col("thread_id").is_in(threads.implode()).fill_null(False)):
        enclosed = actions.filter(is_enclosed)
        yield enclosed, _tallies(scope.calls.filter(pl.col("day") < period.first), enclosed)
    yield actions, ()


def _tallies(calls: pl.DataFrame, enclosed: pl.DataFrame) -> tuple[Tally, ...]:
    """A tally ends wherever a tool's calls change between gated and not, so that their order is kept."""
    alike = [name for name in Tally.model_fields if name not in ("at", "calls")]
    calls = calls.with_columns(is_enclosed=pl.col("action_id").is_in(enclosed["action_id"].implode()))
    runs = calls.with_columns(run=pl.struct("day", "gated", "is_enclosed").rle_id().over("tool"))
    runs = runs.filter(~pl.col("is_enclosed")).with_columns(pl.col("at").min().over("tool", "run"))
    return tuple(Tally(**row) for row in runs.group_by("at", *alike, maintain_order=True).len("calls").to_dicts())


def tallied_calls(tallies: Sequence[Tally]) -> pl.DataFrame:
    """A stand-in for each call, in a thread of its own."""
    if not tallies:
        return no_actions()
    if sum(it.calls for it in tallies) > _MOST_TALLIED:
        raise ValueError(f"it tallies more than {_MOST_TALLIED:,} earlier calls")
    rows = pl.DataFrame([it.model_dump() for it in tallies], schema_overrides={"at": ACTION_SCHEMA["at"]})
    name = pl.format("earlier-{}", pl.int_range(pl.len()).cast(pl.String).str.zfill(8))
    rows = rows.with_columns(calls=pl.int_ranges("calls")).explode("calls")
    return complete_actions(rows.with_columns(action_id=name, thread_id=name, record_id=pl.when("gated").then(name)))
