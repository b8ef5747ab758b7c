"""Overload findings. They accuse nobody, so they have no `innocent_explanations`."""

from collections.abc import Iterator
from dataclasses import dataclass, field, fields, replace
from datetime import date
from functools import cached_property

import polars as pl

from oversight_health.analytics.accounts import accounts_where, is_shared
from oversight_health.analytics.findings import Finding
from oversight_health.analytics.periods import Period, rows_in
from oversight_health.analytics.policy import Policy
from oversight_health.analytics.scope import Scope
from oversight_health.analytics.windows import periods_and_spans, spans_of
from oversight_health.analytics.wording import counted, day_name
from oversight_health.analytics.workload.backlog import WEEKS
from oversight_health.analytics.workload.capacity import (
    CAPACITY,
    DECISIONS,
    FLOODED,
    OFTEN_OVER,
    TWICE_FAIR,
    daily_loads,
    fair_shares,
    flooded_threads,
    latest_spells,
    period_loads,
    rotas,
)
from oversight_health.analytics.workload.sharing import Sharing, find_sharing
from oversight_health.analytics.workload.workload_measures import WorkloadMeasures

_TITLE = "Heavy workload"
_SEE_ADVICE = "Move some of this work to colleagues who have room: Advice (`oversight advise`) works out how much."
_LEAST_GROWTH = 10

# A finding with its size, such as the number of decisions. A long period takes the largest of its months'.
_Ranked = tuple[float, Finding]


@dataclass(frozen=True)
class _Load:
    """One person's load in a span: overall, or at a gate with a limit of its own."""

    approver: str
    gate: str | None
    busiest_gate: str
    decisions: int
    working_days: int
    peak_decisions: int
    days_over: int
    capacity: float
    fair_decisions: float | None
    often_over: bool
    flooded: bool
    twice_fair: bool
    over_since: date | None
    last_over: date | None


@dataclass(frozen=True)
class WorkloadJudgement:
    findings: tuple[Finding, ...]
    measures: WorkloadMeasures = field(repr=False)
    loads: pl.DataFrame = field(repr=False)
    sharing: Sharing = field(repr=False)

    @cached_property
    def people(self) -> pl.DataFrame:
        """The measures' `people`, with `capacity` (a day), `load` (`per_day` over it), `days_over`,
        `fair_decisions`, `twice_fair`, and whether they were `overloaded`. Whoever was
        over capacity, or `over_at` a gate's own limit, has the columns of `latest_spells`."""
        keys = ["period", "approver"]
        overloaded = pl.DataFrame(
            [(finding.period, finding.approver, True) for finding in self.findings],
            schema={"period": pl.String, "approver": pl.String, "overloaded": pl.Boolean},
            orient="row",
        )
        overall = self.loads.filter(pl.col("gate").is_null())
        overall = overall.select(*keys, "capacity", "days_over", "fair_decisions", "twice_fair")
        spells = (
            self.loads.drop_nulls("over_since")
            .filter(pl.col("often_over") | pl.col("flooded") | ~pl.col("twice_fair"))
            .sort(~pl.col("overloaded"), "has_eased", "over_since", "gate")
            .unique(keys, keep="first")
            .select(*keys, "over_since", "last_over", "has_eased", over_at="gate")
        )
        return (
            self.measures.people.join(overall, on=keys, how="left", maintain_order="left")
            .join(spells, on=keys, how="left", maintain_order="left")
            .join(overloaded.unique(), on=keys, how="left", maintain_order="left")
            .with_columns(
                load=pl.when(CAPACITY > 0).then(pl.col("per_day") / CAPACITY),
                overloaded=pl.col("overloaded").fill_null(False),
            )
        )

    def who_could_share(self, period: str, gate: str, besides: str | None) -> str:
        """A sentence on who could relieve someone at a gate."""
        return self.sharing.advice(period, gate, besides)


