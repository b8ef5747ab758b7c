"""Each person's load against their capacity and their fair share, and since when it has been too high."""

import polars as pl

from oversight_health.analytics.controls.roles import entitlements, in_term
from oversight_health.analytics.frames import engine_for
from oversight_health.analytics.periods import Period, by_period, days_of
from oversight_health.analytics.policy import Policy
from oversight_health.analytics.scope import Scope
from oversight_health.analytics.workload.workload_measures import WorkloadMeasures

# Someone who stood in once or twice is not on the rota, and would make everyone else's share look unfair.
_FEWEST_ON_ROTA = 3
_FEWEST_FOR_SHARE, _FEWEST_DAYS_FOR_SHARE = 50, 5

# A flood is one day at twice capacity. The floor keeps a busy hour from being one for someone with a tiny capacity.
_FLOOD_TIMES, _SMALLEST_FLOOD = 2, 30
# The share of their capacity at which someone has no room for more.
FULL = 0.8

# A capacity past this means "no limit", and is cut to it wherever it must be a whole number.
MOST_A_DAY = 100_000

DECISIONS, CAPACITY = pl.col("decisions"), pl.col("capacity")
_DAYS_OVER, _WORKING_DAYS, _FAIR = pl.col("days_over"), pl.col("working_days"), pl.col("fair_decisions")

OFTEN_OVER = (_DAYS_OVER >= 2) & (_DAYS_OVER * 8 >= _WORKING_DAYS)
FLOODED = pl.col("flood_days") > 0
# Someone well within a capacity that was stated for them is not overloaded, however little their colleagues do.
_HAS_ROOM = pl.col("stated") & (DECISIONS <= FULL * CAPACITY * _WORKING_DAYS)
TWICE_FAIR = (
    (DECISIONS >= 2 * _FAIR)
    & ~_HAS_ROOM
    & (DECISIONS >= _FEWEST_FOR_SHARE)
    & (_WORKING_DAYS >= _FEWEST_DAYS_FOR_SHARE)
    & (DECISIONS - pl.col("peak_decisions") >= 1.5 * _FAIR)
).fill_null(False)

# Either of these ends a spell. A shorter lull, or a week's leave, does not.
_EASY_DAYS, _LONGEST_BREAK_DAYS = 5, 14

_DAY, _WORKED = pl.col("day"), pl.col("worked")


def _own_limits(policy: Policy) -> dict[str, float]:
    return {name: gate.decisions_per_day for name, gate in policy.gates.items() if gate.decisions_per_day}


def gate_limit(policy: Policy) -> pl.Expr:
    """The most that one person should decide at a row's gate in a day; null where the gate sets no limit."""
    return pl.col("gate").replace_strict(_own_limits(policy), default=None, return_dtype=pl.Float64)


def daily_loads(measures: WorkloadMeasures, scope: Scope, policy: Policy) -> pl.DataFrame:
    """A row per `day` and `approver`, with `gate` null, and one more for each gate with a limit of its own:
    `decisions`, the `load` that counts against `capacity`, and whether that was `stated` in the roster."""
    usual = policy.thresholds.decisions_per_day
    at_gates = (
        scope.decisions.select("day", "approver", "gate")
        .filter(pl.col("gate").is_in(list(_own_limits(policy))), pl.col("approver").is_not_null())
        .group_by("day", "approver", "gate")
        .agg(decisions=pl.len())
        .with_columns(capacity=gate_limit(policy))
    )
    # A gate that allows more than the usual limit is light work. Only a roster's capacity still counts it.
    light = at_gates.filter(usual < CAPACITY).group_by("day", "approver").agg(light=DECISIONS.sum())
    overall = measures.days.join(light, on=["day", "approver"], how="left").select(
        "day",
        "approver",
        gate=pl.lit(None, pl.String),
        decisions=DECISIONS,
        capacity=CAPACITY.fill_null(usual),
        load=pl.when(CAPACITY.is_null()).then(DECISIONS - pl.col("light").fill_null(0)).otherwise(DECISIONS),
        stated=CAPACITY.is_not_null(),
    )
    return pl.concat([overall, at_gates.with_columns(load=DECISIONS, stated=False)]).sort("day")


def _is_flood(load: pl.Expr, capacity: pl.Expr) -> pl.Expr:
    return (load >= _FLOOD_TIMES * capacity) & (load >= _SMALLEST_FLOOD)


def flooded_threads(scope: Scope, policy: Policy) -> pl.DataFrame:
    """Where records name nobody, one conversation stands in for one person. A row for each `day` on which one was
    flooded, in order, with its `decisions` and their `record_id`s."""
    usual = policy.thresholds.decisions_per_day
    is_light = (gate_limit(policy) > usual).fill_null(False)
    return (
        scope.decisions.lazy()
        .filter(pl.col("approver").is_null(), pl.col("thread_id").is_not_null(), ~is_light)
        .filter(_is_flood(pl.len().over("day", "thread_id"), pl.lit(usual)))
        .group_by("day", "thread_id", maintain_order=True)
        .agg("record_id", decisions=pl.len())
        .collect(engine=engine_for(scope.records))
    )


