"""The counts on which a person is judged in each window, and the push-back expected of them.

Only data up to the window's end is used. Rates are whole millionths, because a sum of floats depends on the order of
its terms and an evidence pack must recompute to the last digit.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from datetime import date

import polars as pl
from scipy.special import betainc, pdtr

from oversight_health.analytics.frames import engine_for, with_queue
from oversight_health.analytics.intervals import tail
from oversight_health.analytics.people.counts import COUNTS, RATED_GROUPS
from oversight_health.analytics.periods import Period, by_period, days_of
from oversight_health.analytics.scope import Scope, much_unknown
from oversight_health.analytics.windows import pool_of

_FEWEST_UNNAMED = 3

PERSON = ("window", "approver")

# The fast share of a typical colleague. With too few of them it is assumed; and it is capped, so that a team
# cannot excuse itself by all hurrying alike.
ASSUMED_USUAL_SHARE = 0.1
HIGHEST_USUAL_SHARE = 0.15
FEWEST_FOR_USUAL_SHARE = 5

col = pl.col

MILLION = 1_000_000
# Someone sets the standard only in a month when at most this share of their timed decisions was fast.
UNHURRIED_SHARE = 0.2
FEWEST_TO_SET_A_RATE = 30

# Careful people differ, by far more than chance. This is the variance of their ratios of push-back to expected.
LEAST_SPREAD = 0.1
SMALL_TEAM_SPREAD = 0.5
SMALL_TEAM = 10


@dataclass(frozen=True)
class Evidence:
    """One person's counts in one window, which is about a month. Those that begin `pooled_` cover six months.

    `counts` says what makes a decision timed, fast, brief, long, unread or hurried. A decision is `compared` when its
    gate has a usual rate of push-back. In those, `seen` push-backs were made where that rate gives `expected`.
    """

    window: str
    approver: str
    gate: str | None
    """None for all their gates together."""
    decisions: int
    unknown: int
    scripted: int
    shared: int
    timed: int
    fast: int
    brief: int
    unsized: int
    opened: int
    rated: int
    pushbacks: int
    unnamed_pushbacks: int
    compared: int
    seen: int
    expected: float
    pooled_since: date
    pooled_decisions: int
    pooled_unknown: int
    pooled_timed: int
    pooled_fast: int
    pooled_long_timed: int
    pooled_long_fast: int
    pooled_rated: int
    pooled_pushbacks: int
    pooled_compared: int
    pooled_from_colleagues: int
    """The rest of the compared decisions took their rate from earlier months."""
    pooled_seen: int
    pooled_expected: float
    pooled_hurried_rated: int
    pooled_hurried_pushbacks: int
    pooled_hurried_compared: int
    pooled_hurried_seen: int
    pooled_hurried_expected: float
    pooled_unread_compared: int
    pooled_unread_seen: int
    pooled_unread_expected: float
    pooled_after_fast_timed: int
    pooled_after_fast_fast: int
    pooled_after_slow_timed: int
    pooled_after_slow_fast: int
    spread: float
    """How much careful people differ in push-back."""
    usual_share: float
    """A typical colleague's fast share."""


FIELDS = [field.name for field in fields(Evidence)]


def pooled_counts(counts: pl.DataFrame, windows: Sequence[Period], months: Sequence[Period]) -> pl.DataFrame:
    """Each span's counts once for every `window` that pools it, with the colleagues' `rate` and the `earlier_rate`."""
    pools = pl.DataFrame(
        [(window.label, window.first, span.label) for window in windows for span in pool_of(window)],
        schema={"window": pl.String, "first": pl.Date, "span": pl.String},
        orient="row",
    )
    pooled = counts.join(pools, on="span")
    earlier = earlier_rates(counts, months, pooled.select("window", "first", "gate").unique())
    rates = colleagues_rates(pooled).join(earlier, on=["window", "gate"])
    return pooled.join(rates, on=[*PERSON, "gate"])


def evidence_from(pooled: pl.DataFrame, unnamed: pl.DataFrame) -> pl.DataFrame:
    """A row of `Evidence` for each gate at which someone decided in a window, and one for all their gates."""
    rate = pl.coalesce("rate", "earlier_rate")
    compared = {"from_colleagues": col("rated") * col("rate").is_not_null()}
    for group in ("", *(f"{group}_" for group in RATED_GROUPS)):
        compared[f"{group}compared"] = col(f"{group}rated") * rate.is_not_null()
        compared[f"{group}seen"] = col(f"{group}pushbacks") * rate.is_not_null()
        compared[f"{group}expected"] = col(f"{group}rated") * rate.fill_null(0)
    counts = [*COUNTS, *compared]
    at_gates = (
        pooled.with_columns(**compared)
        .with_columns(
            *(col(name).alias(f"pooled_{name}") for name in counts), col(counts) * (col("span") == col("window"))
        )
        .group_by(*PERSON, "gate")
        .agg(
            col([name for name in FIELDS if name.removeprefix("pooled_") in counts]).sum(), pooled_since=pl.min("since")
        )
        .with_columns(col(pl.Categorical).cast(pl.String))
        .join(unnamed, on=["window", "gate"], how="left")
        .with_columns(col("unnamed_pushbacks").fill_null(0) * (col("decisions") > 0))
    )
    everyone = (
        with_queue(at_gates)
        .group_by(*PERSON, "gate")
        .agg(pl.selectors.integer().sum(), pl.min("pooled_since"))
        .with_columns(from_millionths(col("^.*expected$")))
    )
    standards = _standards(everyone.filter(col("gate").is_null()))
    return everyone.filter(col("decisions") > 0).join(standards, on="window").select(FIELDS).sort(*PERSON, "gate")