def judge_workload(measures: WorkloadMeasures, scope: Scope, policy: Policy) -> WorkloadJudgement:
    periods = periods_and_spans(scope)
    daily = daily_loads(measures, scope, policy)
    loads, keys = period_loads(daily, periods), ["period", "approver", "gate"]
    rota = rotas(measures, scope, policy, periods, loads)
    fair = fair_shares(rota).with_columns(gate=pl.lit(None, pl.String))
    # One person's limits say nothing about an account that several use, unless the roster gives it a capacity.
    has_a_limit = ~accounts_where(loads, is_shared) | pl.col("stated")
    loads = (
        loads.join(fair, on=keys, how="left", nulls_equal=True)
        .join(latest_spells(daily, periods, scope), on=keys, how="left", nulls_equal=True)
        .with_columns(often_over=OFTEN_OVER, flooded=FLOODED, twice_fair=TWICE_FAIR)
        .with_columns(overloaded=has_a_limit & pl.any_horizontal("often_over", "flooded", "twice_fair"))
        .sort(keys)
    )
    sharing = find_sharing(scope, policy, rota, loads, measures.shares)

    spans = {span.label: span for period in scope.periods for span in spans_of(period, scope)}
    by_span: dict[str, list[_Ranked]] = {label: [] for label in spans}
    for ranked in (
        *_overloaded_people(measures, loads, spans, sharing),
        *_nameless_floods(scope, policy, spans),
        *_backlogs(measures, spans, sharing),
    ):
        by_span[ranked[1].period].append(ranked)
    findings = (finding for period in scope.periods for finding in _worst(period, spans_of(period, scope), by_span))
    return WorkloadJudgement(tuple(findings), measures, loads, sharing)


def _worst(period: Period, spans: list[Period], by_span: dict[str, list[_Ranked]]) -> list[Finding]:
    if spans == [period]:
        return [finding for _, finding in by_span[period.label]]
    found = sorted(((*ranked, span) for span in spans for ranked in by_span[span.label]), key=lambda item: item[0])
    worst = {
        (finding.approver or "", finding.gate or ""): replace(
            finding, period=period.label, message=f"{span.title}: {finding.message}"
        )
        for _, finding, span in found
    }
    return [worst[key] for key in sorted(worst)]


def _overloaded_people(
    measures: WorkloadMeasures, loads: pl.DataFrame, spans: dict[str, Period], sharing: Sharing
) -> Iterator[_Ranked]:
    keys = ["period", "approver"]
    overloaded = loads.filter("overloaded", pl.col("period").is_in(list(spans)))
    busiest = (
        measures.shares.join(overloaded, on=keys, how="semi")
        .sort("decisions", "gate", descending=[True, False])
        .group_by(keys)
        .agg(busiest_gate=pl.first("gate"))
    )
    overloaded = overloaded.join(busiest, on=keys, maintain_order="left")
    for (label,), people in overloaded.group_by("period", maintain_order=True):
        theirs = measures.scope.decisions_by(people["approver"].to_list(), spans[label])
        for row in people.select(column.name for column in fields(_Load)).rows():
            load = _Load(*row)
            rows = theirs[load.approver]
            message, *others = _load_in_words(load)
            place = label, load.gate or load.busiest_gate, load.approver
            has_help, who = bool(sharing.with_room(*place)), sharing.advice(*place)
            yield (
                load.decisions,
                Finding(
                    label,
                    "overload",
                    "watch",
                    message,
                    _SEE_ADVICE if has_help else who,
                    (rows.filter(gate=load.gate) if load.gate else rows)["record_id"],
                    _TITLE,
                    gate=load.gate,
                    approver=load.approver,
                    reasons=(
                        *others,
                        *_spell_in_words(load),
                        f"They made {counted(load.decisions, 'decision')} over "
                        f"{counted(load.working_days, 'working day')}, with {load.peak_decisions:,} on the busiest.",
                        "This is about how the work is shared out. It says nothing about how well it was done.",
                        *([who] if has_help else ()),
                        "If approving is this person's main job, or several people share the account, give it a "
                        "higher `capacity` in the roster.",
                    ),
                ),
            )


