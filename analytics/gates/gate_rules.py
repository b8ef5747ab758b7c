"""The rules that turn a gate's figures into severities."""

from collections.abc import Callable, Mapping
from typing import Any

import polars as pl
from scipy.special import bdtr

from oversight_health.analytics.gates.review_time import COLLAPSE_FACTOR, FEWEST_REVIEWS
from oversight_health.analytics.intervals import share, tail, wilson_high, wilson_low
from oversight_health.analytics.periods import days_of
from oversight_health.analytics.policy import Policy, Thresholds
from oversight_health.analytics.scope import Scope, much_unknown, rarely_approved

FEWEST_DECISIONS = 20
FEWEST_PUSHBACKS = 3
FEWEST_TIMED = 10
FEWEST_NAMED = 30
LEAST_SLOW_SHARE = 0.15
NEAR_TOTAL_APPROVAL = 0.97
TOP_SHARE_OF_TWO = 0.75
COLLAPSED_PART = 0.15

# With fewer, a period cannot be said to point the same way as the months before it.
_FEWEST_TO_POOL = 5
_FEWEST_FAST = 3

Figures = Mapping[str, Any]
"""One gate's row for one period, from `apply_rules`."""

Window = Callable[[str], pl.Expr]
"""Gives a count by name, over one stretch of time."""


def _window(prefix: str) -> Window:
    return lambda name: pl.col(prefix + name)


_now, _recent, _before, _baseline, _threshold = map(_window, ("", "recent_", "before_", "baseline_", "threshold_"))
_IS_QUEUE = pl.col("gate").is_null()


def apply_rules(figures: pl.DataFrame, scope: Scope, policy: Policy) -> pl.DataFrame:
    """Add the `threshold_` columns, and for each kind of finding its severity (`<kind>_severity`, or null).

    `<kind>_pooled` is true where the period alone was too small, and the 92 days to its end made the case.
    """
    thresholds = {f"threshold_{name}": policy.threshold(name) for name in Thresholds.model_fields}
    judged = figures.with_columns(**thresholds).with_columns(_queue_thresholds(policy))
    judged = _with_expected_decisions(judged, scope).with_columns(
        threshold_top_approver_share=pl.when(_recent("approvers") == 2)
        .then(_threshold("top_approver_share").clip(TOP_SHARE_OF_TWO))
        .otherwise(_threshold("top_approver_share")),
        too_many_unknown=much_unknown(_now("unknown"), _now("decisions")),
    )
    judged = judged.with_columns(*_approval_rate(), *_pushback_lost(), *_no_slow_reviews(), *_concentration())
    return judged.with_columns(
        *_too_fast(),
        *_unanswered(),
        *_gate_silent(),
        *_pushback_seen(),
        *_rarely_approved(),
        *_time_collapse(),
        machine_speed_severity=_severity(alert=(_now("machine") >= 5) & (_now("machine") >= 0.05 * _now("waited"))),
        reading_seen=_reading_seen(),
    ).sort("period", "gate")


def _queue_thresholds(policy: Policy) -> list[pl.Expr]:
    """What a gate is allowed is not held against the whole queue, whose thresholds loosen by that gate's weight."""
    weights = {
        "approval_rate": _answers(_now),
        "fast_share": _now("timed"),
        "top_approver_share": _now("named"),
        "unanswered_share": _closed(_now),
    }
    thresholds = []
    for name, weight in weights.items():
        allowance = (_threshold(name) - getattr(policy.thresholds, name)).clip(0)
        loosened = (_threshold(name) + _over_gates(allowance * weight) / weight.clip(1)).round(6)
        thresholds.append(pl.when(_IS_QUEUE).then(loosened).otherwise(_threshold(name)).alias(f"threshold_{name}"))
    return thresholds


def _over_gates(figure: pl.Expr) -> pl.Expr:
    """The sum over a period's gates, taken in whole millionths so that their order cannot change it."""
    return (pl.when(~_IS_QUEUE).then(figure) * 1e6).round().cast(pl.Int64).sum().over("period") / 1e6


def _severity(**when: pl.Expr) -> pl.Expr:
    """The first severity whose condition holds."""
    return pl.coalesce(pl.when(condition).then(pl.lit(severity)) for severity, condition in when.items())


def _either(proven: Callable[[Window], pl.Expr], points_the_same_way: pl.Expr, size: str) -> pl.Expr:
    """Proven by the period, or by the recent months when the period agrees with them."""
    pooled = proven(_recent) & points_the_same_way & (_now(size) >= _FEWEST_TO_POOL)
    return (proven(_now) | pooled).fill_null(False)


def _rule(kind: str, severity: pl.Expr, holds: pl.Expr, proven: Callable[[Window], pl.Expr]) -> list[pl.Expr]:
    return [severity.alias(f"{kind}_severity"), (holds & ~proven(_now).fill_null(False)).alias(f"{kind}_pooled")]


