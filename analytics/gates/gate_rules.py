"""Every declared signal, applied to the gates' figures under the thresholds in force."""

import polars as pl

from oversight_health.analytics.findings import declared_in
from oversight_health.analytics.gates import stamping_signals, upkeep_signals
from oversight_health.analytics.gates.clearing import evidence_of_care
from oversight_health.analytics.gates.gate_signal import (
    IS_QUEUE,
    SHARED_COUNTS,
    Signal,
    answers,
    closed,
    now,
    over_gates,
    recent,
    threshold,
)
from oversight_health.analytics.periods import days_of
from oversight_health.analytics.policy import Policy, Thresholds
from oversight_health.analytics.scope import Scope

_TOP_SHARE_OF_TWO = 0.75


STAMPING_SIGNALS: dict[str, Signal] = declared_in(stamping_signals, Signal)
SIGNALS: dict[str, Signal] = STAMPING_SIGNALS | declared_in(upkeep_signals, Signal)
COUNTS = SHARED_COUNTS | {name: test for signal in SIGNALS.values() for name, test in signal.counts.items()}


def apply_rules(figures: pl.DataFrame, scope: Scope, policy: Policy) -> pl.DataFrame:
    """Add the `threshold_` columns, and what the rules give under the names that `GateFigures` has for it."""
    rules = {kind: signal.rule() for kind, signal in SIGNALS.items()}
    stakes = {name: gate.reversibility for name, gate in policy.gates.items()}
    allowed = {name: policy.gate(name).miss_rate for name in policy.ask_rules}
    top_share = threshold("top_approver_share")
    return (
        figures.join(days_of(scope.periods), on="period")
        .with_columns(
            **{f"threshold_{name}": policy.threshold(name) for name in Thresholds.model_fields},
            last=pl.min_horizontal("last", pl.lit(scope.today)),
            reversibility=pl.col("gate").replace_strict(stakes, default=None, return_dtype=pl.String),
            miss_rate=pl.col("gate").replace_strict(allowed, default=None, return_dtype=pl.Float64),
        )
        .with_columns(_queue_thresholds(policy))
        .with_columns(pl.when(recent("approvers") == 2).then(top_share.clip(_TOP_SHARE_OF_TWO)).otherwise(top_share))
        .with_columns(
            **evidence_of_care(),
            severity=pl.struct(rule.severity.alias(kind) for kind, rule in rules.items()),
            pooled=pl.struct(rule.pooled.alias(kind) for kind, rule in rules.items()),
            details=pl.struct(it.alias(name) for rule in rules.values() for name, it in rule.details.items()),
        )
        .sort("period", "gate")
    )


def _queue_thresholds(policy: Policy) -> list[pl.Expr]:
    """What a gate is allowed is not held against the whole queue, whose thresholds loosen by that gate's weight."""
    weights = {
        "approval_rate": answers(now),
        "fast_share": now("timed"),
        "top_approver_share": now("named"),
        "unanswered_share": closed(now),
    }
    thresholds = []
    for name, weight in weights.items():
        allowance = (threshold(name) - getattr(policy.thresholds, name)).clip(0)
        loosened = (threshold(name) + over_gates(allowance * weight) / weight.clip(1)).round(6)
        thresholds.append(pl.when(IS_QUEUE).then(loosened).otherwise(threshold(name)).alias(f"threshold_{name}"))
    return thresholds