def _load_in_words(load: _Load) -> Iterator[str]:
    """Two sentences for each way in which the person is overloaded."""
    limit = "This gate's limit" if load.gate else "Their capacity"
    capacity = f"{limit} is {load.capacity:g} a day."
    if load.often_over:
        yield (
            f"One person was over the limit on {load.days_over:,} of {load.working_days:,} working days, peaking at "
            f"{load.peak_decisions:,} decisions. {capacity}"
        )
    elif load.flooded:
        yield f"One person made {load.peak_decisions:,} decisions in one day. {capacity}"
    if load.twice_fair and load.fair_decisions:
        yield (
            f"One person made {load.decisions:,} decisions. That is {load.decisions / load.fair_decisions:.1f} times "
            f"their fair share, which is about {load.fair_decisions:,.0f}."
        )


def _spell_in_words(load: _Load) -> Iterator[str]:
    if load.over_since and load.last_over and load.over_since < load.last_over:
        yield f"The latest spell over the limit is from {day_name(load.over_since)} to {day_name(load.last_over)}."
    elif load.last_over:
        yield f"The latest day over the limit was {day_name(load.last_over)}."


def _nameless_floods(scope: Scope, policy: Policy, spans: dict[str, Period]) -> Iterator[_Ranked]:
    if not scope.decisions["approver"].has_nulls():
        return
    floods = flooded_threads(scope, policy)
    for label, span in spans.items():
        worst = rows_in(floods, span).sort("decisions", descending=True, maintain_order=True).head(1)
        for day, decisions, record_ids in worst.select("day", "decisions", "record_id").rows():
            yield (
                decisions,
                Finding(
                    label,
                    "overload",
                    "watch",
                    f"One conversation took {decisions:,} decisions on {day_name(day)}. The limit is "
                    f"{policy.thresholds.decisions_per_day:g} a day for one person.",
                    "Find out why the agent asked so often, and let routine steps be approved together or by a rule.",
                    pl.Series("record_id", record_ids),
                    _TITLE,
                    subject="one conversation",
                    reasons=("The records name nobody, so several people may have shared the work.",),
                ),
            )


def _backlogs(measures: WorkloadMeasures, spans: dict[str, Period], sharing: Sharing) -> Iterator[_Ranked]:
    pending, before = pl.col("pending"), pl.col("weekly").list.first()
    rises = pl.col("weekly").list.diff(null_behavior="drop")
    growth = pending - before
    growing = measures.backlog.filter(
        pl.col("period").is_in(list(spans)),
        growth >= _LEAST_GROWTH,
        # More than a queue's length varies by chance, or so steady that a long queue cannot hide it.
        (growth >= 3 * (pending + before).sqrt()) | (rises.list.min() > 0),
        # More than a trickle of forgotten requests.
        growth * 10 >= DECISIONS,
        # Still rising, and not the work of one week.
        rises.list.last() > 0,
        rises.list.max() <= 0.75 * growth,
    )
    for period, gate, day, weekly in growing.select("period", "gate", "day", "weekly").sort("period", "gate").rows():
        waiting = measures.waits.filter(
            pl.col("gate") == gate, pl.col("asked_on") <= day, (pl.col("answered_on") > day).fill_null(True)
        )
        yield (
            weekly[-1],
            Finding(
                period,
                "overload",
                "watch",
                f"The backlog grew to {weekly[-1]:,} waiting requests by {day_name(day)}. "
                f"It was {weekly[0]:,} only {WEEKS} weeks before.",
                sharing.advice(period, gate, None),
                waiting.sort("asked_on", "record_id")["record_id"],
                _TITLE,
                gate=gate,
                reasons=(
                    f"Week by week: {', '.join(map(str, weekly))}.",
                    "The count includes any requests that are no longer needed but were never closed.",
                    "If the records begin in these weeks, the queue that was already there is missing from them.",
                ),
            ),
        )