def _answers(n: Window) -> pl.Expr:
    """An answer that was not understood may have been a refusal, so it counts against every claim of approval."""
    return n("rated") + n("unknown")


def _closed(n: Window) -> pl.Expr:
    return _answers(n) + n("unanswered")


def _approval(n: Window) -> pl.Expr:
    return share(n("approved"), _answers(n))


def _approval_is_over() -> pl.Expr:
    return (_approval(_now) > _threshold("approval_rate")) & (_now("rated") >= FEWEST_TIMED)


def _approval_rate() -> list[pl.Expr]:
    def proven(n: Window) -> pl.Expr:
        return wilson_low(n("approved"), _answers(n)) > _threshold("approval_rate")

    holds = _either(proven, _approval(_now) > _threshold("approval_rate"), "rated")
    return _rule("approval_rate", _severity(watch=holds, info=_approval_is_over()), holds, proven)


def _pushback_lost() -> list[pl.Expr]:
    usual = share(_baseline("pushbacks"), _baseline("rated"))

    def fell(n: Window) -> pl.Expr:
        return 1 - _approval(n) <= usual / 3

    def proven(n: Window) -> pl.Expr:
        # If nothing had changed, each push-back would be as likely to fall on any answer in either stretch.
        seen = _answers(n) - n("approved")
        share_of_answers = _answers(n) / (_answers(n) + _baseline("rated"))
        chance = tail(bdtr, seen.cast(pl.Float64), seen + _baseline("pushbacks"), share_of_answers)
        return fell(n) & (usual >= 0.05) & (_baseline("rated") >= 50) & (chance < 0.01)

    # The whole queue's rate also falls when work shifts to a gate that seldom refuses, though no gate has changed.
    seen_at_gates = _over_gates(pl.when(usual.is_not_null()).then(_now("pushbacks")))
    fell_at_gates = (2 * seen_at_gates - _over_gates(usual * _now("rated"))).round(6) <= 0
    holds = _either(proven, fell(_now), "rated") & (~_IS_QUEUE | fell_at_gates)
    return _rule("pushback_lost", _severity(watch=holds), holds, proven)


def _too_fast() -> list[pl.Expr]:
    def clearly_over(limit: pl.Expr, n: Window) -> pl.Expr:
        # The last term keeps a handful of quick decisions from speaking for thousands that could not be timed.
        return (wilson_low(n("fast"), n("timed")) > limit) & (n("fast") >= limit / 2 * n("reviewed"))

    def over(limit: pl.Expr) -> Callable[[Window], pl.Expr]:
        return lambda n: (n("timed") >= FEWEST_TIMED) & clearly_over(limit, n)

    def holds(limit: pl.Expr) -> pl.Expr:
        return _either(over(limit), share(_now("fast"), _now("timed")) > limit, "timed")

    limit, near_total = _threshold("fast_share"), _threshold("approval_rate").clip(NEAR_TOTAL_APPROVAL)
    unopposed = (
        pl.col("approval_rate_severity").eq_missing("watch")
        | pl.col("pushback_lost_severity").is_not_null()
        | _either(lambda n: (n("rated") >= 50) & (_approval(n) >= near_total), _approval(_now) >= near_total, "rated")
    )
    alert = holds(pl.min_horizontal(limit * 1.5, (1 + limit) / 2)) & unopposed
    # Too few timed decisions to flag the gate can still be too many to clear it.
    suspected = (_now("fast") >= _FEWEST_FAST) & clearly_over(limit, _now)
    return [
        *_rule("too_fast", _severity(alert=alert, watch=holds(limit)), holds(limit), over(limit)),
        suspected.alias("haste_suspected"),
    ]


def _time_collapse() -> list[pl.Expr]:
    # A queue that is merely answered sooner has not stopped reading, so a bound that is still long does not count.
    short = pl.col("median_review_seconds") <= (3 * pl.col("reading_seconds")).clip(120)
    wholly = (
        (pl.col("pace_ratio") <= 1 / COLLAPSE_FACTOR)
        & (wilson_low(_now("quicker"), _now("compared")) > 0.5)
        & (short | (2 * _now("opened") >= _now("reviewed")))
    ).fill_null(False)
    # A median hides one person in three who has stopped reading.
    partly = wilson_low(_now("cut_short"), _now("compared")) > pl.col("usually_cut_short") + COLLAPSED_PART
    severity = _severity(watch=(_now("compared") >= FEWEST_REVIEWS) & (wholly | partly))
    return [severity.alias("time_collapse_severity"), wholly.alias("wholly_collapsed")]


def _rarely_approved() -> list[pl.Expr]:
    def proven(n: Window) -> pl.Expr:
        return rarely_approved(n("approved"), n("rated"))

    holds = _either(proven, 2 * _now("approved") < _now("rated"), "rated")
    # A misread gate's refusals would otherwise pass for the whole queue's push-back.
    misread = holds | (_IS_QUEUE & holds.any().over("period"))
    return [*_rule("rarely_approved", _severity(info=holds), holds, proven), misread.alias("seems_misread")]