def _standards(people: pl.DataFrame) -> pl.DataFrame:
    unhurried = col("pooled_fast") <= UNHURRIED_SHARE * col("pooled_timed")
    shares = (col("pooled_fast") / col("pooled_timed")).filter(col("pooled_timed") >= 10)
    return people.group_by("window").agg(
        spread=spread(col("pooled_seen"), col("pooled_expected"), unhurried & (col("pooled_from_colleagues") > 0)),
        usual_share=pl.when(shares.len() >= FEWEST_FOR_USUAL_SHARE)
        .then(shares.median().round(6).clip(upper_bound=HIGHEST_USUAL_SHARE))
        .otherwise(ASSUMED_USUAL_SHARE),
    )


def unnamed_pushbacks(scope: Scope, windows: Sequence[Period]) -> pl.DataFrame:
    """`unnamed_pushbacks` per `window` and `gate`, in the months pooled with it, where it is push-back in particular
    that lacks a name. Anyone who decides there may have made them.
    """
    unnamed = col("approver").is_null()
    kinds = {
        "unnamed_pushbacks": unnamed & col("pushback"),
        "unnamed_approvals": unnamed & ~col("pushback"),
        "named_pushbacks": ~unnamed & col("pushback"),
    }
    daily = scope.decisions.lazy().group_by("day", "gate").agg(**{name: test.sum() for name, test in kinds.items()})
    pools = [replace(window, first=pool_of(window)[0].first) for window in windows]
    lacking = col("unnamed_pushbacks")
    return (
        by_period(daily.sort("day").collect(engine=engine_for(scope.records)), pools)
        .group_by("gate", window="period")
        .agg(col(*kinds).sum())
        .filter(
            lacking >= _FEWEST_UNNAMED,
            lacking > col("unnamed_approvals"),
            much_unknown(lacking, col("named_pushbacks")),
        )
        .select("window", "gate", lacking)
    )


def with_standard(counts: pl.DataFrame) -> pl.DataFrame:
    """Add `set_standard`: whether the person's push-back in that `span` is fit to compare others with."""
    fast, timed, unknown, decisions = (
        col(name).sum().over("span", "approver") for name in ("brief", "timed", "unknown", "decisions")
    )
    return counts.with_columns(set_standard=(fast <= UNHURRIED_SHARE * timed) & ~much_unknown(unknown, decisions))


def colleagues_rates(pooled: pl.DataFrame) -> pl.DataFrame:
    """Per `window`, `approver` and `gate`: the `rate` of push-back among the others who set the standard there."""
    own = pooled.group_by("window", "approver", "gate").agg((col("pushbacks", "rated") * col("set_standard")).sum())
    pushbacks, rated = (col(name).sum().over("window", "gate") - col(name) for name in ("pushbacks", "rated"))
    return own.select("window", "approver", "gate", rate=_rate(pushbacks, rated))


def earlier_rates(counts: pl.DataFrame, months: Sequence[Period], wanted: pl.DataFrame) -> pl.DataFrame:
    """For each `window` and `gate` wanted, the `earlier_rate` of push-back in all the unhurried months that ended
    before the window's `first` day. It stands in where nobody else is left to compare with.
    """
    ends = days_of(months).select("last", span="period")
    so_far = (
        counts.filter("set_standard")
        .join(ends, on="span")
        .group_by("gate", "last")
        .agg(col("pushbacks", "rated").sum())
        .sort("last")
        .with_columns(col("pushbacks", "rated").cum_sum().over("gate"))
    )
    return (
        wanted.sort("first")
        .join_asof(
            so_far, left_on="first", right_on="last", by="gate", allow_exact_matches=False, check_sortedness=False
        )
        .select("window", "gate", earlier_rate=_rate(col("pushbacks"), col("rated")))
    )


def _rate(pushbacks: pl.Expr, rated: pl.Expr) -> pl.Expr:
    return pl.when(rated >= FEWEST_TO_SET_A_RATE).then(pushbacks * MILLION // rated.clip(1))


def from_millionths(total: pl.Expr) -> pl.Expr:
    # Polars multiplies by the reciprocal only in frames of several rows, so the last digit needs rounding.
    return (total / MILLION).round(6)


def spread(pushbacks: pl.Expr, expected: pl.Expr, counts: pl.Expr) -> pl.Expr:
    """The variance between the people for whom `counts` holds, with the part due to chance taken out."""
    counts = counts & (expected >= 3)
    excess = ((pushbacks - expected) ** 2 - pushbacks) / expected.clip(1) ** 2
    total = ((excess * MILLION).round().cast(pl.Int64) * counts).sum()
    measured = from_millionths(total // counts.sum().clip(1)).clip(LEAST_SPREAD)
    return pl.when(counts.sum() >= SMALL_TEAM).then(measured).otherwise(SMALL_TEAM_SPREAD)


def chance_of_so_few(pushbacks: pl.Expr, expected: pl.Expr) -> pl.Expr:
    """The chance that a careful person, lenient or strict, pushes back this little: a negative binomial tail, on a
    frame with `spread`."""
    shape = 1 / col("spread")
    return tail(betainc, shape, pushbacks + 1, shape / (shape + expected))


def chance_of_at_most(count: pl.Expr, expected: pl.Expr) -> pl.Expr:
    """The Poisson tail."""
    return tail(pdtr, count, expected)