def period_loads(daily: pl.DataFrame, periods: list[Period]) -> pl.DataFrame:
    load = pl.col("load")
    return (
        by_period(daily, periods)
        .group_by("period", "approver", "gate")
        .agg(
            DECISIONS.sum(),
            working_days=pl.len(),
            peak_decisions=DECISIONS.max(),
            days_over=(load > CAPACITY).sum(),
            flood_days=_is_flood(load, CAPACITY).sum(),
            stated=pl.last("stated"),
            capacity=CAPACITY.last(),
        )
    )


def rotas(
    measures: WorkloadMeasures, scope: Scope, policy: Policy, periods: list[Period], loads: pl.DataFrame
) -> pl.DataFrame:
    """A row per `period`, `gate` and `approver` who decided there or `holds_role` for it at the period's end:
    their `decisions` there, their `capacity`, and whether they have `left` the roster."""
    ends = days_of(periods).select("period", pl.min_horizontal("last", pl.lit(scope.today)))
    keys = ["period", "gate", "approver"]
    current = in_term(pl.col("last"))
    holders = ends.join(entitlements(scope), how="cross").filter(current).select(*keys, holds_role=True).unique()
    listed = (
        ends.join(scope.roster, how="cross")
        .group_by("period", "approver")
        .agg(left=~current.any(), listed_capacity=CAPACITY.filter(current).max())
    )
    worked = loads.filter(pl.col("gate").is_null()).select("period", "approver", "capacity")
    return (
        measures.shares.select(*keys, "decisions")
        .join(holders, on=keys, how="full", coalesce=True)
        .join(listed, on=["period", "approver"], how="left")
        .join(worked, on=["period", "approver"], how="left")
        .select(
            *keys,
            DECISIONS.fill_null(0),
            pl.col("holds_role", "left").fill_null(False),
            pl.coalesce(CAPACITY, "listed_capacity", policy.thresholds.decisions_per_day),
        )
    )


def fair_shares(rota: pl.DataFrame) -> pl.DataFrame:
    """`fair_decisions` per `period` and `approver`: their part of each gate, were it shared out by capacity."""
    # Sums of whole numbers come out the same in any order, which sums of fractions do not.
    weight = (CAPACITY.clip(0, MOST_A_DAY) * 1000).round().cast(pl.Int64) * (
        pl.col("holds_role") | (DECISIONS >= _FEWEST_ON_ROTA)
    )
    gate = ("period", "gate")
    part = DECISIONS.sum().over(gate) * weight / weight.sum().over(gate)
    thousandths = (pl.when(weight > 0).then(part).otherwise(DECISIONS) * 1000).round().cast(pl.Int64)
    return rota.with_columns(part=thousandths).group_by("period", "approver").agg(fair_decisions=pl.sum("part") / 1000)


def latest_spells(daily: pl.DataFrame, periods: list[Period], scope: Scope) -> pl.DataFrame:
    """A row per `period`, `approver` and `gate` of `daily_loads` with a day over capacity in the period: the
    `last_over` of those days, the day that its spell began (`over_since`), and whether it `has_eased` by the end."""
    whose = ("approver", "gate")
    days = daily.select(*whose, "day", is_over=pl.col("load") > pl.col("capacity"))
    days = days.filter(pl.col("is_over").any().over(whose)).with_columns(worked=pl.int_range(pl.len()).over(whose))
    begins = _is_break(_WORKED.diff() - 1, _DAY.diff()).fill_null(True)
    last_over = pl.when("is_over").then(pl.struct(last_over=_DAY, worked_then=_WORKED, over_since="over_since"))
    spells = days.filter("is_over").select(
        *whose, "day", over_since=pl.when(begins).then(_DAY).forward_fill().over(whose)
    )
    days = days.join(spells, on=[*whose, "day"], how="left", nulls_equal=True, maintain_order="left")
    return (
        days_of(periods)
        .join_where(days, pl.col("first") <= _DAY, pl.col("last") >= _DAY)
        .sort("day")
        .group_by("period", *whose)
        .agg(_WORKED.last(), pl.first("last"), spell=last_over.drop_nulls().last())
        .drop_nulls("spell")
        .unnest("spell")
        .select(
            *("period", *whose, "over_since", "last_over"),
            has_eased=_is_break(
                _WORKED - pl.col("worked_then"), pl.min_horizontal("last", pl.lit(scope.today)) - pl.col("last_over")
            ),
        )
    )


def _is_break(days_worked: pl.Expr, elapsed: pl.Expr) -> pl.Expr:
    return (days_worked >= _EASY_DAYS) | (elapsed.dt.total_days() > _LONGEST_BREAK_DAYS)