def _no_slow_reviews() -> list[pl.Expr]:
    def proven(n: Window) -> pl.Expr:
        return (n("reviewed") >= FEWEST_REVIEWS) & (wilson_high(n("slow"), n("reviewed")) < LEAST_SLOW_SHARE)

    holds = _either(proven, share(_now("slow"), _now("reviewed")) < LEAST_SLOW_SHARE, "reviewed")
    had_slow = (_baseline("reviewed") >= FEWEST_REVIEWS) & (
        wilson_low(_baseline("slow"), _baseline("reviewed")) > LEAST_SLOW_SHARE
    )
    severity = _severity(watch=holds & (had_slow | _approval_is_over()), info=holds)
    return _rule("no_slow_reviews", severity, holds, proven)


def _concentration() -> list[pl.Expr]:
    limit = _threshold("top_approver_share")

    def proven(n: Window) -> pl.Expr:
        return (n("named") >= FEWEST_NAMED) & (wilson_low(n("top"), n("named")) > limit)

    holds = _either(proven, share(_now("top"), _now("named")) > limit, "named")
    return _rule("concentration", _severity(watch=holds & (_recent("approvers") > 1), info=holds), holds, proven)


def _unanswered() -> list[pl.Expr]:
    limit = _threshold("unanswered_share")

    def proven(n: Window) -> pl.Expr:
        return (n("unanswered") >= 5) & (wilson_low(n("unanswered"), _closed(n)) > limit)

    holds = _either(proven, share(_now("unanswered"), _closed(_now)) > limit, "requests")
    return _rule("unanswered", _severity(watch=holds), holds, proven)


def _with_expected_decisions(figures: pl.DataFrame, scope: Scope) -> pl.DataFrame:
    """`expected`: the decisions that the gate's earlier rate gives for as much of the period as the records cover."""
    periods = days_of(scope.periods).with_columns(pl.min_horizontal("last", pl.lit(scope.today)))
    covered = (pl.col("last_day").max().over("period").fill_null(pl.col("last")) - pl.col("first")).dt.total_days() + 1
    daily_rate = _before("decisions") / (pl.col("first") - pl.col("before_start")).dt.total_days()
    return figures.join(periods, on="period").with_columns(expected=daily_rate * covered)


def _gate_silent() -> list[pl.Expr]:
    # A weekend or a short holiday at the start of a period is not silence.
    settled = (pl.col("last_day").max().over("period") - pl.col("first")).dt.total_days().fill_null(7) >= 4
    regular = (pl.col("before_active_days") >= 5) & (pl.col("expected") >= 10) & settled
    quiet = regular & (_now("requests") - _now("automatic") <= 0.1 * pl.col("expected"))

    def automated(n: Window) -> pl.Expr:
        return share(n("automatic"), n("automatic") + n("decisions"))

    taken_over = (
        (_now("automatic") >= 10)
        & (automated(_now) >= 0.8)
        & (_before("decisions") >= 10)
        & (automated(_before) <= 0.4)
    )
    # A period with no record at all has more likely not been exported than gone quiet.
    severity = _severity(watch=(quiet | taken_over) & (_now("requests").sum().over("period") > 0), info=quiet)
    return [severity.alias("gate_silent_severity"), taken_over.alias("taken_over")]


def _pushback_seen() -> list[pl.Expr]:
    def proven(n: Window) -> pl.Expr:
        enough = (n("rated") >= FEWEST_DECISIONS) & (n("considered") >= FEWEST_PUSHBACKS)
        return enough & (wilson_low(n("considered"), n("rated")) > 0.02)

    # Earlier months help only a period whose own push-back is in keeping with them, and with the threshold.
    in_keeping = share(_now("considered"), _now("rated")) >= share(_recent("considered"), _recent("rated")) / 2
    seen = _either(proven, in_keeping & (_now("rated") >= FEWEST_TIMED) & ~_approval_is_over(), "rated")
    return [seen.alias("pushback_seen"), (seen & ~proven(_now)).alias("pushback_pooled")]


def _reading_seen() -> pl.Expr:
    """Opening times show that most requests were on screen long enough to read. Waits never can."""
    # However loose the threshold, "most" must stay true.
    limit = (_threshold("fast_share") + 0.15).clip(upper_bound=0.5)

    def proven(n: Window) -> pl.Expr:
        enough = (n("opened") >= FEWEST_DECISIONS) & (2 * n("opened") >= n("decisions"))
        return enough & (wilson_high(n("glanced"), n("opened")) < limit)

    unhurried = share(_now("glanced"), _now("opened")) <= pl.min_horizontal(_threshold("fast_share"), limit)
    mostly_opened = (_now("opened") >= FEWEST_TIMED) & (2 * _now("opened") >= _now("decisions"))
    return _either(proven, unhurried & mostly_opened, "opened")
